//! Checks a function after each pass, so that a bug in autotune shows at the pass that has it.
//!
//! - A polynomial mentions only sizes, the loops around it and the indices bound before it.
//!   Conditions and lengths mention no loop.
//! - An operation has as many operands as it takes, of the types that it takes.
//! - A load and an assignment have the type of their array, and a variable has no index.
//! - Only memory that may change is assigned to, and the body's own memory is declared before it is used.
//! - No loop lies in another with its id, and an exit leaves a loop around it.
//! - Checks stand only in the inspection.

use std::collections::BTreeSet;

use super::{ArrayId, AxisId, Condition, Function, Statement, Storage};
use crate::expr::{Access, Expr, Op};
use crate::poly::{Origin, Poly, Symbol};
use crate::scalar::Scalar;

type Verdict = Result<(), String>;

fn ensure(holds: bool, fault: impl FnOnce() -> String) -> Verdict {
    if holds { Ok(()) } else { Err(fault()) }
}

/// What is in scope at one statement.
pub struct Scope<'a> {
    function: &'a Function,
    pub axes: Vec<AxisId>,
    /// `None` where declarations are gone, as in stages.
    declared: Option<BTreeSet<ArrayId>>,
}

impl<'a> Scope<'a> {
    pub fn without_declarations(function: &'a Function) -> Self {
        Self { function, axes: Vec::new(), declared: None }
    }

    pub fn poly(&self, value: &Poly) -> Verdict {
        let is_stray = |symbol: &Symbol| match symbol {
            Symbol::Size(number) => {
                self.function.parameters.get(*number).is_none_or(|it| !it.is_size() && it.slice().is_none())
            }
            Symbol::Axis(id) => !self.axes.contains(id),
            Symbol::Local(..) => true,
            Symbol::Compound(_) => match (symbol.data().map(|data| data.origin), &self.declared) {
                (Some(Origin::Bound(variable)), Some(declared)) => !declared.contains(&variable),
                _ => false,
            },
        };
        ensure(!value.any(&is_stray), || format!("`{value}` mentions what is out of scope"))
    }

    fn access(&self, Access { array, index }: &Access, ty: Scalar) -> Verdict {
        let declared = &self.function.arrays[*array];
        let (name, is_own) = (&declared.name, matches!(declared.storage, Storage::Variable | Storage::Local));
        ensure(declared.element == ty || declared.storage.run() > 1, || {
            format!("`{name}` is used as `{}`", ty.name())
        })?;
        ensure(declared.storage != Storage::Variable || index.is_zero(), || {
            format!("the variable `{name}` has an index")
        })?;
        ensure(!is_own || self.declared.as_ref().is_none_or(|all| all.contains(array)), || {
            format!("`{name}` is not declared")
        })?;
        self.poly(index)
    }

    pub fn expr(&self, root: Expr) -> Verdict {
        let exprs = &self.function.exprs;
        for node in exprs.reachable([root]).into_iter().map(|expr| &exprs[expr]) {
            let (ty, operands) = (node.ty, Vec::from_iter(node.operands.iter().map(|&operand| exprs[operand].ty)));
            let is_typed = match (&node.op, &operands[..]) {
                (Op::Load(access), []) => self.access(access, ty).map(|()| true)?,
                (Op::Integer(value), []) => self.poly(value).map(|()| ty.is_integer())?,
                (Op::Holds(margin), []) => self.poly(margin).map(|()| ty == Scalar::Bool)?,
                (Op::Parameter(number), []) => {
                    self.function.parameters.get(*number).is_some_and(|it| it.slice().is_none())
                }
                (Op::Constant(_) | Op::Accumulator(_), []) | (Op::Cast, [_]) | (Op::Call(_), [_, ..]) => true,
                (Op::Neg | Op::Abs | Op::Sqrt | Op::Not, &[a]) | (Op::Shl | Op::Shr, &[a, _]) => a == ty,
                (Op::Add | Op::Sub | Op::Mul | Op::Div | Op::Rem | Op::Min | Op::Max, &[a, b]) => a == ty && b == ty,
                (Op::And | Op::Or | Op::Xor, &[a, b]) => a == ty && b == ty && !ty.is_float(),
                (Op::MulAdd, all @ [_, _, _]) => ty.is_float() && all == [ty; 3],
                (Op::Bits, &[a]) => a.bytes() == ty.bytes() && a.is_float() != ty.is_float(),
                (Op::FromHalf, [Scalar::U16]) => ty == Scalar::F32,
                (Op::ToHalf, [Scalar::F32]) => ty == Scalar::U16,
                (Op::Compare(_), &[a, b]) => a == b && ty == Scalar::Bool,
                (Op::Select, &[condition, a, b]) => condition == Scalar::Bool && a == ty && b == ty,
                (Op::MulHigh, &[a, b]) => a == ty && b == ty,
                (Op::Reciprocal, &[a]) => a == ty,
                (Op::Pair | Op::Dot, [_, _]) => ty.is_integer(),
                (Op::DotBytes { .. }, [start, quads @ ..]) => {
                    *start == ty && ty.bytes() == 4 && quads.len() % 2 == 0 && quads.iter().all(|&it| it == Scalar::U32)
                }
                (Op::LookUp(_), [Scalar::U32]) => ty == Scalar::U32,
                _ => false,
            };
            ensure(is_typed, || format!("{:?} of {operands:?} cannot give {ty:?}", node.op))?;
        }
        Ok(())
    }

    pub fn store(&self, to: &Access, value: Expr) -> Verdict {
        ensure(self.function.may_change(to.array), || format!("`{}` is written", self.function.array_name(to.array)))?;
        self.access(to, self.function.exprs[value].ty)?;
        self.expr(value)
    }

    fn statements(&mut self, statements: &[Statement], may_check: bool) -> Verdict {
        for statement in statements {
            match statement {
                Statement::Loop(axis, body) => {
                    self.poly(&axis.extent)?;
                    ensure(!self.axes.contains(&axis.id), || format!("the loop over `{}` lies in itself", axis.name))?;
                    let outer = self.declared.clone();
                    self.axes.push(axis.id);
                    self.statements(body, may_check)?;
                    self.axes.pop();
                    self.declared = outer;
                }
                Statement::Leave(_, Some(axis)) if !self.axes.contains(axis) => {
                    return Err("an exit leaves no loop".into());
                }
                Statement::Assign(assignment) | Statement::Leave(assignment, _) | Statement::Bind(assignment) => {
                    self.expr(assignment.value)?;
                    self.declared
                        .iter_mut()
                        .filter(|_| assignment.declares)
                        .for_each(|all| _ = all.insert(assignment.to.array));
                    self.store(&assignment.to, assignment.value)?;
                }
                Statement::Check(check) => {
                    ensure(may_check, || "the body has a check".into())?;
                    self.expr(check.when).and(self.expr(check.test))?;
                }
            }
        }
        Ok(())
    }
}

impl Function {
    /// The first rule that it breaks.
    pub fn fault(&self) -> Option<String> {
        let scope = || Scope { function: self, axes: Vec::new(), declared: Some(BTreeSet::new()) };
        let values = self.conditions.iter().flat_map(|condition| match condition {
            Condition::NotNegative(value) | Condition::Fits(value) => vec![value],
            Condition::Provided(facts, margin) => facts.iter().chain([margin]).collect(),
            Condition::Distinct(shape) => shape.iter().flat_map(|(stride, extent)| [stride, extent]).collect(),
        });
        let mut values = values.chain(self.arrays.iter().map(|array| &array.length));
        let verdict =
            values.try_for_each(|value| scope().poly(value)).and_then(|()| scope().statements(&self.inspection, true));
        verdict.and_then(|()| scope().statements(&self.body, false)).err()
    }

    /// A broken rule is a bug, which like any panic leaves this one kernel as written.
    pub fn verify(&self, pass: &str) {
        if let Some(fault) = self.fault() {
            panic!("after `{pass}`, {fault}:\n{self}");
        }
    }
}
