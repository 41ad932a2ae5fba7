//! What is known where a point of the body is reached.

use std::collections::BTreeMap;

use tune_loops::expr::Expr;
use tune_loops::ir::ArrayId;
use tune_loops::poly::Poly;

use super::value::{Part, Value};

#[derive(Clone, Default)]
pub struct PathState {
    /// The branches that lead here, the outermost first.
    pub conditions: Vec<Expr>,
    /// The least value of polynomials that have no constant term, from branches, loops and the entry check.
    pub least: BTreeMap<Poly, i64>,
    pub stack: Stack,
    /// The integers whose `Bind` is in scope: bounded ones as their values, and those that follow a cursor.
    pub indices: BTreeMap<Expr, Poly>,
    pub cursors: BTreeMap<Expr, BoundCursor>,
}

/// An integer as an expression that never changes, plus or minus the symbol of a `Bind`.
#[derive(Clone, PartialEq)]
pub struct BoundCursor {
    pub start: Expr,
    pub moved: Poly,
    /// The greatest value of that symbol.
    pub greatest: Poly,
}

impl PathState {
    /// Notes that `margin` is not negative.
    pub fn learn(&mut self, margin: &Poly) {
        let least = self.least.entry(margin + -margin.constant_term()).or_insert(i64::MIN);
        *least = (*least).max(-margin.constant_term());
    }

    /// Whether `margin` was learnt, or a smaller one that differs only by a constant.
    pub fn implies(&self, margin: &Poly) -> bool {
        self.least.get(&(margin + -margin.constant_term())).is_some_and(|least| *least >= -margin.constant_term())
    }
}

/// What the live `alloca`s hold. Each is known by the number of its result.
#[derive(Clone, Default)]
pub struct Stack {
    /// By `alloca` and offset. What is missing is undefined.
    pub cells: BTreeMap<(usize, i64), Part>,
    pub arrays: BTreeMap<usize, ArrayId>,
}

/// A way from one block to another.
#[derive(Clone)]
pub struct Edge {
    pub target: usize,
    pub state: PathState,
    /// For the target's phis.
    pub values: Vec<Value>,
}

/// One way out of a block, with where it is taken.
pub type Arm = (Expr, usize);
