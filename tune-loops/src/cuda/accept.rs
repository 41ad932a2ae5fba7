//! What keeps a loop kernel off the GPU, and what to write instead.

use tune_syntax::Kernel;
use tune_syntax::loops::argument_name;

use super::text::is_approximate;
use crate::expr::Op;
use crate::ir::{Function, Obstacle, Parameter, ParameterId, ParameterType};
use crate::normalise::Exactness;
use crate::scalar::Scalar;

/// The type of a number, or of a slice's elements.
pub fn element(function: &Function, parameter: &Parameter) -> Scalar {
    match &parameter.ty {
        ParameterType::Number { ty, .. } => *ty,
        ParameterType::Slice(slice) => function.arrays[slice.leaves[0].array].element,
    }
}

/// Whether it is all of the argument at `position`, and a number or a slice of numbers.
fn is_plain(parameter: &Parameter, position: usize, function: &Function) -> bool {
    let is_flat = parameter.slice().is_none_or(|slice| {
        slice.leaves.len() == 1
            && slice.leaves[0].shape.is_empty()
            && slice.bytes == element(function, parameter).bytes()
    });
    parameter.is_argument() && parameter.source.argument == position && is_flat
}

pub fn function(syntax: &Kernel, function: &Function, exactness: Exactness) -> Result<(), Obstacle> {
    let refuse = |reason: String| Err(Obstacle::new(&reason));
    for (position, input) in syntax.function.sig.inputs.iter().enumerate() {
        if !function
            .parameters
            .get(ParameterId(position))
            .is_some_and(|parameter| is_plain(parameter, position, function))
        {
            let name = argument_name(input);
            return refuse(format!(
                "`{name}` is no number and no slice of numbers; pass each field, and flatten arrays"
            ));
        }
    }
    if let Some(array) = function.arrays.iter().find(|array| !array.length.is_fixed()) {
        return refuse(format!("the length of `{}` is read from data; compute it from the sizes", array.name));
    }
    if function.live_nodes().iter().any(|node| matches!(node.op, Op::FromHalf | Op::ToHalf)) {
        return refuse("it converts 16-bit floats; pass `f32`s".into());
    }
    let approximate = function.live_nodes().into_iter().find_map(|node| match node.op {
        Op::Call(name) if node.ty.is_float() && is_approximate(name) => Some(name),
        _ => None,
    });
    let remedy = match exactness {
        Exactness::Relaxed | Exactness::Loose => return Ok(()),
        Exactness::Deciding => "and floats decide an integer here; add `relaxed`",
        Exactness::Exact => "so the results cannot be `exact`; remove that option",
    };
    approximate.map_or(Ok(()), |name| refuse(format!("a GPU rounds `{name}` otherwise than the CPU does, {remedy}")))
}
