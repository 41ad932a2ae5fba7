//! The harness inside a copy of the user's crate: it checks and times the variants of a knob kernel.
//!
//! Results may borrow from inputs, and neither need be `Send`. So each case is one generated function, which keeps
//! them as local variables on a thread of its own and asks its [`Session`] what to do next.

pub mod abilities;
mod extend;
mod fill;
mod input;
mod judge;
pub mod notes;
mod session;

use std::collections::BTreeMap;
use std::io::Write;
use std::string::String;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::JoinHandle;
use std::vec::Vec;
use std::{format, thread};

pub use input::{Input, steer_draws};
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
    thread: JoinHandle<()>,
    is_stress: bool,
}

impl Opened {
    fn new(run: fn(&mut Session), case: usize, input: Input, stack: usize) -> Self {
        let ((requests, incoming), (outgoing, replies), is_stress) = (channel(), channel(), input.is_stress());
        let builder = thread::Builder::new().name(format!("case {}", case + 1)).stack_size(stack);
        let thread = builder.spawn(move || run(&mut Session::new(incoming, outgoing, input))).expect("a thread starts");
        Self { requests, replies, thread, is_stress }
    }

    fn close(self) {
        drop(self.requests);
        self.thread.join().expect("a panic ends the process");
    }
}

/// Answers one request of the measuring process with `ok` and words, or `wrong` or `unfit` and a reason.
///
/// | Request | Answer |
/// |---|---|
/// | `start` | Nothing, once the library is loaded |
/// | `open CASE INPUT STACK` | The default's seconds, each measure, `/`, and each [`Argument`](crate::stress::Argument) |
/// | `check CASE INPUT` | Seconds of one call of the variant, if its results are the default's |
/// | `time CASE INPUT SECONDS` | Seconds for each call of the variant, over at least `SECONDS` |
///
/// `INPUT` is the name of an [`Input`]. Stress inputs are many and large, so opening one closes the one before.
fn answer(cases: &[fn(&mut Session)], request: &str, variant: usize) -> String {
    static OPENED: Mutex<BTreeMap<(usize, String), Opened>> = Mutex::new(BTreeMap::new());
    let [verb, case, input, last] = request.split(' ').collect::<Vec<_>>()[..] else { return "ok ".into() };
    let mut opened = OPENED.lock().expect("a panic ends the process");
    let (case, last) = (case.parse().expect("a number"), last.parse::<f64>().expect("a number"));
    let key = (case, String::from(input));
    SELECTED.store(if verb == "open" { usize::MAX } else { variant }, Relaxed);
    notes::clear();
    if verb == "open" {
        let input = Input::named(input);
        let earlier = opened.iter().find(|(_, open)| open.is_stress && input.is_stress()).map(|(key, _)| key.clone());
        earlier.and_then(|key| opened.remove(&key)).into_iter().for_each(Opened::close);
        opened.insert(key.clone(), Opened::new(cases[case], case, input, last as usize));
    } else {
        let request = if verb == "check" { Request::Check } else { Request::Time(last) };
        opened[&key].requests.send(request).expect("the case is open");
    }
    let reply = opened[&key].replies.recv().expect("every request is answered");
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
