//! Keeps each open case on a thread of its own.

use std::boxed::Box;
use std::collections::BTreeMap;
use std::string::String;
use std::sync::Mutex;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::JoinHandle;
use std::{format, thread};

use super::request::{CaseRequest, Link, Request};
use super::{Input, Session};

struct Opened {
    requests: Sender<Request>,
    replies: Receiver<String>,
    thread: JoinHandle<()>,
    is_stress: bool,
}

impl Link for (Receiver<Request>, Sender<String>) {
    fn receive(&self) -> Option<Request> {
        self.0.recv().ok()
    }

    fn send(&self, reply: String) {
        self.1.send(reply).expect("the tuner waits for a reply");
    }
}

impl Opened {
    fn new(run: fn(&mut Session), case: usize, input: Input, stack: usize) -> Self {
        let ((requests, incoming), (outgoing, replies), is_stress) = (channel(), channel(), input.is_stress());
        let builder = thread::Builder::new().name(format!("case {}", case + 1)).stack_size(stack);
        let thread = builder.spawn(move || run(&mut Session::new(Box::new((incoming, outgoing)), input)));
        Self { requests, replies, thread: thread.expect("a thread starts"), is_stress }
    }

    fn close(self) {
        drop(self.requests);
        self.thread.join().expect("a panic ends the process");
    }
}

/// Stress inputs are many and large, so opening one closes the one before.
pub(super) fn answer(cases: &[fn(&mut Session)], CaseRequest { case, input, request }: CaseRequest) -> String {
    static OPENED: Mutex<BTreeMap<(usize, String), Opened>> = Mutex::new(BTreeMap::new());
    let (mut opened, key) = (OPENED.lock().expect("a panic ends the process"), (case, input));
    if let Request::Open { stack } = request {
        let input = Input::named(&key.1);
        let earlier = opened.iter().find(|(_, open)| open.is_stress && input.is_stress()).map(|(key, _)| key.clone());
        earlier.and_then(|key| opened.remove(&key)).into_iter().for_each(Opened::close);
        opened.insert(key.clone(), Opened::new(cases[case], case, input, stack));
    } else {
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
    let _ = std::io::Write::flush(&mut std::io::stdout());
    // SAFETY: null means all of C's streams.
    unsafe { fflush(core::ptr::null_mut()) };
}
