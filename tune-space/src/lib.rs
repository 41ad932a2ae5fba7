//! Configurations, the spaces that they form, and instruction sets.
//!
//! Internal to `autotune`, but for what `tune-core` exports of it.

mod isa;
mod serial;
mod space;
mod value;

pub use crate::isa::Isa;
pub use crate::space::{Knob, Space};
pub use crate::value::{Config, Value};
