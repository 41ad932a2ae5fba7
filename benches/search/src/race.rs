//! Times schedules of one case against each other, apart from any search that chose them.

use std::time::Duration;

use tune_core::{Builder, Config, Purpose, Runner, Timing};

use crate::rig::Rig;

const ROUNDS: usize = 60;
const TIMING: Timing =
    Timing { repeat: 1, min_time: Duration::from_millis(2), cooldown: Duration::ZERO, allowance: Duration::MAX };

/// Each of `configs` is a JSON object. Prints a list of their seconds: the mean of the fastest fifth of the rounds.
pub fn race(rig: &Rig, configs: &[String]) {
    let configs: Vec<Config> = configs.iter().map(|it| serde_json::from_str(it).expect("a configuration")).collect();
    let rounds: Vec<_> = rig.with_tools(|builder, runner| {
        let built = builder.build(&configs, Purpose::Trial).expect("a working rustc");
        let batch: Vec<_> = built.into_iter().map(|it| it.expect("a winner builds")).collect();
        (0..ROUNDS).map(|_| runner.run(&batch, Purpose::Trial, &TIMING).expect("a measuring process")).collect()
    });
    let seconds = |at: usize| {
        let mut times: Vec<_> = rounds.iter().map(|round| round[at].seconds().expect("a winner runs")).collect();
        times.sort_by(f64::total_cmp);
        times[..ROUNDS / 5].iter().sum::<f64>() / (ROUNDS / 5) as f64
    };
    println!("{:?}", (0..configs.len()).map(seconds).collect::<Vec<_>>());
}
