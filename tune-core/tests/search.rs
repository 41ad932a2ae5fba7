//! The search loop and the strategies, on a made-up machine whose costs are known.

use std::time::Duration;

use tune_core::*;

struct Plane(Vec<Knob>);

fn plane() -> Plane {
    Plane(["x", "y"].map(|name| Knob { name: name.into(), values: (0..12).map(Value::Number).collect() }).into())
}

fn point(config: &Config) -> [i64; 2] {
    ["x", "y"].map(|name| config[name].to_string().parse().unwrap())
}

impl Space for Plane {
    fn knobs(&self) -> &[Knob] {
        &self.0
    }

    fn canonical(&self, config: &Config) -> Option<Config> {
        Some(config.clone()).filter(|config| point(config).iter().sum::<i64>() <= 16)
    }
}

/// Costs rise with the distance from (9, 4).
#[derive(Clone, Copy)]
struct Bowl {
    baseline: f64,
    fails: fn([i64; 2], Purpose) -> bool,
}

impl Builder for Bowl {
    type Artifact = Config;

    fn build(&mut self, configs: &[Config], _: Purpose) -> Result<Vec<std::result::Result<Config, Failure>>> {
        let broken = |config: &Config| !config.is_empty() && point(config) == [0, 1];
        Ok(configs
            .iter()
            .map(|it| if broken(it) { Err(Failure::new(FailureClass::BuildError, "")) } else { Ok(it.clone()) })
            .collect())
    }
}

impl Runner<Config> for Bowl {
    fn run(&mut self, batch: &[Config], purpose: Purpose, _: &Timing) -> Result<Vec<Outcome>> {
        let measured = |seconds| Outcome::Measured(Measurement { seconds, samples: 1, spread: 0.0 });
        let outcome = |config: &Config| match (!config.is_empty()).then(|| point(config)) {
            None => measured(self.baseline),
            Some(point) if (self.fails)(point, purpose) => Outcome::Failed(Failure::new(FailureClass::WrongAnswer, "")),
            Some([x, y]) => measured(1.0 + 0.2 * (x - 9).abs() as f64 + 0.3 * (y - 4).abs() as f64),
        };
        Ok(batch.iter().map(outcome).collect())
    }
}

struct Seen(Vec<Trial>);

impl Observer for Seen {
    fn trial(&mut self, trial: &Trial) {
        self.0.push(trial.clone());
    }
}

const SOUND: Bowl = Bowl { baseline: 9.0, fails: |_, _| false };
const UNLIMITED: Limits =
    Limits { budget: Duration::from_secs(3600), trials: usize::MAX, patience: usize::MAX, batch: 6 };
/// The points that meet the constraint.
const VALID: usize = 123;

fn search(kind: StrategyKind, mut machine: Bowl, limits: Limits, earlier: &[Trial]) -> (Verdict, Vec<Trial>) {
    let timing = Timing { repeat: 1, min_time: Duration::ZERO, cooldown: Duration::ZERO, allowance: Duration::MAX };
    let (space, strategy, mut seen) = (&plane(), &mut *kind.start(7), Seen(Vec::new()));
    let search = Search {
        space,
        strategy,
        builder: &mut { machine },
        runner: &mut machine,
        observer: &mut seen,
        limits,
        timing,
        incumbent: None,
    };
    (search.run(earlier).unwrap(), seen.0)
}

#[test]
fn grid_and_random_try_each_valid_point_once() {
    for kind in [StrategyKind::Grid, StrategyKind::Random] {
        let (verdict, trials) = search(kind, SOUND, UNLIMITED, &[]);
        assert_eq!((point(&verdict.config), verdict.trials, trials.len()), ([9, 4], VALID, VALID + 1));
        assert_eq!(trials.iter().filter(|trial| trial.outcome.seconds().is_none()).count(), 1);
        assert_eq!(search(kind, SOUND, UNLIMITED, &[]).1, trials);
    }
}

#[test]
fn descent_finds_the_bottom_in_half_the_trials() {
    let (verdict, _) = search(StrategyKind::Auto, SOUND, Limits { trials: VALID / 2, ..UNLIMITED }, &[]);
    assert_eq!((point(&verdict.config), verdict.seconds, verdict.baseline_seconds), ([9, 4], 1.0, Some(9.0)));
}

#[test]
fn a_variant_that_fails_only_in_the_final_gives_way_to_the_next() {
    let machine = Bowl { fails: |[_, y], purpose| y == 4 && purpose == Purpose::Final, ..SOUND };
    let (verdict, _) = search(StrategyKind::Grid, machine, UNLIMITED, &[]);
    assert!([[9, 3], [9, 5]].contains(&point(&verdict.config)));
}

#[test]
fn the_baseline_stays_unless_clearly_beaten() {
    for machine in [Bowl { baseline: 1.005, ..SOUND }, Bowl { fails: |_, _| true, ..SOUND }] {
        assert!(search(StrategyKind::Grid, machine, UNLIMITED, &[]).0.config.is_empty());
    }
}

#[test]
fn limits_hold_and_a_resumed_search_repeats_nothing() {
    let (first, earlier) = search(StrategyKind::Random, SOUND, Limits { trials: 20, ..UNLIMITED }, &[]);
    let (second, later) = search(StrategyKind::Random, SOUND, Limits { trials: 30, ..UNLIMITED }, &earlier);
    assert_eq!((first.trials, second.trials, later.len()), (20, 30, 11));
    assert!(later[1..].iter().all(|trial| !earlier.contains(trial)));
    assert!(search(StrategyKind::Grid, SOUND, Limits { patience: 5, ..UNLIMITED }, &[]).0.trials < 20);
    assert_eq!(search(StrategyKind::Grid, SOUND, Limits { budget: Duration::ZERO, ..UNLIMITED }, &[]).0.trials, 3);
}
