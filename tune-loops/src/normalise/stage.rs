//! A stage: `for each point of the spatial axes { folds over the reducing axes; stores }`.
//!
//! No two spatial points touch the same written element, so they may run in any order.

use super::Exactness;
use super::sweep::Sweep;
use crate::expr::{Access, Expr, Exprs, Op};
use crate::ir::{ArrayId, Assignment, Axis, Function, Guard, Statement, Storage};
use crate::poly::Poly;
use crate::scalar::Scalar;

#[derive(Clone, Debug)]
pub struct Fold {
    pub init: Expr,
    /// The next value, from [`Op::Accumulator`]s and loads. Loads see memory as it was before the stage.
    pub update: Expr,
    /// `None` if the steps must keep their order.
    pub combine: Option<Combine>,
    /// Whether it is a sum of subtotals. Each reducing loop then starts from zero, and adds to the one around it.
    pub has_subtotals: bool,
}

#[derive(Clone, Debug)]
pub struct Stage {
    /// The loops around it.
    pub around: Vec<Axis>,
    pub spatial: Vec<Axis>,
    pub reducing: Vec<Axis>,
    pub folds: Vec<Fold>,
    /// All values are computed before any is stored.
    pub stores: Vec<(Access, Expr)>,
    pub sweep: Option<Sweep>,
    /// The fold that ends the reducing loop of a point once it is true. The loop may go on, to no effect.
    pub finished: Option<usize>,
    /// The float as wide as its vectors' lanes, which hold integers too. A sweep may have those of `I8` or `I16`.
    pub lane: Scalar,
    pub has_guards: bool,
    /// Whether threads divide a loop around it.
    pub is_threaded: bool,
    pub exactness: Exactness,
}

/// The loops that nest with nothing between them, and what the innermost holds.
pub(super) fn perfect_nest(mut body: &[Statement]) -> (Vec<Axis>, &[Statement]) {
    let mut axes = Vec::new();
    while let [Statement::Loop(axis, inner)] = body {
        axes.push(axis.clone());
        body = inner;
    }
    (axes, body)
}

impl Stage {
    pub(super) fn empty(around: &[Axis]) -> Self {
        let (spatial, reducing, folds, stores, has_guards, is_threaded) = Default::default();
        let (around, lane, exactness) = (around.to_vec(), Scalar::F32, Exactness::Exact);
        Self {
            around,
            spatial,
            reducing,
            folds,
            stores,
            sweep: None,
            finished: None,
            lane,
            has_guards,
            is_threaded,
            exactness,
        }
    }

    pub fn scalar(assignment: &Assignment, around: &[Axis]) -> Self {
        Self { stores: vec![(assignment.to.clone(), assignment.value)], ..Self::empty(around) }
    }

    /// Whether an access to `array` must check its index here.
    pub fn guards(&self, array: ArrayId, function: &Function) -> bool {
        match function.arrays[array].guard {
            Guard::Never => false,
            Guard::ByPosition => self.has_guards,
            Guard::Always => true,
        }
    }

    /// The spatial axes, then the reducing ones. Schedules refer to axes by their position here.
    pub fn axes(&self) -> impl Iterator<Item = &Axis> {
        self.spatial.iter().chain(&self.reducing)
    }

    /// The loops around it, then its axes.
    pub fn loops(&self) -> Vec<Axis> {
        self.around.iter().chain(self.axes()).cloned().collect()
    }

    /// The loops that have been entered wherever `value` is computed. A fold's start and end lie outside its loops.
    pub fn loops_around(&self, value: &Poly) -> Vec<Axis> {
        let reducing = self.reducing.iter().filter(|axis| value.moves_with(axis.id));
        self.around.iter().chain(&self.spatial).chain(reducing).cloned().collect()
    }

    pub fn axis(&self, position: usize) -> &Axis {
        self.spatial.get(position).unwrap_or_else(|| &self.reducing[position - self.spatial.len()])
    }

    pub fn has_subtotals(&self) -> bool {
        self.folds.iter().any(|fold| fold.has_subtotals)
    }

    pub fn updates(&self) -> impl Iterator<Item = Expr> {
        self.folds.iter().map(|fold| fold.update)
    }

    /// What is evaluated once for each spatial point.
    pub fn ends(&self) -> impl Iterator<Item = Expr> {
        self.folds.iter().map(|fold| fold.init).chain(self.stores.iter().map(|&(_, value)| value))
    }

    pub fn roots(&self) -> impl Iterator<Item = Expr> {
        self.updates().chain(self.ends()).chain(self.sweep.iter().flat_map(Sweep::roots))
    }

    /// What a sweep's steps store, and then what is stored for each spatial point.
    pub fn all_stores(&self) -> impl Iterator<Item = &(Access, Expr)> {
        self.sweep.iter().flat_map(|sweep| &sweep.stores).chain(&self.stores)
    }

    /// The stage's loads, then its stores.
    pub fn accesses(&self, exprs: &Exprs) -> Vec<Access> {
        exprs.loads(self.roots()).into_iter().chain(self.all_stores().map(|store| store.0.clone())).collect()
    }

    /// Every polynomial through which it depends on the loops.
    pub fn positions<'a>(&'a self, exprs: &'a Exprs) -> Vec<&'a Poly> {
        exprs.positions(self.roots()).into_iter().chain(self.all_stores().map(|store| &store.0.index)).collect()
    }

    pub(super) fn tests_positions(&self, exprs: &Exprs) -> bool {
        exprs.any(self.roots(), |node| matches!(node.op, Op::Holds(_)))
    }

    /// The spatial axis along which its output is contiguous, or else the innermost.
    pub fn column(&self) -> Option<&Axis> {
        let is_contiguous = |axis: &&Axis| self.stores[0].0.index.stride(axis.id).constant() == Some(1);
        self.spatial.iter().find(is_contiguous).or(self.spatial.last())
    }

    pub fn reads_quads(&self, function: &Function) -> bool {
        let is_quad = |load: &Access| matches!(function.arrays[load.array].storage, Storage::Quads(_));
        function.exprs.loads(self.roots()).iter().any(is_quad)
    }

    /// Whether it reads or multiplies four bytes at a time.
    pub fn has_quads(&self, function: &Function) -> bool {
        self.reads_quads(function) || self.has_byte_dots(&function.exprs)
    }

    pub fn has_byte_dots(&self, exprs: &Exprs) -> bool {
        exprs.any(self.roots(), |node| matches!(node.op, Op::DotBytes { .. }))
    }

    pub fn writes(&self, array: ArrayId) -> bool {
        self.all_stores().any(|(access, _)| access.array == array)
    }

    /// Replaces every expression by what `change` makes of it.
    pub fn map(&mut self, mut change: impl FnMut(Expr) -> Expr) {
        assert!(self.sweep.is_none(), "a sweep is final once it is planned");
        for fold in &mut self.folds {
            (fold.init, fold.update) = (change(fold.init), change(fold.update));
        }
        self.stores.iter_mut().for_each(|(_, value)| *value = change(*value));
    }

    pub fn reindex(&mut self, exprs: &mut Exprs, change: &dyn Fn(&Poly) -> Poly) {
        self.map(|expr| exprs.reindex(expr, change));
        self.stores.iter_mut().for_each(|(access, _)| access.index = change(&access.index));
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Combine {
    Sum,
    Product,
    Min,
    Max,
    And,
    Or,
    Xor,
    /// Where the fold `of` had its least or greatest term: the first such place, or the last.
    Position {
        of: usize,
        is_last: bool,
    },
}

impl Combine {
    /// The operation that joins two parts. A position is chosen together with its value instead.
    pub fn op(self) -> Op {
        match self {
            Self::Sum => Op::Add,
            Self::Product => Op::Mul,
            Self::Min => Op::Min,
            Self::Max => Op::Max,
            Self::And => Op::And,
            Self::Or => Op::Or,
            Self::Xor => Op::Xor,
            Self::Position { .. } => Op::Select,
        }
    }

    /// Whether a term may be taken twice, so that every part can start from the fold's own first value.
    pub fn is_idempotent(self) -> bool {
        matches!(self, Self::Min | Self::Max | Self::And | Self::Or)
    }
}
