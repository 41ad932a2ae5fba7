//! The items of crates by module and name. A crate is read when a path first leads into it.

mod read;
mod resolve;
mod tables;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};

pub(super) use self::tables::Resolution;
use self::tables::{Binding, Definition, Lookups, MemberBlock, Module};
use super::mentions::Mentions;
use crate::cargo::Cargo;

pub(super) struct Index<'a> {
    cargo: &'a Cargo,
    pub definitions: Vec<Definition>,
    modules: Vec<Module>,
    blocks: Vec<MemberBlock>,
    roots: BTreeMap<PathBuf, usize>,
    lookups: Lookups,
}

impl<'a> Index<'a> {
    pub fn new(cargo: &'a Cargo) -> Self {
        let (definitions, modules, blocks, roots, lookups) = Default::default();
        Self { cargo, definitions, modules, blocks, roots, lookups }
    }

    /// The module at `path` in the package's crate that starts with the file `root`.
    pub fn module(&mut self, root: &Path, path: &[String]) -> usize {
        let root = self.load(&self.cargo.package, Some(root));
        self.descend(root, path)
    }

    /// What `module` imports from other crates but never names: traits, whose methods any call there may use.
    pub fn foreign_traits(&mut self, module: usize) -> Vec<Resolution> {
        if let Some(known) = &self.modules[module].foreign_traits {
            return known.clone();
        }
        let imports = self.modules[module].names.iter().filter(|(name, _)| !name.starts_with(char::is_lowercase));
        let imports =
            imports.flat_map(|(name, entries)| entries.iter().map(move |entry| (name.clone(), entry.clone())));
        let mut unnamed = Vec::new();
        for (name, entry) in imports.collect::<Vec<_>>() {
            let Binding::Import(path) = entry else { continue };
            let mut targets = self.resolve(module, &path);
            targets.retain(|target| matches!(target, Resolution::Package { .. }));
            let mut here = self.definitions.iter().filter(|definition| definition.module == module);
            let is_path = |it: &Definition| {
                Mentions::of(it.syntax.to_token_stream()).paths.iter().any(|path| path.len() > 1 && path[0] == name)
            };
            if !targets.is_empty() && !here.any(is_path) {
                unnamed.extend(targets);
            }
        }
        self.modules[module].foreign_traits.insert(unnamed).clone()
    }

    /// The members that are in use and not yet among `reached`.
    pub fn members_used(&mut self, names: &BTreeSet<String>, reached: &BTreeSet<usize>) -> Vec<usize> {
        let mut used = Vec::new();
        for number in 0..self.blocks.len() {
            let block = &self.blocks[number];
            if block.of_trait.is_none() && !block.members.iter().any(|(name, _)| names.contains(name)) {
                continue;
            }
            let (owners, is_implicit) = self.owners(number);
            if owners.is_empty() || owners.iter().any(|owner| reached.contains(owner)) {
                let is_named = |name: &String| names.contains(name) || (name == "fmt" && names.contains("to_string"));
                let is_used = |name: &String| is_named(name) || (is_implicit && name != "fmt");
                let members = self.blocks[number].members.iter();
                used.extend(members.filter(|(name, it)| is_used(name) && !reached.contains(it)).map(|(_, it)| *it));
            }
        }
        used
    }

    fn owners(&mut self, number: usize) -> (Vec<usize>, bool) {
        let MemberBlock { module, owner, of_trait, resolved, .. } = &self.blocks[number];
        if let Some(known) = resolved {
            return known.clone();
        }
        let (module, owner, of_trait) = (*module, owner.clone(), of_trait.clone());
        let mut defined = |tokens: TokenStream| -> Vec<usize> {
            let targets = Mentions::of(tokens).paths.into_iter().flat_map(|path| self.resolve(module, &path));
            targets.filter_map(|it| if let Resolution::Definition(number) = it { Some(number) } else { None }).collect()
        };
        // Operators, `Drop`, `Iterator` and other crates' traits are called from code that is not in sight.
        let foreign = of_trait.filter(|path| {
            let names = path.segments.iter().map(|segment| &segment.ident);
            defined(quote!(#(#names)::*)).is_empty()
        });
        let owners = defined(quote!(#owner; #foreign));
        let is_implicit = foreign.is_some() && !owners.is_empty();
        self.blocks[number].resolved.insert((owners, is_implicit)).clone()
    }
}
