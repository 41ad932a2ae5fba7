//! Concrete values for a kernel's integers and slice lengths.

use fastrand::Rng;

use crate::ir::{Axis, Condition, Function, ParameterKind};
use crate::normalise::{Program, Stage};
use crate::poly::{Poly, Symbol};

/// Around the usual tile and block sizes, and mostly prime.
const AWKWARD: [i64; 24] = [1, 1, 2, 3, 3, 4, 5, 7, 8, 9, 11, 13, 15, 16, 17, 23, 31, 33, 47, 65, 97, 131, 263, 521];
/// Keeps the body as written quick on awkward sizes.
const MOST_AWKWARD_POINTS: f64 = 2e6;
const MOST_AWKWARD_BYTES: f64 = 16e6;

#[derive(Clone, Debug, PartialEq)]
pub struct Sizes {
    /// By parameter: an integer's value, a slice's length, or 0 for a float.
    pub values: Vec<i64>,
    /// -1 where one cannot be computed.
    derived: Vec<i64>,
}

impl Sizes {
    /// Gives each slice that has no length the least that the body needs.
    pub(crate) fn complete(function: &Function, given: &[Option<i64>]) -> Self {
        let values = given.iter().map(|size| size.unwrap_or(0)).collect();
        Self::grown(function, values, &|parameter| given[parameter].is_none())
    }

    fn grown(function: &Function, values: Vec<i64>, may_grow: &dyn Fn(usize) -> bool) -> Self {
        let mut sizes = Self { values, derived: Vec::new() };
        // One length may depend on another through an assertion.
        for _ in 0..3 {
            sizes.derive(function);
            for condition in &function.conditions {
                let Condition::NotNegative(margin) = condition else { continue };
                let Some(shortfall) = sizes.of(margin).map_or(Some(i64::MAX), |value| (value < 0).then(|| -value))
                else {
                    continue;
                };
                let is_free = |&number: &usize| {
                    matches!(function.parameters[number].kind, ParameterKind::Slice { .. })
                        && may_grow(number)
                        && margin.coefficient(Symbol::Size(number)).constant() == Some(1)
                };
                if let Some(number) = (0..sizes.values.len()).find(is_free) {
                    sizes.values[number] = sizes.values[number].saturating_add(shortfall);
                }
            }
        }
        sizes.derive(function);
        sizes
    }

    fn derive(&mut self, function: &Function) {
        self.derived.clear();
        for derived in &function.derived {
            let operands = self.of(&derived.left).zip(self.of(&derived.right)).filter(|&(a, b)| a >= 0 && b >= 0);
            self.derived.push(operands.and_then(|(left, right)| derived.op.apply(left, right)).unwrap_or(-1));
        }
    }

    fn of(&self, poly: &Poly) -> Option<i64> {
        poly.evaluate(&|symbol| self.symbol(symbol, &[]))
    }

    /// The counters of the serial loops `around` stand at their middle.
    fn symbol(&self, symbol: Symbol, around: &[Axis]) -> i64 {
        match symbol {
            Symbol::Size(number) => self.values[number],
            Symbol::Derived(number) => self.derived[number],
            Symbol::Axis(id) => {
                around.iter().find(|axis| axis.id == id).map_or(0, |axis| self.typical(&axis.extent, around) / 2)
            }
            Symbol::Local(..) => 0,
        }
    }

    pub(crate) fn typical(&self, poly: &Poly, around: &[Axis]) -> i64 {
        poly.evaluate(&|symbol| self.symbol(symbol, around)).unwrap_or(i64::MAX)
    }

    /// The typical number of points of `axes`, which belong to `stage`.
    pub(crate) fn points<'a>(&self, stage: &Stage, axes: impl IntoIterator<Item = &'a Axis>) -> f64 {
        axes.into_iter().map(|axis| self.typical(&axis.extent, &stage.around).max(1) as f64).product()
    }

    /// Whether the entry check passes.
    pub(crate) fn are_valid(&self, function: &Function) -> bool {
        let holds = |condition: &Condition| match condition {
            Condition::NotNegative(margin) => self.of(margin).is_some_and(|value| value >= 0),
            Condition::Fits(value) => self.of(value).is_some(),
            Condition::Distinct(shape) => {
                let axes = shape.iter().map(|(stride, extent)| self.of(stride).zip(self.of(extent)));
                axes.collect::<Option<Vec<_>>>().is_some_and(|axes| tune_runtime::entry::distinct(&axes))
            }
        };
        self.values.iter().chain(&self.derived).all(|&size| size >= 0) && function.conditions.iter().all(holds)
    }

    /// The memory of all slices.
    pub(crate) fn bytes(&self, function: &Function) -> f64 {
        let bytes = |(parameter, &length): (&crate::ir::Parameter, &i64)| match parameter.kind {
            ParameterKind::Slice { element, .. } => length as f64 * element.bytes() as f64,
            _ => 0.0,
        };
        function.parameters.iter().zip(&self.values).map(bytes).sum()
    }

    /// Up to `count` small, valid sizes that leave remainders in tiles and blocks. Some values stay those of `self`.
    pub(crate) fn awkward(&self, program: &Program, count: usize, seed: u64) -> Vec<Self> {
        let (function, mut rng, mut found) = (&program.function, Rng::with_seed(seed), Vec::new());
        for _ in 0..count * 40 {
            let mut draw = |number: usize| match function.parameters[number].kind {
                ParameterKind::Slice { .. } if !function.measured.contains(&number) => 0,
                ParameterKind::Float(_) => 0,
                _ if rng.u8(..6) == 0 => self.values[number].saturating_add(rng.i64(-1..=1)),
                _ => AWKWARD[rng.usize(..AWKWARD.len())],
            };
            let sizes = Self::grown(function, (0..self.values.len()).map(&mut draw).collect(), &|_| true);
            let fits_type = |(parameter, &value): (&crate::ir::Parameter, &i64)| {
                !matches!(parameter.kind, ParameterKind::Integer("u8" | "i8" | "u16" | "i16"))
                    || value <= i8::MAX.into()
            };
            let points =
                || program.stages.iter().map(|stage| sizes.points(stage, stage.around.iter().chain(stage.axes())));
            if sizes.are_valid(function)
                && function.parameters.iter().zip(&sizes.values).all(fits_type)
                && points().sum::<f64>() <= MOST_AWKWARD_POINTS
                && sizes.bytes(function) <= MOST_AWKWARD_BYTES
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
