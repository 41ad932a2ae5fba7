//! A knob kernel, and its configurations as records store them.

use std::collections::BTreeMap;
use std::ops::Deref;

use tune_base::AS_WRITTEN;
use tune_space::{Config, Isa, Value};
use tune_syntax::knobs::{COPY_KNOB, KnobFunction};
use tune_syntax::{Kernel, Knob, KnobValue};

use tune_syntax::knobs::constraint::{Number, Point};
use tune_syntax::knobs::signature::Parameter;

/// The knob for the instruction set, which no kernel declares.
pub(crate) const ISA: &str = "isa";

/// Whether `config` is one of [`KnobKernel::copies`].
pub fn is_copy(config: &Config) -> bool {
    config.contains_key(COPY_KNOB)
}

/// A [`KnobFunction`], with what only tuning needs of it.
pub struct KnobKernel(pub(crate) KnobFunction);

impl Deref for KnobKernel {
    type Target = KnobFunction;

    fn deref(&self) -> &KnobFunction {
        &self.0
    }
}

pub(crate) fn stored(value: KnobValue) -> Value {
    match value {
        KnobValue::Flag(flag) => Value::Flag(flag),
        KnobValue::Number(number) => Value::Number(number),
        KnobValue::Word(word) => Value::Word(word),
    }
}

/// Where `knob` declares `value`.
pub(crate) fn position(knob: &Knob, value: &Value) -> Option<usize> {
    knob.values.position(&match value {
        Value::Flag(flag) => KnobValue::Flag(*flag),
        Value::Number(number) => KnobValue::Number(*number),
        Value::Word(word) => KnobValue::Word(word.clone()),
    })
}

/// An instruction set, and a value for each declared knob.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Variant {
    pub(crate) isa: Isa,
    pub(crate) point: Point,
}

impl KnobKernel {
    pub fn new(syntax: Kernel, package: String) -> syn::Result<Self> {
        KnobFunction::new(syntax, package).map(Self)
    }

    /// See [`KnobFunction::copies`].
    pub fn copies(loops: &Kernel) -> Option<Self> {
        KnobFunction::copies(loops).map(Self)
    }

    /// Those sizes of `case` that its text shows.
    pub fn written_sizes(&self, case: &tune_syntax::Case) -> BTreeMap<String, i64> {
        let names = self.signature.measures.iter().filter_map(|measure| measure.size_name.clone());
        names.filter_map(|name| Some((name.clone(), case.argument(&name)?.written_size()?))).collect()
    }

    /// The measures that tell cases apart, as a record stores them.
    pub fn named_sizes(&self, measures: &[Number]) -> BTreeMap<String, i64> {
        let sizes = self.signature.measures.iter().zip(measures).filter_map(|(measure, value)| match value {
            Number::Whole(size) => Some((measure.size_name.clone()?, (*size).clamp(0, i64::MAX.into()) as i64)),
            Number::Float(_) => None,
        });
        sizes.collect()
    }

    /// Whether it is sound to try the kernel on shorter slices than a case gives.
    pub fn may_cut_slices(&self) -> bool {
        !self.signature.is_unsafe && self.signature.parameters.iter().any(Parameter::is_slice)
    }

    /// What a CPU of level `isa` runs where nothing was measured. Only a bare `knobs()` leaves the default.
    pub fn unmeasured(&self, isa: Isa) -> Config {
        let is_bare = self.knobs().is_empty() && self.syntax.attribute.c.is_none();
        if is_bare && isa.includes(Isa::Avx2) {
            self.config(&Variant { isa: Isa::Avx2, point: Vec::new() })
        } else {
            Config::new()
        }
    }

    pub(crate) fn config(&self, Variant { isa, point }: &Variant) -> Config {
        let values =
            self.knobs().iter().zip(point).map(|(knob, &at)| (knob.name.to_string(), stored(knob.values.value(at))));
        values.chain(self.is_for_cpu().then(|| (ISA.to_owned(), Value::Word(isa.name().to_owned())))).collect()
    }

    /// Code is made from the declared values at these positions, never from a record's text.
    pub(crate) fn variant(&self, config: &Config) -> Result<Variant, String> {
        let value = |name: &str| config.get(name).ok_or_else(|| format!("it lacks the knob `{name}`"));
        let position = |knob: &Knob| {
            let value = value(&knob.name.to_string())?;
            position(knob, value).ok_or_else(|| format!("`{value}` is no value of `{}`", knob.name))
        };
        let level = if self.is_for_cpu() { value(ISA)?.to_string() } else { Isa::Portable.name().into() };
        let point = self.knobs().iter().map(position).collect::<Result<_, _>>()?;
        let is_known = |name: &str| (name == ISA && self.is_for_cpu()) || self.knobs().iter().any(|it| it.name == name);
        if let Some(name) = config.keys().find(|name| !is_known(name)) {
            return Err(format!("there is no knob `{name}`"));
        }
        Ok(Variant { isa: Isa::named(&level).ok_or_else(|| format!("`{level}` is no instruction set"))?, point })
    }

    /// Says why `config` is illegal on a CPU of level `isa`, if it is.
    pub fn check(&self, config: &Config, isa: Isa) -> Result<(), String> {
        if config.is_empty() {
            return Ok(());
        }
        let variant = self.variant(config)?;
        if !isa.includes(variant.isa) {
            return Err(format!("its machine cannot run `{}`", variant.isa.name()));
        }
        self.constraints.broken_by(&variant.point).map_or(Ok(()), |broken| Err(format!("it breaks {broken}")))
    }

    /// A legal configuration in words.
    pub fn describe(&self, config: &Config) -> String {
        match self.variant(config).ok().filter(|_| !config.is_empty()) {
            Some(variant) if is_copy(config) => format!("{}: {AS_WRITTEN}", variant.isa.name()),
            Some(variant) => self.words(if self.is_for_cpu() { variant.isa.name() } else { "cuda" }, &variant.point),
            None if self.defaults.len() == 1 => self.words(AS_WRITTEN, &self.defaults[0]),
            None => AS_WRITTEN.to_owned(),
        }
    }
}
