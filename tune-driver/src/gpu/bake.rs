//! Decides what each GPU runs for each case, and embeds that code.
//!
//! Another GPU's winner is a cubin within its generation, and PTX beyond it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use tune_core::{Config, Error, Result};
use tune_knobs::{CudaKernel, GpuBranch, Winner};
use tune_runtime::cuda::nvrtc::{Compiled, Output, capabilities};
use tune_syntax::{Case, Part, RUNTIME};

use super::nvrtc::Nvrtc;
use super::program::{Program, Programs};
use crate::MachineName;

/// The first GPU of each generation, whose cubin the others run too.
///
/// What runs without a record has a cubin for each, since a driver refuses PTX from an NVRTC that is newer than it.
const GENERATIONS: [u32; 5] = [75, 80, 90, 100, 120];
/// PTX is made for the first of these that the source compiles for.
const PTX_CAPABILITIES: [u32; 4] = [60, 75, 80, 90];

/// The form in which variants stand in the code. Where there is no NVRTC, it is always their source.
pub(super) enum Embedding<'a> {
    Source,
    Images(Nvrtc<'a>),
    /// Without the images' bytes, for people to read.
    ElidedImages(Nvrtc<'a>),
}

pub(super) struct Baker<'a> {
    pub kernel: &'a CudaKernel,
    /// With its modules.
    pub name: &'a str,
    pub place: &'a str,
    pub embedding: Embedding<'a>,
    pub programs: &'a Programs<'a>,
    pub describe: &'a dyn Fn(&Config) -> String,
}

/// What one case may run.
pub(super) enum CaseWinners {
    /// At least one, all with the same sizes.
    Records(Vec<(MachineName, Winner)>),
    Guess(Winner),
}

impl CaseWinners {
    /// The record of the same model, else that of the nearest capability, an older one first.
    fn choice(&self, model: Option<&str>, capability: u32) -> Winner {
        let distance = |name: &MachineName| {
            let own = name.capability().unwrap_or_default();
            (name.gpu != model, own > capability, own.abs_diff(capability), *name)
        };
        match self {
            Self::Guess(guess) => guess.clone(),
            Self::Records(all) => all.iter().min_by_key(|(name, _)| distance(name)).expect("there is one").1.clone(),
        }
    }
}

/// The numbers of `cases`, the heaviest first.
pub(super) fn by_weight(cases: &[Case]) -> Vec<usize> {
    let mut numbers = Vec::from_iter(0..cases.len());
    numbers.sort_by_key(|&number| Reverse(cases[number].weight.to_bits()));
    numbers
}

fn branches(cases: &[CaseWinners], machines: &BTreeSet<MachineName>) -> Vec<GpuBranch> {
    let branch = |model, capability| GpuBranch {
        model,
        capability,
        cases: cases.iter().map(|case| case.choice(model, capability)).collect(),
    };
    let capabilities = BTreeSet::from_iter(machines.iter().filter_map(|machine| machine.capability()).chain([0]));
    let mut general: Vec<_> = capabilities.into_iter().map(|capability| branch(None, capability)).collect();
    general.dedup_by(|newer, older| newer.cases == older.cases);
    let models = machines.iter().filter_map(|machine| Some(branch(machine.gpu, machine.capability()?)));
    let special = models.filter(|model| model.cases != branch(None, model.capability).cases);
    special.chain(general.into_iter().rev()).collect()
}

impl Baker<'_> {
    pub fn bake(&self, cases: &[CaseWinners]) -> Result<Vec<(Part, String)>> {
        let records = || {
            cases
                .iter()
                .flat_map(|case| if let CaseWinners::Records(all) = case { &all[..] } else { &[] })
                .map(|it| it.0)
        };
        let (kernel, machines) = (self.kernel, BTreeSet::from_iter(records()));
        let branches = branches(cases, &machines);
        let (configs, defaults) = (kernel.baked_configs(&branches), kernel.defaults());
        let cubins = |config: &Config| {
            let runs = |machine: &&MachineName| {
                let capability = machine.capability().unwrap_or_default();
                defaults.contains(config)
                    || cases.iter().any(|case| case.choice(machine.gpu, capability).config == *config)
            };
            let recorded = BTreeSet::from_iter(machines.iter().filter(runs).filter_map(|it| it.capability()));
            let is_guess =
                cases.iter().any(|case| matches!(case, CaseWinners::Guess(guess) if guess.config == *config));
            let general = GENERATIONS.into_iter().filter(|_| is_guess || defaults.contains(config));
            BTreeSet::from_iter(recorded.into_iter().chain(general))
        };
        let text = |part| {
            let variants = match part {
                Part::Words => configs.iter().map(|it| literal(&(self.describe)(it))).collect(),
                Part::Code => self.variants(&configs, &cubins)?,
            };
            Ok((part, kernel.baked_source(&branches, &variants, part)))
        };
        kernel.syntax.parts().map(text).collect()
    }

    /// Rust for each configuration's `Variant`. `cubins` gives the capabilities that it is meant for.
    fn variants(&self, configs: &[Config], cubins: &dyn Fn(&Config) -> BTreeSet<u32>) -> Result<Vec<String>> {
        let variant = |config: &Config| {
            let program = (self.programs)(config).map_err(|reason| Error::new(reason).at(self.place))?;
            let images = |nvrtc, known| self.images(nvrtc, config, &program, cubins(config), known);
            let code = match &self.embedding {
                Embedding::Source => source_code(&program),
                Embedding::Images(nvrtc) | Embedding::ElidedImages(nvrtc) => match capabilities() {
                    Ok(known) => {
                        compiled_code(&images(nvrtc, known)?, matches!(self.embedding, Embedding::ElidedImages(_)))
                    }
                    Err(_) => source_code(&program),
                },
            };
            Ok(format!("{RUNTIME}::cuda::Variant::new({RUNTIME}::cuda::Code::{code}, {})", literal(&program.plan)))
        };
        configs.iter().map(variant).collect()
    }

    /// Those of `cubins` that the source compiles for, PTX for newer GPUs, and PTX for the oldest that it can.
    fn images(
        &self,
        nvrtc: &Nvrtc<'_>,
        config: &Config,
        program: &Program,
        mut cubins: BTreeSet<u32>,
        known: &[u32],
    ) -> Result<BTreeMap<Output, Compiled>> {
        cubins.retain(|capability| known.contains(capability));
        let mut oldest = PTX_CAPABILITIES.into_iter().filter(|capability| known.contains(capability)).map(Output::Ptx);
        let newest = cubins.last().copied().map(Output::Ptx);
        let mut wanted = Vec::from_iter(cubins.into_iter().map(Output::Cubin).chain(newest).chain(oldest.next()));
        let (mut images, mut failure, wants_cubin) = (BTreeMap::new(), None, wanted.iter().any(is_cubin));
        while !wanted.is_empty() {
            let orders: Vec<_> = wanted.iter().map(|&output| (&program.unit, output)).collect();
            for (output, outcome) in wanted.iter().zip(nvrtc.compile(&orders)?) {
                match outcome {
                    Ok(compiled) => drop(images.insert(*output, compiled)),
                    Err(it) if is_cubin(output) || !wants_cubin => failure = Some(it.message),
                    Err(_) => {}
                }
            }
            let has_oldest = wanted.last().is_some_and(|last| images.contains_key(last));
            wanted = Vec::from_iter(oldest.next().filter(|_| !has_oldest));
        }
        // Only a cubin shows that the code fits a GPU.
        let is_proven = images.keys().any(|output| is_cubin(output) || !wants_cubin);
        if let Some(output) = failure.filter(|_| !is_proven) {
            let (name, words) = (self.name, (self.describe)(config));
            return Err(Error::new(format!("`{name}` does not compile ({words}):\n{output}")).at(self.place));
        }
        Ok(images)
    }
}

fn is_cubin(output: &Output) -> bool {
    matches!(output, Output::Cubin(_))
}

fn compiled_code(images: &BTreeMap<Output, Compiled>, is_elided: bool) -> String {
    let (mut best_first, mut text) = (Vec::from_iter(images), String::from("Compiled(&[\n"));
    best_first.sort_by_key(|(output, _)| (!is_cubin(output), Reverse(**output)));
    for (output, compiled) in best_first {
        let output = format!("{RUNTIME}::cuda::nvrtc::Output::{output:?}");
        let bytes = if is_elided { "...".to_owned() } else { kept(compiled.image.escape_ascii().to_string()) };
        let _ = writeln!(text, "{RUNTIME}::cuda::Image {{ output: {output}, bytes:\nb\"{bytes}\"\n}},");
    }
    format!("{text}], {})", literal(images.values().next().map_or("", |compiled| &compiled.symbol)))
}

fn source_code(Program { unit, .. }: &Program) -> String {
    let file = |(name, text): &(String, String)| format!("({}, {}),\n", literal(name), literal(text));
    let (files, function) = (String::from_iter(unit.files.iter().map(file)), literal(&unit.function));
    let options = String::from_iter(unit.options.iter().map(|option| literal(option) + ", "));
    format!("Source({RUNTIME}::cuda::nvrtc::Unit {{ files: &[{files}], options: &[{options}], function: {function} }})")
}

fn literal(text: &str) -> String {
    kept(format!("{text:?}"))
}

/// The macro rewrites the runtime's path wherever it finds its text, which must spare a literal.
fn kept(escaped: String) -> String {
    escaped.replace(RUNTIME, &RUNTIME.replacen(':', "\\x3a", 1))
}

/// What [`Baker::bake`] gave, as the compiler will see it.
pub(super) fn spliced(kernel: &CudaKernel, baked: String) -> String {
    let runtime = syn::parse_str(RUNTIME).expect("it is a path");
    baked.parse().map_or(baked, |tokens| kernel.fill(tokens, &runtime, true).to_string())
}
