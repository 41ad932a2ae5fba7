//! A knob kernel, and its configurations as records store them.

use std::collections::BTreeMap;

use tune_base::{AS_WRITTEN, Config, Isa, Value};
use tune_syntax::{Kernel, Knob};

use crate::cases;
use crate::constraint::{Constraints, Number, Point};
use crate::signature::{Parameter, Signature};

/// The knob for the instruction set, which no kernel declares.
pub(crate) const ISA: &str = "isa";
/// The one knob of a kernel from [`KnobKernel::copies`], which tells its records from schedules.
pub(crate) const COPY_KNOB: &str = "__AS_WRITTEN";

/// Whether `config` is one of [`KnobKernel::copies`].
pub fn is_copy(config: &Config) -> bool {
    config.contains_key(COPY_KNOB)
}

/// A function with `knobs(…)` or `c = "…"`.
pub struct KnobKernel {
    pub syntax: Kernel,
    pub(crate) signature: Signature,
    pub(crate) constraints: Constraints,
    /// Each point that is the first valid one for some arguments, in order. A call's default is the first that passes.
    pub(crate) defaults: Vec<Point>,
    /// Keeps the symbols of C variants apart from other packages'.
    pub(crate) package: String,
}

/// An instruction set, and a value for each declared knob.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Variant {
    pub(crate) isa: Isa,
    pub(crate) point: Point,
}

impl KnobKernel {
    /// `package` is the package's name and version.
    pub fn new(syntax: Kernel, package: String) -> syn::Result<Self> {
        let mut signature = Signature::read(&syntax)?;
        cases::check(&syntax, &signature)?;
        let constraints = Constraints::read(&syntax, &mut signature)?;
        let defaults = constraints.defaults()?;
        Ok(Self { syntax, signature, constraints, defaults, package })
    }

    pub(crate) fn knobs(&self) -> &[Knob] {
        self.syntax.attribute.knobs.as_deref().unwrap_or_default()
    }

    /// Whether the instruction set is a knob.
    pub(crate) fn is_for_cpu(&self) -> bool {
        self.syntax.attribute.cuda.is_none()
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
        let values = self.knobs().iter().zip(point).map(|(knob, &at)| (knob.name.to_string(), knob.values.value(at)));
        values.chain(self.is_for_cpu().then(|| (ISA.to_owned(), Value::Word(isa.name().to_owned())))).collect()
    }

    /// Code is made from the declared values at these positions, never from a record's text.
    pub(crate) fn variant(&self, config: &Config) -> Result<Variant, String> {
        let value = |name: &str| config.get(name).ok_or_else(|| format!("it lacks the knob `{name}`"));
        let position = |knob: &Knob| {
            let value = value(&knob.name.to_string())?;
            knob.values.position(value).ok_or_else(|| format!("`{value}` is no value of `{}`", knob.name))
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

    pub(crate) fn words(&self, title: &str, point: &Point) -> String {
        let settings =
            self.knobs().iter().zip(point).map(|(knob, &at)| format!("{} = {}", knob.name, knob.values.value(at)));
        let settings = settings.collect::<Vec<_>>().join(", ");
        if settings.is_empty() { title.to_owned() } else { format!("{title}: {settings}") }
    }
}
