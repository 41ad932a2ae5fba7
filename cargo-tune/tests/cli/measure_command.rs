//! Kernels that a command of the user's measures.

use std::process::Command;

use autotune_tests::{Package, eventually, repository};
use serde_json::{Value, json};

use crate::{records, states};

/// Its cost is its own knob's distance from 5, so a run shows what was built.
const DISTANCE: &str = r#"
    #[autotune::autotune(knobs(AT: i32 = [1, 5, 8]), case(n = 1))]
    fn distance(n: i32) -> i32 { (AT - 5).abs() + n }
    fn main() { println!("cost: {} mJ", distance(1)); }"#;

fn with_command(name: &str, script: &str) -> Package {
    let package = Package::new(name, DISTANCE);
    package.write("measure.sh", script);
    package.append("Cargo.toml", "[package.metadata.autotune]\nmeasure-command = \"sh measure.sh\"\n");
    package
}

#[test]
fn the_command_builds_each_candidate_and_its_winner_is_baked() {
    let package = with_command("command-builds", "AUTOTUNE=frozen cargo run --release");
    let printed =
        package.exits(0, "run --release", &["has no record from its `measure-command`; run `cargo tune distance`"]);
    assert_eq!(printed.stdout, "cost: 5 mJ\n");
    let printed = package.succeeds("tune --trials 20 --budget 1h");
    assert!(!printed.stderr.contains("warning"), "{}", printed.stderr);
    assert!(printed.stdout.contains("total cost: 5.00 mJ before, 1.00 mJ after"), "{}", printed.stdout);
    let shown = package.succeeds("tune show distance").stdout;
    assert!(shown.contains("1.00 mJ, 5.00× the plain body"), "{shown}");
    let record = records(&package).remove(0);
    assert_eq!(
        [&record["config"]["AT"], &record["seconds"], &record["baseline_seconds"]],
        [&json!(5), &json!(1.0), &json!(5.0)]
    );
    assert_eq!(package.succeeds("AUTOTUNE=frozen run --release").stdout, "cost: 1 mJ\n");
    assert_eq!(states(&package, ""), ["current"]);
    // Times must never be ranked beside these costs.
    assert!(package.logged("trials").iter().all(|trial| trial["case"] != record["case"]));
}

#[test]
fn a_command_that_fails_or_hangs_costs_its_candidate_unless_that_is_the_body_as_written() {
    let script = r#"case $AUTOTUNE_PIN in
        *'"AT":5'*) echo 1; exit 3 ;;
        *'"AT":8'*) sleep 600 & echo $! > sleeper; wait ;;
        *) echo "$CARGO_TARGET_DIR" > folder; echo "12 ms" ;;
    esac"#;
    let package = with_command("command-fails", script);
    let limits = "AUTOTUNE_TRIALS=20 AUTOTUNE_BUDGET=1h AUTOTUNE_BUILD_TIMEOUT=1s AUTOTUNE_RUN_TIMEOUT=1s";
    package.exits(0, &format!("{limits} AUTOTUNE=tune build --release"), &["was not seen to build the candidate"]);
    assert!(package.read("folder").trim().ends_with("autotune-command"));
    let failure =
        |at: i32| package.logged("trials").into_iter().find(|it| it["config"]["AT"] == at).unwrap()["failure"].clone();
    assert_eq!([failure(5), failure(8)], ["crash", "run-timeout"]);
    assert_eq!(package.logged("winners")[0]["seconds"], 0.012);
    let state =
        || Command::new("ps").args(["-o", "stat=", "-p", package.read("sleeper").trim()]).output().unwrap().stdout;
    eventually("ended", &|| !state().starts_with(b"S"));

    package.write("measure.sh", "echo all is well");
    package.exits(
        2,
        "tune --fresh",
        &["fails on the body as written", "printed no line with a positive number", "all is well"],
    );
    package.fails("AUTOTUNE_PIN=x build --release", &["`AUTOTUNE_PIN`", "unset it"]);
}

#[test]
#[ignore = "it builds the firmware many times; scripts/try-release runs it"]
fn the_example_is_tuned_on_an_emulated_microcontroller() {
    let (package, example) = (Package::new("unused", ""), repository().join("examples/embedded"));
    for file in [
        "src/lib.rs",
        "examples/firmware.rs",
        "build.rs",
        "memory.x",
        "tune-firmware",
        ".cargo/config.toml",
        "Cargo.toml",
    ] {
        package.write(file, &std::fs::read_to_string(example.join(file)).unwrap());
    }
    package.write("src/main.rs", "");
    package.edit("Cargo.toml", "edition.workspace = true\nlicense.workspace = true", "edition = \"2024\"");
    package.edit("Cargo.toml", "../../autotune", repository().join("autotune").to_str().unwrap());
    package.edit(
        "Cargo.toml",
        "tune-build.workspace = true",
        &format!("tune-build.path = {}", json!(repository().join("tune-build"))),
    );

    let (cargo, mut script) = (package.command("AUTOTUNE_TRIALS=3"), Command::new("sh"));
    script.arg(package.path("tune-firmware")).args(["--budget", "1h"]);
    for (name, value) in cargo.get_envs() {
        let oldest = |path| format!("{}:{path}", std::env::var("OLDEST_RUST").expect("scripts/test sets it"));
        match value.and_then(|value| value.to_str()) {
            Some(path) if name == "PATH" => script.env(name, oldest(path)),
            Some(value) => script.env(name, value),
            None => script.env_remove(name),
        };
    }
    script.env_remove("CARGO").env("CARGO_TARGET_DIR", repository().join("target/firmware"));
    let output = script.output().unwrap();
    let printed = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && !printed.contains("warning"), "{printed}");
    let is_faster = |it: &Value| {
        it["target"] == "thumbv7em-none-eabihf" && it["seconds"].as_f64() < it["baseline_seconds"].as_f64()
    };
    assert!(records(&package).len() == 2 && records(&package).iter().any(is_faster), "{:?}", records(&package));
    assert!(package.logged("trials").iter().all(|trial| trial["failure"].is_null()), "{printed}");
}
