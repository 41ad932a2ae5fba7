//! Finds what runs the trials of another target.

use tune_core::{Error, Result};
use tune_runner::{TargetRunner, WorkDir};

use crate::{Compiler, Plan};

/// Runs a WASI program under Node. What else the crate imports, as through wasm-bindgen, fails only if it is called.
const NODE_SCRIPT: &str = r#"
const wasi = new (require("node:wasi").WASI)({ version: "preview1", env: process.env, preopens: { ".": "." } });
const compiled = new WebAssembly.Module(require("node:fs").readFileSync(process.argv[1]));
const imports = { wasi_snapshot_preview1: wasi.wasiImport };
for (const { module, name } of WebAssembly.Module.imports(compiled)) {
    (imports[module] ??= {})[name] ??= () => { throw new Error(`it called ${name}, which only its host has`); };
}
try {
    process.exitCode = wasi.start(new WebAssembly.Instance(compiled, imports));
} catch (error) {
    console.error(error.message);
    process.exitCode = 1;
}"#;
/// V8 would time its quick first compilation. Its fast calls into WASI can crash when the memory grows.
const NODE_OPTIONS: [&str; 3] = ["--no-liftoff", "--no-turbo-fast-api-calls", "--no-warnings"];

pub fn node_runner() -> Vec<String> {
    ["node"].into_iter().chain(NODE_OPTIONS).chain(["--eval", NODE_SCRIPT]).map(str::to_owned).collect()
}

/// What runs the programs of the plan's target: Cargo's `configured` runner, or else Node for WebAssembly.
pub fn find_runner(
    plan: &Plan,
    configured: Option<Vec<String>>,
    work_dir: &WorkDir,
    warn: &dyn Fn(String),
) -> Result<TargetRunner> {
    let triple = &plan.target.triple;
    let program = Compiler::for_programs(&plan.worker_toolchain, work_dir, &plan.runtime_folder)?.least_library()?;
    if let Some(words) = configured {
        let name = words[0].clone();
        let fault = match TargetRunner::try_out(words, &program, work_dir) {
            Ok(runner) => return Ok(runner),
            Err(cause) => format!("the runner of `{triple}`, `{name}`, does not run a trial: {cause}"),
        };
        if !plan.target.is_wasm() {
            return Err(Error::new(format!(
                "{fault}; it must pass standard input and output on, or else set `measure-command`"
            )));
        }
        // Most runners of `wasm32-unknown-unknown` are for the tests of wasm-bindgen, and know no WASI.
        warn(format!("{fault}; measuring under Node instead"));
    }
    TargetRunner::try_out(node_runner(), &program, work_dir).map_err(|cause| {
        let remedy =
            format!("install Node 20 or later, or set `target.{triple}.runner` to a WASI engine such as `wasmtime`");
        Error::new(format!("cannot measure `{triple}` under Node: {cause}; {remedy}"))
    })
}
