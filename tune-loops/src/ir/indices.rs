//! The symbols for integers that only the running loops know.

use std::collections::BTreeSet;

use super::{Assignment, Axis, Function, Statement, Storage, retain};
use crate::expr::{Access, Expr, Node, Op};
use crate::poly::{Compound, Data, Origin, Poly};
use crate::scalar::Scalar;

impl Function {
    /// The statement that fixes `value` within `loops`, and the symbol for it. Unlike other data, it may be computed from
    /// memory that changes, so the entry check cannot read it.
    ///
    /// Under any guard, it must lie from zero to `limit`, which may move with the loops and never passes `greatest`.
    pub fn bound_index(&mut self, value: Expr, loops: &[Axis], limit: Poly, greatest: Poly) -> (Statement, Poly) {
        let to = self.new_variable("an index", Scalar::Isize);
        let (code, load) = (format!("index{}", to.array), self.exprs.make(Op::Load(to.clone()), &[], Scalar::Isize));
        self.data.insert(code.clone(), load);
        let arguments = [limit].into_iter().chain(loops.iter().map(|axis| Poly::axis(axis.id))).collect();
        let data = Data { code: code.into(), arguments, greatest: Some(greatest), origin: Origin::Bound(to.array) };
        let value = self.exprs.make(Op::Cast, &[value], Scalar::Isize);
        (Statement::Bind(Assignment { to, value, declares: true }), Compound::Data(data).into())
    }

    /// Drops each `Bind` whose symbol the body does not mention. True if there was one.
    pub fn remove_unused_indices(&mut self) -> bool {
        if !self.body.iter().any(Statement::has_bind) {
            return false;
        }
        let mut used = BTreeSet::new();
        let mut note = |value: &Poly| {
            value.each_symbol(&mut |symbol| {
                if let Some(Origin::Bound(variable)) = symbol.data().map(|data| data.origin) {
                    used.insert(variable);
                }
            })
        };
        for statement in &self.body {
            statement.each_assignment(&mut |loops, Assignment { to, value, .. }| {
                let extents = loops.iter().map(|axis| &axis.extent);
                extents.chain(self.exprs.positions([*value])).chain([&to.index]).for_each(&mut note);
            });
        }
        let is_unused =
            |statement: &Statement| matches!(statement, Statement::Bind(it) if !used.contains(&it.to.array));
        let has_unused = self.body.iter().any(|statement| statement.any(&is_unused));
        retain(&mut self.body, &|statement| !is_unused(statement));
        let is_variable = |load: &Access| self.arrays[load.array].storage == Storage::Variable;
        self.data.retain(|_, value| {
            self.exprs.load(*value).is_none_or(|load| !is_variable(load) || used.contains(&load.array))
        });
        has_unused
    }

    /// Whether a bound index is more than part of an element's index: an extent, a length or a value.
    pub fn has_bound_size(&self) -> bool {
        let has_extent = |it: &Statement| matches!(it, Statement::Loop(axis, _) if axis.extent.has_bound_index());
        let is_value =
            |node: &Node| matches!(&node.op, Op::Integer(value) | Op::Holds(value) if value.has_bound_index());
        let lengths = self.arrays.iter().map(|array| &array.length);
        self.body.iter().any(|statement| statement.any(&has_extent))
            || self.exprs.all().iter().any(is_value)
            || lengths.chain(self.results.iter().map(|result| &result.checked)).any(Poly::has_bound_index)
    }

    /// Whether it has an [endless](Self::endless_axis) loop.
    pub fn may_not_end(&self) -> bool {
        self.body.iter().any(|statement| statement.any(&Statement::is_endless))
    }

    /// A loop of more turns than a 64-bit machine will ever make.
    pub fn endless_axis(&mut self, name: &str) -> Axis {
        let code = "isize::MAX";
        self.data.insert(code.into(), self.exprs.whole(i64::MAX.into(), Scalar::Isize));
        let data = Data { code: code.into(), arguments: Vec::new(), greatest: None, origin: Origin::Endless };
        self.new_axis(name, Compound::Data(data).into())
    }
}
