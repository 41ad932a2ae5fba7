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
//! # Features
//! - `std` (default): CPU detection at run time, scratch memory and [`random`].
//! - `rayon`: threads for kernels marked `parallel`.
//! - `cuda`: kernels for NVIDIA GPUs, and the module `cuda`. `tune-build` needs the feature too.

#![no_std]
#![forbid(unsafe_code)]

pub use tune_macros::autotune;
#[doc(hidden)]
pub use tune_runtime as __private;
#[cfg(feature = "std")]
pub use tune_runtime::inputs::random;

/// What the signatures of CUDA kernels need. Nothing is linked: the driver is loaded when the program runs.
#[cfg(feature = "cuda")]
pub mod cuda {
    pub use tune_runtime::cuda::cudarc::driver::{CudaContext, CudaSlice, CudaStream, CudaView, CudaViewMut};
    pub use tune_runtime::cuda::{Error, ErrorKind, Result, context, cudarc};
}
