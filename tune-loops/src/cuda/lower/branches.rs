//! `if`, `&&`, `||`, early exits and assertions. Both branches run, each under a condition.

use std::collections::BTreeSet;
use std::ops::Range;

use quote::ToTokens;
use syn::punctuated::Punctuated;
use syn::{ExprIf, Macro, Stmt, Token};

use super::value::{Number, Value};
use super::{Binding, Lowered, Lowering, bare, stop};
use crate::expr::{Expr, Exprs, Op};
use crate::ir::{Check, Reached, Statement, declared, has_effects};
use crate::poly::Poly;
use crate::scalar::Scalar;

/// More would make proofs slow, and without them a proof is only stricter.
const MOST_FACTS: usize = 8;

/// Where a point of the body is reached.
#[derive(Clone, PartialEq)]
pub(super) struct Branch {
    /// Nothing that is written later changes it.
    pub taken: Expr,
    /// True wherever `taken` is, and made of memory that never changes, so that it can be tested beforehand.
    pub seen: Expr,
    /// Whether `seen` is true nowhere else.
    pub is_seen_exactly: bool,
    /// Values that are not negative here.
    pub facts: Vec<Poly>,
}

impl Branch {
    pub fn open(exprs: &mut Exprs) -> Self {
        let always = exprs.truth(true);
        Self { taken: always, seen: always, is_seen_exactly: true, facts: Vec::new() }
    }

    /// `None` if it is taken everywhere.
    pub fn guard(&self, exprs: &Exprs) -> Option<Reached> {
        let without_loads = (self.is_seen_exactly && !exprs[self.seen].reads).then_some(self.seen);
        (exprs.integer(self.taken) != Some(1)).then_some(Reached { taken: self.taken, without_loads })
    }
}

/// The values that are not negative where `condition` equals `truth`.
fn facts(exprs: &Exprs, condition: Expr, truth: bool) -> Vec<Poly> {
    match (&exprs[condition].op, truth) {
        (Op::Holds(margin), true) => vec![margin.clone()],
        (Op::Holds(margin), false) => vec![margin.opposite()],
        (Op::Not, _) => facts(exprs, exprs[condition].operands[0], !truth),
        (Op::And, true) | (Op::Or, false) => {
            exprs[condition].operands.iter().flat_map(|&each| facts(exprs, each, truth)).collect()
        }
        _ => Vec::new(),
    }
}

type Arm<'a, 'b> = &'a mut dyn FnMut(&mut Lowering<'b>) -> Lowered<Value>;

impl<'b> Lowering<'b> {
    pub(super) fn logic(&mut self, op: Op, operands: &[Expr]) -> Expr {
        self.function.exprs.make(op, operands, Scalar::Bool)
    }

    fn with_facts(&mut self, condition: Expr, facts: &[Poly]) -> Expr {
        facts.iter().fold(condition, |all, fact| {
            let holds = self.logic(Op::Holds(fact.clone()), &[]);
            self.logic(Op::And, &[holds, all])
        })
    }

    /// `value`, with the conditions that keep its loads in bounds above it.
    pub(super) fn beneath_facts(&mut self, value: Expr) -> Expr {
        let (always, kind) = (self.function.exprs.truth(true), self.function.exprs[value].kind);
        let facts = if self.function.exprs[value].reads { self.branch.facts.clone() } else { Vec::new() };
        let (inside, zero) = (self.with_facts(always, &facts), self.function.exprs.whole(0, kind));
        self.function.exprs.make(Op::Select, &[inside, value, zero], kind)
    }

    /// The part of this branch where `condition` holds. With `is_stored`, a variable keeps what that was.
    pub(super) fn narrowed(&mut self, condition: Expr, is_stored: bool) -> Branch {
        let (mut branch, mut new) = (self.branch.clone(), facts(&self.function.exprs, condition, true));
        new.retain(|fact| !fact.has_data() && !branch.facts.contains(fact));
        new.truncate(MOST_FACTS.saturating_sub(branch.facts.len()));
        branch.facts.extend(new.iter().cloned());
        branch.taken = self.logic(Op::And, &[branch.taken, condition]);
        if is_stored {
            let flag = self.declare("a condition", branch.taken);
            branch.taken = self.with_facts(flag, &branch.facts);
        }
        let is_volatile = self.function.is_volatile(condition);
        branch.seen = if is_volatile {
            self.with_facts(branch.seen, &new)
        } else {
            self.logic(Op::And, &[branch.seen, condition])
        };
        branch.is_seen_exactly &= !is_volatile;
        branch
    }

    /// Runs `then` where `condition` holds and `otherwise` elsewhere, and gives the value of the one that counts.
    pub(super) fn choose(
        &mut self,
        condition: Expr,
        then: Arm<'_, 'b>,
        otherwise: Option<Arm<'_, 'b>>,
        at: &dyn ToTokens,
    ) -> Lowered<Value> {
        let (outer, mark, exprs) = (self.branch.clone(), self.block.len(), &self.function.exprs);
        // Flags are stored first, since a branch may change what the condition reads.
        let is_positional = !exprs[condition].reads && exprs.any([condition], |node| matches!(node.op, Op::Holds(_)));
        let is_stored = !is_positional && exprs.integer(condition).is_none();
        let opposite = self.logic(Op::Not, &[condition]);
        let yes = self.narrowed(condition, is_stored);
        let no = otherwise.is_some().then(|| self.narrowed(opposite, is_stored));
        let flags = self.block.len() - mark;

        self.branch = yes.clone();
        let first = then(self);
        let after_yes = std::mem::replace(&mut self.branch, outer.clone());
        let no = no.unwrap_or_else(|| self.rest(&yes, condition, is_stored));
        self.branch = no.clone();
        let second = otherwise.map_or(Ok(Value::UNIT), |otherwise| otherwise(self));
        let after_no = std::mem::replace(&mut self.branch, outer);
        let (first, second) = (first?, second?);

        let is_dead = |this: &Self, branch: &Branch| this.function.exprs.integer(branch.taken) == Some(0);
        let has_left = after_yes != yes || after_no != no;
        match (has_left, is_dead(self, &after_yes), is_dead(self, &after_no)) {
            (false, ..) => {}
            (_, true, _) => self.branch = after_no,
            (_, _, true) => self.branch = after_yes,
            _ => {
                self.branch.taken = self.logic(Op::Or, &[after_yes.taken, after_no.taken]);
                self.branch.seen = self.logic(Op::Or, &[after_yes.seen, after_no.seen]);
                self.branch.is_seen_exactly = after_yes.is_seen_exactly && after_no.is_seen_exactly;
            }
        }
        let has_effect = |statement: &Statement| match statement {
            Statement::Assign(assignment) => !assignment.declares,
            Statement::Check(check) => check.when != yes.seen && check.when != no.seen,
            _ => true,
        };
        if has_left || self.block[mark..].iter().any(has_effect) {
            let chosen = if self.function.is_volatile(condition) { yes.taken } else { condition };
            return self.merge(chosen, first, second, at);
        }
        let value = self.merge(condition, first, second, at)?;
        if !self.depends_on(&value, mark..mark + flags) {
            self.block.drain(mark..mark + flags);
        }
        Ok(value)
    }

    /// Whether `value` reads what these statements declare, itself or through a later declaration.
    ///
    /// A helper's `return` makes its value read the flags of the branch that called it.
    fn depends_on(&self, value: &Value, statements: Range<usize>) -> bool {
        let reads = |value: Expr, arrays: &BTreeSet<usize>| {
            self.function.exprs.loads([value]).iter().any(|load| arrays.contains(&load.array))
        };
        let mut arrays = declared(&self.block[statements.clone()]);
        for statement in &self.block[statements.end..] {
            statement.each_assignment(&mut |_, it| arrays.extend(reads(it.value, &arrays).then_some(it.to.array)));
        }
        value.numbers().into_iter().any(|number| reads(number, &arrays))
    }

    /// The part of this branch that `yes`, where `condition` held, leaves over.
    fn rest(&mut self, yes: &Branch, condition: Expr, is_stored: bool) -> Branch {
        let opposite = self.logic(Op::Not, &[condition]);
        let mut rest = self.narrowed(opposite, false);
        if is_stored {
            let missed = self.logic(Op::Not, &[yes.taken]);
            let missed = self.logic(Op::And, &[self.branch.taken, missed]);
            rest.taken = self.with_facts(missed, &rest.facts[self.branch.facts.len()..]);
        }
        rest
    }

    pub(super) fn merge(
        &mut self,
        condition: Expr,
        then: Value,
        otherwise: Value,
        at: &dyn ToTokens,
    ) -> Lowered<Value> {
        let mut each = |pairs: Vec<(Value, Value)>| {
            pairs.into_iter().map(|(a, b)| self.merge(condition, a, b, at)).collect::<Lowered<Vec<_>>>()
        };
        Ok(match (then, otherwise) {
            (Value::Never, other) | (other, Value::Never) => other,
            (Value::Fields(a, record), Value::Fields(b, _)) => {
                let other = |name: &String| b.iter().find(|it| it.0 == *name).map_or(Value::Never, |it| it.1.clone());
                let members = each(a.iter().map(|(name, member)| (member.clone(), other(name))).collect())?;
                Value::Fields(a.into_iter().map(|it| it.0).zip(members).collect(), record)
            }
            (Value::List(a), Value::List(b)) => Value::List(each(a.into_iter().zip(b).collect())?),
            (Value::Number(a), Value::Number(b)) => {
                self.learnt.inference.unify(a.kind, b.kind);
                Value::Number(self.node(Op::Select, &[condition, a.value, b.value], a.kind, at)?)
            }
            _ => {
                return stop(
                    at,
                    "an `if` in a kernel can choose between numbers, but not between slices or references; choose an offset",
                );
            }
        })
    }

    pub(super) fn condition(&mut self, expr: &syn::Expr) -> Lowered<Expr> {
        if let syn::Expr::Let(binding) = bare(expr) {
            return stop(
                binding.let_token,
                "a kernel cannot use `if let`; compare the index with the length, and index the slice",
            );
        }
        let Number { value, kind } = self.number(expr)?;
        self.learnt.inference.unify(kind, super::inference::BOOL);
        Ok(value)
    }

    pub(super) fn choice(&mut self, choice: &ExprIf) -> Lowered<Value> {
        let condition = self.condition(&choice.cond)?;
        let ending = match choice.then_branch.stmts.last() {
            Some(Stmt::Expr(syn::Expr::Return(_), _)) => (self.frame.depth == 0).then_some(false),
            Some(
                Stmt::Macro(syn::StmtMacro { mac, .. }) | Stmt::Expr(syn::Expr::Macro(syn::ExprMacro { mac, .. }), _),
            ) => is_panic(mac).then_some(true),
            _ => None,
        };
        // Where an exit can be foreseen, the body as written takes it.
        if ending.is_some_and(|panics| panics || !self.is_unforeseeable(condition)) {
            // What a panic prints tells no types.
            let skipped = &choice.then_branch.stmts;
            self.pass_over(&skipped[..skipped.len() - usize::from(ending == Some(true))]);
            let opposite = self.logic(Op::Not, &[condition]);
            self.demand(opposite);
            return choice.else_branch.as_ref().map_or(Ok(Value::UNIT), |(_, otherwise)| self.rvalue(otherwise));
        }
        let then = &mut |this: &mut Self| this.block_value(&choice.then_branch);
        match &choice.else_branch {
            Some((_, otherwise)) => {
                self.choose(condition, then, Some(&mut |this| this.rvalue(otherwise)), &choice.if_token)
            }
            None => self.choose(condition, then, None, &choice.if_token),
        }
    }

    /// Statements that are not lowered may still settle the types of the variables that they name.
    fn pass_over(&mut self, statements: &[Stmt]) {
        for (name, binding) in &self.frame.scope {
            if let Binding::Value(value) = binding
                && statements.iter().any(|it| tune_syntax::mentions(it, &|word| word.trim_start_matches("r#") == name))
            {
                self.unfollowed.values.push(value.clone());
            }
        }
    }

    /// Whether `condition` reads what the loops may write. Each pass meets the same exits, and repeats the first's answer.
    fn is_unforeseeable(&mut self, condition: Expr) -> bool {
        let is_volatile = self.function.is_volatile(condition) || !self.branch.is_seen_exactly;
        self.exits += 1;
        if self.learnt.exits.len() < self.exits {
            self.learnt.exits.push(is_volatile || self.learnt.stands_alone);
        }
        self.learnt.exits[self.exits - 1]
    }

    pub(super) fn assertion(&mut self, mac: &Macro) -> Lowered<Value> {
        let name = mac.path.get_ident().map(ToString::to_string).unwrap_or_default();
        let arguments = mac.parse_body_with(Punctuated::<syn::Expr, Token![,]>::parse_terminated).unwrap_or_default();
        let mark = self.block.len();
        let condition = match (name.trim_start_matches("debug_"), &arguments.iter().collect::<Vec<_>>()[..]) {
            ("assert", [condition, ..]) => self.condition(condition)?,
            ("assert_eq", [left, right, ..]) => self.condition(&syn::parse_quote!((#left) == (#right)))?,
            ("assert_ne", [left, right, ..]) => self.condition(&syn::parse_quote!((#left) != (#right)))?,
            _ if is_panic(mac) => {
                let never = self.function.exprs.truth(false);
                self.block.push(Statement::Check(Check { when: self.branch.taken, test: never, margin: None }));
                return Ok(Value::Never);
            }
            _ => {
                return stop(
                    mac,
                    "the only macros in a kernel are `vec!`, assertions and panics; write this out, or move it out of the function",
                );
            }
        };
        let is_debug = name.starts_with("debug_");
        if is_debug && has_effects(&self.block[mark..]) {
            self.obstacle(format!("`{name}!` assigns, which only some builds do"));
        }
        // Most optimised builds do not run these, and one on data would cost a pass over it.
        if !is_debug || !self.function.exprs[condition].reads {
            self.demand(condition);
        }
        Ok(Value::UNIT)
    }
}

fn is_panic(mac: &Macro) -> bool {
    mac.path.is_ident("panic") || mac.path.is_ident("unreachable")
}
