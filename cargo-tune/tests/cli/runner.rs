//! Tuning for another target, whose trials Cargo's `runner` runs.

use std::process::Command;

use autotune_tests::{AARCH64, AARCH64_LINKER, AARCH64_RUNNER, EVERY_HARNESS, Package, cross_rustc, expect_exit};
use serde_json::json;

use crate::{kernel, records};

const WASM: &str = "wasm32-unknown-unknown";

fn package(name: &str, main: &str, configuration: &str) -> Package {
    let package = Package::new(name, main);
    package.set("RUSTC", cross_rustc());
    package.write(".cargo/config.toml", configuration);
    package
}

fn machines(package: &Package) -> Vec<String> {
    records(package).iter().map(|record| record["machine"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn every_kind_of_kernel_is_tuned_for_webassembly() {
    let configuration = format!("[target.{WASM}]\nrustflags = ['-Ctarget-feature=+simd128']\nrunner = 'false'");
    let package = package("runner-wasm", EVERY_HARNESS, &configuration);
    package.exits(0, &format!("tune --target {WASM} --trials 3"), &["`false`, does not run a trial", "under Node"]);
    assert_eq!(machines(&package), ["simd128"; 4]);
    let trials = package.logged("trials");
    let (failed, timed): (Vec<_>, Vec<_>) = trials.iter().partition(|trial| trial["seconds"].is_null());
    assert!(!failed.is_empty() && failed.iter().all(|trial| trial["config"]["STEP"] == 2), "{failed:?}");
    for name in ["sum", "greatest", "described"] {
        assert!(timed.iter().any(|trial| trial["kernel"] == name && trial["config"]["isa"] == "simd128"), "{name}");
    }

    let run_main = || {
        let script =
            "new WebAssembly.Instance(new WebAssembly.Module(fs.readFileSync(process.argv[1]))).exports.main()";
        let program = package.target_folder().join(WASM).join("release/runner-wasm.wasm");
        expect_exit(0, Command::new("node").args(["--eval", script]).arg(program), &[]);
    };
    package.succeeds(&format!("AUTOTUNE=frozen build --release --target {WASM}"));
    run_main();

    package.succeeds(&format!("tune bake --target {WASM}"));
    let baked = std::fs::read_dir(package.path("autotune-baked")).unwrap().map(|entry| entry.unwrap().path());
    let briefs = baked.filter(|path| path.extension().is_some_and(|extension| extension == "brief"));
    let has_winner = |path: &std::path::PathBuf| std::fs::read_to_string(path).unwrap().contains(r#""isa":"simd128""#);
    assert_eq!(briefs.filter(has_winner).count(), 3);

    let wide = "#[autotune(case(n = 100000))] pub fn wide(n: usize, x: &mut [f32]) {
        for i in 0..n { if i as u64 * 1_000_000 < n as u64 * 500_000 { x[i] = 1.0; } } }";
    package.append("src/main.rs", wide);
    let printed = package.exits(0, &format!("tune wide --target {WASM}"), &["so it runs as written"]);
    assert!(!printed.stderr.contains("wrong answer"), "{}", printed.stderr);

    // Without the feature, its records are another build's and no fault.
    package.write(".cargo/config.toml", "");
    package.exits(1, &format!("tune check sum --target {WASM}"), &["is missing from autotune.json"]);
}

#[test]
fn arm_cpus_get_records_of_their_own_and_run_them() {
    let main = "fn main() { print!(\"{}\", total_schedule(2000, &[1.0; 2000])) }";
    let configuration = format!("[target.{AARCH64}]\nlinker = '{AARCH64_LINKER}'\n");
    let package = package("runner-arm", &(kernel("total", 2) + main), &configuration);
    let (target, on) =
        (format!("--target {AARCH64}"), |cpu: &str, line: &str| package.succeeds(&format!("QEMU_CPU={cpu} {line}")));
    package.exits(2, &format!("tune {target}"), &["give the target a `runner`"]);
    // Once, it loses its connection at a variant.
    let flaky = "[ -e dropped ] || filter='/^ask [0-9]/{e touch dropped\nQ}'\nsed -u \"$filter\" | ";
    package.write("flaky.sh", &format!("{flaky} {} \"$@\"", AARCH64_RUNNER.join(" ")));
    package.append(".cargo/config.toml", "runner = 'sh flaky.sh'");
    on("cortex-a72", &format!("tune {target}"));
    assert!(
        package.path("dropped").exists() && package.logged("trials").iter().all(|trial| trial["failure"].is_null())
    );
    package.edit(".cargo/config.toml", "sh flaky.sh", &AARCH64_RUNNER.join(" "));
    on("neoverse-n1", &format!("tune {target}"));
    assert_eq!(machines(&package), ["neon-arm-13-12", "neon-arm-13-8"]);
    package.succeeds(&format!("AUTOTUNE_MACHINES=neon tune check {target}"));

    // The first becomes a record from before Arm CPUs had names.
    let mut both = records(&package);
    for (record, unroll) in both.iter_mut().zip([2, 4]) {
        record["config"] = json!({ "isa": "neon", "vector": "i", "unroll": unroll });
        record.as_object_mut().unwrap().remove("kernel");
    }
    both[0]["machine"] = json!("neon");
    package.write("autotune.json", &json!({ "format": 1, "kernels": { "total": both } }).to_string());
    let run = |cpu: &str| on(cpu, &format!("AUTOTUNE=frozen run --release {target}")).stdout;
    let [own, old] = ["cortex-a72", "cortex-a53"].map(run);
    assert!(own.contains("16 i") && old.contains("8 i"), "{own}\n{old}");
}
