//! Times loops that compilers give up on, tuned, against their plain build, C and hand-written SIMD.

mod benchmark;
mod c;
mod compare;
mod dependent;
mod intrinsics;
mod more;
mod narrow;
mod race;
mod table;

use std::process::ExitCode;
use std::thread;

use crate::benchmark::{Benchmark, Run};
use crate::table::Table;

const USAGE: &str = "usage: cargo run --release -- [--check] [GROUP | KERNEL]…
It needs gcc and clang, on the PATH or in GCC and CLANG. `--check` compares results, and times nothing.";

const GROUPS: [(&str, &[Benchmark]); 3] = [("dependent", dependent::ALL), ("narrow", narrow::ALL), ("more", more::ALL)];

fn main() -> ExitCode {
    let (flags, names): (Vec<_>, Vec<_>) = std::env::args().skip(1).partition(|argument| argument == "--check");
    let is_timed = flags.is_empty();
    let selects = |name: &str, group: &str, benchmark: &Benchmark| name == group || name == benchmark.kernel();
    let is_known = |name: &str| GROUPS.iter().any(|(group, all)| all.iter().any(|each| selects(name, group, each)));
    if let Some(unknown) = names.iter().find(|name| !is_known(name)) {
        eprintln!("there is no group or kernel `{unknown}`\n{USAGE}");
        for (group, all) in GROUPS {
            let mut kernels = Vec::from_iter(all.iter().map(Benchmark::kernel));
            kernels.dedup();
            eprintln!("{group}: {}", kernels.join(" "));
        }
        return ExitCode::FAILURE;
    }

    let mut status = ExitCode::SUCCESS;
    for (group, all) in GROUPS {
        let mut table = Table::new(group);
        for benchmark in all {
            if !names.is_empty() && !names.iter().any(|name| selects(name, group, benchmark)) {
                continue;
            }
            // A new thread starts `autotune::random` again, so the data does not depend on what else is selected.
            let measure = |is_hundredth| {
                let measuring = thread::spawn(move || (benchmark.measure)(Run { is_hundredth, is_timed }));
                measuring.join().expect("no kernel panics")
            };
            let (case, hundredth) = (measure(false), benchmark.has_hundredth.then(|| measure(true)));
            for fault in case.faults.iter().chain(hundredth.iter().flat_map(|measured| &measured.faults)) {
                eprintln!("WRONG {}: {fault}", benchmark.name);
                status = ExitCode::FAILURE;
            }
            if is_timed {
                table.print_row(benchmark.name, &case, hundredth.as_ref());
            } else {
                println!("checked {}: {}", benchmark.name, case.schedule);
            }
        }
        table.print_summary();
    }
    status
}
