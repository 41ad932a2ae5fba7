//! Maps a file into memory that all processes share. The program may lack any crate that would do it.

use super::layout::WORDS;
use super::std::ffi::c_void;
use super::std::fs::File;
use super::std::sync::atomic::AtomicU64;
use super::std::{ptr, slice};

const BYTES: usize = 8 * WORDS;

/// The words of the file at `path`, for as long as the process lives. `None` unless `cargo tune` has made it.
pub fn words(path: &str) -> Option<&'static [AtomicU64]> {
    let file = File::options().read(true).write(true).open(path).ok()?;
    let start = if file.metadata().ok()?.len() == BYTES as u64 { map(&file) } else { ptr::null_mut() };
    // SAFETY: the mapping is that long and is never removed, and all who share it use atomics.
    (!start.is_null()).then(|| unsafe { slice::from_raw_parts(start.cast(), WORDS) })
}

#[cfg(unix)]
fn map(file: &File) -> *mut c_void {
    use super::std::os::fd::AsRawFd;
    #[cfg(all(target_os = "linux", not(target_env = "musl")))]
    type Offset = super::std::ffi::c_long;
    #[cfg(not(all(target_os = "linux", not(target_env = "musl"))))]
    type Offset = i64;
    unsafe extern "C" {
        fn mmap(at: *mut c_void, bytes: usize, protection: i32, flags: i32, file: i32, offset: Offset) -> *mut c_void;
    }
    const READ_AND_WRITE: i32 = 3;
    const SHARED: i32 = 1;
    // SAFETY: the system picks the address.
    let start = unsafe { mmap(ptr::null_mut(), BYTES, READ_AND_WRITE, SHARED, file.as_raw_fd(), 0) };
    if start.addr() == usize::MAX { ptr::null_mut() } else { start }
}

#[cfg(windows)]
fn map(file: &File) -> *mut c_void {
    use super::std::os::windows::io::AsRawHandle;
    #[link(name = "kernel32")]
    unsafe extern "system" {
        fn CreateFileMappingW(
            file: *mut c_void,
            _: *const c_void,
            protection: u32,
            _: u32,
            _: u32,
            _: *const u16,
        ) -> *mut c_void;
        fn MapViewOfFile(mapping: *mut c_void, access: u32, _: u32, _: u32, bytes: usize) -> *mut c_void;
    }
    const PAGE_READWRITE: u32 = 4;
    const FILE_MAP_WRITE: u32 = 2;
    // SAFETY: the file is open, and a mapping that failed gives no view.
    unsafe {
        let mapping = CreateFileMappingW(file.as_raw_handle(), ptr::null(), PAGE_READWRITE, 0, 0, ptr::null());
        MapViewOfFile(mapping, FILE_MAP_WRITE, 0, 0, BYTES)
    }
}
