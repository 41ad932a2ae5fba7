//! The records that are to be measured again.

use std::collections::BTreeMap;
use std::path::Path;

use tune_core::{Config, Key, Log, Result, Stored};

use crate::commands::merge::existing;
use crate::shell::{Shell, shown};

/// A configuration that a database or a log holds.
#[derive(Clone)]
pub struct RecordedConfig {
    pub kernel: String,
    pub key: Key,
    pub config: Config,
    /// `None` if it failed then.
    pub seconds: Option<f64>,
    /// `file:line`.
    pub place: String,
}

/// Gathers entries. Of those with one key and configuration the last counts, and of one key the `top` fastest.
pub struct RecordedConfigs {
    top: Option<usize>,
    by_key: BTreeMap<Key, BTreeMap<Config, RecordedConfig>>,
}

impl RecordedConfigs {
    pub fn new(top: Option<usize>) -> Self {
        Self { top, by_key: BTreeMap::new() }
    }

    /// Reads a database, a log's folder, or one file of JSON Lines.
    pub fn add_path(&mut self, path: &Path, shell: &Shell) -> Result<()> {
        if path.is_dir() {
            let log = Log::at(path);
            log.fingerprints().iter().for_each(|fingerprint| self.add_trials(&log.trials_file(fingerprint), shell));
        } else if path.is_file() && path.extension().is_some_and(|it| it.eq_ignore_ascii_case("jsonl")) {
            self.add_trials(path, shell);
        } else {
            self.add_records(existing(path)?.records);
        }
        Ok(())
    }

    pub fn add_records(&mut self, records: Vec<Stored>) {
        for Stored { kernel, record, place } in records {
            self.add(RecordedConfig {
                kernel,
                key: record.key,
                config: record.config,
                seconds: Some(record.seconds),
                place,
            });
        }
    }

    pub fn add_trials(&mut self, file: &Path, shell: &Shell) {
        let (name, mut unread) = (shown(file), Vec::new());
        for (number, line) in Log::trials_in(file) {
            let place = format!("{name}:{number}");
            match line {
                Ok(line) => {
                    let (key, trial) = (line.entry.key, line.entry.trial);
                    self.add(RecordedConfig {
                        kernel: line.kernel,
                        key,
                        seconds: trial.outcome.seconds(),
                        config: trial.config,
                        place,
                    });
                }
                Err(error) => unread.push(error.at(place)),
            }
        }
        if let Some(first) = unread.first() {
            shell.warning(format!("{first}; passing over {}", crate::units::counted(unread.len(), "such line")));
        }
        self.trim();
    }

    fn add(&mut self, entry: RecordedConfig) {
        self.by_key.entry(entry.key.clone()).or_default().insert(entry.config.clone(), entry);
    }

    fn trim(&mut self) {
        let Some(top) = self.top else { return };
        for entries in self.by_key.values_mut() {
            *entries = ranked(std::mem::take(entries))
                .filter(|it| it.seconds.is_some())
                .take(top)
                .map(|it| (it.config.clone(), it))
                .collect();
        }
    }

    /// By key, the fastest first.
    pub fn finish(mut self) -> Vec<RecordedConfig> {
        self.trim();
        self.by_key.into_values().flat_map(ranked).collect()
    }
}

fn ranked(entries: BTreeMap<Config, RecordedConfig>) -> impl Iterator<Item = RecordedConfig> {
    let mut entries: Vec<_> = entries.into_values().collect();
    entries.sort_by(|a, b| a.seconds.unwrap_or(f64::INFINITY).total_cmp(&b.seconds.unwrap_or(f64::INFINITY)));
    entries.into_iter()
}
