//! This executable doubles as its own helper processes. The variable that is set in one says which it is.

use std::path::PathBuf;

use tune_core::{Error, Result};

pub(crate) const MEASURER: &str = "__AUTOTUNE_MEASURER";
pub(crate) const GPU_FINDER: &str = "__AUTOTUNE_GPU_FINDER";
pub(crate) const JANITOR: &str = "__AUTOTUNE_JANITOR";

pub fn executable() -> Result<PathBuf> {
    std::env::current_exe().map_err(|cause| Error::new(format!("cannot find this executable: {cause}")))
}
