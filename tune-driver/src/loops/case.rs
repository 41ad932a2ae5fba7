//! One case of a loop kernel: its sizes, and what builds, checks and times its variants.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use tune_core::{Builder, Config, Error, Failure, FailureClass, Outcome, Purpose, Runner, Timing, fail_point};
use tune_loops::{Isa, LoopKernel, Sizes};
use tune_runner::{Executor, Harness, Setup};

use super::{Problem, harness};
use crate::backend::{PreparedCase, SearchSetup};
use crate::rustc::VariantCompiler;
use crate::{Artifact, BatchBuilder, Event, Fault, PlannedKernel, Tuner, machine};

/// Measuring keeps this many copies of a case's slices at most.
const COPIES: f64 = 5.0;
/// A slice that is left out, and that data indexes, gets up to two to this power of elements.
const MAX_INDEX_BITS: u32 = 26;
const AWKWARD_SIZES: usize = 12;
/// The body as written may run this long, or for the budget, before a plain vector schedule stands in for it.
const MIN_PATIENCE_WITH_ORIGINAL: Duration = Duration::from_secs(15);
/// A body with a loop that cannot be counted may take this long on all awkward sizes, or they are left out.
const PATIENCE_WITH_AWKWARD_SIZES: Duration = Duration::from_secs(4);
/// Variants to a rustc call. More would share its start-up better, but teach the search later.
const VARIANTS_PER_JOB: usize = 6;

pub(crate) struct LoopCase<'a> {
    kernel: &'a LoopKernel,
    planned: &'a PlannedKernel,
    tuner: &'a Tuner<'a>,
    case: usize,
    pub sizes: Sizes,
    /// Whether it passes the entry check.
    pub is_accepted: bool,
    /// Whether the body is known to end on the awkward sizes, so that finalists can be checked there.
    ends_elsewhere: bool,
    pub harness: Harness,
}

/// A case with the sizes that it gives, by parameter of `kernel`.
pub(crate) struct GivenCase<'a> {
    pub kernel: &'a LoopKernel,
    pub number: usize,
    given: Vec<Option<i64>>,
}

impl<'a> GivenCase<'a> {
    pub fn new(
        kernel: &'a LoopKernel,
        planned: &PlannedKernel,
        number: usize,
        tuner: &Tuner<'_>,
    ) -> Result<Self, Fault> {
        Ok(Self { kernel, number, given: given(kernel, planned, number, tuner)? })
    }

    /// With a length for each slice that it leaves out.
    pub fn sizes(&self) -> Sizes {
        self.kernel.sizes(&self.given)
    }
}

/// The sizes that a case gives. Its expressions are compiled and run, unless they are plain numbers.
fn given(
    kernel: &LoopKernel,
    planned: &PlannedKernel,
    case: usize,
    tuner: &Tuner<'_>,
) -> Result<Vec<Option<i64>>, Fault> {
    if let Some(given) = kernel.recorded_sizes(case) {
        return Ok(given);
    }
    kernel
        .check_case(case)
        .map_err(|reason| Fault::Case(Error::new(reason).at(planned.mention(&planned.cases()[case]))))?;
    if let Some(given) = kernel.literal_sizes(case) {
        return Ok(given);
    }
    let (harness, room) = (harness::build(kernel, planned, tuner)?, tuner.executor.host().memory / COPIES);
    let reply = tuner.executor.ask(&harness, format!("sizes {case} {}", room as u64))?;
    reply.map(|text| text.split_whitespace().map(|word| word.parse().ok()).collect()).map_err(|failure| {
        let is_too_large = ["memory allocation", "capacity overflow"].iter().any(|sign| failure.message.contains(sign));
        let at_case = |message: String| Error::new(message).at(planned.mention(&planned.cases()[case]));
        match kernel.region() {
            _ if is_too_large => Fault::Case(at_case(too_large("its inputs need more", room))),
            // The lengths of the slices that it leaves out are guesses, so the case need not be at fault.
            Some(region) => Fault::Unbuilt(at_case(format!(
                "the loops at line {} cannot be measured: {}; give every argument, with typical sizes",
                region.position.line, failure.message
            ))),
            None => Fault::Case(at_case(format!("its expressions failed: {}", failure.message))),
        }
    })
}

impl<'a> LoopCase<'a> {
    /// Its slices may take `room` bytes, if the host has memory for that.
    pub fn new(
        GivenCase { kernel, number: case, given }: GivenCase<'a>,
        planned: &'a PlannedKernel,
        tuner: &'a Tuner<'a>,
        room: f64,
    ) -> Result<Self, Fault> {
        fail_point("prepare", &planned.name);
        let room = room.min(tuner.executor.host().memory / COPIES);
        let sizes = kernel.sizes(&given);
        let bytes = kernel.bytes(&sizes);
        if bytes > room {
            let message = too_large(&format!("its slices take {:.1} GB", bytes / 1e9), room);
            return Err(Fault::Case(Error::new(message).at(planned.mention(&planned.cases()[case]))));
        }
        let harness = harness::build(kernel, planned, tuner)?;
        let is_accepted = kernel.accepts(&sizes);
        let mut prepared = Self { kernel, planned, tuner, case, is_accepted, ends_elsewhere: true, sizes, harness };
        prepared.suit_data(&given, room)?;
        if kernel.function.may_not_end() {
            prepared.ends_elsewhere = prepared.see_it_end()?;
        }
        Ok(prepared)
    }

    fn problem(&self, has_awkward_sizes: bool) -> Problem<'a> {
        let (kernel, seed) = (self.kernel, self.planned.settings.seed);
        let count = if has_awkward_sizes && self.is_accepted { AWKWARD_SIZES } else { 0 };
        let awkward = kernel.awkward_sizes(&self.sizes, count, seed);
        Problem { kernel, case: self.case, sizes: self.sizes.clone(), awkward, seed }
    }

    /// Runs the body on the case against a limit, since later runs have none. True if it ends on the awkward sizes too.
    fn see_it_end(&self) -> Result<bool, Fault> {
        let ends = |has_awkward_sizes: bool, limit: Duration| {
            let opened = self.tuner.executor.open(&self.harness, &self.problem(has_awkward_sizes).setup(), limit)?;
            Ok::<_, Fault>(!opened.is_err_and(|failure| failure.class == FailureClass::RunTimeout))
        };
        let (start, patience) = (Instant::now(), self.harness.run_timeout.unwrap_or(MIN_PATIENCE_WITH_ORIGINAL));
        if !ends(false, patience)? {
            let message = format!(
                "the body as written did not end within {patience:?}; give each slice that it reads, with values on which its loops end"
            );
            return Err(Fault::Unbuilt(Error::new(message).at(self.planned.mention(&self.planned.cases()[self.case]))));
        }
        ends(true, 2 * start.elapsed() + PATIENCE_WITH_AWKWARD_SIZES)
    }

    /// What checks and times variants. Given a `budget`, the variant that `plain` builds stands in for a slower body.
    pub fn runner(
        &self,
        budget: Option<Duration>,
        plain: &mut dyn FnMut() -> Result<Result<Artifact, Failure>, Error>,
    ) -> Result<Box<dyn Runner<Artifact> + 'a>, Fault> {
        let Self { kernel, planned, tuner, case, .. } = *self;
        let problem = self.problem(self.ends_elsewhere);
        // A stand-in would have to be in every program.
        let budget = budget.filter(|_| !tuner.executor.runs_programs());
        let patience = budget.map_or(Duration::MAX, |budget| budget.max(MIN_PATIENCE_WITH_ORIGINAL));
        let setup = match tuner.executor.open(&self.harness, &problem.setup(), patience)? {
            Ok(_) => problem.setup(),
            Err(failure) if failure.class == FailureClass::RunTimeout => {
                stand_in(plain()?, tuner.executor, &self.harness, &problem, patience)?
            }
            Err(failure) => {
                let or_data =
                    if kernel.inspects() { ", or give its indices and the slices that they reach" } else { "" };
                let message =
                    format!("the body as written fails on it: {}; correct the case's sizes{or_data}", failure.message);
                return Err(Fault::Case(Error::new(message).at(planned.mention(&planned.cases()[case]))));
            }
        };
        Ok(tuner.executor.runner(self.harness.clone(), setup))
    }

    /// Where the entry check reads data, runs it, and lengthens the slices that were left out until it passes.
    fn suit_data(&mut self, given: &[Option<i64>], room: f64) -> Result<(), Fault> {
        let Self { kernel, planned, tuner, case, .. } = *self;
        // On a 32-bit target it also refuses sizes whose products overflow there.
        if !(self.is_accepted && (kernel.inspects() || tuner.plan.target.may_have_32_bits())) {
            return Ok(());
        }
        let longer = (4..=MAX_INDEX_BITS).map_while(|bits| kernel.sizes_for_data(given, 1 << bits));
        let mut tries: Vec<_> =
            [self.sizes.clone()].into_iter().chain(longer.filter(|sizes| kernel.bytes(sizes) <= room)).collect();
        tries.dedup();
        self.is_accepted = false;
        for sizes in tries {
            let problem = Problem { kernel, case, sizes, awkward: Vec::new(), seed: planned.settings.seed };
            if tuner.executor.ask(&self.harness, problem.request("fits"))?.is_ok_and(|reply| reply.trim() == "1") {
                (self.sizes, self.is_accepted) = (problem.sizes, true);
                break;
            }
        }
        Ok(())
    }
}

impl PreparedCase for LoopCase<'_> {
    fn sizes(&self) -> BTreeMap<String, i64> {
        self.kernel.named_sizes(&self.sizes)
    }

    fn search_setup(&self, budget: Duration) -> Result<SearchSetup<'_>, Fault> {
        let Self { kernel, planned, tuner, sizes, .. } = self;
        let (case, settings, is_tunable) = (&planned.cases()[self.case], &planned.settings, self.is_accepted);
        let machine = machine::modelled(tuner.executor.host(), planned.machine.isa, settings.threads);
        let (space, level, jobs) = (kernel.space(sizes, machine), machine.isa, settings.jobs());
        let sizes = Some(sizes).filter(|_| !case.seen.varies);
        let compiler = VariantCompiler { compiler: tuner.compiler()?, harness: &self.harness.library };
        let mut builder = VariantBuilder { kernel, sizes, level, compiler, jobs, timeout: settings.build_timeout };
        let has_schedules = is_tunable && !space.best_guess().is_empty();
        let mut plain = || Ok(builder.build(&[space.plainest()], Purpose::Final)?.remove(0));
        let runner = self.runner(has_schedules.then_some(budget), &mut plain)?;
        if !is_tunable {
            let reason = match kernel.function.skipped.first() {
                Some(obstacle) => format!("it runs as written, perhaps since {obstacle}"),
                None if kernel.region().is_some() => "its loops are too short or too uneven for a schedule; choose typical sizes".into(),
                None => "a loop is empty, writes overlap or an early exit is taken, so it runs as written; choose typical sizes".into(),
            };
            (tuner.report)(Event::Warning(format!("{}: {reason}", planned.mention(case))));
        }
        let (space, builder) = (Box::new(space), Box::new(builder));
        Ok(SearchSetup { space, builder, runner, batch: VARIANTS_PER_JOB * jobs, has_variants: has_schedules })
    }
}

#[derive(Clone, Copy)]
struct VariantBuilder<'a> {
    kernel: &'a LoopKernel,
    /// Those that its variants may take for constants.
    sizes: Option<&'a Sizes>,
    /// That of the CPU which measures.
    level: Isa,
    compiler: VariantCompiler<'a>,
    jobs: usize,
    timeout: Duration,
}

impl Builder for VariantBuilder<'_> {
    type Artifact = Artifact;

    fn build(&mut self, configs: &[Config], purpose: Purpose) -> Result<Vec<Result<Artifact, Failure>>, Error> {
        let Self { kernel, sizes, level, compiler, jobs, timeout } = *self;
        // A record of the same machine may come from a system that showed more of the CPU's features.
        let source = |configs: &[Config], purpose| {
            let lacking = configs.iter().map(|it| kernel.level(it)).find(|&it| !level.includes(it));
            match lacking {
                Some(needed) => Err(format!("this CPU lacks `{}`", needed.name())),
                None => kernel.variants_source(configs, sizes, purpose),
            }
        };
        // In order of size, the jobs get equal shares, and no core waits for the others.
        let mut order = Vec::from_iter(0..configs.len());
        order.sort_by_cached_key(|&at| Reverse(kernel.code_size(&configs[at], sizes)));
        let sorted = Vec::from_iter(order.iter().map(|&at| configs[at].clone()));
        let built = BatchBuilder { compiler: &compiler, source: &source, jobs, timeout }.build(&sorted, purpose)?;
        Ok(BTreeMap::from_iter(order.into_iter().zip(built)).into_values().collect())
    }
}

fn too_large(what: &str, room: f64) -> String {
    format!(
        "it is too large: {what}, and this machine has memory to measure {:.1} GB; use smaller sizes of the same shape",
        room / 1e9
    )
}

/// Makes a plain schedule the reference for the case, once it agrees with the body on the other sizes.
fn stand_in(
    plain: Result<Artifact, Failure>,
    executor: &dyn Executor,
    harness: &Harness,
    problem: &Problem<'_>,
    cut_short: Duration,
) -> Result<Setup, Error> {
    let failed = |failure: Failure| {
        Error::new(format!(
            "the body as written is too slow to check against, and its stand-in failed: {}",
            failure.message
        ))
    };
    let plain = plain.map_err(failed)?;
    let setup = Setup::Loop { opening: problem.request("open"), reference: plain.clone(), cut_short: Some(cut_short) };
    executor.open(harness, &setup, Duration::MAX)?.map_err(failed)?;
    let once = Timing { repeat: 1, min_time: Duration::ZERO, cooldown: Duration::ZERO, allowance: Duration::ZERO };
    match executor.run(harness, &setup, &[plain], Purpose::Final, &once)?.remove(0) {
        Outcome::Measured(_) => Ok(setup),
        Outcome::Failed(failure) => Err(failed(failure)),
    }
}
