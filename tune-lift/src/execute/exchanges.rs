//! Pointers that a loop swaps or replaces. Each stays at its first memory, its home, and the contents move instead.
//!
//! ```text
//! for t { next[i] = f(now); (now, next) = (next, now) }    →    for t { next[i] = f(now); swap the elements }
//! for t { let next = f(now); now = next }                  →    for t { let next = f(now); now[i] = next[i] }
//! ```
//!
//! Any other pointer to a home would see the wrong contents, so it is stale from the start of the loop. Where one is
//! needed afterwards, as the caller's slices are, an odd number of swaps is followed by one more.

use std::collections::BTreeMap;

use tune_loops::Scalar;
use tune_loops::expr::Expr;
use tune_loops::poly::{Poly, Symbol};

use super::known::{KnownFunction, known_function};
use super::polynomials::{BIAS, TURN};
use super::reasons::{Lifted, STALE};
use super::state::{Base, CarriedValue, Edge, HomeBuffers, LiftingPass, LoopGuess, Motion, Pointer, Value};
use crate::llvm::{Operand, Operation};

const UNEQUAL: &str = "a loop swaps or replaces a vector with one of another length or type; give them the same";
/// What each size is taken for where a guess needs a number.
const SAMPLE: i64 = 1000;

/// A home, and the memory whose contents it gets.
pub type BufferMove = (Base, Base);

/// `value` with each pointer at the home that gets its contents. It is stale if none does and its own are overwritten.
fn at_home(value: &Value, moves: &[BufferMove], header: usize) -> Value {
    value.rebased(&|base| match moves.iter().find(|(_, source)| source == base) {
        Some((home, _)) => home.clone(),
        None if moves.iter().any(|(home, _)| home == base) => Base::Stale(header),
        None => base.clone(),
    })
}

impl LiftingPass<'_> {
    /// Whether the loop is how `mem::swap` exchanges two values with pointers, word by word. No array can hold those.
    pub(super) fn swaps_words(&self, header: usize, guess: &LoopGuess, max_turns: i64) -> bool {
        let is_short = |limit: &Poly| limit.with(&TURN, &0.into()).constant().is_some_and(|last| last < max_turns);
        let holds_pointer = |address: usize| {
            let Some(Value::Pointer(Pointer { base: Base::Stack(site), .. })) = self.values[address] else {
                return false;
            };
            self.state.stack.cells.iter().any(|(key, cell)| key.0 == site && matches!(cell.value, Value::Pointer(_)))
        };
        let (mut loaded, mut stored, mut has_pointer) = (Vec::new(), Vec::new(), false);
        for instruction in self.flow.blocks_of(header).iter().flat_map(|&block| &self.code.blocks[block].instructions) {
            match &instruction.operation {
                Operation::Load(..) => loaded.extend(instruction.result),
                &Operation::Store((_, Operand::Local(value)), _) => stored.push(value),
                Operation::Address(Operand::Local(base), _, indices) => {
                    has_pointer |=
                        indices.iter().any(|((_, index), _)| matches!(index, Operand::Local(_))) && holds_pointer(*base)
                }
                Operation::Apply { .. } => {}
                Operation::Call { function, .. }
                    if matches!(known_function(self.module, function), Some(KnownFunction::Hint)) => {}
                _ => return false,
            }
        }
        let is_swap = stored.len() == 2 && stored.iter().all(|value| loaded.contains(value));
        has_pointer && is_swap && guess.limits.iter().any(is_short)
    }

    /// Takes the lengths and capacities that go round with the pointers for steady, since those have to be equal.
    pub(super) fn steady_lengths(&mut self, carried: &mut [CarriedValue], symbols: &[Symbol], next: &[Value]) {
        if carried.iter().all(|one| one.motion != Motion::Exchanged) {
            return;
        }
        let mut lengths = BTreeMap::new();
        for (at, one) in carried.iter().enumerate() {
            let (&Value::Number(first), &Value::Number(next), Motion::Data) = (&one.first, &next[at], &one.motion)
            else {
                continue;
            };
            let exprs = &self.function.exprs;
            if one.bytes == self.module.pointer_bytes && !exprs[first].reads && exprs.integer(first) != Some(0) {
                lengths.extend(self.as_polynomial(next).map(|next| (&symbols[at], (at, next))));
            }
        }
        let is_steady = |next: &Poly, lengths: &BTreeMap<&Symbol, _>| {
            let others = next.substitute(&|symbol| lengths.contains_key(symbol).then(|| (BIAS + SAMPLE).into()));
            !self.is_variant(&others) && (others == *next || others.evaluate(&|_| SAMPLE) == Some(SAMPLE))
        };
        while let Some((&symbol, _)) = lengths.iter().find(|(_, (_, next))| !is_steady(next, &lengths)) {
            lengths.remove(symbol);
        }
        lengths.into_values().for_each(|(at, _)| carried[at].motion = Motion::Steady);
    }

    /// Makes each pointer to a home stale, but for those that the loop is about to be entered with.
    pub(super) fn claim_homes(&mut self, header: usize, guess: &LoopGuess) -> HomeBuffers {
        let mut homes = HomeBuffers::default();
        for one in guess.carried.iter().filter(|one| one.motion == Motion::Exchanged) {
            if let Value::Pointer(Pointer { base, .. }) = &one.first
                && !homes.bases.contains(base)
            {
                homes.bases.push(base.clone());
                homes.lasting.extend(base.allocation().filter(|&number| self.allocations[number].lasts));
            }
        }
        if homes.bases.is_empty() {
            return homes;
        }
        if self.learnt.restoring.contains(&header) || !homes.bases.iter().all(|base| self.is_own(base)) {
            homes.restored = Some((self.values.clone(), self.state.stack.clone()));
        }
        let stale = |base: &Base| if homes.bases.contains(base) { Base::Stale(header) } else { base.clone() };
        let cells = self.state.stack.cells.values_mut().map(|cell| &mut cell.value);
        self.values.iter_mut().flatten().chain(cells).for_each(|value| *value = value.rebased(&stale));
        homes
    }

    /// Ends a turn: moves the contents, and gives the pointers in `next` their homes.
    pub(super) fn exchange(
        &mut self,
        header: usize,
        homes: &HomeBuffers,
        carried: &[CarriedValue],
        next: &mut [Value],
    ) -> Lifted<Vec<BufferMove>> {
        let mut moves = Vec::<BufferMove>::new();
        for (one, next) in carried.iter().zip(&*next).filter(|(one, _)| one.motion == Motion::Exchanged) {
            let (Value::Pointer(Pointer { base: home, .. }), Value::Pointer(Pointer { base: source, .. })) =
                (&one.first, next)
            else {
                return Err(STALE.into());
            };
            if !homes.bases.contains(source) && !self.is_new(source) {
                return Err(STALE.into());
            }
            // A pointer that disagrees with an earlier one ends up at another home, and is refused as misguessed.
            if moves.iter().all(|known| known.0 != *home && known.1 != *source) {
                moves.push((home.clone(), source.clone()));
            }
        }
        self.move_contents(&moves)?;
        // What the turn has freed is the old contents.
        homes.lasting.iter().for_each(|&number| self.allocations[number].lasts = true);
        next.iter_mut().for_each(|value| *value = at_home(value, &moves, header));
        Ok(moves)
    }

    /// Moves the vectors that a turn has made and a `break` takes along to homes that it has no use for.
    pub(super) fn take_along(&mut self, header: usize, homes: &HomeBuffers, edge: &mut Edge) -> Lifted<()> {
        let cells = edge.state.stack.cells.values().map(|cell| &cell.value);
        let used: Vec<_> = edge.values.iter().chain(cells).flat_map(Value::bases).collect();
        let mut moves = Vec::<BufferMove>::new();
        for &source in used.iter().filter(|base| self.is_new(base)) {
            let is_free = |home: &&Base| {
                homes.owns(home) && !used.contains(home) && moves.iter().all(|it| it.0 != **home && it.1 != *source)
            };
            let home = homes.bases.iter().filter(is_free).find(|home| self.extent(home) == self.extent(source));
            moves.extend(home.map(|home| (home.clone(), source.clone())));
        }
        self.move_contents(&moves)?;
        let cells = edge.state.stack.cells.values_mut().map(|cell| &mut cell.value);
        edge.values.iter_mut().chain(cells).for_each(|value| *value = at_home(value, &moves, header));
        Ok(())
    }

    /// Puts the contents back after `turns`, if they are to be. It gives where they were swapped.
    pub(super) fn restore(&mut self, homes: HomeBuffers, moves: &[BufferMove], turns: Option<&Poly>) -> Lifted<Expr> {
        let Some((values, stack)) = homes.restored else { return Ok(self.function.exprs.truth(false)) };
        let is_swap = |(home, source): &BufferMove| moves.iter().any(|other| other.0 == *source && other.1 == *home);
        let turns = turns.filter(|_| moves.iter().all(is_swap)).ok_or(STALE)?;
        (self.values, self.state.stack) = (values, stack);
        let parity = self.remainder(turns, &2.into())?;
        let (is_odd, outer) = (self.holds(&(&parity + -1)), self.state.clone());
        if self.function.exprs.integer(is_odd) != Some(0) {
            self.narrow(is_odd);
            self.move_contents(moves)?;
            self.state = outer;
        }
        Ok(is_odd)
    }

    /// `values` with each pointer at its contents, once those are put back.
    pub(super) fn restored(
        &mut self,
        header: usize,
        values: Vec<Value>,
        moves: &[BufferMove],
        is_odd: Expr,
    ) -> Vec<Value> {
        values.iter().map(|value| self.merged(is_odd, &at_home(value, moves, header), value)).collect()
    }

    /// The size and the alignment of memory that can be moved as a whole.
    fn extent(&self, base: &Base) -> Option<(Poly, i64)> {
        match *base {
            Base::Heap(number) => Some((self.allocations[number].bytes.clone(), self.allocations[number].alignment)),
            Base::Slice(parameter) => {
                let element = &self.elements[&parameter].0;
                let is_plain = element.uniform().is_some_and(|ty| ty != Scalar::Bool) && element.is_plain();
                (is_plain && self.function.parameters[parameter].raw_ends().is_none())
                    .then(|| (&Poly::from(Symbol::Size(parameter)) * element.bytes, element.alignment))
            }
            _ => None,
        }
    }

    /// Makes all `moves` at once, with a loop for each set of them that shares memory.
    fn move_contents(&mut self, moves: &[BufferMove]) -> Lifted<()> {
        let mut rest: Vec<_> = moves.iter().filter(|(home, source)| home != source).collect();
        while let Some(first) = rest.pop() {
            let mut group = vec![first];
            while let Some(at) = rest.iter().position(|a| group.iter().any(|b| a.0 == b.1 || a.1 == b.0)) {
                group.push(rest.remove(at));
            }
            group.reverse();
            self.move_together(&group)?;
        }
        Ok(())
    }

    fn move_together(&mut self, moves: &[&BufferMove]) -> Lifted<()> {
        let (bytes, alignment) = self.extent(&moves[0].0).ok_or(STALE)?;
        let (mut pointers, mut size) = (Vec::new(), 1);
        for base in moves.iter().flat_map(|(home, source)| [home, source]) {
            let (own, own_alignment) = self.extent(base).ok_or(STALE)?;
            let excess = &own - &bytes;
            if own_alignment != alignment || excess.has_axes() || excess.constant().is_some_and(|excess| excess != 0) {
                return Err(UNEQUAL.into());
            }
            self.require(&excess)?;
            self.require(&-&excess)?;
            if let Some(number) = base.allocation() {
                self.allocations[number].is_moved = true;
            }
            let start = self.start_of(base.clone());
            let start = self.pointer(start)?;
            size = size.max(self.unit(&start, &own).map_or(1, |unit| unit.0));
            pointers.push(start);
        }
        self.repeat(&bytes, size, &mut |this, offset| {
            let pointers: Vec<_> = pointers.iter().map(|start| this.moved(start, offset)).collect();
            let values = pointers.chunks(2).map(|pair| this.read(&pair[1], size, None)).collect::<Lifted<Vec<_>>>()?;
            pointers.chunks(2).zip(values).try_for_each(|(pair, value)| this.write(&pair[0], size, &value))
        })
    }
}
