//! The entry check: it proves every access in bounds and every assumption true, or returns `None`.

use std::collections::BTreeSet;

use super::code::{Code, emit};
use crate::expr::{Float, Op};
use crate::ir::{Condition, DerivedOp, Function, ParameterKind};
use crate::normalise::Program;

pub fn result_type(function: &Function) -> &'static str {
    function.result.map_or("()", |result| function.arrays[result].element.name())
}

/// `argument0: usize, argument1: &[f32], …`.
pub fn parameters(function: &Function) -> String {
    let parameters = function.parameters.iter().enumerate();
    parameters.map(|(number, parameter)| format!("argument{number}: {}, ", parameter.kind.rust_type())).collect()
}

/// The fields of `Context`, each with its type and its value.
fn fields(function: &Function) -> Vec<(String, String, String)> {
    let mut fields = Vec::new();
    for (number, parameter) in function.parameters.iter().enumerate() {
        let argument = format!("argument{number}");
        let size = |value: String| (format!("size{number}"), "isize".to_owned(), value);
        match parameter.kind {
            ParameterKind::Integer(_) => fields.push(size(format!("rt::entry::size({argument})?"))),
            ParameterKind::Float(float) => fields.push((format!("float{number}"), float.name().into(), argument)),
            ParameterKind::Slice { element, mutable } => {
                fields.push(size(format!("{argument}.len() as isize")));
                let array =
                    function.arrays.iter().position(|array| array.parameter == Some(number)).unwrap_or_default();
                let pointer = if mutable { "as_mut_ptr()" } else { "as_ptr().cast_mut()" };
                fields.push((
                    format!("array{array}"),
                    format!("*mut {}", element.name()),
                    format!("{argument}.{pointer}"),
                ));
            }
        }
    }
    for (number, derived) in function.derived.iter().enumerate() {
        let [left, right] =
            [&derived.left, &derived.right].map(|operand| format!("rt::entry::size({})?", operand.checked()));
        let value = match derived.op {
            DerivedOp::Quotient => format!("{left}.checked_div({right})?"),
            DerivedOp::Remainder => format!("{left}.checked_rem({right})?"),
            DerivedOp::Min => format!("{left}.min({right})"),
            DerivedOp::Max => format!("{left}.max({right})"),
        };
        fields.push((format!("derived{number}"), "isize".into(), value));
    }
    fields
}

pub fn context_pattern(function: &Function) -> String {
    let names: Vec<_> = fields(function).into_iter().map(|field| field.0).collect();
    format!("Context {{ {} }}", names.join(", "))
}

/// Defines `Context`, `Math` and `fn check(arguments) -> Option<Context>`.
pub fn check(code: &mut Code, function: &Function) {
    code.line("pub(crate) struct Math;");
    code.lines("#[derive(Clone, Copy)]\npub(crate) struct Context {");
    fields(function).iter().for_each(|(name, rust_type, _)| emit!(code, "{name}: {rust_type},"));
    emit!(code, "}}\n#[inline(always)]\nfn check({}) -> Option<Context> {{", parameters(function));
    fields(function).iter().for_each(|(name, _, value)| emit!(code, "let {name} = {value};"));
    for condition in &function.conditions {
        match condition {
            Condition::NotNegative(margin) => {
                let needed = -&margin.only(|symbols| margin.terms().any(|term| term.0 == symbols && term.1 < 0));
                emit!(code, "if {} < {} {{ return None; }}", (margin + &needed).checked(), needed.checked());
            }
            Condition::Fits(value) => emit!(code, "let _ = {};", value.checked()),
            Condition::Distinct(shape) => {
                let axes = shape
                    .iter()
                    .map(|(stride, extent)| format!("({} as i64, {} as i64), ", stride.checked(), extent.checked()));
                emit!(code, "if !rt::entry::distinct(&[{}]) {{ return None; }}", axes.collect::<String>());
            }
        }
    }
    emit!(code, "Some({})\n}}", context_pattern(function));
}

/// The methods of `module::Math`. They stand beside the body, so that each call means what it means there.
pub fn math(code: &mut Code, program: &Program, module: &str) {
    let exprs = &program.function.exprs;
    let mut methods = BTreeSet::<(&str, usize, Float)>::new();
    for stage in &program.stages {
        methods.extend(exprs.reachable(stage.roots()).into_iter().filter_map(|expr| match exprs[expr].op {
            Op::Call(name) => Some((name, exprs[expr].operands.len(), exprs[expr].float)),
            Op::MulAdd => Some(("mul_add", 3, exprs[expr].float)),
            Op::Sqrt => Some(("sqrt", 1, stage.float)),
            _ => None,
        }));
    }
    emit!(code, "impl {module}::Math {{");
    for (name, count, float) in methods {
        let (float, operands) = (float.name(), &["__x", "__y", "__z"][..count]);
        let parameters: String = operands.iter().map(|operand| format!("{operand}: {float}, ")).collect();
        emit!(
            code,
            "#[inline(always)]\nfn {name}_{float}({parameters}) -> {float} {{ __x.{name}({}) }}",
            operands[1..].join(", ")
        );
    }
    code.line("}");
}
