//! The real builder and runner, given variants that misbehave.

use std::time::Duration;

use autotune_tests::lifting::lift;
use tune_core::{Builder, Config, FailureClass, Outcome, Purpose, Timing, Value};
use tune_driver::{Artifact, BatchBuilder, Compiler, Executor, LocalExecutor, Problem, Settings, Toolchain, WorkDir};

const AXPY: &str =
    "fn axpy(n: usize, x: &[f32], y: &mut [f32], z: &mut [f32]) { for i in 0..n { y[i] += x[i]; z[i] = 0.0; } }";
const RIGHT: &str = "for i in 0..n { *y.add(i) += *x.add(i); *z.add(i) = 0.0; }";
const TIMING: Timing =
    Timing { repeat: 2, min_time: Duration::from_micros(200), cooldown: Duration::ZERO, allowance: Duration::MAX };

/// A library in which each variant's code is its configuration's one value.
fn source(configs: &[Config], _: Purpose) -> Result<String, String> {
    let variant = |(number, config): (usize, &Config)| {
        format!(
            "#[no_mangle] unsafe extern \"C\" fn variant{number}(all: *const tune_runtime::trial::Argument, _: bool) -> bool {{
                let (n, [x, y, z]) = ((*all).size as usize, [1, 2, 3].map(|at| (*all.add(at)).start.cast::<f32>()));
                {}; true }}\n",
            config["code"]
        )
    };
    Ok(configs.iter().enumerate().map(variant).collect())
}

/// The class of each body's failure, if any.
fn measure(arguments: &str, function: &str, bodies: &[String], purpose: Purpose) -> Vec<Option<FailureClass>> {
    let lifted = lift(&format!("#[autotune({arguments})] {function}"));
    let kernel = lifted.kernel();
    let folder = tempfile::tempdir().unwrap();
    let (toolchain, work_dir) =
        (Toolchain { rustc: "rustc".into(), flags: Vec::new() }, WorkDir::new(folder.path().join("trials")));
    let compiler = Compiler::new(&toolchain, &work_dir, env!("CARGO_TARGET_TMPDIR").as_ref()).unwrap();
    let harness = compiler.library(&lifted.harness_source(kernel), None).unwrap().unwrap();

    let sizes = kernel.guessed_sizes(Some(0));
    let problem = Problem { kernel, case: 0, awkward: kernel.awkward_sizes(&sizes, 12, 0), sizes, seed: 0 };
    let settings = Settings { run_timeout: Some(Duration::from_secs(3)), ..Settings::default() };
    let (executor, harness) = (LocalExecutor::new(&work_dir), settings.harness(harness));
    let mut runner = executor.runner(harness, problem.setup());

    let configs: Vec<_> =
        bodies.iter().map(|body| Config::from([("code".into(), Value::Word(body.clone()))])).collect();
    let mut builder = BatchBuilder { compiler: &compiler, source: &source, jobs: 2, timeout: Duration::from_secs(600) };
    let built = builder.build(&configs, purpose).unwrap();
    let artifacts: Vec<_> = built.iter().flatten().cloned().collect();
    let mut outcomes = runner.run(&artifacts, purpose, &TIMING).unwrap().into_iter();
    let class = |built: Result<Artifact, _>| match built.map_or_else(Outcome::Failed, |_| outcomes.next().unwrap()) {
        Outcome::Measured(_) => None,
        Outcome::Failed(failure) => Some(failure.class),
    };
    built.into_iter().map(class).collect()
}

#[test]
fn each_fault_costs_its_own_variant_and_no_other() {
    use FailureClass::*;
    let expected = [
        (RIGHT.to_owned(), None),
        ("not rust".into(), Some(BuildError)),
        ("std::ptr::null_mut::<f32>().write_volatile(0.0)".into(), Some(Crash)),
        ("panic!()".into(), Some(Crash)),
        ("std::process::exit(0)".into(), Some(Crash)),
        ("loop { std::thread::park() }".into(), Some(RunTimeout)),
        (format!("print!(\"noise\"); {RIGHT}"), None),
        (String::new(), Some(WrongAnswer)),
        // After a right variant, what it left behind must not help.
        (RIGHT.replace("*z.add(i) = 0.0;", ""), Some(WrongAnswer)),
        (format!("{RIGHT} *y.add(n / 2) += 0.01"), Some(WrongAnswer)),
        (format!("{RIGHT} *z.add(n) = 0.0"), Some(WrongAnswer)),
        (format!("{RIGHT} return false"), Some(WrongAnswer)),
        // Made-up inputs are neither zeros nor denormals, which run at other speeds than real data.
        (format!("assert!((0..n).all(|i| (0.0625..2.0).contains(&(*x.add(i)).abs()))); {RIGHT}"), None),
        // Timing starts each call from the same inputs, which are below 2.
        (format!("assert!((*y).abs() < 2.0); {RIGHT}"), None),
    ];
    let (bodies, classes): (Vec<_>, Vec<_>) = expected.into_iter().unzip();
    assert_eq!(measure("case(n = 1024), cold", AXPY, &bodies, Purpose::Trial), classes);
}

#[test]
fn a_finalist_that_is_right_only_on_its_case_fails() {
    let bodies = [
        RIGHT.to_owned(),
        RIGHT.replace("0..n", "0..n / 8 * 8"),
        format!("x.add(n.next_multiple_of(8) - 1).read_volatile(); {RIGHT}"),
    ];
    assert_eq!(measure("case(n = 1024)", AXPY, &bodies, Purpose::Trial), [None; 3]);
    let stray_read = cfg!(unix).then_some(FailureClass::Crash);
    assert_eq!(
        measure("case(n = 1024)", AXPY, &bodies, Purpose::Final),
        [None, Some(FailureClass::WrongAnswer), stray_read]
    );
}

#[test]
fn a_body_that_may_not_end_is_checked_on_other_sizes_with_the_values_of_its_case() {
    let function = "fn halve(n: usize, x: &[f32], y: &mut [f32], _z: &[f32]) {
        for i in 0..n { let mut v = x[i]; y[i] = 0.0; while v != 1.0 { v *= 0.5; y[i] += 1.0; } }
    }";
    let right = "for i in 0..n { *y.add(i) = (*x.add(i)).log2(); }";
    let bodies = [right.to_owned(), right.replace("0..n", "0..n / 8 * 8")];
    let case = "case(n = 1024, x = vec![8.0; 1024]), exact";
    assert_eq!(measure(case, function, &bodies, Purpose::Final), [None, Some(FailureClass::WrongAnswer)]);
}

#[test]
fn a_reordered_sum_passes_unless_exact_and_a_lost_term_never() {
    let function = "fn sum(n: usize, x: &[f32], _y: &[f32], _z: &[f32]) -> f32 { let mut s = 0.0; for i in 0..n { s += x[i] / 3.0; } s }";
    let sum = |range: &str| {
        format!("let mut s = 0f32; for i in {range} {{ s += *x.add(i) / 3.0 }} *(*all.add(4)).start.cast() = s")
    };
    let (bodies, wrong) = ([sum("0..n"), sum("(0..n).rev()"), sum("1..n")], Some(FailureClass::WrongAnswer));
    assert_eq!(measure("case(n = 4000)", function, &bodies, Purpose::Final), [None, None, wrong]);
    assert_eq!(measure("case(n = 4000), exact", function, &bodies, Purpose::Final), [None, wrong, wrong]);
    assert_eq!(measure("case(n = 4000), tolerance = 0.9", function, &bodies, Purpose::Trial), [None; 3]);
}

/// Flushing a line needs its page, so a flush brings back a page that the call before gave up.
#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn the_slices_of_a_cold_kernel_are_flushed_before_each_check_and_each_timed_call() {
    let function =
        "fn copy(n: usize, x: &[f32], y: &mut [f32], z: &[f32]) { for i in 0..n { y[i] = x[i] + 0.0 * z[i]; } }";
    let body = r#"extern "C" {
            fn mincore(page: usize, bytes: usize, is_present: &mut u8) -> i32;
            fn madvise(page: usize, bytes: usize, advice: i32) -> i32;
        }
        const DONT_NEED: i32 = 4;
        let (page, mut is_present) = ((z as usize).next_multiple_of(4096), 0);
        assert!(mincore(page, 4096, &mut is_present) == 0 && is_present & 1 == 1);
        madvise(page, 4096, DONT_NEED);
        y.copy_from(x, n)"#;
    // The second one's check comes straight after the first one's.
    let bodies = [body; 2].map(String::from);
    assert_eq!(measure("case(n = 4096), cold", function, &bodies, Purpose::Trial), [None; 2]);
    assert_eq!(measure("case(n = 4096)", function, &bodies, Purpose::Trial), [Some(FailureClass::Crash); 2]);
}

#[test]
fn in_a_tie_break_calls_go_through_copies_of_the_largest_input_alone() {
    let function = "fn scale(n: usize, x: &[f32], y: &mut [f32], z: &[f32]) { for i in 0..n { y[i] = x[i] * z[0]; } }";
    let body = |has_moved: &str| {
        format!(
            "static mut LAST: [*mut f32; 3] = [std::ptr::null_mut(); 3];
            let [last_x, last_y, last_z] = LAST;
            assert!(last_x.is_null() || (x != last_x, y, z) == ({has_moved}, last_y, last_z));
            assert!(last_x.is_null() || (x as usize % 4096, *x.add(n - 1)) == (last_x as usize % 4096, *last_x.add(n - 1)));
            LAST = [x, y, z];
            for i in 0..n {{ *y.add(i) = *x.add(i) * *z }}"
        )
    };
    let classes = measure("case(n = 65536)", function, &["true", "false"].map(body), Purpose::TieBreak);
    assert_eq!(classes, [None, Some(FailureClass::Crash)]);
}
