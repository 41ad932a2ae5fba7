//! `knobs(NAME[: Type] = values, …)`.

use std::collections::BTreeSet;
use std::fmt::{self, Display};

use proc_macro2::{Literal, TokenStream};
use quote::{ToTokens, quote};
use syn::parse::ParseStream;
use syn::{Error, Expr, Ident, Lit, RangeLimits, Token, Type, bracketed, parse_quote, token};

use crate::case::fold;
use crate::spelling;

/// The most values of one knob. The search lists them.
const MAX_VALUES: i128 = 1 << 20;
const VALUES: &str = "expected a list such as `[8, 16]`, a range such as `1..=8`, or `pow2(4..=256)`";

/// One choice, which the body sees as a `const` or `type` item.
#[derive(Clone)]
pub struct Knob {
    pub name: Ident,
    /// The type of the constant. `None` if the values are types.
    pub constant: Option<Type>,
    pub values: Values,
}

/// One of a knob's values, as records store it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum KnobValue {
    Flag(bool),
    Number(i64),
    Word(String),
}

impl Display for KnobValue {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Flag(flag) => flag.fmt(formatter),
            Self::Number(number) => number.fmt(formatter),
            Self::Word(word) => word.fmt(formatter),
        }
    }
}

/// A knob's values in the order written.
#[derive(Clone)]
pub enum Values {
    /// Each with its tokens.
    Listed(Vec<(KnobValue, TokenStream)>),
    Stepped {
        first: i64,
        step: i64,
        count: usize,
    },
}

impl Values {
    pub fn count(&self) -> usize {
        match self {
            Self::Listed(values) => values.len(),
            Self::Stepped { count, .. } => *count,
        }
    }

    pub fn value(&self, position: usize) -> KnobValue {
        match self {
            Self::Listed(values) => values[position].0.clone(),
            Self::Stepped { first, step, .. } => KnobValue::Number(first + step * position as i64),
        }
    }

    pub fn tokens(&self, position: usize) -> TokenStream {
        match self {
            Self::Listed(values) => values[position].1.clone(),
            Self::Stepped { first, step, .. } => integer_tokens(i128::from(first + step * position as i64)),
        }
    }

    pub fn position(&self, value: &KnobValue) -> Option<usize> {
        match (self, value) {
            (Self::Listed(values), _) => values.iter().position(|(known, _)| known == value),
            (Self::Stepped { first, step, count }, KnobValue::Number(number)) => {
                let offset = number.checked_sub(*first).filter(|offset| offset % step == 0)?;
                usize::try_from(offset / step).ok().filter(|position| position < count)
            }
            (Self::Stepped { .. }, _) => None,
        }
    }
}

fn integer_tokens(number: i128) -> TokenStream {
    let (sign, digits) = ((number < 0).then(|| quote!(-)), Literal::u128_unsuffixed(number.unsigned_abs()));
    quote!(#sign #digits)
}

impl Knob {
    pub(crate) fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let malformed = |error: Error| Error::new(error.span(), "expected `NAME = values`, such as `TILE = [8, 16]`");
        let name: Ident = input.parse().map_err(malformed)?;
        let is_annotated = input.parse::<Option<Token![:]>>()?.is_some();
        let is_type = is_annotated && input.parse::<Option<Token![type]>>()?.is_some();
        let written: Option<Type> = (is_annotated && !is_type).then(|| input.parse()).transpose()?;
        input.parse::<Token![=]>().map_err(malformed)?;

        let (constant, values) = if is_type {
            if !input.peek(token::Bracket) {
                return Err(input.error("expected a list of types, such as `[u32, u64]`"));
            }
            let list;
            bracketed!(list in input);
            let types = list.parse_terminated(|input| input.parse::<Type>(), Token![,])?;
            (
                None,
                Values::Listed(types.iter().map(|it| (KnobValue::Word(spelling(it)), it.to_token_stream())).collect()),
            )
        } else {
            let expr: Expr = input.parse()?;
            (Some(written.map_or_else(|| implied_type(&name, &expr), Ok)?), constants(&expr)?)
        };
        let knob = Self { name, constant, values };
        knob.check().map_err(|message| Error::new(knob.name.span(), message))?;
        Ok(knob)
    }

    fn check(&self) -> Result<(), String> {
        let name = &self.name;
        if name == "isa" {
            return Err("`isa` is the knob for the instruction set, which every kernel has; choose another name".into());
        }
        if self.values.count() == 0 {
            return Err(format!("`{name}` has no values; give it at least one"));
        }
        let (Values::Listed(values), mut seen) = (&self.values, BTreeSet::new()) else { return Ok(()) };
        let repeated = values.iter().find(|(value, _)| !seen.insert(value));
        repeated.map_or(Ok(()), |(value, _)| Err(format!("`{name}` lists `{value}` twice; remove one")))
    }

    /// The knob as a fingerprint holds it.
    pub(crate) fn spelling(&self) -> String {
        let values = match &self.values {
            Values::Listed(values) => values.iter().map(|(value, _)| format!("{value},")).collect(),
            Values::Stepped { first, step, count } => format!("{count} from {first} by {step}"),
        };
        format!("{}:{}={values}", self.name, spelling(&self.constant))
    }
}

fn literal(expr: &Expr) -> Option<&Lit> {
    match expr {
        Expr::Lit(literal) => Some(&literal.lit),
        Expr::Unary(negated) => literal(&negated.expr),
        _ => None,
    }
}

/// `usize`, unless the first value plainly has another type.
fn implied_type(name: &Ident, values: &Expr) -> syn::Result<Type> {
    let first = if let Expr::Array(list) = values { list.elems.first() } else { None };
    let is_camel_case = |word: &Ident| {
        let word = word.to_string();
        word.starts_with(char::is_uppercase) && (word.len() == 1 || word.contains(char::is_lowercase))
    };
    if let Some(Expr::Path(value)) = first {
        let words: Vec<_> = value.path.segments.iter().map(|segment| &segment.ident).collect();
        return match &words[..] {
            [modules @ .., owner, variant] if is_camel_case(owner) && is_camel_case(variant) => {
                Ok(parse_quote!(#(#modules::)* #owner))
            }
            [word] if crate::is_primitive(&word.to_string()) => {
                Err(Error::new(name.span(), format!("these values are types; write `{name}: type = […]`")))
            }
            _ => Ok(parse_quote!(usize)),
        };
    }
    match first.and_then(literal) {
        Some(Lit::Bool(_)) => Ok(parse_quote!(bool)),
        Some(Lit::Str(_)) => Ok(parse_quote!(&str)),
        Some(Lit::Float(float)) if float.suffix() == "f32" => Ok(parse_quote!(f32)),
        Some(Lit::Float(_)) => Ok(parse_quote!(f64)),
        Some(Lit::Int(integer)) if !integer.suffix().is_empty() => syn::parse_str(integer.suffix()),
        _ => Ok(parse_quote!(usize)),
    }
}

fn constants(expr: &Expr) -> syn::Result<Values> {
    match expr {
        Expr::Array(list) => {
            Ok(Values::Listed(list.elems.iter().map(|it| (stored(it), it.to_token_stream())).collect()))
        }
        Expr::Call(call) if spelling(&call.func) == "pow2" && call.args.len() == 1 => {
            let (first, last) = bounds(&call.args[0])?;
            let powers = (0..63).map(|exponent| 1i64 << exponent).filter(|power| (first..=last).contains(power));
            Ok(Values::Listed(powers.map(|power| (KnobValue::Number(power), integer_tokens(power.into()))).collect()))
        }
        Expr::MethodCall(call) if call.method == "step_by" && call.args.len() == 1 => {
            let step = fold(&call.args[0]).and_then(|step| i64::try_from(step).ok()).filter(|&step| step > 0);
            stepped(
                &call.receiver,
                step.ok_or_else(|| Error::new_spanned(&call.args, "a step is a number above zero"))?,
            )
        }
        _ => stepped(expr, 1),
    }
}

fn stored(expr: &Expr) -> KnobValue {
    match (literal(expr), fold(expr)) {
        (_, Some(number)) => {
            i64::try_from(number).map_or_else(|_| KnobValue::Word(number.to_string()), KnobValue::Number)
        }
        (Some(Lit::Bool(flag)), _) if matches!(expr, Expr::Lit(_)) => KnobValue::Flag(flag.value),
        _ => KnobValue::Word(spelling(expr)),
    }
}

fn stepped(range: &Expr, step: i64) -> syn::Result<Values> {
    let (first, last) = bounds(range)?;
    let count = ((i128::from(last) - i128::from(first)).div_euclid(step.into()) + 1).max(0);
    if count > MAX_VALUES || last.checked_sub(first).is_none() {
        let remedy = "use `pow2(…)` or `(…).step_by(n)`";
        return Err(Error::new_spanned(
            range,
            format!("a knob has at most {MAX_VALUES} values, not {count}; {remedy}"),
        ));
    }
    Ok(Values::Stepped { first, step, count: count as usize })
}

/// The first and the last number of a range.
fn bounds(expr: &Expr) -> syn::Result<(i64, i64)> {
    let range = match expr {
        Expr::Paren(inner) => return bounds(&inner.expr),
        Expr::Range(range) => range,
        _ => return Err(Error::new_spanned(expr, VALUES)),
    };
    let bound = |end: &Option<Box<Expr>>, less: bool| {
        let number = end.as_deref().and_then(fold).and_then(|end| i64::try_from(end.checked_sub(less.into())?).ok());
        number.ok_or_else(|| Error::new_spanned(range, "both ends of a range are integer literals; or list the values"))
    };
    Ok((bound(&range.start, false)?, bound(&range.end, matches!(range.limits, RangeLimits::HalfOpen(_)))?))
}

#[cfg(test)]
mod tests {
    use crate::Attribute;

    fn knob(text: &str) -> Result<String, String> {
        let attribute = syn::parse_str::<Attribute>(&format!("knobs({text})")).map_err(|error| error.to_string())?;
        Ok(attribute.knobs.unwrap()[0].spelling())
    }

    #[test]
    fn lists_ranges_and_powers_are_read() {
        assert_eq!(knob("A = pow2(3..64)").unwrap(), "A:usize=4,8,16,32,");
        assert_eq!(knob("A: i8 = (-4..=5).step_by(3)").unwrap(), "A:i8=4 from -4 by 3");
        assert_eq!(knob("A = [1 << 4, LIMIT]").unwrap(), "A:usize=16,LIMIT,");
        assert_eq!(knob("A = [true, false]").unwrap(), "A:bool=true,false,");
        assert_eq!(knob("A = [probe::Way::Near]").unwrap(), "A:probe::Way=probe::Way::Near,");
        assert_eq!(knob("A: type = [Vec<u8>, [u8; 4]]").unwrap(), "A:=Vec<u8>,[u8;4],");
    }

    #[test]
    fn bad_values_get_a_remedy() {
        assert!(knob("A = 4..4").unwrap_err().contains("no values"));
        assert!(knob("A = [4, 2 + 2]").unwrap_err().contains("`4` twice"));
        assert!(knob("A = 0..1 << 40").unwrap_err().contains("at most 1048576"));
        assert!(knob("A = [u8, u16]").unwrap_err().contains("`A: type"));
        assert!(knob("A = [1], A = [2]").unwrap_err().contains("declared twice"));
    }
}
