//! Builds and times given configurations again, without a search.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use tune_core::{Config, Error, Outcome, Purpose, Timing, Trial};

use crate::backend::SearchSetup;
use crate::turns::Turns;
use crate::{Artifact, Event, Fault, Job, Tuner};

/// The time that remeasuring took.
#[derive(Clone, Copy, Debug, Default)]
pub struct Spent {
    /// Harnesses and variants.
    pub building: Duration,
    /// Checks and timing.
    pub running: Duration,
}

/// The new trials of one case.
pub struct Remeasured<'a> {
    pub job: Job<'a>,
    pub sizes: BTreeMap<String, i64>,
    /// For each configuration, as a record of it would hold them.
    pub checked_sizes: BTreeMap<Config, BTreeMap<String, i64>>,
    /// The baseline's first. Times are corrected for the machine's drift between batches.
    pub trials: Vec<Trial>,
}

impl<'a> Tuner<'a> {
    /// Makes the inputs of each job, and runs the body as written on them.
    pub fn try_cases(&'a self, jobs: &[Job<'a>]) -> Result<(), Fault> {
        // Preparing a knob kernel has run it already.
        for (job, case) in self.prepare(jobs)?.iter().filter(|(job, _)| job.kernel.kernel.loops().is_some()) {
            case.search_setup(job.kernel.settings.budget)?;
        }
        Ok(())
    }

    /// Measures the body as written and each job's configurations, which must be legal here. It logs nothing.
    ///
    /// Each is built whole and checked on other sizes too, since it may become a record.
    pub fn remeasure(
        &'a self,
        wanted: &[(Job<'a>, Vec<Config>)],
        finished: &mut dyn FnMut(Remeasured<'a>),
    ) -> Result<Spent, Fault> {
        let (start, target) = (Instant::now(), &self.plan.target);
        let configs: BTreeMap<_, _> = wanted.iter().map(|(job, configs)| (job.key(target), configs)).collect();
        let work = self.prepare(&wanted.iter().map(|(job, _)| *job).collect::<Vec<_>>())?;
        let mut spent = Spent { building: start.elapsed(), running: Duration::ZERO };
        for (job, workload) in work {
            let (start, built_before, settings) = (Instant::now(), spent.building, &job.kernel.settings);
            let variants = configs[&job.key(target)].iter().filter(|config| !config.is_empty()).cloned();
            let all: Vec<_> = [Config::new()].into_iter().chain(variants).collect();
            let (timing, mut trials) = (settings.timing(settings.budget), Vec::new());
            let turns = Turns::new(job, self.executor, self.report);
            let (mut search_setup, mut pacer) = (turns.search_setup(&*workload, settings.budget)?, None);
            for batch in all.chunks(search_setup.batch + 1) {
                for trial in measure(&mut search_setup, batch, &timing, &mut pacer, &mut spent.building)? {
                    (self.report)(Event::Trial { job, trial: &trial });
                    trials.push(trial);
                }
            }
            spent.running += start.elapsed().saturating_sub(spent.building - built_before);
            let checked_sizes = all.iter().map(|config| (config.clone(), workload.checked_sizes(config))).collect();
            finished(Remeasured { job, sizes: workload.sizes(), checked_sizes, trials });
        }
        Ok(spent)
    }
}

/// `pacer` is the fastest of the first batch, with its time. It runs in every later one, to show the drift.
fn measure(
    search_setup: &mut SearchSetup<'_>,
    configs: &[Config],
    timing: &Timing,
    pacer: &mut Option<(Artifact, f64)>,
    building: &mut Duration,
) -> Result<Vec<Trial>, Error> {
    let start = Instant::now();
    let built = search_setup.builder.build(configs, Purpose::Final)?;
    *building += start.elapsed();

    let batch: Vec<_> = built.iter().flatten().chain(pacer.iter().map(|(artifact, _)| artifact)).cloned().collect();
    let outcomes = search_setup.runner.run(&batch, Purpose::Final, timing)?;
    let drift = pacer.as_ref().and_then(|(_, then)| Some(then / outcomes.last()?.seconds()?)).unwrap_or(1.0);
    if pacer.is_none() {
        let timed = batch.into_iter().zip(&outcomes).filter_map(|(artifact, it)| Some((artifact, it.seconds()?)));
        *pacer = timed.min_by(|a, b| a.1.total_cmp(&b.1));
    }
    let mut outcomes = outcomes.into_iter();
    let trial = |(config, built): (&Config, Result<_, _>)| {
        let mut outcome = built.map_or_else(Outcome::Failed, |_| outcomes.next().expect("one for each artifact"));
        if let Outcome::Measured(measurement) = &mut outcome {
            measurement.seconds *= drift;
        }
        Trial { config: config.clone(), outcome }
    };
    Ok(configs.iter().zip(built).map(trial).collect())
}
