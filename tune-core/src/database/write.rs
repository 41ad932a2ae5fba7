//! Writes the database in one layout, under a lock, and never halfway.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::Serialize;
use serde_json::{Value, json};

use super::{Database, FORMAT, MAX_BYTES};
use crate::{Error, Key, Record, Result, WrongAnswer, digest, open_lock_file};

const REPLACE_PATIENCE: Duration = Duration::from_secs(10);

impl Database {
    /// Applies `change` to the file at `path` as it is now, and says whether that changed the file.
    ///
    /// A damaged file is an error and stays as it is. So does its layout, unless its contents change.
    pub fn update(path: &Path, change: impl FnOnce(&mut Self) -> Result<()>) -> Result<bool> {
        Self::rewrite(path, |text| {
            let old = text.map(|text| Self::parse(text, &path.display().to_string())).transpose()?;
            let mut new = old.clone().unwrap_or_default();
            change(&mut new)?;
            Ok(old.is_none_or(|old| old.text() != new.text()).then_some(new))
        })
    }

    /// Replaces the file at `path` with the database that `make` gives for its text, if it gives one.
    pub fn rewrite(path: &Path, make: impl FnOnce(Option<&str>) -> Result<Option<Self>>) -> Result<bool> {
        let _lock = lock_beside(path).map_err(Error::io("lock", path))?;
        let old = Self::text_at(path)?;
        let Some(new) = make(old.as_deref())?.map(|database| database.text()) else { return Ok(false) };
        let new = if old.is_some_and(|old| old.contains("\r\n")) { new.replace('\n', "\r\n") } else { new };
        if new.len() as u64 > MAX_BYTES {
            let message = "the file would pass the limit of 64 MiB; run `cargo tune prune`";
            return Err(Error::new(message).at(path.display()));
        }
        write_atomically(path, &new).map(|()| true)
    }

    /// The comma between kernels has a line of its own, so that adding a kernel changes no line of its neighbours.
    pub fn text(&self) -> String {
        let mut kernels: BTreeMap<_, _> = self.entries.iter().map(|name| (name, Vec::new())).collect();
        self.records.iter().for_each(|stored| kernels.entry(&stored.kernel).or_default().push(&stored.record));
        let entry = |(name, mut records): (&String, Vec<&Record>)| {
            records.sort_by_key(|Record { key, .. }| (&key.case, &key.target, &key.machine, &key.fingerprint));
            let records: Vec<_> = records.into_iter().map(|record| self.record_text(record)).collect();
            format!("\n    {}: [{}\n    ]", json!(name), records.join(","))
        };
        let entries: Vec<_> = kernels.into_iter().map(entry).collect();
        let unknown: String =
            self.unknown.iter().map(|(name, value)| format!("\n  {}: {value},", json!(name))).collect();
        let recordings = Some(json!(self.recordings)).filter(|_| !self.recordings.is_empty());
        let recordings =
            recordings.map(|all| format!("\n  \"recordings\": {},", indented(&all, 1))).unwrap_or_default();
        format!(
            "{{\n  \"format\": {FORMAT},{unknown}{recordings}\n  \"kernels\": {{{}\n  }}\n}}\n",
            entries.join("\n    ,")
        )
    }

    fn record_text(&self, record: &Record) -> String {
        let Record { key: Key { fingerprint, case, target, machine }, sizes, config, .. } = record;
        let key = [("fingerprint", fingerprint), ("case", case), ("target", target), ("machine", machine)];
        let mut fields = key.map(|(name, value)| (name, json!(value).to_string())).to_vec();
        fields.extend([("sizes", one_line(sizes)), ("config", one_line(config))]);
        fields.push(("seconds", json!(record.seconds).to_string()));
        fields.extend(record.baseline_seconds.map(|seconds| ("baseline_seconds", json!(seconds).to_string())));
        fields.extend(record.unit.as_ref().map(|unit| ("unit", json!(unit).to_string())));
        fields.push(("trials", record.trials.to_string()));
        fields.extend(record.noise.map(|noise| ("noise", json!(noise).to_string())));
        fields.extend(record.confirmed.map(|confirmed| ("confirmed", spaced(&json!(confirmed)))));
        if !record.checked_sizes.is_empty() {
            fields.push(("checked_sizes", one_line(&record.checked_sizes)));
        }
        if let Some(WrongAnswer { config, message }) = &record.wrong_answer {
            let verdict = format!("{{ \"config\": {}, \"message\": {} }}", one_line(config), json!(message));
            fields.push(("wrong_answer", verdict));
        }
        let unknown = self.unknown_by_record.get(&record.key).into_iter().flatten();
        fields.extend(unknown.map(|(name, value)| (name.as_str(), value.to_string())));
        let lines: Vec<_> = fields.iter().map(|(name, value)| format!("\n        {}: {value}", json!(name))).collect();
        format!("\n      {{{}\n      }}", lines.join(","))
    }
}

fn one_line(object: &BTreeMap<String, impl Serialize>) -> String {
    spaced(&json!(object))
}

/// On one line, with spaces as people write them.
fn spaced(value: &Value) -> String {
    let Some(object) = value.as_object().filter(|object| !object.is_empty()) else { return value.to_string() };
    let members: Vec<_> = object.iter().map(|(name, value)| format!("{}: {}", json!(name), spaced(value))).collect();
    format!("{{ {} }}", members.join(", "))
}

/// With a line for each member of an object and for each element of an array, such as a recorded case.
fn indented(value: &Value, depth: usize) -> String {
    let (brackets, lines): (_, Vec<_>) = match value {
        Value::Object(members) => {
            let line = |(name, value)| format!("{}: {}", json!(name), indented(value, depth + 1));
            (['{', '}'], members.iter().map(line).collect())
        }
        Value::Array(elements) if !elements.is_empty() => (['[', ']'], elements.iter().map(spaced).collect()),
        _ => return value.to_string(),
    };
    let margin = "  ".repeat(depth);
    format!("{}\n{margin}  {}\n{margin}{}", brackets[0], lines.join(&format!(",\n{margin}  ")), brackets[1])
}

/// Where `path` leads, so that a link stays a link.
fn resolved(path: &Path) -> io::Result<PathBuf> {
    path.canonicalize().or_else(|_| std::path::absolute(path))
}

/// The file itself is replaced, so its folder is locked. Where folders cannot be, a file outside the package is.
fn lock_beside(path: &Path) -> io::Result<File> {
    let path = resolved(path)?;
    let folder = path.parent().unwrap_or(&path);
    let locked = |file: File| file.lock().map(|()| file);
    File::open(folder).and_then(locked).or_else(|_| {
        let name = format!("autotune-{}.lock", digest(&folder.canonicalize()?.to_string_lossy()));
        open_lock_file(&std::env::temp_dir().join(name)).and_then(locked)
    })
}

/// Windows may refuse while an editor, a virus scanner or a build has the old file open.
fn replace(new: &Path, old: &Path) -> io::Result<()> {
    let start = Instant::now();
    loop {
        match fs::rename(new, old) {
            Err(cause)
                if cfg!(windows)
                    && cause.kind() == ErrorKind::PermissionDenied
                    && start.elapsed() < REPLACE_PATIENCE =>
            {
                std::thread::sleep(Duration::from_millis(1))
            }
            result => return result,
        }
    }
}

/// A reader, or a crash, sees the old text or the new. The next write takes over a draft that a crash left.
pub fn write_atomically(path: &Path, text: &str) -> Result<()> {
    let write = || {
        // A device or a pipe must not be replaced.
        if path.metadata().is_ok_and(|file| !file.is_file()) {
            return fs::write(path, text);
        }
        let path = resolved(path)?;
        let draft = path.with_file_name(format!(".{}.draft", path.file_name().unwrap_or_default().to_string_lossy()));
        let _ = fs::remove_file(&draft);
        let written = File::create(&draft).and_then(|mut file| {
            file.write_all(text.as_bytes())?;
            path.metadata().map_or(Ok(()), |old| file.set_permissions(old.permissions()))?;
            file.sync_all()
        });
        written.and_then(|()| replace(&draft, &path)).inspect_err(|_| drop(fs::remove_file(&draft)))
    };
    write().map_err(Error::io("write", path))
}
