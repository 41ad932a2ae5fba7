//! How a stage reads slices that `prepare(…)` has laid out in panels. See [`tune_runtime::panels::Panels`].
//!
//! A slice is taken for a matrix with a row for each column of the output. A panel interleaves 16, 32 or 64 rows, so that
//! one load gives a vector the same field of neighbouring rows, and a tile reads its weights in one run.

use std::collections::{BTreeMap, BTreeSet};

use tune_runtime::panels::is_compact;

use crate::bounds::Bounds;
use crate::expr::{Access, Expr, Node, Op};
use crate::ir::{ArrayId, Axis, Condition, Function, ParameterId, Storage};
use crate::normalise::{Program, Stage};
use crate::poly::{Poly, Symbol};
use crate::sizes::Sizes;

/// The rows of a panel. Each is a multiple of every level's lanes.
pub const WIDTHS: [i64; 3] = [16, 32, 64];

/// How one slice is cut up.
#[derive(Clone, Debug, PartialEq)]
pub struct Matrix {
    pub parameter: ParameterId,
    pub rows: Poly,
    pub row_bytes: Poly,
    /// Whether a row's parts lie far apart in the slice, each beside the same part of the next row.
    pub is_transposed: bool,
    /// The bytes of each part that stays together. They repeat along a row.
    pub parts: Vec<i64>,
}

/// Where a load lies in its matrix.
#[derive(Clone, Debug)]
pub struct Place {
    pub matrix: usize,
    pub row: Poly,
    /// In bytes.
    pub offset: Poly,
}

/// The prepared slices of one stage.
#[derive(Clone, Debug)]
pub struct Panels {
    /// The position of the axis that vectors must run along.
    pub axis: usize,
    pub matrices: Vec<Matrix>,
    pub places: BTreeMap<Expr, Place>,
    /// What must hold of the prepared sizes for slices to be laid out.
    pub conditions: BTreeSet<Condition>,
}

/// Where each load of a slice lies in its matrix.
type Places = Vec<(Expr, Place)>;

impl Panels {
    pub fn bytes(&self, sizes: &Sizes) -> f64 {
        let value = |size: &Poly| sizes.typical(size, &[]) as f64;
        self.matrices.iter().map(|matrix| value(&matrix.rows) * value(&matrix.row_bytes)).sum()
    }

    /// The widths in which a program would lay out slices of these sizes.
    pub fn widths(&self, sizes: &Sizes) -> Vec<i64> {
        let is_compact = |width: i64| {
            let value = |size: &Poly| sizes.typical(size, &[]) as usize;
            self.matrices.iter().all(|matrix| is_compact(value(&matrix.rows), value(&matrix.row_bytes), width as usize))
        };
        let is_possible = self.conditions.iter().all(|condition| sizes.meet(condition));
        WIDTHS.into_iter().filter(|&width| is_possible && is_compact(width)).collect()
    }
}

/// Which parameters are known when the slices are laid out.
pub struct Prepared<'a> {
    function: &'a Function,
    arguments: &'a tune_syntax::Prepare,
}

fn divisor(a: i64, b: i64) -> i64 {
    if b == 0 { a.abs() } else { divisor(b, a % b) }
}

impl<'a> Prepared<'a> {
    pub fn new(function: &'a Function, arguments: &'a tune_syntax::Prepare) -> Self {
        Self { function, arguments }
    }

    /// The panels of each stage. A slice belongs to one stage at most.
    pub fn panels(&self, program: &Program) -> Vec<Option<Panels>> {
        let mut all: Vec<Option<Panels>> = vec![None; program.stages.len()];
        for parameter in self.function.parameters.ids().filter(|&parameter| self.may_lay_out(parameter, program)) {
            let readers = (0..all.len()).filter(|&number| !self.loads(&program.stages[number], parameter).is_empty());
            let readers = Vec::from_iter(readers);
            let Some((&number, others)) = readers.split_first() else { continue };
            let stage = &program.stages[number];
            let excluded =
                others.iter().map(|&other| self.never_runs(&program.stages[other])).collect::<Option<Vec<_>>>();
            let Some((column, excluded)) = stage.column().zip(excluded) else { continue };
            let Some((matrix, places, conditions)) = self.matrix(stage, column, parameter) else { continue };
            let axis = stage.spatial.iter().position(|axis| axis == column).expect("a column is spatial");
            let (matrices, known, assumed) = Default::default();
            let panels = all[number].get_or_insert(Panels { axis, matrices, places: known, conditions: assumed });
            let matrix_number = panels.matrices.len();
            panels
                .places
                .extend(places.into_iter().map(|(load, place)| (load, Place { matrix: matrix_number, ..place })));
            panels.conditions.extend(conditions.into_iter().chain(excluded).chain(self.known_conditions()));
            panels.matrices.push(matrix);
        }
        all
    }

    /// Whether it is a prepared slice that only stages' plain loads read.
    fn may_lay_out(&self, parameter: ParameterId, program: &Program) -> bool {
        let (function, own) = (self.function, &self.function.parameters[parameter]);
        // An element that the body picks before its loops is a parameter of its own.
        let is_alone = function.parameters.iter().filter(|it| it.source.argument == own.source.argument).count() == 1;
        if !(is_alone && own.is_argument() && own.slice().is_some() && self.arguments.is_slice(own.source.argument)) {
            return false;
        }
        let reads = |node: &Node| matches!(&node.op, Op::Load(load) if self.belongs(load.array, parameter));
        let is_index = function.exprs.any(function.data.values().copied(), reads);
        let is_inspected = || Function { body: Vec::new(), ..function.clone() }.live_nodes().into_iter().any(reads);
        !(is_index && program.stages.iter().any(|stage| self.has_data(stage)))
            && (function.inspection.is_empty() || !is_inspected())
    }

    /// Whether any index or extent is read from memory.
    fn has_data(&self, stage: &Stage) -> bool {
        let loops = stage.loops();
        stage
            .positions(&self.function.exprs)
            .into_iter()
            .chain(loops.iter().map(|axis| &axis.extent))
            .any(Poly::has_data)
    }

    fn belongs(&self, array: ArrayId, parameter: ParameterId) -> bool {
        self.function.arrays[self.function.root(array)].storage == Storage::Input(parameter)
    }

    fn loads(&self, stage: &Stage, parameter: ParameterId) -> Vec<(Expr, &'a Access)> {
        let exprs = &self.function.exprs;
        let all = exprs.reachable(stage.roots()).into_iter().filter_map(|expr| Some((expr, exprs.access(expr)?)));
        all.filter(|(_, load)| self.belongs(load.array, parameter)).collect()
    }

    /// Whether `value` is known when the slices are laid out, and is the same in every call after that.
    fn is_known(&self, value: &Poly) -> bool {
        let is_open = |symbol: &Symbol| match *symbol {
            Symbol::Size(number) => {
                let parameter = &self.function.parameters[number];
                !(parameter.is_argument() && self.arguments.has(parameter.source.argument))
            }
            _ => false,
        };
        value.is_fixed() && !value.any(&is_open)
    }

    /// The part of the entry check that the prepared sizes decide. No call would gain from panels where it fails.
    fn known_conditions(&self) -> impl Iterator<Item = Condition> {
        let is_known = |condition: &&Condition| matches!(condition, Condition::NotNegative(it) if self.is_known(it));
        self.function.conditions.iter().filter(is_known).cloned()
    }

    /// What keeps a stage that serves only some sizes from running.
    fn never_runs(&self, stage: &Stage) -> Option<Condition> {
        let version = stage.around.iter().find(|axis| axis.name.is_empty() && self.is_known(&axis.extent))?;
        Some(Condition::NotNegative(-&version.extent))
    }

    /// The offset of `load` in its slice, and its size, both in bytes.
    fn bytes_of(&self, load: &Access, parameter: ParameterId) -> Option<(Poly, i64)> {
        let (array, root) = (&self.function.arrays[load.array], self.function.root(load.array));
        let leaf = self.function.parameters[parameter].slice()?.leaves.iter().find(|leaf| leaf.array == root)?;
        Some((&(&load.index * array.element.bytes()) + leaf.offset, array.element.bytes() * array.storage.run()))
    }

    fn matrix(&self, stage: &Stage, column: &Axis, parameter: ParameterId) -> Option<(Matrix, Places, Vec<Condition>)> {
        let (loads, element) = (self.loads(stage, parameter), self.function.parameters[parameter].slice()?.bytes);
        let is_plain = |load: &Access| {
            !stage.guards(load.array, self.function) && stage.loops().iter().all(|axis| !load.index.bends_with(axis.id))
        };
        let depth = stage.reducing.iter().rfind(|axis| loads.iter().any(|(_, load)| load.index.moves_with(axis.id)))?;
        let is_contiguous = stage.stores[0].0.index.stride(column.id).constant() == Some(1);
        if stage.sweep.is_some() || !is_contiguous || !loads.iter().all(|(_, load)| is_plain(load)) {
            return None;
        }
        let (first, _) = self.bytes_of(loads[0].1, parameter)?;
        let is_transposed = first.stride(column.id) == element.into();
        let pitch = first.stride(if is_transposed { depth.id } else { column.id });
        if pitch.is_zero() || !pitch.is_never_negative() || !self.is_known(&pitch) {
            return None;
        }
        let total = &Poly::from(Symbol::Size(parameter)) * element;
        let (lines, pitch_elements) = (total.quotient(&pitch), pitch.quotient(&element.into()));
        let (rows, row_bytes) = if is_transposed { (pitch_elements, &lines * element) } else { (lines, pitch.clone()) };
        let mut margins = vec![&pitch + -1, -&total.remainder(&pitch), -&pitch.remainder(&element.into())];

        let (mut places, mut sizes) = (Vec::new(), Vec::new());
        for &(expr, load) in &loads {
            let (offset, size) = self.bytes_of(load, parameter)?;
            let moving = offset.only(|symbols| symbols.iter().any(|symbol| matches!(symbol, Symbol::Axis(_))));
            let (line, _) = moving.divide(&pitch);
            let within = &offset - &(&line * &pitch);
            let loops = stage.loops_around(&offset);
            let bounds = Bounds::inside(&loops, &self.function.lower_bounds);
            margins.extend(
                [&line, &within, &(&(&pitch - &within) + -size)]
                    .map(|value| bounds.lower(value))
                    .into_iter()
                    .collect::<Option<Vec<_>>>()?,
            );
            let (row, offset) = match is_transposed {
                true => {
                    let (row, field) = within.divide(&element.into());
                    (row, &(&line * element) + field.constant()?)
                }
                false => (line, within),
            };
            // A vector starts at a multiple of its lanes along the column, and must not straddle two panels.
            let others = &row - &Poly::axis(column.id);
            let is_aligned =
                others.terms().all(|(_, by)| by % WIDTHS[WIDTHS.len() - 1] == 0) && others.is_never_negative();
            let is_steady = stage.reducing.iter().chain([column]).all(|axis| !others.moves_with(axis.id));
            if !is_aligned || !is_steady || offset.moves_with(column.id) {
                return None;
            }
            sizes.push(size);
            places.push((expr, Place { matrix: 0, row, offset }));
        }
        let parts =
            parts(places.iter().map(|(_, place)| &place.offset).zip(sizes), if is_transposed { element } else { 0 })?;
        let period: i64 = parts.iter().sum();
        margins.push(-&row_bytes.remainder(&period.into()));
        margins.retain(|margin| !margin.is_never_negative());
        let is_possible = |margin: &Poly| self.is_known(margin) && margin.constant().is_none();
        let matrix = Matrix { parameter, rows, row_bytes, is_transposed, parts };
        (margins.iter().all(is_possible) && (!is_transposed || period == element))
            .then(|| (matrix, places, margins.into_iter().map(Condition::NotNegative).collect()))
    }
}

/// The shortest pattern of parts in which each load, by its offset and size, is one part. Its length divides `period`.
fn parts<'a>(loads: impl Iterator<Item = (&'a Poly, i64)> + Clone, period: i64) -> Option<Vec<i64>> {
    let steps = loads.clone().flat_map(|(offset, _)| offset.terms()).filter(|(symbols, _)| !symbols.is_empty());
    let period = steps.fold(period, |period, (_, by)| divisor(period, by));
    let spans = BTreeSet::from_iter(
        loads.map(|(offset, size)| Some((offset.constant_term().checked_rem_euclid(period)?, size))),
    );
    let (mut parts, mut end) = (Vec::new(), 0);
    for span in spans {
        let (start, size) = span.filter(|&(start, size)| start >= end && start + size <= period)?;
        parts.extend([start - end, size]);
        end = start + size;
    }
    parts.push(period - end);
    parts.retain(|&size| size > 0);
    let repeats = |length: &usize| parts.chunks(*length).all(|chunk| chunk == &parts[..*length]);
    Some(parts[..(1..=parts.len()).find(repeats)?].to_vec())
}
