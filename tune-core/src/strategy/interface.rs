//! The `Strategy` trait, and the plainest way to drive one.

use crate::{Config, Space};

/// Hands out configurations and is told their costs. Lower costs are better.
///
/// Every call to one strategy must be given the same space. To resume a search, start a new strategy and
/// [`tell`](Self::tell) it the earlier results.
pub trait Strategy {
    /// Up to `count` valid configurations that it neither gave nor was told before. An empty batch means that it is
    /// done, unless results are outstanding.
    fn ask(&mut self, space: &dyn Space, count: usize) -> Vec<Config>;

    /// The cost of `config`, or `None` if it failed. A later word on the same configuration replaces an earlier one.
    fn tell(&mut self, space: &dyn Space, config: &Config, cost: Option<f64>);

    /// Offers the results of a related search as a starting point, such as the same problem on other data.
    ///
    /// Its knobs, values and unit of cost may differ. Call this once for each such search, the most alike first.
    fn recall(&mut self, _space: &dyn Space, _results: &[(Config, Option<f64>)]) {}

    /// The standard error of the cost that was just told, as a fraction of it.
    #[doc(hidden)]
    fn tell_error(&mut self, _config: &Config, _error: f64) {}

    /// Where a local search begins.
    #[doc(hidden)]
    fn start_from(&mut self, _space: &dyn Space, _config: &Config) {}
}

/// Tries up to `trials` configurations one after another, and returns the cheapest. `cost` gives `None` for a failure.
pub fn minimize(
    space: &dyn Space,
    strategy: &mut dyn Strategy,
    trials: usize,
    mut cost: impl FnMut(&Config) -> Option<f64>,
) -> Option<(Config, f64)> {
    let try_next = |_| {
        let config = strategy.ask(space, 1).pop()?;
        let cost = cost(&config).filter(|cost| cost.is_finite());
        strategy.tell(space, &config, cost);
        Some(cost.map(|cost| (config, cost)))
    };
    (0..trials).map_while(try_next).flatten().min_by(|a, b| a.1.total_cmp(&b.1))
}
