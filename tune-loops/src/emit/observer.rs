//! The module that shows `cargo tune record` the numbers and slices which a kernel reads from inside its arguments.

use tune_syntax::loops::{Instance, argument_type};
use tune_syntax::{Container, RUNTIME};

use super::code::{Code, emit};
use super::{call, context, entry};
use crate::LoopKernel;
use crate::ir::{Parameter, ParameterType};

impl LoopKernel {
    /// Whether the signature alone shows `parameter`.
    fn is_evident(&self, parameter: &Parameter) -> bool {
        let written = argument_type(&self.syntax.function.sig.inputs[parameter.source.argument]);
        let is_number = parameter.slice().is_none() && parameter.source.route.is_empty();
        parameter.is_argument() && (is_number || Container::of(&written).is_some())
    }

    /// The item that defines `observe`, unless the signature shows all or the harness could not make such arguments.
    ///
    /// That calls `see` with each parameter's name, type, value or length, start, bytes to an element, and whether it
    /// tells cases apart.
    pub fn observer(&self) -> Option<String> {
        let (function, mut code) = (&self.function, Code::default());
        if !self.can_be_forged() || function.parameters.iter().all(|parameter| self.is_evident(parameter)) {
            return None;
        }
        emit!(code, "mod {} {{\nuse {RUNTIME} as rt;", Instance::observer(self.instance.number));
        // Only a call that passes the entry check is known to reach so far from a raw pointer.
        let has_pointers = function.parameters.iter().any(|parameter| parameter.raw_ends().is_some());
        if has_pointers {
            entry::check(&mut code, function);
        }
        let addresses: String = (0..self.inputs()).map(|position| format!("__address{position}: *mut u8, ")).collect();
        let see = "impl FnMut(&'static str, &'static str, u64, *const u8, usize, bool)";
        emit!(code, "{}\npub(super) unsafe fn observe({addresses}mut see: {see}) {{ unsafe {{", entry::INLINE);
        for (number, parameter) in function.parameters.entries() {
            let names =
                parameter.slice().map_or(format!("scalar{number}"), |_| format!("(start{number}, length{number})"));
            emit!(code, "let {names} = {};", call::read(function, parameter));
        }
        if has_pointers {
            emit!(
                code,
                "let context = check({});",
                String::from_iter(context::inputs(function).iter().map(|it| it.0.clone() + ", "))
            );
        }
        for (number, parameter) in function.parameters.entries().filter(|(_, it)| !self.is_evident(it)) {
            let null = "::core::ptr::null(), 0";
            let (ty, rest) = match &parameter.ty {
                ParameterType::Number { ty, .. } if ty.is_float() => {
                    (ty.name(), format!("(scalar{number} as f64).to_bits(), {null}"))
                }
                ParameterType::Number { ty, .. } => (ty.name(), format!("scalar{number} as u64, {null}")),
                ParameterType::Slice(slice) if parameter.raw_ends().is_some() => {
                    ("", format!("context.map_or(0, |it| it.size{number} as u64), start{number}, {}", slice.bytes))
                }
                ParameterType::Slice(slice) => ("", format!("length{number} as u64, start{number}, {}", slice.bytes)),
            };
            emit!(code, "see({:?}, {ty:?}, {rest}, {});", parameter.name(), self.tells_cases_apart(number));
        }
        code.line("} } }");
        Some(code.finish())
    }
}
