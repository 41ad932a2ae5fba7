//! Writes trials as CSV or JSON Lines, without holding them in memory.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use clap::ValueEnum;
use tune_core::{Error, LogLine, LoggedTrial, Outcome, Result};

use crate::units::class_name;

pub const LEADING: [&str; 5] = ["kernel", "case", "target", "machine", "fingerprint"];
pub const TRAILING: [&str; 5] = ["time_ms", "samples", "spread", "failure", "message"];

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Csv,
    Jsonl,
}

impl Format {
    pub fn of_file(path: &Path) -> Option<Self> {
        Self::from_str(path.extension()?.to_str()?, true).ok()
    }
}

/// Writes to standard output if there is no `path`, and returns the number of trials. CSV reads them twice.
pub fn write<I>(path: Option<&Path>, format: Format, trials: impl Fn() -> I) -> Result<usize>
where
    I: Iterator<Item = LogLine<LoggedTrial>>,
{
    let mut count = 0;
    let mut write = || {
        let file: Box<dyn Write> =
            if let Some(path) = path { Box::new(File::create(path)?) } else { Box::new(io::stdout()) };
        let (mut output, mut counted) = (BufWriter::new(file), trials().inspect(|_| count += 1));
        match format {
            Format::Csv => csv(&mut output, trials().flat_map(|it| it.entry.trial.config.into_keys()), counted)?,
            Format::Jsonl => counted.try_for_each(|line| writeln!(output, "{}", serde_json::to_string(&line)?))?,
        }
        output.flush()
    };
    match write() {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::io("write", path.unwrap_or("the output".as_ref()))(cause))
        }
        _ => Ok(count),
    }
}

fn csv(
    output: impl Write,
    names: impl Iterator<Item = String>,
    trials: impl Iterator<Item = LogLine<LoggedTrial>>,
) -> io::Result<()> {
    let (mut writer, mut knobs) = (csv::Writer::from_writer(output), BTreeSet::new());
    knobs.extend(names);
    let mut row = |cells: Vec<String>| {
        writer.write_record(cells.into_iter().map(as_text)).map_err(|error| match error.into_kind() {
            csv::ErrorKind::Io(cause) => cause,
            other => io::Error::other(format!("{other:?}")),
        })
    };
    let heading = |knob: &String| {
        let is_taken = LEADING.iter().chain(&TRAILING).any(|column| column.eq_ignore_ascii_case(knob));
        if is_taken { format!("knob:{knob}") } else { knob.clone() }
    };
    row(LEADING
        .map(String::from)
        .into_iter()
        .chain(knobs.iter().map(heading))
        .chain(TRAILING.map(String::from))
        .collect())?;
    for LogLine { kernel, entry: LoggedTrial { key, trial, .. }, .. } in trials {
        let mut cells = vec![kernel, key.case, key.target, key.machine, key.fingerprint];
        cells.extend(knobs.iter().map(|knob| trial.config.get(knob).map(ToString::to_string).unwrap_or_default()));
        let none = String::new;
        cells.extend(match trial.outcome {
            Outcome::Measured(it) => {
                [(it.seconds * 1e3).to_string(), it.samples.to_string(), it.spread.to_string(), none(), none()]
            }
            Outcome::Failed(failure) => [none(), none(), none(), class_name(failure.class), failure.message],
        });
        row(cells)?;
    }
    writer.flush()
}

/// A spreadsheet would run a cell that starts like a formula.
fn as_text(cell: String) -> String {
    let is_formula = cell.starts_with(['\t', '\r']) || cell.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula && !cell.parse::<f64>().is_ok_and(f64::is_finite) { format!("'{cell}") } else { cell }
}
