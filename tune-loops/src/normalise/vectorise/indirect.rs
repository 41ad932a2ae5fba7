//! Accesses whose index is data: loads become gathers, and stores at a cursor become compactions.

use super::carries::accumulators;
use super::recurrences::Recurrence;
use super::turn::Turn;
use crate::bounds::Bounds;
use crate::expr::{Access, Expr, Exprs, Op, Test};
use crate::ir::{ArrayId, AxisId, Function};
use crate::normalise::sweep::Compaction;
use crate::poly::{Data, Origin, Poly, Symbol};
use crate::scalar::Scalar;

/// `index` as `base + scale * data`, where only the data moves with `axis`.
pub fn split_index(index: &Poly, axis: AxisId) -> Option<(Poly, i64, Data)> {
    let symbol = index.symbols().find(|symbol| symbol.moves_with(axis))?;
    let (scale, base) = (index.coefficient(symbol).constant()?, index.only(|symbols| !symbols.contains(symbol)));
    (scale > 0 && !base.moves_with(axis)).then_some((base, scale, symbol.data()?.clone()))
}

/// The load of `array` at `base + scale * offset`.
pub fn gather(array: ArrayId, base: Poly, scale: i64, offset: Expr, function: &mut Function) -> Expr {
    let exprs = &mut function.exprs;
    let factor = exprs.whole(scale.into(), Scalar::Isize);
    let scaled = if scale == 1 { offset } else { exprs.make(Op::Mul, &[offset, factor], Scalar::Isize) };
    exprs.make(Op::Gather(Access { array, index: base }), &[scaled], function.arrays[array].element)
}

/// The value of a symbol for data that never changes.
pub fn value_of(data: &Data, function: &mut Function) -> Expr {
    let (root, exprs) = (function.data[&*data.code], &mut function.exprs);
    let leaves = Vec::from_iter(exprs.reachable([root]).into_iter().filter(|&expr| exprs.position(expr).is_some()));
    exprs.rewrite(root, |exprs, leaf| {
        let argument = &data.arguments[leaves.iter().position(|&known| known == leaf)?];
        Some(exprs.reindex(leaf, &|_| argument.clone()))
    })
}

/// The fold that `expr` is, but for casts and an offset that does not move with `axis`.
fn cursor_in(expr: Expr, axis: AxisId, exprs: &Exprs) -> Option<usize> {
    let is_steady = |part: Expr| accumulators(exprs, [part]).is_empty() && !exprs.moves_with(part, axis);
    match (&exprs[expr].op, &exprs[expr].operands[..]) {
        _ if exprs[expr].ty.bytes() < 4 || !exprs[expr].ty.is_integer() => None,
        (&Op::Accumulator(fold), _) => Some(fold),
        (Op::Cast, &[inner]) => cursor_in(inner, axis, exprs),
        (Op::Add | Op::Sub, &[inner, offset]) if is_steady(offset) => cursor_in(inner, axis, exprs),
        _ => None,
    }
}

/// Where `term` is one, if it is zero elsewhere.
fn where_one(term: Expr, exprs: &mut Exprs) -> Option<Expr> {
    let node = exprs[term].clone();
    match (&node.op, &node.operands[..]) {
        _ if node.ty == Scalar::Bool => Some(term),
        _ if !exprs.fits(term, Scalar::Bool) => None,
        (Op::Constant(_), _) => Some(exprs.truth(node.range.0 == 1)),
        (Op::Cast, &[inner]) => where_one(inner, exprs),
        (Op::Select, &[condition, then, otherwise]) => {
            let (then, otherwise) = (where_one(then, exprs)?, where_one(otherwise, exprs)?);
            if (exprs.integer(then), exprs.integer(otherwise)) == (Some(0), Some(1)) {
                return Some(exprs.make(Op::Not, &[condition], Scalar::Bool));
            }
            Some(exprs.make(Op::Select, &[condition, then, otherwise], Scalar::Bool))
        }
        _ => {
            let one = exprs.whole(1, node.ty);
            Some(exprs.make(Op::Compare(Test::Equal), &[term, one], Scalar::Bool))
        }
    }
}

impl Turn {
    fn bound_value(&self, data: &Data) -> Option<Expr> {
        self.binds.iter().find(|bind| data.origin == Origin::Bound(bind.0)).map(|bind| bind.1)
    }

    fn has_own_index(&self, index: &Poly) -> bool {
        index.any(&|symbol: &Symbol| symbol.data().is_some_and(|data| self.bound_value(data).is_some()))
    }

    /// Takes its stores at a bound index out, each with where its cursor counts. `None` if one is no compaction.
    pub fn take_compactions(
        &mut self,
        is_guarded: &dyn Fn(ArrayId) -> bool,
        function: &mut Function,
    ) -> Option<Vec<(Compaction, Expr)>> {
        let (all, mut found) = (self.stores.clone(), Vec::new());
        let (indirect, direct): (Vec<_>, Vec<_>) = all.iter().cloned().partition(|it| self.has_own_index(&it.0.index));
        for (to, stored) in indirect {
            let (base, 1, data) = split_index(&to.index, self.axis.id)? else { return None };
            let (offset, exprs) = (self.bound_value(&data)?, &mut function.exprs);
            let cursor = cursor_in(offset, self.axis.id, exprs)?;
            let update = self.carried[cursor].update;
            let ty = exprs[update].ty;
            let term = Recurrence::new(exprs, cursor, ty).sum(update)?;
            let when = where_one(term, exprs)?;
            let opposite = exprs.make(Op::Not, &[when], Scalar::Bool);
            let skipped = exprs.assuming(stored, opposite);
            let is_unconditional = exprs.load(skipped) != Some(&to);
            let value = if is_unconditional { stored } else { exprs.assuming(stored, when) };
            if is_guarded(to.array) || all.iter().filter(|store| store.0.array == to.array).count() > 1 {
                return None;
            }
            let furthest = &base + &data.arguments[0];
            found.push((Compaction { array: to.array, base, offset, cursor, value, is_unconditional }, when, furthest));
        }
        self.stores = direct;
        let (roots, loops) = ([self.roots(), found.iter().map(|it| it.0.value).collect()].concat(), self.loops());
        // In place, the cursor never passes the loads, which go forwards.
        let is_ahead = |load: &Access, furthest: &Poly| {
            load.index.stride(self.axis.id).constant().is_some_and(|stride| stride > 0)
                && !load.index.bends_with(self.axis.id)
                && Bounds::inside(&loops, &function.lower_bounds).prove(&(&load.index - furthest))
        };
        let is_safe = |load: &Access| found.iter().all(|it| it.0.array != load.array || is_ahead(load, &it.2));
        function.exprs.loads(roots).iter().all(is_safe).then(|| found.into_iter().map(|it| (it.0, it.1)).collect())
    }

    /// `root` with a gather for each load at a bound index. `None` if such an index is left.
    pub fn with_gathers(
        &self,
        root: Expr,
        is_guarded: &dyn Fn(ArrayId) -> bool,
        function: &mut Function,
    ) -> Option<Expr> {
        let mut gathers = Vec::new();
        for expr in function.exprs.reachable([root]) {
            if function.exprs.position(expr).is_some_and(|index| self.has_own_index(index)) {
                let Access { array, index } = function.exprs.load(expr)?.clone();
                let (base, scale, data) = split_index(&index, self.axis.id).filter(|_| !is_guarded(array))?;
                let offset = self.with_gathers(self.bound_value(&data)?, is_guarded, function)?;
                gathers.push((expr, gather(array, base, scale, offset, function)));
            }
        }
        Some(function.exprs.rewrite(root, |_, part| gathers.iter().find(|known| known.0 == part).map(|known| known.1)))
    }
}
