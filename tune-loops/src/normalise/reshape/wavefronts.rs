//! Runs several rows of a two-dimensional recurrence side by side, each a few columns behind the one above.
//!
//! A cell waits for its left neighbour, so one row leaves most of the processor idle. No value changes by a bit.
//!
//! ```text
//! for i { for j { f(i, j) } }    →    for i by 2 { f(i, 0)    for j { f(i, j + 1); f(i + 1, j) }    f(i + 1, last) }
//! ```

use std::collections::BTreeSet;

use super::exchanges::Exchange;
use super::totals::totals;
use crate::ir::{ArrayId, Axis, Condition, Statement};
use crate::normalise::distribute::accesses;
use crate::normalise::overlap::{Overlap, primed};
use crate::normalise::private::rename_declared;
use crate::normalise::program::Step;
use crate::normalise::{Normaliser, Stage};
use crate::poly::Poly;

/// The most columns by which a row lags.
const MAX_LAG: i64 = 3;

/// What a row does before its cells, in each, and after them.
type Row = [Vec<Statement>; 3];

impl Normaliser {
    /// What must be checked for no row to touch what one above it does only later. The order of `totals` is free.
    fn may_skew(
        &self,
        strips: &Axis,
        columns: &Axis,
        rows: &[Row],
        lag: i64,
        totals: &[ArrayId],
    ) -> Option<Vec<Condition>> {
        let (shared, mut assumed) = ([&self.around[..], std::slice::from_ref(strips)].concat(), Vec::new());
        let uses = |row: &Row| {
            let parts = row.iter().enumerate().flat_map(|(part, statements)| {
                let outer = Vec::from_iter((part == 1).then(|| columns.clone()));
                let all = accesses(statements, &self.function.exprs).into_iter();
                all.map(move |(access, loops, is_written)| (access, [&outer[..], &loops].concat(), is_written, part))
            });
            Vec::from_iter(parts.filter(|it| !totals.contains(&it.0.array)))
        };
        let column = |part: usize, counter: Poly| [(-1).into(), counter, columns.extent.clone()][part].clone();
        let all = Vec::from_iter(rows.iter().map(uses));
        for (upper, lower) in (0..rows.len()).flat_map(|lower| (0..lower).map(move |upper| (upper, lower))) {
            for (early, ours, writes, own) in &all[upper] {
                for (late, theirs, _, other) in
                    all[lower].iter().filter(|it| it.0.array == early.array && (*writes || it.2))
                {
                    let overlap = Overlap::new(&self.function, &shared, (ours, &early.index), (theirs, &late.index));
                    let ahead = &column(*own, Poly::axis(columns.id)) - &column(*other, primed(columns));
                    if overlap.is_possible(&[&ahead + (-lag * (lower - upper) as i64 - 1)]) {
                        return None;
                    }
                    assumed.extend(overlap.assumed);
                }
            }
        }
        Some(assumed)
    }

    pub(super) fn add_wavefronts(
        &mut self,
        axis: &Axis,
        body: &[Statement],
        height: i64,
        steps: &mut Vec<Step<Stage>>,
    ) -> Option<()> {
        let exchange = Exchange::of(body, &mut self.function);
        let turn = |this: &mut Self, row: i64| match &exchange {
            Some(exchange) => exchange.turn(row % 2 == 1, &mut this.function.exprs),
            None => body.to_vec(),
        };
        let first = turn(self, 0);
        self.around.push(axis.clone());
        let at = first.iter().position(|statement| match statement {
            Statement::Loop(inner, cell) => self.swept(inner, cell).is_some_and(|swept| swept.sweep().has_recurrence()),
            _ => false,
        });
        self.around.pop();
        let (at, Statement::Loop(columns, _)) = (at?, &first[at?]) else { return None };
        if !columns.extent.is_fixed() || self.independence(axis, body).is_ok() {
            return None;
        }
        let turns = self.function.lower_bounds.positive(&axis.extent);
        let strips =
            self.function.new_axis(&format!("strips of {height} {}", axis.name), turns.quotient(&height.into()));
        let mut rows = Vec::new();
        for row in 0..height {
            let (mut own, counter) = (turn(self, row), &(&Poly::axis(strips.id) * height) + row);
            own.iter_mut().for_each(|statement| statement.fix(axis.id, &counter, &mut self.function.exprs));
            rename_declared(&mut own, &mut self.function, &mut BTreeSet::new());
            let Statement::Loop(_, cell) = own[at].clone() else { return None };
            rows.push([own[..at].to_vec(), cell, own[at + 1..].to_vec()]);
        }
        let totals = totals(axis, &first, self.exactness, &mut self.function).into_iter();
        let totals = Vec::from_iter(totals.map(|total| total.0.array));
        let (lag, assumed) =
            (1..=MAX_LAG).find_map(|lag| Some((lag, self.may_skew(&strips, columns, &rows, lag, &totals)?)))?;
        let lead = (height - 1) * lag;
        let steady = Axis { extent: &columns.extent + -lead, ..columns.clone() };
        let (mut before, mut middle, mut after) = (Vec::new(), Vec::new(), Vec::new());
        for (row, [start, cell, end]) in (0..).zip(rows) {
            let mut from = |first: Poly| {
                let mut cell = cell.clone();
                cell.iter_mut()
                    .for_each(|it| it.fix(columns.id, &(&first + &Poly::axis(columns.id)), &mut self.function.exprs));
                rename_declared(&mut cell, &mut self.function, &mut BTreeSet::new());
                cell
            };
            let edge = |count: i64, cell| {
                (count > 0).then(|| Statement::Loop(Axis { extent: count.into(), ..columns.clone() }, cell))
            };
            let ahead = lead - row * lag;
            before.extend(start.into_iter().chain(edge(ahead, from(0.into()))));
            middle.extend(from(ahead.into()));
            after.extend(edge(row * lag, from(&steady.extent + ahead)).into_iter().chain(end));
        }
        self.around.push(strips.clone());
        let swept = self.swept(&steady, &middle);
        self.around.pop();
        let mut swept = swept?;
        let sweep = swept.stage.sweep.as_mut()?;
        // The rows would share the lanes' one chain again.
        (sweep.plan, sweep.is_rewritten) = (None, true);
        self.function.assume(assumed.into_iter().chain([Condition::NotNegative(steady.extent.clone())]));
        self.freed.extend([axis.id, columns.id]);
        self.in_order(&strips, steps, |this, inner| {
            this.add_as_written(&before, inner);
            this.add_sweep(swept, &steady, &middle, inner);
            this.add_as_written(&after, inner);
        });
        let (mut rest, done) = (body.to_vec(), &strips.extent * height);
        rest.iter_mut().for_each(|it| it.fix(axis.id, &(&done + &Poly::axis(axis.id)), &mut self.function.exprs));
        self.in_order(&Axis { extent: &turns - &done, ..axis.clone() }, steps, |this, inner| {
            this.add(&rest, inner, false)
        });
        Some(())
    }
}
