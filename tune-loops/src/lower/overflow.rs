//! What keeps the body's arithmetic from overflowing, for the builds in which that would panic.

use super::Lowering;
use crate::bounds::Bounds;
use crate::expr::{Expr, Op, range_of};
use crate::ir::Condition;
use crate::poly::Poly;
use crate::scalar::Scalar;

/// Where a size or a position meets other numbers, it is held below this, so that a product of two fits 64 bits.
const MAX_POSITION: i64 = i32::MAX as i64;

impl Lowering<'_> {
    /// Notes an operation that panics on overflow where the profile has `overflow-checks`.
    pub(super) fn checked_operation(&mut self, op: &Op, operands: &[Expr], result: Expr) {
        let kind = self.function.exprs[result].kind;
        if kind.is_integer() && !self.function.may_overflow && self.learnt.inference.is_solved() {
            self.function.may_overflow = self.rule_out_overflow(op, operands, result, kind).is_none();
        }
    }

    fn rule_out_overflow(&mut self, op: &Op, operands: &[Expr], result: Expr, kind: Scalar) -> Option<()> {
        let exprs = &self.function.exprs;
        if let (Op::Shl | Op::Shr, &[_, count]) = (op, operands) {
            let (least, greatest) = self.range(count)?;
            // Generated code for a target of 32 bits is the same.
            let bits = if kind.is_pointer_sized() { 32 } else { kind.bits() };
            return (least >= 0 && greatest < bits.into()).then_some(());
        }
        // A polynomial is right only modulo its type's size, so the operands must not have wrapped either.
        let values = operands.iter().chain([&result]).map(|&value| exprs.polynomial(value)).collect::<Option<Vec<_>>>();
        if let (Some(values), Op::Integer(_)) = (values, &exprs[result].op) {
            return values.iter().try_for_each(|value| self.hold_within(value, kind));
        }
        if kind.is_pointer_sized() {
            // Ranges take a pointer for 64 bits, and this number fits no narrower one.
            self.function.no_overflow.insert(Condition::Fits((1 << 40).into()));
        }
        let ranges = operands.iter().map(|&operand| self.range(operand)).collect::<Option<Vec<_>>>()?;
        range_of(op, &ranges, kind).map(drop)
    }

    /// The least and the greatest value of the integer `expr`, once the positions in it are held to [`MAX_POSITION`].
    fn range(&mut self, expr: Expr) -> Option<(i128, i128)> {
        let mut ranges = std::collections::HashMap::new();
        for part in self.function.exprs.reachable([expr]) {
            let node = self.function.exprs[part].clone();
            let is_integral = node.operands.iter().all(|&operand| !self.function.exprs[operand].kind.is_float());
            let range = match &node.op {
                Op::Integer(value) if node.kind.bytes() == 8 => {
                    self.hold_within(value, if node.kind.is_signed() { Scalar::I32 } else { Scalar::U32 })?;
                    Some((if node.kind.is_signed() { -MAX_POSITION } else { 0 }.into(), MAX_POSITION.into()))
                }
                op if is_integral && node.kind.is_integer() => {
                    range_of(op, &node.operands.iter().map(|operand| ranges[operand]).collect::<Vec<_>>(), node.kind)
                }
                _ => None,
            };
            ranges.insert(part, range.unwrap_or(node.range));
        }
        Some(ranges[&expr])
    }

    /// Asks that `value` is one of `kind` wherever this point of the body is reached. `None` if sizes cannot tell.
    fn hold_within(&mut self, value: &Poly, kind: Scalar) -> Option<()> {
        let mut bounds = Bounds::inside(&self.loops, &self.function.floors);
        bounds.facts.extend(self.branch.facts.iter().filter(|fact| fact.has_axes()).cloned());
        let (least, greatest) = bounds.lower(value).zip(bounds.upper(value)).filter(|_| !value.has_data())?;
        let limit = kind.range().1.min(MAX_POSITION.into()) as i64;
        let margins = match (kind.is_pointer_sized(), kind.is_signed()) {
            (true, true) => vec![],
            (true, false) => vec![least.clone()],
            (false, true) => vec![&least + limit, &-&greatest + limit],
            (false, false) => vec![least.clone(), &-&greatest + limit],
        };
        let facts: Vec<_> = self.branch.facts.iter().filter(|fact| fact.is_fixed()).cloned().collect();
        let open = margins.into_iter().filter(|margin| !self.function.floors.prove(margin));
        let conditions: Vec<_> = open.map(|margin| Condition::Provided(facts.clone(), margin)).collect();
        let ends = [least, greatest].into_iter().filter(|end| end.constant().is_none());
        self.function.no_overflow.extend(conditions.into_iter().chain(ends.map(Condition::Fits)));
        Some(())
    }
}
