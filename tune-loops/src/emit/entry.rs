//! The entry check: it proves every access in bounds and every assumption true, or returns `None`.

use std::collections::BTreeSet;

use super::code::{Code, emit};
use super::context::{bindings, fields, inputs, is_negative, sizes, tables};
use super::inspection;
use crate::expr::Op;
use crate::ir::{Condition, Function, Parameter, Returned, Storage};
use crate::scalar::Scalar;
use crate::schedule::Form;

/// The type in which generated code holds one part of its result.
pub fn part_type(function: &Function, result: &Returned) -> String {
    let array = &function.arrays[result.array];
    match (&array.storage, array.element.name()) {
        (_, element) if result.is_vector => format!("rt::inputs::Vec<{element}>"),
        (Storage::Variable, element) => element.to_owned(),
        (_, element) => format!("[{element}; {}]", array.length),
    }
}

pub fn result_type(function: &Function) -> String {
    format!("({})", function.results.iter().map(|result| part_type(function, result) + ", ").collect::<String>())
}

/// For the functions that take [`parameters`]. Unlike most lints, this one looks into macros.
pub const INLINE: &str = "#[inline(always)]\n#[allow(clippy::too_many_arguments)]";

pub fn parameters(function: &Function) -> String {
    inputs(function).iter().map(|(name, rust_type)| format!("{name}: {rust_type}, ")).collect()
}

/// References never overlap what is written through others. But a raw pointer may, and two indices may pick one row.
fn overlap_tests(code: &mut Code, function: &Function) {
    let slices: Vec<_> =
        function.parameters.entries().filter_map(|(number, it)| Some((number, it.slice()?, it.may_alias()))).collect();
    for (at, (a, first, may_alias)) in slices.iter().enumerate() {
        for (b, second, _) in
            slices[..at].iter().filter(|other| (*may_alias || other.2) && (first.is_written || other.1.is_written))
        {
            emit!(
                code,
                "if rt::entry::overlap((start{a}, size{a}, {}), (start{b}, size{b}, {})) {{ return None; }}",
                first.bytes,
                second.bytes
            );
        }
    }
}

pub fn conditions<'a>(code: &mut Code, all: impl Iterator<Item = &'a Condition>) {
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
    for number in tables(function) {
        let array = &function.arrays[number];
        let Storage::Table(table) = &array.storage else { continue };
        let ty = if array.element == Scalar::Bool { Scalar::U8 } else { array.element };
        let values: Vec<_> = table.iter().map(|&bits| ty.literal(bits)).collect();
        emit!(code, "const TABLE{number}: &'static [{}] = &[{}];", ty.name(), values.join(", "));
    }
    emit!(code, "}}\n{INLINE}\nunsafe fn check({}) -> Option<Context> {{", parameters(function));
    sizes(function).into_iter().for_each(|(name, value)| emit!(code, "let {name} = {value};"));
    conditions(code, function.conditions.iter());
    overlap_tests(code, function);
    emit!(code, "let context = Context {{ {} }};", fields.iter().map(|field| &*field.0).collect::<Vec<_>>().join(", "));
    inspection::call(code, function);
    code.lines("Some(context)\n}");
    fits(code, function);
    math(code, function);
    if !function.inspection.is_empty() {
        inspection::define(code, function);
    }
}

/// Defines `fits`, if the function copies rows. They are copied only once the sizes are known to suit.
pub fn fits(code: &mut Code, function: &Function) {
    if function.parameters.iter().any(Parameter::is_copied) {
        emit!(code, "{INLINE}\npub(crate) unsafe fn fits({}) -> Option<()> {{", parameters(function));
        sizes(function).into_iter().for_each(|(name, value)| emit!(code, "let {name} = {value};"));
        conditions(code, function.conditions.iter());
        code.lines("Some(())\n}");
    }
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
        conditions(code, function.conditions.difference(&written.conditions));
        code.lines("Some(())\n}");
    }
}

/// The methods of `Math`.
fn math(code: &mut Code, function: &Function) {
    let mut methods = BTreeSet::<(&str, usize, Scalar)>::new();
    for node in function.live_nodes().into_iter().filter(|node| node.ty.is_float()) {
        match node.op {
            Op::Call("erf") => {}
            Op::Call(name) => methods.extend([(name, node.operands.len(), node.ty)]),
            Op::MulAdd => methods.extend([("mul_add", 3, node.ty)]),
            // Wide lanes take the root of a narrow float too.
            Op::Sqrt => methods.extend([node.ty, Scalar::F64].map(|ty| ("sqrt", 1, ty))),
            _ => {}
        }
    }
    code.line("impl Math {");
    for (name, count, float) in methods {
        let (float, operands) = (float.name(), &["__x", "__y", "__z"][..count]);
        let typed = |operand: &&str| {
            format!("{operand}: {}, ", if (name, *operand) == ("powi", "__y") { "i32" } else { float })
        };
        let parameters: String = operands.iter().map(typed).collect();
        emit!(
            code,
            "#[inline(always)]\nfn {name}_{float}({parameters}) -> {float} {{ __x.{}({}) }}",
            crate::simplify::method_of(name),
            operands[1..].join(", ")
        );
    }
    code.line("}");
}
