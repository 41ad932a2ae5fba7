//! The measuring process on this machine, which loads libraries. It reads and prints a line of JSON for each request.

use std::collections::HashMap;
use std::ffi::c_void;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::{io, thread};

use libloading::Library;
use tune_core::OWN_HARNESS;
use tune_runtime::protocol::{REPLY, Serve};

use crate::Artifact;
use crate::preemption::delay_of;

/// The measuring process's life. It ends as soon as its input closes, even while a variant hangs.
pub(crate) fn serve(harness: &Path) -> ! {
    #[cfg(unix)]
    // SAFETY: the limit is read during the call only.
    unsafe {
        libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
    }
    let (sender, requests) = mpsc::channel();
    thread::spawn(move || {
        io::stdin().lines().map_while(io::Result::ok).for_each(|line| drop(sender.send(line)));
        std::process::exit(0)
    });
    // Libraries stay loaded, since they may have threads and thread-local memory.
    let mut libraries = HashMap::new();
    for line in requests {
        let (reply, delay) = delay_of(|| answer(&line, harness, &mut libraries));
        let reply = reply.map_err(|error| {
            // The loader's own words are the source.
            error.source().map_or_else(|| error.to_string(), ToString::to_string)
        });
        println!("\n{REPLY}{}", serde_json::json!((reply, delay)));
    }
    std::process::exit(0)
}

fn answer(
    line: &str,
    harness: &Path,
    libraries: &mut HashMap<PathBuf, Library>,
) -> Result<String, Box<dyn std::error::Error>> {
    let (request, artifact): (String, Artifact) = serde_json::from_str(line)?;
    let (request, artifact) = match artifact.gpu_file() {
        Some(file) => (format!("with {}\n{request}", file.display()), Artifact::Original),
        None => (request, artifact),
    };
    let mut find = |path: &Path, symbol: &str| -> Result<*const c_void, libloading::Error> {
        // SAFETY: the tuner built this library. If it misbehaves, only this process is lost.
        unsafe {
            if !libraries.contains_key(path) {
                libraries.insert(path.to_owned(), Library::new(path)?);
            }
            Ok(*libraries[path].get(symbol.as_bytes())?)
        }
    };
    let (entry, library) = match &artifact {
        Artifact::Original => (std::ptr::null(), harness),
        Artifact::Variant { library, symbol } => (find(library, symbol)?, &**library),
    };
    let serve = find(library, OWN_HARNESS).or_else(|_| find(harness, "serve"))?;
    let mut length = request.len();
    // SAFETY: `serve` has this type, and returns `length` bytes that last until the next call.
    let reply = unsafe {
        let serve = std::mem::transmute::<*const c_void, Serve>(serve);
        let start = serve(request.as_ptr(), &mut length, entry);
        std::slice::from_raw_parts(start, length)
    };
    Ok(String::from_utf8_lossy(reply).into_owned())
}
