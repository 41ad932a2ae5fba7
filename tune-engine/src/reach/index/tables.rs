//! What the index keeps of each module, definition and look-up.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::rc::Rc;

use proc_macro2::TokenStream;
use quote::ToTokens;

use crate::reach::packages::PackageCrates;

pub struct Definition {
    pub syntax: Box<dyn ToTokens>,
    pub module: usize,
    pub file: PathBuf,
    /// The line of its name.
    pub line: Option<usize>,
    pub is_macro: bool,
    /// For a member of an `impl`, that block without members.
    pub home: Option<TokenStream>,
}

/// What a path may mean.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Resolution {
    Definition(usize),
    Module(usize),
    Package {
        user: String,
        name: String,
    },
    /// A path into the standard library, which may or may not exist.
    Standard(Vec<String>),
}

/// What a module binds a name to.
#[derive(Clone)]
pub enum Binding {
    Here(Resolution),
    Import(Vec<String>),
}

pub struct Module {
    pub package: Option<Rc<PackageCrates>>,
    pub root: usize,
    pub parent: Option<usize>,
    pub names: BTreeMap<String, Vec<Binding>>,
    pub globs: Vec<Vec<String>>,
    /// In a root: the crate's macros, which are found by name alone.
    pub macros: BTreeMap<String, Vec<usize>>,
    pub foreign_traits: Option<Vec<Resolution>>,
}

/// An `impl` or a trait, whose members are reached by name.
pub struct MemberBlock {
    pub module: usize,
    pub owner: TokenStream,
    pub of_trait: Option<syn::Path>,
    pub members: Vec<(String, usize)>,
    /// The definitions that the header names, and whether the language may call the members without naming them.
    pub resolved: Option<(Vec<usize>, bool)>,
}

/// A module, and a name in it.
pub type LookupKey = (usize, String);

#[derive(Default)]
pub struct Lookups {
    pub settled: BTreeMap<LookupKey, BTreeSet<Resolution>>,
    /// The answers so far, to the questions that the path at hand has raised.
    pub provisional: BTreeMap<LookupKey, BTreeSet<Resolution>>,
    pub asked_this_round: BTreeSet<LookupKey>,
    pub has_changed: bool,
}
