//! The code of a [`Sweep`]: whole turns of vectors, with single masked ones before and after them.

mod carries;
mod scans;
mod single;
mod turn;

use std::collections::{BTreeMap, HashMap};

use super::code::{Code, emit};
use super::stage_code::{StageCode, local};
use super::values::{Lanes, STEP, Values};
use crate::expr::{Expr, Op};
use crate::ir::AxisId;
use crate::normalise::{Carry, Sweep, VectorPlan};
use crate::scalar_code::Printer;
use crate::schedule::Store;

/// Fewer vectors than this do not repay one more masked one.
const MIN_ALIGNED_VECTORS: i64 = 32;

struct Vectors<'a> {
    of: &'a StageCode<'a>,
    plan: &'a VectorPlan,
    axis: AxisId,
    values: Values<'a>,
    /// The vectors that are the same in all steps.
    uniform: HashMap<Expr, String>,
    /// What each variable that turns hand on has become in the turn at hand.
    pending: BTreeMap<String, String>,
}

/// The variable that holds a fold before and after the sweep.
fn accumulator(fold: usize) -> String {
    format!("acc{fold}")
}

impl StageCode<'_> {
    pub(super) fn sweep(&self, code: &mut Code, sweep: &Sweep) {
        let (stage, axis) = (self.stage, &self.stage.reducing[0]);
        let is_guarded = |array| stage.guards(array, self.function);
        let printer = &mut Printer::new(self.function, &is_guarded);
        emit!(code, "{{\nlet extent{0}: isize = {1};\nif extent{0} > 0 {{", axis.id, axis.extent);
        let accumulators = Vec::from_iter((0..stage.folds.len()).map(accumulator));
        self.start(code, printer, &accumulators, "let mut ");
        match sweep.plan.as_ref().filter(|_| self.layout.schedule.vector.is_some()) {
            Some(plan) => {
                self.vector_types(code);
                let (uniform, pending) = Default::default();
                code.lines(
                    &Vectors { of: self, plan, axis: axis.id, values: Values::new(self), uniform, pending }.emit(),
                );
            }
            None => self.single_steps(code, printer, sweep, &accumulators),
        }
        self.finish(code, printer, &[(Vec::new(), accumulators)]);
        code.lines("}\n}");
    }

    /// `V` has the stage's lanes, and `B` sums bytes in the same register.
    fn vector_types(&self, code: &mut Code) {
        let narrow = |bits: u32| format!("isa::NarrowOperations<isa::F32, i{bits}, u{bits}>");
        match self.stage.lane {
            lane if lane.is_float() => emit!(code, "type V = isa::Operations<isa::{}>;", lane.name().to_uppercase()),
            lane => emit!(code, "type V = {};", narrow(lane.bits())),
        }
        emit!(code, "type B = {};", narrow(8));
    }
}

impl Vectors<'_> {
    fn lanes(&self, is_masked: bool) -> Lanes {
        Lanes { axis: Some(self.axis), count: if is_masked { Some("count") } else { None } }
    }

    fn emit(mut self) -> String {
        let (layout, step) = (self.of.layout, format!("{STEP}{}", self.axis));
        self.hoist();
        // Seeing a zero shifted in, the compiler picks an instruction that waits for its old result on some processors.
        if self.plan.carries.iter().any(|(_, carry)| matches!(carry, Carry::Scan { .. })) {
            self.values.barrier("let zero = V::pin(V::int_splat(0));");
        }
        self.start_carries();
        let head = if layout.schedule.store == Store::Aligned { self.misalignment() } else { "0isize".into() };
        self.values.barrier(format!(
            "let (mut {step}, mut head, mut whole, mut end) = (0isize, {head}, extent{0}, extent{0});\n\
             loop {{\nwhile head <= 0 && {step} < whole - {1} {{",
            self.axis,
            layout.lanes * layout.schedule.unroll - 1
        ));
        self.values.prefetch = layout.schedule.prefetch;
        // A store can be made only once it is known that no earlier step exits.
        let has_stores = !self.plan.stores.is_empty() || !self.plan.compactions.is_empty();
        match has_stores && self.may_exit() {
            true => (0..layout.schedule.unroll).for_each(|chain| self.turn(chain..chain + 1, false)),
            false => self.turn(0..layout.schedule.unroll, false),
        }
        self.values.prefetch = 0;
        self.values.barrier(format!(
            "}}\nif {step} >= end {{ break; }}\n\
             let count = lesser(if head > 0 {{ lesser(head, V::LANES) }} else {{ V::LANES }}, end - {step});"
        ));
        self.turn(0..1, true);
        self.values.barrier("head -= count;\n}");
        self.finish_carries();
        self.values.finish()
    }

    fn may_exit(&self) -> bool {
        self.of.stage.sweep.as_ref().is_some_and(|sweep| sweep.exit.is_some())
    }

    /// Computes the largest parts that all steps share, on single numbers.
    fn hoist(&mut self) {
        let (function, stage) = (self.of.function, self.of.stage);
        let (exprs, is_guarded) = (&function.exprs, |array| stage.guards(array, function));
        let roots = self.plan.roots(|expr| exprs[expr].reads);
        let moving = exprs.reachable(roots.clone()).into_iter().filter(|&expr| !exprs.is_uniform(expr, self.axis));
        for expr in Vec::from_iter(moving.flat_map(|expr| exprs[expr].operands.clone()).chain(roots)) {
            let is_constant = matches!(exprs[expr].op, Op::Constant(_));
            if !is_constant && exprs.is_uniform(expr, self.axis) && !self.uniform.contains_key(&expr) {
                let single = Printer::new(function, &is_guarded).block(expr, &ToString::to_string);
                let vector = self.splat(&single, exprs[expr].ty);
                self.uniform.insert(expr, self.values.bind(vector));
            }
        }
    }

    /// Rust for a vector of `single` in every lane.
    fn splat(&self, single: &str, ty: crate::Scalar) -> String {
        self.values.lane_by_lane(single, ty, &self.lanes(false), false)
    }

    /// Rust for the steps after which the vectors of the leading access start cache lines.
    fn misalignment(&self) -> String {
        let access = self.plan.leading_access(self.axis, &self.of.function.exprs).expect("the rules ask for one");
        let (distance, edge) = match self.plan.is_mirrored {
            true => ("past_line_start", local("extent", self.axis)),
            false => ("to_line_start", 0.into()),
        };
        let steps = format!(
            "rt::tiles::{distance}(array{}.wrapping_offset({}))",
            access.array,
            access.index.at(self.axis, &edge)
        );
        format!("if extent{} < {MIN_ALIGNED_VECTORS} * V::LANES {{ 0 }} else {{ {steps} }}", self.axis)
    }
}
