//! What a build script does: tunes what is missing, if it may, and bakes.

use std::path::Path;

use tune_core::{Database, Log, Result, Stored};
use tune_driver::{Conditions, Event, Local, Pin, Plan, PlannedKernel, Rebuild, Records, Tuner, Workshop};

use crate::cargo::{self, Cargo, TRIALS_FOLDER};
use crate::measuring::Measuring;
use crate::mode::{self, Conduct, Mode};
use crate::output::{self, Baked};
use crate::package::{Keyed, Package};
use crate::progress::Progress;
use crate::scan;
use crate::store::{Circumstances, Store};

pub fn run() -> Result<()> {
    let cargo = Cargo::from_environment()?;
    // SAFETY: Cargo opened the descriptors that it names, and nothing here has closed or reused them.
    let slots = unsafe { jobserver::Client::from_env() }.map(|client| (client, cargo.jobs));
    let conduct = Conduct::decide(&cargo)?;
    if conduct.mode == Mode::Off && !may_have_foreign_kernel(&cargo) {
        return Ok(());
    }
    let package = Package::read(cargo)?;
    let (cargo, log) = (&package.cargo, package.log());
    let kernels = package.survey(conduct.mode != Mode::Off)?.kernels;
    kernels.iter().for_each(|kernel| warn_if_unmeasured(kernel, &conduct));
    let (mut committed, mut logged) = (committed(&package, &conduct)?, winners(&log, &conduct));
    if let Some(pin) = cargo.variable(Pin::VARIABLE).map(|text| Pin::parse(&text)).transpose()? {
        let key = &pin.record.key;
        if conduct.bakes
            && key.target == cargo.target.triple
            && kernels.iter().any(|it| it.fingerprint == key.fingerprint)
        {
            // The tuner warns if it is missing.
            let _ = std::fs::write(&pin.receipt, "");
        }
        (committed, logged) = (pin.apply(committed), pin.without_rivals(logged));
    }

    // Analysing and baking are slow without optimisation, so both are kept for the kernels that need them.
    let (mut store, mut files, mut changed) = (Store::open(cargo)?, Vec::new(), Vec::new());
    let circumstances = Circumstances::new(&conduct, &log, &committed, &logged);
    for kernel in kernels {
        match store.recall(&circumstances, &Store::identity(&kernel)) {
            Some(digests) => files.extend(Baked::parts(&kernel.found.kernel, &kernel.found.location, &digests)),
            None => changed.push(kernel),
        }
    }
    let identities: Vec<_> = changed.iter().map(|it| (it.found.location.clone(), Store::identity(it))).collect();
    let mut plan = plan(&package, changed, &conduct, &mut store, &mut files)?;
    let mut records = Records::new(committed.clone(), logged, &plan.kernels, &plan.target)?;
    if conduct.mode == Mode::Frozen {
        mode::demand_records(&plan, &records)?;
    }
    link_c_kernels(cargo, &plan);
    watch_gpu_tools(cargo, &plan);

    let progress = Progress::new();
    let report = |event: Event<'_>| progress.show(event);
    let workshop = Workshop::new(cargo.out.join(TRIALS_FOLDER));
    let conditions = Conditions { slots, ..Conditions::default() };
    let measuring =
        Measuring { package: &package, conduct: &conduct, workshop: &workshop, report: &report, conditions };
    let circumstances = match measuring.run(&mut plan, &mut records)? {
        false => circumstances,
        true => Circumstances::new(&conduct, &log, &committed, &winners(&log, &conduct)),
    };

    let (local, rebuild) = (Local::new(&workshop), |root: &Path| package.rebuild(root, false));
    let rebuild = (conduct.measures && !cargo.target.is_cross()).then_some(&rebuild as &Rebuild<'_>);
    let tuner = Tuner::new(&plan, &workshop, &local, &log, &report, rebuild);
    for planned in &plan.kernels {
        let (syntax, parts) =
            (planned.kernel.syntax(), planned.kernel.bake(planned, conduct.bakes.then_some(&records), &tuner)?);
        let digests = parts.iter().map(|(_, code)| store.add(code)).collect::<Result<Vec<_>>>()?;
        files.extend(Baked::parts(syntax, &planned.location, &digests));
        // What could not be tuned is to be tried again.
        let is_settled = !measuring.covers(planned) || planned.jobs().all(|job| records.own(job).is_some());
        let own = identities.iter().find(|(location, it)| *location == planned.location && it.name == planned.name);
        if let Some((_, identity)) = own.filter(|_| is_settled && is_storable(planned, &conduct)) {
            store.remember(&circumstances, identity, digests);
        }
    }
    output::publish(cargo, &mut store, &files, conduct.mode == Mode::Frozen)?;
    store.close()
}

/// The macro reports a bad kernel at its own tokens. Where the fault is out of its sight, the kernel's code does.
fn plan(
    package: &Package,
    kernels: Vec<Keyed>,
    conduct: &Conduct,
    store: &mut Store,
    files: &mut Vec<Baked>,
) -> Result<Plan> {
    let mut plan = package.plan(Vec::new(), &mut Vec::new())?;
    for keyed in kernels {
        let (syntax, location, mut faults) = (keyed.found.kernel.clone(), keyed.found.location.clone(), Vec::new());
        plan.kernels.extend(package.plan(vec![keyed], &mut faults)?.kernels);
        if !faults.is_empty() && syntax.attribute.knobs.is_none() {
            // Without keys no items were looked for, so the analysis may have failed for that alone.
            // Publishing hides the items of path dependencies, and a package's users could not mend that.
            let may_run_as_written = conduct.mode == Mode::Off || package.cargo.is_fetched();
            let shown = faults.iter().filter(|_| !may_run_as_written || syntax.attribute.is_twin);
            let errors: String =
                shown.map(|fault| format!("::core::compile_error!({:?});", fault.to_string())).collect();
            files.extend(Baked::parts(&syntax, &location, &[store.add(&errors)?, store.add("")?]));
        }
    }
    Ok(plan)
}

/// A C or GPU kernel has no body to run as written, so even a build that tunes nothing must find and compile it.
fn may_have_foreign_kernel(cargo: &Cargo) -> bool {
    let sources = cargo.package.join("src");
    if !sources.is_dir() {
        return true;
    }
    cargo.watch(&sources);
    ["src", "examples", "tests", "benches"]
        .iter()
        .any(|folder| scan::may_have_foreign_kernel(&cargo.package.join(folder)))
}

fn warn_if_unmeasured(Keyed { found, .. }: &Keyed, conduct: &Conduct) {
    let attribute = &found.kernel.attribute;
    if conduct.measures && attribute.cases.is_empty() && attribute.knobs.as_ref().is_some_and(|it| !it.is_empty()) {
        let reason = "has nothing to be measured on, so it keeps its default knobs; add a `case(…)`";
        cargo::warning(format!("{} {reason}", found.mention()));
    }
}

fn committed(package: &Package, conduct: &Conduct) -> Result<Vec<Stored>> {
    if conduct.mode == Mode::Off {
        return Ok(Vec::new());
    }
    let database = package.database();
    let records = Database::open(&database)?.records;
    package.cargo.watch_though_missing(&[&[database], &package.manifest.target_folders[..]].concat())?;
    Ok(records)
}

fn winners(log: &Log, conduct: &Conduct) -> Vec<Stored> {
    if conduct.reads_log { log.winners() } else { Vec::new() }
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

/// A C kernel's libraries are not stored, and the store knows neither which GPU there is nor whether NVRTC has come.
fn is_storable(planned: &PlannedKernel, _conduct: &Conduct) -> bool {
    #[cfg(feature = "cuda")]
    if planned.is_for_gpu() {
        return !_conduct.measures && tune_driver::has_nvrtc();
    }
    planned.kernel.syntax().attribute.c.is_none()
}
