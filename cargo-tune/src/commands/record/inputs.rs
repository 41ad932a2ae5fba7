//! Keeps the inputs of each case in the target folder, since they are the program's data.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use serde_json::json;
use tune_core::{Error, RecordedCase, Recordings, Result};
use tune_engine::KeptInputs;

use super::cases::Source;
use crate::program::recorder::layout::NUMBER;
use crate::project::Project;

/// Moves what is needed of `source` to where the harness of `case` looks for it.
pub fn keep(
    project: &Project,
    kernel: &str,
    case: &RecordedCase,
    Source { shape, needs_inputs }: Source<'_>,
) -> Result<()> {
    let inputs = KeptInputs::new(&project.package.inputs_folder(), kernel, case);
    let _ = fs::remove_dir_all(&inputs.0);
    fs::create_dir_all(&inputs.0).map_err(Error::io("create", &inputs.0))?;
    let numbers = shape.arguments.iter().filter(|(name, it)| it.kind == NUMBER && !case.sizes.contains_key(*name));
    let numbers = json!(BTreeMap::from_iter(numbers.map(|(name, number)| (name, number.value))));
    fs::write(inputs.numbers(), numbers.to_string()).map_err(Error::io("write", &inputs.numbers()))?;
    for (name, file) in
        shape.arguments.iter().filter(|_| needs_inputs).filter_map(|(name, it)| Some((name, it.kept.as_ref()?)))
    {
        fs::rename(file, inputs.slice(name)).map_err(Error::io("write", &inputs.slice(name)))?;
    }
    Ok(())
}

/// Removes the inputs of cases that `recordings` no longer have.
pub fn remove_unused(project: &Project, recordings: &Recordings) {
    let folder = project.package.inputs_folder();
    let kernels = recordings.values().flat_map(|recording| &recording.kernels);
    let cases = kernels.flat_map(|(name, kernel)| kernel.cases.iter().map(move |case| (name, case)));
    let used = BTreeSet::from_iter(cases.map(|(name, case)| KeptInputs::new(&folder, name, case).0));
    let all = fs::read_dir(&folder).into_iter().flatten().flatten().map(|entry| entry.path());
    all.filter(|path| !used.contains(path)).for_each(|path| drop(fs::remove_dir_all(path)));
}
