//! Folders and files that outlive a test. Tests run side by side, as threads or as processes, so files are the locks.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use crate::repository;

/// The parts of a target folder that take long to make, and that builds may use at once.
#[cfg(unix)]
const SHARED: [&str; 2] = ["autotune-engine", "autotune-runtime"];

/// A target folder that no other test has until this is dropped. Later tests find their dependencies compiled there.
pub(crate) struct TargetFolder {
    pub path: PathBuf,
    _lock: File,
}

impl TargetFolder {
    pub fn first_free() -> Self {
        (0..).find_map(Self::take).expect("the numbers do not end")
    }

    fn take(number: usize) -> Option<Self> {
        let all = repository().join("target/packages");
        let path = all.join(number.to_string());
        let lock = lock_file(&path);
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => return None,
            result => result.expect("the disk has locks"),
        }
        fs::create_dir_all(&path).expect("a folder");
        #[cfg(unix)]
        for name in SHARED {
            fs::create_dir_all(all.join(name)).expect("a folder");
            if !path.join(name).is_symlink() {
                std::os::unix::fs::symlink(Path::new("..").join(name), path.join(name)).expect("a link");
            }
        }
        Some(Self { path, _lock: lock })
    }
}

/// The file `name`, which the first test to ask has `make` write. The name must change with all that it is made from.
pub fn made_once(name: &str, make: impl FnOnce(&Path)) -> PathBuf {
    let kept = repository().join("target/made-once").join(name);
    let lock = lock_file(&kept);
    lock.lock().expect("the disk has locks");
    if !kept.exists() {
        let unfinished = kept.with_extension("part");
        make(&unfinished);
        fs::rename(unfinished, &kept).expect("`make` wrote the file");
    }
    kept
}

fn lock_file(guarded: &Path) -> File {
    fs::create_dir_all(guarded.parent().expect("a folder")).expect("a folder");
    File::create(guarded.with_extension("lock")).expect("a file")
}
