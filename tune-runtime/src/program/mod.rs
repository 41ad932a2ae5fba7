//! A trial as a whole program, for a target that loads no libraries here and that Cargo's `runner` runs.
//!
//! It needs only its standard input and output, so the runner may be an emulator, another machine or a WebAssembly
//! engine. Each line of input is one of these:
//!
//! | Line | Meaning |
//! |---|---|
//! | `ask VARIANT REQUEST` | A request to the harness, with tabs for its line ends. The variant is a number, or `-` for none |
//! | `host` | Asks for the machine's name, its extension or `-`, its cores and the bits of a pointer |
//! | `kept HEX` | A piece of the expected results, as an earlier process printed it after [`KEPT`] |

#[cfg(all(target_family = "wasm", target_os = "unknown"))]
mod wasi;

use core::ffi::c_void;
use std::io::{BufRead, BufReader, Write};
use std::string::String;
use std::sync::{LazyLock, Mutex, OnceLock};
use std::vec::Vec;
use std::{format, thread};
#[cfg(not(all(target_family = "wasm", target_os = "unknown")))]
use std::{
    io::{Stdin, stdin, stdout},
    process::exit,
};

#[cfg(not(all(target_family = "wasm", target_os = "unknown")))]
pub(crate) use std::time::Instant;

#[cfg(all(target_family = "wasm", target_os = "unknown"))]
pub(crate) use self::wasi::Instant;
#[cfg(all(target_family = "wasm", target_os = "unknown"))]
use self::wasi::{Stdin, exit, stdin, stdout};
use crate::cpu::{Cpu, Extension};
use crate::protocol::{KEPT, REPLY, Serve};

/// In hexadecimal, a piece stays within the longest line that the tuner reads.
const PIECE_BYTES: usize = 1 << 18;

/// The harness's export, and what it takes for the variant of each number.
type Harness = (Serve, fn(usize) -> *const c_void);

static HARNESS: OnceLock<Harness> = OnceLock::new();
static INPUT: LazyLock<Mutex<BufReader<Stdin>>> = LazyLock::new(|| Mutex::new(BufReader::new(stdin())));
static EXPECTED: Mutex<Vec<u8>> = Mutex::new(Vec::new());

/// The program's life.
///
/// # Safety
/// `variant` gives what `serve` takes.
pub unsafe fn run(serve: Serve, variant: fn(usize) -> *const c_void) -> ! {
    // There `std` prints nowhere.
    #[cfg(all(target_family = "wasm", target_os = "unknown"))]
    std::panic::set_hook(std::boxed::Box::new(|panic| print(&format!("{panic}\n"))));
    HARNESS.get_or_init(|| (serve, variant));
    answer_all()
}

/// Answers requests until the input ends. A harness that must not return calls it too.
pub(crate) fn answer_all() -> ! {
    let (serve, variant) = HARNESS.get().expect("the program has started");
    loop {
        let (request, number) = next_request();
        let mut length = request.len();
        // SAFETY: `run` demands it. The reply is text of `length` bytes.
        reply(unsafe {
            let start = serve(request.as_ptr(), &mut length, number.map_or(core::ptr::null(), variant));
            str::from_utf8_unchecked(core::slice::from_raw_parts(start, length))
        });
    }
}

/// The next one that is for the harness, with the number of its variant.
pub(crate) fn next_request() -> (String, Option<usize>) {
    loop {
        let mut line = String::new();
        if INPUT.lock().expect("a panic ends the process").read_line(&mut line).unwrap_or(0) == 0 {
            exit(0);
        }
        match line.trim_end_matches(['\r', '\n']).splitn(3, ' ').collect::<Vec<_>>()[..] {
            ["ask", variant, request] => return (request.replace('\t', "\n"), variant.parse().ok()),
            ["host"] => {
                let cores = thread::available_parallelism().map_or(1, usize::from);
                reply(&format!("ok {} {} {cores} {}", Cpu::detect(), Extension::best().unwrap_or("-"), usize::BITS));
            }
            ["kept", digits] => {
                let value = |digit: u8| char::from(digit).to_digit(16).expect("a digit") as u8;
                let bytes = digits.as_bytes().chunks(2).map(|pair| value(pair[0]) << 4 | value(pair[1]));
                EXPECTED.lock().expect("a panic ends the process").extend(bytes);
            }
            _ => panic!("unknown line `{line}`"),
        }
    }
}

/// Prints `text` as a measuring process on the tuner's own machine would, which also tells how it was delayed.
pub(crate) fn reply(text: &str) {
    let escaped = text.replace('\\', r"\\").replace('"', r#"\""#).replace(char::is_control, " ");
    print(&format!("\n{REPLY}[{{\"Ok\": \"{escaped}\"}}, 0]\n"));
}

fn print(text: &str) {
    if stdout().write_all(text.as_bytes()).and_then(|()| stdout().flush()).is_err() {
        exit(1);
    }
}

pub(crate) fn is_running() -> bool {
    HARNESS.get().is_some()
}

/// The expected results that the tuner has sent.
pub(crate) fn take_kept() -> Option<Vec<u8>> {
    let bytes = core::mem::take(&mut *EXPECTED.lock().expect("a panic ends the process"));
    if bytes.is_empty() { None } else { Some(bytes) }
}

/// Has the tuner keep the expected results for the next process.
pub(crate) fn keep(bytes: &[u8]) {
    for piece in bytes.chunks(PIECE_BYTES) {
        let nibbles = piece.iter().flat_map(|byte| [byte >> 4, byte & 15]);
        let digits = String::from_iter(nibbles.map(|nibble| char::from(b"0123456789abcdef"[usize::from(nibble)])));
        print(&format!("\n{KEPT}{digits}\n"));
    }
}
