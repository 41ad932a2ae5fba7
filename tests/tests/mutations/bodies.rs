//! The LLVM IR of loop kernels.

use std::fs;

use autotune_tests::lifting::{CORPUS, brief, llvm_ir, spliced};
use autotune_tests::repository;
use fastrand::Rng;
use tune_core::Config;
use tune_lift::Lifter;
use tune_loops::{Isa, LoopKernel, Sizes};

use crate::{Announce, fuzz};

#[rustfmt::skip]
const WORDS: [&str; 24] = [
    "", "0", "1", "-1", "9223372036854775807", "-9223372036854775808", "poison", "null", "i1", "i8", "i64", "i128", "float", "ptr",
    "<4 x float>", "add", "mul", "udiv", "shl", "ult", "eq", "(", "[", "!0",
];

fn read(file: &str) -> String {
    fs::read_to_string(repository().join(file)).unwrap()
}

/// Generated code must at least be Rust.
pub fn bake(kernel: &LoopKernel, winner: Option<(&Sizes, &Config)>) {
    kernel
        .bake(&brief(kernel, Isa::Avx2, winner))
        .unwrap()
        .modules
        .iter()
        .for_each(|module| drop(syn::parse_file(module).unwrap()));
}

/// Drops or repeats a line, or replaces one of its words by another of the same lines or by one of [`WORDS`].
fn damage(lines: &mut Vec<String>, rng: &mut Rng) {
    let (at, other) = (rng.usize(..lines.len()), lines[rng.usize(..lines.len())].clone());
    let mut words: Vec<_> = lines[at].split(' ').collect();
    match rng.u8(..8) {
        0 => drop(lines.remove(at)),
        1 => lines.insert(at, other),
        way => {
            let replaced = rng.usize(..words.len());
            words[replaced] =
                if way < 5 { rng.choice(WORDS) } else { rng.choice(other.split(' ').collect::<Vec<_>>()) }.unwrap();
            lines[at] = words.join(" ");
        }
    }
}

#[test]
fn damaged_llvm_ir_is_lifted_or_left_as_written() {
    fuzz(0..160, || {
        let files = [CORPUS[0], CORPUS[5]].map(|file| (read(file), llvm_ir(&read(file)).unwrap().0));
        move |rng: &mut Rng, announce: Announce<'_>| {
            let (file, text) = rng.choice(&files).unwrap();
            let mut all = spliced(file, &|_, _| Default::default()).1;
            let probes = all.swap_remove(rng.usize(..all.len()));
            let start = text.find(&format!(" @{}_0(", probes.marker().replace("marker", "probe"))).unwrap();
            let end = start + text[start..].find("\n}").unwrap();
            let mut lines: Vec<_> = text[start..end]
                .lines()
                .filter(|line| !line.contains("#dbg") && !line.is_empty())
                .map(str::to_owned)
                .collect();
            (0..rng.usize(1..3)).for_each(|_| damage(&mut lines, rng));
            announce(lines.join("\n"));
            let damaged = [&text[..start], &lines.join("\n"), &text[end..]].concat();
            let lifter = Lifter::new(&damaged);
            let instances = lifter.lift(&probes, &Some);
            if rng.u8(..4) == 0
                && let Ok(twin) = lifter.lift_twin(&probes, &Some)
            {
                twin.program(&Config::new()).unwrap();
            }
            // Ranking a space takes far longer than the rest.
            instances.all.iter().filter(|_| rng.u8(..8) == 0).for_each(|kernel| bake(kernel, None));
            instances.obstacles.is_empty()
        }
    });
}
