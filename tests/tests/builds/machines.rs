//! The machine that builds is not the one that runs.

use std::process::Command;

use autotune_tests::{BOTH_KINDS, Package, assert_both_tuned, expect_exit};
use tune_loops::Brief;
use tune_syntax::loops::Briefs;

#[test]
fn a_tuned_program_runs_on_a_cpu_without_the_winners_instructions() {
    let package = Package::new("elder", BOTH_KINDS);
    assert_both_tuned(&package.succeeds("AUTOTUNE_TRIALS=4 run --release"));
    let mut emulator = Command::new("qemu-x86_64");
    emulator.args(["-cpu", "Nehalem"]).arg(package.target_folder().join("release/elder"));
    let printed = expect_exit(0, &mut emulator, &[]).stdout;
    assert!(printed.starts_with("portable: ") && !printed.contains("avx"), "{printed}");
}

#[test]
fn a_build_for_another_target_measures_nothing_and_takes_none_of_the_hosts_records() {
    let package = Package::new("abroad", &(crate::kernel("sum", 2) + "fn main() {}"));
    let script = package.build_script();
    let brief_for = |target: &str, mode: &str| {
        let mut command = package.as_build_script(Command::new(&script), target);
        expect_exit(0, command.env("TARGET", target).env("AUTOTUNE", mode), &[]);
        let files =
            std::fs::read_dir(package.path(target).join("autotune-baked")).unwrap().map(|file| file.unwrap().path());
        files
            .filter(|file| !file.ends_with("engine"))
            .map(|file| std::fs::read_to_string(file).unwrap())
            .collect::<String>()
    };
    // The same CPU could run it, but nothing says that this machine is the target's.
    let (host, foreign) = ("x86_64-unknown-linux-gnu", "x86_64-pc-windows-msvc");
    brief_for(foreign, "tune");
    assert!(package.logged("").is_empty());

    brief_for(host, "tune");
    let mut winner = package.logged("winners").remove(0);
    assert_eq!(winner["target"], host);
    winner["config"] = serde_json::json!({});
    package.commit(&[winner]);
    std::fs::remove_dir_all(package.path("log")).unwrap();
    let winners = |target| {
        let briefs = Briefs::parse(&brief_for(target, "auto")).unwrap();
        serde_json::from_str::<Brief>(&briefs.targets[0]).unwrap().cases[0].current.len()
    };
    assert_eq!([host, foreign].map(winners), [1, 0]);
}
