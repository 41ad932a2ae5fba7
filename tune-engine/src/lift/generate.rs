//! Lifts a kernel from its probes, and generates its code.

use std::cell::RefCell;
use std::fs;
use std::path::PathBuf;

use tune_core::{Error, Result, digest, fail_point};
use tune_lift::Lifter;
use tune_loops::{Baked, Brief, Instances, LoopKernel};
use tune_syntax::loops::{Probes, Request};

use super::replay::{Compilation, Replay};
use crate::store::engine_identity;

const UNSTEADY: &str = "it compiles to something else each time, as with a macro that gives random numbers or the time; pass that value as an argument";

pub struct Generated {
    pub instances: Vec<Baked>,
    /// Why the others run as written.
    pub obstacles: Vec<String>,
}

/// The modules that have been read so far, which all kernels of the crate share.
pub type Lifters<'a> = RefCell<Vec<(Replay, Lifter<'a>)>>;

/// One kernel's way from the crate's LLVM IR to its code.
pub struct Generator<'a, 'b> {
    pub compilation: &'a Compilation,
    pub lifters: &'b Lifters<'a>,
    pub request: &'b Request,
    pub probes: Probes,
}

impl Generator<'_, '_> {
    pub fn run(&self, brief: &Brief) -> Result<Generated> {
        let lifted = self.lift(false)?;
        fail_point("bake", &brief.name);
        let kept = Vec::from_iter(lifted.all.iter().map(|instance| self.recall(instance, brief)));
        // The program is yet another compilation. What is kept was made by an earlier one, and so needs no repeat.
        let essences = |instances: &Instances| Vec::from_iter(instances.all.iter().map(LoopKernel::essence));
        if kept.iter().any(Option::is_none)
            && self.compilation.has_other_crates()
            && essences(&self.lift(true)?) != essences(&lifted)
        {
            return Err(Error::new(UNSTEADY));
        }
        let instances =
            lifted.all.iter().zip(kept).map(|(instance, kept)| kept.map_or_else(|| self.bake(instance, brief), Ok));
        let obstacles = lifted.obstacles.iter().map(ToString::to_string).collect();
        Ok(Generated { instances: instances.collect::<Result<_>>()?, obstacles })
    }

    fn lift(&self, is_repeat: bool) -> Result<Instances> {
        let whole =
            self.with_lifter(Replay { has_regions: false, is_repeat }, |lifter| lifter.lift(&self.probes, &Some))?;
        let mut lifted = whole.ok_or_else(|| Error::new(UNSTEADY))?;
        if lifted.needs_regions() && self.request.has_loops {
            self.with_lifter(Replay { has_regions: true, is_repeat }, |lifter| {
                lifter.divide(&self.probes, &mut lifted)
            })?;
        }
        Ok(lifted)
    }

    /// `None` if the crate does not compile in that way.
    fn with_lifter<T>(&self, replay: Replay, work: impl FnOnce(&Lifter<'_>) -> T) -> Result<Option<T>> {
        let Ok(text) = &self.compilation.compiled(replay)?.text else { return Ok(None) };
        let mut lifters = self.lifters.borrow_mut();
        let at = lifters.iter().position(|known| known.0 == replay).unwrap_or_else(|| {
            lifters.push((replay, Lifter::new(text)));
            lifters.len() - 1
        });
        Ok(Some(work(&lifters[at].1)))
    }

    /// Generating is slow without optimisation, so the code is kept in a file, with a digest of all that it is made of.
    fn place(&self, instance: &LoopKernel, brief: &Brief) -> (PathBuf, String) {
        let (compilation, Request { attribute, function, briefs, .. }) = (self.compilation, self.request);
        let inputs = (engine_identity(), compilation.dependencies(), attribute, function, &briefs.home, brief);
        let key = digest(&format!("{inputs:?} {}", instance.essence()));
        (compilation.folder().join(format!("{}{}.json", digest(&brief.name), instance.module())), key)
    }

    fn recall(&self, instance: &LoopKernel, brief: &Brief) -> Option<Baked> {
        let (path, key) = self.place(instance, brief);
        let (known, baked) = serde_json::from_str::<(String, Baked)>(&fs::read_to_string(path).ok()?).ok()?;
        (known == key && baked.obstacle.is_none()).then_some(baked)
    }

    fn bake(&self, instance: &LoopKernel, brief: &Brief) -> Result<Baked> {
        let ((path, key), baked) = (self.place(instance, brief), instance.bake(brief).map_err(Error::new)?);
        // A file that is missing or cut short only costs time.
        let _ = serde_json::to_string(&(key, &baked)).map(|text| fs::write(&path, text));
        Ok(baked)
    }
}
