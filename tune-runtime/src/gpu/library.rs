//! Opens NVIDIA's libraries at run time.

use core::ffi::{CStr, c_char, c_void};

#[cfg(unix)]
unsafe extern "C" {
    fn dlopen(name: *const c_char, flags: core::ffi::c_int) -> *mut c_void;
    #[link_name = "dlsym"]
    fn find(library: *mut c_void, name: *const c_char) -> *mut c_void;
}

#[cfg(unix)]
unsafe fn open(name: *const c_char) -> *mut c_void {
    const LAZY: core::ffi::c_int = 1;
    unsafe { dlopen(name, LAZY) }
}

#[cfg(windows)]
#[link(name = "kernel32")]
unsafe extern "system" {
    #[link_name = "LoadLibraryA"]
    fn open(name: *const c_char) -> *mut c_void;
    #[link_name = "GetProcAddress"]
    fn find(library: *mut c_void, name: *const c_char) -> *mut c_void;
}

/// It is never closed.
#[derive(Clone, Copy)]
pub struct Library(*mut c_void);

impl Library {
    /// The first of `names` that the system finds.
    ///
    /// # Safety
    /// Its initialisers are safe to run.
    pub unsafe fn open(names: &[&CStr]) -> Option<Self> {
        names.iter().map(|name| unsafe { open(name.as_ptr()) }).find(|library| !library.is_null()).map(Self)
    }

    pub fn find(self, name: &CStr) -> Option<*mut c_void> {
        // SAFETY: the library is open.
        Some(unsafe { find(self.0, name.as_ptr()) }).filter(|address| !address.is_null())
    }
}
