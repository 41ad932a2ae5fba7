//! Finds the probe of each region that a kernel offers in the LLVM IR.

use std::collections::BTreeMap;

use tune_loops::FoundRegion;
use tune_syntax::loops::Probe;

use crate::llvm::{Module, Operand, Operation};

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
