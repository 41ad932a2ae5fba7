//! Which knobs mattered: how much of the variance of log time each explains on its own.

use std::collections::BTreeMap;

use tune_core::{Config, Value};

/// A knob with more numbers than this is judged on runs of neighbours, since one trial of each would explain all.
const MAX_GROUPS: usize = 8;

/// A count of trials, and the sum of their log times.
#[derive(Clone, Copy, Default)]
struct Group {
    count: f64,
    sum: f64,
}

impl Group {
    fn plus(self, other: Self) -> Self {
        Self { count: self.count + other.count, sum: self.sum + other.sum }
    }

    fn mean(self) -> f64 {
        self.sum / self.count
    }
}

#[derive(Default)]
pub struct KnobEffects {
    all: Group,
    sum_of_squares: f64,
    by_knob: BTreeMap<String, BTreeMap<Value, Group>>,
}

pub struct Importance {
    pub knob: String,
    /// The share of the variance that the knob explains, from 0 to 1, less what as many groups would explain by chance.
    pub share: f64,
    /// The value whose trials were the fastest in geometric mean.
    pub best: String,
}

impl KnobEffects {
    pub fn add(&mut self, config: &Config, seconds: f64) {
        let trial = Group { count: 1.0, sum: seconds.ln() };
        (self.all, self.sum_of_squares) = (self.all.plus(trial), self.sum_of_squares + trial.sum.powi(2));
        for (name, value) in config {
            let group = self.by_knob.entry(name.clone()).or_default().entry(value.clone()).or_default();
            *group = group.plus(trial);
        }
    }

    /// The knobs that were varied, the weightiest first.
    pub fn ranked(&self) -> Vec<Importance> {
        let total = self.sum_of_squares - self.all.sum * self.all.mean();
        let importance = |(knob, values): (&String, &BTreeMap<Value, Group>)| {
            let groups = self.groups(values);
            let (count, freedom) = (groups.len() as f64, self.all.count - groups.len() as f64);
            let between: f64 = groups.iter().map(|(_, it)| it.count * (it.mean() - self.all.mean()).powi(2)).sum();
            let share = ((between - (count - 1.0) * (total - between) / freedom) / total).clamp(0.0, 1.0);
            let (best, _) = groups.into_iter().min_by(|a, b| a.1.mean().total_cmp(&b.1.mean()))?;
            (count > 1.0 && freedom > 0.0 && total > 1e-9).then(|| Importance { knob: knob.clone(), share, best })
        };
        let mut ranked: Vec<_> = self.by_knob.iter().filter_map(importance).collect();
        ranked.sort_by(|a, b| b.share.total_cmp(&a.share));
        ranked
    }

    fn groups(&self, values: &BTreeMap<Value, Group>) -> Vec<(String, Group)> {
        let values: Vec<_> = values.iter().collect();
        let are_numbers = values.iter().all(|(value, _)| matches!(value, Value::Number(_)));
        let joined = |run: &[(&Value, &Group)]| {
            let name =
                if let [(first, _), .., (last, _)] = run { format!("{first} to {last}") } else { run[0].0.to_string() };
            (name, run.iter().fold(Group::default(), |sum, (_, group)| sum.plus(**group)))
        };
        let mut groups: Vec<_> =
            values.chunks(if are_numbers { values.len().div_ceil(MAX_GROUPS) } else { 1 }).map(joined).collect();
        // A loop kernel's configurations leave out a knob at its first value.
        let rest = groups.iter().fold(self.all, |rest, (_, it)| rest.plus(Group { count: -it.count, sum: -it.sum }));
        if rest.count > 0.0 {
            groups.push(("default".to_owned(), rest));
        }
        groups
    }
}

#[test]
fn the_knob_that_decides_the_time_ranks_first_and_one_that_is_new_in_every_trial_does_not() {
    let mut effects = KnobEffects::default();
    for trial in 0..240 {
        let mut config = Config::from([("seed".into(), Value::Number(trial)), ("isa".into(), Value::Word("x".into()))]);
        config.extend((trial % 2 == 0).then(|| ("pack".into(), Value::Flag(true))));
        config.insert("tile".into(), Value::Number(trial % 3));
        effects.add(&config, [4.0, 1.0][trial as usize % 2] * [1.2, 1.0, 1.5][trial as usize % 3]);
    }
    let ranked = effects.ranked();
    let found: Vec<_> = ranked.iter().map(|it| (it.knob.as_str(), (it.share * 100.0).round())).collect();
    assert_eq!(found, [("pack", 95.0), ("tile", 5.0), ("seed", 0.0)]);
    assert_eq!([&ranked[0].best, &ranked[1].best], ["default", "1"]);
}
