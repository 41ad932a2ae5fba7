//! Sizes for the model, where no record gives them.

use std::collections::BTreeMap;

use crate::ir::{Parameter, ParameterId};
use crate::{LoopKernel, Sizes};

/// The value that the model assumes for each size of a kernel without cases.
const GUESSED_SIZE: i64 = 256;
/// The sizes that are tried where [`GUESSED_SIZE`] fails the entry check, as for a window as long as its signal.
const OTHER_GUESSES: [i64; 5] = [16, 3, 1, 0, 1 << 16];
const MAX_OTHER_GUESSES: usize = 4;

impl LoopKernel {
    /// The sizes of a case as far as its text shows them, and guesses for the rest.
    pub fn guessed_sizes(&self, case: Option<usize>) -> Sizes {
        if let Some(given) = case.and_then(|number| self.literal_sizes(number)) {
            return self.sizes(&given);
        }
        let written = |parameter: &Parameter| {
            let argument = self.syntax.attribute.cases[case?].argument(&parameter.name())?;
            // A region's variable most likely is the argument of its name.
            let is_argument = parameter.is_argument() || self.region().is_some();
            Some((parameter.name(), argument.written_size().filter(|_| is_argument)?))
        };
        let guessed = self.suited(self.function.parameters.iter().filter_map(written).collect());
        if case.is_none() || self.accepts(&guessed) { guessed } else { self.guessed_sizes(None) }
    }

    /// Sizes as a record stores them. Any that it lacks are guessed.
    pub fn sizes_by_name(&self, named: &BTreeMap<String, i64>) -> Sizes {
        let size = |(number, parameter): (ParameterId, &Parameter)| {
            let is_last_stride = self.strides.iter().any(|own| own.last() == Some(&number));
            let guess = if parameter.is_flag() || parameter.source.is_tag || is_last_stride { 1 } else { GUESSED_SIZE };
            let is_counted = parameter.is_size() || parameter.slice().is_some();
            named
                .get(&parameter.name())
                .copied()
                .filter(|_| is_counted)
                .or(self.function.affects_dispatch(number).then_some(guess))
        };
        self.sizes(&self.function.parameters.entries().map(size).collect::<Vec<_>>())
    }

    /// `named` with guesses for the rest, which pass the entry check if a few other guesses can make them.
    fn suited(&self, mut named: BTreeMap<String, i64>) -> Sizes {
        let first = self.sizes_by_name(&named);
        let failures = |named: &BTreeMap<_, _>| self.sizes_by_name(named).failures(&self.fused.program.function);
        for _ in (0..MAX_OTHER_GUESSES).take_while(|_| !self.accepts(&first)) {
            let open = self.function.parameters.entries().rev().filter(|(number, parameter)| {
                self.function.affects_dispatch(*number)
                    && !named.contains_key(&parameter.name())
                    && !parameter.source.is_tag
            });
            let changes = open.flat_map(|(_, parameter)| {
                let values = OTHER_GUESSES.into_iter().filter(|&value| !parameter.is_flag() || value == 0);
                values.map(|value| named.clone().into_iter().chain([(parameter.name(), value)]).collect())
            });
            match changes.map(|named| (failures(&named), named)).min_by_key(|change| change.0) {
                Some((0, best)) => return self.sizes_by_name(&best),
                Some((count, best)) if count < failures(&named) => named = best,
                _ => break,
            }
        }
        first
    }
}
