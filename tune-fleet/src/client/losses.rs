//! Which variants were running when workers went down. It is kept in a file, since losing all workers ends a run.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use tune_core::{Failure, FailureClass};

/// Any variant may be running when one worker is lost. This many are no coincidence.
const MAX_WORKERS: usize = 3;

pub struct LostWorkers {
    file: PathBuf,
    /// Each line is a variant's name and a worker's id.
    lines: BTreeSet<String>,
}

impl LostWorkers {
    pub fn read(file: PathBuf) -> Self {
        Self { lines: fs::read_to_string(&file).unwrap_or_default().lines().map(str::to_owned).collect(), file }
    }

    pub fn add(&mut self, variant: &str, worker: &str) {
        let line = format!("{variant} {}", worker.escape_default());
        // Without the file, only this run remembers.
        let _ =
            File::options().append(true).create(true).open(&self.file).and_then(|mut file| writeln!(file, "{line}"));
        self.lines.insert(line);
    }

    pub fn verdict(&self, variant: &str) -> Option<Failure> {
        let count = self.lines.iter().filter(|line| line.split(' ').next() == Some(variant)).count();
        (count >= MAX_WORKERS).then(|| Failure::new(FailureClass::Crash, format!("it took {count} workers down")))
    }
}
