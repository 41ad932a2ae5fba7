//! What counts and times a kernel's calls under `cargo tune record` and `confirm`. Other builds have none.
//!
//! `cargo tune` writes each kernel's hook to a file, as blocks. The first has the recorder and starts a list of arguments,
//! and each of the others adds one argument to that.

use std::env;

use proc_macro2::TokenStream;
use quote::quote;
use tune_syntax::{HOOK_EXTENSION, Kernel, PROBE_ROUND, Part};

use crate::baked;

pub struct Hook {
    opening: TokenStream,
    arguments: Vec<TokenStream>,
}

impl Hook {
    /// `kernel` is as the build script sees it. What is lifted never has a hook.
    pub fn of(kernel: &Kernel) -> Option<Self> {
        let file = baked::from_command(kernel, Part::Code).filter(|_| env::var_os(PROBE_ROUND).is_none())?;
        let mut blocks =
            baked::blocks(std::fs::read_to_string(file.with_extension(HOOK_EXTENSION)).ok()?.parse().ok()?);
        Some(Self { opening: blocks.next()?, arguments: blocks.collect() })
    }

    /// A statement that counts a call of the kernel, and times the rest of its block.
    ///
    /// It reads the arguments by their names. `observers` show what lies in structs.
    pub fn start(&self, observers: TokenStream) -> TokenStream {
        let Self { opening, arguments } = self;
        quote! {
            let __autotune_call = {
                #opening #(#arguments)* #observers
                __AUTOTUNE_SITE.start(__autotune_arguments.as_slice())
            };
        }
    }

    /// The closure that an observer calls with each parameter.
    pub fn observer_callback() -> TokenStream {
        quote!(__autotune_arguments.for_observer())
    }

    /// The expression, after [`Self::start`], for whether the call is to run as written.
    pub fn is_plain() -> TokenStream {
        quote!(__autotune_call.is_plain)
    }

    /// The expression for whether all calls of this run are to be as written. It counts none.
    pub fn is_plain_run(&self) -> TokenStream {
        let opening = &self.opening;
        quote!({ #opening __autotune_arguments.as_slice(); __AUTOTUNE_SITE.is_plain() })
    }

    /// `statements` that run generated code, under the hook's control if there is one.
    pub fn guard(hook: Option<&Self>, statements: TokenStream) -> TokenStream {
        let is_plain = Self::is_plain();
        if hook.is_some() { quote!(if !#is_plain { #statements }) } else { statements }
    }
}
