//! Paths through a type or into the standard library, such as `f32::MAX`, `T::zero` and `std::mem::swap`.

use std::rc::Rc;

use quote::ToTokens;
use tune_syntax::spelling;

use super::calls::Callable;
use super::inference::Variable;
use super::types::Type;
use super::value::{Number, Value};
use super::{Binding, Lowered, Lowering, stop, words};
use crate::expr::Op;
use crate::scalar::Scalar;

macro_rules! constants {
    ($($name:ident),*; $($math:ident),*) => {
        &[
            $((stringify!($name), f32::$name, f64::$name),)*
            $((concat!("consts::", stringify!($math)), std::f32::consts::$math, std::f64::consts::$math),)*
        ]
    };
}

const CONSTANTS: &[(&str, f32, f64)] = constants!(
    INFINITY, NEG_INFINITY, NAN, MAX, MIN, MIN_POSITIVE, EPSILON;
    PI, TAU, E, SQRT_2, LN_2, LN_10, LOG2_E, LOG10_E, LOG2_10, LOG10_2, FRAC_1_PI, FRAC_2_PI, FRAC_PI_2, FRAC_PI_3,
    FRAC_PI_4, FRAC_PI_6, FRAC_PI_8, FRAC_1_SQRT_2, FRAC_2_SQRT_PI
);

/// What traits for numbers, such as those of `num-traits`, call the constants.
const SYNONYMS: [(&str, &str); 6] = [
    ("infinity", "INFINITY"),
    ("neg_infinity", "NEG_INFINITY"),
    ("max_value", "MAX"),
    ("min_value", "MIN"),
    ("epsilon", "EPSILON"),
    ("nan", "NAN"),
];

/// The type that a function such as `from_i16` takes.
fn source_of_conversion(name: &str) -> Option<Scalar> {
    name.strip_prefix("from_").and_then(Scalar::named)
}

/// Whether `scalar::name` is understood here, although only a trait can give it. The crate's own `impl` comes first.
fn is_from_trait(scalar: Scalar, name: &str) -> bool {
    ["zero", "one", "ZERO", "ONE"].contains(&name)
        || source_of_conversion(name).is_some()
        || (scalar.is_float() && SYNONYMS.iter().any(|synonym| synonym.0 == name))
}

impl Lowering<'_> {
    /// The constant of a number type that `name` stands for.
    fn type_constant(&mut self, kind: Variable, name: &str) -> Option<Number> {
        let name = SYNONYMS.iter().find(|synonym| synonym.0 == name).map_or(name, |synonym| synonym.1);
        let scalar = self.learnt.inference.scalar(kind);
        let whole = match name {
            "zero" | "ZERO" | "default" => 0,
            "one" | "ONE" => 1,
            _ if scalar.is_float() => {
                let &(_, narrow, wide) = CONSTANTS.iter().find(|known| known.0 == name)?;
                return Some(self.real(if scalar == Scalar::F32 { narrow.into() } else { wide }, kind));
            }
            "MIN" => scalar.range().0,
            "MAX" => scalar.range().1,
            "BITS" => return Some(self.constant(scalar.bits().into(), Variable::Known(Scalar::U32))),
            _ => return None,
        };
        Some(self.constant(whole, kind))
    }

    /// `full` is what `path` means in the standard library, if it means anything there.
    pub(super) fn associated(&mut self, path: &syn::Path, full: &[String], arguments: Vec<Binding>) -> Lowered<Value> {
        let callable = |callable: Callable| Ok(Value::Callable(Rc::new(callable)));
        let full: Vec<_> = full.iter().map(String::as_str).collect();
        let (owner, name) = match (&full[..], full.first().and_then(|first| Scalar::named(first))) {
            ([_, rest @ ..], Some(scalar)) if !rest.is_empty() => {
                (Type::Number(Variable::Known(scalar)), rest.join("::"))
            }
            (["cmp" | "Ord", name @ ("min" | "max")], _) => {
                return callable(Callable::Method(None, (*name).to_owned()));
            }
            (["mem", "swap"], _) => return callable(Callable::Swap),
            (["iter", "zip"], _) => return callable(Callable::Method(None, "zip".into())),
            (["Default", "default"], _) => (Type::Number(self.learnt.inference.open(None)), "default".into()),
            (["Vec", ..], _) => {
                return stop(
                    path,
                    "a kernel cannot grow a vector; write `vec![0.0; n]` and index it, or use `collect`",
                );
            }
            _ if path.segments.len() > 1 => {
                let mut start = path.clone();
                start.segments = path.segments.iter().take(path.segments.len() - 1).cloned().collect();
                (self.named_type(&start)?, words(path).pop().unwrap_or_default())
            }
            _ => (Type::Other(String::new()), String::new()),
        };
        let is_generic = matches!(self.binding(&words(path)[0]), Some(Binding::Type(_))) && words(path)[0] != "Self";
        let scalar = if let Type::Number(kind) = owner { Some(self.learnt.inference.scalar(kind)) } else { None };
        if is_generic || scalar.is_none_or(|scalar| is_from_trait(scalar, &name)) {
            let members = self.members_of(&owner, &name);
            if let Some(placed) = self.pick(members, &name) {
                return self.item_value(placed, arguments, path);
            }
            let is_unseen = !is_generic && source_of_conversion(&name).is_some();
            if is_unseen || self.has_rival(&name, true, &|_, _| false) {
                self.obstacle(format!("what `{}` does is out of sight", spelling(path)));
            }
        }
        let Type::Number(kind) = owner else {
            let remedy = "the tuner cannot see this name; define it in this crate as a plain function or constant, or pass its value in";
            return if ["std", "core"].contains(&&*words(path)[0]) {
                stop(path, remedy)
            } else {
                self.unknown(path, remedy)
            };
        };
        let Some(constant) = self.type_constant(kind, &name) else {
            if name == "from" && is_generic {
                return callable(Callable::Conversion(None, kind));
            }
            return callable(Callable::Method(Some(kind), name));
        };
        let is_called = name.starts_with(char::is_lowercase) && !name.starts_with("consts");
        if is_called { callable(Callable::Constant(constant)) } else { Ok(Value::Number(constant)) }
    }

    /// A function of a number type that takes no `self`, such as `f32::from`. `None` if it is no such function.
    pub(super) fn conversion(
        &mut self,
        target: Variable,
        name: &str,
        from: Number,
        at: &dyn ToTokens,
    ) -> Lowered<Option<Number>> {
        let source = match name {
            "from" => None,
            "from_bits" => Some(self.learnt.inference.derived(target, Scalar::unsigned)),
            _ => match source_of_conversion(name) {
                None => return Ok(None),
                named => named.map(Variable::Known),
            },
        };
        source.into_iter().for_each(|source| self.learnt.inference.unify(from.kind, source));
        self.node(if name == "from_bits" { Op::Bits } else { Op::Cast }, &[from.value], target, at).map(Some)
    }
}
