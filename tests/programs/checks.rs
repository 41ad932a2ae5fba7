//! Built with `overflow-checks` and `debug-assertions`, each kernel panics just where its body does.

use std::panic::catch_unwind;

use autotune::autotune;

#[autotune(original = squares_plain)]
fn squares(n: usize, x: &[i32], y: &mut [i32]) {
    for i in 0..n {
        y[i] = (0..n).map(|j| x[i] * x[j]).sum();
    }
}

#[autotune(original = root_plain)]
fn root(n: usize, x: &[f32], y: &mut [f32]) {
    for i in 0..n {
        debug_assert!(x[i] >= 0.0);
        y[i] = x[i].sqrt();
    }
}

/// The index is in bounds even where `i - back` is negative on the way.
#[autotune(original = shifted_plain, schedule = shifted_schedule)]
fn shifted(n: usize, back: usize, x: &[f32], y: &mut [f32]) {
    for i in 0..n {
        y[i] = (0..n).map(|j| x[i - back + back] * x[j]).sum();
    }
}

#[autotune(original = halved_plain)]
fn halved(n: usize, by: u32, x: &[u32], y: &mut [u32]) {
    for i in 0..n {
        y[i] = (0..n).fold(0, |all, j| all ^ (x[j] >> by) & x[i]);
    }
}

/// Nothing here can overflow.
#[autotune(schedule = blend_schedule)]
fn blend(h: usize, w: usize, x: &[u8], weights: &[f32], y: &mut [f32]) {
    for i in 1..h - 1 {
        for j in 0..w {
            let pair = (u16::from(x[(i - 1) * w + j]) + u16::from(x[(i + 1) * w + j])) as f32;
            y[i * w + j] = (0..w).map(|k| weights[k * w + j] * pair).sum();
        }
    }
}

/// Prints whether each call panics, and then what the kernels run whose calls cannot.
fn main() {
    std::panic::set_hook(Box::new(|_| {}));
    macro_rules! panics {
        ($tuned:ident, $plain:ident, $($argument:expr),*) => {{
            let found = catch_unwind(|| $tuned($($argument),*)).is_err();
            let expected = catch_unwind(|| $plain($($argument),*)).is_err();
            print!("{} ", if found == expected { found.to_string() } else { "differs".into() });
        }};
    }
    panics!(squares, squares_plain, 64, &[50_000; 64], &mut [0; 64]);
    panics!(squares, squares_plain, 64, &[40_000; 64], &mut [0; 64]);
    panics!(shifted, shifted_plain, 64, 1, &[1.0; 64], &mut [0.0; 64]);
    panics!(halved, halved_plain, 64, 32, &[1; 64], &mut [0; 64]);
    panics!(root, root_plain, 64, &[-1.0; 64], &mut [0.0; 64]);
    panics!(squares, squares_plain, 64, &[5; 64], &mut [0; 64]);
    println!("\n{}", shifted_schedule(64, 0, &[1.0; 64], &mut [0.0; 64]));
    println!("{}", blend_schedule(8, 32, &[0; 256], &[0.0; 1024], &mut [0.0; 256]));
}
