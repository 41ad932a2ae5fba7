//! Generated code.
//!
//! The build script writes the dispatch and the harness as text. Where a variant needs the user's own tokens it leaves
//! a placeholder, which the macro fills, so that panics, errors and hygiene keep their places in the source.

mod dispatch;
mod harness;
mod narrowing;
mod winner;

use quote::quote;
use tune_space::{Config, Isa};

pub use self::winner::{Branch, Winner};
use crate::kernel::KnobKernel;

/// What a variant of this level may use beyond the target's own, by the names that rustc and C compilers share.
pub fn features(isa: Isa) -> &'static [&'static str] {
    const ALL: [&str; 10] =
        ["avx2", "fma", "bmi1", "bmi2", "lzcnt", "popcnt", "avx512f", "avx512dq", "avx512vl", "avx512bw"];
    match isa.base() {
        Isa::Avx2 => &ALL[..6],
        Isa::Avx512 => &ALL,
        _ => &[],
    }
}

impl KnobKernel {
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
}
