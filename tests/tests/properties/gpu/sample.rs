//! One kernel under sampled schedules for a GPU, against its body as written.

use std::collections::BTreeSet;
use std::path::Path;

use autotune_tests::twins::Twin;
use fastrand::Rng;
use libloading::Library;
use tune_core::{Config, Space};
use tune_driver::Problem;
use tune_loops::Sizes;
use tune_loops::cuda::{Gpu, GpuKernel};
use tune_runtime::gpu::Plan;

use super::standin::{self, Argument, DEVICE, Device};
use crate::platform::Platform;

pub const H100: Gpu = Gpu {
    capability: 90,
    multiprocessors: 132,
    shared_per_block: 227 << 10,
    shared_per_multiprocessor: 228 << 10,
    l2_bytes: 50 << 20,
};
/// Around the sizes of tiles and blocks. Vectors need the multiples of four.
const EDGES: [i64; 12] = [4, 8, 12, 20, 32, 36, 64, 68, 128, 132, 256, 260];
const PAST_EDGES: [i64; 8] = [9, 31, 33, 63, 127, 129, 255, 257];

pub struct Sample {
    /// For a failure.
    pub description: String,
    pub gpu: GpuKernel,
    harness_source: String,
    pub seed: u64,
}

#[derive(Clone, Copy)]
pub struct Effort {
    /// Beside the baseline and the model's choice in each form.
    pub schedules: usize,
    pub sizes: usize,
    /// The most iterations at any of those.
    pub points: f64,
}

/// What a kernel's variants did.
#[derive(Default)]
pub struct Outcome {
    /// Nothing ran, since the case supplies slices, which fit no other sizes.
    pub gives_slices: bool,
    /// Those that ran on some size.
    pub variants: usize,
    /// Whether a function with vectors ran, and one that stands in for such.
    pub had_vectors: bool,
    pub fell_back: bool,
    /// The calls with a size of zero that ran, and those that were refused.
    pub empty_calls: [usize; 2],
}

type Entry = unsafe extern "C" fn(*const Argument, bool) -> bool;
type Serve = unsafe extern "C" fn(*const u8, &mut usize, Option<Entry>) -> *const u8;

/// The harnesses of `samples`, as `serve0`, `serve1` and so on.
pub fn harnesses(samples: &[Sample], platform: &Platform, library: &Path) -> Library {
    let module = |(number, sample): (usize, &Sample)| {
        let source = sample
            .harness_source
            .replace("#[unsafe(no_mangle)]", &format!("#[unsafe(export_name = \"serve{number}\")]"));
        format!("mod sample{number} {{\n{source}\n}}\n")
    };
    let file = library.with_extension("rs");
    std::fs::write(&file, samples.iter().enumerate().map(module).collect::<String>()).unwrap();
    platform.compile(&file, library, "--extern=tune_runtime --crate-type=cdylib -Cdebug-assertions=off").unwrap();
    // SAFETY: it runs nothing when it is loaded.
    unsafe { Library::new(library) }.unwrap()
}

impl Sample {
    pub fn new(description: String, Twin { gpu, harness_source }: Twin, seed: u64) -> Self {
        Self { description, gpu, harness_source, seed }
    }

    /// The baseline, the model's choice in each form, and `count` others that differ widely.
    pub fn schedules(&self, sizes: &Sizes, count: usize) -> Vec<Config> {
        let (space, mut rng) = (self.gpu.space(sizes, H100), Rng::with_seed(self.seed));
        let (forms, mut chosen) = (space.each_form(), BTreeSet::from([Config::new()]));
        chosen.extend(forms.iter().map(|form| form.0.clone()));
        for turn in 0..if forms.is_empty() { 0 } else { count } {
            let (first, knobs) = &forms[rng.usize(..forms.len())];
            let drawn = space.draw(&mut |below| rng.usize(..below)).filter(|it| it["form"] == first["form"]);
            let mut config = drawn.unwrap_or_else(|| first.clone());
            for _ in 0..knobs.len() * (turn % 3) {
                let (knob, mut next) = (&knobs[rng.usize(..knobs.len())], config.clone());
                // The stand-in runs every thread of every part, however little it has to do.
                let values = if knob.name.ends_with("parts") { 3 } else { knob.values.len() };
                next.insert(knob.name.clone(), knob.values[rng.usize(..values)].clone());
                config = if self.gpu.check(&next).is_ok() { next } else { config };
            }
            chosen.insert(config);
        }
        chosen.into_iter().collect()
    }

    /// The case's sizes, with each integer among them replaced by what `change` makes of it.
    fn resized(&self, mut change: impl FnMut(&str, i64) -> i64, case: &Sizes, is_slice: &[bool]) -> Sizes {
        let named = self.gpu.kernel.named_sizes(case);
        let names = self.gpu.kernel.syntax.function.sig.inputs.iter().map(|input| match input {
            syn::FnArg::Typed(typed) => quote::ToTokens::to_token_stream(&typed.pat).to_string().replace("mut ", ""),
            syn::FnArg::Receiver(_) => unreachable!("a GPU takes no methods"),
        });
        let size =
            |(name, &is_slice): (String, &bool)| named.get(&name).filter(|_| !is_slice).map(|&it| change(&name, it));
        self.gpu.kernel.sizes(&names.zip(is_slice).map(size).collect::<Vec<_>>())
    }

    /// Panics unless every variant agrees with the body.
    pub fn check(&self, harnesses: &Library, number: usize, effort: Effort, folder: &Path) -> Outcome {
        // SAFETY: that is the harness's signature, and its reply lives until the next request.
        let ask = |request: &str, entry: Option<Entry>| unsafe {
            let (serve, mut length) = (harnesses.get::<Serve>(format!("serve{number}")).unwrap(), request.len());
            let reply = serve(request.as_ptr(), &mut length, entry);
            String::from_utf8_lossy(std::slice::from_raw_parts(reply, length)).into_owned()
        };
        let (kernel, mut rng, mut outcome) = (&self.gpu.kernel, Rng::with_seed(self.seed), Outcome::default());
        let given: Vec<_> =
            ask(&format!("sizes 0 {}", 1 << 30), None).split_whitespace().skip(1).map(|it| it.parse().ok()).collect();
        let case = kernel.sizes(&given);
        let is_slice =
            |input: &syn::FnArg| matches!(input, syn::FnArg::Typed(it) if matches!(*it.ty, syn::Type::Reference(_)));
        let is_slice: Vec<_> = kernel.syntax.function.sig.inputs.iter().map(is_slice).collect();
        if given.iter().zip(&is_slice).any(|(given, &is_slice)| is_slice && given.is_some()) {
            return Outcome { gives_slices: true, ..outcome };
        }

        let mut awkward = kernel.awkward_sizes_within(&case, effort.sizes, effort.points, self.seed);
        for choices in [&EDGES[..], &PAST_EDGES, &EDGES] {
            let drawn = (0..100).map(|_| self.resized(|_, _| choices[rng.usize(..choices.len())], &case, &is_slice));
            let is_small =
                |it: &Sizes| kernel.operations(it) < 4.0 * effort.points && kernel.bytes(it) < 8.0 * effort.points;
            awkward.extend(drawn.filter(|it| kernel.accepts(it) && is_small(it)).take(effort.sizes / 4));
        }
        let request = |verb, sizes: &Sizes, awkward: &[Sizes]| {
            Problem { kernel, case: 0, sizes: sizes.clone(), awkward: awkward.to_vec(), seed: self.seed }.request(verb)
        };
        let small = awkward.iter().find(|sizes| ask(&request("fits", sizes, &[]), None) == "ok 1");
        let Some(small) = small else { return outcome };

        let configs = self.schedules(&case, effort.schedules);
        let (source, plans) =
            standin::together(&Vec::from_iter(configs.iter().map(|it| self.gpu.program(it).unwrap())));
        let library =
            standin::build(&source, &folder.join(format!("standin{}-{number}.so", self.seed)), effort.points > 1e5);
        let (launched, refusals) = Default::default();
        DEVICE.set(Some(Device { library, plan: None, types: self.gpu.argument_types(), launched, refusals }));
        let choose = |plan: &str| {
            DEVICE.with_borrow_mut(|device| device.as_mut().unwrap().plan = Some(Plan::parse(plan).unwrap()))
        };
        let refusals = || DEVICE.with_borrow_mut(|device| std::mem::take(&mut device.as_mut().unwrap().refusals));

        ask(&(request("open", small, &awkward) + "\n"), None);
        for (variant, (config, plan)) in configs.iter().zip(&plans).enumerate() {
            if std::env::var_os("PROPERTY_VERBOSE").is_some() {
                eprintln!("{}\n{config:?}", self.description);
            }
            choose(plan);
            let (reply, refused) = (ask("check odd", Some(standin::entry)), refusals());
            let is_excused = |it: &String| kernel.inspects() && it.contains("too short");
            let agrees = (reply.starts_with("ok") || reply.contains("refused")) && refused.iter().all(is_excused);
            assert!(agrees, "{}\n{config:?}\n{reply} {refused:?}\n{plan}", self.description);
            let prefix = format!("variant{variant}_");
            let ran =
                DEVICE.with_borrow(|device| device.as_ref().unwrap().launched.iter().any(|it| it.starts_with(&prefix)));
            outcome.variants += usize::from(ran);
        }
        let launched = DEVICE.with_borrow(|device| device.as_ref().unwrap().launched.clone());
        for pair in plans.iter().flat_map(|plan| plan.split("(% @").skip(1)) {
            let ran = |line: usize| {
                pair.lines().nth(line).and_then(|it| it.split(' ').nth(1)).is_some_and(|it| launched.contains(it))
            };
            (outcome.had_vectors, outcome.fell_back) = (outcome.had_vectors || ran(1), outcome.fell_back || ran(3));
        }

        // The harness leaves empty loops to the body, so each such call is a case of its own.
        for emptied in kernel.named_sizes(small).into_keys() {
            let sizes = self.resized(|name, size| if name == emptied { 0 } else { size }, small, &is_slice);
            if kernel.accepts(&sizes) {
                continue;
            }
            let (config, plan) = (&configs[configs.len() - 1], &plans[plans.len() - 1]);
            choose(plan);
            // Where the plan refuses, the body would end the process.
            ask(&(request("open", &sizes, &[]) + "\n"), Some(standin::entry));
            let is_refused = !refusals().is_empty();
            outcome.empty_calls[usize::from(is_refused)] += 1;
            if !is_refused {
                ask(&(request("open", &sizes, &[]) + "\n"), None);
                let reply = ask("check", Some(standin::entry));
                assert!(
                    reply.starts_with("ok") || reply.contains("refused"),
                    "{}\n{config:?}\nwith {sizes:?}, {reply}\n{plan}",
                    self.description
                );
            }
        }
        outcome
    }
}
