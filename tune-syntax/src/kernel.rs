//! A function with its attribute.

use std::path::Path;

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use syn::{Generics, ItemFn, Type};
use tune_core::digest;

use crate::tokens::check_size;
use crate::{Attribute, Case, Knob, spelling};

/// What is generated for a kernel. Both parts choose among variants in the same way.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    /// Runs the variant.
    Code,
    /// Describes it, for `schedule = name`.
    Words,
}

/// The block in which a function stands. Only the build script can see it.
#[derive(Clone, Default)]
pub enum Home {
    #[default]
    Module,
    Impl {
        generics: Generics,
        owner: Box<Type>,
        of_trait: Option<syn::Path>,
    },
    Trait {
        generics: Generics,
        name: syn::Ident,
    },
}

/// The file of generated code for the one kernel whose name stands at this place, where tokens cannot tell it apart.
pub fn located_file(source: &Path, line: usize, baked_file: &str) -> String {
    let source = source.canonicalize().unwrap_or_else(|_| source.to_owned());
    format!("{}-{baked_file}", digest(&format!("{}:{line}", source.display())))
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
        let attribute: Attribute = syn::parse2(arguments)?;
        let mut item: Vec<_> = item.into_iter().collect();
        match (attribute.foreign_file(), item.last_mut()) {
            (Some(_), Some(last @ TokenTree::Punct(_))) => {
                *last = Group::new(Delimiter::Brace, TokenStream::new()).into()
            }
            (Some(file), _) => {
                let language = if attribute.c.is_some() { "C" } else { "CUDA" };
                let message = format!("a {language} kernel's body is in its file; end the signature with `;`");
                return Err(syn::Error::new(file.span(), message));
            }
            // The last group is the body, which is analysed only in a loop kernel.
            (None, Some(body)) if attribute.knobs.is_none() => check_size(body.clone().into())?,
            (None, _) => {}
        }
        let item = item.into_iter().collect();
        let misplaced =
            |error: syn::Error| syn::Error::new(error.span(), "`#[autotune]` belongs on a function with a body");
        Ok(Self { attribute, function: syn::parse2(item).map_err(misplaced)? })
    }

    /// The same loops as a kernel of their own for the GPU, if `gpu = name` asks for that.
    pub fn gpu_twin(&self) -> Option<Self> {
        let (parallel, original, schedule, no_alloc) = Default::default();
        let attribute = Attribute { is_twin: true, parallel, original, schedule, no_alloc, ..self.attribute.clone() };
        attribute.gpu.is_some().then(|| Self { attribute, function: self.function.clone() })
    }

    /// The key of its records: all that decides its speed, without its name, comments, layout or position.
    ///
    /// Stored files hold it, so it must not change between releases.
    pub fn fingerprint(&self) -> String {
        let Attribute { parallel, exact, no_alloc, cold, .. } = &self.attribute;
        let flags = [
            ("parallel", parallel.is_some()),
            ("exact", *exact),
            ("no_alloc", *no_alloc),
            ("cold", *cold),
            ("relaxed", self.may_be_relaxed()),
            ("gpu", self.attribute.is_twin),
        ];
        let flags: Vec<_> = flags.into_iter().filter_map(|(name, set)| set.then_some(name)).collect();
        let ItemFn { sig, block, .. } = &self.function;
        let inputs = spelling(&sig.inputs);
        let text =
            [&flags.join(","), inputs.trim_end_matches(','), &spelling(&sig.output), &spelling(block)].join("\n");
        digest(&(text + &self.choices()))
    }

    /// Whether `relaxed` can make a difference. It makes none to knobs, or to loops that give only floats.
    fn may_be_relaxed(&self) -> bool {
        let sig = &self.function.sig;
        let (inputs, output) = (spelling(&sig.inputs), spelling(&sig.output));
        let has_other_data =
            inputs.matches('&').count() > inputs.matches("[f32]").count() + inputs.matches("[f64]").count();
        let gives_floats = !has_other_data && ["", "->()", "->f32", "->f64"].contains(&output.as_str());
        self.attribute.relaxed && self.attribute.knobs.is_none() && !gives_floats
    }

    /// What a knob kernel's fingerprint holds beyond a loop kernel's.
    fn choices(&self) -> String {
        let Attribute { knobs: Some(knobs), requires, check, tolerance, c, cuda, launch, .. } = &self.attribute else {
            return String::new();
        };
        let generics = &self.function.sig.generics;
        let generics = [spelling(&generics.params), spelling(&generics.where_clause)];
        let judges = [spelling(check), format!("{tolerance:?}"), spelling(c)];
        let lines = knobs.iter().map(Knob::spelling).chain(requires.iter().map(spelling)).chain(generics).chain(judges);
        // The name picks the function from the file.
        let launched =
            cuda.iter().flat_map(|file| [spelling(file), spelling(launch), spelling(&self.function.sig.ident)]);
        lines.chain(launched).map(|line| format!("\n{}", line.trim_end_matches(','))).collect()
    }

    /// The file through which the build script hands this part of the generated code to the macro.
    pub fn baked_file(&self, part: Part) -> String {
        let cases: Vec<_> = self.attribute.cases.iter().map(Case::key).collect();
        let suffix = if part == Part::Words { "-words" } else { "" };
        // One C file may hold several functions of one signature.
        let name = self.attribute.c.as_ref().map(|_| &self.function.sig.ident);
        // A twin's errors name it.
        let name = spelling(name.or(self.attribute.gpu.as_ref().filter(|_| self.attribute.is_twin)));
        format!("{}{suffix}.rs", digest(&format!("{}{name}\n{}", self.fingerprint(), cases.join("\n"))))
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
