//! Moves between lanes in AVX2.

use core::arch::x86_64::*;

use super::{F32, F64};
use crate::simd::{Integers, Shuffles, methods};

/// For each mask of eight lanes, the numbers of those that are set, four bits each.
static SET_LANES: [u32; 256] = {
    let (mut table, mut mask) = ([0; 256], 1usize);
    while mask < 256 {
        table[mask] = table[mask & (mask - 1)] << 4 | mask.trailing_zeros();
        mask += 1;
    }
    table
};

impl Shuffles for F32 {
    methods! {
        fn permute(self, other: Self, source: impl Fn(isize) -> isize) -> Self = {
            let sources = Self::int_from_fn(|lane| source(lane) as i64);
            let own = Self(_mm256_permutevar8x32_ps(self.0, sources.bits()));
            sources.shift_left(28).blend(Self(_mm256_permutevar8x32_ps(other.0, sources.bits())), own)
        };
        fn signs(self) -> u64 = _mm256_movemask_ps(self.0) as u64;
        fn compress(self, kept: u64) -> Self = {
            let all = _mm256_set1_epi32(SET_LANES[usize::from(kept as u8)] as i32);
            Self(_mm256_permutevar8x32_ps(self.0, _mm256_srlv_epi32(all, _mm256_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28))))
        };
        fn look_up(self, table: *const f32) -> Self = Self(_mm256_i32gather_ps::<4>(table, self.bits()));
    }
}

/// A lane moves as two of `F32`.
impl Shuffles for F64 {
    methods! {
        fn permute(self, other: Self, source: impl Fn(isize) -> isize) -> Self = {
            let (own, other) = (F32::from_bits(self.bits()), F32::from_bits(other.bits()));
            Self::from_bits(own.permute(other, |half| 2 * source(half / 2) + half % 2).bits())
        };
        fn signs(self) -> u64 = _mm256_movemask_pd(self.0) as u64;
        fn compress(self, kept: u64) -> Self = {
            let spread = kept & 1 | (kept & 2) << 1 | (kept & 4) << 2 | (kept & 8) << 3;
            Self::from_bits(F32::from_bits(self.bits()).compress(3 * spread).bits())
        };
        fn look_up(self, table: *const f64) -> Self = Self(_mm256_i64gather_pd::<8>(table, self.bits()));
    }
}
