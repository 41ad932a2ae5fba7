//! From a package's files to a plan. A build script and `cargo tune` both come this way, and so agree on every key.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;

use tune_core::{Database, Error, Log, Recordings, Result, catch_panic, digest, fail_point};
use tune_driver::{AnyKernel, Loops, MachineName, Plan, PlannedKernel, Reach, Settings};
use tune_knobs::KnobKernel;
use tune_syntax::{Home, spelling};

use crate::cargo::Cargo;
use crate::manifest::Manifest;
use crate::nested;
use crate::reach::ReachFinder;
use crate::recorded::{self, InputAccess, Outdated};
use crate::scan::{self, ScannedKernel};

pub struct Package {
    pub cargo: Cargo,
    pub(crate) manifest: Manifest,
    pub settings: Settings,
    /// Stands in for those of `autotune.json`, while new ones are being tried.
    pub recordings: Option<Recordings>,
}

/// A kernel with its key, before its body is analysed.
pub struct KeyedKernel {
    pub found: ScannedKernel,
    pub settings: Settings,
    pub reach: Reach,
    pub fingerprint: String,
    /// Set if the tuner itself failed on the way to its key.
    failure: Option<Error>,
}

/// Why a kernel is left out of the plan.
pub enum Unplanned {
    /// The macro will refuse it with these errors.
    Refused(Vec<Error>),
    /// The tuner itself failed on it.
    Failed { name: String, failure: Error },
}

/// What a package's sources hold.
pub struct Survey {
    pub kernels: Vec<KeyedKernel>,
    /// The names of all kernels, even those that a `cfg` turns off.
    pub names: Vec<String>,
    /// What rustc or the macro will refuse.
    pub faults: Vec<Error>,
    /// `file:line` of each macro that seems to make a kernel.
    pub in_macros: Vec<String>,
    /// By the name of the kernel.
    pub outdated: BTreeMap<String, Outdated>,
}

impl Package {
    pub fn read(cargo: Cargo) -> Result<Self> {
        let manifest = Manifest::read(&cargo)?;
        let mut settings = manifest.settings(None)?;
        settings.jobs.get_or_insert(cargo.jobs);
        Ok(Self { cargo, manifest, settings, recordings: None })
    }

    pub fn database(&self) -> PathBuf {
        self.cargo.package.join("autotune.json")
    }

    pub fn log(&self) -> Log {
        let target = self.cargo.first_target_folder();
        Log::at(self.settings.cache.as_ref().map_or(target.join("autotune"), |it| self.cargo.package.join(it)))
    }

    /// Where `cargo tune record` keeps the inputs of this package's cases.
    pub fn inputs_folder(&self) -> PathBuf {
        self.cargo.first_target_folder().join("autotune-inputs").join(&self.cargo.name)
    }

    /// Has `cargo` build without measuring, in a target folder of its own with this `name`, which it returns.
    pub fn build_aside(&self, cargo: &mut Command, name: &str) -> Result<PathBuf> {
        nested::aside(&self.cargo, cargo, name)
    }

    /// The command that builds the crate whose first file is `root` once more, for measuring within it.
    pub fn rebuild(&self, root: &Path, for_workers: bool) -> Result<Command> {
        nested::command(&self.cargo, &self.manifest, root, for_workers)
    }

    /// Without `needs_keys`, only the kernels that every build must compile get their keys.
    pub fn survey(&self, needs_keys: bool) -> Result<Survey> {
        let (cargo, mut finder) = (&self.cargo, ReachFinder::new(&self.cargo));
        let scan = scan::scan(&self.manifest.roots, &cargo.package, &|predicate| cargo.cfg(predicate));
        scan.files.iter().for_each(|file| cargo.watch(file));
        self.manifest.check_kernel_names(&scan.names)?;
        let read = || if needs_keys { Database::recordings_at(&self.database()) } else { Recordings::new() };
        let (recordings, mut outdated) = (self.recordings.clone().unwrap_or_else(read), BTreeMap::new());
        let keyed = |mut found: ScannedKernel| {
            let mut settings = self.manifest.settings(Some(&found.name))?;
            settings.jobs.get_or_insert(cargo.jobs);
            let access = InputAccess::of(&settings, self.cargo.target.is_cross());
            let misfits = recorded::add_cases(&mut found, &recordings, &self.inputs_folder(), access);
            // Targets may have kernels of one name, and a case has to fit only one.
            let known = outdated.entry(found.name.clone()).or_insert_with(|| Outdated::new(&found, misfits.clone()));
            known.cases.retain(|key| misfits.contains(key));
            let needs_key = needs_keys || found.kernel.attribute.needs_script();
            let reach = catch_panic(|| if needs_key { finder.reach(&found, &settings) } else { Ok(Reach::default()) });
            let (failure, reach) = (reach.as_ref().err().cloned(), reach.unwrap_or(Ok(Reach::default()))?);
            Ok(KeyedKernel { fingerprint: reach.fingerprint(&found.kernel), found, settings, reach, failure })
        };
        let mut kernels = scan.kernels.into_iter().map(keyed).collect::<Result<Vec<_>>>()?;
        tell_apart(&mut kernels, &scan.disabled);
        outdated.retain(|_, outdated| !outdated.cases.is_empty());
        Ok(Survey { kernels, names: scan.names, faults: scan.faults, in_macros: scan.in_macros, outdated })
    }

    /// Analyses `kernels`, and says why any is left out.
    pub fn plan(&self, kernels: Vec<KeyedKernel>) -> Result<(Plan, Vec<Unplanned>)> {
        let (mut planned, mut unplanned) = (Vec::new(), Vec::new());
        for keyed in kernels {
            match self.plan_kernel(keyed)? {
                Ok(kernel) => planned.push(kernel),
                Err(reason) => unplanned.push(reason),
            }
        }
        Ok((self.plan_of(planned), unplanned))
    }

    pub(crate) fn plan_kernel(&self, keyed: KeyedKernel) -> Result<Result<PlannedKernel, Unplanned>> {
        let kernel = match keyed.failure.clone().map_or_else(|| catch_panic(|| self.analyse(&keyed)), Err) {
            Ok(analysed) => analysed?,
            Err(failure) => {
                let failure = failure.at(keyed.found.mention());
                return Ok(Err(Unplanned::Failed { name: keyed.found.name, failure }));
            }
        };
        let kernel = match kernel {
            Ok(kernel) => kernel,
            Err(error) => {
                let errors = scan::located(error, &keyed.found.location.0, &self.cargo.package);
                return Ok(Err(Unplanned::Refused(errors.collect())));
            }
        };
        let KeyedKernel {
            found: ScannedKernel { name, place, location, root, home, .. },
            settings,
            reach,
            fingerprint,
            ..
        } = keyed;
        let machine = if kernel.syntax().attribute.is_for_gpu() { MachineName::NO_GPU } else { MachineName::of_host() };
        Ok(Ok(PlannedKernel {
            name,
            place,
            location,
            root,
            home,
            kernel,
            fingerprint,
            reach,
            settings,
            machine,
            command_unit: Default::default(),
        }))
    }

    pub(crate) fn plan_of(&self, kernels: Vec<PlannedKernel>) -> Plan {
        let cargo = &self.cargo;
        Plan {
            kernels,
            target: cargo.target.clone(),
            toolchain: cargo.toolchain(false),
            worker_toolchain: cargo.toolchain(true),
            command_variables: nested::command_variables(cargo),
            settings: self.settings.clone(),
            work_folder: cargo.out.clone(),
            runtime_folder: cargo.runtime_folder(),
            c_folder: cargo.out.join("autotune-c"),
        }
    }

    /// The outer error is one that the macro cannot see.
    fn analyse(&self, keyed: &KeyedKernel) -> Result<syn::Result<AnyKernel>> {
        let found = &keyed.found;
        fail_point("analyse", &found.name);
        let syntax = found.kernel.clone();
        if !(cfg!(feature = "cuda") && self.cargo.has_feature("cuda"))
            && let Some(error) = syntax.attribute.lacking_cuda("tune-build")
        {
            return Err(Error::new(error).at(found.mention()));
        }
        #[cfg(feature = "cuda")]
        if syntax.attribute.is_twin {
            return Ok(tune_driver::Twin::new(syntax, &found.home).map(|kernel| AnyKernel::Twin(Box::new(kernel))));
        } else if syntax.attribute.cuda.is_some() {
            return Ok(tune_knobs::CudaKernel::new(syntax).map(|kernel| AnyKernel::Cuda(Box::new(kernel))));
        }
        if syntax.attribute.knobs.is_none() {
            return Ok(Loops::new(syntax).map(|kernel| AnyKernel::Loops(Box::new(kernel))));
        }
        let kernel = KnobKernel::new(syntax, format!("{} {}", self.cargo.name, self.cargo.version));
        if let Ok(kernel) = &kernel {
            kernel.check_in(&found.home).map_err(|reason| Error::new(reason).at(found.mention()))?;
        }
        Ok(kernel.map(|kernel| AnyKernel::Knobs(Box::new(kernel))))
    }
}

/// What decides a knob kernel's meaning, but is not in its fingerprint: the name that picks a function from a C file,
/// or the type that `Self` stands for.
fn distinction(ScannedKernel { kernel, home, .. }: &ScannedKernel) -> Option<String> {
    match home {
        _ if kernel.attribute.c.is_some() => Some(kernel.function.sig.ident.to_string()),
        Home::Impl { owner, .. } if kernel.attribute.knobs.is_some() => Some(spelling(owner)),
        _ => None,
    }
}

/// Gives kernels that differ only in their [`distinction`] fingerprints of their own, also where a `cfg` picks one.
///
/// The others' stored records keep their keys. For those, [`PlannedKernel::owns_results_of`] compares the names.
fn tell_apart(kernels: &mut [KeyedKernel], disabled: &[ScannedKernel]) {
    let mut alike = BTreeMap::<_, BTreeSet<_>>::new();
    for KeyedKernel { found, reach, fingerprint, .. } in kernels.iter() {
        let if_same_key =
            |other: &ScannedKernel| distinction(other).filter(|_| reach.fingerprint(&other.kernel) == *fingerprint);
        if let Some(own) = distinction(found) {
            alike.entry(fingerprint.clone()).or_default().extend(disabled.iter().filter_map(if_same_key).chain([own]));
        }
    }
    for KeyedKernel { found, fingerprint, .. } in kernels {
        if let Some(own) = distinction(found)
            && alike[fingerprint].len() > 1
        {
            *fingerprint = digest(&format!("{fingerprint} {own}"));
        }
    }
}
