//! Runs each tuned kernel beside its plain loops, and checks that they agree.

mod kernels;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use autotune::random;
use kernels::*;

/// Relative to the largest result. Sums in another order differ by less.
const TOLERANCE: f32 = 1e-4;

/// A kernel's result, and the seconds of its fastest call.
struct Run {
    output: Vec<f32>,
    seconds: f64,
}

fn run(outputs: usize, kernel: impl Fn(&mut [f32])) -> Run {
    let (mut output, mut seconds, start) = (vec![f32::NAN; outputs], f64::INFINITY, Instant::now());
    while start.elapsed() < Duration::from_millis(400) {
        let call = Instant::now();
        kernel(&mut output);
        seconds = seconds.min(call.elapsed().as_secs_f64());
    }
    Run { output, seconds }
}

/// Prints one comparison, and returns whether the results agree. Each output sums `depth` products.
fn report(
    title: &str,
    depth: usize,
    plain: &Run,
    mut tuned: Run,
    schedule: impl Fn(&mut [f32]) -> &'static str,
) -> bool {
    let largest = plain.output.iter().fold(0.0f32, |largest, value| largest.max(value.abs()));
    let agree = plain.output.iter().zip(&tuned.output).all(|(a, b)| (a - b).abs() <= TOLERANCE * largest);
    let speed = |run: &Run| {
        let rate = (2 * depth * run.output.len()) as f64 / run.seconds / 1e9;
        format!("{:>10.3} ms {rate:>7.1} GFLOP/s", run.seconds * 1e3)
    };
    println!("{title}\n  plain {}", speed(plain));
    println!("  tuned {}, {:.1}× faster", speed(&tuned), plain.seconds / tuned.seconds);
    println!("  schedule: {}", schedule(&mut tuned.output));
    println!("  results {}\n", if agree { "agree" } else { "DIFFER" });
    agree
}

fn products() -> bool {
    let mut agree = true;
    for (m, n, k) in [(1024, 1024, 1024), (257, 509, 383), (48, 48, 48)] {
        let (title, a, b) = (format!("matmul {m}×{n}×{k}"), random(m * k), random(k * n));
        let plain = run(m * n, |c| matmul_plain(m, n, k, &a, &b, c));
        let tuned = run(m * n, |c| matmul(m, n, k, &a, &b, c));
        agree &= report(&title, k, &plain, tuned, |c| matmul_schedule(m, n, k, &a, &b, c));
        if m == 1024 {
            let tuned = run(m * n, |c| matmul_parallel(m, n, k, &a, &b, c));
            agree &= report(&format!("{title}, parallel"), k, &plain, tuned, |c| {
                matmul_parallel_schedule(m, n, k, &a, &b, c)
            });
        }
    }
    agree
}

fn dense_layer() -> bool {
    let (m, n, k) = (128, 3072, 768);
    let (x, w, bias) = (random(m * k), random(n * k), random(n));
    let plain = run(m * n, |y| dense_nt_plain(m, n, k, &x, &w, &bias, y));
    let tuned = run(m * n, |y| dense_nt(m, n, k, &x, &w, &bias, y));
    report(&format!("dense_nt {m}×{n}×{k}"), k, &plain, tuned, |y| dense_nt_schedule(m, n, k, &x, &w, &bias, y))
}

fn batched_products() -> bool {
    let (batch, m, n, k) = (12, 128, 128, 64);
    let (title, a, b) = (format!("batch_matmul {batch} of {m}×{n}×{k}"), random(batch * m * k), random(batch * k * n));
    let plain = run(batch * m * n, |c| batch_matmul_plain(batch, m, n, k, &a, &b, c));
    let tuned = run(batch * m * n, |c| batch_matmul(batch, m, n, k, &a, &b, c));
    report(&title, k, &plain, tuned, |c| batch_matmul_schedule(batch, m, n, k, &a, &b, c))
}

fn convolution() -> bool {
    let (h, w, cin, cout) = (56, 56, 64, 64);
    let (image, filter) = (random((h + 2) * (w + 2) * cin), random(9 * cin * cout));
    let plain = run(h * w * cout, |out| conv2d_plain(h, w, cin, cout, &image, &filter, out));
    let tuned = run(h * w * cout, |out| conv2d(h, w, cin, cout, &image, &filter, out));
    let title = format!("conv2d 3×3 on {h}×{w}, {cin} to {cout} channels");
    report(&title, 9 * cin, &plain, tuned, |out| conv2d_schedule(h, w, cin, cout, &image, &filter, out))
}

fn main() -> ExitCode {
    if products() & dense_layer() & batched_products() & convolution() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
