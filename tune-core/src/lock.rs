//! Files that exist only to be locked.

use std::fs::File;
use std::io;
use std::path::Path;

/// Opens the file at `path`, and makes it if need be. Another user's can be locked though not written.
///
/// It is always opened for reading, since Windows does not lock a file that is open only for appending.
pub fn open_lock_file(path: &Path) -> io::Result<File> {
    File::open(path).or_else(|_| File::options().read(true).append(true).create(true).open(path))
}

#[test]
fn a_new_lock_file_is_readable_and_keeps_a_second_holder_out() {
    let path = std::env::temp_dir().join(format!("autotune-test-{}.lock", std::process::id()));
    let [mut first, second] = [(); 2].map(|()| open_lock_file(&path).unwrap());
    assert_eq!(io::Read::read(&mut first, &mut [0]).unwrap(), 0);
    first.lock().unwrap();
    assert!(second.try_lock().is_err());
    drop((first, second));
    std::fs::remove_file(path).unwrap();
}
