//! This crate as text. Build scripts link it unoptimised, so the tuner compiles its own copy for trials.

macro_rules! files {
    ($($path:literal),* $(,)?) => { &[$(($path, include_str!($path))),*] };
}

/// Paths below `src`, with their contents.
pub const FILES: &[(&str, &str)] = files![
    "lib.rs",
    "cpu.rs",
    "entry.rs",
    "half.rs",
    "inputs.rs",
    "knob_trial/mod.rs",
    "knob_trial/abilities.rs",
    "knob_trial/extend.rs",
    "knob_trial/fill.rs",
    "knob_trial/input.rs",
    "knob_trial/judge.rs",
    "knob_trial/notes.rs",
    "knob_trial/session.rs",
    "knobs.rs",
    "knobs/narrowing.rs",
    "parallel.rs",
    "rows.rs",
    "scratch.rs",
    "simd/mod.rs",
    "simd/avx2/mod.rs",
    "simd/avx2/integers.rs",
    "simd/avx512/mod.rs",
    "simd/avx512/integers.rs",
    "simd/constants.rs",
    "simd/functions.rs",
    "simd/integers.rs",
    "simd/neon/mod.rs",
    "simd/neon/integers.rs",
    "simd/operations.rs",
    "simd/pack.rs",
    "simd/portable.rs",
    "simd/x86.rs",
    "stress.rs",
    "tiles.rs",
    "trial/mod.rs",
    "trial/buffer.rs",
    "trial/cases.rs",
    "trial/compare.rs",
    "trial/interface.rs",
    "trial/memory.rs",
    "trial/pool.rs",
    "trial/problem.rs",
    "trial/region.rs",
    "trial/session.rs",
    "trial/slice.rs",
    "types.rs",
];

/// What a copy that measures on a GPU needs too.
#[cfg(feature = "gpu")]
pub const GPU_FILES: &[(&str, &str)] = files![
    "gpu/mod.rs",
    "gpu/device.rs",
    "gpu/driver.rs",
    "gpu/error.rs",
    "gpu/launch.rs",
    "gpu/module.rs",
    "gpu/number.rs",
    "gpu/plan.rs",
    "gpu/trial_file.rs",
    "gpu_trial/mod.rs",
    "gpu_trial/timer.rs",
    "gpu_trial/resident.rs",
    "trial/gpu.rs",
];
#[cfg(not(feature = "gpu"))]
pub const GPU_FILES: &[(&str, &str)] = &[];
