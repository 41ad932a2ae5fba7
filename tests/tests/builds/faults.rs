//! Bad cases, and builds that are interrupted.

use std::process::Stdio;

use autotune_tests::{Package, eventually, expect_exit, send_signal};

use crate::{TWO_KERNELS, scheduled};

#[test]
fn a_case_that_cannot_be_measured_is_refused_with_its_place() {
    let package = Package::new("bad_cases", TWO_KERNELS);
    for (from, to, phrases) in [
        ("m = 40, n = 48", "m = 1 << 24, n = 1 << 24", ["src/main.rs:4: `product`, case `small`", "too large"]),
        ("m = 40, n = 48", "m = 1 << 40, n = 1 << 40", ["`product`", "too large"]),
        ("(4096)", "(1 << 42)", ["`energy`", "too large"]),
        ("k = 32)", "k = 32, a = vec![1.0; 7])", ["the body as written fails on it", "index out of bounds"]),
        ("(4096)", "(\"x\".parse().expect(\"no size\"))", ["its expressions failed", "no size"]),
    ] {
        package.write("src/main.rs", &TWO_KERNELS.replace(from, to));
        package.fails("build --release", &phrases);
    }
    assert!(package.logged("").is_empty());
}

#[test]
fn a_body_without_a_schedule_gets_one_warning_that_says_why() {
    let deep = format!("#[autotune::autotune] fn deep() -> u8 {{ {}7{} }}", "{".repeat(60), "}".repeat(60));
    let search = "#[autotune::autotune(case(n = 27))]
        fn steps(mut n: u64) -> u32 { let mut steps = 0; while n > 1 { n = [n / 2, 3 * n + 1][n as usize % 2]; steps += 1 } steps }
        fn main() { assert_eq!((steps(27), deep()), (111, 7)) }";
    let package = Package::new("unsupported", &format!("#![allow(unused_braces)] {deep}\n{search}"));
    let reasons =
        ["main.rs:1: `deep` runs as written: brackets nest", "main.rs:3: `steps` runs as written: at src/main.rs:3, "];
    assert_eq!(package.exits(0, "run --release", &reasons).stderr.matches("warning").count(), 2);
    assert!(!package.succeeds("run").stderr.contains("warning"));
    package.succeeds("AUTOTUNE=frozen run --release");

    package.write("src/main.rs", "#[autotune::autotune(case())] fn fill(x: &mut [u32]) { x.fill(7) } fn main() {}");
    package.fails(
        "build --release",
        &["src/main.rs:1: `fill`", "this case lacks `x`; add `x = autotune::random::<u32>(…)`"],
    );

    package
        .write("src/main.rs", &TWO_KERNELS.replace("original = product_plain", "parallel, original = product_plain"));
    package.fails("build", &["`parallel` needs the `rayon` feature"]);
}

#[test]
fn an_engine_that_cannot_be_built_or_started_is_an_error_that_only_optimised_builds_meet() {
    let package = Package::new("engineless", &crate::kernel("sum", 2).replace("check_sum", "main"));
    package.build_own_engine();
    let script = package.build_script();
    package.set("AUTOTUNE_ENGINE", package.path("missing"));
    package.succeeds("build");
    package.fails("AUTOTUNE=tune build --release", &["cannot start autotune's engine", "unset `AUTOTUNE_ENGINE`"]);

    let mut script = package.as_build_script(std::process::Command::new(script), "out");
    let printed =
        expect_exit(0, script.env_remove("AUTOTUNE_ENGINE").env("CARGO", package.path("missing")), &[]).stdout;
    assert!(printed.contains("cannot build autotune's engine: cannot run Cargo"), "{printed}");
    assert!(printed.contains("install cargo-tune"), "{printed}");
}

#[test]
fn variants_that_time_out_leave_the_body_as_written() {
    let package = Package::new("timeouts", TWO_KERNELS);
    assert_eq!(scheduled(&package.succeeds("AUTOTUNE_BUILD_TIMEOUT=1ms run --release").stdout), [false, false]);
    let failures: Vec<_> =
        package.logged("trials").into_iter().filter(|trial| trial["failure"] == "build-timeout").collect();
    assert_eq!(failures.len(), 4);
    assert!(failures[0]["message"].as_str().unwrap().contains("`build-timeout`"));
}

#[cfg(target_os = "linux")]
#[test]
fn an_interrupted_build_leaves_no_process_and_no_files_and_is_resumed() {
    use std::os::unix::process::CommandExt;

    let package = Package::new("interrupted", TWO_KERNELS);
    // Only the processes that this build started have this in their environment.
    let mark = package.path("log").into_os_string().into_encoded_bytes();
    let survivors = || {
        let environments = std::fs::read_dir("/proc")
            .unwrap()
            .flatten()
            .filter_map(|it| std::fs::read(it.path().join("environ")).ok());
        environments.filter(|environment| environment.windows(mark.len()).any(|window| window == mark)).count()
    };
    let trial_folders = || {
        let scripts = std::fs::read_dir(package.target_folder().join("release/build")).unwrap().flatten();
        scripts.filter(|script| script.path().join("out/autotune-trials").exists()).count()
    };

    // As from Ctrl-C, which background jobs ignore; with no time for anything; and with Cargo dying alone.
    for (signal, group) in [("TERM", "-"), ("KILL", "-"), ("KILL", "")] {
        let before = package.logged("trials").len();
        let mut command =
            package.command("AUTOTUNE_TRIALS=9999 AUTOTUNE_BUDGET=10m AUTOTUNE_STRATEGY=random build --release");
        let mut cargo = command.process_group(0).stderr(Stdio::null()).spawn().unwrap();
        eventually("made a trial", &|| package.logged("trials").len() > before + 1);
        assert!(survivors() > 2 && trial_folders() == 1);
        send_signal(signal, &format!("{group}{}", cargo.id()));
        cargo.wait().unwrap();
        eventually("cleaned up", &|| survivors() == 0 && trial_folders() == 0);
    }

    let schedules = || {
        let trials = package.logged("trials").into_iter().filter(|trial| trial["kernel"] == "product");
        trials.map(|trial| trial["config"].to_string()).filter(|config| config != "{}").collect::<Vec<_>>()
    };
    let earlier = schedules();
    assert_eq!(earlier.iter().collect::<std::collections::BTreeSet<_>>().len(), earlier.len());
    package.succeeds("run --release");
    assert_eq!(schedules(), earlier);
    assert_eq!(package.logged("winners")[0]["trials"], earlier.len());
}

#[cfg(target_os = "linux")]
#[test]
fn progress_reaches_the_terminal() {
    let package = Package::new("progress", TWO_KERNELS);
    let shown = package.on_terminal("build --release");
    assert!(shown.contains("Tuning product (small): 1 trials") && shown.contains("Tuned product (small)"), "{shown}");
}

#[test]
fn a_body_too_slow_to_wait_for_is_cut_short() {
    // The plain loops take a minute or more, and vectors about a second.
    let package =
        Package::new("slow_body", &TWO_KERNELS.replace("m = 40, n = 48, k = 32", "m = 2048, n = 2048, k = 2048"));
    assert_eq!(scheduled(&package.succeeds("AUTOTUNE_TRIALS=1 AUTOTUNE_BUDGET=4s run --release").stdout), [true, true]);
    let winner = &package.logged("winners")[0];
    let trials = package.logged(&format!("trials-{}", winner["fingerprint"].as_str().unwrap()));
    assert!(trials[1]["seconds"].is_number(), "{trials:?}");
    // Only a very fast machine finishes the body as written.
    assert_eq!(winner["baseline_seconds"].is_null(), trials[0]["failure"] == "run-timeout");
}
