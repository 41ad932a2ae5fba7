//! The libraries of variants that are built for measuring.
//!
//! A trial's variant has its case's sizes as constants, and only the tile shapes that they reach. A finalist also has a
//! copy for any sizes, and both are baked.

use tune_core::Purpose;

use super::code::{Code, emit};
use super::stages::SharedStages;
use super::variant::{self, is_case};
use super::{call, entry, panels};
use crate::LoopKernel;
use crate::ir::{Filled, Function, ParameterId, ParameterType, Returned};
use crate::prepared::PanelLayout;
use crate::scalar::Scalar;
use crate::schedule::Variant;
use crate::sizes::Sizes;

pub const ENTRY_PARAMETERS: &str = "arguments: *const ::tune_runtime::trial::Argument, keeps: bool";

/// A number, from the harness's argument `raw`.
pub fn number(raw: &str, ty: Scalar) -> String {
    match ty {
        Scalar::Bool => format!("{raw}.size != 0"),
        _ => format!("{raw}.{} as {}", if ty.is_float() { "float" } else { "size" }, ty.name()),
    }
}

/// Defines the entry check, and `enter`, which runs it on the harness's arguments.
pub fn entrance(code: &mut Code, function: &Function) {
    let unpack = |(position, parameter): (ParameterId, &crate::ir::Parameter)| {
        let raw = format!("(*arguments.add({position}))");
        match &parameter.ty {
            ParameterType::Number { ty, .. } => number(&raw, *ty) + ", ",
            ParameterType::Slice(_) => format!("{raw}.start, {raw}.size as usize, "),
        }
    };
    entry::check(code, function);
    code.lines(
        "#[inline(never)]\npub(crate) unsafe fn enter(arguments: *const rt::trial::Argument) -> Option<Context> {",
    );
    emit!(code, "check({})\n}}", function.parameters.entries().map(unpack).collect::<String>());
}

/// Statements that hand the returned `value` to the harness. `part` gives Rust for the address of each part's numbers.
pub fn keep_results(function: &Function, value: &str, part: impl Fn(usize, &Returned) -> String) -> String {
    let keep = |(number, result): (usize, &Returned)| {
        let (position, element) = (function.parameters.len() + number, function.arrays[result.array].element.name());
        let count = result.filled.map_or("usize::MAX".into(), |Filled { length, numbers, .. }| {
            format!(
                "::core::ptr::read_unaligned::<usize>(<*const u8>::cast({})) * {numbers}",
                part(length, &function.results[length])
            )
        });
        format!("(*arguments.add({position})).keep::<{element}>({}, {count});\n", part(number, result))
    };
    format!(
        "let value = {value};\nif keeps {{\n{}}}\n::core::hint::black_box(&value);",
        function.results.iter().enumerate().map(keep).collect::<String>()
    )
}

/// Statements that copy rows as a program would, and those that write them back.
fn copies(function: &Function) -> [String; 2] {
    let slice_of =
        |number: ParameterId| format!("((*given.add({number})).start, (*given.add({number})).size as usize)");
    let [mut before, after] = call::copies(function, slice_of);
    if !before.is_empty() {
        let count = function.parameters.len() + function.results.len();
        before =
            format!("let given = arguments;\n{before}let mut own = *given.cast::<[rt::trial::Argument; {count}]>();\n");
        let copied = function.parameters.ids().filter(|&number| function.parameters[number].is_copied());
        before.extend(copied.map(|number| format!("own[{number}].start = start{number};\n")));
        before += "let arguments = own.as_ptr();";
    }
    [before, after]
}

/// A library that exports `variant0`, `variant1` and so on, and lists them in `kernel::VARIANTS`. Each has a copy for
/// `case`, and for a final one for any sizes. Without a `case`, it has only the latter.
pub fn variants(
    kernel: &LoopKernel,
    variants: &[Variant<'_>],
    case: Option<&Sizes>,
    purpose: Purpose,
) -> Result<String, String> {
    let (function, mut code) = (&kernel.function, Code::default());
    code.lines("pub mod kernel {\nuse ::tune_runtime as rt;");
    entrance(&mut code, function);
    entry::form_checks(&mut code, function, variants.iter().map(|variant| variant.form));
    let ([before, after], mut shared) = (copies(function), SharedStages::default());
    for (number, each) in variants.iter().enumerate() {
        let mut call = "return false".to_owned();
        if purpose == Purpose::Final || case.is_none() {
            variant::module(&mut code, &mut shared, kernel, &format!("any{number}"), each, None)?;
            call = format!("any{number}::run(&context)");
        }
        if let Some(case) = case {
            variant::module(&mut code, &mut shared, kernel, &format!("case{number}"), each, Some(case))?;
            call =
                format!("if {} {{ case{number}::run(&context) }} else {{ {call} }}", is_case(&each.form.program, case));
        }
        emit!(code, "#[unsafe(no_mangle)]\nunsafe extern \"C\" fn variant{number}({ENTRY_PARAMETERS}) -> bool {{");
        code.lines(&before);
        emit!(
            code,
            "let Some(context) = enter(arguments).filter(|it| {}(it).is_some()) else {{ return false }};",
            entry::holds(each.form)
        );
        if kernel.is_prepared() {
            panels::for_trial(&mut code, function, &PanelLayout::of([each.clone()]));
        }
        let part = |number: usize, result: &Returned| match result.is_vector {
            true => format!("value.{number}.as_ptr().cast()"),
            false => format!("(&raw const value.{number}).cast()"),
        };
        emit!(code, "{}\n{after}true\n}}", keep_results(function, &call, part));
    }
    let names = String::from_iter((0..variants.len()).map(|number| format!("variant{number}, ")));
    emit!(code, "pub static VARIANTS: &[rt::trial::Entry] = &[{names}];\n}}");
    Ok(code.finish())
}
