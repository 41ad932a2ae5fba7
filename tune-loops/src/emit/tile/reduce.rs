//! The reducing loops of a tile.

use std::collections::{BTreeMap, HashMap};

use super::{Tile, accumulator};
use crate::emit::code::pairwise;
use crate::emit::dots::Cell;
use crate::emit::stage_code::{local, numbered};
use crate::emit::values::{Lanes, Point, STEP, is_number};
use crate::expr::Op;
use crate::ir::AxisId;
use crate::normalise::{Combine, Fold};
use crate::poly::Poly;
use crate::schedule::{Role, Sharing};

/// Where a float sum starts. Adding it changes nothing, not even the sign of a zero.
const ZERO: &str = "V::splat(-0.0)";

impl Tile<'_, '_> {
    pub(super) fn reduce(&mut self) {
        let (stage, exprs, unroll) = (self.of.stage, &self.of.function.exprs, self.shape.unroll);
        if self.reduces_lanes {
            self.start_chains(unroll);
        }
        // `min` is one instruction rather than three if the accumulator is not NaN, and then it stays so.
        let stays_number = |(number, fold): (usize, &Fold)| {
            let assumed: Vec<_> = (0..=number).map(|other| other == number).collect();
            matches!(exprs[fold.update].op, Op::Min | Op::Max)
                && exprs[fold.update].ty.is_float()
                && is_number(exprs, fold.update, &assumed)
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
            self.join_chains(unroll);
        }
    }

    /// Starts vectors of partial results beside the scalar accumulators.
    fn start_chains(&mut self, chains: i64) {
        for (number, fold) in self.of.stage.folds.iter().enumerate() {
            for (cell, chain) in self.cells.iter().flat_map(|&cell| (0..chains).map(move |chain| (cell, chain))) {
                let is_float = self.of.function.exprs[fold.update].ty.is_float();
                let start = match (fold.combine, is_float) {
                    (Some(Combine::Sum), true) => ZERO.to_owned(),
                    (Some(Combine::Product), true) => "V::splat(1.0)".to_owned(),
                    (Some(Combine::Sum | Combine::Xor), _) => "V::int_splat(0)".to_owned(),
                    (Some(Combine::Position { .. }), _) => "V::int_splat(-1)".to_owned(),
                    (Some(Combine::Product), _) => "V::int_splat(1)".to_owned(),
                    _ => format!("V::splat(S::lane({}, 0))", accumulator(number, cell, None)),
                };
                self.values.barrier(format!("let mut {} = {start};", accumulator(number, cell, Some(chain))));
            }
        }
    }

    /// Combines the vectors of partial results into the scalar accumulators.
    fn join_chains(&mut self, chains: i64) {
        let folds = &self.of.stage.folds;
        for (number, fold) in folds.iter().enumerate() {
            let ty = self.of.function.exprs[fold.update].ty;
            let integer = if ty.is_float() { "" } else { "int_" };
            let method = match fold.combine {
                _ if folds
                    .iter()
                    .any(|other| matches!(other.combine, Some(Combine::Position { of, .. }) if of == number)) =>
                {
                    continue;
                }
                Some(Combine::Position { of, is_last }) => {
                    self.join_positions(of, number, is_last, chains);
                    continue;
                }
                Some(Combine::Product) => format!("{integer}mul"),
                Some(Combine::Min) => format!("{integer}min"),
                Some(Combine::Max) => format!("{integer}max"),
                Some(Combine::And) => "and".into(),
                Some(Combine::Or) => "or".into(),
                Some(Combine::Xor) => "xor".into(),
                _ => format!("{integer}add"),
            };
            for &cell in &self.cells {
                let vectors = (0..chains).map(|chain| accumulator(number, cell, Some(chain)));
                let vector = pairwise(&Vec::from_iter(vectors), &|a, b| format!("V::{method}({a}, {b})"));
                let name = accumulator(number, cell, None);
                let total = format!("S::{method}({name}, S::splat(V::fold_{method}({vector})))");
                self.values.barrier(format!("{name} = {};", self.values.narrowed("S", &total, ty)));
            }
        }
    }

    /// Takes the best lane, and among equals the one with the first or the last position. An untouched lane has -1.
    fn join_positions(&mut self, best: usize, position: usize, is_last: bool, chains: i64) {
        let fold = &self.of.stage.folds[best];
        let integer = if self.of.function.exprs[fold.update].ty.is_float() { "" } else { "int_" };
        for &cell in &self.cells {
            let [value, at] = [best, position].map(|fold| accumulator(fold, cell, None));
            let order =
                if fold.combine == Some(Combine::Min) { format!("value, {value}") } else { format!("{value}, value") };
            let places = if is_last { "found, at" } else { "at, found" };
            self.values.barrier("let mut found = S::int_splat(-1);");
            for chain in 0..chains {
                let lanes = [best, position]
                    .map(|fold| format!("S::splat(V::lane({}, lane))", accumulator(fold, cell, Some(chain))));
                self.values.barrier(format!(
                    "for lane in 0..V::LANES {{\nlet (value, at) = ({});\n\
                    let wins = S::or(S::{integer}less({order}), S::and(S::{integer}equal({order}), S::int_less({places})));\n\
                    ({value}, found) = (S::blend(wins, value, {value}), S::blend(wins, at, found));\n}}",
                    lanes.join(", ")
                ));
            }
            self.values.barrier(format!("if S::int_lane(found, 0) >= 0 {{ {at} = found; }}"));
        }
    }

    fn loops(&mut self, unroll: i64, numbers: &[bool]) {
        let looped: Vec<_> = self.of.layout.looped.iter().map(|&axis| self.of.stage.axis(axis).id).collect();
        let Some((last, outer)) = looped.split_last() else { return self.turn(1, false, numbers) };
        for &axis in outer {
            self.start_subtotals(axis, unroll);
            self.values.barrier(format!("let mut {STEP}{axis} = 0isize;\nwhile {STEP}{axis} < length{axis} {{"));
        }
        self.start_subtotals(*last, unroll);
        self.values.barrier(format!("let mut {STEP}{last} = 0isize;"));
        match self.of.layout.sharing() {
            Sharing::Vectors(_) => self.sliding_loop(*last, unroll, numbers),
            _ => self.unrolled_loop(*last, unroll, numbers),
        }
        self.add_subtotals(*last, unroll);
        for &axis in outer.iter().rev() {
            self.values.barrier(format!("{STEP}{axis} += 1;\n}}"));
            self.add_subtotals(axis, unroll);
        }
    }

    /// The vectors in which a sum of subtotals accumulates. Such a sum is its stage's only fold.
    fn subtotals(&self, chains: i64) -> Vec<String> {
        if !self.of.stage.has_subtotals() {
            return Vec::new();
        }
        let chains: Vec<_> = if self.reduces_lanes { (0..chains).map(Some).collect() } else { vec![None] };
        self.cells.iter().flat_map(|&cell| chains.iter().map(move |&chain| accumulator(0, cell, chain))).collect()
    }

    /// Puts the sums so far aside, before the loop over `axis`.
    fn start_subtotals(&mut self, axis: AxisId, chains: i64) {
        for name in self.subtotals(chains) {
            self.values.barrier(format!("let {name}_before{axis} = {name};\n{name} = {ZERO};"));
        }
    }

    fn add_subtotals(&mut self, axis: AxisId, chains: i64) {
        for name in self.subtotals(chains) {
            self.values.barrier(format!("{name} = {};", self.sum(&format!("{name}_before{axis}"), &name)));
        }
    }

    fn sum(&self, total: &str, subtotal: &str) -> String {
        let ty = self.of.function.exprs[self.of.stage.folds[0].update].ty;
        self.values.narrowed("V", &format!("V::add({total}, {subtotal})"), ty)
    }

    /// What a loop's condition gains if each point ends it in its own time: that some point has not.
    fn is_unfinished(&self) -> String {
        let Some(fold) = self.of.stage.finished else { return String::new() };
        let flags = self.cells.iter().map(|&cell| accumulator(fold, cell, None));
        let all = flags.reduce(|all, next| format!("V::and({all}, {next})")).unwrap_or_default();
        format!(" && V::signs({all}) != (1 << V::LANES) - 1")
    }

    fn unrolled_loop(&mut self, axis: AxisId, unroll: i64, numbers: &[bool]) {
        let (step, along) = (format!("{STEP}{axis}"), self.of.layout.lanes / self.of.layout.column_lanes);
        let (is_unrolled, goes_on) = (unroll * along > 1, self.is_unfinished());
        if is_unrolled {
            self.values.barrier(format!("while {step} < length{axis} - {}{goes_on} {{", unroll * along - 1));
            for (number, [_, stride]) in self.of.lookaheads() {
                self.values.barrier(format!("V::prefetch(ahead{number}, {step} * {stride});"));
            }
            self.turn(unroll, false, numbers);
            self.values.barrier(format!("{step} += {};\n}}", unroll * along));
        }
        if is_unrolled && !self.shape.has_remainder {
            return;
        }
        self.values.barrier(format!("while {step} < length{axis}{goes_on} {{"));
        if self.reduces_lanes {
            self.values.barrier(format!("let count = lesser(length{axis} - {step}, {along});"));
        }
        self.turn(1, self.reduces_lanes, numbers);
        self.values.barrier(format!("{step} += {along};\n}}"));
    }

    /// A turn takes steps that lie a vector apart. Of the steps after the last whole group, it takes as many as there are.
    fn sliding_loop(&mut self, axis: AxisId, unroll: i64, numbers: &[bool]) {
        let (step, length, lanes) = (format!("{STEP}{axis}"), format!("length{axis}"), self.of.layout.lanes);
        self.values.barrier(format!("while {step} < {length} - {} {{\nfor _ in 0..{lanes} {{", unroll * lanes - 1));
        self.turn(unroll, false, numbers);
        self.values.barrier(format!("{step} += 1;\n}}\n{step} += {};\n}}", (unroll - 1) * lanes));

        self.values.barrier(format!("for mut {step} in {step}..lesser({step} + {lanes}, {length}) {{"));
        for steps in std::iter::successors(Some(unroll), |&steps| (steps > 1).then_some(steps / 2)) {
            self.values.barrier(format!("while {step} < {length} - {} {{", (steps - 1) * lanes));
            self.turn(steps, false, numbers);
            self.values.barrier(format!("{step} += {};\n}}", steps * lanes));
        }
        self.values.barrier("}");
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
        // The steps of the unrolled axes make the innermost subtotal.
        let is_subtotal = self.of.stage.has_subtotals() && !fixed.is_empty();
        let zero = is_subtotal.then(|| vec![self.values.bind(ZERO.into())]);
        let mut current = BTreeMap::new();
        let is_joint = self.of.layout.rules.has_quads;
        for group in order.chunks(if is_joint { self.cells.len() } else { 1 }) {
            let (mut names, mut cells) = (Vec::new(), Vec::new());
            for &(cell, step) in group {
                let (own, mut point) =
                    (self.accumulators(cell, self.reduces_lanes.then_some(step)), self.step_point(cell, step, masked));
                point.accumulators = current.get(&own).or(zero.as_ref()).unwrap_or(&own).clone();
                point.numbers = numbers.to_vec();
                names.push(own);
                cells.push((point, HashMap::new()));
            }
            for update in self.of.stage.updates().filter(|_| is_joint) {
                self.values.across(update, &mut cells);
            }
            let values = cells.into_iter().map(|cell| self.next_values(cell, masked, is_crowded));
            current.extend(names.into_iter().zip(values));
        }
        for (name, value) in current.iter().flat_map(|(names, values)| names.iter().zip(values)) {
            let value = if is_subtotal { self.sum(name, value) } else { value.clone() };
            self.values.barrier(format!("{name} = {value};"));
        }
    }

    /// The accumulators of one cell after one step.
    fn next_values(&mut self, (point, mut done): Cell, masked: bool, is_crowded: bool) -> Vec<String> {
        if let [fold] = &self.of.stage.folds[..]
            && is_crowded
            && !masked
            && done.is_empty()
            && let Some(value) = self.values.pinned_sum(fold.update, &point)
        {
            return vec![value];
        }
        let mut next =
            Vec::from_iter(self.of.stage.updates().map(|update| self.values.value(update, &point, &mut done)));
        for ((value, old), update) in next.iter_mut().zip(&point.accumulators).zip(self.of.stage.updates()) {
            if masked {
                *value = self.values.bind(format!("V::first({value}, count, {old})"));
            } else if matches!(self.of.function.exprs[update].op, Op::Accumulator(_)) {
                // A copy, lest it name an accumulator that is assigned before this one.
                *value = self.values.bind(value.clone());
            }
        }
        if is_crowded {
            next.iter_mut().for_each(|value| *value = self.values.bind(format!("V::pin({value})")));
        }
        next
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
            let index = &(&(&position * &packed.pitch.into()) + &numbered("panel", number)) + lane;
            let mut address = self.scratch(format!("packed{number}"), index, packed.operand.element, true);
            address.stride = i64::from(packed.role != Role::Rows).into();
            point.packed.push((packed.operand.whole, address));
        }
        point
    }
}
