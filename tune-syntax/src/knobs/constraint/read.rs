//! From the expression in `require(…)` to terms.

use crate::KnobValue;
use crate::{INTEGERS, Kernel, Knob, Values, spelling, suggestion};
use proc_macro2::{Ident, TokenStream};
use quote::{ToTokens, quote};
use syn::{BinOp, Error, Expr, Lit, UnOp};

use super::term::{Number, Op, Term};
use super::{Constraint, Constraints};
use crate::knobs::generics::generic_names;
use crate::knobs::signature::{Measure, Passing, Shape, Signature};

const UNSUPPORTED: &str = "`require` takes arithmetic, comparisons and logic over knobs, literals, scalar arguments \
    and `.len()`, with `as`, `min`, `max`, `pow`, `abs`, `div_ceil`, `is_multiple_of`, `is_power_of_two` and `size_of`";

struct TermReader<'a> {
    kernel: &'a Kernel,
    knobs: &'a [Knob],
    signature: &'a mut Signature,
}

impl Constraints {
    /// Adds what they read of a call's arguments to the signature's measures.
    pub fn read(kernel: &Kernel, signature: &mut Signature) -> syn::Result<Self> {
        let knobs = kernel.attribute.knobs.as_deref().unwrap_or_default();
        let (mut reader, mut list) = (TermReader { kernel, knobs, signature }, Vec::new());
        let mut unread: Vec<_> = kernel.attribute.requires.iter().rev().collect();
        while let Some(written) = unread.pop() {
            match written {
                Expr::Binary(both) if matches!(both.op, BinOp::And(_)) => unread.extend([&*both.right, &*both.left]),
                _ => {
                    let term = reader.test(written)?;
                    let (knobs, reads_arguments) = (term.knobs(), term.reads_arguments());
                    list.push(Constraint { term, written: written.clone(), knobs, reads_arguments });
                }
            }
        }
        Ok(Self { list, everything: knobs.iter().map(|knob| (0, knob.values.count() - 1)).collect() })
    }
}

/// The value of a float literal as it is spelt in a record.
pub fn float_literal(word: &str) -> Option<f64> {
    let digits = word.trim_end_matches("f32").trim_end_matches("f64").replace('_', "");
    digits.parse().ok().filter(|_| word.contains(|letter: char| letter.is_ascii_digit()))
}

fn whole(number: i128) -> Term {
    Term::Constant(Number::Whole(number))
}

/// If either side is a float, both are.
fn binary(op: Op, left: Term, right: Term) -> Term {
    let is_float = left.is_float() || right.is_float();
    let side = |term: Term| if is_float && !term.is_float() { Term::ToFloat(Box::new(term)) } else { term };
    Term::Binary(op, Box::new([side(left), side(right)]))
}

fn size_of(name: &str) -> Option<i128> {
    let bits = name.strip_prefix(['u', 'i', 'f']).and_then(|bits| bits.parse::<i128>().ok());
    bits.map(|bits| bits / 8).or(match name {
        "bool" => Some(1),
        "char" => Some(4),
        "usize" | "isize" => Some(8),
        _ => None,
    })
}

impl TermReader<'_> {
    fn knob(&self, expr: &impl ToTokens) -> Option<usize> {
        let name = spelling(expr);
        self.knobs.iter().position(|knob| knob.name == name)
    }

    /// A term that is true or false.
    fn test(&mut self, expr: &Expr) -> syn::Result<Term> {
        let is_number =
            self.knob(expr).is_some_and(|knob| !matches!(self.knobs[knob].values.value(0), KnobValue::Flag(_)));
        match self.term(expr)? {
            Term::Binary(op, sides) if op.is_test() => Ok(Term::Binary(op, sides)),
            term @ (Term::Constant(_) | Term::Table(..) | Term::Measure { .. }) if !is_number && !term.is_float() => {
                Ok(binary(Op::Unequal, term, whole(0)))
            }
            _ => Err(Error::new_spanned(expr, "this is a number; compare it with something")),
        }
    }

    fn term(&mut self, expr: &Expr) -> syn::Result<Term> {
        let unsupported = || Error::new_spanned(expr, UNSUPPORTED);
        if let Some(measure) = self.measure(expr) {
            return Ok(measure);
        }
        Ok(match expr {
            Expr::Paren(inner) => self.term(&inner.expr)?,
            Expr::Group(inner) => self.term(&inner.expr)?,
            Expr::Lit(literal) => match &literal.lit {
                Lit::Int(integer) => whole(integer.base10_parse()?),
                Lit::Float(float) => Term::Constant(Number::Float(float.base10_parse()?)),
                Lit::Bool(flag) => whole(flag.value.into()),
                _ => return Err(unsupported()),
            },
            Expr::Path(_) => self.name(expr)?,
            Expr::Unary(not) if matches!(not.op, UnOp::Not(_)) => binary(Op::Equal, self.test(&not.expr)?, whole(0)),
            Expr::Unary(minus) if matches!(minus.op, UnOp::Neg(_)) => {
                binary(Op::Subtract, whole(0), self.term(&minus.expr)?)
            }
            Expr::Cast(cast) => match (self.term(&cast.expr)?, spelling(&cast.ty).as_str()) {
                (term, "f32" | "f64") if !term.is_float() => Term::ToFloat(Box::new(term)),
                (term, name) if INTEGERS.contains(&name) && term.is_float() => Term::ToWhole(Box::new(term)),
                (term, _) => term,
            },
            Expr::Binary(operation) => self.operation(operation)?.ok_or_else(unsupported)?,
            Expr::MethodCall(call) => self.method(call)?.ok_or_else(unsupported)?,
            Expr::Call(call) if call.args.is_empty() => self.size_of(&spelling(&call.func)).ok_or_else(unsupported)?,
            Expr::Macro(call) if call.mac.path.is_ident("matches") => {
                call.mac.parse_body_with(|input: syn::parse::ParseStream<'_>| {
                    let (subject, _): (Expr, syn::Token![,]) = (input.parse()?, input.parse()?);
                    let mut any = whole(0);
                    for pattern in input.parse_terminated(syn::Pat::parse_single, syn::Token![|])? {
                        any = binary(Op::Or, any, self.test(&syn::parse2(quote!(#subject == #pattern))?)?);
                    }
                    Ok(any)
                })?
            }
            _ => return Err(unsupported()),
        })
    }

    fn name(&self, expr: &Expr) -> syn::Result<Term> {
        let name = spelling(expr);
        let limit = |(owner, end): (&str, &str)| {
            let bits = size_of(owner).filter(|&bytes| bytes < 16 && INTEGERS.contains(&owner) && end == "MAX")? * 8;
            Some(whole((1 << (bits - i128::from(owner.starts_with('i')))) - 1))
        };
        let Some(position) = self.knob(expr) else {
            let known: Vec<_> = self.knobs.iter().map(|knob| knob.name.to_string()).collect();
            let hint = suggestion(&name, &known.iter().map(String::as_str).collect::<Vec<_>>());
            let message = format!(
                "`{name}` is no knob or scalar argument, and `require` reads constants only as literals; {hint}"
            );
            return name.split_once("::").and_then(limit).ok_or_else(|| Error::new_spanned(expr, message));
        };
        let values = match &self.knobs[position].values {
            &Values::Stepped { first, step, .. } => {
                return Ok(Term::Stepped { knob: position, first: first.into(), step: step.into() });
            }
            Values::Listed(values) => values,
        };
        let number = |(value, _): &(KnobValue, TokenStream)| match value {
            KnobValue::Flag(flag) => Ok(Number::Whole((*flag).into())),
            KnobValue::Number(number) => Ok(Number::Whole((*number).into())),
            KnobValue::Word(word) => word.parse().map(Number::Whole).or_else(|_| {
                let message = format!(
                    "`require` cannot compute with `{word}`; write the values of `{name}` as literals, or use `==`"
                );
                float_literal(word).map(Number::Float).ok_or_else(|| Error::new_spanned(expr, message))
            }),
        };
        Ok(Term::Table(position, values.iter().map(number).collect::<syn::Result<_>>()?))
    }

    /// An argument or a generic constant, with any fields and `.len()`.
    fn measure(&mut self, expr: &Expr) -> Option<Term> {
        let (mut base, mut access) = match expr {
            Expr::MethodCall(call) if call.method == "len" && call.args.is_empty() => (&*call.receiver, quote!(.len())),
            _ => (expr, quote!()),
        };
        let is_length = !access.is_empty();
        while let Expr::Field(field) = base {
            let member = &field.member;
            (base, access) = (&field.base, quote!(.#member #access));
        }
        let root: &Ident = if let Expr::Path(path) = base { path.path.get_ident()? } else { return None };
        let shape = match self.signature.position(root).map(|position| &self.signature.parameters[position]) {
            Some(_) if is_length => Shape::Unsigned,
            Some(parameter) if access.is_empty() && parameter.passing == Passing::Value => parameter.shape,
            Some(_) => Shape::Integer,
            None => {
                let is_given =
                    self.kernel.attribute.cases.iter().any(|case| case.argument(&root.to_string()).is_some());
                let is_own = generic_names(&self.kernel.function.sig.generics).any(|(name, _)| name == root);
                ((is_given || is_own) && self.knob(root).is_none()).then_some(Shape::Integer)?
            }
        };
        let measures = &mut self.signature.measures;
        let known = measures.iter().position(|it| it.root == *root && spelling(&it.access) == spelling(&access));
        let position = known.unwrap_or_else(|| {
            measures.push(Measure { root: root.clone(), access, shape, size_name: None });
            measures.len() - 1
        });
        Some(Term::Measure { position, is_float: shape == Shape::Float, is_unsigned: shape == Shape::Unsigned })
    }

    /// `left == right`, where one is a knob whose values are names: enum variants, strings or types.
    fn same_name(&self, left: &Expr, right: &Expr) -> syn::Result<Option<Term>> {
        let last = |text: String| text.rsplit("::").next().unwrap_or_default().to_owned();
        let names = |expr: &Expr| {
            let position = self.knob(expr)?;
            let values = &self.knobs[position].values;
            let is_name = matches!(values.value(0), KnobValue::Word(word) if float_literal(&word).is_none());
            is_name.then(|| {
                (position, (0..values.count()).map(|at| last(values.value(at).to_string())).collect::<Vec<_>>())
            })
        };
        let Some(((knob, known), other)) =
            names(left).map(|it| (it, right)).or_else(|| names(right).map(|it| (it, left)))
        else {
            return Ok(None);
        };
        let number = |name: &String| Number::Whole(known.iter().position(|it| it == name).map_or(-1, |at| at as i128));
        let other = match (names(other), last(spelling(other))) {
            (Some((knob, names)), _) => Term::Table(knob, names.iter().map(number).collect()),
            (None, name) if known.contains(&name) => Term::Constant(number(&name)),
            (None, name) => {
                let hint = suggestion(&name, &known.iter().map(String::as_str).collect::<Vec<_>>());
                return Err(Error::new_spanned(
                    other,
                    format!("this is no value of `{}`; {hint}", self.knobs[knob].name),
                ));
            }
        };
        Ok(Some(binary(Op::Equal, Term::Table(knob, known.iter().map(number).collect()), other)))
    }

    fn operation(&mut self, syn::ExprBinary { left, op, right, .. }: &syn::ExprBinary) -> syn::Result<Option<Term>> {
        match op {
            BinOp::And(_) => return Ok(Some(binary(Op::And, self.test(left)?, self.test(right)?))),
            BinOp::Or(_) => return Ok(Some(binary(Op::Or, self.test(left)?, self.test(right)?))),
            BinOp::Eq(_) | BinOp::Ne(_) => {
                if let Some(same) = self.same_name(left, right)? {
                    return Ok(Some(binary(Op::Equal, same, whole(matches!(op, BinOp::Eq(_)).into()))));
                }
            }
            _ => {}
        }
        let (left, right) = (self.term(left)?, self.term(right)?);
        let are_whole = !left.is_float() && !right.is_float();
        let op = match op {
            BinOp::Gt(_) => return Ok(Some(binary(Op::Less, right, left))),
            BinOp::Ge(_) => return Ok(Some(binary(Op::AtMost, right, left))),
            BinOp::Shl(_) if are_whole => {
                return Ok(Some(binary(Op::Multiply, left, binary(Op::Power, whole(2), right))));
            }
            BinOp::Add(_) => Op::Add,
            BinOp::Sub(_) => Op::Subtract,
            BinOp::Mul(_) => Op::Multiply,
            BinOp::Div(_) => Op::Divide,
            BinOp::Rem(_) => Op::Remainder,
            BinOp::Shr(_) if are_whole => Op::ShiftRight,
            BinOp::BitAnd(_) if are_whole => Op::BitAnd,
            BinOp::BitOr(_) if are_whole => Op::BitOr,
            BinOp::BitXor(_) if are_whole => Op::BitXor,
            BinOp::Lt(_) => Op::Less,
            BinOp::Le(_) => Op::AtMost,
            BinOp::Eq(_) => Op::Equal,
            BinOp::Ne(_) => Op::Unequal,
            _ => return Ok(None),
        };
        Ok(Some(binary(op, left, right)))
    }

    fn method(&mut self, call: &syn::ExprMethodCall) -> syn::Result<Option<Term>> {
        let this = self.term(&call.receiver)?;
        let other = call.args.first().map(|argument| self.term(argument)).transpose()?;
        let less_one = |term: &Term| binary(Op::Subtract, term.clone(), whole(1));
        let is_zero = |term: Term| binary(Op::Equal, term, whole(0));
        Ok(Some(match (call.method.to_string().as_str(), other) {
            ("min", Some(other)) => binary(Op::Min, this, other),
            ("max", Some(other)) => binary(Op::Max, this, other),
            ("abs", None) => binary(Op::Max, binary(Op::Subtract, whole(0), this.clone()), this),
            (_, other) if this.is_float() || other.as_ref().is_some_and(Term::is_float) => return Ok(None),
            ("pow", Some(other)) => binary(Op::Power, this, other),
            ("div_ceil", Some(other)) => binary(Op::Divide, binary(Op::Add, this, less_one(&other)), other),
            ("is_multiple_of", Some(other)) => is_zero(binary(Op::Remainder, this, other)),
            ("is_power_of_two", None) => {
                let has_one_bit = is_zero(binary(Op::BitAnd, less_one(&this), this.clone()));
                binary(Op::And, binary(Op::Less, whole(0), this), has_one_bit)
            }
            _ => return Ok(None),
        }))
    }

    /// `size_of::<T>`, for a primitive type or a knob of them.
    fn size_of(&self, function: &str) -> Option<Term> {
        let name = function.split_once("size_of::<")?.1.strip_suffix('>')?;
        let Some(position) = self.knobs.iter().position(|knob| knob.name == name) else {
            return size_of(name).map(whole);
        };
        let values = &self.knobs[position].values;
        let sizes = (0..values.count()).map(|at| size_of(&values.value(at).to_string()).map(Number::Whole));
        Some(Term::Table(position, sizes.collect::<Option<_>>()?))
    }
}
