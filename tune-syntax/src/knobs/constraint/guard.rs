//! The check of a call's arguments for one point, with the knobs' values folded in.

use proc_macro2::TokenStream;
use quote::quote;

use super::evaluate::Bounds;
use super::term::{Op, Point, Term, only};
use super::{Constraints, Scope};

impl Constraints {
    /// An expression that is true where `point` is valid. `None` if it always is. `measures` holds their expressions.
    pub fn guard(&self, point: &Point, measures: &[TokenStream]) -> Option<TokenStream> {
        let region = only(point);
        let writer = GuardWriter { scope: Scope::any_call(&region), measures };
        let open = self.list.iter().filter(|constraint| writer.scope.truth(&constraint.term) != Some(true));
        let tests: Vec<_> = open.map(|constraint| writer.test(&constraint.term)).collect();
        (!tests.is_empty()).then(|| quote!((#(#tests)&&*)))
    }
}

struct GuardWriter<'a> {
    scope: Scope<'a>,
    measures: &'a [TokenStream],
}

impl GuardWriter<'_> {
    /// A `bool`.
    fn test(&self, term: &Term) -> TokenStream {
        let (None, Term::Binary(op, sides)) = (self.scope.truth(term), term) else {
            let truth = self.scope.truth(term) == Some(true);
            return quote!(#truth);
        };
        let sign = match op {
            Op::And | Op::Or => {
                let [left, right] = sides.each_ref().map(|side| self.test(side));
                return if *op == Op::And { quote!((#left && #right)) } else { quote!((#left || #right)) };
            }
            Op::Less => quote!(<),
            Op::AtMost => quote!(<=),
            Op::Equal => quote!(==),
            _ => quote!(!=),
        };
        let [left, right] = sides.each_ref().map(|side| self.number(side));
        quote!((|| ::core::option::Option::Some(#left #sign #right))().unwrap_or(false))
    }

    /// An `i128` or an `f64`, with `?` wherever it may be undefined.
    fn number(&self, term: &Term) -> TokenStream {
        match (self.scope.bounds(term), term) {
            (Bounds::Between(low, high), _) if low == high => quote!((#low)),
            (Bounds::Float(number), _) => {
                let bits = number.to_bits();
                quote!(f64::from_bits(#bits))
            }
            (_, Term::Measure { position, .. }) => self.measures[*position].clone(),
            (_, Term::ToFloat(inner) | Term::ToWhole(inner)) => {
                let (inner, to) = (self.number(inner), if term.is_float() { quote!(f64) } else { quote!(i128) });
                quote!((#inner as #to))
            }
            (_, Term::Binary(op, _)) if op.is_test() => {
                let test = self.test(term);
                quote!((#test as i128))
            }
            (_, Term::Binary(op, sides)) => {
                arithmetic(*op, term.is_float(), sides.each_ref().map(|side| self.number(side)))
            }
            (_, Term::Constant(_) | Term::Table(..) | Term::Stepped { .. }) => unreachable!("a point fixes these"),
        }
    }
}

fn arithmetic(op: Op, is_float: bool, [left, right]: [TokenStream; 2]) -> TokenStream {
    let count = quote!(<u32 as ::core::convert::TryFrom<i128>>::try_from(#right).ok()?);
    let (sign, checked) = match op {
        Op::Add => (quote!(+), quote!(checked_add)),
        Op::Subtract => (quote!(-), quote!(checked_sub)),
        Op::Multiply => (quote!(*), quote!(checked_mul)),
        Op::Divide => (quote!(/), quote!(checked_div)),
        Op::Remainder => (quote!(%), quote!(checked_rem)),
        Op::Power => return quote!(#left.checked_pow(#count)?),
        Op::ShiftRight => return quote!(#left.checked_shr(#count)?),
        Op::BitAnd => return quote!((#left & #right)),
        Op::BitOr => return quote!((#left | #right)),
        Op::BitXor => return quote!((#left ^ #right)),
        Op::Min => return quote!(#left.min(#right)),
        _ => return quote!(#left.max(#right)),
    };
    if is_float { quote!((#left #sign #right)) } else { quote!(#left.#checked(#right)?) }
}
