//! What the command prints. As in Cargo, results go to standard output and all else to standard error.

use std::fmt::Display;
use std::io::Write;
use std::path::Path;

use cargo_config2::{Color, TermConfig};
use clap::ColorChoice;
use console::{Style, Term};
use indicatif::{MultiProgress, ProgressDrawTarget};
use serde_json::{Value, json};
use tune_core::printable;

use crate::flags::OutputFlags;

#[derive(Clone)]
pub struct Shell {
    pub is_json: bool,
    pub is_quiet: bool,
    /// Hidden unless standard error is a terminal.
    pub bars: MultiProgress,
}

impl Shell {
    pub fn new(flags: &OutputFlags, config: Option<&TermConfig>) -> Self {
        let colours = match (flags.color, config.and_then(|term| term.color)) {
            (Some(ColorChoice::Always), _) | (None, Some(Color::Always)) => Some(true),
            (Some(ColorChoice::Never), _) | (None, Some(Color::Never)) => Some(false),
            _ => None,
        };
        if let Some(enabled) = colours {
            console::set_colors_enabled(enabled);
            console::set_colors_enabled_stderr(enabled);
        }
        let is_quiet = flags.quiet || config.is_some_and(|term| term.quiet == Some(true));
        let wants_bars = config.is_none_or(|term| term.progress.when != Some(cargo_config2::When::Never));
        let is_live = !is_quiet && wants_bars && Term::stderr().is_term() && !console::is_dumb();
        let target = if is_live { ProgressDrawTarget::stderr() } else { ProgressDrawTarget::hidden() };
        Self { is_json: flags.json, is_quiet, bars: MultiProgress::with_draw_target(target) }
    }

    pub fn status(&self, verb: &str, text: impl Display) {
        if !self.is_quiet {
            self.aside(format!("{verb:>12}"), Style::new().green(), &printable(&text.to_string()));
        }
    }

    /// Prints a status from words that start with their verb, such as `waiting for a lock`.
    pub fn activity(&self, words: &str) {
        let (verb, rest) = words.split_once(' ').unwrap_or((words, ""));
        let mut letters = verb.chars();
        self.status(&letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect::<String>(), rest);
    }

    pub fn note(&self, text: impl Display) {
        if !self.is_quiet {
            self.aside("note:".into(), Style::new().cyan(), &lines(text));
        }
    }

    pub fn warning(&self, text: impl Display) {
        if !self.is_quiet {
            self.aside("warning:".into(), Style::new().yellow(), &lines(text));
        }
    }

    pub fn error(&self, text: impl Display) {
        self.aside("error:".into(), Style::new().red(), &lines(text));
    }

    /// Prints a result. A reader that has gone, as `head` does, is no reason to stop.
    pub fn print(&self, text: impl Display) {
        self.bars.suspend(|| drop(writeln!(std::io::stdout(), "{text}")));
    }

    /// Under `--json`, prints an object with `event` and the members of all `parts`.
    pub fn event(&self, event: &str, parts: impl IntoIterator<Item = Value>) {
        if self.is_json {
            self.print(object([json!({ "event": event })].into_iter().chain(parts)));
        }
    }

    fn aside(&self, label: String, style: Style, text: &str) {
        self.bars.suspend(|| drop(writeln!(std::io::stderr(), "{} {text}", style.bold().for_stderr().apply_to(label))));
    }
}

/// The members of all `parts` in one object.
pub fn object(parts: impl IntoIterator<Item = Value>) -> Value {
    let members = |part| if let Value::Object(members) = part { members } else { Default::default() };
    Value::Object(parts.into_iter().flat_map(members).collect())
}

/// Text of several lines that cannot steer a terminal.
pub fn lines(text: impl Display) -> String {
    text.to_string().lines().map(printable).collect::<Vec<_>>().join("\n")
}

/// A path as short as the folder in which the command started allows.
pub fn shown(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    path.strip_prefix(here).unwrap_or(path).display().to_string()
}
