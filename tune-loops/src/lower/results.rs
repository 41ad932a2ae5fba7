//! The body as a whole, and the value that it returns.

use quote::ToTokens;
use syn::{Item, ItemFn};

use super::inference::Variable;
use super::types::Type;
use super::value::Value;
use super::{Lowered, Lowering, stop};
use crate::expr::Access;
use crate::ir::{Returned, Storage};

/// A number, or an array of them at any depth, as Rust.
fn flat_type(of: &Type) -> Option<String> {
    match of {
        Type::Number(Variable::Known(scalar)) => Some(scalar.name().into()),
        Type::Array(element, count) if *count > 0 => Some(format!("[{}; {count}]", flat_type(element)?)),
        _ => None,
    }
}

fn can_return(of: &Type, is_whole: bool) -> bool {
    match of {
        Type::Fields(fields, record) => {
            (is_whole || record.is_none()) && fields.iter().all(|(_, it)| can_return(it, false))
        }
        Type::Vector(element) => flat_type(element).is_some(),
        other => flat_type(other).is_some(),
    }
}

impl Lowering<'_> {
    pub(super) fn returned_type(&mut self, written: &syn::Type) -> Lowered<Type> {
        let of = self.resolve(written)?;
        if !can_return(&of, true) || tune_syntax::mentions(written, &|word| word == "Box") {
            return stop(
                written,
                "a kernel returns numbers, arrays and vectors of them, or a tuple or a struct of those; write to a `&mut` slice",
            );
        }
        Ok(of)
    }

    pub(super) fn body(&mut self, item: &ItemFn) {
        // A last `return` is no early one.
        let (leading, last) = match item.block.stmts.split_last() {
            Some((syn::Stmt::Expr(syn::Expr::Return(last), _), leading)) => (leading, last.expr.as_deref()),
            _ => (&item.block.stmts[..], None),
        };
        let lower = |this: &mut Self| {
            let value = this.statements(leading)?;
            let value = last.map_or(Ok(value), |last| this.value(last))?;
            // An index that ran out of steps has no meaning.
            this.count_step(&item.sig.ident)?;
            let Some(of) = this.returned.clone() else { return Ok(()) };
            this.function.assembly = this.deliver(value, &of, String::new(), true, &item.sig.output)?;
            if let (Type::Fields(_, Some(_)), syn::ReturnType::Type(_, written)) = (of, &item.sig.output) {
                let name = tune_syntax::spelling(written);
                this.function.assembly.insert_str(0, name.split('<').next().unwrap_or_default());
            }
            Ok(())
        };
        if let Err(stop) = lower(self) {
            self.report(stop);
        }
    }

    pub(super) fn early_return(&mut self, exit: &syn::ExprReturn) -> Lowered<Value> {
        let value = exit.expr.as_ref().map_or(Ok(Value::UNIT), |value| self.rvalue(value))?;
        if self.frame.depth == 0 {
            if let Some(of) = self.returned.clone() {
                self.deliver(value, &of, String::new(), false, exit)?;
            }
            self.leave(None);
        } else if self.loops.len() > self.frame.loops || !self.frame.open.is_empty() {
            return stop(exit, "a helper cannot return from inside a loop; keep the value in a variable and `break`");
        } else {
            self.frame
                .returns
                .push((if self.branch.is_seen_exactly { self.branch.seen } else { self.branch.taken }, value));
            self.end_branch();
        }
        Ok(Value::Never)
    }

    /// Puts the part of the returned value at `path` where generated code returns it from. Gives Rust that reads it.
    fn deliver(&mut self, value: Value, of: &Type, path: String, is_last: bool, at: &dyn ToTokens) -> Lowered<String> {
        self.conform(&value, of);
        if let Type::Fields(fields, record) = of {
            let mut parts = String::new();
            for (name, field) in fields {
                let member =
                    if matches!(value, Value::Never) { Value::Never } else { self.field(value.clone(), name, at)? };
                let part = self.deliver(member, field, format!("{path}.{name}"), is_last, at)?;
                parts += &if record.is_some() { format!("{name}: {part}, ") } else { format!("{part}, ") };
            }
            let is_record = record.as_ref().is_some_and(|record| matches!(*record.item, Item::Struct(_)));
            return Ok(if is_record { format!(" {{ {parts}}}") } else { format!("({parts})") });
        }
        let known = self.function.results.iter().position(|result| result.path == path);
        let number = match (of, known) {
            (Type::Number(kind), _) => {
                let number = known.unwrap_or_else(|| {
                    let element = self.learnt.inference.scalar(*kind);
                    let array = self.function.new_variable("the result", element).array;
                    self.function.results.push(Returned { array, path, rust_type: element.name().into(), count: None });
                    self.function.results.len() - 1
                });
                let to = Access { array: self.function.results[number].array, index: 0.into() };
                self.write(Value::Cell(to, *kind), value, is_last, at)?;
                number
            }
            _ if !is_last || matches!(value, Value::Never) => {
                return stop(
                    at,
                    "a kernel that returns an array or a vector can return early only on its sizes; use `if` around the rest",
                );
            }
            _ => {
                let (element, is_vector) =
                    if let Type::Vector(element) = of { (&**element, true) } else { (of, false) };
                let is_whole_local = |this: &Self, value: &Value| {
                    let Value::Run(run) = value else { return false };
                    let [(array, step)] = &run.steps[..] else { return false };
                    let declared = &this.function.arrays[*array];
                    declared.storage == Storage::Local
                        && declared.length == step * &run.length
                        && !this.function.is_result(*array)
                };
                let place = if is_whole_local(self, &value) { value } else { self.variable("the result", value, at)? };
                let run = self.run(place, at)?;
                if !run.length.is_fixed() {
                    self.obstacle("the length of the result is read from data");
                }
                let (array, count) = (run.arrays()[0], is_vector.then_some(run.length));
                self.function.results.push(Returned {
                    array,
                    path,
                    rust_type: flat_type(element).unwrap_or_default(),
                    count,
                });
                self.function.results.len() - 1
            }
        };
        Ok(format!("__same{number}.cast(__parts.{number})"))
    }
}
