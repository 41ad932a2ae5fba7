//! Runs a function on symbols, and writes down its loops, its assignments and what they need to be true.
//!
//! A pass may learn something that it should have known at its start, such as that a slice is written. Then there is
//! another pass. Both sides of a branch run, each under its condition.

mod affine;
mod calls;
mod conditions;
mod copies;
mod data;
mod exchanges;
mod growth;
mod halves;
mod induction;
mod inputs;
mod locals;
mod loops;
mod memory;
mod names;
mod numbers;
mod odometer;
mod odometer_guess;
mod operators;
mod path;
mod pushes;
mod referents;
mod results;
mod rows;
mod strides;
mod value;
mod walk;
mod wide;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use tune_loops::expr::{Expr, MAX_DEPTH, Op};
use tune_loops::ir::{self, Axis, ParameterId, Position, Statement};
use tune_loops::poly::Poly;
use tune_loops::{Calls, Scalar};
use tune_syntax::loops::Probe;

use self::induction::CarriedCell;
use self::inputs::Object;
use self::locals::{Allocation, Region};
use self::loops::OpenLoop;
use self::odometer::LateWrap;
use self::path::State;
use self::strides::Orders;
use self::value::{Base, Value};
use crate::Obstacle;
use crate::flow::{Excluded, Flow};
use crate::layout::{Layout, Layouts};
use crate::llvm::{Function, Module, Operation, Terminator};

/// Of a kernel with all that it calls written out.
const MAX_INSTRUCTIONS: usize = 20_000;
/// The work of all passes together.
const MAX_STEPS: usize = 1_000_000;
const MAX_PASSES: usize = 24;

/// What stands in the way at the instruction at hand.
type Lifted<T> = Result<T, String>;

/// Each is tried only if those before it fail, since it makes worse loops of what they can lift.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Approach {
    Plain,
    /// See [`referents`].
    CarryReferents,
    /// The elements of a short array, such as the offsets of a stencil, are then constants.
    UnrollShortLoops,
    /// That too, and see [`strides`].
    AssumeLayouts,
}

/// What all passes of one attempt work on.
#[derive(Clone, Copy)]
struct Subject<'a> {
    module: &'a Module<'a>,
    layouts: &'a Layouts<'a>,
    code: &'a Function<'a>,
    flow: &'a Flow,
    probe: &'a Probe,
    calls: Calls,
    approach: Approach,
    orders: &'a Orders,
}

/// What one pass hands to the next.
#[derive(Clone, Default, PartialEq)]
struct Learnt {
    /// The blocks that cannot be lifted.
    unknown: BTreeMap<usize, Obstacle>,
    /// By name, the parameters that are written, and those that bounds or indices are computed from.
    written: BTreeSet<String>,
    sizes: BTreeSet<String>,
    /// The slices whose rows are copied.
    copied: BTreeSet<String>,
    /// The part of each allocation that is an array, by the instruction that makes it.
    regions: BTreeMap<usize, Region>,
    /// The type of each integer that a loop carries, by its header and its position there.
    carried_types: BTreeMap<(usize, usize), Scalar>,
    /// The loops that have to put back what they swap, since it is used under its old name.
    restoring: BTreeSet<usize>,
}

struct Lifter<'a> {
    module: &'a Module<'a>,
    layouts: &'a Layouts<'a>,
    code: &'a Function<'a>,
    flow: &'a Flow,
    probe: &'a Probe,
    calls: Calls,
    approach: Approach,
    orders: &'a Orders,
    excluded: Vec<Option<Excluded>>,
    /// What the pass started with, and what it knows by now.
    first_learnt: Learnt,
    learnt: Learnt,
    function: ir::Function,
    /// The statements of the innermost open loop.
    block: Vec<Statement>,
    /// The open loops that become loops of the function, and all open ones.
    axes: Vec<Axis>,
    loops: Vec<OpenLoop>,
    late_wraps: Vec<LateWrap>,
    /// What holds, and what the stack holds, at the instruction at hand.
    state: State,
    /// The block and the location of that instruction.
    at: (usize, Option<u32>),
    values: Vec<Option<Value>>,
    objects: Vec<Object>,
    /// The type of each slice's elements and whether they may be written, by its parameter.
    elements: BTreeMap<ParameterId, (Rc<Layout>, bool)>,
    /// By name, how many sizes the arrays in the arguments hold that are read one by one, as strides are.
    header_lengths: BTreeMap<String, i64>,
    allocations: Vec<Allocation>,
    /// The size of each `alloca`.
    stack_bytes: BTreeMap<usize, i64>,
    carried_cells: BTreeMap<usize, Vec<CarriedCell>>,
    /// The variable of each finished loop, with its first value and the conditions without which it keeps that.
    carried_variables: HashMap<Expr, (Expr, Vec<Expr>)>,
    /// The expressions that symbols stand for while a loop is only tried: each as unsigned, and as it was met.
    opaque: Vec<(Expr, Expr)>,
    /// The polynomials of the open loops' bounds, so that each use of a bound gets the same one.
    bounds: HashMap<Expr, Poly>,
    /// The loads that are in bounds wherever they are computed.
    safe_loads: BTreeSet<Expr>,
    /// The tests of whether arithmetic on data overflows.
    overflow_flags: Vec<Expr>,
    /// The offsets of the raw pointers in the result, which are delivered after the memory that they point to.
    raw_results: Vec<i64>,
    unknowns: usize,
    /// Counts accesses to arrays, and loops.
    work: usize,
    steps: usize,
    has_marker: bool,
    has_looped: bool,
}

pub fn lift(module: &Module<'_>, layouts: &Layouts<'_>, probe: &Probe, calls: Calls) -> Result<ir::Function, Obstacle> {
    if ![4, 8].contains(&module.pointer_bytes) || !module.is_little_endian {
        return Err(Obstacle::new("loops are tuned only for little-endian targets of 32 or 64 bits"));
    }
    let parse = || {
        let mut code = module.function(&probe.symbol).ok_or_else(|| Obstacle::new("rustc made no code for it"))?;
        module.inline_calls(&mut code, &|function| calls::known(module, function).is_some());
        Ok(code)
    };
    let mut code = parse()?;
    if code.blocks.iter().map(|block| block.instructions.len() + 1).sum::<usize>() > MAX_INSTRUCTIONS {
        return Err(Obstacle::new(&format!(
            "with all that it calls, it passes the limit of {MAX_INSTRUCTIONS} instructions; split it"
        )));
    }
    let has_growth = pushes::rewrite(module, &mut code);
    let lifted = lift_code(module, layouts, probe, calls, code);
    if !has_growth || skipped(&lifted) == 0 {
        return lifted;
    }
    // The code as it is serves the calls in which no vector has to grow, whatever it does with capacities.
    let plain = lift_code(module, layouts, probe, calls, parse()?);
    if skipped(&plain) < skipped(&lifted) { plain } else { lifted }
}

fn lift_code(
    module: &Module<'_>,
    layouts: &Layouts<'_>,
    probe: &Probe,
    calls: Calls,
    mut code: Function<'_>,
) -> Result<ir::Function, Obstacle> {
    halves::drop_tests(module, &mut code);
    let flow = Flow::new(&code);
    crate::stores::separate(&mut code, &flow);
    let mut unknown = unknown_blocks(module, &code, &flow);
    if let Calls::EndingBefore(position) = calls {
        let reached = Obstacle::new("every call gets to that loop");
        let later = flow.outermost().get(position..).filter(|later| !later.is_empty()).ok_or(reached.clone())?.to_vec();
        unknown.extend(later.into_iter().map(|header| (header, reached.clone())));
    }
    let attempt = |approach, orders: &Orders| {
        run_passes(
            Subject { module, layouts, code: &code, flow: &flow, probe, calls, approach, orders },
            unknown.clone(),
        )
    };
    // No approach makes an unknown instruction known.
    let is_best = |lifted: &ir::Function| lifted.skipped.iter().all(|it| unknown.values().any(|known| known == it));
    let (mut lifted, mut chosen) = (attempt(Approach::Plain, &Orders::new()), Approach::Plain);
    for approach in [Approach::CarryReferents, Approach::UnrollShortLoops, Approach::AssumeLayouts] {
        let better = (!lifted.as_ref().is_ok_and(is_best)).then(|| attempt(approach, &Orders::new()));
        if let Some(better) = better.filter(|better| skipped(better) < skipped(&lifted)) {
            (lifted, chosen) = (better, approach);
        }
    }
    let mut function = lifted?;
    if chosen == Approach::AssumeLayouts {
        for other in strides::other_orders(&function).iter().filter_map(|orders| attempt(chosen, orders).ok()) {
            let is_new = [&function]
                .into_iter()
                .chain(&function.other_layouts)
                .all(|known| known.to_string() != other.to_string());
            function.other_layouts.extend((is_new && other.skipped.len() <= function.skipped.len()).then_some(other));
        }
    }
    Ok(function)
}

/// How many parts are left to the body as written.
fn skipped(lifted: &Result<ir::Function, Obstacle>) -> usize {
    lifted.as_ref().map_or(usize::MAX, |function| function.skipped.len())
}

fn run_passes(subject: Subject<'_>, unknown: BTreeMap<usize, Obstacle>) -> Result<ir::Function, Obstacle> {
    let (mut learnt, mut steps) = (Learnt { unknown, ..Learnt::default() }, 0);
    for _ in 0..MAX_PASSES {
        let mut lifter = Lifter::new(subject, learnt.clone(), steps);
        match &lifter.excluded[0] {
            Some(Excluded::Unknown(obstacle)) => return Err(obstacle.clone()),
            Some(_) => return Err(Obstacle::new(walk::ENDLESS)),
            None => {}
        }
        let outcome = lifter.run_probe();
        steps = lifter.steps;
        match outcome {
            // The failure may have come of what the pass did not know.
            _ if lifter.learnt != learnt => {}
            Ok(()) => return lifter.finish(),
            Err(reason) => {
                let obstacle = Obstacle { reason, position: lifter.position() };
                if steps > MAX_STEPS || lifter.learnt.unknown.insert(lifter.at.0, obstacle.clone()).is_some() {
                    return Err(obstacle);
                }
            }
        }
        learnt = lifter.learnt;
    }
    Err(learnt.unknown.into_values().next().unwrap_or_else(|| Obstacle::new("the tuner cannot follow its memory")))
}

/// The innermost place in the user's code that led to `location`.
fn position(module: &Module<'_>, location: Option<u32>) -> Option<Position> {
    module.positions(location).into_iter().flatten().find(|position| position.line > 0)
}

fn unknown_blocks(module: &Module<'_>, code: &Function<'_>, flow: &Flow) -> BTreeMap<usize, Obstacle> {
    let mut unknown = BTreeMap::new();
    for (number, block) in code.blocks.iter().enumerate() {
        let obstacle = block.instructions.iter().find_map(|instruction| {
            let reason = match &instruction.operation {
                Operation::Unknown(opcode) => names::unknown_instruction(opcode),
                Operation::Call { function, .. } if calls::known(module, function).is_none() => {
                    names::unknown_function(module, function)
                }
                _ => return None,
            };
            Some(Obstacle { reason, position: position(module, instruction.location) })
        });
        unknown.extend(obstacle.map(|obstacle| (number, obstacle)));
    }
    // Growth that is left to the body has a second way, for a vector without memory.
    let call = |block: usize, name: &str| {
        code.blocks[block]
            .instructions
            .iter()
            .any(|it| matches!(&it.operation, Operation::Call { function, .. } if function.ends_with(name)))
    };
    for block in &code.blocks {
        if let Terminator::Branch(_, fresh, moving) = block.terminator
            && call(fresh, "__rust_alloc")
            && call(moving, "__rust_realloc")
        {
            unknown.extend(unknown.get(&moving).cloned().map(|obstacle| (fresh, obstacle)));
        }
    }
    for &header in &flow.irreducible {
        let reason = "a loop can be entered at several places; write it as one `for`".to_owned();
        unknown.insert(header, Obstacle { reason, position: position(module, code.blocks[header].location) });
    }
    unknown
}

impl<'a> Lifter<'a> {
    fn new(
        Subject { module, layouts, code, flow, probe, calls, approach, orders }: Subject<'a>,
        learnt: Learnt,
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
            excluded: flow.exclude(code, &learnt.unknown),
            first_learnt: learnt.clone(),
            learnt,
            function: ir::Function::default(),
            block: Vec::new(),
            axes: Vec::new(),
            loops: Vec::new(),
            late_wraps: Vec::new(),
            state: State::default(),
            at: (0, None),
            values: vec![None; code.values],
            objects: Vec::new(),
            elements: BTreeMap::new(),
            header_lengths: BTreeMap::new(),
            allocations: Vec::new(),
            stack_bytes: BTreeMap::new(),
            carried_cells: BTreeMap::new(),
            carried_variables: HashMap::new(),
            opaque: Vec::new(),
            bounds: HashMap::new(),
            safe_loads: BTreeSet::new(),
            overflow_flags: Vec::new(),
            raw_results: Vec::new(),
            unknowns: 0,
            work: 0,
            steps,
            has_marker: false,
            has_looped: false,
        }
    }

    /// A probe takes the address of the result, and then that of each argument.
    fn run_probe(&mut self) -> Lifted<()> {
        let (layouts, code) = (self.layouts, self.code);
        let layout =
            |name: &str| layouts.target_of(code.subprogram, name).ok_or("rustc did not describe its arguments");
        if code.arguments != 1 + self.probe.arguments.len() {
            return Err("rustc made other code for it than was asked for".into());
        }
        let result = layout(Probe::RESULT)?;
        self.values[0] = Some(self.stack_allocation(0, result.bytes));
        for (position, name) in self.probe.arguments.iter().enumerate() {
            let object = self.argument(position, name, layout(&Probe::argument(position))?)?;
            self.values[1 + position] = Some(self.start_of(Base::Object(object)));
        }
        self.walk_function()?;
        self.at = (0, self.at.1);
        if !self.has_marker {
            return Err("its name means another function where it stands; give it a name of its own".into());
        }
        self.deliver(&result)
    }

    fn finish(mut self) -> Result<ir::Function, Obstacle> {
        let skipped = self.learnt.unknown.keys().filter_map(|&block| match &self.excluded[block] {
            Some(Excluded::Unknown(obstacle)) if self.flow.rank[block] != usize::MAX => Some(obstacle.clone()),
            _ => None,
        });
        self.function.skipped = Vec::from_iter(BTreeSet::from_iter(skipped));
        self.function.body = self.block;
        tune_loops::finish(self.function, self.calls)
    }

    fn position(&self) -> Option<Position> {
        position(self.module, self.at.1)
    }

    /// Whether calls with empty loops or slices, and those that return early, may be refused.
    fn serves_only_usual_calls(&self) -> bool {
        matches!(self.calls, Calls::Usual | Calls::UsualOnGpu)
    }

    /// Whether a library wrote the instruction at hand.
    fn is_in_library(&self) -> bool {
        self.module.positions(self.at.1).first().is_none_or(Option::is_none)
    }

    fn count_step(&mut self) -> Lifted<()> {
        self.steps += 1;
        if self.steps > MAX_STEPS {
            return Err(format!("following it passes the limit of {MAX_STEPS} steps; split it"));
        }
        Ok(())
    }

    fn make(&mut self, op: Op, operands: &[Expr], ty: Scalar) -> Expr {
        self.function.exprs.make(op, operands, ty)
    }

    fn type_of(&self, expr: Expr) -> Scalar {
        self.function.exprs[expr].ty
    }

    /// Later passes recurse over operands, so depth is limited.
    fn checked_depth(&self, expr: Expr) -> Lifted<Expr> {
        if self.function.exprs[expr].depth > MAX_DEPTH {
            return Err(format!("a value passes the limit of {MAX_DEPTH} chained operations; use a loop"));
        }
        Ok(expr)
    }
}
