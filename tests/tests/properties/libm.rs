//! The functions of the `libm` crate, lifted from calls into the real one.

use std::path::Path;
use std::process::Command;

use autotune_tests::lifting::{Lifted, lift_all_with};
use autotune_tests::repository;
use serde_json::Value;
use tune_loops::interpret::{Call, Number};

/// Compiles the `libm` of the lock file into `folder`, optimised, since that decides which functions are inlined.
fn compile_libm(folder: &Path) {
    let mut metadata = Command::new(env!("CARGO"));
    metadata.args(["metadata", "--offline", "--format-version=1", "--filter-platform=host-tuple"]);
    let metadata: Value = serde_json::from_slice(&metadata.current_dir(repository()).output().unwrap().stdout).unwrap();
    let package = metadata["packages"].as_array().unwrap().iter().find(|package| package["name"] == "libm").unwrap();
    let root = Path::new(package["manifest_path"].as_str().unwrap()).parent().unwrap();
    let mut rustc = Command::new(std::env::var_os("LIFT_RUSTC").unwrap_or("rustc".into()));
    rustc.args(["src/lib.rs", "--crate-name=libm", "--crate-type=rlib", "--edition=2021", "-O", "--cap-lints=allow"]);
    rustc.args(["--cfg=arch_enabled", "--cfg=optimizations_enabled", "--out-dir"]).arg(folder);
    assert!(rustc.current_dir(root).status().unwrap().success());
}

/// Lifts each `(options, body)` as a function of `x`, `y` and `count`.
fn lift_bodies(bodies: &[(&str, String)]) -> Vec<Lifted> {
    let folder = tempfile::tempdir().unwrap();
    compile_libm(folder.path());
    let kernel = |(number, (options, body)): (usize, &(&str, String))| {
        format!("#[autotune({options})] fn f{number}(x: &mut [f64], y: &mut [f32], count: &mut [u32]) {{ {body} }}\n")
    };
    let file = String::from_iter(bodies.iter().enumerate().map(kernel));
    lift_all_with(&format!("extern crate libm;\n{file}"), &[format!("-L{}", folder.path().display())])
}

#[test]
fn known_functions_are_lifted_and_inexact_ones_only_where_rounding_is_free() {
    let approximated =
        [("erf", "erf"), ("exp", "exp"), ("exp2", "exp2"), ("log", "ln"), ("log2", "log2"), ("sin", "sin")];
    let approximated =
        approximated.into_iter().chain([("cos", "cos"), ("tanh", "tanh"), ("pow", "powf"), ("atan2", "atan2")]);
    let exact =
        [("sqrt", "sqrt"), ("floor", "floor"), ("round", "round"), ("rint", "round_ties_even"), ("fmin", "min")];
    let known = Vec::from_iter(approximated.map(|names| ("", names)).chain(exact.map(|names| ("exact", names))));
    let call = |&(options, (name, _)): &(&'static str, (&str, &str))| {
        let arguments = if ["pow", "atan2", "fmin"].contains(&name) { "*v, *v + 1.0" } else { "*v" };
        (
            options,
            format!(
                "for v in x {{ *v = libm::{name}({arguments}); }} for v in y {{ *v = libm::{name}f({arguments}); }}"
            ),
        )
    };
    let each = |value: &str| format!("for i in 0..x.len() {{ let (v, count) = (&mut x[i], &mut count[i]); {value}; }}");
    let others = [
        ("exact", each("*v = libm::erf(*v)"), Some("last bits of `libm::erf`")),
        ("", each("*count = libm::exp(*v) as u32"), Some("last bits of `libm::exp`")),
        ("", format!("println!();\n{}", each("*count += u32::from(libm::sin(*v) > 0.5)")), Some("last bits")),
        ("relaxed", each("*count = libm::exp(*v) as u32"), None),
        ("", each("*v = libm::tgamma(*v)"), Some("cannot see")),
    ];
    let bodies = known.iter().map(call).chain(others.iter().map(|(options, body, _)| (*options, body.clone())));
    let lifted = lift_bodies(&Vec::from_iter(bodies));

    for (lifted, (options, (_, name))) in lifted.iter().zip(&known) {
        let function = &lifted.kernel().function;
        assert_eq!(function.to_string().matches(&format!("= {name}(")).count(), 2, "{function}");
        assert_eq!(function.calls_libm, options.is_empty(), "{function}");
    }
    for (lifted, (_, body, reason)) in lifted[known.len()..].iter().zip(others) {
        let found = Vec::from_iter(lifted.instances.obstacles.iter().map(ToString::to_string));
        assert!(reason.map_or(found.is_empty(), |reason| found.concat().contains(reason)), "{body}\n{found:?}");
    }

    let (erf, half) = (lifted[0].kernel(), Number::Float(0.5));
    let sizes = erf.sizes(&vec![Some(1); erf.function.parameters.len()]);
    let call = Call { sizes: &sizes, number: &|_| half, element: &|_, _| half, rounds_products: false };
    let is_right = |value: &Number| matches!(value, Number::Float(value) if (value - 0.520_499_877_8).abs() < 1e-7);
    assert_eq!(erf.function.interpret(&call).unwrap().changes.values().filter(|value| is_right(value)).count(), 2);
}

#[test]
fn a_function_of_the_user_s_with_such_a_name_means_what_it_says() {
    let file = "pub mod math { pub mod erf { #[inline(never)] pub fn erf(x: f64) -> f64 { x + 7.0 } } }
        #[autotune] fn f(x: &mut [f64]) { for v in x { *v = math::erf::erf(*v); } }";
    let lifted = lift_all_with(file, &["--crate-name=libm".into()]).remove(0);
    assert!(lifted.kernel().function.to_string().contains("+ 7.0"));
}
