//! The library with a kernel's body as written and its cases' expressions. See `tune_runtime::trial`.
//!
//! It may stand among the user's own items, so every name that it defines starts with two underscores.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::visit_mut::VisitMut;
use syn::{FnArg, GenericParam, Type};
use tune_syntax::{Meaning, Surroundings, substitute};

use super::call::{confirm_types, leaf_pointer, place, raw_slice};
use super::code::{Code, emit};
use super::{entry, trial};
use crate::LoopKernel;
use crate::cases::Elided;
use crate::expr::Op;
use crate::ir::{Holder, Parameter, ParameterKind, Slice};
use crate::lower::{argument_name, generic_names};
use crate::normalise::{Combine, Exactness};
use crate::scalar::Scalar;

const RT: &str = "::tune_runtime";

/// What the harness needs around it, apart from the crate. It compiles only if the items were all in one module.
pub fn apart(surroundings: &Surroundings) -> String {
    let mut text = format!("#[global_allocator] static __ALLOCATOR: {RT}::trial::Capped = {RT}::trial::Capped;\n");
    text += "use __prelude::*;\nmod __prelude { pub use ::tune_runtime::inputs::random; pub use std::{f32, f64}; }\n";
    // A trait is there without its members, so those of its `impl`s would not compile, and the crate is used instead.
    for definition in &surroundings.definitions {
        text += &match &definition.home {
            Some(home) => {
                format!("{} {{ {} }}\n", home.trim_end().trim_end_matches(['{', '}', ' ']), definition.source)
            }
            None => format!("{}\n", definition.source),
        };
    }
    for (name, meanings) in surroundings
        .scopes
        .iter()
        .flatten()
        .filter(|(name, _)| !name.contains("::") && !["std", "core"].contains(&name.as_str()))
    {
        if let [Meaning::Standard(path)] = &meanings[..] {
            text += &format!("use {path} as {name};\n");
        }
    }
    text
}

struct Harness<'a> {
    kernel: &'a LoopKernel,
    home: Option<syn::ItemImpl>,
    /// The positions in the signature of the structs, which a case makes whole.
    opaque: Vec<usize>,
}

/// A library that exports `serve`.
pub fn harness(kernel: &LoopKernel) -> String {
    let (function, attribute) = (&kernel.function, &kernel.syntax.attribute);
    let is_opaque = |&position: &usize| {
        !function.parameters.iter().any(|it| it.is_argument() && it.source.argument == Some(position))
    };
    let home = kernel.surroundings.home.as_ref().and_then(|home| syn::parse_str(home).ok());
    let harness =
        Harness { kernel, home, opaque: (0..kernel.syntax.function.sig.inputs.len()).filter(is_opaque).collect() };

    let mut code = Code::default();
    code.lines("mod __entry {\nuse ::tune_runtime as rt;");
    trial::entrance(&mut code, function);
    code.line("}");
    entry::math(&mut code, function, "__entry");
    let parameters = trial::ENTRY_PARAMETERS.replace("rt::", "::tune_runtime::");
    emit!(code, "unsafe extern \"C\" fn __accepts({parameters}) -> bool {{ __entry::enter(arguments).is_some() }}");
    emit!(code, "unsafe extern \"C\" fn __original({parameters}) -> bool {{\n{}\ntrue\n}}", harness.call());
    emit!(code, "static __KERNEL: {RT}::trial::Kernel = {RT}::trial::Kernel {{\narguments: &[\n{}],", harness.kinds());
    emit!(code, "given: __given,\noriginal: __original,\naccepts: __accepts,\n{}", inputs(kernel));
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
    let random = quote!(
        mod autotune {
            pub use ::tune_runtime::inputs::random;
        }
    );
    format!("{}{random}\n{}\n{}\n{}", code.finish(), harness.instance(), harness.as_written(), harness.given())
}

impl Harness<'_> {
    fn generics(&self) -> Vec<&syn::Generics> {
        self.home.iter().map(|home| &home.generics).chain([&self.kernel.syntax.function.sig.generics]).collect()
    }

    /// `tokens` outside the kernel's `impl`.
    fn freed(&self, tokens: impl ToTokens) -> TokenStream {
        let owner = self.home.as_ref().map(|home| (*home.self_ty).clone()).map(|mut owner| {
            Elided.visit_type_mut(&mut owner);
            Turbofish.visit_type_mut(&mut owner);
            owner
        });
        substitute(tokens, &|word, starts_path| match word.to_string().as_str() {
            "self" if !starts_path => Some(quote!(__self)),
            "Self" => owner.as_ref().map(ToTokens::to_token_stream),
            _ => None,
        })
    }

    /// The generic parameters as items, for the code around the body.
    fn instance(&self) -> TokenStream {
        let case = self.kernel.cases.first().map(|&case| &self.kernel.syntax.attribute.cases[case]);
        let item = |parameter: &GenericParam| {
            let value = |name: &syn::Ident| case?.argument(&name.to_string()).map(|it| it.value.clone());
            Some(match parameter {
                GenericParam::Type(syn::TypeParam { ident, .. }) => {
                    value(ident).map(|value| quote!(type #ident = #value;))?
                }
                GenericParam::Const(syn::ConstParam { ident, ty, .. }) => {
                    value(ident).map(|value| quote!(const #ident: #ty = #value;))?
                }
                _ => return None,
            })
        };
        self.generics().into_iter().flat_map(|generics| &generics.params).filter_map(item).collect()
    }

    /// The kernel as a free function, with the generic parameters of its `impl` too.
    fn as_written(&self) -> TokenStream {
        let (function, generics) = (&self.kernel.syntax.function, self.generics());
        let mut parameters: Vec<_> = generics.iter().flat_map(|generics| &generics.params).collect();
        parameters.sort_by_key(|parameter| !matches!(parameter, GenericParam::Lifetime(_)));
        let clauses = generics.iter().flat_map(|generics| &generics.where_clause).flat_map(|clause| &clause.predicates);
        let input = |input: &FnArg| match (input, crate::lower::argument_type(input)) {
            (FnArg::Typed(typed), _) => quote!(#typed),
            (_, (written, _)) => quote!(mut self: #written),
        };
        let (inputs, output, mut body) =
            (function.sig.inputs.iter().map(input), &function.sig.output, (*function.block).clone());
        if !self.kernel.is_generic_in_types() {
            confirm_types(self.kernel, &mut body, RT);
        }
        self.freed(quote!(#[inline(never)] unsafe fn __as_written<#(#parameters),*>(#(#inputs),*) #output where #(#clauses),* #body))
    }

    fn written_type(&self, position: usize) -> Type {
        let mut written = self.kernel.written_type(position);
        Elided.visit_type_mut(&mut written);
        syn::parse2(self.freed(&written)).unwrap_or(written)
    }

    /// Statements that call the body as written with the harness's arguments.
    fn call(&self) -> String {
        let (function, mut arguments, mut bindings) = (&self.kernel.function, String::new(), String::new());
        for position in 0..self.kernel.syntax.function.sig.inputs.len() {
            let own =
                function.parameters.iter().position(|it| it.is_argument() && it.source.argument == Some(position));
            let extra = self
                .opaque
                .iter()
                .position(|&known| known == position)
                .map(|at| function.parameters.len() + function.results.len() + at);
            let raw = format!("(*arguments.add({}))", own.or(extra).unwrap_or_default());
            arguments += &match own.map(|number| &function.parameters[number].kind) {
                Some(ParameterKind::Number { kind, .. }) => trial::number(&raw, *kind),
                Some(ParameterKind::Slice(Slice { holder: Holder::Slice, .. })) => {
                    format!("::core::slice::from_raw_parts_mut({raw}.start.cast(), {raw}.size as usize)")
                }
                Some(ParameterKind::Slice(Slice { holder: Holder::Vector, .. })) => {
                    bindings += &format!("let mut vector{position} = {raw}.vector();\n");
                    format!("&mut *vector{position}")
                }
                _ if function.borrowed.contains(&position) => format!("&mut *{raw}.start.cast()"),
                _ => format!("::core::ptr::read({raw}.start.cast())"),
            };
            arguments += ", ";
        }
        let generics: String =
            self.generics().into_iter().flat_map(generic_names).map(|name| format!("{name}, ")).collect();
        bindings
            + &trial::keep_results(function, &format!("__as_written::<{generics}>({arguments})"), |part| {
                function.results[part].path.clone()
            })
    }

    /// A closure from the argument that holds `parameter` to its raw slice, which tells rustc the elements' type.
    fn picker(&self, parameter: &Parameter, slice: &Slice) -> String {
        let shared = Slice { is_written: false, ..slice.clone() };
        match parameter.source.argument {
            Some(position) => format!(
                "|__whole: &{}| {}",
                self.written_type(position).to_token_stream(),
                raw_slice(&place(parameter, "(*__whole)"), &shared, RT)
            ),
            None => format!("|_: &()| {}", raw_slice(&place(parameter, &self.root(parameter)), &shared, RT)),
        }
    }

    /// The path of an item of the crate.
    fn root(&self, parameter: &Parameter) -> String {
        self.freed(parameter.source.root.parse::<TokenStream>().unwrap_or_default()).to_string()
    }

    fn kinds(&self) -> String {
        let (function, program) = (&self.kernel.function, &self.kernel.first.program);
        let loads: Vec<_> = program
            .stages
            .iter()
            .flat_map(|stage| program.function.exprs.loads(stage.roots()))
            .map(|load| load.array)
            .collect();
        let leaf = |array: usize, shape: &[(i64, i64)], is_written: bool| {
            let role = match (function.index_arrays.contains(&array), loads.contains(&array) || !is_written) {
                (true, _) => "Index",
                (_, true)
                    if function.arrays[array].storage != crate::ir::Storage::Local && !function.is_result(array) =>
                {
                    "Read"
                }
                _ => "Unread",
            };
            format!(
                "{RT}::trial::Leaf {{ element: {RT}::trial::Element::{}, shape: &{shape:?}, role: {RT}::trial::Role::{role} }}, ",
                trial_element(function.arrays[array].element)
            )
        };
        let mut kinds = String::new();
        for parameter in &function.parameters {
            let Some(slice) = parameter.slice() else {
                kinds += &format!("{RT}::trial::Kind::{},\n", if parameter.is_size() { "Size" } else { "Number" });
                continue;
            };
            let leaves: String = slice.leaves.iter().map(|it| leaf(it.array, &it.shape, slice.is_written)).collect();
            let offsets: String =
                slice.leaves.iter().map(|it| format!("{}, ", leaf_pointer("__slice", it, RT))).collect();
            let layout = format!(
                "|| {{ let __slice = {RT}::trial::nowhere({}); {RT}::trial::Layout::of(__slice, {}, &unsafe {{ [{offsets}] }}) }}",
                self.picker(parameter, slice),
                slice.bytes
            );
            kinds += &format!(
                "{RT}::trial::Kind::Slice {{ name: {:?}, leaves: &[{leaves}], is_written: {}, layout: {layout} }},\n",
                format!("`{}`", parameter.name()),
                slice.is_written
            );
        }
        for result in &function.results {
            let (element, name) = (function.arrays[result.array].element, format!("the result{}", result.path));
            let layout = format!("|| {RT}::trial::Layout::plain::<{}>()", element.name());
            kinds += &format!(
                "{RT}::trial::Kind::Slice {{ name: {name:?}, leaves: &[{}], is_written: true, layout: {layout} }},\n",
                leaf(result.array, &[], true)
            );
        }
        kinds + &format!("{RT}::trial::Kind::Opaque,\n").repeat(self.opaque.len())
    }

    fn given(&self) -> String {
        let (function, inputs, mut arms) =
            (&self.kernel.function, &self.kernel.syntax.function.sig.inputs, String::new());
        for &number in &self.kernel.cases {
            let case = &self.kernel.syntax.attribute.cases[number];
            let value =
                |position: usize| case.argument(&argument_name(&inputs[position])).map(|it| self.freed(&it.value));
            let mut bindings = String::new();
            for &position in &self.opaque {
                let (value, written) = (value(position), self.written_type(position));
                let owned = if let Type::Reference(to) = &written { &*to.elem } else { &written };
                bindings += &format!(
                    "let __whole{position}: &mut {} = {RT}::trial::leak({});\n",
                    owned.to_token_stream(),
                    quote!(#value)
                );
            }
            let given = |parameter: &Parameter| {
                let position = parameter.source.argument.filter(|_| parameter.is_argument());
                let within = || {
                    place(
                        parameter,
                        &parameter.source.argument.map_or_else(|| self.root(parameter), |it| format!("__whole{it}")),
                    )
                };
                let (variant, value) = match (position.map(value), &parameter.kind) {
                    (Some(None), _) => return format!("{RT}::trial::Given::Nothing, "),
                    (written, ParameterKind::Number { kind, .. }) => {
                        let value = format!(
                            "::core::convert::identity::<{}>({})",
                            kind.name(),
                            written.flatten().map_or_else(within, |it| it.to_string())
                        );
                        if kind.is_float() { ("Float", value + " as f64") } else { ("Integer", value + " as i64") }
                    }
                    (None, ParameterKind::Slice(slice)) => (
                        if parameter.source.argument.is_some() { "borrowed" } else { "constant" },
                        raw_slice(&within(), slice, RT),
                    ),
                    (Some(Some(value)), ParameterKind::Slice(slice)) => {
                        let elements = match slice.holder {
                            Holder::Number => format!("[{value}]"),
                            Holder::Array => format!("({value})[..]"),
                            _ => format!("::core::convert::identity::<{RT}::inputs::Vec<_>>({value})"),
                        };
                        ("copied", format!("{}, &{elements}", self.picker(parameter, slice)))
                    }
                };
                format!("{RT}::trial::Given::{variant}({value}), ")
            };
            let mut all: String = function.parameters.iter().map(given).collect();
            all += &format!("{RT}::trial::Given::Nothing, ").repeat(function.results.len());
            all.extend(self.opaque.iter().map(|position| format!("{RT}::trial::Given::opaque(__whole{position}), ")));
            arms += &format!("{number} => {{ {bindings} [{all}].into() }}\n");
        }
        format!(
            "fn __given(__case: usize) -> {RT}::inputs::Vec<{RT}::trial::Given> {{ match __case {{\n{arms}_ => ::core::unreachable!() }} }}\n"
        )
    }
}

/// Makes a type fit to start a path in an expression.
struct Turbofish;

impl VisitMut for Turbofish {
    fn visit_angle_bracketed_generic_arguments_mut(&mut self, list: &mut syn::AngleBracketedGenericArguments) {
        list.colon2_token.get_or_insert_default();
    }
}

/// The fields that say which inputs make a wrong result show.
fn inputs(kernel: &LoopKernel) -> String {
    let (exprs, stages) = (&kernel.first.program.function.exprs, &kernel.first.program.stages);
    let nodes: Vec<_> =
        exprs.reachable(stages.iter().flat_map(|stage| stage.roots())).into_iter().map(|expr| &exprs[expr]).collect();
    let has_fold = |combine| {
        stages
            .iter()
            .flat_map(|stage| &stage.folds)
            .any(|fold| fold.combine == Some(combine) && exprs[fold.update].kind.is_float())
    };
    let fill = match (has_fold(Combine::Product), has_fold(Combine::Sum)) {
        (true, _) => "Units",
        (_, true) => "Quarters",
        _ => "Fine",
    };
    let is_partial = |op: &Op| matches!(op, Op::Sqrt | Op::Call("ln" | "ln_1p" | "log2" | "log10" | "powf"));
    let positive = nodes.iter().any(|node| is_partial(&node.op) && node.reads);
    let narrow = nodes.iter().any(|node| node.kind == Scalar::F32 && !matches!(node.op, Op::Constant(_)));
    let is_division = |op: &Op| matches!(op, Op::Div | Op::Rem | Op::Call("div_ceil" | "div_euclid" | "rem_euclid"));
    let divides =
        nodes.iter().any(|node| is_division(&node.op) && node.kind.is_integer() && exprs[node.operands[1]].reads);
    format!("fill: {RT}::trial::Fill::{fill},\npositive: {positive},\ndivides: {divides},\nnarrow: {narrow},")
}

/// The variant of the harness's `Element`. Only rustc knows how wide the target's `usize` is.
fn trial_element(scalar: Scalar) -> String {
    let class = match scalar {
        Scalar::Bool => return "Bool".into(),
        _ if scalar.is_float() => "Float",
        _ if scalar.is_signed() => "Signed",
        _ => "Unsigned",
    };
    format!("{class}(::core::mem::size_of::<{}>())", scalar.name())
}
