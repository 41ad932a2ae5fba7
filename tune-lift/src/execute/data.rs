//! Symbols for the integers that polynomials cannot follow, such as an index that is read from a slice.

use std::cell::RefCell;

use tune_loops::Scalar;
use tune_loops::expr::{Expr, Op, Test};
use tune_loops::ir::Condition;
use tune_loops::poly::{Compound, Data, Origin, Poly};
use tune_loops::scalar_code::Printer;

use super::reasons::Lifted;
use super::state::LiftingPass;

/// Added to a signed value, since symbols are never negative.
const BIAS: i128 = 1 << 30;

impl LiftingPass<'_> {
    /// The value of the integer `expr`.
    pub(super) fn data(&mut self, expr: Expr) -> Lifted<Poly> {
        if self.is_trying() {
            return Ok(self.unknown_symbol().into());
        }
        if self.function.is_volatile(expr) {
            return self.changing_data(expr);
        }
        let (loads, ty) = (self.function.exprs.loads([expr]), self.type_of(expr));
        let (bias, greatest) = self.span(expr)?;
        if greatest.is_none() {
            self.function.index_arrays.extend(loads.iter().map(|load| load.array));
        }
        if ty.bytes() > self.module.pointer_bytes {
            return Err("an index from data is wider than the target's pointers".into());
        }

        let exprs = &mut self.function.exprs;
        let (wide, offset) = (exprs.make(Op::Cast, &[expr], Scalar::Isize), exprs.whole(bias, Scalar::Isize));
        let mut biased = exprs.make(Op::Add, &[wide, offset], Scalar::Isize);
        let is_guarded = !self.state.conditions.is_empty();
        if greatest.is_none() && is_guarded {
            biased = self.tamed(biased)?;
        }
        // The inspection may compute it outside a loop that is empty, or before the check of an index within it.
        let exprs = &self.function.exprs;
        let is_unproved = exprs
            .reachable([expr])
            .iter()
            .any(|&part| exprs.load(part).is_some() && !self.safe_loads.contains(&part))
            || self.axes.iter().any(|axis| !self.function.is_sure(&axis.extent) && !exprs.moves_with(expr, axis.id));
        if is_unproved && loads.iter().any(|load| self.function.is_raw(load.array)) {
            return Err("it reads indices through a raw pointer; pass them as a slice".into());
        }
        let arguments = RefCell::new(Vec::new());
        let code = Printer::new(&self.function, &|_| is_unproved).block(biased, &|argument| {
            arguments.borrow_mut().push(argument.clone());
            format!("${}$", arguments.borrow().len() - 1)
        });
        let may_overflow = greatest.is_none() && !is_guarded;
        self.function.data.insert(code.clone(), biased);
        let symbol = Poly::from(Compound::Data(Data {
            code: code.into(),
            arguments: arguments.into_inner(),
            greatest,
            origin: Origin::Input,
        }));
        if may_overflow {
            self.proofs(|proofs| {
                proofs.check_fits(symbol.clone());
                Ok(())
            })?;
        }
        Ok(&symbol + -(bias as i64))
    }

    /// The same for an `expr` that reads memory which changes. No inspection can check it, so it must be bounded.
    fn changing_data(&mut self, expr: Expr) -> Lifted<Poly> {
        let loads = self.function.exprs.loads([expr]);
        let changing = loads.iter().find(|load| self.function.may_change(load.array)).or(loads.first());
        let name = changing.map_or("", |load| self.function.array_name(load.array));
        let cause = format!("an index or a bound depends on `{name}`, which the loops change");
        if !self.asks_for_feedback() {
            return Err(format!("{cause}; compute it from the counters"));
        }
        if let Some(known) = self.state.indices.get(&expr) {
            return Ok(known.clone());
        }
        let (bias, greatest) = self.span(expr)?;
        let greatest = greatest.ok_or(format!("{cause}; clamp it with `min`, or compute it from the counters"))?;
        let (wide, offset) =
            (self.make(Op::Cast, &[expr], Scalar::Isize), self.function.exprs.whole(bias, Scalar::Isize));
        let biased = if bias == 0 { wide } else { self.make(Op::Add, &[wide, offset], Scalar::Isize) };
        let value = &self.bind(biased, greatest.clone(), greatest) + -(bias as i64);
        self.state.indices.insert(expr, value.clone());
        Ok(value)
    }

    /// What keeps the integer `expr` from being negative when added, and then its greatest value if that is known.
    fn span(&mut self, expr: Expr) -> Lifted<(i128, Option<Poly>)> {
        let ((least, most), capped) = (self.function.exprs[expr].range, self.cap(expr)?);
        let bias = if capped.is_some() { 0 } else { (-least).clamp(0, BIAS) };
        Ok((bias, capped.or((least >= -BIAS && most < BIAS).then(|| ((most + bias) as i64).into()))))
    }

    /// The symbol for `value`, which lies from zero to `limit` where this point is reached.
    pub(super) fn bind(&mut self, value: Expr, limit: Poly, greatest: Poly) -> Poly {
        // Under a false guard, `value` may come of memory that holds none.
        let (taken, zero) = (self.taken(), self.function.exprs.whole(0, self.type_of(value)));
        let value = self.make(Op::Select, &[taken, value, zero], self.type_of(value));
        let (statement, symbol) = self.function.bound_index(value, &self.axes, limit, greatest);
        self.block.push(statement);
        symbol
    }

    /// `index`, which must be small where its guard holds. Elsewhere it may be a sentinel, and then counts as zero.
    fn tamed(&mut self, index: Expr) -> Lifted<Expr> {
        let exprs = &mut self.function.exprs;
        let (unsigned, limit) = (exprs.make(Op::Cast, &[index], Scalar::Usize), exprs.whole(2 * BIAS, Scalar::Usize));
        let (test, zero) =
            (exprs.make(Op::Compare(Test::Less), &[unsigned, limit], Scalar::Bool), exprs.whole(0, Scalar::Isize));
        self.check(test)?;
        Ok(self.make(Op::Select, &[test, index, zero], Scalar::Isize))
    }

    /// A size that `expr` is held to, from zero up.
    fn cap(&mut self, expr: Expr) -> Lifted<Option<Poly>> {
        let node = self.function.exprs[expr].clone();
        let mut is_size = |operand: Expr| {
            let exprs = &self.function.exprs;
            !exprs[operand].reads
                && exprs.positions([operand]).iter().all(|it| it.is_fixed())
                && self.is_affine(operand)
        };
        let (value, size) = match (&node.op, &node.operands[..]) {
            (Op::Min | Op::And, &[a, b]) if is_size(a) => (b, a),
            (Op::Min | Op::And | Op::Rem, &[a, b]) if is_size(b) => (a, b),
            _ => return Ok(None),
        };
        // A constant's bound is in the node's range already.
        if self.function.exprs.integer(size).is_some() || (node.op != Op::And && self.function.exprs[value].range.0 < 0)
        {
            return Ok(None);
        }
        let greatest = &self.exact(size)? + if node.op == Op::Rem { -1 } else { 0 };
        if !greatest.is_fixed() {
            return Ok(None);
        }
        // This holds under any guard too, since the symbol's bound is taken for granted.
        self.function.assume([Condition::NotNegative(greatest.clone())]);
        Ok(Some(greatest))
    }
}
