//! Generated code.
//!
//! The build script writes the dispatch and the harness as text. Where a variant needs the user's own tokens it leaves
//! a placeholder, which the macro fills, so that panics, errors and hygiene keep their places in the source.

mod body;
mod dispatch;
mod harness;
mod inputs;
mod narrowing;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use tune_base::Config;
use tune_base::Isa;

pub use self::dispatch::{Branch, Winner};
#[cfg(feature = "cuda")]
pub(crate) use self::dispatch::{runtime, text};
pub use self::inputs::hide_arguments;
use crate::KnobKernel;
use crate::constraint::Point;

/// Stands for the statements of the body.
const BODY: &str = "__AUTOTUNE_BODY";
/// Stands for the same with [`RECEIVER`] for `self`.
const RENAMED_BODY: &str = "__AUTOTUNE_RENAMED_BODY";
const RECEIVER: &str = "__autotune_self";
/// With a case's number, stands for the expression that it gives for `self`.
const EXAMPLE: &str = "__AUTOTUNE_EXAMPLE_";

/// What the harness of a CUDA kernel calls in its place.
pub(crate) const HOST_FUNCTION: &str = "__autotune_on_host";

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

/// The default's copy of the body is the one that is linted. In others, a branch that a knob rules out may overflow.
pub(crate) fn unlinted() -> TokenStream {
    quote!(#[allow(warnings, unconditional_panic, arithmetic_overflow, overflowing_literals, clippy::all)])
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
