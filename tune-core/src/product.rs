//! A ready-made space: every combination of some knobs' values that meets some constraints.

use crate::{Config, Knob, Space, Value};

type Constraint<'a> = Box<dyn Fn(&Config) -> bool + 'a>;

/// Every combination of its knobs' values that meets its constraints.
///
/// Combinations are drawn and tested, never listed, so there may be any number of them. Where fewer than about one in a
/// thousand are valid, implement [`Space`] with a [`draw`](Space::draw) that finds them.
#[derive(Default)]
pub struct Product<'a> {
    knobs: Vec<Knob>,
    constraints: Vec<Constraint<'a>>,
}

impl<'a> Product<'a> {
    /// A space without knobs.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a knob.
    ///
    /// # Panics
    /// If it has no values, or another has its name.
    #[must_use]
    pub fn knob(mut self, name: &str, values: impl IntoIterator<Item = impl Into<Value>>) -> Self {
        assert!(self.knobs.iter().all(|knob| knob.name != name), "two knobs are called `{name}`; rename one");
        self.knobs.push(Knob::new(name, values));
        self
    }

    /// Leaves out the configurations for which `holds` is false. It is given a value for every knob.
    #[must_use]
    pub fn require(mut self, holds: impl Fn(&Config) -> bool + 'a) -> Self {
        self.constraints.push(Box::new(holds));
        self
    }
}

impl Space for Product<'_> {
    fn knobs(&self) -> &[Knob] {
        &self.knobs
    }

    fn canonical(&self, config: &Config) -> Option<Config> {
        let setting = |knob: &Knob| {
            let value = knob.value_in(config);
            (knob.values[knob.nearest(value)?] == *value).then(|| (knob.name.clone(), value.clone()))
        };
        let whole: Config = self.knobs.iter().map(setting).collect::<Option<_>>()?;
        self.constraints.iter().all(|holds| holds(&whole)).then_some(whole)
    }
}
