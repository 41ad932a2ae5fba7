//! A Gaussian process: what some points' scores say about the scores of others.

use super::algebra::{Cholesky, dot};
use super::similarity::{Columns, Features, Similarity};

/// How far the logarithm of a parameter is expected to lie from its usual value.
const PARAMETER_DEVIATION: f64 = 1.5;
/// The first change of such a logarithm, and the range of later ones.
const FIRST_STEP: f64 = 0.2;
const STEP_RANGE: (f64, f64) = (0.05, 0.5);

/// The points that are known or being measured.
#[derive(Default)]
pub struct Process {
    columns: Columns,
    factor: Cholesky,
}

/// A point's relation to those of a process.
pub struct Projection {
    /// Its similarities to them, after [`Cholesky::solve`].
    weights: Vec<f64>,
    /// The variance that they leave.
    pub variance: f64,
}

impl Projection {
    /// `whitened` is from [`Process::whiten`].
    pub fn mean(&self, whitened: &[f64]) -> f64 {
        dot(&self.weights, whitened)
    }
}

impl Process {
    pub fn of(similarity: &Similarity, points: &[&Features]) -> Self {
        let mut process = Self::default();
        points.iter().for_each(|point| process.add(similarity, point));
        process
    }

    pub fn add(&mut self, similarity: &Similarity, point: &Features) {
        let Projection { weights, .. } = self.project(similarity, point);
        self.factor.push(weights, similarity.between(point, point) + similarity.noise());
        self.columns.push(point);
    }

    pub fn project(&self, similarity: &Similarity, point: &Features) -> Projection {
        let mut weights = similarity.with_all(point, &self.columns);
        self.factor.solve(&mut weights);
        Projection { variance: similarity.between(point, point) - dot(&weights, &weights), weights }
    }

    /// Brings a projection up to date after one [`Self::add`], from its similarity to the new point.
    pub fn extend(&self, projection: &mut Projection, similarity: f64) {
        let weight = self.factor.solve_entry(similarity, &projection.weights);
        projection.weights.push(weight);
        projection.variance -= weight * weight;
    }

    /// Each point's surprise, given those before it. One that is still being measured is taken to hold none.
    pub fn whiten(&self, targets: impl Iterator<Item = Option<f64>>) -> Vec<f64> {
        let mut whitened = Vec::new();
        for target in targets {
            whitened.push(target.map_or(0.0, |target| self.factor.solve_entry(target, &whitened)));
        }
        whitened
    }

    /// Forgets the variances, which makes a prediction much cheaper.
    pub fn into_predictor(self, similarity: Similarity, targets: &[f64]) -> Predictor {
        let mut coefficients = targets.to_vec();
        self.factor.solve(&mut coefficients);
        self.factor.solve_transposed(&mut coefficients);
        Predictor { similarity, columns: self.columns, coefficients }
    }
}

pub struct Predictor {
    pub similarity: Similarity,
    columns: Columns,
    coefficients: Vec<f64>,
}

impl Predictor {
    pub fn predict(&self, point: &Features) -> f64 {
        dot(&self.similarity.with_all(point, &self.columns), &self.coefficients)
    }
}

/// Climbs towards the most probable parameters, by steps that grow while their direction holds.
#[derive(Default)]
pub struct Fitter {
    /// The last one of each parameter.
    steps: Vec<f64>,
}

impl Fitter {
    pub fn step(&mut self, similarity: &mut Similarity, points: &[&Features], targets: &[f64]) {
        let Process { factor, .. } = Process::of(similarity, points);
        let (mut solved, inverse) = (targets.to_vec(), factor.inverse_columns());
        factor.solve(&mut solved);
        let variance = (dot(&solved, &solved) / targets.len() as f64).max(1e-12);
        factor.solve_transposed(&mut solved);
        let weights = |row: usize| {
            let (own, scale) = (inverse[row].as_slice(), solved[row] / variance);
            inverse[..=row].iter().zip(&solved).map(|(other, solved)| scale * solved - dot(own, other)).collect()
        };
        let gradient = similarity.gradient(points, weights);

        self.steps.resize(gradient.len(), 0.0);
        for (at, (step, slope)) in self.steps.iter_mut().zip(gradient).enumerate() {
            let slope = slope - (similarity.parameters[at] - similarity.usual[at]) / PARAMETER_DEVIATION.powi(2);
            let size = if *step == 0.0 { FIRST_STEP } else { step.abs() * if slope * *step > 0.0 { 1.3 } else { 0.5 } };
            *step = size.clamp(STEP_RANGE.0, STEP_RANGE.1).min(slope.abs()).copysign(slope);
            similarity.parameters[at] += *step;
        }
        similarity.refresh();
    }
}
