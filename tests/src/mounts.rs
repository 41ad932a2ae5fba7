//! Disks that are small or read-only, even for root. They need Linux with user namespaces.

use std::path::{Path, PathBuf};
use std::process::Command;

const INSIDE: &str = "TEST_HAS_OWN_MOUNTS";

/// Runs `body` in a process that may mount, and whose mounts no other sees. `test` is the calling test's full name.
pub fn privately(test: &str, body: impl FnOnce()) {
    if std::env::var_os(INSIDE).is_some() {
        return body();
    }
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--mount"]).arg(std::env::current_exe().expect("the test has a path"));
    let printed = crate::expect_exit(0, command.args(["--exact", test]).env(INSIDE, "1"), &[]);
    assert!(printed.stdout.contains("1 passed"), "{}", printed.stdout);
}

/// Unmounted when it is dropped.
pub struct Mount(PathBuf);

impl Mount {
    /// An empty disk of 64 MiB over `folder`.
    pub fn disk(folder: &Path) -> Self {
        std::fs::create_dir_all(folder).expect("a folder");
        Self::new(&["-t", "tmpfs", "-o", "size=64m"], folder)
    }

    pub fn read_only(folder: &Path) -> Self {
        Self::new(&["--bind", "-o", "ro"], folder)
    }

    fn new(options: &[&str], folder: &Path) -> Self {
        crate::expect_exit(0, Command::new("mount").args(options).args([folder, folder]), &[]);
        Self(folder.to_owned())
    }

    /// Takes up all of a [`Self::disk`] but `free` bytes.
    pub fn leave(&self, free: u64) {
        let mut filler = std::fs::File::create(self.0.join("filler")).expect("a file");
        let error = std::io::copy(&mut std::io::repeat(1), &mut filler).expect_err("the disk ends");
        assert_eq!(error.kind(), std::io::ErrorKind::StorageFull);
        filler.metadata().and_then(|it| filler.set_len(it.len().saturating_sub(free))).expect("a shorter file");
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        let _ = Command::new("umount").arg("--lazy").arg(&self.0).status();
    }
}
