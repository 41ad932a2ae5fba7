//! Gathers the items that a loop kernel reaches, for a copy of it and for its GPU twin.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use proc_macro2::TokenStream;
use quote::quote;
use tune_syntax::{Definition, Home, Meaning, Surroundings, with_lines};

use super::index::{Index, Resolution};
use super::mentions::Mentions;
use crate::scan::ScannedKernel;

pub(super) fn gather(
    index: &mut Index<'_>,
    package: &Path,
    found: &ScannedKernel,
    reached: &BTreeSet<usize>,
) -> Surroundings {
    let home = match &found.home {
        Home::Impl { generics, owner, .. } => Some(quote!(impl #generics #owner {})),
        _ => None,
    };
    let (function, own_module) = (&found.kernel.function, index.module(&found.root, &found.module));
    let (mut modules, mut texts) = (vec![own_module], vec![(0, quote!(#home #function))]);
    let mut surroundings = Surroundings { home: home.map(|home| home.to_string()), ..Surroundings::default() };
    for definition in reached.iter().map(|&number| &index.definitions[number]) {
        if !modules.contains(&definition.module) {
            modules.push(definition.module);
        }
        let scope = modules.iter().position(|&known| known == definition.module).unwrap_or_default();
        let (syntax, home) = (&definition.syntax, &definition.home);
        let ((source, line), file) =
            (with_lines(syntax), definition.file.strip_prefix(package).unwrap_or(&definition.file));
        let start = (file.display().to_string(), line);
        surroundings.definitions.push(Definition {
            source,
            scope,
            home: home.as_ref().map(TokenStream::to_string),
            start,
        });
        texts.push((scope, quote!(#home #syntax)));
    }

    surroundings.scopes = vec![BTreeMap::new(); modules.len()];
    let meaning = |target: Resolution| match target {
        Resolution::Definition(number) => reached.iter().position(|&known| known == number).map(Meaning::Definition),
        Resolution::Standard(path) => Some(Meaning::Standard(path.join("::"))),
        Resolution::Module(_) | Resolution::Package { .. } => None,
    };
    for (scope, tokens) in texts {
        for path in Mentions::of(tokens).paths {
            for start in (1..=path.len()).map(|length| &path[..length]) {
                let meanings: BTreeSet<_> =
                    index.resolve(modules[scope], start).into_iter().filter_map(meaning).collect();
                if !meanings.is_empty() {
                    surroundings.scopes[scope].insert(start.join("::"), meanings.into_iter().collect());
                }
            }
        }
    }
    surroundings
}
