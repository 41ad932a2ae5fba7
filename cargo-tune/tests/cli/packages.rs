//! Cargo's flags, and agreement with what a build sees.

use autotune_tests::{BUILD_SCRIPT, Package, dependencies, manifest};
use serde_json::json;

use crate::{events, invented_winners, kernel, objects, program, states, with};

const LIBRARY: &str = r#"
#[autotune::autotune(knobs(STEP = [1, 2]), case(value = std::fs::read("Cargo.toml").unwrap()[0].into()))]
pub fn scaled(value: usize) -> usize {
    (0..value * STEP).step_by(STEP).count() * include!(concat!(env!("OUT_DIR"), "/factor")) + usize::from(cfg!(feature = "extra"))
}

#[autotune::autotune(c = "src/twice.c", knobs(WAY = [0, 1]), case(value = 21))]
pub unsafe fn twice(value: u32) -> u32;
"#;

#[test]
fn a_frozen_build_accepts_what_was_tuned_in_a_workspace_with_every_kind_of_kernel() {
    let main = kernel("own", 2) + "fn main() { println!(\"{} {}\", part::scaled(5), unsafe { part::twice(4) }); }";
    let package = Package::new("cli-app", &main);
    package.append(
        "Cargo.toml",
        "part = { path = \"part\", features = [\"extra\"] }\n[workspace]\nmembers = [\"plain\"]\n",
    );
    package.write("plain/Cargo.toml", &manifest("plain", ""));
    package.write("plain/src/lib.rs", "mod this is not even Rust");
    package.write("part/Cargo.toml", &manifest("part", &(dependencies("") + "[features]\nextra = []\n")));
    let generate = r#"std::fs::write(std::env::var("OUT_DIR").unwrap() + "/factor", "3").unwrap(); tune_build"#;
    package.write("part/build.rs", &BUILD_SCRIPT.replace("tune_build", generate));
    package.write("part/src/lib.rs", LIBRARY);
    package.write("part/src/twice.c", "unsigned twice(unsigned value) { return WAY ? value << 1 : value + value; }");

    let printed = package.succeeds("tune --workspace --exclude plain --json");
    let tuned: Vec<_> = events(&printed, "finished").iter().map(|it| json!([it["package"], it["kernel"]])).collect();
    assert_eq!(tuned, [json!(["cli-app", "own"]), json!(["part", "scaled"]), json!(["part", "twice"])]);
    assert!(!package.read("autotune.json").contains("twice") && package.read("part/autotune.json").contains("twice"));
    assert_eq!(package.succeeds("AUTOTUNE=frozen run --release").stdout, "16 8\n");

    assert_eq!(states(&package, ""), ["current"]);
    assert_eq!(states(&package, "--manifest-path part/Cargo.toml"), ["stale", "current"]);
    package.exits(2, "tune list -p plain", &["no selected package depends on `autotune`", "cargo tune init"]);
}

#[test]
fn records_count_for_their_target_and_machines_can_be_demanded() {
    let package = Package::new("cli-targets", &program(&["a"]));
    let foreign = "--target riscv64gc-unknown-linux-gnu";
    let own = invented_winners(&package, "").remove(0);
    package.commit(&[with(&own, json!({ "machine": "portable-other-1-1" }))]);
    package.succeeds("tune check");
    for command in ["tune list", "tune show a"] {
        assert!(package.succeeds(command).stdout.contains("borrowed from portable-other-1-1"));
    }
    package.exits(1, "tune check --machines portable-other-1-1,portable-other-1-2", &["record for portable-other-1-2"]);
    package.exits(1, &format!("tune check {foreign}"), &["record for riscv64gc-unknown-linux-gnu is missing"]);
    package.exits(2, &format!("tune {foreign}"), &["cannot be measured on this machine"]);

    package.write(".cargo/config.toml", "build.target = \"riscv64gc-unknown-linux-gnu\"\n");
    assert_eq!(states(&package, ""), ["missing"]);
    package.write(".cargo/config.toml", "env.AUTOTUNE_MACHINES = \"neon\"\n");
    assert_eq!(objects(&package.exits(1, "tune check --json", &[]))[0]["lacking"], json!(["neon"]));
}

#[test]
fn a_broken_set_up_names_its_cause_and_has_an_exit_code_of_its_own() {
    let main = program(&["blur"]) + "#[cfg(feature = \"extra\")]" + &kernel("optional", 7);
    let package = Package::new("cli-broken", &main);
    package.append("Cargo.toml", "[features]\nextra = []\n");
    for (line, phrase) in [
        ("blurr", "there is no kernel `blurr`; did you mean `blur`?"),
        ("chek", "did you mean `cargo tune check`?"),
        ("optional", "a `cfg` turns `optional` off"),
        ("--case n=200", "there is no case `n=200`; did you mean `n=2000`?"),
        ("--budget soon", "--budget: `budget` cannot be `soon`"),
        ("list --bugdet 1s", "--budget"),
        ("check -p absent", "absent"),
        ("check --features absent", "absent"),
        ("check --target nowhere", "nowhere"),
        ("remeasure", "there is no record"),
    ] {
        package.exits(2, &format!("tune {line}"), &[phrase]);
    }
    package.write("src/main.rs", &format!("macro_rules! make {{ () => {{ {} }} }} {main}", kernel("made", 8)));
    package.exits(1, "tune check", &["src/main.rs:1: a kernel that this macro makes is not measured"]);
    for (from, to, phrase) in
        [("case(n", "kase(n", "src/main.rs:1:22: "), ("#[autotune::autotune", "#[other", "found no kernel")]
    {
        package.write("src/main.rs", &main.replace(from, to));
        package.exits(2, "tune check", &[phrase]);
    }
    assert!(!package.path("autotune.json").exists());
}
