//! End to end: real packages, built by Cargo.

#[cfg(target_os = "linux")]
mod bugs;
mod defaults;
mod endless;
mod faults;
mod filters;
mod layouts;
#[cfg(target_os = "linux")]
mod libraries;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod machines;
mod modes;
mod prepared;
mod promises;
mod regions;
mod setups;

/// A program that checks two kernels against their plain bodies, and prints what each runs.
const TWO_KERNELS: &str = include_str!("../../programs/two_kernels.rs");

/// Whether each line that [`TWO_KERNELS`] prints names a generated schedule.
fn scheduled(stdout: &str) -> Vec<bool> {
    stdout.lines().map(|line| line.contains("tiles with vectors")).collect()
}

/// A kernel `name`, distinct for each `factor`, and `check_name`, which asserts that generated code serves it.
fn kernel(name: &str, factor: u32) -> String {
    format!(
        "#[autotune::autotune(case(n = 2000), schedule = {name}_schedule)]
        pub fn {name}(n: usize, x: &[f32]) -> f32 {{ let mut s = 0.0; for i in 0..n {{ s += {factor}.0 * x[i]; }} s }}
        pub fn check_{name}() {{
            assert_eq!({name}(99, &[1.0; 99]), 99.0 * {factor}.0);
            assert!({name}_schedule(99, &[1.0; 99]).contains(\"vectors\"), \"{name}\");
        }}\n"
    )
}
