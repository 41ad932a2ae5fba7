//! Calls that end early, and so need not meet what the rest of the body requires.
//!
//! A function's conditions do not say where they come from, so the start of the body is lowered on its own.

use syn::{Expr, ItemFn, Stmt};
use tune_syntax::mentions;

use super::entry::{holds, integer};
use super::form::Form;
use super::lower::Body;
use crate::ir::{Condition, Function, Statement};

/// Each costs a lowering, and a function in every variant.
const MOST_RETURNS: usize = 8;

pub struct Exit {
    /// The number of the plan that says whether a call ends within `form`.
    pub test: String,
    /// The start of the body, as written.
    pub form: Form,
    pub body: Body,
}

/// `item` after a loop that does nothing, so that any start of it is a loop kernel.
pub fn padded(item: &ItemFn) -> ItemFn {
    let mut item = item.clone();
    item.block.stmts.insert(0, Stmt::Expr(syn::parse_quote!(for _ in 0..0usize {}), None));
    item
}

/// The early returns of `item` that a plan can foresee, and an empty last loop. `whole` is all of it, lowered.
pub fn find(item: &ItemFn, whole: &Function, lower: &dyn Fn(&ItemFn) -> Option<Body>) -> Vec<Exit> {
    let statements = &item.block.stmts;
    let start = |position: usize, last: Stmt| {
        let mut start = item.clone();
        let later_items = statements[position + 1..].iter().filter(|statement| matches!(statement, Stmt::Item(_)));
        start.block.stmts = statements[..position].iter().cloned().chain([last]).chain(later_items.cloned()).collect();
        // The rest may have decided the type of a literal.
        lower(&start).filter(|start| whole.exprs.all().starts_with(start.function.exprs.all()))
    };

    let returns = statements.iter().enumerate().filter(|(_, statement)| {
        matches!(statement, Stmt::Expr(Expr::If(choice), _) if mentions(choice, &|word| word == "return"))
    });
    let returns =
        returns.take(MOST_RETURNS).filter_map(|(position, choice)| returned(start(position, choice.clone())?));
    let mut exits: Vec<_> = returns.collect();

    if let Some(Stmt::Expr(Expr::ForLoop(last), _)) = statements.last() {
        let mut header = last.clone();
        header.body.stmts.clear();
        exits.extend(
            start(statements.len() - 1, Stmt::Expr(Expr::ForLoop(header), None)).and_then(|it| emptied(it, whole)),
        );
    }
    exits
}

fn returned(body: Body) -> Option<Exit> {
    let start = body.function.clone();
    let flag = start.body.iter().rev().find_map(|statement| match statement {
        Statement::Leave(flag, None) => Some(flag.value),
        _ => None,
    })?;
    Some(Exit { test: integer(&start, flag)?, form: Form::as_written(start), body })
}

/// `start` ends in the last loop of `whole`, without its body. Most conditions from in there spare an empty loop anyway.
fn emptied(body: Body, whole: &Function) -> Option<Exit> {
    let start = body.function.clone();
    let Some(Statement::Loop(axis, _)) = whole.body.last() else { return None };
    let is_needed = whole.conditions.difference(&start.conditions).any(|it| matches!(it, Condition::NotNegative(_)));
    let is_foreseen = axis.id + 1 == start.axes_made && axis.extent.is_fixed() && !start.is_sure(&axis.extent);
    (is_needed && is_foreseen).then(|| Exit { test: holds(&-&axis.extent), form: Form::as_written(start), body })
}
