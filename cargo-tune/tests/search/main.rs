//! The search through the command: replay, refining, reuse and one budget for many kernels.

mod package;
mod replay;

use std::process::{Command, Output};

use serde_json::Value;

const PROGRAM: &str = env!("CARGO_BIN_EXE_cargo-tune");

/// The JSON events of a command that succeeds, or the errors of one that does not.
fn events(command: &mut Command) -> Result<Vec<Value>, String> {
    let Output { status, stdout, stderr } = command.arg("--json").output().unwrap();
    if !status.success() {
        assert_eq!(status.code(), Some(2));
        return Err(String::from_utf8(stderr).unwrap());
    }
    Ok(String::from_utf8(stdout).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect())
}
