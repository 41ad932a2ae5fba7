//! What every strategy promises, and what each is for, through the documented API.

use std::collections::BTreeSet;

use tune_core::{Config, Knob, Product, Space, Strategy, StrategyKind, minimize};

type Results = Vec<(Config, Option<f64>)>;

fn number(config: &Config, knob: &str) -> f64 {
    config[knob].as_number().unwrap() as f64
}

fn drive(
    space: &dyn Space,
    strategy: &mut dyn Strategy,
    trials: usize,
    batch: usize,
    cost: impl Fn(&Config) -> Option<f64>,
) -> Results {
    let mut results = Vec::new();
    while let configs @ [_, ..] = &strategy.ask(space, batch.min(trials - results.len()))[..] {
        for config in configs.iter().rev() {
            strategy.tell(space, config, cost(config));
            results.push((config.clone(), cost(config)));
        }
    }
    results
}

fn least(results: &Results) -> f64 {
    results.iter().filter_map(|it| it.1).fold(f64::INFINITY, f64::min)
}

/// `depth` matters only when `packed`, and `depth * width` is limited.
struct Conditional(Vec<Knob>);

const CONDITIONAL_SIZE: usize = 8 + 8 + 7 + 4 + 3;

fn conditional() -> Conditional {
    Conditional(vec![Knob::new("packed", [false, true]), Knob::new("width", 1..=8), Knob::new("depth", [1, 2, 3, 4])])
}

impl Space for Conditional {
    fn knobs(&self) -> &[Knob] {
        &self.0
    }

    fn canonical(&self, config: &Config) -> Option<Config> {
        let mut whole: Config = self.0.iter().map(|knob| (knob.name.clone(), knob.value_in(config).clone())).collect();
        if whole["packed"].as_flag() == Some(false) {
            whole.remove("depth");
            return Some(whole);
        }
        (number(&whole, "depth") * number(&whole, "width") <= 14.0).then_some(whole)
    }
}

fn conditional_cost(config: &Config) -> Option<f64> {
    let depth = config.get("depth").map_or(0.0, |_| number(config, "depth"));
    Some((number(config, "width") - 5.0).abs() + (depth - 2.0).abs() - 1.0).filter(|_| number(config, "width") != 2.0)
}

#[test]
fn each_strategy_is_seeded_and_gives_only_valid_new_configurations() {
    let space = conditional();
    for (name, kind) in StrategyKind::NAMED {
        for batch in [1, 7, 100] {
            let results = drive(&space, &mut *kind.start(3), 1000, batch, conditional_cost);
            let distinct: BTreeSet<_> = results.iter().map(|it| &it.0).collect();
            assert!(distinct.iter().all(|&config| space.canonical(config).as_ref() == Some(config)), "{name}");
            assert_eq!((distinct.len(), least(&results)), (results.len(), -1.0), "{name}");
            assert!(kind == StrategyKind::Droplet || results.len() == CONDITIONAL_SIZE, "{name}");
            assert_eq!(drive(&space, &mut *kind.start(3), 1000, batch, conditional_cost), results, "{name}");
            let reseeded = drive(&space, &mut *kind.start(4), 1000, batch, conditional_cost);
            assert_eq!(reseeded == results, kind == StrategyKind::Grid, "{name}");
        }
    }
}

#[test]
fn each_strategy_resumes_and_takes_results_that_it_did_not_ask_for() {
    let space = conditional();
    for (name, kind) in StrategyKind::NAMED {
        let (mut strategy, mut all) = (kind.start(0), BTreeSet::new());
        let others = drive(&space, &mut *StrategyKind::Random.start(9), 15, 1, conditional_cost);
        for told in others.chunks(5) {
            for (config, cost) in told {
                strategy.tell(&space, config, *cost);
                all.insert(config.clone());
            }
            // Never answered, as after an interrupt.
            assert!(strategy.ask(&space, 2).into_iter().all(|config| all.insert(config)), "{name}");
        }
        let rest = drive(&space, &mut *strategy, 1000, 3, conditional_cost);
        assert!(rest.into_iter().all(|(config, _)| all.insert(config)), "{name}");
        assert!(kind == StrategyKind::Droplet || all.len() == CONDITIONAL_SIZE, "{name}");
    }
}

#[test]
fn odd_spaces_and_costs_do_no_harm() {
    let huge = Product::new().knob("a", -50_000..50_000).knob("b", [i64::MIN, 0, i64::MAX]).knob("c", [7]);
    let words = Product::new().knob("word", (0..300).map(|number| tune_core::Value::Word(number.to_string())));
    let (single, empty) = (Product::new(), Product::new().knob("a", 0..9).require(|_| false));
    for (name, kind) in StrategyKind::NAMED {
        for cost in [None, Some(0.0), Some(f64::NAN), Some(f64::NEG_INFINITY)] {
            let counts =
                [&huge, &words, &single, &empty].map(|it| drive(it, &mut *kind.start(0), 14, 4, |_| cost).len());
            assert_eq!(counts, [14, 14, 1, 0], "{name} with {cost:?}");
        }
        assert_eq!(minimize(&huge, &mut *kind.start(0), 10, |_| Some(f64::NAN)), None);
    }
}

/// 73,728 combinations.
fn tiles() -> Product<'static> {
    let space = Product::new().knob("rows", 1..=24).knob("columns", 1..=32).knob("unroll", [1, 2, 3, 4, 6, 8, 12, 16]);
    let space = space.knob("order", ["ijk", "ikj", "jik", "jki", "kij", "kji"]).knob("packed", [false, true]);
    space.require(|config| number(config, "rows") * number(config, "columns") <= 400.0)
}

/// It is least, 1, at `rows`, 16 columns, unrolled 4 times, `ikj` and packed.
fn tile_cost(rows: f64) -> impl Fn(&Config) -> Option<f64> + Copy {
    move |config| {
        let off = |knob: &str, best: f64| (number(config, knob) / best).ln().powi(2);
        let is_ragged = !(number(config, "columns") as u32).is_power_of_two();
        let faults = [is_ragged, config["order"].as_word() != Some("ikj"), config["packed"].as_flag() == Some(false)];
        let penalty = 1.2_f64.powi(faults.into_iter().filter(|&fault| fault).count() as i32);
        Some((1.0 + 0.3 * (off("rows", rows) + off("columns", 16.0) + off("unroll", 4.0))) * penalty)
    }
}

const SEEDS: u64 = 6;

fn mean(of_seed: impl Fn(u64) -> f64) -> f64 {
    (0..SEEDS).map(of_seed).sum::<f64>() / SEEDS as f64
}

#[test]
fn guided_strategies_beat_random_draws() {
    let excess = |kind: StrategyKind, trials| {
        mean(|seed| least(&drive(&tiles(), &mut *kind.start(seed), trials, 4, tile_cost(6.0))) - 1.0)
    };
    let random = excess(StrategyKind::Random, 120);
    assert!(excess(StrategyKind::Auto, 48) < random / 4.0);
    assert!(excess(StrategyKind::Model, 48) < random / 4.0);
    assert!(excess(StrategyKind::Genetic, 120) < random / 2.0);
    assert!(excess(StrategyKind::Droplet, 120) < random / 2.0);
}

#[test]
fn the_model_learns_what_fails() {
    let cost = |config: &Config| tile_cost(6.0)(config).filter(|_| number(config, "unroll") <= 3.0);
    let late_failures = |kind: StrategyKind| {
        mean(|seed| {
            drive(&tiles(), &mut *kind.start(seed), 60, 4, cost)[20..].iter().filter(|it| it.1.is_none()).count() as f64
        })
    };
    assert!(late_failures(StrategyKind::Model) < late_failures(StrategyKind::Random) / 2.0);
}

#[test]
fn a_search_with_more_trials_than_the_model_holds_still_gains() {
    let (space, mut strategy) = (tiles(), StrategyKind::Auto.start(0));
    let mut earlier = drive(&space, &mut *StrategyKind::Random.start(1), 2000, 100, tile_cost(6.0));
    earlier.retain(|(_, cost)| *cost > Some(1.15));
    earlier.iter().for_each(|(config, cost)| strategy.tell(&space, config, *cost));
    assert_eq!(least(&drive(&space, &mut *strategy, 24, 4, tile_cost(6.0))), 1.0);
}

#[test]
fn a_related_search_saves_two_thirds_of_the_trials() {
    // It had another optimum, another unit and a knob that has gone.
    let before = tiles().knob("gone", [1, 2]);
    let related = |seed: u64| {
        let results = drive(&before, &mut *StrategyKind::Auto.start(seed + 50), 60, 6, tile_cost(8.0));
        results.into_iter().map(|(config, cost)| (config, cost.map(|cost| 1e3 * cost))).collect::<Results>()
    };
    let best = |seed, trials, related: &[(Config, Option<f64>)]| {
        let mut strategy = StrategyKind::Auto.start(seed);
        strategy.recall(&tiles(), related);
        least(&drive(&tiles(), &mut *strategy, trials, 4, tile_cost(6.0)))
    };
    let (cold, short, warm) =
        (mean(|it| best(it, 48, &[])), mean(|it| best(it, 16, &[])), mean(|it| best(it, 16, &related(it))));
    assert!(warm < 1.03 * cold && short > 1.1 * cold, "{cold} {short} {warm}");
}

#[test]
fn a_recalled_winner_is_moved_to_the_nearest_values_that_remain() {
    let space = Product::new().knob("size", [8, 16, 32]).knob("isa", ["avx2", "portable"]).knob("new", [false, true]);
    let winner = Config::from([("size".into(), 30.into()), ("isa".into(), "avx512".into())]);
    for kind in [StrategyKind::Auto, StrategyKind::Model, StrategyKind::Genetic, StrategyKind::Droplet] {
        let mut strategy = kind.start(0);
        strategy.recall(&space, &[(winner.clone(), Some(1.0))]);
        assert_eq!(
            Vec::from_iter(strategy.ask(&space, 1)[0].values().map(ToString::to_string)),
            ["avx2", "false", "32"]
        );
    }
}

#[test]
fn droplet_moves_only_for_a_significant_gain() {
    let space = Product::new().knob("x", [0, 1]).knob("y", [0, 1]);
    let at = |x: i64, y: i64| Config::from([("x".into(), x.into()), ("y".into(), y.into())]);
    let moves = |cost: f64, error: f64| {
        let mut droplet = StrategyKind::Droplet.start(0);
        droplet.start_from(&space, &at(0, 0));
        for (config, cost) in [(at(0, 0), 1.0), (at(1, 0), cost), (at(0, 1), 2.0)] {
            droplet.tell(&space, &config, Some(cost));
            droplet.tell_error(&config, error);
        }
        droplet.ask(&space, 9) == [at(1, 1)]
    };
    assert_eq!([moves(0.95, 0.0), moves(0.995, 0.0), moves(0.95, 0.03), moves(0.8, 0.03)], [true, false, false, true]);
}
