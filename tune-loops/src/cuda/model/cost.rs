//! What one block costs, given how each loop is divided among its threads.

use super::hardware::{BARRIER, CACHE_LATENCY, ISSUES, LINE, MEMORY_LATENCY, ROW, SECTOR};
use super::nest::Nest;
use crate::cuda::schedule::WARP;

/// How one loop is divided.
#[derive(Clone, Copy)]
pub struct Spread {
    /// Among the threads of a block, and how many of those are in one warp.
    pub threads: f64,
    pub lanes: f64,
    /// The iterations that a thread takes at once, and how many of those are neighbours.
    pub cells: f64,
    pub run: f64,
    /// Whether blocks divide it, rather than each running all of it.
    pub is_grid: bool,
}

pub const SERIAL: Spread = Spread { threads: 1.0, lanes: 1.0, cells: 1.0, run: 1.0, is_grid: false };

/// What one block costs: in cycles of a multiprocessor, but for the bytes that it moves through L2.
#[derive(Default)]
pub struct Cost {
    pub issue: f64,
    pub l1: f64,
    pub l2_bytes: f64,
    /// The greatest share of memory's time that goes to opening rows, because a block's runs are short.
    pub scatter: f64,
    /// The cycles from its start to its end, if it has the multiprocessor to itself.
    pub latency: f64,
}

impl Cost {
    pub fn add(&mut self, stage: &Nest, spreads: &[Spread], threads: f64, vector: f64) {
        let turns = |axes: std::ops::Range<usize>| -> f64 {
            let turns = |axis: usize| (stage.extents[axis] / (spreads[axis].threads * spreads[axis].cells)).ceil();
            axes.filter(|&axis| !spreads[axis].is_grid).map(turns).product()
        };
        let cells = |axes: usize| spreads[..axes].iter().map(|it| it.cells).product::<f64>();
        let (all, warps) = (spreads.len(), (threads / WARP as f64).ceil());
        for (axes, work, is_term) in [(all, stage.step, true), (stage.reducing, stage.ends, false)] {
            let (mut accesses, mut lines, mut bytes, mut is_fresh) = (0.0, 0.0, 0.0, false);
            for stream in stage.streams.iter().filter(|stream| stream.is_term == is_term) {
                let (mut count, mut touched, mut block, mut run_bytes) = (1.0, 1.0, 1.0, stream.bytes);
                let (mut warp_bytes, mut rows) = (stream.bytes, 1.0);
                for (spread, &stride) in spreads[..axes].iter().zip(&stream.strides).filter(|it| *it.1 > 0.0) {
                    let width = if stride == 1.0 { spread.run.min(vector).min(16.0 / stream.bytes) } else { 1.0 };
                    count *= spread.cells / width;
                    touched *= (spread.lanes * spread.run * stride * stream.bytes / LINE).clamp(1.0, spread.lanes);
                    block *= spread.threads * spread.cells;
                    if stride == 1.0 {
                        // A loop comes back for the rest of a sector, which L1 may still hold.
                        run_bytes *= spread.threads * spread.cells * if spread.is_grid { 1.0 } else { 4.0 };
                        warp_bytes *= if width == spread.run { spread.lanes * width } else { width };
                    } else {
                        rows *= spread.threads * spread.cells;
                    }
                }
                // The cells of a tile share some of a window's loads.
                let count = count * (1.0 + (stream.count - 1.0) / count.max(1.0).powf(0.25));
                let waste = (SECTOR / if stream.is_store { warp_bytes } else { run_bytes }).max(1.0);
                (accesses, lines) = (accesses + count, lines + count * touched);
                bytes += block * stream.bytes * waste * (1.0 + (stream.count - 1.0).min(2.0) / rows);
                if stream.footprint > ROW * 1e3
                    && stream.strides.iter().zip(spreads).any(|it| *it.0 == 1.0 && it.1.is_grid)
                {
                    self.scatter = self.scatter.max(0.1 * (1.0 - run_bytes / ROW));
                }
                is_fresh |= !stream.is_store && stream.footprint > 32e3;
            }
            if accesses + work == 0.0 {
                continue;
            }
            let (turns, each) = (turns(0..axes), work * cells(axes) + 2.0 * accesses + 4.0);
            self.issue += turns * each * warps / ISSUES;
            self.l1 += turns * lines * warps;
            self.l2_bytes += turns * bytes;
            self.latency += turns * (2.0 * each + if is_fresh { MEMORY_LATENCY } else { CACHE_LATENCY });
        }
        if let Some(team) = stage.depth.map(|depth| spreads[depth].threads).filter(|&team| team > 1.0) {
            let joins = turns(0..stage.reducing) * cells(stage.reducing);
            self.issue += joins * (2.0 * team.min(32.0).log2() + team / 16.0) * warps / ISSUES;
            self.latency += joins * (BARRIER * team.log2());
        }
    }
}
