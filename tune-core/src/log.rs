//! The trial log: a folder of JSON Lines files that many processes append to.
//!
//! Each kernel's trials have a file of their own and the winners share one, so that a build with nothing to tune
//! reads no trials.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::{Effort, Error, Key, LoggedTrial, Record, Result, Stored, Trial};

const FORMAT: u64 = 1;
/// A longer line is damage, and is not held in memory.
const MAX_LINE_BYTES: u64 = 1 << 20;

/// One line of a file of the log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LogLine<T> {
    format: u64,
    pub kernel: String,
    #[serde(flatten)]
    pub entry: T,
}

impl<T> LogLine<T> {
    pub fn new(kernel: &str, entry: T) -> Self {
        Self { format: FORMAT, kernel: kernel.to_owned(), entry }
    }
}

#[derive(Serialize, Deserialize)]
struct Winner {
    #[serde(flatten)]
    record: Record,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    effort: Option<Effort>,
}

/// The configurations that passed one final, each as the record that it would make.
#[derive(Serialize, Deserialize)]
struct Finalists {
    #[serde(flatten)]
    key: Key,
    finalists: Vec<Record>,
}

/// As much of a trial as counting needs, which is read several times faster.
#[derive(Deserialize)]
struct LogLineHeader<'a> {
    format: u64,
    #[serde(borrow)]
    case: Cow<'a, str>,
    #[serde(borrow)]
    target: Cow<'a, str>,
    #[serde(borrow)]
    machine: Cow<'a, str>,
    #[serde(borrow)]
    config: &'a RawValue,
}

#[derive(Clone, Debug)]
pub struct Log {
    folder: PathBuf,
}

impl Log {
    pub fn at(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into() }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn add_trial(&self, kernel: &str, trial: &LoggedTrial) -> Result<()> {
        append(&self.trials_file(&trial.key.fingerprint), kernel, trial)
    }

    pub fn add_winner(&self, kernel: &str, record: &Record, effort: &Effort) -> Result<()> {
        append(&self.winners_file(), kernel, Winner { record: record.clone(), effort: Some(effort.clone()) })
    }

    pub fn add_finalists(&self, kernel: &str, key: &Key, finalists: Vec<Record>) -> Result<()> {
        append(&self.finalists_file(), kernel, Finalists { key: key.clone(), finalists })
    }

    /// Those of the latest search of each key, the winner first.
    pub fn finalists(&self) -> BTreeMap<Key, Vec<Record>> {
        let lines = read::<Finalists>(&self.finalists_file()).filter_map(|(_, line)| Some(line.ok()?.entry));
        lines.map(|Finalists { key, finalists }| (key, finalists)).collect()
    }

    /// The trials of `key`, oldest first.
    pub fn trials(&self, key: &Key) -> Vec<Trial> {
        let entries = self.trials_of(&key.fingerprint).map(|line| line.entry);
        entries.filter(|entry| entry.key == *key).map(|entry| entry.trial).collect()
    }

    /// The trials of one kernel on all cases and machines, oldest first.
    pub fn trials_of(&self, fingerprint: &str) -> impl Iterator<Item = LogLine<LoggedTrial>> + use<> {
        read(&self.trials_file(fingerprint)).filter_map(|(_, line)| line.ok())
    }

    /// Every line of a file of trials with its number. One that is no trial gives the reason.
    pub fn trials_in(file: &Path) -> impl Iterator<Item = (usize, Result<LogLine<LoggedTrial>>)> + use<> {
        read(file)
    }

    /// How many trials each of `keys` has, not counting the baseline. All have one fingerprint.
    pub fn counts(&self, keys: &[Key]) -> Vec<usize> {
        let mut counts = vec![0; keys.len()];
        for (_, line) in keys.first().into_iter().flat_map(|key| lines(&self.trials_file(&key.fingerprint))) {
            let Ok(LogLineHeader { format: FORMAT, case, target, machine, config }) = serde_json::from_str(&line)
            else {
                continue;
            };
            for (key, count) in keys.iter().zip(&mut counts) {
                let is_own = key.case == case && key.target == target && key.machine == machine;
                *count += usize::from(is_own && config.get().contains('"'));
            }
        }
        counts
    }

    /// The fingerprints that have trials, sorted.
    pub fn fingerprints(&self) -> Vec<String> {
        let names = fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|entry| entry.file_name());
        let fingerprint = |name: &str| Some(name.strip_prefix("trials-")?.strip_suffix(".jsonl")?.to_owned());
        let mut found: Vec<_> = names.filter_map(|name| fingerprint(name.to_str()?)).collect();
        found.sort();
        found
    }

    /// All winners, oldest first.
    pub fn winners(&self) -> Vec<Stored> {
        let file = self.winners_file();
        let stored = |(number, line): (usize, Result<LogLine<Record>>)| {
            let LogLine { kernel, entry: record, .. } = line.ok()?;
            Some(Stored { kernel, record, place: format!("{}:{number}", file.display()) })
        };
        read(&file).filter_map(stored).collect()
    }

    /// The latest search of each key, where its winner tells.
    pub fn efforts(&self) -> BTreeMap<Key, Effort> {
        let winners = read::<Winner>(&self.winners_file()).filter_map(|(_, line)| Some(line.ok()?.entry));
        winners.filter_map(|winner| Some((winner.record.key, winner.effort?))).collect()
    }

    pub fn trials_file(&self, fingerprint: &str) -> PathBuf {
        self.folder.join(format!("trials-{fingerprint}.jsonl"))
    }

    pub fn winners_file(&self) -> PathBuf {
        self.folder.join("winners.jsonl")
    }

    fn finalists_file(&self) -> PathBuf {
        self.folder.join("finalists.jsonl")
    }
}

fn append(path: &Path, kernel: &str, entry: impl Serialize) -> Result<()> {
    let write = || -> io::Result<()> {
        let mut line = serde_json::to_vec(&LogLine::new(kernel, entry))?;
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

/// The numbered lines that are not blank. The log is a cache, so a missing file is empty.
fn lines(path: &Path) -> impl Iterator<Item = (usize, String)> + use<> {
    // Only Windows keeps readers out of a locked file. Elsewhere a slow reader must not hold up a search.
    let mut file = File::open(path).ok().filter(|file| cfg!(unix) || file.lock_shared().is_ok()).map(BufReader::new);
    let next = move || {
        let (file, mut line) = (file.as_mut()?, Vec::new());
        file.take(MAX_LINE_BYTES).read_until(b'\n', &mut line).ok().filter(|&count| count > 0)?;
        if !line.ends_with(b"\n") {
            file.skip_until(b'\n').ok()?;
        }
        let text = String::from_utf8(line).unwrap_or_else(|torn| String::from_utf8_lossy(torn.as_bytes()).into_owned());
        Some(text.strip_prefix('\u{feff}').map(str::to_owned).unwrap_or(text))
    };
    (1..).zip(std::iter::from_fn(next)).filter(|(_, line)| !line.trim().is_empty())
}

fn read<T: DeserializeOwned>(path: &Path) -> impl Iterator<Item = (usize, Result<LogLine<T>>)> + use<T> {
    let parse = |text: String| match serde_json::from_str::<LogLine<T>>(&text).map_err(Error::new)? {
        line if line.format == FORMAT => Ok(line),
        line => Err(Error::new(format!("it has format {} and this release reads {FORMAT}", line.format))),
    };
    lines(path).map(move |(number, text)| (number, parse(text)))
}
