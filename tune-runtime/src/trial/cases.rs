//! Evaluates a case's expressions on a thread of their own.

use std::string::String;
use std::sync::mpsc;
use std::vec::Vec;
use std::{process, thread};

use super::{Given, Kernel, Kind, Role, region};

/// A case may build large arrays on the stack, as a program's main thread could.
const STACK_BYTES: usize = 64 << 20;

/// The reply that `answer` makes of a case's values. With `are_kept`, what they borrow outlives it.
pub(super) fn with_values(
    kernel: &'static Kernel,
    case: i64,
    are_kept: bool,
    answer: impl Fn(Vec<Given>) -> String,
) -> String {
    answer(if are_kept { given(kernel, case) } else { evaluate(kernel, case, false) })
}

/// The values are the same each time, as each thread sees the same seeded numbers.
///
/// A case may give a view of a temporary. So with `keeps_borrowed`, the thread that holds it stays for good.
fn evaluate(kernel: &'static Kernel, case: i64, keeps_borrowed: bool) -> Vec<Given> {
    let (sender, receiver) = mpsc::channel();
    let hand = move |given: Vec<Given>| {
        let stays =
            kernel.must_stay || (keeps_borrowed && given.iter().any(|given| matches!(given, Given::Borrowed(_))));
        sender.send(given).expect("the harness waits");
        if stays {
            loop {
                thread::park();
            }
        }
    };
    let thread = thread::Builder::new().name("case".into()).stack_size(STACK_BYTES);
    let thread = thread.spawn(move || region::evaluate(kernel, case, &hand)).expect("a thread starts");
    // The case has panicked, and said why.
    let given = receiver.recv().unwrap_or_else(|_| process::abort());
    if !keeps_borrowed && !kernel.must_stay {
        thread.join().expect("the case's values are dropped");
    }
    given
}

/// A case's values, for a problem.
fn given(kernel: &'static Kernel, case: i64) -> Vec<Given> {
    let mut all = evaluate(kernel, case, true);
    let is_nudged = |(kind, given): (&Kind, &Given)| match (kind, given) {
        (Kind::Slice { leaves, is_written: false, .. }, Given::Borrowed(_)) => {
            leaves.iter().any(|leaf| leaf.element.is_float() && leaf.role == Role::Read)
        }
        _ => false,
    };
    if kernel.exact || !kernel.arguments.iter().zip(&all).any(is_nudged) {
        return all;
    }
    // Nudging a constant would fault. Only a constant has the same address when the case is evaluated again.
    for ((kind, first), second) in kernel.arguments.iter().zip(&mut all).zip(evaluate(kernel, case, false)) {
        if let (true, &Given::Borrowed(slice), Given::Borrowed(again)) = (is_nudged((kind, first)), &*first, second)
            && slice == again
        {
            *first = Given::Constant(slice);
        }
    }
    all
}
