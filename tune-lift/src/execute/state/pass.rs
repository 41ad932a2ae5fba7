//! One pass over a function: what it is given, what it has written down, and what it has learnt.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use tune_loops::expr::{Expr, MAX_DEPTH, Op};
use tune_loops::ir::{ArrayId, Axis, Obstacle, ParameterId, Position, Statement};
use tune_loops::poly::Poly;
use tune_loops::{Calls, Scalar, ir};
use tune_syntax::loops::Probe;

use super::guess::CarriedCell;
use super::loops::{Cursor, LateWrap, OpenLoop, Step};
use super::memory::{Allocation, ArrayRange, Object};
use super::path::PathState;
use super::value::Value;
use crate::execute::reasons::Lifted;
use crate::flow::{Excluded, Flow};
use crate::layout::{Layout, Layouts};
use crate::llvm::{Function, Module};

/// The limit on the work of all passes together.
pub const MAX_STEPS: usize = 1_000_000;

/// How a function is lifted. Each approach is tried only if those before it fail, since it makes worse loops
/// of what they can lift.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Approach {
    Plain,
    /// Loops carry the numbers behind the references that they pick; see `referents`.
    CarryReferents,
    /// Makes constants of the elements of a short array, such as the offsets of a stencil.
    UnrollShortLoops,
    /// Short loops are unrolled, and other crates' arrays are assumed to have a usual layout; see `strides`.
    AssumeLayouts,
}

/// The ways in which data may steer the loops.
#[derive(Clone, Copy, Default)]
pub struct Steering {
    /// An early return that inputs decide is an exit from its loop, rather than a check beforehand.
    pub searches: bool,
    /// What the loops compute may be an index, or end a loop that cannot be counted.
    pub feedback: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ArrayOrder {
    /// A block of a larger row-major array.
    Padded,
    ColumnMajor,
    /// No axis has neighbouring elements.
    Stepped,
}

/// By their names, the arrays that are not taken for contiguous and row-major.
pub type ArrayOrders = BTreeMap<String, ArrayOrder>;

/// What all passes of one attempt work on.
#[derive(Clone, Copy)]
pub struct PassInputs<'a> {
    pub module: &'a Module<'a>,
    pub layouts: &'a Layouts<'a>,
    pub code: &'a Function<'a>,
    pub flow: &'a Flow,
    pub probe: &'a Probe,
    pub calls: Calls,
    pub approach: Approach,
    pub orders: &'a ArrayOrders,
    /// What the attempt allows, and what any attempt has had a use for.
    pub allowed: Steering,
    pub wanted: &'a Cell<Steering>,
}

/// What one pass hands to the next.
#[derive(Clone, Default, PartialEq)]
pub struct LearntFacts {
    /// The blocks that cannot be lifted.
    pub unknown: BTreeMap<usize, Obstacle>,
    /// By name, the parameters that are written, and those that bounds or indices are computed from.
    pub written: BTreeSet<String>,
    pub sizes: BTreeSet<String>,
    /// The slices whose rows are copied.
    pub copied: BTreeSet<String>,
    /// The part of each allocation that is an array, by the instruction that makes it.
    pub array_ranges: BTreeMap<usize, ArrayRange>,
    /// The type of each integer that a loop carries, by its header and its position there.
    pub carried_types: BTreeMap<(usize, usize), Scalar>,
    /// The loops that have to put back what they swap, since it is used under its old name.
    pub restoring: BTreeSet<usize>,
    /// The loops that can be neither counted nor unrolled.
    pub endless: BTreeSet<usize>,
    /// The step of each integer that a loop carries as data, or `None` if it is no cursor.
    pub steps: BTreeMap<(usize, usize), Option<Step>>,
}

pub struct LiftingPass<'a> {
    pub module: &'a Module<'a>,
    pub layouts: &'a Layouts<'a>,
    pub code: &'a Function<'a>,
    pub flow: &'a Flow,
    pub probe: &'a Probe,
    pub calls: Calls,
    pub approach: Approach,
    pub orders: &'a ArrayOrders,
    pub allowed: Steering,
    pub wanted: &'a Cell<Steering>,
    pub excluded: Vec<Option<Excluded>>,
    /// What the pass started with, and what it knows by now.
    pub first_learnt: LearntFacts,
    pub learnt: LearntFacts,
    pub function: ir::Function,
    /// The statements of the innermost open loop.
    pub block: Vec<Statement>,
    /// The open loops that become loops of the function, and all open ones.
    pub axes: Vec<Axis>,
    pub loops: Vec<OpenLoop>,
    pub late_wraps: Vec<LateWrap>,
    /// What holds, and what the stack holds, at the instruction at hand.
    pub state: PathState,
    /// The block and the location of that instruction.
    pub at: (usize, Option<u32>),
    pub values: Vec<Option<Value>>,
    pub objects: Vec<Object>,
    /// The type of each slice's elements and whether they may be written, by its parameter.
    pub elements: BTreeMap<ParameterId, (Rc<Layout>, bool)>,
    /// By name, how many sizes the arrays in the arguments hold that are read one by one, as strides are.
    pub header_lengths: BTreeMap<String, i64>,
    pub allocations: Vec<Allocation>,
    /// The size of each `alloca`.
    pub stack_bytes: BTreeMap<usize, i64>,
    pub carried_cells: BTreeMap<usize, Vec<CarriedCell>>,
    /// The variable of each finished loop, with its first value and the conditions without which it keeps that.
    pub carried_variables: HashMap<Expr, (Expr, Vec<Expr>)>,
    pub cursors: BTreeMap<ArrayId, Cursor>,
    /// The expressions that symbols stand for while a loop is only tried: each as unsigned, and as it was met.
    pub opaque: Vec<(Expr, Expr)>,
    /// The polynomials of the open loops' bounds, so that each use of a bound gets the same one.
    pub bounds: HashMap<Expr, Poly>,
    /// The loads that are in bounds wherever they are computed.
    pub safe_loads: BTreeSet<Expr>,
    /// The tests of whether arithmetic on data overflows.
    pub overflow_flags: Vec<Expr>,
    /// The offsets of the raw pointers in the result, which are delivered after the memory that they point to.
    pub raw_results: Vec<i64>,
    pub unknowns: usize,
    /// The unknowns that stand for elements of arrays.
    pub unknown_elements: BTreeSet<Poly>,
    /// Counts accesses to arrays, and loops.
    pub work: usize,
    pub steps: usize,
    pub has_marker: bool,
    pub has_looped: bool,
}

impl<'a> LiftingPass<'a> {
    pub fn new(
        PassInputs { module, layouts, code, flow, probe, calls, approach, orders, allowed, wanted }: PassInputs<'a>,
        learnt: LearntFacts,
        steps: usize,
    ) -> Self {
        Self {
            module,
            layouts,
            code,
            flow,
            probe,
            calls,
            approach,
            orders,
            allowed,
            wanted,
            excluded: flow.exclude(code, &learnt.unknown),
            first_learnt: learnt.clone(),
            learnt,
            function: ir::Function::default(),
            block: Vec::new(),
            axes: Vec::new(),
            loops: Vec::new(),
            late_wraps: Vec::new(),
            state: PathState::default(),
            at: (0, None),
            values: vec![None; code.values],
            objects: Vec::new(),
            elements: BTreeMap::new(),
            header_lengths: BTreeMap::new(),
            allocations: Vec::new(),
            stack_bytes: BTreeMap::new(),
            carried_cells: BTreeMap::new(),
            carried_variables: HashMap::new(),
            cursors: BTreeMap::new(),
            opaque: Vec::new(),
            bounds: HashMap::new(),
            safe_loads: BTreeSet::new(),
            overflow_flags: Vec::new(),
            raw_results: Vec::new(),
            unknowns: 0,
            unknown_elements: BTreeSet::new(),
            work: 0,
            steps,
            has_marker: false,
            has_looped: false,
        }
    }

    pub fn position(&self) -> Option<Position> {
        self.module.own_position(self.at.1)
    }

    /// Whether calls with empty loops or slices, and those that return early, may be refused.
    pub fn serves_only_usual_calls(&self) -> bool {
        matches!(self.calls, Calls::Usual | Calls::UsualOnGpu)
    }

    /// Whether the attempt allows [`Steering::feedback`], for which there is a use.
    pub fn asks_for_feedback(&self) -> bool {
        self.wanted.set(Steering { feedback: true, ..self.wanted.get() });
        self.allowed.feedback
    }

    /// Whether a library wrote the instruction at hand.
    pub fn is_in_library(&self) -> bool {
        self.module.positions(self.at.1).first().is_none_or(Option::is_none)
    }

    pub fn count_step(&mut self) -> Lifted<()> {
        self.steps += 1;
        if self.steps > MAX_STEPS {
            return Err(format!("following it passes the limit of {MAX_STEPS} steps; split it"));
        }
        Ok(())
    }

    pub fn make(&mut self, op: Op, operands: &[Expr], ty: Scalar) -> Expr {
        self.function.exprs.make(op, operands, ty)
    }

    pub fn type_of(&self, expr: Expr) -> Scalar {
        self.function.exprs[expr].ty
    }

    /// Later passes recurse over operands, so depth is limited.
    pub fn checked_depth(&self, expr: Expr) -> Lifted<Expr> {
        if self.function.exprs[expr].depth > MAX_DEPTH {
            return Err(format!("a value passes the limit of {MAX_DEPTH} chained operations; use a loop"));
        }
        Ok(expr)
    }
}
