//! Undoes one of LLVM's simplifications, which hides that a loop updates an element in place.
//!
//! ```text
//! loop { t = phi(0, next); c[i] = t; …; next = t + x }    →    c[i] = 0; loop { t = c[i]; …; c[i] = t + x }
//! ```

use crate::flow::Flow;
use crate::llvm::{Function, Instruction, Operand, Operation, Terminator};

pub fn separate(function: &mut Function<'_>, flow: &Flow) {
    for header in (0..function.blocks.len()).filter(|&block| flow.is_header(block)) {
        let block = &function.blocks[header];
        let Some(Instruction { operation: Operation::Store((ty, Operand::Local(value)), address), location, .. }) =
            block.instructions.first().cloned()
        else {
            continue;
        };
        let Some(position) = block.phis.iter().position(|phi| phi.result == value) else { continue };
        let is_invariant = block.phis.iter().all(|phi| address != Operand::Local(phi.result));
        let jumps_here =
            |&(_, from): &(Operand, usize)| matches!(function.blocks[from].terminator, Terminator::Jump(_));
        if !is_invariant || !block.phis[position].incoming.iter().all(jumps_here) {
            continue;
        }
        let block = &mut function.blocks[header];
        block.instructions[0] =
            Instruction { result: Some(value), operation: Operation::Load(ty.clone(), address.clone()), location };
        for (value, from) in block.phis.remove(position).incoming {
            let operation = Operation::Store((ty.clone(), value), address.clone());
            function.blocks[from].instructions.push(Instruction { result: None, operation, location });
        }
    }
}
