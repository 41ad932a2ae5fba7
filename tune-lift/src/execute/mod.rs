//! Runs a function on symbols, and writes down its loops, its assignments and what they need to be true.
//!
//! A pass may learn something that it should have known at its start, such as that a slice is written. Then there is
//! another pass. Both sides of a branch run, each under its condition.

mod affine;
mod calls;
mod carried;
mod conditions;
mod copies;
mod data;
mod exchanges;
mod exits;
mod growth;
mod induction;
mod inputs;
mod intrinsics;
mod known;
mod locals;
mod loops;
mod memory;
mod motions;
mod names;
mod numbers;
mod odometer;
mod odometer_guess;
mod open_loops;
mod operators;
mod path;
mod polynomials;
mod reasons;
mod referents;
mod results;
mod rewrite;
mod rows;
mod state;
mod strides;
mod values;
mod variables;
mod walk;
mod wide;

use std::collections::{BTreeMap, BTreeSet};

use tune_loops::ir::Obstacle;
use tune_loops::{Calls, ir};
use tune_syntax::loops::Probe;

use self::known::known_function;
use self::reasons::{ENDLESS, Lifted, unknown_function, unknown_instruction};
use self::rewrite::{halves, pushes};
use self::state::{Approach, ArrayOrders, Base, LearntFacts, LiftingPass, MAX_STEPS, PassInputs};
use crate::flow::{Excluded, Flow};
use crate::layout::Layouts;
use crate::llvm::{Function, Module, Operation, Terminator};
use crate::stores;

/// The limit for a kernel with all that it calls written out.
const MAX_INSTRUCTIONS: usize = 20_000;
const MAX_PASSES: usize = 24;

pub fn lift(module: &Module<'_>, layouts: &Layouts<'_>, probe: &Probe, calls: Calls) -> Result<ir::Function, Obstacle> {
    if ![4, 8].contains(&module.pointer_bytes) || !module.is_little_endian {
        return Err(Obstacle::new("loops are tuned only for little-endian targets of 32 or 64 bits"));
    }
    let parse = || {
        let mut code = module.function(&probe.symbol).ok_or_else(|| Obstacle::new("rustc made no code for it"))?;
        module.inline_calls(&mut code, &|function| known_function(module, function).is_some());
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
    stores::separate(&mut code, &flow);
    let mut unknown = unknown_blocks(module, &code, &flow);
    if let Calls::EndingBefore(position) = calls {
        let reached = Obstacle::new("every call gets to that loop");
        let later = flow.outermost().get(position..).filter(|later| !later.is_empty()).ok_or(reached.clone())?.to_vec();
        unknown.extend(later.into_iter().map(|header| (header, reached.clone())));
    }
    let attempt = |approach, orders: &ArrayOrders| {
        run_passes(
            PassInputs { module, layouts, code: &code, flow: &flow, probe, calls, approach, orders },
            unknown.clone(),
        )
    };
    // No approach makes an unknown instruction known.
    let is_best = |lifted: &ir::Function| lifted.skipped.iter().all(|it| unknown.values().any(|known| known == it));
    let (mut lifted, mut chosen) = (attempt(Approach::Plain, &ArrayOrders::new()), Approach::Plain);
    for approach in [Approach::CarryReferents, Approach::UnrollShortLoops, Approach::AssumeLayouts] {
        if lifted.as_ref().is_ok_and(is_best) {
            break;
        }
        let better = attempt(approach, &ArrayOrders::new());
        if skipped(&better) < skipped(&lifted) {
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
            if is_new && other.skipped.len() <= function.skipped.len() {
                function.other_layouts.push(other);
            }
        }
    }
    Ok(function)
}

/// How many parts are left to the body as written.
fn skipped(lifted: &Result<ir::Function, Obstacle>) -> usize {
    lifted.as_ref().map_or(usize::MAX, |function| function.skipped.len())
}

fn run_passes(inputs: PassInputs<'_>, unknown: BTreeMap<usize, Obstacle>) -> Result<ir::Function, Obstacle> {
    let (mut learnt, mut steps) = (LearntFacts { unknown, ..LearntFacts::default() }, 0);
    for _ in 0..MAX_PASSES {
        let mut pass = LiftingPass::new(inputs, learnt.clone(), steps);
        match &pass.excluded[0] {
            Some(Excluded::Unknown(obstacle)) => return Err(obstacle.clone()),
            Some(_) => return Err(Obstacle::new(ENDLESS)),
            None => {}
        }
        let outcome = pass.run_probe();
        steps = pass.steps;
        match outcome {
            // The failure may have come of what the pass did not know.
            _ if pass.learnt != learnt => {}
            Ok(()) => return pass.finish(),
            Err(reason) => {
                let obstacle = Obstacle { reason, position: pass.position() };
                if steps > MAX_STEPS || pass.learnt.unknown.insert(pass.at.0, obstacle.clone()).is_some() {
                    return Err(obstacle);
                }
            }
        }
        learnt = pass.learnt;
    }
    Err(learnt.unknown.into_values().next().unwrap_or_else(|| Obstacle::new("the tuner cannot follow its memory")))
}

fn unknown_blocks(module: &Module<'_>, code: &Function<'_>, flow: &Flow) -> BTreeMap<usize, Obstacle> {
    let mut unknown = BTreeMap::new();
    for (number, block) in code.blocks.iter().enumerate() {
        let obstacle = block.instructions.iter().find_map(|instruction| {
            let reason = match &instruction.operation {
                Operation::Unknown(opcode) => unknown_instruction(opcode),
                Operation::Call { function, .. } if known_function(module, function).is_none() => {
                    unknown_function(module, function)
                }
                _ => return None,
            };
            Some(Obstacle { reason, position: module.own_position(instruction.location) })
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
        unknown.insert(header, Obstacle { reason, position: module.own_position(code.blocks[header].location) });
    }
    unknown
}

impl LiftingPass<'_> {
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
}
