//! Compiles the probes of many kernels together, though some may not compile.

use std::collections::BTreeSet;

use tune_loops::ir::Obstacle;
use tune_syntax::loops::CompileError;

use crate::execute::is_lost_by_inlining;

/// Each of rustc's phases hides the errors of the next.
const MAX_ROUNDS: usize = 8;

pub struct Compiled {
    /// The LLVM IR, or else what rustc printed last.
    pub text: Result<String, String>,
    /// The probes that these point at were left out.
    pub errors: Vec<CompileError>,
}

/// From a line of `--error-format=short`.
fn parse_error(line: &str) -> Option<CompileError> {
    let (place, message) = line.split_once(": error")?;
    let mut parts = place.rsplitn(3, ':').skip(1);
    let (line, file) = (parts.next()?.parse().ok()?, parts.next()?.to_owned());
    Some(CompileError { file, line, message: message.split_once(": ")?.1.to_owned(), is_repeated: false })
}

/// Why a kernel whose probe has this error runs as written.
pub fn uncallable(error: &CompileError) -> Obstacle {
    let remedy = "name each of its generic parameters in its cases, and keep it outside any function";
    Obstacle::new(&format!("it cannot be called as its cases name it ({}); {remedy}", error.message))
}

/// The options that keep what is known by its name from being inlined: the crate's own allocator, and parts of `libm`.
fn keeping_calls(text: &str) -> Vec<String> {
    let defined = text.lines().filter(|line| line.starts_with("define "));
    let names = defined.filter_map(|line| line.split_once('@')?.1.split('(').next());
    let is_allocator = |path: String| path.starts_with("__rustc::__rust_") && path.contains("alloc");
    let path = |name: &str| format!("{:#}", rustc_demangle::demangle(name));
    let described = text.split("linkageName: \"").skip(1).filter_map(|rest| rest.split('"').next());
    let inlined = described.filter(|name| name.contains("libm") && is_lost_by_inlining(&path(name)));
    let kept = BTreeSet::from_iter(names.filter(|name| is_allocator(path(name))).chain(inlined));
    // LLVM inlines no function that differs in this from its caller, and `noinline` is removed from all.
    kept.iter().map(|name| format!("-Cllvm-args=-force-attribute={name}:null_pointer_is_valid")).collect()
}

/// `compile` gives the LLVM IR or what rustc printed. It leaves out the probes that the errors so far point at, and
/// adds the options that it is given.
pub fn compile_in_rounds<E>(
    mut compile: impl FnMut(&[CompileError], &[String]) -> Result<Result<String, String>, E>,
) -> Result<Compiled, E> {
    let (mut errors, mut rounds) = (Vec::new(), 1);
    loop {
        let mut text = compile(&errors, &[])?;
        let options = text.as_deref().map(keeping_calls).unwrap_or_default();
        if !options.is_empty() {
            text = compile(&errors, &options)?;
        }
        let printed = text.as_ref().err().into_iter().flat_map(|printed| printed.lines());
        let found = printed.filter_map(parse_error);
        let found = found.map(|error| CompileError { is_repeated: errors.contains(&error), ..error });
        let new: Vec<_> = found.filter(|error| !errors.contains(error)).collect();
        if new.is_empty() || rounds == MAX_ROUNDS {
            return Ok(Compiled { text, errors });
        }
        errors.extend(new);
        rounds += 1;
    }
}

#[test]
fn rounds_go_on_until_an_error_has_come_twice_in_vain() {
    let (early, late) = ("C:\\a.rs:3:9: error[E0425]: no `x`: here\nerror: aborting", "b.rs:7:1: error: late");
    let printed = |errors: &[CompileError]| if errors.is_empty() { early } else { late }.to_owned();
    let Compiled { text, errors } = compile_in_rounds(|errors, _| Ok::<_, ()>(Err(printed(errors)))).unwrap();
    let first = CompileError { file: "C:\\a.rs".into(), line: 3, message: "no `x`: here".into(), is_repeated: false };
    assert_eq!((&errors[0], text), (&first, Err(late.to_owned())));
    assert_eq!(Vec::from_iter(errors.iter().map(|error| error.is_repeated)), [false, false, true]);
}
