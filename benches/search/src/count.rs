//! Counts the constrained spaces of a file such as Kernel Tuner's benchmarks define, and times that.

use std::time::Instant;

use serde_json::Value;
use tune_knobs::KnobKernel;
use tune_loops::Isa;
use tune_syntax::Kernel;

const REPEATS: usize = 9;

/// Python's chained comparisons and its words for logic, in Rust.
fn in_rust(python: &str) -> String {
    match python.split(" <= ").collect::<Vec<_>>()[..] {
        [low, middle, high] if !python.contains(" or ") => format!("{low} <= {middle}, {middle} <= {high}"),
        _ => python.replace(" or ", " || ").replace(" and ", " && "),
    }
}

/// Prints a JSON object for each space. Its time covers reading the declaration too.
pub fn count(file: &str) {
    let document: Value = serde_json::from_slice(&std::fs::read(file).expect("a readable file")).expect("JSON");
    for space in document["spaces"].as_array().expect("a list of spaces") {
        let knobs =
            space["knobs"].as_object().expect("knobs").iter().map(|(name, values)| format!("{name} = {values}"));
        let needs = space["constraints"].as_array().expect("constraints").iter().filter_map(Value::as_str).map(in_rust);
        let attribute =
            format!("knobs({}), require({})", Vec::from_iter(knobs).join(", "), Vec::from_iter(needs).join(", "));
        let run = |_| {
            let start = Instant::now();
            let syntax = Kernel::parse(
                attribute.parse().expect("tokens"),
                quote::quote!(
                    fn kernel() -> u8 {
                        0
                    }
                ),
            );
            let kernel = syntax.and_then(|syntax| KnobKernel::new(syntax, String::new())).expect("a valid declaration");
            (kernel.space_size(None, Isa::Portable), start.elapsed())
        };
        let mut runs: Vec<_> = (0..REPEATS).map(run).collect();
        runs.sort_by_key(|(_, elapsed)| *elapsed);
        let (size, elapsed) = runs[REPEATS / 2];
        let (name, seconds) = (&space["name"], elapsed.as_secs_f64());
        println!(
            "{}",
            serde_json::json!({ "name": name, "count": size.count, "exact": size.is_exact, "seconds": seconds })
        );
    }
}
