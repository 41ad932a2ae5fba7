//! Runs a function on symbols, and writes down its loops, its assignments and what they need to be true.
//!
//! A pass may learn something that it should have known at its start, such as that a slice is written. Then there is
//! another pass. Both sides of a branch run, each under its condition.

mod affine;
mod attempts;
mod calls;
mod carried;
mod conditions;
mod copies;
mod cursors;
mod data;
mod endless;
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
mod passes;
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

use std::cell::Cell;
use std::collections::BTreeMap;

use tune_loops::ir::Obstacle;
use tune_loops::{Calls, Libm, ir};
use tune_syntax::loops::Probe;

use self::attempts::skipped;
pub use self::known::is_lost_by_inlining;
use self::known::{KnownFunction, LIBM, demangled, known_function};
use self::reasons::{inexact_libm, unknown_function, unknown_instruction};
use self::rewrite::{filters, halves, pushes};
use self::state::{Approach, ArrayOrders, PassInputs, Steering};
use crate::flow::Flow;
use crate::layout::Layouts;
use crate::llvm::{Function, Inlining, Module, Operation, Terminator};
use crate::stores;

/// The limit for a kernel with all that it calls written out.
const MAX_INSTRUCTIONS: usize = 20_000;

pub fn lift(
    module: &Module<'_>,
    layouts: &Layouts<'_>,
    probe: &Probe,
    calls: Calls,
    libm: Libm,
) -> Result<ir::Function, Obstacle> {
    if ![4, 8].contains(&module.pointer_bytes) || !module.is_little_endian {
        return Err(Obstacle::new("loops are tuned only for little-endian targets of 32 or 64 bits"));
    }
    let parse = || {
        let mut code = module.function(&probe.symbol).ok_or_else(|| Obstacle::new("rustc made no code for it"))?;
        module.inline_calls(&mut code, &|function| match known_function(module, function) {
            Some(KnownFunction::Libm(_)) if libm == Libm::Kept => Inlining::Always,
            Some(_) => Inlining::Never,
            None => Inlining::IfOwn,
        });
        Ok(code)
    };
    let mut code = parse()?;
    if code.blocks.iter().map(|block| block.instructions.len() + 1).sum::<usize>() > MAX_INSTRUCTIONS {
        return Err(Obstacle::new(&format!(
            "with all that it calls, it passes the limit of {MAX_INSTRUCTIONS} instructions; split it"
        )));
    }
    let lift = |code| lift_code(module, layouts, probe, calls, libm, code);
    let has_growth = pushes::rewrite(module, &mut code);
    let mut lifted = lift(code);
    if has_growth && skipped(&lifted) > 0 {
        // The code as it is serves the calls in which no vector has to grow, whatever it does with capacities.
        let plain = lift(parse()?);
        lifted = if skipped(&plain) < skipped(&lifted) { plain } else { lifted };
    }
    if calls == Calls::Usual && skipped(&lifted) > 0 {
        let mut code = parse()?;
        if filters::merge_loops(module, &mut code) {
            pushes::rewrite(module, &mut code);
            let merged = lift(code);
            lifted = if skipped(&merged) < skipped(&lifted) { merged } else { lifted };
        }
    }
    lifted
}

fn lift_code(
    module: &Module<'_>,
    layouts: &Layouts<'_>,
    probe: &Probe,
    calls: Calls,
    libm: Libm,
    mut code: Function<'_>,
) -> Result<ir::Function, Obstacle> {
    halves::drop_tests(module, &mut code);
    let flow = Flow::new(&code);
    stores::separate(&mut code, &flow);
    let mut unknown = unknown_blocks(module, &code, &flow, calls, libm);
    if let Calls::EndingBefore(position) = calls {
        let reached = Obstacle::new("every call gets to that loop");
        let later = flow.outermost().get(position..).filter(|later| !later.is_empty()).ok_or(reached.clone())?.to_vec();
        unknown.extend(later.into_iter().map(|header| (header, reached.clone())));
    }
    let (approach, orders, allowed, wanted) =
        (Approach::Plain, &ArrayOrders::new(), Steering::default(), &Cell::default());
    let inputs =
        PassInputs { module, layouts, code: &code, flow: &flow, probe, calls, approach, orders, allowed, wanted };
    attempts::best(inputs, &unknown)
}

fn unknown_blocks(
    module: &Module<'_>,
    code: &Function<'_>,
    flow: &Flow,
    calls: Calls,
    libm: Libm,
) -> BTreeMap<usize, Obstacle> {
    let mut unknown = BTreeMap::new();
    for (number, block) in code.blocks.iter().enumerate() {
        let obstacle = block.instructions.iter().find_map(|instruction| {
            let reason = match &instruction.operation {
                Operation::Unknown(opcode) => unknown_instruction(opcode),
                Operation::Call { function, .. } => match known_function(module, function) {
                    None => unknown_function(module, function),
                    Some(_) if calls != Calls::Usual && demangled(function).starts_with(LIBM) => {
                        unknown_function(module, function)
                    }
                    Some(KnownFunction::Libm(_)) if libm == Libm::Kept => inexact_libm(function),
                    Some(_) => return None,
                },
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
