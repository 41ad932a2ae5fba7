//! Kernels in C: how a variant is compiled and called.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use tune_base::{Config, Isa, Value, digest};
use tune_syntax::{Knob, Part};

use crate::kernel::{KnobKernel, Variant};
use crate::signature::{Passing, Shape};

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
        (Value::Flag(flag), _) => u8::from(flag).to_string(),
        (Value::Number(number), _) if number < 0 => format!("({number})"),
        (Value::Number(number), _) => number.to_string(),
        (_, Ok(syn::Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(text), .. }))) => text.value(),
        (Value::Word(word), _) if knob.constant.is_none() => {
            C_TYPES.iter().find(|(rust, _)| *rust == word).map_or(word, |(_, c)| (*c).to_owned())
        }
        (Value::Word(word), _) => {
            match (crate::constraint::float_literal(&word), tune_syntax::spelling(&knob.constant)) {
                (Some(float), name) if name == "f32" => format!("({float:?}f)"),
                (Some(float), name) if name == "f64" => format!("({float:?})"),
                _ => word.rsplit("::").next().unwrap_or_default().to_owned(),
            }
        }
    }
}

/// A type knob's `value` in Rust, if it is a primitive type in the words of either language.
pub(crate) fn rust_type(value: &Value) -> Option<TokenStream> {
    let word = value.to_string();
    C_TYPES.iter().find(|(rust, c)| word == *rust || word == *c)?.0.parse().ok()
}

impl KnobKernel {
    fn unit(&self, variant: &Variant) -> CUnit {
        let (function, words) =
            (self.syntax.function.sig.ident.unraw(), self.words(variant.isa.name(), &variant.point));
        let identity = digest(&format!("{}\n{}\n{words}", self.package, self.syntax.baked_file(Part::Code)));
        let definitions =
            self.knobs().iter().zip(&variant.point).map(|(knob, &at)| (knob.name.to_string(), definition(knob, at)));
        CUnit {
            function: function.to_string(),
            symbol: format!("autotune_{function}_{}", &identity[..16]),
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

    /// The statements that call the C function of `variant` and give its result.
    pub(crate) fn c_call(&self, variant: &Variant) -> TokenStream {
        let (library, sig) = (self.unit(variant).symbol, &self.syntax.function.sig);
        let (symbol, lifetimes, output) = (format_ident!("{library}"), &sig.generics, &sig.output);
        let passed = self.signature.parameters.iter().map(|parameter| {
            let (name, declared) = (&parameter.name, &parameter.declared);
            match (parameter.shape, parameter.passing) {
                (Shape::Slice, Passing::Mutable) => {
                    (quote!(*mut ::core::ffi::c_void), quote!(#name.as_mut_ptr().cast()))
                }
                (Shape::Slice, _) => (quote!(*const ::core::ffi::c_void), quote!(#name.as_ptr().cast())),
                _ => (quote!(#declared), quote!(#name)),
            }
        });
        let (types, arguments): (Vec<_>, Vec<_>) = passed.unzip();
        quote! {
            #[link(name = #library, kind = "static")]
            unsafe extern "C" {
                fn #symbol #lifetimes(#(_: #types),*) #output;
            }
            unsafe { #symbol(#(#arguments),*) }
        }
    }
}
