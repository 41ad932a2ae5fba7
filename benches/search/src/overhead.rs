//! Times the search itself: the real loop, strategy and space, on a machine that answers at once.

use std::time::{Duration, Instant};

use tune_core::{
    Builder, Config, Failure, Limits, Measurement, Observer, Outcome, Purpose, Result, Runner, Search, Space,
    StrategyKind, Timing, Trial, digest,
};

fn scatter(text: &str) -> f64 {
    f64::from(u16::from_str_radix(&digest(text)[..4], 16).expect("hexadecimal digits")) / 65536.0
}

struct Simulated<'a> {
    space: &'a dyn Space,
    /// Its own time, which is not the search's.
    spent: Duration,
}

struct Unbuilt;

impl Builder for Unbuilt {
    type Artifact = Config;

    fn build(&mut self, configs: &[Config], _: Purpose) -> Result<Vec<std::result::Result<Config, Failure>>> {
        Ok(configs.iter().cloned().map(Ok).collect())
    }
}

impl Observer for Unbuilt {
    fn trial(&mut self, _: &Trial) {}
}

impl Runner<Config> for Simulated<'_> {
    /// Costs follow the space's estimate, bent by each setting and by noise, so that there is something to learn.
    fn run(&mut self, batch: &[Config], _: Purpose, _: &Timing) -> Result<Vec<Outcome>> {
        let start = Instant::now();
        let outcome = |config: &Config| {
            let bent: f64 = config.iter().map(|(knob, value)| 0.9 + 0.2 * scatter(&format!("{knob}{value}"))).product();
            let estimate = if config.is_empty() { 1e30 } else { self.space.estimate(config).unwrap_or(1.0) };
            let seconds = estimate * bent * (1.0 + 0.03 * scatter(&format!("{config:?}")));
            Outcome::Measured(Measurement { seconds, samples: 6, spread: 0.02 })
        };
        let outcomes = batch.iter().map(outcome).collect();
        self.spent += start.elapsed();
        Ok(outcomes)
    }
}

/// Prints a JSON object with the search's seconds for each trial.
pub fn overhead(space: &dyn Space, strategy: &str, trials: usize, batch: usize) {
    let (_, kind) = StrategyKind::NAMED.into_iter().find(|(name, _)| *name == strategy).expect("a strategy's name");
    let (mut runner, start) = (Simulated { space, spent: Duration::ZERO }, Instant::now());
    let search = Search {
        space,
        strategy: &mut *kind.start(0),
        builder: &mut Unbuilt,
        runner: &mut runner,
        observer: &mut Unbuilt,
        limits: Limits { budget: Duration::from_secs(86_400), trials, patience: usize::MAX, batch },
        timing: Timing { repeat: 6, min_time: Duration::ZERO, cooldown: Duration::ZERO, allowance: Duration::MAX },
        incumbent: None,
    };
    let trials = search.run(&[]).expect("nothing fails").trials;
    let each = (start.elapsed() - runner.spent).as_secs_f64() / trials as f64;
    println!("{}", serde_json::json!({ "trials": trials, "seconds_per_trial": each }));
}
