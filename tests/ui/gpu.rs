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

#[autotune(gpu = nested_gpu)]
fn nested(n: usize, x: &mut [[f32; 3]]) {
    for i in 0..n {
        x[i][0] = 0.0;
    }
}

#[autotune(gpu = gathers_gpu)]
fn gathers(n: usize, at: &[u32], x: &[u8], y: &mut [u8]) {
    for i in 0..n {
        y[i] = x[at[i] as usize];
    }
}

#[autotune(gpu = divides_gpu)]
fn divides(n: usize, x: &[u8], y: &mut [u8]) {
    for i in 0..n {
        y[i] /= x[i];
    }
}

#[autotune(gpu = indexes_itself_gpu)]
fn indexes_itself(n: usize, y: &mut [u8]) {
    for i in 0..n {
        y[y[i] as usize] = 1;
    }
}

#[autotune(gpu = inexact_gpu, exact)]
fn inexact(n: usize, y: &mut [f32]) {
    for i in 0..n {
        y[i] = y[i].exp();
    }
}

#[autotune(gpu = decides_gpu)]
fn decides(n: usize, x: &[f32], y: &mut [u8]) {
    for i in 0..n {
        y[i] = x[i].sin() as u8;
    }
}

#[autotune(gpu = leaves_gpu)]
fn leaves(n: usize, by: f32, y: &mut [f32]) {
    for i in 0..n {
        if by == 0.0 {
            return;
        }
        y[i] *= by;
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
