//! Vectors that grow. Each is one array from the start, as long as it will ever be, and its capacity is unknown.

use tune_loops::bounds::Bounds;
use tune_loops::expr::Expr;
use tune_loops::ir::Condition;
use tune_loops::poly::Poly;

use super::known::{KnownFunction, known_function};
use super::polynomials::floor;
use super::reasons::{CAPACITY, Lifted, MISALIGNED};
use super::state::{Base, LiftingPass, Value};
use crate::llvm::{Operand, Operation, Terminator, Type};

/// A filter gets room for all elements, of which the body may keep few. A call that would need more runs as written.
const MAX_FILTERED_BYTES: i64 = 1 << 30;

impl LiftingPass<'_> {
    /// The pointer of a vector that has room for whatever comes, from the one that it had.
    pub(super) fn grow(&mut self, site: usize, old: &Operand) -> Lifted<Value> {
        let mut value = self.value(&Type::Pointer, old)?;
        // An empty vector has its alignment for a pointer.
        if let Value::Number(alignment) = value
            && self.function.exprs.integer(alignment).is_some_and(|it| (1..=64).contains(&it) && it.count_ones() == 1)
        {
            let nothing = self.function.exprs.whole(0, self.word());
            value = self.allocate(site, nothing, alignment)?;
        }
        for base in value.bases() {
            match *base {
                Base::Heap(number) => self.allocations[number].grows = true,
                Base::Stale(_) => {}
                _ => return Ok(Value::unknown("it grows a vector that it was given; borrow it as a slice")),
            }
        }
        Ok(if let Value::Number(_) = value { Value::unknown(CAPACITY) } else { value })
    }

    /// Makes a vector that grows reach to the byte `end`, unless only some calls get here. It gives a size that it has.
    pub(super) fn make_room(&mut self, number: usize, end: &Poly) -> Lifted<Poly> {
        let (allocation, guard) = (self.allocations[number].clone(), self.guard().map(|guard| guard.taken));
        // What a false guard or an empty loop keeps from being asked for may be more than any machine has.
        let (own_guard, is_filtered) =
            (self.function.array_guards.get(&allocation.array).map(|guard| guard.taken), end.has_bound_index());
        let is_reached = (guard == own_guard || (is_filtered && self.only_filters(own_guard)))
            && self.axes.iter().all(|axis| self.function.is_sure(&axis.extent) || end.moves_with(axis.id));
        let most = Bounds::new(&self.axes, &self.function.lower_bounds).upper(end).filter(Poly::is_fixed);
        // In the next turn, that move would leave the new part behind.
        let may_grow = allocation.grows && (!allocation.is_moved || self.axes.is_empty());
        let Some(most) = most.filter(|_| may_grow && is_reached && (is_filtered || !end.has_data())) else {
            return Ok(allocation.bytes);
        };
        let (lower_bounds, ends) = (&self.function.lower_bounds, &mut self.allocations[number].ends);
        if !ends.iter().any(|known| lower_bounds.prove(&(known - &most))) {
            ends.retain(|known| !lower_bounds.prove(&(&most - known)));
            ends.push(most.clone());
            if most.constant().is_none() {
                self.function.assume([Condition::Fits(most.clone())]);
            }
            self.function.assume(is_filtered.then(|| Condition::NotNegative(&-&most + MAX_FILTERED_BYTES)));
            self.note_growth(allocation.array);
        }
        self.resize(number, self.function.arrays[allocation.array].element.bytes())?;
        Ok(most)
    }

    /// Whether all that leads here, beyond `guard`, is decided anew for each element.
    fn only_filters(&mut self, guard: Option<Expr>) -> bool {
        let (taken, exprs) = (self.taken(), &mut self.function.exprs);
        let known = guard.map(|guard| exprs.conjuncts(guard)).unwrap_or_default();
        exprs.conjuncts(taken).into_iter().all(|test| {
            known.contains(&test) || exprs[test].reads || exprs.positions([test]).into_iter().any(Poly::has_axes)
        })
    }

    /// Gives a vector's array the length that its ends ask for, and gives that in elements of `size` bytes.
    pub(super) fn resize(&mut self, number: usize, size: i64) -> Lifted<Poly> {
        let (allocation, lower_bounds) = (&mut self.allocations[number], &self.function.lower_bounds);
        let mut count = Poly::default();
        for end in &allocation.ends {
            let own = floor(end, &size.into()).filter(|own| own * size == *end).ok_or(MISALIGNED)?;
            count = lower_bounds.greater(&count, &own);
        }
        let array = &mut self.function.arrays[allocation.array];
        if size % array.element.bytes() != 0 || !count.is_tame() {
            return Err(MISALIGNED.into());
        }
        (allocation.bytes, array.length) = (&count * size, &count * (size / array.element.bytes()));
        Ok(count)
    }

    /// Of two arms, one that only frees memory on its way to the other. Taking it changes nothing, whatever decides.
    pub(super) fn freeing_arm(&self, a: usize, b: usize) -> Option<usize> {
        let only_frees = |&(arm, other): &(usize, usize)| {
            let block = &self.code.blocks[arm];
            let is_idle = |operation: &Operation<'_>| match operation {
                Operation::Call { function, .. } => {
                    matches!(known_function(self.module, function), Some(KnownFunction::Free | KnownFunction::Hint))
                }
                other => matches!(other, Operation::Apply { .. } | Operation::Address(..) | Operation::Load(..)),
            };
            let is_same = |incoming: &[(Operand, usize)]| {
                let [skipping, freeing] =
                    [self.at.0, arm].map(|from| incoming.iter().find(|way| way.1 == from).map(|way| &way.0));
                skipping == freeing
            };
            matches!(block.terminator, Terminator::Jump(next) if next == other)
                && block.phis.is_empty()
                && block.instructions.iter().all(|instruction| is_idle(&instruction.operation))
                && self.code.blocks[other].phis.iter().all(|phi| is_same(&phi.incoming))
        };
        [(a, b), (b, a)].into_iter().find(only_frees).map(|(arm, _)| arm)
    }
}
