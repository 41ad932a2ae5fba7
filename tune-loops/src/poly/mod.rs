//! Polynomials with integer coefficients: every index, extent and stride is one.
//!
//! They are linear in the loops' counters. Whatever is not, such as a clamp or a value read from data, is a symbol.

mod lower_bounds;
mod symbol;
mod text;

use std::collections::BTreeMap;
use std::ops::{Add, Mul, Neg, Sub};
use std::rc::Rc;

pub use self::lower_bounds::LowerBounds;
use crate::ids::{ArrayId, AxisId, ParameterId};

/// Coefficients by sorted product of symbols. None is zero, so equal polynomials compare equal.
///
/// Arithmetic saturates; nothing is made of a polynomial that comes near that. See [`Self::is_tame`].
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Poly(BTreeMap<Vec<Symbol>, i64>);

const MAX_COEFFICIENT: u64 = 1 << 47;
const MAX_FACTORS: usize = 12;
/// Counting those inside symbols.
const MAX_TERMS: usize = 600;

impl Poly {
    pub fn axis(id: AxisId) -> Self {
        Symbol::Axis(id).into()
    }

    pub fn terms(&self) -> impl Iterator<Item = (&[Symbol], i64)> {
        self.0.iter().map(|(symbols, &coefficient)| (symbols.as_slice(), coefficient))
    }

    pub fn collect(terms: impl IntoIterator<Item = (Vec<Symbol>, i64)>) -> Self {
        let mut sum = Self::default();
        terms.into_iter().for_each(|(symbols, coefficient)| sum.add_term(symbols, coefficient));
        sum
    }

    fn add_term(&mut self, symbols: Vec<Symbol>, coefficient: i64) {
        let sum = self.0.remove(&symbols).unwrap_or(0).saturating_add(coefficient);
        if sum != 0 {
            self.0.insert(symbols, sum);
        }
    }

    pub fn is_zero(&self) -> bool {
        self.0.is_empty()
    }

    pub fn constant(&self) -> Option<i64> {
        self.0.keys().all(Vec::is_empty).then(|| self.constant_term())
    }

    pub fn constant_term(&self) -> i64 {
        self.0.get([].as_slice()).copied().unwrap_or(0)
    }

    /// Not those inside other symbols.
    pub fn symbols(&self) -> impl Iterator<Item = &Symbol> {
        self.0.keys().flatten()
    }

    /// Whether any symbol, at any depth, passes `test`.
    pub fn any(&self, test: &dyn Fn(&Symbol) -> bool) -> bool {
        for symbols in self.0.keys() {
            for symbol in symbols {
                if symbol.any(test) {
                    return true;
                }
            }
        }
        false
    }

    /// Calls `visit` for each symbol at any depth, inner ones first.
    pub fn each_symbol(&self, visit: &mut dyn FnMut(&Symbol)) {
        for symbol in self.symbols() {
            symbol.operands().into_iter().for_each(|operand| operand.each_symbol(visit));
            visit(symbol);
        }
    }

    pub fn mentions(&self, symbol: &Symbol) -> bool {
        self.any(&|known| known == symbol)
    }

    pub fn moves_with(&self, axis: AxisId) -> bool {
        self.mentions(&Symbol::Axis(axis))
    }

    /// Whether it moves with `axis` other than by its stride.
    pub fn bends_with(&self, axis: AxisId) -> bool {
        self.symbols().any(|symbol| symbol.operands().iter().any(|operand| operand.moves_with(axis)))
    }

    pub fn has_axes(&self) -> bool {
        self.any(&|symbol| matches!(symbol, Symbol::Axis(_)))
    }

    pub fn has_data(&self) -> bool {
        self.any(&|symbol| symbol.data().is_some())
    }

    /// Whether it mentions an index that a [`Bind`](crate::ir::Statement::Bind) fixes.
    pub fn has_bound_index(&self) -> bool {
        self.any(&|symbol| symbol.data().is_some_and(|data| matches!(data.origin, Origin::Bound(_))))
    }

    /// Whether the entry check can compute it from the sizes.
    pub fn is_fixed(&self) -> bool {
        !self.any(&|symbol| matches!(symbol, Symbol::Axis(_)) || symbol.data().is_some())
    }

    /// A sufficient test, since symbols are never negative.
    pub fn is_never_negative(&self) -> bool {
        self.0.values().all(|&coefficient| coefficient > 0)
    }

    /// Whether it is small enough to reason about.
    pub fn is_tame(&self) -> bool {
        let fits =
            |(symbols, by): (&[Symbol], i64)| symbols.len() <= MAX_FACTORS && by.unsigned_abs() <= MAX_COEFFICIENT;
        self.terms().all(fits) && self.weight() <= MAX_TERMS
    }

    /// The number of its terms, at any depth.
    pub fn weight(&self) -> usize {
        self.0.len() + self.symbols().flat_map(Symbol::operands).map(Self::weight).sum::<usize>()
    }

    /// The terms whose symbols pass `keep`.
    pub fn only(&self, keep: impl Fn(&[Symbol]) -> bool) -> Self {
        Self(self.terms().filter(|(symbols, _)| keep(symbols)).map(|(symbols, by)| (symbols.to_vec(), by)).collect())
    }

    /// What one factor of `symbol` is multiplied by.
    pub fn coefficient(&self, symbol: &Symbol) -> Self {
        Self::collect(self.terms().filter_map(|(symbols, coefficient)| {
            let at = symbols.iter().position(|known| known == symbol)?;
            Some(([&symbols[..at], &symbols[at + 1..]].concat(), coefficient))
        }))
    }

    /// How far the value moves for one step of a loop, unless it [bends](Self::bends_with).
    pub fn stride(&self, axis: AxisId) -> Self {
        self.coefficient(&Symbol::Axis(axis))
    }

    /// The value with a loop's counter replaced.
    pub fn at(&self, axis: AxisId, counter: &Self) -> Self {
        self.with(&Symbol::Axis(axis), counter)
    }

    /// The value with `symbol` replaced at any depth.
    pub fn with(&self, symbol: &Symbol, value: &Self) -> Self {
        if !self.mentions(symbol) {
            return self.clone();
        }
        self.substitute(&|known| (known == symbol).then(|| value.clone()))
    }

    /// Replaces, all at once and at any depth, each symbol for which `replace` has an answer.
    pub fn substitute(&self, replace: &dyn Fn(&Symbol) -> Option<Self>) -> Self {
        let mut sum = Self::default();
        for (symbols, coefficient) in self.terms() {
            let (mut kept, mut factors) = (Vec::new(), Vec::new());
            for symbol in symbols {
                match replace(symbol).or_else(|| symbol.substitute(replace)) {
                    Some(value) => factors.push(value),
                    None => kept.push(symbol.clone()),
                }
            }
            if factors.is_empty() {
                sum.add_term(kept, coefficient);
            } else {
                let product =
                    factors.iter().fold(Self::collect([(kept, coefficient)]), |product, next| &product * next);
                product.0.into_iter().for_each(|(symbols, coefficient)| sum.add_term(symbols, coefficient));
            }
        }
        sum
    }

    /// A quotient and a remainder with `self == quotient * divisor + remainder`, by the divisor's highest term.
    pub fn divide(&self, divisor: &Self) -> (Self, Self) {
        let (mut quotient, mut rest) = (Self::default(), self.clone());
        let Some((lead, by)) = divisor.terms().max_by_key(|(symbols, _)| symbols.len()) else {
            return (quotient, rest);
        };
        let part = |(symbols, coefficient): (&[Symbol], i64)| {
            let mut others = symbols.to_vec();
            for symbol in lead {
                others.remove(others.iter().position(|known| known == symbol)?);
            }
            (coefficient / by != 0).then(|| Self::collect([(others, coefficient / by)]))
        };
        for _ in 0..4 * self.0.len() {
            let Some(next) = rest.terms().find_map(part) else { break };
            (quotient, rest) = (&quotient + &next, &rest - &(&next * divisor));
        }
        (quotient, rest)
    }

    /// `None` if the value overflows or divides by zero. `value` is asked about all symbols but arithmetic ones.
    pub fn evaluate(&self, value: &dyn Fn(&Symbol) -> i64) -> Option<i64> {
        self.terms().try_fold(0i64, |sum, (symbols, coefficient)| {
            let times = |product: i64, symbol: &Symbol| product.checked_mul(symbol.evaluate(value)?);
            sum.checked_add(symbols.iter().try_fold(coefficient, times)?)
        })
    }
}

impl From<i64> for Poly {
    fn from(constant: i64) -> Self {
        Self::collect([(Vec::new(), constant)])
    }
}

impl From<Symbol> for Poly {
    fn from(symbol: Symbol) -> Self {
        Self::collect([(vec![symbol], 1)])
    }
}

impl Add for &Poly {
    type Output = Poly;

    fn add(self, other: Self) -> Poly {
        let mut sum = self.clone();
        other.terms().for_each(|(symbols, coefficient)| sum.add_term(symbols.to_vec(), coefficient));
        sum
    }
}

impl Add<i64> for &Poly {
    type Output = Poly;

    fn add(self, constant: i64) -> Poly {
        let mut sum = self.clone();
        sum.add_term(Vec::new(), constant);
        sum
    }
}

impl Neg for &Poly {
    type Output = Poly;

    fn neg(self) -> Poly {
        self * -1
    }
}

impl Sub for &Poly {
    type Output = Poly;

    fn sub(self, other: Self) -> Poly {
        self + &-other
    }
}

impl Mul for &Poly {
    type Output = Poly;

    fn mul(self, other: Self) -> Poly {
        let pairs = self.terms().flat_map(|left| other.terms().map(move |right| (left, right)));
        Poly::collect(pairs.map(|(left, right)| {
            let mut symbols = [left.0, right.0].concat();
            symbols.sort();
            (symbols, left.1.saturating_mul(right.1))
        }))
    }
}

impl Mul<i64> for &Poly {
    type Output = Poly;

    fn mul(self, factor: i64) -> Poly {
        let mut product = if factor == 0 { Poly::default() } else { self.clone() };
        product.0.values_mut().for_each(|coefficient| *coefficient = coefficient.saturating_mul(factor));
        product
    }
}

/// An integer that is known at run time and is never negative.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Symbol {
    /// The value of this integer parameter, or the length of this slice.
    Size(ParameterId),
    Compound(Rc<Compound>),
    /// A loop's counter. All count up from zero.
    Axis(AxisId),
    /// A variable of the generated loops.
    Local(&'static str, usize),
}

/// An integer that is no polynomial. Operands are not negative, but for that of `Positive`.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Compound {
    /// The operand or zero, whichever is greater. All clamps are made of it.
    Positive(Poly),
    Quotient(Poly, Poly),
    Remainder(Poly, Poly),
    /// Of two values that both move with loops.
    Product(Poly, Poly),
    Data(Data),
}

/// An integer that is computed from memory.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Data {
    /// Rust for an `isize`, with `$0$`, `$1$` and so on for the arguments.
    pub code: Rc<str>,
    pub arguments: Vec<Poly>,
    pub greatest: Option<Poly>,
    pub origin: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Origin {
    /// Memory that the kernel never writes.
    Input,
    /// The variable of a [`Bind`](crate::ir::Statement::Bind). The first argument is a limit on it, and the others are
    /// the counters of the loops around that statement.
    Bound(ArrayId),
    /// It is the extent of a loop that only an exit ends.
    Endless,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_element_of_a_matrix_simplifies() {
        use crate::ir::ParameterId;
        let [m, n, i, j] = [
            Symbol::Size(ParameterId(0)),
            Symbol::Size(ParameterId(1)),
            Symbol::Axis(AxisId(0)),
            Symbol::Axis(AxisId(1)),
        ]
        .map(Poly::from);
        let index = &(&i * &n) + &j;
        assert_eq!((index.stride(AxisId(0)), index.stride(AxisId(1))), (n.clone(), 1.into()));
        assert_eq!(index.divide(&n), (i, j));
        let last = index.at(AxisId(1), &(&n + -1)).at(AxisId(0), &(&m + -1));
        assert_eq!(last.to_string(), "(size0 * size1 - 1)");
        assert_eq!(last.checked(), "size1.checked_mul(size0)?.checked_add((-1isize))?");
        assert_eq!((last.evaluate(&|_| 3), last.evaluate(&|_| i64::MAX)), (Some(8), None));
    }

    #[test]
    fn a_clamp_follows_its_counter() {
        let left = (&Poly::axis(AxisId(0)) + -1).positive();
        assert!(left.bends_with(AxisId(0)) && left.stride(AxisId(0)).is_zero());
        assert_eq!(
            [left.at(AxisId(0), &0.into()), left.at(AxisId(0), &(&Poly::axis(AxisId(1)) + 1))],
            [0.into(), Poly::axis(AxisId(1))]
        );
    }
}
