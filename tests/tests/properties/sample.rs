//! One generated kernel under random schedules, as a module that checks them.

use std::collections::BTreeSet;

use autotune_tests::analysis::analyse;
use fastrand::Rng;
use tune_core::{Config, Knob, Purpose, Value};
use tune_driver::Problem;
use tune_loops::{Isa, LoopKernel, Machine};

use crate::generate::Source;
use crate::siblings;

pub struct Sample {
    pub description: String,
    /// It has `unsafe fn check()`.
    pub module: String,
    pub variants: usize,
}

/// How much of a kernel is tried.
#[derive(Clone, Copy)]
pub struct Effort {
    pub schedules: usize,
    /// How many other block sizes are tried with each. See [`siblings`].
    pub siblings: usize,
    pub awkward_sizes: usize,
    /// The most iterations at any of those.
    pub points: f64,
    /// Whether tiles are small, and variants have no copy for their case. That compiles ten times as fast.
    pub is_lean: bool,
}

/// `None` if the kernel can only run as written.
pub fn sample(source: &Source, seed: u64, isa: Isa, effort: Effort) -> Option<Sample> {
    sample_under(None, source, seed, isa, effort)
}

/// With `configs` in place of random schedules.
pub fn sample_under(
    configs: Option<Vec<Config>>,
    source: &Source,
    seed: u64,
    isa: Isa,
    effort: Effort,
) -> Option<Sample> {
    let file = format!("{}\n#[autotune({})]\n{}", source.items, source.attribute, source.function);
    let kernel = analyse(&file).unwrap_or_else(|error| panic!("seed {seed}\n{file}\n{error}")).all.remove(0);
    let case = kernel.sizes(&kernel.literal_sizes(0).unwrap_or_else(|| panic!("seed {seed}\n{file}\nsizes")));
    let mut awkward = kernel.awkward_sizes_within(&case, effort.awkward_sizes, effort.points, seed);
    // A lean variant knows no case, so the largest of the other sizes can stand in for it.
    awkward.sort_by(|a, b| kernel.operations(a).total_cmp(&kernel.operations(b)));
    let sizes = effort.is_lean.then(|| awkward.pop()).flatten().unwrap_or(case);
    let forms = kernel.space(&sizes, Machine::typical(isa)).each_form();
    let mut rng = Rng::with_seed(seed);
    let configs = configs.unwrap_or_else(|| schedules(&kernel, &forms, isa, effort, &mut rng));
    if configs.is_empty() {
        return None;
    }
    let (mut module, mut calls, mut description) =
        (kernel.harness_source(), String::new(), format!("seed {seed}\n{file}"));
    for (number, config) in configs.iter().enumerate() {
        let resized = (0..effort.siblings).map(|_| siblings::resized(config, &mut rng));
        let mut family = Vec::from_iter([config.clone()].into_iter().chain(resized.filter(|it| it != config)));
        family.retain(|config| kernel.check(config, isa).is_ok());
        let source = |config: &Config| {
            kernel.variants_source(std::slice::from_ref(config), (!effort.is_lean).then_some(&sizes), Purpose::Final)
        };
        let (source, rows) = siblings::shared(&family.iter().map(|config| source(config).unwrap()).collect::<Vec<_>>());
        // Threads and streamed stores are otherwise kept for sizes too large for a test.
        let source =
            source.replace("let worth = ", "let worth = 9 + ").replace("let stream = ", "let stream = true || ");
        let source = source.replace("unsafe extern \"C\" fn variant", "pub unsafe extern \"C\" fn variant");
        module += &format!("mod schedule{number} {{ pub {source} }}\n");
        for (sibling, row) in rows {
            calls += &format!("(\"{number}.{sibling}\", schedule{number}::kernel::variant0, &{row:?}), ");
            description += &format!("\nvariant {number}.{sibling}: {:?}", family[sibling]);
        }
    }
    let mut module = module.replace("#[unsafe(no_mangle)]", "").replace("#[global_allocator]", "");

    let fits = Problem { kernel: &kernel, case: 0, sizes: sizes.clone(), awkward: Vec::new(), seed }.request("fits");
    module += &format!(
        "pub unsafe fn check() {{
            let ask = |request: &str, entry| ::tune_runtime::trial::answer(&__KERNEL, request, entry);
            if ask({fits:?}, None) != \"ok 1\" {{ return; }}
            ask({:?}, None);
            static VARIANTS: &[(&str, ::tune_runtime::trial::Entry, &[i64])] = &[{calls}];
            for &(name, variant, row) in VARIANTS {{
                println!(\"variant {{name}}\");
                crate::choose(row);
                let reply = ask(\"check odd\", Some(variant));
                assert!(reply.starts_with(\"ok\"), \"{{reply}}\");
            }}
        }}",
        Problem { kernel: &kernel, case: 0, awkward, sizes, seed }.request("open") + "\n",
    );
    Some(Sample { description, module, variants: configs.len() })
}

/// The model's choice in some form, and random walks through all that is legal in each form.
fn schedules(
    kernel: &LoopKernel,
    forms: &[(Config, Vec<Knob>)],
    isa: Isa,
    effort: Effort,
    rng: &mut Rng,
) -> Vec<Config> {
    let mut chosen = BTreeSet::new();
    for turn in 0..if forms.is_empty() { 0 } else { 2 * effort.schedules } {
        let (first, knobs) = &forms[rng.usize(..forms.len())];
        // Small blocks are favoured, so that test sizes span several.
        let choices = |knob: &Knob| match knob.name.rsplit('.').next().unwrap() {
            "block-rows" | "block-columns" | "block-depth" => 4,
            "tile-rows" | "tile-columns" | "unroll" if effort.is_lean => 2,
            _ => knob.values.len(),
        };
        let mut config = first.clone();
        for knob in knobs
            .iter()
            .filter(|knob| effort.is_lean && choices(knob) == 2 && matches!(knob.values[0], Value::Number(_)))
        {
            config.remove(&knob.name);
        }
        config.retain(|name, _| !(effort.is_lean && name.ends_with("spread-rows")));
        for _ in 0..if turn == 0 { 0 } else { 2 * knobs.len() } {
            let (knob, mut next) = (&knobs[rng.usize(..knobs.len())], config.clone());
            let value = rng.usize(..choices(knob));
            next.remove(&knob.name);
            next.extend((value > 0).then(|| (knob.name.clone(), knob.values[value].clone())));
            config = if kernel.check(&next, isa).is_ok() { next } else { config };
        }
        chosen.extend(kernel.check(&config, isa).ok().map(|()| config));
        if chosen.len() == effort.schedules {
            break;
        }
    }
    chosen.into_iter().collect()
}
