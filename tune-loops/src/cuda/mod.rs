//! CUDA from the same loops: source for NVRTC, and a plan by which `tune_runtime::gpu` launches it.
//!
//! `lower` reads a body from its syntax, since a GPU's code is compiled before the crate is. `form` cuts a body into launches, `pattern` reads how each goes through memory, `schedule` says how one may be run,
//! `model` and `space` rank the choices, and `emit` writes the code.

mod accept;
mod complaint;
mod describe;
mod emit;
mod entry;
mod exits;
mod form;
mod lower;
mod model;
mod pattern;
mod schedule;
mod space;
mod variant;
mod witness;

use syn::ItemFn;
use tune_core::Config;
use tune_syntax::{Home, Kernel, Surroundings};

use self::entry::Entry;
use self::exits::Exit;
use self::form::Form;
use self::lower::{Body, Items, lower};
pub use self::model::Gpu;
pub use self::space::GpuSpace;
use self::variant::Variant;
use crate::normalise::Exactness;
use crate::{LoopKernel, Sizes};
use tune_syntax::loops::Instance;

/// What runs one variant. It is right for all sizes, or refuses them before its first launch.
#[derive(Clone, Debug)]
pub struct Program {
    pub source: String,
    pub plan: String,
}

/// A loop kernel that can run on a GPU.
pub struct GpuKernel {
    /// The first is the baseline's.
    forms: Vec<Form>,
    /// The loops as written, on one thread. It serves the calls that no other form may, such as those with empty loops.
    written: Form,
    /// They are tried before any form.
    exits: Vec<Exit>,
    entry: Entry,
    /// The same loops, for the harness that checks them against the body.
    pub kernel: LoopKernel,
    /// An item that fails to compile if rustc infers other types than `lower` did.
    pub witness: String,
}

/// Finds what keeps a kernel off the GPU, as far as `surroundings` show.
pub fn vet(syntax: &Kernel, surroundings: &Surroundings) -> syn::Result<()> {
    GpuKernel::analyse(syntax, surroundings).map(drop)
}

impl GpuKernel {
    pub fn new(syntax: &Kernel, surroundings: &Surroundings) -> syn::Result<Self> {
        let unseen = || accept::refuse(syntax, "it uses items that the tuner cannot see; move them beside it");
        Self::analyse(syntax, surroundings)?.ok_or_else(unseen)
    }

    fn analyse(syntax: &Kernel, surroundings: &Surroundings) -> syn::Result<Option<Self>> {
        accept::signature(syntax, surroundings)?;
        let lowered = |item: &ItemFn, stands_alone| {
            lower(item, &Items::new(surroundings), stands_alone).map_err(accept::prefixed)
        };
        let padded = exits::padded(&syntax.function);
        let (Some(body), Some(alone)) = (lowered(&syntax.function, false)?, lowered(&padded, true)?) else {
            return Ok(None);
        };
        let exactness = |body: &Body| Exactness::of(&body.function, &syntax.attribute);
        let accept = |body: &Body| accept::body(syntax, body, exactness(body));
        accept(&body)?;
        let can_run = |start: &Body| entry::is_checkable(start) && accept(start).is_ok();
        let exits = exits::find(&padded, &alone.function, &|start| lowered(start, true).ok()?.filter(can_run));
        // Only `alone` has the blocks that end in an early `return`.
        let written = if entry::is_checkable(&alone) { &alone } else { &body };
        let entry = Entry::new(&body, &alone, &exits).map_err(|reason| accept::refuse(syntax, reason))?;
        accept(written)?;
        let (forms, written) =
            (Form::all(&body.function, exactness(&body)), Form::as_written(written.function.clone()));
        let instance =
            Instance::all(syntax, &Home::Module).map_err(|reason| accept::refuse(syntax, &reason))?.remove(0);
        let (witness, kernel) = (
            witness::item(&syntax.function, &body.inferred),
            LoopKernel::new(syntax.clone(), instance, None, body.function),
        );
        Ok(Some(Self { forms, written, exits, entry, kernel, witness }))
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

    /// The empty configuration is the baseline: a thread for each point.
    pub fn program(&self, config: &Config) -> Result<Program, String> {
        Ok(emit::program(self, &Variant::read(config, &self.forms)?))
    }
}
