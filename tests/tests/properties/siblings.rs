//! Lets schedules that differ only in block sizes share one compilation.
//!
//! Their generated code differs only in integer literals, so those are read from a table, a row for each schedule.

use fastrand::Rng;
use tune_core::{Config, Value};

/// Defines `literal`, and `choose`, which picks the row.
pub const PRELUDE: &str = "static mut ROW: &[i64] = &[];
    fn literal(column: usize) -> i64 { unsafe { ROW[column] } }
    fn choose(row: &'static [i64]) { unsafe { ROW = row } }";

/// `config` with other sizes for its blocks, also such as no search tries.
pub fn resized(config: &Config, rng: &mut Rng) -> Config {
    let resize = |(name, value): (&String, &Value)| match value {
        Value::Number(_) if name.contains("block-") => (name.clone(), Value::Number(rng.i64(1..100))),
        _ => (name.clone(), value.clone()),
    };
    config.iter().map(resize).collect()
}

/// Words, and what lies between them.
fn pieces(source: &str) -> Vec<&str> {
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    source.as_bytes().chunk_by(|a, b| is_word(a) == is_word(b)).map(|piece| str::from_utf8(piece).unwrap()).collect()
}

/// One source for the first of `sources` and all that differ from it only in literals, with a row for each of those.
pub fn shared(sources: &[String]) -> (String, Vec<(usize, Vec<i64>)>) {
    let all: Vec<_> = sources.iter().map(|source| pieces(source)).collect();
    let number = |piece: &str| piece.parse::<i64>().ok();
    let is_alike = |other: &[&str]| {
        other.len() == all[0].len()
            && other.iter().zip(&all[0]).all(|(a, b)| a == b || number(a).and(number(b)).is_some())
    };
    // Sizes that round to the same code count once.
    let alike: Vec<_> =
        (0..all.len()).filter(|&at| is_alike(&all[at]) && !sources[..at].contains(&sources[at])).collect();
    let (mut text, mut rows) = (String::new(), Vec::from_iter(alike.iter().map(|&at| (at, Vec::new()))));
    for (position, piece) in all[0].iter().enumerate() {
        if alike.iter().all(|&at| all[at][position] == *piece) {
            text += piece;
            continue;
        }
        let is_bytes = text.ends_with("take(") || text.ends_with(".add(");
        text += &format!("(crate::literal({}) as {})", rows[0].1.len(), if is_bytes { "usize" } else { "isize" });
        rows.iter_mut().for_each(|(at, row)| row.extend(number(all[*at][position])));
    }
    (text, rows)
}
