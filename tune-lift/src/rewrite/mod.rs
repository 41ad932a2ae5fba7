//! Changes to a function's LLVM IR before it is executed, each of which keeps its meaning.

pub mod halves;
pub mod pushes;
pub mod stores;
