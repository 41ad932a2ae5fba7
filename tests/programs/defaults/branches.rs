//! A branch that is not taken runs no loop and allocates nothing. Each would take hours here, or all memory.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use autotune::autotune;

struct Counting;

static ALLOCATED: AtomicUsize = AtomicUsize::new(0);

#[global_allocator]
static ALLOCATOR: Counting = Counting;

unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATED.fetch_add(layout.size(), Relaxed);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        unsafe { System.dealloc(start, layout) }
    }
}

#[autotune(case(n = 256), schedule = by_size_schedule)]
fn by_size(n: usize, x: &[f32], y: &mut [f32]) {
    if n <= 1000 {
        let mut pairs = vec![0.0; n * n];
        for i in 0..n {
            for j in 0..n {
                pairs[i * n + j] = x[i] * x[j];
            }
        }
        for i in 0..n {
            y[i] = (0..n).map(|j| pairs[i * n + j] * pairs[j * n + i]).sum();
        }
        y[0] += pairs[n * n - 1];
    } else {
        for i in 0..n {
            y[i] = x[i].abs();
        }
    }
}

#[autotune(case(n = 256, limit = -2.0), schedule = by_data_schedule)]
fn by_data(n: usize, limit: f32, x: &[f32], y: &mut [f32]) {
    for i in 0..n {
        y[i] = 0.0;
        if x[i] > limit {
            let scaled: Vec<f32> = x[..n].iter().map(|value| value * x[i]).collect();
            y[i] = scaled.iter().zip(x).map(|(a, b)| a * b).sum();
        }
    }
}

#[autotune(case(n = 4096), schedule = by_position_schedule)]
fn by_position(n: usize, x: &[f32], y: &mut [f32]) {
    for i in 0..n {
        if i == 0 {
            for j in 0..n {
                y[i] += x[j];
            }
        }
    }
}

pub fn check() -> Vec<&'static str> {
    let n = 1 << 23;
    let (x, mut y) = (vec![-1.0; n], vec![0.0; n]);
    let before = ALLOCATED.load(Relaxed);
    by_size(n, &x, &mut y);
    assert!(y.iter().all(|&value| value == 1.0));
    by_data(n, 0.0, &x, &mut y);
    assert!(y.iter().all(|&value| value == 0.0));
    by_position(n, &x, &mut y);
    assert_eq!(y[..2], [-(n as f32), 0.0]);
    assert_eq!(ALLOCATED.load(Relaxed), before);

    by_size(9, &x, &mut y);
    assert_eq!(y[..2], [10.0, 9.0]);
    by_data(9, -2.0, &x, &mut y);
    assert_eq!(y[..9], [-9.0; 9]);
    vec![by_size_schedule(n, &x, &mut y), by_data_schedule(n, 0.0, &x, &mut y), by_position_schedule(n, &x, &mut y)]
}
