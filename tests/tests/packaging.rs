//! What `cargo publish` would upload. `scripts/try-release` installs and uses it.

use std::process::Command;

use autotune_tests::{expect_exit, repository};
use serde_json::Value;

#[test]
fn every_published_crate_packages_with_its_metadata_and_licences() {
    let folder = tempfile::tempdir().unwrap();
    let cargo = |line: &str| {
        let mut command = Command::new(env!("CARGO"));
        command.args(line.split(' ')).arg("--offline").current_dir(repository()).env("CARGO_TARGET_DIR", folder.path());
        expect_exit(0, &mut command, &[]).stdout
    };
    let metadata: Value = serde_json::from_str(&cargo("metadata --no-deps --format-version=1")).unwrap();
    let published: Vec<_> =
        metadata["packages"].as_array().unwrap().iter().filter(|it| it["publish"].is_null()).collect();
    let name = |package: &Value| package["name"].as_str().unwrap().to_owned();
    assert!(published.iter().any(|package| name(package) == "cargo-tune"));
    let chosen: String = published.iter().map(|package| format!(" --package={}", name(package))).collect();
    cargo(&format!("package --no-verify --allow-dirty{chosen}"));

    for package in published {
        for field in ["description", "license", "rust_version", "readme", "keywords", "categories"] {
            assert!(package[field].is_string() || package[field][0].is_string(), "{} has no {field}", name(package));
        }
        let release = format!("{}-{}", name(package), package["version"].as_str().unwrap());
        let unpacked = |file: &str| {
            let archive = folder.path().join(format!("package/{release}.crate"));
            expect_exit(0, Command::new("tar").arg("xOf").arg(archive).arg(format!("{release}/{file}")), &[]).stdout
        };
        for licence in ["LICENSE-MIT", "LICENSE-APACHE"] {
            assert_eq!(unpacked(licence), std::fs::read_to_string(repository().join(licence)).unwrap());
        }
        assert!(unpacked("README.md").starts_with("# "));
    }
}
