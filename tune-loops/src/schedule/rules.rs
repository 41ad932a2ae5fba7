//! The facts about a stage that decide what its schedules may do.

use super::panels::{Panels, Place};
use super::point_code::PointCode;
use super::sweep::SweepRules;
use super::{Schedule, Side, Store};
use crate::expr::{Access, Expr, Op};
use crate::ir::{AxisId, Function};
use crate::machine::Isa;
use crate::normalise::{Combine, Exactness, Stage};
use crate::scalar::Scalar;

/// What an access that goes lane by lane weighs in compile time.
const IRREGULAR_OPERATIONS: i64 = 24;
const MAX_PACKED: usize = 4;
/// Elements that lie further apart are in no vector together.
const MAX_NEIGHBOUR: i64 = 16;
/// The last reducing axes are unrolled whole while they are constant and have no more steps than this.
const MAX_FIXED_STEPS: i64 = 12;
/// The most steps that are written out where that leaves no loop at all, as in a filter of 7 by 7.
const MAX_STEPS_WITHOUT_LOOP: i64 = 49;

/// A load of a stage.
#[derive(Clone, Debug)]
pub struct Operand {
    pub access: Access,
    pub load: Expr,
    /// The largest expression of this load and constants alone. Packing stores its value.
    pub whole: Expr,
    pub element: Scalar,
    /// A bit for each axis that it moves with.
    pub axes: u32,
    /// A bit for each axis along which it is contiguous.
    pub contiguous: u32,
    pub is_written: bool,
    /// Whether it is a plain box of whole lanes, which can be packed.
    pub is_regular: bool,
    /// How many neighbours it reads into one lane.
    pub run: i64,
    /// Its position among four integer loads that read sixteen bytes in a row.
    quartet: Option<i64>,
    /// Whether the gaps between its elements may be read too, and the array beyond them.
    pub is_dense: bool,
    pub is_readable: bool,
    /// Whether a stage without folds also loads a later row of the same array.
    pub is_trailing: bool,
    /// In such a stage, the middle one of its neighbours in memory, and how far it lies past that.
    centre: Option<(usize, i64)>,
}

impl Operand {
    pub fn moves_with(&self, axis: Option<usize>) -> bool {
        axis.is_some_and(|axis| self.axes >> axis & 1 == 1)
    }

    pub fn is_contiguous(&self, axis: Option<usize>) -> bool {
        axis.is_some_and(|axis| self.contiguous >> axis & 1 == 1)
    }

    /// Its [position](Self::quartet), if lanes along `axis` are best loaded with those of the three others and transposed.
    pub fn place_in_quartet(&self, axis: Option<usize>) -> Option<i64> {
        self.quartet.filter(|_| self.moves_with(axis) && !self.is_contiguous(axis))
    }
}

/// Gives each of `words` that has three such neighbours its position among them.
fn find_quartets<'a>(words: impl Iterator<Item = &'a mut Operand>) {
    let origin = |word: &Operand| (word.access.array, &word.access.index + -word.access.index.constant_term());
    let mut words = Vec::from_iter(words);
    words.sort_by_cached_key(|word| (origin(word), word.access.index.constant_term()));
    let mut rest = &mut words[..];
    while let [first, _, _, last, ..] = rest {
        let gap = &last.access.index - &first.access.index;
        let count = if origin(first) == origin(last) && gap == (3 * first.run).into() { 4 } else { 1 };
        let four;
        (four, rest) = rest.split_at_mut(count);
        four.iter_mut().zip(0..).for_each(|(word, position)| word.quartet = (count == 4).then_some(position));
    }
}

fn centre(own: &Access, operands: &[Operand]) -> Option<(usize, i64)> {
    let distance = |other: &Access| (&own.index - &other.index).constant().filter(|it| it.abs() < MAX_NEIGHBOUR);
    let alike = operands.iter().enumerate().filter(|(_, other)| other.access.array == own.array);
    let mut neighbours = Vec::from_iter(alike.filter_map(|(number, other)| Some((number, distance(&other.access)?))));
    neighbours.sort_by_key(|&(_, distance)| distance);
    neighbours.get(neighbours.len() / 2).copied().filter(|&(_, distance)| distance != 0)
}

/// Whether integers this far apart lie so close that one vector holds those of all lanes.
pub fn is_channel(element: Scalar, stride: i64, lane: Scalar) -> bool {
    element.is_integer() && stride > 1 && lane.is_float() && stride * element.bytes() <= lane.bytes()
}

/// How an operand is packed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// Panels of a tile's rows by the depth.
    Rows,
    /// Panels of a tile's columns by the depth.
    Columns,
    /// A block of rows by columns, turned so that columns are contiguous.
    Sheet,
}

/// What decides which schedules of a stage are legal.
#[derive(Clone, Debug)]
pub struct Rules {
    pub spatial: usize,
    pub operands: Vec<Operand>,
    /// The extent of each reducing axis, if it is constant.
    constant_extents: Vec<Option<i64>>,
    /// See [`Self::overlap`].
    overlaps: Vec<(usize, usize, i64)>,
    pub folds: i64,
    /// Whether it reads or multiplies four bytes at a time.
    pub has_quads: bool,
    /// The registers that a cell needs for sums that a step starts afresh.
    pub partial_sums: i64,
    /// How it may read prepared slices.
    pub panels: Option<Panels>,
    pub operations: i64,
    pub point_code: PointCode,
    pub lane: Scalar,
    /// The bytes that its widest value needs.
    pub widest: i64,
    /// A bit for each axis along which some access has no stride, or must check its index.
    pub irregular: u32,
    /// Whether it has integers or irregular accesses, so that plain loops may beat tiles.
    pub is_general: bool,
    /// Whether all folds are of integers and may be regrouped, which the compiler then does itself.
    pub reduces_integers: bool,
    /// Whether lanes may run along a reducing axis.
    pub may_regroup: bool,
    pub has_subtotals: bool,
    pub sweep: Option<SweepRules>,
    /// Whether each point ends its reducing loop in its own time.
    pub diverges: bool,
    /// Whether one lane may take its terms out of order. Among equal terms, a position depends on the order.
    pub may_reorder: bool,
    /// Whether unfinished folds can wait in the output between blocks of depth.
    output_holds_partials: bool,
    /// A bit for each axis along which the first store is contiguous.
    store_contiguous: u32,
    may_stream: bool,
    pub may_allocate: bool,
    pub may_split: bool,
}

impl Rules {
    pub fn new(stage: &Stage, function: &Function, attribute: &tune_syntax::Attribute, exactness: Exactness) -> Self {
        let exprs = &function.exprs;
        let mask = |test: &dyn Fn(AxisId) -> bool| {
            stage.axes().enumerate().map(|(position, axis)| u32::from(test(axis.id)) << position).sum::<u32>()
        };
        let run = |access: &Access| function.arrays[access.array].storage.run();
        let irregular =
            |access: &Access| mask(&|id| access.index.bends_with(id) || stage.guards(access.array, function));
        let contiguous = |access: &Access| {
            mask(&|id| access.index.stride(id).constant() == Some(run(access)) && !access.index.bends_with(id))
        };
        let all = exprs.reachable(stage.roots());
        let loads = exprs.loads(stage.roots());
        let is_row_ahead = |other: &Access, own: &Access| {
            let gap = &other.index - &own.index;
            let rows = gap.only(|symbols| !symbols.is_empty());
            other.array == own.array
                && !rows.is_zero()
                && rows.is_never_negative()
                && stage.spatial.iter().any(|axis| own.index.stride(axis.id) == rows)
        };
        let operand = |&load: &Expr| {
            let access = exprs.load(load)?.clone();
            Some(Operand {
                load,
                whole: whole_expression(load, stage, function),
                element: function.arrays[access.array].element,
                axes: mask(&|id| access.index.moves_with(id)),
                contiguous: contiguous(&access),
                is_written: stage.writes(access.array),
                is_regular: irregular(&access) == 0 && function.arrays[access.array].element.bytes() >= 4,
                run: run(&access),
                quartet: None,
                is_dense: function.is_dense(access.array),
                is_readable: function.is_readable(access.array),
                is_trailing: stage.folds.is_empty() && loads.iter().any(|other| is_row_ahead(other, &access)),
                centre: None,
                access,
            })
        };
        let mut operands: Vec<_> = all.iter().filter_map(operand).collect();
        for number in (0..operands.len()).filter(|_| stage.folds.is_empty()) {
            operands[number].centre = centre(&operands[number].access, &operands);
        }
        let has_quads = stage.has_quads(function);
        let is_word = |it: &Operand| {
            let is_quad = it.element.is_integer() && it.element.bytes() * it.run == 4 && it.run != 2;
            has_quads && is_quad && irregular(&it.access) == 0
        };
        find_quartets(operands.iter_mut().filter(|operand| is_word(operand)));
        let (output, stored) = stage.all_stores().next().expect("a stage stores something");
        let late_loads = exprs.loads(stage.updates().chain([*stored]));
        let is_integer = |expr: Expr| !exprs[expr].ty.is_float();
        let needed = |&expr: &Expr| {
            let narrow =
                [Scalar::U8, Scalar::I8, Scalar::U16, Scalar::I16].into_iter().find(|&ty| exprs.fits(expr, ty));
            exprs[expr].reads.then(|| narrow.unwrap_or(exprs[expr].ty).bytes())
        };
        let irregular_axes = stage.accesses(exprs).iter().map(irregular).fold(0, |all, one| all | one);
        let may_regroup = stage.folds.iter().all(|fold| fold.combine.is_some())
            && (!exactness.keeps_rounding() || !stage.folds.is_empty())
            && stage.finished.is_none();
        Self {
            widest: all.iter().filter_map(needed).max().unwrap_or(exprs[*stored].ty.bytes()),
            irregular: irregular_axes,
            is_general: irregular_axes != 0
                || all.iter().any(|&expr| exprs[expr].ty.is_integer() && (exprs[expr].reads || expr == *stored)),
            reduces_integers: may_regroup && !stage.folds.is_empty() && stage.updates().all(is_integer),
            overlaps: overlaps(stage, operands.iter().filter(|operand| irregular(&operand.access) == 0)),
            spatial: stage.spatial.len(),
            constant_extents: stage.reducing.iter().map(|axis| axis.extent.constant()).collect(),
            folds: stage.folds.len() as i64,
            has_quads,
            partial_sums: partial_sums(stage, function),
            panels: None,
            operations: all.len() as i64
                + IRREGULAR_OPERATIONS * stage.accesses(exprs).iter().filter(|it| irregular(it) != 0).count() as i64,
            point_code: PointCode::new(stage, function),
            lane: stage.lane,
            may_regroup,
            has_subtotals: stage.has_subtotals(),
            sweep: stage.sweep.as_ref().map(|sweep| SweepRules::new(stage, sweep, function)),
            diverges: stage.finished.is_some(),
            may_reorder: may_regroup
                && !stage.folds.iter().any(|fold| matches!(fold.combine, Some(Combine::Position { .. }))),
            output_holds_partials: matches!((&stage.folds[..], stage.stores.len()), ([fold], 1)
                if exprs[fold.update].ty == function.arrays[output.array].element)
                && irregular(output) == 0
                && late_loads.iter().all(|load| load.array != output.array),
            store_contiguous: if irregular(output) == 0 { contiguous(output) } else { 0 },
            may_stream: operands.iter().all(|operand| !stage.writes(function.root(operand.access.array))),
            may_allocate: !attribute.no_alloc,
            may_split: attribute.parallel.is_some() && !stage.is_threaded,
            operands,
        }
    }

    pub fn axes(&self) -> usize {
        self.spatial + self.constant_extents.len()
    }

    pub fn reduces_lanes(&self, schedule: &Schedule) -> bool {
        schedule.vector.is_some_and(|axis| axis >= self.spatial)
    }

    /// The reducing axes, outermost first: those that stay loops, and those that are unrolled, with their extents.
    pub fn depth_axes(&self, schedule: &Schedule) -> (Vec<usize>, Vec<(usize, i64)>) {
        let mut looped: Vec<_> = (self.spatial..self.axes()).collect();
        let mut fixed = Vec::new();
        if self.reduces_lanes(schedule) || self.sweep.is_some() || self.diverges || self.has_quads {
            looped.sort_by_key(|&axis| Some(axis) == schedule.vector);
            return (looped, fixed);
        }
        let all = self.constant_extents.iter().try_fold(1i64, |steps, &extent| steps.checked_mul(extent?));
        let is_window = self.constant_extents.len() > 1 && all.is_some_and(|steps| steps <= MAX_STEPS_WITHOUT_LOOP);
        let (mut steps, most) = (1, if is_window { MAX_STEPS_WITHOUT_LOOP } else { MAX_FIXED_STEPS });
        while let Some(&axis) = looped.last()
            && let Some(extent) = self.constant_extents[axis - self.spatial]
            && (1..=most / steps).contains(&extent)
        {
            steps *= extent;
            fixed.insert(0, (axis, extent));
            looped.pop();
        }
        if self.may_reorder {
            fixed.sort_by_key(|&(axis, _)| self.overlap(schedule.rows, axis) == Some(1));
        }
        (looped, fixed)
    }

    /// 1 or -1 if a step of `reducing` moves some operand as far as a step of `spatial` does, forwards or backwards.
    pub fn overlap(&self, spatial: Option<usize>, reducing: usize) -> Option<i64> {
        self.overlaps.iter().find(|it| (Some(it.0), it.1) == (spatial, reducing)).map(|it| it.2)
    }

    pub fn place_in_panels(&self, load: Expr, schedule: &Schedule) -> Option<&Place> {
        self.panels.as_ref().filter(|_| schedule.panel > 0)?.places.get(&load)
    }

    /// The operands that packing this side would copy.
    pub fn packable(&self, schedule: &Schedule, side: Side) -> Vec<(&Operand, Role)> {
        let role = |operand: &Operand| {
            let reduces = operand.axes >> self.spatial != 0;
            match (side, operand.moves_with(schedule.rows), operand.moves_with(schedule.columns), reduces) {
                (Side::Rows, true, false, true) => Some(Role::Rows),
                (Side::Columns, false, true, true) => Some(Role::Columns),
                (Side::Columns, true, true, _) if self.folds == 0 && !operand.is_contiguous(schedule.columns) => {
                    Some(Role::Sheet)
                }
                _ => None,
            }
        };
        let unwritten = self.operands.iter().filter(|operand| {
            !operand.is_written && operand.is_regular && self.place_in_panels(operand.load, schedule).is_none()
        });
        let found: Vec<_> = unwritten.filter_map(|operand| Some((operand, role(operand)?))).collect();
        let is_allowed =
            self.may_allocate && !self.diverges && schedule.vector.is_some() && !self.reduces_lanes(schedule);
        if is_allowed && found.len() <= MAX_PACKED { found } else { Vec::new() }
    }

    /// The [`Operand::centre`] from whose vectors a shift gives those of `operand`.
    pub fn centre_of(&self, operand: &Operand, schedule: &Schedule, lanes: i64) -> Option<(&Operand, i64)> {
        let (centre, distance) = operand.centre.filter(|(_, distance)| distance.abs() < lanes)?;
        let is_plain = operand.is_regular && operand.is_contiguous(schedule.vector) && operand.run == 1;
        is_plain.then(|| (&self.operands[centre], distance))
    }

    /// Whether a full tile holds squares of `operand` whose rows are contiguous the other way.
    pub fn may_transpose(&self, operand: &Operand, schedule: &Schedule, lanes: i64) -> bool {
        let is_crossed = operand.is_contiguous(schedule.rows)
            && operand.moves_with(schedule.vector)
            && !operand.is_contiguous(schedule.vector);
        let is_whole = operand.is_regular && operand.element.bytes() == self.lane.bytes() && operand.run == 1;
        self.folds == 0 && is_crossed && is_whole && schedule.tile_rows == lanes && !schedule.pack_columns
    }

    pub fn may_shuffle_loads(&self, schedule: &Schedule, lanes: i64) -> bool {
        let may_shift = |operand| schedule.tile_columns > 1 && self.centre_of(operand, schedule, lanes).is_some();
        self.operands.iter().any(|operand| may_shift(operand) || self.may_transpose(operand, schedule, lanes))
    }

    pub fn may_delay_stores(&self, schedule: &Schedule) -> bool {
        self.folds == 0 && schedule.columns.is_some() && schedule.inner_tile == Side::Columns
    }

    pub fn needs_partials(&self, schedule: &Schedule) -> bool {
        schedule.block_depth > 0 && !self.output_holds_partials
    }

    /// Whether a short first tile can align the stores, and whether they can be streamed.
    pub fn allows(&self, store: Store, schedule: &Schedule, isa: Isa) -> bool {
        let is_contiguous = schedule.vector.is_some_and(|axis| self.store_contiguous >> axis & 1 == 1);
        let may_align = is_contiguous
            && schedule.panel == 0
            && schedule.block_depth == 0
            && !(schedule.pack_columns && self.folds > 0);
        match store {
            Store::Plain => true,
            Store::Aligned => may_align,
            Store::Streamed => may_align && self.may_stream && isa.has_cache_hints(),
        }
    }
}

/// One for the dot product at hand, and one more for the total of several.
fn partial_sums(stage: &Stage, function: &Function) -> i64 {
    let exprs = &function.exprs;
    let is_fresh = |&expr: &Expr| {
        matches!(exprs[expr].op, Op::DotBytes { .. })
            && stage.column().is_none_or(|axis| exprs.moves_with(expr, axis.id))
            && !exprs.any([expr], |node| matches!(node.op, Op::Accumulator(_)))
    };
    exprs.reachable(stage.updates()).into_iter().filter(is_fresh).take(2).count() as i64
}

/// Each spatial and reducing axis along which one of `operands` has equal strides, with 1, or opposite ones, with -1.
fn overlaps<'a>(stage: &Stage, operands: impl Iterator<Item = &'a Operand>) -> Vec<(usize, usize, i64)> {
    let mut found = Vec::new();
    for operand in operands {
        let stride = |axis: usize| operand.access.index.stride(stage.axis(axis).id);
        for spatial in (0..stage.spatial.len()).filter(|&axis| operand.moves_with(Some(axis))) {
            for reducing in stage.spatial.len()..stage.axes().count() {
                let signs = [1, -1].into_iter().filter(|&sign| stride(spatial) == &stride(reducing) * &sign.into());
                found.extend(signs.map(|sign| (spatial, reducing, sign)));
            }
        }
    }
    found
}

/// Climbs from `load` while its only user adds nothing that varies within the stage.
fn whole_expression(load: Expr, stage: &Stage, function: &Function) -> Expr {
    let exprs = &function.exprs;
    let is_uniform = |expr: Expr| {
        exprs.reachable([expr]).into_iter().all(|part| match &exprs[part].op {
            Op::Accumulator(_) | Op::Load(_) => false,
            Op::Integer(value) | Op::Holds(value) => stage.axes().all(|axis| !value.moves_with(axis.id)),
            _ => true,
        })
    };
    let (used, mut whole) = (exprs.reachable(stage.updates()), load);
    while exprs[load].ty == stage.lane && stage.updates().all(|update| update != whole) {
        let mut users = used.iter().filter(|&&user| exprs[user].operands.contains(&whole));
        match (users.next(), users.next()) {
            (Some(&user), None)
                if exprs[user].ty.bytes() <= stage.lane.bytes()
                    && exprs[user].ty.is_float()
                    && exprs[user].operands.iter().all(|&other| other == whole || is_uniform(other)) =>
            {
                whole = user
            }
            _ => break,
        }
    }
    whole
}
