//! The calls of NVRTC, loaded at run time. cudarc would not find the library of CUDA 13 that pip installs.

use core::ffi::{CStr, c_char, c_int, c_void};
use std::sync::LazyLock;

use super::{Error, ErrorKind, Result};
use crate::gpu::library::Library;

/// `nvrtcProgram` and `nvrtcResult`.
pub type Handle = *mut c_void;
pub type Status = c_int;
type Texts = *const *const c_char;

/// CUDA 12's comes before 13's, since its code runs on older drivers too.
const NAMES: &[&CStr] = match cfg!(windows) {
    true => &[c"nvrtc64_120_0.dll", c"nvrtc64_130_0.dll", c"nvrtc64_112_0.dll"],
    false => &[c"libnvrtc.so", c"libnvrtc.so.12", c"libnvrtc.so.13", c"libnvrtc.so.11.2"],
};

macro_rules! api {
    ($($name:ident = $symbol:literal ($($type:ty),*);)*) => {
        pub struct Api {
            $(pub $name: unsafe extern "C" fn($($type),*) -> Status,)*
        }

        #[allow(clippy::missing_transmute_annotations)]
        fn bind(library: Library) -> Option<Api> {
            // SAFETY: each symbol has the type that `nvrtc.h` gives it.
            Some(Api { $($name: unsafe { core::mem::transmute(library.find($symbol)?) },)* })
        }
    };
}

api! {
    version = c"nvrtcVersion" (&mut c_int, &mut c_int);
    count_capabilities = c"nvrtcGetNumSupportedArchs" (&mut c_int);
    capabilities = c"nvrtcGetSupportedArchs" (*mut c_int);
    create = c"nvrtcCreateProgram" (&mut Handle, *const c_char, *const c_char, c_int, Texts, Texts);
    destroy = c"nvrtcDestroyProgram" (&mut Handle);
    add_name = c"nvrtcAddNameExpression" (Handle, *const c_char);
    compile = c"nvrtcCompileProgram" (Handle, c_int, Texts);
    lowered_name = c"nvrtcGetLoweredName" (Handle, *const c_char, &mut *const c_char);
    log_size = c"nvrtcGetProgramLogSize" (Handle, *mut usize);
    log = c"nvrtcGetProgramLog" (Handle, *mut c_char);
    cubin_size = c"nvrtcGetCUBINSize" (Handle, *mut usize);
    cubin = c"nvrtcGetCUBIN" (Handle, *mut c_char);
    ptx_size = c"nvrtcGetPTXSize" (Handle, *mut usize);
    ptx = c"nvrtcGetPTX" (Handle, *mut c_char);
}

impl Api {
    pub fn get() -> Result<&'static Self> {
        static API: LazyLock<Result<Api>> = LazyLock::new(|| {
            let absent = "NVRTC (libnvrtc) was not found; install the CUDA toolkit or NVIDIA's \
                          `nvidia-cuda-nvrtc-cu12` wheel, and put its library's folder on the library path";
            // SAFETY: loading it runs only its own initialisers.
            let library = unsafe { Library::open(NAMES) }.ok_or_else(|| Error::new(ErrorKind::Missing, absent))?;
            bind(library)
                .ok_or_else(|| Error::new(ErrorKind::Missing, "NVRTC is older than 11.2; install that of CUDA 12"))
        });
        API.as_ref().map_err(Error::clone)
    }
}
