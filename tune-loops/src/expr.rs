//! Float expressions, stored once each, so that equal ones have equal ids.

use std::collections::{BTreeSet, HashMap};
use std::ops::Index;

use crate::poly::Poly;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Float {
    F32,
    F64,
}

impl Float {
    pub fn name(self) -> &'static str {
        match self {
            Self::F32 => "f32",
            Self::F64 => "f64",
        }
    }

    pub fn bytes(self) -> i64 {
        match self {
            Self::F32 => 4,
            Self::F64 => 8,
        }
    }
}

/// An element of one of [`Function::arrays`](crate::ir::Function::arrays).
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Access {
    pub array: usize,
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
    /// The bits of the value as an `f64`.
    Constant(u64),
    Parameter(usize),
    /// An integer, converted.
    Integer(Poly),
    Load(Access),
    /// The running value of one of a stage's folds.
    Accumulator(usize),
    Add,
    Sub,
    Mul,
    Div,
    Neg,
    Abs,
    Sqrt,
    Min,
    Max,
    MulAdd,
    Cast,
    /// Compares the first two operands, and gives the third or else the fourth.
    Select(Test),
    /// A method of the float type, called for each lane.
    Call(&'static str),
}

/// Operands have smaller ids than their users.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Expr(usize);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    pub op: Op,
    pub operands: Vec<Expr>,
    pub float: Float,
    pub depth: usize,
}

/// The deepest expression. Passes recurse over operands.
pub const MOST_DEPTH: usize = 400;

#[derive(Clone, Default)]
pub struct Exprs {
    nodes: Vec<Node>,
    ids: HashMap<Node, Expr>,
}

impl Index<Expr> for Exprs {
    type Output = Node;

    fn index(&self, expr: Expr) -> &Node {
        &self.nodes[expr.0]
    }
}

impl Exprs {
    pub fn make(&mut self, op: Op, operands: &[Expr], float: Float) -> Expr {
        // An `if` statement lowers to a flag of 1 or 0 and selects on it. This restores the direct comparison.
        if let (Op::Select(Test::Equal), &[flag, one, then, otherwise]) = (&op, operands)
            && let (&Op::Select(test), &[left, right, yes, no]) = (&self[flag].op, &self[flag].operands[..])
            && self.number(one) == Some(1.0)
        {
            match (self.number(yes), self.number(no)) {
                (Some(1.0), Some(0.0)) => return self.make(Op::Select(test), &[left, right, then, otherwise], float),
                (Some(0.0), Some(1.0)) => return self.make(Op::Select(test), &[left, right, otherwise, then], float),
                _ => {}
            }
        }
        let depth = 1 + operands.iter().map(|&operand| self[operand].depth).max().unwrap_or(0);
        let node = Node { op, operands: operands.to_vec(), float, depth };
        *self.ids.entry(node).or_insert_with_key(|node| {
            self.nodes.push(node.clone());
            Expr(self.nodes.len() - 1)
        })
    }

    pub fn constant(&mut self, value: f64, float: Float) -> Expr {
        self.make(Op::Constant(value.to_bits()), &[], float)
    }

    pub fn number(&self, expr: Expr) -> Option<f64> {
        match self[expr].op {
            Op::Constant(bits) => Some(f64::from_bits(bits)),
            _ => None,
        }
    }

    /// `roots` and all that they use, operands first.
    pub fn reachable(&self, roots: impl IntoIterator<Item = Expr>) -> BTreeSet<Expr> {
        let (mut found, mut open) = (BTreeSet::new(), Vec::from_iter(roots));
        while let Some(expr) = open.pop() {
            if found.insert(expr) {
                open.extend(&self[expr].operands);
            }
        }
        found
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

    /// The polynomial through which a leaf depends on the loops.
    pub fn position(&self, expr: Expr) -> Option<&Poly> {
        match &self[expr].op {
            Op::Load(Access { index, .. }) | Op::Integer(index) => Some(index),
            _ => None,
        }
    }

    /// Rebuilds `root` with each leaf for which `replace` has an answer replaced.
    pub fn rewrite(&mut self, root: Expr, mut replace: impl FnMut(&mut Self, Expr) -> Option<Expr>) -> Expr {
        let mut done = HashMap::new();
        for expr in self.reachable([root]) {
            let Node { op, operands, float, .. } = self[expr].clone();
            let new = if operands.is_empty() {
                replace(self, expr).unwrap_or(expr)
            } else {
                self.make(op, &operands.iter().map(|operand| done[operand]).collect::<Vec<_>>(), float)
            };
            done.insert(expr, new);
        }
        done[&root]
    }

    /// Rebuilds `root` with `change` applied to every index and integer.
    pub fn reindex(&mut self, root: Expr, change: &dyn Fn(&Poly) -> Poly) -> Expr {
        self.rewrite(root, |exprs, leaf| {
            let op = match &exprs[leaf].op {
                Op::Load(Access { array, index }) => Op::Load(Access { array: *array, index: change(index) }),
                Op::Integer(value) => Op::Integer(change(value)),
                _ => return None,
            };
            Some(exprs.make(op, &[], exprs[leaf].float))
        })
    }
}
