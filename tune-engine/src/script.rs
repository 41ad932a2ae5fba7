//! What a build script does: tunes what is missing, if it may, and bakes.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::Path;

use tune_core::{Database, Error, Log, Result, Stored, catch_panic};
use tune_driver::{Conditions, Event, LocalExecutor, Pin, Plan, PlannedKernel, Rebuild, Records, Tuner, WorkDir};
use tune_syntax::Part;

use crate::cargo::{self, Cargo, TRIALS_FOLDER};
use crate::code_cache::{CacheInputs, CacheKey};
use crate::measuring::BuildMeasurer;
use crate::mode::{self, BuildPolicy, Mode};
use crate::output::Output;
use crate::package::{KeyedKernel, Package, Survey, Unplanned};
use crate::progress::{Progress, warn_of_failure};

pub fn run() -> Result<()> {
    let cargo = Cargo::from_environment()?;
    // SAFETY: Cargo opened the descriptors that it names, and nothing here has closed or reused them.
    let slots = unsafe { jobserver::Client::from_env() }.map(|client| (client, cargo.jobs));
    let policy = BuildPolicy::decide(&cargo)?;
    let package = Package::read(cargo)?;
    let (cargo, log) = (&package.cargo, package.log());
    let Survey { kernels, outdated, .. } = package.survey(policy.mode != Mode::Off)?;
    for error in outdated.into_values().map(|outdated| outdated.error) {
        if policy.mode == Mode::Frozen { return Err(error) } else { cargo::warning(error) }
    }
    kernels.iter().for_each(|kernel| warn_if_unmeasured(kernel, &policy));
    let (mut committed, mut logged) = (committed(&package, &policy)?, winners(&log, &policy));
    if let Some(pin) = pin(cargo, &kernels, &policy)? {
        (committed, logged) = (pin.apply(committed), pin.without_rivals(logged));
    }

    // Analysing and baking are slow without optimisation, so both are kept for the kernels that need them.
    let (mut output, cache_inputs) = (Output::open(cargo)?, CacheInputs::new(&policy, &log, &committed, &logged));
    let changed = kernels.into_iter().filter(|kernel| !output.recall(&cache_inputs, kernel)).collect();
    let (mut plan, identities) = plan(&package, changed, &policy, &mut output)?;
    let mut records = Records::new(committed.clone(), logged, &plan.kernels, &plan.target)?;
    link_c_kernels(cargo, &plan);
    watch_gpu_tools(cargo, &plan);

    let progress = Progress::new();
    let failed = RefCell::new(BTreeSet::new());
    let report = |event: Event<'_>| {
        if let Event::Failed { kernel, .. } = &event {
            failed.borrow_mut().insert(kernel.fingerprint.clone());
        }
        progress.show(event)
    };
    let work_dir = WorkDir::new(cargo.out.join(TRIALS_FOLDER));
    let (local, rebuild) = (LocalExecutor::new(&work_dir), |root: &Path| package.rebuild(root, false));
    if policy.mode == Mode::Frozen {
        mode::demand_records(&plan, &records, &Tuner::new(&plan, &work_dir, &local, &log, &|_| (), Some(&rebuild)))?;
    }
    let conditions = Conditions { slots, ..Conditions::default() };
    let measuring =
        BuildMeasurer { package: &package, policy: &policy, work_dir: &work_dir, report: &report, conditions };
    let cache_inputs = match measuring.run(&mut plan, &mut records)? {
        false => cache_inputs,
        true => CacheInputs::new(&policy, &log, &committed, &winners(&log, &policy)),
    };

    let rebuild = (policy.measures && !cargo.target.is_cross()).then_some(&rebuild as &Rebuild<'_>);
    let tuner = Tuner::new(&plan, &work_dir, &local, &log, &report, rebuild);
    for (planned, identity) in plan.kernels.iter().zip(&identities) {
        let has_failed = failed.borrow().contains(&planned.fingerprint);
        let tuned = if policy.bakes && !has_failed { bake_tuned(planned, &records, &tuner, &policy)? } else { None };
        let (warnings, is_as_asked) = (records.warnings(planned), tuned.is_some() || !policy.bakes);
        warnings.iter().for_each(cargo::warning);
        let parts = tuned.map_or_else(|| planned.bake(None, &tuner), Ok)?;
        let digests = output.add(planned.kernel.syntax(), &planned.location, parts.iter().map(|(_, code)| &**code))?;
        // What could not be tuned is to be tried again, and what was warned of is to be warned of again.
        let is_settled = !measuring.covers(planned) || planned.jobs().all(|job| records.has_own(job));
        if is_settled && is_as_asked && warnings.is_empty() && is_storable(planned) {
            output.store.remember(&cache_inputs, identity, digests);
        }
    }
    output.publish(cargo, policy.mode == Mode::Frozen)
}

/// The kernel's code under `records`. `None` if the tuner fails at that, and the kernel is to run as written.
fn bake_tuned(
    planned: &PlannedKernel,
    records: &Records,
    tuner: &Tuner<'_>,
    policy: &BuildPolicy,
) -> Result<Option<Vec<(Part, String)>>> {
    let attribute = &planned.kernel.syntax().attribute;
    match catch_panic(|| planned.bake(Some(records), tuner)) {
        Ok(Ok(parts)) => Ok(Some(parts)),
        // It may be that the user's own C or CUDA does not compile.
        Ok(Err(error)) if attribute.needs_script() => Err(error),
        Ok(Err(error)) | Err(error) => tolerate(error.at(planned.heading()), policy).map(|()| None),
    }
}

/// The tuner's own failure on a kernel is a warning, unless the build has to be reproducible.
fn tolerate(failure: Error, policy: &BuildPolicy) -> Result<()> {
    if policy.mode == Mode::Frozen {
        return Err(Error::new(format!("{failure}; without `AUTOTUNE=frozen` the kernel would run as written")));
    }
    warn_of_failure(&failure);
    Ok(())
}

/// The candidate that a `measure-command` is to build, with a receipt if this build will have it.
fn pin(cargo: &Cargo, kernels: &[KeyedKernel], policy: &BuildPolicy) -> Result<Option<Pin>> {
    let Some(text) = cargo.variable(Pin::VARIABLE) else { return Ok(None) };
    let pin = Pin::parse(&text)?;
    let key = &pin.record.key;
    if policy.bakes && key.target == cargo.target.triple && kernels.iter().any(|it| it.fingerprint == key.fingerprint) {
        // The tuner warns if it is missing.
        let _ = std::fs::write(&pin.receipt, "");
    }
    Ok(Some(pin))
}

/// The plan, and the identity of each of its kernels.
///
/// The macro reports a bad kernel at its own tokens. Where the fault is out of its sight, the kernel's code does.
fn plan(
    package: &Package,
    kernels: Vec<KeyedKernel>,
    policy: &BuildPolicy,
    output: &mut Output,
) -> Result<(Plan, Vec<CacheKey>)> {
    let (mut planned, mut identities) = (Vec::new(), Vec::new());
    for keyed in kernels {
        let (syntax, location) = (keyed.found.kernel.clone(), keyed.found.location.clone());
        let identity = CacheKey::of(&keyed);
        match package.plan_kernel(keyed)? {
            Ok(kernel) => {
                planned.push(kernel);
                identities.push(identity);
            }
            // C and CUDA have no body in Rust to fall back on.
            Err(Unplanned::Failed { failure, .. }) if syntax.attribute.needs_script() => return Err(failure),
            Err(Unplanned::Failed { failure, .. }) => {
                tolerate(failure, policy)?;
                output.add(&syntax, &location, ["", ""])?;
            }
            Err(Unplanned::Refused(faults)) if syntax.attribute.is_twin => {
                let errors: String =
                    faults.iter().map(|fault| format!("::core::compile_error!({:?});", fault.to_string())).collect();
                output.add(&syntax, &location, [&*errors, ""])?;
            }
            Err(Unplanned::Refused(_)) => {}
        }
    }
    Ok((package.plan_of(planned), identities))
}

fn warn_if_unmeasured(KeyedKernel { found, .. }: &KeyedKernel, policy: &BuildPolicy) {
    let attribute = &found.kernel.attribute;
    if policy.measures && attribute.cases.is_empty() && attribute.knobs.as_ref().is_some_and(|it| !it.is_empty()) {
        let reason =
            "has nothing to be measured on, so it keeps its default knobs; add a `case(…)`, or run `cargo tune record`";
        cargo::warning(format!("{} {reason}", found.mention()));
    }
}

fn committed(package: &Package, policy: &BuildPolicy) -> Result<Vec<Stored>> {
    if policy.mode == Mode::Off {
        return Ok(Vec::new());
    }
    let database = package.database();
    let records = Database::open(&database)?.records;
    package.cargo.watch_though_missing(&[&[database], &package.manifest.target_folders[..]].concat())?;
    Ok(records)
}

fn winners(log: &Log, policy: &BuildPolicy) -> Vec<Stored> {
    if policy.reads_log { log.winners() } else { Vec::new() }
}

fn link_c_kernels(cargo: &Cargo, plan: &Plan) {
    if plan.kernels.iter().any(|planned| planned.kernel.syntax().attribute.c.is_some()) {
        cargo.watch_c_compiler();
        cargo::link_from(&plan.c_folder);
    }
}

/// These decide whether the driver and NVRTC are found, and which GPU an index means.
fn watch_gpu_tools(cargo: &Cargo, plan: &Plan) {
    if plan.kernels.iter().any(PlannedKernel::is_for_gpu) {
        cargo.variable(if cfg!(windows) { "PATH" } else { "LD_LIBRARY_PATH" });
        cargo.variable("CUDA_VISIBLE_DEVICES");
    }
}

/// A C kernel's libraries are not stored, and the store knows neither which GPU there is nor which NVRTC.
fn is_storable(planned: &PlannedKernel) -> bool {
    !planned.is_for_gpu() && planned.kernel.syntax().attribute.c.is_none()
}
