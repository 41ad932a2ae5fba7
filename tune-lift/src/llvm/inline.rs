//! Inlines the user's own functions where LLVM may not, as with `#[inline(never)]`.

use tune_syntax::loops::Probe;

use super::function::{Block, Function, Instruction, Operation, Phi, Terminator};
use super::module::Module;
use super::parse_function::parse;
use super::types::Operand;

/// The most calls that are inlined, which also ends any recursion.
const MAX_CALLS: usize = 32;
const MAX_SOURCE_BYTES: usize = 1 << 18;

/// Whether a function is inlined, if its code is there.
#[derive(Clone, Copy, PartialEq)]
pub enum Inlining {
    Never,
    IfOwn,
    /// Though it is another crate's, and was kept from LLVM's inliner.
    Always,
}

impl<'a> Module<'a> {
    pub fn inline_calls(&self, code: &mut Function<'a>, inlining: &dyn Fn(&str) -> Inlining) {
        let (mut number, mut calls) = (0, 0);
        while number < code.blocks.len() && calls < MAX_CALLS {
            let block = &code.blocks[number];
            let callee = |(at, instruction)| Some((at, self.callee(instruction, code.values, inlining)?));
            // What leads only to a panic is never run.
            let goes_on = !matches!(block.terminator, Terminator::Unreachable);
            if goes_on && let Some((at, callee)) = block.instructions.iter().enumerate().find_map(callee) {
                splice(code, number, at, callee);
                calls += 1;
            }
            number += 1;
        }
    }

    /// The code that `instruction` calls, with its values numbered from `first` on.
    fn callee(
        &self,
        instruction: &Instruction<'_>,
        first: usize,
        inlining: &dyn Fn(&str) -> Inlining,
    ) -> Option<Function<'a>> {
        let Operation::Call { function, arguments, .. } = &instruction.operation else { return None };
        let source = self.functions.get(function).filter(|source| source.len() <= MAX_SOURCE_BYTES)?;
        let is_forced = match inlining(function) {
            Inlining::Never => return None,
            wanted => wanted == Inlining::Always,
        };
        // A `byval` argument is a copy, and the linker may replace a weak function.
        let (header, body) = source.split_once('\n')?;
        let is_plain = ["byval", "inalloca", "weak", "..."].iter().all(|word| !header.contains(word))
            && (is_forced || !header.contains("null_pointer_is_valid"));
        if !is_plain || body.contains(function.as_str()) {
            return None;
        }
        let code = parse(self, source, first);
        let is_own = self.own_file(&self.node(code.subprogram?)?).is_some();
        ((is_own || is_forced) && code.arguments == arguments.len()).then_some(code)
    }
}

/// Puts `callee` in the place of instruction `at` of the block `number`. What followed that gets a block of its own.
fn splice<'a>(code: &mut Function<'a>, number: usize, at: usize, mut callee: Function<'a>) {
    let (entry, rest) = (code.blocks.len(), code.blocks.len() + callee.blocks.len());
    for (_, from) in code.blocks.iter_mut().flat_map(|block| &mut block.phis).flat_map(|phi| &mut phi.incoming) {
        *from = if *from == number { rest } else { *from };
    }
    let block = &mut code.blocks[number];
    let (instructions, terminator) =
        (block.instructions.split_off(at + 1), std::mem::replace(&mut block.terminator, Terminator::Jump(entry)));
    let mut after = Block { instructions, terminator, location: block.location, ..Block::default() };
    let Some(Instruction { result, operation: Operation::Call { ty, arguments, .. }, .. }) = block.instructions.pop()
    else {
        unreachable!("it is a call")
    };

    let mut returned = Vec::new();
    for (position, block) in callee.blocks.iter_mut().enumerate() {
        block.phis.iter_mut().flat_map(|phi| &mut phi.incoming).for_each(|(_, from)| *from += entry);
        match &mut block.terminator {
            Terminator::Jump(target) => *target += entry,
            Terminator::Branch(_, then, otherwise) => (*then, *otherwise) = (*then + entry, *otherwise + entry),
            Terminator::Switch(_, cases, other) => {
                cases.iter_mut().map(|case| &mut case.1).chain([other]).for_each(|it| *it += entry)
            }
            Terminator::Return => {
                returned.push((block.returned.take().unwrap_or(Operand::Undefined), entry + position));
                block.terminator = Terminator::Jump(rest);
            }
            Terminator::Unreachable => {}
        }
        // A marker counts only where a probe calls its kernel itself.
        block.instructions.retain(
            |it| !matches!(&it.operation, Operation::Call { function, .. } if function.starts_with(Probe::MARKER)),
        );
    }
    let bound = |(result, (ty, value))| Phi { result, ty, incoming: vec![(value, number)] };
    callee.blocks[0].phis = (code.values..).zip(arguments).map(bound).collect();
    after.phis.extend(result.map(|result| Phi { result, ty, incoming: returned }));
    after.returned = code.blocks[number].returned.take();
    code.blocks.extend(callee.blocks.into_iter().chain([after]));
    code.values = callee.values;
}
