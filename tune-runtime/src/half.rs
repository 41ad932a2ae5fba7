//! Conversions between `f32` and the bits of an `f16`, as the F16C instructions make them. They have no branches.

/// The difference between the two biases of the exponent, at its place in an `f32`.
const REBIAS: i32 = (127 - 15) << 23;

/// A NaN becomes a quiet one.
#[inline(always)]
pub fn to_f32(bits: u16) -> f32 {
    let (sign, size) = (i32::from(bits & 0x8000) << 16, i32::from(bits & 0x7fff));
    let (shifted, subnormal) = (size << 13, (size as f32 * (1.0 / 16_777_216.0)).to_bits() as i32);
    let unbounded = shifted | if size > 0x7c00 { 0x7fc0_0000 } else { 0x7f80_0000 };
    let finite = if size < 0x400 { subnormal } else { shifted + REBIAS };
    f32::from_bits((sign | if size < 0x7c00 { finite } else { unbounded }) as u32)
}

/// The nearest `f16`, or the even one of two.
#[inline(always)]
pub fn from_f32(value: f32) -> u16 {
    let (sign, size) = ((value.to_bits() as i32 >> 16) & 0x8000, value.to_bits() as i32 & i32::MAX);
    // The last bit of a half is worth as much as that of the least `f16`, so the sum is rounded as needed.
    let subnormal = (value.abs() + 0.5).to_bits() as i32 & 0x7ff;
    let normal = (size - REBIAS + 0xfff + ((size >> 13) & 1)) >> 13;
    let unbounded = if size > 0x7f80_0000 { 0x7e00 | ((size >> 13) & 0x3ff) } else { 0x7c00 };
    let finite = if size < 0x3880_0000 { subnormal } else { normal };
    (sign | if size < 0x4780_0000 { finite } else { unbounded }) as u16
}
