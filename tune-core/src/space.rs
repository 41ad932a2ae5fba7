//! Knobs, configurations and the spaces that they form.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

/// A knob's setting. Records store these, never a position in a list, so they outlive changes to a space.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(untagged, expecting = "a boolean, an integer or a string")]
pub enum Value {
    Flag(bool),
    Number(i64),
    Word(String),
}

impl Display for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Flag(flag) => flag.fmt(formatter),
            Self::Number(number) => number.fmt(formatter),
            Self::Word(word) => word.fmt(formatter),
        }
    }
}

/// Values by knob name. The empty configuration is the baseline: the code as its author wrote it.
pub type Config = BTreeMap<String, Value>;

/// One choice. Numbers are listed in ascending order.
#[derive(Clone, Debug)]
pub struct Knob {
    pub name: String,
    pub values: Vec<Value>,
}

impl Knob {
    /// A configuration that leaves a knob out means its first value.
    pub fn value_in<'a>(&'a self, config: &'a Config) -> &'a Value {
        config.get(&self.name).unwrap_or(&self.values[0])
    }
}

/// The configurations that may be tried.
pub trait Space {
    fn knobs(&self) -> &[Knob];

    /// The one spelling of all configurations that behave like `config`, or `None` if it breaks a constraint.
    fn canonical(&self, config: &Config) -> Option<Config>;

    /// False if no values of the later knobs make anything new of these values of the leading ones.
    ///
    /// That lets a walk over the space skip whole regions.
    fn may_complete(&self, _leading: &Config) -> bool {
        true
    }

    /// One try at a random canonical configuration. `below(n)` gives a random number under `n`.
    fn draw(&self, below: &mut dyn FnMut(usize) -> usize) -> Option<Config> {
        let draw = |knob: &Knob| (knob.name.clone(), knob.values[below(knob.values.len())].clone());
        self.canonical(&self.knobs().iter().map(draw).collect())
    }

    /// A model's guess at the cost, in any unit.
    fn estimate(&self, _config: &Config) -> Option<f64> {
        None
    }

    /// Canonical configurations to try first, the most promising in front.
    fn suggestions(&self) -> Vec<Config> {
        Vec::new()
    }

    /// Changes that make sense only together, beside those of one knob that any strategy tries.
    fn leaps(&self, _config: &Config) -> Vec<Config> {
        Vec::new()
    }
}
