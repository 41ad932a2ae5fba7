//! Lifts a kernel from its probes, and generates its code.

use std::cell::OnceCell;
use std::fmt::Debug;

use tune_base::ir_digest::{IrDigests, Subject};
use tune_core::{Error, Result, digest, fail_point};
use tune_lift::Lifter;
use tune_loops::{Baked, Brief, Instances, LoopKernel};
use tune_syntax::loops::{Code, Probes, Request};

use super::compilation::{Compilation, Replay};
use super::kept::CodeFile;
use crate::code_cache::engine_identity;

pub const UNSTEADY: &str = "it compiles to something else each time, as with a macro that gives random numbers or the time; pass that value as an argument";

pub struct Generated {
    pub instances: Vec<Baked>,
    /// Why the others run as written.
    pub obstacles: Vec<String>,
}

/// The LLVM modules that have been read so far, which all kernels of the crate share.
pub struct Modules<'a> {
    pub compilation: &'a Compilation,
    lifters: [OnceCell<Lifter<'a>>; Replay::COUNT],
    digests: [OnceCell<IrDigests<'a>>; Replay::COUNT],
}

impl<'a> Modules<'a> {
    pub fn new(compilation: &'a Compilation) -> Self {
        Self { compilation, lifters: Default::default(), digests: Default::default() }
    }

    /// `None` if the crate does not compile in that way.
    pub fn lifter(&self, replay: Replay) -> Result<Option<&Lifter<'a>>> {
        let text = self.compilation.compiled(replay)?.text.as_ref().ok();
        Ok(text.map(|text| self.lifters[replay.number()].get_or_init(|| Lifter::new(text))))
    }

    pub fn ir_digest(&self, identity: &str, subject: Subject) -> Option<String> {
        let replay = Replay { has_regions: subject != Subject::Probes, ..Replay::default() };
        let text = self.compilation.compiled(replay).ok()?.text.as_ref().ok()?;
        self.digests[replay.number()].get_or_init(|| IrDigests::new(text)).of_kernel(identity, subject)
    }
}

/// One kernel's way from the crate's LLVM IR to its code.
pub struct Generator<'a, 'b> {
    pub modules: &'b Modules<'a>,
    pub request: &'b Request,
    pub probes: Probes,
}

impl Generator<'_, '_> {
    /// `name` tells the kernel from all others of the crate.
    pub fn run(&self, brief: &Brief, name: &str) -> Result<Generated> {
        let lifted = self.lift(false)?;
        fail_point("bake", &brief.name);
        let file =
            |instance: &LoopKernel| self.file(&(name.to_owned() + &instance.module()), brief, &instance.essence());
        let files = Vec::from_iter(lifted.all.iter().map(file));
        let kept =
            Vec::from_iter(files.iter().map(|file| file.read().filter(|baked: &Baked| baked.obstacle.is_none())));
        // The program is yet another compilation. What is kept was made by an earlier one, and so needs no repeat.
        let essences = |instances: &Instances| Vec::from_iter(instances.all.iter().map(LoopKernel::essence));
        if kept.iter().any(Option::is_none)
            && self.modules.compilation.has_other_crates()
            && essences(&self.lift(true)?) != essences(&lifted)
        {
            return Err(Error::new(UNSTEADY));
        }
        let mut instances = Vec::new();
        for ((instance, file), kept) in lifted.all.iter().zip(files).zip(kept) {
            let bake = || instance.bake(brief).inspect(|baked| file.write(baked));
            instances.push(kept.map_or_else(bake, Ok).map_err(Error::new)?);
        }
        Ok(Generated { instances, obstacles: lifted.obstacles.iter().map(ToString::to_string).collect() })
    }

    /// The observer of each instance that needs one.
    pub fn observers(&self) -> Result<Vec<Code>> {
        let observer = |kernel: &LoopKernel| {
            let (instance, _) = self.probes.all.iter().find(|(instance, _)| instance.cases == kernel.cases())?;
            Some(Code { instance: instance.number, region: None, parts: vec![kernel.observer()?] })
        };
        Ok(self.lift(false)?.all.iter().filter_map(observer).collect())
    }

    fn lift(&self, is_repeat: bool) -> Result<Instances> {
        let replay = Replay { is_repeat, ..Replay::default() };
        let mut lifted = self.modules.lifter(replay)?.ok_or_else(|| Error::new(UNSTEADY))?.lift(&self.probes, &Some);
        if lifted.needs_regions()
            && self.request.has_loops
            && let Some(lifter) = self.modules.lifter(Replay { has_regions: true, ..replay })?
        {
            lifter.divide(&self.probes, &mut lifted);
        }
        Ok(lifted)
    }

    /// The file for the code that `name` tells from all other code of the crate.
    pub fn file(&self, name: &str, brief: &dyn Debug, essence: &str) -> CodeFile {
        let (compilation, Request { attribute, function, briefs, .. }) = (self.modules.compilation, self.request);
        let inputs =
            (engine_identity(), compilation.dependencies(), attribute, function, &briefs.home, &briefs.cases, brief);
        CodeFile::new(&compilation.rustc, name, digest(&format!("{inputs:?} {essence}")))
    }
}
