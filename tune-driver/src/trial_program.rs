//! What a trial is linked from where it is a whole program, as for Cargo's `runner`.

use std::path::PathBuf;

use tune_core::OWN_HARNESS;

/// A Rust library that exports a harness.
#[derive(Clone)]
pub(crate) struct HarnessCrate {
    pub library: PathBuf,
    /// Whether it is a knob kernel's, and so has its variants in it.
    pub has_variants: bool,
    /// The arguments by which rustc finds what it depends on.
    pub search: Vec<String>,
}

/// The crate that hands a harness and its variants to `tune_runtime::program`.
pub(crate) fn main_source(harness: &HarnessCrate, has_loop_variants: bool) -> String {
    let (serve, variant) = match (harness.has_variants, has_loop_variants) {
        (true, _) => (OWN_HARNESS, "|number| Box::into_raw(Box::new(number)).cast()"),
        (_, true) => ("serve", "|number| variants::kernel::VARIANTS[number] as _"),
        _ => ("serve", "|_| std::ptr::null()"),
    };
    format!(
        r#"extern crate tune_runtime;
        extern crate harness;
        extern "C" {{ fn {serve}(_: *const u8, _: &mut usize, _: *const std::ffi::c_void) -> *const u8; }}
        fn main() {{ unsafe {{ tune_runtime::program::run({serve}, {variant}) }} }}
        #[cfg(all(target_family = "wasm", target_os = "unknown"))]
        #[no_mangle]
        extern "C" fn _start() {{ main() }}"#
    )
}
