//! The least and the greatest value of a polynomial over a nest of loops, in terms of what lies outside the nest.

use std::cell::Cell;

use crate::ir::{Axis, AxisId};
use crate::poly::{Compound, Data, LowerBounds, Origin, Poly, Symbol};

/// Each clamp and each fact doubles the cases to weigh.
const MAX_STEPS: usize = 2000;
const MAX_TRIED_TURNS: i64 = 32;
/// The greatest index in data that the harness makes up.
const MADE_UP_INDEX: i64 = 7;

/// What stands for an index that is read from data.
#[derive(Clone, Copy, PartialEq)]
pub enum DataIndex {
    /// The greatest value that it can have, if there is one.
    Bounded,
    /// Failing that, `MADE_UP_INDEX`.
    Guessed,
    /// Itself. The loops that it moves with, and those around them, are left in the bound.
    Kept,
}

pub struct Bounds<'a> {
    loops: &'a [Axis],
    lower_bounds: &'a LowerBounds,
    /// Values that are not negative wherever the bound matters.
    pub facts: Vec<Poly>,
    pub data_index: DataIndex,
    steps: Cell<usize>,
}

impl<'a> Bounds<'a> {
    pub fn new(loops: &'a [Axis], lower_bounds: &'a LowerBounds) -> Self {
        Self { loops, lower_bounds, facts: Vec::new(), data_index: DataIndex::Bounded, steps: Cell::new(0) }
    }

    /// For a value that matters only inside all of the loops, so that none of them is empty.
    pub fn inside(loops: &'a [Axis], lower_bounds: &'a LowerBounds) -> Self {
        let facts = loops.iter().filter(|axis| axis.extent.has_axes()).map(|axis| &axis.extent + -1).collect();
        Self { facts, ..Self::new(loops, lower_bounds) }
    }

    pub fn upper(&self, value: &Poly) -> Option<Poly> {
        self.steps.set(0);
        self.over(value, self.loops.len(), &self.facts.iter().collect::<Vec<_>>())
    }

    pub fn lower(&self, value: &Poly) -> Option<Poly> {
        Some(-&self.upper(&-value)?)
    }

    /// Whether `value` is never negative.
    pub fn prove(&self, value: &Poly) -> bool {
        value.is_never_negative() || self.lower(value).is_some_and(|least| self.lower_bounds.prove(&least))
    }

    /// An upper bound over the outermost `depth` loops.
    fn over(&self, value: &Poly, depth: usize, facts: &[&Poly]) -> Option<Poly> {
        self.steps.set(self.steps.get() + 1);
        if self.steps.get() > MAX_STEPS || !value.is_tame() {
            return None;
        }
        let Some(axis) = self.loops[..depth].last() else {
            let with_data =
                |symbol: &&Symbol| self.data_index != DataIndex::Kept && symbol.any(&|it| it.data().is_some());
            return match outermost(value.symbols().filter(with_data)) {
                Some(symbol) => self.without(symbol, value, depth, facts),
                None => Some(value.clone()),
            };
        };
        if !value.moves_with(axis.id) {
            return self.over(value, depth - 1, facts);
        }
        if self.data_index == DataIndex::Kept
            && value.any(&|symbol| symbol.data().is_some() && symbol.moves_with(axis.id))
        {
            return Some(value.clone());
        }

        let is_here = |fact: &Poly| self.loops[depth..].iter().all(|inner| !fact.moves_with(inner.id));
        let helped =
            |(at, fact): (usize, &&Poly)| Some((at, self.raised(value, fact, axis.id).filter(|_| is_here(fact))?));
        if let Some((used, raised)) = facts.iter().enumerate().find_map(helped) {
            let rest = [&facts[..used], &facts[used + 1..]].concat();
            return self.tighter(self.over(value, depth, &rest), self.over(&raised, depth, &rest));
        }
        if let Some(symbol) = outermost(value.symbols().filter(|it| it.compound().is_some() && it.moves_with(axis.id)))
        {
            if let Some(greatest) = at_greatest_turn(value, axis) {
                return self.over(&greatest, depth - 1, facts);
            }
            return self.by_first_turn(value, depth, facts).or_else(|| self.without(symbol, value, depth, facts));
        }
        let at = |counter: &Poly| self.over(&value.at(axis.id, counter), depth - 1, facts);
        self.at_ends(&value.stride(axis.id), || at(&0.into()), || at(&(&axis.extent + -1)))
    }

    /// An upper bound of a value that jumps by a size after the first turn of the loop at `depth`, and is linear from then on.
    fn by_first_turn(&self, value: &Poly, depth: usize, facts: &[&Poly]) -> Option<Poly> {
        let axis = &self.loops[depth - 1];
        let later = value.with(&Symbol::first_turn(axis.id), &0.into());
        if value.coefficient(&Symbol::first_turn(axis.id)).constant().is_some() || later.bends_with(axis.id) {
            return None;
        }
        let at = |counter: &Poly| self.over(&later.at(axis.id, counter), depth - 1, facts);
        let rest = self.at_ends(&later.stride(axis.id), || at(&1.into()), || at(&(&axis.extent + -1)))?;
        Some(self.lower_bounds.greater(&self.over(&value.at(axis.id, &0.into()), depth - 1, facts)?, &rest))
    }

    /// A linear function is greatest at one end.
    fn at_ends(&self, slope: &Poly, low: impl Fn() -> Option<Poly>, high: impl Fn() -> Option<Poly>) -> Option<Poly> {
        match (self.lower_bounds.prove(slope), self.lower_bounds.prove(&-slope)) {
            (true, _) => high(),
            (_, true) => low(),
            _ => Some(self.lower_bounds.greater(&high()?, &low()?)),
        }
    }

    fn tighter(&self, a: Option<Poly>, b: Option<Poly>) -> Option<Poly> {
        a.as_ref().zip(b.as_ref()).map(|(a, b)| self.lower_bounds.lesser(a, b)).or(a).or(b)
    }

    /// `value` plus the multiple of `fact` that cancels its movement with `axis`.
    fn raised(&self, value: &Poly, fact: &Poly, axis: AxisId) -> Option<Poly> {
        let moving = fact.symbols().find(|symbol| symbol.moves_with(axis))?;
        let (times, rest) = (-&value.coefficient(moving)).divide(&fact.coefficient(moving));
        (rest.is_zero() && !times.is_zero() && !times.has_axes() && self.lower_bounds.prove(&times))
            .then(|| value + &(&times * fact))
    }

    /// An upper bound of `value`, by way of those of one of its compound symbols.
    fn without(&self, symbol: &Symbol, value: &Poly, depth: usize, facts: &[&Poly]) -> Option<Poly> {
        let slope = value.coefficient(symbol);
        let at = |end: Option<Poly>| self.over(&value.with(symbol, &end?), depth, facts);
        let most = |operand: &Poly| Some(self.lower_bounds.positive(&self.over(operand, depth, facts)?));
        let least = |operand: &Poly| {
            Some(self.over(&-operand, depth, facts).map_or(0.into(), |it| self.lower_bounds.positive(&-&it)))
        };
        let zero = || Some(Poly::default());
        let ends = |low: &dyn Fn() -> Option<Poly>, high: &dyn Fn() -> Option<Poly>| {
            self.at_ends(&slope, || at(low()), || at(high())).filter(|_| !slope.mentions(symbol))
        };
        match symbol.compound()? {
            Compound::Positive(operand) => {
                let (off, on) = (at(zero()), at(Some(operand.clone())));
                let is_cap = self.lower_bounds.prove(&-&slope) && !slope.mentions(symbol);
                if is_cap { self.tighter(off, on) } else { Some(self.lower_bounds.greater(&on?, &off?)) }
            }
            Compound::Quotient(a, b) if b.is_fixed() => {
                ends(&|| Some(least(a)?.quotient(b)), &|| Some(most(a)?.quotient(b)))
            }
            Compound::Quotient(a, _) => ends(&zero, &|| most(a)),
            Compound::Remainder(a, b) => ends(&zero, &|| self.tighter(most(&(b + -1)), most(a))),
            Compound::Product(a, b) => ends(&|| Some(least(a)?.times(&least(b)?)), &|| Some(most(a)?.times(&most(b)?))),
            Compound::Data(Data { origin: Origin::Bound(_), arguments, .. }) => {
                ends(&zero, &|| Some(arguments[0].clone()))
            }
            Compound::Data(data) => {
                let guess = (self.data_index == DataIndex::Guessed).then(|| MADE_UP_INDEX.into());
                ends(&zero, &|| data.greatest.clone().or(guess.clone()))
            }
        }
    }
}

/// `value` where it is greatest, if the loop is short and all its turns differ by constants.
///
/// That sees what the bounds of each symbol do not, such as that `32 * i - 64 * (i / 2)` is 0 or 32.
fn at_greatest_turn(value: &Poly, axis: &Axis) -> Option<Poly> {
    let (count, first) =
        (axis.extent.constant().filter(|&count| count <= MAX_TRIED_TURNS)?, value.at(axis.id, &0.into()));
    let gain = |turn: i64| (&value.at(axis.id, &turn.into()) - &first).constant();
    Some(&first + (1..count).try_fold(0, |most, turn| Some(gain(turn)?.max(most)))?)
}

/// A symbol that lies inside no other.
fn outermost<'a>(symbols: impl Iterator<Item = &'a Symbol>) -> Option<&'a Symbol> {
    symbols.max_by_key(|symbol| symbol.operands().into_iter().map(Poly::weight).sum::<usize>())
}
