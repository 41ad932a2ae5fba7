//! What a path means in a module.
//!
//! Imports may form cycles, as when modules take each other's globs. Following every route round those would take
//! factorial time, so each name is looked up once in each module, in rounds, until no answer changes.

use std::collections::BTreeSet;

use super::Index;
use super::tables::{Binding, Lookups, Module, Resolution};
use crate::reach::packages::Dependency;

/// An answer passes many imports in each round, so real crates settle in two or three.
const MAX_ROUNDS: usize = 16;
const MAX_STANDARD_PATHS: usize = 16;

impl Index<'_> {
    /// All that `path` may mean in `module`. A path through a definition means that definition.
    pub fn resolve(&mut self, module: usize, path: &[String]) -> BTreeSet<Resolution> {
        let mut targets = BTreeSet::new();
        self.lookups.provisional.clear();
        for _ in 0..MAX_ROUNDS {
            self.lookups.asked_this_round.clear();
            self.lookups.has_changed = false;
            targets = self.follow(module, path, None);
            if !self.lookups.has_changed {
                break;
            }
        }
        let Lookups { settled, provisional, asked_this_round, .. } = &mut self.lookups;
        settled.extend(asked_this_round.iter().filter_map(|question| provisional.remove_entry(question)));
        targets
    }

    /// If `path` is an import of `module` through which a name is sought, that name cannot lead back to itself.
    fn follow(&mut self, module: usize, path: &[String], sought: Option<&str>) -> BTreeSet<Resolution> {
        let Some((first, rest)) = path.split_first() else { return BTreeSet::new() };
        if first == "std" || first == "core" {
            return [Resolution::Standard(path.to_vec())].into();
        }
        let lookup = |this: &mut Self, inner: usize, name: &str| {
            if (inner, Some(name)) == (module, sought) { BTreeSet::new() } else { this.lookup(inner, name) }
        };
        let (mut targets, may_be_crate) = (lookup(self, module, first), sought.is_some() || !rest.is_empty());
        if may_be_crate && !targets.iter().any(|target| matches!(target, Resolution::Module(_))) {
            targets.extend(self.dependency(module, first));
        }
        for name in rest {
            let step = |target| match target {
                Resolution::Module(inner) => lookup(self, inner, name),
                Resolution::Standard(path) => [Resolution::Standard([path, vec![name.clone()]].concat())].into(),
                other => [other].into(),
            };
            targets = targets.into_iter().flat_map(step).collect();
        }
        targets
    }

    fn dependency(&mut self, module: usize, name: &str) -> Option<Resolution> {
        let package = self.modules[module].package.clone()?;
        Some(match package.dependencies.get(name)? {
            Dependency::Local(folder) => Resolution::Module(self.load(folder, None)),
            Dependency::Released(name) => Resolution::Package { user: package.name.clone(), name: name.clone() },
        })
    }

    fn lookup(&mut self, module: usize, name: &str) -> BTreeSet<Resolution> {
        let (Module { root, parent, .. }, question) = (&self.modules[module], (module, name.to_owned()));
        match name {
            "crate" => return [Resolution::Module(*root)].into(),
            "self" => return [Resolution::Module(module)].into(),
            "super" => return parent.iter().map(|&parent| Resolution::Module(parent)).collect(),
            _ => {}
        }
        if let Some(targets) = self.lookups.settled.get(&question) {
            return targets.clone();
        }
        let known = self.lookups.provisional.entry(question.clone()).or_default().clone();
        if !self.lookups.asked_this_round.insert(question.clone()) {
            return known;
        }
        let targets = self.search(module, name);
        self.lookups.has_changed |= targets != known;
        self.lookups.provisional.insert(question, targets.clone());
        targets
    }

    fn search(&mut self, module: usize, name: &str) -> BTreeSet<Resolution> {
        let Module { root, names, globs, .. } = &self.modules[module];
        let (entries, globs) = (names.get(name).cloned().unwrap_or_default(), globs.clone());
        let macros = self.modules[*root].macros.get(name).into_iter().flatten();
        let mut targets: BTreeSet<_> = macros.map(|&number| Resolution::Definition(number)).collect();
        let is_declared = entries.iter().any(|entry| !matches!(entry, Binding::Here(Resolution::Module(_))));
        for entry in entries {
            match entry {
                Binding::Here(target) => {
                    targets.insert(target);
                }
                Binding::Import(path) => targets.extend(self.follow(module, &path, Some(name))),
            }
        }
        // A glob's own path cannot start with what it brings in.
        let is_start = globs.iter().any(|glob| glob.first().is_some_and(|first| first == name));
        if is_declared || is_start {
            return without_unlikely(targets);
        }
        for glob in &globs {
            for source in self.follow(module, glob, Some(name)) {
                match source {
                    Resolution::Module(source) => targets.extend(self.lookup(source, name)),
                    Resolution::Package { .. } => {
                        targets.insert(source);
                    }
                    // The standard library is not read, so round a cycle such a path could grow for ever.
                    Resolution::Standard(path) if !path.iter().any(|part| part == name) => {
                        targets.insert(Resolution::Standard([path, vec![name.to_owned()]].concat()));
                    }
                    Resolution::Standard(_) | Resolution::Definition(_) => {}
                }
            }
        }
        without_unlikely(targets)
    }
}

/// Any name may come from a glob of the standard library, and be a glob's source in turn. Only the shortest such paths
/// are kept, since their number would grow with every order of the globs.
fn without_unlikely(targets: BTreeSet<Resolution>) -> BTreeSet<Resolution> {
    let length = |target: &Resolution| if let Resolution::Standard(path) = target { path.len() } else { 0 };
    let (mut standard, others): (Vec<_>, Vec<_>) = targets.into_iter().partition(|target| length(target) > 0);
    standard.sort_by_key(length);
    others.into_iter().chain(standard.into_iter().take(MAX_STANDARD_PATHS)).collect()
}
