//! Which generated inputs make a wrong result show.

use std::collections::BTreeMap;

use crate::LoopKernel;
use crate::expr::Op;
use crate::ir::{ArrayId, Function};
use crate::normalise::Combine;
use crate::scalar::Scalar;

/// The fields of the harness's `Kernel` that steer its inputs.
pub fn fields(kernel: &LoopKernel) -> String {
    let (exprs, stages) = (&kernel.fused.program.function.exprs, &kernel.fused.program.stages);
    let nodes: Vec<_> =
        exprs.reachable(stages.iter().flat_map(|stage| stage.roots())).into_iter().map(|expr| &exprs[expr]).collect();
    let has_fold = |combine| {
        stages
            .iter()
            .flat_map(|stage| &stage.folds)
            .any(|fold| fold.combine == Some(combine) && exprs[fold.update].ty.is_float())
    };
    let fill = match (has_fold(Combine::Product), has_fold(Combine::Sum)) {
        (true, _) => "Units",
        (_, true) => "Quarters",
        _ => "Fine",
    };
    let is_partial =
        |op: &Op| matches!(op, Op::Sqrt | Op::Call("ln" | "ln_1p" | "log2" | "log10" | "powf" | "exact_powf"));
    let positive = nodes.iter().any(|node| is_partial(&node.op) && node.reads);
    let narrow = nodes.iter().any(|node| node.ty == Scalar::F32 && !matches!(node.op, Op::Constant(_)));
    let is_division = |op: &Op| matches!(op, Op::Div | Op::Rem);
    let divides =
        nodes.iter().any(|node| is_division(&node.op) && node.ty.is_integer() && exprs[node.operands[1]].reads);
    // Zeros and negative numbers are what such loops most often do not end on.
    let may_not_end = kernel.function.may_not_end();
    let (positive, divides) = (positive || may_not_end, divides || may_not_end);
    format!(
        "fill: {RT}::trial::Fill::{fill},\npositive: {positive},\ndivides: {divides},\nmay_not_end: {may_not_end},\nnarrow: {narrow},"
    )
}

/// The harness's role for each array whose elements are read as 16-bit floats.
pub fn halves(function: &Function) -> BTreeMap<ArrayId, &'static str> {
    let (exprs, mut roles) = (&function.exprs, BTreeMap::new());
    for node in function.live_nodes() {
        let is_shifted = || exprs.any(node.operands.clone(), |part| part.op == Op::Shl);
        let role = match node.op {
            Op::FromHalf => "Half",
            Op::Bits if node.ty == Scalar::F32 && is_shifted() => "HighBits",
            _ => continue,
        };
        let arrays = exprs.loads(node.operands.clone()).into_iter().map(|load| load.array);
        roles.extend(arrays.filter(|&array| function.arrays[array].element == Scalar::U16).map(|array| (array, role)));
    }
    roles
}

pub const RT: &str = "::tune_runtime";
