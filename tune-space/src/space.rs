//! Knobs, configurations and the spaces that they form.

use std::collections::BTreeSet;

use crate::{Config, Value};

/// One choice.
#[derive(Clone, Debug)]
pub struct Knob {
    /// Its key in a [`Config`].
    pub name: String,
    /// At least one, all distinct. If all are numbers, they ascend.
    pub values: Vec<Value>,
}

impl Knob {
    /// Drops repeated values, and sorts them if all are numbers.
    ///
    /// # Panics
    /// If there are no values.
    pub fn new(name: &str, values: impl IntoIterator<Item = impl Into<Value>>) -> Self {
        let mut seen = BTreeSet::new();
        let mut values: Vec<_> = values.into_iter().map(Into::into).filter(|it| seen.insert(it.clone())).collect();
        assert!(!values.is_empty(), "the knob `{name}` has no values; give it at least one");
        if values.iter().all(|value| value.as_number().is_some()) {
            values.sort();
        }
        Self { name: name.to_owned(), values }
    }

    /// A configuration that leaves a knob out means its first value.
    pub fn value_in<'a>(&'a self, config: &'a Config) -> &'a Value {
        config.get(&self.name).unwrap_or(&self.values[0])
    }

    /// Whether its values are numbers, so that those side by side tend to behave alike.
    #[doc(hidden)]
    pub fn is_ordered(&self) -> bool {
        matches!((self.values.first(), self.values.last()), (Some(Value::Number(_)), Some(Value::Number(_))))
    }

    /// The position of `value`, or for a number that is not listed, of the closest one.
    #[doc(hidden)]
    pub fn nearest(&self, value: &Value) -> Option<usize> {
        let (Value::Number(wanted), true) = (value, self.is_ordered()) else {
            return self.values.iter().position(|known| known == value);
        };
        let gap = |at: &usize| self.values[*at].as_number().map_or(u64::MAX, |known| known.abs_diff(*wanted));
        self.values.binary_search(value).ok().or_else(|| (0..self.values.len()).min_by_key(gap))
    }
}

/// The configurations that may be tried. `Product` is one.
///
/// Implement it for a conditional space, in which some knobs matter only at some values of others, or to pass on what
/// you know.
pub trait Space {
    /// The same on every call.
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

    /// A guess at the cost: positive, in any unit. `auto` learns how far to trust it.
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
