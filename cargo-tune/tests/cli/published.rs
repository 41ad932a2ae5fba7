//! A library that is tuned, packaged, and then used from a vendored copy that cannot be written.

use std::process::Command;

use autotune_tests::mounts::{Mount, privately};
use autotune_tests::{BOTH_KINDS, BUILD_SCRIPT, Package, expect_exit, manifest, repository};
use serde_json::json;

use crate::{invented_winners, unrolled, with};

/// `shelf` stands for a registry, and this checkout for the release of autotune that a registry would hold.
fn configuration(package: &Package) -> String {
    let (index, patch) =
        (json!(format!("file://{}", package.path("index").display())), |it| json!(repository().join(it)));
    format!(
        "registries.shelf.index = {index}\n\
         source.shelf = {{ registry = {index}, replace-with = 'vendored' }}\nsource.vendored.directory = 'vendor'\n\
         [patch.crates-io]\nautotune.path = {}\ntune-build.path = {}\n",
        patch("autotune"),
        patch("tune-build")
    )
}

/// Packages the member `name`, and unpacks it as `cargo vendor` would.
fn vendor(package: &Package, name: &str) {
    package.succeeds(&format!("package -p {name} --no-verify --allow-dirty"));
    package.write(&format!("vendor/{name}-0.1.0/.cargo-checksum.json"), r#"{"files": {}, "package": "0"}"#);
    let archive = package.target_folder().join(format!("package/{name}-0.1.0.crate"));
    expect_exit(0, Command::new("tar").arg("xf").arg(archive).current_dir(package.path("vendor")), &[]);
}

#[test]
fn users_of_a_published_library_get_its_winners_without_measuring() {
    privately("published::users_of_a_published_library_get_its_winners_without_measuring", || {
        let package = Package::new("cli-user", "fn main() { scripted::main(); baked::main(); }");
        package.write(".cargo/config.toml", &configuration(&package));
        package.write("Cargo.toml", "[workspace]\nresolver = '3'\nmembers = ['scripted', 'baked']\n");
        for (name, rest) in [("scripted", "[build-dependencies]\ntune-build = '0'\n"), ("baked", "")] {
            package.write(
                &format!("{name}/Cargo.toml"),
                &manifest(name, &format!("[dependencies]\nautotune = '0'\n{rest}")),
            );
            package.write(&format!("{name}/src/lib.rs"), BOTH_KINDS);
        }
        package.write("scripted/build.rs", BUILD_SCRIPT);
        // Neither a search nor the machine model would choose these.
        let winners = invented_winners(&package, "-p scripted");
        let quick = json!({ "config": { "isa": "portable", "QUICK": true } });
        package.commit(&[with(&winners[0], json!({ "config": unrolled(2) })), with(&winners[1], quick)]);
        ["scripted", "baked"]
            .iter()
            .for_each(|name| package.write(&format!("{name}/autotune.json"), &package.read("autotune.json")));
        package.succeeds("tune bake -p baked");
        ["scripted", "baked"].iter().for_each(|name| vendor(&package, name));

        let from_shelf = "{ version = '0.1', registry = 'shelf' }";
        package.write(
            "Cargo.toml",
            &manifest("cli-user", &format!("[dependencies]\nscripted = {from_shelf}\nbaked = {from_shelf}\n")),
        );
        package.write("build.rs", "fn main() {}");
        let _vendored = Mount::read_only(&package.path("vendor"));
        assert!(std::fs::write(package.path("vendor/file"), "").is_err());
        let winners = "portable: 8 i tiles with vectors along i\nportable: QUICK = true\n";
        for mode in ["auto", "frozen"] {
            assert_eq!(package.succeeds(&format!("AUTOTUNE={mode} run --release")).stdout, winners.repeat(2));
            assert!(!package.succeeds(&format!("AUTOTUNE={mode} build --release")).stderr.contains("Compiling"));
        }
        assert!(package.logged("").is_empty());
    });
}
