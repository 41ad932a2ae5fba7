//! The statements in the user's function that hand its arguments to generated code, and confirm what was inferred.

use quote::ToTokens;
use syn::visit_mut::VisitMut;
use tune_syntax::{Part, RUNTIME};

use crate::LoopKernel;
use crate::ir::{Holder, Inferred, Leaf, Parameter, ParameterKind, Slice};
use crate::lower::argument_type;

/// Rust for a raw pointer to the slice that `place` holds.
pub fn raw_slice(place: &str, slice: &Slice, runtime: &str) -> String {
    let (suffix, borrow) = if slice.is_written { ("_mut", "&mut ") } else { ("", "&") };
    match slice.holder {
        Holder::Number => format!(
            "{runtime}::entry::raw{suffix}(::core::slice::from_{}({borrow}{place}))",
            if slice.is_written { "mut" } else { "ref" }
        ),
        _ => format!("{runtime}::entry::raw{suffix}({borrow}({place})[..])"),
    }
}

/// Rust for a pointer to a leaf of the first element of the raw slice `slice`.
pub fn leaf_pointer(slice: &str, leaf: &Leaf, runtime: &str) -> String {
    format!("{runtime}::entry::field({slice}, |__element| &raw const (*__element){})", leaf.path)
}

/// The parameter as a place, with `root` for the argument that holds it.
pub fn place(parameter: &Parameter, root: &str) -> String {
    let is_borrowed =
        parameter.slice().is_some_and(|slice| slice.holder == Holder::Number) && parameter.source.is_borrowed;
    format!("{}{root}{}", if is_borrowed { "*" } else { "" }, parameter.source.path)
}

/// Returns from the function if `module::run` could run.
pub fn call(kernel: &LoopKernel, module: &str, part: Part) -> String {
    let (function, mut bindings, mut arguments) = (&kernel.function, String::new(), String::new());
    let mut tests: Vec<_> = function.assumed.iter().cloned().collect();
    // Tests of the instance come first, since the others compare values of its types.
    tests.sort_by_key(|test| !test.contains("::is::<"));
    // The types behind names were read from the source, perhaps under other features than this build has.
    let (mut sizes, is_named) = (String::new(), kernel.syntax.looks_outside());
    for (number, parameter) in function.parameters.iter().enumerate() {
        let place = place(parameter, &parameter.source.root);
        match &parameter.kind {
            ParameterKind::Number { kind, .. } => {
                sizes += &format!(" && {RUNTIME}::entry::is_at::<{}, _>(&raw const {place})", kind.name())
                    .repeat(usize::from(is_named && parameter.source.argument.is_some()));
                arguments += &format!("{RUNTIME}::entry::same({place}), ");
            }
            ParameterKind::Slice(slice) => {
                bindings += &format!("let __slice{number} = {};\n", raw_slice(&place, slice, RUNTIME));
                sizes += &format!(" && {RUNTIME}::entry::element_size(__slice{number}) == {}", slice.bytes);
                for leaf in slice.leaves.iter().filter(|_| is_named) {
                    let element = function.arrays[leaf.array].element.name();
                    sizes += &format!(
                        " && {RUNTIME}::entry::has_field::<{element}, _, _>(__slice{number}, |__element| unsafe {{ &raw const (*__element){} }})",
                        leaf.path
                    );
                }
                arguments += &format!("__slice{number}.len(), ");
                arguments.extend(
                    slice.leaves.iter().map(|leaf| leaf_pointer(&format!("__slice{number}"), leaf, RUNTIME) + ", "),
                );
            }
        }
    }
    let returned = match (part, function.results.is_empty()) {
        (Part::Words, _) => "__parts".to_owned(),
        (_, true) => String::new(),
        _ => format!("unsafe {{ {} }}", function.assembly),
    };
    let run = format!(
        "if let ::core::option::Option::Some(__parts) = unsafe {{ {module}::run({arguments}) }} {{ return {returned}; }}"
    );
    format!(
        "if true{} {{\n{bindings}if true{sizes} {{\n{run}\n}}\n}}\n",
        tests.iter().map(|test| format!(" && {test}")).collect::<String>()
    )
}

/// A copy of the body that never runs, and fails to compile if rustc infers other types than the analysis did.
pub fn witness(kernel: &LoopKernel) -> String {
    if kernel.function.inferred.is_empty() || kernel.is_generic_in_types() {
        return String::new();
    }
    let mut body = (*kernel.syntax.function.block).clone();
    // The macro finds the runtime's path by its text, which printing tokens would space out.
    const STAND_IN: &str = "__autotune_runtime";
    confirm_types(kernel, &mut body, STAND_IN);
    format!("if false {{ return {}; }}\n", body.into_token_stream().to_string().replace(STAND_IN, RUNTIME))
}

pub fn confirm_types(kernel: &LoopKernel, body: &mut syn::Block, runtime: &str) {
    let runtime = syn::parse_str(runtime).expect("it is a path");
    Witnesses { inferred: &kernel.function.inferred, runtime, lets_seen: 0 }.visit_block_mut(body);
}

struct Witnesses<'a> {
    inferred: &'a [Inferred],
    runtime: syn::Path,
    lets_seen: usize,
}

impl VisitMut for Witnesses<'_> {
    fn visit_block_mut(&mut self, block: &mut syn::Block) {
        for mut statement in std::mem::take(&mut block.stmts) {
            let number = matches!(statement, syn::Stmt::Local(_)).then_some(self.lets_seen);
            self.lets_seen += usize::from(number.is_some());
            self.visit_stmt_mut(&mut statement);
            block.stmts.push(statement);
            for Inferred { name, kind, .. } in self.inferred.iter().filter(|it| Some(it.statement) == number) {
                let (runtime, kind) = (&self.runtime, quote::format_ident!("{}", kind.name()));
                block.stmts.push(syn::parse_quote!(#runtime::entry::confirm::<#kind, _>(&#name);));
            }
        }
    }
}

impl LoopKernel {
    pub(super) fn is_generic_in_types(&self) -> bool {
        self.function.assumed.iter().any(|test| test.contains("::is::<"))
    }

    /// The type of the argument at `position`, as it is written.
    pub(super) fn written_type(&self, position: usize) -> syn::Type {
        argument_type(&self.syntax.function.sig.inputs[position]).0
    }
}
