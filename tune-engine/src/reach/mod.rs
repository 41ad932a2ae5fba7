//! What a kernel uses beyond its own tokens, so that a change to any of it makes the kernel's records stale.
//!
//! Paths are resolved through modules and imports. Without types, a method counts if its name is called and its type
//! is reached. That errs towards tuning again.

mod c_sources;
mod index;
mod mentions;
mod packages;
mod surroundings;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use tune_core::{Error, Result, digest, fail_point};
use tune_driver::{Reach, Settings};
use tune_syntax::{Case, CaseArgument, Home, is_primitive, spelling};

use self::index::{Index, Resolution};
use self::mentions::Mentions;
use crate::cargo::Cargo;
use crate::cfg::Predicate;
use crate::lock::LockFile;
use crate::scan::ScannedKernel;

/// Words of a case that need no look at the crate.
const PLAIN_WORDS: [&str; 5] = ["autotune", "random", "random_in", "vec", "as"];

pub struct ReachFinder<'a> {
    cargo: &'a Cargo,
    index: Index<'a>,
    lock: std::cell::OnceCell<Option<LockFile>>,
}

#[derive(Clone, Default)]
struct ReachedItems {
    definitions: BTreeSet<usize>,
    /// The names of methods and associated items.
    members: BTreeSet<String>,
    /// All that is hashed. A set, so that moving an item changes nothing.
    facts: BTreeSet<String>,
}

fn digest_of<'a>(facts: impl Iterator<Item = &'a String>) -> Option<String> {
    let text: String = facts.flat_map(|fact| [fact, "\n"]).collect();
    (!text.is_empty()).then(|| digest(&text))
}

impl<'a> ReachFinder<'a> {
    pub fn new(cargo: &'a Cargo) -> Self {
        Self { cargo, index: Index::new(cargo), lock: Default::default() }
    }

    pub fn reach(&mut self, found: &ScannedKernel, settings: &Settings) -> Result<Reach> {
        fail_point("reach", &found.name);
        let (attribute, function) = (&found.kernel.attribute, &found.kernel.function);
        let mut body = ReachedItems::default();
        let mut sources = Vec::new();
        if let Some(file) = attribute.foreign_file() {
            let flags = if attribute.c.is_some() { &settings.c_flags } else { &settings.cuda_flags };
            let read = c_sources::read(self.cargo, &file.value(), &settings.c_include, flags);
            sources = read.map_err(|error: Error| error.at(&found.place))?;
            body.facts.extend(sources.iter().map(|source| source.stripped.clone()));
            body.facts.insert(format!("{flags:?}"));
        }
        let is_analysed_with_items = attribute.knobs.is_none() && found.kernel.looks_outside();
        if attribute.knobs.is_some() || is_analysed_with_items {
            let knobs = attribute.knobs.as_deref().unwrap_or_default();
            let (sig, block, check) = (&function.sig, &function.block, &attribute.check);
            let launch = attribute.cuda.as_ref().map(|_| &attribute.launch);
            let (generics, clause, inputs, output) =
                (&sig.generics, &sig.generics.where_clause, &sig.inputs, &sig.output);
            let owner = if let Home::Impl { owner, .. } = &found.home { Some(owner) } else { None };
            let listed = knobs.iter().filter(|knob| matches!(knob.values, tune_syntax::Values::Listed(_)));
            let values = listed.flat_map(|knob| (0..knob.values.count()).map(|at| knob.values.tokens(at)));
            self.follow(
                found,
                quote!(#generics #clause (#inputs) #output #block #check; #owner; #(#values;)* #launch),
                &mut body,
            )?;
        }

        let mut reach = Reach { of_body: digest_of(body.facts.iter()), ..Reach::default() };
        if attribute.cuda.is_some() {
            reach.sources.extend(c_sources::for_nvrtc(self.cargo, &sources));
        }
        if is_analysed_with_items {
            reach.surroundings = surroundings::gather(&mut self.index, &self.cargo.package, found, &body.definitions);
        }
        for case in &attribute.cases {
            let Some(tokens) = crate_expressions(case) else { continue };
            let mut all = body.clone();
            self.follow(found, tokens, &mut all)?;
            reach.of_cases.extend(digest_of(all.facts.difference(&body.facts)).map(|it| (case.key(), it)));
        }
        Ok(reach)
    }

    /// Adds all that `tokens`, which stand beside the kernel, lead to.
    fn follow(&mut self, kernel: &ScannedKernel, tokens: TokenStream, reached: &mut ReachedItems) -> Result<()> {
        let module = self.index.module(&kernel.root, &kernel.module);
        let mut open = vec![(tokens, module, kernel.location.0.clone())];
        while let Some((tokens, module, file)) = open.pop() {
            let mut new = self.scan(tokens, module, &file, reached)?;
            new.retain(|number| !reached.definitions.contains(number));
            if open.is_empty() && new.is_empty() {
                new = self.index.members_used(&reached.members, &reached.definitions);
            }
            for number in new {
                let definition = &self.index.definitions[number];
                if reached.definitions.insert(number) {
                    // A kernel that calls itself must not depend on its own cases.
                    let is_kernel = definition.line == Some(kernel.location.1) && definition.file == kernel.location.0;
                    let tokens = if is_kernel { TokenStream::new() } else { definition.syntax.to_token_stream() };
                    if !is_kernel {
                        reached.facts.insert(spelling(&tokens));
                    }
                    // A macro's words mean what they mean where it is used.
                    if definition.is_macro {
                        open.push((tokens.clone(), module, file.clone()));
                    }
                    open.push((tokens, definition.module, definition.file.clone()));
                }
            }
        }
        Ok(())
    }

    /// Notes the facts that `tokens` mention, and returns the definitions that they name.
    fn scan(
        &mut self,
        tokens: TokenStream,
        module: usize,
        file: &Path,
        reached: &mut ReachedItems,
    ) -> Result<Vec<usize>> {
        let mentions = Mentions::of(tokens);
        for feature in mentions.features {
            let is_on = self.cargo.cfg(&Predicate { name: "feature".into(), value: Some(feature.clone()) });
            reached.facts.insert(format!("feature {feature} {is_on:?}"));
        }
        let included = mentions.included.iter().map(|parts| self.included(parts, file)).collect::<Result<Vec<_>>>()?;
        for path in included.into_iter().filter(|path| path.is_file()) {
            let bytes = std::fs::read(&path).unwrap_or_default();
            // Git may check text out with either line ending.
            let text = String::from_utf8(bytes)
                .map_or_else(|it| it.as_bytes().escape_ascii().to_string(), |it| it.replace('\r', ""));
            reached.facts.insert(digest(&text));
            if !path.starts_with(&self.cargo.out) {
                self.cargo.watch(&path);
            }
        }
        let mut targets: Vec<_> = mentions.paths.iter().flat_map(|path| self.index.resolve(module, path)).collect();
        if !mentions.members.is_empty() {
            targets.extend(self.index.foreign_traits(module));
        }
        reached.members.extend(mentions.members);
        let mut definitions = Vec::new();
        for target in targets {
            match target {
                Resolution::Definition(number) => definitions.push(number),
                Resolution::Package { user, name } => {
                    reached.facts.extend(self.lock().iter().flat_map(|it| it.releases(&user, &name)))
                }
                Resolution::Module(_) | Resolution::Standard(_) => {}
            }
        }
        Ok(definitions)
    }

    /// The file that `include!` and its kin name with these strings.
    fn included(&self, parts: &[String], from: &Path) -> Result<PathBuf> {
        Ok(match parts {
            [variable, rest @ ..] if variable == "OUT_DIR" => {
                self.cargo.script_output()?.join(rest.concat().trim_start_matches('/'))
            }
            [variable, rest @ ..] if variable == "CARGO_MANIFEST_DIR" => {
                self.cargo.package.join(rest.concat().trim_start_matches('/'))
            }
            _ => from.with_file_name(parts.concat()),
        })
    }

    fn lock(&self) -> &Option<LockFile> {
        self.lock.get_or_init(|| LockFile::find(self.cargo).inspect(|lock| self.cargo.watch(&lock.place.path)))
    }
}

/// The case's expressions, unless they plainly name nothing of the crate's.
fn crate_expressions(case: &Case) -> Option<TokenStream> {
    // Of a recorded case, only the generic parameters can name anything.
    let may_name =
        |argument: &&CaseArgument| case.recorded.is_none() || argument.name.to_string().starts_with(char::is_uppercase);
    let values = case.arguments.iter().filter(may_name).map(|argument| &argument.value);
    let tokens = quote!(#(#values;)*);
    tune_syntax::mentions(&tokens, &|word| !is_primitive(word) && !PLAIN_WORDS.contains(&word)).then_some(tokens)
}
