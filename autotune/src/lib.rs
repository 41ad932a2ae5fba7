//! Write the obvious loop, run `cargo build --release`, and ship the fastest code that the machine can run.
//!
//! ```
//! use autotune::autotune;
//!
//! #[autotune(case(m = 1024, n = 1024, k = 1024))]
//! pub fn matmul(m: usize, n: usize, k: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
//!     for i in 0..m {
//!         for j in 0..n {
//!             let mut sum = 0.0;
//!             for p in 0..k {
//!                 sum += a[i * k + p] * b[p * n + j];
//!             }
//!             c[i * n + j] = sum;
//!         }
//!     }
//! }
//!
//! let mut c = [0.0];
//! matmul(1, 1, 2, &[1.0, 2.0], &[3.0, 4.0], &mut c);
//! assert_eq!(c, [11.0]);
//! ```
//!
//! The package's `build.rs` calls `tune_build::tune()`, which measures schedules and bakes the winner in.
//! Without it, and in dev builds, the body runs as written.
//!
//! Any other function can declare its choices as knobs. The first values are the default, against which the others
//! are checked.
//!
//! ```
//! use autotune::{autotune, random};
//!
//! #[autotune(knobs(CHUNK = [1, 16, 256]), case(bytes = random::<u8>(1 << 16)))]
//! pub fn has_zero(bytes: &[u8]) -> bool {
//!     bytes.chunks(CHUNK).any(|chunk| chunk.iter().fold(false, |found, &byte| found | (byte == 0)))
//! }
//!
//! assert!(has_zero(b"a\0b"));
//! ```
//!
//! [`macro@autotune`] lists the attribute's arguments.
//!
//! # Features
//! - `std` (default): CPU detection at run time, scratch memory, [`random`] and [`random_in`].
//! - `rayon`: threads for kernels marked `parallel`.
//! - `cuda`: kernels for NVIDIA GPUs, and the module `cuda`. `tune-build` needs the feature too.

#![no_std]
#![forbid(unsafe_code)]
#![warn(missing_docs)]

pub use tune_macros::autotune;
/// What generated code calls. Any release may change it.
#[doc(hidden)]
pub use tune_runtime as __private;
#[cfg(feature = "std")]
pub use tune_runtime::inputs::{random, random_in};

/// What the signatures of CUDA kernels need. Nothing is linked: the driver is loaded when the program runs.
#[cfg(feature = "cuda")]
pub mod cuda {
    pub use tune_runtime::cuda::cudarc::driver::{CudaContext, CudaSlice, CudaStream, CudaView, CudaViewMut};
    pub use tune_runtime::cuda::{Error, ErrorKind, Result, context, cudarc};
}
