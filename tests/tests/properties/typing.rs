//! Bodies in which the type of a number, or the method that a name means, is not written where it is used.

use crate::generate::Source;
use crate::semantics::{agree, mostly_agree, source};

const ENCODE: &str = "trait Sample { fn of(v: i32) -> Self; }
    impl Sample for f64 { fn of(v: i32) -> f64 { v as f64 * 0.5 } }
    impl Sample for i32 { fn of(v: i32) -> i32 { v >> 1 } }
    fn encode<T: Sample>(v: i32) -> T { T::of(v) }";

/// A kernel that sets each `y[i]` to `value`.
fn each(items: &str, value: &str) -> Source {
    source(items, &format!("for i in 0..n {{ y[i] = {value}; }}"))
}

#[test]
fn numbers_get_the_types_that_rustc_gives_them() {
    agree(&[
        each(
            "fn zeros<const N: usize>() -> i32 { N.leading_zeros() as i32 }
            fn third<const M: u32>() -> i32 { (M / 3) as i32 }
            fn square<const A: u64>() -> i32 { ((A * A) >> 20) as i32 }",
            "x[i] ^ zeros::<8>() ^ third::<0xFFFF_FFFF>() ^ square::<100_000>()",
        ),
        source(
            "",
            "let bit = |k: u8| 1 << k; let low: u64 = bit(3);
            for i in 0..n { y[i] = (bit(x[i] as u8 & 63) >> 30) as i32 ^ low as i32; }",
        ),
        source("", "for i in 0..n { y[i] = x[i] ^ (!(0..3).min().unwrap_or(0u64) >> 40) as i32; }"),
        source(
            "",
            "for i in 0..n {
                let s: u8 = [x[i] as u8, 200].iter().fold(0, |a, &v| a.abs_diff(v) / 2);
                y[i] = s as i32;
            }",
        ),
        each("fn high<T: Into<i64>>(v: T) -> i32 { ((v.into() * 3) >> 8) as i32 }", "high(x[i])"),
        each(
            "trait Wide { type Sum; } impl Wide for i32 { type Sum = u64; }
            fn high<T: Wide<Sum = u64>>(_: T) -> i32 { let all: T::Sum = !0; (all >> 40) as i32 }",
            "x[i] ^ high(x[i])",
        ),
        each(
            "trait Up { fn div_ceil(self, by: i32) -> i32; } impl Up for i32 { fn div_ceil(self, by: i32) -> i32 { self / by + 1 } }
            trait Size { fn abs(self) -> u32; } impl Size for u32 { fn abs(self) -> u32 { self >> 1 } }",
            "x[i].div_ceil(4) ^ (x[i] as u32).abs() as i32",
        ),
        each(
            "struct V(i32); type K = i32;
            impl std::ops::MulAssign<V> for V { fn mul_assign(&mut self, by: V) { self.0 ^= by.0 } }
            impl std::ops::MulAssign<K> for V { fn mul_assign(&mut self, by: K) { self.0 &= by } }",
            "{ let mut v = V(x[i]); v *= V(5); v *= 77; v.0 }",
        ),
    ]);
}

#[test]
fn what_is_no_number_is_not_taken_for_one() {
    let linear = "struct Linear(i32); impl From<u8> for Linear { fn from(v: u8) -> Linear { Linear(v as i32 * 3) } }
        impl From<Linear> for i32 { fn from(v: Linear) -> i32 { v.0 } } fn decode(v: u8) -> Linear { v.into() }";
    let pixel = "trait Pixel { const CHANNELS: i32; } struct Rgb(i32);
        impl Pixel for f64 { const CHANNELS: i32 = 1; } impl Pixel for Rgb { const CHANNELS: i32 = 3; }
        fn channels<P: Pixel>(_: P) -> i32 { P::CHANNELS }";
    let foreign = "use std::ffi::{c_longlong, c_uint}; fn wide(v: u8) -> c_uint { v.into() }";
    mostly_agree(&[
        each(linear, "decode(x[i] as u8).into()"),
        each(pixel, "channels(Rgb(x[i]))"),
        each(foreign, "{ let one: c_longlong = 1; (one << 40 >> 38) as i32 }"),
        each(foreign, "wide(x[i] as u8) as i32"),
    ]);
}

#[test]
fn a_type_may_be_settled_far_from_its_number() {
    let apply = "fn apply(f: impl Fn(u32) -> u64, k: u32) -> i32 { (f(k) >> 32) as i32 }
        fn bound<F: Fn(u32) -> u64>(f: F, k: u32) -> i32 { (f(k) >> 32) as i32 }";
    let top = "fn top(all: impl Iterator<Item = u64>) -> i32 { all.map(|v| (!v >> 40) as i32).sum() }";
    let two = "fn a<T: Into<f32>>(v: T) -> i32 { (v.into() * 0.1) as i32 } fn b<T: Into<f64>>(_: T) {}";
    mostly_agree(&[
        each(apply, "apply(|k| 1 << k, x[i] as u32 & 63)"),
        each(apply, "bound(|k| 1 << k, x[i] as u32 & 63)"),
        each(apply, "apply(|k| 1u64 << k, x[i] as u32 & 63)"),
        each(top, "x[i] ^ top(0..4)"),
        each(two, "a(x[i] as i16)"),
        each("struct Gain<T = f32>(T);", "{ let g: Gain = Gain(0.1); x[i] ^ (g.0 * 1e9) as i32 }"),
        each(ENCODE, "encode(x[i])"),
        each(ENCODE, "encode::<i32>(x[i])"),
        each(ENCODE, "{ let v: f64 = encode(x[i]); v as i32 }"),
        source(
            "",
            "let all = !0; if n == 1 { let _: u64 = all; return; } for i in 0..n { y[i] = x[i] ^ (all >> 9) as i32; }",
        ),
        source("", "let k = 3; if n == 1 { panic!(\"{}\", k); } for i in 0..n { y[i] = x[i] >> k; }"),
    ]);
}

#[test]
fn a_traits_member_is_not_taken_for_the_built_in_one() {
    let level = "trait Level: Copy { const MAX: i32 = 255; fn round(self) -> Self { self } } impl Level for f32 {}
        impl Level for i32 {} fn top<T: Level>(_: T) -> i32 { T::MAX } fn near<T: Level>(v: T) -> T { v.round() }";
    let vector = |of: &str| {
        format!(
            "type V = [i32; 3]; trait Vector {{ fn len(&self) -> usize; }} impl Vector for {of} {{ fn len(&self) -> usize {{ 7 }} }}"
        )
    };
    let fract = |body: &str| {
        format!("trait Part {{ fn fract(&self) -> f32; }} impl Part for f32 {{ fn fract(&self) -> f32 {{ {body} }} }}")
    };
    let counted = "struct S(i32); impl Clone for S { fn clone(&self) -> S { S(self.0 + 1) } }";
    mostly_agree(&[
        each(level, "top(x[i])"),
        each(level, "near(x[i] as f32) as i32"),
        each(level, "(x[i] as f32).round() as i32"),
        each(&vector("[i32; 3]"), "[x[i]; 3].len() as i32"),
        each(&vector("V"), "[x[i]; 3].len() as i32"),
        each(&fract("0.5"), "(&(x[i] as f32)).fract() as i32"),
        each(&fract("0.5"), "(x[i] as f32).fract() as i32"),
        each(&fract("f32::fract(*self)"), "(&(x[i] as f32)).fract() as i32"),
        each(counted, "[S(x[i])].clone()[0].0"),
        each(counted, "vec![S(x[i]); 3][0].0"),
    ]);
}
