//! Compiles CUDA source. That takes NVRTC, but neither a driver nor a GPU.

use core::ffi::{CStr, c_char, c_int};
use core::ptr::{null, null_mut};
use std::ffi::CString;
use std::string::String;
use std::sync::LazyLock;
use std::vec::Vec;
use std::{format, vec};

use cudarc::nvrtc::sys::{self, nvrtcProgram, nvrtcResult};

use super::{Error, ErrorKind, Result};

/// All that one compilation reads.
#[derive(Clone, Copy, Debug)]
pub struct Unit<'a> {
    /// The name and the text of the source, then of each header as it is included.
    pub files: &'a [(&'a str, &'a str)],
    pub options: &'a [&'a str],
    /// The kernel whose symbol is wanted, if any. C++ may have mangled it.
    pub function: &'a str,
}

/// What to make, for which compute capability.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Output {
    Cubin(u32),
    Ptx(u32),
}

impl Output {
    pub fn runs_on(self, capability: u32) -> bool {
        match self {
            Self::Cubin(own) => own / 10 == capability / 10 && own <= capability,
            Self::Ptx(own) => own <= capability,
        }
    }
}

pub struct Compiled {
    pub image: Vec<u8>,
    pub symbol: String,
}

/// The capabilities that NVRTC compiles for, the oldest first.
pub fn capabilities() -> Result<&'static [u32]> {
    static KNOWN: LazyLock<Result<Vec<u32>>> = LazyLock::new(|| {
        // SAFETY: without the library, any other call would panic. The list has the length that NVRTC gave.
        unsafe {
            if !sys::is_culib_present() {
                let message = "NVRTC (libnvrtc) was not found; install the CUDA 12 toolkit or NVIDIA's \
                               `nvidia-cuda-nvrtc-cu12` wheel, and put its library's folder on the library path";
                return Err(Error::new(ErrorKind::Missing, message));
            }
            let mut count = 0;
            if sys::culib().get::<fn()>(b"nvrtcGetNumSupportedArchs").is_err() {
                return Err(Error::new(ErrorKind::Missing, "NVRTC is older than 11.2; install that of CUDA 12"));
            }
            checked(sys::nvrtcGetNumSupportedArchs(&mut count))?;
            let mut known = vec![0u32; count as usize];
            checked(sys::nvrtcGetSupportedArchs(known.as_mut_ptr().cast()))?;
            Ok(known)
        }
    });
    KNOWN.as_deref().map_err(Error::clone)
}

/// A cubin for a GPU of this capability, or PTX if it is newer than NVRTC.
pub fn output_for(capability: u32) -> Result<Output> {
    let older = capabilities()?.iter().rev().copied().find(|&known| known <= capability);
    let unknown = || Error::new(ErrorKind::Missing, format!("NVRTC no longer knows sm_{capability}; use CUDA 12's"));
    let older = older.ok_or_else(unknown)?;
    Ok(if Output::Cubin(older).runs_on(capability) { Output::Cubin(older) } else { Output::Ptx(older) })
}

fn checked(status: nvrtcResult) -> Result<()> {
    status.result().map_err(|_| Error::new(ErrorKind::Code, format!("NVRTC failed with {status:?}")))
}

fn terminated<'a>(texts: impl Iterator<Item = &'a str>) -> Result<Vec<CString>> {
    let refused = |_| Error::new(ErrorKind::Code, "its source has a zero byte; save it as UTF-8");
    texts.map(|text| CString::new(text).map_err(refused)).collect()
}

fn pointers(texts: &[CString]) -> Vec<*const c_char> {
    texts.iter().map(|text| text.as_ptr()).collect()
}

struct Program(nvrtcProgram);

impl Program {
    /// One of its results, through the calls for its size and its contents.
    fn take(
        &self,
        size: unsafe fn(nvrtcProgram, *mut usize) -> nvrtcResult,
        copy: unsafe fn(nvrtcProgram, *mut c_char) -> nvrtcResult,
    ) -> Result<Vec<u8>> {
        let mut length = 0;
        // SAFETY: the buffer has the size that NVRTC asked for.
        unsafe {
            checked(size(self.0, &mut length))?;
            let mut bytes = vec![0u8; length];
            checked(copy(self.0, bytes.as_mut_ptr().cast())).map(|()| bytes)
        }
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: it was created, and is used no more.
        unsafe { sys::nvrtcDestroyProgram(&mut self.0) };
    }
}

/// An error of the kind `Code` holds the compiler's messages.
pub fn compile(unit: &Unit<'_>, output: Output) -> Result<Compiled> {
    capabilities()?;
    let architecture = match output {
        Output::Cubin(capability) => format!("--gpu-architecture=sm_{capability}"),
        Output::Ptx(capability) => format!("--gpu-architecture=compute_{capability}"),
    };
    let (names, texts) = (terminated(unit.files.iter().map(|it| it.0))?, terminated(unit.files.iter().map(|it| it.1))?);
    let options = terminated(unit.options.iter().copied().chain([&*architecture]))?;
    let function = terminated([unit.function].into_iter().filter(|name| !name.is_empty()))?;
    let (names, texts, options, mut handle) = (pointers(&names), pointers(&texts), pointers(&options), null_mut());
    // SAFETY: every list has the length given, and outlives the program's use of it.
    unsafe {
        let (count, headers, included) = (texts.len() as c_int - 1, texts[1..].as_ptr(), names[1..].as_ptr());
        checked(sys::nvrtcCreateProgram(&mut handle, texts[0], names[0], count, headers, included))?;
        let (program, mut symbol) = (Program(handle), null());
        function.iter().try_for_each(|name| checked(sys::nvrtcAddNameExpression(handle, name.as_ptr())))?;
        if let Err(error) = checked(sys::nvrtcCompileProgram(handle, options.len() as c_int, options.as_ptr())) {
            let log = program.take(sys::nvrtcGetProgramLogSize, sys::nvrtcGetProgramLog)?;
            let log = String::from_utf8_lossy(&log);
            let log = log.trim_end_matches(['\0', '\n']);
            return Err(if log.is_empty() { error } else { Error::new(ErrorKind::Code, log) });
        }
        function.iter().try_for_each(|name| checked(sys::nvrtcGetLoweredName(handle, name.as_ptr(), &mut symbol)))?;
        let image = match output {
            Output::Cubin(_) => program.take(sys::nvrtcGetCUBINSize, sys::nvrtcGetCUBIN)?,
            Output::Ptx(_) => program.take(sys::nvrtcGetPTXSize, sys::nvrtcGetPTX)?,
        };
        let symbol = if symbol.is_null() { String::new() } else { CStr::from_ptr(symbol).to_string_lossy().into() };
        Ok(Compiled { image, symbol })
    }
}
