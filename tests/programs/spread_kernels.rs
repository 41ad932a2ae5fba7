//! Kernels that use the crate's items. Each attribute has one line, so that a copy without them is the reference.

#![forbid(unsafe_code)]
#![allow(clippy::needless_range_loop, clippy::cast_possible_truncation, clippy::cast_sign_loss)]

use autotune::autotune;

use crate::curve::soften;

#[derive(Clone)]
pub struct Mixer {
    pub inputs: usize,
    pub gains: Vec<f32>,
}

impl Mixer {
    fn gain(&self, output: usize, input: usize) -> f32 {
        self.gains[output * self.inputs + input]
    }

    #[autotune(case(self = Mixer { inputs: 64, gains: vec![1.0; 64 * 64] }, frames = 256, outputs = 64))]
    pub fn mix(&self, frames: usize, outputs: usize, x: &[f32]) -> Vec<f32> {
        let mut mixed = vec![0.0; frames * outputs];
        for (frame, row) in mixed.chunks_exact_mut(outputs).enumerate() {
            for (output, value) in row.iter_mut().enumerate() {
                *value = soften((0..self.inputs).map(|i| self.gain(output, i) * x[frame * self.inputs + i]).sum());
            }
        }
        mixed
    }
}

#[autotune(case(n = 256), schedule = product_schedule)]
pub fn product(n: usize, a: &[f32], c: &mut [f32]) {
    for i in 0..n {
        for j in 0..n {
            c[i * n + j] = soften((0..n).map(|p| a[i * n + p] * a[p * n + j]).sum());
        }
    }
}

#[autotune(case(T = f32, n = 4096), case(T = f64, n = 4096))]
pub fn dot<T: Copy + Default + std::ops::Add<Output = T> + std::ops::Mul<Output = T>>(n: usize, x: &[T]) -> T {
    let mut sum = T::default();
    for i in 0..n {
        sum = sum + x[i] * x[n - 1 - i];
    }
    sum
}

#[autotune(case(n = 4096, at = (0..4096).collect(), table = vec![1; 4096]))]
pub fn look_up(n: usize, at: &[u32], table: &[u8], out: &mut [u8]) {
    for i in 0..n {
        out[i] = table[at[i] as usize].saturating_add(100);
    }
}

#[autotune(case(n = 4096))]
pub fn running_peak(n: usize, x: &mut [f32]) -> usize {
    let mut loudest = 0;
    for i in 1..n {
        if x[i] > x[i - 1] {
            loudest = i;
        }
        x[i] = x[i].max(x[i - 1]);
    }
    loudest
}

#[autotune(case(n = 4096))]
pub fn tally_peaks(n: usize, x: &[f32], counts: &mut [u32]) {
    for i in 0..n / 8 {
        let mut peak = 0;
        for j in 1..8 {
            if x[i * 8 + j] > x[i * 8 + peak] {
                peak = j;
            }
        }
        counts[peak] += 1;
    }
}
