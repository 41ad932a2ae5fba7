//! A schedule for calls far larger than every case, whose winner may have had no need of blocks or packing.

use tune_core::{Config, Space};

use crate::ir::ParameterId;
use crate::{Isa, LoopKernel, Machine, Sizes};

/// Sizes up to this are taken for channels or taps, which do not grow with the problem.
const SMALL: i64 = 8;
/// Sizes are doubled until the slices leave a typical last cache.
const LARGE_BYTES: f64 = 32e6;
const MAX_DOUBLINGS: u32 = 16;
/// The model is rough, so a measured winner gives way only if it looks this much slower.
const CLEAR_LOSS: f64 = 1.12;

/// A made-up case beyond the largest of `cases`, if the model has a clearly better schedule there in `max_size` of code.
pub fn case_beyond(kernel: &LoopKernel, isa: Isa, cases: &[(Sizes, Config)], max_size: i64) -> Option<(Sizes, Config)> {
    let (largest, winner) = cases.iter().max_by(|a, b| kernel.bytes(&a.0).total_cmp(&kernel.bytes(&b.0)))?;
    let function = &kernel.function;
    let doubled = |times: u32| {
        let size = |(number, &value): (ParameterId, &i64)| {
            function
                .affects_dispatch(number)
                .then(|| if value > SMALL { value.saturating_mul(1 << times) } else { value })
        };
        kernel.sizes(&largest.values.entries().map(size).collect::<Vec<_>>())
    };
    let sizes = (1..=MAX_DOUBLINGS).map(doubled).find(|sizes| kernel.bytes(sizes) >= LARGE_BYTES)?;
    if winner.is_empty() || !kernel.accepts(&sizes) {
        return None;
    }
    // Where the winner's form cannot run, any other is better than the body as written.
    let space = kernel.space(&sizes, Machine::typical(isa));
    let guess = space.best_within(max_size)?.1;
    (space.estimate(winner).unwrap_or(f64::INFINITY) > CLEAR_LOSS * space.estimate(&guess)?).then_some((sizes, guess))
}
