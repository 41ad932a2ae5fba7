//! Expressions, stored once each, so that equal ones have equal ids. Integers wrap, as in an optimised build.

mod fold;
mod range;

use std::collections::{BTreeSet, HashMap};
use std::ops::Index;

pub use self::range::range_of;
use crate::ids::{ArrayId, AxisId, ParameterId};
use crate::poly::Poly;
use crate::scalar::Scalar;

/// An element of one of [`Function::arrays`](crate::ir::Function::arrays).
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Access {
    pub array: ArrayId,
    pub index: Poly,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Test {
    Less,
    AtMost,
    Equal,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// The bits of a float as an `f64`, or of an integer extended to 64 bits.
    Constant(u64),
    Parameter(ParameterId),
    /// The polynomial, cast to the node's integer type.
    Integer(Poly),
    /// Whether the polynomial is not negative.
    Holds(Poly),
    Load(Access),
    /// The element that lies as many places past this one as the operand says. Only a vector plan has it.
    Gather(Access),
    /// The running value of one of a stage's folds.
    Accumulator(usize),
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    /// Of unsigned integers of 32 or 64 bits, as in [`tune_runtime::division`].
    MulHigh,
    Reciprocal,
    Neg,
    Abs,
    Sqrt,
    Min,
    Max,
    MulAdd,
    And,
    Or,
    Xor,
    Not,
    Shl,
    Shr,
    Cast,
    /// The same bits, between a float and an integer.
    Bits,
    /// The `f32` that the bits of an `f16` stand for, and the bits of the `f16` nearest to an `f32`.
    FromHalf,
    ToHalf,
    Compare(Test),
    /// The second operand where the first is true, else the third.
    Select,
    /// A method of the first operand's type.
    Call(&'static str),
    /// Two integers that fit in an `i16`, as the halves of an `i32`.
    Pair,
    /// The sum of the products of two pairs' halves.
    Dot,
    /// The first operand, plus the dot products of the others two by two: a quad of `u8`s and a quad of `i8`s. A quad is
    /// four bytes in a `u32`. No byte of either side is greater in size than the limit of that side.
    DotBytes {
        unsigned: u8,
        signed: u8,
    },
    /// For each byte of a quad, which is below 16, the byte at that place in this table.
    LookUp(u128),
}

impl Op {
    /// The constant of the type `ty` with which this associative operation leaves any other value alone.
    pub fn identity(&self, ty: Scalar) -> u64 {
        match (self, ty.is_float()) {
            (Self::Mul, true) => 1f64.to_bits(),
            (Self::Min | Self::Max, true) => f64::NAN.to_bits(),
            (_, true) => (-0f64).to_bits(),
            (Self::Mul, _) => 1,
            (Self::Min, _) => ty.range().1 as u64,
            (Self::Max, _) => ty.range().0 as u64,
            (Self::And, _) => ty.wrap(-1) as u64,
            _ => 0,
        }
    }
}

/// Operands have smaller ids than their users.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Expr(usize);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub op: Op,
    pub operands: Vec<Expr>,
    pub ty: Scalar,
    pub depth: usize,
    /// Whether there is a load or an accumulator in it.
    pub reads: bool,
    /// The least and the greatest value of an integer.
    pub range: (i128, i128),
    /// Whether it is a product whose value the body uses more than once, so that every use must see it rounded.
    pub is_shared: bool,
}

/// The deepest expression. Passes recurse over operands.
pub const MAX_DEPTH: usize = 400;

#[derive(Clone, Default)]
pub struct Exprs {
    nodes: Vec<Node>,
    ids: HashMap<Node, Expr>,
}

impl std::fmt::Debug for Exprs {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.nodes.fmt(formatter)
    }
}

impl Index<Expr> for Exprs {
    type Output = Node;

    fn index(&self, expr: Expr) -> &Node {
        &self.nodes[expr.0]
    }
}

impl Exprs {
    pub fn make(&mut self, op: Op, operands: &[Expr], ty: Scalar) -> Expr {
        if let Some(simpler) = self.folded(&op, operands, ty) {
            return simpler;
        }
        let depth = 1 + operands.iter().map(|&operand| self[operand].depth).max().unwrap_or(0);
        let reads = matches!(op, Op::Load(_) | Op::Gather(_) | Op::Accumulator(_))
            || operands.iter().any(|&operand| self[operand].reads);
        let range = self.exact_range(&op, operands, ty).unwrap_or(ty.range());
        self.intern(Node { op, operands: operands.to_vec(), ty, depth, reads, range, is_shared: false })
    }

    /// `expr` as a [shared](Node::is_shared) product, if it is a product.
    pub fn shared(&mut self, expr: Expr) -> Expr {
        self.intern(Node { is_shared: self[expr].op == Op::Mul, ..self[expr].clone() })
    }

    fn intern(&mut self, node: Node) -> Expr {
        *self.ids.entry(node).or_insert_with_key(|node| {
            self.nodes.push(node.clone());
            Expr(self.nodes.len() - 1)
        })
    }

    pub fn all(&self) -> &[Node] {
        &self.nodes
    }

    pub fn float(&mut self, value: f64, ty: Scalar) -> Expr {
        let rounded = if ty == Scalar::F32 { f64::from(value as f32) } else { value };
        self.make(Op::Constant(rounded.to_bits()), &[], ty)
    }

    /// `value as ty`, for any kind.
    pub fn whole(&mut self, value: i128, ty: Scalar) -> Expr {
        match ty {
            Scalar::F32 => self.float((value as f32).into(), ty),
            Scalar::F64 => self.float(value as f64, ty),
            _ => self.make(Op::Constant(ty.wrap(value) as u64), &[], ty),
        }
    }

    pub fn identity(&mut self, op: &Op, ty: Scalar) -> Expr {
        self.make(Op::Constant(op.identity(ty)), &[], ty)
    }

    pub fn truth(&mut self, value: bool) -> Expr {
        self.whole(value.into(), Scalar::Bool)
    }

    /// The value of a float constant.
    pub fn number(&self, expr: Expr) -> Option<f64> {
        match self[expr].op {
            Op::Constant(bits) if self[expr].ty.is_float() => Some(f64::from_bits(bits)),
            _ => None,
        }
    }

    /// The value of an integer or `bool` constant.
    pub fn integer(&self, expr: Expr) -> Option<i128> {
        match self[expr].op {
            Op::Constant(bits) if !self[expr].ty.is_float() => Some(self[expr].ty.wrap(bits.into())),
            _ => None,
        }
    }

    /// `roots` and all that they use, operands first.
    pub fn reachable(&self, roots: impl IntoIterator<Item = Expr>) -> BTreeSet<Expr> {
        self.reachable_until(roots, |_| false)
    }

    /// The same, without the operands of the nodes that are `ends`.
    pub fn reachable_until(
        &self,
        roots: impl IntoIterator<Item = Expr>,
        ends: impl Fn(Expr) -> bool,
    ) -> BTreeSet<Expr> {
        let (mut found, mut open) = (BTreeSet::new(), Vec::from_iter(roots));
        while let Some(expr) = open.pop() {
            if found.insert(expr) && !ends(expr) {
                open.extend(&self[expr].operands);
            }
        }
        found
    }

    /// Whether any node of `roots` passes `test`.
    pub fn any(&self, roots: impl IntoIterator<Item = Expr>, test: impl Fn(&Node) -> bool) -> bool {
        self.reachable(roots).into_iter().any(|expr| test(&self[expr]))
    }

    pub fn loads(&self, roots: impl IntoIterator<Item = Expr>) -> Vec<Access> {
        self.reachable(roots).into_iter().filter_map(|expr| self.load(expr).cloned()).collect()
    }

    pub fn load(&self, expr: Expr) -> Option<&Access> {
        match &self[expr].op {
            Op::Load(access) => Some(access),
            _ => None,
        }
    }

    /// What a load or a gather reads.
    pub fn access(&self, expr: Expr) -> Option<&Access> {
        match &self[expr].op {
            Op::Load(access) | Op::Gather(access) => Some(access),
            _ => None,
        }
    }

    /// The polynomial through which a leaf depends on the loops.
    pub fn position(&self, expr: Expr) -> Option<&Poly> {
        match &self[expr].op {
            Op::Load(Access { index, .. }) | Op::Integer(index) | Op::Holds(index) => Some(index),
            _ => None,
        }
    }

    pub fn positions(&self, roots: impl IntoIterator<Item = Expr>) -> Vec<&Poly> {
        self.reachable(roots).into_iter().filter_map(|expr| self.position(expr)).collect()
    }

    pub fn moves_with(&self, expr: Expr, axis: AxisId) -> bool {
        self.positions([expr]).iter().any(|position| position.moves_with(axis))
    }

    /// Whether it is the same in all turns of the loop over `axis`, unless that writes what it loads.
    pub fn is_uniform(&self, expr: Expr, axis: AxisId) -> bool {
        !self.moves_with(expr, axis) && !self.any([expr], |node| matches!(node.op, Op::Accumulator(_) | Op::Gather(_)))
    }

    /// The operation of `expr` on other operands.
    pub fn with_operands(&mut self, expr: Expr, operands: &[Expr]) -> Expr {
        if operands == self[expr].operands {
            return expr;
        }
        let new = self.make(self[expr].op.clone(), operands, self[expr].ty);
        if self[expr].is_shared { self.shared(new) } else { new }
    }

    /// Rebuilds `root` with each part for which `replace` has an answer replaced.
    pub fn rewrite(&mut self, root: Expr, mut replace: impl FnMut(&mut Self, Expr) -> Option<Expr>) -> Expr {
        self.rebuild(root, |exprs, expr, operands| {
            replace(exprs, expr).unwrap_or_else(|| exprs.with_operands(expr, operands))
        })
    }

    /// Rebuilds `root` from its leaves up. `make` is given each part with its rebuilt operands.
    pub fn rebuild(&mut self, root: Expr, mut make: impl FnMut(&mut Self, Expr, &[Expr]) -> Expr) -> Expr {
        let mut done = HashMap::new();
        for expr in self.reachable([root]) {
            let operands: Vec<_> = self[expr].operands.iter().map(|operand| done[operand]).collect();
            done.insert(expr, make(self, expr, &operands));
        }
        done[&root]
    }

    /// The conditions that are all true just where `condition` is, each as small as it can be.
    pub fn conjuncts(&mut self, condition: Expr) -> Vec<Expr> {
        let (mut found, mut seen, mut open) = (Vec::new(), BTreeSet::new(), vec![condition]);
        while let Some(expr) = open.pop() {
            let node = self[expr].clone();
            match (&node.op, node.operands.first().map(|&inner| self[inner].clone())) {
                _ if !seen.insert(expr) => {}
                (Op::Constant(1), _) => {}
                (Op::And, _) => open.extend(node.operands.into_iter().rev()),
                (Op::Not, Some(Node { op: Op::Or, operands, .. })) => {
                    open.extend(operands.into_iter().rev().map(|side| self.make(Op::Not, &[side], Scalar::Bool)))
                }
                _ => found.push(expr),
            }
        }
        found
    }

    /// `root` where `condition` is known to be true.
    pub fn assuming(&mut self, root: Expr, condition: Expr) -> Expr {
        let mut known = HashMap::new();
        for conjunct in self.conjuncts(condition).into_iter().chain([condition]) {
            known.extend([(conjunct, true), (self.make(Op::Not, &[conjunct], Scalar::Bool), false)]);
        }
        self.rewrite(root, |exprs, part| {
            known.get(&part).filter(|_| exprs.integer(part).is_none()).map(|&truth| exprs.truth(truth))
        })
    }

    /// Rebuilds `root` with `change` applied to every index and integer.
    pub fn reindex(&mut self, root: Expr, change: &dyn Fn(&Poly) -> Poly) -> Expr {
        self.rewrite(root, |exprs, leaf| {
            let op = match &exprs[leaf].op {
                Op::Load(Access { array, index }) => Op::Load(Access { array: *array, index: change(index) }),
                Op::Integer(value) => Op::Integer(change(value)),
                Op::Holds(value) => Op::Holds(change(value)),
                _ => return None,
            };
            Some(exprs.make(op, &[], exprs[leaf].ty))
        })
    }

    /// Rebuilds `root` with each load for which `change` has an answer made from there.
    pub fn redirect(&mut self, root: Expr, change: &dyn Fn(&Access) -> Option<Access>) -> Expr {
        self.rewrite(root, |exprs, leaf| {
            let access = change(exprs.load(leaf)?)?;
            Some(exprs.make(Op::Load(access), &[], exprs[leaf].ty))
        })
    }
}
