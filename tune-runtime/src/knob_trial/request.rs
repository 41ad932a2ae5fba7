//! The requests of the measuring process, which are answered with `ok` and words, or `wrong` or `unfit` and a reason.
//!
//! | Request | Answer |
//! |---|---|
//! | `start` | Nothing, once the library is loaded |
//! | `open CASE INPUT STACK` | The default's seconds, each measure, `/`, and each [`Argument`](crate::stress::Argument) |
//! | `check CASE INPUT` | Seconds of one call of the variant, if its results are the default's |
//! | `time CASE INPUT SECONDS` | Seconds for each call of the variant, over at least `SECONDS` |
//!
//! `INPUT` is the name of an [`Input`](super::Input).

use std::string::String;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::vec::Vec;

use super::notes;

static SELECTED: AtomicUsize = AtomicUsize::new(usize::MAX);

/// The number of the variant that calls of the kernel run. Any other number means the default.
#[inline(always)]
pub fn selected() -> usize {
    SELECTED.load(Relaxed)
}

pub(super) enum Request {
    Open {
        #[cfg_attr(target_family = "wasm", expect(dead_code, reason = "there a case runs on the program's own stack"))]
        stack: usize,
    },
    Check,
    /// For at least these seconds.
    Time(f64),
}

pub(super) struct CaseRequest {
    pub case: usize,
    pub input: String,
    pub request: Request,
}

/// How an open case gets its requests and sends its replies.
pub(super) trait Link {
    /// `None` ends the case.
    fn receive(&self) -> Option<Request>;
    fn send(&self, reply: String);
}

impl CaseRequest {
    /// Reads `text`, and selects the variant that is to run. `None` if it concerns no case.
    pub fn start(text: &str, variant: usize) -> Option<Self> {
        let [verb, case, input, last] = text.split(' ').collect::<Vec<_>>()[..] else { return None };
        let last = last.parse::<f64>().expect("a number");
        SELECTED.store(if verb == "open" { usize::MAX } else { variant }, Relaxed);
        notes::clear();
        let request = match verb {
            "open" => Request::Open { stack: last as usize },
            "check" => Request::Check,
            _ => Request::Time(last),
        };
        Some(Self { case: case.parse().expect("a number"), input: input.into(), request })
    }
}
