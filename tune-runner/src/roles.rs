//! This executable doubles as its own helper processes.
//!
//! They take over before `main`, so that whatever else a user's build script does is not done again.

use std::path::PathBuf;

use tune_core::{Error, Result};

pub(crate) const MEASURER: &str = "__AUTOTUNE_MEASURER";
pub(crate) const GPU_FINDER: &str = "__AUTOTUNE_GPU_FINDER";
pub(crate) const JANITOR: &str = "__AUTOTUNE_JANITOR";

/// Defines a static that has an `extern "C" fn()` called before `main`. Refer to it, lest the linker drop it.
#[macro_export]
macro_rules! before_main {
    ($name:ident = $function:path) => {
        #[used]
        #[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func,mod_init_funcs"))]
        #[cfg_attr(windows, unsafe(link_section = ".CRT$XCU"))]
        #[cfg_attr(not(any(target_vendor = "apple", windows)), unsafe(link_section = ".init_array"))]
        static $name: extern "C" fn() = $function;
    };
}

before_main!(TAKE_ROLE = take_role);

extern "C" fn take_role() {
    if let Some(harness) = std::env::var_os(MEASURER) {
        crate::child::serve(harness.as_ref());
    }
    if let Some(index) = std::env::var(GPU_FINDER).ok().and_then(|index| index.parse().ok()) {
        crate::gpu::describe(index);
    }
    if let Some(folder) = std::env::var_os(JANITOR) {
        crate::work_dir::clean_up_after_parent(folder.as_ref());
    }
}

pub fn executable() -> Result<PathBuf> {
    // Were the linker to drop the hook, the child would run `main` and start children of its own.
    std::hint::black_box(&TAKE_ROLE);
    std::env::current_exe().map_err(|cause| Error::new(format!("cannot find this executable: {cause}")))
}
