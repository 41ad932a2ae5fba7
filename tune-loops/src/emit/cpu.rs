//! The test of which CPU runs the code.

use crate::Branch;

/// Rust for whether `cpu` is one of the branch's.
pub fn is_cpu(Branch { isa, model, .. }: &Branch) -> String {
    let level = format!("rt::cpu::Level::{:?}", isa.base());
    let test = match model {
        Some([vendor, family, model]) => format!("cpu.is(rt::cpu::Cpu::new({level}, {vendor}, {family}, {model}))"),
        None => format!("cpu.has({level})"),
    };
    if *isa == isa.base() { test } else { format!("{test} && rt::cpu::Extension::{isa:?}.is_present()") }
}
