//! Division by multiplying with a reciprocal, after Granlund and Montgomery. Numbers are unsigned, of `bits` bits.

/// The high half of the whole product.
#[inline(always)]
pub fn mul_high(a: u64, b: u64, bits: u32) -> u64 {
    if bits == 64 {
        ((u128::from(a) * u128::from(b)) >> 64) as u64
    } else {
        (u64::from(a as u32) * u64::from(b as u32)) >> 32
    }
}

/// `2^(bits + l) / divisor`, rounded up and without its top bit, where `2^l` is the least power not below `divisor`.
///
/// A divisor of zero counts as one, since code under a false guard may ask for it.
#[inline]
pub fn reciprocal(divisor: u64, bits: u32) -> u64 {
    let divisor = divisor.max(1);
    let excess = divisor.checked_next_power_of_two().unwrap_or(0).wrapping_sub(divisor);
    1 + if bits == 64 { ((u128::from(excess) << 64) / u128::from(divisor)) as u64 } else { (excess << 32) / divisor }
}
