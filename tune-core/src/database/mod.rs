//! `autotune.json`: the winners that a package commits.

mod read;
mod write;

use std::collections::{BTreeMap, BTreeSet};

pub use self::write::write_atomically;
use crate::recording::Unknown;
use crate::{Confirmed, Key, Record, Recordings, WrongAnswer};

const FORMAT: u64 = 1;
const MAX_BYTES: u64 = 64 << 20;

/// A record, with the name that its kernel had and where it is written.
#[derive(Clone, Debug, PartialEq)]
pub struct Stored {
    pub kernel: String,
    pub record: Record,
    /// `file:line`.
    pub place: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Database {
    /// Where several have one key, the first counts.
    pub records: Vec<Stored>,
    /// The kernels that have an entry, even an empty one.
    pub entries: BTreeSet<String>,
    pub recordings: Recordings,
    unknown: Unknown,
    unknown_by_record: BTreeMap<Key, Unknown>,
}

impl Database {
    pub fn get(&self, key: &Key) -> Option<&Stored> {
        self.records.iter().find(|stored| stored.record.key == *key)
    }

    /// Adds `record`, in place of any with its key.
    pub fn put(&mut self, kernel: &str, record: Record) {
        self.unknown_by_record.remove(&record.key);
        self.records.retain(|stored| stored.record.key != record.key);
        self.records.push(Stored { kernel: kernel.to_owned(), record, place: String::new() });
    }

    /// Changes only the verdict of the record with `key`.
    pub fn set_wrong_answer(&mut self, key: &Key, verdict: Option<WrongAnswer>) {
        if let Some(stored) = self.records.iter_mut().find(|stored| stored.record.key == *key) {
            stored.record.wrong_answer = verdict;
        }
    }

    /// Changes only the times in the program of the record with `key`.
    pub fn set_confirmed(&mut self, key: &Key, times: Confirmed) {
        if let Some(stored) = self.records.iter_mut().find(|stored| stored.record.key == *key) {
            stored.record.confirmed = Some(times);
        }
    }

    /// Like [`Self::put`], for a record of `other`, with all that is written about it there.
    pub fn adopt(&mut self, stored: &Stored, other: &Self) {
        self.put(&stored.kernel, stored.record.clone());
        let unknown = other.unknown_by_record.get_key_value(&stored.record.key);
        self.unknown_by_record.extend(unknown.map(|(key, fields)| (key.clone(), fields.clone())));
    }

    /// Gives an entry to each kernel with a record, and to those of `known` that sort next to a new one.
    ///
    /// Two branches that insert at one place conflict, but not two that each fill an empty entry. Empty entries
    /// elsewhere would themselves conflict with a branch that adds a record there.
    pub fn add_entries<'a>(&mut self, known: impl IntoIterator<Item = &'a str>) {
        let recorded: BTreeSet<_> = self.records.iter().map(|stored| stored.kernel.clone()).collect();
        let old: Vec<_> = self.entries.iter().cloned().collect();
        let gap = |name: &str| old.binary_search_by(|entry| entry.as_str().cmp(name)).err();
        let opened: BTreeSet<_> = recorded.iter().filter_map(|name| gap(name)).collect();
        let neighbours = known.into_iter().filter(|name| gap(name).is_some_and(|gap| opened.contains(&gap)));
        self.entries.extend(neighbours.map(str::to_owned).chain(recorded));
    }
}
