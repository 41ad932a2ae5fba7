//! This executable doubles as its own helper processes.
//!
//! They take over before `main`, so that whatever else a user's build script does is not done again.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Command;

use tune_core::{Error, Result};

pub const MEASURER: &str = "__AUTOTUNE_MEASURER";
pub const JANITOR: &str = "__AUTOTUNE_JANITOR";
pub const WRAPPER: &str = "__AUTOTUNE_WRAPPER";

#[used]
#[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func,mod_init_funcs"))]
#[cfg_attr(windows, unsafe(link_section = ".CRT$XCU"))]
#[cfg_attr(not(any(target_vendor = "apple", windows)), unsafe(link_section = ".init_array"))]
static BEFORE_MAIN: extern "C" fn() = take_role;

extern "C" fn take_role() {
    if let Some(harness) = std::env::var_os(MEASURER) {
        super::child::serve(harness.as_ref());
    }
    if let Some(folder) = std::env::var_os(JANITOR) {
        super::workshop::clean_up_after_parent(folder.as_ref());
    }
    if let Ok(order) = std::env::var(WRAPPER) {
        crate::within_crate::wrap_rustc(&order);
    }
}

pub fn executable() -> Result<PathBuf> {
    // Were the linker to drop the hook, the child would run `main` and start children of its own.
    std::hint::black_box(&BEFORE_MAIN);
    std::env::current_exe().map_err(|cause| Error::new(format!("cannot find this executable: {cause}")))
}

/// The command that starts this executable in `role`.
pub fn command(role: &str, argument: impl AsRef<OsStr>) -> Result<Command> {
    let mut command = Command::new(executable()?);
    command.env(role, argument);
    Ok(command)
}
