//! The symbols for integers that only the running loops know.

use super::{Assignment, Axis, Function, Statement};
use crate::expr::{Expr, Op};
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

    /// A loop of more turns than a 64-bit machine will ever make.
    pub fn endless_axis(&mut self, name: &str) -> Axis {
        let code = "isize::MAX";
        self.data.insert(code.into(), self.exprs.whole(i64::MAX.into(), Scalar::Isize));
        let data = Data { code: code.into(), arguments: Vec::new(), greatest: None, origin: Origin::Endless };
        self.new_axis(name, Compound::Data(data).into())
    }
}
