//! The engine on its own.
//!
//! `tune-build` depends on this package. Since it has no library, Cargo locks and fetches all that the engine is made
//! of, and compiles none of it.

fn main() -> std::process::ExitCode {
    tune_engine::main()
}
