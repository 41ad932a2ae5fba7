//! The division of one budget, among made-up searches that keep their own clock.

use std::time::Duration;

use tune_core::{Ending, Searches, Totals, Turn, share_budget};

const BATCH: usize = 4;
const TRIALS_PER_RACE: u32 = 5;

#[derive(Clone, Copy)]
struct Case {
    weight: f64,
    /// Its time falls from `floor * (1 + room)` towards `floor`.
    floor: f64,
    room: f64,
    trial_millis: u64,
    size: usize,
    trials: usize,
    ending: Option<Ending>,
}

const PLAIN: Case =
    Case { weight: 1.0, floor: 1.0, room: 1.0, trial_millis: 100, size: usize::MAX, trials: 0, ending: None };

impl Case {
    fn seconds(&self) -> f64 {
        self.floor * (1.0 + self.room * 10.0 / (10.0 + self.trials as f64))
    }
}

#[derive(Default)]
struct Package {
    cases: Vec<Case>,
    spent: Duration,
    turns: Vec<usize>,
    interrupt_after: Option<usize>,
}

impl Searches for Package {
    type Error = ();

    fn weights(&self) -> Vec<f64> {
        self.cases.iter().map(|case| case.weight).collect()
    }

    fn turn(&mut self, search: usize, until: usize) -> Result<Turn, ()> {
        let case = &mut self.cases[search];
        assert_eq!(case.ending, None);
        let (count, time_per_trial) =
            (BATCH.min(until.min(case.size).saturating_sub(case.trials)), Duration::from_millis(case.trial_millis));
        case.trials += count;
        self.spent += time_per_trial * count as u32;
        self.turns.push(search);
        let ending = (case.trials == case.size).then_some(Ending::Exhausted);
        Ok(Turn {
            spent: time_per_trial * count as u32,
            trials: case.trials,
            time_per_trial,
            best_seconds: case.seconds(),
            ties: if case.room == 0.0 { case.trials } else { 1 },
            ending,
        })
    }

    fn conclude(&mut self, search: usize, ending: Ending) -> Result<Duration, ()> {
        assert_eq!(self.cases[search].ending.replace(ending), None);
        let spent = Duration::from_millis(self.cases[search].trial_millis) * TRIALS_PER_RACE;
        self.spent += spent;
        Ok(spent)
    }

    fn is_interrupted(&self) -> bool {
        self.interrupt_after.is_some_and(|turns| self.turns.len() >= turns)
    }
}

fn share(cases: &[Case], totals: Totals) -> Package {
    let mut package = Package { cases: cases.to_vec(), ..Package::default() };
    share_budget(&mut package, totals).unwrap();
    package
}

fn trials(total: usize) -> Totals {
    Totals { trials: Some(total), budget: None }
}

fn seconds(total: f64) -> Totals {
    Totals { budget: Some(Duration::from_secs_f64(total)), trials: None }
}

#[test]
fn trials_go_where_they_save_the_most() {
    let favoured = [Case { weight: 20.0, ..PLAIN }, Case { floor: 20.0, ..PLAIN }];
    for (case, other) in favoured.map(|case| (case, PLAIN)).into_iter().chain([(PLAIN, Case { room: 0.0, ..PLAIN })]) {
        let package = share(&[other, case], trials(200));
        assert_eq!((&package.turns[..2], package.cases[0].trials + package.cases[1].trials), (&[0, 1][..], 200));
        assert!(package.cases[1].trials >= 150, "{}", package.cases[1].trials);
    }
    let package = share(&[PLAIN, Case { trial_millis: 2000, ..PLAIN }], seconds(100.0));
    assert!(package.cases[0].trials > 4 * package.cases[1].trials);
}

#[test]
fn ten_unlike_cases_beat_an_even_split_within_the_same_time() {
    let unlike = |number: usize| Case {
        weight: [1.0, 10.0, 1.0][number % 3],
        floor: [0.01, 1.0, 0.1, 3.0][number % 4],
        room: [1.0, 0.05, 0.4, 2.0, 0.2][number % 5],
        trial_millis: [60, 150][number % 2],
        ..PLAIN
    };
    let cases: Vec<_> = (0..10).map(unlike).collect();
    let excess = |cases: &[Case]| cases.iter().map(|it| it.weight * (it.seconds() - it.floor)).sum::<f64>();
    let even: Vec<_> = cases.iter().map(|it| Case { trials: 4000 / it.trial_millis as usize - 5, ..*it }).collect();
    let package = share(&cases, seconds(40.0));
    assert!((37.0..=40.0).contains(&package.spent.as_secs_f64()), "{:?}", package.spent);
    assert!(excess(&package.cases) < 0.7 * excess(&even), "{} {}", excess(&package.cases), excess(&even));
    assert!(package.cases.iter().all(|case| case.trials >= BATCH && case.ending == Some(Ending::Budget)));
}

#[test]
fn what_a_finished_case_leaves_goes_to_the_others() {
    let package = share(&[Case { size: 6, weight: 100.0, ..PLAIN }, PLAIN], trials(50));
    let ends: Vec<_> = package.cases.iter().map(|case| (case.trials, case.ending.unwrap())).collect();
    assert_eq!(ends, [(6, Ending::Exhausted), (44, Ending::Trials)]);
}

#[test]
fn tiny_totals_and_earlier_trials_are_respected() {
    let counts = |cases: &[Case], totals| share(cases, totals).cases.iter().map(|it| it.trials).collect::<Vec<_>>();
    assert_eq!(counts(&[PLAIN; 3], trials(0)), [0, 0, 0]);
    assert_eq!(counts(&[PLAIN; 3], trials(4)), [2, 1, 1]);
    assert_eq!(counts(&[PLAIN; 3], seconds(0.0)), [BATCH; 3]);
    assert_eq!(counts(&[Case { trials: 30, ..PLAIN }, PLAIN], trials(40)), [30, 10]);
}

#[test]
fn without_totals_cases_run_one_after_another() {
    assert_eq!(share(&[Case { size: 9, ..PLAIN }; 2], Totals::default()).turns, [0, 0, 0, 1, 1, 1]);
}

#[test]
fn an_interrupt_concludes_all_that_have_begun_and_begins_no_other() {
    let mut package = Package { cases: vec![PLAIN; 3], interrupt_after: Some(2), ..Package::default() };
    share_budget(&mut package, trials(100)).unwrap();
    let endings: Vec<_> = package.cases.iter().map(|case| case.ending).collect();
    assert_eq!(endings, [Some(Ending::Interrupted), Some(Ending::Interrupted), None]);
}
