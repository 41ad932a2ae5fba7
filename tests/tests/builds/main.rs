//! End to end: real packages, built by Cargo.

mod faults;
mod layouts;
mod modes;
mod promises;

/// A program that checks two kernels against their plain bodies, and prints what each runs.
const TWO_KERNELS: &str = include_str!("../../programs/two_kernels.rs");

/// Whether each line that [`TWO_KERNELS`] prints names a generated schedule.
fn scheduled(stdout: &str) -> Vec<bool> {
    stdout.lines().map(|line| line.contains("tiles with vectors")).collect()
}
