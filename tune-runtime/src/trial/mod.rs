//! The harness inside a kernel's trial library: it makes inputs, checks variants and times them.
//!
//! It lives here because the process that loads the library is an unoptimised build script.

mod buffer;
#[cfg_attr(target_family = "wasm", path = "cases_in_place.rs")]
mod cases;
mod compare;
#[cfg(feature = "gpu")]
mod gpu;
mod interface;
mod memory;
#[cfg(not(feature = "rayon"))]
pub(crate) mod pool;
mod prepared;
mod problem;
pub mod recorded;
mod region;
mod session;
mod slice;
mod stream;

use std::sync::Mutex;
use std::vec;
use std::vec::Vec;

pub use self::interface::{Argument, Element, Entry, Fill, Given, Kernel, Kind, Leaf, Role, Seen, array, leak, place};
pub use self::memory::Capped;
pub use self::region::{Reached, reach, run_to_region, takes_any_sizes};
pub use self::session::answer;

/// The body of a library's exported function: [`answer`] between raw bytes.
///
/// # Safety
/// As for [`answer`], and `request` points to `length` bytes of text. The reply lives until the next call.
pub unsafe fn serve(
    kernel: &'static Kernel,
    request: *const u8,
    length: &mut usize,
    entry: Option<Entry>,
) -> *const u8 {
    static REPLY: Mutex<Vec<u8>> = Mutex::new(vec![]);
    // SAFETY: passed on to the caller.
    let text = match unsafe { str::from_utf8_unchecked(core::slice::from_raw_parts(request, *length)) } {
        #[cfg(feature = "gpu")]
        request if crate::gpu_trial::is_on() => unsafe { gpu::answer(kernel, request) },
        request => unsafe { answer(kernel, request, entry) },
    };
    let mut reply = REPLY.lock().expect("a panic ends the process");
    *reply = text.into_bytes();
    *length = reply.len();
    reply.as_ptr()
}
