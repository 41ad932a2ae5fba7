//! Generated code that a package ships.

use autotune_tests::{Package, manifest, repository};
use serde_json::json;

use crate::{invented_winners, kernel, unrolled, with};

const REST: &str = r#"
#[autotune::autotune(knobs(STEP = [1, 2]), case(n = 9), schedule = count_schedule)]
fn count(n: usize) -> usize { (0..n * STEP).step_by(STEP).count() }

fn main() {
    assert_eq!((sum(99, &[1.0; 99]), count(7)), (198.0, 7));
    println!("{}\n{}", sum_schedule(99, &[1.0; 99]), count_schedule(7));
}"#;

#[test]
fn a_baked_package_is_tuned_without_a_build_script_and_check_covers_it() {
    let package =
        Package::new("cli-bake", &format!("#![forbid(unsafe_code)]\n#![deny(warnings)]\n{}{REST}", kernel("sum", 2)));
    package.exits(1, "tune bake", &["`sum`", "missing"]);
    let winners = invented_winners(&package, "");
    let knobs = json!({ "config": { "isa": "portable", "STEP": 2 } });
    package.commit(&[with(&winners[0], json!({ "config": unrolled(2) })), with(&winners[1], knobs)]);
    std::fs::remove_file(package.path("build.rs")).unwrap();
    package.edit("Cargo.toml", "tune-build =", "# tune-build =");

    package.exits(0, "tune bake", &["3 files written"]);
    let tuned = package.succeeds("AUTOTUNE=frozen run --release").stdout;
    assert!(tuned.starts_with("portable: ") && tuned.ends_with("\nportable: STEP = 2\n"), "{tuned}");
    assert_eq!(package.succeeds("run").stdout.matches("the body as written").count(), 2);
    assert!(package.succeeds("package --list --allow-dirty").stdout.contains("autotune-baked/sum-"));

    let files = || std::fs::read_dir(package.path("autotune-baked")).unwrap().map(|file| file.unwrap().path());
    files()
        .for_each(|file| std::fs::write(&file, std::fs::read_to_string(&file).unwrap().replace('\n', "\r\n")).unwrap());
    package.succeeds("tune check");
    package.exits(0, "tune bake", &["0 files written"]);
    let first = files().find(|file| file.extension().unwrap() != "code").unwrap();
    std::fs::write(&first, std::fs::read_to_string(&first).unwrap() + "// Edited.").unwrap();
    package.exits(1, "tune check", &["is stale; run `cargo tune bake"]);

    package.edit("autotune.json", "\"STEP\": 2", "\"STEP\": 1");
    package.edit("autotune.json", "\"unroll\": 2", "\"unroll\": 4");
    package.exits(1, "tune check sum", &["the baked code of `sum` is stale"]);
    package.succeeds("tune bake");
    package.succeeds("tune check");

    // Code for other source or another release is never used.
    package.edit("src/main.rs", "count() }", "count() + STEP - STEP }");
    for file in files() {
        std::fs::write(&file, std::fs::read_to_string(&file).unwrap().replace("for autotune 0", "for autotune 9"))
            .unwrap();
    }
    let printed = package.exits(0, "run --release", &["`count` cannot use the code", "another release"]);
    assert_eq!(printed.stdout.matches("the body as written").count(), 2);
    package.exits(1, "tune check", &["no kernel's"]);
}

#[test]
fn a_c_kernel_cannot_be_baked() {
    let main = "#[autotune::autotune(c = \"src/one.c\", case())] unsafe fn one() -> i32; fn main() {}";
    let package = Package::new("cli-bake-c", main);
    package.write("src/one.c", "int one(void) { return 1; }");
    package.exits(2, "tune bake", &["src/main.rs:1: `one` cannot be baked", "keep build.rs"]);
}

#[test]
fn baked_loops_follow_a_helper_in_another_file() {
    let main = r#"mod gain;
        #[autotune::autotune(case(n = 4096), schedule = schedule)]
        fn sum(n: usize, x: &[f32]) -> f32 { (0..n).map(|i| gain::apply(x[i])).sum() }
        fn main() { println!("{} {}", sum(99, &[1.0; 99]), schedule(99, &[1.0; 99])); }"#;
    let package = Package::new("cli-bake-helper", main);
    package.write("src/gain.rs", "pub fn apply(x: f32) -> f32 { x * 2.0 }");
    package.commit(&[with(&invented_winners(&package, "")[0], json!({ "config": unrolled(2) }))]);
    std::fs::remove_file(package.path("build.rs")).unwrap();
    package.succeeds("tune bake");
    assert!(package.succeeds("run --release").stdout.starts_with("198 portable: "));

    package.edit("src/gain.rs", "2.0", "3.0");
    assert!(package.succeeds("run --release").stdout.starts_with("297 portable: "));
    package.exits(1, "tune check", &["`sum`", "stale"]);
}

#[test]
fn a_kernel_that_another_attribute_rewrites_is_baked() {
    let counter = "use std::sync::atomic::{AtomicUsize, Ordering};\nstatic CALLS: AtomicUsize = AtomicUsize::new(0);";
    let main = "fn main() { print!(\"{} {}\", sum(99, &[1.0; 99]), sum_schedule(99, &[1.0; 99])); }";
    let package = Package::new("cli-bake-above", &format!("{counter}\n#[others::counted]\n{}{main}", kernel("sum", 2)));
    package.append("Cargo.toml", "others = { path = \"others\" }\n");
    package.write("others/Cargo.toml", &manifest("others", "[lib]\nproc-macro = true"));
    package.write("others/src/lib.rs", include_str!("../../../tests/programs/other_macros.rs"));
    package.commit(&[with(&invented_winners(&package, "")[0], json!({ "config": unrolled(2) }))]);
    package.succeeds("tune bake");
    std::fs::remove_file(package.path("build.rs")).unwrap();
    let printed = package.succeeds("AUTOTUNE=frozen run --release").stdout;
    assert!(printed.starts_with("198 ") && printed.contains("vectors"), "{printed}");
}

#[test]
fn a_baked_library_needs_the_engine_only_where_its_loops_have_come_to_mean_something_else() {
    let library = r#"
        #[autotune::autotune(case(n = 4096), schedule = schedule)]
        pub fn sum(n: usize, x: &[f32]) -> f32 { (0..n).map(|i| gain::apply(x[i])).sum() }
        #[autotune::autotune(case(x = vec![1.0; 4096]))]
        pub fn halve(x: &mut [f32]) { eprintln!("{}", x.len()); for v in x.iter_mut() { *v *= 0.5; } }
        mod gain { pub fn apply(x: f32) -> f32 { x * if cfg!(feature = "loud") { 3.0 } else { 2.0 } } }"#;
    let package = Package::new("cli-bake-library", "fn main() {}");
    package.write("src/lib.rs", library);
    package.append("Cargo.toml", "[features]\nloud = []\n");
    let winners = invented_winners(&package, "");
    let of_sum = winners.iter().find(|winner| winner["kernel"] == "sum").unwrap();
    let of_halve = winners.iter().find(|winner| winner["kernel"] == "halve").unwrap();
    let vectors = json!({ "config": { "isa": "portable", "vector": "v" } });
    package.commit(&[with(of_sum, json!({ "config": unrolled(2) })), with(of_halve, vectors)]);
    package.succeeds("tune bake");

    // Its users have it in another folder, under another version, and perhaps with other line ends.
    let dependency = format!("[dependencies]\nautotune = {{ path = {} }}\n", json!(repository().join("autotune")));
    package.write("user/copy/Cargo.toml", &manifest("cli-bake-library", &format!("{dependency}[features]\nloud = []")));
    package.edit("user/copy/Cargo.toml", "0.1.0", "0.1.1");
    let baked = std::fs::read_dir(package.path("autotune-baked")).unwrap();
    let baked = baked.map(|file| format!("autotune-baked/{}", file.unwrap().file_name().display()));
    for file in baked.chain(["src/lib.rs".to_owned()]) {
        package.write(&format!("user/copy/{file}"), &package.read(&file).replace('\n', "\r\n"));
    }
    let rest = "[workspace]\n[dependencies]\ncli-bake-library = { path = 'copy' }";
    package.write("user/Cargo.toml", &manifest("cli-bake-user", rest));
    package.write("user/Cargo.lock", &package.read("Cargo.lock"));
    let main = r#"use cli_bake_library::*;
        fn main() { let mut x = [2.0; 99]; halve(&mut x); print!("{} {}", sum(99, &x), schedule(99, &x)); }"#;
    package.write("user/src/main.rs", main);

    let run = "run --release --manifest-path user/Cargo.toml";
    let printed = package.succeeds(&format!("AUTOTUNE_ENGINE=missing {run}"));
    assert!(printed.stdout.starts_with("198 portable: ") && !printed.stderr.contains("warning"), "{}", printed.stderr);
    let loud = format!("{run} --features cli-bake-library/loud");
    let printed = package.exits(0, &format!("AUTOTUNE_ENGINE=missing {loud}"), &["`sum` runs as written", "engine"]);
    assert!(printed.stdout == "297 the body as written" && !printed.stderr.contains("`halve`"), "{}", printed.stderr);
    package.append("user/copy/src/lib.rs", "\n");
    assert!(package.succeeds(&loud).stdout.starts_with("297 portable: "));
}
