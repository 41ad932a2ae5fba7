//! Conditions. Those on floats become selects. Those on sizes must hold, or the body runs as written.

use syn::punctuated::Punctuated;
use syn::{BinOp, Expr, ExprIf, Macro, Stmt, Token, UnOp};

use super::{Lowered, Lowering, Real, Value, bare, stop};
use crate::expr::{Op, Test};
use crate::poly::Poly;

const GUARD: &str = "an `if` in a loop can compare only floats; put integer bounds in the loop's range";

impl Lowering {
    /// `then` where `condition` holds, else `otherwise`. Both are computed, which the entry check makes safe.
    pub(super) fn select(&mut self, condition: &Expr, then: Real, otherwise: Real) -> Lowered<Real> {
        let (test, left, right, negated) = match bare(condition) {
            Expr::Unary(not) if matches!(not.op, UnOp::Not(_)) => return self.select(&not.expr, otherwise, then),
            Expr::MethodCall(call) if call.method == "is_nan" && call.args.is_empty() => {
                let value = self.real(&call.receiver)?.value;
                (Test::Equal, value, value, true)
            }
            Expr::Binary(both) if matches!(both.op, BinOp::And(_)) => {
                let second = self.select(&both.right, then, otherwise)?;
                return self.select(&both.left, second, otherwise);
            }
            Expr::Binary(either) if matches!(either.op, BinOp::Or(_)) => {
                let second = self.select(&either.right, then, otherwise)?;
                return self.select(&either.left, then, second);
            }
            Expr::Binary(binary) => {
                let (Value::Real(left), Value::Real(right)) = (self.value(&binary.left)?, self.value(&binary.right)?)
                else {
                    return stop(condition, GUARD);
                };
                self.types.unify(left.kind, right.kind);
                let (left, right) = (left.value, right.value);
                match binary.op {
                    BinOp::Lt(_) => (Test::Less, left, right, false),
                    BinOp::Gt(_) => (Test::Less, right, left, false),
                    BinOp::Le(_) => (Test::AtMost, left, right, false),
                    BinOp::Ge(_) => (Test::AtMost, right, left, false),
                    BinOp::Eq(_) => (Test::Equal, left, right, false),
                    BinOp::Ne(_) => (Test::Equal, left, right, true),
                    _ => return stop(condition, GUARD),
                }
            }
            _ => return stop(condition, GUARD),
        };
        let (yes, no) = if negated { (otherwise, then) } else { (then, otherwise) };
        self.node(Op::Select(test), &[left, right, yes.value, no.value], then.kind, condition)
    }

    /// An `if` that gives a value.
    pub(super) fn choice(&mut self, choice: &ExprIf) -> Lowered<Real> {
        let (Value::Real(then), Some((_, otherwise))) = (self.value_block(&choice.then_branch)?, &choice.else_branch)
        else {
            return stop(choice.if_token, "an `if` that gives a value must give a float in both branches");
        };
        let otherwise = self.real(otherwise)?;
        self.types.unify(then.kind, otherwise.kind);
        self.select(&choice.cond, then, otherwise)
    }

    /// Whether all that this `if` does is to leave the function.
    pub(super) fn is_exit(choice: &ExprIf) -> bool {
        let leaves = match &choice.then_branch.stmts[..] {
            [Stmt::Expr(Expr::Return(_), _)] => true,
            [Stmt::Macro(syn::StmtMacro { mac, .. }) | Stmt::Expr(Expr::Macro(syn::ExprMacro { mac, .. }), _)] => {
                mac.path.is_ident("panic")
            }
            _ => false,
        };
        leaves && choice.else_branch.is_none()
    }

    pub(super) fn assertion(&mut self, mac: &Macro) -> Lowered<()> {
        let name = mac.path.get_ident().map(ToString::to_string).unwrap_or_default();
        let arguments = mac.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated).unwrap_or_default();
        match (name.trim_start_matches("debug_"), &arguments.iter().collect::<Vec<_>>()[..]) {
            ("assert", [condition, ..]) => self.demand(condition, true),
            ("assert_eq", [left, right, ..]) => self.demand(&syn::parse_quote!((#left) == (#right)), true),
            ("assert_ne", [left, right, ..]) => self.demand(&syn::parse_quote!((#left) == (#right)), false),
            _ => stop(mac, "the only macros in a kernel are assertions on sizes; move this out of the function"),
        }
    }

    /// Makes generated code run only where `condition` equals `wanted`.
    pub(super) fn demand(&mut self, condition: &Expr, wanted: bool) -> Lowered<()> {
        let outer = std::mem::replace(&mut self.asserting, true);
        let margins = self.margins(condition, wanted);
        self.asserting = outer;
        margins?.into_iter().try_for_each(|margin| self.require(margin, condition))
    }

    /// Values that are all at least zero only if `condition` equals `wanted`.
    fn margins(&mut self, condition: &Expr, wanted: bool) -> Lowered<Vec<Poly>> {
        let refusal =
            || stop(condition, "an assertion or early exit in a kernel must compare sizes; move this one out");
        let binary = match bare(condition) {
            Expr::Unary(not) if matches!(not.op, UnOp::Not(_)) => return self.margins(&not.expr, !wanted),
            Expr::MethodCall(call) if call.method == "is_empty" => {
                let Value::Slice(slice) = self.value(&call.receiver)? else { return refusal() };
                return Ok(vec![if wanted { -&slice.length } else { &slice.length + -1 }]);
            }
            Expr::Binary(binary) => binary,
            _ => return refusal(),
        };
        if matches!(binary.op, BinOp::And(_) | BinOp::Or(_)) {
            let (left, right) = (self.margins(&binary.left, wanted)?, self.margins(&binary.right, wanted)?);
            let needs_both = matches!(binary.op, BinOp::And(_)) == wanted;
            return if needs_both { Ok([left, right].concat()) } else { refusal() };
        }
        let (Value::Integer(left), Value::Integer(right)) = (self.value(&binary.left)?, self.value(&binary.right)?)
        else {
            return refusal();
        };
        self.types.unify(left.kind, right.kind);
        self.require_fits(&left.value, condition)?;
        self.require_fits(&right.value, condition)?;
        let (above, below) = (&left.value - &right.value, &right.value - &left.value);
        Ok(match (&binary.op, wanted) {
            (BinOp::Ge(_), true) | (BinOp::Lt(_), false) => vec![above],
            (BinOp::Le(_), true) | (BinOp::Gt(_), false) => vec![below],
            (BinOp::Gt(_), true) | (BinOp::Le(_), false) => vec![&above + -1],
            (BinOp::Lt(_), true) | (BinOp::Ge(_), false) => vec![&below + -1],
            (BinOp::Eq(_), true) | (BinOp::Ne(_), false) => vec![above, below],
            // Of the two ways to differ, being greater is the usual one, as in `n != 0`.
            (BinOp::Ne(_), true) | (BinOp::Eq(_), false) if left.value.constant().is_some() => vec![&below + -1],
            (BinOp::Ne(_), true) | (BinOp::Eq(_), false) => vec![&above + -1],
            _ => return refusal(),
        })
    }
}
