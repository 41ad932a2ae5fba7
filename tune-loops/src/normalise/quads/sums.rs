//! Rewrites each integer sum as dot products of quads, and each other byte as a part of its quad.
//!
//! The instructions multiply a `u8` by an `i8`. So `(a + u) * (b + s)` becomes `u * s + a * s + b * u + a * b`, with the
//! sides chosen so that the corrections are sums over the operand that all columns share.

use std::collections::{BTreeMap, HashMap};

use super::fields::{Field, Fields};
use super::products::{FieldProduct, is_arithmetic, products};
use super::words::Words;
use crate::expr::{Expr, Op};
use crate::ir::{AxisId, Function};
use crate::normalise::Stage;
use crate::scalar::Scalar;

/// A product of an unsigned and a signed byte. `None` is one.
type Term = [Option<Field>; 2];

/// What the terms of one dot product have in common. Those that no column moves with come first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Kind {
    moves: bool,
    shared: Vec<Expr>,
    coefficient: i128,
    tables: [Option<Option<[u8; 16]>>; 2],
    /// The side whose bytes are to stay where they lie in their words.
    leading: usize,
}

/// The parts of a sum that have the same shared factors.
#[derive(Default)]
struct Group {
    addends: Vec<Expr>,
    /// Dot products that are not scaled, and so can start from the other parts.
    dots: Vec<(Op, Vec<Expr>)>,
}

pub struct Rewriter<'a> {
    function: &'a mut Function,
    column: Option<AxisId>,
    fields: Fields,
    words: Words,
    done: HashMap<Expr, Expr>,
}

impl<'a> Rewriter<'a> {
    pub fn new(stage: &Stage, function: &'a mut Function) -> Self {
        let (column, words) = (stage.column().map(|axis| axis.id), Words::new(stage, function));
        Self { function, column, fields: Fields::default(), words, done: HashMap::new() }
    }

    pub fn rewritten(&mut self, expr: Expr) -> Expr {
        self.part(expr, true)
    }

    /// Only the largest sums are tried.
    fn part(&mut self, expr: Expr, may_be_sum: bool) -> Expr {
        if let Some(&known) = self.done.get(&expr) {
            return known;
        }
        let (node, is_sum) = (self.function.exprs[expr].clone(), is_arithmetic(expr, self.function));
        let is_sum = is_sum && node.ty.bytes() <= 4;
        let new = if is_sum && may_be_sum { self.dotted(expr) } else { None }.unwrap_or_else(|| {
            let mut operands = Vec::from_iter(node.operands.iter().map(|&operand| self.part(operand, !is_sum)));
            let exprs = &mut self.function.exprs;
            // The new sum has lost its range, without which the conversion would go lane by lane.
            if node.op == Op::Cast && node.ty.is_float() && exprs.fits(node.operands[0], Scalar::I32) {
                operands[0] = exprs.make(Op::Cast, &operands, Scalar::I32);
            }
            if operands.is_empty() { self.words.byte(expr, exprs) } else { exprs.with_operands(expr, &operands) }
        });
        self.done.insert(expr, new);
        new
    }

    fn moves(&self, expr: Expr) -> bool {
        self.column.is_some_and(|axis| self.function.exprs.moves_with(expr, axis))
    }

    fn field_moves(&self, field: &Field) -> bool {
        field.sources().take(1).any(|source| self.moves(source.load))
    }

    fn dotted(&mut self, sum: Expr) -> Option<Expr> {
        let (dotted, mut plain) = products(sum, &mut self.fields, self.function);
        if dotted.is_empty() {
            return None;
        }
        let own = self.function.exprs[sum].ty;
        let ty = if own.bytes() == 4 { own } else { Scalar::I32 };
        let (mut kinds, mut constants) = (BTreeMap::<Kind, Vec<Term>>::new(), BTreeMap::<_, i128>::new());
        for product in dotted {
            let constant = constants.entry(product.shared.clone()).or_default();
            *constant += self.split(product, &mut kinds);
        }
        plain.extend(constants.into_iter().filter(|constant| constant.1 != 0));

        let mut groups = BTreeMap::<Vec<Expr>, Group>::from([(Vec::new(), Group::default())]);
        for (Kind { moves, shared, coefficient, leading, .. }, terms) in kinds {
            let (group, dot) = (groups.entry(shared).or_default(), self.dot(&terms, leading));
            if moves && coefficient == 1 {
                group.dots.push(dot);
            } else {
                let alone = self.total(Group { addends: Vec::new(), dots: vec![dot] }, ty);
                group.addends.push(self.product(&[], Some(alone), coefficient, ty));
            }
        }
        let mut outer = groups.remove(&Vec::new()).unwrap_or_default();
        for (shared, group) in groups {
            let total = self.total(group, ty);
            outer.addends.push(self.product(&shared, Some(total), 1, ty));
        }
        outer.addends.extend(plain.iter().map(|(factors, coefficient)| self.product(factors, None, *coefficient, ty)));
        let total = self.total(outer, ty);
        Some(self.function.exprs.make(Op::Cast, &[total], own))
    }

    /// Adds the terms of `product` to `kinds`, and gives the constant that remains.
    fn split(
        &self,
        FieldProduct { shared, coefficient, mut fields }: FieldProduct,
        kinds: &mut BTreeMap<Kind, Vec<Term>>,
    ) -> i128 {
        fields.sort_by_key(|field| (!self.field_moves(field), field.bits.len()));
        let is_unsigned = |field: &Field| field.offset == 0 && field.greatest() > 127;
        let (leading, [unsigned, signed]) = match &fields[..] {
            [weight, other] if is_unsigned(other) => (1, [Some(other), Some(weight)]),
            [weight, other] => (0, [Some(weight), Some(other)]),
            alone if is_unsigned(&alone[0]) => (0, [alone.first(), None]),
            alone => (1, [None, alone.first()]),
        };
        let (unsigned, signed) = (unsigned.cloned(), signed.cloned().map(Field::signed));
        // A missing side is the constant one.
        let parts = |field: &Option<Field>| match field {
            Some(field) => {
                [(Some(field.clone()), Scalar::I32.wrap(field.factor)), (None, Scalar::I32.wrap(field.offset))]
            }
            None => [(None, 0), (None, 1)],
        };
        let mut constant = 0;
        for (left, right) in
            parts(&unsigned).into_iter().flat_map(|left| parts(&signed).map(|right| (left.clone(), right)))
        {
            let (term, coefficient) = ([left.0, right.0], Scalar::I32.wrap(coefficient * left.1 * right.1));
            if term.iter().all(Option::is_none) {
                constant += coefficient;
            } else if coefficient != 0 {
                let kind = Kind {
                    moves: term.iter().flatten().any(|field| self.column.is_none() || self.field_moves(field)),
                    shared: shared.clone(),
                    coefficient,
                    tables: [0, 1].map(|side| term[side].as_ref().map(|field| field.table)),
                    leading: if term[leading].is_some() { leading } else { 1 - leading },
                };
                kinds.entry(kind).or_default().push(term);
            }
        }
        constant
    }

    /// The operation that adds `terms` up, and its quads.
    fn dot(&mut self, terms: &[Term], leading: usize) -> (Op, Vec<Expr>) {
        let exprs = &mut self.function.exprs;
        // Terms whose leading bytes have the same place in the four bytes of one word take one shift and one mask.
        let (mut natural, mut others) = (BTreeMap::<_, [Option<&Term>; 4]>::new(), Vec::new());
        for term in terms {
            let lowest = term[leading].iter().flat_map(Field::sources).next().expect("the leading side has a field");
            let (word, position) = self.words.locate(lowest, exprs);
            others.extend(natural.entry((word, position % 8)).or_default()[position as usize / 8].replace(term));
        }
        let (mut quads, partial): (Vec<_>, Vec<_>) =
            natural.into_values().partition(|quad| quad.iter().all(Option::is_some));
        others.extend(partial.into_iter().flatten().flatten());
        quads.extend(others.chunks(4).map(|four| [0, 1, 2, 3].map(|lane| four.get(lane).copied())));

        let mut operands = Vec::new();
        for (quad, side) in quads.iter().flat_map(|quad| [(quad, 0), (quad, 1)]) {
            operands.push(match terms[0][side] {
                Some(_) => self.words.quad(quad.map(|term| term?[side].as_ref()), exprs),
                None => exprs.whole(0x0101_0101, Scalar::U32),
            });
        }
        let greatest =
            |side: usize| terms.iter().map(|term| term[side].as_ref().map_or(1, Field::greatest)).fold(0, u8::max);
        (Op::DotBytes { unsigned: greatest(0), signed: greatest(1).min(128) }, operands)
    }

    fn product(&mut self, factors: &[Expr], rewritten: Option<Expr>, coefficient: i128, ty: Scalar) -> Expr {
        let mut all = Vec::from_iter(factors.iter().map(|&factor| self.part(factor, false)));
        let exprs = &mut self.function.exprs;
        all.extend(rewritten);
        all.extend((coefficient != 1 || all.is_empty()).then(|| exprs.whole(coefficient, ty)));
        let all = Vec::from_iter(all.into_iter().map(|factor| exprs.make(Op::Cast, &[factor], ty)));
        all.into_iter().reduce(|all, factor| exprs.make(Op::Mul, &[all, factor], ty)).expect("there is a factor")
    }

    /// What no column moves with is added first and the accumulator next, so that `hoist` finds the one beside the other.
    fn total(&mut self, Group { mut addends, dots }: Group, ty: Scalar) -> Expr {
        let is_running = |addend: Expr| self.function.exprs.any([addend], |node| matches!(node.op, Op::Accumulator(_)));
        addends.sort_by_cached_key(|&addend| (self.moves(addend), is_running(addend)));
        let exprs = &mut self.function.exprs;
        let start = addends.into_iter().reduce(|all, addend| exprs.make(Op::Add, &[all, addend], ty));
        let start = start.unwrap_or_else(|| exprs.whole(0, ty));
        dots.into_iter().fold(start, |start, (op, quads)| exprs.make(op, &[&[start], &quads[..]].concat(), ty))
    }
}
