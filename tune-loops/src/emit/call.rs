//! The statements in the user's function that hand its arguments to generated code, and confirm what was inferred.

use std::collections::BTreeSet;

use quote::ToTokens;
use syn::visit_mut::VisitMut;
use tune_syntax::{OVERFLOW_CHECKS, Part, RUNTIME};

use crate::LoopKernel;
use crate::ir::{Function, Holder, Inferred, Leaf, Parameter, ParameterKind, Slice};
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

/// Tests that the elements of the raw slice `name` have the types and the layout that the analysis took them for.
fn layout_tests(name: &str, slice: &Slice, function: &Function) -> BTreeSet<String> {
    let pick = |path: &str| format!("{name}, |__element| unsafe {{ &raw const (*__element){path} }}");
    let mut tests = BTreeSet::from([format!("{RUNTIME}::types::element_size({name}) == {}", slice.bytes)]);
    for leaf in &slice.leaves {
        let element = function.arrays[leaf.array].element;
        tests.insert(format!("{RUNTIME}::types::has_field::<{}, _, _>({})", element.name(), pick(&leaf.path)));
        for ((end, _), (stride, length)) in leaf.path.match_indices("[0]").zip(&leaf.shape) {
            let shape = (stride * element.bytes(), length);
            tests.insert(format!("{RUNTIME}::types::array_shape({}) == {shape:?}", pick(&leaf.path[..end])));
        }
    }
    tests
}

fn all(tests: impl IntoIterator<Item = String>) -> String {
    tests.into_iter().fold("true".to_owned(), |all, test| format!("{all} && {test}"))
}

/// Returns from the function if `module::run` could run.
///
/// The analysis read its types from the source, so rustc confirms each before a value crosses in either direction.
pub fn call(kernel: &LoopKernel, module: &str, part: Part) -> String {
    let (function, mut slices, mut arguments) = (&kernel.function, String::new(), String::new());
    let mut assumed: Vec<_> = function.assumed.iter().cloned().collect();
    // Tests of the instance come first, since the others compare values of its types.
    assumed.sort_by_key(|test| !test.contains("::is::<"));
    if function.has_debug_assertions {
        assumed.push("!::core::cfg!(debug_assertions)".into());
    }
    let (mut layouts, mut patterns, mut proofs) = (BTreeSet::new(), String::new(), String::new());
    let mut prove = |name: String, proof: String| {
        patterns += &format!("::core::option::Option::Some({name}), ");
        proofs += &format!("{RUNTIME}::types::{proof}, ");
    };
    for (number, parameter) in function.parameters.iter().enumerate() {
        let place = place(parameter, &parameter.source.root);
        match &parameter.kind {
            ParameterKind::Number { kind, .. } => {
                prove(format!("__number{number}"), format!("plain::<{}, _>({place})", kind.name()));
                arguments += &format!("__number{number}, ");
            }
            ParameterKind::Slice(slice) => {
                let name = format!("__slice{number}");
                slices += &format!("let {name} = {};\n", raw_slice(&place, slice, RUNTIME));
                layouts.extend(layout_tests(&name, slice, function));
                arguments += &format!("{name}.len(), ");
                arguments.extend(slice.leaves.iter().map(|leaf| leaf_pointer(&name, leaf, RUNTIME) + ", "));
            }
        }
    }
    (0..function.results.len()).for_each(|number| prove(format!("__same{number}"), "Same::prove()".into()));
    // The closure tells rustc which types `Same` is about, also where only words are returned.
    let output = kernel.syntax.function.sig.output.to_token_stream();
    let assembly = if function.results.is_empty() { "" } else { &function.assembly };
    let returned = if part == Part::Words { "__parts" } else { "__assemble(__parts)" };
    format!(
        "if {} {{
            {slices}if {} {{
                if let ({patterns}) = ({proofs}) {{
                    let __assemble = |__parts: {module}::Parts| {output} {{ {assembly} }};
                    if let ::core::option::Option::Some(__parts) = unsafe {{ {module}::run({OVERFLOW_CHECKS}, {arguments}) }} {{
                        return {returned};
                    }}
                }}
            }}
        }}",
        all(assumed),
        all(layouts)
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
                block.stmts.push(syn::parse_quote!(#runtime::types::confirm::<#kind, _>(&#name);));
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
