//! The code that tells a program, or the harness, how to lay prepared slices out.

use super::code::{Code, emit};
use super::{call, context, cpu, entry};
use crate::ir::{Function, ParameterId};
use crate::prepared::PanelLayout;
use crate::schedule::Matrix;
use crate::{Branch, LoopKernel};

/// Returns `None` unless the layout's conditions hold, and gives Rust for an array of each slice's number and panels.
fn panels(code: &mut Code, layout: &PanelLayout, number: impl Fn(ParameterId) -> usize) -> String {
    entry::conditions(code, layout.conditions.iter());
    let pair = |(Matrix { parameter, rows, row_bytes, is_transposed, parts }, width): &(Matrix, i64)| {
        let sizes =
            format!("width: {width}, rows: {} as usize, row_bytes: {} as usize", rows.checked(), row_bytes.checked());
        format!(
            "({}, rt::panels::Panels {{ {sizes}, is_transposed: {is_transposed}, parts: &{parts:?} }}), ",
            number(*parameter)
        )
    };
    format!("[{}]", String::from_iter(layout.matrices.iter().map(pair)))
}

/// Defines `panels`, which takes a slice's position in the signature and the address of each prepared argument.
pub fn for_program(code: &mut Code, kernel: &LoopKernel, branches: &[Branch]) {
    let (function, Some(prepare)) = (&kernel.function, &kernel.syntax.attribute.prepare) else { return };
    let addresses = String::from_iter(prepare.arguments.iter().map(|(at, _)| format!(", __address{at}: *mut u8")));
    emit!(
        code,
        "{}\npub(super) unsafe fn panels(position: usize{addresses}) -> Option<rt::panels::Panels<'static>> {{",
        entry::INLINE
    );
    for (number, parameter) in
        function.parameters.entries().filter(|(_, it)| it.is_argument() && prepare.has(it.source.argument))
    {
        let length = if parameter.slice().is_some() { ".1" } else { "" };
        if parameter.is_size() || parameter.slice().is_some() {
            emit!(
                code,
                "let size{number} = rt::entry::size(unsafe {{ {}{length} }})?;",
                call::read(function, parameter)
            );
        }
    }
    code.line("let cpu = rt::cpu::Cpu::current();");
    for branch in branches {
        emit!(code, "if {} {{", cpu::is_cpu(branch));
        let all = panels(code, &kernel.panel_layout(branch.configs()), |it| function.parameters[it].source.argument);
        emit!(code, "return rt::panels::of_argument(position, &{all});\n}}");
    }
    code.lines("None\n}");
}

/// Statements of a trial's entry, after `context`, that answer the harness if it only asks for the layout.
pub fn for_trial(code: &mut Code, function: &Function, layout: &PanelLayout) {
    let ty = format!("[(usize, rt::panels::Panels<'static>); {}]", layout.matrices.len());
    emit!(code, "let panels = |context: &Context| -> Option<{ty}> {{\n{}", context::bindings(function));
    let all = panels(code, layout, |parameter| parameter.0);
    emit!(code, "Some({all})\n}};\nlet Some(panels) = panels(&context) else {{ return false }};");
    code.line("if rt::trial::Argument::are_asked(arguments, &panels) { return true; }");
}
