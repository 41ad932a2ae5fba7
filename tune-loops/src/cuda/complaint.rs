//! Why a plan refuses a call. The body might not panic on it, so no message says that it would.

use super::accept::element;
use super::text::spell;
use crate::ir::{Condition, Function, Parameter, ParameterId};
use crate::poly::{Compound, Poly, Symbol};
use crate::scalar::Scalar;

const REMEDY: &str = "check the arguments, or call it on the CPU";

/// A value in terms of the arguments.
fn in_words(function: &Function, value: &Poly) -> String {
    let words = |value: &Poly| in_words(function, value);
    spell(value, &|symbol| match (symbol, symbol.compound()) {
        (&Symbol::Size(number), _) => {
            let parameter = &function.parameters[number];
            parameter.name() + if parameter.slice().is_some() { ".len()" } else { "" }
        }
        (_, Some(Compound::Positive(value))) => format!("max({}, 0)", words(value)),
        (_, Some(Compound::Quotient(a, b))) => format!("(({}) / ({}))", words(a), words(b)),
        (_, Some(Compound::Remainder(a, b))) => format!("(({}) % ({}))", words(a), words(b)),
        _ => "…".into(),
    })
}

pub fn size(function: &Function, parameter: &Parameter) -> String {
    let (fault, remedy) = match element(function, parameter) {
        Scalar::Usize => ("2^63 or more", "if it is none, declare it `u64`"),
        ty if ty.is_signed() => ("negative", REMEDY),
        _ => ("2^63 or more", REMEDY),
    };
    format!("`{}` is {fault}, which on a GPU no size may be; {remedy}", parameter.name())
}

pub fn check() -> String {
    format!("an assertion fails, a clamp's bounds are out of order, or a divisor is 0 or -1; {REMEDY}")
}

pub fn condition(function: &Function, condition: &Condition) -> String {
    let (Condition::NotNegative(margin) | Condition::Provided(_, margin)) = condition else {
        return format!("its sizes overflow; {REMEDY}");
    };
    let words = |value: &Poly| in_words(function, value);
    if let [([symbol], -1)] = margin.terms().collect::<Vec<_>>()[..]
        && let Some(Compound::Remainder(length, size)) = symbol.compound()
    {
        return format!("on a GPU the loops need `{}` to be a multiple of `{}`; {REMEDY}", words(length), words(size));
    }
    let is_short = |&number: &ParameterId| {
        function.parameters[number].slice().is_some() && margin.coefficient(&Symbol::Size(number)) == 1.into()
    };
    if let Some(number) = function.parameters.ids().find(is_short) {
        let needed = words(&(&Poly::from(Symbol::Size(number)) - margin));
        return format!("`{}` is too short; the loops need `{needed}` elements", function.parameters[number].name());
    }
    let have = Poly::collect(margin.terms().filter(|term| term.1 > 0).map(|(symbols, by)| (symbols.to_vec(), by)));
    let counts_chunks =
        |symbol: &Symbol| matches!(symbol.compound(), Some(Compound::Quotient(_, by)) if by.constant().is_none());
    let hint = if margin.any(&counts_chunks) { ", so that no last chunk is short" } else { "" };
    format!("on a GPU the loops need `{} >= {}`{hint}; {REMEDY}", words(&have), words(&(&have - margin)))
}
