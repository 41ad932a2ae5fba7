//! `powf` and `atan2` against `std`'s, computed in `f64`.

use std::any::type_name;
use std::f64::consts::{FRAC_1_SQRT_2, SQRT_2};

use tune_runtime::inputs::Generator;
use tune_runtime::simd::{Float, Functions};

use super::{allowed_ulp, ulp_error};
use crate::{around, for_every_vector, lane_bits};

const SAMPLES: usize = 1500;

/// A function's name, its vector form, and `std`'s.
type Function<V> = (&'static str, unsafe fn(V, V) -> V, fn(f64, f64) -> f64);

fn powf<V: Functions>() -> Function<V> {
    ("powf", |x, y| unsafe { x.powf(y, |_, _| unreachable!()) }, f64::powf)
}

fn atan2<V: Functions>() -> Function<V> {
    ("atan2", |y, x| unsafe { y.atan2(x, |_, _| unreachable!()) }, f64::atan2)
}

/// A number between -1 and 1.
fn unit(generator: &mut Generator) -> f64 {
    generator.bits() as i64 as f64 / i64::MAX as f64
}

/// Every pair of special values and their neighbours, then random bits.
fn special_pairs<T: Float>() -> Vec<[f64; 2]> {
    let (least, most) =
        if size_of::<T>() == 4 { (f32::MIN_POSITIVE.into(), f32::MAX.into()) } else { (f64::MIN_POSITIVE, f64::MAX) };
    let last_odd = if size_of::<T>() == 4 { 2f64.powi(24) } else { 2f64.powi(53) } - 1.0;
    let edges = [0.0, least, 0.5, 1.0, 2.0, 3.0, last_odd, most];
    let mut values: Vec<f64> = edges.into_iter().flat_map(around::<T>).map(T::to_f64).collect();
    values.push(f64::NAN);
    let mut pairs: Vec<_> = values.iter().flat_map(|&a| values.iter().map(move |&b| [a, b])).collect();
    let mut generator = Generator(11);
    pairs.extend((0..SAMPLES).map(|_| [(); 2].map(|()| T::from_pattern(generator.bits() as i64).to_f64())));
    pairs
}

unsafe fn assert_within<V: Functions>(most_ulp: f64, (name, vector, scalar): Function<V>, pairs: &[[f64; 2]]) {
    for lanes in pairs.chunks(V::LANES as usize) {
        let operand = |at: usize| unsafe { V::from_fn(|lane| Float::from_f64(lanes[lane as usize % lanes.len()][at])) };
        let (left, right) = (operand(0), operand(1));
        let results = unsafe { vector(left, right) };
        for lane in 0..V::LANES {
            let (a, b, found) = unsafe { (left.lane(lane).to_f64(), right.lane(lane).to_f64(), results.lane(lane)) };
            // Some C libraries tell signalling NaNs from quiet ones.
            let quiet = |value: f64| if value.is_nan() { f64::NAN } else { value };
            let (error, ty) = (ulp_error(found, scalar(quiet(a), quiet(b))), type_name::<V>());
            assert!(error <= most_ulp, "{name}({a:e}, {b:e}) is {:e} in {ty}, {error} ULP off", found.to_f64());
        }
    }
}

#[test]
fn powf_keeps_its_bound() {
    unsafe fn check<V: Functions>() {
        let (mut pairs, mut generator) = (special_pairs::<V::Element>(), Generator(12));
        let range = if lane_bits::<V>() == 32 { 152.0 } else { 1077.0 };
        // The logarithm is least precise near √2 and √½, and results near the ends of the range magnify that most.
        let bases = [(SQRT_2, 0.03), (FRAC_1_SQRT_2, 0.02), (1.0, 1e-4), (50.0, 50.0)];
        for (centre, spread) in bases.into_iter().cycle().take(SAMPLES) {
            let base = centre + spread * unit(&mut generator);
            let exponent = range * unit(&mut generator) / base.log2();
            pairs.extend([[base, exponent], [-base, exponent.round()]]);
        }
        unsafe { assert_within(allowed_ulp::<V>(), powf::<V>(), &pairs) }
    }
    for_every_vector!(check);
}

#[test]
fn powers_that_are_floats_are_exact() {
    unsafe fn check<V: Functions>() {
        let mut pairs: Vec<_> = special_pairs::<V::Element>().into_iter().map(|[x, _]| [x, 1.0]).collect();
        let limit = 1u64 << if lane_bits::<V>() == 32 { 24 } else { 53 };
        for base in 2..300u64 {
            pairs.push([(base * base) as f64, 0.5]);
            for exponent in (2..).take_while(|&exponent| base.pow(exponent) <= limit) {
                pairs.extend([base as f64, base as f64 / -8.0].map(|base| [base, exponent.into()]));
            }
        }
        pairs.extend((-149..128).map(|exponent| [2.0, exponent.into()]));
        unsafe { assert_within(0.0, powf::<V>(), &pairs) }
    }
    for_every_vector!(check);
}

#[test]
fn atan2_keeps_its_bound() {
    unsafe fn check<V: Functions>() {
        let (mut pairs, mut generator) = (special_pairs::<V::Element>(), Generator(13));
        let most = if lane_bits::<V>() == 32 { f32::MAX.into() } else { f64::MAX };
        for scale in [1.0, 11.0, most, 1.0 / most].into_iter().cycle().take(2 * SAMPLES) {
            pairs.push([scale * unit(&mut generator), scale * unit(&mut generator)]);
        }
        unsafe { assert_within(allowed_ulp::<V>(), atan2::<V>(), &pairs) }
    }
    for_every_vector!(check);
}
