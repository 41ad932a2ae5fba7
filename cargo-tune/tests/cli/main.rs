//! End to end: `cargo tune` on real packages.

mod bake;
mod ci;
mod database;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod disks;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod engine;
mod init;
#[cfg(unix)]
mod measure_command;
mod output;
mod packages;
mod program;
#[cfg(target_os = "linux")]
mod published;
mod remeasure;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod runner;
mod tuning;

use autotune_tests::{Package, Printed};
use serde_json::{Value, json};

/// A program that checks two kernels against their plain bodies, and prints what each runs.
const TWO_KERNELS: &str = include_str!("../../../tests/programs/two_kernels.rs");

/// A loop kernel `name`, distinct for each `factor`.
fn kernel(name: &str, factor: usize) -> String {
    format!(
        "#[autotune::autotune(case(n = 2000), schedule = {name}_schedule)]
        pub fn {name}(n: usize, x: &[f32]) -> f32 {{ let mut s = 0.0; for i in 0..n {{ s += {factor}.0 * x[i]; }} s }}\n"
    )
}

fn program(names: &[&str]) -> String {
    names.iter().zip(2..).map(|(name, factor)| kernel(name, factor)).collect::<String>() + "fn main() {}"
}

fn objects(printed: &Printed) -> Vec<Value> {
    printed.stdout.lines().map(|line| serde_json::from_str(line).expect(line)).collect()
}

fn events(printed: &Printed, kind: &str) -> Vec<Value> {
    objects(printed).into_iter().filter(|object| object["event"] == kind).collect()
}

/// `arguments` are those of `list`.
fn states(package: &Package, arguments: &str) -> Vec<String> {
    let rows = objects(&package.succeeds(&format!("tune list --json {arguments}")));
    rows.iter().map(|row| row["state"].as_str().unwrap().to_owned()).collect()
}

/// The records of `autotune.json`, each with its `kernel`.
fn records(package: &Package) -> Vec<Value> {
    let database: Value = serde_json::from_str(&package.read("autotune.json")).unwrap();
    let of_kernel = |(name, records): (&String, &Value)| {
        records.as_array().unwrap().iter().map(|record| with(record, json!({ "kernel": name }))).collect::<Vec<_>>()
    };
    database["kernels"].as_object().unwrap().iter().flat_map(of_kernel).collect()
}

/// `object` with the members of `changes`.
fn with(object: &Value, changes: Value) -> Value {
    let mut changed = object.clone();
    changed.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    changed
}

/// A winner for each case that `list` shows, for tests that need records and no measuring.
fn invented_winners(package: &Package, arguments: &str) -> Vec<Value> {
    let winner = |row: &Value| {
        let rest =
            json!({ "sizes": { "n": 2000 }, "config": {}, "seconds": 1e-6, "baseline_seconds": 8e-6, "trials": 5 });
        with(&with(&row["key"], rest), json!({ "format": 1, "kernel": row["kernel"] }))
    };
    objects(&package.succeeds(&format!("tune list --json {arguments}"))).iter().map(winner).collect()
}

/// A legal schedule of [`kernel`] on any CPU.
fn unrolled(times: u32) -> Value {
    json!({ "isa": "portable", "vector": "i", "unroll": times })
}

fn json_lines(objects: &[Value]) -> String {
    objects.iter().map(|object| format!("{object}\n")).collect()
}
