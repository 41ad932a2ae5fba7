//! What each mode measures and bakes, and what keeps or loses a record.

use autotune_tests::Package;
use serde_json::json;

use crate::{TWO_KERNELS, scheduled};

#[test]
fn a_release_build_tunes_once_and_an_edit_retunes_that_kernel_alone() {
    let package = Package::new("lifecycle", TWO_KERNELS);
    assert_eq!(scheduled(&package.succeeds("run").stdout), [false, false]);
    assert!(package.logged("").is_empty());

    assert_eq!(scheduled(&package.succeeds("run --release").stdout), [true, true]);
    assert_eq!(package.tuned(), ["product", "energy"]);
    // The body as written, and two schedules, for each.
    assert_eq!(package.logged("trials").len(), 6);
    assert_eq!(package.logged("winners")[1]["sizes"], json!({ "x": 4096 }));
    let again = package.succeeds("build --release").stderr;
    assert!(!again.contains("Compiling"), "{again}");

    package.edit("src/main.rs", "let mut sum = 0.0;", "// Why.\r\n let   mut sum=0.0 ;");
    package.edit("src/main.rs", "m = 40, n = 48, k = 32).name(\"small\")", "k = 1 << 5, m = 40, n = 48,).weight(3)");
    package.write("src/main.rs", &format!("\u{feff}{}", package.read("src/main.rs")));
    assert_eq!(scheduled(&package.succeeds("run --release").stdout), [true, true]);
    assert_eq!(package.tuned().len(), 2);

    package.append("log/winners.jsonl", "{\"format\":1,\"kernel\":\"torn");
    package.edit("src/main.rs", "0.5 * x", "0.25 * x");
    assert_eq!(scheduled(&package.succeeds("run --release").stdout), [true, true]);
    assert_eq!(package.tuned(), ["product", "energy", "energy"]);
}

#[test]
fn only_the_modes_that_measure_leave_trials() {
    let package = Package::new("modes", TWO_KERNELS);
    for (line, is_scheduled) in [
        ("AUTOTUNE=off run --release", false),
        ("AUTOTUNE=cached run --release", true),
        ("AUTOTUNE=cached run", false),
        ("CI=true run --release", true),
        ("DOCS_RS=1 run --release", true),
    ] {
        assert_eq!(scheduled(&package.succeeds(line).stdout), [is_scheduled; 2], "{line}");
        assert!(package.logged("").is_empty(), "{line}");
    }
    // What kept the last build from measuring is watched.
    package.succeeds("build --release");
    assert_eq!(package.tuned().len(), 2);

    std::fs::remove_dir_all(package.path("log")).unwrap();
    assert_eq!(scheduled(&package.succeeds("AUTOTUNE=tune CI=true run").stdout), [true, true]);
    assert_eq!(package.tuned().len(), 2);
}

#[test]
fn frozen_builds_read_the_committed_file_alone() {
    let package = Package::new("frozen", TWO_KERNELS);
    let frozen = "AUTOTUNE=frozen run --release";
    package.succeeds("build --release");
    package.fails(frozen, &["src/main.rs:4: `product`, case `small`", "run `cargo tune product`", "`energy`"]);

    let mut winners = package.logged("winners");
    let isa = winners[0]["config"]["isa"].clone();
    winners[0]["config"] = json!({ "isa": isa, "vector": "j", "rows": "i", "tile-rows": 7 });
    winners[1]["config"] = json!({});
    package.commit(&winners);
    let printed = package.succeeds(frozen).stdout;
    assert!(printed.contains(": 7 i × ") && printed.ends_with("the body as written\n"), "{printed}");

    // The record of the same model comes before others of its level, and one of those before the model.
    let mut other = winners[0].clone();
    other["machine"] = json!(format!("{}-other-1-1", isa.as_str().unwrap()));
    other["config"]["tile-rows"] = json!(9);
    package.commit(&[other.clone(), winners[0].clone(), winners[1].clone()]);
    assert!(package.succeeds(frozen).stdout.contains(": 7 i × "));
    package.commit(&[other, winners[1].clone()]);
    package.write("autotune.json", &format!("\u{feff}{}", package.read("autotune.json").replace('\n', "\r\n")));
    assert!(package.succeeds(frozen).stdout.contains(": 9 i × "));
    package.fails("AUTOTUNE_MACHINES=neon AUTOTUNE=frozen build --release", &["no current record for neon"]);

    // After an edit, `cached` starts from the old schedule.
    package.edit("src/main.rs", "let mut sum = 0.0;", "let mut sum = 1.0;");
    assert!(package.succeeds("AUTOTUNE=cached AUTOTUNE_CACHE=elsewhere run --release").stdout.contains(": 9 i × "));
    package.fails(frozen, &["`product`"]);
    package.edit("src/main.rs", "let mut sum = 1.0;", "let mut sum = 0.0;");

    winners[0]["config"]["rows"] = json!("p");
    package.commit(&winners);
    let warning = ["src/main.rs:4:", "`product` does not fit", "a reducing axis cannot be tiled", "cargo tune product"];
    assert_eq!(scheduled(&package.exits(0, frozen, &warning).stdout), [true, false]);

    winners[0]["sizes"]["m"] = json!(-1);
    package.commit(&winners);
    package.fails(frozen, &["autotune.json:", "`product` is illegal", "the size `m` is negative"]);
}

#[test]
fn a_database_that_appears_later_is_seen() {
    let package = Package::new("appears", TWO_KERNELS);
    package.succeeds("build --release");
    let mut winners = package.logged("winners");
    winners[0]["config"] = json!({});
    package.commit(&winners);
    assert_eq!(scheduled(&package.succeeds("run --release").stdout), [false, true]);
    assert!(!package.succeeds("build --release").stderr.contains("Compiling"));
}

#[test]
fn settings_override_each_other_in_order() {
    let package = Package::new("settings", TWO_KERNELS);
    let tables = "[workspace.metadata.autotune]\ntrials = 9\nstrategy = \"random\"\n\
                  [package.metadata.autotune]\r\ntrials = 3\nbudget = \"1.5 min\"\ncooldown = 0.001\n\
                  [package.metadata.autotune.kernels.energy]\ntrials = 1\nstrategy = \"grid\"\n";
    package.append("Cargo.toml", tables);
    let trials = |line| {
        package.succeeds(line);
        let counts: Vec<_> =
            package.logged("winners").iter().map(|winner| winner["trials"].as_u64().unwrap()).collect();
        std::fs::remove_dir_all(package.path("log")).unwrap();
        counts
    };
    assert_eq!(trials("AUTOTUNE_TRIALS= AUTOTUNE_BUDGET= build --release"), [3, 1]);
    assert_eq!(trials("AUTOTUNE_TRIALS=2 AUTOTUNE_BUDGET= AUTOTUNE_TOTAL_TRIALS=3 build --release"), [2, 1]);

    package.fails("AUTOTUNE=tuen build", &["`AUTOTUNE` cannot be `tuen`; did you mean `tune`?"]);
    package.fails("AUTOTUNE_BUDGET=soon build --release", &["AUTOTUNE_BUDGET: `budget` cannot be `soon`"]);
    package.fails("AUTOTUNE_BUDGTE=1 build --release", &["did you mean `AUTOTUNE_BUDGET`?"]);
    package.edit("Cargo.toml", "kernels.energy", "kernels.enregy");
    package.fails("build --release", &["there is no kernel `enregy`; did you mean `energy`?"]);
    package.edit("Cargo.toml", "cooldown", "cool-down");
    package.edit("Cargo.toml", "enregy", "energy");
    package.fails("build --release", &["Cargo.toml, [package.metadata.autotune]", "did you mean `cooldown`?"]);
}

#[test]
fn the_log_is_in_the_target_folder_unless_moved_and_need_not_be_writable() {
    let package = Package::new("default_log", TWO_KERNELS);
    let log = package.target_folder().join("autotune");
    let _ = std::fs::remove_dir_all(&log);
    package.succeeds("AUTOTUNE_CACHE= build --release");
    assert_eq!(std::fs::read_to_string(log.join("winners.jsonl")).unwrap().lines().count(), 2);

    let printed = package.succeeds("AUTOTUNE_CACHE=build.rs/log run --release");
    assert_eq!(scheduled(&printed.stdout), [true, true]);
    assert!(printed.stderr.contains("set `cache` to a writable folder"), "{}", printed.stderr);
}

#[test]
fn under_miri_and_coverage_a_release_build_leaves_the_body_as_written() {
    let package = Package::new("checkers", &(crate::kernel("sum", 2) + "fn main() {}"));
    let script = package.build_script();
    let bakes = |out: &str, name: &str, value: &str| {
        let mut command = package.as_build_script(std::process::Command::new(&script), out);
        autotune_tests::expect_exit(0, command.env("CI", "1").env(name, value), &[]);
        package.path(out).join("autotune-baked").exists()
    };
    assert!(bakes("plain", "CARGO_ENCODED_RUSTFLAGS", ""));
    assert!(!bakes("miri", "CARGO_CFG_MIRI", ""));
    assert!(!bakes("coverage", "CARGO_ENCODED_RUSTFLAGS", "-C\x1finstrument-coverage"));
}
