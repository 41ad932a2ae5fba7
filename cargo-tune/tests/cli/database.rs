//! `autotune.json` among branches, editors and other releases.

use std::process::Command;

use autotune_tests::Package;
use serde_json::{Value, json};

use crate::{events, invented_winners, json_lines, kernel, program, records, states, unrolled, with};

fn git(package: &Package, line: &str) -> bool {
    let mut command = Command::new("git");
    command
        .current_dir(package.path(""))
        .env("GIT_CONFIG_GLOBAL", package.path("none"))
        .env("GIT_CONFIG_NOSYSTEM", "1");
    command.args(["-c", "user.name=test", "-c", "user.email=test@example.com"]).args(line.split(' '));
    command.output().expect("git runs").status.success()
}

/// Has `cargo tune` commit a winner from the log, as it does after a build that tuned.
fn commit_winner(package: &Package, name: &str, changes: Value) {
    let winner = with(&invented_winners(package, name)[0], changes);
    package.write("log/winners.jsonl", &json_lines(&[winner]));
    package.succeeds(&format!("tune {name}"));
}

/// Makes a branch from `base` with what `change` does.
fn branch(package: &Package, name: &str, change: impl FnOnce()) {
    assert!(git(package, &format!("checkout -q -B {name} base")));
    change();
    assert!(git(package, "add autotune.json src") && git(package, "commit -qm change"));
}

fn repository(name: &str, kernels: &[&str]) -> Package {
    let package = Package::new(name, &program(kernels));
    commit_winner(&package, "m", json!({}));
    assert!(["init -qb base", "add autotune.json src", "commit -qm base"].iter().all(|line| git(&package, line)));
    package
}

#[test]
fn branches_that_tune_different_kernels_merge_in_git() {
    let package = repository("cli-branches", &["a", "b", "m", "y"]);
    for name in ["a", "b", "y"] {
        branch(&package, name, || commit_winner(&package, name, json!({})));
    }
    branch(&package, "m", || {
        package.edit("src/main.rs", "4.0 *", "0.4 *");
        commit_winner(&package, "m", json!({}));
    });
    // New kernels: one in front of all, one between two, one at the end.
    for (name, factor) in [("_first", 7), ("aa", 8), ("z", 9)] {
        branch(&package, name, || {
            package.write(&format!("src/bin/{name}.rs"), &(kernel(name, factor) + "fn main() {}"));
            commit_winner(&package, name, json!({}));
        });
    }
    assert!(git(&package, "checkout -q base"));
    for name in ["a", "b", "y", "m", "_first", "aa", "z"] {
        assert!(git(&package, &format!("merge -q --no-edit {name}")), "{name}\n{}", package.read("autotune.json"));
    }
    package.exits(0, "tune check", &["for 7 cases"]);
    assert_eq!(records(&package).len(), 8);
}

#[test]
fn a_conflict_is_refused_until_it_is_resolved_with_the_records_of_both_sides() {
    let package = repository("cli-conflict", &["m"]);
    let own = records(&package).remove(0);
    for (name, model) in [("ours", 1), ("theirs", 2)] {
        let elsewhere = with(&own, json!({ "target": "t", "machine": format!("portable-other-1-{model}") }));
        let file = json!({ "format": 1, "kernels": { "m": [elsewhere] } });
        package.write("other.json", &file.to_string());
        branch(&package, name, || drop(package.exits(0, "tune merge other.json", &["1 record added"])));
    }
    assert!(!git(&package, "-c merge.conflictStyle=diff3 merge -q ours"));
    let conflicted = package.read("autotune.json");
    let line = conflicted.lines().position(|line| line.starts_with("<<<<<<<")).unwrap() + 1;
    package.exits(2, "tune", &[&format!("autotune.json:{line}: this is a merge conflict"), "merge --resolve"]);
    assert_eq!(package.read("autotune.json"), conflicted);
    package.succeeds("tune merge --resolve");
    assert_eq!(records(&package).len(), 3);
    package.succeeds("tune check");
}

#[test]
fn a_damaged_file_is_an_error_with_its_line_and_is_never_overwritten() {
    let package = Package::new("cli-damaged", &program(&["m"]));
    commit_winner(&package, "m", json!({ "config": unrolled(2) }));
    let good = package.read("autotune.json");
    package.write("other.json", &good);
    for (text, phrases) in [
        (good[..good.find("\"sizes").unwrap()].to_owned(), ["autotune.json:10:", "cut short"]),
        (good.replace("\"format\": 1", "\"format\": 2"), ["autotune.json:2:", "upgrade autotune"]),
        (good.replace("\"n\": 2000", "\"n\": -1"), ["autotune.json:5: this record of `m` is illegal", "cargo tune m"]),
    ] {
        package.write("autotune.json", &text);
        for command in ["--fresh", "check", "list", "prune", "merge other.json", "bake", "report", "remeasure"] {
            package.exits(2, &format!("tune {command}"), &phrases);
            assert_eq!(package.read("autotune.json"), text);
        }
    }
}

#[test]
fn merging_adds_records_and_replaces_only_those_that_are_clearly_beaten() {
    let package = Package::new("cli-merge", &program(&["a", "b", "c"]));
    let winners = invented_winners(&package, "");
    let timed = |at: usize, seconds: f64| with(&winners[at], json!({ "config": unrolled(2), "seconds": seconds }));
    package.commit(&[timed(0, 0.99e-6), with(&timed(1, 0.5e-6), json!({ "later": [1] })), timed(2, 3e-6)]);
    package.write("theirs.json", &package.read("autotune.json"));
    package.write("illegal.json", &package.read("autotune.json").replace("\"n\": 2000", "\"n\": -1"));
    package.commit(&winners[..2]);

    package.exits(2, "tune merge absent.json", &["cannot read absent.json"]);
    package.exits(2, "tune merge theirs.json illegal.json", &["illegal.json:", "is illegal"]);
    package.exits(0, "tune merge theirs.json", &["1 record added, 1 replaced"]);
    let merged = records(&package);
    assert_eq!(merged.iter().map(|record| record["seconds"].clone()).collect::<Vec<_>>(), [1e-6, 0.5e-6, 3e-6]);
    assert_eq!(merged[1]["later"], json!([1]));

    std::fs::remove_file(package.path("Cargo.toml")).unwrap();
    package.succeeds("tune merge autotune.json theirs.json --output both.json");
    assert_eq!(package.read("both.json"), package.read("autotune.json"));
}

#[test]
fn pruning_drops_what_no_build_uses_and_nothing_else() {
    let gated = |condition: &str, name: &str, factor| format!("#[cfg({condition})] {}", kernel(name, factor));
    let main = program(&["edited", "gone", "kept", "renamed"])
        + &gated("feature = \"extra\"", "optional", 7)
        + &gated("target_arch = \"riscv64\"", "foreign", 8);
    let package = Package::new("cli-prune", &main);
    package.append("Cargo.toml", "[features]\nextra = []\n");
    let mut winners = invented_winners(&package, "--features extra");
    winners.extend(invented_winners(&package, "foreign edited --target riscv64gc-unknown-linux-gnu"));
    winners.push(with(&winners[2], json!({ "target": "a-later-target", "case": "n=1" })));
    package.commit(&winners);

    let old = package.read("autotune.json");
    package.write("src/main.rs", &format!("mod unfinished; {{ {main}"));
    package.exits(2, "tune prune", &["src/main.rs:1:"]);
    package.write(
        "src/main.rs",
        &main.replace("2.0 *", "9.0 *").replace(&kernel("gone", 3), "").replace("renamed", "new"),
    );
    package.exits(0, "tune prune --dry-run", &["would drop 3 records"]);
    assert_eq!(package.read("autotune.json"), old);

    package.exits(0, "tune prune", &["Dropped gone", "Dropped edited", "`a-later-target` are kept"]);
    let names: Vec<_> = records(&package).iter().map(|record| record["kernel"].clone()).collect();
    assert_eq!(names, ["foreign", "kept", "kept", "new", "optional"]);
    assert_eq!(states(&package, "--all-features"), ["missing", "current", "current", "current"]);
}

#[test]
fn a_c_kernel_that_is_renamed_to_another_function_keeps_no_result() {
    let main = r#"#[autotune::autotune(c = "both.c", knobs(FAST = [0, 1]), case(n = 9))] unsafe fn sound(n: i32) -> i32;
        fn main() { print!("{}", unsafe { sound(9) }) }"#;
    let package = Package::new("c-renamed", main);
    package.write("both.c", "int sound(int n) { return n; } int flawed(int n) { return 2 * n + FAST; }");
    let fast = json!({ "config": { "FAST": 1, "isa": "portable" }, "seconds": 1e-12, "samples": 1, "spread": 0 });
    let winner = with(&invented_winners(&package, "")[0], fast);
    for file in ["winners".to_owned(), format!("trials-{}", winner["fingerprint"].as_str().unwrap())] {
        package.write(&format!("log/{file}.jsonl"), &format!("{winner}\n"));
    }
    package.commit(std::slice::from_ref(&winner));

    package.write("src/main.rs", &format!("mod moved {{ {main} }} fn main() {{}}"));
    assert_eq!(states(&package, ""), ["current"]);

    package.write("src/main.rs", &main.replace("sound", "flawed"));
    assert_eq!(states(&package, ""), ["missing"]);
    assert_eq!(package.succeeds("AUTOTUNE=cached run --release").stdout, "18");
    assert_eq!(events(&package.succeeds("tune prune --dry-run --json"), "dropped").len(), 1);

    package.succeeds("tune --strategy grid --trials 6");
    let [record] = &records(&package)[..] else { panic!("{}", package.read("autotune.json")) };
    assert!(record["kernel"] == "flawed" && record["config"]["FAST"] != 1, "{record}");
    assert!(package.logged("trials").iter().any(|it| it["config"] == winner["config"] && it["kernel"] == "flawed"));
}

#[test]
fn knob_kernels_that_differ_only_in_self_share_no_record() {
    let method =
        "#[autotune::autotune(knobs(BY = [1, 2]), case(self = 3))] fn turned(self) -> Self { self.rotate_left(BY) }";
    let main = format!(
        "trait Turn {{ fn turned(self) -> Self; }} impl Turn for u32 {{ {method} }}\nimpl Turn for u64 {{ {method} }} fn main() {{}}"
    );
    let winners = invented_winners(&Package::new("knob-owners", &main), "");
    let [narrow, wide] = &winners[..] else { panic!("{winners:?}") };
    assert_ne!(narrow["fingerprint"], wide["fingerprint"]);
}

#[test]
fn c_functions_that_a_cfg_picks_share_no_record() {
    let main = |first: &str, second: &str| {
        let attribute = r#"#[autotune::autotune(c = "both.c", knobs(FAST = [0, 1]), case(n = 9))]"#;
        format!(
            "#[cfg({first})] {attribute} unsafe fn one(n: i32) -> i32; #[cfg({second})] {attribute} unsafe fn two(n: i32) -> i32; fn main() {{}}"
        )
    };
    let package = Package::new("c-picked", &main("all()", "any()"));
    package.write("both.c", "int one(int n) { return n; } int two(int n) { return -n; }");
    let first = invented_winners(&package, "");
    package.write("src/main.rs", &main("any()", "all()"));
    assert_ne!(first[0]["fingerprint"], invented_winners(&package, "")[0]["fingerprint"]);
}

#[test]
fn an_outgrown_record_passes_the_check_and_is_tuned_again() {
    let package = Package::new("cli-outgrown", &program(&["m"]));
    let config = json!({ "isa": "portable", "form": "retired", "retired.vector": "i", "retired.unroll": 99 });
    package.commit(&[with(&invented_winners(&package, "m")[0], json!({ "config": config }))]);
    package.exits(0, "tune check", &["autotune.json:", "this record of `m` does not fit", "no form `retired`"]);
    assert!(package.succeeds("tune show").stdout.contains("vectors along i"));
    assert!(!package.succeeds("tune").stderr.contains("does not fit"));
    assert!(records(&package)[0]["config"]["form"] != "retired");
}

#[test]
fn a_wrong_answer_outlives_a_merge_and_goes_once_its_variant_is_right() {
    let package = Package::new("cli-wrong", &program(&["m"]));
    let verdict = json!({ "config": unrolled(4), "message": "element 0 of the result is 1, not 2" });
    commit_winner(&package, "m", json!({ "config": unrolled(2), "seconds": 2e-6, "wrong_answer": verdict }));
    package.write("theirs.json", &package.read("autotune.json"));
    std::fs::remove_file(package.path("autotune.json")).unwrap();
    commit_winner(&package, "m", json!({ "config": unrolled(1) }));
    package.succeeds("tune merge theirs.json");
    assert_eq!([&records(&package)[0]["config"], &records(&package)[0]["wrong_answer"]], [&unrolled(1), &verdict]);
    package.exits(0, "tune check", &["`m`: a generated variant gave a wrong answer (element 0"]);
    let code = package.succeeds("tune show --code").stdout;
    assert!(
        code.contains("portable as isa") && !code.contains("avx2 as isa") && !code.contains("neon as isa"),
        "{code}"
    );

    assert!(!package.succeeds("tune --fresh").stderr.contains("wrong answer"));
    assert!(records(&package)[0]["wrong_answer"].is_null());
}

#[test]
fn a_panic_on_one_kernel_spares_the_others_and_its_own_records() {
    let package = Package::new("cli-panic", &program(&["a", "b"]));
    package.exits(2, "__AUTOTUNE_PANIC=search:a tune", &["`a`", "autotune panicked", "1 kernel could not be measured"]);
    assert_eq!(records(&package).iter().map(|record| &record["kernel"]).collect::<Vec<_>>(), ["b"]);
    package.exits(1, "__AUTOTUNE_PANIC=analyse:b tune check", &["`b`", "autotune panicked"]);
    package.exits(2, "__AUTOTUNE_PANIC=analyse:b tune show b", &["`b`", "autotune panicked"]);
    package.succeeds("__AUTOTUNE_PANIC=analyse:a tune check b");
    package.succeeds("__AUTOTUNE_PANIC=analyse:b tune prune");
    assert_eq!(records(&package).len(), 1);
}
