//! What must hold for generated code to do what the body does, and how each is checked before the first write.

use crate::bounds::{Bounds, DataIndex};
use crate::expr::{Expr, Op};
use crate::ir::{ArrayId, Axis, Check, Condition, Function, Guard, Statement, Storage};
use crate::poly::Poly;
use crate::scalar::Scalar;

const MAX_CONDITIONS: usize = 1024;

/// One point of a body that is being written down.
pub struct Proofs<'a> {
    pub function: &'a mut Function,
    pub loops: &'a [Axis],
    /// Values that are not negative here.
    pub facts: &'a [Poly],
    /// True wherever this point is reached, and made of memory that never changes.
    pub seen: Expr,
    /// Where checks on data go.
    pub block: &'a mut Vec<Statement>,
}

/// An error says why nothing can prove it.
impl Proofs<'_> {
    /// Demands that `margin` is not negative wherever this point of the body is reached.
    ///
    /// `arrays` are those whose accesses are in bounds for it. It gives when they may not be where it is not reached.
    pub fn require(&mut self, margin: &Poly, arrays: &[ArrayId]) -> Result<Guard, String> {
        if self.function.lower_bounds.prove(margin) {
            return Ok(Guard::Never);
        }
        // An element that a loop only updates is loaded and stored even if that loop is empty.
        let is_written = arrays.iter().any(|&array| self.function.may_change(array));
        let doubtful = self.loops.iter().filter(|axis| !self.function.is_sure(&axis.extent) && !axis.extent.has_data());
        let nonempty = doubtful.filter(|axis| !is_written || margin.moves_with(axis.id)).map(|axis| &axis.extent + -1);
        let (moving, mut provided): (Vec<_>, Vec<_>) = nonempty.partition(Poly::has_axes);
        let (guards, fixed): (Vec<_>, Vec<_>) = self.facts.iter().cloned().partition(Poly::has_axes);

        let lower = |facts: Vec<Poly>, data_index| {
            let mut bounds = Bounds::new(self.loops, &self.function.lower_bounds);
            (bounds.facts, bounds.data_index) = (facts, data_index);
            Some(bounds.lower(margin)?.reduced())
        };
        let all = [&guards[..], &moving].concat();
        // No inspection can read a bound index, so the sizes must allow for all of its values.
        let data_index = if margin.has_bound_index() { DataIndex::Bounded } else { DataIndex::Kept };
        let unguarded = lower(moving, data_index);
        if unguarded.as_ref().is_some_and(|least| self.function.is_sure(&(least + 1))) {
            return Ok(Guard::Never);
        }
        let least = if guards.is_empty() { unguarded.clone() } else { lower(all.clone(), data_index) };
        let least = least.ok_or("an index is too intricate to prove in bounds; compute it by sums and products")?;
        let is_guarded = Some(&least) != unguarded.as_ref();
        if least.has_data() {
            let (bounded, guessed) = (lower(all.clone(), DataIndex::Bounded), lower(all, DataIndex::Guessed));
            let guard = self.require_of_data(least, bounded, guessed, arrays);
            return self.guard(arrays, if is_guarded { guard.max(Guard::ByPosition) } else { guard });
        }
        let guard = if is_guarded || !fixed.is_empty() { Guard::ByPosition } else { Guard::Never };
        provided.extend(fixed);
        if provided.is_empty() && least.opposite().is_never_negative() {
            return Err("as far as the tuner can tell, every call panics or leaves the loops early".into());
        }
        if !self.function.lower_bounds.prove(&least) {
            self.function.assume([if provided.is_empty() {
                Condition::NotNegative(least)
            } else {
                Condition::Provided(provided, least)
            }]);
        }
        if self.function.conditions.len() > MAX_CONDITIONS {
            return Err(format!("it passes the limit of {MAX_CONDITIONS} bounds to check; split it"));
        }
        self.guard(arrays, guard)
    }

    fn require_of_data(
        &mut self,
        least: Poly,
        bounded: Option<Poly>,
        guessed: Option<Poly>,
        arrays: &[ArrayId],
    ) -> Guard {
        if bounded.as_ref().is_some_and(|margin| self.function.lower_bounds.prove(margin)) {
            return Guard::Never;
        }
        for &array in arrays {
            if let Storage::Input(number) = self.function.arrays[array].storage {
                self.function.indexed_by_data.insert(number);
            }
        }
        self.function.length_hints.extend(guessed);
        let test = self.function.exprs.make(Op::Holds(least), &[], Scalar::Bool);
        self.block.push(Statement::Check(Check { when: self.seen, test, margin: bounded }));
        if self.function.exprs.integer(self.seen) == Some(1) { Guard::Never } else { Guard::Always }
    }

    fn guard(&mut self, arrays: &[ArrayId], guard: Guard) -> Result<Guard, String> {
        if guard == Guard::Never {
            return Ok(guard);
        }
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
                return Err("only a guard keeps an index within an array inside a struct that is written".into());
            }
        }
        Ok(guard)
    }

    /// Demands that `value` does not overflow, where no index's own check would show it.
    pub fn require_fits(&mut self, value: &Poly) -> Result<(), String> {
        let is_safe =
            |value: &Poly| match value.terms().filter(|(symbols, _)| !symbols.is_empty()).collect::<Vec<_>>()[..] {
                [] => true,
                [([symbol], by)] => symbol.compound().is_none() && by.abs() == 1 && by * value.constant_term() <= 0,
                _ => false,
            };
        if is_safe(value) {
            return Ok(());
        }
        let mut bounds = Bounds::new(self.loops, &self.function.lower_bounds);
        let mut ends = [bounds.lower(value), bounds.upper(value)];
        if ends.contains(&None) {
            bounds.data_index = DataIndex::Kept;
            ends = [bounds.lower(value), bounds.upper(value)];
        }
        for end in ends {
            match end {
                Some(end) if end.has_data() => self.check_fits(end),
                Some(end) => self.function.assume((!is_safe(&end)).then_some(Condition::Fits(end))),
                None => return Err("an index is too intricate to prove free of overflow".into()),
            }
        }
        Ok(())
    }

    /// The inspection computes with checks, so any test of `value` fails if that overflows.
    pub fn check_fits(&mut self, value: Poly) {
        let test = self.function.exprs.make(Op::Integer(value), &[], Scalar::Isize);
        self.block.push(Statement::Check(Check { when: self.seen, test, margin: None }));
    }
}
