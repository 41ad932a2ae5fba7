//! How a stage goes through memory, as far as that decides which schedules it can have. No size matters here.

use std::collections::{BTreeMap, BTreeSet};

use crate::expr::{Access, Expr, Exprs, Op};
use crate::ir::{Axis, AxisId, Function};
use crate::normalise::{Combine, Stage};
use crate::poly::Poly;

/// The last reducing axes are written out, if together they have no more steps than this.
const MAX_WRITTEN_OUT: i64 = 27;
const MAX_OPERANDS: usize = 6;

/// A part of a fold's terms that a whole row or a whole column of a block shares.
#[derive(Clone)]
pub struct Operand {
    pub expr: Expr,
    /// Whether each column has its own, rather than each row.
    pub is_by_column: bool,
    pub run: Run,
    pub bytes: i64,
    /// Whether the hardware can copy it from memory as it is.
    pub is_plain: bool,
}

/// The direction in which an operand's elements are neighbours in memory.
#[derive(Clone, Copy, PartialEq)]
pub enum Run {
    Side,
    Depth,
    Neither,
}

/// A stage whose terms are made of operands by row and operands by column.
#[derive(Clone)]
pub struct Contraction {
    /// The positions of the axes that together count the rows, the fastest last.
    pub rows: Vec<usize>,
    pub operands: Vec<Operand>,
}

pub struct Pattern {
    /// The spatial axis along which the output runs through memory, or else the last.
    pub fastest: Option<usize>,
    pub has_depth: bool,
    /// Whether threads may share a point's folds.
    pub may_share: bool,
    /// Whether blocks may.
    pub may_part: bool,
    /// For each spatial axis as the columns, whether the terms run through memory along the depth instead.
    pub runs_along_depth: Vec<bool>,
    /// These two go by the positions of the rows and the columns.
    pub contractions: BTreeMap<(usize, usize), Contraction>,
    /// Where there are no folds, the loads that run along the rows.
    pub crossing: BTreeMap<(usize, usize), Vec<Expr>>,
    /// The bytes of all accumulators of one point, in whole registers.
    pub fold_bytes: i64,
}

pub fn runs_along(index: &Poly, axis: &Axis) -> bool {
    index.stride(axis.id).constant() == Some(1) && !index.bends_with(axis.id)
}

/// The reducing axes that are loops, and those that are written out.
pub fn reducing(stage: &Stage) -> (&[Axis], &[Axis]) {
    let mut steps = 1;
    let is_short = |axis: &&Axis| {
        steps = axis.extent.constant().filter(|&extent| extent > 0).map_or(i64::MAX, |it| it.saturating_mul(steps));
        steps <= MAX_WRITTEN_OUT
    };
    stage.reducing.split_at(stage.reducing.len() - stage.reducing.iter().rev().take_while(is_short).count())
}

/// The innermost reducing axis that is a loop.
pub fn depth(stage: &Stage) -> Option<&Axis> {
    reducing(stage).0.last()
}

/// Whether the steps of its folds may be dealt out.
pub fn may_share(stage: &Stage) -> bool {
    // Of two equal extremes the later wins, but a thread cannot tell whether it has met one or only started from it.
    let regroups = |combine| !matches!(combine, None | Some(Combine::Position { is_last: true, .. }));
    depth(stage).is_some() && stage.folds.iter().all(|fold| regroups(fold.combine))
}

/// The largest parts of `roots` that read memory, use no accumulator, and stay the same along `rows` or `columns`.
fn shared_parts(exprs: &Exprs, roots: Vec<Expr>, rows: AxisId, columns: AxisId) -> Option<BTreeSet<Expr>> {
    let (mut parts, mut seen, mut open) = (BTreeSet::new(), BTreeSet::new(), roots);
    while let Some(expr) = open.pop() {
        if !exprs[expr].reads || !seen.insert(expr) {
            continue;
        }
        let is_term = !exprs.any([expr], |node| matches!(node.op, Op::Accumulator(_)));
        if is_term && !(exprs.moves_with(expr, rows) && exprs.moves_with(expr, columns)) {
            parts.insert(expr);
        } else {
            if exprs.load(expr).is_some() {
                return None;
            }
            open.extend(&exprs[expr].operands);
        }
    }
    Some(parts)
}

fn contraction(stage: &Stage, function: &Function, rows: usize, columns: usize) -> Option<Contraction> {
    let (exprs, depth) = (&function.exprs, depth(stage)?);
    // Axes that are written out become loops around the depth, which changes the order of the terms.
    if !reducing(stage).1.is_empty() && stage.folds.iter().any(|fold| fold.combine.is_none()) {
        return None;
    }
    let (row_axis, column_axis) = (&stage.spatial[rows], &stage.spatial[columns]);
    let parts = shared_parts(exprs, stage.updates().collect(), row_axis.id, column_axis.id)?;
    let (by_column, by_row): (Vec<_>, Vec<_>) = parts.iter().partition(|&&part| exprs.moves_with(part, column_axis.id));
    let is_shared = |axis: usize| by_column.iter().all(|&part| !exprs.moves_with(part, stage.spatial[axis].id));
    let more = (0..stage.spatial.len()).filter(|&axis| axis != rows && axis != columns && is_shared(axis));
    let all_rows: Vec<_> = more.chain([rows]).collect();

    let operand = |&expr: &Expr| {
        let (loads, is_by_column) = (exprs.loads([expr]), by_column.contains(&expr));
        let runs = |axis: &Axis| loads.iter().any(|load| runs_along(&load.index, axis));
        let runs_sideways = if is_by_column { runs(column_axis) } else { all_rows.len() == 1 && runs(row_axis) };
        let run = match (runs_sideways, runs(depth)) {
            (true, _) => Run::Side,
            (_, true) => Run::Depth,
            _ => Run::Neither,
        };
        let bytes = exprs[expr].ty.bytes();
        let is_plain = bytes >= 4 && exprs.load(expr).is_some_and(|load| !stage.guards(load.array, function));
        Operand { expr, is_by_column, run, bytes, is_plain }
    };
    let operands = parts.iter().map(operand).collect();
    let has_rows = by_row.iter().any(|&part| exprs.moves_with(part, row_axis.id));
    (has_rows && !by_column.is_empty() && parts.len() <= MAX_OPERANDS)
        .then_some(Contraction { rows: all_rows, operands })
}

fn crossing(stage: &Stage, exprs: &Exprs, rows: &Axis, columns: &Axis) -> Vec<Expr> {
    let crosses = |Access { index, .. }: &Access| {
        runs_along(index, rows) && index.moves_with(columns.id) && !runs_along(index, columns)
    };
    let loads = exprs.reachable(stage.roots()).into_iter().filter(|&expr| exprs.load(expr).is_some_and(crosses));
    if stage.folds.is_empty() { loads.take(MAX_OPERANDS).collect() } else { Vec::new() }
}

impl Pattern {
    pub fn new(stage: &Stage, function: &Function) -> Self {
        let (exprs, spatial) = (&function.exprs, &stage.spatial);
        let is_output = |axis: &Axis| stage.stores.iter().any(|store| runs_along(&store.0.index, axis));
        let terms = exprs.loads(stage.updates());
        let runs_along_depth = |columns: &Axis| {
            depth(stage).is_some_and(|depth| {
                let runs = |axis: &Axis, other: &Axis| {
                    terms.iter().any(|load| runs_along(&load.index, axis) && load.index.moves_with(other.id))
                };
                !runs(columns, depth) && terms.iter().any(|load| runs_along(&load.index, depth))
            })
        };
        let pairs = || {
            let all = (0..spatial.len()).flat_map(|rows| (0..spatial.len()).map(move |columns| (rows, columns)));
            all.filter(|(rows, columns)| rows != columns)
        };
        let crossing = pairs().map(|pair| (pair, crossing(stage, exprs, &spatial[pair.0], &spatial[pair.1])));
        let has_position = stage.folds.iter().any(|fold| matches!(fold.combine, Some(Combine::Position { .. })));
        Self {
            fastest: spatial.iter().rposition(is_output).or(spatial.len().checked_sub(1)),
            has_depth: depth(stage).is_some(),
            may_share: may_share(stage),
            may_part: may_share(stage) && !has_position && spatial.iter().all(|axis| axis.extent.is_fixed()),
            runs_along_depth: spatial.iter().map(runs_along_depth).collect(),
            contractions: pairs().filter_map(|it| Some((it, contraction(stage, function, it.0, it.1)?))).collect(),
            crossing: crossing.filter(|(_, loads)| !loads.is_empty()).collect(),
            fold_bytes: stage.updates().map(|update| exprs[update].ty.bytes().max(4)).sum(),
        }
    }
}
