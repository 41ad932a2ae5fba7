//! Keeps generated code between runs of a build script, under a digest of all that it depends on.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::fs;
use std::path::PathBuf;

use tune_core::{Error, Log, Result, Stored, digest};
use tune_syntax::Surroundings;

use crate::cargo::Cargo;
use crate::mode::BuildPolicy;
use crate::package::KeyedKernel;

const INDEX: &str = "index";

/// An engine that was compiled again may generate other code.
pub fn engine_identity() -> String {
    format!("{:?}", std::env::current_exe().and_then(fs::metadata).and_then(|file| Ok((file.len(), file.modified()?))))
}

/// What a kernel's code depends on in its package's sources and settings.
pub struct CacheKey {
    name: String,
    fingerprint: String,
    rest: String,
}

impl CacheKey {
    pub fn of(KeyedKernel { found, settings, reach, fingerprint, .. }: &KeyedKernel) -> Self {
        let (home, Surroundings { definitions, scopes, .. }) =
            (found.home.header().unwrap_or_default(), &reach.surroundings);
        let items: Vec<_> =
            definitions.iter().map(|item| (item.source.replace('\n', ""), item.scope, &item.home)).collect();
        let rest = format!(
            "{home} {} {} {:?}",
            found.name,
            found.source,
            (&reach.of_cases, items, scopes, &settings.machines, &settings.on)
        );
        Self { name: found.name.clone(), fingerprint: fingerprint.clone(), rest }
    }
}

/// What a kernel's code depends on outside its package's sources and settings.
pub struct CacheInputs {
    build: String,
    /// The records of each fingerprint, and those of each name, which serve after an edit.
    records: BTreeMap<String, String>,
}

impl CacheInputs {
    pub fn new(policy: &BuildPolicy, log: &Log, committed: &[Stored], logged: &[Stored]) -> Self {
        let mut records = BTreeMap::<_, String>::new();
        for (source, all) in [("committed", committed), ("logged", logged)] {
            for Stored { kernel, record, .. } in all {
                let line = format!(
                    "{source} {:?}",
                    (&record.key, &record.sizes, &record.config, &record.checked_sizes, &record.wrong_answer)
                );
                for owner in [kernel, &record.key.fingerprint] {
                    let _ = writeln!(records.entry(owner.clone()).or_default(), "{line}");
                }
            }
        }
        let machine = tune_driver::MachineName::of_host();
        Self { build: format!("{} {policy:?} {machine} {:?}", engine_identity(), log.folder()), records }
    }

    fn key(&self, kernel: &CacheKey) -> String {
        let [by_name, by_fingerprint] =
            [&kernel.name, &kernel.fingerprint].map(|it| self.records.get(it).map_or("", |it| it));
        digest(&[&self.build, &kernel.fingerprint, &kernel.rest, by_name, by_fingerprint].join("\n"))
    }
}

/// Files named by the digest of their text, and an index from each key to the files of its parts.
pub struct CodeCache {
    folder: PathBuf,
    earlier: BTreeMap<String, Vec<String>>,
    index: BTreeMap<String, Vec<String>>,
}

impl CodeCache {
    pub fn open(cargo: &Cargo) -> Result<Self> {
        let folder = cargo.out.join("autotune-store");
        fs::create_dir_all(&folder).map_err(Error::io("create", &folder))?;
        let entry = |line: &str| {
            let mut words = line.split(' ').map(str::to_owned);
            Some((words.next()?, words.collect()))
        };
        let earlier = fs::read_to_string(folder.join(INDEX)).unwrap_or_default().lines().filter_map(entry).collect();
        Ok(Self { folder, earlier, index: BTreeMap::new() })
    }

    pub fn path(&self, digest: &str) -> PathBuf {
        self.folder.join(digest)
    }

    /// The digests of the kernel's parts, if the last run baked them from the same inputs.
    pub fn recall(&mut self, cache_inputs: &CacheInputs, kernel: &CacheKey) -> Option<Vec<String>> {
        let key = cache_inputs.key(kernel);
        let digests = self.earlier.get(&key).filter(|digests| digests.iter().all(|it| self.path(it).exists()))?;
        self.index.insert(key, digests.clone());
        Some(digests.clone())
    }

    pub fn remember(&mut self, cache_inputs: &CacheInputs, kernel: &CacheKey, digests: Vec<String>) {
        self.index.insert(cache_inputs.key(kernel), digests);
    }

    /// Returns the digest of `code`.
    pub fn add(&self, code: &str) -> Result<String> {
        let name = digest(code);
        if !self.path(&name).exists() {
            self.write(&name, code)?;
        }
        Ok(name)
    }

    /// Writes through a draft, since a script may be killed at any time.
    fn write(&self, name: &str, text: &str) -> Result<()> {
        let (draft, path) = (self.path("draft"), self.path(name));
        fs::write(&draft, text).and_then(|()| fs::rename(&draft, &path)).map_err(Error::io("write", &path))
    }

    /// Keeps what this run used, and nothing else.
    pub fn close(self) -> Result<()> {
        let kept: BTreeSet<_> = self.index.values().flatten().map(|digest| self.path(digest)).collect();
        let files = fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|entry| entry.path());
        files.filter(|file| !kept.contains(file)).for_each(|file| drop(fs::remove_file(file)));
        let lines: String = self.index.iter().map(|(key, digests)| format!("{key} {}\n", digests.join(" "))).collect();
        self.write(INDEX, &lines)
    }
}
