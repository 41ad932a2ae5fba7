//! The template for a stage that reads memory directly: each thread has a tile of rows and columns.
//!
//! A tile that lies wholly inside runs as straight-line code. One on an edge goes cell by cell.
//!
//! Blocks start early where that aligns their stores, as in a stencil's interior.

use super::folds::Share;
use super::geometry::Geometry;
use super::teams::counters;
use super::writer::{Point, Writer, pieces, points_of, spread};
use crate::cuda::pattern::runs_along;
use crate::cuda::schedule::{Schedule, WARP};
use crate::expr::Expr;
use crate::ir::Axis;
use crate::normalise::Stage;
use crate::poly::Poly;

/// One of the two tiled axes.
struct Side<'a> {
    axis: &'a Axis,
    /// The counter at the start of the block and of the thread's tile, and how many cells those have.
    block: Poly,
    first: Poly,
    span: i64,
    cells: i64,
    /// A thread has runs of this many neighbours, which lie `apart`.
    run: i64,
    apart: i64,
}

impl Side<'_> {
    fn counter(&self, cell: i64) -> Poly {
        &self.first + (cell / self.run * self.apart + cell % self.run)
    }
}

/// `crossing` are the loads that pass through shared memory.
pub fn emit(
    writer: &mut Writer<'_>,
    stage: &Stage,
    schedule: &Schedule,
    along_depth: bool,
    crossing: &[Expr],
) -> Geometry {
    let &Schedule { threads_columns, threads_rows, team, tile_columns, tile_rows, vector, unroll, .. } = schedule;
    let columns = &stage.spatial[schedule.columns.expect("tiles have columns")];
    let rows = schedule.rows.map(|rows| &stage.spatial[rows]);
    let others: Vec<_> = stage.spatial.iter().filter(|&axis| axis != columns && Some(axis) != rows).cloned().collect();
    // Blocks start early by as much as puts their stores on whole lines.
    let output = &stage.stores[0].0.index;
    let shifts = runs_along(output, columns) && !along_depth && crossing.is_empty();
    let shift = if shifts { output.constant_term().rem_euclid(schedule.block_columns().min(WARP)) } else { 0 };

    writer.enter(stage);
    let (block_row, block_column) = (writer.local("block"), writer.local("block"));
    let down = rows.map_or(1.into(), |rows| pieces(&rows.extent, schedule.block_rows()));
    let has_columns = (&columns.extent + -1).indicator();
    let across = pieces(&(&columns.extent + shift), schedule.block_columns());
    let across = if shift > 0 { &across * &has_columns } else { across };
    let grid =
        [counters(&others), vec![(block_row.clone(), down.clone()), (block_column.clone(), across.clone())]].concat();
    writer.count_out("blockIdx.x", "u32", &grid);

    let (apart, column_step) = if along_depth { (1, team) } else { (threads_columns * threads_rows, 1) };
    let member = if team > 1 { writer.define("member", format!("threadIdx.x / {apart} % {team}")) } else { 0.into() };
    let share = Share { threads: team, apart, member, run: if along_depth { vector } else { 1 }, unroll };
    let run = if along_depth { 1 } else { vector };
    let column = writer.define(
        "column",
        format!(
            "{block_column} * {} + threadIdx.x / {column_step} % {threads_columns}",
            schedule.block_columns() / run
        ),
    );
    let mut sides = vec![Side {
        axis: columns,
        block: &(&block_column * schedule.block_columns()) + -shift,
        first: &(&column * run) + -shift,
        span: schedule.block_columns(),
        cells: tile_columns,
        run,
        apart: threads_columns * run,
    }];
    if let Some(axis) = rows {
        let step = column_step * threads_columns;
        let row = writer.define("row", format!("{block_row} * {threads_rows} + threadIdx.x / {step} % {threads_rows}"));
        let (span, cells) = (schedule.block_rows(), tile_rows);
        sides
            .insert(0, Side { axis, block: &block_row * span, first: &row * cells, span, cells, run: cells, apart: 0 });
    }

    if !crossing.is_empty() {
        turn(writer, schedule, &sides, crossing);
    }
    let is_first = (team > 1).then(|| format!("{} == 0", share.member));
    let has_cells = tile_rows * tile_columns > 1;
    if has_cells {
        // A team waits for the whole block, so the whole block must go the same way.
        let ends = |side: &Side<'_>| match team {
            1 => (side.first.clone(), side.counter(side.cells - 1)),
            _ => (side.block.clone(), &side.block + (side.span - 1)),
        };
        let inside = |side: &Side<'_>| {
            let (first, last) = ends(side);
            let starts = (first.constant_term() < 0).then(|| format!("0 <= {} && ", writer.index(&first)));
            format!("{}{} < {}", starts.unwrap_or_default(), writer.index(&last), writer.index(&side.axis.extent))
        };
        writer.lines(format!("if ({}) {{", sides.iter().map(inside).collect::<Vec<_>>().join(" && ")));
        let points = sides.iter().fold(vec![Point::new()], |points, side| {
            spread(&points, side.axis, &Vec::from_iter((0..side.cells).map(|cell| side.counter(cell))))
        });
        writer.run(stage, &points, &share, is_first.as_deref());
        writer.lines("return;\n}");
    }
    cell_by_cell(writer, stage, &sides, &share, is_first);
    let blocks = &(&points_of(&others) * &down) * &across;
    Geometry { blocks, threads: schedule.threads(), ..Geometry::default() }
}

fn cell_by_cell(writer: &mut Writer<'_>, stage: &Stage, sides: &[Side<'_>], share: &Share, is_first: Option<String>) {
    let mut tests = Vec::from_iter(is_first);
    for Side { axis, first, cells, run, apart, .. } in sides {
        let (cell, wanted, extent) = (writer.name("cell"), writer.name("wanted"), writer.index(&axis.extent));
        writer.lines(format!("#pragma unroll 1\nfor (u32 {cell} = 0; {cell} < {cells}; {cell}++) {{"));
        writer.lines(format!(
            "const i64 {wanted} = {} + {cell} / {run} * {apart} + {cell} % {run};",
            writer.index(first)
        ));
        let is_inside = format!("rs::within({wanted}, {extent})");
        if share.threads == 1 {
            writer.lines(format!("if (!{is_inside}) continue;\nconst i64 axis{} = {wanted};", axis.id));
        } else {
            // A thread beyond the edge must still meet the others, so it works on a point inside and stores nothing.
            writer.lines(format!("const i64 axis{} = {is_inside} ? {wanted} : 0;", axis.id));
            tests.push(is_inside);
        }
    }
    writer.run(stage, &[Point::new()], share, Some(tests.join(" && ")).filter(|all| !all.is_empty()).as_deref());
    writer.lines("}\n".repeat(sides.len()));
}

/// Reads the block's part of each of `loads` along the rows, into shared memory, where the tiles then find it.
fn turn(writer: &mut Writer<'_>, schedule: &Schedule, sides: &[Side<'_>], loads: &[Expr]) {
    let [rows, columns] = sides else { unreachable!("only rows can be crossed") };
    // With an odd pitch, the lanes of a warp use different banks both ways.
    let (threads, pitch, ty) = (schedule.threads(), rows.span + 1, |load| writer.function.exprs[load].ty.name());
    let kinds: Vec<_> = loads.iter().copied().map(ty).collect();
    for (number, ty) in kinds.iter().enumerate() {
        writer.lines(format!(
            "{ty} *const turned{number} = ({ty} *)(shared + {});",
            number as i64 * schedule.crossing_bytes()
        ));
    }
    writer.lines(format!("#pragma unroll\nfor (u32 pass = 0; pass < {}; pass++) {{", rows.cells * columns.cells));
    writer.lines(format!("const u32 cell = pass * {threads} + threadIdx.x % {threads};"));
    for (side, cell) in [(rows, format!("cell % {}", rows.span)), (columns, format!("cell / {}", rows.span))] {
        let (first, last) = (writer.index(&side.block), writer.index(&(&side.axis.extent + -1)));
        writer.lines(format!("const i64 axis{} = rs::min<i64>({first} + {cell}, {last});", side.axis.id));
    }
    for (number, &load) in loads.iter().enumerate() {
        let value = writer.value(load, &Point::new(), &[]);
        writer.lines(format!("turned{number}[cell / {0} * {pitch} + cell % {0}] = {value};", rows.span));
    }
    writer.lines("}\n__syncthreads();");
    let within = |side: &Side<'_>| &Poly::axis(side.axis.id) - &side.block;
    let place = &(&within(columns) * pitch) + &within(rows);
    writer.turned =
        loads.iter().enumerate().map(|(number, &load)| (load, (format!("turned{number}"), place.clone()))).collect();
}
