//! Generated code.
//!
//! The build script writes the dispatch and the harness as text. Where a variant needs the user's own tokens it leaves
//! a placeholder, which the macro fills, so that panics, errors and hygiene keep their places in the source.

mod body;
mod dispatch;
mod harness;
mod inputs;
mod narrowing;
pub(crate) mod tokens;
mod winner;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use tune_base::{Config, Isa};

pub use self::inputs::hide_arguments;
pub use self::winner::{Branch, Winner};
use crate::constraint::Point;
use crate::kernel::KnobKernel;

/// What a variant of this level may use beyond the target's own, by the names that rustc and C compilers share.
pub fn features(isa: Isa) -> &'static [&'static str] {
    const ALL: [&str; 10] =
        ["avx2", "fma", "bmi1", "bmi2", "lzcnt", "popcnt", "avx512f", "avx512dq", "avx512vl", "avx512bw"];
    match isa {
        Isa::Portable | Isa::Neon => &[],
        Isa::Avx2 => &ALL[..6],
        Isa::Avx512 => &ALL,
    }
}

impl KnobKernel {
    /// The knobs as items.
    fn items(&self, point: &Point) -> TokenStream {
        let items = self.declarations(point);
        quote!(#(#[allow(warnings)] #items)*)
    }

    pub(crate) fn declarations(&self, point: &Point) -> impl Iterator<Item = TokenStream> {
        self.knobs().iter().zip(point).map(|(knob, &position)| {
            let (name, value) = (knob.name.to_string().parse::<TokenStream>().ok(), knob.values.tokens(position));
            match &knob.constant {
                Some(declared) => quote!(const #name: #declared = #value;),
                None => quote!(type #name = #value;),
            }
        })
    }

    /// The function with the knobs of `config` in its body, or for C the definitions that its file is compiled with.
    pub fn listing(&self, config: &Config) -> String {
        let (sig, statements) = (&self.syntax.function.sig, &self.syntax.function.block.stmts);
        if let Some(file) = &self.syntax.attribute.c {
            let definitions = self.c_units(config).remove(0).definitions.into_iter();
            let lines: String = definitions.map(|(name, value)| format!("#define {name} {value}\n")).collect();
            return format!("{lines}#include {:?}\n", file.value());
        }
        let point = self.variant(config).map_or_else(|_| self.defaults[0].clone(), |variant| variant.point);
        let items = self.declarations(&point);
        quote!(#sig { #(#items)* #(#statements)* }).to_string()
    }

    /// Tests a call's arguments. `None` if `point` suits them all.
    pub(crate) fn guard(&self, point: &Point, runtime: &impl ToTokens) -> Option<TokenStream> {
        let runtime = runtime.to_token_stream();
        let measures: Vec<_> = self.signature.measures.iter().map(|it| it.value(&it.root, &runtime)).collect();
        self.constraints.guard(point, &measures)
    }
}
