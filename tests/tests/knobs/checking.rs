//! Variants and defaults that go wrong.

use autotune_tests::Package;

use crate::WHOLE;

#[test]
fn a_variant_that_misbehaves_costs_one_trial_and_never_wins() {
    let package = Package::new("knob-faults", include_str!("../../programs/knobs/misbehaving.rs"));
    // The grid reaches each fault once, at the highest level, within these trials.
    let limits = "AUTOTUNE_STRATEGY=grid AUTOTUNE_TRIALS=13 AUTOTUNE_RUN_TIMEOUT=1s";
    let printed = package.succeeds(&format!("{WHOLE} {limits} run --release"));
    assert!(printed.stdout.ends_with("FAULT = 12\n"), "{}{}", printed.stdout, printed.stderr);

    let trials = package.logged("trials");
    let failure = |fault: usize| {
        let mut failed = trials.iter().filter(|it| it["config"]["FAULT"] == fault && it["failure"].is_string());
        failed.next().map_or("none", |trial| trial["failure"].as_str().unwrap())
    };
    let (wrong, crash) = ("wrong-answer", "crash");
    let expected =
        ["none", "build-error", wrong, wrong, crash, crash, crash, wrong, crash, "run-timeout", wrong, wrong, "none"];
    assert_eq!((0..=12).map(failure).collect::<Vec<_>>(), expected);
}

#[test]
fn a_kernel_that_cannot_be_checked_is_refused_with_the_reason() {
    let package = Package::new("knob-refusals", "");
    let refused = |attribute: &str, function: &str, phrases: &[&str]| {
        let types = "struct Lone(u8); #[derive(Clone)] struct Vague(u8);";
        let kernel = format!("#[autotune::autotune(knobs(A = [2, 4]), {attribute})] fn f{function}");
        package.write("src/main.rs", &format!("{types}\n{kernel}\nfn main() {{}}"));
        package.fails("build --release", phrases);
    };
    let panics = "(n: u8) -> u8 { println!(\"got {n}\"); panic!(\"too odd\") }";
    refused("case(n = 3)", panics, &["src/main.rs:2", "default configuration fails", "got 3", "too odd"]);
    refused("case(state = Lone(1))", "(state: &mut Lone) {}", &["`state` cannot be cloned", "implement `Clone`"]);
    refused(
        "case(state = Vague(1))",
        "(state: &mut Vague) {}",
        &["`state` cannot be compared", "`PartialEq`", "check ="],
    );
    refused("case()", "() -> std::time::Instant { std::time::Instant::now() }", &["disagrees with itself"]);
    refused("require(n % A == 0), case(n = 3)", "(n: usize) -> usize { n }", &["meets `require(n%A==0)`"]);
    refused("require(A > 4)", "(n: usize) -> usize { n }", &["no configuration meets `require(A>4)`"]);
}
