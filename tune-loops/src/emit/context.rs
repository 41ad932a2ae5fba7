//! How generated functions read the `Context` that the entry check fills in.

use std::collections::BTreeSet;

use crate::expr::Op;
use crate::ir::{ArrayId, Function, Leaf, Parameter, ParameterId, ParameterType, Storage};
use crate::poly::Poly;

/// On a 32-bit target, adding a greater one to a size may overflow. Such margins say that the size does not.
const MAX_NARROW_CONSTANT: u64 = 1 << 24;

/// The fields of `Context`, with their types. Sizes that are only ever polynomials are not kept twice.
pub fn fields(function: &Function) -> Vec<(String, String)> {
    let inputs = inputs(function).into_iter().filter(|(_, rust_type)| !["usize", "bool"].contains(&&**rust_type));
    inputs.chain(sizes(function).into_iter().map(|(name, _)| (name, "isize".into()))).collect()
}

/// Statements that give each field of `context` its own name, and each array that they hold.
pub fn bindings(function: &Function) -> String {
    let names: Vec<_> = fields(function).into_iter().map(|field| field.0).collect();
    let mut text = format!("let Context {{ {} }} = *context;\n", names.join(", "));
    for (number, parameter) in function.parameters.entries() {
        for Leaf { array, offset, .. } in parameter.slice().into_iter().flat_map(|slice| &slice.leaves) {
            let (start, element) = (
                if *offset == 0 { String::new() } else { format!(".wrapping_add({offset})") },
                function.arrays[*array].element.stored(),
            );
            text += &format!("let array{array} = start{number}{start}.cast::<{element}>();\n");
        }
    }
    // The compiler can see into a table only by its own name.
    text.extend(
        tables(function)
            .into_iter()
            .map(|number| format!("let array{number} = Context::TABLE{number}.as_ptr().cast_mut();\n")),
    );
    text
}

/// Rust for whether `margin` is negative. It leaves through `?` on overflow.
pub fn is_negative(margin: &Poly) -> String {
    let constant = margin.constant_term();
    if constant.unsigned_abs() > MAX_NARROW_CONSTANT {
        let rest = margin.only(|symbols| !symbols.is_empty());
        return format!("({} as i64).saturating_add({constant}) < 0", rest.checked());
    }
    let needed = -&Poly::collect(margin.terms().filter(|term| term.1 < 0).map(|(symbols, by)| (symbols.to_vec(), by)));
    format!("{} < {}", (margin + &needed).checked(), needed.checked())
}

/// Each size with the Rust that gives it. That behind a raw pointer is what the others make the loops reach.
pub fn sizes(function: &Function) -> Vec<(String, String)> {
    let size = |(number, parameter): (ParameterId, &Parameter)| {
        let value = match (parameter.slice(), parameter.raw_ends()) {
            (Some(slice), Some(ends)) => {
                let ends: String = ends.iter().map(|end| end.checked() + ", ").collect();
                format!("rt::entry::reached(start{number}, {}, {}, &[{ends}])?", slice.bytes, slice.alignment)
            }
            (Some(slice), None) if slice.bytes > 0 => format!("rt::entry::length(length{number})"),
            (Some(_), None) => format!("rt::entry::size(length{number})?"),
            _ if parameter.is_size() => format!("rt::entry::size(scalar{number})?"),
            _ => return None,
        };
        Some((parameter.raw_ends().is_some(), format!("size{number}"), value))
    };
    let mut sizes: Vec<_> = function.parameters.entries().filter_map(size).collect();
    sizes.sort_by_key(|size| size.0);
    sizes.into_iter().map(|(_, name, value)| (name, value)).collect()
}

/// The tables that the function reads.
pub fn tables(function: &Function) -> BTreeSet<ArrayId> {
    let loads = function
        .live_nodes()
        .into_iter()
        .filter_map(|node| if let Op::Load(access) = &node.op { Some(access.array) } else { None });
    loads.filter(|&array| matches!(function.arrays[array].storage, Storage::Table(_))).collect()
}

/// What the entry check takes, by name and type: each number, and each slice as its start and its length.
pub fn inputs(function: &Function) -> Vec<(String, String)> {
    let input = |(number, parameter): (ParameterId, &Parameter)| match &parameter.ty {
        ParameterType::Number { ty, .. } => vec![(format!("scalar{number}"), ty.name().to_owned())],
        ParameterType::Slice(_) => {
            vec![(format!("start{number}"), "*mut u8".into()), (format!("length{number}"), "usize".into())]
        }
    };
    function.parameters.entries().flat_map(input).collect()
}
