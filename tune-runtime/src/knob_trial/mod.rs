//! The harness inside a copy of the user's crate: it checks and times the variants of a knob kernel.
//!
//! Results may borrow from inputs, and neither need be `Send`. So each case is one generated function, which keeps
//! them as local variables on a thread of its own and asks its [`Session`] what to do next.

pub mod abilities;
mod judge;
mod session;

use std::collections::BTreeMap;
use std::io::Write;
use std::string::String;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::{format, thread};

pub use judge::{Judge, Tolerance};
use session::Request;
pub use session::Session;

static SELECTED: AtomicUsize = AtomicUsize::new(usize::MAX);

/// The number of the variant that calls of the kernel run. Any other number means the default.
#[inline(always)]
pub fn selected() -> usize {
    SELECTED.load(Relaxed)
}

struct Opened {
    requests: Sender<Request>,
    replies: Receiver<String>,
}

/// Answers one request of the measuring process with `ok` and words, or `wrong` and a reason.
///
/// | Request | Answer |
/// |---|---|
/// | `open CASE CUT STACK` | The default's seconds, then each size. Slices lose their last `CUT` elements |
/// | `check CASE CUT` | Seconds of one call of the variant, if its results are the default's |
/// | `time CASE CUT SECONDS` | Seconds for each call of the variant, over at least `SECONDS` |
fn answer(cases: &[fn(&mut Session)], request: &str, variant: usize) -> String {
    static OPENED: Mutex<BTreeMap<(usize, usize), Opened>> = Mutex::new(BTreeMap::new());
    let mut opened = OPENED.lock().expect("a panic ends the process");
    let mut words = request.split(' ');
    let verb = words.next().unwrap_or_default();
    let mut number = || words.next().and_then(|word| word.parse::<f64>().ok()).expect("a number");
    let (case, cut) = (number() as usize, number() as usize);
    SELECTED.store(if verb == "open" { usize::MAX } else { variant }, Relaxed);
    if verb == "open" {
        let ((requests, incoming), (outgoing, replies), run) = (channel(), channel(), cases[case]);
        let builder = thread::Builder::new().name(format!("case {}", case + 1)).stack_size(number() as usize);
        builder.spawn(move || run(&mut Session::new(incoming, outgoing, cut))).expect("a thread starts");
        opened.insert((case, cut), Opened { requests, replies });
    } else {
        let request = if verb == "check" { Request::Check } else { Request::Time(number()) };
        opened[&(case, cut)].requests.send(request).expect("the case is open");
    }
    let reply = opened[&(case, cut)].replies.recv().expect("every request is answered");
    flush();
    reply
}

/// Makes whatever the kernel printed arrive before the reply.
fn flush() {
    unsafe extern "C" {
        fn fflush(stream: *mut core::ffi::c_void) -> core::ffi::c_int;
    }
    let _ = std::io::stdout().flush();
    // SAFETY: null means all of C's streams.
    unsafe { fflush(core::ptr::null_mut()) };
}

/// The body of the library's exported function: [`answer`] between raw bytes.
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
