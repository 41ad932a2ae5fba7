//! Statements: `let`, assignment, `for` and `if`.

use syn::ext::IdentExt;
use syn::visit::Visit;
use syn::{BinOp, Block, Expr, ExprForLoop, ExprIf, Item, Local, Pat, RangeLimits, Stmt, Type};

use super::types::{Scalar, Variable};
use super::{Binding, Integer, Lowered, Lowering, Real, Stop, Value, bare, stop, variable};
use crate::expr::{Access, Float, Op, Test};
use crate::ir::{Assignment, Axis, Inferred, ParameterKind, Statement};
use crate::poly::{Poly, Symbol};

const MOST_LOOP_DEPTH: usize = 12;

/// A loop's variable takes `count` values, from `first` on by `step`.
struct Progression {
    first: Poly,
    step: Poly,
    count: Poly,
    kind: Variable,
}

/// Marks the names of a refused pattern, so that their uses draw no further errors.
impl Visit<'_> for Lowering {
    fn visit_pat_ident(&mut self, pattern: &syn::PatIdent) {
        self.scope.push((pattern.ident.unraw().to_string(), Binding::Tainted));
    }
}

impl Lowering {
    pub(super) fn body(&mut self, body: &Block) {
        let (leading, returned) = match (body.stmts.split_last(), self.function.result) {
            (Some((Stmt::Expr(Expr::Return(last), _), leading)), _) => (leading, last.expr.as_deref()),
            (Some((Stmt::Expr(last, None), leading)), Some(_)) => (leading, Some(last)),
            _ => (&body.stmts[..], None),
        };
        self.statements(leading);
        if let (Some(returned), Some(result)) = (returned, self.function.result) {
            self.attempt(|this| {
                let value = this.real(returned)?;
                this.types.unify(value.kind, Variable::Known(Scalar::Float(this.function.arrays[result].element)));
                this.block.push(Statement::Assign(Assignment {
                    to: variable(result),
                    value: value.value,
                    declares: true,
                }));
                Ok(())
            });
        }
    }

    fn statements(&mut self, statements: &[Stmt]) {
        // A `const` is in scope in its whole block.
        for statement in statements {
            if let Stmt::Item(Item::Const(constant)) = statement {
                let value = self.attempt(|this| this.typed(&constant.expr, Some(&constant.ty)));
                self.scope.push((constant.ident.unraw().to_string(), value.map_or(Binding::Tainted, Binding::Value)));
            }
        }
        for statement in statements {
            self.attempt(|this| match statement {
                Stmt::Local(local) => {
                    this.local(local);
                    Ok(())
                }
                Stmt::Expr(expr, _) => this.effect(expr),
                Stmt::Macro(statement) => this.assertion(&statement.mac),
                Stmt::Item(Item::Const(_)) => Ok(()),
                Stmt::Item(item) => {
                    stop(item, "the only items in a kernel are `const`s; move this out of the function")
                }
            });
        }
    }

    pub(super) fn local(&mut self, local: &Local) {
        let bindings = self.attempt(|this| match &local.init {
            Some(init) if init.diverge.is_none() => this.bind(&local.pat, None, &init.expr, local),
            _ => stop(local, "a variable in a kernel needs a plain first value, as in `let mut sum = 0.0;`"),
        });
        match bindings {
            Some(bindings) => self.scope.extend(bindings),
            None => self.visit_pat(&local.pat),
        }
    }

    fn typed(&mut self, expr: &Expr, written: Option<&Type>) -> Lowered<Value> {
        let value = self.value(expr)?;
        match (&value, written.filter(|written| !matches!(written, Type::Infer(_)))) {
            (Value::Integer(Integer { kind, .. }) | Value::Real(Real { kind, .. }), Some(written)) => {
                let Some(scalar) = Scalar::of(written) else {
                    return stop(written, "the tuner cannot see through this type; write `f32`, `f64` or `usize`");
                };
                self.types.unify(*kind, Variable::Known(scalar));
                Ok(value)
            }
            _ => Ok(value),
        }
    }

    fn bind(
        &mut self,
        pattern: &Pat,
        written: Option<&Type>,
        init: &Expr,
        local: &Local,
    ) -> Lowered<Vec<(String, Binding)>> {
        match (pattern, bare(init)) {
            (Pat::Type(typed), _) => self.bind(&typed.pat, Some(&typed.ty), init, local),
            (Pat::Wild(_), _) => self.typed(init, written).map(|_| Vec::new()),
            (Pat::Tuple(patterns), Expr::Tuple(values)) if patterns.elems.len() == values.elems.len() => {
                let mut bindings = Vec::new();
                for (position, (pattern, value)) in patterns.elems.iter().zip(&values.elems).enumerate() {
                    let written = match written {
                        Some(Type::Tuple(types)) => types.elems.iter().nth(position),
                        other => other,
                    };
                    bindings.extend(self.bind(pattern, written, value, local)?);
                }
                Ok(bindings)
            }
            (Pat::Ident(named), _) if named.by_ref.is_none() && named.subpat.is_none() => {
                let value = self.typed(init, written)?;
                if let Value::Real(Real { kind: kind @ Variable::Open(_), .. }) = value
                    && let Some(statement) = self.lets.iter().position(|&known| std::ptr::eq(known, local))
                {
                    let inferred = Inferred { statement, name: named.ident.clone(), float: self.types.float(kind) };
                    self.function.inferred.push(inferred);
                }
                let binding = match value {
                    Value::Real(real) if named.mutability.is_some() || self.may_change(real) => {
                        Binding::Variable(self.declare(real), real.kind)
                    }
                    constant => Binding::Value(constant),
                };
                Ok(vec![(named.ident.unraw().to_string(), binding)])
            }
            _ => stop(pattern, "a kernel cannot take this pattern apart; give each value its own `let`"),
        }
    }

    /// Whether evaluating `real` later could give another value.
    fn may_change(&self, real: Real) -> bool {
        self.function.exprs.loads([real.value]).iter().any(|load| {
            let kind = self.function.arrays[load.array].parameter.map(|number| self.function.parameters[number].kind);
            !matches!(kind, Some(ParameterKind::Slice { mutable: false, .. }))
        })
    }

    fn declare(&mut self, first: Real) -> usize {
        let array = self.array(self.types.float(first.kind), None);
        self.block.push(Statement::Assign(Assignment { to: variable(array), value: first.value, declares: true }));
        array
    }

    fn effect(&mut self, expr: &Expr) -> Lowered<()> {
        use BinOp::{AddAssign, DivAssign, MulAssign, SubAssign};
        match bare(expr) {
            Expr::ForLoop(for_loop) => self.for_loop(for_loop),
            Expr::Assign(assign) => self.assign(&assign.left, None, &assign.right, expr),
            Expr::Binary(update) if matches!(update.op, AddAssign(_) | SubAssign(_) | MulAssign(_) | DivAssign(_)) => {
                self.assign(&update.left, Some(&update.op), &update.right, expr)
            }
            Expr::If(choice) if Self::is_exit(choice) => self.demand(&choice.cond, false),
            Expr::If(choice) => self.branches(choice),
            Expr::Block(block) if block.label.is_none() => {
                self.scoped(|this| this.statements(&block.block.stmts));
                Ok(())
            }
            Expr::Macro(expr) => self.assertion(&expr.mac),
            Expr::Verbatim(nothing) if nothing.is_empty() => Ok(()),
            Expr::While(syn::ExprWhile { while_token: syn::token::While { span }, .. })
            | Expr::Loop(syn::ExprLoop { loop_token: syn::token::Loop { span }, .. }) => {
                Err(syn::Error::new(*span, "the tuner must know how often a loop runs; write `for i in 0..n`").into())
            }
            Expr::Break(_) | Expr::Continue(_) | Expr::Return(_) => {
                stop(expr, "a kernel cannot leave a loop early; put the bound in the range, or use `if` and `else`")
            }
            Expr::Unsafe(block) => {
                stop(block.unsafe_token, "index the slices plainly; the tuner removes the bounds checks")
            }
            other => self.value(other).and_then(|_| stop(other, "this statement has no effect; assign its value")),
        }
    }

    fn place(&mut self, target: &Expr) -> Lowered<(Access, Variable)> {
        let binding = match bare(target) {
            Expr::Index(indexed) => return self.element(indexed),
            Expr::Path(path) => path.path.get_ident().and_then(|name| self.binding(name)),
            _ => None,
        };
        match binding {
            Some(&Binding::Variable(array, kind)) => Ok((variable(array), kind)),
            Some(Binding::Tainted) => Err(Stop::Tainted),
            Some(Binding::Value(Value::Integer(_))) => {
                stop(target, "an integer in a kernel cannot change; compute it from the loop counters")
            }
            _ => stop(target, "a kernel can assign only to `slice[index]` or to a float declared with `let mut`"),
        }
    }

    fn assign(&mut self, target: &Expr, op: Option<&BinOp>, source: &Expr, at: &Expr) -> Lowered<()> {
        let (to, kind) = self.place(target)?;
        let (old, mut new) = (self.read(to.clone(), kind), self.real(source)?);
        self.types.unify(kind, new.kind);
        if let Some(op) = op {
            new = self.float_op(op, old, new, at)?;
        }
        if let Some(taken) = self.taken {
            new = self.where_taken(taken, new, old, at)?;
        }
        self.block.push(Statement::Assign(Assignment { to, value: new.value, declares: false }));
        Ok(())
    }

    fn where_taken(&mut self, flag: crate::expr::Expr, then: Real, otherwise: Real, at: &Expr) -> Lowered<Real> {
        let one = self.function.exprs.constant(1.0, Float::F32);
        self.node(Op::Select(Test::Equal), &[flag, one, then.value, otherwise.value], then.kind, at)
    }

    /// Runs both branches, each under a flag. Writing back an element's own value changes nothing.
    fn branches(&mut self, choice: &ExprIf) -> Lowered<()> {
        let (outer, kind) = (self.taken, Variable::Known(Scalar::Float(Float::F32)));
        let (zero, one) = (self.number(0.0, kind), self.number(1.0, kind));
        let open = outer.map_or(one, |value| Real { value, kind });
        // Both flags are stored first, since a branch may change what the condition reads.
        let mut flags = Vec::new();
        for (then, otherwise) in [(open, zero), (zero, open)].into_iter().take(1 + choice.else_branch.iter().len()) {
            let flag = self.select(&choice.cond, then, otherwise)?;
            let array = self.declare(flag);
            flags.push(self.read(variable(array), kind).value);
        }
        self.taken = Some(flags[0]);
        self.scoped(|this| this.statements(&choice.then_branch.stmts));
        if let Some((_, otherwise)) = &choice.else_branch {
            self.taken = Some(flags[1]);
            self.attempt(|this| this.effect(otherwise));
        }
        self.taken = outer;
        Ok(())
    }

    fn for_loop(&mut self, for_loop: &ExprForLoop) -> Lowered<()> {
        if self.loops.len() == MOST_LOOP_DEPTH {
            return stop(
                for_loop.for_token,
                format!("loops nest deeper than the limit of {MOST_LOOP_DEPTH}; merge some"),
            );
        }
        let Progression { first, step, count, kind } = self.progression(&for_loop.expr)?;
        let name = match &*for_loop.pat {
            Pat::Ident(named) if named.by_ref.is_none() => named.ident.unraw().to_string(),
            Pat::Wild(_) => "_".to_owned(),
            other => return stop(other, "a loop's counter needs a plain name, as in `for i in 0..n`"),
        };
        // Generated code may then assume that no rectangular loop is empty.
        if !count.has_axes() {
            self.require(&count + -1, &for_loop.expr)?;
        }
        let axis = Axis { id: self.axes_made, name: name.clone(), extent: count };
        self.axes_made += 1;
        let runs_once = axis.extent.constant() == Some(1);
        let value = if runs_once { first } else { &first + &(&step * &Symbol::Axis(axis.id).into()) };

        let outer = std::mem::take(&mut self.block);
        self.loops.push(axis.clone());
        self.scoped(|this| {
            this.scope.push((name, Binding::Value(Value::Integer(Integer { value, kind }))));
            this.statements(&for_loop.body.stmts);
        });
        self.loops.pop();
        let body = std::mem::replace(&mut self.block, outer);
        self.block.extend(if runs_once { body } else { vec![Statement::Loop(axis, body)] });
        Ok(())
    }

    fn progression(&mut self, range: &Expr) -> Lowered<Progression> {
        match bare(range) {
            Expr::Range(syn::ExprRange { start: Some(start), end: Some(end), limits, .. }) => {
                let (start, end) = (self.integer(start)?, self.integer(end)?);
                self.types.unify(start.kind, end.kind);
                self.require_fits(&start.value, range)?;
                self.require_fits(&end.value, range)?;
                let count = &(&end.value - &start.value) + i64::from(matches!(limits, RangeLimits::Closed(_)));
                Ok(Progression { first: start.value, step: 1.into(), count, kind: start.kind })
            }
            Expr::MethodCall(call) if call.method == "rev" && call.args.is_empty() => {
                let forward = self.progression(&call.receiver)?;
                let last = &forward.first + &(&forward.step * &(&forward.count + -1));
                Ok(Progression { first: last, step: -&forward.step, ..forward })
            }
            Expr::MethodCall(call) if call.method == "step_by" && call.args.len() == 1 => {
                let (dense, by) = (self.progression(&call.receiver)?, self.integer(&call.args[0])?);
                self.types.unify(by.kind, super::types::USIZE);
                let count = self.ceiling(&dense.count, &by.value, range)?;
                Ok(Progression { step: &dense.step * &by.value, count, ..dense })
            }
            _ => stop(range, "a kernel loops over ranges; write `for i in 0..n` and index the slices"),
        }
    }
}
