//! The items that call a kernel as it is written, and evaluate its cases' expressions. See `tune_runtime::trial`.
//!
//! It may stand among the user's own items, so every name that it defines starts with two underscores.

mod arguments;
mod inputs;
mod recorded;

use self::inputs::RT;
use super::code::{Code, emit};
use super::{call, trial};
use crate::LoopKernel;
use crate::ir::{Holder, Hop, Parameter, ParameterType, Returned};
use crate::normalise::Exactness;

struct Harness<'a> {
    kernel: &'a LoopKernel,
    /// The positions in the signature of the arguments that only a case can make.
    opaque: Vec<usize>,
}

/// Items that export `serve`.
pub fn harness(kernel: &LoopKernel) -> String {
    let (function, attribute) = (&kernel.function, &kernel.syntax.attribute);
    let is_opaque =
        |&position: &usize| !function.parameters.iter().any(|it| it.is_argument() && it.source.argument == position);
    let harness = Harness { kernel, opaque: (0..kernel.inputs()).filter(is_opaque).collect() };

    let mut code = Code::default();
    code.lines("mod __entry {\nuse ::tune_runtime as rt;");
    trial::entrance(&mut code, function);
    if kernel.region().is_some() {
        let inputs = function.parameters.iter().map(|it| match (call::read(function, it), it.slice()) {
            (value, Some(_)) => format!("{value}.0, {value}.1, "),
            (value, None) => value + ", ",
        });
        let check = if function.parameters.iter().any(Parameter::is_copied) { "fits" } else { "check" };
        code.line("pub(crate) unsafe fn serves(__address0: *mut u8) -> Option<()> {");
        emit!(code, "{check}({}).map(drop)\n}}", String::from_iter(inputs));
    }
    code.line("}");
    let parameters = trial::ENTRY_PARAMETERS;
    emit!(code, "unsafe extern \"C\" fn __accepts({parameters}) -> bool {{ __entry::enter(arguments).is_some() }}");
    emit!(code, "static __KERNEL: {RT}::trial::Kernel = {RT}::trial::Kernel {{\narguments: &[\n{}],", harness.kinds());
    emit!(code, "seen: &[{}],", harness.seen());
    let must_stay = kernel.region().is_some() || function.parameters.iter().any(Parameter::is_copied);
    emit!(
        code,
        "given: __given,\nmust_stay: {must_stay},\noriginal: __original,\naccepts: __accepts,\n{}",
        inputs::fields(kernel)
    );
    emit!(code, "is_prepared: {},", kernel.is_prepared());
    emit!(
        code,
        "exact: {},\nrelaxed: {},\ncold: {},\ntolerance: {:?},\n}};",
        kernel.exactness == Exactness::Exact,
        attribute.relaxed,
        attribute.cold,
        attribute.tolerance
    );
    code.line("#[unsafe(no_mangle)]");
    emit!(
        code,
        "unsafe extern \"C\" fn serve(text: *const u8, length: &mut usize, entry: ::core::option::Option<{RT}::trial::Entry>) -> *const u8 {{"
    );
    emit!(code, "{RT}::trial::serve(&__KERNEL, text, length, entry)\n}}");
    // The user's own tokens are added whole: a string among them may span lines or end in a brace.
    let original = format!("unsafe extern \"C\" fn __original({parameters}) -> bool {{\n{}\ntrue\n}}", harness.call());
    format!("{}{original}\n{}", code.finish(), harness.given())
}

impl Harness<'_> {
    /// Statements that bind `__address{position}` to an argument made of the harness's.
    fn argument(&self, position: usize) -> String {
        let function = &self.kernel.function;
        let Some(number) = function.parameters.find(|it| it.is_argument() && it.source.argument == position) else {
            let own = self.opaque.iter().take_while(|&&known| known < position).count();
            return format!(
                "let __address{position} = (*arguments.add({})).start;\n",
                function.parameters.len() + function.results.len() + own
            );
        };
        let (parameter, raw) = (&function.parameters[number], format!("(*arguments.add({number}))"));
        let hold = |value: String| {
            format!("let mut held = {value};\nlet __address{position} = (&raw mut held).cast::<u8>();\n")
        };
        let own = match &parameter.ty {
            ParameterType::Number { ty, .. } => hold(trial::number(&raw, *ty)),
            ParameterType::Slice(slice) => match slice.holder {
                Holder::Slice { pointer, .. } => hold(format!("{raw}.header({pointer})")),
                _ => format!("let __address{position} = {raw}.start;\n"),
            },
        };
        if parameter.source.route == [Hop::Follow] { own + &hold(format!("__address{position}")) } else { own }
    }

    /// Statements that call the kernel with the harness's arguments.
    fn call(&self) -> String {
        let (function, instance) = (&self.kernel.function, &self.kernel.instance);
        let arguments: String = (0..self.kernel.inputs()).map(|position| self.argument(position)).collect();
        let start = if self.kernel.region().is_some() { "value" } else { "(&raw const value).cast::<u8>()" };
        let part = |_, result: &Returned| {
            let at = format!("{start}.add({})", result.offset);
            if result.is_vector { format!("{at}.cast::<*const u8>().read()") } else { at }
        };
        let call = match self.kernel.region() {
            Some(_) => {
                let keep = trial::keep_results(function, "value", part);
                format!("(*__address0.cast::<{RT}::trial::Reached>()).call(&|value| {{\n{keep}\n}});")
            }
            None => {
                let keep = trial::keep_results(function, &instance.call().to_string(), part);
                format!("{}\n{keep}", instance.typed_pointers())
            }
        };
        // Only a call that generated code would serve is known to return such a value.
        let has_results = !function.results.is_empty();
        format!("let keeps = keeps && {has_results} && __entry::enter(arguments).is_some();\n{arguments}{call}")
    }
}
