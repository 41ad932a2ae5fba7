//! The loops around a stage's tiles: threads, blocks, rows and columns.
//!
//! Blocks are evened out at run time. Those of depth keep the order of the terms, so `exact` kernels use them too.

use super::code::{Code, emit};
use super::stage_code::{StageCode, local};
use crate::ir::AxisId;
use crate::schedule::{Layout, Level, Operand, Role, Side, Store, points_per_thread};

/// A smaller output is better left in the caches.
const MIN_STREAMED_BYTES: i64 = 1 << 20;

/// Fewer squares in a row do not repay a square's worth of single rows.
const MIN_ALIGNED_SQUARES: i64 = 32;

impl StageCode<'_> {
    /// `variables` names the pointers to the body's variables, and `bindings` binds all else from `context`.
    pub fn emit(&self, code: &mut Code, bindings: &str, variables: &str) {
        let (stage, layout, float) = (self.stage, &self.layout, self.stage.lane.name());
        if let Some(sweep) = &stage.sweep {
            return self.sweep(code, sweep);
        }
        if stage.axes().next().is_none() {
            return self.plain(code);
        }
        code.line("{");
        if layout.schedule.vector.is_some() {
            emit!(code, "type V = isa::Operations<isa::{}>;", float.to_uppercase());
            emit!(code, "type S = rt::simd::portable::Operations<rt::simd::portable::Lanes<{float}, 1>>;");
        }
        for axis in stage.axes() {
            emit!(code, "let extent{}: isize = {};", axis.id, axis.extent);
        }
        let nonempty: Vec<_> = stage.spatial.iter().map(|axis| format!("extent{} > 0", axis.id)).collect();
        emit!(code, "if {} {{", if nonempty.is_empty() { "true".into() } else { nonempty.join(" && ") });
        let points = |axes: &mut dyn Iterator<Item = &crate::ir::Axis>| {
            axes.fold("1isize".to_owned(), |product, axis| format!("{product}.saturating_mul(extent{})", axis.id))
        };
        if layout.schedule.store == Store::Streamed {
            emit!(
                code,
                "let stream = {} >= {};",
                points(&mut stage.spatial.iter()),
                MIN_STREAMED_BYTES / stage.lane.bytes()
            );
        }

        if let Some(split) = layout.schedule.split {
            let axes: Vec<_> =
                [split].into_iter().chain((0..stage.spatial.len()).filter(|&axis| axis != split)).collect();
            let list = |each: &dyn Fn(usize, AxisId) -> String| {
                axes.iter().map(|&axis| each(axis, stage.axis(axis).id)).collect::<Vec<_>>().join(", ")
            };
            let worth = points_per_thread(stage, self.function, layout).max(1);
            emit!(code, "let shared = rt::parallel::Shared::new((context, {variables}));");
            emit!(code, "let worth = ({}.max(0) / {worth}) as usize;", points(&mut stage.axes()));
            emit!(code, "let axes = [{}];", list(&|axis, id| format!("(extent{id}, {})", layout.granule(axis))));
            // A closure has the target features only of the function in which it is written.
            let ranges = list(&|_, id| format!("(low{id}, high{id})"));
            emit!(code, "rt::parallel::split(axes, worth, {}, &move |[{ranges}]| {{", layout.schedule.tasks_per_thread);
            emit!(code, "let (context, {variables}) = shared.get();\n{bindings}");
            for axis in &stage.reducing {
                emit!(code, "let extent{}: isize = {};", axis.id, axis.extent);
            }
            self.task(code);
            code.line("});");
        } else {
            stage.spatial.iter().for_each(|axis| emit!(code, "let (low{0}, high{0}) = (0isize, extent{0});", axis.id));
            self.task(code);
        }
        code.lines("}\n}");
    }

    /// The stage within the box from `low` to `high`.
    fn task(&self, code: &mut Code) {
        let layout = &self.layout;
        if layout.schedule.vector.is_none() {
            return self.plain(code);
        }
        if layout.scratch > 0 {
            emit!(code, "let mut scratch = rt::scratch::Scratch::take({});", layout.scratch);
        }
        let packed = layout
            .packed
            .iter()
            .enumerate()
            .map(|(number, it)| (format!("packed{number}"), it.offset, it.operand.element));
        for (name, offset, element) in
            packed.chain(layout.partials.map(|offset| ("partials".into(), offset, self.stage.lane)))
        {
            emit!(code, "let {name} = scratch.start().add({offset}).cast::<{}>();", element.name());
        }
        self.block_sizes(code);
        self.plain_loops(code, &layout.outer, &|code| self.levels(code, &layout.levels));
        if layout.schedule.store == Store::Streamed {
            code.line("rt::simd::fence();");
        }
    }

    fn block_sizes(&self, code: &mut Code) {
        let (layout, schedule) = (&self.layout, &self.layout.schedule);
        for (axis, most) in [(schedule.rows, layout.block_rows), (schedule.columns, layout.block_columns)] {
            if let Some(axis) = axis
                && most > 0
            {
                let (id, granule) = (self.stage.axis(axis).id, layout.granule(axis));
                emit!(code, "let block{id} = rt::tiles::block(high{id} - low{id}, {most}, {granule});");
            }
        }
        if layout.block_depth > 0 {
            // An outer axis takes several steps only if the inner ones are whole, which keeps the terms' order.
            let mut granule = layout.depth_granule();
            emit!(code, "let room: isize = {};", layout.block_depth);
            for id in layout.looped.iter().rev().map(|&axis| self.stage.axis(axis).id) {
                let block = format!("rt::tiles::block(extent{id}, room, {})", std::mem::replace(&mut granule, 1));
                // A subtotal that was cut would reach its total in many small parts.
                let is_subtotal = self.stage.has_subtotals() && id != self.stage.axis(layout.looped[0]).id;
                emit!(code, "let block{id} = {};", if is_subtotal { format!("extent{id}.max(1)") } else { block });
                emit!(code, "let room = (room / extent{id}.max(1)).max(1);");
            }
        }
    }

    fn plain_loops(&self, code: &mut Code, axes: &[usize], body: &dyn Fn(&mut Code)) {
        let ids = || axes.iter().map(|&axis| self.stage.axis(axis).id);
        ids().for_each(|id| emit!(code, "let mut axis{id} = low{id};\nwhile axis{id} < high{id} {{"));
        body(code);
        ids().rev().for_each(|id| emit!(code, "axis{id} += 1;\n}}"));
    }

    fn levels(&self, code: &mut Code, levels: &[Level]) {
        let (layout, schedule) = (&self.layout, &self.layout.schedule);
        let Some((&level, inner)) = levels.split_first() else {
            let order = if schedule.inner_tile == Side::Columns {
                [Side::Rows, Side::Columns]
            } else {
                [Side::Columns, Side::Rows]
            };
            return self.plain_loops(code, &layout.inner, &|code| self.tiles(code, &order));
        };
        let closing = match level {
            Level::Rows => self.spatial_blocks(code, schedule.rows, layout.block_rows),
            Level::Columns => self.spatial_blocks(code, schedule.columns, layout.block_columns),
            Level::Depth => self.depth_blocks(code),
        };
        for (number, packed) in layout.packed.iter().enumerate().filter(|(_, packed)| packed.level == level) {
            self.pack(code, number, packed);
        }
        self.levels(code, inner);
        code.lines(&closing);
    }

    /// Opens the loop over blocks from `start` to `end`, and returns what closes it.
    fn spatial_blocks(&self, code: &mut Code, axis: Option<usize>, most: i64) -> String {
        let Some(id) = self.id(axis) else { return String::new() };
        if most == 0 {
            emit!(code, "let (start{id}, end{id}) = (low{id}, high{id});");
            return String::new();
        }
        emit!(code, "let mut start{id} = low{id};\nwhile start{id} < high{id} {{");
        emit!(code, "let mut end{id} = start{id} + lesser(block{id}, high{id} - start{id});");
        if axis == self.layout.schedule.columns && self.layout.schedule.store != Store::Plain {
            // Blocks that end on a cache line spare each row a short tile at both ends.
            let index = self.stage.stores[0].0.index.at(id, &local("end", id));
            let others = self.stage.spatial.iter().filter(|other| other.id != id);
            let index = others.fold(index, |index, other| index.at(other.id, &local("low", other.id)));
            emit!(
                code,
                "let excess = rt::tiles::past_line_start(array{}.wrapping_offset({index}));",
                self.stage.stores[0].0.array
            );
            emit!(code, "if end{id} < high{id} && excess < end{id} - start{id} {{ end{id} -= excess; }}");
        }
        format!("start{id} = end{id};\n}}")
    }

    /// Opens loops over blocks of the reducing axes. Each runs at least once, since empty folds still have results.
    fn depth_blocks(&self, code: &mut Code) -> String {
        let ids: Vec<_> = self.layout.looped.iter().map(|&axis| self.stage.axis(axis).id).collect();
        if self.layout.block_depth == 0 {
            ids.iter().for_each(|id| emit!(code, "let (start{id}, length{id}) = (0isize, extent{id});"));
            return String::new();
        }
        for id in &ids {
            emit!(
                code,
                "let mut start{id} = 0isize;\nloop {{\nlet length{id} = lesser(block{id}, extent{id} - start{id}).max(0);"
            );
        }
        let all = |test: &dyn Fn(&AxisId) -> String| ids.iter().map(test).collect::<Vec<_>>().join(" && ");
        emit!(code, "let first = {};", all(&|id| format!("start{id} == 0")));
        emit!(code, "let last = {};", all(&|id| format!("start{id} + length{id} >= extent{id}")));
        ids.iter()
            .rev()
            .map(|id| format!("start{id} += length{id};\nif start{id} >= extent{id} {{ break; }}\n}}\n"))
            .collect()
    }

    /// Takes single rows until the squares that are transposed start cache lines. Rows of a stride that is a power of
    /// two evict each other, so a line that two squares shared would be fetched twice.
    fn align_squares(&self, code: &mut Code, rows: AxisId) {
        let Layout { rules, schedule, lanes, .. } = self.layout;
        let operand =
            rules.operands.iter().find(|it| schedule.shuffle_loads && rules.may_transpose(it, schedule, *lanes));
        let Some((Operand { access, .. }, columns)) = operand.zip(self.id(schedule.columns)) else { return };
        let ahead = format!(
            "rt::tiles::to_line_start(array{}.wrapping_offset({}))",
            access.array,
            access.index.at(columns, &local("low", columns))
        );
        emit!(
            code,
            "let is_early = axis{rows} - start{rows} < {lanes} && end{rows} - start{rows} >= {MIN_ALIGNED_SQUARES} * {lanes};"
        );
        emit!(code, "let height = if is_early && {ahead} % {lanes} != 0 {{ 1 }} else {{ height }};");
    }

    fn tiles(&self, code: &mut Code, order: &[Side]) {
        let (layout, schedule) = (&self.layout, &self.layout.schedule);
        let Some((&side, inner)) = order.split_first() else { return self.choose_shape(code) };
        let Some(id) = self.id(if side == Side::Rows { schedule.rows } else { schedule.columns }) else {
            return self.tiles(code, inner);
        };
        let role = if side == Side::Rows { Role::Rows } else { Role::Columns };
        let panels = || {
            layout.packed.iter().enumerate().filter(move |(_, packed)| packed.role == role).map(|(number, _)| number)
        };
        let (size, full) = if side == Side::Rows { ("height", schedule.tile_rows) } else { ("width", layout.width()) };

        emit!(code, "let mut axis{id} = start{id};");
        panels().for_each(|number| emit!(code, "let mut panel{number} = 0isize;"));
        emit!(code, "while axis{id} < end{id} {{");
        if side == Side::Rows {
            emit!(code, "let height = {};", self.height(&format!("end{id} - axis{id}")));
            self.align_squares(code, id);
            if schedule.spread_rows {
                // The rows are cut into one part for each row of the tile, and the remainder follows as usual.
                emit!(code, "let part = (end{id} - start{id}) / {full};\nlet is_spread = axis{id} < start{id} + part;");
                emit!(code, "let (height, apart0) = if is_spread {{ ({full}, part) }} else {{ (height, 1) }};");
            }
        } else {
            emit!(code, "let mut width = lesser(end{id} - axis{id}, {full});");
            if schedule.store != Store::Plain {
                let (output, _) = &self.stage.stores[0];
                let rows = self.id(schedule.rows).filter(|_| !inner.is_empty());
                let index = rows.map_or(output.index.clone(), |rows| output.index.at(rows, &local("start", rows)));
                emit!(code, "let ahead = rt::tiles::to_line_start(array{}.wrapping_offset({index}));", output.array);
                emit!(code, "if axis{id} == start{id} && ahead > 0 {{ width = lesser(width, ahead); }}");
            }
            let tail = self.tiling.widest_tail();
            if schedule.tile_columns > tail {
                emit!(code, "if width < {full} {{ width = lesser(width, {}); }}", tail * layout.column_lanes);
            }
        }
        self.tiles(code, inner);
        if side == Side::Rows && schedule.spread_rows {
            emit!(code, "axis{id} += if is_spread {{ 1 }} else {{ height }};");
            emit!(code, "if is_spread && axis{id} == start{id} + part {{ axis{id} = start{id} + part * {full}; }}");
        } else {
            emit!(code, "axis{id} += {size};");
        }
        for number in panels() {
            // A narrow tile is followed only by the rest of its own panel.
            let narrow =
                if side == Side::Rows { String::new() } else { format!("if width < {full} {{ width }} else ") };
            emit!(code, "panel{number} += {narrow}{{ panel_stride{number} }};");
        }
        code.line("}");
    }
}
