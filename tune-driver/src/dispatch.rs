//! Hands each planned kernel to the backend of its kind.

use std::collections::{BTreeMap, BTreeSet};

use tune_core::Error;
use tune_syntax::Part;

use crate::backend::{Backend, PreparedCase};
use crate::{AnyKernel, Event, Fault, Job, PlannedKernel, Records, Target, Tuner, command};

type Prepared<'a> = (Job<'a>, Box<dyn PreparedCase + 'a>);

impl PlannedKernel {
    fn backend(&self) -> &dyn Backend {
        match &self.kernel {
            AnyKernel::Loops(kernel) => &**kernel,
            AnyKernel::Knobs(kernel) => &**kernel,
            #[cfg(feature = "cuda")]
            AnyKernel::Cuda(kernel) => &**kernel,
            #[cfg(feature = "cuda")]
            AnyKernel::Twin(kernel) => &**kernel,
        }
    }

    /// The code that a build with these records splices in, for people to read. It runs no compiler.
    pub fn code(&self, records: &Records, target: &Target) -> Result<String, Error> {
        self.backend().code(self, records, target)
    }

    /// The same, with a line for each image that NVRTC makes in place of a GPU kernel's source.
    pub fn compiled_code(&self, records: &Records, tuner: &Tuner<'_>) -> Result<String, Error> {
        self.backend().compiled_code(self, records, tuner)
    }

    /// Compiles any C or CUDA, and gives the text of each part for the macro. Without `records`, the body is to run as
    /// written.
    pub fn bake(&self, records: Option<&Records>, tuner: &Tuner<'_>) -> Result<Vec<(Part, String)>, Error> {
        self.backend().bake(self, records, tuner)
    }
}

impl<'a> Tuner<'a> {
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
                Some(line) => command::prepare(line, planned.backend(), planned, &cases, self),
                None => planned.backend().prepare(planned, &cases, self),
            });
            match prepared {
                Ok(cases) => work.extend(jobs.iter().copied().zip(cases.into_iter().flatten())),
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
}
