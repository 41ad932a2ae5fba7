//! The one place that decides whether a build measures, reuses or falls back.

use tune_core::{Error, Result};
use tune_driver::{Pin, Plan, Records, Tuner};
use tune_syntax::suggestion;

use crate::cargo::{Cargo, NESTED};

/// The values of `AUTOTUNE`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    Auto,
    Tune,
    Cached,
    Frozen,
    Off,
}

const MODES: [(&str, Mode); 5] = [
    ("auto", Mode::Auto),
    ("tune", Mode::Tune),
    ("cached", Mode::Cached),
    ("frozen", Mode::Frozen),
    ("off", Mode::Off),
];

#[derive(Debug)]
pub struct BuildPolicy {
    pub mode: Mode,
    /// Whether the build may measure what has no record.
    pub measures: bool,
    pub reads_log: bool,
    /// False under `off`, and in a dev build under `frozen`, which only checks the records.
    pub bakes: bool,
}

impl BuildPolicy {
    pub fn decide(cargo: &Cargo) -> Result<Self> {
        let typed = cargo.variable("AUTOTUNE").unwrap_or_else(|| "auto".into());
        let typed = tune_base::mode_under_checkers(&typed).to_owned();
        let Some(&(_, asked)) = MODES.iter().find(|(name, _)| name.eq_ignore_ascii_case(&typed)) else {
            return Err(Error::new(format!(
                "`AUTOTUNE` cannot be `{typed}`; {}",
                suggestion(&typed, &MODES.map(|mode| mode.0))
            )));
        };
        // The build that records are about to be measured with cannot demand them.
        let is_nested = cargo.variable(Pin::VARIABLE).is_some() || std::env::var_os(NESTED).is_some();
        let asked = if is_nested && asked == Mode::Frozen { Mode::Cached } else { asked };
        let bakes = (cargo.is_optimised && asked != Mode::Off) || asked == Mode::Tune;
        let mode = if bakes || asked == Mode::Frozen { asked } else { Mode::Off };
        let is_fetched = cargo.is_fetched();
        let measures = !is_nested
            && match mode {
                Mode::Tune => true,
                Mode::Auto => !(is_fetched || is_unattended(cargo)),
                _ => false,
            };
        Ok(Self { mode, measures, bakes, reads_log: mode != Mode::Frozen && mode != Mode::Off })
    }
}

/// Whether this build is in CI, on docs.rs, or under clippy.
fn is_unattended(cargo: &Cargo) -> bool {
    let is_set =
        |name: &str| cargo.variable(name).is_some_and(|value| !["0", "false"].contains(&value.to_lowercase().as_str()));
    // Clippy's runs have an `OUT_DIR` of their own, so there is nothing to watch.
    is_set("CI") | is_set("DOCS_RS") || std::env::var_os("CLIPPY_ARGS").is_some()
}

/// Under `frozen`, lists every case that lacks a record. One that can only run as written needs none.
pub fn demand_records(plan: &Plan, records: &Records, tuner: &Tuner<'_>) -> Result<()> {
    tuner.lift(
        plan.kernels.iter().filter(|kernel| kernel.jobs().any(|job| !records.lacking(job, &plan.target).is_empty())),
    )?;
    let mut lines = Vec::new();
    for job in plan.kernels.iter().flat_map(|kernel| kernel.jobs()) {
        lines.extend(records.lacking(job, &plan.target).into_iter().map(|machine| {
            let (place, name) = (job.mention(), &job.kernel.name);
            format!(
                "{place}: `AUTOTUNE=frozen`, but autotune.json has no current record for {machine}; \
                 run `cargo tune {name}` there and commit the file"
            )
        }));
    }
    if lines.is_empty() { Ok(()) } else { Err(Error::new(lines.join("\n"))) }
}
