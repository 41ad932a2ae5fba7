//! Turns a process into the helper that its environment names.
//!
//! That happens before `main`, so that any program which links this crate can measure, even a test, whose `main` is
//! not its own.

use crate::roles::{GPU_FINDER, JANITOR, MEASURER};

#[used]
#[cfg_attr(target_vendor = "apple", unsafe(link_section = "__DATA,__mod_init_func,mod_init_funcs"))]
#[cfg_attr(windows, unsafe(link_section = ".CRT$XCU"))]
#[cfg_attr(not(any(target_vendor = "apple", windows)), unsafe(link_section = ".init_array"))]
pub(crate) static TAKE_ROLE: extern "C" fn() = take_role;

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
