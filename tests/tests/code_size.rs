//! A kernel's generated source is bounded, whatever its cases and their winners.

use autotune_tests::lifting::{Lifted, corpus, lift_all};
use tune_core::{Config, Space};
use tune_loops::{Brief, Isa, LoopKernel, Machine, Winner, Winners};

const MAX_BYTES: usize = 300_000;
/// Winners that take more than this keep their code all the same, and the rest is then cut to the second.
const MAX_WINNER_BYTES: usize = 215_000;
const MAX_BYTES_BESIDE_WINNERS: usize = 180_000;
const LEVELS: [Isa; 3] = [Isa::Avx512, Isa::Avx2, Isa::Portable];

fn four_cases() -> Vec<Lifted> {
    lift_all(include_str!("../programs/loops/four_cases.rs"))
}

/// The source for all levels, with these records.
fn source(kernel: &LoopKernel, cases: Vec<Winners>) -> String {
    let baked = kernel.bake(&Brief { levels: LEVELS.into(), cases, ..Brief::default() }).unwrap();
    baked.modules.into_iter().next().unwrap_or_default()
}

fn assert_bounded(name: &str, source: &str) {
    assert!(source.len() <= MAX_BYTES, "`{name}` has {} bytes of source", source.len());
}

/// Whether the branch for `level` runs generated code for some sizes besides those of the cases.
fn serves(source: &str, level: Isa) -> bool {
    let start = format!("if cpu.has(rt::cpu::Level::{level:?})");
    let mut branches = source.split(&start).skip(1).peekable();
    let has_variant = |branch: &str| {
        branch.split("if cpu.has(").next().unwrap().split("\nNone\n}").next().unwrap().contains("variant")
    };
    branches.peek().is_some() && branches.all(has_variant)
}

#[test]
fn no_kernel_of_the_corpus_passes_the_bound() {
    let mut scheduled = 0;
    for lifted in corpus() {
        for kernel in &lifted.instances.all {
            let source = source(kernel, Vec::new());
            assert_bounded(&lifted.name, &source);
            scheduled += usize::from(!source.is_empty());
        }
    }
    assert!(scheduled >= 60, "only {scheduled} kernels got code");
}

#[test]
fn four_unmeasured_cases_stay_within_the_bound_and_serve_both_common_levels() {
    for lifted in four_cases() {
        let source = source(lifted.kernel(), Vec::new());
        assert_bounded(&lifted.name, &source);
        assert!(serves(&source, Isa::Avx512) && serves(&source, Isa::Avx2), "{}", lifted.name);
    }
}

#[test]
fn the_four_bulkiest_winners_stay_within_the_bound_and_keep_the_copies_that_were_timed() {
    for lifted in four_cases() {
        let kernel = lifted.kernel();
        let winners = |&case: &usize| {
            let sizes = kernel.guessed_sizes(Some(case));
            let size = |config: &Config| kernel.code_size(config, Some(&sizes));
            let config = kernel.space(&sizes, Machine::typical(Isa::Avx512)).suggestions().into_iter().max_by_key(size);
            let winner =
                Winner { isa: Isa::Avx512, model: None, sizes: kernel.named_sizes(&sizes), config: config.unwrap() };
            Winners { current: vec![winner], older: Vec::new() }
        };
        let cases = Vec::from_iter(kernel.cases().iter().map(winners));
        let size = |(case, winners): (usize, &Winners)| {
            kernel.code_size(&winners.current[0].config, Some(&kernel.guessed_sizes(Some(case)))) as usize
        };
        let copies: usize = cases.iter().enumerate().map(size).sum();
        let source = source(kernel, cases);
        if copies < MAX_WINNER_BYTES {
            assert_bounded(&lifted.name, &source);
        } else {
            assert!(source.len() <= copies + MAX_BYTES_BESIDE_WINNERS, "`{}` has {} bytes", lifted.name, source.len());
        }
        assert!((0..4).all(|case| source.contains(&format!("mod case{case} "))), "{}", lifted.name);
        assert!(serves(&source, Isa::Avx512) && serves(&source, Isa::Avx2), "{}", lifted.name);
    }
}
