//! One loop that goes through rows and columns, as the iterators of arrays and images do, and loops that only look so.

use fastrand::Rng;

use crate::generate::Source;
use crate::semantics::{agree, mostly_agree};

/// `WORK` uses `row` and `column`. Each other word in capitals has a usual text and odd ones.
const LOOPS: [&str; 5] = [
    "let (mut row, mut column) = (0, START);
    for _ in 0..TOTAL { WORK column += 1; if column REACHES n { column = RESET; row += STEP; } }",
    "let (mut row, mut column) = (0, START);
    for _ in 0..TOTAL { PEEK if column REACHES n { column = RESET; row += STEP; } WORK column += 1; }",
    "let (row, column, mut next) = (0, 0, (m > 0 && n > 0).then_some((0, START)));
    while let Some((r, c)) = next {
        let (row, column) = (r, c);
        next = if c + 1 < n { Some((r, c + 1)) } else if r + STEP < m { Some((r + STEP, RESET)) } else { None };
        WORK
    }",
    "let (mut row, mut column, mut end, mut left) = (0, START, n, TOTAL);
    while left != 0 {
        left -= 1;
        PEEK
        if column == end { end = column + n - RESET; row += STEP; }
        { let column = column + n - end; WORK }
        column += usize::from(left != 0);
    }",
    "let (mut row, mut column, mut layer) = (0, START, 0);
    for _ in 0..TOTAL * 3 {
        { let row = row * 3 + layer; WORK }
        column += 1;
        if column REACHES n { column = RESET; row += STEP; if row >= m { row = 0; layer += 1; } }
    }",
];
const WORKS: [&str; 4] = [
    "y[row * (n + 2) + column] = x[column * 3 + row] ^ (row * 5 + column) as i32;",
    "total = total.wrapping_add(x[row * n + column].wrapping_mul(column as i32 - row as i32));",
    "y[column] = y[column].wrapping_add(x[row + column]);",
    "for k in 0..3 { y[(row * (n + 2) + column) * 3 + k] = x[column + k].max(x[row]); }",
];
const WORDS: [(&str, [&str; 3]); 6] = [
    ("START", ["0", "1", "n / 2"]),
    ("TOTAL", ["(m * n)", "(m * n + 1)", "(m + n)"]),
    ("REACHES", [">=", "==", ">"]),
    ("RESET", ["0", "1", "row % 2"]),
    ("STEP", ["1", "2", "(1 + column % 2)"]),
    ("PEEK", ["", "total = total.wrapping_add(column as i32);", "total ^= row as i32;"]),
];

fn source(form: &str, work: &str, mut choose: impl FnMut() -> usize) -> Source {
    let body = WORDS.iter().fold(form.replace("WORK", work), |text, (word, texts)| text.replace(word, texts[choose()]));
    let function = format!(
        "fn kernel(m: usize, n: usize, x: &[i32], y: &mut [i32]) -> (i32, usize, usize) {{\nlet mut total = 0i32;\n{body}\n(total, row, column)\n}}"
    );
    Source { items: String::new(), attribute: "case(m = 21, n = 38)".into(), function }
}

pub fn kernel(seed: u64) -> Source {
    let mut rng = Rng::with_seed(seed);
    let (form, work) = (LOOPS[rng.usize(..LOOPS.len())], WORKS[rng.usize(..WORKS.len())]);
    source(form, work, || if rng.u8(..6) == 0 { rng.usize(1..3) } else { 0 })
}

#[test]
fn each_kind_of_odometer_becomes_a_nest_that_agrees_with_the_body() {
    let sources = Vec::from_iter(LOOPS.iter().zip(WORKS.iter().cycle()).map(|(form, work)| source(form, work, || 0)));
    for source in &sources {
        let printed = autotune_tests::lifting::lift(&source.file()).kernel().function.to_string();
        assert!(printed.contains(" in 0..m {") && printed.contains(" in 0..n {"), "{}\n{printed}", source.function);
    }
    agree(&sources);
}

#[test]
fn loops_that_resemble_odometers_agree_with_the_body() {
    mostly_agree(&Vec::from_iter(crate::seeds(0..36).map(kernel)));
}
