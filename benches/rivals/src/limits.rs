//! What one core can do at best, with its widest vectors.

use std::hint::black_box;

use tune_runtime::simd::{self, Vector};

/// Enough to hide the latency of two ports, within 16 registers.
const CHAINS: usize = 12;

#[derive(Clone, Copy)]
#[repr(C)]
#[allow(dead_code, reason = "the script makes them")]
pub enum Limit {
    /// Two operations for each element, with no memory access.
    Fma,
    Read,
    Copy,
    Stream,
    Memcpy,
}

#[inline(always)]
unsafe fn exercise<V: Vector<Element = f32>>(limit: Limit, from: *const f32, to: *mut f32, len: isize) {
    let vectors = |together: usize| (0..len).step_by(together * V::LANES as usize);
    unsafe {
        let (half, mut chains) = (V::splat(black_box(0.5)), black_box([V::splat(1.0); CHAINS]));
        match limit {
            Limit::Fma => {
                for _ in vectors(CHAINS) {
                    for chain in &mut chains {
                        *chain = chain.mul_add(half, half);
                    }
                }
            }
            // Four streams at once keep more lines in flight than one.
            Limit::Read => {
                for at in (0..len / 4).step_by(V::LANES as usize) {
                    for (part, chain) in (0..4).zip(&mut chains) {
                        *chain = chain.add(V::load(from.offset(at + part * (len / 4))));
                    }
                }
            }
            // The product stops the compiler from calling `memcpy`.
            Limit::Copy => {
                for at in vectors(1) {
                    V::load(from.offset(at)).mul(half).store(to.offset(at));
                }
            }
            Limit::Stream => {
                for at in vectors(1) {
                    V::load(from.offset(at)).stream(to.offset(at));
                }
                simd::fence();
            }
            Limit::Memcpy => to.copy_from_nonoverlapping(from, len as usize),
        }
        black_box(chains[1..].iter().fold(chains[0], |sum, &chain| sum.add(chain)));
    }
}

#[cfg(target_arch = "x86_64")]
fn widest() -> unsafe fn(Limit, *const f32, *mut f32, isize) {
    use tune_runtime::cpu::{Cpu, Level};

    #[target_feature(enable = "avx2,fma")]
    unsafe fn avx2(limit: Limit, from: *const f32, to: *mut f32, len: isize) {
        unsafe { exercise::<simd::avx2::F32>(limit, from, to, len) }
    }
    #[target_feature(enable = "avx512f,avx512dq")]
    unsafe fn avx512(limit: Limit, from: *const f32, to: *mut f32, len: isize) {
        unsafe { exercise::<simd::avx512::F32>(limit, from, to, len) }
    }
    assert!(Cpu::current().has(Level::Avx2), "the benchmark needs AVX2");
    if Cpu::current().has(Level::Avx512) { avx512 } else { avx2 }
}

#[cfg(target_arch = "aarch64")]
fn widest() -> unsafe fn(Limit, *const f32, *mut f32, isize) {
    exercise::<simd::neon::F32>
}

/// # Safety
/// Both arrays hold `len` elements, a multiple of 64.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn limit(limit: Limit, from: *const f32, to: *mut f32, len: isize, calls: usize) {
    (0..calls).for_each(|_| unsafe { widest()(limit, from, to, len) });
}
