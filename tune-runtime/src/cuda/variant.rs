//! A baked variant, which is loaded into each context on its first call there.

use std::boxed::Box;
use std::format;
use std::string::String;
use std::sync::{Mutex, PoisonError};
use std::vec::Vec;

use super::context::UsedContext;
use super::nvrtc::{self, Output, Unit};
use super::{Error, ErrorKind, Result};
use crate::gpu::{Module, Plan};

pub struct Image {
    pub output: Output,
    pub bytes: &'static [u8],
}

pub enum Code {
    /// The best first, and the symbol of the unit's function.
    Compiled(&'static [Image], &'static str),
    /// The build had no NVRTC.
    Source(Unit<'static>),
}

pub struct Variant {
    code: Code,
    plan: &'static str,
    loaded: Mutex<Vec<(&'static UsedContext, Result<&'static Loaded>)>>,
}

pub(super) struct Loaded {
    pub module: Module,
    pub symbol: String,
    pub plan: Plan,
}

impl Variant {
    pub const fn new(code: Code, plan: &'static str) -> Self {
        Self { code, plan, loaded: Mutex::new(Vec::new()) }
    }

    /// The context of `place` is current.
    pub(super) fn loaded_in(&self, place: &'static UsedContext) -> Result<&'static Loaded> {
        let mut all = self.loaded.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, loaded)) = all.iter().find(|(known, _)| core::ptr::eq(*known, place)) {
            return loaded.clone();
        }
        let loaded = self.load(place).map(|loaded| &*Box::leak(Box::new(loaded)));
        // Memory may be free another time, but code will not change.
        if !loaded.as_ref().is_err_and(|error| matches!(error.kind(), ErrorKind::Driver(_))) {
            all.push((place, loaded.clone()));
        }
        loaded
    }

    fn load(&self, UsedContext { gpu, .. }: &'static UsedContext) -> Result<Loaded> {
        let (capability, plan) = (gpu.device.capability, Plan::parse(self.plan)?);
        // SAFETY: the caller made the context current.
        let load = |image: &[u8]| unsafe { Module::load(gpu, image) };
        let (module, symbol) = match &self.code {
            Code::Source(unit) => {
                let compiled = nvrtc::compile(unit, nvrtc::output_for(capability)?)?;
                (load(&compiled.image)?, compiled.symbol)
            }
            Code::Compiled(images, symbol) => {
                let message = format!("it has no code for sm_{capability}; run `cargo tune` on this model of GPU");
                let mut module = Err(Error::new(ErrorKind::Code, message));
                for image in images.iter().filter(|image| image.output.runs_on(capability)) {
                    if module.as_ref().is_err_and(Error::is_refusal) {
                        module = load(image.bytes);
                    }
                }
                (module?, (*symbol).into())
            }
        };
        Ok(Loaded { module, symbol, plan })
    }
}
