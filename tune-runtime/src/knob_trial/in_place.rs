//! Runs cases without threads, as WebAssembly must. One is open at a time, and it reads the program's input itself.

use core::cell::Cell;
use std::boxed::Box;
use std::rc::Rc;
use std::string::String;

use super::request::{CaseRequest, Link, Request};
use super::{Input, Session};
use crate::program;

/// Holds the request that has ended the case by opening another.
type Next = Rc<Cell<Option<CaseRequest>>>;

fn next_request() -> CaseRequest {
    loop {
        let (text, variant) = program::next_request();
        match CaseRequest::start(&text, variant.unwrap_or(usize::MAX)) {
            Some(request) => return request,
            None => program::reply("ok "),
        }
    }
}

impl Link for Next {
    fn receive(&self) -> Option<Request> {
        match next_request() {
            opening @ CaseRequest { request: Request::Open { .. }, .. } => {
                self.set(Some(opening));
                None
            }
            other => Some(other.request),
        }
    }

    fn send(&self, reply: String) {
        program::reply(&reply);
    }
}

/// Answers all later requests too, and so never returns.
pub(super) fn answer(cases: &[fn(&mut Session)], mut opening: CaseRequest) -> String {
    let next = Next::default();
    loop {
        crate::inputs::restart();
        cases[opening.case](&mut Session::new(Box::new(next.clone()), Input::named(&opening.input)));
        opening = next.take().unwrap_or_else(next_request);
    }
}
