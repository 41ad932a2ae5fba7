//! A function with its attribute.

use proc_macro2::TokenStream;
use syn::ItemFn;
use tune_core::digest;

use crate::tokens::check_size;
use crate::{Attribute, Case, spelling};

/// What is generated for a kernel. Both parts choose among variants in the same way.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    /// Runs the variant.
    Code,
    /// Describes it, for `schedule = name`.
    Words,
}

#[derive(Clone)]
pub struct Kernel {
    pub attribute: Attribute,
    pub function: ItemFn,
}

impl Kernel {
    /// Parses what is between the attribute's parentheses, and the item below it.
    pub fn parse(arguments: TokenStream, item: TokenStream) -> syn::Result<Self> {
        check_size(arguments.clone())?;
        let attribute = syn::parse2(arguments)?;
        // The last group is the body. Long documentation in front of it is no burden.
        check_size(item.clone().into_iter().last().into_iter().collect())?;
        let misplaced =
            |error: syn::Error| syn::Error::new(error.span(), "`#[autotune]` belongs on a function with a body");
        Ok(Self { attribute, function: syn::parse2(item).map_err(misplaced)? })
    }

    /// The key of its records: all that decides its speed, without its name, comments, layout or position.
    ///
    /// Stored files hold it, so it must not change between releases.
    pub fn fingerprint(&self) -> String {
        let Attribute { parallel, exact, no_alloc, cold, .. } = &self.attribute;
        let flags = [("parallel", parallel.is_some()), ("exact", *exact), ("no_alloc", *no_alloc), ("cold", *cold)];
        let flags: Vec<_> = flags.into_iter().filter_map(|(name, set)| set.then_some(name)).collect();
        let ItemFn { sig, block, .. } = &self.function;
        let inputs = spelling(&sig.inputs);
        digest(&[&flags.join(","), inputs.trim_end_matches(','), &spelling(&sig.output), &spelling(block)].join("\n"))
    }

    /// The file through which the build script hands this part of the generated code to the macro.
    pub fn baked_file(&self, part: Part) -> String {
        let cases: Vec<_> = self.attribute.cases.iter().map(Case::key).collect();
        let suffix = if part == Part::Words { "-words" } else { "" };
        format!("{}{suffix}.rs", digest(&format!("{}\n{}", self.fingerprint(), cases.join("\n"))))
    }

    /// The parts that the macro will ask for.
    pub fn parts(&self) -> impl Iterator<Item = Part> {
        [Part::Code].into_iter().chain(self.attribute.schedule.is_some().then_some(Part::Words))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fingerprint(arguments: &str, item: &str) -> String {
        Kernel::parse(arguments.parse().unwrap(), item.parse().unwrap()).unwrap().fingerprint()
    }

    #[test]
    fn only_the_computation_decides_the_fingerprint() {
        let plain = fingerprint("case(n = 1)", "fn a(n: usize, x: &mut [f32]) { for i in 0..n { x[i] += 1.0 } }");
        let dressed =
            "/// Doc.\npub fn b(\n n: usize,\n x: &mut [f32],\n) {\n // Why.\n for i in 0..n { x[i]+=1.0; }\n}";
        assert_eq!(plain, "a9179bb92d03b9b8bdbde1a393078de7");
        assert_eq!(plain, fingerprint("case(n = 2), original = c", dressed));
        assert_ne!(plain, fingerprint("exact", dressed));
        assert_ne!(plain, fingerprint("", &dressed.replace("1.0", "2.0")));
    }
}
