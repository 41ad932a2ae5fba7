//! Reads the text of an LLVM module. Only the functions, globals and metadata that are asked for are parsed.
//!
//! Whatever is not on its closed lists of instructions, flags and types becomes [`Operation::Unknown`].

mod function;
mod inline;
mod metadata;
mod module;
mod node;
mod parse_function;
mod parse_operands;
mod tokens;
mod types;

pub use self::function::{Block, Function, Instruction, Operation, Phi, Terminator};
pub use self::inline::Inlining;
pub use self::module::Module;
pub use self::node::Node;
pub use self::types::{Operand, Type, Typed};
