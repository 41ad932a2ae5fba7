//! Reads results in the T4 format that several tuners share, and in KTT's own.
//!
//! Scores are ratios of the times in one file, so their unit does not matter.

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use tune_core::{Error, Result};

use super::recording::{Recordings, is_no_time, spelling};

#[derive(Deserialize)]
pub struct ResultsFile<'a> {
    #[serde(borrow, rename = "results")]
    t4: Option<Vec<&'a RawValue>>,
    #[serde(borrow, rename = "Results")]
    ktt: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize)]
struct T4Result {
    configuration: Map<String, Value>,
    invalidity: String,
    correctness: Option<f64>,
    #[serde(default)]
    measurements: Vec<Named>,
    #[serde(default)]
    times: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct KttResult {
    kernel_name: String,
    status: String,
    configuration: Vec<Named>,
    #[serde(default)]
    total_duration: Value,
}

#[derive(Deserialize)]
struct Named {
    #[serde(alias = "Name")]
    name: String,
    #[serde(alias = "Value")]
    value: Value,
}

impl ResultsFile<'_> {
    pub fn has_results(&self) -> bool {
        self.t4.is_some() || self.ktt.is_some()
    }

    pub fn read(self) -> Result<Recordings> {
        let add = if self.t4.is_some() { add_t4 } else { add_ktt };
        let mut recordings = Recordings::default();
        for (number, result) in (1..).zip(self.t4.or(self.ktt).unwrap_or_default()) {
            add(&mut recordings, result.get()).map_err(|cause| Error::new(format!("result {number}: {cause}")))?;
        }
        Ok(recordings)
    }
}

fn damaged(cause: serde_json::Error) -> Error {
    Error::new(format!("it is damaged ({cause}); mend or drop it"))
}

fn add_t4(recordings: &mut Recordings, text: &str) -> Result<()> {
    let T4Result { configuration, invalidity, correctness, measurements, times } =
        serde_json::from_str(text).map_err(damaged)?;
    let runs = times["runtimes"].as_array().map_or(&[][..], Vec::as_slice);
    let time = match measurements.iter().find(|measurement| measurement.name == "time") {
        _ if invalidity != "correct" || correctness == Some(0.0) => None,
        Some(measurement) => time(&measurement.value)?,
        None if runs.is_empty() => {
            return Err(Error::new("it has no measurement `time` and no `runtimes`; only times can be replayed"));
        }
        None => runs.iter().map(time).sum::<Result<Option<f64>>>()?.map(|total| total / runs.len() as f64),
    };
    recordings.add(Vec::new(), configuration.iter().map(|(knob, value)| (knob.as_str(), spelling(value))), time)
}

fn add_ktt(recordings: &mut Recordings, text: &str) -> Result<()> {
    let KttResult { kernel_name, status, configuration, total_duration } =
        serde_json::from_str(text).map_err(damaged)?;
    let time = if status == "Ok" { time(&total_duration)? } else { None };
    recordings.add(vec![kernel_name], configuration.iter().map(|it| (it.name.as_str(), spelling(&it.value))), time)
}

fn time(value: &Value) -> Result<Option<f64>> {
    match value.as_f64() {
        Some(time) if time > 0.0 => Ok(Some(time)),
        _ if value.as_str().is_some_and(is_no_time) => Ok(None),
        _ => Err(Error::new(format!("its time is `{value}`; give a positive number, or mark it as a failure"))),
    }
}
