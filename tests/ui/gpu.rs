#![allow(unused_imports)]

use std::sync::Arc;

use autotune::autotune;
use autotune::cuda::{CudaSlice, CudaStream, Result};

#[autotune(gpu = returns_gpu)]
fn returns(x: &[u8]) -> u8 {
    let mut sum = 0;
    for value in x {
        sum ^= value;
    }
    sum
}

#[autotune(gpu = generic_gpu, case(N = 4))]
fn generic<const N: usize>(x: &mut [u8]) {
    for i in 0..N {
        x[i] = 0;
    }
}

#[autotune(cuda = "a.cu", block(1), grid(1))]
fn safe(stream: &Arc<CudaStream>, y: &mut CudaSlice<f32>) -> Result<()>;

#[autotune(cuda = "a.cu", block(1), grid(1))]
unsafe fn no_stream(y: &mut CudaSlice<f32>) -> Result<()>;

#[autotune(cuda = "a.cu", block(1), grid(1))]
unsafe fn no_result(stream: &Arc<CudaStream>, y: &mut CudaSlice<f32>);

#[autotune(cuda = "a.cu", block(1), grid(1))]
unsafe fn host_slice(stream: &Arc<CudaStream>, y: &mut [f32]) -> Result<()>;

#[autotune(cuda = "a.cu", block(1), grid(1))]
unsafe fn owned_slice(stream: &Arc<CudaStream>, y: CudaSlice<f32>) -> Result<()>;

#[autotune(cuda = "a.cu", block(1), grid(1))]
unsafe fn any_type<T>(stream: &Arc<CudaStream>, y: &mut CudaSlice<T>) -> Result<()>;

fn main() {}
