//! What the interpreter is given, and what comes of it.

use std::collections::BTreeMap;

use super::number::Number;
use crate::Sizes;
use crate::ir::{ArrayId, ParameterId};

/// The arguments of one call. Each number is cast to the type that it has there.
pub struct Call<'a> {
    pub sizes: &'a Sizes,
    /// Gives the parameters that are no sizes.
    pub number: &'a dyn Fn(ParameterId) -> Number,
    pub element: &'a dyn Fn(ArrayId, i64) -> Number,
    /// Whether a multiply-add rounds its product, so that fusing one changes nothing.
    pub rounds_products: bool,
}

/// All that the caller sees.
#[derive(Debug, PartialEq)]
pub struct Effects {
    /// The elements of arguments that have new values.
    pub changes: BTreeMap<(ArrayId, i64), Number>,
    /// The numbers of each of [`results`](crate::ir::Function::results) that it is sure to set.
    pub results: Vec<Vec<Number>>,
}

#[derive(Debug, PartialEq)]
pub enum Stop {
    /// The entry check leaves the call to the body as written.
    Refused,
    /// Generated code would have undefined behaviour.
    Fault(String),
}
