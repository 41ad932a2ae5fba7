//! Multiplies an integer expression out, and sorts its products by the factors that they share.
//!
//! All of it holds modulo two to the 32nd.

use std::collections::{BTreeMap, BTreeSet};

use super::fields::{Field, Fields};
use crate::expr::{Expr, Op};
use crate::ir::Function;
use crate::scalar::Scalar;

/// A field in so many products is one that they share, such as a group's scale. Fewer products fill no quad.
const MIN_PRODUCTS: usize = 4;
const MAX_PRODUCTS: usize = 1024;

/// Factors, and a constant that multiplies them.
pub type Product = (Vec<Expr>, i128);

/// `coefficient` times the shared factors times one or two fields.
pub struct FieldProduct {
    pub shared: Vec<Expr>,
    pub coefficient: i128,
    pub fields: Vec<Field>,
}

/// Whether the value of `expr` is that of its operation on its operands' values.
pub fn is_arithmetic(expr: Expr, function: &Function) -> bool {
    let (exprs, node) = (&function.exprs, &function.exprs[expr]);
    let is_ring = match node.op {
        Op::Add | Op::Sub | Op::Mul | Op::Neg | Op::Cast => true,
        Op::Shl => exprs.integer(node.operands[1]).is_some_and(|count| (0..node.ty.bits().into()).contains(&count)),
        _ => false,
    };
    is_ring
        && [expr, node.operands[0]].iter().all(|&it| exprs[it].ty.is_integer())
        && (node.ty.bytes() >= 4 || exprs.exact_range(&node.op, &node.operands, node.ty).is_some())
}

fn multiplied_out(expr: Expr, fields: &mut Fields, function: &mut Function) -> Vec<Product> {
    if let Some(constant) = function.exprs.integer(expr) {
        return vec![(Vec::new(), Scalar::I32.wrap(constant))];
    }
    if !is_arithmetic(expr, function) || fields.of(expr, function).is_some() {
        return vec![(vec![expr], 1)];
    }
    let node = function.exprs[expr].clone();
    let mut left = multiplied_out(node.operands[0], fields, function);
    let right = node.operands.get(1).map(|&operand| multiplied_out(operand, fields, function)).unwrap_or_default();
    let times = |all: Vec<Product>, by: i128| {
        Vec::from_iter(all.into_iter().map(|(factors, own)| (factors, Scalar::I32.wrap(own * by))))
    };
    match node.op {
        Op::Mul if left.len() * right.len() > MAX_PRODUCTS => return vec![(vec![expr], 1)],
        Op::Add => left.extend(right),
        Op::Sub => left.extend(times(right, -1)),
        Op::Neg => return times(left, -1),
        Op::Shl => return times(left, 1 << right[0].1),
        Op::Mul => {
            let with = |(theirs, by): &Product| {
                times(left.clone(), *by).into_iter().map(|(ours, by)| ([&ours[..], theirs].concat(), by)).collect()
            };
            return right.iter().flat_map::<Vec<_>, _>(with).collect();
        }
        _ => {}
    }
    left
}

/// The products of `sum` that dot products can compute, and the others.
pub fn products(sum: Expr, fields: &mut Fields, function: &mut Function) -> (Vec<FieldProduct>, Vec<Product>) {
    let (all, mut uses) = (multiplied_out(sum, fields, function), BTreeMap::<Expr, usize>::new());
    let distinct = all.iter().flat_map(|product| BTreeSet::from_iter(&product.0));
    distinct.for_each(|&factor| *uses.entry(factor).or_default() += 1);
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (factors, coefficient) in all {
        let (mut shared, mut own) = (Vec::new(), Vec::new());
        for &factor in &factors {
            match fields.of(factor, function).filter(|_| uses[&factor] < MIN_PRODUCTS) {
                Some(field) => own.push(field),
                None => shared.push(factor),
            }
        }
        shared.sort();
        groups.entry((shared, coefficient, own.len())).or_default().push((factors, own));
    }
    let (mut dotted, mut plain) = (Vec::new(), Vec::new());
    for ((shared, coefficient, count), members) in groups {
        let is_dotted = (1..=2).contains(&count) && members.len() >= MIN_PRODUCTS;
        for (factors, fields) in members {
            if is_dotted {
                dotted.push(FieldProduct { shared: shared.clone(), coefficient, fields });
            } else {
                plain.push((factors, coefficient));
            }
        }
    }
    (dotted, plain)
}
