//! Prints the bytes of source that each kernel in a file gets on x86-64 with no record: `cargo run --example source_size FILE`.

use autotune_tests::lifting::lift_all;
use tune_loops::{Brief, Isa};

fn main() {
    let file = std::fs::read_to_string(std::env::args().nth(1).expect("a file's name")).expect("a file");
    let brief = Brief { levels: vec![Isa::Avx512, Isa::Avx2, Isa::Portable], ..Brief::default() };
    for lifted in lift_all(&file) {
        let modules = lifted.instances.all.iter().flat_map(|kernel| kernel.bake(&brief).expect("legal code").modules);
        println!("{} {}", lifted.name, modules.map(|module| module.len()).sum::<usize>());
    }
}
