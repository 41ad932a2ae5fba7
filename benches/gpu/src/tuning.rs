//! Tunes the twins in a folder's `kernels.rs`. Only their LLVM IR and their harnesses need rustc, so those are built beforehand.

use std::path::{Path, PathBuf};
use std::process::Command;

use quote::ToTokens;
use tune_base::Arguments;
use tune_core::{Database, Error, Log, Outcome, Result, read_text};
use tune_driver::{
    Analysis, AnyKernel, Compiler, Conditions, Event, LocalExecutor, MachineName, Plan, PlannedKernel, Reach, Records,
    Settings, Target, Toolchain, Tuner, Twin, WorkDir,
};
use tune_lift::{INPUTS, Lifter, lifting_arguments};
use tune_loops::StandaloneCopy;
use tune_syntax::loops::Probes;
use tune_syntax::{Home, Kernel, Surroundings};

/// The file into which the twins' probes are compiled.
const LLVM_IR: &str = "kernels.ll";

/// Each with the name that a build gives it.
fn probes(folder: &Path) -> Result<Vec<(String, Probes)>> {
    let file = syn::parse_file(&read_text(&folder.join("kernels.rs"))?).map_err(Error::new)?;
    let probes = |(number, item): (usize, syn::Item)| {
        let syn::Item::Fn(mut function) = item else { return None };
        let arguments = function.attrs.pop()?.meta.require_list().ok()?.tokens.clone();
        let syntax = Kernel::parse(arguments, function.to_token_stream()).ok()?.gpu_twin()?;
        let name = format!("kernels::{}", syntax.attribute.gpu.as_ref()?);
        Some(Probes::new(&syntax, &Home::Module, &number.to_string()).map(|probes| (name, probes)).map_err(Error::new))
    };
    file.items.into_iter().enumerate().filter_map(probes).collect()
}

fn compile_probes(folder: &Path) -> Result<()> {
    let module = |(number, (_, probes)): (usize, &(String, Probes))| {
        let copy =
            StandaloneCopy::new(&probes.syntax, "", &Home::Module, &Surroundings::default(), probes.statements());
        format!("mod kernel{number} {{\n{}\n}}\n", copy.text)
    };
    let (file, modules) = (folder.join("probes.rs"), String::from_iter(probes(folder)?.iter().enumerate().map(module)));
    std::fs::write(&file, INPUTS.to_owned() + &modules).map_err(Error::io("write", &file))?;
    let words = [file.display().to_string(), "--edition=2024".into(), "-Copt-level=3".into()];
    let status = Command::new("rustc").args(lifting_arguments(Arguments::new(words), &folder.join(LLVM_IR))).status();
    if status.map_err(Error::new)?.success() { Ok(()) } else { Err(Error::new("the probes do not compile")) }
}

/// Each with its name and the source of its harness.
fn twins(folder: &Path) -> Result<Vec<(String, Twin, String)>> {
    let text = read_text(&folder.join(LLVM_IR))?;
    let lifter = Lifter::new(&text);
    let twin = |(name, probes): (String, Probes)| {
        let generator = lifter.lift_twin(&probes, &Some).map_err(Error::new)?;
        Twin::lifted_apart(generator).map(|(twin, harness)| (name, twin, harness)).map_err(Error::new)
    };
    probes(folder)?.into_iter().map(twin).collect()
}

fn harness(folder: &Path, name: &str) -> PathBuf {
    folder.join(name.replace("::", "-")).with_extension(std::env::consts::DLL_EXTENSION)
}

fn toolchain() -> Toolchain {
    Toolchain { rustc: "rustc".into(), flags: Vec::new() }
}

pub fn prepare(folder: &Path) -> Result<()> {
    let (work_dir, toolchain) = (WorkDir::new(folder.join("work")), toolchain());
    let compiler = Compiler::for_gpu(&toolchain, &work_dir, &work_dir.path(""))?;
    compile_probes(folder)?;
    for (name, _, source) in twins(folder)? {
        let library = compiler.library(&source, None)?.map_err(|it| Error::new(it.message))?;
        std::fs::rename(&library, harness(folder, &name)).map_err(Error::io("move", &library))?;
    }
    Ok(())
}

/// Writes the winners to `autotune.json` in the current folder, and the trials to `trials`.
pub fn tune(folder: &Path, assignments: &[&str]) -> Result<()> {
    let (mut settings, folder) = (Settings::default(), folder.canonicalize().map_err(Error::io("find", folder))?);
    for (key, value) in assignments.iter().map(|it| it.split_once('=').unwrap_or((it, ""))) {
        settings.set(key, value)?;
    }
    let (twins, triple) = (twins(&folder)?, format!("{}-unknown-linux-gnu", std::env::consts::ARCH));
    let harnesses: Vec<_> = twins.iter().map(|(name, _, source)| (source.clone(), harness(&folder, name))).collect();
    let planned = |(name, twin, _): (String, Twin, String)| PlannedKernel {
        command_unit: Default::default(),
        name,
        place: "kernels.rs".into(),
        location: Default::default(),
        root: PathBuf::new(),
        home: Home::Module,
        fingerprint: twin.syntax().fingerprint(),
        kernel: AnyKernel::Twin(Box::new(twin)),
        reach: Reach::default(),
        settings: settings.clone(),
        machine: MachineName::NO_GPU,
    };
    let work_folder = std::env::temp_dir().join(format!("bench-gpu-{}", std::process::id()));
    let mut plan = Plan {
        kernels: twins.into_iter().map(planned).collect(),
        target: Target::new(&triple, &triple, std::env::consts::ARCH, &[]),
        toolchain: toolchain(),
        worker_toolchain: toolchain(),
        command_variables: Vec::new(),
        c_folder: work_folder.clone(),
        runtime_folder: work_folder.clone(),
        work_folder,
        settings,
    };
    let (work_dir, log) = (WorkDir::new(plan.work_folder.clone()), Log::at("trials"));
    let executor = LocalExecutor::new(&work_dir);
    plan.locate(&executor, |_| true)?;

    let faults = std::cell::RefCell::new(Vec::new());
    let report = |event: Event<'_>| faults.borrow_mut().extend(show(event).err().map(|error| error.to_string()));
    let tuner = Tuner::new(&plan, &work_dir, &executor, &log, &report, None).without_rustc();
    harnesses.into_iter().for_each(|(source, library)| tuner.adopt_harness(&source, library));
    let jobs: Vec<_> = plan.kernels.iter().flat_map(PlannedKernel::jobs).collect();
    tuner.tune(&jobs, &mut Records::default(), &Conditions::default())?;
    let faults = faults.take();
    if faults.is_empty() { Ok(()) } else { Err(Error::new(faults.join("\n"))) }
}

/// A generated variant that fails once it runs is a fault of the generator.
fn show(event: Event<'_>) -> Result<()> {
    match event {
        Event::Finished { job, tuned } => {
            let (record, kernel) = (&tuned.record, job.kernel);
            let words = kernel.kernel.describe(&record.config);
            println!("{}: {:.4} ms after {} trials: {words}", job.title(), 1e3 * record.seconds, record.trials);
            let put = |database: &mut Database| {
                database.put(&kernel.name, record.clone());
                Ok(())
            };
            Database::update(Path::new("autotune.json"), put).map(drop)
        }
        Event::Trial { job, trial } => match &trial.outcome {
            Outcome::Failed(it) if it.class != tune_core::FailureClass::BuildError => {
                Err(Error::new(format!("{:?}: {}", trial.config, it.message)).at(job.title()))
            }
            _ => Ok(()),
        },
        Event::Absent(error) | Event::Unbuilt(error) | Event::Failed { error, .. } => Err(error),
        _ => Ok(()),
    }
}
