//! Finds kernels by following modules from each target's first file. It cannot see into macros.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::visit::{self, Visit};
use syn::{Attribute, Block, Item, Meta, Signature};
use tune_core::Error;
use tune_syntax::{Home, Kernel};

use crate::cfg::{self, Oracle};

#[derive(Clone)]
pub struct ScannedKernel {
    pub name: String,
    pub place: String,
    /// The file and the line of its name.
    pub location: (PathBuf, usize),
    /// The first file of its crate, and the modules that lead from there.
    pub root: PathBuf,
    pub module: Vec<String>,
    pub home: Home,
    pub kernel: Kernel,
    /// The attribute's arguments and the function, as tokens.
    pub source: String,
}

impl ScannedKernel {
    /// How messages about the kernel begin.
    pub fn mention(&self) -> String {
        format!("{}: `{}`", self.place, self.name)
    }
}

/// An item that may be compiled. One inside a function counts as its module's.
pub struct PlacedItem {
    pub module: Vec<String>,
    pub file: PathBuf,
    pub item: Item,
}

#[derive(Default)]
pub struct Scan {
    /// The kernels that may be compiled, and whose attribute parses.
    pub kernels: Vec<ScannedKernel>,
    /// The kernels that a `cfg` turns off, and whose attribute parses.
    pub disabled: Vec<ScannedKernel>,
    /// The names of all kernels, even those that a `cfg` turns off.
    pub names: Vec<String>,
    pub files: BTreeSet<PathBuf>,
    /// What may hide a kernel: files and attributes that cannot be read. In a build, rustc reports those.
    pub faults: Vec<Error>,
    /// `file:line` of each macro that seems to make a kernel.
    pub in_macros: Vec<String>,
}

struct Scanner<'a> {
    scan: Scan,
    package: &'a Path,
    oracle: &'a Oracle<'a>,
    /// What the attribute is called, through `use … as …` too.
    spellings: BTreeSet<String>,
    /// Each file that was read, and whether a `cfg` had turned it off.
    visited: BTreeSet<(PathBuf, bool)>,
    at: ScanPosition,
    /// `None` unless all items are wanted, and not the kernels.
    items: Option<Vec<PlacedItem>>,
}

#[derive(Clone, Default)]
struct ScanPosition {
    file: PathBuf,
    /// Where the files of this module's own modules lie.
    folder: PathBuf,
    /// What a `#[path]` is relative to.
    base: PathBuf,
    /// The names of all that it is in, and those of the modules alone.
    modules: Vec<String>,
    module: Vec<String>,
    root: PathBuf,
    home: Home,
    is_disabled: bool,
}

pub fn scan(roots: &[PathBuf], package: &Path, oracle: &Oracle<'_>) -> Scan {
    let mut scanner = Scanner::new(package, oracle, None);
    for root in roots {
        scanner.at.root = root.clone();
        scanner.file(root, parent(root));
    }
    scanner.scan
}

/// All items of one crate, and its files.
pub fn items(root: &Path, oracle: &Oracle<'_>) -> (Vec<PlacedItem>, BTreeSet<PathBuf>) {
    let mut scanner = Scanner::new(root, oracle, Some(Vec::new()));
    scanner.file(root, parent(root));
    (scanner.items.unwrap_or_default(), scanner.scan.files)
}

/// Each message of `error` with its line and column in `file`.
pub fn located(error: syn::Error, file: &Path, package: &Path) -> impl Iterator<Item = Error> + use<> {
    let file = file.strip_prefix(package).unwrap_or(file).display().to_string();
    error.into_iter().map(move |each| {
        let start = each.span().start();
        Error::new(&each).at(format!("{file}:{}:{}", start.line, start.column + 1))
    })
}

fn parent(file: &Path) -> PathBuf {
    file.parent().unwrap_or(file).to_owned()
}

impl<'a> Scanner<'a> {
    fn new(package: &'a Path, oracle: &'a Oracle<'a>, items: Option<Vec<PlacedItem>>) -> Self {
        let (spellings, (scan, visited, at)) = (BTreeSet::from(["autotune".to_owned()]), Default::default());
        Self { scan, package, oracle, spellings, visited, at, items }
    }

    fn file(&mut self, path: &Path, folder: PathBuf) {
        let Ok(real) = path.canonicalize() else { return };
        if !self.visited.insert((real, self.at.is_disabled)) {
            return;
        }
        self.scan.files.insert(path.to_owned());
        let text = tune_core::read_text(path).map_err(|error| self.fault([error])).unwrap_or_default();
        // As rustc does, or a string of several lines would differ from the one that the macro sees.
        let text = text.replace("\r\n", "\n");
        // Parsing is slow in an unoptimised script, and most files hold nothing of interest.
        let words = || self.spellings.iter().map(String::as_str).chain(["mod ", "mod\t", "include!"]);
        let is_wanted = self.items.is_some() || words().any(|word| text.contains(word));
        if !is_wanted {
            return;
        }
        let file = match syn::parse_file(&text) {
            Ok(file) => file,
            Err(error) => return self.fault(located(error, path, self.package)),
        };
        self.within(&file.attrs, None, |this, _| {
            this.at = ScanPosition { file: path.to_owned(), folder, base: parent(path), ..this.at.clone() };
            // A `use` holds in its whole module, also above its own line.
            let (uses, rest): (Vec<_>, Vec<_>) = file.items.iter().partition(|item| matches!(item, syn::Item::Use(_)));
            uses.into_iter().chain(rest).for_each(|item| this.visit_item(item));
        });
    }

    fn fault(&mut self, errors: impl IntoIterator<Item = Error>) {
        if !self.at.is_disabled {
            self.scan.faults.extend(errors);
        }
    }

    /// Visits the inside of an item with these attributes, which `visit` gets with `cfg_attr` opened.
    fn within(
        &mut self,
        attributes: &[Attribute],
        name: Option<String>,
        visit: impl FnOnce(&mut Self, &[(Meta, bool)]),
    ) {
        let ((metas, is_enabled), outer) = (cfg::expand(attributes, self.oracle), self.at.clone());
        self.at.is_disabled |= !is_enabled;
        self.at.modules.extend(name);
        visit(self, &metas);
        self.at = outer;
    }

    fn has_attribute(&self, tokens: TokenStream) -> bool {
        let text = tokens.to_string();
        self.spellings.iter().any(|word| text.contains(&format!("# [{word} ")))
    }

    fn bodiless(&mut self, tokens: &TokenStream) {
        if let Ok(function) = syn::parse2::<syn::ForeignItemFn>(tokens.clone()) {
            self.function(&function.attrs, &function.sig, None);
        }
    }

    fn function(&mut self, attributes: &[Attribute], signature: &Signature, body: Option<&Block>) {
        self.within(attributes, Some(signature.ident.unraw().to_string()), |this, metas| {
            let home = std::mem::take(&mut this.at.home);
            for (meta, applies) in metas {
                let name = meta.path().segments.last().map(|last| last.ident.to_string());
                if this.items.is_none() && name.is_some_and(|name| this.spellings.contains(&name)) {
                    let arguments = meta.require_list().map(|list| list.tokens.clone()).unwrap_or_default();
                    let twin_name = this.note_names(&arguments);
                    let is_enabled = *applies && !this.at.is_disabled;
                    let others = metas.iter().filter(|other| other.1 && !std::ptr::eq(&other.0, meta));
                    let others = Vec::from_iter(others.map(|other| other.0.path()));
                    match this.kernel(arguments, &others, signature, body, home.clone(), twin_name) {
                        Ok(found) if is_enabled => this.scan.kernels.extend(found),
                        Ok(found) => this.scan.disabled.extend(found),
                        Err(error) if is_enabled => this.fault(located(error, &this.at.file, this.package)),
                        Err(_) => {}
                    }
                }
            }
            if let Some(body) = body {
                this.visit_block(body);
            }
        });
    }

    /// Notes the name of the kernel that is being visited, and returns that of its GPU twin too.
    fn note_names(&mut self, arguments: &TokenStream) -> Option<String> {
        let twin_name = tune_syntax::name_after("gpu", arguments.clone()).map(|twin| {
            let outer = &self.at.modules[..self.at.modules.len() - 1];
            [outer, &[twin.unraw().to_string()]].concat().join("::")
        });
        self.scan.names.extend([self.at.modules.join("::")].into_iter().chain(twin_name.clone()));
        twin_name
    }

    /// The kernel, and its GPU twin if it has one.
    fn kernel(
        &self,
        arguments: TokenStream,
        other_attributes: &[&syn::Path],
        signature: &Signature,
        body: Option<&Block>,
        home: Home,
        twin_name: Option<String>,
    ) -> syn::Result<Vec<ScannedKernel>> {
        let function = body.map_or_else(|| quote!(#signature;), |body| quote!(#signature #body));
        let source = format!("{arguments}\n{function}");
        let kernel = Kernel::parse(arguments, function)?.beside(other_attributes.iter().copied());
        let (ScanPosition { file, modules, module, root, .. }, line) =
            (self.at.clone(), signature.ident.span().start().line);
        let (name, place) = (modules.join("::"), self.place(line));
        let found = ScannedKernel { name, place, location: (file, line), root, module, home, kernel, source };
        let twin = found.kernel.gpu_twin().zip(twin_name).map(|(kernel, name)| ScannedKernel {
            name,
            kernel,
            ..found.clone()
        });
        Ok([found].into_iter().chain(twin).collect())
    }

    /// `file:line`, in the file that is being visited.
    fn place(&self, line: usize) -> String {
        format!("{}:{line}", self.at.file.strip_prefix(self.package).unwrap_or(&self.at.file).display())
    }
}

impl Visit<'_> for Scanner<'_> {
    fn visit_item(&mut self, item: &Item) {
        let attributes = match item {
            Item::Const(it) => &it.attrs[..],
            Item::Fn(it) => &it.attrs,
            Item::Impl(it) => &it.attrs,
            Item::Macro(it) => &it.attrs,
            Item::Static(it) => &it.attrs,
            Item::Struct(it) => &it.attrs,
            Item::Type(it) => &it.attrs,
            Item::Use(it) => &it.attrs,
            _ => &[],
        };
        if let Some(items) = &mut self.items
            && !self.at.is_disabled
            && !matches!(item, Item::Mod(_))
            && cfg::expand(attributes, self.oracle).1
        {
            items.push(PlacedItem { module: self.at.module.clone(), file: self.at.file.clone(), item: item.clone() });
        }
        // A C kernel has no body, which makes it no item that syn knows.
        if let Item::Verbatim(tokens) = item {
            self.bodiless(tokens);
        }
        visit::visit_item(self, item);
    }

    fn visit_impl_item(&mut self, item: &syn::ImplItem) {
        if let syn::ImplItem::Verbatim(tokens) = item {
            self.bodiless(tokens);
        }
        visit::visit_impl_item(self, item);
    }

    fn visit_item_mod(&mut self, module: &syn::ItemMod) {
        let name = module.ident.unraw().to_string();
        self.within(&module.attrs, Some(name.clone()), |this, metas| {
            this.at.module.push(name.clone());
            let named = metas.iter().filter(|(meta, applies)| *applies && meta.path().is_ident("path"));
            let paths = named.filter_map(|(meta, _)| cfg::string(&meta.require_name_value().ok()?.value));
            let paths: Vec<_> = paths.map(|path| this.at.base.join(path)).collect();
            let folder = this.at.folder.join(&name);
            if module.content.is_some() {
                this.at.folder = paths.into_iter().next().unwrap_or(folder);
                this.at.base = this.at.folder.clone();
                visit::visit_item_mod(this, module);
            } else if paths.is_empty() {
                this.file(&this.at.folder.join(format!("{name}.rs")), folder.clone());
                this.file(&folder.join("mod.rs"), folder);
            } else {
                paths.iter().for_each(|path| this.file(path, parent(path)));
            }
        });
    }

    fn visit_item_macro(&mut self, item: &syn::ItemMacro) {
        if !self.at.is_disabled && self.items.is_none() && self.has_attribute(item.mac.tokens.clone()) {
            self.scan.in_macros.push(self.place(item.mac.bang_token.spans[0].start().line));
        }
        if let (true, Ok(path)) = (item.mac.path.is_ident("include"), item.mac.parse_body::<syn::LitStr>()) {
            let path = parent(&self.at.file).join(path.value());
            self.within(&item.attrs, None, |this, _| this.file(&path, parent(&path)));
        }
    }

    fn visit_use_rename(&mut self, rename: &syn::UseRename) {
        if rename.ident == "autotune" {
            self.spellings.insert(rename.rename.to_string());
        }
    }

    fn visit_item_impl(&mut self, block: &syn::ItemImpl) {
        let name = match &*block.self_ty {
            syn::Type::Path(path) => path.path.segments.last().map(|last| last.ident.to_string()),
            _ => None,
        };
        self.within(&block.attrs, name, |this, _| {
            let of_trait = block.trait_.clone().map(|(path, _)| path);
            this.at.home = Home::Impl { generics: block.generics.clone(), owner: block.self_ty.clone(), of_trait };
            visit::visit_item_impl(this, block);
        });
    }

    fn visit_item_trait(&mut self, block: &syn::ItemTrait) {
        self.within(&block.attrs, Some(block.ident.to_string()), |this, _| {
            this.at.home = Home::Trait { generics: block.generics.clone(), name: block.ident.clone() };
            visit::visit_item_trait(this, block);
        });
    }

    fn visit_item_fn(&mut self, function: &syn::ItemFn) {
        self.function(&function.attrs, &function.sig, Some(&function.block));
    }

    fn visit_impl_item_fn(&mut self, function: &syn::ImplItemFn) {
        self.function(&function.attrs, &function.sig, Some(&function.block));
    }

    fn visit_trait_item_fn(&mut self, function: &syn::TraitItemFn) {
        if let Some(body) = &function.default {
            self.function(&function.attrs, &function.sig, Some(body));
        }
    }
}
