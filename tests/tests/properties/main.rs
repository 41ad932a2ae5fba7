//! Compiles generated nests under random schedules, and compares them with the body as written.
//!
//! Each program holds the tuner's own harness, which runs variants on awkward sizes, beside pages that fault, with NaN
//! and infinity among the inputs. `PROPERTY_SEEDS=1000..2000` runs other seeds.

mod generate;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use fastrand::Rng;
use tune_core::{Config, Purpose, Space, Value};
use tune_driver::{MachineName, Problem};
use tune_loops::{Isa, LoopKernel, Machine};
use tune_syntax::Kernel;

const SCHEDULES: usize = 4;
const AWKWARD_SIZES: usize = 24;

/// Where and how programs for one instruction set are built and run.
struct Platform {
    isa: Isa,
    rustc: Vec<String>,
    /// What the program is started with. `None` if this machine cannot run it.
    launcher: Option<Vec<String>>,
    /// Whether arrays stand in for the registers.
    is_emulated: bool,
}

fn run(words: &[String], what: &str) {
    let output = Command::new(&words[0]).args(&words[1..]).env("RAYON_NUM_THREADS", "3").output();
    let output = output.unwrap_or_else(|cause| panic!("cannot run {}: {cause}", words[0]));
    assert!(output.status.success(), "{what}\n{}: {}", output.status, String::from_utf8_lossy(&output.stderr));
}

impl Platform {
    fn native(isa: Isa) -> Self {
        let launcher = MachineName::of_host().isa.includes(isa).then(Vec::new);
        Self { isa, rustc: vec!["rustc".into()], launcher, is_emulated: false }
    }

    fn compile(&self, input: &Path, output: &Path, flags: &str, what: &str) {
        let common =
            ["--edition=2024", "-Copt-level=2", "-Cdebug-assertions", "-Ccodegen-units=1", "--cap-lints=allow"];
        let (folder, input, output) = (output.parent().unwrap().display(), input.display(), output.display());
        let paths = [input.to_string(), format!("-o{output}"), format!("-L{folder}")];
        let flags = common.into_iter().chain(flags.split(' ')).map(str::to_owned);
        run(&self.rustc.iter().cloned().chain(flags).chain(paths).collect::<Vec<_>>(), what);
    }

    fn check(&self, default_seeds: Range<u64>) {
        let chosen = env::var("PROPERTY_SEEDS").ok();
        let parse = |text: &String| text.split_once("..").map(|(from, to)| from.parse().unwrap()..to.parse().unwrap());
        let seeds = chosen.as_ref().and_then(parse).unwrap_or(default_seeds);
        let folder = tempfile::tempdir().unwrap();
        let runtime = PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../tune-runtime/src/lib.rs");
        let flags = r#"--crate-name=tune_runtime --crate-type=rlib --cfg=feature="std" --cfg=feature="trial""#;
        self.compile(&runtime, &folder.path().join("libtune_runtime.rlib"), flags, "the runtime");

        let checked = seeds.clone().filter(|&seed| self.check_one(seed, folder.path())).count();
        assert!(checked * 10 >= seeds.count() * 7, "only {checked} kernels had schedules");
    }

    /// False if the kernel can only run as written.
    fn check_one(&self, seed: u64, folder: &Path) -> bool {
        let source = generate::kernel(seed, !self.is_emulated);
        let what = format!("seed {seed}\n#[autotune({})]\n{}", source.attribute, source.function);
        let syntax = Kernel::parse(source.attribute.parse().unwrap(), source.function.parse().unwrap());
        let kernel = syntax.and_then(LoopKernel::new).unwrap_or_else(|error| panic!("{what}\n{error}"));
        let sizes = kernel.sizes(&kernel.literal_sizes(&kernel.syntax.attribute.cases[0]).unwrap());
        let space = kernel.space(&sizes, Machine::typical(self.isa));
        if !kernel.accepts(&sizes) || space.best_guess().is_empty() {
            return false;
        }

        let mut rng = Rng::with_seed(seed);
        let drawn = (0..20_000).filter_map(|_| space.canonical(&draw(&space, &mut rng)));
        let configs: Vec<_> = [space.best_guess()].into_iter().chain(drawn).take(SCHEDULES).collect();
        let problem = Problem {
            kernel: &kernel,
            case: 0,
            awkward: kernel.awkward_sizes(&sizes, AWKWARD_SIZES, seed),
            sizes,
            seed,
        };
        let whole = kernel.variants_source(&configs, &problem.sizes, Purpose::Final).unwrap();
        // Threads and streamed stores are otherwise kept for sizes too large for a test.
        let whole = whole.replace("let worth = ", "let worth = 9 + ").replace("let stream = ", "let stream = true || ");
        let mut program = kernel.harness_source() + &whole;
        program += &main_function(&problem.opening(), &folder.join(format!("expected{seed}")), configs.len());
        if self.is_emulated {
            program = program
                .replace("avx512 as isa}", "portable}; use crate::wide as isa")
                .replace("#[target_feature", "// ");
            program += "mod wide { pub use tune_runtime::simd::portable::{Lanes, pack_f32, pack_f64};
                pub type F32 = Lanes<f32, 16>; pub type F64 = Lanes<f64, 8>; }";
        }

        let (input, output) = (folder.join("program.rs"), folder.join("program"));
        let what = configs
            .iter()
            .enumerate()
            .fold(what, |what, (number, config)| format!("{what}\nvariant{number}: {config:?}"));
        fs::write(&input, program).unwrap();
        self.compile(&input, &output, "--extern=tune_runtime", &what);
        if let Some(launcher) = &self.launcher {
            run(&[&launcher[..], &[output.display().to_string()]].concat(), &what);
        }
        true
    }
}

/// Small blocks are favoured, so that test sizes span several.
fn draw(space: &dyn Space, rng: &mut Rng) -> Config {
    let value = |knob: &tune_core::Knob| {
        let count = match &knob.values[0] {
            _ if knob.name == "isa" => 1,
            Value::Number(_) if knob.name.contains("block") => 4,
            _ => knob.values.len(),
        };
        (knob.name.clone(), knob.values[rng.usize(..count)].clone())
    };
    space.knobs().iter().map(value).collect()
}

fn main_function(opening: &str, expected: &Path, variants: usize) -> String {
    let check = |number: usize| {
        let name = format!("variant{number}");
        format!(
            "unsafe extern \"C\" {{ fn {name}(arguments: *const rt::trial::Argument, result: &mut f64) -> bool; }}
            eprintln!(\"{name}\");
            let reply = rt::trial::answer(&KERNEL, \"check odd\", Some({name}));
            assert!(reply.starts_with(\"ok\"), \"{{reply}}\");\n"
        )
    };
    let opening = format!("{opening}\n{}", expected.display());
    format!(
        "fn main() {{ unsafe {{ rt::trial::answer(&KERNEL, {opening:?}, None);\n{} }} }}",
        (0..variants).map(check).collect::<String>()
    )
}

#[test]
fn portable_code_agrees_with_the_body() {
    Platform::native(Isa::Portable).check(0..10);
}

#[cfg(target_arch = "x86_64")]
#[test]
fn avx2_code_agrees_with_the_body() {
    let platform = Platform::native(Isa::Avx2);
    assert!(platform.launcher.is_some(), "this test needs a CPU with AVX2");
    platform.check(100..150);
}

#[cfg(target_arch = "x86_64")]
#[test]
fn avx512_code_compiles_and_where_it_can_run_agrees_with_the_body() {
    use std::io::Write;

    let platform = Platform::native(Isa::Avx512);
    if platform.launcher.is_none() {
        // Past the harness's capture, so that it shows in a run that passes.
        writeln!(std::io::stderr(), "note: this CPU has no AVX-512, so that code is compiled but not run").unwrap();
    }
    platform.check(if platform.launcher.is_some() { 200..230 } else { 200..208 });
}

/// The tiles, tails and panels of 16 lanes and 32 registers, on any CPU.
#[test]
fn avx512_schedules_agree_with_the_body_on_arrays() {
    Platform { launcher: Some(Vec::new()), is_emulated: true, ..Platform::native(Isa::Avx512) }.check(308..312);
}

#[test]
fn neon_code_agrees_with_the_body() {
    let words = |variable: &str| {
        let text =
            env::var(variable).unwrap_or_else(|_| panic!("{variable} is not set; run the tests through scripts/test"));
        text.lines().map(str::to_owned).collect()
    };
    let emulated = || Platform {
        isa: Isa::Neon,
        rustc: words("AARCH64_RUSTC"),
        launcher: Some(words("AARCH64_RUNNER")),
        is_emulated: false,
    };
    if cfg!(target_arch = "aarch64") { Platform::native(Isa::Neon) } else { emulated() }.check(400..414);
}
