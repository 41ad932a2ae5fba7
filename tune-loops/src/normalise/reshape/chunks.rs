//! Cuts a loop that only totals hold in order into chunks, which threads can share.
//!
//! ```text
//! for i { sum += x[i] }    →    for c { let own = 0; for i in chunk c { own += x[i] } part[c] = own }    for c { sum += part[c] }
//! ```
//!
//! The chunks depend on the sizes alone, so the result is the same on every call, with any number of threads.

use super::totals::totals;
use crate::expr::{Access, Op};
use crate::ir::{Assignment, Axis, Statement, Storage, declared};
use crate::normalise::program::Step;
use crate::normalise::{Normaliser, Stage};
use crate::poly::Poly;

const MAX_CHUNKS: i64 = 64;
/// The chunks of an innermost loop are multiples of this, which repays starting its vectors.
const INNERMOST_GRANULE: i64 = 8192;

impl Normaliser {
    pub(super) fn add_chunks(&mut self, axis: &Axis, body: &[Statement], steps: &mut Vec<Step<Stage>>) -> Option<()> {
        let totals = totals(axis, body, self.exactness, &mut self.function);
        if !self.recipe.is_threaded || totals.is_empty() || !axis.extent.is_fixed() {
            return None;
        }
        let mut body_of_chunk = body.to_vec();
        let function = &mut self.function;
        let owns = Vec::from_iter(
            totals.iter().map(|it| function.new_variable("a subtotal", function.arrays[it.0.array].element)),
        );
        let own = |access: &Access| totals.iter().position(|total| total.0 == *access).map(|at| owns[at].clone());
        for statement in &mut body_of_chunk {
            statement.change(&mut |it| {
                it.value = function.exprs.redirect(it.value, &own);
                it.to = own(&it.to).unwrap_or_else(|| it.to.clone());
            });
        }
        let (mut starts, mut ends, mut merges) = (Vec::new(), Vec::new(), Vec::new());
        let is_innermost =
            !body.iter().any(|it| matches!(it, Statement::Loop(inner, _) if inner.extent.constant().is_none()));
        let (granule, extent) =
            (if is_innermost { INNERMOST_GRANULE } else { 1 }, function.lower_bounds.positive(&axis.extent));
        let length = &(&extent.quotient(&(MAX_CHUNKS * granule).into()) + 1) * granule;
        let chunks =
            function.new_axis(&format!("chunks of {}", axis.name), (&(&extent + &length) + -1).quotient(&length));
        for ((total, combine), own) in totals.iter().zip(&owns) {
            let (ty, op) = (function.arrays[total.array].element, combine.op());
            let array = function.new_array("the subtotals", ty, Storage::Local, MAX_CHUNKS.into());
            let (part, exprs) = (Access { array, index: Poly::axis(chunks.id) }, &mut function.exprs);
            let [so_far, subtotal, stored] =
                [total, own, &part].map(|access| exprs.make(Op::Load(access.clone()), &[], ty));
            let first = if combine.is_idempotent() { so_far } else { exprs.identity(&op, ty) };
            let assign =
                |to: &Access, value, declares| Statement::Assign(Assignment { to: to.clone(), value, declares });
            starts.push(assign(own, first, true));
            ends.push(assign(&part, subtotal, false));
            merges.push(assign(total, exprs.make(op, &[so_far, stored], ty), false));
        }
        let assumed = self.independence(axis, &[&starts[..], &body_of_chunk].concat()).ok()?;
        self.function.assume(assumed);
        let first = &Poly::axis(chunks.id) * &length;
        let inner = Axis { extent: length.at_most(&(&extent - &first)), ..axis.clone() };
        body_of_chunk
            .iter_mut()
            .for_each(|it| it.fix(axis.id, &(&first + &Poly::axis(axis.id)), &mut self.function.exprs));
        let chunk = [starts, vec![Statement::Loop(inner, body_of_chunk)], ends].concat();
        let used = Statement::Loop(chunks.clone(), chunk.clone()).arrays(&self.function.exprs);
        self.recipe.is_threaded = false;
        self.in_order(&chunks, steps, |this, inner| this.add(&chunk, inner, true));
        if let Some(Step::Loop(_, _, shared)) = steps.last_mut() {
            *shared = Some(&used - &declared(&chunk));
        }
        self.in_order(&chunks, steps, |this, inner| this.add(&merges, inner, true));
        self.recipe.is_threaded = true;
        Some(())
    }
}
