//! Rows of text in aligned columns.

use std::fmt::{self, Display};

use console::{Alignment, Style, Term, measure_text_width, pad_str};
use tune_core::printable;

/// A wider cell is cut, since a case may spell out a long expression.
const MAX_CELL_WIDTH: usize = 56;

pub struct Table {
    /// A heading that starts with `>` stands over a column that is aligned to the right.
    headings: &'static [&'static str],
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new(headings: &'static [&'static str]) -> Self {
        Self { headings, rows: vec![headings.iter().map(|it| it.trim_start_matches('>').to_owned()).collect()] }
    }

    pub fn add(&mut self, cells: impl IntoIterator<Item = String>) {
        self.rows.push(cells.into_iter().map(|cell| printable(&cell)).collect());
    }
}

impl Display for Table {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = |column: usize| {
            let widest = self.rows.iter().map(|row| measure_text_width(&row[column])).max().unwrap_or(0);
            if column + 1 == self.headings.len() { widest } else { widest.min(MAX_CELL_WIDTH) }
        };
        let widths: Vec<_> = (0..self.headings.len()).map(width).collect();
        // Rows that a terminal would wrap get their first cell on a line of its own.
        let columns = Term::stdout().size_checked().map_or(usize::MAX, |(_, columns)| columns.into());
        let is_folded = widths.iter().map(|width| width + 2).sum::<usize>() - 2 > columns;
        for (number, row) in self.rows.iter().enumerate() {
            let cells = row.iter().zip(self.headings).zip(&widths).map(|((cell, heading), &width)| {
                let alignment = if heading.starts_with('>') { Alignment::Right } else { Alignment::Left };
                pad_str(cell, width, alignment, (measure_text_width(cell) > width).then_some("…"))
            });
            let cells: Vec<_> = cells.collect();
            let text = if is_folded { format!("{}\n  {}", row[0], cells[1..].join("  ")) } else { cells.join("  ") };
            let (style, start) = if number == 0 { (Style::new().bold(), "") } else { (Style::new(), "\n") };
            write!(formatter, "{start}{}", style.apply_to(text.trim_end()))?;
        }
        Ok(())
    }
}
