//! Reads a table with a column for each knob, and `time_ms`.

use csv::{ReaderBuilder, StringRecord, Trim};
use tune_core::{Error, Result};

use super::recording::{Recordings, is_no_time};
use crate::shell::Shell;
use crate::trial_file::{LEADING, TRAILING};

const TIME: &str = "time_ms";
const DELIMITERS: [u8; 4] = *b",;\t|";
/// Titles and notes may stand above the header.
const MAX_ROWS_ABOVE: usize = 50;

/// What each column holds, by position.
struct Header {
    width: usize,
    time: usize,
    search: Vec<usize>,
    knobs: Vec<(usize, String)>,
}

fn rows(text: &str, delimiter: u8) -> impl Iterator<Item = StringRecord> {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true).trim(Trim::All);
    // Text that is in memory, valid and of any width cannot fail to be read.
    builder.from_reader(text.as_bytes()).into_records().flatten().filter(|row| row.iter().any(|cell| !cell.is_empty()))
}

fn time_column(row: &StringRecord) -> Option<usize> {
    row.iter().position(|cell| cell.eq_ignore_ascii_case(TIME))
}

impl Header {
    fn new(row: &StringRecord, time: usize) -> Result<Self> {
        let is_among = |names: &[&str], cell: &str| names.iter().any(|name| name.eq_ignore_ascii_case(cell));
        // In any other table, `kernel` or `samples` may well be a knob.
        let is_exported = LEADING.iter().all(|name| row.iter().any(|cell| name.eq_ignore_ascii_case(cell)));
        let mut header = Self { width: row.len(), time, search: Vec::new(), knobs: Vec::new() };
        for (column, cell) in row.iter().enumerate().filter(|(_, cell)| !cell.is_empty()) {
            if row.iter().take(column).any(|earlier| earlier == cell) {
                return Err(Error::new(format!("two columns are called `{cell}`; rename or drop one")));
            } else if is_exported && is_among(&LEADING, cell) {
                header.search.push(column);
            } else if column != time && !(is_exported && is_among(&TRAILING, cell)) {
                header.knobs.push((column, cell.strip_prefix("knob:").unwrap_or(cell).to_owned()));
            }
        }
        Ok(header)
    }
}

pub fn read(text: &str, place: &str, shell: &Shell) -> Result<Recordings> {
    let find_header = |delimiter: u8| {
        let mut candidates = rows(text, delimiter).take(MAX_ROWS_ABOVE).enumerate();
        candidates
            .find_map(|(number, row)| Some((delimiter, number, time_column(&row).filter(|_| row.len() > 1)?, row)))
    };
    let Some((delimiter, number, time, header_row)) = DELIMITERS.into_iter().find_map(find_header) else {
        let remedy = "start with a row that names each knob and `time_ms`, with commas between";
        return Err(Error::new(format!("it has no column `{TIME}` beside a knob's; {remedy}")).at(place));
    };
    let line = |row: &StringRecord| format!("{place}:{}", row.position().map_or(0, csv::Position::line));
    let header = Header::new(&header_row, time).map_err(|error| error.at(line(&header_row)))?;
    let body = || rows(text, delimiter).skip(number + 1);
    let has_decimal_commas = delimiter == b';' && body().any(|row| row.get(time).is_some_and(|it| it.contains(',')));
    let is_unnamed =
        |row: StringRecord| row.iter().zip(&header_row).any(|(cell, name)| name.is_empty() && !cell.is_empty());
    if body().next().is_some_and(is_unnamed) {
        shell.note(format!("{place}: a column without a name is passed over"));
    }

    let mut recordings = Recordings::default();
    for row in body() {
        add(&mut recordings, &header, &row, has_decimal_commas).map_err(|error| error.at(line(&row)))?;
    }
    Ok(recordings)
}

fn add(recordings: &mut Recordings, header: &Header, row: &StringRecord, has_decimal_commas: bool) -> Result<()> {
    let needed = header
        .knobs
        .iter()
        .map(|(column, _)| *column)
        .chain(header.search.iter().copied())
        .fold(header.time, usize::max);
    if row.len() <= needed || row.iter().skip(header.width).any(|cell| !cell.is_empty()) {
        let (cells, width) = (row.len(), header.width);
        return Err(Error::new(format!("this row has {cells} cells and the header {width}; give each column one")));
    }
    let cell = |column: usize| plain(&row[column], has_decimal_commas);
    let time = match cell(header.time)?.as_str() {
        text if is_no_time(text) => None,
        text => Some(text.parse::<f64>().ok().filter(|time| *time > 0.0 && time.is_finite()).ok_or_else(|| {
            Error::new(format!("`{TIME}` cannot be `{text}`; write a positive number, or nothing for a failure"))
        })?),
    };
    let settings = header.knobs.iter().map(|(column, name)| Ok((name.as_str(), cell(*column)?)));
    let search = header.search.iter().map(|&column| row[column].to_owned()).collect();
    recordings.add(search, settings.collect::<Result<Vec<_>>>()?.into_iter(), time)
}

/// A cell with its number, if it is one, as Rust reads it. Grouped digits are refused: `1,024` has two readings.
fn plain(cell: &str, has_decimal_commas: bool) -> Result<String> {
    let (point, other) = if has_decimal_commas { (',', '.') } else { ('.', ',') };
    let pointed = cell.replace(point, ".");
    let is_separator = |letter: char| letter == other || letter == '\'' || letter.is_whitespace();
    let whole_part = cell.split(point).next().unwrap_or_default();
    let mut groups = whole_part.split(is_separator);
    let is_digits = |group: &str, lengths: std::ops::RangeInclusive<usize>| {
        lengths.contains(&group.len()) && group.bytes().all(|byte| byte.is_ascii_digit())
    };
    let is_grouped = whole_part.contains(is_separator)
        && groups.next().is_some_and(|first| is_digits(first.trim_start_matches('-'), 1..=3))
        && groups.all(|group| is_digits(group, 3..=3));
    if is_grouped {
        return Err(Error::new(format!(
            "`{cell}` may be a fraction or a grouped number; write it without grouping, with `{point}` for decimals"
        )));
    }
    Ok(if pointed.parse::<f64>().is_ok() { pointed } else { cell.to_owned() })
}
