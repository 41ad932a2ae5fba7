//! What the model learns in place of costs.
//!
//! A score depends on a cost's rank alone, so neither the unit nor a few very slow trials matter, and it spreads the
//! best furthest apart, since only they have to be told apart.

use crate::strategy::history::TrialState;

/// Keeps the very best from standing too far above the next.
const RANK_OFFSET: f64 = 5.0;

/// From 0 for the worst towards 1, or `None` if pending. A failure scores as the median, since it says little of cost.
pub fn scores(states: &[TrialState]) -> Vec<Option<f64>> {
    let mut sorted: Vec<f64> = states.iter().filter_map(|state| state.cost()).collect();
    sorted.sort_by(f64::total_cmp);
    let count = sorted.len() as f64;
    let of_rank = |rank: usize| ((count + RANK_OFFSET) / (rank as f64 + RANK_OFFSET)).ln() / (count + 2.0).ln();
    let score = |state: &TrialState| match *state {
        TrialState::Pending => None,
        TrialState::Failed => Some(of_rank(sorted.len() / 2)),
        TrialState::Cost(cost) => Some(of_rank(sorted.partition_point(|&other| other < cost))),
    };
    states.iter().map(score).collect()
}

/// The expected amount by which a normal variable passes a mark that lies `gap` below its mean.
pub fn expected_excess(gap: f64, deviation: f64) -> f64 {
    let z = gap / deviation;
    let distance = z.abs();
    // A rational fit, within 2%, of how far the tail beyond the mark reaches, over the density there.
    let reach = 1.0 / (1.0 + distance * (distance + 1.253 / (1.0 + 0.42 * distance)));
    let density = (-0.5 * z * z).exp() / std::f64::consts::TAU.sqrt();
    deviation * (density * reach + z.max(0.0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_expected_excess_agrees_with_its_integral() {
        for gap in [-8.0, -4.0, -2.0, -1.0, -0.5, 0.0, 1.0, 6.0] {
            let weighted = |step: i32| {
                let z = f64::from(step) / 100.0;
                (gap + 2.0 * z).max(0.0) * (-0.5 * z * z).exp() / std::f64::consts::TAU.sqrt() / 100.0
            };
            let integral: f64 = (-1000..1000).map(weighted).sum();
            assert!((expected_excess(gap, 2.0) / integral - 1.0).abs() < 0.02, "{gap}");
        }
    }
}
