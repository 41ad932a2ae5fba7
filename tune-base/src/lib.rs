//! What the macro, the build script and the engine share. Every build compiles it, so it stays small.
//!
//! Internal to `autotune`: any release may change it.

pub mod folders;
pub mod ir_digest;
pub mod lock_file;
pub mod replay;
mod rustc;
pub mod sources;
mod text;
pub mod wire;

pub use crate::rustc::{Arguments, own_words};
pub use crate::text::{digest, digest_bytes, is_slip, nearest};

/// The description of the empty configuration.
pub const AS_WRITTEN: &str = "the body as written";
/// What a library exports, beside `variant0`, `variant1` and so on, if it checks and times them itself.
pub const OWN_HARNESS: &str = "autotune_serve";

/// The variable that names a program to serve as the engine, so that none has to be built.
pub const ENGINE: &str = "AUTOTUNE_ENGINE";
/// The file in which the build script leaves the path of its engine for the macro.
pub const ENGINE_FILE: &str = "engine";
/// The variable that lists the features of `tune-build` that are off, since an installed engine has them all.
pub const FEATURES_OFF: &str = "__AUTOTUNE_FEATURES_OFF";

/// The subcommands of the engine.
pub mod subcommand {
    /// Does the work of a build script.
    pub const SCRIPT: &str = "engine-script";
    /// Answers the macro.
    pub const LIFT: &str = "engine-lift";
    /// Compiles one CUDA variant for the engine that started it.
    pub const NVRTC: &str = "engine-nvrtc";
    /// Prints its release.
    pub const VERSION: &str = "engine-version";
    /// Has `cargo tune` print the [digest](crate::sources::digest) of the engine that it contains.
    pub const SOURCES: &str = "engine-sources";
}

/// The mode for a build script that was asked for `asked`. Miri cannot run generated code, and coverage is of the body.
pub fn mode_under_checkers(asked: &str) -> &str {
    let has_coverage = std::env::var_os("CARGO_LLVM_COV").is_some()
        || std::env::var("CARGO_ENCODED_RUSTFLAGS").is_ok_and(|flags| flags.contains("instrument-coverage"));
    let is_default = asked.is_empty() || asked.eq_ignore_ascii_case("auto");
    if std::env::var_os("CARGO_CFG_MIRI").is_some() || (has_coverage && is_default) { "off" } else { asked }
}
