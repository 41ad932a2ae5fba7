//! Polynomials with integer coefficients: every index, extent and stride is one.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::ops::{Add, Mul, Neg, Sub};

/// An integer that is known at run time and is never negative. It prints as its name in generated code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Symbol {
    /// The value of this integer parameter, or the length of this slice.
    Size(usize),
    /// One of [`Function::derived`](crate::ir::Function::derived).
    Derived(usize),
    /// A loop's counter. All count up from zero.
    Axis(usize),
    /// A variable of the generated loops.
    Local(&'static str, usize),
}

impl Display for Symbol {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, number) = match *self {
            Self::Size(number) => ("size", number),
            Self::Derived(number) => ("derived", number),
            Self::Axis(number) => ("axis", number),
            Self::Local(name, number) => (name, number),
        };
        write!(formatter, "{name}{number}")
    }
}

/// Coefficients by sorted product of symbols. None is zero, so equal polynomials compare equal.
///
/// Arithmetic saturates; lowering refuses any coefficient that comes near that.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Poly(BTreeMap<Vec<Symbol>, i64>);

impl Poly {
    pub fn terms(&self) -> impl Iterator<Item = (&[Symbol], i64)> {
        self.0.iter().map(|(symbols, &coefficient)| (symbols.as_slice(), coefficient))
    }

    fn collect(terms: impl IntoIterator<Item = (Vec<Symbol>, i64)>) -> Self {
        let mut sums = BTreeMap::<_, i64>::new();
        for (symbols, coefficient) in terms {
            let sum = sums.entry(symbols).or_default();
            *sum = sum.saturating_add(coefficient);
        }
        sums.retain(|_, sum| *sum != 0);
        Self(sums)
    }

    pub fn is_zero(&self) -> bool {
        self.0.is_empty()
    }

    pub fn constant(&self) -> Option<i64> {
        self.symbols().next().is_none().then(|| self.constant_term())
    }

    pub fn constant_term(&self) -> i64 {
        self.0.get([].as_slice()).copied().unwrap_or(0)
    }

    pub fn symbols(&self) -> impl Iterator<Item = Symbol> {
        self.0.keys().flatten().copied()
    }

    pub fn mentions(&self, symbol: Symbol) -> bool {
        self.symbols().any(|known| known == symbol)
    }

    pub fn has_axes(&self) -> bool {
        self.symbols().any(|symbol| matches!(symbol, Symbol::Axis(_)))
    }

    /// A sufficient test, since symbols are never negative.
    pub fn is_never_negative(&self) -> bool {
        self.0.values().all(|&coefficient| coefficient > 0)
    }

    /// The terms whose symbols pass `keep`.
    pub fn only(&self, keep: impl Fn(&[Symbol]) -> bool) -> Self {
        Self(self.terms().filter(|(symbols, _)| keep(symbols)).map(|(symbols, by)| (symbols.to_vec(), by)).collect())
    }

    /// What one factor of `symbol` is multiplied by.
    pub fn coefficient(&self, symbol: Symbol) -> Self {
        Self::collect(self.terms().filter_map(|(symbols, coefficient)| {
            let at = symbols.iter().position(|&known| known == symbol)?;
            Some(([&symbols[..at], &symbols[at + 1..]].concat(), coefficient))
        }))
    }

    /// How far the value moves for one step of a loop.
    pub fn stride(&self, axis: usize) -> Self {
        self.coefficient(Symbol::Axis(axis))
    }

    /// The value with a loop's counter replaced. Indices are linear in each counter.
    pub fn at(&self, axis: usize, counter: &Self) -> Self {
        let stride = self.stride(axis);
        if stride.is_zero() {
            return self.clone();
        }
        &self.only(|symbols| !symbols.contains(&Symbol::Axis(axis))) + &(&stride * counter)
    }

    /// `None` if the value overflows.
    pub fn evaluate(&self, value: &dyn Fn(Symbol) -> i64) -> Option<i64> {
        self.terms().try_fold(0i64, |sum, (symbols, coefficient)| {
            sum.checked_add(
                symbols.iter().try_fold(coefficient, |product, &symbol| product.checked_mul(value(symbol)))?,
            )
        })
    }

    /// Rust that computes the value as an `isize`, or leaves through `?` on overflow.
    pub fn checked(&self) -> String {
        // Factoring out the commonest symbol saves most multiplications.
        let uses = |symbol: &Symbol| self.terms().filter(|(symbols, _)| symbols.contains(symbol)).count();
        let Some(symbol) = self.symbols().max_by_key(uses) else { return format!("({}isize)", self.constant_term()) };
        let (factor, rest) = (self.coefficient(symbol), self.only(|symbols| !symbols.contains(&symbol)));
        let product = if factor.constant() == Some(1) {
            symbol.to_string()
        } else {
            format!("{symbol}.checked_mul({})?", factor.checked())
        };
        if rest.is_zero() { product } else { format!("{product}.checked_add({})?", rest.checked()) }
    }
}

/// Rust for the value, in parentheses where it is more than one word.
impl Display for Poly {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = String::new();
        for (symbols, &coefficient) in self.0.iter().rev() {
            text.push_str(match (text.is_empty(), coefficient < 0) {
                (true, false) => "",
                (true, true) => "-",
                (false, false) => " + ",
                (false, true) => " - ",
            });
            let constant = (coefficient.abs() != 1 || symbols.is_empty()).then(|| coefficient.abs().to_string());
            text.push_str(&symbols.iter().map(Symbol::to_string).chain(constant).collect::<Vec<_>>().join(" * "));
        }
        match text.as_str() {
            "" => formatter.write_str("0"),
            compound if compound.contains([' ', '-']) => write!(formatter, "({compound})"),
            word => formatter.write_str(word),
        }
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
        Poly::collect(self.0.clone().into_iter().chain(other.0.clone()))
    }
}

impl Add<i64> for &Poly {
    type Output = Poly;

    fn add(self, constant: i64) -> Poly {
        self + &Poly::from(constant)
    }
}

impl Neg for &Poly {
    type Output = Poly;

    fn neg(self) -> Poly {
        Poly(self.terms().map(|(symbols, coefficient)| (symbols.to_vec(), coefficient.saturating_neg())).collect())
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_element_of_a_matrix_simplifies() {
        let [m, n, i, j] = [Symbol::Size(0), Symbol::Size(1), Symbol::Axis(0), Symbol::Axis(1)].map(Poly::from);
        let index = &(&i * &n) + &j;
        assert_eq!((index.stride(0), index.stride(1)), (n.clone(), 1.into()));
        let last = index.at(1, &(&n + -1)).at(0, &(&m + -1));
        assert_eq!(last.to_string(), "(size0 * size1 - 1)");
        assert_eq!(last.checked(), "size1.checked_mul(size0)?.checked_add((-1isize))?");
        assert_eq!((last.evaluate(&|_| 3), last.evaluate(&|_| i64::MAX)), (Some(8), None));
    }
}
