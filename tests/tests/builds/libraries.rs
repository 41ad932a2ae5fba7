//! Generated code is compiled once, into libraries that later builds link.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use autotune_tests::{Package, manifest};

const LIBRARY: &str = r#"
static GAINS: [f32; 2] = [2.0, 5.0];
#[inline(never)]
fn gain(x: f32) -> f32 { x * GAINS[0] }

#[inline]
#[autotune::autotune(case(n = 2000), schedule = sum_schedule)]
pub fn sum(n: usize, x: &[f32]) -> f32 { let mut s = 0.0; for i in 0..n { s += gain(x[i]); } s }

#[autotune::autotune(case(x = vec![1.0; 2000]))]
pub fn shift(x: &mut [f32]) { eprintln!("{}", x.len()); for v in x.iter_mut() { *v += 1.0; } }
"#;

fn main_of(library: &str) -> String {
    format!(
        "use {library}::*;
        fn main() {{ let mut x = [0.0; 99]; shift(&mut x); print!(\"{{}} {{}}\", sum(99, &x), sum_schedule(99, &x)); }}"
    )
}

/// The folder of the package's libraries, and that of what the engine keeps for its library crate.
fn folders(package: &Package) -> [PathBuf; 2] {
    let printed = package.succeeds("build --release --lib --message-format json").stdout;
    let messages = Vec::from_iter(printed.lines().flat_map(serde_json::from_str::<serde_json::Value>));
    let out = messages.iter().rev().find_map(|message| message["out_dir"].as_str()).unwrap();
    let files = messages.iter().rev().find_map(|message| message["filenames"].as_array()).unwrap();
    let (folder, hash) = files.last().unwrap().as_str().unwrap().trim_end_matches(".rmeta").rsplit_once('-').unwrap();
    [Path::new(out).join("autotune-libraries"), Path::new(folder).with_file_name(format!("autotune-{hash}"))]
}

/// What changes when a file is written again. A library is replaced whole, and using one changes its time.
fn stamps(folder: &Path) -> BTreeMap<PathBuf, String> {
    let stamp = |file: &Path| match fs::metadata(file).unwrap() {
        metadata if file.extension().unwrap() == "a" => metadata.ino().to_string(),
        metadata => format!("{:?}", metadata.modified().unwrap()),
    };
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).map(|file| (file.clone(), stamp(&file))).collect()
}

#[test]
fn an_edit_elsewhere_lifts_and_compiles_no_kernel_and_an_edit_to_what_one_reaches_does() {
    let package = Package::new("linked", &main_of("linked"));
    package.write("src/lib.rs", LIBRARY);
    package.set("AUTOTUNE", "cached");
    let run = |expected: &str| {
        let printed = package.succeeds("run --release");
        assert!(printed.stdout.starts_with(expected) && printed.stdout.contains("vectors"), "{}", printed.stdout);
        assert!(!printed.stderr.contains("warning"), "{}", printed.stderr);
    };
    run("198 ");
    let [libraries, kept] = folders(&package);
    let before = [stamps(&libraries), stamps(&kept)];
    assert!(before[0].len() >= 3 && before[1].len() >= 2, "{before:?}");

    package.edit("src/lib.rs", "static GAINS", "// More.\npub fn other(x: &[u8]) -> u8 { x[3] }\nstatic GAINS");
    run("198 ");
    assert_eq!([stamps(&libraries), stamps(&kept)], before);

    package.edit("src/lib.rs", "[2.0, 5.0]", "[3.0, 5.0]");
    run("297 ");
    fs::remove_dir_all(&libraries).unwrap();
    package.append("src/lib.rs", "\n");
    run("297 ");
}

#[test]
fn libraries_link_into_each_type_of_crate_and_thin_lto_does_without_them() {
    let package = Package::new("shapes", &main_of("shapes"));
    let namesakes = "macro_rules! twins { ($($name:ident)*) => { $(pub mod $name {
        #[autotune::autotune(case(n = 2000))]
        pub fn clear(n: usize, x: &mut [f32]) { for i in 0..n { x[i] *= 0.5; } } })* } }
        twins!(one two);";
    package.write("src/lib.rs", &format!("{LIBRARY}{namesakes}"));
    package.append("Cargo.toml", "[lib]\ncrate-type = ['rlib', 'cdylib', 'staticlib']\n");
    package.set("AUTOTUNE", "cached");
    assert!(package.succeeds("run --release").stdout.starts_with("198 "));

    // Here `sum` is inlined into a program that reaches its code through the shared library.
    package.edit("Cargo.toml", "['rlib', 'cdylib', 'staticlib']", "['dylib']");
    package.write("user/Cargo.toml", &manifest("shapes-user", "[workspace]\n[dependencies]\nshapes = { path = '..' }"));
    package.write("user/Cargo.lock", &package.read("Cargo.lock"));
    package.write("user/src/main.rs", &main_of("shapes"));
    let printed = package.succeeds("run --release --manifest-path user/Cargo.toml").stdout;
    assert!(printed.starts_with("198 ") && printed.contains("vectors"), "{printed}");

    package.edit("Cargo.toml", "['dylib']", "['rlib']");
    let printed = package.succeeds("CARGO_PROFILE_RELEASE_LTO=thin run --release").stdout;
    assert!(printed.starts_with("198 ") && printed.contains("vectors"), "{printed}");
}
