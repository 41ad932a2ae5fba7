//! Prints the loop IR of each kernel in a file, or what stands in its way: `cargo run --example lift FILE [KERNEL…]`.

use autotune_tests::lifting::{lift_all, llvm_ir};
use tune_loops::{Isa, Machine};

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let (file, names) = (std::fs::read_to_string(&arguments[0]).expect("a file"), &arguments[1..]);
    if names == ["--llvm"] {
        return print!("{}", llvm_ir(&file).map_or_else(|errors| errors, |(text, _)| text));
    }
    let isa = std::env::var("LIFT_ISA").ok().and_then(|name| Isa::named(&name)).unwrap_or(Isa::Avx2);
    for lifted in lift_all(&file).iter().filter(|lifted| names.is_empty() || names.contains(&lifted.name)) {
        for obstacle in lifted.instances.obstacles.iter().chain(&lifted.instances.remarks) {
            println!("{}: as written: {obstacle}", lifted.name);
        }
        for kernel in &lifted.instances.all {
            let sizes = kernel.guessed_sizes(kernel.cases().first().copied());
            let config = kernel.space(&sizes, Machine::typical(isa)).best_guess();
            println!(
                "{}{}: {}",
                lifted.name,
                kernel.region().map(|region| format!(", line {}", region.position.line)).unwrap_or_default(),
                kernel
                    .lack_of_schedules(&sizes, isa)
                    .map_or(kernel.describe(&config), |lack| format!("no schedule: {lack}"))
            );
            if !names.is_empty() {
                println!("{}\n{}", kernel.function, kernel.loops(&config));
                let forms = kernel.space(&sizes, Machine::typical(isa)).each_form();
                kernel.layouts().skip(1).for_each(|other| println!("for another layout:\n{}", other.function));
                forms.iter().for_each(|(config, _)| println!("form {}", kernel.describe(config)));
            }
        }
    }
}
