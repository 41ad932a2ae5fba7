//! What a case has to give, once the body is known.

use syn::{Signature, Type};
use tune_syntax::Case;
use tune_syntax::loops::{argument_name, argument_type, lacking};

use crate::ir::{Function, Holder, Parameter, ParameterType};
use crate::sizes::Sizes;

/// Says what else `case` must give, now that the body is known.
pub(crate) fn check_given(case: &Case, signature: &Signature, function: &Function) -> Result<(), String> {
    let arguments: Vec<_> = signature.inputs.iter().map(argument_name).collect();
    // A slice whose length steers the loops may be left out if the other sizes settle it, whatever those are.
    let is_given = |parameter: &Parameter| {
        !parameter.is_argument() || parameter.is_size() || case.argument(&parameter.name()).is_some()
    };
    let settled = [64, 4096].map(|size| {
        let each = |it: &Parameter| is_given(it).then_some(if it.is_size() { size } else { size * size * size });
        Sizes::complete(function, &function.parameters.iter().map(each).collect::<Vec<_>>()).values
    });
    let mut missing = Vec::new();
    for name in arguments.iter().filter(|name| case.argument(name).is_none()) {
        let number = function.parameters.find(|it| it.is_argument() && it.name() == *name);
        let example = match number.map(|number| (number, &function.parameters[number].ty)) {
            Some((_, ParameterType::Number { ty, .. })) if ty.is_float() => "1.5".to_owned(),
            Some((number, ParameterType::Slice(slice))) => {
                let is_fixed = matches!(slice.holder, Holder::Inline(_));
                if is_fixed || !function.measured.contains(&number) || settled[0][number] != settled[1][number] {
                    continue;
                }
                match &slice.leaves[..] {
                    [leaf] if leaf.shape.is_empty() && function.array_name(leaf.array) == name => {
                        format!("autotune::random::<{}>(…)", function.arrays[leaf.array].element.name())
                    }
                    _ => "vec![…]".to_owned(),
                }
            }
            _ => "…".to_owned(),
        };
        missing.push((name.clone(), example));
    }
    lacking(missing)
}

/// Like [`check_given`], where only a region is known. A slice may be left out unless its length steers the region.
pub(crate) fn check_given_for_region(case: &Case, signature: &Signature, function: &Function) -> Result<(), String> {
    let missing = signature.inputs.iter().filter_map(|input| {
        let name = argument_name(input);
        let affects_dispatch = function.measured.iter().any(|&number| function.parameters[number].name() == name);
        let is_slice = matches!(argument_type(input), Type::Reference(to) if matches!(*to.elem, Type::Slice(_)));
        let example = if is_slice { "autotune::random(…)" } else { "…" };
        (case.argument(&name).is_none() && (affects_dispatch || !is_slice)).then(|| (name, example.to_owned()))
    });
    lacking(missing.collect())
}
