//! Variants that misbehave, and kernels that are set up wrongly.

use std::collections::BTreeMap;

use autotune_tests::Package;
use serde_json::json;

use crate::{NEWER, PRELUDE, package, records};

const MAIN: &str = r#"
#[autotune(
    cuda = "src/pick.cu", knobs(PICK: u32 = 0..=10), cold,
    block(if PICK == 7 { 2048 } else if PICK == 8 { 512 } else { 128 }),
    grid(if PICK == 0 { 4 } else if PICK == 10 { 2 } else { 1 }),
    case(n = 1000, x = random(1000), y = random(1000))
)]
unsafe fn pick(stream: &Arc<CudaStream>, n: usize, x: &CudaSlice<f32>, y: &mut CudaSlice<f32>) -> Result<()>;

fn main() {}
"#;

const PICK: &str = r#"
#if PICK == 6
#error no such pick
#endif
extern "C" __global__ void __launch_bounds__(256) pick(size_t n, const float* x, float* y) {
    size_t first = blockIdx.x * blockDim.x + threadIdx.x;
    for (size_t at = first; at < n - (PICK == 1); at += gridDim.x * blockDim.x) y[at] += x[at];
    __syncthreads();
    if (first != 0) return;
    if (PICK == 2) y[n] = 0;
    if (PICK == 3) y[n + 8192] = 0;
    if (PICK == 4) ((float*)x)[0] = 7;
    while (PICK == 5 && *(volatile float*)y != 1e9f) {}
    if (PICK == 9) y[0] = x[n];
}
"#;

#[test]
fn each_fault_is_blamed_on_its_own_variant() {
    let package = package("cuda-faults", &[PRELUDE, MAIN].concat());
    package.write("src/pick.cu", PICK);
    package.exits(2, "MOCK_FULL=1 tune", &["the GPU cannot measure now: cuMemAlloc", "no variant is blamed"]);
    package.exits(
        2,
        &format!("MOCK_GPUS={NEWER} MOCK_OLD=1 tune"),
        &["the GPU cannot measure now: the driver refuses"],
    );
    assert!(package.logged("trials").is_empty());

    package.succeeds("tune --trials 20 --strategy grid --run-timeout 6s");
    let verdict = |trial: &serde_json::Value| {
        let words =
            format!("{} {}", trial["failure"].as_str().unwrap_or("timed"), trial["message"].as_str().unwrap_or(""));
        (trial["config"]["PICK"].as_i64().unwrap_or(0), words)
    };
    let verdicts: BTreeMap<_, _> = package.logged("trials").iter().map(verdict).collect();
    let expected = [
        "timed",
        "wrong-answer `y` has",
        "wrong-answer it wrote outside `y`",
        "crash cuStreamSynchronize: the mock refuses (CUDA_ERROR_ILLEGAL_ADDRESS, 700)",
        "wrong-answer it wrote to `x`, which it may only read",
        "run-timeout",
        "build-error src/pick.cu(3): catastrophic error: #error directive: no such pick",
        "build-error its block has 2048 threads, and the GPU allows 1024",
        "build-error its block has 512 threads, and its",
        "wrong-answer `y` has NaN for float 0",
        "timed",
    ];
    assert_eq!(verdicts.len(), expected.len(), "{verdicts:#?}");
    assert!(verdicts.values().zip(expected).all(|(found, start)| found.starts_with(start)), "{verdicts:#?}");
    // Every launch found L2 flushed, and no flush was timed.
    let record = &records(&package, "pick")[0];
    assert_eq!(
        json!([record["config"], record["seconds"], record["baseline_seconds"]]),
        json!([{ "PICK": 10 }, 6e-5, 12e-5])
    );

    package.edit("src/pick.cu", "size_t n", "int n");
    let remedy = "parameter 1 of `pick` is `n`: make it an integer of 8 bytes, as it is `usize`";
    package.fails("AUTOTUNE=off build --release", &["src/main.rs:12: `pick` does not compile", remedy]);
    package.edit("src/pick.cu", "int n, const float* x, float* y", "size_t n, const float* x, float* y, int more");
    package.exits(2, "tune", &["`pick` has more than the 3 parameters that Rust passes"]);
}

#[test]
fn a_missing_feature_is_named() {
    let package = Package::new(
        "cuda-feature",
        "#[autotune::autotune(gpu = twin)]\nfn one(x: &mut [f32]) { x[0] = 1.0; }\nfn main() {}",
    );
    let remedy =
        |dependency| format!("`gpu = …` needs the `cuda` feature; add `features = [\"cuda\"]` to the `{dependency}`");
    package.fails("build --release", &["src/main.rs:2", &remedy("tune-build")]);
    package.write("build.rs", "fn main() {}");
    package.fails("build --release", &[&remedy("autotune")]);
}
