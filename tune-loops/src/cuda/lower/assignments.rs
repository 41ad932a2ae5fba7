//! `=` and `+=`, with their sides evaluated in Rust's order.

use syn::{Expr, ExprAssign, ExprBinary};
use tune_syntax::{mentions, spelling};

use super::types::Type;
use super::value::Value;
use super::{Binding, Lowered, Lowering, bare};
use crate::ir::has_effects;

impl Lowering<'_> {
    pub(super) fn assignment(&mut self, assign: &ExprAssign) -> Lowered<()> {
        // The right side is handed over, so it is no second owner of a vector.
        let (value, mark) = (self.scoped(|this| this.rvalue(&assign.right))?, self.block.len());
        if matches!(bare(&assign.left), Expr::Tuple(_) | Expr::Array(_) | Expr::Call(_) | Expr::Struct(_)) {
            return self.destructure(&assign.left, value);
        }
        let place = self.value(&assign.left)?;
        let value = self.hold(value, mark);
        self.check_owners(&place, &value);
        self.assign(place, value, &assign.left)
    }

    /// All parts are read first. Each place is then found after those to its left were assigned to.
    fn destructure(&mut self, targets: &Expr, value: Value) -> Lowered<()> {
        let value = self.settle("a value", value);
        let mut pairs = self.pair_up(targets, value)?;
        for next in 0..pairs.len() {
            let target = pairs[next].0;
            let place = self.value(target)?;
            self.check_owners(&place, &pairs[next].1);
            let overwritten = place.vectors();
            for (_, part) in &mut pairs[next..] {
                *part = self.copy_vectors(part.clone(), &|array| overwritten.contains(array), target)?;
            }
            self.write(place, pairs[next].1.clone(), false, target)?;
        }
        Ok(())
    }

    /// Each place in `targets`, with its part of `value`.
    fn pair_up<'e>(&mut self, targets: &'e Expr, value: Value) -> Lowered<Vec<(&'e Expr, Value)>> {
        let parts: Lowered<Vec<_>> = match bare(targets) {
            _ if matches!(value, Value::Never) => return Ok(Vec::new()),
            Expr::Infer(_) => return Ok(Vec::new()),
            Expr::Tuple(syn::ExprTuple { elems, .. }) | Expr::Call(syn::ExprCall { args: elems, .. }) => {
                let part = |(at, it): (usize, &'e Expr)| Ok((it, self.field(value.clone(), &at.to_string(), it)?));
                elems.iter().enumerate().map(part).collect()
            }
            Expr::Array(list) => {
                let part = |(at, it): (i64, &'e Expr)| Ok((it, self.element(value.clone(), &at.into(), it)?));
                (0..).zip(&list.elems).map(part).collect()
            }
            Expr::Struct(record) => {
                let part =
                    |it: &'e syn::FieldValue| Ok((&it.expr, self.field(value.clone(), &spelling(&it.member), it)?));
                record.fields.iter().map(part).collect()
            }
            _ => return Ok(vec![(targets, value)]),
        };
        let mut pairs = Vec::new();
        for (inner, part) in parts? {
            pairs.extend(self.pair_up(inner, part)?);
        }
        Ok(pairs)
    }

    /// `left word= right`.
    pub(super) fn compound_assignment(&mut self, word: &str, binary: &ExprBinary) -> Lowered<Value> {
        let (start, right, mark) = (self.block.len(), self.rvalue(&binary.right)?, self.block.len());
        let place = self.value(&binary.left)?;
        let is_number = matches!(place, Value::Cell(..) | Value::Number(_));
        let is_generic = self.frame.scope.iter().any(|(_, it)| matches!(it, Binding::Type(Type::Number(_))));
        // Only the built-in operator evaluates its right side first. A trait's starts on the left.
        let may_be_of_trait = !is_number || !matches!(right, Value::Number(_)) || is_generic;
        if may_be_of_trait
            && (has_effects(&self.block[start..mark]) && self.may_shift(&binary.left)
                || has_effects(&self.block[mark..]) && self.may_vary(&binary.right))
        {
            self.obstacle(format!("one side of an overloaded `{word}=` may assign to what the other reads"));
        }
        let right = self.hold(right, mark);
        if !is_number {
            let place = if self.is_in_temporary(&binary.left) { self.writable(place, binary)? } else { place };
            return self.overloaded(&format!("{word}="), vec![place.borrowed(), right], binary);
        }
        let new = self.operator(word, place.clone(), right, binary)?;
        self.assign(place, new, &binary.left).map(|()| Value::UNIT)
    }

    /// Whether an assignment could make `place` stand for other memory.
    fn may_shift(&self, place: &Expr) -> bool {
        match bare(place) {
            Expr::Path(_) => false,
            Expr::Field(syn::ExprField { base: inner, .. }) | Expr::Unary(syn::ExprUnary { expr: inner, .. }) => {
                self.may_shift(inner)
            }
            Expr::Index(indexed) => self.may_shift(&indexed.expr) || self.may_vary(&indexed.index),
            other => self.may_vary(other),
        }
    }

    /// Whether an assignment could change the value of `expr`.
    fn may_vary(&self, expr: &Expr) -> bool {
        mentions(expr, &|word| {
            let Some(Binding::Value(value)) = self.binding(word.trim_start_matches("r#")) else { return false };
            match value.clone().target() {
                Value::Number(_) => false,
                place @ (Value::Cell(..) | Value::Run(_)) => {
                    place.arrays().iter().any(|&array| self.function.may_change(array))
                }
                _ => true,
            }
        })
    }
}
