//! The search loop, on a made-up machine whose costs are known.

use std::time::Duration;

use tune_core::*;

fn plane() -> Product<'static> {
    Product::new().knob("x", 0..12).knob("y", 0..12).require(|config| point(config).iter().sum::<i64>() <= 16)
}

fn point(config: &Config) -> [i64; 2] {
    ["x", "y"].map(|name| config[name].to_string().parse().unwrap())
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

struct Seen {
    trials: Vec<Trial>,
    interrupt_after: usize,
}

impl Observer for Seen {
    fn trial(&mut self, trial: &Trial) {
        self.trials.push(trial.clone());
    }

    fn is_interrupted(&self) -> bool {
        self.trials.len() > self.interrupt_after
    }
}

const SOUND: Bowl = Bowl { baseline: 9.0, fails: |_, _| false };
const UNLIMITED: Limits =
    Limits { budget: Duration::from_secs(3600), trials: usize::MAX, patience: usize::MAX, batch: 6 };
/// The points that meet the constraint.
const VALID: usize = 123;

const TIMING: Timing =
    Timing { repeat: 1, min_time: Duration::ZERO, cooldown: Duration::ZERO, allowance: Duration::MAX };

/// What a test may change of a search.
struct Setup<'a> {
    kind: StrategyKind,
    limits: Limits,
    earlier: &'a [Trial],
    incumbent: Option<[i64; 2]>,
    interrupt_after: usize,
}

const GRID: Setup<'_> =
    Setup { kind: StrategyKind::Grid, limits: UNLIMITED, earlier: &[], incumbent: None, interrupt_after: usize::MAX };

fn run(setup: Setup<'_>, runner: &mut dyn Runner<Config>) -> (Verdict, Vec<Trial>) {
    let mut seen = Seen { trials: Vec::new(), interrupt_after: setup.interrupt_after };
    let incumbent = setup.incumbent.map(|[x, y]| Config::from([("x".into(), x.into()), ("y".into(), y.into())]));
    let search = Search {
        space: &plane(),
        strategy: &mut *setup.kind.start(7),
        builder: &mut { SOUND },
        runner,
        observer: &mut seen,
        limits: setup.limits,
        timing: TIMING,
        incumbent: incumbent.as_ref(),
    };
    (search.run(setup.earlier).unwrap(), seen.trials)
}

fn search(kind: StrategyKind, mut machine: Bowl, limits: Limits, earlier: &[Trial]) -> (Verdict, Vec<Trial>) {
    run(Setup { kind, limits, earlier, ..GRID }, &mut machine)
}

/// A machine whose times for [`SOUND`] are changed by a function of the time, the rounds and the number of the batch.
struct Warped<F>(F, usize);

impl<F: FnMut(f64, usize, usize) -> f64> Runner<Config> for Warped<F> {
    fn run(&mut self, batch: &[Config], purpose: Purpose, timing: &Timing) -> Result<Vec<Outcome>> {
        let mut outcomes = { SOUND }.run(batch, purpose, timing)?;
        for outcome in &mut outcomes {
            if let Outcome::Measured(measurement) = outcome {
                measurement.seconds = self.0(measurement.seconds, timing.repeat, self.1);
            }
        }
        self.1 += 1;
        Ok(outcomes)
    }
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
fn auto_finds_the_bottom_in_half_the_trials() {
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

#[test]
fn a_search_says_why_it_ended() {
    let ending = |limits| search(StrategyKind::Grid, SOUND, limits, &[]).0.ending;
    assert_eq!(ending(UNLIMITED), Ending::Exhausted);
    assert_eq!(ending(Limits { trials: 9, ..UNLIMITED }), Ending::Trials);
    assert_eq!(ending(Limits { patience: 5, ..UNLIMITED }), Ending::Patience);
    assert_eq!(ending(Limits { budget: Duration::ZERO, ..UNLIMITED }), Ending::Budget);
}

#[test]
fn an_interrupted_search_keeps_its_best_and_resumes() {
    let (first, earlier) = run(Setup { interrupt_after: 20, ..GRID }, &mut { SOUND });
    assert_eq!((first.ending, first.trials, point(&first.config)), (Ending::Interrupted, 21, [1, 4]));
    let (second, later) = run(Setup { earlier: &earlier, ..GRID }, &mut { SOUND });
    assert_eq!((point(&second.config), later.len()), ([9, 4], 1 + VALID - 21));
}

#[test]
fn the_incumbent_stays_unless_clearly_beaten_or_wrong() {
    let winner = |runner: &mut dyn Runner<Config>| {
        let (verdict, _) = run(Setup { incumbent: Some([8, 4]), ..GRID }, runner);
        (point(&verdict.config), verdict.kept_incumbent)
    };
    assert_eq!(winner(&mut { SOUND }), ([9, 4], false));
    assert_eq!(winner(&mut Warped(|seconds: f64, _, _| seconds.powf(0.1), 0)), ([8, 4], true));
    assert_eq!(winner(&mut Bowl { fails: |point, _| point == [9, 4], ..SOUND }), ([8, 4], true));
    assert_eq!(winner(&mut Bowl { fails: |[x, _], _| x == 8 || x == 9, ..SOUND }), ([10, 4], false));
}

#[test]
fn droplet_starts_from_the_incumbent() {
    let (verdict, trials) = run(Setup { kind: StrategyKind::Droplet, incumbent: Some([7, 5]), ..GRID }, &mut { SOUND });
    assert_eq!([1, 2].map(|at| point(&trials[at].config)), [[7, 5], [6, 5]]);
    assert_eq!((point(&verdict.config), verdict.ending), ([9, 4], Ending::Exhausted));
}

#[test]
fn neither_a_slowing_machine_nor_lucky_trials_decide_the_winner() {
    let slowing = |seconds: f64, _, batch| seconds * if batch > 12 { 2.5 } else { 1.0 };
    assert_eq!(point(&run(GRID, &mut Warped(slowing, 0)).0.config), [9, 4]);
    // With few rounds, six others look a little better than the best.
    let lucky = |seconds: f64, rounds, _| if rounds == 1 && (1.1..1.45).contains(&seconds) { 0.95 } else { seconds };
    assert_eq!(point(&run(GRID, &mut Warped(lucky, 0)).0.config), [9, 4]);
}

#[test]
fn a_baseline_that_was_first_timed_on_a_busy_machine_is_timed_again_beside_the_winner() {
    let busy_at_first = |seconds: f64, _, batch| seconds * if batch == 0 { 17.0 } else { 1.0 };
    assert_eq!(run(GRID, &mut Warped(busy_at_first, 0)).0.baseline_seconds, Some(9.0));
}

/// With warm caches, the points with `y` = 4 nearly tie. From memory, a lower `x` is much faster down to 6.
struct Streaming;

impl Runner<Config> for Streaming {
    fn run(&mut self, batch: &[Config], purpose: Purpose, _: &Timing) -> Result<Vec<Outcome>> {
        let seconds = |config: &Config| match ((!config.is_empty()).then(|| point(config)), purpose) {
            (None, _) => 9.0,
            (Some([x, _]), Purpose::TieBreak) => 2.0 + x as f64,
            (Some([x, y]), _) => 1.0 + 0.012 * (x - 9).abs() as f64 + 0.3 * (y - 4).abs() as f64,
        };
        Ok(batch.iter().map(|config| Outcome::Measured(Measurement::of(&[seconds(config)]))).collect())
    }

    fn breaks_ties(&self) -> bool {
        true
    }
}

#[test]
fn of_those_that_tie_with_warm_caches_the_fastest_from_memory_wins() {
    for incumbent in [None, Some([9, 4])] {
        let (verdict, _) = run(Setup { incumbent, ..GRID }, &mut Streaming);
        assert_eq!((point(&verdict.config), verdict.seconds), ([6, 4], 1.036));
    }
}

/// Its samples spread widely in the first so many finals.
struct Busy {
    noisy_finals: usize,
    finals: usize,
}

impl Runner<Config> for Busy {
    fn run(&mut self, batch: &[Config], purpose: Purpose, timing: &Timing) -> Result<Vec<Outcome>> {
        self.finals += usize::from(purpose == Purpose::Final);
        let mut outcomes = { SOUND }.run(batch, purpose, timing)?;
        for outcome in outcomes.iter_mut().filter(|_| (1..=self.noisy_finals).contains(&self.finals)) {
            *outcome = Outcome::Measured(Measurement { seconds: 5.0, samples: 1, spread: 0.5 });
        }
        Ok(outcomes)
    }
}

#[test]
fn a_noisy_final_is_timed_again_and_noise_that_lasts_is_reported() {
    for (noisy_finals, expected) in [(0, (1, false, 1.0)), (1, (2, false, 1.0)), (9, (2, true, 5.0))] {
        let mut machine = Busy { noisy_finals, finals: 0 };
        let (verdict, _) = run(GRID, &mut machine);
        assert_eq!((machine.finals, verdict.noise > 0.15, verdict.seconds), expected);
    }
}

/// Four machines of very different paces, which return batches in the reverse of their order.
#[derive(Default)]
struct Machines {
    out: Vec<Returned>,
    batches: usize,
    most_out: usize,
    /// Whether every batch returns twice.
    echoes: bool,
}

impl Runner<Config> for Machines {
    fn run(&mut self, batch: &[Config], purpose: Purpose, timing: &Timing) -> Result<Vec<Outcome>> {
        self.batches += 1;
        let pace = [1.0, 5.0, 0.2, 2.0][self.batches % 4];
        Warped(|seconds, _, _| seconds * pace, 0).run(batch, purpose, timing)
    }

    fn queue(&mut self) -> Option<&mut dyn Queue<Config>> {
        Some(self)
    }
}

impl Queue<Config> for Machines {
    fn serve(&mut self, _: &str, _: bool) {}

    fn vacancies(&self) -> usize {
        4usize.saturating_sub(self.out.len())
    }

    fn idle(&self) -> usize {
        self.vacancies()
    }

    fn submit(&mut self, lineup: Lineup, batch: &[Config], _: Purpose, timing: &Timing) -> Result<()> {
        let outcomes = self.run(batch, Purpose::Trial, timing)?;
        self.out.push(Returned { lineup, outcomes, machine: (self.batches % 4).to_string() });
        self.most_out = self.most_out.max(self.out.len());
        Ok(())
    }

    fn collect(&mut self, waits: bool) -> Result<Vec<Returned>> {
        Ok(self.out.pop_if(|_| waits).map_or(Vec::new(), |batch| vec![batch; 1 + usize::from(self.echoes)]))
    }

    fn confirm(&mut self) {}

    fn yielded(&self) -> Duration {
        Duration::ZERO
    }
}

#[test]
fn several_machines_are_kept_busy_and_their_paces_never_mixed() {
    for (kind, echoes) in [(StrategyKind::Random, false), (StrategyKind::Random, true), (StrategyKind::Auto, false)] {
        let mut machines = Machines { echoes, ..Machines::default() };
        let (verdict, trials) = run(Setup { kind, ..GRID }, &mut machines);
        assert_eq!((point(&verdict.config), verdict.trials, trials.len()), ([9, 4], VALID, VALID + 1));
        assert!(machines.most_out >= 4);
        let speed_up = verdict.baseline_seconds.unwrap() / verdict.seconds;
        assert!((8.99..9.01).contains(&speed_up), "{speed_up}");
        // The baseline came first, and set the scale.
        for Trial { config, outcome } in trials.iter().filter(|trial| trial.outcome.seconds().is_some()) {
            let truth =
                { SOUND }.run(std::slice::from_ref(config), Purpose::Trial, &TIMING).unwrap()[0].seconds().unwrap();
            let ratio = outcome.seconds().unwrap() / (5.0 * truth);
            assert!((0.999..1.001).contains(&ratio), "{config:?}: {ratio}");
        }
    }
}

#[test]
fn limits_count_the_trials_that_are_still_out_and_droplet_waits_for_its_own() {
    let limits = Limits { trials: 31, ..UNLIMITED };
    assert_eq!(run(Setup { limits, ..GRID }, &mut Machines::default()).0.trials, 31);
    let setup = Setup { kind: StrategyKind::Droplet, incumbent: Some([2, 9]), ..GRID };
    assert_eq!(point(&run(setup, &mut Machines::default()).0.config), [9, 4]);
}
