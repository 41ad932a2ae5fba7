//! `autotune.json`: the winners that a package commits.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{Error, Record, Result, read_text};

const FORMAT: u64 = 1;
const MOST_BYTES: u64 = 64 << 20;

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
    pub records: Vec<Stored>,
}

#[derive(Deserialize)]
struct Header {
    format: u64,
}

#[derive(Deserialize)]
struct Contents<'a> {
    #[serde(borrow)]
    kernels: BTreeMap<String, Vec<&'a RawValue>>,
}

impl Database {
    /// Reads the file at `path`. A missing one holds no records.
    pub fn open(path: &Path) -> Result<Self> {
        match path.metadata() {
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Ok(Self::default()),
            Ok(file) if file.len() > MOST_BYTES => {
                Err(Error::new("the file is larger than the limit of 64 MiB; remove stale records").at(path.display()))
            }
            _ => Self::parse(&read_text(path)?, &path.display().to_string()),
        }
    }

    fn parse(text: &str, file: &str) -> Result<Self> {
        let place = |line: usize| format!("{file}:{line}");
        let damaged = |first_line: usize, cause: serde_json::Error| {
            let message = cause.to_string();
            let reason = message.rsplit_once(" at line ").map_or(&*message, |(reason, _)| reason);
            let remedy = "mend the file, restore it from version control, or delete it and tune again";
            Error::new(format!("{reason}; {remedy}")).at(place(first_line + cause.line().max(1) - 1))
        };
        if let Some(index) = text.lines().position(|line| line.starts_with("<<<<<<<")) {
            return Err(Error::new("this is a merge conflict; resolve it by keeping either side").at(place(index + 1)));
        }
        let Header { format } = serde_json::from_str(text).map_err(|cause| damaged(1, cause))?;
        if format != FORMAT {
            let line = text.lines().position(|line| line.contains("\"format\"")).unwrap_or(0) + 1;
            let message = format!("the file has format {format} and this release reads {FORMAT}; upgrade autotune");
            return Err(Error::new(message).at(place(line)));
        }

        let contents: Contents = serde_json::from_str(text).map_err(|cause| damaged(1, cause))?;
        let line_ends: Vec<_> = text.match_indices('\n').map(|(offset, _)| offset).collect();
        let mut records = Vec::new();
        for (kernel, raw_records) in contents.kernels {
            for raw in raw_records.into_iter().map(RawValue::get) {
                let line = 1 + line_ends.partition_point(|&end| end < raw.as_ptr().addr() - text.as_ptr().addr());
                let record = serde_json::from_str(raw).map_err(|cause| damaged(line, cause))?;
                records.push(Stored { kernel: kernel.clone(), record, place: place(line) });
            }
        }
        Ok(Self { records })
    }
}
