//! `case(arg = expr, …).weight(w).name("…")`.

use proc_macro2::Span;
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::{BinOp, Error, Expr, Ident, Lit, LitStr, Token, Type, UnOp, parenthesized, token};

use crate::recorded::{Recorded, Seen};
use crate::{spelling, suggestion};

/// One workload to tune for.
#[derive(Clone)]
pub struct Case {
    pub span: Span,
    pub arguments: Vec<CaseArgument>,
    pub weight: f64,
    pub name: Option<String>,
    pub seen: Seen,
    /// `None` if it stands in the attribute.
    pub recorded: Option<Recorded>,
}

#[derive(Clone)]
pub struct CaseArgument {
    pub name: Ident,
    pub value: Expr,
}

impl Case {
    pub(crate) fn parse(word: &Ident, input: ParseStream<'_>) -> syn::Result<Self> {
        if !input.peek(token::Paren) {
            return Err(Error::new(word.span(), "`case` takes arguments in parentheses: `case(n = 1024)`"));
        }
        let (arguments, name, seen, recorded) = Default::default();
        let mut case = Self { span: word.span(), arguments, weight: 1.0, name, seen, recorded };
        let list;
        parenthesized!(list in input);
        for argument in list.parse_terminated(CaseArgument::parse, Token![,])? {
            if case.argument(&argument.name.unraw().to_string()).is_some() {
                let message = format!("this case gives `{}` twice; remove one", argument.name);
                return Err(Error::new(argument.name.span(), message));
            }
            case.arguments.push(argument);
        }

        while input.parse::<Option<Token![.]>>()?.is_some() {
            let (method, value): (Ident, _);
            method = input.parse()?;
            parenthesized!(value in input);
            match method.to_string().as_str() {
                "weight" => case.weight = positive_number(&value, "a weight")?,
                "name" => {
                    let unquoted =
                        |error: Error| Error::new(error.span(), "a case's name is a string: `.name(\"large\")`");
                    case.name = Some(value.parse::<LitStr>().map_err(unquoted)?.value());
                }
                other => {
                    let message = format!("a case has no `.{other}`; {}", suggestion(other, &["weight", "name"]));
                    return Err(Error::new(method.span(), message));
                }
            }
            value.parse::<Option<Token![,]>>()?;
        }
        Ok(case)
    }

    pub fn argument(&self, name: &str) -> Option<&CaseArgument> {
        self.arguments.iter().find(|argument| argument.name.unraw() == name)
    }

    /// What records call this case: its arguments by name, whatever their order and spelling.
    pub fn key(&self) -> String {
        if let Some(recorded) = &self.recorded {
            return recorded.key.clone();
        }
        let spell = |argument: &CaseArgument| {
            let value = argument.integer().map_or_else(|| spelling(&argument.value), |value| value.to_string());
            format!("{}={value}", argument.name.unraw())
        };
        let mut arguments: Vec<_> = self.arguments.iter().map(spell).collect();
        arguments.sort();
        arguments.join(",")
    }

    /// What people call this case.
    pub fn label(&self) -> String {
        self.name.clone().unwrap_or_else(|| self.key() + &self.seen.suffix())
    }
}

impl CaseArgument {
    fn parse(input: ParseStream<'_>) -> syn::Result<Self> {
        let malformed = |error: Error| Error::new(error.span(), "expected `argument = value`, such as `n = 1024`");
        let name = Ident::parse_any(input).map_err(malformed)?;
        input.parse::<Token![=]>().map_err(malformed)?;
        // A generic parameter may be given a type, which need not read as an expression.
        let ahead = input.fork();
        let is_generic = name.to_string().starts_with(char::is_uppercase);
        if is_generic && ahead.parse::<Type>().is_ok() && (ahead.is_empty() || ahead.peek(Token![,])) {
            return Ok(Self { name, value: Expr::Verbatim(input.parse::<Type>()?.into_token_stream()) });
        }
        Ok(Self { name, value: input.parse()? })
    }

    /// The value, if it is arithmetic on integer literals. That spares most cases a compilation.
    pub fn integer(&self) -> Option<i128> {
        fold(&self.value)
    }

    /// The value of an integer or a `bool`, or the length of a sequence, if its text shows it.
    pub fn written_size(&self) -> Option<i64> {
        if let Expr::Lit(syn::ExprLit { lit: Lit::Bool(flag), .. }) = &self.value {
            return Some(flag.value.into());
        }
        self.integer().or_else(|| written_length(&self.value))?.max(0).try_into().ok()
    }
}

fn written_length(expr: &Expr) -> Option<i128> {
    match expr {
        Expr::Array(array) => Some(array.elems.len() as i128),
        Expr::Repeat(repeat) => fold(&repeat.len),
        Expr::Reference(reference) => written_length(&reference.expr),
        Expr::MethodCall(call) if call.method == "to_vec" => written_length(&call.receiver),
        Expr::Macro(call) if call.mac.path.is_ident("vec") => {
            let elements = &call.mac.tokens;
            written_length(&syn::parse2(quote::quote!([#elements])).ok()?)
        }
        Expr::Call(call) => {
            let Expr::Path(function) = &*call.func else { return None };
            let name = function.path.segments.last()?.ident.to_string();
            let is_kept = name == "kept" && function.path.segments[0].ident == "tune_runtime";
            fold(call.args.first().filter(|_| is_kept || name.trim_end_matches("_in") == "random")?)
        }
        _ => None,
    }
}

/// The value of arithmetic on integer literals.
pub(crate) fn fold(expr: &Expr) -> Option<i128> {
    match expr {
        Expr::Lit(literal) => match &literal.lit {
            Lit::Int(integer) if !integer.suffix().starts_with('f') => integer.base10_parse().ok(),
            _ => None,
        },
        Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => fold(&unary.expr)?.checked_neg(),
        Expr::Paren(inner) => fold(&inner.expr),
        Expr::Group(inner) => fold(&inner.expr),
        Expr::Binary(binary) => {
            let (left, right) = (fold(&binary.left)?, fold(&binary.right)?);
            match binary.op {
                BinOp::Add(_) => left.checked_add(right),
                BinOp::Sub(_) => left.checked_sub(right),
                BinOp::Mul(_) => left.checked_mul(right),
                BinOp::Div(_) => left.checked_div(right),
                BinOp::Shl(_) => left.checked_mul(2i128.checked_pow(right.try_into().ok()?)?),
                _ => None,
            }
        }
        _ => None,
    }
}

pub(crate) fn positive_number(input: ParseStream<'_>, what: &str) -> syn::Result<f64> {
    let span = input.span();
    let number = match input.parse() {
        Ok(Lit::Int(integer)) => integer.base10_parse::<f64>().ok(),
        Ok(Lit::Float(float)) => float.base10_parse().ok(),
        _ => None,
    };
    let valid = number.filter(|number| number.is_finite() && *number > 0.0);
    valid.ok_or_else(|| Error::new(span, format!("{what} is a number above zero, written as a literal")))
}

#[cfg(test)]
mod tests {
    use crate::Attribute;

    #[test]
    fn sizes_are_read_from_the_text_where_it_shows_them() {
        let text =
            "case(a = 3 * 4, b = vec![0; 1 << 4], c = [1, 2].to_vec(), d = autotune::random::<u8>(9), e = load(5))";
        let case = &syn::parse_str::<Attribute>(text).unwrap().cases[0];
        let sizes: Vec<_> = case.arguments.iter().map(|argument| argument.written_size()).collect();
        assert_eq!(sizes, [Some(12), Some(16), Some(2), Some(9), None]);
    }

    #[test]
    fn a_key_ignores_order_spelling_weight_and_name() {
        let text = r#"case(n = 1 << 10, alpha = 1.5, m = 2 * (3 + 1)), case(m = 8, n = 1_024usize, alpha = 1.5,).weight(2).name("x")"#;
        let cases = syn::parse_str::<Attribute>(text).unwrap().cases;
        assert_eq!([cases[0].key(), cases[1].key()], ["alpha=1.5,m=8,n=1024"; 2]);
        assert_eq!((cases[1].weight, cases[1].label().as_str()), (2.0, "x"));
    }
}
