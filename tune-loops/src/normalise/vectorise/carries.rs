//! Decides how each value that a loop carries passes from lane to lane.

use std::collections::BTreeSet;

use super::recurrences::Recurrence;
use crate::expr::{Expr, Exprs, Op};
use crate::normalise::Exactness;
use crate::normalise::combine::free_combination;
use crate::normalise::sweep::{Carry, Scan};

/// The folds of one sweep.
pub struct Folds<'a> {
    pub exprs: &'a mut Exprs,
    pub updates: Vec<Expr>,
    /// What the sweep computes besides.
    pub others: Vec<Expr>,
    /// Those that compactions go by, with where each counts.
    pub cursors: Vec<(usize, Expr)>,
    pub exactness: Exactness,
}

/// The folds whose accumulators `roots` read.
pub fn accumulators(exprs: &Exprs, roots: impl IntoIterator<Item = Expr>) -> BTreeSet<usize> {
    let fold = |expr: Expr| if let Op::Accumulator(fold) = exprs[expr].op { Some(fold) } else { None };
    exprs.reachable(roots).into_iter().filter_map(fold).collect()
}

impl Folds<'_> {
    /// A carry for each fold or cycle of folds, after those that it reads. `None` if a cursor has other readers.
    pub fn carries(mut self) -> Option<Vec<(usize, Carry)>> {
        let sources = Vec::from_iter(self.updates.iter().map(|&update| accumulators(self.exprs, [update])));
        let mut reached = sources.clone();
        for middle in 0..reached.len() {
            let onward = reached[middle].clone();
            reached.iter_mut().filter(|own| own.contains(&middle)).for_each(|own| own.extend(&onward));
        }
        let (mut rest, mut carries) = (Vec::from_iter(0..sources.len()), Vec::new());
        let cycle_of = |fold: usize| {
            let is_with =
                |other: &usize| *other == fold || (reached[fold].contains(other) && reached[*other].contains(&fold));
            Vec::from_iter((0..sources.len()).filter(is_with))
        };
        while !rest.is_empty() {
            let is_ready =
                |cycle: &Vec<usize>| reached[cycle[0]].iter().all(|it| cycle.contains(it) || !rest.contains(it));
            let cycle = rest.iter().map(|&fold| cycle_of(fold)).find(is_ready)?;
            let outside = (0..sources.len()).filter(|fold| !cycle.contains(fold)).map(|fold| self.updates[fold]);
            let read = accumulators(self.exprs, outside.chain(self.others.iter().copied()));
            let is_read = cycle.iter().any(|fold| read.contains(fold));
            rest.retain(|other| !cycle.contains(other));
            let has_cursor = self.cursors.iter().any(|cursor| cycle.contains(&cursor.0));
            if !has_cursor && let Some(coupled) = self.coupled(&cycle) {
                carries.extend(coupled);
                continue;
            }
            let (fold, mut carry) = match (self.cursors.iter().find(|cursor| cycle.contains(&cursor.0)), &cycle[..]) {
                (Some(&(fold, when)), [_]) if !is_read => (fold, Carry::Cursor(when)),
                (Some(_), _) => return None,
                (None, &[fold]) => (fold, self.single(fold, is_read)),
                (None, _) => self.periodic(&cycle).unwrap_or_else(|| (cycle[0], self.serial(&cycle, is_read))),
            };
            if let Carry::Delay { echoes, .. } | Carry::Scan { echoes, is_periodic: false, .. } = &mut carry {
                *echoes = self.echoes(fold, &rest);
                rest.retain(|other| !echoes.contains(other));
            }
            carries.push((fold, carry));
        }
        Some(carries)
    }

    /// The chain of those `among` that each take over the value of the one before, from `fold` on.
    fn echoes(&self, fold: usize, among: &[usize]) -> Vec<usize> {
        let follower = |&leader: &usize| {
            let follows =
                |other: &usize| *other != fold && self.exprs[self.updates[*other]].op == Op::Accumulator(leader);
            among.iter().copied().find(follows)
        };
        std::iter::successors(follower(&fold), follower).collect()
    }

    /// Reads the update of `fold` in terms of the accumulator of `source`.
    fn recurrence(&mut self, fold: usize, source: usize) -> (Recurrence<'_>, Expr) {
        let update = self.updates[fold];
        let ty = self.exprs[update].ty;
        (Recurrence::new(self.exprs, source, ty), update)
    }

    fn single(&mut self, fold: usize, is_read: bool) -> Carry {
        let (mut recurrence, update) = self.recurrence(fold, fold);
        let choice = recurrence.choice_of(update);
        match choice {
            Some((when, Some(value))) if !is_read => return Carry::Latest { when, value },
            Some((when, Some(value))) if self.exprs.integer(when) == Some(1) => {
                return Carry::Delay { value, echoes: Vec::new() };
            }
            _ => {}
        }
        if let Some(total) = self.total(fold).filter(|_| !is_read) {
            return Carry::Total(total);
        }
        let fill = choice.and_then(|(when, value)| Some(Scan::Fill { when, value: value? }));
        match fill.or_else(|| self.combination(fold, fold)).or_else(|| self.guessed_scan(fold)) {
            Some(scan) => Carry::Scan { scan, echoes: Vec::new(), is_periodic: false },
            None => self.serial(&[fold], is_read),
        }
    }

    /// The update in a form whose terms may be regrouped. Other folds' accumulators are terms like any other.
    fn total(&mut self, fold: usize) -> Option<Expr> {
        let (update, ty) = (self.updates[fold], self.exprs[self.updates[fold]].ty);
        if free_combination(self.exprs, update, fold, self.exactness).is_some() {
            return Some(update);
        }
        let (op, term) = match self.combination(fold, fold) {
            Some(Scan::Combine { op, term }) => (op, term),
            _ if self.exactness.keeps_rounding() => return None,
            _ => (Op::Add, self.recurrence(fold, fold).0.sum(update)?),
        };
        let own = self.exprs.make(Op::Accumulator(fold), &[], ty);
        Some(self.exprs.make(op, &[own, term], ty))
    }

    /// The update of `fold` as an associative operation on the accumulator of `source`.
    fn combination(&mut self, fold: usize, source: usize) -> Option<Scan> {
        let (is_float, exactness) = (self.exprs[self.updates[fold]].ty.is_float(), self.exactness);
        [Op::Add, Op::Min, Op::Max, Op::And, Op::Or, Op::Xor].into_iter().find_map(|op| {
            let (mut recurrence, update) = self.recurrence(fold, source);
            let term = match op {
                Op::Add if !is_float || exactness == Exactness::Relaxed => recurrence.sum(update),
                Op::Min | Op::Max if !is_float || exactness != Exactness::Exact => recurrence.combined(update, &op),
                Op::And | Op::Or | Op::Xor if !is_float => recurrence.combined(update, &op),
                _ => None,
            };
            Some(Scan::Combine { term: term?, op })
        })
    }

    fn guessed_scan(&mut self, fold: usize) -> Option<Scan> {
        let may_regroup = !self.exprs[self.updates[fold]].ty.is_float() || self.exactness == Exactness::Relaxed;
        let (mut recurrence, update) = self.recurrence(fold, fold);
        if let Some([factor, term]) = recurrence.linear(update).filter(|_| may_regroup) {
            return Some(Scan::Linear { factor, term });
        }
        [Op::Min, Op::Max].into_iter().find_map(|op| {
            let [step, other] = self.recurrence(fold, fold).0.extreme(update, &op)?;
            Some(Scan::Extreme { op, step: step?, other: other?, update })
        })
    }

    /// A cycle in which one fold combines a term with what it was some steps before, as for interleaved channels.
    fn periodic(&mut self, cycle: &[usize]) -> Option<(usize, Carry)> {
        let fold =
            cycle.iter().copied().find(|&fold| !matches!(self.exprs[self.updates[fold]].op, Op::Accumulator(_)))?;
        let echoes = Some(self.echoes(fold, cycle)).filter(|echoes| echoes.len() + 1 == cycle.len())?;
        let scan @ Scan::Combine { term, .. } = self.combination(fold, *echoes.last()?)? else { return None };
        let is_apart = accumulators(self.exprs, [term]).iter().all(|other| !cycle.contains(other));
        is_apart.then_some((fold, Carry::Scan { scan, echoes, is_periodic: true }))
    }

    /// Two integers that take the least or the greatest of each other, as a score and its gap do in an alignment.
    ///
    /// One is guessed to come from elsewhere, which is enough to find the other by a scan.
    fn coupled(&mut self, cycle: &[usize]) -> Option<[(usize, Carry); 3]> {
        let &[a, b] = cycle else { return None };
        let ways = [(a, b, Op::Min), (a, b, Op::Max), (b, a, Op::Min), (b, a, Op::Max)];
        ways.into_iter().find_map(|(scanned, guessed, op)| {
            let (mut recurrence, update) = self.recurrence(scanned, scanned);
            let [step, other] = recurrence.extreme(update, &op)?;
            let (mut recurrence, value) = self.recurrence(guessed, scanned);
            let apart = recurrence.extreme(value, &op)?[1]?;
            let guess = self.recurrence(guessed, guessed).0.extreme(apart, &op)?[1]?;
            // A gap goes on from itself, where a score goes on through a gap.
            let is_gap = self.exprs.reachable([value]).contains(&update)
                || self.recurrence(scanned, guessed).0.extreme(other?, &op)?[1].is_none();
            let is_apart = accumulators(self.exprs, [guess, step?]).iter().all(|fold| !cycle.contains(fold));
            let (scan, echoes) = (Scan::Extreme { op, step: step?, other: other?, update }, Vec::new());
            (is_gap && is_apart).then(|| {
                let scan = Carry::Scan { scan, echoes: Vec::new(), is_periodic: false };
                [(guessed, Carry::Guess(guess)), (scanned, scan), (guessed, Carry::Delay { value, echoes })]
            })
        })
    }

    fn serial(&self, cycle: &[usize], is_read: bool) -> Carry {
        let folds = Vec::from_iter(cycle.iter().map(|&fold| (fold, self.updates[fold])));
        // Records, such as a greatest value and where it was, are only compared and chosen.
        let only_chooses = |expr: &Expr| {
            matches!(
                self.exprs[*expr].op,
                Op::Accumulator(_) | Op::Select | Op::Compare(_) | Op::Min | Op::Max | Op::Abs | Op::Cast
            ) || self.exprs[*expr].ty == crate::Scalar::Bool
                || accumulators(self.exprs, [*expr]).iter().all(|fold| !cycle.contains(fold))
        };
        let has_order = self.exprs.any(folds.iter().map(|fold| fold.1), |node| {
            matches!(node.op, Op::Compare(_) | Op::Min | Op::Max)
                && accumulators(self.exprs, node.operands.iter().copied()).iter().any(|fold| cycle.contains(fold))
        });
        let is_seldom = has_order && self.exprs.reachable(folds.iter().map(|fold| fold.1)).iter().all(only_chooses);
        Carry::Serial { folds, is_read, is_seldom }
    }
}
