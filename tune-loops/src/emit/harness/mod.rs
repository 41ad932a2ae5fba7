//! The library with a kernel's body as written and its cases' expressions. See `tune_runtime::trial`.
//!
//! It may stand among the user's own items, so every name that it defines starts with two underscores.

mod arguments;
mod inputs;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::visit_mut::VisitMut;
use syn::{FnArg, GenericParam, Type};
use tune_syntax::{Meaning, Surroundings, substitute};

use super::call::confirm_types;
use super::code::{Code, emit};
use super::{entry, trial};
use crate::LoopKernel;
use crate::cases::Elided;
use crate::ir::{Holder, ParameterKind, Slice};
use crate::lower::generic_names;
use crate::normalise::Exactness;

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
    emit!(code, "given: __given,\noriginal: __original,\naccepts: __accepts,\n{}", inputs::fields(kernel));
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
}

/// Makes a type fit to start a path in an expression.
struct Turbofish;

impl VisitMut for Turbofish {
    fn visit_angle_bracketed_generic_arguments_mut(&mut self, list: &mut syn::AngleBracketedGenericArguments) {
        list.colon2_token.get_or_insert_default();
    }
}
