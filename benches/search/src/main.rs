//! The parts of the search's benchmark that need the crates' insides. `benches/search.py` runs them.

mod count;
mod overhead;
mod record;
mod search_setup;

use std::process::ExitCode;

use crate::search_setup::SearchSetup;

const USAGE: &str = "usage: bench-search count SPACES.json
       bench-search record KERNEL CASE KNOB=VALUE,VALUE…
       bench-search overhead KERNEL CASE STRATEGY TRIALS BATCH";

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let number = |text: &str| text.parse().expect("a whole number");
    match &arguments[..] {
        [verb, file] if verb == "count" => count::count(file),
        [verb, kernel, case, axes @ ..] if verb == "record" => record::record(&SearchSetup::new(kernel, case), axes),
        [verb, kernel, case, strategy, trials, batch] if verb == "overhead" => {
            overhead::overhead(&SearchSetup::new(kernel, case).space(), strategy, number(trials), number(batch));
        }
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}
