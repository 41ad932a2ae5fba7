//! What is known of the least values of symbols.

use std::collections::BTreeMap;

use super::{Poly, Symbol};

/// The least values of symbols, as the entry check demands them.
#[derive(Clone, Debug, Default)]
pub struct LowerBounds(BTreeMap<Symbol, i64>);

impl LowerBounds {
    /// Notes that `margin` is not negative.
    pub fn learn(&mut self, margin: &Poly) {
        if let [([symbol], 1)] = margin.terms().filter(|(symbols, _)| !symbols.is_empty()).collect::<Vec<_>>()[..] {
            let floor = self.0.entry(symbol.clone()).or_default();
            *floor = (*floor).max(-margin.constant_term());
        }
    }

    /// A sufficient test that `value` is not negative.
    pub fn prove(&self, value: &Poly) -> bool {
        let raised = |symbol: &Symbol| Some(&Poly::from(symbol.clone()) + self.0.get(symbol).copied().unwrap_or(0));
        value.is_never_negative()
            || (value.symbols().any(|symbol| self.0.contains_key(symbol))
                && value.substitute(&raised).is_never_negative())
    }

    pub fn positive(&self, value: &Poly) -> Poly {
        match (self.prove(value), self.prove(&-value)) {
            (true, _) => value.clone(),
            (_, true) => Poly::default(),
            _ => value.positive(),
        }
    }

    pub fn greater(&self, a: &Poly, b: &Poly) -> Poly {
        a + &self.positive(&(b - a))
    }

    pub fn lesser(&self, a: &Poly, b: &Poly) -> Poly {
        a - &self.positive(&(a - b))
    }
}
