//! The Rust that is put around the body of a loop kernel, and what the macro asks the engine about it.

mod call;
mod cases;
mod instance;
mod probes;
mod protocol;
pub mod regions;
mod seal;

pub use self::cases::{check_cases, lacking, type_checks};
pub use self::instance::{Elided, Instance, Probe, borrowed, generic_names};
pub use self::probes::{Probes, inline_always};
pub use self::protocol::{Briefs, Code, CompileError, Place, Reply, Request, Round};
pub use self::seal::Seal;
pub use crate::arguments::{argument_ident, argument_name, argument_type};
