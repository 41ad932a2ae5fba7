//! `cargo tune` as the engine of builds.

use std::process::Command;

use autotune_tests::{Package, expect_exit};

use crate::program;

#[test]
fn the_command_in_the_path_spares_a_build_its_own_engine() {
    let package = Package::new("cli-installed", &program(&["a"]));
    package.set("AUTOTUNE_ENGINE", "");
    let mut script = package.as_build_script(Command::new(package.build_script()), "out");
    expect_exit(0, script.env_remove("AUTOTUNE_ENGINE").env("AUTOTUNE", "cached"), &[]);
    assert_eq!(package.read("out/autotune-baked/engine"), env!("CARGO_BIN_EXE_cargo-tune"));
}
