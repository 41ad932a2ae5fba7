//! The template for a stage whose terms are made of operands by row and operands by column.
//!
//! A block stages a few steps of each operand in shared memory while it works on the last few, and a thread loads the
//! next step's share while it works on this one. Cells beyond an edge repeat the last row or column and are never
//! stored, so the main loop tests nothing and no made-up value enters a result. The steps keep their order.

use std::collections::BTreeMap;

use super::geometry::Geometry;
use super::staging::{Side, Staging};
use super::teams::counters;
use super::writer::{Point, Writer, pieces, points_of};
use crate::cuda::pattern::{Operand, depth, runs_along};
use crate::cuda::schedule::{MIN_COPIED, Schedule, WARP};
use crate::ir::Axis;
use crate::normalise::Stage;
use crate::poly::Poly;

struct Block<'a, 'b> {
    writer: &'a mut Writer<'b>,
    stage: &'a Stage,
    schedule: &'a Schedule,
    depth: &'a Axis,
    rows: &'a Side,
    columns: &'a Side,
    operands: Vec<Staging<'a>>,
}

pub fn emit(
    writer: &mut Writer<'_>,
    stage: &Stage,
    schedule: &Schedule,
    rows: &[usize],
    shared: &[Operand],
) -> Geometry {
    let widest = shared.iter().map(|operand| operand.bytes).fold(4, i64::max);
    let mut side = |positions: &[usize], is_by_column: bool, thread| {
        let (axes, (span, cells)) =
            (Vec::from_iter(positions.iter().map(|&at| stage.spatial[at].clone())), schedule.side(is_by_column));
        Side {
            extent: points_of(&axes),
            axes,
            block: writer.local("block"),
            span,
            thread,
            cells,
            run: cells.min(16 / widest),
        }
    };
    let (rows, columns) = (side(rows, false, "down"), side(schedule.columns.as_slice(), true, "along"));
    let is_other = |axis: &&Axis| !rows.axes.contains(axis) && !columns.axes.contains(axis);
    let others: Vec<_> = stage.spatial.iter().filter(is_other).cloned().collect();
    writer.enter(stage);
    let blocks = place_block(writer, &others, &rows, &columns, schedule.group);
    place_thread(writer, schedule);

    let (mut start, mut operands) = (0, Vec::new());
    for (number, operand) in shared.iter().enumerate() {
        let side = if operand.is_by_column { &columns } else { &rows };
        operands.push(Staging::new(writer, schedule, operand, side, number, start));
        start += schedule.staged_bytes(operand.is_by_column, operand.bytes);
    }
    let depth = depth(stage).expect("a contraction has one");
    let mut block = Block { writer, stage, schedule, depth, rows: &rows, columns: &columns, operands };
    block.start();
    let outer: Vec<_> = stage.reducing.iter().filter(|&axis| axis != depth).collect();
    for axis in &outer {
        block.writer.lines("#pragma unroll 1");
        block.writer.repeat(&Poly::axis(axis.id), &0.into(), &axis.extent, 1);
    }
    let tiles =
        block.writer.define("tiles", block.writer.index(&depth.extent.positive().quotient(&schedule.depth.into())));
    block.whole_tiles(&tiles, start);
    block.last_steps(&(&tiles * schedule.depth));
    block.writer.lines("}\n".repeat(outer.len()));
    block.finish();
    Geometry { blocks, threads: schedule.threads(), ..Geometry::default() }
}

/// Defines where this block lies, and gives the number of blocks.
fn place_block(writer: &mut Writer<'_>, others: &[Axis], rows: &Side, columns: &Side, group: i64) -> Poly {
    let (down, across, number) =
        (pieces(&rows.extent, rows.span), pieces(&columns.extent, columns.span), writer.local("number"));
    writer.count_out("blockIdx.x", "u32", &[counters(others), vec![(number.clone(), &down * &across)]].concat());
    writer.lines(format!(
        "const u32 high = {}, wide = {}, group = rs::min(high, {group}u);
        const u32 top = u32({number}) / (group * wide) * group, rank = u32({number}) % (group * wide);
        const u32 height = rs::min(group, high - top);
        const i64 {} = top + rank % height, {} = rank / height;",
        writer.index(&down),
        writer.index(&across),
        rows.block,
        columns.block
    ));
    &(&points_of(others) * &down) * &across
}

/// Defines `down` and `along`. A warp is as square as it can be, so that it reads the least of shared memory.
fn place_thread(writer: &mut Writer<'_>, schedule: &Schedule) {
    let wide = schedule.threads_columns.min((WARP / schedule.threads_rows).max(8));
    let (down, along) = match wide {
        // Lanes that differ in one of their two lowest bits read the same vector, which halves the banks' work.
        8 => ("(thread & 1 | thread >> 3 & 2)".into(), "thread / 2 % 8".into()),
        _ => (format!("thread % {WARP} / {wide}"), format!("thread % {wide}")),
    };
    let (warps, high) = (schedule.threads_columns / wide, WARP / wide);
    writer.lines(format!(
        "const u32 thread = threadIdx.x, warp = thread / {WARP};
        const u32 down = warp / {warps} * {high} + {down}, along = warp % {warps} * {wide} + {along};"
    ));
}

impl Block<'_, '_> {
    fn accumulators(&self, column: &str) -> Vec<String> {
        (0..self.stage.folds.len()).map(|fold| format!("folds{fold}[row][{column}]")).collect()
    }

    /// Opens loops over the rows of the tile, and over its columns `width` at a time as `turn`.
    fn open_cells(&mut self, width: i64) {
        self.writer.lines(format!("#pragma unroll\nfor (u32 row = 0; row < {}; row++) {{", self.rows.cells));
        self.writer
            .lines(format!("#pragma unroll\nfor (u32 turn = 0; turn < {}; turn += {width}) {{", self.columns.cells));
    }

    fn points(&mut self, column: &str, width: i64) -> Vec<Point> {
        let row = self.rows.points(self.writer, &self.rows.offset("row"), 1).remove(0);
        let columns = self.columns.points(self.writer, &self.columns.offset(column), width);
        columns.into_iter().map(|column| [column, row.clone()].concat()).collect()
    }

    /// Opens loops over the tile's vectors of the output, and gives their points and accumulators.
    fn open_output(&mut self) -> (Vec<Point>, Vec<Vec<String>>) {
        let runs = self.stage.stores.iter().any(|store| runs_along(&store.0.index, &self.columns.axes[0]));
        let width = if runs { self.writer.vector.min(self.columns.run) } else { 1 };
        self.open_cells(width);
        (self.points("turn", width), (0..width).map(|lane| self.accumulators(&format!("turn + {lane}"))).collect())
    }

    fn start(&mut self) {
        for (number, update) in self.stage.updates().enumerate() {
            let ty = self.writer.function.exprs[update].ty.name();
            self.writer.lines(format!("{ty} folds{number}[{}][{}];", self.rows.cells, self.columns.cells));
        }
        let (points, accumulators) = self.open_output();
        self.writer.load(self.stage.folds.iter().map(|fold| fold.init), &points);
        for (point, own) in points.iter().zip(accumulators) {
            for (fold, name) in self.stage.folds.iter().zip(own) {
                let value = self.writer.value(fold.init, point, &[]);
                self.writer.code.line(format!("{name} = {value};"));
            }
        }
        self.writer.lines("}\n}");
    }

    fn finish(&mut self) {
        let (points, accumulators) = self.open_output();
        let inside = |side: &Side, cell: &str| {
            format!("{} * {} + {} < {}", side.block, side.span, side.offset(cell), self.writer.index(&side.extent))
        };
        self.writer.lines(format!("if ({} && {}) {{", inside(self.rows, "row"), inside(self.columns, "turn")));
        let values = self.writer.results(self.stage, &points, &accumulators);
        self.writer.deliver(self.stage, values, None);
        self.writer.lines("}\n}\n}");
    }

    /// Takes the step `counter` in every cell, from the shares in the half `half`.
    fn step(&mut self, half: &str, counter: &str) {
        self.open_cells(1);
        // Back and forth, so that each operation has an operand of the last one.
        self.writer.lines(format!("const u32 column = row % 2 ? {} - turn : turn;", self.columns.cells - 1));
        let (points, counter) = (self.points("column", 1), self.writer.define("step", counter));
        self.writer.given = self.operands.iter().map(|operand| operand.share(half)).collect();
        self.writer.advance(self.stage, &points, &[vec![(self.depth.id, counter)]], &[self.accumulators("column")]);
        self.writer.given.clear();
        self.writer.lines("}\n}");
    }

    fn each(&mut self, write: impl Fn(&Staging<'_>, &mut Writer<'_>)) {
        self.operands.iter().for_each(|operand| write(operand, self.writer));
    }

    /// Declares the number of the next tile to bring in, and pointers to its elements, which the compiler would work
    /// out anew in every turn. Gives that number, and the statements that move all of them on.
    fn aim(&mut self) -> (Poly, String) {
        let (function, next, steps) = (self.writer.function, self.writer.local("next"), self.schedule.depth);
        let (first, mut moves) = (&next * steps, format!("{next}++;\n"));
        self.writer.lines(format!("i64 {next} = 0;"));
        let all = self.operands.iter().flat_map(|operand| operand.cursors(function, self.depth, &first));
        for (access, stride) in all.collect::<BTreeMap<_, _>>() {
            let (name, root) = (self.writer.name("cursor"), function.root(access.array));
            self.writer.lines(format!("auto {name} = array{root} + ({});", self.writer.index(&access.index)));
            moves += &format!("{name} += {};\n", self.writer.index(&(&stride * steps)));
            self.writer.cursors.insert(access, name);
        }
        (next, moves)
    }

    /// The main loop. `bytes` are those of one buffer.
    fn whole_tiles(&mut self, tiles: &Poly, bytes: i64) {
        let (&Schedule { depth: steps, buffers, .. }, depth) = (self.schedule, self.depth);
        let (is_copied, ahead) = (buffers >= MIN_COPIED, (buffers - 1).max(1));
        let advance =
            |buffer: &str| format!("{buffer} = {buffer} == {} ? 0 : {buffer} + {bytes};", (buffers - 1) * bytes);
        self.writer.lines(format!("if ({tiles} > 0) {{\nu32 reading = 0, writing = 0;"));
        let (next, moves) = self.aim();
        let bring = |this: &mut Self| {
            this.writer.lines(format!("if ({next} < {tiles}) {{"));
            this.each(|operand, writer| operand.bring(writer, depth, &(&next * steps)));
            this.writer.lines(format!("}}\n{moves}"));
            if is_copied {
                this.writer.lines(format!("rs::close_batch();\n{}", advance("writing")));
            }
        };
        let publish = |this: &mut Self| {
            if is_copied {
                this.writer.lines(format!("rs::await_copies<{}>();", buffers - 2));
            } else {
                this.writer.lines(if buffers == 1 { "__syncthreads();" } else { "" });
                this.each(|operand, writer| operand.put(writer));
                this.writer.lines(advance("writing"));
            }
            this.writer.lines("__syncthreads();");
        };

        (0..ahead).for_each(|_| bring(self));
        publish(self);
        self.each(|operand, writer| operand.take(writer, "0", "reading", "0"));
        let tile = self.writer.local("tile");
        self.writer.lines("#pragma unroll 1");
        self.writer.repeat(&tile, &0.into(), tiles, 1);
        bring(self);
        self.writer.lines(format!(
            "#pragma unroll\nfor (u32 step = 0; step < {steps}; step++) {{\nif (step == {}) {{",
            steps - 1
        ));
        publish(self);
        self.writer.lines(format!("{}\n}}", advance("reading")));
        self.each(|operand, writer| {
            operand.take(writer, "(step + 1) % 2", "reading", &format!("(step + 1) % {steps}"))
        });
        self.step("step % 2", &format!("{tile} * {steps} + step"));
        self.writer.lines("}\n}\n__syncthreads();\n}");
        self.writer.cursors.clear();
    }

    /// The steps from `done` on, which do not fill a tile.
    fn last_steps(&mut self, done: &Poly) {
        let (depth, threads) = (self.depth, self.schedule.threads());
        let (first, extent) = (self.writer.index(done), self.writer.index(&depth.extent));
        self.writer.lines(format!("if ({first} < {extent}) {{\nconst u32 left = {extent} - {first};"));
        self.each(|operand, writer| operand.bring_last(writer, depth, done, threads));
        self.writer.lines("__syncthreads();\n#pragma unroll 1\nfor (u32 step = 0; step < left; step++) {");
        self.each(|operand, writer| operand.take(writer, "0", "0", "step"));
        self.step("0", &format!("{first} + step"));
        self.writer.lines("}\n__syncthreads();\n}");
    }
}
