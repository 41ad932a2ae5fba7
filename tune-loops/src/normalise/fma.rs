//! Which products are fused into the sum that uses them, and so are never rounded.
//!
//! By default only a product with no other use is, and only into a running sum. Anywhere else the rounding may be the
//! point: `c * c - a * a` is zero at `c == a` only if both products are rounded.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{Combine, Exactness, Stage};
use crate::expr::{Expr, Exprs, Op};
use crate::ir::{ArrayId, Function, Statement};

/// What takes the value of an expression.
#[derive(Clone, Copy, PartialEq)]
enum User {
    /// The operand at this position of a node.
    Node(Expr, usize),
    /// An assignment to this array.
    Array(ArrayId),
}

/// The users of each expression of a body.
struct Uses<'a> {
    function: &'a Function,
    users: BTreeMap<Expr, Vec<User>>,
}

impl Uses<'_> {
    /// Whether the value of `expr` is used more than once, perhaps after passing through choices and variables.
    fn is_shared(&self, mut expr: Expr) -> bool {
        let (exprs, mut passed) = (&self.function.exprs, BTreeSet::new());
        while passed.insert(expr) {
            expr = match self.users[&expr][..] {
                [User::Node(user, _)] if exprs[user].op == Op::Select => user,
                [User::Node(..)] => return false,
                [User::Array(array)] if self.function.is_internal(array) => {
                    let is_load = |load: &&Expr| exprs.load(**load).is_some_and(|access| access.array == array);
                    let [&load] = self.users.keys().filter(is_load).collect::<Vec<_>>()[..] else { return true };
                    load
                }
                _ => return true,
            };
        }
        true
    }
}

/// Marks the float products that have several uses. Later those may be spread over stages, where none can count them.
pub(super) fn mark_shared_products(body: &mut [Statement], function: &mut Function) {
    let mut users = BTreeMap::<_, Vec<_>>::new();
    for statement in body.iter() {
        statement.each_assignment(&mut |_, assignment| {
            users.entry(assignment.value).or_default().push(User::Array(assignment.to.array))
        });
    }
    let all = function.exprs.reachable(users.keys().copied());
    for &user in &all {
        for (position, &operand) in function.exprs[user].operands.iter().enumerate() {
            users.entry(operand).or_default().push(User::Node(user, position));
        }
    }
    let uses = Uses { function, users };
    let is_product = |expr: Expr| function.exprs[expr].op == Op::Mul && function.exprs[expr].ty.is_float();
    let shared: BTreeSet<_> = all.iter().copied().filter(|&expr| is_product(expr) && uses.is_shared(expr)).collect();

    let (exprs, mut marked) = (&mut function.exprs, HashMap::new());
    for expr in all {
        let operands: Vec<_> = exprs[expr].operands.iter().map(|operand| marked[operand]).collect();
        let new = exprs.with_operands(expr, &operands);
        marked.insert(expr, if shared.contains(&expr) { exprs.shared(new) } else { new });
    }
    body.iter_mut()
        .for_each(|statement| statement.change(&mut |assignment| assignment.value = marked[&assignment.value]));
}

impl Stage {
    /// Each sum or difference that may be computed together with one of its operands, and that product.
    pub fn fused_products(&self, exprs: &Exprs) -> BTreeMap<Expr, Expr> {
        let is_relaxed = self.exactness == Exactness::Relaxed;
        let sums = self.folds.iter().filter(|fold| fold.combine == Some(Combine::Sum)).map(|fold| fold.update);
        let candidates = if is_relaxed { exprs.reachable(self.roots()) } else { exprs.reachable(sums) };
        let is_running = |expr: Expr| exprs.any([expr], |node| matches!(node.op, Op::Accumulator(_)));
        let product_of = |sum: Expr| {
            let (Op::Add | Op::Sub, &[left, right]) = (&exprs[sum].op, &exprs[sum].operands[..]) else { return None };
            let may_fuse = |&(product, other): &(Expr, Expr)| {
                exprs[product].op == Op::Mul
                    && exprs[product].ty.is_float()
                    && product != other
                    && (is_relaxed || (!exprs[product].is_shared && is_running(other)))
            };
            [(right, left), (left, right)].into_iter().find(may_fuse).map(|(product, _)| (sum, product))
        };
        candidates.into_iter().filter_map(product_of).collect()
    }
}
