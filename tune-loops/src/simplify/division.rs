//! Divides by multiplying, where a nest leaves the divisor alone. No processor divides vectors of integers.

use std::collections::BTreeMap;

use crate::expr::{Expr, Op, Test};
use crate::ir::{Assignment, Function, Statement, Storage};
use crate::liveness::assignments;
use crate::scalar::Scalar;

/// What is computed of a divisor before the nest. All are unsigned.
#[derive(Clone, Copy)]
struct Divisor {
    reciprocal: Expr,
    shifts: [Expr; 2],
}

pub fn divide_by_reciprocals(statements: &mut Vec<Statement>, function: &mut Function) {
    for mut statement in std::mem::take(statements) {
        if matches!(statement, Statement::Loop(..)) {
            let (written, mut divisors) = (assignments(std::slice::from_ref(&statement)), BTreeMap::new());
            statement.change(&mut |assignment| {
                let mut done = BTreeMap::new();
                for expr in function.exprs.reachable([assignment.value]) {
                    let (exprs, node) = (&function.exprs, function.exprs[expr].clone());
                    let operands = Vec::from_iter(node.operands.iter().map(|operand| done[operand]));
                    let is_steady = |part: Expr| {
                        let is_kept = |array| {
                            function.arrays[array].storage == Storage::Variable && !written.contains_key(&array)
                        };
                        exprs.positions([part]).iter().all(|position| position.is_fixed())
                            && exprs.loads([part]).iter().all(|load| is_kept(load.array))
                    };
                    let new = match (&node.op, &operands[..]) {
                        // The compiler does the same for a constant.
                        (Op::Div | Op::Rem, &[value, by])
                            if node.ty.is_integer()
                                && exprs.integer(by).is_none()
                                && is_steady(by)
                                && !is_steady(value) =>
                        {
                            let divisor = *divisors.entry(by).or_insert_with(|| prepared(by, statements, function));
                            divided(&node.op, value, by, divisor, function)
                        }
                        _ => function.exprs.with_operands(expr, &operands),
                    };
                    done.insert(expr, new);
                }
                assignment.value = done[&assignment.value];
            });
        }
        statements.push(statement);
    }
}

/// The size of an integer, as an unsigned one of at least 32 bits.
fn magnitude(value: Expr, function: &mut Function) -> Expr {
    let (exprs, ty) = (&mut function.exprs, Scalar::U32);
    let own = exprs[value].ty;
    let size = if exprs[value].range.0 < 0 { exprs.make(Op::Abs, &[value], own) } else { value };
    let size = exprs.make(Op::Cast, &[size], own.unsigned());
    exprs.make(Op::Cast, &[size], if own.bytes() < 8 { ty } else { Scalar::U64 })
}

fn prepared(by: Expr, statements: &mut Vec<Statement>, function: &mut Function) -> Divisor {
    let size = magnitude(by, function);
    let (exprs, ty) = (&mut function.exprs, Scalar::U32);
    let own = exprs[size].ty;
    let (one, own_one, bits) = (exprs.whole(1, ty), exprs.whole(1, own), exprs.whole(own.bits().into(), ty));
    let less = exprs.make(Op::Sub, &[size, own_one], own);
    let zeros = exprs.make(Op::Call("leading_zeros"), &[less], ty);
    let power = exprs.make(Op::Sub, &[bits, zeros], ty);
    let first = exprs.make(Op::Min, &[power, one], ty);
    let values = [exprs.make(Op::Reciprocal, &[size], own), first, exprs.make(Op::Sub, &[power, first], ty)];
    let [reciprocal, shifts @ ..] = values.map(|value| {
        let ty = function.exprs[value].ty;
        let to = function.new_variable("a part of a divisor", ty);
        statements.push(Statement::Assign(Assignment { to: to.clone(), value, declares: true }));
        function.exprs.make(Op::Load(to), &[], ty)
    });
    Divisor { reciprocal, shifts }
}

/// The quotient or the remainder, by `op`.
fn divided(op: &Op, value: Expr, by: Expr, Divisor { reciprocal, shifts }: Divisor, function: &mut Function) -> Expr {
    let size = magnitude(value, function);
    let exprs = &mut function.exprs;
    let (ty, wide) = (exprs[value].ty, exprs[size].ty);
    let high = exprs.make(Op::MulHigh, &[size, reciprocal], wide);
    let gap = exprs.make(Op::Sub, &[size, high], wide);
    let half = exprs.make(Op::Shr, &[gap, shifts[0]], wide);
    let sum = exprs.make(Op::Add, &[half, high], wide);
    let whole = exprs.make(Op::Shr, &[sum, shifts[1]], wide);
    let mut quotient = exprs.make(Op::Cast, &[whole], ty);
    if ty.is_signed() {
        let (signs, zero) = (exprs.make(Op::Xor, &[value, by], ty), exprs.whole(0, ty));
        let differ = exprs.make(Op::Compare(Test::Less), &[signs, zero], Scalar::Bool);
        let negated = exprs.make(Op::Neg, &[quotient], ty);
        quotient = exprs.make(Op::Select, &[differ, negated, quotient], ty);
    }
    if *op == Op::Div {
        return quotient;
    }
    let product = exprs.make(Op::Mul, &[quotient, by], ty);
    exprs.make(Op::Sub, &[value, product], ty)
}
