//! Finds kernels by following modules from each target's first file. It cannot see into macros.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::visit::{self, Visit};
use syn::{Attribute, Block, Meta, Signature};
use tune_syntax::Kernel;

use crate::cfg::{self, Oracle};

pub struct Found {
    pub name: String,
    pub place: String,
    pub kernel: Kernel,
}

#[derive(Default)]
pub struct Scan {
    /// Those that may be compiled, and whose attribute parses.
    pub kernels: Vec<Found>,
    /// Of all kernels, even those that a `cfg` turns off.
    pub names: Vec<String>,
    pub files: BTreeSet<PathBuf>,
}

struct Scanner<'a> {
    scan: Scan,
    package: &'a Path,
    oracle: &'a Oracle<'a>,
    /// What the attribute is called, through `use … as …` too.
    spellings: BTreeSet<String>,
    /// Each file that was read, and whether a `cfg` had turned it off.
    visited: BTreeSet<(PathBuf, bool)>,
    at: Position,
}

#[derive(Clone, Default)]
struct Position {
    file: PathBuf,
    /// Where the files of this module's own modules lie.
    folder: PathBuf,
    /// What a `#[path]` is relative to.
    base: PathBuf,
    modules: Vec<String>,
    is_disabled: bool,
}

/// Files that cannot be read or parsed are passed over: rustc will say what is wrong with them.
pub fn scan(roots: &[PathBuf], package: &Path, oracle: &Oracle<'_>) -> Scan {
    let spellings = BTreeSet::from(["autotune".to_owned()]);
    let mut scanner = Scanner {
        scan: Scan::default(),
        package,
        oracle,
        spellings,
        visited: BTreeSet::new(),
        at: Position::default(),
    };
    roots.iter().for_each(|root| scanner.file(root, parent(root)));
    scanner.scan
}

fn parent(file: &Path) -> PathBuf {
    file.parent().unwrap_or(file).to_owned()
}

impl Scanner<'_> {
    fn file(&mut self, path: &Path, folder: PathBuf) {
        let Ok(real) = path.canonicalize() else { return };
        if !self.visited.insert((real, self.at.is_disabled)) {
            return;
        }
        self.scan.files.insert(path.to_owned());
        let text = std::fs::read_to_string(path).unwrap_or_default();
        // Parsing is slow in an unoptimised script, and most files hold nothing of interest.
        let words = self.spellings.iter().map(String::as_str).chain(["mod ", "mod\t", "include!"]);
        let Some(Ok(file)) = words.into_iter().any(|word| text.contains(word)).then(|| syn::parse_file(&text)) else {
            return;
        };
        self.within(&file.attrs, None, |this, _| {
            this.at = Position { file: path.to_owned(), folder, base: parent(path), ..this.at.clone() };
            // A `use` holds in its whole module, also above its own line.
            let (uses, rest): (Vec<_>, Vec<_>) = file.items.iter().partition(|item| matches!(item, syn::Item::Use(_)));
            uses.into_iter().chain(rest).for_each(|item| this.visit_item(item));
        });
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

    fn function(&mut self, attributes: &[Attribute], signature: &Signature, body: &Block) {
        self.within(attributes, Some(signature.ident.unraw().to_string()), |this, metas| {
            for (meta, applies) in metas {
                if !meta.path().segments.last().is_some_and(|last| this.spellings.contains(&last.ident.to_string())) {
                    continue;
                }
                let name = this.at.modules.join("::");
                this.scan.names.push(name.clone());
                let arguments = meta.require_list().map_or_else(|_| TokenStream::new(), |list| list.tokens.clone());
                if let (true, Ok(kernel)) =
                    (*applies && !this.at.is_disabled, Kernel::parse(arguments, quote!(#signature #body)))
                {
                    let file = this.at.file.strip_prefix(this.package).unwrap_or(&this.at.file);
                    let place = format!("{}:{}", file.display(), signature.ident.span().start().line);
                    this.scan.kernels.push(Found { name, place, kernel });
                }
            }
            this.visit_block(body);
        });
    }
}

impl Visit<'_> for Scanner<'_> {
    fn visit_item_mod(&mut self, module: &syn::ItemMod) {
        let name = module.ident.unraw().to_string();
        self.within(&module.attrs, Some(name.clone()), |this, metas| {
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
        self.within(&block.attrs, name, |this, _| visit::visit_item_impl(this, block));
    }

    fn visit_item_trait(&mut self, block: &syn::ItemTrait) {
        self.within(&block.attrs, Some(block.ident.to_string()), |this, _| visit::visit_item_trait(this, block));
    }

    fn visit_item_fn(&mut self, function: &syn::ItemFn) {
        self.function(&function.attrs, &function.sig, &function.block);
    }

    fn visit_impl_item_fn(&mut self, function: &syn::ImplItemFn) {
        self.function(&function.attrs, &function.sig, &function.block);
    }

    fn visit_trait_item_fn(&mut self, function: &syn::TraitItemFn) {
        function.default.iter().for_each(|body| self.function(&function.attrs, &function.sig, body));
    }
}
