//! The signature, and the parameters that its arguments become.

use syn::ext::IdentExt;
use syn::{FnArg, ItemFn, Pat, Signature};

use super::inference::Variable;
use super::types::Type;
use super::value::{Number, Run, Value};
use super::{Binding, Lowered, Lowering, refuse, stop};
use crate::expr::{Access, Op};
use crate::ir::{Holder, Leaf, Parameter, ParameterKind, Slice, Source, Storage};
use crate::poly::{Poly, Symbol};
use crate::scalar::Scalar;
use tune_syntax::loops::{argument_ident, argument_type};

impl Lowering<'_> {
    pub(super) fn signature(&mut self, signature: &Signature) {
        if let Some(word) = &signature.constness {
            self.errors.push(refuse(word, "a kernel picks its code at run time, so it cannot be `const`; remove this"));
        }
        if let Some(word) = &signature.asyncness {
            self.errors.push(refuse(word, "a kernel cannot be `async`; move the loops into a plain function"));
        }
        for (position, input) in signature.inputs.iter().enumerate() {
            let Some(name) = argument_ident(input) else {
                self.errors.push(refuse(input, "a kernel's argument needs a plain name, such as `n` or `_unused`"));
                continue;
            };
            let value = self.attempt(|this| this.argument(position, &name, input));
            self.name(&name, value.ok().flatten().map_or(Binding::Tainted, Binding::Value));
        }
    }

    fn argument(&mut self, position: usize, name: &syn::Ident, input: &FnArg) -> Lowered<Value> {
        let source = Source {
            argument: position,
            name: name.unraw().to_string(),
            route: Vec::new(),
            is_whole: true,
            is_tag: false,
        };
        let is_assigned =
            matches!(input, FnArg::Typed(typed) if matches!(&*typed.pat, Pat::Ident(it) if it.mutability.is_some()));
        match self.resolve(&argument_type(input))? {
            Type::Number(Variable::Known(kind)) => {
                let value = self.number_parameter(source, kind);
                return if is_assigned { self.variable(&name.to_string(), value, input) } else { Ok(value) };
            }
            Type::Reference(target, is_mutable) => {
                if let Type::Slice(element) = *target
                    && let Type::Number(Variable::Known(kind)) = *element
                {
                    return Ok(Value::Run(self.slice(source, kind, is_mutable)).borrowed());
                }
            }
            _ => {}
        }
        stop(input, "its arguments must be numbers and slices of numbers; pass each field, and flatten arrays")
    }

    fn number_parameter(&mut self, source: Source, kind: Scalar) -> Value {
        let (number, is_size) = (self.function.parameters.len(), matches!(kind, Scalar::Usize | Scalar::Bool));
        self.function.parameters.push(Parameter { source, kind: ParameterKind::Number { kind, is_size } });
        let size = Poly::from(Symbol::Size(number));
        let op = match kind {
            Scalar::Usize => Op::Integer(size),
            Scalar::Bool => Op::Holds(&size + -1),
            _ => Op::Parameter(number),
        };
        Value::Number(Number { value: self.function.exprs.make(op, &[], kind), kind: Variable::Known(kind) })
    }

    fn slice(&mut self, source: Source, kind: Scalar, is_mutable: bool) -> Run {
        let number = self.function.parameters.len();
        let is_written =
            is_mutable && (!self.learnt.inference.is_solved() || self.learnt.written.contains(&source.name));
        let length = Poly::from(Symbol::Size(number));
        let array = self.function.new_array(&source.name, kind, Storage::Input(number), length.clone());
        // Only the harness goes by these offsets.
        let holder = Holder::Slice { pointer: 0, length: size_of::<usize>() as i64, is_vector: false };
        let leaves = vec![Leaf { array, offset: 0, shape: Vec::new() }];
        let slice = Slice { holder, is_written, bytes: kind.bytes(), alignment: kind.bytes(), leaves };
        self.function.parameters.push(Parameter { source, kind: ParameterKind::Slice(slice) });
        let first = Value::Cell(Access { array, index: 0.into() }, Variable::Known(kind));
        Run { first: Box::new(first), steps: vec![(array, 1.into())], length, is_copied: false }
    }

    pub(super) fn body(&mut self, item: &ItemFn) {
        // A last `return` is no early one.
        let (leading, last) = match item.block.stmts.split_last() {
            Some((syn::Stmt::Expr(syn::Expr::Return(last), _), leading)) => (leading, last.expr.as_deref()),
            _ => (&item.block.stmts[..], None),
        };
        let lower = |this: &mut Self| {
            this.statements(leading)?;
            last.map(|last| this.value(last)).transpose()?;
            // An index that ran out of steps has no meaning.
            this.count_step(&item.sig.ident)
        };
        if let Err(stop) = lower(self) {
            self.report(stop);
        }
    }

    pub(super) fn early_return(&mut self, exit: &syn::ExprReturn) -> Lowered<Value> {
        let value = exit.expr.as_ref().map_or(Ok(Value::UNIT), |value| self.rvalue(value))?;
        if self.frame.depth == 0 {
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
}
