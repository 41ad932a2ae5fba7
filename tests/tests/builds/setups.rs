//! The ways in which people set Cargo up, and builds that share a machine.

use std::fs::File;
use std::process::{Command, Stdio};

use autotune_tests::{BOTH_KINDS, Package, assert_both_tuned, eventually, expect_exit};
use serde_json::json;

#[cfg(unix)]
#[test]
fn a_custom_profile_with_lto_and_abort_tunes_windows_text_in_a_separate_build_folder() {
    let package = Package::new("profiled", BOTH_KINDS);
    package.edit("Cargo.toml", "2024", "2021");
    package.append("Cargo.toml", "[profile.dist]\ninherits = 'release'\nlto = 'fat'\npanic = 'abort'\nstrip = true\n");
    package.append("Cargo.toml", "[package.metadata.autotune]\ntrials = 4\nbudget = '2 min'\n");
    package.write(".cargo/config.toml", &format!("build.build-dir = {}\n", json!(package.target_folder())));
    for file in ["Cargo.toml", "build.rs", "src/main.rs", ".cargo/config.toml"] {
        package.write(file, &format!("\u{feff}{}", package.read(file).replace('\n', "\r\n")));
    }
    // Build scripts and macros are the same in every profile, so this spares compiling them again.
    std::fs::create_dir_all(package.target_folder().join("release")).unwrap();
    let _ = std::os::unix::fs::symlink("release", package.target_folder().join("dist"));

    let printed = package.succeeds("AUTOTUNE_TRIALS= AUTOTUNE_BUDGET= CARGO_TARGET_DIR=final run --profile dist");
    assert_both_tuned(&printed);
    assert_eq!(package.logged("winners")[0]["effort"]["budget_seconds"], 120.0);
    assert!(package.path("final/dist/profiled").exists() && !package.path("final/autotune-build").exists());
}

/// A server with a cache and a port of its own, which ends with the test.
struct Sccache<'a>(&'a Package, u16);

impl Sccache<'_> {
    fn ask(&self, arguments: &[&str]) -> String {
        let mut command = Command::new("sccache");
        command
            .args(arguments)
            .env("SCCACHE_DIR", self.0.path("sccache"))
            .env("SCCACHE_SERVER_PORT", self.1.to_string());
        expect_exit(0, &mut command, &[]).stdout
    }

    fn hits(&self) -> u64 {
        let report: serde_json::Value =
            serde_json::from_str(&self.ask(&["--show-stats", "--stats-format=json"])).unwrap();
        report["stats"]["cache_hits"]["counts"]["Rust"].as_u64().unwrap_or(0)
    }
}

impl Drop for Sccache<'_> {
    fn drop(&mut self) {
        self.ask(&["--stop-server"]);
    }
}

#[test]
fn sccache_serves_a_crate_only_with_the_winners_that_it_was_built_for() {
    // It caches libraries, and not programs.
    let package = Package::new("cached", "fn main() { cached::main() }");
    package.write("src/lib.rs", BOTH_KINDS);
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let sccache = Sccache(&package, port);
    sccache.ask(&["--start-server"]);
    let run = || {
        package.succeeds(&format!("RUSTC_WRAPPER=sccache SCCACHE_SERVER_PORT={port} AUTOTUNE_TRIALS=4 run --release"))
    };
    let first = run();
    assert_both_tuned(&first);

    let (mut winners, hits) = (package.logged("winners"), sccache.hits());
    winners.iter_mut().for_each(|winner| winner["config"] = json!({}));
    package.commit(&winners);
    assert!(run().stdout.lines().all(|line| !line.contains("vectors") && !line.contains("true")));
    assert_eq!(sccache.hits(), hits);
    package.commit(&package.logged("winners"));
    assert_eq!((run().stdout, sccache.hits()), (first.stdout, hits + 1));
}

#[test]
fn builds_at_once_in_one_target_folder_all_get_an_engine_and_winners() {
    let package = Package::new("together", BOTH_KINDS);
    package.build_own_engine();
    // Cargo runs those of one profile in turn, and the others side by side.
    let lines = ["run --release", "run --release", "AUTOTUNE=tune run"];
    let commands = lines.map(|line| package.command(&format!("AUTOTUNE_TRIALS=4 {line}")));
    std::thread::scope(|scope| {
        for mut command in commands {
            scope.spawn(move || assert_both_tuned(&expect_exit(0, &mut command, &[])));
        }
    });
    assert!(package.logged("trials").iter().all(|trial| trial["seconds"].is_number()));
}

#[cfg(unix)]
#[test]
fn nothing_is_measured_while_another_process_measures() {
    let package = Package::new("queued", &crate::kernel("sum", 2).replace("check_sum", "main"));
    let [measuring, waiting] =
        ["measuring", "waiting"].map(|it| File::create(package.path(&format!("autotune-{it}.lock"))).unwrap());
    measuring.lock().unwrap();
    let mut build =
        package.command("run --release").env("TMPDIR", package.path("")).stderr(Stdio::null()).spawn().unwrap();
    eventually("queued for the lock", &|| waiting.try_lock().map(|()| waiting.unlock()).is_err());
    assert!(package.logged("").is_empty());
    measuring.unlock().unwrap();
    assert!(build.wait().unwrap().success());
    assert_eq!(package.tuned(), ["sum"]);
}

#[test]
fn the_rest_of_a_build_script_keeps_its_own_watches() {
    let package = Package::new("watchful", &(crate::kernel("sum", 2) + "fn main() { print!(env!(\"WORD\")); }"));
    let own = r#"println!("cargo::rerun-if-changed=word");
        println!("cargo::rustc-env=WORD={}", std::fs::read_to_string("word").unwrap()); tune_build"#;
    package.edit("build.rs", "tune_build", own);
    for word in ["first", "second"] {
        package.write("word", word);
        assert_eq!(package.succeeds("AUTOTUNE=cached run --release").stdout, word);
    }
}

#[test]
fn a_package_may_promise_an_old_rust_and_take_many_globs() {
    let module = |at: usize| {
        let globs = (0..12).filter(|&other| other != at).map(|other| format!("pub use crate::m{other}::*; "));
        let globs = String::from_iter(globs) + &format!("pub use self::Own{at}::*; use Own{}::*;", (at + 1) % 12);
        format!("pub mod m{at} {{ pub use std::{{cmp::*, ops::*}}; {globs} pub enum Own{at} {{ V{at} }} }}\n")
    };
    let modules = String::from_iter((0..12).map(module));
    // It calls no macro, since rustc would take minutes to look for one through these globs.
    let main = format!(
        "#![allow(unused)]\n{modules}use m0::*;
        #[::autotune::autotune(case(n = 2000))]
        fn sum(n: usize, x: &[f32]) -> f32 {{ min(1, 2); let mut s = 0.0; for i in 0..n {{ s += x[i]; }} s }}\n"
    );
    let package = Package::new("elderly", &(main + "fn main() {}"));
    package.edit("Cargo.toml", "edition = \"2024\"", "edition = \"2018\"\nrust-version = \"1.60\"");
    package.edit("Cargo.lock", "version = 4\n", "version = 3\n");
    package.succeeds("build --release");
    assert_eq!(package.tuned(), ["sum"]);
    package.fails("AUTOTUNE=frozen build --release", &["run `cargo tune sum`"]);
}
