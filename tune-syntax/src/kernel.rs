//! A function with its attribute.

use std::collections::BTreeSet;
use std::path::Path;

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::{Generics, ItemFn, Type};
use tune_base::digest;

use crate::tokens::check_size;
use crate::{Attribute, Case, Knob, spelling};

/// Attributes that leave the body alone. A tool's have its name as their first word.
#[rustfmt::skip]
const INERT: [&str; 19] = [
    "allow", "cfg", "clippy", "cold", "deny", "deprecated", "diagnostic", "doc", "expect", "export_name", "forbid", "inline",
    "must_use", "no_mangle", "rustfmt", "target_feature", "track_caller", "unsafe", "warn",
];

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

impl Home {
    /// What stands before the block's braces.
    pub fn header(&self) -> Option<TokenStream> {
        match self {
            Self::Module => None,
            Self::Impl { generics, owner, of_trait } => {
                let (of_trait, bounds) = (of_trait.iter(), &generics.where_clause);
                Some(quote!(impl #generics #(#of_trait for)* #owner #bounds))
            }
            Self::Trait { generics, name } => Some(quote!(trait #name #generics)),
        }
    }

    /// The block with that header, or a module if it is none.
    pub fn parse(header: &str) -> Self {
        match syn::parse_str(&format!("{header} {{}}")) {
            Ok(syn::Item::Impl(block)) => {
                Self::Impl { generics: block.generics, owner: block.self_ty, of_trait: block.trait_.map(|it| it.0) }
            }
            Ok(syn::Item::Trait(block)) => Self::Trait { generics: block.generics, name: block.ident },
            _ => Self::Module,
        }
    }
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
    /// The limit that a loop kernel's body passes, if any. Such a body is kept as tokens, and runs as written.
    pub excess: Option<String>,
    /// Whether it has another attribute that may change its body.
    pub has_macros: bool,
}

impl Kernel {
    /// Parses what is between the attribute's parentheses, and the item below it.
    pub fn parse(arguments: TokenStream, item: TokenStream) -> syn::Result<Self> {
        check_size(arguments.clone())?;
        let mut attribute: Attribute = syn::parse2(arguments)?;
        let (mut item, mut oversized) = (Vec::from_iter(item), None);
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
            (None, Some(TokenTree::Group(body))) if attribute.knobs.is_none() => {
                match check_size(body.to_token_stream()) {
                    Err(error) if attribute.gpu.is_none() => {
                        let mut hollow = Group::new(body.delimiter(), TokenStream::new());
                        hollow.set_span(body.span());
                        oversized = Some((std::mem::replace(body, hollow).stream(), error.to_string()));
                    }
                    checked => checked?,
                }
            }
            (None, _) => {}
        }
        let item = item.into_iter().collect();
        let misplaced =
            |error: syn::Error| syn::Error::new(error.span(), "`#[autotune]` belongs on a function with a body");
        let (mut function, (body, excess)): (ItemFn, _) = (syn::parse2(item).map_err(misplaced)?, oversized.unzip());
        function.block.stmts.extend(body.map(|body| syn::Stmt::Item(syn::Item::Verbatim(body))));
        attribute.prepare.iter_mut().try_for_each(|prepare| prepare.resolve(&function.sig))?;
        let paths = Vec::from_iter(function.attrs.iter().map(|attribute| attribute.path().clone()));
        Ok(Self { attribute, function, excess, has_macros: false }.beside(&paths))
    }

    /// The same, with `others` as the names of its other attributes.
    pub fn beside<'a>(self, others: impl IntoIterator<Item = &'a syn::Path>) -> Self {
        let is_inert = |path: &syn::Path| INERT.iter().any(|name| path.segments[0].ident == name);
        Self { has_macros: !others.into_iter().all(is_inert), ..self }
    }

    /// The same loops as a kernel of their own for the GPU, if `gpu = name` asks for that.
    pub fn gpu_twin(&self) -> Option<Self> {
        let (parallel, original, schedule, no_alloc, prepare) = Default::default();
        let attribute =
            Attribute { is_twin: true, parallel, original, schedule, no_alloc, prepare, ..self.attribute.clone() };
        attribute.gpu.is_some().then(|| Self { attribute, ..self.clone() })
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
        let mut flags: Vec<_> = flags.into_iter().filter(|(_, set)| *set).map(|(name, _)| name.to_owned()).collect();
        let prepared = self.attribute.prepare.iter().filter(|_| self.has_brief()).flat_map(|it| &it.arguments);
        flags.extend(BTreeSet::from_iter(prepared.map(|(position, _)| format!("prepare {position}"))));
        let ItemFn { sig, block, .. } = &self.function;
        let inputs = spelling(&sig.inputs);
        let text =
            [&flags.join(","), inputs.trim_end_matches(','), &spelling(&sig.output), &spelling(block)].join("\n");
        digest(&(text + &self.choices()))
    }

    /// Whether `relaxed` can make a difference. It makes none to knobs, or to loops that give only floats.
    fn may_be_relaxed(&self) -> bool {
        self.attribute.relaxed && self.attribute.knobs.is_none() && !self.gives_only_floats()
    }

    /// Whether its signature shows that.
    pub fn gives_only_floats(&self) -> bool {
        let sig = &self.function.sig;
        let (inputs, output) = (spelling(&sig.inputs), spelling(&sig.output));
        let has_other_data =
            inputs.matches('&').count() > inputs.matches("[f32]").count() + inputs.matches("[f64]").count();
        !has_other_data && ["", "->()", "->f32", "->f64"].contains(&output.as_str())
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

    /// The [outlines](crate::Recorded::outline) of its recorded cases.
    pub fn recorded_outlines(&self) -> String {
        self.attribute.cases.iter().filter_map(|case| Some(format!("{},", case.recorded.as_ref()?.outline))).collect()
    }

    /// The same kernel with the cases of those `outlines` after its own.
    pub fn with_outlines(&self, outlines: &str) -> Self {
        let mut kernel = self.clone();
        kernel.attribute.cases.extend(syn::parse_str::<Attribute>(outlines).unwrap_or_default().cases);
        kernel
    }

    /// The keys of the cases in its attribute, which are all that the macro knows by itself.
    pub(crate) fn written_keys(&self) -> Vec<String> {
        self.attribute.cases.iter().filter(|case| case.recorded.is_none()).map(Case::key).collect()
    }

    /// The file through which the build script hands this part of the generated code to the macro.
    pub fn baked_file(&self, part: Part) -> String {
        let cases = self.written_keys();
        let suffix = if part == Part::Words { "-words" } else { "" };
        // One C file may hold several functions of one signature.
        let name = self.attribute.c.as_ref().map(|_| &self.function.sig.ident);
        // A twin's errors name it.
        let name = spelling(name.or(self.attribute.gpu.as_ref().filter(|_| self.attribute.is_twin)));
        format!("{}{suffix}.rs", digest(&format!("{}{name}\n{}", self.fingerprint(), cases.join("\n"))))
    }

    /// What [`located_file`] is given for it. Another attribute may change a loop kernel's tokens, but not its place.
    pub fn located_name(&self, part: Part) -> String {
        if self.has_brief() { format!("{}.rs", self.function.sig.ident.unraw()) } else { self.baked_file(part) }
    }

    /// Whether it is a loop kernel whose body another attribute may change.
    pub fn may_be_rewritten(&self) -> bool {
        self.has_brief() && self.has_macros
    }

    /// The parts that are generated.
    pub fn parts(&self) -> impl Iterator<Item = Part> {
        [Part::Code].into_iter().chain(self.attribute.schedule.is_some().then_some(Part::Words))
    }

    /// Whether the macro generates its code, as for loops on a CPU. It is then handed a brief, as [`Part::Code`].
    pub fn has_brief(&self) -> bool {
        self.attribute.knobs.is_none() && !self.attribute.is_twin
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
