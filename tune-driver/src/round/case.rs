//! The search of one case, which can rest between its turns.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use tune_core::{
    Config, Ending, Error, Limits, Progress, Purpose, Record, Search, Strategy, StrategyKind, Trial, Turn, WrongAnswer,
    digest, fail_point,
};

use super::context::{Context, Start};
use super::history::EarlierTrials;
use super::recorder::Recorder;
use crate::backend::{PreparedCase, SearchSetup};
use crate::turns::Turns;
use crate::{Artifact, Event, Fault, Job, Tuned};

const MAX_BATCH: usize = 32;
const DEFAULT_PATIENCE: usize = 60;

pub(super) struct CaseSearch<'a> {
    parts: Parts<'a>,
    workload: &'a dyn PreparedCase,
    progress: Progress<Artifact>,
    sizes: BTreeMap<String, i64>,
    /// In all its turns, and in the opening that its first turn has yet to report.
    spent: Duration,
    unreported: Duration,
}

struct Parts<'a> {
    search_setup: SearchSetup<'a>,
    strategy: Box<dyn Strategy>,
    recorder: Recorder<'a>,
    limits: Limits,
    incumbent: Option<Record>,
}

impl Parts<'_> {
    /// Tries a variant again that was wrong before, so that the verdict lasts just as long as the bug does.
    fn recheck(&mut self, config: Config) -> Result<(), Error> {
        let kernel = self.recorder.job.kernel;
        let Ok(artifact) = self.search_setup.builder.build(std::slice::from_ref(&config), Purpose::Final)?.remove(0)
        else {
            return Ok(());
        };
        let timing = kernel.settings.timing(self.limits.budget);
        let outcome = self.search_setup.runner.run(&[artifact], Purpose::Final, &timing)?.remove(0);
        self.recorder.wrong_answer = kernel.wrong_answer(&Trial { config, outcome });
        Ok(())
    }

    fn lend<T>(&mut self, work: impl FnOnce(&mut Search<'_, Artifact>) -> Result<T, Error>) -> Result<T, Fault> {
        let job = self.recorder.job;
        self.recorder.start_clock();
        let mut search = Search {
            space: &*self.search_setup.space,
            strategy: &mut *self.strategy,
            builder: &mut *self.search_setup.builder,
            runner: &mut *self.search_setup.runner,
            observer: &mut self.recorder,
            limits: self.limits,
            timing: job.kernel.settings.timing(self.limits.budget),
            incumbent: self.incumbent.as_ref().map(|record| &record.config),
        };
        Ok(work(&mut search).map_err(|error| error.at(job.mention()))?)
    }
}

impl<'a> CaseSearch<'a> {
    /// Runs the body as written and the `incumbent`.
    pub fn open(
        context: Context<'a>,
        job: Job<'a>,
        workload: &'a dyn PreparedCase,
        incumbent: Option<Record>,
        past: EarlierTrials,
    ) -> Result<Self, Fault> {
        let (start, settings, sizes) = (Instant::now(), &job.kernel.settings, workload.sizes());
        let budget = settings.budget.min(context.plan.settings.total_budget.unwrap_or(Duration::MAX));
        let operations = job.kernel.kernel.operations(&sizes);
        (context.report)(Event::Started { job, operations, budget, earlier: &past.own });

        let turns = Turns::new(job, context.executor, context.report);
        let mut search_setup = turns.search_setup(workload, budget)?;
        if let Some(queue) = search_setup.runner.queue() {
            queue.serve(
                &digest(&format!("{:?}", job.key(&context.plan.target))),
                context.conditions.start == Start::Known,
            );
        }
        let kind = if context.conditions.start == Start::Winner { StrategyKind::Droplet } else { settings.strategy };
        let runs_dry = matches!(kind, StrategyKind::Grid | StrategyKind::Random | StrategyKind::Droplet);
        let limits = Limits {
            budget,
            trials: if search_setup.has_variants { settings.trials.unwrap_or(usize::MAX) } else { 0 },
            patience: settings.patience.unwrap_or(if runs_dry { usize::MAX } else { DEFAULT_PATIENCE }),
            batch: search_setup.batch.min(MAX_BATCH),
        };
        let mut strategy = kind.start(settings.seed);
        past.related
            .iter()
            .filter(|_| limits.trials > 0)
            .for_each(|results| strategy.recall(&*search_setup.space, results));
        let logged = past.own.iter().filter_map(|trial| job.kernel.wrong_answer(trial));
        let suspect = incumbent.iter().filter_map(|record| record.wrong_answer.clone()).chain(logged).next();
        let mut parts = Parts { search_setup, strategy, recorder: Recorder::new(context, job), limits, incumbent };
        if let Some(WrongAnswer { config, .. }) = suspect {
            parts.recheck(config)?;
        }
        let progress = parts.lend(|search| search.begin(&past.own))?;
        let unreported = start.elapsed().saturating_sub(turns.waited());
        Ok(Self { parts, workload, progress, sizes, spent: Duration::ZERO, unreported })
    }

    /// Says that its trials come next.
    pub fn announce(&self) {
        let Recorder { context, job, .. } = self.parts.recorder;
        let (operations, budget) =
            (job.kernel.kernel.operations(&self.sizes), self.parts.limits.budget.saturating_sub(self.spent));
        (context.report)(Event::Started { job, operations, budget, earlier: &[] });
    }

    pub fn turn(&mut self, until: usize) -> Result<Turn, Fault> {
        let (start, progress) = (self.parts.search_setup.runner.now(), &mut self.progress);
        let most = until.saturating_sub(progress.trials());
        let ending = self.parts.lend(|search| search.advance(progress, most))?;
        let spent = self.parts.search_setup.runner.now() - start + std::mem::take(&mut self.unreported);
        self.spent += spent;
        Ok(Turn {
            spent,
            trials: progress.trials(),
            time_per_trial: progress.time_per_trial().unwrap_or_default(),
            ties: progress.ties(),
            best_seconds: progress.best_seconds().unwrap_or(f64::MAX),
            ending: if self.parts.search_setup.has_variants { ending } else { Some(Ending::Exhausted) },
        })
    }

    pub fn rest(&mut self) {
        self.parts.search_setup.runner.rest();
    }

    /// Gives the record and the time of the race, which is scaled to what the case has had of a total budget.
    pub fn conclude(self, ending: Ending, even_share: Option<Duration>) -> Result<(Record, Duration), Fault> {
        fail_point("search", &self.parts.recorder.job.kernel.name);
        let Self { mut parts, workload, progress, sizes, spent, .. } = self;
        let start = parts.search_setup.runner.now();
        parts.limits.budget = parts.limits.budget.min(even_share.map_or(Duration::MAX, |share| share.max(spent)));
        let verdict = parts.lend(|search| search.conclude(progress, ending))?;
        let racing = parts.search_setup.runner.now() - start;

        let Parts { mut recorder, incumbent, .. } = parts;
        let refined = incumbent.filter(|_| recorder.context.conditions.start == Start::Winner);
        let record = Record {
            key: recorder.key.clone(),
            sizes,
            // The incumbent is among both counts.
            trials: refined.map_or(verdict.trials, |it| {
                it.trials + verdict.trials.saturating_sub(usize::from(!it.config.is_empty()))
            }),
            checked_sizes: workload.checked_sizes(&verdict.config),
            config: verdict.config,
            seconds: verdict.seconds,
            baseline_seconds: verdict.baseline_seconds,
            unit: recorder.job.kernel.cost_unit().map(str::to_owned),
            noise: Some(verdict.noise),
            confirmed: None,
            wrong_answer: recorder.wrong_answer.take(),
        };
        let finalist = |(config, seconds): (Config, f64)| {
            Record { checked_sizes: workload.checked_sizes(&config), config, seconds, ..record.clone() }.rounded()
        };
        let finalists = verdict.finalists.into_iter().map(finalist).collect();
        let record = record.rounded();
        let noisy = record.is_noisier_than(recorder.job.kernel.settings.max_noise);
        let tuned = Tuned { record, elapsed: spent + racing, ending, noisy, kept_incumbent: verdict.kept_incumbent };
        recorder.finish(&tuned, finalists);
        Ok((tuned.record, racing))
    }
}
