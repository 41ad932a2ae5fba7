//! Right results under the default settings, and under the profiles and the stacks that users have.

use std::process::Command;

use autotune_tests::{Package, dependencies, expect_exit, manifest};

#[test]
fn results_are_those_of_the_body_measured_or_not() {
    let package = Package::new("defaults", include_str!("../../programs/defaults/main.rs"));
    package.write("src/branches.rs", include_str!("../../programs/defaults/branches.rs"));
    package.write("src/crashes.rs", include_str!("../../programs/defaults/crashes.rs"));
    package.write("src/floats.rs", include_str!("../../programs/defaults/floats.rs"));
    package.write("src/types.rs", include_str!("../../programs/defaults/types.rs"));
    let unmeasured = package.succeeds("AUTOTUNE=cached run --release").stdout;
    assert_eq!(unmeasured.matches("vectors").count().min(6), 6, "{unmeasured}");
    assert!(!unmeasured.contains(tune_loops::AS_WRITTEN), "{unmeasured}");
    let errors = package.succeeds("run --release").stderr;
    assert!(!errors.contains("kernel runs as written") && !errors.contains("wrong answer"), "{errors}");
    assert_eq!(package.tuned().len(), 10);
}

#[test]
fn a_tuned_function_panics_where_the_profile_makes_its_body_panic() {
    let package = Package::new("checks", include_str!("../../programs/checks.rs"));
    for (profile, expected) in [
        ("overflow-checks = true", "true true true true false false"),
        ("debug-assertions = true", "false false false false true false"),
    ] {
        let rest = format!("{}[profile.release.package.checks]\n{profile}", dependencies(""));
        package.write("Cargo.toml", &manifest("checks", &rest));
        let printed = package.succeeds("AUTOTUNE=cached run --release").stdout;
        let (panics, schedules) = printed.split_once(" \n").unwrap();
        assert_eq!((panics, super::scheduled(schedules)), (expected, vec![true, true]), "{profile}\n{printed}");
    }
}

#[cfg(unix)]
#[test]
fn a_long_sum_builds_on_the_main_thread_of_windows() {
    let terms: Vec<_> = (0..300).map(|offset| format!("x[i + {}]", offset % 7)).collect();
    let program = format!(
        "#[autotune::autotune] fn window(n: usize, x: &[f32], y: &mut [f32]) {{ for i in 0..n {{ y[i] = {}; }} }}
        fn main() {{ window(1, &[1.0; 8], &mut [0.0]); }}",
        terms.join(" + ")
    );
    let package = Package::new("long_sum", &program);
    let mut script = Command::new("sh");
    script.args(["-c", "ulimit -s 1024 && exec \"$0\""]).arg(package.build_script());
    let printed = expect_exit(0, package.as_build_script(script, "out").env("CARGO_PKG_VERSION", "0.1.0"), &[]).stdout;
    assert!(printed.contains("AUTOTUNE_BAKED_DIGEST") && !printed.contains("cargo:warning"), "{printed}");
}
