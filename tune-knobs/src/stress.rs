//! What the source of a kernel says about its stress inputs, and what a configuration that passed them was checked on.
//!
//! A kernel whose only knob is `isa` needs no stress inputs.

use std::collections::BTreeMap;

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::Lit;
use syn::ext::IdentExt;
use tune_space::Config;

use crate::kernel::KnobKernel;
use tune_syntax::knobs::constraint::{Number, Scope, only};

const MAX_LITERALS: usize = 16;

fn collect_literals(tokens: TokenStream, found: &mut Vec<f64>) {
    for token in tokens {
        let number = match token {
            TokenTree::Group(group) => {
                collect_literals(group.stream(), found);
                None
            }
            TokenTree::Literal(literal) => match Lit::new(literal) {
                Lit::Int(integer) => integer.base10_parse().ok(),
                Lit::Float(float) => float.base10_parse().ok(),
                Lit::Byte(byte) => Some(byte.value().into()),
                Lit::Char(letter) => Some(u32::from(letter.value()).into()),
                _ => None,
            },
            _ => None,
        };
        if let Some(number) = number
            && f64::is_finite(number)
            && !found.contains(&number)
        {
            found.push(number);
        }
    }
}

impl KnobKernel {
    /// Whether variants can differ by more than their instruction set, which changes no result.
    pub fn needs_stress(&self) -> bool {
        self.knobs().iter().any(|knob| knob.values.count() > 1) && !self.signature.parameters.is_empty()
    }

    pub fn is_unsafe(&self) -> bool {
        self.signature.is_unsafe
    }

    pub fn argument_names(&self) -> Vec<String> {
        self.signature.parameters.iter().map(|parameter| parameter.name.unraw().to_string()).collect()
    }

    /// The first numbers in the body. Data that is all equal to one of them may overflow what counts it.
    pub fn literals(&self) -> Vec<f64> {
        let mut found = Vec::new();
        collect_literals(self.syntax.function.block.to_token_stream(), &mut found);
        found.truncate(MAX_LITERALS);
        found
    }

    /// A record's `checked_sizes`, from the measures of its case and of each longer input that was fully checked.
    ///
    /// They are those of one input, since two that are each long in one way say nothing of a call that is long in both.
    pub fn checked_sizes(&self, config: &Config, case: &[Number], covered: &[Vec<Number>]) -> BTreeMap<String, i64> {
        let Ok(variant) = self.variant(config) else { return BTreeMap::new() };
        let (region, case) = (only(&variant.point), self.named_sizes(case));
        // Where a constraint fails, the default ran in the variant's place.
        let ran = covered
            .iter()
            .filter(|measures| self.constraints.may_hold(Scope { region: &region, measures: Some(measures) }));
        let longer = ran
            .map(|measures| self.named_sizes(measures))
            .filter(|sizes| sizes.values().zip(case.values()).all(|(a, b)| a >= b));
        let volume = |sizes: &BTreeMap<String, i64>| sizes.values().map(|&size| (size as f64).ln_1p()).sum::<f64>();
        let mut largest = longer.max_by(|a, b| volume(a).total_cmp(&volume(b))).unwrap_or_default();
        largest.retain(|name, size| *size > case[name]);
        largest
    }
}

#[test]
fn the_checked_sizes_are_those_of_the_largest_input_on_which_the_variant_ran() {
    use tune_space::Value;
    let kernel = crate::space::tests::kernel("knobs(A = [1, 2, 3]), require(A != 3 || x.len() < 5000)").unwrap();
    let covered = [[90, 10], [10, 4000], [20, 8000], [5, 99_999]].map(|sizes| sizes.map(Number::Whole).to_vec());
    let checked = |value| {
        let config = Config::from([("A".into(), Value::Number(value)), ("isa".into(), Value::Word("portable".into()))]);
        Vec::from_iter(kernel.checked_sizes(&config, &[Number::Whole(10); 2], &covered))
    };
    assert_eq!(checked(2), [("n".into(), 20), ("x".into(), 8000)]);
    assert_eq!(checked(3), [("x".into(), 4000)]);
    assert!(kernel.checked_sizes(&Config::new(), &[Number::Whole(10); 2], &covered).is_empty());
}
