//! Compares the vector operations with `std`, for portable vectors and every instruction set of this CPU.

mod functions;
mod integers;
mod narrow;
mod shuffles;

use tune_runtime::simd::{Float, Functions};

/// Calls `$check::<V>()` for each vector type that runs here.
macro_rules! for_every_vector {
    ($check:ident) => {{
        use tune_runtime::cpu::{Cpu, Level};
        use tune_runtime::simd::portable::Lanes;
        use tune_runtime::simd::*;

        // SAFETY: each instruction set is used only where it was detected.
        unsafe {
            $check::<Lanes<f32, 1>>();
            $check::<Lanes<f64, 1>>();
            $check::<Lanes<f32, 16>>();
            $check::<portable::F32>();
            $check::<portable::F64>();
            #[cfg(target_arch = "x86_64")]
            if Cpu::current().has(Level::Avx2) {
                $check::<avx2::F32>();
                $check::<avx2::F64>();
            }
            #[cfg(target_arch = "x86_64")]
            if Cpu::current().has(Level::Avx512) {
                $check::<avx512::F32>();
                $check::<avx512::F64>();
            }
            #[cfg(target_arch = "aarch64")]
            if Cpu::current().has(Level::Neon) {
                $check::<neon::F32>();
                $check::<neon::F64>();
            }
            #[cfg(target_feature = "simd128")]
            if Cpu::current().has(Level::Simd128) {
                $check::<simd128::F32>();
                $check::<simd128::F64>();
            }
        }
    }};
}
use for_every_vector;

fn lane_bits<V: Functions>() -> u32 {
    8 * size_of::<V::Element>() as u32
}

/// `value` with the floats just below and above it, and the negatives of all three.
fn around<T: Float>(value: f64) -> impl Iterator<Item = T> {
    let pattern = T::from_f64(value).pattern();
    (-1..=1).map(move |step| T::from_pattern(pattern.wrapping_add(step))).flat_map(|value| [value, -value])
}
