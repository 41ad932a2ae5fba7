//! Compiles CUDA source. That takes NVRTC, but neither a driver nor a GPU.

use core::ffi::{CStr, c_char, c_int};
use core::ptr::{null, null_mut};
use std::ffi::CString;
use std::string::String;
use std::sync::LazyLock;
use std::vec::Vec;
use std::{format, vec};

use super::nvrtc_api::{Api, Handle, Status};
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
        let (api, mut count) = (Api::get()?, 0);
        // SAFETY: the list has the length that NVRTC gave.
        unsafe {
            checked((api.count_capabilities)(&mut count))?;
            let mut known = vec![0u32; count as usize];
            checked((api.capabilities)(known.as_mut_ptr().cast()))?;
            Ok(known)
        }
    });
    KNOWN.as_deref().map_err(Error::clone)
}

/// The major and the minor version.
pub fn version() -> Result<[c_int; 2]> {
    let [mut major, mut minor] = [0; 2];
    // SAFETY: it writes two integers.
    checked(unsafe { (Api::get()?.version)(&mut major, &mut minor) }).map(|()| [major, minor])
}

/// A cubin for a GPU of this capability, or PTX if it is newer than NVRTC.
pub fn output_for(capability: u32) -> Result<Output> {
    let older = capabilities()?.iter().rev().copied().find(|&known| known <= capability);
    let unknown = || Error::new(ErrorKind::Missing, format!("NVRTC no longer knows sm_{capability}; use CUDA 12's"));
    let older = older.ok_or_else(unknown)?;
    Ok(if Output::Cubin(older).runs_on(capability) { Output::Cubin(older) } else { Output::Ptx(older) })
}

fn checked(status: Status) -> Result<()> {
    if status == 0 { Ok(()) } else { Err(Error::new(ErrorKind::Code, format!("NVRTC failed with status {status}"))) }
}

fn terminated<'a>(texts: impl Iterator<Item = &'a str>) -> Result<Vec<CString>> {
    let refused = |_| Error::new(ErrorKind::Code, "its source has a zero byte; save it as UTF-8");
    texts.map(|text| CString::new(text).map_err(refused)).collect()
}

fn pointers(texts: &[CString]) -> Vec<*const c_char> {
    texts.iter().map(|text| text.as_ptr()).collect()
}

struct Program(Handle, &'static Api);

impl Program {
    /// One of its results, through the calls for its size and its contents.
    fn take(
        &self,
        size: unsafe extern "C" fn(Handle, *mut usize) -> Status,
        copy: unsafe extern "C" fn(Handle, *mut c_char) -> Status,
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
        unsafe { (self.1.destroy)(&mut self.0) };
    }
}

/// An error of the kind `Code` holds the compiler's messages.
pub fn compile(unit: &Unit<'_>, output: Output) -> Result<Compiled> {
    let api = Api::get()?;
    // From this version on, its cache would start the driver in every process that compiles.
    let no_cache = (version()? >= [12, 9]).then_some("--no-cache");
    let architecture = match output {
        Output::Cubin(capability) => format!("--gpu-architecture=sm_{capability}"),
        Output::Ptx(capability) => format!("--gpu-architecture=compute_{capability}"),
    };
    let (names, texts) = (terminated(unit.files.iter().map(|it| it.0))?, terminated(unit.files.iter().map(|it| it.1))?);
    let options = terminated(unit.options.iter().copied().chain([&*architecture]).chain(no_cache))?;
    let function = terminated([unit.function].into_iter().filter(|name| !name.is_empty()))?;
    let (names, texts, options, mut handle) = (pointers(&names), pointers(&texts), pointers(&options), null_mut());
    // SAFETY: every list has the length given, and outlives the program's use of it.
    unsafe {
        let (count, headers, included) = (texts.len() as c_int - 1, texts[1..].as_ptr(), names[1..].as_ptr());
        checked((api.create)(&mut handle, texts[0], names[0], count, headers, included))?;
        let (program, mut symbol) = (Program(handle, api), null());
        function.iter().try_for_each(|name| checked((api.add_name)(handle, name.as_ptr())))?;
        if let Err(error) = checked((api.compile)(handle, options.len() as c_int, options.as_ptr())) {
            let log = program.take(api.log_size, api.log)?;
            let log = String::from_utf8_lossy(&log);
            let log = log.trim_end_matches(['\0', '\n']);
            return Err(if log.is_empty() { error } else { Error::new(ErrorKind::Code, log) });
        }
        function.iter().try_for_each(|name| checked((api.lowered_name)(handle, name.as_ptr(), &mut symbol)))?;
        let image = match output {
            Output::Cubin(_) => program.take(api.cubin_size, api.cubin)?,
            Output::Ptx(_) => program.take(api.ptx_size, api.ptx)?,
        };
        let symbol = if symbol.is_null() { String::new() } else { CStr::from_ptr(symbol).to_string_lossy().into() };
        Ok(Compiled { image, symbol })
    }
}
