//! Numbers and operations as CUDA, and polynomials as numbers of a plan.

use crate::expr::{Expr, Exprs, Op, Test};
use crate::ir::Axis;
use crate::poly::{Compound, Poly, Symbol};
use crate::scalar::Scalar;

/// Methods of floats whose results are fixed to the bit.
const EXACT: [&str; 6] = ["floor", "ceil", "round", "round_ties_even", "trunc", "copysign"];

/// Whether this method of floats may round otherwise on a GPU.
pub fn is_approximate(method: &str) -> bool {
    !EXACT.contains(&method)
}

/// A value that is stored as in [`Op::Constant`].
pub fn literal(ty: Scalar, bits: u64) -> String {
    let value = f64::from_bits(bits);
    match ty {
        Scalar::F32 if value.is_finite() => format!("({:?}f)", value as f32),
        Scalar::F64 if value.is_finite() => format!("({value:?})"),
        Scalar::F32 => format!("rs::from_bits({:#x}u)", (value as f32).to_bits()),
        Scalar::F64 => format!("rs::from_bits({bits:#x}ull)"),
        _ if i32::try_from(bits as i64).is_ok() => format!("{}({})", ty.name(), bits as i64),
        _ => format!("{}({bits:#x}ull)", ty.name()),
    }
}

/// An operation on named operands, in a spelling that the compiler may not fuse with another.
pub fn operation(exprs: &Exprs, expr: Expr, operands: &[String]) -> String {
    let node = &exprs[expr];
    let (source, own, list) = (exprs[node.operands[0]].ty, node.ty.name(), operands.join(", "));
    let infix = |mark: &str| format!("{} {mark} {}", operands[0], operands[1]);
    let call = |name: &str| format!("{name}({list})");
    match (&node.op, source.is_float()) {
        (Op::Div, true) => infix("/"),
        (Op::Rem, true) => call("fmod"),
        (Op::Neg, true) => format!("-{list}"),
        (Op::Abs, true) => call("fabs"),
        (Op::Sqrt, _) => call("sqrt"),
        (Op::MulAdd, _) => call("fma"),
        (Op::Call(name), true) => match *name {
            "exp_m1" => call("expm1"),
            "ln" => call("log"),
            "ln_1p" => call("log1p"),
            "round_ties_even" => call("rint"),
            "powf" => call("pow"),
            "powi" => call("rs::powi"),
            _ => call(name),
        },
        (Op::Bits, true) => call("rs::to_bits"),
        (Op::Bits, false) => call("rs::from_bits"),
        (
            Op::Add | Op::Sub | Op::Mul | Op::Div | Op::Rem | Op::Neg | Op::Abs | Op::Min | Op::Max | Op::Shl | Op::Shr,
            _,
        ) => call(&format!("rs::{:?}", node.op).to_lowercase()),
        (Op::Call(name), _) => call(&format!("rs::{name}")),
        (Op::And, _) => infix("&"),
        (Op::Or, _) => infix("|"),
        (Op::Xor, _) => infix("^"),
        (Op::Not, _) => format!("{}{list}", if source == Scalar::Bool { "!" } else { "~" }),
        (Op::Cast, true) if !node.ty.is_float() => call(&format!("rs::saturated<{own}>")),
        (Op::Cast, _) => call(own),
        (Op::Compare(Test::Less), _) => infix("<"),
        (Op::Compare(Test::AtMost), _) => infix("<="),
        (Op::Compare(Test::Equal), _) => infix("=="),
        (Op::Select, _) => format!("{} ? {} : {}", operands[0], operands[1], operands[2]),
        (Op::FromHalf | Op::ToHalf, _) => unreachable!("no kernel with those is accepted"),
        (
            Op::Pair | Op::Dot | Op::DotBytes { .. } | Op::LookUp(_) | Op::Gather(_) | Op::MulHigh | Op::Reciprocal,
            _,
        ) => {
            unreachable!("only forms for a CPU have these")
        }
        (Op::Constant(_) | Op::Parameter(_) | Op::Integer(_) | Op::Holds(_) | Op::Load(_) | Op::Accumulator(_), _) => {
            unreachable!("a leaf has no operands")
        }
    }
}

/// A sum of products, without parentheses around it. The constant comes last, where the compiler looks for offsets.
pub fn spell(value: &Poly, word: &dyn Fn(&Symbol) -> String) -> String {
    let (mut terms, mut text) = (Vec::from_iter(value.terms()), String::new());
    terms.sort_by_key(|(symbols, _)| symbols.is_empty());
    for (symbols, by) in terms {
        text += match (text.is_empty(), by < 0) {
            (true, false) => "",
            (true, true) => "-",
            (false, false) => " + ",
            (false, true) => " - ",
        };
        let constant = (by.unsigned_abs() != 1 || symbols.is_empty()).then(|| by.unsigned_abs().to_string());
        text += &constant.into_iter().chain(symbols.iter().map(word)).collect::<Vec<_>>().join(" * ");
    }
    if text.is_empty() { "0".into() } else { text }
}

fn apply(operation: &str, neutral: &str, operands: impl IntoIterator<Item = String>) -> String {
    match &Vec::from_iter(operands.into_iter().filter(|operand| operand != neutral))[..] {
        [] => neutral.into(),
        [only] => only.clone(),
        several => format!("({operation} {})", several.join(" ")),
    }
}

/// The test that all of `tests` hold. They are tried in order, each once.
pub fn all(tests: impl IntoIterator<Item = String>) -> String {
    let mut seen = std::collections::BTreeSet::new();
    apply("and", "1", tests.into_iter().filter(|test| seen.insert(test.clone())))
}

/// The test that one of `tests` holds. They are tried in order.
pub fn any(tests: impl IntoIterator<Item = String>) -> String {
    apply("or", "0", tests)
}

/// A value of the sizes and of the host's loops `around`. It equals what the device computes.
pub fn host_number(value: &Poly, around: &[Axis]) -> String {
    let number = |value: &Poly| host_number(value, around);
    let divisor = |value: &Poly| {
        value.constant().map_or_else(|| format!("(max 1 {})", number(value)), |it| it.max(1).to_string())
    };
    let factor = |symbol: &Symbol| match (symbol, symbol.compound()) {
        (Symbol::Size(argument), _) => format!("${argument}"),
        (Symbol::Axis(id), _) => {
            format!("#{}", around.iter().position(|axis| axis.id == *id).expect("the host counts it"))
        }
        (_, Some(Compound::Positive(value))) => format!("(max 0 {})", number(value)),
        (_, Some(Compound::Quotient(a, b))) => format!("(/ {} {})", number(a), divisor(b)),
        (_, Some(Compound::Remainder(a, b))) => format!("(% {} {})", number(a), divisor(b)),
        (_, Some(Compound::Product(a, b))) => format!("(* {} {})", number(a), number(b)),
        _ => unreachable!("what only the device knows is never planned"),
    };
    let term = |(symbols, by): (&[Symbol], i64)| apply("*", "1", symbols.iter().map(factor).chain([by.to_string()]));
    apply("+", "0", value.terms().map(term))
}
