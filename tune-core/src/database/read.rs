//! Reads the database, however it is laid out, or says where it is damaged.

use std::fmt;
use std::path::Path;

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::{Database, FORMAT, MAX_BYTES, Stored, Unknown};
use crate::{Error, Record, Recordings, Result, read_text};

const CONFLICT_MARKERS: [&str; 4] = ["<<<<<<<", "|||||||", "=======", ">>>>>>>"];
#[rustfmt::skip]
const FIELDS: [&str; 14] = [
    "fingerprint", "case", "target", "machine", "sizes", "config", "seconds", "baseline_seconds", "trials",
    "unit", "noise", "confirmed", "checked_sizes", "wrong_answer",
];

#[derive(Deserialize)]
struct Header {
    format: u64,
}

/// An object's members in order. A map would drop one of two with the same name, which a merge by hand leaves.
struct OrderedMembers<'a>(Vec<(String, &'a RawValue)>);

impl<'a> Deserialize<'a> for OrderedMembers<'a> {
    fn deserialize<D: Deserializer<'a>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'a> Visitor<'a> for OrderedMembers<'a> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

struct Source<'a> {
    text: &'a str,
    file: &'a str,
    line_ends: Vec<usize>,
}

impl<'a> Source<'a> {
    /// `file:line`, for the line that lies `below` the start of `part`.
    fn place(&self, part: &str, below: usize) -> String {
        let offset = part.as_ptr().addr() - self.text.as_ptr().addr();
        format!("{}:{}", self.file, 1 + below + self.line_ends.partition_point(|&end| end < offset))
    }

    fn damaged(&self, part: &str, below: usize, reason: &str) -> Error {
        let remedy = "mend the file, restore it from version control, or delete it and run `cargo tune`";
        Error::new(format!("{reason}; {remedy}")).at(self.place(part, below))
    }

    fn read<T: Deserialize<'a>>(&self, part: &'a str) -> Result<T> {
        serde_json::from_str(part).map_err(|cause| {
            let message = cause.to_string();
            let reason = message.rsplit_once(" at line ").map_or(&*message, |(reason, _)| reason);
            let reason = if cause.is_eof() { format!("{reason}, so the file is cut short") } else { reason.into() };
            self.damaged(part, cause.line().saturating_sub(1), &reason)
        })
    }

    fn record(&self, kernel: &str, part: &'a str) -> Result<(Stored, Unknown)> {
        let record: Record = self.read(part)?;
        let confirmed = record.confirmed.iter().flat_map(|it| [it.seconds, it.baseline_seconds]);
        if [record.seconds].into_iter().chain(record.baseline_seconds).chain(confirmed).any(|seconds| seconds <= 0.0) {
            return Err(self.damaged(part, 0, "a time must be above zero"));
        }
        let mut unknown = Unknown::new();
        for (name, value) in
            self.read::<OrderedMembers<'_>>(part)?.0.into_iter().filter(|(name, _)| !FIELDS.contains(&&**name))
        {
            unknown.insert(name, self.read(value.get())?);
        }
        Ok((Stored { kernel: kernel.to_owned(), record, place: self.place(part, 0) }, unknown))
    }
}

impl Database {
    /// Reads the file at `path`. A missing one holds no records.
    pub fn open(path: &Path) -> Result<Self> {
        Self::text_at(path)?.map_or(Ok(Self::default()), |text| Self::parse(&text, &path.display().to_string()))
    }

    /// The recordings in the file at `path`. A damaged one has none, and is reported by whoever opens it.
    pub fn recordings_at(path: &Path) -> Recordings {
        let text = Self::text_at(path).ok().flatten().filter(|text| text.contains("\"recordings\""));
        text.and_then(|text| Self::parse(&text, "").ok()).unwrap_or_default().recordings
    }

    pub(super) fn text_at(path: &Path) -> Result<Option<String>> {
        match path.metadata() {
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Ok(None),
            Ok(file) if file.len() > MAX_BYTES => {
                Err(Error::new("the file is larger than the limit of 64 MiB; remove stale records").at(path.display()))
            }
            _ => read_text(path).map(Some),
        }
    }

    /// `file` names the text in errors.
    pub fn parse(text: &str, file: &str) -> Result<Self> {
        let source = Source { text, file, line_ends: text.match_indices('\n').map(|(offset, _)| offset).collect() };
        if let Some(line) = text.lines().find(|line| CONFLICT_MARKERS.iter().any(|marker| line.starts_with(marker))) {
            let remedy = "run `cargo tune merge --resolve` to keep the records of both sides";
            return Err(Error::new(format!("this is a merge conflict; {remedy}")).at(source.place(line, 0)));
        }
        let (OrderedMembers(members), Header { format }) = (source.read(text)?, source.read(text)?);
        let named = |wanted: &'static str| members.iter().filter(move |(name, _)| name == wanted).map(|it| it.1.get());
        if format != FORMAT {
            let message = format!("the file has format {format} and this release reads {FORMAT}; upgrade autotune");
            return Err(Error::new(message).at(source.place(named("format").next().unwrap_or(text), 0)));
        }
        if named("kernels").next().is_none() {
            return Err(source.damaged(text, 0, "missing field `kernels`"));
        }

        let mut database = Self::default();
        for (name, value) in members.iter().filter(|(name, _)| !["format", "kernels", "recordings"].contains(&&**name))
        {
            database.unknown.insert(name.clone(), source.read(value.get())?);
        }
        for recordings in named("recordings") {
            database.recordings.extend(source.read::<Recordings>(recordings)?);
        }
        for kernels in named("kernels") {
            for (kernel, records) in source.read::<OrderedMembers<'_>>(kernels)?.0 {
                for record in source.read::<Vec<&RawValue>>(records.get())? {
                    let (stored, unknown) = source.record(&kernel, record.get())?;
                    if !unknown.is_empty() {
                        database.unknown_by_record.entry(stored.record.key.clone()).or_insert(unknown);
                    }
                    database.records.push(stored);
                }
                database.entries.insert(kernel);
            }
        }
        database.records.sort_by(|a, b| a.kernel.cmp(&b.kernel));
        Ok(database)
    }
}
