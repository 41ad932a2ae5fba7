//! Integer lanes and masks against scalar arithmetic.

use std::any::type_name;

use tune_runtime::inputs::Generator;
use tune_runtime::simd::{Float, Functions, Integer};

use crate::{around, for_every_vector, lane_bits};

pub const ROUNDS: usize = 300;

fn wrapped<V: Functions>(value: i64) -> i64 {
    if lane_bits::<V>() == 32 { (value as i32).into() } else { value }
}

/// Random bits, or those of an integer or a float at which something changes. Signalling NaNs are among them.
pub fn draw<V: Functions>(generator: &mut Generator) -> Vec<i64> {
    let floats = [0.0, 1.0, 2f64.powi(31), 2f64.powi(63), f64::INFINITY, f64::NAN];
    let mut edges: Vec<_> = floats.into_iter().flat_map(around::<V::Element>).map(Float::pattern).collect();
    edges.extend([0x7f, 0x80, 0xff, 0x7fff, 0x8000, 0x8000_8000, 0xffff_ffff]);
    let lane = |_| match generator.bits() % 4 {
        0 => edges[generator.bits() as usize % edges.len()],
        1 => generator.bits() as i64 >> (generator.bits() % 64),
        2 => V::Element::from_f64((generator.bits() as i64 >> (generator.bits() % 64)) as f64 / 3.0).pattern(),
        _ => generator.bits() as i64,
    };
    (0..V::LANES).map(lane).map(wrapped::<V>).collect()
}

pub unsafe fn vector<V: Functions>(lanes: &[i64]) -> V {
    unsafe { V::int_from_fn(|lane| lanes[lane as usize]) }
}

#[track_caller]
pub unsafe fn assert_lanes<V: Functions>(found: V, expected: impl Fn(usize) -> i64) {
    let found: Vec<_> = (0..V::LANES).map(|lane| unsafe { found.int_lane(lane) }).collect();
    let expected: Vec<_> = (0..found.len()).map(expected).map(wrapped::<V>).collect();
    assert_eq!(found, expected, "{}", type_name::<V>());
}

#[test]
fn a_fold_takes_each_lane_once() {
    unsafe fn check<V: Functions>() {
        let mut generator = Generator(7);
        for _ in 0..ROUNDS {
            let lanes = draw::<V>(&mut generator);
            let folded = |combine| unsafe { vector::<V>(&lanes).fold(combine) }.pattern();
            assert_eq!(folded(V::int_add), wrapped::<V>(lanes.iter().copied().fold(0, i64::wrapping_add)));
            assert_eq!(Some(folded(V::int_max)), lanes.iter().copied().max());
        }
    }
    for_every_vector!(check);
}

#[test]
fn arithmetic_wraps_and_conversions_saturate() {
    unsafe fn check<V: Functions>() {
        let mut generator = Generator(1);
        for round in 0..ROUNDS {
            let (a, b) = (draw::<V>(&mut generator), draw::<V>(&mut generator));
            let (count, is_narrow) = (round as u32 % lane_bits::<V>(), lane_bits::<V>() == 32);
            let float = |at: usize| V::Element::from_pattern(a[at]).to_f64();
            unsafe {
                let (x, y) = (vector::<V>(&a), vector::<V>(&b));
                assert_lanes(V::int_splat(a[0] ^ (1 << 40)), |_| a[0] ^ (1 << 40));
                assert_lanes(x.int_add(y), |at| a[at].wrapping_add(b[at]));
                assert_lanes(x.int_sub(y), |at| a[at].wrapping_sub(b[at]));
                assert_lanes(x.int_mul(y), |at| a[at].wrapping_mul(b[at]));
                assert_lanes(x.int_min(y), |at| a[at].min(b[at]));
                assert_lanes(x.int_max(y), |at| a[at].max(b[at]));
                assert_lanes(x.and(y), |at| a[at] & b[at]);
                assert_lanes(x.or(y), |at| a[at] | b[at]);
                assert_lanes(x.xor(y), |at| a[at] ^ b[at]);
                assert_lanes(x.shift_left(count), |at| a[at] << count);
                assert_lanes(x.shift_right(count), |at| a[at] >> count);
                assert_lanes(x.shift_right_unsigned(count), |at| {
                    if is_narrow { (a[at] as u32 >> count).into() } else { (a[at] as u64 >> count) as i64 }
                });
                assert_lanes(x.int_to_float(), |at| V::Element::from_f64(a[at] as f64).pattern());
                assert_lanes(
                    x.float_to_int(),
                    |at| if is_narrow { (float(at) as i32).into() } else { float(at) as i64 },
                );
            }
        }
    }
    for_every_vector!(check);
}

#[test]
fn masks_fill_their_lanes_and_select() {
    unsafe fn check<V: Functions>() {
        let mut generator = Generator(2);
        for _ in 0..ROUNDS {
            let [a, mut b, c] = [(); 3].map(|()| draw::<V>(&mut generator));
            let shared = generator.bits() as usize % a.len();
            b[shared] = a[shared];
            let (float, mask) = (V::Element::from_pattern, |is_set: bool| -i64::from(is_set));
            unsafe {
                let (x, y, z) = (vector::<V>(&a), vector::<V>(&b), vector::<V>(&c));
                assert_lanes(x.int_less(y), |at| mask(a[at] < b[at]));
                assert_lanes(x.int_equal(y), |at| mask(a[at] == b[at]));
                assert_lanes(x.less(y), |at| mask(float(a[at]) < float(b[at])));
                assert_lanes(x.at_most(y), |at| mask(float(a[at]) <= float(b[at])));
                assert_lanes(x.equal(y), |at| mask(float(a[at]) == float(b[at])));
                assert_lanes(x.int_less(y).blend(z, x), |at| if a[at] < b[at] { c[at] } else { a[at] });
                assert_lanes(x.if_less(y, z, x), |at| if float(a[at]) < float(b[at]) { c[at] } else { a[at] });
            }
        }
    }
    for_every_vector!(check);
}

#[test]
fn moving_floats_keeps_any_bits() {
    unsafe fn check<V: Functions>() {
        let mut generator = Generator(3);
        for round in 0..ROUNDS {
            let (a, b) = (draw::<V>(&mut generator), draw::<V>(&mut generator));
            let count = round % a.len() + 1;
            let mut memory = vec![V::Element::default(); 2 * a.len()];
            unsafe {
                let (x, y, to) = (vector::<V>(&a), vector::<V>(&b), memory.as_mut_ptr());
                let mixed = |at: usize| if at < count { a[at] } else { b[at] };
                assert_lanes(x.first(count as isize, y), mixed);
                y.store(to);
                x.store_part(to, count as isize);
                assert_lanes(V::load(to), mixed);
                assert_lanes(V::load_part(to, count as isize), |at| if at < count { a[at] } else { 0 });
                x.scatter(to, 2, V::LANES);
                assert_lanes(V::gather(to, 2, V::LANES), |at| a[at]);
            }
        }
    }
    for_every_vector!(check);
}

#[test]
fn every_width_is_loaded_and_stored() {
    unsafe fn check_width<V: Functions, T: Integer>() {
        let (mut generator, lanes) = (Generator(4), V::LANES as usize);
        for _ in 0..ROUNDS / 10 {
            let before: Vec<T> = (0..lanes + 2).map(|_| T::truncate(generator.bits() as i64)).collect();
            let (mut found, mut expected, a) = (before.clone(), before.clone(), draw::<V>(&mut generator));
            unsafe {
                assert_lanes(V::int_load(before[1..].as_ptr()), |at| before[at + 1].extend());
                assert_lanes(V::int_gather(before.as_ptr().add(2), -1, 3.min(V::LANES)), |at| {
                    before[2 - at.min(2)].extend()
                });
                for count in 1..=V::LANES {
                    let part = V::int_load_part(before[1..].as_ptr(), count).first(count, V::int_splat(0));
                    assert_lanes(part, |at| if at < count as usize { before[at + 1].extend() } else { 0 });
                }
                vector::<V>(&a).int_store(found[1..].as_mut_ptr());
            }
            expected.splice(1..=lanes, a.into_iter().map(T::truncate));
            let [found, expected] = [found, expected].map(|all| all.into_iter().map(T::extend).collect::<Vec<_>>());
            assert_eq!(found, expected, "{} to {}", type_name::<V>(), type_name::<T>());
        }
    }
    unsafe fn check<V: Functions>() {
        macro_rules! widths {
            ($($type:ty),*) => { $(unsafe { check_width::<V, $type>() };)* };
        }
        widths!(i8, u8, i16, u16, i32, u32, i64, u64, isize, usize);
    }
    for_every_vector!(check);
}

#[test]
fn pairs_give_dot_products() {
    unsafe fn check_types<V: Functions, A: Integer, B: Integer>() {
        let mut generator = Generator(5);
        for round in 0..ROUNDS / 10 {
            // Four times `i16::MIN` is the one sum that wraps.
            let mut value = || if round == 0 { i16::MIN.into() } else { generator.bits() as i64 };
            let (a, b): (Vec<_>, Vec<_>) =
                (0..2 * V::LANES).map(|_| (A::truncate(value()), B::truncate(value()))).unzip();
            let product = |at: usize| a[at].extend() * b[at].extend();
            unsafe {
                let (x, y) = (V::load_pairs(a.as_ptr()), V::load_pairs(b.as_ptr()));
                assert_lanes(x.dot_pairs(y), |at| product(2 * at) + product(2 * at + 1));
                for count in 1..=V::LANES {
                    let part = V::load_pairs_part(a.as_ptr(), count).first(count, V::int_splat(0));
                    assert_lanes(part, |at| if at < count as usize { x.int_lane(at as isize) } else { 0 });
                }
                assert_lanes(x.dot_pairs(V::int_splat(1)), |at| a[2 * at].extend());
            }
        }
    }
    unsafe fn check<V: Functions>() {
        unsafe {
            check_types::<V, u8, i8>();
            check_types::<V, i8, i16>();
            check_types::<V, i16, i16>();
        }
    }
    for_every_vector!(check);
}

#[test]
fn unsigned_operations_see_no_sign() {
    unsafe fn check<V: Functions>() {
        let (mut generator, bits) = (Generator(9), lane_bits::<V>());
        let unsigned = |value: i64| value as u64 & u64::MAX >> (64 - bits);
        for _ in 0..ROUNDS {
            let (left, right) = (draw::<V>(&mut generator), draw::<V>(&mut generator));
            let each = |scalar: fn(u128, u128, u32) -> u128| {
                let (left, right) = (&left, &right);
                move |lane: usize| scalar(unsigned(left[lane]).into(), unsigned(right[lane]).into(), bits) as i64
            };
            unsafe {
                let (a, b) = (vector::<V>(&left), vector::<V>(&right));
                assert_lanes(a.unsigned_min(b), each(|a, b, _| a.min(b)));
                assert_lanes(a.unsigned_max(b), each(|a, b, _| a.max(b)));
                assert_lanes(a.mul_high(b), each(|a, b, bits| (a * b) >> bits));
                assert_lanes(a.shift_each_right(b.and(V::int_splat(31))), each(|a, b, _| a >> (b & 31)));
                assert_lanes(a.float_to_unsigned(), |lane| {
                    (V::Element::from_pattern(left[lane]).to_f64() as u64).min(unsigned(-1)) as i64
                });
            }
        }
    }
    for_every_vector!(check);
}
