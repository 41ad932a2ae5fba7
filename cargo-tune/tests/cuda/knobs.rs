//! CUDA with knobs, from tuning to the launch on other GPUs.

use serde_json::json;

use crate::{Installed, LARGE, NEWER, PRELUDE, SMALL, install, objects, package, records, run};

/// On the mock's clock the fewest blocks win, and 1,024 threads need more shared memory than the small GPU has.
pub const MAIN: &str = r#"
const SPARE: usize = 8;

#[derive(Clone, Copy)]
#[repr(C)]
struct Line { slope: f32, offset: f32 }

#[autotune(
    cuda = "src/scale.cu",
    knobs(BLOCK: u32 = [64, 256, 1024], Item: type = [f32]),
    require(n >= BLOCK || BLOCK == 64, n != 7),
    block(BLOCK),
    grid(n.div_ceil(BLOCK)),
    shared_bytes(BLOCK as usize * (64 + size_of::<Item>()) + SPARE),
    case(n = 2000, line = Line { slope: 2.0, offset: 1.0 }, x = random(2000), y = vec![1.0; 2000]),
    case(n = 300, line = Line { slope: 1.0, offset: 0.0 }, x = random(300), y = vec![1.0; 300]),
    schedule = schedule,
    original = plain
)]
unsafe fn scale(stream: &Arc<CudaStream>, n: u32, line: Line, x: &CudaSlice<f32>, y: &mut CudaSlice<f32>) -> Result<()>;

fn call(index: usize, n: usize) -> Result<()> {
    let (stream, line) = (autotune::cuda::context(index)?.new_stream()?, Line { slope: 2.0, offset: 1.0 });
    let (x, mut y) = (stream.clone_htod(&vec![3.0; n])?, stream.clone_htod(&vec![0.5; n])?);
    unsafe {
        println!("{}", schedule(&stream, n as u32, line, &x, &mut y));
        scale(&stream, n as u32, line, &x, &mut y)?;
        scale(&stream, n as u32, line, &x, &mut y)?;
        if std::env::var_os("PLAIN").is_some() { return plain(&stream, n as u32, line, &x, &mut y); }
    }
    println!("returned");
    println!("{}", stream.clone_dtoh(&y)?.iter().filter(|&&it| it == 0.5 + 2.0 * (3.0 * 2.0 + 1.0) * 10.0).count());
    Ok(())
}

fn main() {
    let given = |name| std::env::var_os(name).is_some();
    let calls = match () {
        () if given("SIZES") => vec![(0, 301), (0, 900), (0, 0), (0, 7)],
        () if given("BOTH") => vec![(0, 2049), (1, 2049)],
        () => vec![(0, 2049)],
    };
    for (index, n) in calls {
        if let Err(error) = call(index, n) { println!("{:?} {error}", error.kind()); }
    }
}
"#;

/// Not `extern "C"`, and with two headers of one name.
const SCALE: &str = r#"
#include "line.h"
#include <deep/factor.h>
__global__ void scale(unsigned n, Line line, const Item* __restrict__ x, Item* y) {
    extern __shared__ Item staged[];
    unsigned at = blockIdx.x * BLOCK + threadIdx.x;
    staged[BLOCK - 1 - threadIdx.x] = at < n ? x[at] : 0;
    __syncthreads();
    if (at < n) y[at] += (staged[BLOCK - 1 - threadIdx.x] * line.slope + line.offset) * FACTOR;
}
"#;

pub fn scale(name: &str) -> autotune_tests::Package {
    let package = package(name, &[PRELUDE, MAIN].concat());
    package.write("src/scale.cu", SCALE);
    package.write("src/line.h", "#pragma once\nstruct Line { float slope, offset; }; // ::autotune::__private\n");
    package.write(
        "include/deep/factor.h",
        "#include \"line.h\"\n#include \"../../src/line.h\"\n#define FACTOR (HALF * TWO)\n",
    );
    package.write("include/deep/line.h", "#define HALF 5 /* Note. */\n");
    package
        .append("Cargo.toml", "[package.metadata.autotune]\nc-include = [\"include\"]\ncuda-flags = [\"-DTWO=2\"]\n");
    package
}

/// One call of the program: a module is loaded once, and nothing waits before the function returns.
fn launched(words: &str, images: &[&str], shape: &str, n: usize) -> String {
    let loads: String = images.iter().map(|image| format!("load {image}\n")).collect();
    format!("{words}, Item = f32\n{loads}launch scale {shape}\nlaunch scale {shape}\nreturned\nwait\n{n}\n")
}

#[test]
fn each_gpu_gets_its_own_winner_and_any_other_the_nearest() {
    let package = scale("cuda-knobs");
    let on = |gpus: &str, variables: &[&str]| {
        install(&package, Installed::Driver, gpus);
        run(&package, "cuda-knobs", &[variables, &["MOCK_TRACE"]].concat())
    };
    package.succeeds("tune");
    let winners = |machine: &str| {
        let own = records(&package, "scale").into_iter().rev().filter(|record| record["machine"] == machine);
        Vec::from_iter(own.map(|it| json!([it["sizes"]["n"], it["config"], it["seconds"], it["baseline_seconds"]])))
    };
    let block = |threads| json!({ "BLOCK": threads, "Item": "f32" });
    // The times are those of the launches alone, though `y` is restored before each.
    assert_eq!(
        winners("sm90-mock-h100"),
        [json!([2000, block(1024), 2e-5, 32e-5]), json!([300, block(256), 2e-5, 5e-5])]
    );

    package.succeeds("AUTOTUNE=frozen build --release");
    let [fast, middle, plain] = ["cuda: BLOCK = 1024", "cuda: BLOCK = 256", "the body as written: BLOCK = 64"];
    assert_eq!(on(LARGE, &[]), launched(fast, &["sm_90"], "3x1024", 2049));
    assert_eq!(on(NEWER, &[]), launched(fast, &["compute_90"], "3x1024", 2049));
    // There the winner does not fit, or is PTX that the driver refuses.
    assert_eq!(on(SMALL, &[]), launched(fast, &["compute_60", "sm_75"], "33x64", 2049));
    assert_eq!(on("86/Mock_A10/99", &["MOCK_OLD"]), launched(fast, &["sm_80"], "33x64", 2049));
    assert!(on(NEWER, &["MOCK_OLD"]).contains("Code `scale`: the driver refuses its code: cuModuleLoadData"));
    assert!(on(LARGE, &["PLAIN"]).ends_with("3x1024\nload sm_90\nlaunch scale 33x64\n"));
    let sizes = on(LARGE, &["SIZES"]);
    let served = launched(middle, &["sm_90"], "2x256", 301) + &launched(plain, &["sm_90"], "15x64", 900);
    assert!(sizes.starts_with(&served), "{sizes}");
    assert!(sizes.ends_with("Arguments `scale`: no configuration meets `require(n>=BLOCK||BLOCK==64)` and `require(n!=7)` for these arguments; add a value that suits them\n"), "{sizes}");
    assert_eq!(sizes.matches("launch").count(), 4, "an empty grid is not launched: {sizes}");

    let both = format!("{LARGE},{SMALL}");
    install(&package, Installed::Both, &both);
    package.exits(1, "tune check --machines sm90-mock-h100,sm75-mock-t4", &["sm75-mock-t4"]);
    package.exits(2, "tune --device 2", &["no GPU with the index 2; the driver sees 2"]);
    package.succeeds("tune --device 1");
    assert_eq!(winners("sm75-mock-t4")[0], json!([2000, block(256), 8e-5, 32e-5]));
    let dropped = "it needs 69640 bytes of shared memory, and the GPU allows 65536";
    assert!(package.logged("trials").iter().any(|it| it["failure"] == "build-error" && it["message"] == dropped));
    package.succeeds("tune check --machines sm90-mock-h100,sm75-mock-t4");
    package.succeeds("AUTOTUNE=cached build --release");
    assert_eq!(
        on(&both, &["BOTH"]),
        launched(fast, &["sm_90"], "3x1024", 2049) + &launched(middle, &["sm_75"], "9x256", 2049)
    );

    install(&package, Installed::Nvrtc, "");
    let rows = objects(&package.succeeds("tune list --json"));
    assert_eq!(json!([rows[0]["state"], rows[0]["borrowed"], rows[0]["space"]]), json!(["current", true, 3.0]));
    let shown = package.succeeds("tune show scale --code").stdout;
    for phrase in ["on sm90-mock-h100", "#define BLOCK 256", "Output::Cubin(90)", "n.div_ceil(BLOCK)"] {
        assert!(shown.contains(phrase) && shown.len() < 40_000, "{phrase} in {shown}");
    }
    package.succeeds("tune report -o page.html");
    assert!(package.read("page.html").contains("sm75-mock-t4"));
    package.exits(2, "tune bake", &["only a build script can compile CUDA"]);

    package.edit("include/deep/line.h", "Note", "Remark");
    package.succeeds("tune check");
    for (file, from, to) in
        [("include/deep/line.h", "5", "6"), ("src/main.rs", "= 8;", "= 9;"), ("Cargo.toml", "TWO=2", "TWO=3")]
    {
        package.edit(file, from, to);
        package.exits(1, "tune check", &["stale"]);
        package.edit(file, to, from);
    }
}

#[test]
fn builds_succeed_and_calls_fail_politely_without_a_driver_or_nvrtc() {
    let package = scale("cuda-bare");
    let plain = launched("the body as written: BLOCK = 64", &["sm_90"], "33x64", 2049);
    let with = |installed, gpus| {
        install(&package, installed, gpus);
        run(&package, "cuda-bare", &["MOCK_TRACE"])
    };
    install(&package, Installed::Neither, LARGE);
    package.exits(2, "tune", &["`scale` cannot be measured: the CUDA driver", "NVRTC (libnvrtc) was not found"]);
    package.exits(0, "AUTOTUNE=tune build --release", &["warning", "`scale` cannot be measured"]);
    assert!(with(Installed::Neither, LARGE).starts_with("Missing the CUDA driver"));
    assert!(with(Installed::Driver, "").starts_with("Missing the CUDA driver finds no GPU"));
    assert!(with(Installed::Driver, LARGE).contains("Missing `scale`: NVRTC (libnvrtc) was not found"));
    assert_eq!(with(Installed::Both, LARGE), plain);

    install(&package, Installed::Driver, LARGE);
    assert!(!package.exits(2, "tune", &["NVRTC (libnvrtc) was not found"]).stderr.contains("CUDA driver"));
    install(&package, Installed::Nvrtc, LARGE);
    assert!(!package.exits(2, "tune", &["the CUDA driver"]).stderr.contains("NVRTC"));
    package.fails("AUTOTUNE=frozen build --release", &["no current record for a GPU"]);
    package.succeeds("AUTOTUNE=off build --release");
    assert_eq!(with(Installed::Driver, LARGE), plain);

    install(&package, Installed::Both, LARGE);
    package.succeeds("build --release");
    assert_eq!(with(Installed::Driver, LARGE), launched("cuda: BLOCK = 1024", &["sm_90"], "3x1024", 2049));
}

/// The narrower the type, the fewer the blocks.
const TOTAL: &str = r#"
#[autotune(
    cuda = "src/total.cu", knobs(Sum: type = [u64, u16, u32]), block(1), grid(size_of::<Sum>()),
    case(n = 400, x = random(400), out = vec![0]),
    schedule = schedule
)]
unsafe fn total(stream: &Arc<CudaStream>, n: u32, x: &CudaSlice<u8>, out: &mut CudaSlice<u64>) -> Result<()>;

fn main() -> Result<()> {
    let stream = autotune::cuda::context(0)?.new_stream()?;
    for n in [400, 401] {
        let (x, mut out) = (stream.clone_htod(&vec![255; n as usize])?, stream.clone_htod(&[0])?);
        unsafe { total(&stream, n, &x, &mut out)? };
        println!("{} {:?}", unsafe { schedule(&stream, n, &x, &mut out) }, stream.clone_dtoh(&out)?);
    }
    Ok(())
}
"#;

#[test]
fn a_narrower_type_must_hold_extreme_values_and_serves_no_larger_call() {
    let package = package("cuda-narrow", &[PRELUDE, TOTAL].concat());
    let source = "__global__ void total(unsigned n, const unsigned char* x, unsigned long long* out) {
        Sum sum = 0;
        for (unsigned at = 0; at < n; at++) sum += x[at];
        *out = sum;
    }";
    package.write("src/total.cu", source);
    package.succeeds("tune");
    package.succeeds("AUTOTUNE=frozen build --release");
    let printed = run(&package, "cuda-narrow", &[]);
    assert_eq!(printed, "cuda: Sum = u32 [102000]\nthe body as written: Sum = u64 [102255]\n");
}
