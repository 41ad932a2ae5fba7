//! The items that a loop kernel names beyond its own tokens: helpers, constants, aliases and structs.

use std::collections::{BTreeMap, BTreeSet};

use syn::visit::{self, Visit};

use crate::{Kernel, is_primitive};

/// All that a kernel reaches, with its names resolved.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Surroundings {
    /// The kernel's `impl`, without members.
    pub home: Option<String>,
    pub definitions: Vec<Definition>,
    /// For each module, the kernel's first: all that the paths used there, such as `a::b`, may mean.
    pub scopes: Vec<BTreeMap<String, Vec<Meaning>>>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Definition {
    /// With the line breaks of its file.
    pub source: String,
    pub scope: usize,
    /// For a member, its `impl` without members.
    pub home: Option<String>,
    /// The file and the line at which `source` starts.
    pub start: (String, usize),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Meaning {
    Definition(usize),
    /// A path that starts with `std` or `core`.
    Standard(String),
}

#[derive(Default)]
struct Names {
    bound: BTreeSet<String>,
    used: BTreeSet<String>,
    calls_by_name: bool,
}

impl Visit<'_> for Names {
    fn visit_pat_ident(&mut self, pattern: &syn::PatIdent) {
        self.bound.insert(pattern.ident.to_string());
    }

    fn visit_item_const(&mut self, constant: &syn::ItemConst) {
        self.bound.insert(constant.ident.to_string());
        visit::visit_item_const(self, constant);
    }

    fn visit_expr_call(&mut self, call: &syn::ExprCall) {
        self.calls_by_name |= matches!(&*call.func, syn::Expr::Path(path) if path.path.get_ident().is_some());
        visit::visit_expr_call(self, call);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.used.extend(path.segments.first().map(|first| first.ident.to_string()));
        visit::visit_path(self, path);
    }

    fn visit_attribute(&mut self, _: &syn::Attribute) {}

    fn visit_macro(&mut self, call: &syn::Macro) {
        let parse = syn::punctuated::Punctuated::<syn::Expr, syn::Token![,]>::parse_terminated;
        match call.parse_body_with(parse) {
            // What a panic prints is never analysed.
            Ok(_) if call.path.is_ident("panic") => {}
            Ok(arguments) => {
                let compares = call.path.get_ident().is_some_and(|name| !name.to_string().ends_with("assert"));
                arguments.iter().take(1 + usize::from(compares)).for_each(|argument| self.visit_expr(argument));
            }
            Err(_) => self.calls_by_name = true,
        }
    }
}

impl Kernel {
    /// Whether its signature or body may name anything but its own variables and the standard library.
    pub fn looks_outside(&self) -> bool {
        let mut names = Names::default();
        names.visit_signature(&self.function.sig);
        names.visit_block(&self.function.block);
        let is_known =
            |name: &String| names.bound.contains(name) || is_primitive(name) || name == "std" || name == "core";
        names.calls_by_name || self.function.sig.receiver().is_some() || !names.used.iter().all(is_known)
    }
}
