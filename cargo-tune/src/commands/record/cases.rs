//! Chooses the cases of one kernel from all its calls.

use std::collections::{BTreeMap, BTreeSet};

use tune_core::{RecordedCase, RecordedKernel, digest};
use tune_driver::PlannedKernel;
use tune_loops::LoopKernel;
use tune_syntax::Case;

use super::clusters::{Cluster, Point, clusters};
use super::describe::{Described, describe};
use super::instances::{Generics, Spellings};
use crate::program::matching::{distance, is_of_instance, nearest, written_sizes};
use crate::program::{Calls, Shape};

/// A case with less than this part of all kernels' time is not worth a search, unless it is its instance's first.
const NEGLIGIBLE: f64 = 0.001;
/// A case is tuned for its exact sizes only if this part of its calls has them.
const EXACT: f64 = 0.75;
/// An earlier recording stays while its sizes and its numbers of calls are within this ratio of the new ones.
const STEADY: f64 = 1.25;

/// What has come of one kernel's calls.
#[derive(Default)]
pub struct Choice<'a> {
    pub recorded: RecordedKernel,
    /// For each of its cases, the call whose values it has.
    pub sources: Vec<Option<Source<'a>>>,
    /// Why some calls gave no case.
    pub obstacles: BTreeSet<String>,
}

#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub shape: &'a Shape,
    /// Whether trials need the contents of its slices.
    pub needs_inputs: bool,
}

/// Whether the speed of a kernel with this lifted `body` may depend on its data.
pub fn needs_inputs(body: Option<&LoopKernel>) -> bool {
    body.is_none_or(|body| !body.can_be_forged() || body.is_steered_by_data())
}

/// `kernel` has been lifted for each instance that has one of `spellings`. All kernels took `all_seconds`.
pub fn choose<'a>(kernel: &PlannedKernel, calls: &'a Calls, spellings: &Spellings, all_seconds: f64) -> Choice<'a> {
    let (mut choice, mut counts, mut by_instance) =
        (Choice::default(), BTreeMap::<_, u64>::new(), BTreeMap::<_, Vec<_>>::new());
    calls.shapes.iter().for_each(|shape| by_instance.entry(&shape.generics).or_default().push(shape));
    // Which sizes were rounded depends on the order of threads, but their orders of magnitude do not.
    let has_rounded = calls.shapes.iter().any(|shape| shape.is_rounded);
    let (mut unrecorded, digested) =
        (Vec::new(), |size: i64| if has_rounded { size.leading_zeros().into() } else { size });
    for (generics, shapes) in by_instance {
        match of_instance(kernel, &shapes, spellings.of(generics), all_seconds) {
            Ok((described, cases)) => {
                for Described { case, shape, .. } in described {
                    *counts
                        .entry((generics, case.sizes.into_values().map(digested).collect::<Vec<_>>()))
                        .or_default() += shape.calls;
                }
                for (case, source) in cases {
                    choice.recorded.cases.push(case);
                    choice.sources.push(Some(source));
                }
            }
            Err(obstacle) => {
                choice.obstacles.insert(obstacle);
                unrecorded.extend(shapes);
            }
        }
    }
    choice.weigh_written(kernel, &unrecorded);
    choice.recorded.calls = calls.count();
    choice.recorded.digest = digest(&format!("{} {counts:?} {:?}", calls.count(), choice.obstacles))[..16].to_owned();
    choice
}

fn written_cases(kernel: &PlannedKernel) -> impl Iterator<Item = &Case> {
    kernel.cases().iter().filter(|case| case.recorded.is_none())
}

type InstanceCases<'a> = (Vec<Described<'a>>, Vec<(RecordedCase, Source<'a>)>);

/// The shapes that can be tuned and their cases, or why there are none.
fn of_instance<'a>(
    kernel: &PlannedKernel,
    shapes: &[&'a Shape],
    generics: Result<Generics, String>,
    all_seconds: f64,
) -> Result<InstanceCases<'a>, String> {
    let generics = generics?;
    let instances = kernel.kernel.loops().and_then(|loops| loops.instances());
    let body = instances.and_then(|instances| match generics.is_empty() {
        true => instances.all.iter().find(|body| body.is_measured()),
        false => (0..kernel.cases().len())
            .filter(|&at| names_instance(&kernel.cases()[at], &generics))
            .find_map(|at| instances.of_case(at)),
    });
    let described = shapes.iter().map(|shape| describe(kernel, body, shape)).collect::<Result<Vec<_>, _>>()?;
    let mut described = Vec::from_iter(described.into_iter().flatten());
    if described.is_empty() {
        return Err(
            "with the sizes that it was called with, a loop is empty or a check fails, so it runs as written".into()
        );
    }
    described.sort_by(|a, b| a.case.sizes.cmp(&b.case.sizes));
    let groups = Vec::from_iter(described.chunk_by(|a, b| a.case.sizes == b.case.sizes));
    let needs_inputs = needs_inputs(body);
    let point = |group: &&[Described<'_>]| Point {
        sizes: group[0].case.sizes.values().copied().collect(),
        calls: group.iter().map(|it| it.shape.calls).sum(),
        seconds: group.iter().map(|it| it.shape.seconds).sum(),
        is_preferred: needs_inputs && group.iter().any(|it| it.shape.has_kept_inputs()),
    };
    let points = Vec::from_iter(groups.iter().map(point));
    let matters = |(rank, cluster): &(usize, Cluster)| {
        *rank == 0 || cluster.members.iter().map(|&at| points[at].seconds).sum::<f64>() >= NEGLIGIBLE * all_seconds
    };
    let cases = clusters(&points).into_iter().enumerate().filter(matters).map(|(_, cluster)| {
        let (own, members) = (groups[cluster.representative], cluster.members.iter().flat_map(|&at| groups[at]));
        let first = own.iter().find(|it| it.shape.has_kept_inputs()).unwrap_or(&own[0]);
        let mut case = RecordedCase { generics: generics.clone(), ..with_traits(first, &Vec::from_iter(members)) };
        let exact: u64 = own.iter().filter(|it| !it.shape.is_rounded).map(|it| it.shape.calls).sum();
        case.varies = (exact as f64) < EXACT * case.calls as f64;
        (as_written(kernel, case), Source { shape: first.shape, needs_inputs })
    });
    let cases = cases.collect();
    Ok((described, cases))
}

/// Whether `case` gives each of `generics`, and as that has it.
pub fn names_instance(case: &Case, generics: &Generics) -> bool {
    generics.keys().all(|name| case.argument(name).is_some()) && is_of_instance(case, generics)
}

/// The case of `own`, with the calls of all `members`, and with how those met their slices.
fn with_traits(own: &Described<'_>, members: &[&Described<'_>]) -> RecordedCase {
    let mut case = RecordedCase { calls: members.iter().map(|it| it.shape.calls).sum(), ..own.case.clone() };
    let probed = Vec::from_iter(members.iter().map(|it| it.shape).filter(|shape| shape.probes > 0));
    let probes: u64 = probed.iter().map(|shape| shape.probes).sum();
    for (name, _) in own.shape.arguments.iter().filter(|(_, argument)| argument.is_slice() && probes > 0) {
        let seen = || probed.iter().filter_map(|shape| shape.arguments.get(name));
        case.offsets.insert(name.clone(), seen().fold(0, |all, slice| all | slice.offset));
        if 2 * seen().map(|slice| slice.in_memory).sum::<u64>() > probes && !own.sparse.contains(name) {
            case.from_memory.insert(name.clone());
        }
    }
    case
}

/// `case`, or a reference to the one in the attribute that has the same sizes and would only hide it.
fn as_written(kernel: &PlannedKernel, case: RecordedCase) -> RecordedCase {
    let is_same = |written: &&Case| {
        let sizes = written_sizes(written);
        is_of_instance(written, &case.generics) && case.sizes.iter().all(|(name, size)| sizes.get(name) == Some(size))
    };
    let Some(written) = written_cases(kernel).find(is_same) else { return case };
    let RecordedCase { calls, offsets, from_memory, varies, .. } = case;
    RecordedCase { written: Some(written.key()), calls, offsets, from_memory, varies, ..RecordedCase::default() }
}

impl Choice<'_> {
    /// Counts `shapes`, which gave no case, towards the nearest cases of the attribute.
    pub fn weigh_written(&mut self, kernel: &PlannedKernel, shapes: &[&Shape]) {
        let cases = Vec::from_iter(written_cases(kernel).map(|case| (case, written_sizes(case))));
        let mut calls = BTreeMap::<_, u64>::new();
        for shape in shapes {
            nearest(shape, &cases)
                .into_iter()
                .for_each(|at| *calls.entry(cases[at].0.key()).or_default() += shape.calls);
        }
        for (key, calls) in calls {
            self.recorded.cases.push(RecordedCase { written: Some(key), calls, ..RecordedCase::default() });
            self.sources.push(None);
        }
    }

    /// Takes `earlier` in place of what is new, if only noise tells them apart. So recording again changes nothing.
    pub fn keep_if_steady(&mut self, earlier: &RecordedKernel) {
        let is_close = |a: i64, b: i64| distance(a, b) <= STEADY.ln();
        let is_alike = |a: &RecordedCase, b: &RecordedCase| {
            let are_near = a.sizes.keys().eq(b.sizes.keys())
                && a.sizes.values().zip(b.sizes.values()).all(|(&a, &b)| is_close(a, b));
            (&a.generics, &a.written) == (&b.generics, &b.written)
                && (if a.varies && b.varies { are_near } else { a.sizes == b.sizes })
                && is_close(a.calls as i64, b.calls as i64)
        };
        let new = &self.recorded.cases;
        let are_alike = new.len() == earlier.cases.len()
            && earlier.cases.iter().all(|old| new.iter().any(|new| is_alike(old, new)))
            && is_close(earlier.calls as i64, self.recorded.calls as i64);
        // The digest does not cover which cases the attribute has.
        let written = |cases: &[RecordedCase]| cases.iter().any(|case| case.written.is_some());
        if are_alike || (earlier.digest == self.recorded.digest && written(new) == written(&earlier.cases)) {
            let same =
                |old: &RecordedCase| new.iter().position(|new| (new.key(), &new.lengths) == (old.key(), &old.lengths));
            self.sources = earlier.cases.iter().map(|old| self.sources[same(old)?]).collect();
            self.recorded = earlier.clone();
        }
    }
}
