//! A knob kernel as the macro needs it: its signature, constraints and defaults, and what becomes of its body.

mod body;
mod cases;
pub mod constraint;
mod copies;
mod foreign;
mod function;
pub mod generics;
mod inputs;
mod instances;
pub mod signature;
pub mod tokens;

pub use self::copies::COPY_KNOB;
pub use self::function::KnobFunction;
pub use self::inputs::hide_arguments;
