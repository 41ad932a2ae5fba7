//! Tells the kinds of JSON file apart, and reads trials as JSON Lines.

use tune_core::{Error, LogLine, LoggedTrial, Result};

use super::kernel_tuner;
use super::recording::Recordings;
use super::results_file::ResultsFile;

pub fn read(text: &str, place: &str) -> Result<Recordings> {
    let text = &with_quoted_words(text);
    if text.contains("\"tune_params_keys\"") {
        return kernel_tuner::read(text).map_err(|error| error.at(place));
    }
    match serde_json::Deserializer::from_str(text).into_iter::<ResultsFile<'_>>().next() {
        Some(Ok(file)) if file.has_results() => file.read().map_err(|error| error.at(place)),
        Some(Err(cause)) => {
            Err(Error::new(format!("its JSON is damaged: {cause}; mend it, or save it again")).at(place))
        }
        _ => trials(text, place),
    }
}

/// Python writes `NaN` and `Infinity` without quotes, which JSON does not allow.
fn with_quoted_words(text: &str) -> String {
    let (mut quoted, mut copied) = (String::with_capacity(text.len()), 0);
    let (mut is_in_string, mut is_escaped) = (false, false);
    for (at, letter) in text.char_indices() {
        if is_in_string || letter == '"' {
            is_in_string ^= letter == '"' && !is_escaped;
            is_escaped = letter == '\\' && !is_escaped;
        } else if at >= copied
            && let Some(word) = ["NaN", "Infinity", "-Infinity"].into_iter().find(|word| text[at..].starts_with(word))
        {
            quoted.extend([&text[copied..at], "\"", word, "\""]);
            copied = at + word.len();
        }
    }
    quoted + &text[copied..]
}

fn trials(text: &str, place: &str) -> Result<Recordings> {
    let mut recordings = Recordings::default();
    for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()) {
        let mut add = || {
            let LogLine { kernel, entry: LoggedTrial { key, trial, .. }, .. } =
                serde_json::from_str(line).map_err(|cause| {
                    Error::new(format!(
                        "this is no trial ({cause}); give what `export` writes, or a file of Kernel Tuner, KTT or T4"
                    ))
                })?;
            let settings = trial.config.iter().map(|(knob, value)| (knob.as_str(), value.to_string()));
            let time = trial.outcome.seconds().filter(|seconds| *seconds > 0.0).map(|seconds| 1e3 * seconds);
            recordings.add(vec![kernel, key.case, key.target, key.machine, key.fingerprint], settings, time)
        };
        add().map_err(|error| error.at(format!("{place}:{number}")))?;
    }
    Ok(recordings)
}
