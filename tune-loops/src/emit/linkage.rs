//! Lets a module be compiled apart from the user's crate, which then holds only the part that reads the arguments.

use serde::{Deserialize, Serialize};
use tune_syntax::{Part, RUNTIME};

use super::code::{Code, emit};
use super::{call, context, entry, panels};
use crate::{Branch, LoopKernel};

/// The two sides of a module's function `run`.
#[derive(Serialize, Deserialize)]
pub struct Linkage {
    module: String,
    /// The items that call `run`.
    caller: String,
    /// From the parameters to the result.
    signature: String,
    arguments: String,
    /// The module for a runtime without `std`, if that has no `run`.
    refusal: Option<String>,
}

impl Linkage {
    pub(crate) fn new(kernel: &LoopKernel, branches: &[Branch], part: Part, refusal: Option<String>) -> Self {
        let mut caller = Code::default();
        call::define(&mut caller, kernel, branches, part);
        panels::for_program(&mut caller, kernel, branches);
        entry::fits(&mut caller, &kernel.function);
        let arguments = context::inputs(&kernel.function).into_iter().map(|(name, _)| name + ", ");
        let (signature, arguments) = (call::run_signature(kernel, part), String::from_iter(arguments) + "_places");
        Self { module: kernel.module(), caller: caller.finish(), signature, arguments, refusal }
    }

    /// What stands for the module in the user's crate.
    pub fn stub(&self, library: &str, symbol: &str) -> String {
        let (Self { module, caller, signature, .. }, mut code) = (self, Code::default());
        emit!(code, "mod {module} {{\nuse {RUNTIME} as rt;\n{caller}");
        // rustc ignores `link` on a block with Rust's own ABI. Both sides have one compiler, so any type may cross.
        emit!(code, "#[link(name = {library:?}, kind = \"static\")]");
        emit!(code, "unsafe extern \"C-unwind\" {{\n#[link_name = {symbol:?}]\nfn run{signature};\n}}\n}}");
        match &self.refusal {
            Some(refusal) => by_std(&code.finish(), refusal),
            None => code.finish(),
        }
    }

    /// The items of a crate that holds `module`, the whole one, and exports its `run`.
    pub fn library(&self, module: &str, symbol: &str) -> String {
        let (Self { module: name, signature, arguments, .. }, mut code) = (self, Code::default());
        emit!(code, "use {RUNTIME} as rt;\n#[unsafe(no_mangle)]\nunsafe extern \"C-unwind\" fn {symbol}{signature} {{");
        emit!(code, "unsafe {{ {name}::run({arguments}) }}\n}}");
        let export = if self.refusal.is_some() { by_std(&code.finish(), "") } else { code.finish() };
        format!("{module}{export}")
    }
}

/// Only the compiler knows which features the runtime was given.
pub fn by_std(with: &str, without: &str) -> String {
    format!("{RUNTIME}::if_std! {{ {{\n{with}}} else {{\n{without}}} }}\n")
}
