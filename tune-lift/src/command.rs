//! The rustc command that makes the LLVM IR of a crate's probes, from the one that compiles the crate.

use std::path::Path;

use tune_base::Arguments;

/// The options that make integers wrap, whatever the profile.
pub const UNCHECKED: [&str; 2] = ["-Coverflow-checks=off", "-Cdebug-assertions=off"];
/// Each of these simplifies instructions and branches, and none restructures a loop, as `-O3` would.
const CLEANING: &str = "sroa,early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg";

/// The arguments that write the crate's LLVM IR to `file`. All that can change what the source means is kept.
pub fn lifting_arguments(arguments: Arguments, file: &Path) -> Vec<String> {
    let assertions = if arguments.has_debug_assertions() { "yes" } else { "no" };
    // A library has code only for what it exports, and needs neither a linker nor a panic handler.
    let crate_type = arguments.values("--crate-type").find(|&kind| kind == "proc-macro").unwrap_or("rlib").to_owned();
    let instrumenting =
        ["-Cinstrument-coverage", "-Cprofile-generate", "-Cprofile-use", "-Clink-dead-code", "-Cpasses", "-O", "-g"];
    let mut words =
        arguments.without_outputs().without(&instrumenting).without(&["-Copt-level", "-Cdebug-assertions"]).0;
    let inlining =
        format!("cgscc(devirt<4>(inline,function({CLEANING},jump-threading,correlated-propagation,{CLEANING})))");
    words.extend([
        format!("--crate-type={crate_type}"),
        format!("--emit=llvm-ir={}", file.display()),
        format!("--out-dir={}", file.parent().unwrap_or(file).display()),
        format!("-Cdebug-assertions={assertions}"),
        format!("-Cpasses=forceattrs,function(lower-expect),{inlining},globaldce,function(adce,lcssa)"),
        "-Cllvm-args=-inline-threshold=20000 -force-remove-attribute=noinline".into(),
    ]);
    words.extend(
        [
            "-Copt-level=3",
            "-Cdebuginfo=2",
            "-Ccodegen-units=1",
            "-Cno-prepopulate-passes",
            "--cap-lints=allow",
            "--error-format=short",
        ]
        .map(String::from),
    );
    words
}
