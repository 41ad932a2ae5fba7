//! Kernels wherever a package can have them.

use std::path::PathBuf;

use autotune_tests::{BUILD_SCRIPT, Package, dependencies, manifest};

use crate::{TWO_KERNELS, kernel, scheduled};

#[test]
fn kernels_are_found_in_every_kind_of_target_and_module() {
    let package = Package::new("places", "fn main() { places::check(); }");
    package.append(
        "Cargo.toml",
        "[features]\nabsent = []\n[[bench]]\nname = \"speed\"\npath = \"other/speed.rs\"\nharness = false\n",
    );
    let aliased = kernel("aliased", 4)
        .replace("#[autotune::autotune(", "#[cfg_attr(any(unix, windows), tuned(")
        .replace("schedule)]", "schedule))]");
    let lib = format!(
        "pub mod a; #[path = \"../far/away.rs\"] pub mod b; pub mod inline {{ pub mod deep; }} {aliased} use autotune::autotune as tuned;
        #[cfg(feature = \"absent\")] mod off {{ {} }}
        pub fn check() {{ a::child::check_child(); b::check_far(); inline::deep::check_deep(); check_aliased(); }}",
        kernel("disabled", 5)
    );
    package.write("src/lib.rs", &lib);
    package.write("src/a.rs", "pub mod child;");
    package.write("src/a/child/mod.rs", &kernel("child", 1));
    package.write("far/away.rs", &kernel("far", 2));
    package.write("src/inline/deep.rs", &kernel("deep", 3));
    package.write("examples/demo/main.rs", &format!("fn main() {{ {} check_nested(); }}", kernel("nested", 6)));
    package.write("other/speed.rs", &(kernel("bench", 7) + "fn main() { check_bench(); }"));
    package.succeeds("run --release");
    package.succeeds("run --release --example demo");
    package.succeeds("bench --bench speed");

    package.write("tests/late.rs", &(kernel("late", 8) + "#[test] fn it_is_tuned() { check_late(); }"));
    assert!(package.succeeds("test --release --test late").stdout.contains("1 passed"));
    let mut tuned = package.tuned();
    tuned.sort();
    assert_eq!(tuned, ["a::child::child", "aliased", "b::far", "bench", "inline::deep::deep", "late", "main::nested"]);
}

#[test]
fn members_and_path_dependencies_tune_but_fetched_packages_only_bake() {
    let package = Package::new(
        "app",
        "fn main() { member::check_own(); fetched::check_theirs(); assert_eq!(fetched::halved(2, &[4, 6]), 5); }",
    );
    package.append("Cargo.toml", "member = { path = \"member\" }\nfetched = { path = \"vendor/fetched\" }\n[workspace]\nexclude = [\"vendor\"]\n");
    for (folder, name, source) in
        [("member", "member", kernel("own", 1)), ("vendor/fetched", "fetched", kernel("theirs", 2))]
    {
        package.write(&format!("{folder}/Cargo.toml"), &manifest(name, &dependencies("")).replace("2024", "2021"));
        package.write(&format!("{folder}/build.rs"), BUILD_SCRIPT);
        package.write(&format!("{folder}/src/lib.rs"), &source);
    }
    // What the analysis cannot see there runs as written, and is no error of the user's build.
    let halved = "#[autotune::autotune(case(n = 9))]
        pub fn halved(n: usize, x: &[u32]) -> u32 { (0..n).map(|i| hidden::half(x[i])).sum() }
        mod hidden;";
    package.append("vendor/fetched/src/lib.rs", halved);
    package.write("vendor/fetched/src/hidden.rs", "pub fn half(x: u32) -> u32 { x.checked_div(2).unwrap() }");
    package.write("vendor/fetched/.cargo-ok", "");
    package.succeeds("run --release");
    assert_eq!(package.tuned(), ["own"]);
    // Members share one runtime for their trials.
    let runtimes = |folder: PathBuf| {
        let names = folder.read_dir().into_iter().flatten().map(|entry| entry.unwrap().file_name());
        names.filter(|name| name.to_string_lossy().starts_with("libtune_runtime")).count()
    };
    let scripts = package.target_folder().join("release/build").read_dir().unwrap().map(|entry| entry.unwrap());
    let own = scripts.filter(|script| script.file_name().to_string_lossy().starts_with("member-"));
    assert_eq!(own.map(|script| runtimes(script.path().join("out"))).max(), Some(0));
    assert!(runtimes(package.target_folder().join("autotune-runtime")) > 0);
}

#[test]
fn a_renamed_dependency_works_and_the_rest_of_the_script_runs_once() {
    let package = Package::new("renamed", &TWO_KERNELS.replace("use autotune::", "use fast_loops::"));
    package.edit("Cargo.toml", "\nautotune = {", "\nfast-loops = { package = \"autotune\",");
    let count = r#"let runs = std::fs::read_to_string("runs").unwrap_or_default(); std::fs::write("runs", runs + "x").unwrap();"#;
    package.edit("build.rs", "tune_build", &format!("{count} tune_build"));
    assert_eq!(scheduled(&package.succeeds("run --release").stdout), [true, true]);
    assert_eq!((package.read("runs").as_str(), package.tuned().len()), ("x", 2));
}

#[test]
fn without_a_build_script_the_body_runs_as_written() {
    let package = Package::new("scriptless", TWO_KERNELS);
    std::fs::remove_file(package.path("build.rs")).unwrap();
    assert_eq!(scheduled(&package.succeeds("run --release").stdout), [false, false]);
}

#[test]
fn a_kernel_made_by_a_macro_gets_a_warning_or_under_frozen_an_error() {
    let made = kernel("hidden", 1);
    let package =
        Package::new("hidden", &format!("macro_rules! make {{ () => {{ {made} }} }} make!(); fn main() {{}}"));
    assert!(package.succeeds("build --release").stderr.contains("did not find `hidden`"));
    package.fails("AUTOTUNE=frozen build --release", &["did not find `hidden`"]);
}

/// As a Python extension does, it exports a function that calls into its host.
#[test]
#[cfg(target_os = "linux")]
fn a_plug_in_is_tuned_without_its_host() {
    let plug_in = "unsafe extern \"C\" { static HOST_DATA: u8; fn host_function(data: &u8); }
        #[unsafe(no_mangle)] unsafe extern \"C\" fn start() { main(); hosted(1); }
        #[autotune::autotune(knobs(A = [1, 2]), case(n = 1))] fn hosted(n: usize) -> usize { unsafe { host_function(&HOST_DATA) }; n }";
    let package = Package::new("plug-in", "");
    std::fs::remove_file(package.path("src/main.rs")).unwrap();
    package.write("src/lib.rs", &(autotune_tests::BOTH_KINDS.to_owned() + plug_in));
    package.append("Cargo.toml", "[lib]\ncrate-type = [\"cdylib\"]\n");
    package.exits(0, "build --release", &["`hosted`", "if it calls its host"]);
    assert_eq!(package.tuned(), ["sum", "wait"]);
}
