//! One generated kernel under random schedules, as a module that checks them.

use std::collections::BTreeSet;

use autotune_tests::lifting::{Lifted, brief, lift_for};
use fastrand::Rng;
use quote::quote;
use tune_core::{Config, Knob, Purpose, Value};
use tune_driver::Problem;
use tune_loops::{Branch, Isa, LoopKernel, Machine};
use tune_syntax::Part;

use crate::generate::Source;
use crate::siblings;

/// What [`at_any_size`] leaves in a module that uses threads, and in one that streams its stores.
pub const FORCED_THREADS: &str = "let worth = 99 + ";
pub const FORCED_STREAMING: &str = "let stream = true || ";

#[derive(Default)]
pub struct Sample {
    pub description: String,
    /// It has `unsafe fn check()`.
    pub module: String,
    pub variants: usize,
    /// What makes `as_program` in the module do as `check` does.
    pub input: String,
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
    pub baked: Option<Baked>,
    /// If there are any, only the forms that one of them describes are tried, and at the case's own sizes too.
    pub words: &'static [&'static str],
}

/// What is also baked into a copy of the kernel, as in a user's program.
#[derive(Clone, Copy)]
pub enum Baked {
    /// The first schedule.
    Whole,
    /// Any schedule of each region, after a statement that cannot be lifted.
    Regions,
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
    let file = source.file();
    let lifted = lift_for(isa, &format!("// seed {seed}\n{file}"));
    if let Some(obstacle) = lifted.obstacle().filter(|_| std::env::var_os("PROPERTY_REASONS").is_some()) {
        eprintln!("seed {seed} runs as written: {obstacle}\n{file}");
    }
    let kernel = lifted.instances.all.first().filter(|kernel| kernel.region().is_none())?;
    let case = kernel.sizes(&kernel.literal_sizes(0).unwrap_or_else(|| panic!("seed {seed}\n{file}\nsizes")));
    let mut awkward = kernel.awkward_sizes_within(&case, effort.awkward_sizes, effort.points, seed);
    // A lean variant knows no case, so the largest of the other sizes can stand in for it.
    awkward.sort_by(|a, b| kernel.operations(a).total_cmp(&kernel.operations(b)));
    let sizes = (effort.is_lean && effort.words.is_empty()).then(|| awkward.pop()).flatten().unwrap_or(case);
    let mut forms = kernel.space(&sizes, Machine::typical(isa)).each_form();
    forms.retain(|form| effort.words.is_empty() || effort.words.iter().any(|it| kernel.describe(&form.0).contains(it)));
    let mut rng = Rng::with_seed(seed);
    let mut configs = configs.unwrap_or_else(|| schedules(kernel, &forms, isa, effort, &mut rng));
    // A program's cases share one layout, so any tile may meet panels of any width.
    for (_, width) in configs.iter_mut().flatten().filter(|(knob, _)| knob.ends_with("panel")) {
        *width = tune_core::Value::Number(16 << rng.u32(..3));
    }
    if configs.is_empty() {
        return None;
    }
    let (mut module, mut calls, mut description) =
        (lifted.harness_source(kernel), String::new(), format!("seed {seed}\n{file}"));
    let mut count = 0;
    for (number, config) in configs.iter().enumerate() {
        let resized = (0..effort.siblings).map(|_| siblings::resized(config, &mut rng));
        let mut family = Vec::from_iter([config.clone()].into_iter().chain(resized.filter(|it| it != config)));
        family.retain(|config| kernel.check(config, isa).is_ok());
        let source = |config: &Config| {
            kernel.variants_source(std::slice::from_ref(config), (!effort.is_lean).then_some(&sizes), Purpose::Final)
        };
        let (source, rows) = siblings::shared(&family.iter().map(|config| source(config).unwrap()).collect::<Vec<_>>());
        let source = at_any_size(&source, &kernel.describe(config));
        let source = source.replace("unsafe extern \"C\" fn variant", "pub unsafe extern \"C\" fn variant");
        module += &format!("mod schedule{number} {{ {source} }}\n");
        for (sibling, row) in rows {
            calls += &format!("(\"{number}.{sibling}\", schedule{number}::kernel::variant0, &{row:?}), ");
            count += 1;
            description += &format!("\nvariant {number}.{sibling}: {:?}", family[sibling]);
        }
    }
    let copy = effort.baked.and_then(|what| match what {
        Baked::Whole => Some(baked(&lifted, &brief(kernel, isa, Some((&sizes, &configs[0]))))),
        Baked::Regions => baked_regions(source, kernel, isa, effort, &mut rng),
    });
    if let Some(copy) = copy {
        module += &copy;
        calls += "(\"baked\", baked::called, &[]), ";
        count += 1;
    }
    let mut module = module.replace("#[unsafe(no_mangle)]", "");

    let fits = Problem { kernel, case: 0, sizes: sizes.clone(), awkward: Vec::new(), seed }.request("fits");
    let open = Problem { kernel, case: 0, awkward, sizes, seed }.request("open");
    module += &format!(
        "static VARIANTS: &[(&str, ::tune_runtime::trial::Entry, &[i64])] = &[{calls}];
        pub unsafe fn as_program() {{
            let serve = ::core::mem::transmute(serve as unsafe extern \"C\" fn(_, _, _) -> _);
            ::tune_runtime::program::run(serve, |number| {{ crate::choose(VARIANTS[number].2); VARIANTS[number].1 as _ }})
        }}
        pub unsafe fn check() {{
            let ask = |request: &str, entry| ::tune_runtime::trial::answer(&__KERNEL, request, entry);
            if ask({fits:?}, None) != \"ok 1\" {{ return; }}
            ask({:?}, None);
            for &(name, variant, row) in VARIANTS {{
                println!(\"variant {{name}}\");
                crate::choose(row);
                let reply = ask(\"check odd\", Some(variant));
                assert!(reply.starts_with(\"ok\"), \"{{reply}}\");
            }}
        }}",
        format!("{open}\n"),
    );
    let checks = String::from_iter((0..count).map(|number| format!("ask {number} check odd\n")));
    Some(Sample {
        description,
        module,
        variants: configs.len(),
        input: format!("ask - {fits}\nask - {open}\t\n{checks}"),
    })
}

/// `source` with its threads and streamed stores in use, which are otherwise kept for sizes too large for a test.
fn at_any_size(source: &str, schedule: &str) -> String {
    let (threshold, switch) = ("let worth = ", "let stream = ");
    let count = |text: &str| source.matches(text).count();
    assert_eq!(count(threshold), count("::split("), "the threshold for threads is spelt otherwise now:\n{source}");
    let is_streamed = schedule.contains("streamed stores");
    assert_eq!(count(switch) > 0, is_streamed, "the switch for streamed stores is spelt otherwise now:\n{source}");
    source.replace(threshold, FORCED_THREADS).replace(switch, FORCED_STREAMING)
}

/// A module whose `called` calls the baked kernel, and refuses where that leaves the call to its body.
fn baked(lifted: &Lifted, brief: &tune_loops::Brief) -> String {
    let module = lifted.kernel().bake(brief).unwrap().modules.remove(0);
    let source = lifted.baked_source(&module, [true, false].map(|has_run| quote!(unsafe { HAS_RUN = #has_run };)));
    format!(
        "mod baked {{ {source}
            static mut HAS_RUN: bool = false;
            pub unsafe extern \"C\" fn called(all: *const ::tune_runtime::trial::Argument, keeps: bool) -> bool {{ __original(all, keeps) && HAS_RUN }}
        }}\n"
    )
}

/// The same with code in its regions. `whole` is the kernel without that statement. `None` if no region has a schedule.
fn baked_regions(source: &Source, whole: &LoopKernel, isa: Isa, effort: Effort, rng: &mut Rng) -> Option<String> {
    let function = source.function.replacen("{\n", "{\n::std::hint::black_box(());\n", 1);
    let lifted =
        lift_for(isa, &Source { function, attribute: source.attribute.clone(), items: source.items.clone() }.file());
    let mut bake = |region: &LoopKernel| {
        let sizes = region.guessed_sizes(Some(0));
        let forms = region.space(&sizes, Machine::typical(isa)).each_form();
        let config = schedules(region, &forms, isa, Effort { schedules: 2, ..effort }, rng).pop()?;
        let branch = Branch { isa, model: None, cases: vec![(sizes, config)], copies: Vec::new() };
        Some((region.region()?.number, region.baked_source(&[branch], Part::Code).unwrap()))
    };
    let modules = Vec::from_iter(lifted.instances.all.iter().filter_map(&mut bake));
    let called = "pub unsafe extern \"C\" fn called(all: *const ::tune_runtime::trial::Argument, keeps: bool) -> bool";
    let source = lifted.with_baked_regions(&modules) + &whole.harness();
    (!modules.is_empty()).then(|| format!("mod baked {{ {source}\n{called} {{ __original(all, keeps) }} }}\n"))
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
