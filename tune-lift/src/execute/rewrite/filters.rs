//! Makes one loop of a loop over a filter, whose `next` is a loop over the same iterator.
//!
//! ```text
//! loop { let x = loop { let x = next()?; if test(x) { break x } }; body }    →    loop { let x = next()?; if test(x) { body } }
//! ```
//!
//! The outer header only jumps to the inner one, so going round by either is the same.

use crate::flow::Flow;
use crate::llvm::{Block, Function, Module, Operand, Phi, Terminator};

/// The methods of `Iterator` in which `filter` and `filter_map` go round.
const SEARCHES: [&str; 2] = ["find<", "find_map<"];

/// Says whether there was any such loop.
pub fn merge_loops(module: &Module<'_>, code: &mut Function<'_>) -> bool {
    let mut has_merged = false;
    loop {
        let flow = Flow::new(code);
        let pair = |outer: usize| Some((outer, search_at(module, code, &flow, outer)?));
        let Some((outer, inner)) = (0..code.blocks.len()).find_map(pair) else { return has_merged };
        merge(code, outer, inner);
        has_merged = true;
    }
}

/// The header of the library's search with which the loop of `outer` starts.
fn search_at(module: &Module<'_>, code: &Function<'_>, flow: &Flow, outer: usize) -> Option<usize> {
    let Terminator::Jump(inner) = code.blocks[outer].terminator else { return None };
    if inner == outer || !flow.is_header(outer) || !flow.is_header(inner) || !flow.is_inside(inner, outer) {
        return None;
    }
    let is_entry =
        |&block: &usize| code.blocks[block].terminator.successors().contains(&inner) && !flow.is_inside(block, inner);
    let is_search = module.callers(code.blocks[inner].location).any(|function| {
        module.namespace(&function).starts_with("core::")
            && SEARCHES.iter().any(|name| function.text("name").starts_with(name))
    });
    let is_only_entry = (0..code.blocks.len()).filter(is_entry).eq([outer]);
    (code.blocks[outer].instructions.is_empty() && is_search && is_only_entry).then_some(inner)
}

/// Moves the phis and the latches of `inner` to `outer`.
fn merge(code: &mut Function<'_>, outer: usize, inner: usize) {
    let predecessors = |target: usize| {
        Vec::from_iter(
            (0..code.blocks.len()).filter(|&block| code.blocks[block].terminator.successors().contains(&target)),
        )
    };
    let (entries, mut latches) = (predecessors(outer), predecessors(inner));
    latches.retain(|&block| block != outer);
    // A latch of the inner loop may be one of the outer too, so each gets a block of its own.
    let detours = Vec::from_iter(code.blocks.len()..code.blocks.len() + latches.len());
    for (&latch, &detour) in latches.iter().zip(&detours) {
        let location = code.blocks[latch].location;
        code.blocks.push(Block { terminator: Terminator::Jump(outer), location, ..Block::default() });
        code.blocks[latch].terminator.redirect(inner, detour);
    }

    let mut moved = std::mem::take(&mut code.blocks[inner].phis);
    let kept = &mut code.blocks[outer].phis;
    for phi in &mut moved {
        let from = |phi: &Phi, block: usize| {
            phi.incoming.iter().find(|way| way.1 == block).map_or(Operand::Undefined, |way| way.0.clone())
        };
        let first = from(phi, outer);
        let source = kept.iter().find(|known| Operand::Local(known.result) == first);
        let entering = entries.iter().map(|&entry| (source.map_or(first.clone(), |source| from(source, entry)), entry));
        let going_round = latches.iter().zip(&detours).map(|(&latch, &detour)| (from(phi, latch), detour));
        phi.incoming = entering.chain(going_round).collect();
    }
    for phi in kept.iter_mut() {
        phi.incoming.extend(detours.iter().map(|&detour| (Operand::Local(phi.result), detour)));
    }
    kept.extend(moved);
}
