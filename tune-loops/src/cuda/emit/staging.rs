//! One operand of a contraction on its way from memory, through shared memory, to a thread's registers.
//!
//! In shared memory each step has a line, so that a thread reads its rows or columns as vectors.

use std::collections::BTreeMap;
use std::fmt::Display;

use super::writer::{Point, Writer, at, spread};
use crate::cuda::pattern::{Operand, Run};
use crate::cuda::schedule::{MIN_COPIED, PADDING, Schedule};
use crate::expr::{Access, Expr};
use crate::ir::{Axis, Function};
use crate::poly::Poly;

/// Along the depth, a warp reads this many steps of each row: a whole sector, which lands in distinct banks.
const STEPS_TOGETHER: i64 = 8;

/// What one thread brings in with one load.
struct Piece {
    /// One, or the neighbours along the side.
    points: Vec<Point>,
    /// One, or the neighbours along the depth. They count from the start of the tile.
    steps: Vec<Poly>,
    /// Where its first element goes, past that of the thread's first piece.
    place: i64,
}

impl Piece {
    fn points(&self, depth: &Axis, first: &Poly) -> Vec<Point> {
        spread(&self.points, depth, &Vec::from_iter(self.steps.iter().map(|step| first + step)))
    }
}

pub struct Staging<'a> {
    operand: &'a Operand,
    side: &'a Side,
    number: usize,
    ty: &'static str,
    /// Its first byte in a buffer.
    start: i64,
    is_copied: bool,
    width: i64,
    pieces: Vec<Piece>,
}

impl<'a> Staging<'a> {
    /// Declares its registers, and works out which elements of each tile this thread brings in.
    pub fn new(
        writer: &mut Writer<'_>,
        schedule: &Schedule,
        operand: &'a Operand,
        side: &'a Side,
        number: usize,
        start: i64,
    ) -> Self {
        let (is_copied, threads, depth, span) =
            (schedule.buffers >= MIN_COPIED, schedule.threads(), schedule.depth, side.span);
        let widest = writer.vector.min(16 / operand.bytes);
        // A copy cannot scatter a vector over several lines.
        let (wide, deep) = match operand.run {
            Run::Side => (widest.min(span), 1),
            Run::Depth if !is_copied => (1, widest),
            _ => (1, 1),
        };
        // The number of a piece is, from its lowest bits up: a few steps, the side, and the other steps.
        let near = if operand.run == Run::Depth { STEPS_TOGETHER.min(depth) / deep } else { 1 };
        let (sideways, far) = (span / wide, depth / deep / near);
        let digits = |number: i64| (number % near, number / near % sideways, number / near / sideways % far);
        let own_step =
            writer.define("step", format!("thread % {near} + thread / {} % {far} * {near}", near * sideways));
        let own_side = format!("thread / {near} % {sideways}");
        writer.lines(format!(
            "const u32 own{number} = u32({own_step}) * {} + {own_side} * {wide};",
            deep * (span + PADDING)
        ));
        let mut sides = BTreeMap::new();
        let mut piece = |pass: i64| {
            // All counts are powers of two, so the digits of the thread and of the pass never carry.
            let (_, further, later) = digits(pass * threads);
            let (offset, step) = (format!("({own_side} + {further}) * {wide}"), &(&own_step + later * near) * deep);
            let place = later * near * deep * (span + PADDING) + further * wide;
            let points: &Vec<_> = sides.entry(further).or_insert_with(|| side.points(writer, &offset, wide));
            Piece { points: points.clone(), steps: (0..deep).map(|lane| &step + lane).collect(), place }
        };
        let pieces: Vec<_> = (0..(near * sideways * far / threads).max(1)).map(&mut piece).collect();

        let (ty, width) = (writer.function.exprs[operand.expr].ty.name(), wide * deep);
        writer.lines(format!("rs::Pack<{ty}, {}> shares{number}[2][{}];", side.run, side.cells / side.run));
        if !is_copied {
            writer.lines(format!("rs::Pack<{ty}, {width}> held{number}[{}] = {{}};", pieces.len()));
        }
        Self { operand, side, number, ty, start, is_copied, width, pieces }
    }

    /// `own` is all that differs between threads. Kept apart from it, `offset` becomes part of the instruction.
    fn element(&self, buffer: &str, own: &str, offset: impl Display) -> String {
        format!("(({} *)(shared + {buffer} + {}) + {own})[{offset}]", self.ty, self.start)
    }

    fn target(&self, offset: i64) -> String {
        self.element("writing", &format!("own{}", self.number), offset)
    }

    fn pitch(&self) -> i64 {
        self.side.span + PADDING
    }

    /// The elements that it loads for the tile at `first`, but for constant offsets, if they advance by a stride.
    pub fn cursors(&self, function: &Function, depth: &Axis, first: &Poly) -> Vec<(Access, Poly)> {
        let mut cursors = Vec::new();
        for load in function.exprs.loads([self.operand.expr]).iter().filter(|load| !load.index.bends_with(depth.id)) {
            for point in self.pieces.iter().flat_map(|piece| piece.points(depth, first)) {
                let index = at(&load.index, &point);
                let stride = at(&load.index.stride(depth.id), &point);
                cursors.push((Access { array: load.array, index: &index + -index.constant_term() }, stride));
            }
        }
        cursors
    }

    /// Starts to bring in the tile whose first step is `first`.
    pub fn bring(&self, writer: &mut Writer<'_>, depth: &Axis, first: &Poly) {
        let (expr, function) = (self.operand.expr, writer.function);
        for (pass, piece) in self.pieces.iter().enumerate() {
            let points = piece.points(depth, first);
            let Some(load) = function.exprs.load(expr).filter(|_| self.is_copied) else {
                writer.load([expr], &points);
                for (lane, point) in points.iter().enumerate() {
                    let value = writer.value(expr, point, &[]);
                    writer.code.line(format!("held{}[{pass}].at[{lane}] = {value};", self.number));
                }
                continue;
            };
            let from = |lane: usize| Access { array: load.array, index: at(&load.index, &points[lane]) };
            let width = if self.width > 1 && writer.align(&from(0), self.width) { self.width } else { 1 };
            for lane in (0..points.len()).step_by(width as usize) {
                let to = self.target(piece.place + lane as i64);
                writer.lines(format!(
                    "rs::copy<{}>(&{to}, &{});",
                    width * self.operand.bytes,
                    writer.element(&from(lane))
                ));
            }
        }
    }

    /// Moves what [`Self::bring`] left in registers to shared memory.
    pub fn put(&self, writer: &mut Writer<'_>) {
        for (pass, Piece { steps, place, .. }) in self.pieces.iter().enumerate() {
            let held = format!("held{}[{pass}]", self.number);
            if steps.len() == 1 {
                writer.lines(format!("*(rs::Pack<{}, {}> *)&{} = {held};", self.ty, self.width, self.target(*place)));
                continue;
            }
            for lane in 0..self.width {
                let to = self.target(place + lane * self.pitch());
                writer.lines(format!("{to} = {held}.at[{lane}];"));
            }
        }
    }

    /// Fills the first buffer with the `left` steps from `first` on.
    pub fn bring_last(&self, writer: &mut Writer<'_>, depth: &Axis, first: &Poly, threads: i64) {
        let span = self.side.span;
        writer.lines(format!("#pragma unroll 1\nfor (u32 cell = thread; cell < left * {span}; cell += {threads}) {{"));
        let (points, step) =
            (self.side.points(writer, &format!("cell % {span}"), 1), writer.define("step", format!("cell / {span}")));
        let value = writer.value(self.operand.expr, &spread(&points, depth, &[first + &step])[0], &[]);
        writer.lines(format!(
            "{} = {value};\n}}",
            self.element("0", &format!("cell / {span} * {}", self.pitch()), format!("cell % {span}"))
        ));
    }

    /// Loads this thread's share of one step into the half `half` of its registers.
    pub fn take(&self, writer: &mut Writer<'_>, half: &str, buffer: &str, step: &str) {
        let Side { cells, run, thread, span, .. } = self.side;
        let offset = format!("{step} * {} + cell * {}", self.pitch(), span / cells);
        let from = self.element(buffer, &format!("{thread} * {run}"), offset);
        writer.lines(format!("#pragma unroll\nfor (u32 cell = 0; cell < {cells}; cell += {run}) {{"));
        writer.lines(format!(
            "shares{}[{half}][cell / {run}] = *(const rs::Pack<{}, {run}> *)&{from};\n}}",
            self.number, self.ty
        ));
    }

    /// The operand, and its value in the cell at `row` and `column`.
    pub fn share(&self, half: &str) -> (Expr, String) {
        let (cell, run) = (if self.operand.is_by_column { "column" } else { "row" }, self.side.run);
        (self.operand.expr, format!("shares{}[{half}][{cell} / {run}].at[{cell} % {run}]", self.number))
    }
}

/// The rows or the columns of a block.
pub struct Side {
    /// Together they count its cells, the fastest last.
    pub axes: Vec<Axis>,
    pub extent: Poly,
    /// The number of this block along it, and the cells of a block.
    pub block: Poly,
    pub span: i64,
    /// The variable with this thread's position, and the cells of a thread, which are in runs of neighbours.
    pub thread: &'static str,
    pub cells: i64,
    pub run: i64,
}

impl Side {
    /// Where a thread's cell lies within the block.
    pub fn offset(&self, cell: &str) -> String {
        let Self { thread, run, .. } = self;
        format!("({cell}) / {run} * {} + {thread} * {run} + ({cell}) % {run}", self.span / self.cells * run)
    }

    /// The points of `width` neighbours from `offset` on, or the last such if those lie beyond the edge.
    pub fn points(&self, writer: &mut Writer<'_>, offset: &str, width: i64) -> Vec<Point> {
        writer.demand_multiple(&self.extent, width);
        let last = writer.index(&(&self.extent.quotient(&width.into()) + -1));
        let first = format!("{} * {} + ({offset}) / {width}", self.block, self.span / width);
        let place = writer.define("place", format!("rs::min<i64>({first}, {last})"));
        if let [axis] = &self.axes[..] {
            return (0..width).map(|lane| vec![(axis.id, &(&place * width) + lane)]).collect();
        }
        let locals: Vec<_> = self.axes.iter().map(|axis| (writer.local("place"), axis.extent.clone())).collect();
        writer.count_out(&place.to_string(), "u64", &locals);
        vec![self.axes.iter().zip(locals).map(|(axis, local)| (axis.id, local.0)).collect()]
    }
}
