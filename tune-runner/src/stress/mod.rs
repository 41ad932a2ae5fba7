//! Finds the stress inputs that a knob kernel's default accepts: copies of a case that are longer, or have extreme values.
//!
//! Only the default runs here. An input on which it fails, is too slow or disagrees with itself is passed over.

mod growth;
mod inputs;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use tune_core::Result;
use tune_runtime::stress::{Argument, Change, Fill};

use self::growth::{Growth, growths};
pub use self::inputs::StressPlan;
use self::inputs::{Inputs, Pattern, Sizes};
use crate::measurer::{ChildContext, Measurer};
use crate::reference::{Input, Reference, Task, memory_limit, opening_limit};
use crate::{Artifact, Harness};

/// An input's cost is the time to make it, and to run the default on it twice. All inputs of a case may cost this
/// much, and this many times the case itself.
const ALLOWANCE: Duration = Duration::from_secs(1);
const ALLOWED_CASES: u32 = 4;
/// Trying each value of a byte gets this much before the longest inputs, and then whatever they leave.
const BYTES_ALLOWANCE: Duration = Duration::from_millis(300);
/// The default is stopped after this long, and this many times the cost of the input before.
const MIN_TIMEOUT: Duration = Duration::from_millis(250);
const TIMEOUT_FACTOR: u32 = 10;

const MAX_SIZE: u64 = 1 << 24;
/// Twice what 16 bits count.
const MEDIUM_SIZE: u64 = 1 << 17;
/// Beyond twice the case's cost, an input that costs this much is not doubled again.
const MAX_STEP_COST: Duration = Duration::from_millis(25);
/// It is all the same, if at its pace one of the medium size costs no more than this.
const MAX_MEDIUM_COST: Duration = Duration::from_millis(400);
/// Beyond twice the case's cost, an input of at most this cost is tried with all extremes.
const MAX_LONG_COST: Duration = Duration::from_millis(10);
/// A few inputs of at most this cost are checked in every trial, so that the search soon leaves what is wrong.
const MAX_QUICK_COST: Duration = Duration::from_millis(5);
/// The ways of growing that are followed, and how many of them get all extremes beyond the medium size.
const MAX_GROWTHS: usize = 4;
const MAX_LONG_GROWTHS: usize = 2;

/// An input that the default accepts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StressCheck {
    pub(crate) reference: Reference,
    pub(crate) description: String,
    /// Whether trials are checked on it, and not only finalists.
    pub(crate) is_quick: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Stress {
    pub checks: Vec<StressCheck>,
    /// The measures of each longer input that `checks` hold with every extreme that the default accepts on the case.
    pub covered: Vec<Vec<String>>,
    /// Whether the default failed on some input.
    pub(crate) has_failed: bool,
}

/// One of the ever longer copies of a case.
#[derive(Clone)]
struct Step {
    sizes: Sizes,
    cost: Duration,
    measures: Vec<String>,
}

impl Step {
    fn largest(&self) -> u64 {
        self.sizes.iter().flatten().copied().max().unwrap_or(0)
    }
}

/// Runs the default on one input after another, in one process for as long as that lasts.
struct Prober<'a> {
    child_context: ChildContext<'a>,
    harness: &'a Harness,
    case: &'a Reference,
    measurer: Option<Measurer<'a>>,
}

impl Prober<'_> {
    /// `None` if the default does not accept the input within `limit`.
    fn run(&mut self, changes: &[Change], limit: Duration) -> Result<Option<(Reference, Vec<Argument>)>> {
        let mut measurer = match self.measurer.take() {
            Some(running) => running,
            None => {
                let mut measurer = Measurer::start(self.child_context, self.harness)?;
                measurer.limit_memory(memory_limit(self.case.memory));
                if measurer.ask("start", &Artifact::Original, opening_limit(self.harness))?.is_err() {
                    return Ok(None);
                }
                measurer
            }
        };
        let name = changes.iter().map(Change::to_string).collect::<Vec<_>>().join(",");
        let task = Task { case: self.case.task.case, input: Input::Stress(name) };
        let run = Reference::run(&mut measurer, task, self.case.stack, limit)?.ok();
        self.measurer = run.is_some().then_some(measurer);
        Ok(run)
    }
}

struct Explorer<'a> {
    prober: Prober<'a>,
    inputs: Inputs<'a>,
    /// The case as it is given.
    origin: Step,
    deadline: Instant,
    /// By name, each input that was tried, with its place among the checks and its arguments if it was accepted.
    tried: BTreeMap<String, Option<(usize, Vec<Argument>)>>,
    stress: Stress,
}

impl Stress {
    pub(crate) fn find(
        child_context: ChildContext<'_>,
        harness: &Harness,
        case: &Reference,
        plan: &StressPlan,
    ) -> Result<Self> {
        let (mut prober, count) = (Prober { child_context, harness, case, measurer: None }, plan.names.len());
        let Some((unchanged, arguments)) = prober.run(&vec![Change::default(); count], opening_limit(harness))? else {
            return Ok(Self { has_failed: true, ..Self::default() });
        };
        let origin =
            Step { sizes: vec![None; count], cost: unchanged.cost.min(case.cost), measures: unchanged.measures };
        let (inputs, deadline) = (Inputs { plan, arguments }, Instant::now() + ALLOWANCE + ALLOWED_CASES * origin.cost);
        let mut explorer =
            Explorer { prober, inputs, origin, deadline, tried: BTreeMap::new(), stress: Self::default() };
        explorer.explore()?;
        Ok(explorer.stress)
    }
}

impl Explorer<'_> {
    /// What finds the most faults comes first, since the time may run out.
    fn explore(&mut self) -> Result<()> {
        let (origin, highest) = (self.origin.clone(), self.inputs.uniform(Fill::Max));
        self.try_quick(&origin, &highest)?;
        let mut growths = growths(&self.inputs.sizes()).into_iter();
        let mut ladders = Vec::from_iter(self.next_ladder(&mut growths)?);
        let medium = ladders.first().and_then(|ladder| self.medium(ladder)).unwrap_or(&origin).clone();
        self.try_quick(&medium, &highest)?;
        self.try_quick(&medium, &self.inputs.uniform(Fill::Given))?;

        let extremes = self.try_all(&origin, self.inputs.extremes())?;
        self.try_all(&medium, self.inputs.sought_values())?;
        self.cover(&medium, &extremes)?;
        self.try_bytes(&medium)?;
        while ladders.len() < MAX_GROWTHS
            && let Some(ladder) = self.next_ladder(&mut growths)?
        {
            if let Some(medium) = self.medium(&ladder) {
                self.try_all(medium, self.inputs.sought_values())?;
                self.cover(medium, &extremes)?;
            }
            ladders.push(ladder);
        }
        for ladder in ladders.iter().take(MAX_LONG_GROWTHS) {
            if let Some(long) = self.last_cheap(ladder) {
                self.cover(long, &extremes)?;
            }
        }
        self.try_all(&origin, self.inputs.largest_integers())?;
        self.try_all(&medium, self.inputs.all_bytes()).map(drop)
    }

    /// The input's place among the checks and its arguments, if the default accepts it and there is time to ask.
    fn try_input(&mut self, step: &Step, pattern: &Pattern) -> Result<Option<(usize, Vec<Argument>)>> {
        let changes = self.inputs.changes(&step.sizes, pattern);
        let name = format!("{changes:?}");
        if changes.iter().all(|change| *change == Change::default()) {
            return Ok(None);
        }
        if !self.tried.contains_key(&name) && Instant::now() < self.deadline {
            let run = self.prober.run(&changes, MIN_TIMEOUT + TIMEOUT_FACTOR * step.cost)?;
            self.stress.has_failed |= run.is_none();
            let accepted = run.map(|(reference, arguments)| {
                let description = self.inputs.describe(&changes);
                self.stress.checks.push(StressCheck { reference, description, is_quick: false });
                (self.stress.checks.len() - 1, arguments)
            });
            self.tried.insert(name.clone(), accepted);
        }
        Ok(self.tried.get(&name).cloned().flatten())
    }

    fn try_quick(&mut self, step: &Step, pattern: &Pattern) -> Result<()> {
        if let Some((place, _)) = self.try_input(step, pattern)? {
            let check = &mut self.stress.checks[place];
            check.is_quick = check.reference.cost <= MAX_QUICK_COST;
        }
        Ok(())
    }

    /// Gives those that the default accepts.
    fn try_all(&mut self, step: &Step, patterns: Vec<Pattern>) -> Result<Vec<Pattern>> {
        let mut accepted = Vec::new();
        for pattern in patterns {
            if self.try_input(step, &pattern)?.is_some() {
                accepted.push(pattern);
            }
        }
        Ok(accepted)
    }

    fn try_bytes(&mut self, step: &Step) -> Result<()> {
        let deadline = self.deadline;
        self.deadline = deadline.min(Instant::now() + BYTES_ALLOWANCE);
        let tried = self.try_all(step, self.inputs.all_bytes());
        self.deadline = deadline;
        tried.map(drop)
    }

    /// Notes the sizes of `step` as covered, if the default accepts it with all `extremes`.
    fn cover(&mut self, step: &Step, extremes: &[Pattern]) -> Result<()> {
        let accepted = self.try_all(step, extremes.to_vec())?;
        // Once the time is up, `extremes` may itself lack some.
        if accepted.len() == extremes.len() && Instant::now() < self.deadline {
            self.stress.covered.push(step.measures.clone());
        }
        Ok(())
    }

    /// The steps of the next of `growths` that has any. Its longest is also tried at the maximum.
    fn next_ladder(&mut self, growths: &mut dyn Iterator<Item = Growth>) -> Result<Option<Vec<Step>>> {
        for growth in growths {
            let ladder = self.climb(&growth)?;
            if let Some(longest) = ladder.last() {
                self.try_input(longest, &self.inputs.uniform(Fill::Max))?;
                return Ok(Some(ladder));
            }
        }
        Ok(None)
    }

    /// Doubles the case for as long as the default accepts it and stays quick.
    fn climb(&mut self, growth: &Growth) -> Result<Vec<Step>> {
        let (mut ladder, pattern) = (Vec::<Step>::new(), self.inputs.uniform(Fill::Given));
        let (mut last_arguments, mut was_refused) = (self.inputs.arguments.clone(), false);
        for doublings in 1.. {
            let (start, last) = (Instant::now(), ladder.last().unwrap_or(&self.origin));
            let mut step = Step { sizes: growth.sizes(1 << doublings), cost: last.cost, measures: Vec::new() };
            if step.largest() > MAX_SIZE {
                break;
            }
            let Some((place, arguments)) = self.try_input(&step, &pattern)? else {
                // A default that wants a square number of elements refuses every other step.
                if std::mem::replace(&mut was_refused, true) || start.elapsed() >= MIN_TIMEOUT {
                    break;
                }
                continue;
            };
            // An integer has reached the end of its type.
            if std::mem::replace(&mut last_arguments, arguments) == last_arguments {
                break;
            }
            let reference = &self.stress.checks[place].reference;
            (step.cost, step.measures, was_refused) = (reference.cost, reference.measures.clone(), false);
            let is_last = !self.may_double(&step);
            ladder.push(step);
            if is_last {
                break;
            }
        }
        Ok(ladder)
    }

    fn extra_cost(&self, step: &Step) -> Duration {
        step.cost.saturating_sub(2 * self.origin.cost)
    }

    fn may_double(&self, step: &Step) -> bool {
        let (cost, to_medium) = (self.extra_cost(step), MEDIUM_SIZE as f64 / step.largest().max(1) as f64);
        cost < MAX_STEP_COST || (to_medium > 1.0 && cost.mul_f64(to_medium) <= MAX_MEDIUM_COST)
    }

    fn last_cheap<'s>(&self, ladder: &'s [Step]) -> Option<&'s Step> {
        ladder.iter().rfind(|step| self.extra_cost(step) <= MAX_LONG_COST)
    }

    /// The first step of the medium size, or else the last that is cheap. Where the cost grows much faster than the
    /// size, many short inputs are worth more than a few of the medium size.
    fn medium<'s>(&self, ladder: &'s [Step]) -> Option<&'s Step> {
        let medium =
            ladder.iter().zip([&self.origin].into_iter().chain(ladder)).find(|(step, _)| step.largest() >= MEDIUM_SIZE);
        match medium {
            Some((step, before)) if self.extra_cost(step) < MAX_STEP_COST || step.cost < 3 * before.cost => Some(step),
            _ => self.last_cheap(ladder),
        }
    }
}
