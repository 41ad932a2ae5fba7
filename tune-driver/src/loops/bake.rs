//! Decides what each CPU of the target runs for each case, and has that written as code.

use tune_core::{Config, Error, Record, Result, fail_point};
use tune_loops::{Branch, Isa, LoopKernel, Machine, Sizes};
use tune_syntax::{Part, RUNTIME};

use crate::{MachineName, PlannedKernel, Records, Target};

/// More generated code than this takes too long to compile for a guess, so a lower level's winner stands in.
const MOST_UNMEASURED_BYTES: usize = 100_000;

/// What is known of one case.
struct Known<'a> {
    sizes: Sizes,
    weight: f64,
    current: Vec<(MachineName, &'a Record)>,
    older: Vec<(MachineName, &'a Record)>,
    /// Whether code that was never measured may run. It may not once any code of the kernel has been wrong.
    is_trusted: bool,
}

impl Known<'_> {
    /// The record of the same model, else one of the same level, else one from before an edit, else the model's choice.
    /// Where that is bulky or not trusted, a lower level's winner stands in.
    fn config(&self, kernel: &LoopKernel, machine: MachineName, is_rare: bool) -> Config {
        let usable = |records: &'_ [(MachineName, &Record)], same_model: bool| {
            let mut near =
                records.iter().filter(|(name, _)| name.isa == machine.isa && (!same_model || *name == machine));
            near.find(|(_, record)| kernel.check(&record.config, machine.isa).is_ok())
                .map(|(_, record)| record.config.clone())
        };
        let recorded = usable(&self.current, true).or_else(|| usable(&self.current, false));
        let lower = || {
            let mut configs = self.current.iter().map(|(_, record)| record.config.clone());
            configs.find(|config| kernel.check(config, machine.isa).is_ok())
        };
        if !self.is_trusted {
            return recorded.or_else(lower).unwrap_or_default();
        }
        // Where no schedule ever beat the body as written, an unmeasured one is no better bet.
        let is_unbeaten = !self.current.is_empty() && self.current.iter().all(|(_, record)| record.config.is_empty());
        let inherited = || usable(&self.older, false).filter(|config| !config.is_empty());
        let modelled = || {
            let choice = kernel.space(&self.sizes, Machine::typical(machine.isa)).unmeasured_choice();
            let source = || kernel.variants_source(std::slice::from_ref(&choice), None, tune_core::Purpose::Final);
            let is_bulky = || !choice.is_empty() && source().is_ok_and(|source| source.len() > MOST_UNMEASURED_BYTES);
            lower().or(is_rare.then(Config::new)).filter(|_| is_bulky()).unwrap_or(choice)
        };
        recorded.or_else(|| is_unbeaten.then(Config::new)).or_else(inherited).unwrap_or_else(modelled)
    }
}

/// The text of each part for the macro to splice in. It is empty if every CPU runs the body as written.
///
/// `sizes` are those of the instance's cases that have no record, where they are known.
pub(super) fn bake(
    kernel: &LoopKernel,
    planned: &PlannedKernel,
    sizes: &[Option<Sizes>],
    records: &Records,
    target: &Target,
) -> Result<Vec<String>> {
    fail_point("bake", &planned.name);
    let guessed = || kernel.sizes_by_name(&Default::default());
    let is_trusted = records.wrong_answer(planned).is_none();
    let known = |(case, sizes): (&tune_syntax::Case, &Option<Sizes>)| {
        let current = records.current(planned, case);
        let recorded = current.first().map(|(_, record)| kernel.sizes_by_name(&record.sizes));
        let older = if current.is_empty() { records.older(planned, case) } else { Vec::new() };
        let sizes = recorded.or(sizes.clone()).filter(|sizes| kernel.accepts(sizes))?;
        Some(Known { sizes, weight: case.weight, current, older, is_trusted })
    };
    let mut cases: Vec<_> =
        kernel.cases.iter().map(|&case| &planned.cases()[case]).zip(sizes).filter_map(known).collect();
    if cases.is_empty() {
        cases.push(Known { sizes: guessed(), weight: 1.0, current: Vec::new(), older: Vec::new(), is_trusted });
    }

    let with_std = branches(kernel, &cases, target);
    let configs = || with_std.iter().flat_map(|branch| branch.cases.iter().map(|(_, config)| (config, branch.isa)));
    let bare = kernel.without_std();
    let needs_std = configs().any(|(config, isa)| bare.check(config, isa).is_err());
    let without_std = needs_std.then(|| branches(&bare, &cases, target));
    let text = |part: Part| {
        if configs().all(|(config, _)| config.is_empty()) {
            return Ok(String::new());
        }
        let text = kernel.baked_source(&with_std, part)?;
        let Some(without_std) = &without_std else { return Ok(text) };
        let bare = if without_std.iter().flat_map(|branch| &branch.cases).all(|case| case.1.is_empty()) {
            String::new()
        } else {
            bare.baked_source(without_std, part)?
        };
        // Only the compiler knows which features the runtime was given.
        Ok(format!("{RUNTIME}::if_std! {{ {{\n{text}}} else {{\n{bare}}} }}\n"))
    };
    let at_kernel = |reason: String| Error::new(reason).at(&planned.place);
    kernel.syntax.parts().map(|part| text(part).map_err(at_kernel)).collect()
}

fn branches(kernel: &LoopKernel, cases: &[Known<'_>], target: &Target) -> Vec<Branch> {
    let branch = |machine: MachineName| {
        // Few x86-64 CPUs lack AVX2, so one variant for the heaviest case serves them, and keeps builds short.
        let is_rare = machine.isa == Isa::Portable && target.levels.len() > 1;
        let is_measured = cases.iter().flat_map(|case| &case.current).any(|(name, _)| name.isa == machine.isa);
        let load = |case: &&Known<'_>| case.weight * kernel.operations(&case.sizes);
        let heaviest = cases.iter().max_by(|a, b| load(a).total_cmp(&load(b))).filter(|_| is_rare && !is_measured);
        let served = heaviest.map_or(cases, std::slice::from_ref).iter();
        Branch {
            isa: machine.isa,
            model: machine.model,
            cases: served.map(|it| (it.sizes.clone(), it.config(kernel, machine, is_rare))).collect(),
            // The copies double the code, so a guess gets them only while there is nothing better than guesses.
            has_case_copies: is_measured || (!is_rare && cases.iter().all(|case| case.current.is_empty())),
            may_extrapolate: cases.iter().all(|case| case.is_trusted),
        }
    };
    let measured = cases.iter().flat_map(|case| &case.current).map(|(machine, _)| *machine).collect();
    target.branches(measured, branch, |a, b| (a.isa, &a.cases) == (b.isa, &b.cases))
}
