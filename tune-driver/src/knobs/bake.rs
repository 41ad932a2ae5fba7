//! Decides what each CPU of the target runs for each case of a knob kernel, and has that written or compiled.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use tune_core::{Config, Error, Record, Result};
use tune_knobs::{Branch, KnobKernel, Winner};
use tune_syntax::Part;

use super::c::CCompiler;
use crate::{MachineName, PlannedKernel, Records, Target, Tuner};

/// The current records of one case.
type CaseRecords<'a> = Vec<(MachineName, &'a Record)>;
/// The number of one case of an instance of the function, if it has any, and its branches.
type Instance = (Option<usize>, Vec<Branch>);

pub(super) fn bake(
    kernel: &KnobKernel,
    planned: &PlannedKernel,
    records: Option<&Records>,
    tuner: &Tuner<'_>,
) -> Result<Vec<(Part, String)>> {
    let instances = records.map(|records| instances(kernel, planned, records, &tuner.plan.target)).unwrap_or_default();
    if let Some(file) = &kernel.syntax.attribute.c {
        compile_c(file.value(), kernel, planned, &instances, tuner)?;
    }
    texts(kernel, planned, &instances)
}

/// What [`bake`] gives, without compiling any C.
pub(crate) fn parts(
    kernel: &KnobKernel,
    planned: &PlannedKernel,
    records: &Records,
    target: &Target,
) -> Result<Vec<(Part, String)>> {
    texts(kernel, planned, &instances(kernel, planned, records, target))
}

fn texts(kernel: &KnobKernel, planned: &PlannedKernel, instances: &[Instance]) -> Result<Vec<(Part, String)>> {
    let text = |part| {
        let code =
            kernel.baked_source(&planned.home, instances, part).map_err(|it| Error::new(it).at(&planned.place))?;
        // Through the comment, compiler caches see a change in C.
        Ok((part, format!("// {}\n{code}", planned.fingerprint)))
    };
    kernel.syntax.parts().map(text).collect()
}

/// Makes a library of each default, and of each variant that some branch runs.
fn compile_c(
    file: String,
    kernel: &KnobKernel,
    planned: &PlannedKernel,
    instances: &[Instance],
    tuner: &Tuner<'_>,
) -> Result<()> {
    let cases = instances.iter().flat_map(|(_, branches)| branches).flat_map(|branch| &branch.cases);
    let configs: BTreeSet<_> = cases.map(|winner| winner.config.clone()).chain([Config::new()]).collect();
    let mut units: Vec<_> = configs.iter().flat_map(|config| kernel.c_units(config)).collect();
    units.sort_by(|a, b| a.symbol.cmp(&b.symbol));
    units.dedup();
    let (target, folder) = (&tuner.plan.target, tuner.plan.c_folder.clone());
    let results = CCompiler::new(file, &planned.settings, target, tuner.work_dir, folder).libraries(&units)?;
    units.iter().zip(results).try_for_each(|(unit, result)| {
        let message = |output| format!("`{}` does not compile ({}):\n{output}", planned.name, unit.words);
        result.map_err(|failure| Error::new(message(failure.message)).at(&planned.place))
    })
}

/// The branches of each instance that a case names.
///
/// Older records are not used: a knob's value was checked only against the code as it was.
fn instances(kernel: &KnobKernel, planned: &PlannedKernel, records: &Records, target: &Target) -> Vec<Instance> {
    let mut cases: Vec<_> = planned.cases().iter().enumerate().collect();
    cases.sort_by_key(|(_, case)| Reverse(case.weight.to_bits()));
    let mut instances = BTreeMap::<_, (usize, Vec<CaseRecords<'_>>)>::new();
    for (number, case) in cases {
        let (_, known) = instances.entry(kernel.instance(case)).or_insert((number, Vec::new()));
        known.extend(Some(records.current(planned, case)).filter(|current| !current.is_empty()));
    }
    if instances.is_empty() {
        return vec![(None, branches(kernel, &[], target))];
    }
    instances.into_values().map(|(case, known)| (Some(case), branches(kernel, &known, target))).collect()
}

fn branches(kernel: &KnobKernel, cases: &[CaseRecords<'_>], target: &Target) -> Vec<Branch> {
    let branch = |machine: MachineName| {
        // The record of the same model, else of the same level, else any whose code this level runs.
        let choice = |known: &CaseRecords<'_>| {
            let usable = known.iter().filter(|(_, record)| kernel.check(&record.config, machine.isa).is_ok());
            let nearest = usable.min_by_key(|(name, _)| (*name != machine, name.isa != machine.isa, Reverse(name.isa)));
            let sizes = known[0].1.sizes.clone();
            match nearest {
                Some((_, record)) => kernel.winner(sizes, &record.config, &record.checked_sizes),
                None => Winner::new(sizes, kernel.unmeasured(machine.isa)),
            }
        };
        let unmeasured = cases.is_empty().then(|| Winner::new(BTreeMap::new(), kernel.unmeasured(machine.isa)));
        Branch { isa: machine.isa, model: machine.model, cases: cases.iter().map(choice).chain(unmeasured).collect() }
    };
    let measured = cases.iter().flatten().map(|(machine, _)| *machine).collect();
    target.branches(measured, branch, |a, b| (a.isa, &a.cases) == (b.isa, &b.cases))
}
