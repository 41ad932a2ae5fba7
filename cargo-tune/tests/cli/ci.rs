//! The two ways of working that `docs/cargo-tune.md` describes for continuous integration.

use autotune_tests::{Package, repository};
use serde_json::json;

use crate::{TWO_KERNELS, invented_winners, kernel, program, unrolled, with};

/// The workflow's commands of Cargo but the installation, each after its variables.
fn steps(workflow: &str) -> Vec<String> {
    let text = std::fs::read_to_string(repository().join("docs/workflows").join(workflow)).unwrap();
    let mode = text.lines().find_map(|line| line.trim().strip_prefix("AUTOTUNE: ")).unwrap();
    let commands = text.lines().filter_map(|line| line.trim().strip_prefix("- run: cargo "));
    commands.filter(|line| !line.starts_with("install")).map(|line| format!("CI=true AUTOTUNE={mode} {line}")).collect()
}

#[test]
fn the_workflows_run_as_they_are_written() {
    let package = Package::new("cli-workflows", &program(&["a"]));
    package.succeeds("generate-lockfile");
    let (frozen, tuning) = (steps("frozen.yml"), steps("tune.yml"));
    package.exits(1, &frozen[0], &["cargo tune a"]);

    tuning.iter().for_each(|step| drop(package.succeeds(step)));
    let trials = package.logged("trials").len();
    assert!(trials > 0 && package.path("tuning-report.html").exists());
    // A later job has the cached log, and no database.
    std::fs::remove_file(package.path("autotune.json")).unwrap();
    package.succeeds(&tuning[0]);
    assert_eq!(package.logged("trials").len(), trials);

    std::fs::remove_dir_all(package.path("log")).unwrap();
    frozen.iter().for_each(|step| drop(package.succeeds(step)));
    assert!(package.logged("").is_empty());
}

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
#[test]
fn a_frozen_build_hands_the_macro_the_same_on_another_cpu() {
    let package = Package::new("cli-hosts", &(TWO_KERNELS.to_owned() + &kernel("sum", 2)));
    let sizes = json!({ "m": 40, "n": 48, "k": 32, "x": 4096 });
    let mut winners: Vec<_> =
        invented_winners(&package, "").iter().map(|it| with(it, json!({ "sizes": sizes }))).collect();
    winners[0]["config"] = json!({ "isa": "portable", "vector": "j" });
    winners[2]["config"] = unrolled(2);
    package.commit(&winners);
    let script = package.build_script();
    let script = script.to_str().unwrap();

    let digest = |folder: &str, runner: &[&str]| {
        let mut command = package.as_build_script(std::process::Command::new(runner[0]), folder);
        command.args(&runner[1..]).env("AUTOTUNE", "frozen").env("NUM_JOBS", runner.len().to_string());
        let printed = String::from_utf8(command.output().expect("qemu-user is installed").stdout).unwrap();
        printed.lines().find(|line| line.contains("AUTOTUNE_BAKED_DIGEST")).expect(&printed).to_owned()
    };
    let here = digest("here", &[script]);
    let engine = package.read("here/autotune-baked/engine");
    assert_eq!(digest("there", &["qemu-x86_64", "-cpu", "Nehalem", &engine, "engine-script"]), here);
    // Another run writes again only for the kernel whose record has changed.
    let files = || {
        let all = std::fs::read_dir(package.path("here/autotune-baked")).unwrap().map(|file| file.unwrap().path());
        all.filter(|file| !file.ends_with("engine"))
    };
    let long_ago = std::time::UNIX_EPOCH;
    files().for_each(|file| std::fs::File::open(file).unwrap().set_modified(long_ago).unwrap());
    package.edit("autotune.json", "\"unroll\": 2", "\"unroll\": 4");
    assert_ne!(digest("here", &[script]), here);
    let is_new = |file: &std::path::PathBuf| file.metadata().unwrap().modified().unwrap() != long_ago;
    assert_eq!((files().filter(is_new).count(), files().count()), (1, 3));
    package.edit("autotune.json", "\"unroll\": 4", "\"unroll\": 2");
    assert_eq!(digest("here", &[script]), here);
}
