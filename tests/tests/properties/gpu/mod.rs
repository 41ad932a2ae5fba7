//! CUDA from loops: it compiles with NVRTC, and on the stand-in for a GPU it agrees with the body as written.
//!
//! A stray access ends the process: `PROPERTY_VERBOSE=1` with `--nocapture` names each variant before it runs.
//! `CORPUS=a,b` picks kernels by name.
//!
//! Sizes are 0, 1, primes and a tile ± 1, and the source is also compiled for `sm_80` and `sm_90`. A kernel whose case
//! supplies slices cannot be resized, so it is not run.

mod edges;
mod refusals;
mod sample;
mod standin;

use autotune_tests::twins::{twin, twins};
use tune_core::{Config, Space};
use tune_loops::{Isa, Sizes};
use tune_runtime::cuda::nvrtc::{self, Output, Unit};

use self::sample::{Effort, H100, Outcome, Sample};
use crate::platform::Platform;
use crate::{generate, seeds, wider};

const WORKLOADS: [&str; 2] = ["benches/kernels/src/products.rs", "benches/kernels/src/workloads.rs"];
const WIDER: [&str; 2] = ["benches/wider/src/kernels.rs", "tests/programs/gpu_loops.rs"];
const CORPUS: [&str; 6] = [
    "benches/kernels/src/others.rs",
    "tests/programs/loops/polybench.rs",
    "tests/programs/loops/image.rs",
    "tests/programs/loops/audio.rs",
    "tests/programs/loops/inference.rs",
    "tests/programs/loops/idioms.rs",
];
const FULL: Effort = Effort { schedules: 5, sizes: 12, points: 3e5 };
const LEAN: Effort = Effort { schedules: 2, sizes: 6, points: 1e4 };

/// The kernels of `files` that a GPU can take.
fn named(files: &[&str]) -> Vec<Sample> {
    let read = |file: &&str| std::fs::read_to_string(autotune_tests::repository().join(file)).unwrap();
    let chosen = std::env::var("CORPUS").ok();
    let all = files.iter().flat_map(|file| twins(&read(file)));
    let all = all.filter(|(name, ..)| chosen.as_ref().is_none_or(|chosen| chosen.split(',').any(|it| it == name)));
    let sample = |((description, twin), seed): ((String, Result<_, String>), u64)| {
        Some(Sample::new(description, twin.ok()?, seed))
    };
    all.zip(seeds(0..1).start..).filter_map(sample).collect()
}

fn generated(seed: u64) -> Option<Sample> {
    let source = if seed.is_multiple_of(3) { generate::kernel(seed, true) } else { wider::kernel(seed) };
    Some(Sample::new(format!("seed {seed}\n{}", source.file()), twin(&source.file()).ok()?, seed))
}

fn check(samples: &[Sample], effort: Effort) -> Vec<Outcome> {
    let (folder, platform) =
        (tempfile::tempdir().unwrap(), Platform { is_optimised: false, ..Platform::native(Isa::Portable) });
    platform.prepare(folder.path());
    let mut outcomes = Vec::new();
    for (batch, some) in samples.chunks(32).enumerate() {
        let harnesses = sample::harnesses(some, &platform, &folder.path().join(format!("harnesses{batch}.so")));
        outcomes.extend(some.iter().enumerate().map(|(at, it)| it.check(&harnesses, at, effort, folder.path())));
    }
    outcomes
}

fn case(sample: &Sample) -> Sizes {
    let kernel = &sample.gpu.kernel;
    kernel.literal_sizes(0).map_or_else(|| kernel.sizes_by_name(&Default::default()), |given| kernel.sizes(&given))
}

fn compile(sample: &Sample, configs: &[Config], output: Output) -> Vec<u8> {
    let (source, _) = standin::together(&Vec::from_iter(configs.iter().map(|it| sample.gpu.program(it).unwrap())));
    let unit = Unit { files: &[("kernel.cu", &source)], options: &[], function: "" };
    nvrtc::compile(&unit, output).unwrap_or_else(|error| panic!("{}\n{configs:?}\n{error}", sample.description)).image
}

/// The benchmarks' kernels and `softmax`.
fn workloads() -> Vec<Sample> {
    let softmax = named(&WIDER[..1]).into_iter().filter(|sample| sample.description == "softmax");
    let all = Vec::from_iter(named(&WORKLOADS).into_iter().chain(softmax));
    assert!(all.len() == 11 || std::env::var_os("CORPUS").is_some());
    all
}

#[test]
fn the_workloads_agree_with_their_bodies_at_any_size_and_alignment() {
    let samples = workloads();
    for (Sample { description: name, .. }, outcome) in samples.iter().zip(check(&samples, FULL)) {
        assert!(outcome.variants >= 4 && outcome.had_vectors && outcome.fell_back, "{name}");
        // Its `n - 1` overflows.
        assert_eq!(outcome.empty_calls.map(|calls| calls > 0), [name != "stencil5", name == "stencil5"], "{name}");
    }
}

#[test]
fn wider_kernels_agree_with_their_bodies() {
    let samples = named(&WIDER);
    let outcomes = check(&samples, Effort { schedules: 3, ..LEAN });
    assert!(outcomes.iter().filter(|outcome| outcome.variants > 1).count() >= 18);
    let names = |test: fn(&Outcome) -> bool| {
        Vec::from_iter(samples.iter().zip(&outcomes).filter(|it| test(it.1)).map(|it| it.0.description.as_str()))
    };
    assert_eq!(names(|it| it.gives_slices), ["gemv_iter"]);
    assert_eq!(names(|it| it.variants == 0), names(|it| it.gives_slices));
}

#[test]
fn generated_kernels_agree_with_their_bodies() {
    let samples: Vec<_> = seeds(0..36).filter_map(generated).collect();
    let outcomes = check(&samples, LEAN);
    assert!(outcomes.iter().all(|outcome| !outcome.gives_slices));
    let variants: usize = outcomes.iter().map(|outcome| outcome.variants).sum();
    assert!(variants >= seeds(0..36).count() / 2, "only {variants} variants were checked");
}

#[test]
fn sampled_schedules_compile_for_two_generations() {
    for sample in workloads() {
        let (best, mut others) =
            (sample.gpu.space(&case(&sample), H100).best_guess(), sample.schedules(&case(&sample), 1));
        others.retain(|config| *config != best);
        assert!(compile(&sample, &[best], Output::Cubin(90)).starts_with(b"\x7fELF"));
        assert!(compile(&sample, &others, Output::Cubin(80)).starts_with(b"\x7fELF"));
    }
    for sample in named(&WIDER[1..]) {
        assert!(!compile(&sample, &[sample.gpu.space(&case(&sample), H100).best_guess()], Output::Ptx(75)).is_empty());
    }
}

#[test]
fn the_model_stages_a_large_product_and_its_main_loop_has_only_vectors_and_fused_products() {
    let matmul = named(&WORKLOADS[..1]).remove(0);
    let sizes = matmul.gpu.kernel.sizes(&[Some(4096), Some(4096), Some(4096), None, None, None]);
    let space = matmul.gpu.space(&sizes, H100);
    assert!(space.suggestions().iter().all(|config| space.canonical(config).as_ref() == Some(config)));
    let mut in_parts = space.best_guess();
    in_parts.insert("fused.parts".into(), 4.into());
    for config in [space.best_guess(), in_parts] {
        let ptx = String::from_utf8(compile(&matmul, &[config], Output::Ptx(90))).unwrap();
        let aligned = ptx.split(".entry").nth(1).unwrap();
        let count = |instruction: &str| aligned.matches(instruction).count();
        assert!(count("fma.rn.f32") >= 12 * count("ld.shared.v4") && count("ld.shared.v4") >= 32, "{aligned}");
        assert_eq!((count("ld.shared.f32"), count("st.global.f32"), count(".local")), (0, 0, 0));
    }
}

#[test]
#[ignore = "it takes many minutes; run scripts/fuzz"]
fn a_long_run_finds_no_mismatch_in_the_corpus() {
    let samples = named(&[&WIDER[..], &CORPUS].concat());
    let variants: usize =
        check(&samples, Effort { schedules: 6, sizes: 8, points: 3e4 }).iter().map(|it| it.variants).sum();
    eprintln!("{} kernels, {variants} variants agree", samples.len());
    for sample in &samples {
        compile(sample, &sample.schedules(&case(sample), 0), Output::Cubin(90));
    }
}
