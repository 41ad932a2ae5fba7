//! The symbols that only the lifter uses, and the divisions that polynomials can follow.

use tune_loops::poly::{Compound, Poly, Symbol};

use super::reasons::{Lifted, MISALIGNED};

/// Stands for a value of one turn while its loop is tried.
pub const UNKNOWN: &str = "unknown";
/// The number of the turn, in a limit.
pub const TURN: Symbol = Symbol::Local("turn", 0);
/// Taken from an unknown, since symbols are never negative and counters may be.
pub const BIAS: i64 = 1 << 20;

/// Whether `value` differs from one turn of a loop to another, also while the loop is only tried.
pub fn moves(value: &Poly) -> bool {
    value.any(&|symbol| matches!(symbol, Symbol::Axis(_) | Symbol::Local(UNKNOWN, _)))
}

/// `dividend / divisor` rounded down, for any positive divisor, if that is a polynomial.
pub fn floor(dividend: &Poly, divisor: &Poly) -> Option<Poly> {
    // `n - n % size` is a whole multiple.
    let expanded = dividend.substitute(&|symbol| match symbol.compound() {
        Some(Compound::Remainder(a, b)) => Some(a - &(b * &a.quotient(b))),
        _ => None,
    });
    [dividend, &expanded].into_iter().find_map(|dividend| {
        let (whole, rest) = dividend.divide(divisor);
        match (rest.constant()?, divisor.constant()) {
            (rest, Some(by @ 1..)) => Some(&whole + rest.div_euclid(by)),
            (rest @ (0 | -1), None) => Some(&whole + rest),
            _ => None,
        }
    })
}

/// `offset / bytes`, if that leaves nothing but a constant over.
pub fn index_of(offset: &Poly, bytes: i64) -> Lifted<(Poly, i64)> {
    let is_whole = offset.terms().all(|(symbols, by)| symbols.is_empty() || by % bytes == 0);
    let index = Poly::collect(offset.terms().map(|(symbols, by)| (symbols.to_vec(), by.div_euclid(bytes))));
    if is_whole { Ok((index, offset.constant_term().rem_euclid(bytes))) } else { Err(MISALIGNED.into()) }
}
