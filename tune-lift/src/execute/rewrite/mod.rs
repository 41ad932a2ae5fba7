//! Replaces library code that cannot be followed with what it promises, before a function is executed.

pub mod filters;
pub mod halves;
pub mod pushes;
