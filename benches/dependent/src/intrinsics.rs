//! Sums of absolute differences of bytes, written by hand.

pub type Function = unsafe fn(&[u8], &[u8]) -> u32;

/// Those that this CPU can run.
pub fn available() -> Vec<(&'static str, Function)> {
    #[cfg(target_arch = "x86_64")]
    let all: [(_, Function, _); 2] = [
        ("AVX2", x86::avx2, is_x86_feature_detected!("avx2")),
        ("AVX-512", x86::avx512, is_x86_feature_detected!("avx512bw")),
    ];
    #[cfg(not(target_arch = "x86_64"))]
    let all: [(_, Function, bool); 0] = [];
    all.into_iter().filter(|(.., is_detected)| *is_detected).map(|(name, function, _)| (name, function)).collect()
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    /// Independent sums, which hide the latency of adding.
    const SUMS: usize = 4;

    #[target_feature(enable = "avx2")]
    pub fn avx2(a: &[u8], b: &[u8]) -> u32 {
        let (n, mut at, mut sums) = (a.len().min(b.len()), 0, [_mm256_setzero_si256(); SUMS]);
        // SAFETY: the loops stop 32 bytes before the end of the shorter slice.
        let differences = |at: usize| unsafe {
            _mm256_sad_epu8(
                _mm256_loadu_si256(a.as_ptr().add(at).cast()),
                _mm256_loadu_si256(b.as_ptr().add(at).cast()),
            )
        };
        while at + 32 * SUMS <= n {
            for sum in &mut sums {
                *sum = _mm256_add_epi64(*sum, differences(at));
                at += 32;
            }
        }
        let mut sum = _mm256_add_epi64(_mm256_add_epi64(sums[0], sums[1]), _mm256_add_epi64(sums[2], sums[3]));
        while at + 32 <= n {
            sum = _mm256_add_epi64(sum, differences(at));
            at += 32;
        }
        let halves = _mm_add_epi64(_mm256_castsi256_si128(sum), _mm256_extracti128_si256::<1>(sum));
        let rest: u32 = a[at..n].iter().zip(&b[at..n]).map(|(&a, &b)| u32::from(a.abs_diff(b))).sum();
        (_mm_cvtsi128_si64(halves) + _mm_extract_epi64::<1>(halves)) as u32 + rest
    }

    #[target_feature(enable = "avx512bw")]
    pub fn avx512(a: &[u8], b: &[u8]) -> u32 {
        let (n, mut at, mut sums) = (a.len().min(b.len()), 0, [_mm512_setzero_si512(); SUMS]);
        // SAFETY: the masks leave out what lies past the end of the shorter slice.
        let differences = |at: usize, mask: __mmask64| unsafe {
            let (a, b) = (a.as_ptr().add(at).cast(), b.as_ptr().add(at).cast());
            _mm512_sad_epu8(_mm512_maskz_loadu_epi8(mask, a), _mm512_maskz_loadu_epi8(mask, b))
        };
        while at + 64 * SUMS <= n {
            for sum in &mut sums {
                *sum = _mm512_add_epi64(*sum, differences(at, !0));
                at += 64;
            }
        }
        let mut sum = _mm512_add_epi64(_mm512_add_epi64(sums[0], sums[1]), _mm512_add_epi64(sums[2], sums[3]));
        while at < n {
            sum = _mm512_add_epi64(sum, differences(at, !0 >> (64 - (n - at).min(64))));
            at += 64;
        }
        _mm512_reduce_add_epi64(sum) as u32
    }
}
