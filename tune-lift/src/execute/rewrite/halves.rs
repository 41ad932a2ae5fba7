//! The `half` crate's conversions between `f16` and `f32`.
//!
//! Each tests for F16C at run time, and gives the same bits either way. So the test is dropped in favour of the function
//! that uses the instruction, whose meaning is known.

use crate::execute::known::{KnownFunction, demangled, known_function};
use crate::llvm::{Function, Instruction, Module, Operation, Terminator};

/// Not `f64_to_f16`, which rounds twice on one of its ways.
const CONVERSIONS: [&str; 2] = ["half::binary16::arch::f16_to_f32", "half::binary16::arch::f32_to_f16"];

pub fn drop_tests(module: &Module<'_>, code: &mut Function<'_>) {
    for number in 0..code.blocks.len() {
        let Some((load, target)) = test_at(module, code, number) else { continue };
        let block = &mut code.blocks[number];
        block.instructions[load].operation = Operation::Withheld("it tests which features the CPU has");
        block.terminator = Terminator::Jump(target);
    }
}

/// If the block `number` starts such a test, the position of its load of the features, and the block that uses F16C.
fn test_at(module: &Module<'_>, code: &Function<'_>, number: usize) -> Option<(usize, usize)> {
    let is_pure = |instruction: &Instruction<'_>| matches!(instruction.operation, Operation::Apply { .. });
    let block = &code.blocks[number];
    let load = block.instructions.iter().rposition(|instruction| !is_pure(instruction))?;
    let (Operation::Unknown("load"), &Terminator::Branch(_, first, later)) =
        (&block.instructions[load].operation, &block.terminator)
    else {
        return None;
    };
    let is_conversion = |location: Option<u32>| {
        let mut paths = module
            .callers(location)
            .map(|function| format!("{}::{}", module.namespace(&function), function.text("name")));
        let caller = paths.find(|path| !["core::", "std_detect::"].iter().any(|library| path.starts_with(library)));
        caller.is_some_and(|path| CONVERSIONS.contains(&&*path))
    };
    // The features are found out at the first call, and are known at later ones.
    let hardware = |test: usize| {
        let detects = |instruction: &Instruction<'_>| {
            matches!(&instruction.operation, Operation::Call { function, .. }
                if demangled(function) == "std_detect::detect::cache::detect_and_initialize")
        };
        let converts = |&next: &usize| {
            let Some(first) = code.blocks[next].instructions.first() else { return false };
            let Operation::Call { function, .. } = &first.operation else { return false };
            matches!(known_function(module, function), Some(KnownFunction::Half { .. }))
                && is_conversion(first.location)
        };
        let block = &code.blocks[test];
        let is_plain = block.instructions.iter().all(|instruction| is_pure(instruction) || detects(instruction));
        block.terminator.successors().into_iter().find(converts).filter(|_| is_plain)
    };
    let target =
        hardware(first).filter(|&target| hardware(later) == Some(target) && code.blocks[target].phis.is_empty())?;
    is_conversion(block.instructions[load].location).then_some((load, target))
}
