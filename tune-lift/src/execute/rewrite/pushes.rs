//! Replaces the standard library's code for making room in a vector with what it promises.
//!
//! ```text
//! if len == capacity { realloc … }  p = phi(old, new); c = phi(capacity, doubled)    →    p = grow(old); c = unknown
//! ```
//!
//! Such a detour is dropped only if the library wrote all its effects, and all else that comes of it is unknown. So
//! nothing that the tuner accepts can tell when a vector grows, or by how much. `execute::growth` runs the result.

use std::collections::{BTreeMap, BTreeSet};

use crate::execute::known::{KnownFunction, demangled, known_function};
use crate::execute::reasons::CAPACITY;
use crate::flow::Flow;
use crate::llvm::{Function, Instruction, Module, Node, Operand, Operation, Terminator, Type};

/// The functions that fill all the room that they ask for. Any other may promise its caller a capacity.
const FILLING: [&str; 3] = ["extend_trusted<", "append_elements<", "extend_with<"];
/// This one fills it too, with an iterator that promises no elements.
const FILTERING: (&str, [&str; 2]) = ("extend_desugared<", ["::filter::Filter<", "::filter_map::FilterMap<"]);
const MAX_BLOCKS: usize = 48;
/// The most steps by which an address is computed.
const MAX_OFFSETS: usize = 24;

/// An `alloca` or an argument, and an offset from it.
type StackPlace = (usize, i64);

/// The blocks that only make room, from a branch to where its other arm leads.
struct Detour {
    branch: usize,
    /// The block from which `join` is reached without it: that of the branch, or one that tests for no elements.
    bypass: usize,
    join: usize,
    blocks: BTreeSet<usize>,
    /// Where it keeps the vector's pointer, if in memory, and what it stores there.
    pointer: Option<(StackPlace, Option<Operand>)>,
    /// What else it writes, and with which type.
    others: Vec<(StackPlace, Type)>,
}

struct Rewriter<'m, 'a> {
    module: &'m Module<'a>,
    code: &'m mut Function<'a>,
    flow: Flow,
    /// The operation and the block of each instruction with a result, as they were at first.
    definitions: BTreeMap<usize, (Operation<'a>, usize)>,
    /// The phis whose dangling pointers have been dealt with.
    traced: BTreeSet<usize>,
}

/// Drops each detour from `code`, and says whether there was any.
pub fn rewrite<'a>(module: &Module<'a>, code: &mut Function<'a>) -> bool {
    let grows = |instruction: &Instruction<'_>| {
        matches!(&instruction.operation, Operation::Call { function, .. }
            if ["__rust_realloc", "grow_one", "finish_grow", "do_reserve"].iter().any(|name| function.contains(name)))
    };
    if !code.blocks.iter().flat_map(|block| &block.instructions).any(grows) {
        return false;
    }
    let (flow, mut definitions) = (Flow::new(code), BTreeMap::new());
    for (number, block) in code.blocks.iter().enumerate() {
        definitions
            .extend(block.instructions.iter().filter_map(|it| Some((it.result?, (it.operation.clone(), number)))));
    }
    let mut branches: Vec<_> = (0..code.blocks.len()).filter(|&block| flow.rank[block] != usize::MAX).collect();
    branches.sort_by_key(|&block| flow.rank[block]);
    let mut rewriter = Rewriter { module, code, flow, definitions, traced: BTreeSet::new() };
    let (mut dropped, mut pointers) = (BTreeSet::new(), Vec::new());
    for branch in branches {
        let Terminator::Branch(_, a, b) = rewriter.code.blocks[branch].terminator else { continue };
        if dropped.contains(&branch) || a == b {
            continue;
        }
        if let Some(detour) = [(a, b), (b, a)].into_iter().find_map(|(start, other)| {
            let threaded = || rewriter.detour(branch, start, other, rewriter.nonempty_arm(branch, start, other)?);
            rewriter.detour(branch, start, branch, other).or_else(threaded)
        }) {
            pointers.extend(rewriter.drop_detour(&detour));
            dropped.extend(detour.blocks);
        }
    }
    pointers.into_iter().for_each(|pointer| rewriter.start_empty(pointer));
    !dropped.is_empty()
}

impl<'a> Rewriter<'_, 'a> {
    /// The names of the functions that `location` stands in, the innermost first. Those outside `alloc` are empty.
    fn frames(&self, location: Option<u32>) -> Vec<String> {
        let name = |function: Node<'_>| {
            let is_standard =
                self.module.namespace(&function).starts_with("alloc::") && self.module.own_file(&function).is_none();
            if is_standard { function.text("name") } else { String::new() }
        };
        self.module.callers(location).map(name).collect()
    }

    /// Whether the library wrote `instruction` to make room for elements that it is about to write.
    fn makes_room(&self, instruction: &Instruction<'_>) -> bool {
        let frames = self.frames(instruction.location);
        let is_global = |name: &String| name.ends_with("alloc::alloc::Global>");
        let is_filled = |callers: &[String]| {
            let caller = callers.iter().find(|name| !name.starts_with("reserve<"));
            callers.first().is_some_and(is_global) && caller.is_some_and(|name| fills(name))
        };
        match whole_call(&instruction.operation) {
            Some(("grow_one", _)) => frames.first().is_some_and(is_global),
            Some(_) => is_filled(&frames),
            None => frames.iter().enumerate().any(|(at, name)| {
                (name.starts_with("grow_one<") && is_global(name))
                    || (name.starts_with("do_reserve_and_handle<") && is_filled(&frames[at + 1..]))
            }),
        }
    }

    /// `None` unless the address is a fixed one on the stack or in the result.
    fn place(&self, address: &Operand, blocks: &BTreeSet<usize>) -> Option<StackPlace> {
        let (&Operand::Local(mut value), mut offset) = (address, 0i64) else { return None };
        for _ in 0..MAX_OFFSETS {
            match self.definitions.get(&value) {
                Some((Operation::Address(Operand::Local(base), by, indices), _)) => {
                    (value, offset) = (*base, offset.checked_add(*by)?);
                    for ((_, index), stride) in indices {
                        let Operand::Integer(index) = *index else { return None };
                        offset = offset.checked_add(i64::try_from(index).ok()?.checked_mul(*stride)?)?;
                    }
                }
                Some((Operation::Alloca(_), block)) if !blocks.contains(block) => return Some((value, offset)),
                _ => break,
            }
        }
        (value < self.code.arguments).then_some((value, offset))
    }

    /// Where `test` goes for a count that is not zero, if `branch` goes to `start` for one that is greater than some
    /// number, and else to `test`. LLVM lets a detour skip such a test.
    fn nonempty_arm(&self, branch: usize, start: usize, test: usize) -> Option<usize> {
        let comparison = |block: usize, predicate: &str| {
            let &Terminator::Branch(Operand::Local(condition), then, otherwise) = &self.code.blocks[block].terminator
            else {
                return None;
            };
            let (Operation::Apply { name: "icmp", flags, operands, .. }, _) = self.definitions.get(&condition)? else {
                return None;
            };
            (flags.first() == Some(&predicate)).then(|| (&operands[0].1, &operands[1].1, then, otherwise))
        };
        let ((count, _, greater, _), (tested, zero, empty, nonempty)) =
            (comparison(branch, "ugt")?, comparison(test, "eq")?);
        let is_pure = |instruction: &Instruction<'_>| match &instruction.operation {
            Operation::Call { function, .. } => {
                matches!(known_function(self.module, function), Some(KnownFunction::Hint))
            }
            other => matches!(other, Operation::Apply { .. }),
        };
        let mut others = self.code.blocks.iter().enumerate().filter(|(number, _)| *number != branch);
        let is_private = others.all(|(_, block)| !block.terminator.successors().contains(&test));
        let is_implied = greater == start && count == tested && *zero == Operand::Integer(0) && empty != nonempty;
        (is_implied && is_private && self.code.blocks[test].instructions.iter().all(is_pure)).then_some(nonempty)
    }

    fn detour(&self, branch: usize, start: usize, bypass: usize, join: usize) -> Option<Detour> {
        let (all, mut blocks, mut open) = (&self.code.blocks, BTreeSet::new(), vec![start]);
        while let Some(block) = open.pop() {
            if block != join && blocks.insert(block) {
                let successors = all[block].terminator.successors();
                let goes_back = successors.iter().any(|&next| self.flow.rank[next] <= self.flow.rank[block]);
                if blocks.len() > MAX_BLOCKS || goes_back || matches!(all[block].terminator, Terminator::Return) {
                    return None;
                }
                open.extend(successors);
            }
        }
        let mut detour = Detour { branch, bypass, join, blocks, pointer: None, others: Vec::new() };
        // Several may share the block that reports a failure.
        let is_private = |&next: &usize| detour.blocks.contains(&next) && !all[next].terminator.successors().is_empty();
        let mut outside = (0..all.len()).filter(|block| *block != branch && !detour.blocks.contains(block));
        let is_entered = |block: usize| all[block].terminator.successors().iter().any(is_private);
        let is_left = detour.blocks.iter().any(|&block| all[block].terminator.successors().contains(&join));
        if is_left && !outside.any(is_entered) && self.note_effects(&mut detour)? { Some(detour) } else { None }
    }

    /// Notes what `detour` writes. `None` if it does more than make room, and false if it does nothing.
    fn note_effects(&self, detour: &mut Detour) -> Option<bool> {
        let (blocks, word) = (detour.blocks.clone(), self.module.pointer_bytes);
        let instructions = || blocks.iter().flat_map(|&block| &self.code.blocks[block].instructions);
        let known = |function: &str| known_function(self.module, function);
        let temporaries = Vec::from_iter(instructions().filter_map(|instruction| match &instruction.operation {
            Operation::Call { function, arguments, .. }
                if matches!(known(function), Some(KnownFunction::Life { .. })) =>
            {
                Some(self.place(&arguments.last()?.1, &blocks)?.0)
            }
            _ => None,
        }));
        let mut grows = false;
        for instruction in instructions() {
            let pointer = match &instruction.operation {
                Operation::Call { function, .. }
                    if matches!(
                        known(function),
                        Some(KnownFunction::Hint | KnownFunction::Life { .. } | KnownFunction::Intrinsic(_))
                    ) || demangled(function) == "alloc::raw_vec::handle_error" =>
                {
                    continue;
                }
                Operation::Unknown(_) | Operation::Alloca(_) | Operation::Grow(_) => return None,
                Operation::Call { .. } | Operation::Store(..) if !self.makes_room(instruction) => return None,
                Operation::Call { function, .. }
                    if matches!(known(function), Some(KnownFunction::Copy { .. } | KnownFunction::Fill)) =>
                {
                    return None;
                }
                call @ Operation::Call { .. } => {
                    grows = true;
                    let Some((_, vector)) = whole_call(call) else { continue };
                    // Were the fields the other way round, the pointer would become unknown.
                    let (start, offset) = self.place(vector, &blocks)?;
                    detour.others.push(((start, offset), Type::Integer(8 * word as u32)));
                    ((start, offset + word), None)
                }
                Operation::Store((ty, value), address) => match self.place(address, &blocks)? {
                    (start, _) if temporaries.contains(&start) => continue,
                    place if *ty == Type::Pointer => (place, Some(value.clone())),
                    place => {
                        detour.others.push((place, ty.clone()));
                        continue;
                    }
                },
                _ => continue,
            };
            if detour.pointer.replace(pointer).is_some() {
                return None;
            }
        }
        Some(grows)
    }

    /// Ends `block` with `operation`, and gives its result.
    fn append(&mut self, block: usize, operation: Operation<'a>) -> Operand {
        let (block, result) = (&mut self.code.blocks[block], self.code.values);
        block.instructions.push(Instruction { result: Some(result), operation, location: block.location });
        self.code.values += 1;
        Operand::Local(result)
    }

    fn address(&mut self, block: usize, (start, offset): StackPlace) -> Operand {
        self.append(block, Operation::Address(Operand::Local(start), offset, Vec::new()))
    }

    /// Ends `block` by letting a vector grow. If that makes it, it gets the user's name for the value `named`.
    fn grow(&mut self, block: usize, old: Operand, named: usize) -> Operand {
        let mut records = Vec::from_iter(
            self.code.blocks.iter().flat_map(|block| &block.variables).filter(|it| it.value == Some(named)).cloned(),
        );
        records.iter_mut().for_each(|record| record.value = Some(self.code.values));
        self.code.blocks[0].variables.extend(records);
        self.append(block, Operation::Grow(old))
    }

    /// Ends `block` by letting the vector grow whose pointer is at `place`, and gives that pointer.
    fn grow_at(&mut self, block: usize, place: StackPlace) -> Operand {
        let address = self.address(block, place);
        let old = self.append(block, Operation::Load(Type::Pointer, address.clone()));
        let new = self.grow(block, old, place.0);
        self.append(block, Operation::Store((Type::Pointer, new.clone()), address));
        new
    }

    /// Whether a phi that has `old` without `detour`, and `new` after it, is the pointer of its vector.
    fn is_pointer(&self, detour: &Detour, old: &Operand, new: &Operand) -> bool {
        let definition = if let Operand::Local(value) = new { self.definitions.get(value) } else { None };
        let mut instructions = detour.blocks.iter().flat_map(|&block| &self.code.blocks[block].instructions);
        let moves_old = |instruction: &Instruction<'_>| {
            matches!(&instruction.operation, Operation::Call { function, arguments, .. }
                if function.contains("__rust_realloc") && arguments.first().is_some_and(|first| first.1 == *old))
        };
        match (&detour.pointer, definition) {
            (Some((_, Some(stored))), _) if stored == new => true,
            (Some((place, _)), Some((Operation::Load(_, address), block))) => {
                detour.blocks.contains(block) && self.place(address, &detour.blocks) == Some(*place)
            }
            (Some(_), _) => false,
            (None, _) => instructions.any(moves_old),
        }
    }

    /// Whether `value` is a vector's length, which the library reads again after `detour` though that leaves it alone.
    fn is_length(&self, detour: &Detour, value: &Operand) -> bool {
        let mut instructions = detour.blocks.iter().flat_map(|&block| &self.code.blocks[block].instructions);
        instructions.find(|instruction| instruction.result.map(Operand::Local).as_ref() == Some(value)).is_some_and(
            |load| {
                matches!((&load.operation, &self.frames(load.location)[..]), (Operation::Load(..), [own, caller, ..])
                if own.starts_with("len<") && fills(caller))
            },
        )
    }

    /// Gives the vector's old pointer, unless that is in memory.
    fn drop_detour(&mut self, detour: &Detour) -> Option<Operand> {
        let (branch, mut grown, mut source) = (detour.bypass, None, None);
        let unknown = self.append(branch, Operation::Withheld(CAPACITY));
        for (place, ty) in &detour.others {
            let address = self.address(branch, *place);
            self.append(branch, Operation::Store((ty.clone(), unknown.clone()), address));
        }
        if let Some((place, _)) = detour.pointer {
            grown = Some(self.grow_at(branch, place));
            for entry in self.entries_around(branch) {
                self.grow_at(entry, place);
            }
        }
        for at in 0..self.code.blocks[detour.join].phis.len() {
            let phi = self.code.blocks[detour.join].phis[at].clone();
            let (new, mut incoming): (Vec<_>, Vec<_>) =
                phi.incoming.into_iter().partition(|(_, from)| detour.blocks.contains(from));
            if let Some((old, _)) = incoming.iter_mut().find(|(_, from)| *from == branch)
                && new.iter().any(|(new, _)| new != old && !self.is_length(detour, new))
            {
                let is_pointer =
                    phi.ty == Type::Pointer && new.iter().all(|(new, _)| self.is_pointer(detour, old, new));
                if is_pointer && grown.is_none() {
                    (grown, source) = (Some(self.append(branch, Operation::Grow(old.clone()))), Some(old.clone()));
                }
                *old = grown.clone().filter(|_| is_pointer).unwrap_or(unknown.clone());
            }
            self.code.blocks[detour.join].phis[at].incoming = incoming;
        }
        let next = if detour.bypass == detour.branch { detour.join } else { detour.bypass };
        self.code.blocks[detour.branch].terminator = Terminator::Jump(next);
        source
    }

    /// The blocks from which the loops around `inner` are entered. A vector needs its memory before a loop fills it.
    fn entries_around(&self, inner: usize) -> Vec<usize> {
        let enters = |&block: &usize| {
            self.code.blocks[block].terminator.successors().into_iter().any(|next| {
                self.flow.is_header(next) && self.flow.is_inside(inner, next) && !self.flow.is_inside(block, next)
            })
        };
        (0..self.code.blocks.len()).filter(enters).collect()
    }

    /// Gives memory to each `Vec::new()` from which `pointer` comes by way of phis.
    fn start_empty(&mut self, pointer: Operand) {
        let mut open = vec![pointer];
        while let Some(pointer) = open.pop() {
            let Operand::Local(value) = pointer else { continue };
            let position =
                |block: usize| Some((block, self.code.blocks[block].phis.iter().position(|it| it.result == value)?));
            let Some((block, at)) = (0..self.code.blocks.len()).find_map(position) else { continue };
            if !self.traced.insert(value) {
                continue;
            }
            for (way, (operand, from)) in self.code.blocks[block].phis[at].incoming.clone().into_iter().enumerate() {
                match operand {
                    Operand::Integer(_) => {
                        self.code.blocks[block].phis[at].incoming[way].0 = self.grow(from, operand, value)
                    }
                    _ => open.push(operand),
                }
            }
        }
    }
}

fn fills(function: &str) -> bool {
    let is_filtering =
        function.starts_with(FILTERING.0) && FILTERING.1.iter().any(|adapter| function.contains(adapter));
    is_filtering || FILLING.iter().any(|known| function.starts_with(known))
}

/// If `operation` calls a function that does all of the growing, its name and the address of the vector.
fn whole_call<'o>(operation: &'o Operation<'_>) -> Option<(&'static str, &'o Operand)> {
    let Operation::Call { function, arguments, .. } = operation else { return None };
    let path = demangled(function);
    let name = ["grow_one", "do_reserve_and_handle"].into_iter().find(|name| path.contains(&format!("::{name}")))?;
    path.trim_start_matches('<').starts_with("alloc::raw_vec::RawVec").then_some((name, &arguments.first()?.1))
}
