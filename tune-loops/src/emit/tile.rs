//! One register tile: start the accumulators, run the reducing loops, finish and store.

use super::values::{Address, Lanes, Point, STEP, Values, is_number, literal, rounded};
use super::{StageCode, local};
use crate::expr::Op;
use crate::normalise::Combine;
use crate::poly::{Poly, Symbol};
use crate::schedule::{Role, Sharing, Side, Store};

/// The code of a tile is made for one shape.
#[derive(Clone, Copy, PartialEq)]
pub struct Shape {
    pub rows: i64,
    pub vectors: i64,
    /// Whether only `height` rows exist. The others repeat the last, and are not stored.
    pub clamped: bool,
    /// Whether the last vector has only `tail` lanes.
    pub masked: bool,
}

struct Tile<'a, 'b> {
    of: &'a StageCode<'b>,
    shape: Shape,
    values: Values<'b>,
    /// Each `(row, vector)`, in the order that keeps the fewest operands in registers.
    cells: Vec<(i64, i64)>,
    reduces_lanes: bool,
}

pub fn tile(of: &StageCode<'_>, shape: Shape) -> String {
    let mut cells: Vec<_> =
        (0..shape.rows).flat_map(|row| (0..shape.vectors).map(move |vector| (row, vector))).collect();
    if shape.vectors > shape.rows {
        cells.sort_by_key(|&(_, vector)| vector);
    }
    let values = Values::new(of.function, of.stage.float, of.layout.isa, of.exact);
    let reduces_lanes = of.layout.rules.reduces_lanes(&of.layout.schedule);
    let mut tile = Tile { of, shape, values, cells, reduces_lanes };
    tile.prefetch_output();
    tile.values.prefetch = if of.stage.folds.is_empty() { of.layout.schedule.prefetch } else { 0 };
    if !of.stage.folds.is_empty() {
        tile.start();
        tile.reduce();
    }
    tile.finish();

    let mut rows = String::new();
    if let Some(axis) = of.id(of.layout.schedule.rows).filter(|_| shape.clamped) {
        rows.extend(
            (1..shape.rows)
                .map(|row| format!("let row{row} = axis{axis} + lesser({row}, height - 1) * {};\n", of.row_step())),
        );
    }
    rows + &tile.values.finish()
}

/// The accumulator of `fold` in one cell. Along a reducing axis, each unrolled step has a `chain` of its own.
fn accumulator(fold: usize, (row, vector): (i64, i64), chain: Option<i64>) -> String {
    chain.map_or_else(|| format!("acc{fold}_{row}_{vector}"), |chain| format!("acc{fold}_{row}_{vector}_{chain}"))
}

impl Tile<'_, '_> {
    fn accumulators(&self, cell: (i64, i64), chain: Option<i64>) -> Vec<String> {
        (0..self.of.stage.folds.len()).map(|fold| accumulator(fold, cell, chain)).collect()
    }

    /// A cell outside the reducing loops.
    fn point(&self, cell @ (row, vector): (i64, i64)) -> Point {
        let (of, schedule) = (self.of, &self.of.layout.schedule);
        let axis = of.id(schedule.vector).filter(|_| !self.reduces_lanes);
        let count = (self.shape.masked && vector == self.shape.vectors - 1).then_some("tail");
        let mut point = Point { accumulators: self.accumulators(cell, None), ..Point::new(Lanes { axis, count }) };
        if let Some(axis) = of.id(schedule.rows) {
            let is_clamped = self.shape.clamped && row > 0;
            let counter = if is_clamped {
                local("row", row as usize)
            } else {
                &Poly::from(Symbol::Axis(axis)) + &(&of.row_step() * &row.into())
            };
            point.counters.push((axis, counter));
        }
        if let Some(axis) = of.id(schedule.columns) {
            point.counters.push((axis, &Poly::from(Symbol::Axis(axis)) + vector * of.layout.column_lanes));
        }
        for (number, packed) in of.layout.packed.iter().enumerate().filter(|(_, it)| it.role == Role::Sheet) {
            let index = self.in_block(&point, packed.pitch);
            point.packed.push((
                packed.operand.load,
                self.scratch(format!("packed{number}"), index, packed.operand.element, false),
            ));
        }
        point
    }

    /// A cell's position in a block whose rows lie `pitch` apart.
    fn in_block(&self, point: &Point, pitch: i64) -> Poly {
        let rows = self.of.id(self.of.layout.schedule.rows);
        point.counters.iter().fold(Poly::default(), |index, (axis, counter)| {
            let scale = if Some(*axis) == rows { pitch } else { 1 };
            &index + &(&(counter - &local("start", *axis)) * &scale.into())
        })
    }

    fn scratch(&self, base: String, index: Poly, element: crate::expr::Float, is_padded: bool) -> Address {
        Address { base, index, stride: i64::from(!self.reduces_lanes).into(), element, is_padded }
    }

    /// Where `fold` waits between blocks of depth.
    fn partial(&self, fold: usize, point: &Point) -> Address {
        let (layout, stage) = (&self.of.layout, self.of.stage);
        if layout.partials.is_none() {
            return point.address(&stage.stores[0].0, self.of.function);
        }
        let pitch = layout.block_columns.max(1);
        let index = &self.in_block(point, pitch) + fold as i64 * layout.block_rows.max(1) * pitch;
        self.scratch("partials".into(), index, stage.float, false)
    }

    fn prefetch_output(&mut self) {
        let layout = &self.of.layout;
        if !layout.schedule.prefetch_output {
            return;
        }
        // A tile with a reducing loop lasts long enough for the next tile's lines to arrive.
        let ahead = if layout.looped.is_empty() { 8 } else { 1 };
        for (row, vector) in self.cells.clone() {
            let point = self.point((row, vector));
            for (access, _) in &self.of.stage.stores {
                let mut address = point.address(access, self.of.function);
                let (axis, by) = match layout.schedule.inner_tile {
                    Side::Columns => (layout.schedule.columns, layout.width()),
                    Side::Rows => (layout.schedule.rows, layout.schedule.tile_rows),
                };
                let stride = self.of.id(axis).map_or_else(Poly::default, |axis| access.index.stride(axis));
                address.index = &address.index + &(&stride * &(by * ahead).into());
                self.values.prefetch(&address, 0);
            }
        }
    }

    fn start(&mut self) {
        let stage = self.of.stage;
        let all: Vec<_> = self.cells.iter().flat_map(|&cell| self.accumulators(cell, None)).collect();
        all.iter().for_each(|name| self.values.barrier(format!("let mut {name};")));
        let reads_output = self.of.function.exprs.load(stage.folds[0].init) == Some(&stage.stores[0].0);
        let may_resume = self.of.layout.block_depth > 0 && !(self.of.layout.partials.is_none() && reads_output);
        for resumes in [false, true].into_iter().take(1 + usize::from(may_resume)) {
            if may_resume {
                self.values.barrier(if resumes { "} else {" } else { "if first {" });
            }
            for cell in self.cells.clone() {
                let point = self.point(cell);
                let starts = if resumes {
                    (0..stage.folds.len())
                        .map(|fold| self.values.load(&self.partial(fold, &point), &point.lanes))
                        .collect()
                } else {
                    self.values.evaluate(stage.folds.iter().map(|fold| fold.init), &point)
                };
                for (name, value) in point.accumulators.iter().zip(starts) {
                    self.values.code.line(format!("{name} = {value};"));
                }
            }
        }
        self.values.barrier(if may_resume { "}" } else { "" });
    }

    fn reduce(&mut self) {
        let (stage, exprs) = (self.of.stage, &self.of.function.exprs);
        let unroll = if self.shape.masked && !self.reduces_lanes { 1 } else { self.of.layout.schedule.unroll };
        if self.reduces_lanes {
            self.spread(unroll);
        }
        // `min` is one instruction rather than three if the accumulator is not NaN, and then it stays so.
        let stays_number = |(number, fold): (usize, &crate::normalise::Fold)| {
            let assumed: Vec<_> = (0..=number).map(|other| other == number).collect();
            matches!(exprs[fold.update].op, Op::Min | Op::Max) && is_number(exprs, fold.update, &assumed)
        };
        let numbers: Vec<_> = stage.folds.iter().enumerate().map(stays_number).collect();
        let doubtful =
            (0..numbers.len()).filter(|&fold| numbers[fold] && !is_number(exprs, stage.folds[fold].init, &[]));
        let v = self.point((0, 0)).lanes.rust_type();
        let tests = doubtful.flat_map(|fold| {
            self.cells.iter().map(move |&cell| format!("{v}::has_nan({})", accumulator(fold, cell, None)))
        });
        let tests: Vec<_> = tests.collect();

        self.values.prefetch = self.of.layout.schedule.prefetch;
        if tests.is_empty() {
            self.loops(unroll, &numbers);
        } else {
            self.values.barrier(format!("if {} {{", tests.join(" | ")));
            self.loops(1, &[]);
            self.values.barrier("} else {");
            self.loops(unroll, &numbers);
            self.values.barrier("}");
        }
        self.values.prefetch = 0;
        if self.reduces_lanes {
            self.gather(unroll);
        }
    }

    /// Starts vectors of partial results beside the scalar accumulators.
    fn spread(&mut self, chains: i64) {
        for (number, fold) in self.of.stage.folds.iter().enumerate() {
            for (cell, chain) in self.cells.iter().flat_map(|&cell| (0..chains).map(move |chain| (cell, chain))) {
                let start = match fold.combine {
                    Some(Combine::Sum) => literal(-0.0, self.of.stage.float),
                    Some(Combine::Product) => literal(1.0, self.of.stage.float),
                    _ => format!("S::lane({}, 0)", accumulator(number, cell, None)),
                };
                self.values.barrier(format!("let mut {} = V::splat({start});", accumulator(number, cell, Some(chain))));
            }
        }
    }

    /// Combines the vectors of partial results into the scalar accumulators.
    fn gather(&mut self, chains: i64) {
        for (number, fold) in self.of.stage.folds.iter().enumerate() {
            let method = match fold.combine {
                Some(Combine::Product) => "mul",
                Some(Combine::Min) => "min",
                Some(Combine::Max) => "max",
                _ => "add",
            };
            for &cell in &self.cells {
                let vectors = (0..chains).map(|chain| accumulator(number, cell, Some(chain)));
                let vector = vectors.reduce(|all, next| format!("V::{method}({all}, {next})")).unwrap_or_default();
                let name = accumulator(number, cell, None);
                self.values.barrier(format!("{name} = S::{method}({name}, V::fold::<S>({vector}, S::{method}));"));
                if self.of.function.exprs[fold.update].float != self.of.stage.float {
                    self.values.barrier(format!("{name} = {};", rounded("S", &name)));
                }
            }
        }
    }

    fn loops(&mut self, unroll: i64, numbers: &[bool]) {
        let looped: Vec<_> = self.of.layout.looped.iter().map(|&axis| self.of.stage.axis(axis).id).collect();
        let Some((last, outer)) = looped.split_last() else { return self.turn(1, false, numbers) };
        for axis in outer {
            self.values.barrier(format!("let mut {STEP}{axis} = 0isize;\nwhile {STEP}{axis} < length{axis} {{"));
        }
        let (step, along) = (format!("{STEP}{last}"), self.of.layout.lanes / self.of.layout.column_lanes);
        self.values.barrier(format!("let mut {step} = 0isize;"));
        if let Sharing::Vectors(_) = self.of.layout.sharing() {
            let lanes = self.of.layout.lanes;
            for steps in std::iter::successors(Some(unroll), |steps| Some(steps / 2)).take_while(|&steps| steps > 1) {
                self.values
                    .barrier(format!("while {step} < length{last} - {} {{\nfor _ in 0..{lanes} {{", steps * lanes - 1));
                self.turn(steps, false, numbers);
                self.values.barrier(format!("{step} += 1;\n}}\n{step} += {};\n}}", (steps - 1) * lanes));
            }
        } else if unroll * along > 1 {
            self.values.barrier(format!("while {step} < length{last} - {} {{", unroll * along - 1));
            for (number, [_, stride]) in self.of.lookaheads() {
                self.values.barrier(format!("rt::simd::prefetch(ahead{number}.wrapping_offset({step} * {stride}));"));
            }
            self.turn(unroll, false, numbers);
            self.values.barrier(format!("{step} += {};\n}}", unroll * along));
        }
        self.values.barrier(format!("while {step} < length{last} {{"));
        if self.reduces_lanes {
            self.values.barrier(format!("let count = lesser(length{last} - {step}, {along});"));
        }
        self.turn(1, self.reduces_lanes, numbers);
        self.values.barrier(format!("{step} += {along};\n}}"));
        outer.iter().rev().for_each(|axis| self.values.barrier(format!("{STEP}{axis} += 1;\n}}")));
    }

    /// The body of the innermost loop: `unroll` steps of it, each with all steps of the unrolled axes.
    fn turn(&mut self, unroll: i64, masked: bool, numbers: &[bool]) {
        let fixed = &self.of.layout.fixed;
        let steps = unroll * fixed.iter().map(|&(_, extent)| extent).product::<i64>();
        let mut order: Vec<_> = (0..steps).flat_map(|step| self.cells.iter().map(move |&cell| (cell, step))).collect();
        // All uses of a shared load come together, so that it needs a register only briefly.
        match (self.of.layout.sharing(), fixed.last()) {
            (Sharing::Rows, Some(&(_, run))) => {
                order.sort_by_key(|&((row, vector), step)| (step / run, vector, row + step % run))
            }
            (Sharing::Vectors(sign), _) => order.sort_by_key(|&((_, vector), step)| vector + sign * step),
            _ => {}
        }
        let accumulators =
            (self.cells.len() * self.of.stage.folds.len()) as i64 * if self.reduces_lanes { unroll } else { 1 };
        let is_crowded = self.of.layout.lanes > 1 && 2 * accumulators >= self.of.layout.isa.registers();
        let mut current = std::collections::BTreeMap::new();
        for (cell, step) in order {
            let names = self.accumulators(cell, self.reduces_lanes.then_some(step));
            let mut point = self.step_point(cell, step, masked);
            point.accumulators = current.get(&names).unwrap_or(&names).clone();
            point.numbers = numbers.to_vec();
            let mut next = self.values.evaluate(self.of.stage.updates(), &point);
            for (value, old) in next.iter_mut().zip(&point.accumulators) {
                // A copy, lest it name an accumulator that is assigned before this one.
                if masked || value.starts_with("acc") {
                    *value = self.values.bind(if masked {
                        format!("V::first({value}, count, {old})")
                    } else {
                        value.clone()
                    });
                }
            }
            if is_crowded {
                next.iter_mut().for_each(|value| *value = self.values.bind(format!("V::pin({value})")));
            }
            current.insert(names, next);
        }
        for (name, value) in current.iter().flat_map(|(names, values)| names.iter().zip(values)) {
            self.values.barrier(format!("{name} = {value};"));
        }
    }

    /// A cell at one of a turn's steps.
    fn step_point(&self, cell @ (row, vector): (i64, i64), step: i64, masked: bool) -> Point {
        let (layout, stage) = (&self.of.layout, self.of.stage);
        let mut point = self.point(cell);
        if self.reduces_lanes {
            point.lanes = Lanes { axis: self.of.id(layout.schedule.vector), count: masked.then_some("count") };
        }
        let apart =
            if self.reduces_lanes || matches!(layout.sharing(), Sharing::Vectors(_)) { layout.lanes } else { 1 };
        // From the innermost axis outwards: the counter, and the position among the block's steps.
        let (mut rest, mut position, mut pitch) = (step, Poly::default(), Poly::from(1));
        for &(axis, extent) in layout.fixed.iter().rev() {
            point.counters.push((stage.axis(axis).id, (rest % extent).into()));
            position = &position + &(&pitch * &(rest % extent).into());
            (rest, pitch) = (rest / extent, &pitch * &extent.into());
        }
        for axis in layout.looped.iter().rev().map(|&axis| stage.axis(axis).id) {
            let within = &local(STEP, axis) + std::mem::take(&mut rest) * apart;
            point.counters.push((axis, &within + &local("start", axis)));
            position = &position + &(&pitch * &within);
            pitch = &pitch * &local("length", axis);
        }
        for (number, packed) in layout.packed.iter().enumerate() {
            let lane = if packed.role == Role::Rows { row } else { vector * layout.lanes };
            let index = &(&(&position * &packed.pitch.into()) + &local("panel", number)) + lane;
            let mut address = self.scratch(format!("packed{number}"), index, packed.operand.element, true);
            address.stride = i64::from(packed.role != Role::Rows).into();
            point.packed.push((packed.operand.whole, address));
        }
        point
    }

    fn finish(&mut self) {
        let (layout, stage) = (&self.of.layout, self.of.stage);
        let stores_fold = matches!(self.of.function.exprs[stage.stores[0].1].op, Op::Accumulator(_));
        let may_pause = layout.block_depth > 0 && !(layout.partials.is_none() && stores_fold);
        for pauses in [false, true].into_iter().take(1 + usize::from(may_pause)) {
            if may_pause {
                self.values.barrier(if pauses { "} else {" } else { "if last {" });
            }
            let mut stores = String::new();
            for cell in self.cells.clone() {
                let point = self.point(cell);
                let (addresses, values): (Vec<_>, _) = if pauses {
                    (
                        (0..stage.folds.len()).map(|fold| self.partial(fold, &point)).collect(),
                        point.accumulators.clone(),
                    )
                } else {
                    let values = self.values.evaluate(stage.stores.iter().map(|store| store.1), &point);
                    (stage.stores.iter().map(|store| point.address(&store.0, self.of.function)).collect(), values)
                };
                for (address, value) in addresses.iter().zip(values) {
                    let mut store = self.values.store(address, &point.lanes, &value);
                    if layout.schedule.store == Store::Streamed
                        && address.stride.constant() == Some(1)
                        && address.element == stage.float
                    {
                        // A line that is streamed in part and stored in part is very slow.
                        let line = 64 / stage.float.bytes();
                        let needed = if self.shape.masked { (cell.1 * layout.lanes / line + 1) * line } else { 0 };
                        let at = self.values.pointer(&address.base, &address.index);
                        store = format!(
                            "if stream && width >= {needed} {{ V::stream({value}, {at}); }} else {{ {store} }}"
                        );
                    }
                    let is_guarded = self.shape.clamped && cell.0 > 0;
                    stores +=
                        &if is_guarded { format!("if {} < height {{ {store} }}\n", cell.0) } else { store + "\n" };
                }
            }
            // Stores come last, since a load stalls behind a store whose address merely ends in the same bits.
            self.values.code.lines(&stores);
        }
        self.values.barrier(if may_pause { "}" } else { "" });
    }
}
