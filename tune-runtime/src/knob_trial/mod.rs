//! The harness inside a copy of the user's crate: it checks and times the variants of a knob kernel.
//!
//! Results may borrow from inputs, and neither need be `Send`. So each case is one generated function, which keeps
//! them as local variables and asks its [`Session`] what to do next.

pub mod abilities;
mod extend;
mod fill;
#[cfg(target_family = "wasm")]
mod in_place;
mod input;
mod judge;
pub mod notes;
mod request;
mod session;
#[cfg(not(target_family = "wasm"))]
mod threads;

use std::string::String;
use std::sync::Mutex;

#[cfg(target_family = "wasm")]
use in_place as cases;
pub use input::{Input, steer_draws};
pub use judge::{Judge, Tolerance};
use request::CaseRequest;
pub use request::selected;
pub use session::Session;
#[cfg(not(target_family = "wasm"))]
use threads as cases;

fn answer(cases: &[fn(&mut Session)], request: &str, variant: usize) -> String {
    CaseRequest::start(request, variant).map_or("ok ".into(), |request| cases::answer(cases, request))
}

/// The body of the library's exported function: `answer` between raw bytes.
///
/// # Safety
/// `request` points to `length` bytes of text. The reply lives until the next call.
pub unsafe fn serve(
    cases: &[fn(&mut Session)],
    request: *const u8,
    length: &mut usize,
    variant: Option<&usize>,
) -> *const u8 {
    static REPLY: Mutex<String> = Mutex::new(String::new());
    // SAFETY: passed on to the caller.
    let request = unsafe { str::from_utf8_unchecked(core::slice::from_raw_parts(request, *length)) };
    let mut reply = REPLY.lock().expect("a panic ends the process");
    *reply = match variant.copied().unwrap_or(usize::MAX) {
        #[cfg(feature = "gpu")]
        number if crate::gpu_trial::is_on() => crate::gpu_trial::around(request, |rest, _| answer(cases, rest, number)),
        number => answer(cases, request, number),
    };
    *length = reply.len();
    reply.as_ptr()
}
