//! What the harness is told of each argument: its kind and layout, and the value that each case gives it.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::Type;
use tune_syntax::loops::{argument_name, argument_type};

use super::Harness;
use super::inputs::RT;
use crate::emit::call;
use crate::ir::{Leaf, Parameter, ParameterType, Storage};
use crate::scalar::Scalar;

impl Harness<'_> {
    /// The elements of the kernel's list of `Kind`s: parameters, then results, then whole arguments.
    pub(super) fn kinds(&self) -> String {
        let (function, program) = (&self.kernel.function, &self.kernel.fused.program);
        let loads: Vec<_> = program
            .stages
            .iter()
            .flat_map(|stage| program.function.exprs.loads(stage.roots()))
            .map(|load| program.function.root(load.array))
            .collect();
        let halves = super::inputs::halves(function);
        let leaf = |Leaf { array, offset, shape }: &Leaf, is_written: bool| {
            let role = match (function.index_arrays.contains(array), loads.contains(array) || !is_written) {
                (true, _) => "Index",
                (_, true) if function.arrays[*array].storage != Storage::Local && !function.is_result(*array) => {
                    halves.get(array).unwrap_or(&"Read")
                }
                _ => "Unread",
            };
            format!(
                "{RT}::trial::Leaf {{ element: {RT}::trial::Element::{}, offset: {offset}, shape: &{shape:?}, role: {RT}::trial::Role::{role} }}, ",
                trial_element(function.arrays[*array].element)
            )
        };
        let slice = |name: String, leaves: &[Leaf], is_written: bool, bytes: i64, alignment: i64| {
            let leaves: String = leaves.iter().map(|it| leaf(it, is_written)).collect();
            format!(
                "{RT}::trial::Kind::Slice {{ name: {name:?}, leaves: &[{leaves}], is_written: {is_written}, bytes: {bytes}, alignment: {alignment} }},\n"
            )
        };
        let mut kinds = String::new();
        for parameter in &function.parameters {
            kinds += &match parameter.slice() {
                Some(it) => slice(format!("`{}`", parameter.name()), &it.leaves, it.is_written, it.bytes, it.alignment),
                None => format!("{RT}::trial::Kind::{},\n", if parameter.is_size() { "Size" } else { "Number" }),
            };
        }
        for result in &function.results {
            let (leaves, bytes) = (
                [Leaf { array: result.array, offset: 0, shape: Vec::new() }],
                function.arrays[result.array].element.bytes(),
            );
            kinds += &slice("the result".into(), &leaves, true, bytes, bytes);
        }
        kinds + &format!("{RT}::trial::Kind::Opaque,\n").repeat(self.opaque.len())
    }

    /// The function that evaluates a case's expressions, and hands them on in the order of [`Self::kinds`].
    pub(super) fn given(&self) -> String {
        let arms = self.kernel.instance.cases.iter().map(|&number| {
            format!("{number} => unsafe {{ {} }}\n", self.recorded_case(number).unwrap_or_else(|| self.case(number)))
        });
        format!(
            "fn __given(__case: usize, __hand: &dyn Fn({RT}::inputs::Vec<{RT}::trial::Given>)) {{ match __case {{\n{}_ => ::core::unreachable!() }} }}\n",
            String::from_iter(arms)
        )
    }

    fn case(&self, number: usize) -> String {
        let (kernel, function, instance) = (&self.kernel.syntax, &self.kernel.function, &self.kernel.instance);
        let (case, runtime) = (&kernel.attribute.cases[number], RT.parse::<TokenStream>().expect("it is a path"));
        let (addresses, pointers) = (instance.addresses(), instance.pointers());
        let (mut values, mut names, mut placed, mut copied) = (Vec::new(), Vec::new(), TokenStream::new(), Vec::new());
        for (position, input) in kernel.function.sig.inputs.iter().enumerate() {
            let value = match (case.argument(&argument_name(input)), self.kernel.region()) {
                (Some(given), _) => instance.outside(&given.value, kernel, case),
                (None, Some(region)) => {
                    let length = region.length(number, &argument_name(input));
                    quote!(#runtime::inputs::random(#length))
                }
                (None, None) => continue,
            };
            let (name, written) = (format_ident!("__value{position}"), argument_type(input));
            let is_opaque = self.opaque.contains(&position) || self.kernel.region().is_some();
            values.push(match if let Type::Reference(to) = &written { &*to.elem } else { &written } {
                Type::Slice(_) => quote!(::core::convert::identity::<#runtime::inputs::Vec<_>>(#value)),
                Type::Array(_) if !is_opaque => quote!(#runtime::trial::array(&(#value)[..])),
                _ => value,
            });
            let argument = match written {
                Type::Reference(_) if is_opaque => quote!(#runtime::trial::leak(#name)),
                Type::Reference(_) => {
                    copied.push(name.clone());
                    quote!(&mut #name)
                }
                _ => quote!(#name),
            };
            let (address, pointer) = (&addresses[position], &pointers[position]);
            placed.extend(quote!(let #address = #runtime::trial::place(#pointer, #argument);));
            names.push(name);
        }
        let given = |parameter: &Parameter| {
            let pinned = call::rows(function, parameter, |outer| call::read(function, &function.parameters[outer]));
            let value = pinned.map_or_else(|| call::read(function, parameter), |rows| rows + ".pin()");
            match &parameter.ty {
                _ if parameter.is_argument() && case.argument(&parameter.name()).is_none() => {
                    format!("{RT}::trial::Given::Nothing, ")
                }
                ParameterType::Number { ty, .. } if ty.is_float() => {
                    format!("{RT}::trial::Given::Float({value} as f64), ")
                }
                ParameterType::Number { .. } => format!("{RT}::trial::Given::Integer({value} as i64), "),
                ParameterType::Slice(slice) if parameter.is_argument() => {
                    format!("{RT}::trial::Given::copied({value}, {}), ", slice.bytes)
                }
                ParameterType::Slice(_) => format!("{RT}::trial::Given::Borrowed({value}), "),
            }
        };
        let mut all: String = function.parameters.iter().map(given).collect();
        all += &format!("{RT}::trial::Given::Nothing, ").repeat(function.results.len());
        let opaque = |&position: &usize| match self.kernel.region() {
            Some(_) => format!("{RT}::trial::Given::Borrowed((::core::ptr::from_mut(__reached).cast(), 0)), "),
            None => format!("{RT}::trial::Given::Borrowed(({}, 0)), ", addresses[position]),
        };
        all.extend(self.opaque.iter().map(opaque));
        let (typed, all) = (instance.typed_pointers(), all.parse::<TokenStream>().expect("it is Rust"));
        let all = quote!({ use #runtime as rt; [#all].into() });
        let hand = match self.kernel.region() {
            None => quote!(let __all = #all; #(::core::mem::drop(#copied);)* __hand(__all)),
            Some(_) => {
                let call = instance.call();
                quote! {
                    #typed
                    let __take = |__reached: &mut #runtime::trial::Reached| {
                        let __address0 = __reached.closure;
                        if __entry::serves(__address0).is_some() || #runtime::trial::takes_any_sizes() { __hand(#all) }
                    };
                    #runtime::trial::run_to_region(&__take, || drop(#call))
                }
            }
        };
        // Temporaries of a `match` live to its end, so a case may give a view of one.
        let statements = quote! {
            #(let #addresses = ::core::ptr::null_mut::<u8>();)*
            #typed
            match (#(#values,)*) {
                (#(mut #names,)*) => {
                    #placed
                    #hand
                }
            }
        };
        statements.to_string()
    }
}

/// The variant of the harness's `Element`.
fn trial_element(scalar: Scalar) -> String {
    let class = match scalar {
        Scalar::Bool => return "Bool".into(),
        _ if scalar.is_float() => "Float",
        _ if scalar.is_signed() => "Signed",
        _ => "Unsigned",
    };
    format!("{class}(::core::mem::size_of::<{}>())", scalar.name())
}
