//! Rolls up a turn that does the same to several neighbouring elements, as a loop that was unrolled by hand does.
//!
//! ```text
//! for i in 0..n { y[2*i] += x[2*i]; y[2*i + 1] += x[2*i + 1] }    →    for i in 0..2*n { y[i] += x[i] }
//! ```
//!
//! The short turn is only guessed. It is taken if running it several times on symbols gives the long one.

use super::carries::accumulators;
use super::turn::Turn;
use crate::expr::{Access, Expr, Exprs, Op};
use crate::ir::{AxisId, Function};
use crate::normalise::Exactness;
use crate::poly::Poly;

const MAX_COPIES: i64 = 32;

/// The polynomials of a long turn, as seen from one of its `copies`.
struct Copies {
    axis: AxisId,
    count: i64,
}

impl Copies {
    /// How far `index` moves from one copy to the next.
    fn step(&self, index: &Poly) -> Poly {
        index.stride(self.axis).divide(&self.count.into()).0
    }

    fn divides(&self, index: &Poly) -> bool {
        !index.bends_with(self.axis) && &self.step(index) * self.count == index.stride(self.axis)
    }

    /// What `index` of the first copy is in `copy`.
    fn moved(&self, index: &Poly, copy: i64) -> Poly {
        index + &(&self.step(index) * copy)
    }

    fn rolled(&self, index: &Poly) -> Poly {
        &index.at(self.axis, &0.into()) + &(&self.step(index) * &Poly::axis(self.axis))
    }
}

/// The terms of a sum.
fn terms(expr: Expr, exprs: &Exprs, found: &mut Vec<Expr>) {
    match exprs[expr].op {
        Op::Add if found.len() < 4 * MAX_COPIES as usize => {
            exprs[expr].operands.iter().for_each(|&operand| terms(operand, exprs, found))
        }
        _ => found.push(expr),
    }
}

impl Turn {
    pub fn rerolled(&self, exactness: Exactness, function: &mut Function) -> Option<Self> {
        let (id, exprs) = (self.axis.id, &mut function.exprs);
        let indices = exprs.positions(self.roots()).into_iter().chain(self.stores.iter().map(|store| &store.0.index));
        let indices = Vec::from_iter(indices.filter(|index| index.moves_with(id)).cloned());
        let count = indices.iter().filter_map(|index| index.stride(id).constant()).map(i64::abs).min()?;
        let copies = Copies { axis: id, count };
        // Which accesses of a written array meet must be plain to see.
        let is_plain = |access: &Access| {
            let mut stores = self.stores.iter().filter(|store| store.0.array == access.array);
            stores.all(|store| (&store.0.index - &access.index).constant().is_some())
        };
        let may_be_copies = (2..=MAX_COPIES).contains(&count)
            && indices.iter().all(|index| copies.divides(index))
            && self.exit.is_none()
            && self.binds.is_empty()
            && exprs.loads(self.roots()).iter().chain(self.stores.iter().map(|store| &store.0)).all(is_plain);
        if !may_be_copies {
            return None;
        }
        let (mut short, mut expected) = (self.clone(), Vec::from_iter(self.carried.iter().map(|one| one.update)));
        let is_later = |to: &Access| {
            self.stores.iter().any(|it| it.0.array == to.array && copies.moved(&it.0.index, 1) == to.index)
        };
        short.stores.retain(|store| !is_later(&store.0));
        let mut rest = Vec::new();
        for (fold, own) in expected.iter_mut().enumerate() {
            if let Some(update) = short.first_update(fold, &copies, exprs) {
                short.carried[fold].update = update;
            } else if let Some((update, whole)) = self.first_terms(fold, &copies, exactness, exprs) {
                (short.carried[fold].update, *own) = (update, whole);
            } else {
                rest.push(fold);
            }
        }
        // Where each copy has a variable of its own, those take turns.
        while !rest.is_empty() {
            let folds = rest.iter().find_map(|&first| self.counterparts(first, &rest, &copies, exprs))?;
            for pair in folds.windows(2) {
                short.carried[pair[0]].update = exprs.make(Op::Accumulator(pair[1]), &[], exprs[expected[pair[1]]].ty);
            }
            short.carried[*folds.last()?].update = expected[folds[0]];
            rest.retain(|fold| !folds.contains(fold));
        }
        let (updates, stores) = short.repeated(&copies, exprs);
        if updates != expected || stores.len() != self.stores.len() || !stores.iter().all(|it| self.stores.contains(it))
        {
            return None;
        }
        short.map(|root| exprs.reindex(root, &|index| copies.rolled(index)));
        short.stores.iter_mut().for_each(|store| store.0.index = copies.rolled(&store.0.index));
        short.axis.extent = &self.axis.extent * count;
        Some(short)
    }

    /// The updates and the stores of all copies of this short turn together.
    fn repeated(&self, copies: &Copies, exprs: &mut Exprs) -> (Vec<Expr>, Vec<(Access, Expr)>) {
        let start =
            |(fold, one): (usize, &super::turn::Carried)| exprs.make(Op::Accumulator(fold), &[], exprs[one.update].ty);
        let (mut values, mut memory) = (Vec::from_iter(self.carried.iter().enumerate().map(start)), Vec::new());
        for copy in 0..copies.count {
            let mut turn = self.clone();
            turn.map(|root| {
                let moved = exprs.reindex(root, &|index| copies.moved(index, copy));
                exprs.rewrite(moved, |exprs, leaf| match &exprs[leaf].op {
                    Op::Accumulator(fold) => Some(values[*fold]),
                    Op::Load(load) => memory.iter().find(|it: &&(Access, Expr)| it.0 == *load).map(|it| it.1),
                    _ => None,
                })
            });
            values = turn.carried.iter().map(|one| one.update).collect();
            for (Access { array, index }, value) in turn.stores {
                let to = Access { array, index: copies.moved(&index, copy) };
                memory.retain(|known| known.0 != to);
                memory.push((to, value));
            }
        }
        (values, memory)
    }

    /// For each copy, the fold `among` these that is to it what `first` is to the first.
    fn counterparts(&self, first: usize, among: &[usize], copies: &Copies, exprs: &mut Exprs) -> Option<Vec<usize>> {
        let mut found = vec![first];
        for copy in 1..copies.count {
            let moved = exprs.reindex(self.carried[first].update, &|index| copies.moved(index, copy));
            let is_counterpart = |&other: &usize| {
                let renamed = exprs.rewrite(moved, |exprs, leaf| {
                    (exprs[leaf].op == Op::Accumulator(first))
                        .then(|| exprs.make(Op::Accumulator(other), &[], exprs[leaf].ty))
                });
                !found.contains(&other) && renamed == self.carried[other].update
            };
            found.push(among.iter().copied().find(is_counterpart)?);
        }
        Some(found)
    }

    /// The part of a fold's update that gives all of it when each copy applies it in turn.
    fn first_update(&self, fold: usize, copies: &Copies, exprs: &mut Exprs) -> Option<Expr> {
        let whole = self.carried[fold].update;
        let is_own = |part: &Expr| exprs[*part].ty == exprs[whole].ty && accumulators(exprs, [*part]).contains(&fold);
        let parts = Vec::from_iter(exprs.reachable([whole]).into_iter().filter(is_own));
        parts.into_iter().take(MAX_COPIES as usize).find(|&part| {
            let mut short = self.clone();
            short.carried[fold].update = part;
            short.repeated(copies, exprs).0[fold] == whole
        })
    }

    /// For a sum that may be regrouped, the update by the first copy's terms, and the whole one as the copies group it.
    fn first_terms(
        &self,
        fold: usize,
        copies: &Copies,
        exactness: Exactness,
        exprs: &mut Exprs,
    ) -> Option<(Expr, Expr)> {
        let (mut rest, ty) = (Vec::new(), exprs[self.carried[fold].update].ty);
        terms(self.carried[fold].update, exprs, &mut rest);
        let own = rest.remove(rest.iter().position(|&term| exprs[term].op == Op::Accumulator(fold))?);
        let mut others = self.clone();
        others.carried[fold].update = exprs.whole(0, ty);
        let is_read = accumulators(exprs, others.roots().into_iter().chain(rest.iter().copied())).contains(&fold);
        if is_read || (ty.is_float() && exactness.keeps_rounding()) {
            return None;
        }
        let moved = |term: Expr, copy: i64, exprs: &mut Exprs| exprs.reindex(term, &|index| copies.moved(index, copy));
        let later = Vec::from_iter(rest.iter().map(|&term| moved(term, 1, exprs)));
        let first = Vec::from_iter(rest.iter().copied().filter(|term| !later.contains(term)));
        let mut sums = vec![own];
        for copy in 0..copies.count {
            let mut sum = sums[sums.len() - 1];
            for &term in &first {
                let term = moved(term, copy, exprs);
                rest.remove(rest.iter().position(|&known| known == term)?);
                sum = exprs.make(Op::Add, &[sum, term], ty);
            }
            sums.push(sum);
        }
        rest.is_empty().then(|| (sums[1], sums[sums.len() - 1]))
    }
}
