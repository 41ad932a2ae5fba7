//! The `half` crate's conversions between `f16` and `f32`.
//!
//! Each tests for F16C at run time, and gives the same bits either way. So the test is dropped in favour of the function
//! that uses the instruction, and that is written as arithmetic without branches.

use tune_loops::Scalar;
use tune_loops::expr::{Expr, Op, Test};

use super::Lifter;
use super::calls::{self, Known};
use super::names::{callers, demangled};
use crate::llvm::{Function, Instruction, Module, Operation, Terminator};

/// Not `f64_to_f16`, which rounds twice on one of its ways.
const CONVERSIONS: [&str; 2] = ["half::binary16::arch::f16_to_f32", "half::binary16::arch::f32_to_f16"];
/// What is added to the bits of an `f32` for the difference between the two biases of the exponent.
const REBIAS: i32 = (127 - 15) << 23;

pub fn drop_tests(module: &Module<'_>, code: &mut Function<'_>) {
    for number in 0..code.blocks.len() {
        let Some((load, target)) = test_at(module, code, number) else { continue };
        let block = &mut code.blocks[number];
        block.instructions[load].operation = Operation::Withheld("it tests which features the CPU has");
        block.terminator = Terminator::Jump(target);
    }
}

/// If the block `number` starts such a test, the position of its load of the features, and the block that uses F16C.
fn test_at(module: &Module<'_>, code: &Function<'_>, number: usize) -> Option<(usize, usize)> {
    let is_pure = |instruction: &Instruction<'_>| matches!(instruction.operation, Operation::Apply { .. });
    let block = &code.blocks[number];
    let load = block.instructions.iter().rposition(|instruction| !is_pure(instruction))?;
    let (Operation::Unknown("load"), &Terminator::Branch(_, first, later)) =
        (&block.instructions[load].operation, &block.terminator)
    else {
        return None;
    };
    let is_conversion = |location: Option<u32>| {
        let mut paths = callers(module, location)
            .map(|function| format!("{}::{}", module.namespace(&function), function.text("name")));
        let caller = paths.find(|path| !["core::", "std_detect::"].iter().any(|library| path.starts_with(library)));
        caller.is_some_and(|path| CONVERSIONS.contains(&&*path))
    };
    // The features are found out at the first call, and are known at later ones.
    let hardware = |test: usize| {
        let detects = |instruction: &Instruction<'_>| {
            matches!(&instruction.operation, Operation::Call { function, .. }
                if demangled(function) == "std_detect::detect::cache::detect_and_initialize")
        };
        let converts = |&next: &usize| {
            let Some(first) = code.blocks[next].instructions.first() else { return false };
            let Operation::Call { function, .. } = &first.operation else { return false };
            matches!(calls::known(module, function), Some(Known::Half { .. })) && is_conversion(first.location)
        };
        let block = &code.blocks[test];
        let is_plain = block.instructions.iter().all(|instruction| is_pure(instruction) || detects(instruction));
        block.terminator.successors().into_iter().find(converts).filter(|_| is_plain)
    };
    let target =
        hardware(first).filter(|&target| hardware(later) == Some(target) && code.blocks[target].phis.is_empty())?;
    is_conversion(block.instructions[load].location).then_some((load, target))
}

impl Lifter<'_> {
    fn with(&mut self, op: Op, value: Expr, constant: i32) -> Expr {
        let constant = self.function.exprs.whole(constant.into(), Scalar::I32);
        self.make(op, &[value, constant], Scalar::I32)
    }

    /// `below` where `value` is less than `limit`, and `rest` elsewhere.
    fn split(&mut self, value: Expr, limit: i32, below: Expr, rest: Expr) -> Expr {
        let limit = self.function.exprs.whole(limit.into(), Scalar::I32);
        let is_below = self.compare(Test::Less, value, limit);
        self.select(is_below, below, rest)
    }

    /// The `f32` that the `u16` `bits` stand for. A NaN becomes a quiet one.
    pub(super) fn widened_half(&mut self, bits: Expr) -> Expr {
        let bits = self.resized(bits, Scalar::I32);
        let (sign, size) = (self.with(Op::And, bits, 0x8000), self.with(Op::And, bits, 0x7fff));
        let (sign, shifted) = (self.with(Op::Shl, sign, 16), self.with(Op::Shl, size, 13));

        let count = self.make(Op::Cast, &[size], Scalar::F32);
        let least = self.function.exprs.float(1.0 / f64::from(1 << 24), Scalar::F32);
        let subnormal = self.make(Op::Mul, &[count, least], Scalar::F32);
        let (subnormal, normal) = (self.retyped(subnormal, Scalar::I32), self.with(Op::Add, shifted, REBIAS));
        let (infinite, nan) = (self.with(Op::Or, shifted, 0x7f80_0000), self.with(Op::Or, shifted, 0x7fc0_0000));

        let ranges = [(0x7c01, infinite), (0x7c00, normal), (0x400, subnormal)];
        let value = ranges.into_iter().fold(nan, |rest, (limit, below)| self.split(size, limit, below, rest));
        let value = self.make(Op::Or, &[value, sign], Scalar::I32);
        self.retyped(value, Scalar::F32)
    }

    /// The bits of the `f16` nearest to `value`, or of the even one of two.
    pub(super) fn narrowed_half(&mut self, value: Expr) -> Expr {
        let bits = self.retyped(value, Scalar::I32);
        let (sign, size) = (self.with(Op::Shr, bits, 16), self.with(Op::And, bits, i32::MAX));
        let (sign, kept) = (self.with(Op::And, sign, 0x8000), self.with(Op::Shr, size, 13));

        // The last bit of a half is worth as much as that of the least `f16`, so the sum is rounded as needed.
        let (small, half) = (self.retyped(size, Scalar::F32), self.function.exprs.float(0.5, Scalar::F32));
        let sum = self.make(Op::Add, &[small, half], Scalar::F32);
        let sum = self.retyped(sum, Scalar::I32);
        let subnormal = self.with(Op::And, sum, 0x7ff);
        let (odd, raised) = (self.with(Op::And, kept, 1), self.with(Op::Add, size, 0xfff - REBIAS));
        let raised = self.make(Op::Add, &[raised, odd], Scalar::I32);
        let (normal, infinite) = (self.with(Op::Shr, raised, 13), self.function.exprs.whole(0x7c00, Scalar::I32));
        let payload = self.with(Op::And, kept, 0x3ff);
        let nan = self.with(Op::Or, payload, 0x7e00);

        let ranges = [(0x7f80_0001, infinite), (0x4780_0000, normal), (0x3880_0000, subnormal)];
        let value = ranges.into_iter().fold(nan, |rest, (limit, below)| self.split(size, limit, below, rest));
        let value = self.make(Op::Or, &[value, sign], Scalar::I32);
        self.resized(value, Scalar::U16)
    }
}
