//! Reads the cache files of Kernel Tuner.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use tune_core::{Error, Result};

use super::recording::{Recordings, is_no_time, spelling};

/// Old releases of Kernel Tuner give this as the time of a failure.
const FAILED_TIME: f64 = 1e20;

#[derive(Deserialize)]
struct Cache<'a> {
    tune_params_keys: Vec<String>,
    #[serde(borrow)]
    cache: BTreeMap<String, &'a RawValue>,
}

pub fn read(text: &str) -> Result<Recordings> {
    // A run that was cut off leaves the last two braces out.
    let closed;
    let parsed = match serde_json::from_str::<Cache<'_>>(text) {
        Err(cause) if cause.is_eof() => {
            closed = format!("{}}}}}", text.trim_end().trim_end_matches(','));
            serde_json::from_str(&closed).map_err(|_| cause)
        }
        parsed => parsed,
    };
    let Cache { tune_params_keys: knobs, cache } =
        parsed.map_err(|cause| Error::new(format!("this cache file is damaged: {cause}; mend or drop that entry")))?;

    let mut recordings = Recordings::default();
    for (key, entry) in cache {
        let entry: Value = serde_json::from_str(entry.get()).map_err(Error::new)?;
        let lacks = |what: &str| Error::new(format!("the entry `{key}` has no {what}; mend or drop it"));
        let time = match &entry["time"] {
            _ if entry.get("__error__").is_some_and(|error| !error.is_null()) => None,
            Value::Number(time) => {
                Some(time.as_f64().filter(|time| *time > 0.0).ok_or_else(|| lacks("positive `time`"))?)
            }
            Value::String(word) if is_no_time(word) => None,
            // A failure's name stands in place of the objective, which need not be the time.
            _ if is_failure(&entry) => None,
            _ => return Err(lacks("`time` in milliseconds")),
        };
        let setting = |knob: &String| entry.get(knob).map(spelling).ok_or_else(|| lacks(&format!("`{knob}`")));
        let texts = knobs.iter().map(setting).collect::<Result<Vec<_>>>()?;
        recordings.add(
            Vec::new(),
            knobs.iter().map(String::as_str).zip(texts),
            time.filter(|time| *time < FAILED_TIME),
        )?;
    }
    Ok(recordings)
}

fn is_failure(entry: &Value) -> bool {
    let mut words = entry.as_object().into_iter().flatten().filter_map(|(_, value)| value.as_str());
    words.any(|word| word.ends_with("FailedConfig") || ["InvalidConfig", "ErrorConfig"].contains(&word))
}
