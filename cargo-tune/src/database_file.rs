//! Changes `autotune.json` so that the next build sees it.

use std::fs::File;
use std::path::Path;
use std::time::SystemTime;

use tune_core::{Database, Result};

/// [`Database::update`], for a command that may create the file.
pub fn update(path: &Path, change: impl FnOnce(&mut Database) -> Result<()>) -> Result<bool> {
    let is_new = !path.exists();
    let has_changed = Database::update(path, change)?;
    // A build script watches a missing file through a link, which Windows lets few users make. It watches this too.
    if cfg!(windows) && is_new {
        let manifest = File::options().append(true).open(path.with_file_name("Cargo.toml"));
        let _ = manifest.and_then(|file| file.set_modified(SystemTime::now()));
    }
    Ok(has_changed)
}
