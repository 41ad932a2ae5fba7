//! How alike the scores of two points are expected to be.
//!
//! Each knob adds to the distance between them: for differing at all, for how far apart its numbers are, and for
//! differing in being a power of two. How much each of those counts is learnt.
//!
//! The inner loops use `while`, which is several times faster than an iterator in an unoptimised build script.

use super::algebra::dot;
use crate::strategy::point::Point;
use crate::{Knob, Value};

const ASPECTS: usize = 3;
/// The weights of the aspects before any trial, for numbers and for other knobs.
const USUAL_FOR_NUMBERS: [f64; ASPECTS] = [0.05, 0.5, 0.15];
const USUAL_FOR_CHOICES: [f64; ASPECTS] = [0.15; ASPECTS];
const USUAL_NOISE: f64 = 0.01;
/// Keeps the matrix positive definite where two points look the same.
const MIN_NOISE: f64 = 1e-4;
/// What all points share: the unknown mean.
const SHARED: f64 = 1.0;
/// Longer lists of numbers are cut into this many stretches, and longer lists of words share levels.
const MAX_STRETCHES: usize = 32;
const MAX_CHOICES: usize = 64;

/// A point as the model sees it.
#[derive(Clone)]
pub struct Features {
    levels: Vec<u8>,
    /// The scores that others expect of it.
    pub opinions: Vec<f64>,
}

/// A knob that has a choice. Values that the model does not tell apart share a level.
#[derive(Clone)]
struct Axis {
    knob: usize,
    is_ordered: bool,
    levels: usize,
    /// For each pair of levels, how they differ in each aspect, from 0 to 1.
    differences: Vec<[f64; ASPECTS]>,
    /// The same, weighted and summed.
    distances: Vec<f64>,
}

/// Where a number lies in its list, from 0 to 1: halfway between its rank and its logarithm.
fn place(values: &[Value], position: usize) -> f64 {
    let logarithm = |position: usize| match (&values[0], &values[position]) {
        (&Value::Number(first @ 1..), &Value::Number(value)) if value > first => (value as f64 / first as f64).ln(),
        _ => (position as f64).ln_1p(),
    };
    let last = values.len() - 1;
    (position as f64 / last as f64).midpoint(logarithm(position) / logarithm(last).max(1e-18)).min(1.0)
}

fn is_power_of_two(value: &Value) -> bool {
    matches!(value, Value::Number(number) if number.unsigned_abs().count_ones() <= 1)
}

impl Axis {
    fn new(number: usize, knob: &Knob) -> Self {
        let (values, count) = (&knob.values, knob.values.len());
        let is_ordered = knob.is_ordered() && count > 2;
        let stretch = |level: usize| ((level / 2) as f64 / MAX_STRETCHES as f64, level % 2 == 1);
        let traits: Vec<(f64, bool)> = match (is_ordered, count > MAX_STRETCHES) {
            (true, true) => (0..2 * (MAX_STRETCHES + 1)).map(stretch).collect(),
            (true, false) => (0..count).map(|at| (place(values, at), is_power_of_two(&values[at]))).collect(),
            (false, _) => vec![(0.0, false); count.min(MAX_CHOICES)],
        };
        let difference = |pair: usize| {
            let (ours, theirs) = (pair / traits.len(), pair % traits.len());
            let (a, b) = (traits[ours], traits[theirs]);
            [f64::from(ours != theirs), (a.0 - b.0).powi(2), f64::from(a.1 != b.1)]
        };
        let differences = (0..traits.len().pow(2)).map(difference).collect();
        Self { knob: number, is_ordered, levels: traits.len(), differences, distances: Vec::new() }
    }

    fn level(&self, values: &[Value], position: usize) -> u8 {
        if self.is_ordered && values.len() > MAX_STRETCHES {
            2 * (place(values, position) * MAX_STRETCHES as f64).round() as u8
                + u8::from(is_power_of_two(&values[position]))
        } else {
            (position % MAX_CHOICES) as u8
        }
    }
}

/// Points, stored by axis so that one point is compared with all of them in tight loops.
#[derive(Default)]
pub struct Columns {
    levels: Vec<Vec<u8>>,
    opinions: Vec<Vec<f64>>,
    count: usize,
}

impl Columns {
    pub fn push(&mut self, features: &Features) {
        self.levels.resize(features.levels.len(), Vec::new());
        self.opinions.resize(features.opinions.len(), Vec::new());
        self.levels.iter_mut().zip(&features.levels).for_each(|(column, &level)| column.push(level));
        self.opinions.iter_mut().zip(&features.opinions).for_each(|(column, &opinion)| column.push(opinion));
        self.count += 1;
    }
}

/// The covariance function, in units of the scores' own variance.
#[derive(Clone)]
pub struct Similarity {
    axes: Vec<Axis>,
    /// Logarithms: of each axis's weight for each aspect, then of the noise.
    pub parameters: Vec<f64>,
    /// What they are believed to be before any trial.
    pub usual: Vec<f64>,
}

impl Similarity {
    pub fn new(knobs: &[Knob]) -> Self {
        let free = knobs.iter().enumerate().filter(|(_, knob)| knob.values.len() > 1);
        let axes: Vec<_> = free.map(|(number, knob)| Axis::new(number, knob)).collect();
        let weights = |axis: &Axis| if axis.is_ordered { USUAL_FOR_NUMBERS } else { USUAL_FOR_CHOICES };
        let usual: Vec<_> = axes.iter().flat_map(weights).chain([USUAL_NOISE]).map(f64::ln).collect();
        let mut similarity = Self { axes, parameters: usual.clone(), usual };
        similarity.refresh();
        similarity
    }

    /// Takes up a change of the parameters.
    pub fn refresh(&mut self) {
        for (axis, parameters) in self.axes.iter_mut().zip(self.parameters.chunks(ASPECTS)) {
            let [a, b, c] = [0, 1, 2].map(|aspect| parameters[aspect].exp());
            axis.distances = axis.differences.iter().map(|it| a * it[0] + b * it[1] + c * it[2]).collect();
        }
    }

    pub fn features(&self, knobs: &[Knob], point: &Point) -> Features {
        let level = |axis: &Axis| axis.level(&knobs[axis.knob].values, point.positions[axis.knob]);
        Features { levels: self.axes.iter().map(level).collect(), opinions: Vec::new() }
    }

    pub fn noise(&self) -> f64 {
        self.parameters[self.parameters.len() - 1].exp() + MIN_NOISE
    }

    fn distances(&self, features: &Features, columns: &Columns) -> Vec<f64> {
        let mut distances = vec![0.0; columns.count];
        for ((axis, &level), column) in self.axes.iter().zip(&features.levels).zip(&columns.levels) {
            let (_, row) = axis.distances.split_at(level as usize * axis.levels);
            let (sums, levels, mut at) = (distances.as_mut_slice(), column.as_slice(), 0);
            while at < columns.count {
                sums[at] += row[levels[at] as usize];
                at += 1;
            }
        }
        distances
    }

    pub fn with_all(&self, features: &Features, columns: &Columns) -> Vec<f64> {
        let mut row = self.distances(features, columns);
        let (entries, mut at) = (row.as_mut_slice(), 0);
        while at < columns.count {
            entries[at] = (-entries[at]).exp() + SHARED;
            at += 1;
        }
        for (&opinion, column) in features.opinions.iter().zip(&columns.opinions) {
            let (others, mut at) = (column.as_slice(), 0);
            while at < columns.count {
                entries[at] += opinion * others[at];
                at += 1;
            }
        }
        row
    }

    pub fn between(&self, ours: &Features, theirs: &Features) -> f64 {
        (-self.distance(ours, theirs)).exp() + SHARED + dot(&ours.opinions, &theirs.opinions)
    }

    pub fn distance(&self, ours: &Features, theirs: &Features) -> f64 {
        let (axes, a, b) = (self.axes.as_slice(), ours.levels.as_slice(), theirs.levels.as_slice());
        let (mut distance, mut at) = (0.0, 0);
        while at < axes.len() {
            distance += axes[at].distances.as_slice()[a[at] as usize * axes[at].levels + b[at] as usize];
            at += 1;
        }
        distance
    }

    /// The gradient of `Σ weight(i, j) · similarity(i, j) / 2` over all pairs. `weights(i)` gives those for `j <= i`.
    pub fn gradient(&self, points: &[&Features], weights: impl Fn(usize) -> Vec<f64>) -> Vec<f64> {
        let mut by_levels: Vec<_> = self.axes.iter().map(|axis| vec![0.0; axis.distances.len()]).collect();
        let (mut columns, mut diagonal) = (Columns::default(), 0.0);
        for (number, point) in points.iter().enumerate() {
            let (mut row, distances) = (weights(number), self.distances(point, &columns));
            let (pulls, distances, mut at) = (row.as_mut_slice(), distances.as_slice(), 0);
            while at < number {
                pulls[at] *= -(-distances[at]).exp();
                at += 1;
            }
            diagonal += pulls[number];
            for (at, (sums, column)) in by_levels.iter_mut().zip(&columns.levels).enumerate() {
                let (_, sums) = sums.split_at_mut(point.levels[at] as usize * self.axes[at].levels);
                let (levels, mut at) = (column.as_slice(), 0);
                while at < number {
                    sums[levels[at] as usize] += pulls[at];
                    at += 1;
                }
            }
            columns.push(point);
        }
        let of_axis = |(axis, sums): (&Axis, &Vec<f64>)| {
            let pairs = axis.differences.iter().zip(sums);
            pairs.fold([0.0; ASPECTS], |[a, b, c], (it, sum)| [a + it[0] * sum, b + it[1] * sum, c + it[2] * sum])
        };
        let by_weight = self.axes.iter().zip(&by_levels).flat_map(of_axis).chain([diagonal / 2.0]);
        by_weight.zip(&self.parameters).map(|(slope, parameter)| slope * parameter.exp()).collect()
    }
}
