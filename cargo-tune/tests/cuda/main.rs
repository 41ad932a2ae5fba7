//! End to end: CUDA kernels in real packages, compiled by the real NVRTC and run by the driver in `tests/mock_cuda`.

mod faults;
mod knobs;
mod python;
mod twins;

use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use autotune_tests::{Package, Printed, repository};
use serde_json::Value;

/// As `MOCK_GPUS` names them.
const LARGE: &str = "90/Mock_H100/227";
const SMALL: &str = "75/Mock_T4/64";
const NEWER: &str = "130/Mock_Next/227";

const PRELUDE: &str = "
use std::sync::Arc;
use autotune::cuda::{CudaSlice, CudaStream, Result};
use autotune::{autotune, random};
";

/// What a machine has installed.
#[derive(Clone, Copy)]
enum Installed {
    Both,
    Driver,
    Nvrtc,
    Neither,
}

fn package(name: &str, main: &str) -> Package {
    let package = Package::new(name, main);
    for dependency in ["tune-build\"", "autotune\""] {
        package.edit("Cargo.toml", &format!("{dependency} }}"), &format!("{dependency}, features = [\"cuda\"] }}"));
    }
    // Optimising it would take longer than most of these tests do.
    package.edit("Cargo.toml", "[package]", "[profile.release.package.cudarc]\nopt-level = 0\n[package]");
    package.set("AUTOTUNE_BUDGET", "10m");
    package.set("AUTOTUNE_MIN_TIME", "1us");
    install(&package, Installed::Both, LARGE);
    package
}

fn install(package: &Package, installed: Installed, gpus: &str) {
    static MOCK: LazyLock<PathBuf> = LazyLock::new(|| {
        let folder = repository().join("target/mock-cuda");
        assert!(Command::new(repository().join("tests/mock_cuda/build")).arg(&folder).status().unwrap().success());
        folder
    });
    let folders = match installed {
        Installed::Both => &["driver", "nvrtc"][..],
        Installed::Driver => &["driver"],
        Installed::Nvrtc => &["nvrtc"],
        Installed::Neither => &["nothing"],
    };
    package.set("LD_LIBRARY_PATH", std::env::join_paths(folders.iter().map(|it| MOCK.join(it))).unwrap());
    package.set("MOCK_GPUS", gpus);
    // A real driver must find nothing.
    package.set("CUDA_VISIBLE_DEVICES", "-1");
}

/// What the program that was last built prints, with all that the driver does. `variables` are set to 1.
fn run(package: &Package, name: &str, variables: &[&str]) -> String {
    let mut program = Command::new(package.target_folder().join("release").join(name));
    program.envs(package.command("").get_envs().filter_map(|(name, value)| Some((name, value?))));
    let output = program.envs(variables.iter().map(|name| (name, "1"))).output().unwrap();
    assert!(!String::from_utf8_lossy(&output.stderr).contains("panicked"), "{output:?}");
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

fn objects(printed: &Printed) -> Vec<Value> {
    printed.stdout.lines().map(|line| serde_json::from_str(line).expect(line)).collect()
}

fn records(package: &Package, kernel: &str) -> Vec<Value> {
    let database: Value = serde_json::from_str(&package.read("autotune.json")).unwrap();
    database["kernels"][kernel].as_array().cloned().unwrap_or_default()
}
