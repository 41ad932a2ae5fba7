//! How generated functions read the `Context` that the entry check fills in.

use super::entry::{inputs, sizes, tables};
use crate::ir::{Function, Leaf};
use crate::poly::Poly;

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
    let needed = -&Poly::collect(margin.terms().filter(|term| term.1 < 0).map(|(symbols, by)| (symbols.to_vec(), by)));
    format!("{} < {}", (margin + &needed).checked(), needed.checked())
}
