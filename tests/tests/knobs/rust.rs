//! What a knob kernel's body and signature may be.

use autotune_tests::{BUILD_SCRIPT, Package, dependencies, manifest};

use crate::WHOLE;

#[test]
fn kernels_of_every_shape_get_their_winners_and_run_their_defaults_in_dev() {
    let package = Package::new("knob-shapes", include_str!("../../programs/knobs/shapes.rs"));
    let tuned = package.succeeds(&format!("{WHOLE} run --release"));
    assert!(!tuned.stderr.contains("warning"), "{}", tuned.stderr);
    let (on, off) = ("FAST = true", "FAST = false");
    let first = "WAY = Way::Quick, Sum = u32, SCALE = 1.5, STEP = 4";
    let tiles = ["TILE = 8", "TILE = 4", "TILE = 1"];
    let expected = [&[first, on, on, on, off, off, on, off][..], &tiles, &[on, "SMALL = true", "SMALL = false"]];
    assert_eq!(tuned.stdout.lines().collect::<Vec<_>>(), expected.concat());

    let winners = package.logged("winners");
    let winner = |name: &str| winners.iter().find(|winner| winner["kernel"] == name).expect(name);
    assert_eq!(winner("Unclonable::weigh")["config"]["FAST"], true);
    assert_eq!(winner("take_first")["config"]["FAST"], true);
    assert_eq!(winner("double")["sizes"]["n"], 100);

    package.commit(&winners);
    assert_eq!(package.succeeds("AUTOTUNE=frozen run --release").stdout, tuned.stdout);
    let plain = package.succeeds("run").stdout;
    assert!(!plain.contains("true") && plain.contains("TILE = 4\nTILE = 4\nTILE = 1"), "{plain}");
}

#[test]
fn a_library_outside_the_workspace_is_tuned_with_its_features_and_dependencies() {
    let main = "fn main() { assert_eq!(shelf::count(9), 9); println!(\"{}\", shelf::schedule(9)); }";
    let package = Package::new("knob-app", main);
    let library = "shelf = { path = \"shelf\", features = [\"quick\"] }\n[profile.release]\nlto = \"thin\"\n";
    package.write("Cargo.toml", &manifest("knob-app", &format!("[dependencies]\n{library}")));
    package.write("build.rs", "fn main() {}");
    let rest = format!("[features]\nquick = []\n{}itoa = \"1\"\n", dependencies(""));
    package.write("shelf/Cargo.toml", &manifest("shelf", &rest));
    package.write("shelf/build.rs", BUILD_SCRIPT);
    package.write(
        "shelf/src/lib.rs",
        r#"#[autotune::autotune(knobs(PICK = [0, 1, 2]), case(n = 5), schedule = schedule)]
        pub fn count(n: usize) -> usize {
            if PICK != 1 + usize::from(cfg!(feature = "quick")) { std::thread::sleep(std::time::Duration::from_millis(3)) }
            itoa::Buffer::new().format(inner(n)).parse().unwrap()
        }
        #[autotune::autotune(knobs(), case(n = 5))]
        fn inner(n: usize) -> usize { n }"#,
    );
    let printed = package.succeeds(&format!("{WHOLE} run --release"));
    assert!(printed.stdout.contains("PICK = 2"), "{}{}", printed.stdout, printed.stderr);
    assert!(!package.path("shelf/Cargo.lock").exists());
    // The second Cargo has used the first one's engine.
    let nested = package.target_folder().join("autotune-build");
    assert!(nested.exists() && !nested.join("autotune-engine").exists());
}

#[test]
fn kernels_with_the_same_tokens_keep_their_own_winners() {
    let module = |name: &str, best: usize| {
        format!(
            "mod {name} {{
                const BEST: usize = {best};
                #[autotune::autotune(knobs(PICK = 0..3), case(n = 5), schedule = schedule)]
                pub fn same(n: usize) -> usize {{
                    if PICK != BEST {{ std::thread::sleep(std::time::Duration::from_millis(3)) }}
                    n
                }}
            }}\n"
        )
    };
    let main = "fn main() { print!(\"{} {}\", a::schedule(a::same(1)), b::schedule(b::same(1))); }";
    let package = Package::new("knob-twins", &(module("a", 1) + &module("b", 2) + main));
    let printed = package.succeeds(&format!("{WHOLE} run --release")).stdout;
    assert!(printed.contains("PICK = 1 ") && printed.ends_with("PICK = 2"), "{printed}");
}
