//! Compiles the loops in C into one shared library for each compiler.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, exit};

const SOURCES: [&str; 2] = ["dependent", "more"];

fn main() {
    println!("cargo::rerun-if-changed=c");
    for variable in ["GCC", "CLANG", "CLIPPY_ARGS"] {
        println!("cargo::rerun-if-env-changed={variable}");
    }
    // Linting runs nothing, so it should need no clang.
    if env::var_os("CLIPPY_ARGS").is_some() {
        return;
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets it"));
    for compiler in ["gcc", "clang"] {
        let objects = SOURCES.map(|source| {
            let object = out.join(format!("{source}-{compiler}.o"));
            run(compiler, |command| {
                command.args(["-O3", "-march=native", "-fPIC", "-c", &format!("c/{source}.c"), "-o"]).arg(&object)
            });
            object
        });
        // gcc links both, so that both call the system's libm.
        let library = out.join(format!("{compiler}.so"));
        run("gcc", |command| command.arg("-shared").args(&objects).args(["-lm", "-o"]).arg(&library));
    }
}

fn run(compiler: &str, add_arguments: impl FnOnce(&mut Command) -> &mut Command) {
    let variable = compiler.to_uppercase();
    let mut command = Command::new(env::var_os(&variable).unwrap_or_else(|| OsString::from(compiler)));
    match add_arguments(&mut command).status() {
        Ok(status) if status.success() => return,
        Ok(status) => eprintln!("{command:?} failed with {status}"),
        Err(cause) => eprintln!(
            "cannot run {:?}: {cause}\nThis benchmark needs {compiler}. Put it on the PATH, or name it in {variable}.",
            command.get_program()
        ),
    }
    exit(1);
}
