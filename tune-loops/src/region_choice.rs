//! Picks the regions of an instance that get schedules, and the one that its cases measure.

use std::collections::{BTreeMap, BTreeSet};

use tune_syntax::loops::{Instance, Probe};
use tune_syntax::{INTEGERS, Kernel, mentions};

use crate::ir::{Function, Obstacle, Parameter, Statement};
use crate::libm_calls::{self, Libm};
use crate::regions::{FoundRegion, Region};
use crate::{Isa, LoopKernel, Sizes, work};

const SHORT_FOR_INDEX: &str = "an index that its loops compute could pass the end of its slice; clamp it with `min`";

impl LoopKernel {
    fn typical_sizes(&self) -> Sizes {
        self.guessed_sizes(self.cases().first().copied())
    }

    /// Why a typical call would run as written, if that is no fault of its sizes.
    pub(crate) fn usual_obstacle(&self) -> Option<Obstacle> {
        let copies =
            self.function.parameters.iter().any(Parameter::is_copied).then(|| Obstacle::new(work::SELDOM_REUSED));
        let indices = self.function.body.iter().any(Statement::has_bind).then(|| Obstacle::new(SHORT_FOR_INDEX));
        self.function.skipped.first().cloned().or(copies).or(indices).filter(|_| !self.accepts(&self.typical_sizes()))
    }

    /// The lengths that case `number` needs of the slices whose length does not steer the loops.
    fn needed_lengths(&self, number: usize) -> impl Iterator<Item = (String, i64)> {
        let (function, sizes) = (&self.function, self.guessed_sizes(Some(number)));
        let bounded =
            function.parameters.entries().filter(|&(id, it)| it.slice().is_some() && !function.affects_dispatch(id));
        bounded.map(move |(id, parameter)| (parameter.name(), sizes.values[id]))
    }
}

/// The outermost of `found` that can be lifted, the measured one first, and why the innermost of the others cannot.
pub(crate) fn choose(
    syntax: &Kernel,
    instance: &Instance,
    found: &[FoundRegion],
    lift: &dyn Fn(&Probe, Libm) -> Result<Function, Obstacle>,
) -> (Vec<LoopKernel>, Vec<Obstacle>) {
    let (mut chosen, mut covered, mut obstacles) = (Vec::new(), BTreeSet::new(), Vec::new());
    for FoundRegion { number, parent, position, is_direct, has_float_tests, probe } in found.iter().cloned() {
        if covered.contains(&parent) {
            covered.insert(number);
            continue;
        }
        let returns_integers =
            mentions(&syntax.function.sig.output, &|word| INTEGERS.contains(&word) || word == "bool");
        let may_decide = returns_integers || (has_float_tests && !syntax.gives_only_floats());
        let region =
            Region { number, position: position.clone(), is_measured: is_direct, may_decide, lengths: BTreeMap::new() };
        let kernel = libm_calls::as_allowed(&|libm| {
            let mut function = lift(&probe, libm)?;
            work::demand_long_loops(&mut function);
            Ok(LoopKernel::new(syntax.clone(), instance.clone(), Some(region.clone()), function))
        });
        let kernel = kernel.and_then(|kernel| {
            if kernel.accepts(&kernel.typical_sizes()) {
                return Ok(kernel);
            }
            Err(kernel
                .usual_obstacle()
                .unwrap_or_else(|| Obstacle::new("these loops are too short to gain from a schedule")))
        });
        match kernel {
            Ok(kernel) => {
                covered.insert(number);
                chosen.push(kernel);
            }
            Err(_) if found.iter().any(|inner| inner.parent == number && inner.number != number) => {}
            Err(obstacle) => obstacles.push(Obstacle { position: obstacle.position.or(Some(position)), ..obstacle }),
        }
    }
    put_measured_first(&mut chosen, instance);
    (chosen, obstacles)
}

/// That is the one with the most work that a schedule can speed up. It must not depend on the machine.
fn put_measured_first(chosen: &mut [LoopKernel], instance: &Instance) {
    let mut lengths = BTreeMap::<usize, BTreeMap<String, i64>>::new();
    for (kernel, &case) in chosen.iter().flat_map(|kernel| instance.cases.iter().map(move |case| (kernel, case))) {
        for (name, length) in kernel.needed_lengths(case) {
            let known = lengths.entry(case).or_default().entry(name).or_default();
            *known = length.max(*known);
        }
    }
    let is_alone = chosen.len() == 1;
    chosen.sort_by_cached_key(|kernel| {
        let sizes = kernel.typical_sizes();
        let may_gain = is_alone || kernel.lack_of_schedules(&sizes, Isa::Avx2).is_none();
        std::cmp::Reverse((kernel.is_measured(), may_gain, kernel.operations(&sizes) as u64))
    });
    for (at, kernel) in chosen.iter_mut().enumerate() {
        let others = kernel.other_layouts.iter_mut().map(|other| &mut other.region);
        for region in others.chain([&mut kernel.region]).flatten() {
            region.is_measured &= at == 0;
            region.lengths = lengths.clone();
        }
    }
}
