//! Builds programs that compare variants with their kernels' bodies, and runs them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use autotune_tests::lifting::WASM_FLAGS;
use autotune_tests::{AARCH64, AARCH64_LINKER, AARCH64_RUNNER, made_once};
use tune_driver::MachineName;
use tune_loops::Isa;
use tune_runtime::cpu::Extension;

use crate::sample::Sample;

/// Where and how programs for one instruction set are built and run.
pub struct Platform {
    pub isa: Isa,
    pub rustc: Vec<String>,
    /// What the program is started with. `None` if this machine cannot run it.
    pub launcher: Option<Vec<String>>,
    /// Whether arrays stand in for the registers.
    pub is_emulated: bool,
    /// Without optimisation, many more variants compile in the same time.
    pub is_optimised: bool,
}

fn run(words: &[String]) -> Result<String, String> {
    let output = Command::new(&words[0]).args(&words[1..]).env("RAYON_NUM_THREADS", "3").output();
    let output = output.unwrap_or_else(|cause| panic!("cannot run {}: {cause}", words[0]));
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    if output.status.success() {
        Ok(stdout)
    } else {
        Err(format!("{}\n{}: {stderr}", stdout.lines().last().unwrap_or(""), output.status))
    }
}

impl Platform {
    pub fn native(isa: Isa) -> Self {
        let is_present = match isa {
            Isa::Avx2Vnni => Extension::Avx2Vnni.is_present(),
            Isa::Avx512Vnni => Extension::Avx512Vnni.is_present(),
            _ => true,
        };
        let launcher = (is_present && MachineName::of_host().isa.includes(isa.base())).then(Vec::new);
        Self { isa, rustc: vec!["rustc".into()], launcher, is_emulated: false, is_optimised: true }
    }

    /// The tiles, tails and panels of 16 lanes and 32 registers, on any CPU.
    pub fn wide_arrays() -> Self {
        Self::arrays(Isa::Avx512)
    }

    /// The code of a level of x86-64, on any CPU.
    pub fn arrays(isa: Isa) -> Self {
        Self { launcher: Some(Vec::new()), is_emulated: true, is_optimised: false, ..Self::native(isa) }
    }

    pub fn neon() -> Self {
        if cfg!(target_arch = "aarch64") {
            return Self::native(Isa::Neon);
        }
        let rustc =
            vec![autotune_tests::cross_rustc(), format!("--target={AARCH64}"), format!("-Clinker={AARCH64_LINKER}")];
        Self { rustc, launcher: Some(AARCH64_RUNNER.map(str::to_owned).into()), ..Self::native(Isa::Neon) }
    }

    /// Its samples are lifted for it, and each is a program of its own.
    pub fn wasm() -> Self {
        let rustc = [autotune_tests::cross_rustc()].into_iter().chain(WASM_FLAGS.map(str::to_owned)).collect();
        Self { rustc, launcher: Some(tune_driver::node_runner()), ..Self::native(Isa::Simd128) }
    }

    pub fn compile(&self, input: &Path, output: &Path, flags: &str) -> Result<String, String> {
        let common =
            ["--edition=2024", "-Coverflow-checks=off", "-Ccodegen-units=1", "-Cpanic=abort", "--cap-lints=allow"];
        let (folder, input, output) = (output.parent().unwrap().display(), input.display(), output.display());
        let paths = [input.to_string(), format!("-o{output}"), format!("-L{folder}")];
        let flags = common.into_iter().chain(flags.split(' ')).map(str::to_owned);
        run(&self.rustc.iter().cloned().chain(flags).chain(paths).collect::<Vec<_>>())
    }

    /// Leaves the runtime in `folder`.
    pub fn prepare(&self, folder: &Path) {
        let version = run(&[self.rustc[0].clone(), "-vV".into()]).unwrap();
        let identity =
            tune_core::digest(&format!("{:?}", (version, &self.rustc, self.is_optimised, tune_runtime::source::FILES)));
        // It takes longer to compile than a test's kernels do, so tests and runs share it.
        let kept = made_once(&identity, |output| self.compile_runtime(folder, output));
        fs::copy(kept, folder.join("libtune_runtime.rlib")).unwrap();
    }

    fn compile_runtime(&self, folder: &Path, output: &Path) {
        for (name, text) in tune_runtime::source::FILES {
            let path = folder.join("runtime").join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            // Forced inlining is most of what an unoptimised program would spend its compilation on.
            fs::write(
                path,
                text.replace("#[inline(always)]", if self.is_optimised { "#[inline(always)]" } else { "#[inline]" }),
            )
            .unwrap();
        }
        let flags = r#"-Copt-level=1 -Cdebug-assertions --crate-name=tune_runtime --crate-type=rlib --cfg=feature="std" --cfg=feature="trial""#;
        self.compile(&folder.join("runtime/lib.rs"), output, flags).unwrap();
    }

    /// How many variants agreed with their bodies, or were only compiled where they cannot run. A fault ends the test.
    pub fn check(&self, samples: &[Sample], folder: &Path) -> usize {
        match (self.try_together(samples, folder), samples) {
            (Ok(count), _) => count,
            (Err(fault), [culprit]) => panic!("{}\n{fault}", culprit.description),
            (Err(_), _) => samples.chunks(samples.len().div_ceil(2)).map(|half| self.check(half, folder)).sum(),
        }
    }

    /// Without threads, a process holds one case for good.
    fn try_as_program(&self, Sample { module, input, .. }: &Sample, folder: &Path) -> Result<usize, String> {
        let start = "#[unsafe(no_mangle)] extern \"C\" fn _start() { unsafe { sample::as_program() } } fn main() {}";
        let program =
            self.build(&format!("mod sample {{\n{module}\n}}\n{start} {}", crate::siblings::PRELUDE), folder)?;
        fs::write(folder.join("input"), input).unwrap();
        let launcher = self.launcher.as_ref().unwrap();
        let mut command = Command::new(&launcher[0]);
        let output =
            command.args(&launcher[1..]).arg(program).stdin(fs::File::open(folder.join("input")).unwrap()).output();
        let printed = output
            .map(|output| String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned())
            .unwrap();
        let replies = Vec::from_iter(printed.lines().filter(|line| line.contains(r#"{"Ok": "ok "#)));
        match replies.len() {
            1.. if replies[0].contains("ok 0") => Ok(0),
            count if count == input.lines().count() => Ok(count - 2),
            _ => Err(printed),
        }
    }

    fn build(&self, program: &str, folder: &Path) -> Result<PathBuf, String> {
        let (input, output) = (folder.join("program.rs"), folder.join("program"));
        fs::write(&input, program).unwrap();
        let level =
            if self.is_optimised { "-Copt-level=2 -Cdebug-assertions" } else { "-Copt-level=0 -Cdebug-assertions=off" };
        self.compile(&input, &output, &format!("--extern=tune_runtime --cfg=checking {level}")).map(|_| output)
    }

    pub fn try_together(&self, samples: &[Sample], folder: &Path) -> Result<usize, String> {
        if self.isa == Isa::Simd128 {
            return samples.iter().map(|sample| self.try_as_program(sample, folder)).sum();
        }
        let module = |(number, sample): (usize, &Sample)| format!("mod sample{number} {{\n{}\n}}\n", sample.module);
        let calls: String = (0..samples.len()).map(|number| format!("sample{number}::check();")).collect();
        let mut program = samples.iter().enumerate().map(module).collect::<String>()
            + &format!("fn main() {{ unsafe {{ {calls} }} }} {}", crate::siblings::PRELUDE);
        if self.is_emulated {
            program = program
                .replace(&format!("{} as isa}}", self.isa.base().name()), "portable}; use crate::wide as isa")
                .replace("#[target_feature", "// ");
            program += &format!(
                "mod wide {{ pub use tune_runtime::simd::portable::{{Lanes, NarrowOperations, Operations, pack_f32, pack_f64}};
                pub type F32 = Lanes<f32, {}>; pub type F64 = Lanes<f64, {}>;
                pub unsafe fn dot_bytes(sum: F32, a: F32, b: F32) -> F32 {{ Operations::dot_bytes(sum, a, b) }} }}",
                self.isa.lanes(4),
                self.isa.lanes(8)
            );
        }
        let output = self.build(&program, folder)?;
        let Some(launcher) = &self.launcher else { return Ok(samples.iter().map(|sample| sample.variants).sum()) };
        let printed = run(&[&launcher[..], &[output.display().to_string()]].concat())?;
        Ok(printed.lines().filter(|line| line.starts_with("variant")).count())
    }
}
