//! Whether two accesses can touch one element: flat indices are split into dimensions, and the equations solved.

use std::collections::{BTreeMap, BTreeSet};

use crate::bounds::Bounds;
use crate::ir::{Axis, AxisId, Condition, Function};
use crate::poly::{Compound, Poly, Symbol};

/// Added to an axis's id for its counter at the second access.
const PRIME: usize = 1 << 20;
/// Past this many inequalities the answer is that the accesses may meet.
const MAX_ROWS: usize = 300;
/// A layout is assumed only if it holds when every size is this.
const PLAUSIBLE_SIZE: i64 = 16;

/// The counter of `axis` at the second access.
pub(super) fn primed(axis: &Axis) -> Poly {
    Poly::axis(AxisId(axis.id.0 + PRIME))
}

/// The conditions under which two indices are equal.
pub(super) struct Overlap {
    /// Values that are not negative.
    margins: Vec<Poly>,
    /// What splitting the indices into dimensions took for granted.
    pub assumed: Vec<Condition>,
}

impl Overlap {
    /// Each access is an index with its loops. Both are in the same iteration of `shared`.
    pub fn new(function: &Function, shared: &[Axis], ours: (&[Axis], &Poly), theirs: (&[Axis], &Poly)) -> Self {
        let rename = |value: &Poly| {
            value.substitute(&|symbol| theirs.0.iter().find(|it| *symbol == Symbol::Axis(it.id)).map(primed))
        };
        let renamed = theirs.0.iter().map(|axis| Axis {
            id: AxisId(axis.id.0 + PRIME),
            name: String::new(),
            extent: rename(&axis.extent),
        });
        let loops: Vec<_> = shared.iter().chain(ours.0).cloned().chain(renamed).collect();
        let mut overlap = Self {
            margins: loops.iter().map(|axis| &(&axis.extent - &Poly::axis(axis.id)) + -1).collect(),
            assumed: Vec::new(),
        };

        let other = rename(theirs.1);
        let mut strides = BTreeSet::new();
        for stride in
            loops.iter().flat_map(|axis| [ours.1.stride(axis.id), other.stride(axis.id)]).filter(Poly::is_fixed)
        {
            let Some((lead, by)) = stride.terms().max_by_key(|(symbols, _)| symbols.len()) else { continue };
            strides.extend([&stride * by.signum(), Poly::collect([(lead.to_vec(), by.abs())])]);
            strides.extend((!lead.is_empty()).then(|| Poly::collect([(lead.to_vec(), 1)])));
        }
        let mut strides: Vec<_> = strides.into_iter().filter(|stride| stride.constant() != Some(1)).collect();
        strides.sort_by_key(|stride| std::cmp::Reverse(stride.evaluate(&|_| 1 << 10)));
        overlap.equate(ours.1 - &other, &strides, &Bounds::inside(&loops, &function.lower_bounds), function);
        overlap
    }

    /// `gap` is zero only if its multiple of a stride and its rest both are, provided that the rest is less than that.
    fn equate(&mut self, gap: Poly, strides: &[Poly], bounds: &Bounds<'_>, function: &Function) {
        let mut chosen = None;
        'search: for stride in strides {
            let (whole, rest) = gap.divide(stride);
            if !whole.is_zero() {
                for carry in [0, 1, -1].into_iter() {
                    let rest = &rest - &(stride * carry);
                    let room = |side: &Poly| Some(&(stride - &bounds.upper(side)?) + -1);
                    let is_plausible =
                        |margin: &Poly| margin.evaluate(&|_| PLAUSIBLE_SIZE).is_some_and(|value| value >= 0);
                    let Some(above) = room(&rest).filter(is_plausible) else { continue };
                    let Some(below) = room(&-&rest).filter(is_plausible) else { continue };
                    let doubts: Vec<_> =
                        [above, below].into_iter().filter(|margin| !function.lower_bounds.prove(margin)).collect();
                    let is_proved = doubts.is_empty();
                    if is_proved || chosen.is_none() {
                        chosen = Some((stride, &whole + carry, rest, doubts));
                    }
                    if is_proved {
                        break 'search;
                    }
                }
            }
        }
        let Some((stride, whole, rest, doubts)) = chosen else { return self.margins.extend([-&gap, gap]) };
        self.assumed.extend(doubts.into_iter().map(Condition::NotNegative));
        let others: Vec<_> = strides.iter().filter(|&other| other != stride).cloned().collect();
        let outer = others
            .iter()
            .map(|other| other.divide(stride))
            .filter(|(whole, rest)| rest.is_zero() && whole.constant() != Some(1));
        self.equate(whole, &outer.map(|(whole, _)| whole).collect::<Vec<_>>(), bounds, function);
        self.equate(rest, &others, bounds, function);
    }

    /// False only if the indices are never equal while none of `more` is negative.
    pub fn is_possible(&self, more: &[Poly]) -> bool {
        let mut margins: Vec<_> = self.margins.iter().chain(more).cloned().collect();
        let mut compounds = BTreeSet::new();
        margins.iter().for_each(|margin| margin.each_symbol(&mut |symbol| compounds.extend([symbol.clone()])));
        for symbol in compounds {
            let value = Poly::from(symbol.clone());
            match symbol.compound() {
                Some(Compound::Positive(operand)) => margins.push(&value - operand),
                Some(Compound::Quotient(a, b)) if b.constant().is_some() => {
                    let rest = a - &(&value * b);
                    margins.extend([&(b - &rest) + -1, rest]);
                }
                Some(Compound::Remainder(_, b)) => margins.push(&(b - &value) + -1),
                _ => {}
            }
        }
        // Each product of symbols counts as a variable of its own. The constant comes first.
        let mut columns = BTreeMap::from([(&[][..], 0)]);
        for (symbols, _) in margins.iter().flat_map(Poly::terms) {
            let next = columns.len();
            columns.entry(symbols).or_insert(next);
        }
        let row = |terms: &mut dyn Iterator<Item = (usize, i64)>| {
            let mut row = vec![0; columns.len()];
            terms.for_each(|(column, by)| row[column] = by);
            row
        };
        let given = margins.iter().map(|margin| row(&mut margin.terms().map(|(symbols, by)| (columns[symbols], by))));
        let signs = (1..columns.len()).map(|column| row(&mut [(column, 1)].into_iter()));
        is_solvable(given.chain(signs).collect()).unwrap_or(true)
    }
}

/// Fourier–Motzkin elimination, with each row rounded to whole numbers. `None` if it grows too large.
fn is_solvable(mut rows: Vec<Vec<i64>>) -> Option<bool> {
    loop {
        for row in &mut rows {
            match row[1..].iter().fold(0, |divisor, &by| common_divisor(divisor, by)) {
                0 if row[0] < 0 => return Some(false),
                0 | 1 => {}
                divisor => row.iter_mut().for_each(|by| *by = by.div_euclid(divisor)),
            }
        }
        rows.retain(|row| row[1..].iter().any(|&by| by != 0));
        // Of rows that differ only in their constant, the first is the strictest.
        rows.sort_by(|a, b| a[1..].cmp(&b[1..]).then(a[0].cmp(&b[0])));
        rows.dedup_by(|later, earlier| later[1..] == earlier[1..]);
        let Some(width) = rows.first().map(Vec::len) else { return Some(true) };
        let count = |column: usize, sign: i64| rows.iter().filter(|row| row[column].signum() == sign).count();
        let used = (1..width).map(|column| (column, count(column, 1), count(column, -1))).filter(|it| it.1 + it.2 > 0);
        let (column, ..) = used.min_by_key(|&(_, lower, upper)| lower * upper)?;
        let (bounds, mut rest): (Vec<_>, Vec<_>) = rows.into_iter().partition(|row| row[column] != 0);
        for lower in bounds.iter().filter(|row| row[column] > 0) {
            for upper in bounds.iter().filter(|row| row[column] < 0) {
                let sum =
                    |(a, b): (&i64, &i64)| a.checked_mul(-upper[column])?.checked_add(b.checked_mul(lower[column])?);
                rest.push(lower.iter().zip(upper).map(sum).collect::<Option<_>>()?);
            }
        }
        if rest.len() > MAX_ROWS {
            return None;
        }
        rows = rest;
    }
}

fn common_divisor(a: i64, b: i64) -> i64 {
    if b == 0 { a.saturating_abs() } else { common_divisor(b, a % b) }
}

#[cfg(test)]
mod tests {
    use super::is_solvable;

    #[test]
    fn a_system_with_a_solution_is_never_refuted_and_most_others_are() {
        let (mut rng, mut unsolved, mut refuted) = (fastrand::Rng::with_seed(1), 0, 0);
        for _ in 0..2000 {
            let mut rows: Vec<Vec<_>> = (0..4).map(|_| (0..4).map(|_| rng.i64(-4..=4)).collect()).collect();
            for column in 1..4 {
                let unit = |constant, by| {
                    (0..4).map(|at| if at == 0 { constant } else { by * i64::from(at == column) }).collect()
                };
                rows.extend([unit(0, 1), unit(4, -1)]);
            }
            let holds = |point: i64| {
                rows.iter()
                    .all(|row| row[0] + row[1] * (point % 5) + row[2] * (point / 5 % 5) + row[3] * (point / 25) >= 0)
            };
            let (has_solution, answer) = ((0..125).any(holds), is_solvable(rows.clone()));
            assert!(!(has_solution && answer == Some(false)), "{rows:?}");
            unsolved += usize::from(!has_solution);
            refuted += usize::from(answer == Some(false));
        }
        assert!(refuted * 10 > unsolved * 9, "{refuted} of {unsolved}");
    }
}
