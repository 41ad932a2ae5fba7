//! A sweep: one loop whose steps keep their order, though they may store, exit and hand values on.
//!
//! Its [`VectorPlan`] says how a vector of consecutive steps does the same.

use std::ops::RangeInclusive;

use crate::expr::{Access, Expr, Exprs, Op};
use crate::ir::{ArrayId, AxisId};
use crate::poly::Poly;

/// What each step of a stage does besides updating its folds. Such a stage has one reducing axis and no other, and does
/// nothing at all if that is empty. All values of a step are computed before it stores any.
#[derive(Clone, Debug)]
pub struct Sweep {
    /// The variables of the [bound indices](crate::ir::Function::bound_index), with their values.
    pub binds: Vec<(ArrayId, Expr)>,
    pub stores: Vec<(Access, Expr)>,
    /// Where it is true, the sweep ends before that step. If there is one, the sweep may also end sooner, since the loop
    /// as written takes over from there.
    pub exit: Option<Expr>,
    /// Whether it can beat the loop as written even without vectors.
    pub is_rewritten: bool,
    pub plan: Option<VectorPlan>,
}

/// The steps of a sweep once more, in expressions whose values fit its lanes unless they are the same in all steps.
#[derive(Clone, Debug)]
pub struct VectorPlan {
    /// How many steps a vector may take.
    pub lanes: RangeInclusive<i64>,
    /// Whether its expressions count the steps from the end, so that lanes go forwards through memory where the loop
    /// goes backwards. The vectors then come in reverse order.
    pub is_mirrored: bool,
    /// Each with its fold. One reads only the accumulators of those before it.
    pub carries: Vec<(usize, Carry)>,
    /// In an order that leaves the latest step's value in each element.
    pub stores: Vec<(Access, Expr)>,
    pub compactions: Vec<Compaction>,
    pub exit: Option<Expr>,
}

/// How a fold passes from lane to lane.
#[derive(Clone, Debug)]
pub enum Carry {
    /// Nothing reads it and its terms may be regrouped, so each lane keeps a part, by this update.
    Total(Expr),
    /// An integer sum that is wider than the lanes. A step adds `least`, and `rest`, which is unsigned and has `bytes`.
    Widened { least: i64, rest: Option<Expr>, bytes: i64 },
    /// Nothing reads it, and it takes `value` where `when` holds.
    Latest { when: Expr, value: Expr },
    /// It counts the steps where this holds, and only compactions read it.
    Cursor(Expr),
    /// It has this value of the step before. Each of `echoes` is a fold that lags one more step behind.
    Delay { value: Expr, echoes: Vec<usize> },
    /// A guess at its next value, which breaks a cycle. It serves the carries up to the fold's own `Delay`, which has
    /// to be confirmed.
    Guess(Expr),
    /// Its values are found for all lanes together, in a few shifts. If `is_periodic`, the last echo is what it goes on from.
    Scan { scan: Scan, echoes: Vec<usize>, is_periodic: bool },
    /// These folds, with their updates, go from lane to lane one at a time. If `is_seldom`, most vectors leave them alone.
    Serial { folds: Vec<(usize, Expr)>, is_read: bool, is_seldom: bool },
}

/// The next value of a fold `x`.
#[derive(Clone, Debug)]
pub enum Scan {
    /// `x ⊕ term`, by an operation that is associative.
    Combine { op: Op, term: Expr },
    /// `x * factor + term`.
    Linear { factor: Expr, term: Expr },
    /// `if when { value } else { x }`.
    Fill { when: Expr, value: Expr },
    /// The least or the greatest of `x + step` and `other`. That is only a guess, which `update` has to confirm.
    Extreme { op: Op, step: Expr, other: Expr, update: Expr },
}

/// Stores `value` of the steps that a cursor counts, one after the other.
#[derive(Clone, Debug)]
pub struct Compaction {
    pub array: ArrayId,
    /// The first goes to the element at `base + offset`, where `offset` reads only the cursor's accumulator.
    pub base: Poly,
    pub offset: Expr,
    pub cursor: usize,
    pub value: Expr,
    /// Whether the other steps store too, where the next one overwrites them.
    pub is_unconditional: bool,
}

impl Sweep {
    pub fn has_recurrence(&self) -> bool {
        self.plan.as_ref().is_some_and(|plan| plan.carries.iter().any(|(_, carry)| carry.is_recurrence()))
    }

    pub fn roots(&self) -> impl Iterator<Item = Expr> {
        self.binds.iter().map(|bind| bind.1).chain(self.stores.iter().map(|store| store.1)).chain(self.exit)
    }
}

impl Carry {
    /// Its expressions that are computed in lanes, but for a value of [`Self::Latest`].
    pub fn exprs_mut(&mut self) -> Vec<&mut Expr> {
        match self {
            Self::Total(value) | Self::Cursor(value) | Self::Guess(value) | Self::Delay { value, .. } => vec![value],
            Self::Widened { rest, .. } => Vec::from_iter(rest),
            Self::Latest { when, .. } => vec![when],
            Self::Scan { scan: Scan::Combine { term, .. }, .. } => vec![term],
            Self::Scan { scan: Scan::Linear { factor, term }, .. } => vec![factor, term],
            Self::Scan { scan: Scan::Fill { when, value }, .. } => vec![when, value],
            Self::Scan { scan: Scan::Extreme { step, other, update, .. }, .. } => vec![step, other, update],
            Self::Serial { folds, .. } => folds.iter_mut().map(|fold| &mut fold.1).collect(),
        }
    }

    /// Whether a step has to wait for much of the one before.
    fn is_recurrence(&self) -> bool {
        matches!(self, Self::Serial { is_seldom: false, .. } | Self::Scan { scan: Scan::Extreme { .. }, .. })
    }
}

impl VectorPlan {
    /// The access that gains most from being aligned. Its stride is one.
    pub fn leading_access(&self, axis: AxisId, exprs: &Exprs) -> Option<Access> {
        let loads = exprs.loads(self.roots(|expr| exprs[expr].reads));
        let is_contiguous = |it: &Access| it.index.stride(axis).constant() == Some(1) && !it.index.bends_with(axis);
        self.stores.iter().map(|store| store.0.clone()).chain(loads).find(is_contiguous)
    }

    /// All that it computes in lanes. `reads` says whether an expression reads memory or a fold.
    pub fn roots(&self, reads: impl Fn(Expr) -> bool) -> Vec<Expr> {
        let mut roots = Vec::from_iter(self.stores.iter().map(|store| store.1).chain(self.exit));
        roots.extend(self.compactions.iter().map(|compaction| compaction.value));
        for (_, carry) in &self.carries {
            roots.extend(carry.clone().exprs_mut().into_iter().map(|expr| *expr));
            if let &Carry::Latest { value, .. } = carry
                && reads(value)
            {
                roots.push(value);
            }
        }
        roots
    }
}
