//! What must hold for generated code to do what the body does.

use super::Lowering;
use crate::expr::{Expr, Op};
use crate::ir::{Check, Statement};
use crate::poly::Poly;
use crate::proofs::Proofs;
use crate::scalar::Scalar;

impl Lowering<'_> {
    /// The first pass knows no types, and so proves nothing.
    fn prove<T>(&mut self, proof: impl FnOnce(&mut Proofs<'_>) -> Result<T, String>) {
        let (function, facts, seen) = (&mut self.function, &self.branch.facts, self.branch.seen);
        let mut proofs = Proofs { function, loops: &self.loops, facts, seen, block: &mut self.block };
        if self.learnt.inference.is_solved()
            && let Err(reason) = proof(&mut proofs)
        {
            self.obstacle(reason.split("; ").next().unwrap_or_default());
        }
    }

    pub(super) fn require(&mut self, margin: &Poly, arrays: &[usize]) {
        self.prove(|proofs| proofs.require(margin, arrays));
    }

    pub(super) fn require_equal(&mut self, a: &Poly, b: &Poly, arrays: &[usize]) {
        self.require(&(a - b), arrays);
        self.require(&(b - a), arrays);
    }

    pub(super) fn require_fits(&mut self, value: &Poly) {
        self.prove(|proofs| proofs.require_fits(value));
    }

    pub(super) fn check_fits(&mut self, value: Poly) {
        self.prove(|proofs| {
            proofs.check_fits(value);
            Ok(())
        });
    }

    /// Makes generated code run only if `condition` is true wherever this point of the body is reached.
    pub(super) fn demand(&mut self, condition: Expr) {
        match (self.function.exprs[condition].op.clone(), self.function.exprs[condition].operands.clone()) {
            (Op::Constant(1), _) => {}
            (Op::Holds(margin), _)
                if self.function.exprs.integer(self.branch.seen) == Some(1)
                    || !self.function.exprs[self.branch.seen].reads =>
            {
                self.require(&margin, &[])
            }
            (Op::And, both) => both.into_iter().for_each(|each| self.demand(each)),
            (Op::Not, inner) if self.function.exprs[inner[0]].op == Op::Or => {
                for each in self.function.exprs[inner[0]].operands.clone() {
                    let opposite = self.function.exprs.make(Op::Not, &[each], Scalar::Bool);
                    self.demand(opposite);
                }
            }
            _ => {
                let when = if self.function.is_volatile(condition) { self.branch.taken } else { self.branch.seen };
                self.block.push(Statement::Check(Check { when, test: condition, margin: None }));
            }
        }
    }
}
