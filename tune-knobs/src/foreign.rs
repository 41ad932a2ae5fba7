//! Kernels in C: how a variant is compiled.

use proc_macro2::TokenStream;
use syn::ext::IdentExt;
use tune_space::{Config, Isa};
use tune_syntax::{Knob, KnobValue};

use crate::kernel::{KnobKernel, Variant};

#[rustfmt::skip]
const C_TYPES: [(&str, &str); 13] = [
    ("u8", "uint8_t"), ("u16", "uint16_t"), ("u32", "uint32_t"), ("u64", "uint64_t"), ("usize", "size_t"),
    ("i8", "int8_t"), ("i16", "int16_t"), ("i32", "int32_t"), ("i64", "int64_t"), ("isize", "ptrdiff_t"),
    ("f32", "float"), ("f64", "double"), ("bool", "_Bool"),
];

/// One compilation of a C kernel's file.
#[derive(Clone, Debug, PartialEq)]
pub struct CUnit {
    /// The function's name in the file.
    pub function: String,
    /// Its name in this build, which is also that of the static library.
    pub symbol: String,
    pub isa: Isa,
    pub definitions: Vec<(String, String)>,
    /// The configuration, for errors.
    pub words: String,
}

pub(crate) fn definition(knob: &Knob, position: usize) -> String {
    let tokens = knob.values.tokens(position);
    match (knob.values.value(position), syn::parse2::<syn::Expr>(tokens)) {
        (KnobValue::Flag(flag), _) => u8::from(flag).to_string(),
        (KnobValue::Number(number), _) if number < 0 => format!("({number})"),
        (KnobValue::Number(number), _) => number.to_string(),
        (_, Ok(syn::Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(text), .. }))) => text.value(),
        (KnobValue::Word(word), _) if knob.constant.is_none() => {
            C_TYPES.iter().find(|(rust, _)| *rust == word).map_or(word, |(_, c)| (*c).to_owned())
        }
        (KnobValue::Word(word), _) => {
            match (tune_syntax::knobs::constraint::float_literal(&word), tune_syntax::spelling(&knob.constant)) {
                (Some(float), name) if name == "f32" => format!("({float:?}f)"),
                (Some(float), name) if name == "f64" => format!("({float:?})"),
                _ => word.rsplit("::").next().unwrap_or_default().to_owned(),
            }
        }
    }
}

/// A type knob's `value` in Rust, if it is a primitive type in the words of either language.
pub(crate) fn rust_type(value: &KnobValue) -> Option<TokenStream> {
    let word = value.to_string();
    C_TYPES.iter().find(|(rust, c)| word == *rust || word == *c)?.0.parse().ok()
}

impl KnobKernel {
    fn unit(&self, variant: &Variant) -> CUnit {
        let (function, words) =
            (self.syntax.function.sig.ident.unraw(), self.words(variant.isa.name(), &variant.point));
        let definitions =
            self.knobs().iter().zip(&variant.point).map(|(knob, &at)| (knob.name.to_string(), definition(knob, at)));
        CUnit {
            function: function.to_string(),
            symbol: self.c_symbol(variant.isa.name(), &variant.point),
            isa: variant.isa,
            definitions: definitions.collect(),
            words,
        }
    }

    /// What must be compiled for a legal configuration: nothing in Rust, and every default for the empty one.
    pub fn c_units(&self, config: &Config) -> Vec<CUnit> {
        if self.syntax.attribute.c.is_none() {
            return Vec::new();
        }
        let defaults =
            || self.defaults.iter().map(|point| Variant { isa: Isa::Portable, point: point.clone() }).collect();
        let variants: Vec<_> = self.variant(config).map_or_else(|_| defaults(), |variant| vec![variant]);
        variants.iter().map(|variant| self.unit(variant)).collect()
    }
}
