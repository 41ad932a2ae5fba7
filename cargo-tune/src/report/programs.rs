//! What the page says of the programs that were recorded or confirmed.

use serde::Serialize;
use tune_core::{Recording, Recordings};

use crate::units::{self, or_unknown};

#[derive(Serialize)]
pub struct ProgramView {
    package: String,
    command: String,
    /// The times of the whole run as written and tuned, and their ratio. `None` before `cargo tune confirm`.
    whole: Option<[String; 3]>,
    /// The largest share first.
    kernels: Vec<ShareView>,
}

#[derive(Serialize)]
struct ShareView {
    name: String,
    calls: u64,
    share: String,
    percent: f64,
    cases: String,
}

pub fn of(package: &str, recordings: &Recordings) -> Vec<ProgramView> {
    let view = |(command, Recording { confirmed, kernels, .. }): (&String, &Recording)| {
        let mut kernels = Vec::from_iter(kernels.iter().map(|(name, kernel)| ShareView {
            name: name.clone(),
            calls: kernel.calls,
            share: units::percent(kernel.share),
            percent: 100.0 * kernel.share.clamp(0.0, 1.0),
            cases: or_unknown(Some(kernel.cases.len()).filter(|&count| count > 0), |count| count.to_string()),
        }));
        kernels.sort_by(|a, b| b.percent.total_cmp(&a.percent));
        let whole = confirmed
            .map(|it| [units::time(it.baseline_seconds), units::time(it.seconds), units::speed_up(it.speed_up())]);
        ProgramView { package: package.to_owned(), command: command.clone(), whole, kernels }
    };
    recordings.iter().map(view).collect()
}
