//! The conversions of the `half` crate, against the instructions that it uses.

use std::fs;
use std::path::Path;
use std::process::Command;

use autotune_tests::lifting::{brief, spliced};
use quote::quote;
use tune_base::Arguments;
use tune_lift::{Lifter, lifting_arguments};
use tune_loops::{Instances, Isa, Machine};
use tune_syntax::loops::Probes;
use tune_syntax::{Part, RUNTIME};

use crate::platform::Platform;
use crate::sample::Sample;

/// The crate's paths and its way through F16C. Its way without is never taken here.
const HALF: &str = r#"
    pub use binary16::arch::*;
    mod binary16 { pub mod arch {
        mod x86 {
            use std::arch::x86_64::*;
            #[target_feature(enable = "f16c")] #[inline]
            pub unsafe fn f16_to_f32_x86_f16c(i: u16) -> f32 { _mm_cvtss_f32(_mm_cvtph_ps(_mm_cvtsi32_si128(i.into()))) }
            #[target_feature(enable = "f16c")] #[inline]
            pub unsafe fn f32_to_f16_x86_f16c(f: f32) -> u16 { _mm_cvtsi128_si32(_mm_cvtps_ph(_mm_set_ss(f), 0)) as u16 }
        }
        #[inline] pub fn f16_to_f32(i: u16) -> f32 {
            if is_x86_feature_detected!("f16c") { unsafe { x86::f16_to_f32_x86_f16c(i) } } else { 0.0 }
        }
        #[inline] pub fn f32_to_f16(f: f32) -> u16 {
            if is_x86_feature_detected!("f16c") { unsafe { x86::f32_to_f16_x86_f16c(f) } } else { 0 }
        }
        #[inline] pub fn f64_to_f16(f: f64) -> u16 {
            if is_x86_feature_detected!("f16c") { unsafe { x86::f32_to_f16_x86_f16c(f as f32) } } else { 0 }
        }
    } }"#;

fn rustc(folder: &Path, name: &str, source: &str, words: &[String]) {
    fs::write(folder.join(name), source).unwrap();
    let finished = Command::new("rustc").args(words).current_dir(folder).output().unwrap();
    assert!(finished.status.success(), "{}", String::from_utf8_lossy(&finished.stderr));
}

/// A kernel that stores `value` of each `u32`.
fn file(value: &str) -> String {
    format!(
        "extern crate half;
        #[autotune(case(x = vec![1; 64]))]
        pub fn kernel(x: &[u32], y: &mut [u32]) {{ for (to, &v) in y.iter_mut().zip(x) {{ *to = {value}; }} }}"
    )
}

fn lift(folder: &Path, file: &str) -> Instances {
    let (source, mut probes) = spliced(file, &|probes, _| probes.statements());
    let words = ["kernel.rs", "--edition=2024", "-Copt-level=3", "-L."].map(str::to_owned);
    let output = folder.join("kernel.ll");
    rustc(folder, "kernel.rs", &(source + tune_lift::INPUTS), &lifting_arguments(Arguments::new(words), &output));
    Lifter::new(&fs::read_to_string(output).unwrap()).lift(&probes.remove(0), &Some)
}

/// Tries every value of the high 19 bits and of the low 16, each beside those that decide how it is rounded.
fn sample(folder: &Path, value: &str, isa: Isa) -> Sample {
    let instances = lift(folder, &file(value));
    let kernel = instances.all.first().unwrap_or_else(|| panic!("{value}: {:?}", instances.obstacles));
    let sizes = kernel.guessed_sizes(Some(0));
    let config = kernel.space(&sizes, Machine::typical(isa)).best_guess();
    let module = kernel.bake(&brief(kernel, isa, Some((&sizes, &config)))).unwrap().modules.remove(0);
    let module: proc_macro2::TokenStream = module.replace(RUNTIME, "::tune_runtime").parse().unwrap();
    let opening = |probes: &Probes, _: &mut syn::Block| {
        let call = probes.entry(0, Part::Code, &quote!(::tune_runtime), &|tokens| tokens);
        quote!(#module #call panic!("it ran as written");)
    };
    let check = format!(
        "pub unsafe fn check() {{
            let rounded = (0..1 << 19).flat_map(|high| [0, 1, 0xfff, 0x1000, 0x1001, 0x1fff].map(|low| high << 13 | low));
            let x = Vec::from_iter(rounded.chain(0..1 << 16));
            let mut y = x.clone();
            kernel(&x, &mut y);
            x.into_iter().zip(y).for_each(|(v, found)| assert_eq!(found, {value}, \"{{v:#x}}\"));
        }}"
    );
    Sample {
        description: value.into(),
        module: spliced(&file(value), &opening).0 + &check,
        variants: 1,
        ..Sample::default()
    }
}

#[test]
fn conversions_give_the_bits_that_the_instructions_do() {
    assert!(is_x86_feature_detected!("f16c"), "this test needs a CPU with F16C");
    let (folder, platform) = (tempfile::tempdir().unwrap(), Platform::native(Isa::Portable));
    let folder = folder.path();
    platform.prepare(folder);
    rustc(folder, "half.rs", HALF, &["half.rs", "--edition=2021", "--crate-type=rlib", "-O"].map(str::to_owned));
    let values = [
        "half::f16_to_f32(v as u16).to_bits()",
        "half::f32_to_f16(f32::from_bits(v)) as u32",
        "half::f32_to_f16(-half::f16_to_f32(v as u16)) as u32",
    ];
    let host = tune_driver::MachineName::of_host().isa;
    for isa in [Isa::Portable, Isa::Avx2, Isa::Avx512].into_iter().filter(|&isa| host.includes(isa)) {
        let samples = values.map(|value| sample(folder, value, isa));
        platform.try_together(&samples, folder).unwrap_or_else(|fault| panic!("{fault}"));
    }
    assert!(lift(folder, &file("half::f64_to_f16(v as f64 / 7.0) as u32")).all.is_empty());
}
