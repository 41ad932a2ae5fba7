//! `gpu = name`: a loop kernel's twin, beside the kernel itself.

use std::collections::BTreeSet;

use serde_json::json;

use crate::{Installed, LARGE, PRELUDE, SMALL, install, objects, package, records, run};

pub const MAIN: &str = r#"
const SHIFT: f32 = 0.5;

#[autotune(gpu = product_gpu, case(m = 24, n = 40, k = 16, scale = 2.0))]
pub fn product(m: usize, n: usize, k: usize, scale: f32, a: &[f32], b: &[f32], c: &mut [f32]) {
    assert!(scale > 0.0);
    for i in 0..m {
        for j in 0..n {
            let mut sum = SHIFT;
            for p in 0..k {
                sum += a[i * k + p] * b[p * n + j];
            }
            c[i * n + j] += scale * sum;
        }
    }
}

/// It has no case, and needs scratch memory.
#[autotune(gpu = reverse_gpu)]
pub fn reverse(x: &mut [u8]) {
    let mut copy = vec![0; x.len()];
    for i in 0..x.len() { copy[i] = x[i]; }
    for i in 0..x.len() { x[i] = copy[x.len() - 1 - i]; }
}

fn compare(stream: &Arc<CudaStream>, [m, n, k]: [usize; 3], scale: f32, lacking: usize) -> Result<bool> {
    let whole = |length| random::<i8>(length).into_iter().map(f32::from).collect::<Vec<_>>();
    let (a, b, mut c) = (whole(m * k + 1), whole(k * n + 1), whole(m * n + 1));
    let mut found: CudaSlice<f32> = stream.clone_htod(&c[..c.len() - lacking])?;
    product_gpu(stream, m, n, k, scale, &stream.clone_htod(&a)?, &stream.clone_htod(&b)?, &mut found)?;
    product(m, n, k, scale, &a, &b, &mut c);
    Ok(stream.clone_dtoh(&found)? == c)
}

fn main() -> Result<()> {
    let stream = autotune::cuda::context(0)?.default_stream();
    let mut bytes = random(1001);
    let mut reversed = stream.clone_htod(&bytes)?;
    reverse_gpu(&stream, &mut reversed)?;
    reverse(&mut bytes);
    print!("{} ", stream.clone_dtoh(&reversed)? == bytes);
    for sizes in [[24, 40, 16], [1, 1, 1], [0, 3, 2], [3, 2, 0], [67, 131, 9]] {
        print!("{} ", compare(&stream, sizes, 0.25, 0)?);
    }
    println!("{:?}", [(0.25, 2), (-1.0, 0)].map(|it| compare(&stream, [5, 5, 5], it.0, it.1).map_err(|it| it.kind())));
    Ok(())
}
"#;

pub const RIGHT: &str = "true true true true true true [Err(Arguments), Err(Arguments)]\n";

#[test]
fn a_twin_is_right_in_every_mode_and_has_records_of_its_own() {
    let package = package("cuda-twin", &["#![forbid(unsafe_code)]\n#![deny(warnings)]", PRELUDE, MAIN].concat());
    let assert_right_after = |build: &str| {
        package.succeeds(&format!("{build} build --release"));
        for gpu in [SMALL, LARGE] {
            install(&package, Installed::Driver, gpu);
            assert_eq!(run(&package, "cuda-twin", &[]), RIGHT, "{build} on {gpu}");
        }
    };
    for build in ["AUTOTUNE=off", "AUTOTUNE=cached"] {
        install(&package, Installed::Nvrtc, "");
        assert_right_after(build);
    }

    install(&package, Installed::Nvrtc, "");
    package.exits(2, "tune", &["`product_gpu` cannot be measured: the CUDA driver"]);
    let states = || {
        Vec::from_iter(
            objects(&package.succeeds("tune list --json product product_gpu"))
                .iter()
                .map(|it| json!([it["kernel"], it["state"]])),
        )
    };
    assert_eq!(states(), [json!(["product", "current"]), json!(["product_gpu", "missing"])]);

    install(&package, Installed::Both, LARGE);
    package.succeeds("tune product_gpu --trials 4");
    let (cpu, gpu) = (records(&package, "product").remove(0), records(&package, "product_gpu").remove(0));
    assert_eq!(
        json!([gpu["machine"], gpu["case"], gpu["sizes"]]),
        json!(["sm90-mock-h100", cpu["case"], cpu["sizes"]])
    );
    let trials = Vec::from_iter(package.logged("trials").into_iter().filter(|it| it["kernel"] == "product_gpu"));
    assert!(
        trials.len() > 4 && trials.iter().all(|it| it["seconds"].as_f64().is_some_and(|it| it < 1.0)),
        "{trials:#?}"
    );
    package.set("MOCK_STARTS", package.path("starts"));
    for (line, starts) in [("prune", 0), ("check", 0), ("list product", 0), ("list", 1), ("product_gpu --trials 4", 1)]
    {
        package.write("starts", "");
        package.succeeds(&format!("tune {line}"));
        assert_eq!(package.read("starts").len(), starts, "{line}");
    }
    assert!(package.succeeds("tune show product_gpu").stdout.contains("__global__"));
    assert_right_after("AUTOTUNE=frozen");

    package.edit("src/main.rs", "0.5;", "1.5;");
    assert_eq!(states(), [json!(["product", "stale"]), json!(["product_gpu", "stale"])]);
}

#[test]
fn a_twin_minds_the_free_memory_and_the_version_of_nvrtc() {
    let main = "#[autotune::autotune(gpu = twin, case(n = 999))]
        fn halve(n: usize, x: &mut [f32]) { for i in 0..n { x[i] *= 0.5; } }
        fn main() { let _ = (halve, twin); }";
    let package = package("cuda-changes", main);
    package.exits(2, "MOCK_CROWDED=1 tune twin", &["it is too large"]);

    package.set("MOCK_COMPILES", package.path("compiles"));
    let compiles_under = |minor: u32| {
        package.write("compiles", "");
        package.append("src/main.rs", "\n");
        package.succeeds(&format!("MOCK_MINOR={minor} AUTOTUNE=cached build --release"));
        BTreeSet::from_iter(package.read("compiles").lines().map(str::to_owned)).into_iter().collect::<String>()
    };
    // From 12.9 on, NVRTC's cache would start the driver.
    assert_eq!([8, 8, 9].map(compiles_under), ["on", "", "off"]);
}

#[test]
fn loops_that_a_gpu_cannot_run_are_one_error() {
    let main =
        "#[autotune::autotune(gpu = twin)]\nfn sum(x: &[f32]) -> f32 { x[0] }\nfn main() { let _ = (sum, twin); }";
    let printed = package("cuda-refused", main).exits(101, "build --release", &["src/main.rs:2"]);
    assert!(printed.stderr.contains("due to 1 previous error"), "{}", printed.stderr);
}
