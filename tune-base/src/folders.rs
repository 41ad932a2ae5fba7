//! The folders of a build, which Cargo names neither to a script nor to a macro.

use std::env;
use std::path::{Path, PathBuf};

/// The variable through which a build script tells the engine where Cargo was started.
pub const CARGO_FOLDER: &str = "__AUTOTUNE_CARGO_FOLDER";

/// Where Cargo was started, if this process is its child.
pub fn cargo_folder() -> Option<PathBuf> {
    #[cfg(target_os = "linux")]
    if let Ok(folder) = std::fs::read_link(format!("/proc/{}/cwd", std::os::unix::process::parent_id())) {
        return Some(folder);
    }
    env::var_os("PWD").map(PathBuf::from)
}

/// `target/[triple/]profile`, from a script's `OUT_DIR` or rustc's `--out-dir`, unless Cargo did not choose that.
///
/// `out` is `PROFILE/build/PACKAGE/HASH/out` from Cargo 1.100 on. Before, it is `PROFILE/build/PACKAGE-HASH/out` for a
/// script and `PROFILE/deps` for rustc. A package may be called `build` and a profile may not, so the newer layout is
/// tried first.
pub fn profile_folder(out: &Path) -> Option<&Path> {
    if out.ends_with("deps") || out.ends_with("examples") {
        return out.parent();
    }
    let mut candidates = [3, 2].into_iter().filter_map(|levels| out.ancestors().nth(levels));
    candidates.find(|folder| folder.ends_with("build"))?.parent()
}

/// The target folder around `out`, or else `out` itself.
pub fn target_folder<'a>(out: &'a Path, triple: &str) -> &'a Path {
    let folder = profile_folder(out).and_then(Path::parent).unwrap_or(out);
    folder.parent().filter(|_| !triple.is_empty() && folder.ends_with(triple)).unwrap_or(folder)
}

#[test]
fn the_profile_folder_is_found_in_both_layouts() {
    for out in ["build/mine-1f/out", "build/mine/1f/out", "build/build-1f/out", "build/build/1f/out", "deps"] {
        assert_eq!(profile_folder(&Path::new("/build/release").join(out)), Some(Path::new("/build/release")), "{out}");
    }
    assert_eq!(profile_folder(Path::new("/some/where/else/out")), None);
}
