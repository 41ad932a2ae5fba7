//! The trial log: a folder of JSON Lines files that many processes append to.
//!
//! Each kernel's trials have a file of their own and the winners share one, so that a build with nothing to tune
//! reads no trials.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Error, Key, Record, Result, Stored, Trial};

const FORMAT: u64 = 1;

#[derive(Serialize, Deserialize)]
struct Line<T> {
    format: u64,
    kernel: String,
    #[serde(flatten)]
    entry: T,
}

#[derive(Serialize, Deserialize)]
struct KeyedTrial {
    #[serde(flatten)]
    key: Key,
    #[serde(flatten)]
    trial: Trial,
}

#[derive(Clone, Debug)]
pub struct Log {
    folder: PathBuf,
}

impl Log {
    pub fn at(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into() }
    }

    pub fn add_trial(&self, kernel: &str, key: &Key, trial: &Trial) -> Result<()> {
        append(&self.trials_file(key), kernel, KeyedTrial { key: key.clone(), trial: trial.clone() })
    }

    pub fn add_winner(&self, kernel: &str, record: &Record) -> Result<()> {
        append(&self.winners_file(), kernel, record)
    }

    /// The trials of `key`, oldest first.
    pub fn trials(&self, key: &Key) -> Vec<Trial> {
        let entries = read::<KeyedTrial>(&self.trials_file(key)).map(|(_, line)| line.entry);
        entries.filter(|entry| entry.key == *key).map(|entry| entry.trial).collect()
    }

    /// All winners, oldest first.
    pub fn winners(&self) -> Vec<Stored> {
        let file = self.winners_file();
        let place = |number: usize| format!("{}:{number}", file.display());
        read(&file)
            .map(|(number, line)| Stored { kernel: line.kernel, record: line.entry, place: place(number) })
            .collect()
    }

    fn trials_file(&self, key: &Key) -> PathBuf {
        self.folder.join(format!("trials-{}.jsonl", key.fingerprint))
    }

    fn winners_file(&self) -> PathBuf {
        self.folder.join("winners.jsonl")
    }
}

fn append(path: &Path, kernel: &str, entry: impl Serialize) -> Result<()> {
    let write = || -> io::Result<()> {
        let mut line = serde_json::to_vec(&Line { format: FORMAT, kernel: kernel.to_owned(), entry })?;
        line.push(b'\n');
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        let mut file = File::options().read(true).append(true).create(true).open(path)?;
        file.lock()?;
        // A writer that was killed may have left half a line, which must not swallow this one.
        let mut last = [b'\n'];
        if file.seek(SeekFrom::End(-1)).is_ok() {
            file.read_exact(&mut last)?;
        }
        if last != [b'\n'] {
            line.insert(0, b'\n');
        }
        file.write_all(&line)
    };
    write().map_err(Error::io("write", path))
}

/// Numbered lines. The log is a cache, so a missing file is empty, and torn or newer lines are passed over.
fn read<T: DeserializeOwned>(path: &Path) -> impl Iterator<Item = (usize, Line<T>)> + use<T> {
    let file = File::open(path).ok().filter(|file| file.lock_shared().is_ok());
    let lines = file.into_iter().flat_map(|file| BufReader::new(file).split(b'\n').map_while(io::Result::ok));
    let parsed = (1..).zip(lines).filter_map(|(number, line)| Some((number, serde_json::from_slice(&line).ok()?)));
    parsed.filter(|(_, line): &(usize, Line<T>)| line.format == FORMAT)
}
