//! Lifts a kernel from its probes, and generates its code.

use std::fs;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use proc_macro2::TokenStream;
use quote::quote;
use tune_core::{Error, Result, catch_panic, digest, fail_point, on_large_stack};
use tune_lift::Lifter;
use tune_loops::{Baked, Brief, Instances, LoopKernel, Probes, regions};
use tune_syntax::{Home, Kernel};

use super::replay::{Compilation, Replay};

const UNSTEADY: &str = "it compiles to something else each time, as with a macro that gives random numbers or the time; pass that value as an argument";

pub struct Generated {
    pub instances: Vec<Baked>,
    /// Why the others run as written.
    pub obstacles: Vec<String>,
}

/// One kernel's way from the crate's LLVM IR to its code.
struct Generator<'a> {
    compilation: &'static Compilation,
    probes: Probes,
    has_loops: bool,
    /// The attribute's arguments and the signature.
    heading: String,
    brief: &'a Brief,
}

/// `arguments` are those of the attribute.
pub fn generate(
    compilation: &'static Compilation,
    (arguments, kernel): (&TokenStream, &Kernel),
    identity: &str,
    brief: &Brief,
) -> Result<Generated> {
    let (signature, has_loops) = (&kernel.function.sig, regions::has_loops(&kernel.function.block));
    let [arguments, function] =
        [arguments.clone(), quote!(#signature {})].map(|tokens| tokens.to_string().replace("$crate", "crate"));
    let work = || {
        let parse = |text: &str| text.parse::<TokenStream>().map_err(Error::new);
        let kernel = Kernel::parse(parse(&arguments)?, parse(&function)?).map_err(Error::new)?;
        let probes = Probes::new(&kernel, &Home::parse(&brief.home), identity).map_err(Error::new)?;
        Generator { compilation, probes, has_loops, heading: format!("{arguments} {function}"), brief }.run()
    };
    // The work needs a larger stack than rustc's, and rustc's tokens serve only its own thread.
    proc_macro2::fallback::force();
    let generated = on_large_stack(|| catch_panic(work));
    proc_macro2::fallback::unforce();
    generated.flatten().flatten()
}

impl Generator<'_> {
    fn run(&self) -> Result<Generated> {
        let lifted = self.lift(false)?;
        fail_point("bake", &self.brief.name);
        let kept = Vec::from_iter(lifted.all.iter().map(|instance| self.recall(instance)));
        // The program is yet another compilation. What is kept was made by an earlier one, and so needs no repeat.
        let essences = |instances: &Instances| Vec::from_iter(instances.all.iter().map(LoopKernel::essence));
        if kept.iter().any(Option::is_none)
            && self.compilation.has_other_crates()
            && essences(&self.lift(true)?) != essences(&lifted)
        {
            return Err(Error::new(UNSTEADY));
        }
        let instances =
            lifted.all.iter().zip(kept).map(|(instance, kept)| kept.map_or_else(|| self.bake(instance), Ok));
        let obstacles = lifted.obstacles.iter().map(ToString::to_string).collect();
        Ok(Generated { instances: instances.collect::<Result<_>>()?, obstacles })
    }

    fn lift(&self, is_repeat: bool) -> Result<Instances> {
        let whole =
            self.with_lifter(Replay { has_regions: false, is_repeat }, |lifter| lifter.lift(&self.probes, &Some))?;
        let mut lifted = whole.ok_or_else(|| Error::new(UNSTEADY))?;
        if lifted.needs_regions() && self.has_loops {
            self.with_lifter(Replay { has_regions: true, is_repeat }, |lifter| {
                lifter.divide(&self.probes, &mut lifted)
            })?;
        }
        Ok(lifted)
    }

    /// `None` if the crate does not compile in that way.
    fn with_lifter<T>(&self, replay: Replay, work: impl FnOnce(&Lifter<'_>) -> T) -> Result<Option<T>> {
        static LIFTERS: Mutex<Vec<(Replay, Lifter<'static>)>> = Mutex::new(Vec::new());
        let Ok(text) = &self.compilation.compiled(replay)?.text else { return Ok(None) };
        let mut lifters = LIFTERS.lock().unwrap_or_else(PoisonError::into_inner);
        let at = lifters.iter().position(|known| known.0 == replay).unwrap_or_else(|| {
            lifters.push((replay, Lifter::new(text)));
            lifters.len() - 1
        });
        Ok(Some(work(&lifters[at].1)))
    }

    /// Generating is slow without optimisation, so the code is kept in a file, with a digest of all that it is made of.
    fn place(&self, instance: &LoopKernel) -> (PathBuf, String) {
        let Self { compilation, heading, brief, .. } = self;
        let key = digest(&format!("{} {heading} {brief:?} {}", compilation.dependencies(), instance.essence()));
        (compilation.folder().join(format!("{}{}.json", digest(&brief.name), instance.module())), key)
    }

    fn recall(&self, instance: &LoopKernel) -> Option<Baked> {
        let (path, key) = self.place(instance);
        let (known, baked) = serde_json::from_str::<(String, Baked)>(&fs::read_to_string(path).ok()?).ok()?;
        (known == key && baked.obstacle.is_none()).then_some(baked)
    }

    fn bake(&self, instance: &LoopKernel) -> Result<Baked> {
        let ((path, key), baked) = (self.place(instance), instance.bake(self.brief).map_err(Error::new)?);
        // A file that is missing or cut short only costs time.
        let _ = serde_json::to_string(&(key, &baked)).map(|text| fs::write(&path, text));
        Ok(baked)
    }
}
