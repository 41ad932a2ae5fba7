//! Evaluates a case's expressions without a thread, as WebAssembly must.

use std::string::String;
use std::vec::Vec;

use super::{Given, Kernel, region};
use crate::program;

/// Sends the reply that `answer` makes of a case's values.
///
/// Those may borrow from the case's temporaries. So it does not return, and answers all later requests from there.
pub(super) fn with_values(
    kernel: &'static Kernel,
    case: i64,
    _: bool,
    answer: impl Fn(Vec<Given>) -> String,
) -> String {
    crate::inputs::restart();
    region::evaluate(kernel, case, &|given| {
        program::reply(&answer(given));
        program::answer_all()
    });
    unreachable!("every case hands its values on")
}
