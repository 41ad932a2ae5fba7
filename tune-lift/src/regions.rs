//! Has a kernel offer its regions, and finds the probe of each in the LLVM IR.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use tune_loops::Probe;
use tune_loops::regions::{Candidate, FoundRegion, probe_items, trial_items, with_regions};

use crate::CompileError;
use crate::llvm::{Module, Operand, Operation};

/// Which regions a kernel is to offer in a compilation that is not the program's.
#[derive(Serialize, Deserialize)]
pub enum RegionOrder {
    /// All that compile, to the lifter. `marker` is that of the kernel's probes.
    Probe { marker: String, errors: Vec<CompileError> },
    /// This one, to the harness.
    Measure(usize),
}

impl RegionOrder {
    /// Changes `body`, which stands in `file`.
    pub fn apply(&self, body: &mut syn::Block, file: &str) {
        let items;
        (items, *body) = match self {
            Self::Measure(number) => (trial_items(), with_regions(body, &|it| it.number == *number)),
            Self::Probe { marker, errors } => (probe_items(marker), with_probes(body, file, errors)),
        };
        body.stmts.insert(0, syn::Stmt::Item(syn::Item::Verbatim(items)));
    }
}

/// `body` with each region that none of `errors` may come from.
fn with_probes(body: &syn::Block, file: &str, errors: &[CompileError]) -> syn::Block {
    let span = body.brace_token.span;
    let is_own = |error: &&CompileError| {
        error.file == file && (span.open().start().line..=span.close().end().line).contains(&error.line)
    };
    let lines = BTreeSet::from_iter(errors.iter().filter(is_own).map(|error| error.line));
    // An error that no kernel has mended may stand in the definition of a macro that this one uses.
    let has_others = errors.iter().any(|error| error.is_repeated && !is_own(&error));
    let unexplained = std::cell::RefCell::new(lines.clone());
    let is_sound = |candidate: &Candidate| {
        unexplained.borrow_mut().retain(|line| !candidate.lines.contains(line));
        lines.range(candidate.lines.clone()).next().is_none() && !(candidate.has_macros && has_others)
    };
    let wrapped = with_regions(body, &is_sound);
    if unexplained.into_inner().is_empty() { wrapped } else { body.clone() }
}

/// The regions of the instance that `probe` calls, each before those within it.
///
/// An offer that is not inlined into the probe may be that of another instance, if the kernel `is_generic`.
pub fn offered(module: &Module<'_>, probe: &Probe, is_generic: bool) -> Vec<FoundRegion> {
    let (marker, mut is_marked) = (Probe::offer_marker(&probe.marker), false);
    let has_float_tests =
        [" fcmp ", "fptosi", "fptoui"].into_iter().any(|word| module.mentioning(word).any(|name| name == probe.symbol));
    let mut offers = BTreeMap::<usize, Vec<FoundRegion>>::new();
    for caller in module.mentioning(&probe.marker) {
        let blocks = module.function(caller).map(|function| function.blocks).unwrap_or_default();
        for instruction in blocks.iter().flat_map(|block| &block.instructions) {
            let Operation::Call { function, arguments, .. } = &instruction.operation else { continue };
            let positions =
                if function.starts_with(&probe.marker) { module.positions(instruction.location) } else { continue };
            let depth = Some(positions.len()).filter(|_| caller == probe.symbol);
            is_marked |= *function == probe.marker && depth == Some(probe.depth);
            let operands = Vec::from_iter(arguments.iter().map(|argument| match argument.1 {
                Operand::Zero => Operand::Integer(0),
                ref other => other.clone(),
            }));
            let [
                Operand::Global(symbol, 0),
                Operand::Integer(number),
                Operand::Integer(parent),
                Operand::Integer(line),
            ] = &operands[..]
            else {
                continue;
            };
            let is_direct = depth == Some(probe.depth + 1);
            let position =
                positions.into_iter().flatten().next().filter(|_| *function == marker && (is_direct || !is_generic));
            offers.entry(*number as usize).or_default().extend(position.map(|mut position| {
                position.line = *line as u32;
                let (number, parent, probe) = (*number as usize, *parent as usize, probe.of_region(symbol.clone()));
                FoundRegion { number, parent, position, is_direct, has_float_tests, probe }
            }));
        }
    }
    let is_unique =
        |offers: &Vec<FoundRegion>| is_marked && offers.iter().all(|it| it.probe.symbol == offers[0].probe.symbol);
    offers
        .into_values()
        .filter(is_unique)
        .filter_map(|offers| offers.into_iter().max_by_key(|it| it.is_direct))
        .collect()
}
