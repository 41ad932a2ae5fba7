//! What a client brings to a fleet.

use std::path::{Path, PathBuf};

pub struct ClientOptions<'a> {
    pub priority: i64,
    /// Where it notes what the next run needs to resume.
    pub folder: &'a Path,
    pub package: &'a Path,
    /// The files that cases read, relative to the package.
    pub inputs: &'a [PathBuf],
}
