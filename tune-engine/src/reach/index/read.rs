//! Fills the index with the items of one crate.

use std::collections::BTreeSet;
use std::path::Path;
use std::rc::Rc;

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::{Ident, ImplItem, Item, ItemImpl, ItemTrait, TraitItem, UseTree};

use super::Index;
use super::tables::{Binding, Definition, MemberBlock, Module, Resolution};
use crate::cfg::{self, Predicate};
use crate::reach::packages::PackageCrates;
use crate::scan::{self, PlacedItem};

/// Words after which a macro's tokens name a new item.
const DEFINERS: [&str; 7] = ["fn", "const", "static", "ref", "struct", "enum", "type"];

impl Index<'_> {
    /// Reads the crate that starts with `root`, or the package's library.
    pub(super) fn load(&mut self, folder: &Path, root: Option<&Path>) -> usize {
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let key = real(root.unwrap_or(folder));
        if let Some(&known) = self.roots.get(&key) {
            return known;
        }
        let package = PackageCrates::read(folder).map(Rc::new);
        let file = root.map(Path::to_owned).or_else(|| Some(package.as_ref()?.library.clone())).unwrap_or_default();
        let top = self.new_module(package, self.modules.len(), None);
        self.roots.insert(key, top);
        // Cargo tells a script the features of its own package alone.
        let (cargo, is_own) = (self.cargo, real(folder) == real(&self.cargo.package));
        let oracle = |predicate: &Predicate| cargo.cfg(predicate).filter(|_| is_own || predicate.name != "feature");
        let (items, files) = scan::items(&file, &oracle);
        files.iter().for_each(|file| cargo.watch(file));
        for PlacedItem { module, file, item } in items {
            let module = self.descend(top, &module);
            self.add(item, module, &file, &oracle);
        }
        top
    }

    fn new_module(&mut self, package: Option<Rc<PackageCrates>>, root: usize, parent: Option<usize>) -> usize {
        let (names, globs, macros) = Default::default();
        self.modules.push(Module { package, root, parent, names, globs, macros, foreign_traits: None });
        self.modules.len() - 1
    }

    pub(super) fn descend(&mut self, from: usize, path: &[String]) -> usize {
        path.iter().fold(from, |parent, name| {
            let mut entries = self.modules[parent].names.get(name).into_iter().flatten();
            let known = entries
                .find_map(|it| if let Binding::Here(Resolution::Module(child)) = it { Some(*child) } else { None });
            known.unwrap_or_else(|| {
                let child =
                    self.new_module(self.modules[parent].package.clone(), self.modules[parent].root, Some(parent));
                self.name(parent, name.clone(), Binding::Here(Resolution::Module(child)));
                child
            })
        })
    }

    fn name(&mut self, module: usize, name: String, entry: Binding) {
        self.modules[module].names.entry(name).or_default().push(entry);
    }

    fn define(&mut self, syntax: impl ToTokens + 'static, module: usize, file: &Path, name: Option<&Ident>) -> usize {
        let line = name.map(|name| name.span().start().line);
        self.definitions.push(Definition {
            syntax: Box::new(syntax),
            module,
            file: file.to_owned(),
            line,
            is_macro: false,
            home: None,
        });
        self.definitions.len() - 1
    }

    fn add(&mut self, item: Item, module: usize, file: &Path, oracle: &cfg::Oracle<'_>) {
        let name = match &item {
            Item::Const(item) => item.ident.clone(),
            Item::Enum(item) => item.ident.clone(),
            Item::Fn(item) => item.sig.ident.clone(),
            Item::Static(item) => item.ident.clone(),
            Item::Struct(item) => item.ident.clone(),
            Item::Type(item) => item.ident.clone(),
            Item::Union(item) => item.ident.clone(),
            Item::Use(item) => return self.import(&item.tree, Vec::new(), module),
            Item::ExternCrate(item) => {
                let name = item.rename.as_ref().map_or(&item.ident, |(_, name)| name);
                return self.name(module, text(name), Binding::Import(vec![text(&item.ident)]));
            }
            Item::Impl(block) => return self.add_impl(block, module, file, oracle),
            Item::Trait(block) => return self.add_trait(block, module, file),
            _ => return self.add_opaque(item, module, file),
        };
        let number = self.define(item, module, file, Some(&name));
        self.name(module, text(&name), Binding::Here(Resolution::Definition(number)));
    }

    fn add_impl(&mut self, block: &ItemImpl, module: usize, file: &Path, oracle: &cfg::Oracle<'_>) {
        let members = block.items.iter().filter_map(|member| match member {
            ImplItem::Const(it) => Some((&it.ident, &it.attrs, member)),
            ImplItem::Fn(it) => Some((&it.sig.ident, &it.attrs, member)),
            ImplItem::Type(it) => Some((&it.ident, &it.attrs, member)),
            _ => None,
        });
        let members = members.filter(|(_, attributes, _)| cfg::expand(attributes, oracle).1);
        let members: Vec<_> =
            members.map(|(name, _, it)| (text(name), self.define(it.clone(), module, file, Some(name)))).collect();
        let home = ItemImpl { attrs: Vec::new(), items: Vec::new(), ..block.clone() }.into_token_stream();
        members.iter().for_each(|&(_, number)| self.definitions[number].home = Some(home.clone()));
        let (owner, of_trait) = (block.self_ty.to_token_stream(), block.trait_.clone().map(|(path, _)| path));
        self.blocks.push(MemberBlock { module, owner, of_trait, members, resolved: None });
    }

    fn add_trait(&mut self, block: &ItemTrait, module: usize, file: &Path) {
        let members = block.items.iter().filter_map(|member| match member {
            TraitItem::Const(it) => Some((&it.ident, member)),
            TraitItem::Fn(it) => Some((&it.sig.ident, member)),
            _ => None,
        });
        let members =
            members.map(|(name, it)| (text(name), self.define(it.clone(), module, file, Some(name)))).collect();
        self.blocks.push(MemberBlock { module, owner: quote!(), of_trait: None, members, resolved: None });
        let (name, bounds) = (&block.ident, &block.supertraits);
        let header = self.define(quote!(trait #name: #bounds), module, file, None);
        self.name(module, text(name), Binding::Here(Resolution::Definition(header)));
    }

    /// A macro, a call of one or an `extern` block answers to every name that it seems to define.
    fn add_opaque(&mut self, item: Item, module: usize, file: &Path) {
        let (tokens, own_name) = match &item {
            Item::Macro(call) => (call.mac.tokens.clone(), call.ident.as_ref().map(Ident::to_string)),
            other => (other.to_token_stream(), None),
        };
        let words = words(tokens);
        let defined = words.windows(2).filter(|pair| DEFINERS.contains(&&*pair[0])).map(|pair| pair[1].clone());
        let mut names: BTreeSet<_> = defined.collect();
        let number = self.define(item, module, file, None);
        // Any of them may be a method.
        let members = names.iter().map(|name| (name.clone(), number)).collect();
        self.blocks.push(MemberBlock { module, owner: quote!(), of_trait: None, members, resolved: None });
        if own_name.is_some() {
            self.definitions[number].is_macro = true;
            let root = self.modules[module].root;
            for name in names.into_iter().chain(own_name) {
                self.modules[root].macros.entry(name).or_default().push(number);
            }
            return;
        }
        if names.is_empty() {
            names.extend(words.into_iter().filter(|word| !tune_syntax::is_primitive(word)));
        }
        names.into_iter().for_each(|name| self.name(module, name, Binding::Here(Resolution::Definition(number))));
    }

    fn import(&mut self, tree: &UseTree, mut path: Vec<String>, module: usize) {
        let (last, name) = match tree {
            UseTree::Path(step) => {
                path.push(text(&step.ident));
                return self.import(&step.tree, path, module);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.import(tree, path.clone(), module));
            }
            UseTree::Glob(_) => return self.modules[module].globs.push(path),
            UseTree::Name(it) => (&it.ident, None),
            UseTree::Rename(it) => (&it.ident, Some(text(&it.rename))),
        };
        if last != "self" {
            path.push(text(last));
        }
        self.name(module, name.or_else(|| path.last().cloned()).unwrap_or_default(), Binding::Import(path));
    }
}

fn text(name: &Ident) -> String {
    name.unraw().to_string()
}

/// The identifiers in order, less a macro's own `$variables` and less `mut`.
fn words(tokens: TokenStream) -> Vec<String> {
    let within = |token| match token {
        TokenTree::Group(group) => words(group.stream()),
        TokenTree::Ident(word) if word != "mut" => vec![word.to_string()],
        TokenTree::Punct(mark) if mark.as_char() == '$' => vec!["$".to_owned()],
        _ => Vec::new(),
    };
    tokens.into_iter().flat_map(within).collect()
}
