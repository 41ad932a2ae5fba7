//! Makes a plan's cases ready to measure at one executor, and says what happens.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use tune_core::{Ending, Error, Log, Record, Trial, catch_panic};
use tune_syntax::Part;

use crate::backend::PreparedCase;
use crate::within_crate::{CrateCompiler, Invocation};
use crate::{Compiler, Executor, Job, MeasuringLock, Plan, PlannedKernel, Toolchain, WorkDir, command};

/// Gives the command that builds the crate with this first file once more. See [`Invocation::record`].
pub type Rebuild<'a> = dyn Fn(&Path) -> Result<Command, Error> + 'a;

type Prepared<'a> = (Job<'a>, Box<dyn PreparedCase + 'a>);

/// Why a case was not tuned.
#[derive(Debug)]
pub enum Fault {
    /// The case itself is wrong.
    Case(Error),
    /// No library could be made of the kernel's crate. If the crate itself is at fault, rustc is about to say so.
    Unbuilt(Error),
    /// The tuner itself failed on this kernel, which says nothing of the others.
    Internal(Error),
    /// There is no GPU, driver or NVRTC for it.
    Absent(Error),
    /// This machine cannot measure.
    Setup(Error),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Setup(error)
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        let (Fault::Case(error)
        | Fault::Unbuilt(error)
        | Fault::Internal(error)
        | Fault::Absent(error)
        | Fault::Setup(error)) = fault;
        error
    }
}

/// Progress, for whoever shows it.
pub enum Event<'a> {
    Waiting(&'a str),
    /// `earlier` are the trials that the search resumes from. It comes again, without any, for each later turn.
    Started {
        job: Job<'a>,
        operations: f64,
        budget: Duration,
        earlier: &'a [Trial],
    },
    Trial {
        job: Job<'a>,
        trial: &'a Trial,
    },
    Finished {
        job: Job<'a>,
        tuned: &'a Tuned,
    },
    /// A kernel's crate cannot be built for measuring, so the kernel is passed over.
    Unbuilt(Error),
    /// The tuner failed on `kernel`, and passes over the rest of its cases.
    Failed {
        kernel: &'a PlannedKernel,
        error: Error,
    },
    /// Kernels are passed over for want of a GPU, its driver or NVRTC.
    Absent(Error),
    Warning(String),
}

/// What came of one case's search.
#[derive(Clone, Debug)]
pub struct Tuned {
    pub record: Record,
    pub elapsed: Duration,
    pub ending: Ending,
    pub noisy: bool,
    /// Whether the winner is the one that was recorded before.
    pub kept_incumbent: bool,
}

pub struct Tuner<'a> {
    pub(crate) plan: &'a Plan,
    pub(crate) work_dir: &'a WorkDir,
    pub(crate) report: &'a dyn Fn(Event<'_>),
    pub(crate) log: &'a Log,
    pub(crate) executor: &'a dyn Executor,
    /// `None` where a build must stay short.
    rebuild: Option<&'a Rebuild<'a>>,
    compiler: OnceCell<Compiler<'a>>,
    may_compile: bool,
    /// By the first file of each crate.
    invocations: RefCell<BTreeMap<PathBuf, Result<Arc<Invocation>, Error>>>,
    /// By a digest of their source.
    pub(crate) harnesses: RefCell<BTreeMap<String, PathBuf>>,
}

impl<'a> Tuner<'a> {
    pub fn new(
        plan: &'a Plan,
        work_dir: &'a WorkDir,
        executor: &'a dyn Executor,
        log: &'a Log,
        report: &'a dyn Fn(Event<'_>),
        rebuild: Option<&'a Rebuild<'a>>,
    ) -> Self {
        let (invocations, harnesses) = Default::default();
        Self {
            plan,
            work_dir,
            log,
            executor,
            report,
            rebuild,
            compiler: OnceCell::new(),
            may_compile: true,
            invocations,
            harnesses,
        }
    }

    /// One that builds no library, and so leaves out the cases whose sizes only rustc can tell.
    pub fn without_rustc(self) -> Self {
        Self { may_compile: false, ..self }
    }

    /// Makes `library` the loop harness whose text is `source`. With those, tuning for a GPU needs no rustc.
    pub fn adopt_harness(&self, source: &str, library: PathBuf) {
        self.harnesses.borrow_mut().insert(tune_core::digest(source), library);
    }

    pub(crate) fn compiler(&self) -> Result<&Compiler<'a>, Error> {
        if let Some(compiler) = self.compiler.get() {
            return Ok(compiler);
        }
        if !self.may_compile {
            return Err(Error::new("it needs rustc"));
        }
        (self.report)(Event::Waiting("preparing to measure"));
        let new =
            if self.plan.kernels.iter().any(PlannedKernel::is_for_gpu) { Compiler::for_gpu } else { Compiler::new };
        let compiler = new(self.toolchain(), self.work_dir, &self.plan.runtime_folder)?;
        Ok(self.compiler.get_or_init(|| compiler))
    }

    pub(crate) fn toolchain(&self) -> &'a Toolchain {
        if self.executor.is_remote() { &self.plan.worker_toolchain } else { &self.plan.toolchain }
    }

    pub(crate) fn may_rebuild(&self) -> bool {
        self.rebuild.is_some()
    }

    /// Has the loop kernels of the crate whose first file is `root` write their code beside their baked briefs.
    pub fn ship_code(&self, root: &Path) -> Result<(), Error> {
        self.invocation_of(root)?.ship_code(self.work_dir)
    }

    /// How rustc is called for the kernel's crate.
    pub(crate) fn invocation(&self, planned: &PlannedKernel) -> Result<Arc<Invocation>, Error> {
        self.invocation_of(&planned.root)
    }

    fn invocation_of(&self, root: &Path) -> Result<Arc<Invocation>, Error> {
        let rebuild = self.rebuild.ok_or_else(|| Error::new("it needs its crate"))?;
        let record = || {
            (self.report)(Event::Waiting("building the crate's dependencies for measuring"));
            Invocation::record(rebuild(root)?, self.work_dir).map(Arc::new)
        };
        self.work_dir.open()?;
        self.invocations.borrow_mut().entry(root.to_owned()).or_insert_with(record).clone()
    }

    pub(crate) fn within_crate(&self, planned: &PlannedKernel) -> Result<CrateCompiler<'_>, Fault> {
        let (mention, file) = (planned.heading(), planned.located_file(Part::Code));
        let invocation = self.invocation(planned).map_err(|error| Fault::Unbuilt(error.at(&mention)))?;
        Ok(CrateCompiler { compiler: self.compiler()?, invocation, file, mention, is_for_loops: false })
    }

    /// Makes each job ready to measure, but one of those with the same key.
    ///
    /// All are vetted before any is measured, so that a bad one does not wait behind minutes of tuning.
    pub(crate) fn prepare(&'a self, jobs: &[Job<'a>]) -> Result<Vec<Prepared<'a>>, Fault> {
        let (mut seen, mut work, mut absent) = (BTreeSet::new(), Vec::new(), BTreeMap::<_, Vec<_>>::new());
        let mut unlifted = Vec::new();
        for (kernel, fault) in
            self.lift(jobs.chunk_by(|a, b| std::ptr::eq(a.kernel, b.kernel)).map(|jobs| jobs[0].kernel))?
        {
            unlifted.push(&kernel.fingerprint);
            match fault {
                Fault::Unbuilt(error) => (self.report)(Event::Unbuilt(error)),
                fault => (self.report)(Event::Failed { kernel, error: fault.into() }),
            }
        }
        let is_tunable =
            |job: &Job<'_>| !unlifted.contains(&&job.kernel.fingerprint) && job.kernel.is_tunable(job.number);
        let distinct: Vec<_> =
            jobs.iter().copied().filter(|job| is_tunable(job) && seen.insert(job.key(&self.plan.target))).collect();
        for jobs in distinct.chunk_by(|a, b| std::ptr::eq(a.kernel, b.kernel)) {
            let (planned, cases) = (jobs[0].kernel, jobs.iter().map(|job| job.number).collect::<Vec<_>>());
            let prepared = self.contain(planned, || match &planned.settings.measure_command {
                Some(line) => command::prepare(line, planned, &cases, self),
                None => planned.kernel.prepare(planned, &cases, self),
            });
            match prepared {
                Ok(workloads) => work.extend(jobs.iter().copied().zip(workloads.into_iter().flatten())),
                Err(Fault::Unbuilt(error)) => (self.report)(Event::Unbuilt(error)),
                Err(Fault::Absent(reason)) => absent.entry(reason.to_string()).or_default().push(&*planned.name),
                Err(fault) => return Err(fault),
            }
        }
        for (reason, names) in absent {
            (self.report)(Event::Absent(Error::new(format!("`{}` cannot be measured: {reason}", names.join("`, `")))));
        }
        Ok(work)
    }

    /// Does `work` for `kernel`. If the tuner itself fails at that, it says so and gives `None`, and others can go on.
    pub(crate) fn contain<T>(
        &self,
        kernel: &PlannedKernel,
        work: impl FnOnce() -> Result<T, Fault>,
    ) -> Result<Option<T>, Fault> {
        let error = match catch_panic(work) {
            Ok(Ok(done)) => return Ok(Some(done)),
            Err(error) | Ok(Err(Fault::Internal(error))) => error,
            Ok(Err(Fault::Setup(error))) if kernel.settings.measure_command.is_none() && self.can_measure() => error,
            Ok(Err(fault)) => return Err(fault),
        };
        let is_placed = error.to_string().starts_with(&kernel.heading());
        (self.report)(Event::Failed { kernel, error: if is_placed { error } else { error.at(kernel.heading()) } });
        Ok(None)
    }

    /// Whether this machine builds and loads the least of libraries. What goes wrong with workers is the fleet's fault.
    fn can_measure(&self) -> bool {
        let source =
            "#[unsafe(no_mangle)] extern \"C\" fn serve(_: *const u8, length: &mut usize, _: usize) -> *const u8 {
            *length = 3;
            b\"ok \".as_ptr()
        }";
        let answer = || {
            let library = self.compiler().ok()?.library(source, None).ok()?.ok()?;
            self.executor.ask(&self.plan.settings.harness(library), String::new()).ok()?.ok()
        };
        !self.executor.is_remote() && answer().is_some()
    }

    pub(crate) fn measuring_lock(&self) -> Option<MeasuringLock> {
        let waiting = || (self.report)(Event::Waiting("waiting for another build to finish measuring"));
        (!self.executor.is_remote()).then(|| MeasuringLock::take(waiting))
    }
}
