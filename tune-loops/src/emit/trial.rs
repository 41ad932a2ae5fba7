//! The libraries of variants that are built for measuring.

use tune_core::Purpose;

use super::code::{Code, emit};
use super::{entry, is_case, variant};
use crate::LoopKernel;
use crate::ir::{Function, ParameterKind};
use crate::scalar::Scalar;
use crate::schedule::Variant;
use crate::sizes::Sizes;

pub const ENTRY_PARAMETERS: &str = "arguments: *const rt::trial::Argument, keeps: bool";

/// A number, from the harness's argument `raw`.
pub fn number(raw: &str, kind: Scalar) -> String {
    match kind {
        Scalar::Bool => format!("{raw}.size != 0"),
        _ => format!("{raw}.{} as {}", if kind.is_float() { "float" } else { "size" }, kind.name()),
    }
}

/// Defines the entry check, and `enter`, which runs it on the harness's arguments.
pub fn entrance(code: &mut Code, function: &Function) {
    let unpack = |(position, parameter): (usize, &crate::ir::Parameter)| {
        let raw = format!("(*arguments.add({position}))");
        match &parameter.kind {
            ParameterKind::Number { kind, .. } => number(&raw, *kind) + ", ",
            ParameterKind::Slice(slice) => {
                let leaves = (0..slice.leaves.len()).map(|leaf| format!("{raw}.leaf({leaf}), "));
                format!("{raw}.size as usize, {}", leaves.collect::<String>())
            }
        }
    };
    entry::check(code, function);
    code.lines(
        "#[inline(never)]\npub(crate) unsafe fn enter(arguments: *const rt::trial::Argument) -> Option<Context> {",
    );
    emit!(code, "check({})\n}}", function.parameters.iter().enumerate().map(unpack).collect::<String>());
}

/// Statements that hand the returned `value` to the harness. `part` gives the path to each part of it.
pub fn keep_results(function: &Function, value: &str, part: impl Fn(usize) -> String) -> String {
    let keep = |(number, result): (usize, &crate::ir::Returned)| {
        let whole = if result.count.is_some() { "[..]" } else { "" };
        let (position, element) = (function.parameters.len() + number, function.arrays[result.array].element.name());
        format!("(*arguments.add({position})).keep::<{element}, _>(&value{}{whole});\n", part(number))
    };
    format!(
        "let value = {value};\nif keeps {{\n{}}}\ncore::hint::black_box(&value);",
        function.results.iter().enumerate().map(keep).collect::<String>()
    )
}

/// A library that exports `variant0`, `variant1` and so on. Each has a copy for `case`, and for a final one for any sizes.
pub fn variants(
    kernel: &LoopKernel,
    variants: &[Variant<'_>],
    case: Option<&Sizes>,
    purpose: Purpose,
) -> Result<String, String> {
    let (function, mut code) = (&kernel.function, Code::default());
    code.lines("mod kernel {\nuse ::tune_runtime as rt;");
    entrance(&mut code, function);
    entry::form_checks(&mut code, function, variants.iter().map(|variant| variant.form));
    for (number, each) in variants.iter().enumerate() {
        let mut call = "return false".to_owned();
        if purpose == Purpose::Final {
            variant(&mut code, kernel, &format!("any{number}"), each, None)?;
            call = format!("any{number}::run(&context)");
        }
        if let Some(case) = case {
            variant(&mut code, kernel, &format!("case{number}"), each, Some(case))?;
            call =
                format!("if {} {{ case{number}::run(&context) }} else {{ {call} }}", is_case(&each.form.program, case));
        }
        emit!(code, "#[unsafe(no_mangle)]\nunsafe extern \"C\" fn variant{number}({ENTRY_PARAMETERS}) -> bool {{");
        emit!(
            code,
            "let Some(context) = enter(arguments).filter(|it| {}(it).is_some()) else {{ return false }};",
            entry::holds(each.form)
        );
        emit!(code, "{}\ntrue\n}}", keep_results(function, &call, |part| format!(".{part}")));
    }
    code.line("}");
    entry::math(&mut code, function, "kernel");
    Ok(code.finish())
}
