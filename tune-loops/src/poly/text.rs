//! Polynomials as Rust.

use std::fmt::{self, Display};

use super::{Compound, Poly, Symbol};

/// It never panics, since code under a false guard may compute it from operands that make no sense.
impl Display for Symbol {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Size(number) => write!(formatter, "size{number}"),
            Self::Axis(number) => write!(formatter, "axis{number}"),
            Self::Local(name, number) => write!(formatter, "{name}{number}"),
            Self::Compound(compound) => match &**compound {
                Compound::Positive(value) => write!(formatter, "rt::tiles::positive({value})"),
                Compound::Quotient(a, b) => write!(formatter, "rt::tiles::quotient({a}, {b})"),
                Compound::Remainder(a, b) => write!(formatter, "rt::tiles::remainder({a}, {b})"),
                Compound::Product(a, b) => write!(formatter, "isize::wrapping_mul({a}, {b})"),
                Compound::Data(data) => {
                    for (position, piece) in data.code.split('$').enumerate() {
                        match piece.parse::<usize>() {
                            Ok(number) if position % 2 == 1 => data.arguments[number].fmt(formatter)?,
                            _ => formatter.write_str(piece)?,
                        }
                    }
                    Ok(())
                }
            },
        }
    }
}

impl Symbol {
    fn checked(&self) -> String {
        match self.compound() {
            None => self.to_string(),
            Some(Compound::Positive(value)) => format!("rt::tiles::positive({})", value.checked()),
            Some(Compound::Quotient(a, b)) => format!("{}.checked_div({})?", a.checked(), b.checked()),
            Some(Compound::Remainder(a, b)) => format!("{}.checked_rem({})?", a.checked(), b.checked()),
            Some(Compound::Product(a, b)) => format!("{}.checked_mul({})?", a.checked(), b.checked()),
            Some(Compound::Data(_)) => format!("rt::entry::size({self})?"),
        }
    }
}

impl Poly {
    /// Rust that computes the value as an `isize`, or leaves through `?` on overflow.
    pub fn checked(&self) -> String {
        // Factoring out the commonest symbol saves most multiplications.
        let uses = |symbol: &&Symbol| self.terms().filter(|(symbols, _)| symbols.contains(symbol)).count();
        let Some(symbol) = self.symbols().max_by_key(uses) else {
            let constant = self.constant_term();
            let fits = i32::try_from(constant).is_ok();
            return if fits { format!("({constant}isize)") } else { format!("rt::entry::narrow({constant}i64)?") };
        };
        let (factor, rest) = (self.coefficient(symbol), self.only(|symbols| !symbols.contains(symbol)));
        let product = if factor.constant() == Some(1) {
            symbol.checked()
        } else {
            format!("{}.checked_mul({})?", symbol.checked(), factor.checked())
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
            let constant = match coefficient.unsigned_abs() {
                1 if !symbols.is_empty() => None,
                large if large > i32::MAX as u64 => Some(format!("({large}i64 as isize)")),
                small => Some(small.to_string()),
            };
            text.push_str(&symbols.iter().map(Symbol::to_string).chain(constant).collect::<Vec<_>>().join(" * "));
        }
        let mut terms = self.terms();
        match (terms.next(), terms.next()) {
            (None, _) => formatter.write_str("0"),
            (Some(([], 0..=0x7fff_ffff) | ([Symbol::Size(_) | Symbol::Axis(_) | Symbol::Local(..)], 1)), None) => {
                formatter.write_str(&text)
            }
            _ => write!(formatter, "({text})"),
        }
    }
}
