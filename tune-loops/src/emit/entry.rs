//! The entry check: it proves every access in bounds and every assumption true, or returns `None`.

use std::collections::BTreeSet;

use super::code::{Code, emit};
use super::inspection;
use crate::expr::Op;
use crate::ir::{Condition, Function, ParameterKind, Storage};
use crate::poly::Poly;
use crate::scalar::Scalar;
use crate::schedule::Form;

pub fn result_type(function: &Function) -> String {
    let part = |result: &crate::ir::Returned| match result.count {
        Some(_) => format!("rt::inputs::Vec<{}>, ", result.rust_type),
        None => format!("{}, ", result.rust_type),
    };
    format!("({})", function.results.iter().map(part).collect::<String>())
}

/// For the functions that take [`parameters`]. Unlike most lints, this one looks into macros.
pub const INLINE: &str = "#[inline(always)]\n#[allow(clippy::too_many_arguments)]";

/// What the entry check takes, by name and type: each number, and each slice as its length and its leaves' pointers.
pub fn inputs(function: &Function) -> Vec<(String, String)> {
    let mut inputs = Vec::new();
    for (number, parameter) in function.parameters.iter().enumerate() {
        match &parameter.kind {
            ParameterKind::Number { kind, .. } => inputs.push((format!("scalar{number}"), kind.name().to_owned())),
            ParameterKind::Slice(slice) => {
                inputs.push((format!("length{number}"), "usize".into()));
                let pointer = |array: usize| {
                    (format!("array{array}"), format!("*mut {}", function.arrays[array].element.stored()))
                };
                inputs.extend(slice.leaves.iter().map(|leaf| pointer(leaf.array)));
            }
        }
    }
    inputs
}

pub fn parameters(function: &Function) -> String {
    inputs(function).iter().map(|(name, rust_type)| format!("{name}: {rust_type}, ")).collect()
}

/// Each size with the Rust that gives it.
fn sizes(function: &Function) -> impl Iterator<Item = (String, String)> {
    let size = |(number, parameter): (usize, &crate::ir::Parameter)| {
        let value = match parameter.slice() {
            Some(_) => format!("length{number} as isize"),
            None => parameter.is_size().then(|| format!("rt::entry::size(scalar{number})?"))?,
        };
        Some((format!("size{number}"), value))
    };
    function.parameters.iter().enumerate().filter_map(size)
}

/// The fields of `Context`, with their types. Sizes that are only ever polynomials are not kept twice.
fn fields(function: &Function) -> Vec<(String, String)> {
    let is_needed =
        |(name, rust_type): &(String, String)| name.starts_with("array") || !["usize", "bool"].contains(&&**rust_type);
    let tables = function.arrays.iter().enumerate().filter(|(_, array)| matches!(array.storage, Storage::Table(_)));
    let tables = tables.map(|(number, array)| (format!("array{number}"), format!("*mut {}", array.element.stored())));
    inputs(function)
        .into_iter()
        .filter(is_needed)
        .chain(sizes(function).map(|(name, _)| (name, "isize".into())))
        .chain(tables)
        .collect()
}

/// Statements that give each field of `context` its own name.
pub fn bindings(function: &Function) -> String {
    let names: Vec<_> = fields(function).into_iter().map(|field| field.0).collect();
    // The compiler can see into a table only by its own name.
    let table = |(number, array): (usize, &crate::ir::Array)| {
        matches!(array.storage, Storage::Table(_))
            .then(|| format!("let array{number} = Context::TABLE{number}.as_ptr().cast_mut();\n"))
    };
    format!(
        "let Context {{ {} }} = *context;\n{}",
        names.join(", "),
        function.arrays.iter().enumerate().filter_map(table).collect::<String>()
    )
}

/// Rust for whether `margin` is negative. It leaves through `?` on overflow.
pub fn is_negative(margin: &Poly) -> String {
    let needed = -&Poly::collect(margin.terms().filter(|term| term.1 < 0).map(|(symbols, by)| (symbols.to_vec(), by)));
    format!("{} < {}", (margin + &needed).checked(), needed.checked())
}

fn conditions<'a>(code: &mut Code, all: impl Iterator<Item = &'a Condition>) {
    for condition in all {
        match condition {
            Condition::NotNegative(margin) => emit!(code, "if {} {{ return None; }}", is_negative(margin)),
            Condition::Provided(facts, margin) => {
                let facts: String = facts.iter().map(|fact| format!("!({}) && ", is_negative(fact))).collect();
                emit!(code, "if {facts}{} {{ return None; }}", is_negative(margin));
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
}

/// Defines `Context`, `Math` and `unsafe fn check(inputs) -> Option<Context>`.
pub fn check(code: &mut Code, function: &Function) {
    let fields = fields(function);
    code.lines("pub(crate) struct Math;\n#[derive(Clone, Copy)]\npub(crate) struct Context {");
    fields.iter().for_each(|(name, rust_type)| emit!(code, "{name}: {rust_type},"));
    code.lines("}\nimpl Context {");
    let mut tables = String::new();
    for (number, array) in function.arrays.iter().enumerate() {
        let Storage::Table(table) = &array.storage else { continue };
        let kind = if array.element == Scalar::Bool { Scalar::U8 } else { array.element };
        let values: Vec<_> = table.iter().map(|&bits| kind.literal(bits)).collect();
        emit!(code, "const TABLE{number}: &'static [{}] = &[{}];", kind.name(), values.join(", "));
        tables += &format!("let array{number} = Context::TABLE{number}.as_ptr().cast_mut();\n");
    }
    emit!(code, "}}\n{INLINE}\nunsafe fn check({}) -> Option<Context> {{\n{tables}", parameters(function));
    sizes(function).for_each(|(name, value)| emit!(code, "let {name} = {value};"));
    conditions(code, function.conditions.iter());
    emit!(code, "let context = Context {{ {} }};", fields.iter().map(|field| &*field.0).collect::<Vec<_>>().join(", "));
    inspection::call(code, function);
    code.lines("Some(context)\n}");
    if !function.inspection.is_empty() {
        inspection::define(code, function);
    }
}

/// Returns `None` if the body would check its arithmetic, unless the sizes prove that none of it overflows.
pub fn overflow_check(code: &mut Code, function: &Function) {
    code.line("if checks_overflow {");
    if function.may_overflow {
        code.line("return None;");
    } else {
        emit!(code, "let context = &context;\n{}", bindings(function));
        conditions(code, function.no_overflow.difference(&function.conditions));
    }
    code.line("}");
}

/// The name of the function that checks what a form assumes beyond the body itself.
pub fn holds(form: &Form) -> String {
    format!("holds_{}", form.program.name.replace('-', "_"))
}

/// Defines [`holds`] for each of `forms`, as `fn(&Context) -> Option<()>`.
pub fn form_checks<'a>(code: &mut Code, written: &Function, forms: impl Iterator<Item = &'a Form>) {
    let mut done = BTreeSet::new();
    for form in forms.filter(|form| done.insert(&form.program.name)) {
        let function = &form.program.function;
        emit!(code, "#[inline(always)]\nfn {}(context: &Context) -> Option<()> {{\n{}", holds(form), bindings(written));
        let nodes = function.exprs.reachable(form.program.stages.iter().flat_map(|stage| stage.roots()));
        if nodes.into_iter().any(|expr| function.exprs[expr].kind.is_pointer_sized() && function.exprs[expr].reads) {
            code.line("if size_of::<usize>() != 8 { return None; }");
        }
        conditions(code, function.conditions.difference(&written.conditions));
        code.lines("Some(())\n}");
    }
}

/// The methods of `module::Math`. They stand beside the body, so that each call means what it means there.
pub fn math(code: &mut Code, function: &Function, module: &str) {
    let mut methods = BTreeSet::<(&str, usize, Scalar)>::new();
    for node in function.exprs.all().iter().filter(|node| node.kind.is_float()) {
        match node.op {
            Op::Call(name) => methods.extend([(name, node.operands.len(), node.kind)]),
            Op::MulAdd => methods.extend([("mul_add", 3, node.kind)]),
            // Wide lanes take the root of a narrow float too.
            Op::Sqrt => methods.extend([node.kind, Scalar::F64].map(|kind| ("sqrt", 1, kind))),
            _ => {}
        }
    }
    emit!(code, "impl {module}::Math {{");
    for (name, count, float) in methods {
        let (float, operands) = (float.name(), &["__x", "__y", "__z"][..count]);
        let typed = |operand: &&str| {
            format!("{operand}: {}, ", if (name, *operand) == ("powi", "__y") { "i32" } else { float })
        };
        let parameters: String = operands.iter().map(typed).collect();
        emit!(
            code,
            "#[inline(always)]\nfn {name}_{float}({parameters}) -> {float} {{ __x.{name}({}) }}",
            operands[1..].join(", ")
        );
    }
    code.line("}");
}
