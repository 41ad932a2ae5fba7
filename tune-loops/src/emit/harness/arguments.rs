//! What the harness is told of each argument: its kind and layout, and the value that each case gives it.

use quote::{ToTokens, quote};
use syn::Type;

use super::{Harness, RT};
use crate::emit::call::{leaf_pointer, place, raw_slice};
use crate::ir::{Holder, Parameter, ParameterKind, Slice, Storage};
use crate::lower::argument_name;
use crate::scalar::Scalar;

impl Harness<'_> {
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
        self.freed(parameter.source.root.parse::<proc_macro2::TokenStream>().unwrap_or_default()).to_string()
    }

    /// The elements of the kernel's list of `Kind`s: parameters, then results, then whole structs.
    pub(super) fn kinds(&self) -> String {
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
                (_, true) if function.arrays[array].storage != Storage::Local && !function.is_result(array) => "Read",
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

    /// The function that evaluates a case's expressions, in the order of [`Self::kinds`].
    pub(super) fn given(&self) -> String {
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
