//! What a tuned function promises, seen from a program that calls it.

use autotune_tests::{Package, dependencies, manifest};

#[test]
fn tuned_functions_behave_as_written_for_any_arguments() {
    let package = Package::new("promises", include_str!("../../programs/promises.rs"));
    package.write(
        "Cargo.toml",
        &manifest("promises", &(dependencies(", features = [\"rayon\"]") + "rayon-core = \"1\"\n")),
    );
    package.write("src/kernels.rs", include_str!("../../programs/strict_kernels.rs"));
    // The machine model's schedules, since a measured winner may rightly be the body as written.
    package.succeeds("AUTOTUNE=cached run --release");
    package.succeeds("AUTOTUNE=cached clippy --release -- -D warnings -D clippy::pedantic");
    package.succeeds("run --release -- measured");
    assert_eq!(package.logged("trials").iter().filter(|trial| trial["failure"].is_string()).count(), 0);
}

#[test]
fn methods_helpers_and_generics_behave_as_written() {
    let kernels = include_str!("../../programs/spread_kernels.rs");
    let package = Package::new("spread", include_str!("../../programs/spread.rs"));
    package.write("src/tuned.rs", kernels);
    let untuned = kernels.lines().filter(|line| !line.contains("autotune"));
    package.write("src/plain.rs", &untuned.collect::<Vec<_>>().join("\n"));
    package.write("src/curve.rs", "pub const KNEE: f32 = 4.0;\npub fn soften(x: f32) -> f32 { x.min(KNEE) * 2.0 }\n");
    package.succeeds("run");
    let scheduled = package.succeeds("AUTOTUNE=cached run --release").stdout;
    assert_eq!(super::scheduled(&scheduled), [true], "{scheduled}");
    package.succeeds("AUTOTUNE=cached clippy --release -- -D warnings -D clippy::pedantic");
    package.succeeds("run --release");
    assert_eq!(package.logged("trials").iter().filter(|trial| trial["failure"].is_string()).count(), 0);

    // A helper in another file is part of the kernel.
    package.edit("src/curve.rs", "4.0", "3.0");
    package.succeeds("AUTOTUNE=cached run --release");
    package.edit("src/curve.rs", "x.min(KNEE)", "(match x as i32 { 0 => 0.0, _ => x.min(KNEE) })");
    assert_eq!(package.succeeds("AUTOTUNE=cached run --release").stdout.matches("vectors").count(), 1);
}

#[test]
fn a_library_without_std_chooses_its_code_at_compile_time() {
    let main = "fn main() {
        let (a, mut c) = (vec![1.0; 300 * 300], vec![0.0; 300 * 300]);
        bare::product(300, &a, &a, &mut c);
        assert!(c.iter().all(|&sum| sum == 300.0));
        println!(\"{}\", bare::schedule(300, &a, &a, &mut c));
    }";
    let package = Package::new("bare", main);
    package.write("Cargo.toml", &manifest("bare", &dependencies(", default-features = false")));
    let lib = "#![no_std]
        #[autotune::autotune(case(n = 512), schedule = schedule)]
        pub fn product(n: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
            for i in 0..n { for j in 0..n { for p in 0..n { c[i * n + j] += a[i * n + p] * b[j * n + p]; } } }
        }";
    package.write("src/lib.rs", lib);
    let schedule = package.succeeds("AUTOTUNE=cached run --release").stdout;
    let baseline = if cfg!(target_arch = "aarch64") { "neon" } else { "portable" };
    assert!(schedule.starts_with(baseline) && !schedule.contains("packed"), "{schedule}");
}
