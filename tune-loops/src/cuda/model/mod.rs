//! An estimate of a launch's seconds, from the limits of issue, shared memory, L1, L2, memory and latency.
//!
//! Its constants are the published ones of recent GPUs. It ranks schedules; only measuring tells their speed.

mod cost;
mod hardware;
mod nest;

use self::cost::{Cost, SERIAL, Spread};
pub use self::hardware::Gpu;
use self::hardware::{
    BARRIER, BLOCK_START, CACHE_LATENCY, CLOCK, ISSUES, L2_BYTES, LAUNCH_SECONDS, MAX_BLOCKS, MAX_THREADS,
    MEMORY_BYTES, MEMORY_LATENCY, SECTOR, THREAD_START,
};
use self::nest::{Nest, Stream};
use super::form::{Launch, Teams, Work};
use super::pattern::{Contraction, Run};
use super::schedule::{MAX_PARTS_BYTES, MIN_COPIED, REGISTERS, Schedule, Template, WARP};
use crate::ir::Function;
use crate::sizes::Sizes;

/// A launch at a case's sizes.
pub struct SizedLaunch {
    stages: Vec<Nest>,
    /// How often the host makes it.
    repeats: f64,
    /// The loops that are its grid, unless it is one stage.
    grid: usize,
    gpu: Gpu,
}

impl SizedLaunch {
    pub fn new(launch: &Launch, function: &Function, sizes: &Sizes, gpu: Gpu) -> Self {
        let sized = |stage| Nest::new(stage, function, sizes, launch.around.len());
        let repeats = launch.around.iter().map(|axis| sizes.extent(axis, &launch.around).max(1) as f64).product();
        let grid = if let Work::Teams(Teams { grid, .. }) = &launch.work { grid.len() } else { 0 };
        Self { stages: launch.stages().into_iter().map(sized).collect(), repeats, grid, gpu }
    }

    /// `None` if a legal schedule does not fit the GPU.
    pub fn seconds(&self, work: &Work, schedule: &Schedule) -> Option<f64> {
        let (gpu, shared, threads) = (self.gpu, schedule.shared_bytes(work) as f64, schedule.threads() as f64);
        if shared > gpu.shared_per_block.into() {
            return None;
        }
        let (blocks, cost) = match schedule.template(work) {
            Template::Teams => self.teams(work, schedule),
            Template::Tiles(turned) => self.tiles(work, schedule, !turned.is_empty()),
            Template::Contraction(contraction) => self.contraction(schedule, contraction),
        };
        // The compiler takes more registers than it needs, unless it is held to fewer.
        let registers = schedule.registers(work) as f64 * if schedule.resident > 1 { 1.0 } else { 1.15 };
        let limits = [
            REGISTERS as f64 / registers / threads,
            MAX_THREADS / threads,
            gpu.shared_per_multiprocessor as f64 / (shared + 1024.0),
        ];
        let multiprocessors = f64::from(gpu.multiprocessors);
        let (each, room) =
            ((blocks / multiprocessors).ceil(), limits.into_iter().fold(MAX_BLOCKS, f64::min).floor().max(1.0));

        let mut footprint: f64 = self.stages.iter().flat_map(|stage| &stage.streams).map(|it| it.footprint).sum();
        let mut launches = 1.0;
        if let (Work::Stage(_, pattern), 2..) = (work, schedule.parts) {
            let stage = &self.stages[0];
            let results = schedule.parts as f64 * stage.extents[..stage.reducing].iter().product::<f64>();
            if results * pattern.fold_bytes as f64 > MAX_PARTS_BYTES as f64 {
                return None;
            }
            footprint += 8.0 * results;
            launches += 1.0 + (schedule.parts as f64 / 64.0).min(1.0);
        }
        let rate = if footprint > gpu.l2_bytes.into() { MEMORY_BYTES } else { L2_BYTES };
        let start = (THREAD_START * threads / WARP as f64 / ISSUES).max(BLOCK_START);
        let cycles = [
            each * (cost.issue + start),
            each * cost.l1,
            each * cost.l2_bytes / L2_BYTES,
            footprint / rate / multiprocessors * (1.0 + cost.scatter),
            (each / room).ceil() * (cost.latency + 2.0 * THREAD_START),
        ];
        // The limits overlap well, but never wholly.
        let cycles = cycles.iter().map(|limit| limit.powi(4)).sum::<f64>().powf(0.25);
        Some(self.repeats * (launches * LAUNCH_SECONDS + cycles / CLOCK))
    }

    /// The spreads of a stage whose loops all run in order, with the depth as long as one part's.
    fn serial(stage: &Nest, schedule: &Schedule) -> (Nest, Vec<Spread>) {
        let mut part = stage.clone();
        stage
            .depth
            .into_iter()
            .for_each(|depth| part.extents[depth] = (part.extents[depth] / schedule.parts as f64).ceil());
        let mut spreads = vec![SERIAL; stage.extents.len()];
        let written_out = stage.depth.map_or(stage.reducing, |depth| depth + 1);
        for (spread, &extent) in spreads.iter_mut().zip(&stage.extents).skip(written_out) {
            (spread.cells, spread.run) = (extent, extent);
        }
        (part, spreads)
    }

    fn teams(&self, work: &Work, schedule: &Schedule) -> (f64, Cost) {
        let (team, vector, mut cost, mut items) = (schedule.team as f64, schedule.vector as f64, Cost::default(), 1.0);
        let mut threads = team;
        for stage in &self.stages {
            let grid = if let Work::Stage(..) = work { stage.reducing } else { self.grid };
            let (stage, mut spreads) = Self::serial(stage, schedule);
            items = stage.extents[..grid].iter().product::<f64>() * schedule.parts as f64;
            threads = if grid > 0 || schedule.parts > 1 { schedule.threads() as f64 } else { team };
            spreads[..grid].iter_mut().for_each(|spread| spread.is_grid = true);
            if let Some(axis) = if grid == self.grid { grid.checked_sub(1) } else { stage.fastest(0..grid) } {
                (spreads[axis].threads, spreads[axis].lanes) = (threads / team, (WARP as f64 / team).max(1.0));
            }
            let members =
                Spread { threads: team, lanes: team.min(WARP as f64), cells: vector, run: vector, is_grid: false };
            match (stage.fastest(grid.max(stage.spatial)..stage.reducing), stage.depth) {
                (Some(axis), _) => spreads[axis] = members,
                (_, Some(depth)) => {
                    let alone = if stage.may_share { members } else { Spread { threads: 1.0, lanes: 1.0, ..members } };
                    spreads[depth] = Spread { cells: vector * schedule.unroll as f64, ..alone };
                }
                _ => {}
            }
            cost.add(&stage, &spreads, threads, vector);
            // Counting out the grid takes a long division for each axis.
            cost.issue +=
                40.0 * grid.saturating_sub(1) as f64 * threads / WARP as f64 / ISSUES / self.stages.len() as f64;
        }
        ((items * team / threads).ceil(), cost)
    }

    fn tiles(&self, work: &Work, schedule: &Schedule, is_turned: bool) -> (f64, Cost) {
        let (mut stage, mut spreads) = Self::serial(&self.stages[0], schedule);
        let (along_depth, vector, mut lanes) = (schedule.runs_along_depth(work), schedule.vector as f64, WARP as f64);
        let (of_depth, of_columns) = if along_depth { (vector, 1.0) } else { (1.0, vector) };
        let mut order = [
            (schedule.columns, schedule.threads_columns, schedule.tile_columns as f64, of_columns),
            (schedule.rows, schedule.threads_rows, schedule.tile_rows as f64, schedule.tile_rows as f64),
            (stage.depth, schedule.team, of_depth * schedule.unroll as f64, of_depth),
        ];
        order.rotate_right(along_depth.into());
        for (axis, threads, cells, run) in order {
            let Some(axis) = axis else { continue };
            spreads[axis] =
                Spread { threads: threads as f64, lanes: lanes.min(threads as f64), cells, run, is_grid: false };
            lanes /= spreads[axis].lanes;
        }
        spreads[..stage.reducing].iter_mut().for_each(|spread| spread.is_grid = true);
        let blocks = |axis: usize| (stage.extents[axis] / (spreads[axis].threads * spreads[axis].cells)).ceil();
        let blocks = (0..stage.reducing).map(blocks).product::<f64>() * schedule.parts as f64;

        let (mut cost, threads) = (Cost::default(), schedule.threads() as f64);
        if let (true, Some(rows), Some(columns)) = (is_turned, schedule.rows, schedule.columns) {
            // Such a load costs what one along the columns does, and a trip through shared memory.
            let short = (WARP as f64 / schedule.block_rows() as f64).max(1.0);
            for stream in stage.streams.iter_mut().filter(|it| !it.is_store && it.strides[rows] == 1.0) {
                stream.strides.swap(rows, columns);
                let passes = (schedule.block_rows() * schedule.block_columns() / WARP) as f64;
                (cost.l1, cost.issue) = (cost.l1 + (1.0 + short) * passes, cost.issue + 2.0 * passes);
                cost.l2_bytes += passes * WARP as f64 * stream.bytes * (short / 4.0 - 1.0).max(0.0);
            }
            cost.latency += BARRIER + CACHE_LATENCY;
        }
        // Where a stride breaks the alignment, the function without vectors runs.
        let is_aligned = |stream: &Stream| stream.strides.iter().all(|&stride| stride <= 1.0 || stride % vector == 0.0);
        let is_aligned = stage.streams.iter().filter(|stream| stream.strides.contains(&1.0)).all(is_aligned);
        cost.add(&stage, &spreads, threads, if is_aligned { vector } else { 1.0 });
        // A tile on an edge goes cell by cell, and holds up its block.
        let is_ragged = |axis: usize| {
            stage.extents[axis] % (spreads[axis].cells * if schedule.team > 1 { spreads[axis].threads } else { 1.0 })
                != 0.0
                || (spreads[axis].cells > spreads[axis].run
                    && stage.extents[axis] % (spreads[axis].cells * spreads[axis].threads) != 0.0)
        };
        let edges: f64 = (0..stage.reducing)
            .filter(|&axis| is_ragged(axis))
            .map(|axis| (spreads[axis].threads * spreads[axis].cells / stage.extents[axis]).min(1.0))
            .sum();
        cost.latency *= 1.0 + edges.min(1.0).sqrt() * (schedule.tile_rows * schedule.tile_columns - 1) as f64 / 4.0;
        (blocks, cost)
    }

    fn contraction(&self, schedule: &Schedule, Contraction { rows, operands }: &Contraction) -> (f64, Cost) {
        let (stage, _) = Self::serial(&self.stages[0], schedule);
        let (&Schedule { tile_rows, tile_columns, buffers, .. }, extents) = (schedule, &stage.extents);
        let (height, width) =
            (rows.iter().map(|&axis| extents[axis]).product::<f64>(), schedule.columns.map_or(1.0, |it| extents[it]));
        let others = extents[..stage.reducing].iter().product::<f64>() / height / width * schedule.parts as f64;
        let blocks =
            others * (height / schedule.block_rows() as f64).ceil() * (width / schedule.block_columns() as f64).ceil();
        let (steps, long) =
            (extents[stage.reducing..].iter().product::<f64>(), stage.depth.map_or(1.0, |it| extents[it]));
        let (deep, threads, cells) =
            (schedule.depth as f64, schedule.threads() as f64, (tile_rows * tile_columns) as f64);

        // For one step of one warp.
        let (mut each, mut passes, mut bytes) =
            (cells * stage.step.max(1.0) + (12.0 + 4.0 * buffers.min(2) as f64) / deep, 0.0, 0.0);
        for operand in operands {
            let ((span, own), size) = (schedule.side(operand.is_by_column), operand.bytes as f64);
            let is_copied = buffers >= MIN_COPIED;
            let vector = if operand.run == Run::Neither || (is_copied && operand.run == Run::Depth) {
                1.0
            } else {
                schedule.vector as f64
            };
            let (reads, brought) = ((own as f64 * size / 16.0).ceil(), (span as f64 / threads).max(vector / deep));
            let stores = if is_copied {
                0.0
            } else if operand.run == Run::Side {
                1.0 / vector
            } else {
                1.0
            };
            each += reads + brought * (3.0 / vector + stores);
            passes += (own as f64 * size / 8.0).max(1.0) + brought * if operand.run == Run::Side { 2.0 } else { 4.0 };
            bytes += span as f64 * if operand.run == Run::Neither { SECTOR } else { size * (8.0 / deep).max(1.0) };
        }
        let (warps, rounds) = (threads / WARP as f64, steps / long);
        let tile = (each * deep * (warps / ISSUES).max(1.5)).max(MEMORY_LATENCY / (buffers - 1).max(1) as f64);
        let waits = BARRIER * if buffers == 1 { 3.0 } else { 1.0 };
        let tail = if long % deep > 0.0 { MEMORY_LATENCY * (1.0 + long % deep / 2.0) } else { 0.0 };
        let (ends, output) = (cells * (stage.ends + 4.0 / schedule.vector as f64 + 1.0), cells * threads * 4.0);
        let is_scattered =
            stage.streams.iter().any(|it| it.is_store && schedule.columns.is_some_and(|axis| it.strides[axis] != 1.0));
        let cost = Cost {
            issue: (steps * each + ends) * warps / ISSUES,
            l1: steps * passes * warps,
            scatter: 0.0,
            l2_bytes: steps * bytes + output * if is_scattered { 8.0 } else { 1.0 },
            latency: rounds * (MEMORY_LATENCY + (long / deep).floor() * (tile + waits) + tail)
                + 2.0 * ends
                + MEMORY_LATENCY,
        };
        (blocks, cost)
    }
}
