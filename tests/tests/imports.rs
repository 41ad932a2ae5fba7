//! No files of a published crate import each other in a circle.
//!
//! A file imports another if it names an item that the other defines, through however many re-exports. `mod`
//! declarations, re-exports, unit tests and quoted code import nothing. To the files outside it, a folder counts as one
//! file. Method calls are not followed, since that takes types.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::{Path, PathBuf};
use std::process::Command;

use autotune_tests::repository;
use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Item, UseTree};

#[test]
fn no_files_import_each_other_in_a_circle() {
    let crates = published_crates();
    assert!(crates.iter().any(|folder| folder.ends_with("autotune")), "{crates:?}");
    let mut report = String::new();
    for sources in crates.iter().map(|folder| folder.join("src")) {
        for circle in circles(&sources) {
            report += &format!("\nin {}:\n  {}\n", sources.display(), circle.join("\n  "));
        }
    }
    assert!(report.is_empty(), "files import each other in a circle\n{report}");
}

#[test]
fn a_circle_is_followed_through_re_exports_globs_and_macros() {
    let found = circles_among(&[
        ("lib.rs", "mod a; mod b; mod c; pub use b::B as Renamed; pub use c::*;"),
        ("a.rs", "use crate::Renamed; pub struct A;"),
        ("b.rs", "use super::*; pub struct B(C);"),
        ("c.rs", "use crate::a::{self}; pub struct C; fn f() { dbg!(a::A); }"),
    ]);
    assert_eq!(found, [["a.rs uses B of b.rs", "b.rs uses C of c.rs", "c.rs uses A of a.rs"]]);
}

#[test]
fn a_parent_and_its_child_make_a_circle() {
    let found = circles_among(&[
        ("main.rs", "mod run; pub use run::run; struct Options; fn main() { let run = run(); }"),
        ("run.rs", "pub fn run(_: super::Options) {}"),
    ]);
    assert_eq!(found, [["main.rs uses run of run.rs", "run.rs uses Options of main.rs"]]);
}

#[test]
fn two_folders_make_a_circle_through_different_files() {
    let found = circles_among(&[
        ("lib.rs", "mod a; mod b;"),
        ("a/mod.rs", "pub mod x; pub struct A;"),
        ("a/x.rs", "use crate::b::B;"),
        ("b.rs", "mod y; pub struct B;"),
        ("b/y.rs", "use crate::a::A;"),
    ]);
    assert_eq!(found, [["a/x.rs uses B of b.rs", "b/y.rs uses A of a/mod.rs"]]);
}

#[test]
fn re_exports_variables_unit_tests_and_quoted_code_make_no_circle() {
    let root = "mod a; pub use a::f; struct Root;
        fn code(f: u8) { quote!(crate::a::f); dbg!(f); }
        #[cfg(test)] mod tests { use crate::a::f; }";
    assert!(circles_among(&[("lib.rs", root), ("a.rs", "pub fn f(_: crate::Root) {}")]).is_empty());
}

/// The folders of the workspace's packages that have no `publish = false`.
fn published_crates() -> Vec<PathBuf> {
    let mut cargo = Command::new(env!("CARGO"));
    let output =
        cargo.args(["metadata", "--no-deps", "--format-version=1"]).current_dir(repository()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let metadata: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    let published = metadata["packages"].as_array().unwrap().iter().filter(|package| package["publish"].is_null());
    published.map(|package| Path::new(package["manifest_path"].as_str().unwrap()).with_file_name("")).collect()
}

fn circles_among(files: &[(&str, &str)]) -> Vec<Vec<String>> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let file = folder.path().join(name);
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(file, text).unwrap();
    }
    circles(folder.path())
}

/// Circles of the crate in `sources`, as a line for each import. Any file in a circle is in one of these.
fn circles(sources: &Path) -> Vec<Vec<String>> {
    let imports = Crate::read(sources).imports();
    let mut reported = BTreeSet::new();
    let mut circles = Vec::new();
    for start in imports.keys() {
        if !reported.contains(start)
            && let Some(circle) = shortest_circle(&imports, start)
        {
            circles.push(circle.windows(2).map(|pair| imports[pair[0]][pair[1]].clone()).collect());
            reported.extend(circle);
        }
    }
    circles
}

fn shortest_circle<'a>(imports: &'a Imports, start: &'a Unit) -> Option<Vec<&'a Unit>> {
    let mut seen = BTreeSet::new();
    let mut routes = VecDeque::from([vec![start]]);
    while let Some(route) = routes.pop_front() {
        for next in imports.get(*route.last()?).into_iter().flat_map(BTreeMap::keys) {
            let longer = [&route[..], &[next]].concat();
            if next == start {
                return Some(longer);
            } else if seen.insert(next) {
                routes.push_back(longer);
            }
        }
    }
    None
}

/// The segments of a path. A module is known by its path from the crate's root.
type Segments = Vec<String>;

/// What imports or is imported.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Unit {
    /// A module's own file, as its submodules see it.
    File(Segments),
    /// A module with all its submodules, as its parent and its siblings see it.
    Tree(Segments),
}

/// For each unit, those that it imports, each with an example in words.
type Imports = BTreeMap<Unit, BTreeMap<Unit, String>>;

enum Target {
    Module(Segments),
    Item { module: Segments, name: String },
}

struct Crate {
    modules: BTreeMap<Segments, Module>,
}

impl Crate {
    fn read(sources: &Path) -> Self {
        let mut this = Self { modules: BTreeMap::new() };
        this.read_file(sources, Vec::new(), ["lib.rs".into(), "main.rs".into()]);
        this
    }

    fn read_file(&mut self, sources: &Path, path: Segments, candidates: [PathBuf; 2]) {
        let file = candidates.iter().find(|file| sources.join(file).exists());
        let file = file.unwrap_or_else(|| panic!("{} has none of {candidates:?}", sources.display()));
        let parsed = syn::parse_file(&std::fs::read_to_string(sources.join(file)).unwrap()).unwrap();
        let module = Module { file: file.clone(), file_module: path.clone(), ..Module::default() };
        self.read_items(sources, path, module, &parsed.items);
    }

    fn read_items(&mut self, sources: &Path, path: Segments, mut module: Module, items: &[Item]) {
        for item in items {
            let Item::Mod(declared) = item else {
                module.defined.extend(name_of(item).map(ToString::to_string));
                module.visit_item(item);
                continue;
            };
            if declared.attrs.iter().any(is_cfg_test) {
                continue;
            }
            let child = [&path[..], &[declared.ident.to_string()]].concat();
            if let Some((_, items)) = &declared.content {
                let (file, file_module) = (module.file.clone(), module.file_module.clone());
                self.read_items(sources, child, Module { file, file_module, ..Module::default() }, items);
            } else {
                let stem: PathBuf = child.iter().collect();
                self.read_file(sources, child, [stem.with_extension("rs"), stem.join("mod.rs")]);
            }
        }
        self.modules.insert(path, module);
    }

    fn imports(&self) -> Imports {
        let mut imports = Imports::new();
        for (path, user) in &self.modules {
            for target in user.mentions.iter().flat_map(|mention| self.resolve(path, mention, &[])) {
                let Target::Item { module, name } = target else { continue };
                let owner = &self.modules[&module];
                if owner.file == user.file {
                    continue;
                }
                let shared = user.file_module.iter().zip(&owner.file_module).take_while(|(a, b)| a == b).count();
                let unit = |module: &Module| match module.file_module.get(..=shared) {
                    Some(tree) => Unit::Tree(tree.to_vec()),
                    None => Unit::File(module.file_module.clone()),
                };
                let example = format!("{} uses {name} of {}", user.file.display(), owner.file.display());
                imports.entry(unit(user)).or_default().entry(unit(owner)).or_insert(example);
            }
        }
        imports
    }

    /// What `path` means in `scope`: nothing outside the crate, and two things if a function has a module's name.
    /// `pending` holds the look-ups in progress, since globs may lead back to them.
    fn resolve(&self, scope: &[String], path: &[String], pending: &[(&[String], &str)]) -> Vec<Target> {
        let Some((name, rest)) = path.split_first() else { return vec![Target::Module(scope.to_vec())] };
        let found = match name.as_str() {
            "crate" => vec![Target::Module(Vec::new())],
            "self" => vec![Target::Module(scope.to_vec())],
            "super" => scope.split_last().map(|(_, parent)| Target::Module(parent.to_vec())).into_iter().collect(),
            _ => self.look_up(scope, name, pending),
        };
        let passes_a_module = !rest.is_empty() && found.iter().any(|target| matches!(target, Target::Module(_)));
        let follow = |target| match target {
            Target::Module(module) => match (self.resolve(&module, rest, pending), rest.first()) {
                // A name that a module neither defines nor imports comes from one of its macro calls.
                (found, Some(name)) if found.is_empty() && self.modules[&module].may_generate(name) => {
                    vec![Target::Item { module, name: name.clone() }]
                }
                (found, _) => found,
            },
            Target::Item { .. } if passes_a_module => Vec::new(),
            item => vec![item],
        };
        found.into_iter().flat_map(follow).collect()
    }

    fn look_up(&self, scope: &[String], name: &str, pending: &[(&[String], &str)]) -> Vec<Target> {
        let module = &self.modules[scope];
        let child = [scope, &[name.to_owned()]].concat();
        let mut found = Vec::new();
        if self.modules.contains_key(&child) {
            found.push(Target::Module(child));
        }
        if module.defined.contains(name) {
            found.push(Target::Item { module: scope.to_vec(), name: name.to_owned() });
        }
        if pending.contains(&(scope, name)) {
            return found;
        }
        let pending = [pending, &[(scope, name)]].concat();
        for path in module.aliases.get(name).into_iter().flatten() {
            found.extend(self.resolve(scope, path, &pending));
        }
        if found.is_empty() && !module.aliases.contains_key(name) {
            for target in module.globs.iter().flat_map(|glob| self.resolve(scope, glob, &pending)) {
                if let Target::Module(source) = target {
                    found.extend(self.look_up(&source, name, &pending));
                }
            }
        }
        found
    }
}

#[derive(Default)]
struct Module {
    file: PathBuf,
    /// The module that is the whole of `file`: this one, unless this one is written inline.
    file_module: Segments,
    defined: BTreeSet<String>,
    calls_item_macros: bool,
    /// The names that `use` items bind. Under `cfg`, one name may have several paths.
    aliases: BTreeMap<String, Vec<Segments>>,
    globs: Vec<Segments>,
    /// Every path in the code, and in `use` items that are no re-exports.
    mentions: BTreeSet<Segments>,
    /// The variables so far of the function that is being read. Each hides any item of its name.
    variables: BTreeSet<String>,
}

impl Module {
    fn may_generate(&self, name: &str) -> bool {
        self.calls_item_macros && !self.aliases.contains_key(name)
    }

    fn mention(&mut self, path: Segments) {
        if !matches!(&path[..], [name] if self.variables.contains(name)) {
            self.mentions.insert(path);
        }
    }

    fn add_use(&mut self, prefix: &[String], tree: &UseTree, is_private: bool) {
        let extended = |last: &syn::Ident| [prefix, &[last.to_string()]].concat();
        let (name, path) = match tree {
            UseTree::Path(step) => return self.add_use(&extended(&step.ident), &step.tree, is_private),
            UseTree::Group(group) => return group.items.iter().for_each(|tree| self.add_use(prefix, tree, is_private)),
            UseTree::Glob(_) => return self.globs.push(prefix.to_vec()),
            UseTree::Name(leaf) if leaf.ident == "self" => (prefix.last().unwrap().clone(), prefix.to_vec()),
            UseTree::Name(leaf) => (leaf.ident.to_string(), extended(&leaf.ident)),
            UseTree::Rename(leaf) => (leaf.rename.to_string(), extended(&leaf.ident)),
        };
        if is_private {
            self.mentions.insert(path.clone());
        }
        self.aliases.entry(name).or_default().push(path);
    }

    /// Finds the paths among a macro's tokens. A word after a single dot is a field or a method.
    fn add_tokens(&mut self, tokens: TokenStream) {
        let mut paths: Vec<Segments> = Vec::new();
        let mut punctuation = String::new();
        for token in tokens {
            match token {
                TokenTree::Punct(mark) => {
                    punctuation.push(mark.as_char());
                    continue;
                }
                TokenTree::Ident(word) => match (punctuation.as_str(), paths.last_mut()) {
                    ("::", Some(path)) => path.push(word.to_string()),
                    ("." | "?.", _) => {}
                    _ => paths.push(vec![word.to_string()]),
                },
                TokenTree::Group(group) => self.add_tokens(group.stream()),
                TokenTree::Literal(_) => {}
            }
            punctuation.clear();
        }
        paths.into_iter().for_each(|path| self.mention(path));
    }
}

impl Visit<'_> for Module {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_use(&[], &item.tree, matches!(item.vis, syn::Visibility::Inherited));
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.leading_colon.is_none() {
            self.mention(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        }
        visit::visit_path(self, path);
    }

    fn visit_signature(&mut self, signature: &syn::Signature) {
        self.variables.clear();
        visit::visit_signature(self, signature);
    }

    fn visit_local(&mut self, local: &syn::Local) {
        local.init.iter().for_each(|value| self.visit_local_init(value));
        self.visit_pat(&local.pat);
    }

    /// A pattern that starts with a capital is a constant or a unit struct.
    fn visit_pat_ident(&mut self, pattern: &syn::PatIdent) {
        let name = pattern.ident.to_string();
        if name.starts_with(char::is_uppercase) {
            self.mention(vec![name]);
        } else {
            self.variables.insert(name);
        }
        visit::visit_pat_ident(self, pattern);
    }

    fn visit_item_macro(&mut self, item: &syn::ItemMacro) {
        self.calls_item_macros |= item.ident.is_none();
        visit::visit_item_macro(self, item);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        if !call.path.segments.last().unwrap().ident.to_string().contains("quote") {
            self.add_tokens(call.tokens.clone());
        }
        visit::visit_macro(self, call);
    }
}

fn name_of(item: &Item) -> Option<&syn::Ident> {
    match item {
        Item::Const(item) => Some(&item.ident),
        Item::Enum(item) => Some(&item.ident),
        Item::Fn(item) => Some(&item.sig.ident),
        Item::Macro(item) => item.ident.as_ref(),
        Item::Static(item) => Some(&item.ident),
        Item::Struct(item) => Some(&item.ident),
        Item::Trait(item) => Some(&item.ident),
        Item::Type(item) => Some(&item.ident),
        Item::Union(item) => Some(&item.ident),
        _ => None,
    }
}

fn is_cfg_test(attribute: &syn::Attribute) -> bool {
    attribute.path().is_ident("cfg") && attribute.parse_args::<syn::Ident>().is_ok_and(|name| name == "test")
}
