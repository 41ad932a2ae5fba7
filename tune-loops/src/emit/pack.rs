//! Copies an operand's block into scratch memory, and fetches the next block meanwhile.
//!
//! Any scaling of the operand is applied on the way. In a stage without folds, packing the columns transposes a block.

use tune_runtime::pack::SLACK;

use super::code::{Code, emit};
use super::stage_code::{StageCode, local, numbered};
use super::values::{Address, Lanes, Point, Values};
use crate::ir::AxisId;
use crate::poly::Poly;
use crate::schedule::{Layout, Level, Packed, Role};

/// An axis of a block, with its first counter and its length.
struct Run {
    id: AxisId,
    first: Poly,
    length: Poly,
}

impl StageCode<'_> {
    fn spatial_run(&self, axis: Option<usize>) -> Option<Run> {
        self.id(axis).map(|id| Run { id, first: local("start", id), length: &local("end", id) - &local("start", id) })
    }

    /// The axis across a panel, and those along it, outermost first.
    fn runs(&self, role: Role) -> Option<(Run, Vec<Run>)> {
        let (layout, schedule) = (&self.layout, &self.layout.schedule);
        let across = self.spatial_run(if role == Role::Rows { schedule.rows } else { schedule.columns })?;
        if role == Role::Sheet {
            return Some((across, vec![self.spatial_run(schedule.rows)?]));
        }
        let id = |axis: usize| self.stage.axis(axis).id;
        let looped = layout.looped.iter().map(|&axis| id(axis));
        let looped = looped.map(|id| Run { id, first: local("start", id), length: local("length", id) });
        let fixed =
            layout.fixed.iter().map(|&(axis, extent)| Run { id: id(axis), first: 0.into(), length: extent.into() });
        Some((across, looped.chain(fixed).collect()))
    }

    /// The number of each packed operand whose next block the tiles prefetch, with its strides across and along.
    pub(super) fn lookaheads(&self) -> Vec<(usize, [Poly; 2])> {
        let Layout { schedule, looped, fixed, packed, .. } = &self.layout;
        let strides = |(number, packed): (usize, &Packed<'_>)| {
            let (across, along) = self.runs(packed.role)?;
            Some((number, [across.id, along[0].id].map(|id| packed.operand.access.index.stride(id))))
        };
        let is_on = schedule.prefetch_packed && looped.len() == 1 && fixed.is_empty();
        if is_on { packed.iter().enumerate().filter_map(strides).collect() } else { Vec::new() }
    }

    pub(super) fn pack(&self, code: &mut Code, number: usize, packed: &Packed<'_>) {
        let (access, pitch) = (&packed.operand.access, packed.pitch);
        let (across, along) = self.runs(packed.role).expect("a packed operand moves with these axes");
        let (steps, outer) = along.split_last().expect("a packed operand moves along its panel");

        let elements = along.iter().fold(Poly::from(pitch), |elements, run| &elements * &run.length);
        emit!(code, "let panel_stride{number}: isize = ({elements} + {}) / {SLACK} * {SLACK};", 2 * SLACK - 1);
        emit!(code, "let mut to = packed{number};");
        let mut index = access.index.at(across.id, &across.first).at(steps.id, &steps.first);
        for Run { id, first, length } in outer {
            emit!(code, "for step{id} in 0..{length} {{");
            index = index.at(*id, &(first + &local("step", *id)));
        }
        let width = if packed.role == Role::Sheet { across.length.clone() } else { pitch.into() };
        emit!(code, "let block = rt::pack::Block {{\nfrom: array{}.wrapping_offset({index}).cast(),", access.array);
        emit!(code, "lanes: {}, lane_stride: {},", across.length, access.index.stride(across.id));
        emit!(code, "steps: {}, step_stride: {},", steps.length, access.index.stride(steps.id));
        emit!(code, "to: to.cast(), width: {width}, pitch: {pitch}, panel_stride: panel_stride{number},");
        emit!(
            code,
            "shortened: {},\n}};\nisa::pack_{}(&block);",
            packed.role == Role::Rows,
            if packed.operand.element.bytes() == 4 { "f32" } else { "f64" }
        );
        emit!(code, "to = to.wrapping_offset({} * {pitch});{}", steps.length, "\n}".repeat(outer.len()));

        if !self.lookaheads().is_empty() {
            self.start_lookahead(code, number, packed, [&across, steps]);
        }
        if packed.operand.whole != packed.operand.load {
            self.map_panels(code, number, packed, &across);
        }
    }

    fn start_lookahead(&self, code: &mut Code, number: usize, packed: &Packed<'_>, [across, along]: [&Run; 2]) {
        let access = &packed.operand.access;
        let (inner, outer, low, high) = match packed.level {
            Level::Depth => (along, across, 0.into(), local("extent", along.id)),
            _ => (across, along, local("low", across.id), local("high", across.id)),
        };
        let end = |run: &Run| &run.first + &run.length;
        let onwards = access.index.at(inner.id, &end(inner)).at(outer.id, &outer.first);
        let wrapped = access.index.at(inner.id, &low).at(outer.id, &end(outer));
        emit!(code, "let next = if {} < {high} {{ {onwards} }} else {{ {wrapped} }};", end(inner));
        emit!(code, "let next = array{}.wrapping_offset(next).cast();", access.array);
        emit!(code, "let mut lookahead{number} = rt::pack::Lookahead::new(&block, next);");
    }

    /// Applies to the panels what the body does to each loaded value alone, such as scaling it.
    fn map_panels(&self, code: &mut Code, number: usize, packed: &Packed<'_>, across: &Run) {
        let (base, element, pitch) = (format!("packed{number}"), packed.operand.element, packed.pitch);
        emit!(
            code,
            "let mut mapped0 = 0;\nwhile mapped0 < ({} + {}) / {pitch} * panel_stride{number} {{",
            across.length,
            pitch - 1
        );
        let address = Address::plain(base, numbered("mapped", 0), 1.into(), element, true);
        let mut point = Point::new(Lanes { axis: Some(across.id), count: None });
        point.packed.push((packed.operand.load, address.clone()));
        let mut values = Values::new(self);
        let value = values.evaluate([packed.operand.whole], &point).concat();
        let store = values.store(&address, &point.lanes, &value);
        emit!(code, "{}{store}\nmapped0 += V::LANES;\n}}", values.finish());
    }
}
