//! Which regions a kernel offers in a compilation that is not the program's.

use std::collections::BTreeSet;

use tune_base::wire::Wire;

use super::{Candidate, probe_items, trial_items, with_regions};
use crate::loops::CompileError;

pub enum RegionOrder {
    /// All that compile, to the lifter. `marker` is that of the kernel's probes.
    Probe { marker: String, errors: Vec<CompileError> },
    /// This one, to the harness.
    Measure(usize),
}

impl Wire for RegionOrder {
    fn put(&self, text: &mut String) {
        match self {
            Self::Measure(number) => Some(*number).put(text),
            Self::Probe { marker, errors } => text.extend([None::<usize>.encode(), marker.encode(), errors.encode()]),
        }
    }

    fn take(text: &mut &str) -> Option<Self> {
        match Wire::take(text)? {
            Some(number) => Some(Self::Measure(number)),
            None => Some(Self::Probe { marker: Wire::take(text)?, errors: Wire::take(text)? }),
        }
    }
}

impl RegionOrder {
    /// Changes `body`, which stands in `file`.
    pub fn apply(&self, body: &mut syn::Block, file: &str) {
        let items;
        (items, *body) = match self {
            Self::Measure(number) => (trial_items(), with_regions(body, &|it| it.number == *number)),
            Self::Probe { marker, errors } => (probe_items(marker), with_probes(body, file, errors)),
        };
        body.stmts.insert(0, syn::Stmt::Item(syn::Item::Verbatim(items)));
    }
}

/// `body` with each region that none of `errors` may come from.
fn with_probes(body: &syn::Block, file: &str, errors: &[CompileError]) -> syn::Block {
    let span = body.brace_token.span;
    let is_own = |error: &&CompileError| {
        error.file == file && (span.open().start().line..=span.close().end().line).contains(&error.line)
    };
    let lines = BTreeSet::from_iter(errors.iter().filter(is_own).map(|error| error.line));
    // An error that no kernel has mended may stand in the definition of a macro that this one uses.
    let has_others = errors.iter().any(|error| error.is_repeated && !is_own(&error));
    let unexplained = std::cell::RefCell::new(lines.clone());
    let is_sound = |candidate: &Candidate| {
        unexplained.borrow_mut().retain(|line| !candidate.lines.contains(line));
        lines.range(candidate.lines.clone()).next().is_none() && !(candidate.has_macros && has_others)
    };
    let wrapped = with_regions(body, &is_sound);
    if unexplained.into_inner().is_empty() { wrapped } else { body.clone() }
}
