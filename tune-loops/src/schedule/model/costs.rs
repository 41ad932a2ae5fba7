//! What one operation costs.

use crate::expr::{Expr, Exprs, Op};
use crate::scalar_code::VECTOR_FUNCTIONS;

/// The cost of a vector operation that goes lane by lane.
pub const LANE_BY_LANE: f64 = 200.0;

/// In issue slots of a vector port, and the same for one number. `None` for what is no arithmetic.
pub fn slots(exprs: &Exprs, expr: Expr) -> Option<(f64, f64)> {
    let node = &exprs[expr];
    let is_float = node.ty.is_float();
    let is_by_constant = node.operands.last().is_some_and(|&last| exprs.integer(last).is_some());
    let function = VECTOR_FUNCTIONS.iter().find(|known| node.op == Op::Call(known.0));
    Some(match (&node.op, function) {
        (Op::Constant(_) | Op::Parameter(_) | Op::Load(_) | Op::Gather(_) | Op::Accumulator(_), _) => return None,
        (_, Some((_, true))) => (2.0, 20.0),
        (Op::Call("powf"), _) => (70.0, 70.0),
        (Op::Call("atan2" | "erf"), _) => (35.0, 100.0),
        (_, Some(_)) => (18.0, 45.0),
        (Op::Call(_) | Op::Rem, _) if is_float => (LANE_BY_LANE, 60.0),
        (Op::Div | Op::Rem, _) if !is_float && is_by_constant => (4.0, 3.0),
        (Op::Div | Op::Rem, _) if !is_float => (LANE_BY_LANE, 50.0),
        (Op::Div | Op::Sqrt, _) => (10.0, 12.0),
        // On single numbers it stands for the division that the body has.
        (Op::MulHigh, _) => (if node.ty.bytes() == 8 { 14.0 } else { 6.0 }, 12.0),
        (Op::Cast, _) if !is_float && exprs.fits(node.operands[0], node.ty) => (0.3, 0.0),
        (Op::Cast, _) if !is_float && exprs[node.operands[0]].ty.is_float() => (4.0, 6.0),
        (Op::Call(_) | Op::Holds(_), _) => (3.0, 2.0),
        (Op::Mul, _) if !is_float => (3.0, 1.0),
        (Op::FromHalf | Op::ToHalf, _) => (1.0, 12.0),
        (Op::Dot, _) => (1.0, 5.0),
        (Op::Integer(_) | Op::Cast | Op::Pair, _) => (2.0, 1.0),
        _ => (1.0, 1.0),
    })
}

/// The cycles from the accumulators among `folds` to the latest of `roots`.
pub fn latency(exprs: &Exprs, roots: &[Expr], folds: &[usize]) -> f64 {
    let mut ready = std::collections::BTreeMap::<Expr, f64>::new();
    for expr in exprs.reachable(roots.iter().copied()) {
        let node = &exprs[expr];
        let is_float = node.ty.is_float() || node.operands.iter().any(|&operand| exprs[operand].ty.is_float());
        let own = match (&node.op, is_float) {
            (Op::Call(_), true) => 40.0,
            (Op::Div | Op::Rem | Op::Sqrt, _) => 12.0,
            (Op::Min | Op::Max | Op::Gather(_), true) | (Op::Gather(_), _) => 6.0,
            (Op::Cast, false) => 0.0,
            (_, true) | (Op::Mul | Op::MulHigh, _) => 3.0,
            (Op::Min | Op::Max, _) => 2.0,
            _ => 1.0,
        };
        let start = node.operands.iter().filter_map(|operand| ready.get(operand).copied()).reduce(f64::max);
        let is_source = matches!(node.op, Op::Accumulator(fold) if folds.contains(&fold));
        ready.extend(if is_source { Some(0.0) } else { start.map(|start| start + own) }.map(|cycles| (expr, cycles)));
    }
    roots.iter().filter_map(|root| ready.get(root).copied()).fold(0.0, f64::max)
}
