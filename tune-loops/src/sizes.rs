//! Concrete values for a kernel's integers and slice lengths.

use fastrand::Rng;

use crate::ir::{Axis, Condition, Function, Parameter, ParameterId, ParameterType, Storage, Table};
use crate::normalise::{Program, Stage};
use crate::poly::{Compound, Poly, Symbol};

/// Around the usual tile and block sizes, and mostly prime.
const AWKWARD: [i64; 24] = [1, 1, 2, 3, 3, 4, 5, 7, 8, 9, 11, 13, 15, 16, 17, 23, 31, 33, 47, 65, 97, 131, 263, 521];
const MAX_AWKWARD_BYTES: f64 = 16e6;
/// A wish for more elements than this is not granted.
const MAX_WISHED: i64 = 1 << 28;
/// What the model takes an extent for that is read from data.
const UNSEEN_EXTENT: i64 = 32;

#[derive(Clone, Debug, PartialEq)]
pub struct Sizes {
    /// By parameter: a size's value, a slice's length, or 0 for any other number.
    pub values: Table<ParameterId, i64>,
}

impl Sizes {
    /// Gives each slice that has no length the least that the body needs.
    pub(crate) fn complete(function: &Function, given: &[Option<i64>]) -> Self {
        let values = given.iter().take(function.parameters.len()).map(|size| size.unwrap_or(0)).collect();
        Self::grown(function, values, &|parameter| given[parameter.0].is_none())
    }

    fn grown(function: &Function, values: Table<ParameterId, i64>, may_grow: &dyn Fn(ParameterId) -> bool) -> Self {
        let mut sizes = Self { values };
        let is_free = |number: ParameterId| function.parameters[number].slice().is_some() && may_grow(number);
        // One length may depend on another through an assertion.
        for _ in 0..4 {
            for condition in &function.conditions {
                match condition {
                    Condition::NotNegative(margin) => sizes.grow(margin, i64::MAX, &is_free),
                    Condition::Provided(facts, margin) if facts.iter().all(|it| sizes.holds(it)) => {
                        sizes.grow(margin, i64::MAX, &is_free)
                    }
                    _ => {}
                }
            }
            function.length_hints.iter().for_each(|wish| sizes.grow(wish, MAX_WISHED, &is_free));
        }
        for (number, parameter) in function.parameters.entries() {
            let (Some(ends), Some(slice)) = (parameter.raw_ends(), parameter.slice()) else { continue };
            let end = ends.iter().filter_map(|end| sizes.of(end)).max();
            sizes.values[number] = end.map_or(0, |end| end.div_euclid(slice.bytes.max(1)).saturating_add(1).max(0));
        }
        sizes
    }

    /// Lengthens a slice by up to `most`, so that `margin` is not negative.
    fn grow(&mut self, margin: &Poly, most: i64, is_free: &dyn Fn(ParameterId) -> bool) {
        let shortfall = self.of(margin).map_or(i64::MAX, i64::saturating_neg);
        let mut free = Vec::new();
        margin.each_symbol(&mut |symbol| {
            free.extend(if let &Symbol::Size(number) = symbol { is_free(number).then_some(number) } else { None })
        });
        if !(1..=most).contains(&shortfall) {
            return;
        }
        for number in free {
            let by = margin.coefficient(&Symbol::Size(number)).constant().filter(|&by| by > 0);
            if let Some(by) = by {
                self.values[number] = self.values[number].saturating_add((shortfall - 1) / by + 1);
                return;
            }
            // The length is inside a quotient or a clamp, so the least one is searched for.
            let is_inside =
                |symbol: &Symbol| matches!(symbol.compound(), Some(Compound::Quotient(..) | Compound::Positive(_)));
            let (mut low, mut high, old) = (self.values[number], MAX_WISHED, self.values[number]);
            let mut is_enough = |length: i64| {
                self.values[number] = length;
                self.holds(margin)
            };
            if margin.symbols().any(is_inside) && is_enough(high) {
                while low + 1 < high {
                    let middle = (low + high) / 2;
                    (low, high) = if is_enough(middle) { (low, middle) } else { (middle, high) };
                }
                self.values[number] = high;
                return;
            }
            self.values[number] = old;
        }
    }

    fn of(&self, poly: &Poly) -> Option<i64> {
        poly.evaluate(&|symbol| self.symbol(symbol, &[]))
    }

    fn holds(&self, margin: &Poly) -> bool {
        self.of(margin).is_some_and(|value| value >= 0)
    }

    /// The counters of the loops `around` stand at their middle.
    fn symbol(&self, symbol: &Symbol, around: &[Axis]) -> i64 {
        match symbol {
            Symbol::Size(number) => self.values[*number],
            Symbol::Axis(id) => {
                around.iter().find(|axis| axis.id == *id).map_or(0, |axis| (self.extent(axis, around) - 1).max(0) / 2)
            }
            Symbol::Compound(_) | Symbol::Local(..) => 0,
        }
    }

    pub(crate) fn typical(&self, poly: &Poly, around: &[Axis]) -> i64 {
        poly.evaluate(&|symbol| self.symbol(symbol, around)).unwrap_or(i64::MAX)
    }

    pub(crate) fn extent(&self, axis: &Axis, around: &[Axis]) -> i64 {
        match axis.extent.has_data() {
            true if axis.name == Axis::REST => 1,
            true => UNSEEN_EXTENT,
            false => self.typical(&axis.extent, around),
        }
    }

    /// The typical number of points of `axes`, which belong to `stage`.
    pub(crate) fn points<'a>(&self, stage: &Stage, axes: impl IntoIterator<Item = &'a Axis>) -> f64 {
        let least = |axis: &Axis| i64::from(!axis.extent.is_fixed() && !axis.name.is_empty());
        axes.into_iter().map(|axis| self.extent(axis, &stage.around).max(least(axis)) as f64).product()
    }

    /// Whether the entry check passes.
    pub(crate) fn are_valid(&self, function: &Function) -> bool {
        self.values.iter().all(|&size| size >= 0) && function.conditions.iter().all(|condition| self.meet(condition))
    }

    /// How many conditions of the entry check fail.
    pub(crate) fn failures(&self, function: &Function) -> usize {
        function.conditions.iter().filter(|condition| !self.meet(condition)).count()
    }

    /// A condition of the entry check that fails, in words.
    pub(crate) fn unmet(&self, function: &Function) -> Option<String> {
        let negative = self.values.find(|&size| size < 0).map(|at| format!("{} >= 0", function.parameters[at].name()));
        negative.or_else(|| Some(function.spelt(function.conditions.iter().find(|condition| !self.meet(condition))?)))
    }

    pub(crate) fn meet(&self, condition: &Condition) -> bool {
        condition.holds(&|value| self.of(value))
    }

    /// The memory of all slices, and of the body's own arrays.
    pub(crate) fn bytes(&self, function: &Function) -> f64 {
        let bytes = |(parameter, &length): (&Parameter, &i64)| Some(length as f64 * parameter.slice()?.bytes as f64);
        let declared = crate::ir::declared(&function.body).into_iter().map(|array| &function.arrays[array]);
        let locals = declared.filter(|array| array.storage == Storage::Local);
        let locals = locals.map(|array| self.typical(&array.length, &[]) as f64 * array.element.bytes() as f64);
        function.parameters.iter().zip(&self.values).filter_map(bytes).chain(locals).sum()
    }

    /// Up to `count` small, valid sizes that leave remainders in tiles and blocks. Some values stay those of `self`.
    pub(crate) fn awkward(
        &self,
        program: &Program,
        function: &Function,
        count: usize,
        most_points: f64,
        seed: u64,
    ) -> Vec<Self> {
        let (mut rng, mut found) = (Rng::with_seed(seed), Vec::new());
        // The harness has only the rows that the case's own sizes pick.
        let is_free = |number: ParameterId| function.parameters[number].is_argument() && !function.picks_rows(number);
        for _ in 0..count * 40 {
            let mut draw = |(number, parameter): (ParameterId, &Parameter)| match parameter.ty {
                _ if !is_free(number) => self.values[number],
                _ if !function.affects_dispatch(number) => 0,
                _ if parameter.is_flag() => rng.i64(0..=1),
                _ if rng.u8(..6) == 0 => self.values[number].saturating_add(rng.i64(-1..=1)),
                _ => AWKWARD[rng.usize(..AWKWARD.len())],
            };
            let values = function.parameters.entries().map(&mut draw).collect();
            let sizes = Self::grown(function, values, &is_free);
            let fits_type = |(parameter, &value): (&Parameter, &i64)| match parameter.ty {
                ParameterType::Number { ty, .. } => i128::from(value) <= ty.range().1,
                ParameterType::Slice(_) => true,
            };
            let points =
                || program.stages.iter().map(|stage| sizes.points(stage, stage.around.iter().chain(stage.axes())));
            if sizes.are_valid(function)
                && function.parameters.iter().zip(&sizes.values).all(fits_type)
                && points().sum::<f64>() <= most_points
                && sizes.bytes(function) <= MAX_AWKWARD_BYTES
                && !found.contains(&sizes)
            {
                found.push(sizes);
            }
            if found.len() == count {
                break;
            }
        }
        found
    }
}
