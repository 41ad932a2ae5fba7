//! Lifts a kernel from its probes, and generates its code.

use std::cell::RefCell;
use std::fmt::Debug;
use std::fs;
use std::path::PathBuf;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tune_core::{Error, Result, digest, fail_point};
use tune_lift::Lifter;
use tune_loops::{Baked, Brief, Instances, LoopKernel};
use tune_syntax::loops::{Probes, Request};

use super::replay::{Compilation, Replay};
use crate::code_cache::engine_identity;

pub const UNSTEADY: &str = "it compiles to something else each time, as with a macro that gives random numbers or the time; pass that value as an argument";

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

/// Generating is slow without optimisation, so code is kept in a file, with a digest of all that it is made of.
pub struct CodeFile {
    path: PathBuf,
    key: String,
}

impl CodeFile {
    pub fn read<T: DeserializeOwned>(&self) -> Option<T> {
        let (key, code) = serde_json::from_str::<(String, T)>(&fs::read_to_string(&self.path).ok()?).ok()?;
        (key == self.key).then_some(code)
    }

    /// A file that is missing or cut short only costs time.
    pub fn write(&self, code: &impl Serialize) {
        let _ = serde_json::to_string(&(&self.key, code)).map(|text| fs::write(&self.path, text));
    }
}

impl Generator<'_, '_> {
    pub fn run(&self, brief: &Brief) -> Result<Generated> {
        let lifted = self.lift(false)?;
        fail_point("bake", &brief.name);
        let file =
            |instance: &LoopKernel| self.file(&(brief.name.clone() + &instance.module()), brief, &instance.essence());
        let files = Vec::from_iter(lifted.all.iter().map(file));
        let kept =
            Vec::from_iter(files.iter().map(|file| file.read().filter(|baked: &Baked| baked.obstacle.is_none())));
        // The program is yet another compilation. What is kept was made by an earlier one, and so needs no repeat.
        let essences = |instances: &Instances| Vec::from_iter(instances.all.iter().map(LoopKernel::essence));
        if kept.iter().any(Option::is_none)
            && self.compilation.has_other_crates()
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

    fn lift(&self, is_repeat: bool) -> Result<Instances> {
        let replay = Replay { is_repeat, ..Replay::default() };
        let whole = self.with_lifter(replay, |lifter| lifter.lift(&self.probes, &Some))?;
        let mut lifted = whole.ok_or_else(|| Error::new(UNSTEADY))?;
        if lifted.needs_regions() && self.request.has_loops {
            self.with_lifter(Replay { has_regions: true, ..replay }, |lifter| {
                lifter.divide(&self.probes, &mut lifted)
            })?;
        }
        Ok(lifted)
    }

    /// `None` if the crate does not compile in that way.
    pub fn with_lifter<T>(&self, replay: Replay, work: impl FnOnce(&Lifter<'_>) -> T) -> Result<Option<T>> {
        let Ok(text) = &self.compilation.compiled(replay)?.text else { return Ok(None) };
        let mut lifters = self.lifters.borrow_mut();
        let at = lifters.iter().position(|known| known.0 == replay).unwrap_or_else(|| {
            lifters.push((replay, Lifter::new(text)));
            lifters.len() - 1
        });
        Ok(Some(work(&lifters[at].1)))
    }

    /// The file for the code that `name` tells from all other code of the crate.
    pub fn file(&self, name: &str, brief: &dyn Debug, essence: &str) -> CodeFile {
        let (compilation, Request { attribute, function, briefs, .. }) = (self.compilation, self.request);
        let inputs = (engine_identity(), compilation.dependencies(), attribute, function, &briefs.home, brief);
        let path = compilation.folder().join(digest(name)).with_extension("json");
        CodeFile { path, key: digest(&format!("{inputs:?} {essence}")) }
    }
}
