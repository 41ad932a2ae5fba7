//! Elementary functions and rounding against `std`'s, computed in `f64`.

#[path = "functions_of_two.rs"]
mod of_two;

use std::any::type_name;
use std::f64::consts::{FRAC_PI_2, LN_2, SQRT_2};

use tune_runtime::inputs::Generator;
use tune_runtime::simd::{Float, Functions};

use crate::{around, for_every_vector, lane_bits};

const MAX_ULP: f64 = 2.0;
/// For `f64` lanes the reference is no more precise than they are.
const REFERENCE_ULP: f64 = 1.0;
const SAMPLES: usize = 4000;

/// A function's name, its vector form, and `std`'s.
type Function<V> = (&'static str, unsafe fn(V) -> V, fn(f64) -> f64);

macro_rules! reference {
    // glibc's is 8 ULP off at the `f64` nearest to a multiple of π/2.
    (cos) => {
        libm::cos
    };
    ($name:ident) => {
        f64::$name
    };
}

macro_rules! functions {
    ($(#[$features:meta])? $vector:ty: erf $($rest:ident)*) => {{
        $(#[$features])?
        unsafe fn call<V: Functions>(x: V) -> V {
            unsafe { x.erf() }
        }
        let first: Function<$vector> = ("erf", call, libm::erf);
        [vec![first], functions!($(#[$features])? $vector: $($rest)*)].concat()
    }};
    ($(#[$features:meta])? $vector:ty: $name:ident $($rest:ident)*) => {{
        let first: Function<$vector> = (stringify!($name), {
            $(#[$features])?
            unsafe fn call<V: Functions>(x: V) -> V {
                unsafe { x.$name(|_| unreachable!()) }
            }
            call
        }, reference!($name));
        [vec![first], functions!($(#[$features])? $vector: $($rest)*)].concat()
    }};
    ($(#[$features:meta])? $vector:ty:) => { Vec::new() };
}

/// The distance from `truth` in units of its last place. Any NaN, infinity or sign that differs is infinitely far.
#[inline(always)]
fn ulp_error<T: Float>(found: T, truth: f64) -> f64 {
    let (rounded, value) = (T::from_f64(truth).to_f64(), found.to_f64());
    if rounded.is_nan() && value.is_nan() {
        return 0.0;
    }
    if !rounded.is_finite() || !value.is_finite() || truth == 0.0 {
        return if rounded.to_bits() == value.to_bits() { 0.0 } else { f64::INFINITY };
    }
    let epsilon = if size_of::<T>() == 4 { f32::EPSILON.into() } else { f64::EPSILON };
    let binade = f64::from_bits(truth.to_bits() & f64::INFINITY.to_bits());
    let least = if size_of::<T>() == 4 { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE };
    (value - truth).abs() / binade.max(least) / epsilon
}

/// Random bits and moderate numbers, and the neighbours of every point where a function changes its method.
fn arguments<T: Float>() -> Vec<T> {
    let mut generator = Generator(7);
    let mut edges = vec![0.0, 0.5, 0.625, 1.0, SQRT_2, 4.0, 6.0, 1e5, 1.6e6, 1e30, f64::INFINITY, f64::NAN];
    edges.extend([f32::MIN_POSITIVE.into(), f32::MAX.into(), f64::MIN_POSITIVE, f64::MAX]);
    let limits = [126.0, 128.0, 149.0, 150.0, 1022.0, 1024.0, 1074.0, 1075.0];
    edges.extend(limits.into_iter().flat_map(|power| [power, power * LN_2]));
    // The `f32` and the `f64` that lie nearest to a multiple of π/2.
    edges.extend([16367173.0 * 2f64.powi(72), 6381956970095103.0 * 2f64.powi(797)]);
    edges.extend((0..55).flat_map(|power| [-0.5, 0.0, 0.5, 1.0].map(|more| 2f64.powi(power) + more)));
    edges.extend((1..200).flat_map(|turns| [1, 317, 5003].map(|times| f64::from(turns * times) * FRAC_PI_2)));
    let mut values: Vec<T> = edges.into_iter().flat_map(around).collect();
    for scale in [1.0, 4.0, 110.0, 760.0, 2e6, 1e9].into_iter().cycle().take(SAMPLES) {
        values.push(T::from_pattern(generator.bits() as i64));
        values.push(T::from_f64(scale * generator.bits() as i64 as f64 / i64::MAX as f64));
    }
    values
}

unsafe fn assert_within<V: Functions>(most_ulp: f64, functions: Vec<Function<V>>) {
    let arguments = arguments::<V::Element>();
    for (name, vector, scalar) in functions {
        for lanes in arguments.chunks(V::LANES as usize) {
            let results = unsafe { vector(V::load_part(lanes.as_ptr(), lanes.len() as isize)) };
            for (lane, x) in lanes.iter().map(|x| x.to_f64()).enumerate() {
                let found = unsafe { results.lane(lane as isize) };
                let error = ulp_error(found, scalar(x));
                let kind = type_name::<V>();
                assert!(error <= most_ulp, "{name}({x:e}) is {:e} in {kind}, {error} ULP off", found.to_f64());
            }
        }
    }
}

fn allowed_ulp<V: Functions>() -> f64 {
    MAX_ULP + if lane_bits::<V>() == 64 { REFERENCE_ULP } else { 0.0 }
}

#[test]
fn elementary_functions_keep_their_bound() {
    unsafe fn check<V: Functions>() {
        unsafe { assert_within(allowed_ulp::<V>(), functions!(V: exp exp2 ln log2 tanh erf sin cos)) }
    }
    for_every_vector!(check);
}

#[test]
fn powers_of_two_are_exact() {
    unsafe fn check<V: Functions>() {
        for exponent in if lane_bits::<V>() == 32 { -149..128 } else { -1074..1024 } {
            let (exponent, power) = (f64::from(exponent), libm::ldexp(1.0, exponent));
            unsafe {
                assert_eq!(V::splat(Float::from_f64(exponent)).exp2(|_| unreachable!()).lane(0).to_f64(), power);
                assert_eq!(V::splat(Float::from_f64(power)).log2(|_| unreachable!()).lane(0).to_f64(), exponent);
            }
        }
    }
    for_every_vector!(check);
}

#[test]
fn a_huge_angle_leaves_the_other_lanes_alone() {
    unsafe fn check<V: Functions>() {
        for angle in arguments::<V::Element>().into_iter().step_by(29).filter(|angle| !angle.to_f64().is_nan()) {
            unsafe {
                let beside_huge = V::splat(angle).first(1, V::splat(Float::from_f64(1e20)));
                for (name, vector, _) in functions!(V: sin cos) {
                    assert_eq!(vector(beside_huge).int_lane(0), vector(V::splat(angle)).int_lane(0), "{name}");
                }
            }
        }
    }
    for_every_vector!(check);
}

#[test]
fn rounding_is_exact() {
    unsafe fn check<V: Functions>() {
        unsafe { assert_within(0.0, functions!(V: floor ceil trunc round round_ties_even)) }
    }
    for_every_vector!(check);
}

/// With fused multiply-add and without. `SWEEP=exp,ln` picks functions; each takes about a minute.
#[cfg(target_arch = "x86_64")]
#[test]
#[ignore = "tries every f32; run it with --release --nocapture"]
fn every_f32_keeps_the_bound() {
    use tune_runtime::cpu::{Cpu, Level};
    use tune_runtime::simd::portable::Lanes;
    use tune_runtime::simd::{Integers, Vector, avx2};

    type Unfused = Lanes<f32, 8>;

    #[target_feature(enable = "avx2,fma")]
    unsafe fn sweep((name, fused, scalar): Function<avx2::F32>, unfused: unsafe fn(Unfused) -> Unfused) {
        let mut worst = [0.0f64; 2];
        // Only the exponentials compute with the sign.
        let last = if name.starts_with("exp") { u32::MAX } else { f32::INFINITY.to_bits() };
        for first in (0..=i64::from(last)).step_by(8) {
            unsafe {
                let x = Unfused::int_from_fn(|lane| first + lane as i64);
                let (with, without) = (fused(avx2::F32::from_fn(|lane| x.lane(lane))), unfused(x));
                for lane in 0..8 {
                    let truth = scalar(x.lane(lane).into());
                    for (worst, found) in worst.iter_mut().zip([with.lane(lane), without.lane(lane)]) {
                        let error = ulp_error(found, truth);
                        if error > *worst {
                            assert!(error <= MAX_ULP, "{name}({:e}) is {error} ULP off", x.lane(lane));
                            *worst = error;
                        }
                    }
                }
            }
        }
        println!("{name}: {:.3} ULP with fused multiply-add, {:.3} without", worst[0], worst[1]);
    }

    assert!(Cpu::current().has(Level::Avx2), "this test needs a CPU with AVX2");
    let fused = functions!(#[target_feature(enable = "avx2,fma")] avx2::F32: exp exp2 ln log2 tanh erf sin cos);
    let unfused = functions!(#[target_feature(enable = "avx2")] Unfused: exp exp2 ln log2 tanh erf sin cos);
    let names = std::env::var("SWEEP").unwrap_or("exp,exp2,ln,log2,tanh,erf,sin,cos".into());
    for name in names.split(',') {
        let at = fused.iter().position(|function| function.0 == name).expect("SWEEP names an unknown function");
        unsafe { sweep(fused[at], unfused[at].1) };
    }
}
