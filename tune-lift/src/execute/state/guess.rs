//! What is guessed of a loop from trying one turn: how its values move, and when it ends.

use std::collections::BTreeMap;

use tune_loops::Scalar;
use tune_loops::expr::Expr;
use tune_loops::ir::ParameterId;
use tune_loops::poly::{Poly, Symbol};

use super::value::Value;
use crate::execute::polynomials::BIAS;

/// Memory on the stack that a loop changes.
#[derive(Clone)]
pub struct CarriedCell {
    pub site: usize,
    pub offset: i64,
    pub bytes: i64,
    pub ty: Option<Scalar>,
}

#[derive(Clone, PartialEq)]
pub enum Motion {
    Steady,
    /// It has this value from the second turn on, as a flag for the first does.
    Settles(Expr),
    /// It moves by `step` in each turn, and in the first by `jump` more.
    Linear {
        step: Poly,
        jump: Poly,
    },
    /// A pointer that goes on to other memory. See `exchanges`.
    Exchanged,
    /// It becomes a variable.
    Data,
    /// It is an obstacle if it is used.
    Lost(String),
}

/// A number or a pointer that one turn hands to the next.
#[derive(Clone)]
pub struct CarriedValue {
    /// Which phi it is in, counting cells after phis.
    pub slot: usize,
    pub offset: i64,
    pub bytes: i64,
    pub ty: Scalar,
    pub first: Value,
    pub motion: Motion,
}

/// What is taken from the symbol of `one`. Flags and pointers have no bias, so that tests of them stay simple.
pub fn bias(one: &CarriedValue) -> i64 {
    if one.bytes < 4 || matches!(one.first, Value::Pointer(_)) { 0 } else { BIAS }
}

/// A branch out of a loop, as one turn met it.
pub struct ExitTest {
    pub block: usize,
    /// Where the loop goes on.
    pub stays: Expr,
    pub is_in_every_turn: bool,
    /// How much the turn had done by then.
    pub work: usize,
}

/// One turn on unknowns, in which each of `carried` goes from its symbol to its `next` value.
pub struct TriedTurn<'a> {
    pub carried: &'a [CarriedValue],
    pub symbols: &'a [Symbol],
    pub next: &'a [Value],
    pub tests: &'a [ExitTest],
}

pub struct LoopGuess {
    pub carried: Vec<CarriedValue>,
    /// The loop goes on while none is negative. Each falls with [`TURN`]. There are none if it cannot be counted.
    pub limits: Vec<Poly>,
    /// The blocks that test the limits.
    pub counted: Vec<usize>,
    /// Whether its one test comes after its work, as in `do … while`.
    pub tests_last: bool,
    /// If it goes through several dimensions, how. Its counters are then marked as steady, and `limits` are the outermost's.
    pub odometer: Option<Odometer>,
}

/// How one loop goes through several dimensions, or levels. They count from the innermost.
#[derive(Clone)]
pub struct Odometer {
    /// The extent of each level. That of the outermost, which the loop's limit ends, is added once the loop is counted.
    pub extents: Vec<Poly>,
    /// For each level, the step of each carried value that counts, by its position.
    pub steps: Vec<BTreeMap<usize, Poly>>,
    /// Whether a row's first turn finds the counters past the end of the row before, and wraps them. There are two levels then.
    pub wraps_late: bool,
    /// Each size that is taken to equal another, as those of two zipped iterators are.
    pub equal_sizes: BTreeMap<ParameterId, ParameterId>,
}
