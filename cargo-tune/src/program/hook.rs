//! The text of a kernel's hook, which the macro puts in front of its body.

use syn::FnArg;
use tune_driver::PlannedKernel;
use tune_loops::LoopKernel;
use tune_syntax::Container;
use tune_syntax::knobs::generics::all_names;
use tune_syntax::loops::{argument_ident, argument_name, argument_type};

const MODULES: [(&str, &str); 6] = [
    ("argument", include_str!("recorder/argument.rs")),
    ("layout", include_str!("recorder/layout.rs")),
    ("mapping", include_str!("recorder/mapping.rs")),
    ("probe", include_str!("recorder/probe.rs")),
    ("site", include_str!("recorder/site.rs")),
    ("table", include_str!("recorder/table.rs")),
];
const ARGUMENT: &str = "__autotune_recorder::Argument";

/// Why `kernel` can have none, if so.
pub fn obstacle(kernel: &PlannedKernel) -> Option<&'static str> {
    let signature = &kernel.kernel.syntax().function.sig;
    match signature.constness.is_some() || signature.asyncness.is_some() {
        true => Some("it is `const` or `async`"),
        false => kernel.is_for_gpu().then_some("it runs on a GPU"),
    }
}

/// The lifted instances and regions of a loop kernel.
pub fn lifted(kernel: &PlannedKernel) -> &[LoopKernel] {
    kernel.kernel.loops().and_then(|loops| loops.instances()).map_or(&[], |instances| &instances.all)
}

/// The lifted body, if it stands for every call and the harness can build its arguments.
pub fn only_body(kernel: &PlannedKernel) -> Option<&LoopKernel> {
    let is_generic = !all_names(kernel.kernel.syntax(), &kernel.home).is_empty();
    lifted(kernel).first().filter(|body| body.can_be_forged() && !is_generic)
}

/// `file` is where the calls are counted.
pub fn text(kernel: &PlannedKernel, file: &str) -> String {
    let inline = |text: String, (name, body): (&str, &str)| {
        text.replace(&format!("mod {name};"), &format!("mod {name} {{\n{body}}}"))
    };
    let recorder = MODULES.into_iter().fold(include_str!("recorder/mod.rs").to_owned(), inline);
    let site = format!("static __AUTOTUNE_SITE: __autotune_recorder::Site = __autotune_recorder::Site::new({file:?});");
    let generic = |(name, is_constant): (String, bool)| match is_constant {
        true => format!("__autotune_arguments.add({ARGUMENT}::constant({name:?}, {name}));"),
        false => format!("__autotune_arguments.add({ARGUMENT}::generic::<{name}>({name:?}));"),
    };
    let generics = all_names(kernel.kernel.syntax(), &kernel.home);
    let observed = lifted(kernel).iter().map(|body| body.function.parameters.len()).max().unwrap_or(0);
    let room = generics.len() + kernel.kernel.syntax().function.sig.inputs.len() + observed;
    let list = format!("let mut __autotune_arguments = __autotune_recorder::Arguments::<{room}>::new();");
    let generics: String = generics.into_iter().map(generic).collect();
    let inputs = kernel.kernel.syntax().function.sig.inputs.iter();
    let arguments: String =
        inputs.map(|input| format!("{{ {} }}\n", show(input, kernel).unwrap_or_default())).collect();
    format!("{{\nmod __autotune_recorder {{\n{recorder}}}\n{site}\n{list}\n{generics}\n}}\n{arguments}")
}

/// The statement that shows the recorder one argument.
fn show(input: &FnArg, kernel: &PlannedKernel) -> Option<String> {
    if matches!(input, FnArg::Typed(typed) if typed.attrs.iter().any(|attribute| attribute.path().is_ident("cfg"))) {
        return None;
    }
    let (variable, name) = (argument_ident(input)?, argument_name(input));
    let is_size = only_body(kernel).is_none_or(|body| {
        body.function.parameters.find(|parameter| parameter.name() == name).is_some_and(|it| body.tells_cases_apart(it))
    });
    let (constructor, value) = match Container::of(&argument_type(input)) {
        Some(Container::Text) => ("slice", format!("{variable}.as_bytes()")),
        Some(_) => ("slice", format!("&{variable}[..]")),
        None => ("value", format!("&{variable}")),
    };
    Some(format!("__autotune_arguments.add({ARGUMENT}::{constructor}({name:?}, {value}, {is_size}));"))
}
