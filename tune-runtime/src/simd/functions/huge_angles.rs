//! Takes whole quarter turns off angles of any size, by the method of Payne and Hanek.
//!
//! An angle is an integer times a power of two. Early bits of 2/π then add only whole turns, and late ones nothing
//! that shows, so the exponent picks a window of them to multiply by.

use super::arithmetic::{first_without_fraction, format, number};
use super::constants::{DOUBLE, Format, SINGLE};
use crate::simd::{Float, Integers};

/// Zeros before the bits of 2/π, for the windows that start left of its binary point.
const LEADING_ZEROS: usize = 64;

/// The bits of 2/π, up to the window of the largest `f64`, as one little-endian number that is read at any byte.
static TWO_OVER_PI: [u8; 160] = {
    #[rustfmt::skip]
    let words: [u64; 20] = [
        0x0000_0000_0000_0000, 0xa2f9_836e_4e44_1529, 0xfc27_57d1_f534_ddc0, 0xdb62_9599_3c43_9041,
        0xfe51_63ab_debb_c561, 0xb724_6e3a_424d_d2e0, 0x0649_2eea_09d1_921c, 0xfe1d_eb1c_b129_a73e,
        0xe882_35f5_2ebb_4484, 0xe99c_7026_b45f_7e41, 0x3991_d639_8353_39f4, 0x9c84_5f8b_bdf9_283b,
        0x1ff8_97ff_de05_980f, 0xef2f_118b_5a0a_6d1f, 0x6d36_7ecf_27cb_09b7, 0x4f46_3f66_9e5f_ea2d,
        0x7527_bac7_ebe5_f17b, 0x3d07_39f7_8a52_92ea, 0x6bfb_5fb1_1f8d_5d08, 0x5603_3046_fc7b_6bab,
    ];
    let (mut bytes, mut at) = ([0; 160], 0);
    while at < bytes.len() {
        bytes[at] = words[words.len() - 1 - at / 8].to_le_bytes()[at % 8];
        at += 1;
    }
    bytes
};

/// π/2 times 2⁶².
const HALF_PI: i64 = 0x6487_ed51_10b4_611a;

/// What is left of angles without signs, what its rounding lost, and the quadrants in the lowest two bits.
///
/// Lanes that are not past the format's largest angle, or not finite, get any values.
#[inline(always)]
pub(super) unsafe fn reduce<V: Integers>(angles: V) -> (V, V, V) {
    let fraction_bits = format::<V>().fraction_bits;
    let exponent_bits = 8 * size_of::<V::Element>() as u32 - 1 - fraction_bits;
    let (last_bits, epsilon) = (2 * exponent_bits + 1, 1.0 / first_without_fraction::<V>());
    unsafe {
        let (mut upper, mut lower) = (angles, angles);
        reduce_lanes::<V::Element>((&raw mut upper).cast(), (&raw mut lower).cast(), V::LANES as usize);
        let (upper, lower) = (load_by_lane(&upper), load_by_lane(&lower));

        // The bits become floats in three pieces, each as the fraction of a power of two that is then subtracted.
        let powers = [number::<V>(2.0), number(2.0 * epsilon), number(2.0 * epsilon * epsilon)];
        let first = upper.shift_right_unsigned(exponent_bits).or(powers[0]).sub(number(3.0));
        let second = last(upper, exponent_bits).shift_left(fraction_bits - exponent_bits);
        let second = second.or(lower.shift_right_unsigned(last_bits)).or(powers[1]).sub(powers[1]);
        let third = last(lower, last_bits).shift_left(fraction_bits - last_bits).or(powers[2]).sub(powers[2]);
        let r = first.add(second);
        (r, first.sub(r).add(second).add(third), lower)
    }
}

#[inline(always)]
unsafe fn last<V: Integers>(bits: V, count: u32) -> V {
    unsafe { bits.and(V::int_splat((1 << count) - 1)) }
}

/// One load of lanes that were just stored singly would wait until they reach the cache. Only the widest
/// vectors have so many lanes that waiting is cheaper.
#[inline(always)]
unsafe fn load_by_lane<V: Integers>(from: *const V) -> V {
    unsafe {
        if V::LANES > 8 { *from } else { V::from_fn(|lane| from.cast::<V::Element>().offset(lane).read_volatile()) }
    }
}

/// Replaces each huge angle in `upper` by 1 plus its remainder, as an integer that continues in `lower`.
///
/// Two of its bits are before the binary point, and the last two give way to the quadrant.
#[cold]
#[inline(never)]
unsafe fn reduce_lanes<T: Float>(upper: *mut T, lower: *mut T, count: usize) {
    let is_single = size_of::<T>() == size_of::<f32>();
    let largest = T::from_f64(if is_single { SINGLE.largest_angle } else { DOUBLE.largest_angle }).pattern();
    for lane in 0..count {
        // SAFETY: both point to `count` lanes.
        let (upper, lower) = unsafe { (&mut *upper.add(lane), &mut *lower.add(lane)) };
        let bits = upper.pattern();
        if bits > largest {
            let (high, low, turn) = if is_single { single(bits as u64) } else { double(bits as u64) };
            let quadrant = turn.wrapping_add(1 << 61) >> 62;
            (*upper, *lower) = (T::from_pattern(high), T::from_pattern((low & !3) | quadrant as i64));
        }
    }
}

/// The two halves of 1 plus the remainder, and the angle's fraction of a whole turn times 2⁶⁴.
///
/// No `f32` is within 2⁻³⁰ of a multiple of π/2, so 64 bits of the fraction are enough.
#[inline(always)]
fn single(bits: u64) -> (i64, i64, u64) {
    let (integer, [first, second, _]) = window(bits, &SINGLE);
    let turn = (integer * first + ((integer * second) >> 64)) as u64;
    let sum = ((i128::from((turn << 2) as i64) * i128::from(HALF_PI)) >> 64) as i64 + (1 << 62);
    (sum >> 32, sum, turn)
}

/// [`single`] for an `f64`, which comes as near as 2⁻⁶¹ to a multiple of π/2 and so needs 128 bits.
#[inline(always)]
fn double(bits: u64) -> (i64, i64, u64) {
    let (integer, [first, second, third]) = window(bits, &DOUBLE);
    let turn = ((integer * first) << 64).wrapping_add(integer * second + ((integer * third) >> 64));
    let (fraction, half_pi) = ((turn << 2) as i128, i128::from(HALF_PI));
    let sum = (fraction >> 64) * half_pi + ((i128::from(fraction as u64) * half_pi) >> 64) + (1 << 126);
    ((sum >> 64) as i64, sum as i64, (turn >> 64) as u64)
}

/// An integer and three 64-bit words of a fraction, whose product is the angle in turns, less whole ones.
#[inline(always)]
fn window(bits: u64, &Format { fraction_bits, bias, .. }: &Format) -> (u128, [u128; 3]) {
    let exponent = (bits >> fraction_bits) as usize;
    // Two more bits make whole turns of quarter turns.
    let start = exponent + LEADING_ZEROS - (bias as usize + fraction_bits as usize + 2);
    let significand = (bits & ((1 << fraction_bits) - 1)) | (1 << fraction_bits);
    let word = |index: usize| {
        let mut bytes = [0; 8];
        bytes.copy_from_slice(&TWO_OVER_PI[TWO_OVER_PI.len() - 8 * (index + 1) - start / 8..][..8]);
        u128::from(u64::from_le_bytes(bytes))
    };
    ((significand << (start % 8)).into(), [word(0), word(1), word(2)])
}
