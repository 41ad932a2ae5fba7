//! What the tuning of one plan works with: an executor, compilers, the log, and someone to report to.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use tune_core::{Error, Log, catch_panic};
use tune_syntax::Part;

use crate::event::Event;
use crate::fault::Fault;
use crate::within_crate::{CrateCompiler, Invocation};
use crate::{Compiler, Executor, Plan, PlannedKernel, Toolchain, WorkDir};

/// Gives the command that builds the crate with this first file once more. See `Invocation::record`.
pub type Rebuild<'a> = dyn Fn(&Path) -> Result<Command, Error> + 'a;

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
        let new = match self.plan.kernels.iter().any(PlannedKernel::is_for_gpu) {
            _ if self.executor.runs_programs() => Compiler::for_programs,
            true => Compiler::for_gpu,
            false => Compiler::new,
        };
        let compiler = new(self.toolchain(), self.work_dir, &self.plan.runtime_folder)?;
        Ok(self.compiler.get_or_init(|| compiler))
    }

    pub(crate) fn toolchain(&self) -> &'a Toolchain {
        if self.executor.is_remote() || self.executor.runs_programs() {
            &self.plan.worker_toolchain
        } else {
            &self.plan.toolchain
        }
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
            // A recorded case may need inputs that were kept on another machine, which is no reason to end a build.
            Ok(Err(Fault::Case(error))) if kernel.has_recorded_cases() && !is_of_written_case(kernel, &error) => {
                let remedy = "its recorded cases may need the program's data, which `cargo tune record` keeps";
                (self.report)(Event::Unbuilt(Error::new(format!("{error}\n{remedy}"))));
                return Ok(None);
            }
            Ok(Err(Fault::Case(error))) if self.may_have_called_host(kernel, &error) => {
                let remedy = "if it calls its host, such as Python, move that call out of the kernel and its cases";
                (self.report)(Event::Unbuilt(Error::new(format!("{error}\n{remedy}"))));
                return Ok(None);
            }
            Ok(Err(fault)) => return Err(fault),
        };
        let is_placed = error.to_string().starts_with(&kernel.heading());
        (self.report)(Event::Failed { kernel, error: if is_placed { error } else { error.at(kernel.heading()) } });
        Ok(None)
    }

    /// In a trial, a call to a plug-in's host faults. macOS calls that a bus error.
    fn may_have_called_host(&self, kernel: &PlannedKernel, error: &Error) -> bool {
        ["(SIGSEGV)", "(SIGBUS)"].iter().any(|signal| error.to_string().contains(signal))
            && matches!(self.invocations.borrow().get(&kernel.root), Some(Ok(invocation)) if invocation.is_plug_in())
    }

    /// Whether this machine builds and loads the least of libraries. What goes wrong with workers is the fleet's fault.
    fn can_measure(&self) -> bool {
        let answer = || {
            let library = self.compiler().ok()?.least_library().ok()?;
            self.executor.ask(&self.plan.settings.harness(library), String::new()).ok()?.ok()
        };
        !self.executor.is_remote() && answer().is_some()
    }
}

fn is_of_written_case(kernel: &PlannedKernel, error: &Error) -> bool {
    let mut written = kernel.cases().iter().filter(|case| case.recorded.is_none());
    written.any(|case| error.to_string().starts_with(&kernel.mention(case)))
}
