//! Rewrites expressions so that their values fit lanes of a given width, by their ranges and by the bits that are used.
//!
//! ```text
//! sum: u32 += abs(i32(a) - i32(b))    →    sum += u32(max(a, b) - min(a, b))
//! ```

use std::collections::HashMap;

use super::indirect::{gather, split_index, value_of};
use crate::bounds::Bounds;
use crate::expr::{Access, Expr, Node, Op, Test, range_of};
use crate::ir::{ArrayId, Axis, Condition, Function};
use crate::poly::{Origin, Poly};
use crate::scalar::Scalar;

/// A position that is to lie in 32 bits is held to less than this, either way.
const MAX_POSITION: i64 = i32::MAX as i64;
/// The longest array that is gathered from with indices of 32 bits.
const MAX_GATHERED: i64 = 1 << 30;

type Range = (i128, i128);

pub struct Narrower<'a> {
    pub function: &'a mut Function,
    /// The loops around the sweep, and then its own.
    loops: &'a [Axis],
    is_guarded: &'a dyn Fn(ArrayId) -> bool,
    /// The unsigned integer that fills a lane.
    lane: Scalar,
    pub assumed: Vec<Condition>,
    exact: HashMap<Expr, Option<Expr>>,
    low: HashMap<(Expr, Scalar), Option<Expr>>,
    ranges: HashMap<Expr, Range>,
}

impl<'a> Narrower<'a> {
    pub fn new(
        function: &'a mut Function,
        loops: &'a [Axis],
        is_guarded: &'a dyn Fn(ArrayId) -> bool,
        lane: Scalar,
    ) -> Self {
        let (assumed, exact, low, ranges) = Default::default();
        Self { function, loops, is_guarded, lane, assumed, exact, low, ranges }
    }

    fn axis(&self) -> &Axis {
        &self.loops[self.loops.len() - 1]
    }

    fn node(&self, expr: Expr) -> Node {
        self.function.exprs[expr].clone()
    }

    fn make(&mut self, op: Op, operands: &[Expr], ty: Scalar) -> Expr {
        self.function.exprs.make(op, operands, ty)
    }

    fn cast(&mut self, expr: Expr, ty: Scalar) -> Expr {
        self.make(Op::Cast, &[expr], ty)
    }

    /// Whether it is the same in all steps, so that it is computed once, on single numbers.
    fn is_uniform(&self, expr: Expr) -> bool {
        self.function.exprs.is_uniform(expr, self.axis().id)
    }

    fn is_narrow(&self) -> bool {
        self.lane.bytes() < 4
    }

    /// Whether the lanes can load or store at `access` in a few instructions, or are wide enough for it not to matter.
    pub fn can_move(&self, Access { array, index }: &Access) -> bool {
        let id = self.axis().id;
        let is_whole = index.stride(id).constant() == Some(1) && !index.bends_with(id) && !(self.is_guarded)(*array);
        is_whole || !self.is_narrow()
    }

    /// Has the entry check make sure that `value` lies from `least` to [`MAX_POSITION`] throughout the sweep.
    fn hold(&mut self, value: &Poly, least: i64) -> Option<()> {
        let bounds = Bounds::inside(self.loops, &self.function.lower_bounds);
        let ends = [bounds.lower(&(value + -least))?, bounds.lower(&(&-value + MAX_POSITION))?];
        let is_likely = |end: &Poly| end.is_fixed() && end.evaluate(&|_| 100).is_some_and(|margin| margin >= 0);
        (self.lane.bytes() >= 4 && ends.iter().all(is_likely))
            .then(|| self.assumed.extend(ends.map(Condition::NotNegative)))
    }

    /// The values of the integer `expr`, with its positions held to 32 bits.
    fn range(&mut self, expr: Expr) -> Range {
        if let Some(&known) = self.ranges.get(&expr) {
            return known;
        }
        let node = self.node(expr);
        let has_floats = node.operands.iter().any(|&operand| self.function.exprs[operand].ty.is_float());
        let range = match &node.op {
            Op::Integer(value) if node.ty.bytes() == 8 && self.hold(value, 0).is_some() => (0, MAX_POSITION.into()),
            _ if node.operands.is_empty() || has_floats || node.ty == Scalar::Bool => node.range,
            op => {
                let ranges = Vec::from_iter(node.operands.iter().map(|&operand| self.range(operand)));
                range_of(op, &ranges, node.ty).unwrap_or(node.range)
            }
        };
        self.ranges.insert(expr, range);
        range
    }

    /// A range in which the integer `expr` lies modulo the size of its type.
    pub fn modular_range(&self, expr: Expr) -> Range {
        let exprs = &self.function.exprs;
        let mut ranges = HashMap::<Expr, Range>::new();
        for part in exprs.reachable([expr]) {
            let node = &exprs[part];
            let operands = Vec::from_iter(node.operands.iter().map(|operand| ranges[operand]));
            let wrapped = match (&node.op, &operands[..]) {
                _ if !node.ty.is_integer() => node.range,
                (Op::Constant(_), _) => (node.ty.signed().wrap(node.range.0), node.ty.signed().wrap(node.range.0)),
                (Op::Select, &[_, a, b]) => (a.0.min(b.0), a.1.max(b.1)),
                (Op::Add, &[a, b]) => (a.0 + b.0, a.1 + b.1),
                (Op::Sub, &[a, b]) => (a.0 - b.1, a.1 - b.0),
                (Op::Neg, &[a]) => (-a.1, -a.0),
                (Op::Cast, &[a]) if exprs[node.operands[0]].ty.unsigned() == node.ty.unsigned() => {
                    if exprs[node.operands[0]].ty.is_float() { node.range } else { a }
                }
                _ => node.range,
            };
            let is_tighter = wrapped.1 - wrapped.0 <= node.range.1 - node.range.0;
            ranges.insert(part, if is_tighter { wrapped } else { node.range });
        }
        ranges[&expr]
    }

    /// The integers `all` in one type of the lanes' width that holds their values.
    fn fitted<const N: usize>(&mut self, all: [Expr; N]) -> Option<([Expr; N], Scalar)> {
        let ranges = all.map(|expr| self.range(expr));
        let holds = |ty: &Scalar| ranges.iter().all(|range| ty.range().0 <= range.0 && range.1 <= ty.range().1);
        let ty = [self.lane.signed(), self.lane].into_iter().find(holds)?;
        let narrowed = all.map(|expr| self.low(expr, ty));
        narrowed.iter().all(Option::is_some).then(|| (narrowed.map(|expr| expr.expect("it was tested")), ty))
    }

    /// The same value in the lanes' signed type, if it is an integer that this holds.
    pub fn small(&mut self, expr: Expr) -> Option<Expr> {
        let is_integer = self.function.exprs[expr].ty.is_integer();
        let ([narrow], ty) = if is_integer { self.fitted([expr])? } else { return None };
        ty.is_signed().then_some(narrow)
    }

    /// The same value, if its type fits a lane and all that it is made of can be made to.
    pub fn exact(&mut self, expr: Expr) -> Option<Expr> {
        if let Some(&known) = self.exact.get(&expr) {
            return known;
        }
        let new = self.rebuilt(expr);
        self.exact.insert(expr, new);
        new
    }

    fn rebuilt(&mut self, expr: Expr) -> Option<Expr> {
        let node = self.node(expr);
        let source = node.operands.first().map_or(node.ty, |&operand| self.function.exprs[operand].ty);
        let is_from_wide = source.is_integer() && source.bytes() > self.lane.bytes();
        let operands = match (&node.op, &node.operands[..]) {
            _ if node.ty.bytes() > self.lane.bytes() => return None,
            _ if self.is_uniform(expr) => return Some(expr),
            (Op::Load(access), _) => return self.gathered(access).or(self.can_move(access).then_some(expr)),
            (Op::Gather(access), &[offset]) => vec![self.offset(access, offset)?],
            (Op::Integer(value), _) => return (!self.is_narrow() || !value.bends_with(self.axis().id)).then_some(expr),
            (Op::Holds(margin), _) => return self.sign_of(margin).or((!self.is_narrow()).then_some(expr)),
            (Op::Cast, &[wide]) if is_from_wide && node.ty.is_integer() => return self.low(wide, node.ty),
            (Op::Cast, &[wide]) if is_from_wide => self.fitted([wide])?.0.to_vec(),
            (Op::Compare(_), &[a, b]) if is_from_wide => self.fitted([a, b])?.0.to_vec(),
            (Op::Shl | Op::Shr, &[value, count]) => vec![self.exact(value)?, self.shift_count(count)?],
            (Op::Call(name), _) if self.is_narrow() && !name.starts_with("saturating") => return None,
            (Op::Div | Op::Rem | Op::MulHigh, _) if self.is_narrow() => return None,
            (_, operands) => operands.iter().map(|&operand| self.exact(operand)).collect::<Option<_>>()?,
        };
        Some(self.function.exprs.with_operands(expr, &operands))
    }

    fn shift_count(&mut self, count: Expr) -> Option<Expr> {
        if self.is_uniform(count) || !self.is_narrow() { self.low(count, self.lane) } else { None }
    }

    /// Whether `margin` is not negative, as a comparison of lanes.
    fn sign_of(&mut self, margin: &Poly) -> Option<Expr> {
        if margin.bends_with(self.axis().id) {
            return None;
        }
        self.hold(margin, -MAX_POSITION)?;
        let ty = self.lane.signed();
        let sides = [self.function.exprs.whole(-1, ty), self.make(Op::Integer(margin.clone()), &[], ty)];
        Some(self.make(Op::Compare(Test::Less), &sides, Scalar::Bool))
    }

    /// A load at an index from data as a gather, where that takes a few instructions.
    fn gathered(&mut self, Access { array, index }: &Access) -> Option<Expr> {
        let (base, scale, data) = split_index(index, self.axis().id)?;
        let fills_lane = self.function.arrays[*array].element.bytes() == self.lane.bytes();
        if data.origin != Origin::Input || !fills_lane || (self.is_guarded)(*array) {
            return None;
        }
        let offset = value_of(&data, self.function);
        let load = gather(*array, base, scale, offset, self.function);
        self.exact(load)
    }

    /// The offset of a gather, which is never negative. In lanes of bytes it is one of a table of 256.
    fn offset(&mut self, Access { array, index }: &Access, offset: Expr) -> Option<Expr> {
        let (range, length) = (self.range(offset), self.function.arrays[*array].length.clone());
        match self.lane.bytes() {
            1 if range.0 >= 0 && range.1 <= u8::MAX.into() => return self.low(offset, Scalar::U8),
            1 | 2 => return None,
            4 if range.0 < 0 || range.1 > MAX_POSITION.into() => {
                self.hold(index, -MAX_GATHERED)?;
                self.assumed.push(Condition::NotNegative(&-&length + (MAX_GATHERED - 1)));
            }
            _ => {}
        }
        self.low(offset, self.lane.signed())
    }

    /// The integer `expr` modulo the size of `ty`, which fits a lane.
    pub fn low(&mut self, expr: Expr, ty: Scalar) -> Option<Expr> {
        if let Some(&known) = self.low.get(&(expr, ty)) {
            return known;
        }
        let new = self.low_bits(expr, ty).map(|new| self.cast(new, ty));
        self.low.insert((expr, ty), new);
        new
    }

    /// The same in any type that has those bits.
    fn low_bits(&mut self, expr: Expr, ty: Scalar) -> Option<Expr> {
        let node = self.node(expr);
        let constant = node.operands.last().and_then(|&last| self.function.exprs.integer(last));
        let operands = match (&node.op, &node.operands[..]) {
            _ if self.is_uniform(expr) => return Some(expr),
            _ if node.ty.bytes() <= self.lane.bytes() => return self.exact(expr),
            (Op::Integer(value), _) => {
                let narrow = self.make(Op::Integer(value.clone()), &[], ty);
                return self.exact(narrow);
            }
            (Op::Cast, &[inner]) if !self.function.exprs[inner].ty.is_float() => return self.low(inner, ty),
            (Op::Add | Op::Sub | Op::Mul | Op::Neg | Op::And | Op::Or | Op::Xor | Op::Not, operands) => {
                operands.iter().map(|&operand| self.low(operand, ty)).collect::<Option<_>>()?
            }
            (Op::Select, &[condition, a, b]) => vec![self.exact(condition)?, self.low(a, ty)?, self.low(b, ty)?],
            (Op::Shl, &[value, _]) => {
                let count = constant.filter(|count| (0..ty.bits().into()).contains(count))?;
                vec![self.low(value, ty)?, self.function.exprs.whole(count, ty)]
            }
            _ => return self.on_fitted(&node).or_else(|| self.idiom(&node)),
        };
        Some(self.make(node.op, &operands, ty))
    }

    /// An operation that needs its operands' whole values, where those fit the lanes.
    fn on_fitted(&mut self, node: &Node) -> Option<Expr> {
        match (&node.op, &node.operands[..]) {
            (Op::Min | Op::Max, &[a, b]) => {
                self.fitted([a, b]).map(|(sides, ty)| self.make(node.op.clone(), &sides, ty))
            }
            (Op::Shr, &[value, count]) => {
                let count =
                    self.function.exprs.integer(count).filter(|it| (0..self.lane.bits().into()).contains(it))?;
                let ([value], ty) = self.fitted([value])?;
                let count = self.function.exprs.whole(count, ty);
                Some(self.make(Op::Shr, &[value, count], ty))
            }
            (Op::Abs, &[value]) => {
                let ([value], ty) = self.fitted([value])?;
                let size = if ty.is_signed() { self.make(Op::Abs, &[value], ty) } else { value };
                Some(self.cast(size, self.lane))
            }
            _ => None,
        }
    }

    /// Differences, averages and saturation, which are written in a wider type than their operands and their result need.
    fn idiom(&mut self, node: &Node) -> Option<Expr> {
        let inner = self.node(*node.operands.first()?);
        let constant = node.operands.get(1).and_then(|&last| self.function.exprs.integer(last));
        self.function.exprs.exact_range(&inner.op, &inner.operands, inner.ty)?;
        let (mut a, mut b, mut rounds_up) = (*inner.operands.first()?, *inner.operands.get(1)?, false);
        if node.op == Op::Shr && inner.op == Op::Add {
            for (sum, other) in [(a, b), (b, a)] {
                let (sum, exprs) = (self.node(sum), &self.function.exprs);
                let is_sum = sum.op == Op::Add && exprs.exact_range(&sum.op, &sum.operands, sum.ty).is_some();
                let mut terms = [&sum.operands[..], &[other]].concat();
                if let Some(one) = terms.iter().position(|&term| exprs.integer(term) == Some(1)).filter(|_| is_sum) {
                    terms.remove(one);
                    (a, b, rounds_up) = (terms[0], terms[1], true);
                }
            }
        }
        let is_natural = self.range(a).0 >= 0 && self.range(b).0 >= 0;
        let (sides, ty) = self.fitted([a, b])?;
        let unsigned = sides.map(|side| self.cast(side, self.lane));
        Some(match (&node.op, &inner.op, constant) {
            (Op::Abs, Op::Sub, _) => {
                let ends = [Op::Max, Op::Min].map(|op| self.make(op, &sides, ty));
                let difference = self.make(Op::Sub, &ends, ty);
                self.cast(difference, self.lane)
            }
            (Op::Shr, Op::Add, Some(1)) => {
                let (differing, one) = (self.make(Op::Xor, &sides, ty), self.function.exprs.whole(1, ty));
                let half = self.make(Op::Shr, &[differing, one], ty);
                let common = self.make(if rounds_up { Op::Or } else { Op::And }, &sides, ty);
                self.make(if rounds_up { Op::Sub } else { Op::Add }, &[common, half], ty)
            }
            (Op::Min, Op::Add, Some(limit)) if is_natural && limit == self.lane.range().1 => {
                self.make(Op::Call("saturating_add"), &unsigned, self.lane)
            }
            (Op::Max, Op::Sub, Some(0)) if is_natural => self.make(Op::Call("saturating_sub"), &unsigned, self.lane),
            _ => return None,
        })
    }
}
