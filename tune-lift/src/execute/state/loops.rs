//! The loops around the instruction at hand.

use tune_loops::expr::Expr;
use tune_loops::ir::{ArrayId, Axis, AxisId, Statement};
use tune_loops::poly::Poly;

use super::guess::ExitTest;
use super::path::{Edge, PathState, Stack};
use super::value::{Base, Value};

pub struct OpenLoop {
    pub header: usize,
    pub mode: LoopMode,
    /// The arrays of the values that it carries as data.
    pub variables: Vec<ArrayId>,
}

impl OpenLoop {
    pub fn new(header: usize, mode: LoopMode) -> Self {
        Self { header, mode, variables: Vec::new() }
    }
}

pub enum LoopMode {
    /// One turn on unknowns, which are those from `first` on.
    Try {
        first: usize,
        tests: Vec<ExitTest>,
        conditions: usize,
    },
    Running(Box<RunningLoop>),
    /// The last `head`. By the block `last` it leaves, since `ended` is true.
    Finish {
        last: usize,
        ended: Expr,
    },
    /// One turn, as code without a loop.
    Unrolled,
}

/// A loop whose body is being written down.
pub struct RunningLoop {
    pub axis: Axis,
    /// The guess's limits in the turn at hand.
    pub limits: Vec<Poly>,
    pub counted: Vec<usize>,
    pub tests_last: bool,
    pub entry: PathState,
    /// The arrays before this one were made before the loop.
    pub first_array: ArrayId,
    pub homes: HomeBuffers,
    /// Whether it makes a vector longer that was made before it.
    pub grows_vector: bool,
    /// How many conditions lead to the start of a turn.
    pub conditions: usize,
    /// The statements so far of the block in which the loop stands.
    pub outer_block: Vec<Statement>,
    /// What has to be declared before the loop.
    pub preamble: Vec<Statement>,
    /// Each `break`, with the flag that says afterwards whether it was taken.
    pub breaks: Vec<(Expr, Edge)>,
    /// If it tests last, where it leaves and by which edge.
    pub end: Option<(Expr, Edge)>,
}

/// The memory whose contents a running loop moves.
#[derive(Clone, Default)]
pub struct HomeBuffers {
    pub bases: Vec<Base>,
    /// The heap allocations among them that lasted until the loop.
    pub lasting: Vec<usize>,
    /// If the contents are put back afterwards, the values and the stack from before they were stale.
    pub restored: Option<(Vec<Option<Value>>, Stack)>,
}

impl HomeBuffers {
    pub fn contains(&self, base: &Base) -> bool {
        self.bases.contains(base)
    }

    /// Whether nothing outside the loop will look for the old contents of `base`.
    pub fn owns(&self, base: &Base) -> bool {
        self.restored.is_none() && self.contains(base)
    }
}

/// The wrap of a running loop whose odometer has `wraps_late`.
#[derive(Clone, Copy)]
pub struct LateWrap {
    /// True in the first turn of each row but the first.
    pub is_due: Expr,
    pub column: AxisId,
}

/// How far an integer may fall and rise. Neither is negative.
#[derive(Clone, Default, PartialEq)]
pub struct Step {
    pub fall: Poly,
    pub rise: Poly,
}

/// A variable of a loop that moves one way, by a bounded step in each turn.
#[derive(Clone)]
pub struct Cursor {
    pub first: Expr,
    pub step: Step,
    /// The most turns that have moved it by now.
    pub turns: Poly,
}
