//! A loop kernel that can run on a GPU: its forms, its entry check and its schedules.

use tune_core::Config;
use tune_syntax::loops::{Probe, Probes};

use super::entry::{self, Entry};
use super::form::{Exit, Form};
use super::model::Gpu;
use super::space::GpuSpace;
use super::variant::Variant;
use super::{accept, describe, exits};
use crate::ir::{Function, Obstacle};
use crate::normalise::Exactness;
use crate::{Calls, LoopKernel, Sizes};

/// What runs one variant. It is right for all sizes, or refuses them before its first launch.
#[derive(Clone, Debug)]
pub struct Program {
    pub source: String,
    pub plan: String,
}

/// A loop kernel that can run on a GPU.
pub struct GpuKernel {
    /// The first is the baseline's.
    pub(super) forms: Vec<Form>,
    /// The loops as written, on one thread. It serves the calls that no other form may, such as those with empty loops.
    pub(super) written: Form,
    /// The exits serve some of those calls before `written` does.
    pub(super) exits: Vec<Exit>,
    pub(super) entry: Entry,
    /// The same loops, for the harness that checks them against the body.
    pub kernel: LoopKernel,
}

impl GpuKernel {
    /// `probes` are those of a [`Kernel::gpu_twin`](tune_syntax::Kernel::gpu_twin), and `lift` gives the function of one.
    pub fn new(probes: &Probes, lift: &dyn Fn(&Probe, Calls) -> Result<Function, Obstacle>) -> Result<Self, Obstacle> {
        let (syntax, (instance, probe)) = (&probes.syntax, &probes.all[0]);
        let exactness = |function: &Function| Exactness::of(function, &syntax.attribute);
        let accepted =
            |function: Function| accept::function(syntax, &function, exactness(&function)).map(|()| function);
        let usual = accepted(lift(probe, Calls::UsualOnGpu)?)?;
        usual.skipped.first().cloned().map_or(Ok(()), Err)?;
        // Only this one has the blocks that end in an early `return`.
        let all = lift(probe, Calls::All).ok().filter(entry::is_checkable).map(accepted).transpose()?;
        let written = all.as_ref().unwrap_or(&usual);
        let exits = exits::find(written, &|calls| lift(probe, calls).and_then(accepted).ok());
        let entry = Entry::new(&usual, all.as_ref(), &exits)?;
        let (forms, written) = (Form::all(&usual, exactness(&usual)), Form::as_written(written.clone()));
        Ok(Self {
            forms,
            written,
            exits,
            entry,
            kernel: LoopKernel::new(syntax.clone(), instance.clone(), None, usual),
        })
    }

    /// All of the body that its code depends on, which leaves out where its loops stand.
    pub fn essence(&self) -> String {
        let others = [&self.written].into_iter().chain(self.exits.iter().map(|exit| &exit.form));
        others.map(|form| form.function.essence()).chain([self.kernel.essence()]).collect()
    }

    /// The primitive type of each argument, or of its elements.
    pub fn argument_types(&self) -> Vec<&'static str> {
        let function = &self.written.function;
        function.parameters.iter().map(|parameter| accept::element(function, parameter).name()).collect()
    }

    /// Rust, valid among the arguments, that must be true before a plan runs.
    pub fn assumptions(&self) -> &[String] {
        &self.entry.assumptions
    }

    pub fn space(&self, sizes: &Sizes, gpu: Gpu) -> GpuSpace<'_> {
        GpuSpace::new(self.forms.iter().filter(|form| sizes.are_valid(&form.function)), sizes, gpu)
    }

    /// Says why `config` is illegal, if it is.
    pub fn check(&self, config: &Config) -> Result<(), String> {
        Variant::read(config, &self.forms).map(drop)
    }

    /// A legal configuration in words.
    pub fn describe(&self, config: &Config) -> String {
        Variant::read(config, &self.forms).map_or_else(|reason| reason, |variant| describe::variant(&variant))
    }
}
