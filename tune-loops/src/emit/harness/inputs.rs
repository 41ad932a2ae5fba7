//! Which generated inputs make a wrong result show.

use super::RT;
use crate::LoopKernel;
use crate::expr::Op;
use crate::normalise::Combine;
use crate::scalar::Scalar;

/// Those of the harness's `Kernel` that steer its inputs.
pub fn fields(kernel: &LoopKernel) -> String {
    let (exprs, stages) = (&kernel.fused.program.function.exprs, &kernel.fused.program.stages);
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
