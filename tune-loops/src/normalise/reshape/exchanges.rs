//! Where each turn ends by swapping the contents of two arrays, lets every other turn swap their names instead.
//!
//! ```text
//! for t { f(a, b); swap(a, b) }    →    for t by 2 { f(a, b); if there is another turn { f(b, a) } }    if odd { swap(a, b) }
//! ```

use std::collections::BTreeSet;

use super::super::private::rename_declared;
use crate::expr::{Access, Exprs, Op};
use crate::ir::{ArrayId, Axis, Condition, Function, Statement, declared};
use crate::poly::Poly;

/// A loop's body without the swap in it.
pub struct Exchange {
    arrays: [ArrayId; 2],
    before: Vec<Statement>,
    pub swap: Statement,
    after: Vec<Statement>,
}

/// The two arrays, if `statement` swaps all their elements.
fn swapped(statement: &Statement, function: &Function) -> Option<[ArrayId; 2]> {
    let Statement::Loop(axis, body) = statement else { return None };
    let [Statement::Assign(kept), Statement::Assign(first), Statement::Assign(second)] = &body[..] else { return None };
    let loaded = [kept, first, second].map(|it| function.exprs.load(it.value));
    let is_whole = |Access { array, index }: &Access| {
        let excess = &function.arrays[*array].length - &axis.extent;
        let is_known = |margin: Poly| margin.is_zero() || function.conditions.contains(&Condition::NotNegative(margin));
        *index == Poly::axis(axis.id) && is_known(-&excess) && is_known(excess)
    };
    let is_swap =
        kept.declares && loaded == [&first.to, &second.to, &kept.to].map(Some) && first.to.array != second.to.array;
    let is_lazy = [first, second].iter().any(|it| function.array_guards.contains_key(&it.to.array));
    (is_swap && !is_lazy && is_whole(&first.to) && is_whole(&second.to)).then_some([first.to.array, second.to.array])
}

impl Exchange {
    pub fn of(body: &[Statement], function: &mut Function) -> Option<Self> {
        let (at, arrays) = body.iter().enumerate().find_map(|(at, it)| Some((at, swapped(it, function)?)))?;
        if body.iter().any(|it| it.has_leave() || it.has_bind()) || arrays.iter().any(|it| declared(body).contains(it))
        {
            return None;
        }
        let [a, b] = arrays.map(|array| function.arrays[array].clone());
        for array in arrays {
            (function.arrays[array].guard, function.arrays[array].is_zeroed) =
                (a.guard.max(b.guard), a.is_zeroed || b.is_zeroed);
        }
        Some(Self { arrays, before: body[..at].to_vec(), swap: body[at].clone(), after: body[at + 1..].to_vec() })
    }

    /// The body of an even turn or of an odd one.
    pub fn turn(&self, is_odd: bool, exprs: &mut Exprs) -> Vec<Statement> {
        let ([a, b], mut parts) = (self.arrays, [self.before.clone(), self.after.clone()]);
        let other = |array: ArrayId| {
            if array == a {
                b
            } else if array == b {
                a
            } else {
                array
            }
        };
        parts[usize::from(!is_odd)].iter_mut().for_each(|statement| statement.rename(&other, exprs));
        parts.concat()
    }
}

/// Whether `statement` swaps `arrays` just where `parity` is one.
fn swaps_if_odd(statement: &Statement, arrays: [ArrayId; 2], parity: &Poly, function: &Function) -> bool {
    let Statement::Loop(branch, body) = statement else { return false };
    let [Statement::Leave(exit, _), swap] = &body[..] else { return false };
    let is_same = swapped(swap, function).is_some_and(|own| BTreeSet::from(own) == BTreeSet::from(arrays));
    branch.is_branch() && is_same && function.exprs[exit.value].op == Op::Holds(-parity)
}

/// Rewrites each such loop of `statements`. False if there is none.
pub fn alternate(statements: &mut Vec<Statement>, function: &mut Function) -> bool {
    let (mut rest, mut has_changed) = (std::mem::take(statements).into_iter().peekable(), false);
    while let Some(mut statement) = rest.next() {
        let Statement::Loop(axis, body) = &mut statement else {
            statements.push(statement);
            continue;
        };
        has_changed |= alternate(body, function);
        let Some(exchange) = Exchange::of(body, function).filter(|_| !axis.is_branch() && !axis.is_endless()) else {
            statements.push(statement);
            continue;
        };
        let (turns, even) = (function.lower_bounds.positive(&axis.extent), &Poly::axis(axis.id) * 2);
        let [mut first, second] = [0, 1].map(|odd| {
            let mut turn = exchange.turn(odd == 1, &mut function.exprs);
            turn.iter_mut().for_each(|it| it.fix(axis.id, &(&even + odd), &mut function.exprs));
            rename_declared(&mut turn, function, &mut BTreeSet::new());
            turn
        });
        first.push(Statement::Loop(function.new_axis("", (&(&turns - &even) + -2).indicator()), second));
        statements.push(Statement::Loop(Axis { extent: (&turns + 1).quotient(&2.into()), ..axis.clone() }, first));
        let parity = turns.remainder(&2.into());
        // The swap that puts the caller's slices back undoes this one.
        if rest.next_if(|next| swaps_if_odd(next, exchange.arrays, &parity, function)).is_none() {
            statements.push(Statement::Loop(function.new_axis("", parity), vec![exchange.swap]));
        }
        has_changed = true;
    }
    has_changed
}
