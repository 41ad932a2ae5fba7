//! What one operation costs.

use crate::expr::{Expr, Exprs, Op};
use crate::machine::Isa;
use crate::scalar::Scalar;
use crate::scalar_code::VECTOR_FUNCTIONS;
use crate::schedule::PairSums;

/// Scalar operations that start in one cycle.
pub const SCALAR_RATE: f64 = 3.0;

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
        (Op::Cast, _) if !is_float && exprs[node.operands[0]].ty.signed() == Scalar::I32 && node.ty.bytes() == 4 => {
            (0.0, 0.0)
        }
        (Op::Cast, _) if !is_float && exprs[node.operands[0]].ty.is_float() => (4.0, 6.0),
        (Op::Call(_) | Op::Holds(_), _) => (3.0, 2.0),
        (Op::Mul, _) if !is_float => (3.0, 1.0),
        (Op::FromHalf | Op::ToHalf, _) => (1.0, 12.0),
        (Op::Dot, _) => (1.0, 5.0),
        (Op::DotBytes { .. }, _) => (6.0 * node.operands.len() as f64, 6.0 * node.operands.len() as f64),
        (Op::LookUp(_), _) => (1.0, 12.0),
        (Op::Integer(_) | Op::Cast | Op::Pair, _) => (2.0, 1.0),
        _ => (1.0, 1.0),
    })
}

/// The slots of a dot product of so many quads, whose bytes have these limits.
pub fn dot_slots(quads: usize, limits: [u8; 2], level: Isa) -> f64 {
    let PairSums { takes_nibbles, batch } = PairSums::new(limits);
    match level {
        Isa::Avx2 | Isa::Avx512 => 1.5 * (quads + quads.div_ceil(batch)) as f64 * if takes_nibbles { 2.0 } else { 1.0 },
        Isa::NeonDotprod if limits[0] > 127 => 1.3 * quads as f64,
        Isa::Neon | Isa::Simd128 => 7.0 * quads as f64,
        Isa::Portable => 30.0 * quads as f64,
        _ => quads as f64,
    }
}

/// The cycles from one step of integer sums to the next. Only dot products that start from their accumulator take long.
pub fn dot_latency(exprs: &Exprs, updates: impl Iterator<Item = Expr>) -> f64 {
    let cycles = |update: Expr| match exprs[update].op {
        Op::DotBytes { .. } => 4.0 * (exprs[update].operands.len() / 2) as f64,
        _ => 1.0,
    };
    updates.map(cycles).fold(1.0, f64::max)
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
