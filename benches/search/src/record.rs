//! Times every schedule of a slice through a loop kernel's space, and prints it as a landscape.

use std::collections::BTreeSet;
use std::time::Duration;

use tune_core::{Builder, Config, Purpose, Space, Timing, Value};

use crate::search_setup::SearchSetup;

const BUILT_TOGETHER: usize = 128;
const TIMED_TOGETHER: usize = 12;
const PASSES: usize = 8;
const TIMING: Timing =
    Timing { repeat: 1, min_time: Duration::from_micros(500), cooldown: Duration::ZERO, allowance: Duration::MAX };

/// Each of `axes` is `knob=value,value,…`. The other knobs stay as the machine model sets them.
pub fn record(search_setup: &SearchSetup, axes: &[String]) {
    let space = search_setup.space();
    let mut configs = slice(&space, space.best_guess(), axes);
    eprintln!("{} schedules", configs.len());
    fastrand::Rng::with_seed(0).shuffle(&mut configs);

    let passes: Vec<Vec<Option<f64>>> = search_setup.with_tools(|builder, runner| {
        let build = |configs: &[Config]| builder.build(configs, Purpose::Trial).expect("a working rustc");
        let built = configs.chunks(BUILT_TOGETHER).flat_map(build);
        let artifacts: Vec<_> = built.map(|it| it.expect("every schedule builds")).collect();
        let mut time = |batch: &[_]| runner.run(batch, Purpose::Trial, &TIMING).expect("a measuring process");
        let mut pass = || artifacts.chunks(TIMED_TOGETHER).flat_map(&mut time).map(|it| it.seconds()).collect();
        (0..PASSES).map(|_| pass()).collect()
    });

    let names: Vec<_> = space.knobs().iter().map(|knob| knob.name.as_str()).collect();
    println!("{},time_ms", names.join(","));
    let mut excesses = Vec::new();
    for (row, config) in configs.iter().enumerate() {
        let cells: Vec<_> = space.knobs().iter().map(|knob| knob.value_in(config).to_string()).collect();
        let times: Option<Vec<f64>> = passes.iter().map(|pass| pass[row]).collect();
        // Noise only adds time.
        let fastest = times.as_ref().and_then(|times| times.iter().copied().reduce(f64::min));
        excesses.extend(times.iter().flatten().filter_map(|time| Some(time / fastest? - 1.0)));
        println!("{},{}", cells.join(","), fastest.map(|seconds| format!("{:.6}", 1e3 * seconds)).unwrap_or_default());
    }
    excesses.sort_by(f64::total_cmp);
    eprintln!("a pass is {:.1}% above the fastest in the median", 100.0 * excesses[excesses.len() / 2]);
}

fn slice(space: &dyn Space, centre: Config, axes: &[String]) -> Vec<Config> {
    let mut configs = vec![centre];
    for axis in axes {
        let (knob, values) = axis.split_once('=').expect("an axis is `knob=value,value`");
        let value = |text: &str| serde_json::from_str(text).unwrap_or_else(|_| Value::Word(text.into()));
        let set = |config: &Config, text| config.clone().into_iter().chain([(knob.to_owned(), value(text))]).collect();
        configs = configs.iter().flat_map(|config| values.split(',').map(move |text| set(config, text))).collect();
    }
    configs.iter().filter_map(|config| space.canonical(config)).collect::<BTreeSet<_>>().into_iter().collect()
}
