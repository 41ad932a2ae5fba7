//! What must hold for generated code to do what the body does, and how each is checked before the first write.

use super::Lowering;
use crate::bounds::{Bounds, Unseen};
use crate::expr::{Expr, Op};
use crate::ir::{Check, Condition, Guard, Statement, Storage};
use crate::poly::Poly;
use crate::scalar::Scalar;

const MOST_CONDITIONS: usize = 1024;

impl Lowering<'_> {
    /// Demands that `margin` is not negative wherever this point of the body is reached.
    ///
    /// `arrays` are those whose accesses are in bounds for it.
    pub(super) fn require(&mut self, margin: &Poly, arrays: &[usize]) {
        if self.function.floors.prove(margin) || !self.learnt.inference.is_solved() {
            return;
        }
        // An element that a loop only updates is loaded and stored even if that loop is empty.
        let is_written = arrays.iter().any(|&array| self.function.may_change(array));
        let doubtful = self.loops.iter().filter(|axis| !self.function.is_sure(&axis.extent) && !axis.extent.has_data());
        let nonempty = doubtful.filter(|axis| !is_written || margin.moves_with(axis.id)).map(|axis| &axis.extent + -1);
        let (moving, mut provided): (Vec<_>, Vec<_>) = nonempty.partition(Poly::has_axes);
        let (guards, fixed): (Vec<_>, Vec<_>) = self.branch.facts.iter().cloned().partition(Poly::has_axes);

        let lower = |facts: Vec<Poly>, unseen| {
            let mut bounds = Bounds::new(&self.loops, &self.function.floors);
            (bounds.facts, bounds.unseen) = (facts, unseen);
            bounds.lower(margin)
        };
        let all = [&guards[..], &moving].concat();
        let unguarded = lower(moving, Unseen::Kept);
        if unguarded.as_ref().is_some_and(|least| self.function.floors.prove(least)) {
            return;
        }
        let least = if guards.is_empty() { unguarded.clone() } else { lower(all.clone(), Unseen::Kept) };
        let Some(least) = least else { return self.obstacle("an index is too intricate to prove in bounds") };
        if least.has_data() {
            let (bounded, guessed) = (lower(all.clone(), Unseen::Bounded), lower(all, Unseen::Guessed));
            if least != unguarded.unwrap_or_default() {
                self.guard(arrays, Guard::ByPosition);
            }
            return self.require_of_data(least, bounded, guessed, arrays);
        }
        if Some(&least) != unguarded.as_ref() || !fixed.is_empty() {
            self.guard(arrays, Guard::ByPosition);
        }
        provided.extend(fixed);
        if !self.function.floors.prove(&least) {
            self.function.assume([if provided.is_empty() {
                Condition::NotNegative(least)
            } else {
                Condition::Provided(provided, least)
            }]);
        }
        if self.function.conditions.len() > MOST_CONDITIONS {
            self.obstacle(format!("it passes the limit of {MOST_CONDITIONS} bounds to check"));
        }
    }

    fn require_of_data(&mut self, least: Poly, bounded: Option<Poly>, guessed: Option<Poly>, arrays: &[usize]) {
        if bounded.as_ref().is_some_and(|margin| self.function.floors.prove(margin)) {
            return;
        }
        if self.function.exprs.integer(self.branch.seen) != Some(1) {
            self.guard(arrays, Guard::Always);
        }
        for &array in arrays {
            if let Storage::Input(number) = self.function.arrays[array].storage {
                self.function.indexed_by_data.insert(number);
            }
        }
        self.function.wishes.extend(guessed);
        let test = self.function.exprs.make(Op::Holds(least), &[], Scalar::Bool);
        self.block.push(Statement::Check(Check { when: self.branch.seen, test, margin: bounded }));
    }

    fn guard(&mut self, arrays: &[usize], guard: Guard) {
        for &array in arrays {
            let declared = &mut self.function.arrays[array];
            declared.guard = declared.guard.max(guard);
            // A stray index would land in a neighbouring field, which is taken for another array.
            if let Storage::Input(number) = declared.storage
                && let Some(slice) = self.function.parameters[number].slice()
                && slice.leaves.len() > 1
                && slice.leaves.iter().any(|leaf| leaf.array == array && !leaf.shape.is_empty())
                && slice.is_written
            {
                self.obstacle("only a guard keeps an index within an array inside a struct that is written");
            }
        }
    }

    pub(super) fn require_equal(&mut self, a: &Poly, b: &Poly, arrays: &[usize]) {
        self.require(&(a - b), arrays);
        self.require(&(b - a), arrays);
    }

    /// Demands that `value` does not overflow, where no index's own check would show it.
    pub(super) fn require_fits(&mut self, value: &Poly) {
        let is_safe =
            |value: &Poly| match value.terms().filter(|(symbols, _)| !symbols.is_empty()).collect::<Vec<_>>()[..] {
                [] => true,
                [([symbol], by)] => symbol.compound().is_none() && by.abs() == 1 && by * value.constant_term() <= 0,
                _ => false,
            };
        if is_safe(value) || !self.learnt.inference.is_solved() {
            return;
        }
        let mut bounds = Bounds::new(&self.loops, &self.function.floors);
        let mut ends = [bounds.lower(value), bounds.upper(value)];
        if ends.contains(&None) {
            bounds.unseen = Unseen::Kept;
            ends = [bounds.lower(value), bounds.upper(value)];
        }
        for end in ends {
            match end {
                Some(end) if end.has_data() => self.check_fits(end),
                Some(end) => self.function.assume((!is_safe(&end)).then_some(Condition::Fits(end))),
                None => self.obstacle("an index is too intricate to prove free of overflow"),
            }
        }
    }

    /// The inspection computes with checks, so any test of `value` fails if that overflows.
    pub(super) fn check_fits(&mut self, value: Poly) {
        let test = self.function.exprs.make(Op::Integer(value), &[], Scalar::Isize);
        self.block.push(Statement::Check(Check { when: self.branch.seen, test, margin: None }));
    }

    /// Makes generated code run only if `condition` is true wherever this point of the body is reached.
    pub(super) fn demand(&mut self, condition: Expr) {
        match (self.function.exprs[condition].op.clone(), self.function.exprs[condition].operands.clone()) {
            (Op::Constant(1), _) => {}
            (Op::Holds(margin), _)
                if self.function.exprs.integer(self.branch.seen) == Some(1)
                    || !self.function.exprs[self.branch.seen].reads =>
            {
                self.require(&margin, &[])
            }
            (Op::And, both) => both.into_iter().for_each(|each| self.demand(each)),
            (Op::Not, inner) if self.function.exprs[inner[0]].op == Op::Or => {
                for each in self.function.exprs[inner[0]].operands.clone() {
                    let opposite = self.function.exprs.make(Op::Not, &[each], Scalar::Bool);
                    self.demand(opposite);
                }
            }
            _ => {
                let when = if self.function.is_volatile(condition) { self.branch.taken } else { self.branch.seen };
                self.block.push(Statement::Check(Check { when, test: condition, margin: None }));
            }
        }
    }
}
