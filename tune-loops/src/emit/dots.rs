//! Dot products of bytes, by the instructions that each level has, for all cells of a tile together.
//!
//! One cell's products form a chain. Taking the cells in turns hides its latency, and lets an unpacked quad leave its
//! register as soon as all rows have used it.

use std::collections::HashMap;

use super::values::{Point, Values};
use crate::expr::{Expr, Op};
use crate::machine::Isa;
use crate::normalise::is_positional;
use crate::schedule::PairSums;

/// A point, with the names of the values that are known there.
pub type Cell = (Point, HashMap<Expr, String>);

const NIBBLES: &str = "V::int_splat(0x0f0f0f0f)";
const SIGNS: &str = "V::int_splat(0x80808080)";

/// Makes the expression for a sum, if it has begun, plus the products of two quads.
type Step<'a, Emitter> = dyn Fn(&mut Emitter, Option<&str>, &str, &str) -> String + 'a;

impl Values<'_> {
    /// The name of the value of `expr` in each cell. Each operation is done for all of them before the next.
    pub fn across(&mut self, expr: Expr, cells: &mut [Cell]) -> Vec<String> {
        let (exprs, (point, done)) = (&self.function.exprs, &cells[0]);
        let is_given = done.contains_key(&expr) || point.packed.iter().any(|(packed, _)| *packed == expr);
        match exprs[expr].op {
            _ if is_given || is_positional(exprs, expr) => {}
            Op::DotBytes { unsigned, signed } => {
                let sums = self.dot_products(expr, [unsigned, signed], cells);
                cells.iter_mut().zip(sums).for_each(|((_, done), sum)| _ = done.insert(expr, sum));
            }
            _ => {
                for &operand in &exprs[expr].operands {
                    let is_fused = self.fused_products.get(&expr) == Some(&operand);
                    let parts = if is_fused { &exprs[operand].operands[..] } else { &[operand] };
                    parts.iter().for_each(|&part| drop(self.across(part, cells)));
                }
            }
        }
        cells.iter_mut().map(|(point, done)| self.value(expr, point, done)).collect()
    }

    fn dot_products(&mut self, expr: Expr, limits: [u8; 2], cells: &mut [Cell]) -> Vec<String> {
        let (start, quads) = self.function.exprs[expr].operands.split_first().expect("a dot product has a start");
        let (sums, v) = (self.across(*start, cells), cells[0].0.lanes.rust_type());
        let mut chain = |this: &mut Self, sums, step: &dyn Fn(&mut Self, &str, &str, &str) -> String| {
            this.chain(quads, Some(sums), cells, &|this, sum, left, right| {
                step(this, sum.unwrap_or_default(), left, right)
            })
        };
        let call = |name: &'static str| move |_: &mut Self, a: &str, b: &str, c: &str| format!("{name}({a}, {b}, {c})");
        match self.layout.level {
            _ if v == "S" => chain(self, sums, &call("S::dot_bytes")),
            Isa::Avx2Vnni | Isa::Avx512Vnni | Isa::NeonI8mm => chain(self, sums, &call("isa::dot_bytes")),
            Isa::NeonDotprod if limits[0] <= 127 => chain(self, sums, &call("isa::dot_signed_bytes")),
            // A `u8` is 128 more than the `i8` with its highest bit inverted.
            Isa::NeonDotprod => {
                let zeros = vec![self.bind("V::int_splat(0)".into()); sums.len()];
                let sums = chain(self, sums, &|this, sum, left, right| {
                    format!("isa::dot_signed_bytes({sum}, {}, {right})", this.bind(format!("V::xor({left}, {SIGNS})")))
                });
                let excess =
                    chain(self, zeros, &|_, sum, _, right| format!("isa::dot_signed_bytes({sum}, {SIGNS}, {right})"));
                sums.iter().zip(excess).map(|(sum, excess)| self.bind(format!("V::int_sub({sum}, {excess})"))).collect()
            }
            Isa::Avx2 | Isa::Avx512 => self.pair_sums(quads, PairSums::new(limits), sums, cells),
            Isa::Neon | Isa::Simd128 | Isa::Portable => chain(self, sums, &call("V::dot_bytes")),
        }
    }

    /// Applies `step` to each cell's sum so far and each two of `quads` in turn.
    fn chain(
        &mut self,
        quads: &[Expr],
        mut sums: Option<Vec<String>>,
        cells: &mut [Cell],
        step: &Step<'_, Self>,
    ) -> Vec<String> {
        for pair in quads.chunks(2) {
            let [left, right] = [pair[0], pair[1]].map(|quad| self.across(quad, cells));
            let next = (0..cells.len()).map(|at| {
                let value = step(self, sums.as_ref().map(|sums| &*sums[at]), &left[at], &right[at]);
                self.bind(value)
            });
            sums = Some(next.collect());
        }
        sums.unwrap_or_default()
    }

    /// With `pmaddubsw`, whose sums are widened before they could saturate or wrap.
    fn pair_sums(&mut self, quads: &[Expr], plan: PairSums, mut sums: Vec<String>, cells: &mut [Cell]) -> Vec<String> {
        let shifts: &[Option<u32>] = if plan.takes_nibbles { &[Some(0), Some(4)] } else { &[None] };
        for (batch, shift) in
            quads.chunks(2 * plan.batch).flat_map(|batch| shifts.iter().map(move |shift| (batch, shift)))
        {
            let shorts = self.chain(batch, None, cells, &|this, sum, left, right| {
                let left = match shift {
                    None => left.to_owned(),
                    Some(0) => this.bind(format!("V::and({left}, {NIBBLES})")),
                    Some(shift) => this.bind(format!("V::and(V::shift_right_unsigned({left}, {shift}), {NIBBLES})")),
                };
                let products = format!("V::dot_byte_pairs({left}, {right})");
                sum.map_or(products.clone(), |sum| format!("V::add_pairs({sum}, {products})"))
            });
            let weights = self.bind(format!("V::int_splat({:#x})", 0x0001_0001 << shift.unwrap_or(0)));
            for (sum, shorts) in sums.iter_mut().zip(shorts) {
                *sum = self.bind(format!("V::int_add({sum}, V::dot_pairs({shorts}, {weights}))"));
            }
        }
        sums
    }
}
