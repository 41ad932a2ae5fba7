//! Builds and times given configurations again, without a search.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use tune_core::{Config, Error, Lineup, Measurement, Outcome, Purpose, Trial, digest};

use crate::backend::{PreparedCase, SearchSetup};
use crate::turns::Turns;
use crate::{Artifact, Event, Fault, Job, Tuner};

/// A record and the body as written belong in one batch, and so on one worker.
const MIN_BATCH: usize = 2;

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
        let (mut unopened, mut open) = (work.iter(), Vec::<OpenCase<'a, '_>>::new());
        let (start, built_before) = (Instant::now(), spent.building);
        loop {
            let has_room = open.first_mut().is_none_or(|case| case.vacancies() > 0);
            let is_blocked = !has_room || (unopened.len() == 0 && !open.iter().any(OpenCase::may_send));
            for (number, case) in open.iter_mut().enumerate() {
                case.collect(is_blocked && number == 0)?;
            }
            for OpenCase { job, workload, trials, .. } in open.extract_if(.., |case| case.is_done()) {
                trials.iter().for_each(|trial| (self.report)(Event::Trial { job, trial }));
                let checked_sizes = trials.iter().map(|it| (it.config.clone(), workload.checked_sizes(&it.config)));
                finished(Remeasured { job, sizes: workload.sizes(), checked_sizes: checked_sizes.collect(), trials });
            }
            if !has_room {
                continue;
            }
            if let Some(case) = open.iter_mut().find(|case| case.may_send()) {
                case.send(&mut spent.building)?;
            } else if let Some((job, workload)) = unopened.next() {
                let turns = Turns::new(*job, self.executor, self.report);
                let setup = turns.search_setup(&**workload, job.kernel.settings.budget)?;
                open.push(OpenCase::new(*job, &**workload, setup, configs[&job.key(target)]));
            } else if open.is_empty() {
                spent.running = start.elapsed().saturating_sub(spent.building - built_before);
                return Ok(spent);
            }
        }
    }
}

/// A case that is being measured. On a fleet, its batches and those of other cases run side by side.
struct OpenCase<'a, 'b> {
    job: Job<'a>,
    workload: &'b dyn PreparedCase,
    setup: SearchSetup<'b>,
    /// The body as written is first.
    unsent: Vec<Config>,
    /// The artifacts of the batches that are out, by configuration.
    sent: BTreeMap<Config, Artifact>,
    /// The fastest of the first batch, with its time. It runs in every later one, to show the drift or the other worker's pace.
    pacer: Option<(Config, Artifact, f64)>,
    trials: Vec<Trial>,
}

impl<'a, 'b> OpenCase<'a, 'b> {
    fn new(job: Job<'a>, workload: &'b dyn PreparedCase, mut setup: SearchSetup<'b>, configs: &[Config]) -> Self {
        if let Some(queue) = setup.runner.queue() {
            queue.serve(&digest(&format!("remeasure {:?}", job.identity())), false);
        }
        let variants = configs.iter().filter(|config| !config.is_empty()).cloned();
        let unsent = [Config::new()].into_iter().chain(variants).collect();
        Self { job, workload, setup, unsent, sent: BTreeMap::new(), pacer: None, trials: Vec::new() }
    }

    /// How many more batches, of any case, the workers have room for.
    fn vacancies(&mut self) -> usize {
        self.setup.runner.queue().map_or(1, |queue| queue.vacancies())
    }

    fn may_send(&self) -> bool {
        !self.unsent.is_empty() && (self.pacer.is_some() || self.sent.is_empty())
    }

    fn is_done(&self) -> bool {
        self.unsent.is_empty() && self.sent.is_empty()
    }

    /// Builds the next batch, and measures it or hands it in.
    fn send(&mut self, building: &mut Duration) -> Result<(), Error> {
        let (start, settings) = (Instant::now(), &self.job.kernel.settings);
        let idle = self.setup.runner.queue().map_or(1, |queue| queue.idle().max(1));
        let count = self.unsent.len().div_ceil(idle).max(MIN_BATCH).min(self.setup.batch + 1).min(self.unsent.len());
        let configs = Vec::from_iter(self.unsent.drain(..count));
        let built = self.setup.builder.build(&configs, Purpose::Final)?;
        *building += start.elapsed();

        let (mut new, mut batch) = (Vec::new(), Vec::new());
        for (config, built) in configs.into_iter().zip(built) {
            match built {
                Ok(artifact) => {
                    self.sent.insert(config.clone(), artifact.clone());
                    new.push(config);
                    batch.push(artifact);
                }
                Err(failure) => self.trials.push(Trial { config, outcome: Outcome::Failed(failure) }),
            }
        }
        batch.extend(self.pacer.iter().map(|(_, artifact, _)| artifact.clone()));
        let leaders = self.pacer.iter().map(|(config, _, seconds)| (config.clone(), *seconds)).collect();
        let (lineup, timing) = (Lineup { new, leaders }, settings.timing(settings.budget));
        match self.setup.runner.queue() {
            _ if lineup.new.is_empty() => Ok(()),
            Some(queue) => queue.submit(lineup, &batch, Purpose::Final, &timing),
            None => self.setup.runner.run(&batch, Purpose::Final, &timing).map(|outcomes| self.learn(lineup, outcomes)),
        }
    }

    fn collect(&mut self, waits: bool) -> Result<(), Error> {
        let Some(queue) = self.setup.runner.queue() else { return Ok(()) };
        let returned = queue.collect(waits)?;
        queue.confirm();
        returned.into_iter().for_each(|batch| self.learn(batch.lineup, batch.outcomes));
        Ok(())
    }

    fn learn(&mut self, Lineup { new, leaders }: Lineup, outcomes: Vec<Outcome>) {
        let drift = leaders.first().and_then(|(_, then)| Some(then / outcomes.last()?.seconds()?)).unwrap_or(1.0);
        for (config, mut outcome) in new.into_iter().zip(outcomes) {
            let artifact = self.sent.remove(&config).expect("it was sent");
            if let Outcome::Measured(Measurement { seconds, .. }) = &mut outcome {
                *seconds *= drift;
                if leaders.is_empty() && self.pacer.as_ref().is_none_or(|(.., best)| *seconds < *best) {
                    self.pacer = Some((config.clone(), artifact, *seconds));
                }
            }
            let place = if config.is_empty() { 0 } else { self.trials.len() };
            self.trials.insert(place, Trial { config, outcome });
        }
    }
}
