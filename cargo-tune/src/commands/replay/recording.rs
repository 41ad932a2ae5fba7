//! The rows of one search as a file spells them, and how their texts become knobs.

use std::collections::{BTreeMap, BTreeSet};

use tune_core::{Error, Knob, Result, Value};

use super::landscape::Landscape;

const MAX_KNOBS: usize = 256;
const MAX_ROWS: usize = 2_000_000;
/// Fractions become whole numbers of up to this many digits.
const DIGITS: f64 = 15.0;

/// The searches of a file, by what tells them apart.
#[derive(Default)]
pub struct Recordings {
    pub by_search: BTreeMap<Vec<String>, Recording>,
    rows: usize,
}

#[derive(Default)]
pub struct Recording {
    /// Each knob's number, and a number for each of its texts. The empty text is 0: the knob is left out.
    knobs: BTreeMap<String, (usize, BTreeMap<String, u32>)>,
    /// The oldest first. A row ends early if a knob appeared later.
    rows: Vec<(Vec<u32>, Option<f64>)>,
}

/// Whether `text` is one of the ways in which programs and spreadsheets write that a trial has no time.
pub fn is_no_time(text: &str) -> bool {
    let words = ["", "nan", "-nan", "n/a", "#n/a", "na", "null", "none", "inf", "infinity"];
    words.iter().any(|word| word.eq_ignore_ascii_case(text))
}

/// A knob's value as a table would spell it.
pub fn spelling(value: &serde_json::Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

impl Recordings {
    /// A row that sets no knob is the body as written, which costs a search no trial.
    pub fn add<'a>(
        &mut self,
        search: Vec<String>,
        settings: impl Iterator<Item = (&'a str, String)>,
        time: Option<f64>,
    ) -> Result<()> {
        let (Recording { knobs, rows }, mut row) = (self.by_search.entry(search).or_default(), Vec::new());
        for (name, text) in settings.filter(|(_, text)| !text.is_empty()) {
            let count = knobs.len();
            let (knob, texts) = knobs.entry(name.to_owned()).or_insert((count, BTreeMap::new()));
            if *knob == MAX_KNOBS {
                return Err(Error::new(format!(
                    "a landscape has at most {MAX_KNOBS} knobs; drop those that never vary"
                )));
            }
            let next = texts.len() as u32 + 1;
            row.resize(row.len().max(*knob + 1), 0);
            row[*knob] = *texts.entry(text).or_insert(next);
        }
        if !row.is_empty() {
            rows.push((row, time));
        }
        self.rows += 1;
        if self.rows > MAX_ROWS {
            return Err(Error::new(format!("a file has at most {MAX_ROWS} rows; keep one kernel, or fix a knob")));
        }
        Ok(())
    }
}

impl Recording {
    /// `None` if nothing ran. Of several rows with one configuration the last counts, as in the trial log.
    pub fn into_landscape(self, name: String) -> Option<Landscape> {
        let (mut knobs, mut positions) = (Vec::new(), vec![Vec::new(); self.rows.len()]);
        for (name, (number, texts)) in self.knobs {
            let values = values(&texts);
            let of_row = |row: &[u32]| &values[row.get(number).map_or(0, |&text| text as usize)];
            let used = Vec::from_iter(self.rows.iter().map(|(row, _)| of_row(row)).collect::<BTreeSet<_>>());
            if used.len() > 1 {
                for ((row, _), positions) in self.rows.iter().zip(&mut positions) {
                    positions.push(used.partition_point(|&value| value < of_row(row)) as u32);
                }
                knobs.push(Knob { name, values: used.into_iter().cloned().collect() });
            }
        }
        let rows = positions.into_iter().zip(self.rows.into_iter().map(|(_, time)| time));
        Landscape::new(name, knobs, rows.collect::<BTreeMap<_, _>>().into_iter().collect())
    }
}

/// The value of each text by its number. Leaving a knob out comes before all its values.
fn values(texts: &BTreeMap<String, u32>) -> Vec<Value> {
    let mut texts: Vec<_> = texts.iter().collect();
    texts.sort_by_key(|(_, number)| **number);
    let texts: Vec<_> = texts.into_iter().map(|(text, _)| text.as_str()).collect();
    if let Some(numbers) = whole_numbers(&texts) {
        let left_out = numbers.iter().map(|number| number.saturating_sub(1)).fold(0, i64::min);
        return [left_out].into_iter().chain(numbers).map(Value::Number).collect();
    }
    // Spreadsheets and Python each have their own capitals for these.
    let word = |text: &str| text.to_lowercase().parse().map_or_else(|_| Value::Word(text.to_owned()), Value::Flag);
    [""].into_iter().chain(texts).map(word).collect()
}

/// Integers in the same order and proportions, if all `texts` are numbers and no two merge.
fn whole_numbers(texts: &[&str]) -> Option<Vec<i64>> {
    if let Ok(integers) = texts.iter().map(|text| text.parse()).collect() {
        return Some(integers);
    }
    let number = |text: &&str| text.parse::<f64>().ok().filter(|number| number.is_finite());
    let numbers: Vec<_> = texts.iter().map(number).collect::<Option<_>>()?;
    let digits = numbers.iter().fold(0.0, |largest, number| number.abs().max(largest)).log10().ceil();
    let is_whole = digits <= DIGITS && numbers.iter().all(|number| number.fract() == 0.0);
    let scale = if is_whole { 1.0 } else { 10_f64.powf(DIGITS - digits) };
    let scaled: Vec<_> = numbers.iter().map(|number| (number * scale).round() as i64).collect();
    let distinct = numbers.iter().map(|number| (number + 0.0).to_bits()).collect::<BTreeSet<_>>().len();
    (BTreeSet::from_iter(&scaled).len() == distinct).then_some(scaled)
}
