//! End to end: real packages, tuned on workers by `cargo tune` and by a build.

use std::collections::BTreeSet;
use std::process::Command;

use autotune_tests::{AARCH64, AARCH64_LINKER, AARCH64_RUNNER, Package, cross_rustc, eventually, repository};
use serde_json::{Value, json};

use crate::processes::{KEY, Process, Server, tune};

const TWO_KERNELS: &str = include_str!("../../../tests/programs/two_kernels.rs");

/// The target and the machine of each record.
fn machines(package: &Package, file: &str) -> Vec<(String, String)> {
    let database: Value = serde_json::from_str(&package.read(file)).unwrap();
    let records = database["kernels"].as_object().unwrap().values().flat_map(|it| it.as_array().unwrap());
    records.map(|it| ["target", "machine"].map(|name| it[name].as_str().unwrap().to_owned()).into()).collect()
}

#[test]
fn what_keeps_a_fleet_from_measuring_is_named() {
    let (mut server, package) = (Server::start(""), Package::new("fleet-errors", TWO_KERNELS));
    let (_worker, on) = (server.worker(""), format!("tune --server {} --on", server.url));
    package.exits(2, &format!("{on} bunch"), &["has the key `bunch`, only `bench`", "cargo tune worker --server"]);
    package.exits(2, &format!("{on} jobs.>"), &["\"jobs.>\" cannot be a key"]);
    package.exits(2, &format!("{on} {KEY} --inputs ../up"), &["`inputs` cannot hold ../up"]);
    package.exits(2, &format!("{on} {KEY} --inputs absent.bin"), &["cannot read", "absent.bin"]);
    std::fs::File::create(package.path("huge.bin")).unwrap().set_len(5 << 30).unwrap();
    package.exits(2, &format!("{on} {KEY} --inputs huge.bin"), &["huge.bin: its 5120 MiB are over the fleet's limit"]);
    package.exits(
        2,
        &format!("tune worker --server {} --key k --cores 1000", server.url),
        &["`--cores` cannot be \"1000\""],
    );
    package.exits(2, "NATS_SERVER=/absent tune fleet up", &["cannot find `nats-server`", "apt install nats-server"]);
    package.exits(2, &format!("tune fleet up --port {}", server.port), &["choose another `--port`"]);
    server.stop();
    package.exits(2, &format!("{on} {KEY}"), &["cannot reach a NATS server at"]);
    package.fails("AUTOTUNE=tune AUTOTUNE_ON=bench build --release", &["the `fleet` feature of `tune-build`"]);
}

#[test]
fn a_plain_build_measures_on_the_fleet_that_one_command_starts() {
    let source = r#"
        #[autotune::autotune(knobs(STEP = [1, 2, 4]), case(text = std::fs::read("data/text").unwrap()), schedule = words)]
        fn sum(text: &[u8]) -> u64 { text.chunks(STEP).flatten().map(|&byte| u64::from(byte)).sum() }
        fn main() { assert_eq!(sum(b"ab"), 195); println!("{}", words(b"ab")); }"#;
    let package = Package::new("fleet-build", source);
    let mut fleet = Process::start(&mut tune("", "fleet up --port 0"));
    let url = fleet.says("--server ").split(' ').next().unwrap().to_owned();
    fleet.says("serving `local`");
    package.write("data/text", &"some text ".repeat(50_000));
    package.edit("Cargo.toml", "tune-build\" }", "tune-build\", features = [\"fleet\"] }");
    package.append("Cargo.toml", &format!("[package.metadata.autotune]\nserver = {url:?}\non = \"local\"\n"));
    // The worker has no copy of the package.
    package.fails("run --release", &["No such file"]);
    package.append("Cargo.toml", "inputs = [\"data/text\"]\n");
    package.succeeds("run --release");
    assert_eq!(package.tuned(), ["sum"]);
    let listed = package.succeeds("tune fleet --json").stdout;
    let worker: Value = serde_json::from_str(listed.lines().next().unwrap()).unwrap();
    assert_eq!((&worker["key"], &worker["machine"]), (&json!("local"), &package.logged("winners")[0]["machine"]));
    assert!(worker["c_library"].as_str().unwrap().starts_with("glibc 2."));

    fleet.signal("TERM");
    eventually("cleaned up", &|| fleet.leftovers("autotune-fleet") + fleet.leftovers("autotune-worker") == 0);
    package.edit("src/main.rs", "[1, 2, 4]", "[1, 2]");
    package.exits(0, "run --release", &["cannot reach a NATS server", "going on without measuring"]);
}

#[test]
fn each_kernel_needs_only_the_workers_of_its_own_key() {
    let (server, package) = (Server::start(""), Package::new("fleet-keys", TWO_KERNELS));
    for (kernel, key) in [("product", KEY), ("energy", "other")] {
        package.append("Cargo.toml", &format!("[package.metadata.autotune.kernels.{kernel}]\non = {key:?}\n"));
    }
    let (first, on) = (server.worker(""), format!("--server {}", server.url));
    package.exits(2, &format!("tune {on}"), &["has the key `other`, only `bench`"]);
    package.succeeds(&format!("tune product {on}"));
    assert_eq!(package.tuned(), ["product"]);

    drop(first);
    let mut second = Process::start(&mut tune("", &format!("worker {on} --key other")));
    second.says("serving");
    package.succeeds(&format!("tune energy {on}"));
    assert_eq!(package.tuned(), ["product", "energy"]);
}

#[test]
fn a_killed_client_resumes_and_logs_each_trial_once() {
    let (server, package) = (Server::start(""), Package::new("fleet-resume", TWO_KERNELS));
    let _workers = [server.worker(""), server.worker("")];
    let line = format!(
        "tune energy --server {} --on {KEY} --strategy random --trials 24 --budget 1h --cooldown 20ms",
        server.url
    );
    let variants = || -> Vec<String> {
        let configs = package.logged("trials").into_iter().map(|trial| trial["config"].to_string());
        configs.filter(|config| config != "{}").collect()
    };
    let client = Process::start(&mut package.command(&line));
    let fleet = tune_fleet::Fleet::connect(&server.url).unwrap();
    eventually("under way", &|| !variants().is_empty() && fleet.backlogs().unwrap().iter().any(|it| it.running > 0));
    drop(client);
    let before = variants();
    package.succeeds(&line);
    let after = variants();
    assert!(before.len() < 24 && after.starts_with(&before));
    assert_eq!(after.iter().collect::<BTreeSet<_>>().len(), after.len());
    assert!(after.len() >= 24 && package.logged("trials").iter().all(|trial| trial["failure"].is_null()));
}

#[test]
fn remeasuring_keeps_all_workers_busy() {
    // Once the folder is there, a call with the second value waits until another worker has got as far.
    let source = r#"
        #[autotune::autotune(knobs(WAITS = [false, true]), case(n = 0), case(n = 1))]
        fn meet(n: usize) -> usize {
            let folder = std::path::Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/met"));
            if !WAITS {
                std::thread::sleep(std::time::Duration::from_millis(3));
            } else if folder.exists() {
                std::fs::write(folder.join(std::os::unix::process::parent_id().to_string()), "").unwrap();
                while folder.read_dir().unwrap().count() < 2 { std::thread::sleep(std::time::Duration::from_millis(9)) }
            }
            n
        }
        fn main() { meet(0); }"#;
    let (server, package) = (Server::start(""), Package::new("fleet-remeasure", source));
    let _workers = [server.worker(""), server.worker("")];
    let on = format!("--server {} --on {KEY}", server.url);
    package.succeeds(&format!("tune --trials 9 {on}"));
    std::fs::create_dir(package.path("met")).unwrap();
    let printed = package.succeeds(&format!("tune remeasure --run-timeout 1m {on}"));
    assert_eq!(package.path("met").read_dir().unwrap().count(), 2);
    assert!(!printed.stderr.contains("timeout"), "{}", printed.stderr);
}

#[test]
#[cfg(target_arch = "x86_64")]
#[ignore = "cross-compiling the worker takes minutes; scripts/try-release runs it"]
fn aarch64_is_tuned_from_here_and_never_mixed_with_this_machine() {
    let (rustc, runner) = (cross_rustc(), AARCH64_RUNNER);
    let folder = repository().join("target/aarch64");
    let toolchain = [("RUSTC", &*rustc), ("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER", AARCH64_LINKER)];
    let mut build = Command::new(env!("CARGO"));
    build
        .args(["build", "--locked", "--offline", "--package=tune-worker", "--target", AARCH64, "--target-dir"])
        .arg(&folder);
    let built = build.envs(toolchain).env("CARGO_PROFILE_DEV_DEBUG", "0").current_dir(repository()).output().unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));

    let server = Server::start("");
    let mut emulated = Command::new(runner[0]);
    emulated.env("QEMU_CPU", "neoverse-n1").args(&runner[1..]).arg(folder.join(AARCH64).join("debug/tune-worker"));
    let mut emulated =
        Process::start(emulated.args(["--server", &server.url, "--key", KEY, "--launcher", &runner.join(" ")]));
    emulated.says(&format!("neon-arm-13-12, {AARCH64}, glibc"));
    let (_native, package) = (server.worker(""), Package::new("fleet-aarch64", TWO_KERNELS));
    let on = format!("--server {} --on {KEY}", server.url);
    let run = |line: String| {
        // Both targets must be measured without it.
        let output = package.command(&line).envs(toolchain).env("RUSTFLAGS", "-Ctarget-cpu=native").output().unwrap();
        assert!(output.status.success(), "{line}\n{}", String::from_utf8_lossy(&output.stderr));
    };
    package.exits(2, &format!("RUSTC={rustc} tune energy {on} --target {AARCH64}"), &["name a linker for it"]);

    package.succeeds("tune product");
    let native = machines(&package, "autotune.json").remove(0);
    let foreign = (AARCH64.to_owned(), "neon-arm-13-12".to_owned());
    run(format!("tune remeasure product {on} --target {AARCH64} --output ported.json"));
    assert_eq!(machines(&package, "ported.json"), std::slice::from_ref(&foreign));
    package.succeeds("tune merge ported.json");

    run(format!("tune energy {on}"));
    let mut all = machines(&package, "autotune.json");
    all.sort();
    assert_eq!(all, [foreign.clone(), foreign, native.clone(), native]);
    let trials = package.logged("trials");
    let emulated: Vec<_> = trials.iter().filter(|it| it["target"] == AARCH64 && it["config"] != json!({})).collect();
    assert!(!emulated.is_empty() && emulated.iter().all(|it| it["config"]["isa"] == "neon" && it["seconds"].is_f64()));
    package.succeeds(&format!("RUSTC={rustc} tune check --target {AARCH64}"));
}
