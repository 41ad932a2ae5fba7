//! Setting a package up.

use autotune_tests::{Package, manifest};

use crate::{program, states};

#[test]
fn init_adds_what_is_missing_and_keeps_the_rest_byte_for_byte() {
    let package = Package::new("cli-init", &program(&["a"]));
    let old = manifest("cli-init", "build = 'make.rs'   # Ours.\n\n[dependencies] # None yet.\n").replace('\n', "\r\n");
    package.write("Cargo.toml", &format!("\u{feff}{old}"));
    package.write("make.rs", "fn main() {\r\n\tprintln!(\"cargo::warning=still here\");\r\n}\r\n");
    std::fs::remove_file(package.path("build.rs")).unwrap();

    package.exits(0, "tune init", &["Updating make.rs", "rerun-if-changed"]);
    let files = || ["Cargo.toml", "make.rs", "autotune.json"].map(|file| package.read(file));
    let [manifest, script, database] = files();
    assert!(manifest.starts_with(&format!("\u{feff}{old}autotune = ")) && !manifest.replace("\r\n", "").contains('\n'));
    assert_eq!(script, "fn main() {\r\n\tprintln!(\"cargo::warning=still here\");\r\n\ttune_build::tune();\r\n}\r\n");
    assert!(database.contains("\"a\": [") && !package.path("build.rs").exists());
    package.succeeds("tune init");
    assert_eq!(files(), [manifest, script, database]);

    package.exits(0, "build --release", &["still here"]);
    assert_eq!(states(&package, ""), ["current"]);
}

#[test]
fn init_in_a_workspace_needs_a_choice_and_a_refusal_changes_nothing() {
    let package = Package::new("cli-init-workspace", "");
    package.write("Cargo.toml", "[workspace]\nresolver = \"3\"\nmembers = [\"one\", \"two\"]\n");
    for name in ["one", "two"] {
        package.write(&format!("{name}/Cargo.toml"), &manifest(name, ""));
        package.write(&format!("{name}/src/lib.rs"), "");
    }
    package.write("two/build.rs", "include!(\"main.rs\");");
    package.exits(2, "tune init", &["choose packages with `-p`"]);
    package.exits(2, "tune init -p two", &["build.rs: it has no `fn main`"]);
    assert_eq!(package.read("two/Cargo.toml"), manifest("two", ""));
    package.succeeds("tune init -p one");
    assert_eq!(package.read("one/build.rs"), "fn main() {\n    tune_build::tune();\n}\n");
}
