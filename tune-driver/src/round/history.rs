//! What earlier searches know of a case: its own trials, and those of its kernel on other cases, on other machines
//! and before an edit.

use std::collections::{BTreeMap, BTreeSet};

use tune_core::{Config, Key, Log, Record, Trial};

use super::context::Start;
use crate::{Job, MachineName, Records, Target};

const MAX_RELATED: usize = 3;
/// How far apart these put two searches, where sizes that all differ by a factor of e are 1 apart.
const EDITED: f64 = 0.3;
const OTHER_MACHINE: f64 = 0.3;
const OTHER_LEVEL: f64 = 0.7;

#[derive(Default)]
pub(super) struct EarlierTrials {
    pub own: Vec<Trial>,
    /// The results of each related search, the nearest first.
    pub related: Vec<Vec<(Config, Option<f64>)>>,
}

pub(super) struct SearchHistory<'a> {
    /// `None` where the past is ignored.
    log: Option<&'a Log>,
    /// With their kernels' names, the newest last.
    winners: Vec<(String, Record)>,
}

impl<'a> SearchHistory<'a> {
    pub fn new(log: &'a Log, records: &Records, start: Start) -> Self {
        let log = (start == Start::Known).then_some(log);
        // The log also has those of other targets.
        let stored = log.into_iter().flat_map(|log| records.all().cloned().chain(log.winners()));
        Self { log, winners: stored.map(|stored| (stored.kernel, stored.record)).collect() }
    }

    pub fn add(&mut self, kernel: &str, record: Record) {
        self.winners.push((kernel.to_owned(), record));
    }

    pub fn of(&self, job: Job<'_>, target: &Target, sizes: &BTreeMap<String, i64>) -> EarlierTrials {
        let (Some(log), key) = (self.log, job.trial_key(target)) else { return EarlierTrials::default() };
        let related = nearest(&self.winners, &job.kernel.name, &key, sizes);
        let keys = related.iter().map(|record| &record.key).chain([&key]);
        let mut trials: BTreeMap<_, _> = keys.clone().map(|key| (key.clone(), Vec::new())).collect();
        let fingerprints: BTreeSet<_> = keys.map(|key| &key.fingerprint).collect();
        let lines = fingerprints.into_iter().flat_map(|it| log.trials_of(it));
        for line in lines.filter(|line| job.kernel.owns_results_of(&line.kernel)) {
            if let Some(known) = trials.get_mut(&line.entry.key) {
                known.push(line.entry.trial);
            }
        }
        let mut take = |key: &Key| trials.remove(key).unwrap_or_default();
        EarlierTrials { own: take(&key), related: related.iter().map(|it| results(it, take(&it.key))).collect() }
    }
}

fn nearest<'a>(
    winners: &'a [(String, Record)],
    name: &str,
    key: &Key,
    sizes: &BTreeMap<String, i64>,
) -> Vec<&'a Record> {
    let mut seen = BTreeSet::from([key]);
    let of_kernel = winners.iter().rev().filter(|(kernel, it)| kernel == name || it.key.fingerprint == key.fingerprint);
    let mut related: Vec<_> = of_kernel.map(|(_, record)| record).filter(|it| seen.insert(&it.key)).collect();
    related.sort_by(|a, b| distance(a, key, sizes).total_cmp(&distance(b, key, sizes)));
    related.truncate(MAX_RELATED);
    related
}

fn distance(other: &Record, key: &Key, sizes: &BTreeMap<String, i64>) -> f64 {
    let logarithm = |size: i64| (size.max(0) as f64).ln_1p();
    let gap =
        |(name, &ours): (_, &i64)| other.sizes.get(name).map_or(1.0, |&it| (logarithm(it) - logarithm(ours)).abs());
    let level = |key: &Key| MachineName::parse(&key.machine).map(|machine| machine.isa);
    let differences = [
        (other.key.fingerprint != key.fingerprint, EDITED),
        (other.key.machine != key.machine, OTHER_MACHINE),
        (level(&other.key) != level(key), OTHER_LEVEL),
    ];
    let of_sizes = sizes.iter().map(gap).sum::<f64>() / sizes.len().max(1) as f64;
    of_sizes + differences.iter().filter(|(differs, _)| *differs).map(|(_, distance)| distance).sum::<f64>()
}

/// The last word on each variant. The winner is the cheapest, since its race knew better than any trial.
fn results(winner: &Record, trials: Vec<Trial>) -> Vec<(Config, Option<f64>)> {
    let mut costs: BTreeMap<_, _> = trials.into_iter().map(|trial| (trial.config, trial.outcome.seconds())).collect();
    costs.insert(winner.config.clone(), Some(0.0));
    costs.into_iter().filter(|(config, _)| !config.is_empty()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(fingerprint: &str, machine: &str, n: i64) -> Record {
        let (fingerprint, machine) = (fingerprint.into(), machine.into());
        let key = Key { fingerprint, case: format!("n={n}"), target: "any".into(), machine };
        let sizes = [("n".to_owned(), n)].into();
        Record { key, sizes, seconds: 1.0, ..Record::default() }
    }

    #[test]
    fn the_nearest_searches_of_the_same_kernel_are_related() {
        let (here, wanted) = ("avx2-amd-25-1", record("now", "avx2-amd-25-1", 1000));
        let winners = [
            ("sum", wanted.clone()),
            ("other", record("unlike", here, 1000)),
            ("sum", record("now", here, 10)),
            ("sum", record("now", "neon", 1000)),
            ("sum", record("before", here, 1000)),
            ("sum", record("before", here, 1000)),
            ("renamed", record("now", here, 900)),
        ]
        .map(|(name, record)| (name.to_owned(), record));
        assert_eq!(nearest(&winners, "sum", &wanted.key, &wanted.sizes), [6, 5, 3].map(|at| &winners[at].1));
    }
}
