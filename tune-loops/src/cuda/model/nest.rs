//! A stage in numbers: its extents, its instructions, and how its accesses move.

use crate::cuda::pattern::{depth, may_share};
use crate::expr::{Access, Expr, Op};
use crate::ir::{ArrayId, AxisId, Function, Storage};
use crate::normalise::Stage;
use crate::poly::Poly;
use crate::sizes::Sizes;

/// The stride of an index that is read from data.
const SCATTERED: f64 = 1e6;

/// The loads or the stores of one array that move alike.
#[derive(Clone)]
pub struct Stream {
    pub bytes: f64,
    /// The stride in elements, for each loop around the stage and each of its axes.
    pub strides: Vec<f64>,
    pub count: f64,
    pub is_term: bool,
    pub is_store: bool,
    /// The bytes that it touches in all.
    pub footprint: f64,
}

/// A stage at a case's sizes. Its loops are those within the launch.
#[derive(Clone)]
pub struct Nest {
    pub extents: Vec<f64>,
    /// Where its own axes start among those, where the reducing ones do, and which is the depth.
    pub spatial: usize,
    pub reducing: usize,
    pub depth: Option<usize>,
    pub may_share: bool,
    pub streams: Vec<Stream>,
    /// Instructions of one step, and of the rest of one point.
    pub step: f64,
    pub ends: f64,
}

fn instructions(stage: &Stage, function: &Function, roots: impl Iterator<Item = Expr>) -> f64 {
    let (exprs, fused_products) = (&function.exprs, stage.fused_products(&function.exprs));
    let each = exprs.reachable(roots).into_iter().map(|expr| {
        let node = &exprs[expr];
        let cost = match node.op {
            Op::Holds(_) => 2.0,
            _ if !node.reads || node.operands.is_empty() => 0.0,
            _ if fused_products.contains_key(&expr) => 0.0,
            Op::Div | Op::Rem | Op::Sqrt | Op::Call(_) => 12.0,
            Op::Min | Op::Max | Op::Select | Op::Compare(_) => 1.5,
            _ => 1.0,
        };
        if node.ty.bytes() == 8 { 2.0 * cost } else { cost }
    });
    each.sum()
}

impl Nest {
    /// The first `skipped` loops around it are the host's.
    pub fn new(stage: &Stage, function: &Function, sizes: &Sizes, skipped: usize) -> Self {
        let all = stage.loops();
        let loops = &all[skipped..];
        let extents: Vec<_> = loops.iter().map(|axis| sizes.extent(axis, &all).max(1) as f64).collect();
        let mut streams = Vec::<(ArrayId, Stream)>::new();
        let mut add = |Access { array, index }: &Access, is_term, is_store| {
            let stride = |id: AxisId| match index.any(&|it| it.data().is_some() && it.moves_with(id)) {
                true => SCATTERED,
                false => sizes.typical(&(&index.at(id, &(&Poly::axis(id) + 1)) - index), &all).unsigned_abs() as f64,
            };
            let (strides, declared) =
                (Vec::from_iter(loops.iter().map(|axis| stride(axis.id))), &function.arrays[*array]);
            let is_alike = |(known, it): &&mut (ArrayId, Stream)| {
                (known, &it.strides, it.is_term, it.is_store) == (array, &strides, is_term, is_store)
            };
            if let Some((_, stream)) = streams.iter_mut().find(is_alike) {
                stream.count += 1.0;
            } else if declared.storage != Storage::Variable {
                let points: f64 = extents.iter().zip(&strides).filter(|it| *it.1 > 0.0).map(|it| it.0).product();
                let bytes = declared.element.bytes() as f64;
                let footprint = bytes * points.min(sizes.typical(&declared.length, &[]) as f64);
                streams.push((*array, Stream { bytes, strides, count: 1.0, is_term, is_store, footprint }));
            }
        };
        function.exprs.loads(stage.updates()).iter().for_each(|load| add(load, true, false));
        function.exprs.loads(stage.ends()).iter().for_each(|load| add(load, false, false));
        stage.stores.iter().for_each(|store| add(&store.0, false, true));
        let reducing = loops.len() - stage.reducing.len();
        Self {
            spatial: reducing - stage.spatial.len(),
            reducing,
            depth: depth(stage).and_then(|depth| loops.iter().rposition(|axis| axis == depth)),
            may_share: may_share(stage),
            streams: streams.into_iter().map(|(_, stream)| stream).collect(),
            step: instructions(stage, function, stage.updates()),
            ends: instructions(stage, function, stage.ends()),
            extents,
        }
    }

    /// The axis among `axes` along which the output moves least.
    pub fn fastest(&self, axes: std::ops::Range<usize>) -> Option<usize> {
        let output = self.streams.iter().find(|stream| stream.is_store);
        axes.rev().min_by_key(|&axis| {
            output.map_or(0, |it| if it.strides[axis] > 0.0 { it.strides[axis] as u64 } else { u64::MAX })
        })
    }
}
