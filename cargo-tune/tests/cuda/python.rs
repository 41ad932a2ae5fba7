//! Every kind of kernel in a PyO3 crate that maturin builds.

use std::collections::BTreeSet;
use std::process::Command;

use autotune_tests::{C_KERNEL, EVERY_HARNESS, expect_exit};

use crate::{PRELUDE, knobs, twins};

const LIBRARY: &str = r#"
mod c;
mod cpu;
mod cuda;
mod twins;

#[pyo3::pymodule]
mod every_kind {
    #[pyo3::pyfunction]
    fn run() {
        crate::c::main();
        crate::cpu::main();
        crate::cuda::run();
        crate::twins::run();
    }
}
"#;

#[test]
#[ignore = "it needs the environment of scripts/try-python"]
fn every_kind_of_kernel_is_tuned_in_an_extension() {
    let package = knobs::scale("every_kind");
    std::fs::remove_file(package.path("src/main.rs")).unwrap();
    package.edit("Cargo.toml", "[dependencies]", "[lib]\ncrate-type = ['cdylib']\n[dependencies]\npyo3 = '0.30'");
    package.write("src/lib.rs", LIBRARY);
    package.write("src/c.rs", C_KERNEL[0]);
    package.write("src/scale.c", C_KERNEL[1]);
    package.write("src/cpu.rs", EVERY_HARNESS);
    package.write("src/cuda.rs", &[PRELUDE, knobs::MAIN, "pub fn run() { main() }"].concat());
    package.write("src/twins.rs", &[PRELUDE, twins::MAIN, "pub fn run() { main().unwrap() }"].concat());
    let run = |program: &str, arguments: [&str; 2]| {
        let mut command = package.like_cargo("AUTOTUNE_TRIALS=4", Command::new(program));
        expect_exit(0, command.args(arguments), &[])
    };

    let built = run("maturin", ["develop", "--release"]).stderr;
    assert!(!built.contains("warning:"), "{built}");
    let on_the_cpu = ["c::scale", "cpu::count", "cpu::described", "cpu::greatest", "cpu::sum", "twins::product"];
    let tuned = on_the_cpu.into_iter().chain(["cuda::scale", "twins::product_gpu"]).map(str::to_owned);
    assert_eq!(BTreeSet::from_iter(package.tuned()), tuned.collect());

    let printed = run("python", ["-c", "import every_kind; every_kind.run()"]).stdout;
    assert!(printed.contains("BLOCK = 1024") && printed.ends_with(&format!("2049\n{}", twins::RIGHT)), "{printed}");
}
