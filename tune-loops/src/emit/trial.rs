//! The libraries that are built for measuring: a kernel's harness, and batches of its variants.

use quote::ToTokens;
use tune_core::Purpose;

use super::code::{Code, emit};
use super::{entry, is_case, variant};
use crate::LoopKernel;
use crate::expr::{Float, Op};
use crate::ir::{Function, ParameterKind};
use crate::normalise::Combine;
use crate::schedule::Variant;
use crate::sizes::Sizes;

const ENTRY_PARAMETERS: &str = "arguments: *const rt::trial::Argument, result: &mut f64";

/// The kernel's arguments, read from the harness's list.
fn unpacked(function: &Function) -> String {
    let argument = |(number, parameter): (usize, &crate::ir::Parameter)| {
        let raw = format!("(*arguments.add({number}))");
        match parameter.kind {
            ParameterKind::Integer(name) => format!("{raw}.size as {name}, "),
            ParameterKind::Float(float) => format!("{raw}.float as {}, ", float.name()),
            ParameterKind::Slice { mutable, .. } => {
                format!(
                    "std::slice::from_raw_parts{}({raw}.start.cast(), {raw}.size as usize), ",
                    if mutable { "_mut" } else { "" }
                )
            }
        }
    };
    function.parameters.iter().enumerate().map(argument).collect()
}

fn keep_result(function: &Function, call: &str) -> String {
    if function.result.is_some() { format!("*result = {call} as f64;") } else { format!("{call};") }
}

/// A library that exports `variant0`, `variant1` and so on.
pub fn variants(kernel: &LoopKernel, variants: &[Variant], case: &Sizes, purpose: Purpose) -> Result<String, String> {
    let (function, mut code) = (&kernel.program.function, Code::default());
    code.lines("mod kernel {\nuse ::tune_runtime as rt;");
    entry::check(&mut code, function);
    emit!(code, "#[inline(never)]\nunsafe fn enter(arguments: *const rt::trial::Argument) -> Option<Context> {{");
    emit!(code, "check({})\n}}", unpacked(function));
    for (number, each) in variants.iter().enumerate() {
        variant(&mut code, kernel, &format!("case{number}"), each, Some(case))?;
        let mut otherwise = "return false".to_owned();
        if purpose == Purpose::Final {
            variant(&mut code, kernel, &format!("any{number}"), each, None)?;
            otherwise = format!("any{number}::run(&context)");
        }
        let call =
            format!("(if {} {{ case{number}::run(&context) }} else {{ {otherwise} }})", is_case(&kernel.program, case));
        emit!(code, "#[unsafe(no_mangle)]\nunsafe extern \"C\" fn variant{number}({ENTRY_PARAMETERS}) -> bool {{");
        code.line("let Some(context) = enter(arguments) else { return false };");
        emit!(code, "{}\ntrue\n}}", keep_result(function, &call));
    }
    code.line("}");
    entry::math(&mut code, &kernel.program, "kernel");
    Ok(code.finish())
}

/// A library that exports `serve`, with the body as written and the cases' expressions.
pub fn harness(kernel: &LoopKernel) -> String {
    let (function, attribute) = (&kernel.program.function, &kernel.syntax.attribute);
    let mut original = kernel.syntax.function.clone();
    original.attrs.clear();
    original.vis = syn::Visibility::Inherited;
    original.sig.ident = syn::parse_quote!(as_written);
    kernel.confirm_types(&mut original.block, &syn::parse_quote!(rt));

    let mut code = Code::default();
    code.lines("use ::tune_runtime as rt;\nuse rt::trial::{Fill, Given, Kind};\nuse std::{f32, f64};");
    code.lines("mod autotune { pub use ::tune_runtime::inputs::random; }\nuse autotune::random;");
    code.lines("#[global_allocator]\nstatic ALLOCATOR: rt::trial::Capped = rt::trial::Capped;");
    emit!(code, "unsafe extern \"C\" fn original({ENTRY_PARAMETERS}) -> bool {{");
    emit!(code, "{}\ntrue\n}}", keep_result(function, &format!("as_written({})", unpacked(function))));
    emit!(code, "static KERNEL: rt::trial::Kernel = rt::trial::Kernel {{\narguments: &[{}],", kinds(kernel));
    emit!(code, "given,\noriginal,\n{}", inputs(kernel));
    emit!(code, "exact: {},\ncold: {},\ntolerance: {:?},\n}};", attribute.exact, attribute.cold, attribute.tolerance);
    code.line("#[unsafe(no_mangle)]");
    code.line("unsafe extern \"C\" fn serve(text: *const u8, length: &mut usize, entry: Option<rt::trial::Entry>) -> *const u8 {");
    code.lines("rt::trial::serve(&KERNEL, text, length, entry)\n}");
    // The user's own tokens are added whole: a string among them may span lines or end in a brace.
    format!("{}#[inline(never)] {}\n{}", code.finish(), original.into_token_stream(), given(kernel))
}

fn kinds(kernel: &LoopKernel) -> String {
    let (function, stages) = (&kernel.program.function, &kernel.program.stages);
    let loads: Vec<_> = stages.iter().flat_map(|stage| function.exprs.loads(stage.roots())).collect();
    let kind = |(number, parameter): (usize, &crate::ir::Parameter)| match parameter.kind {
        ParameterKind::Integer(_) => "Kind::Integer, ".to_owned(),
        ParameterKind::Float(_) => "Kind::Float, ".to_owned(),
        ParameterKind::Slice { element, mutable } => {
            let read = loads.iter().any(|load| function.arrays[load.array].parameter == Some(number));
            format!("Kind::Slice {{ wide: {}, read: {read}, written: {mutable} }}, ", element == Float::F64)
        }
    };
    function.parameters.iter().enumerate().map(kind).collect()
}

/// The fields that say which inputs make a wrong result show.
fn inputs(kernel: &LoopKernel) -> String {
    let (exprs, stages) = (&kernel.program.function.exprs, &kernel.program.stages);
    let nodes: Vec<_> =
        exprs.reachable(stages.iter().flat_map(|stage| stage.roots())).into_iter().map(|expr| &exprs[expr]).collect();
    let has_fold = |combine| stages.iter().flat_map(|stage| &stage.folds).any(|fold| fold.combine == Some(combine));
    let fill = if has_fold(Combine::Product) {
        "Units"
    } else if has_fold(Combine::Sum) && !kernel.syntax.attribute.exact {
        "Quarters"
    } else {
        "Fine"
    };
    let positive =
        nodes.iter().any(|node| matches!(node.op, Op::Sqrt | Op::Call("ln" | "ln_1p" | "log2" | "log10" | "powf")));
    let narrow = nodes.iter().any(|node| node.float == Float::F32 && !matches!(node.op, Op::Constant(_)));
    format!("fill: Fill::{fill},\npositive: {positive},\nnarrow: {narrow},")
}

fn given(kernel: &LoopKernel) -> String {
    let mut arms = String::new();
    for (number, case) in kernel.syntax.attribute.cases.iter().enumerate() {
        let value = |parameter: &crate::ir::Parameter| {
            let Some(argument) = case.argument(&parameter.name) else { return "Given::Nothing, ".to_owned() };
            let value = argument.value.to_token_stream();
            match parameter.kind {
                ParameterKind::Integer(name) => {
                    format!("Given::Integer(std::convert::identity::<{name}>({value}) as i64), ")
                }
                ParameterKind::Float(float) => {
                    format!("Given::Float(std::convert::identity::<{}>({value}) as f64), ", float.name())
                }
                ParameterKind::Slice { element: Float::F32, .. } => format!("Given::Narrow({value}), "),
                ParameterKind::Slice { element: Float::F64, .. } => format!("Given::Wide({value}), "),
            }
        };
        arms += &format!(
            "{number} => vec![{}],\n",
            kernel.program.function.parameters.iter().map(value).collect::<String>()
        );
    }
    format!("fn given(__case: usize) -> Vec<Given> {{ match __case {{\n{arms}_ => unreachable!() }} }}\n")
}
