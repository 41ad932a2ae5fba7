//! Running values for all lanes at once. Each round brings in what lies twice as far back as in the round before.

use super::Vectors;
use super::turn::Steps;
use crate::expr::{Expr, Op};
use crate::normalise::Scan;
use crate::scalar::Scalar;

impl Vectors<'_> {
    /// Rust for the vector that `op` leaves any other alone with.
    pub(super) fn identity(&self, op: &Op, ty: Scalar) -> String {
        self.splat(&ty.literal(op.identity(ty)), ty)
    }

    /// Rust for `a` and `b` combined. A sum or a product has only the right low bits.
    pub(super) fn combined(&self, op: &Op, ty: Scalar, a: &str, b: &str) -> String {
        let prefix = match op {
            _ if ty.is_float() => "",
            Op::And | Op::Or | Op::Xor => "",
            Op::Min | Op::Max if !ty.is_signed() => "unsigned_",
            _ => "int_",
        };
        format!("V::{prefix}{}({a}, {b})", format!("{op:?}").to_lowercase())
    }

    /// How far back each round looks.
    fn rounds(&self, period: usize) -> Vec<i64> {
        std::iter::successors(Some(period as i64), |lag| Some(2 * lag))
            .take_while(|&lag| lag < self.of.layout.lanes)
            .collect()
    }

    /// Each lane of `vector` combined with all that lie a multiple of `period` before it.
    fn running(&mut self, op: &Op, ty: Scalar, mut vector: String, period: usize) -> String {
        let identity = self.values.bind(self.identity(op, ty));
        for lag in self.rounds(period) {
            vector = self.values.bind(self.combined(
                op,
                ty,
                &format!("V::shift_in::<{lag}>({identity}, {vector})"),
                &vector,
            ));
        }
        vector
    }

    pub(super) fn scan(&mut self, fold: usize, scan: &Scan, echoes: &[usize], is_periodic: bool, steps: &mut Steps) {
        let (ty, before) = (self.type_of(fold), self.current(&format!("before{fold}")));
        let last = format!("V::broadcast({before}, V::LANES - 1)");
        let next = match *scan {
            Scan::Combine { ref op, term } if is_periodic => {
                let (term, period) = (self.value(term, steps), echoes.len() + 1);
                let start = format!("V::shift_in::<{period}>({before}, {})", self.identity(op, ty));
                let started = self.values.bind(self.combined(op, ty, &start, &term));
                self.running(op, ty, started, period)
            }
            Scan::Combine { ref op, term } => {
                let term = self.value(term, steps);
                let running = self.running(op, ty, term, 1);
                self.combined(op, ty, &last, &running)
            }
            Scan::Linear { factor, term } => self.linear(ty, factor, term, &last, steps),
            Scan::Fill { when, value } => {
                let (mut when, mut value) = (self.value(when, steps), self.value(value, steps));
                for lag in self.rounds(1) {
                    value =
                        self.values.bind(format!("V::blend({when}, {value}, V::shift_in::<{lag}>({value}, {value}))"));
                    when = self.values.bind(format!("V::or({when}, V::shift_in::<{lag}>(V::int_splat(0), {when}))"));
                }
                format!("V::blend({when}, {value}, {last})")
            }
            Scan::Extreme { ref op, step, other, .. } => {
                // With the steps so far taken off, it is a running least or greatest value, which may be negative.
                let (signed, step, other) =
                    (self.of.stage.lane.signed_integer(), self.value(step, steps), self.value(other, steps));
                let walked = self.running(&Op::Add, signed, self.values.narrowed("V", &step, ty.signed()), 1);
                let level = self.values.bind(format!("V::int_sub({other}, {walked})"));
                let running = self.running(op, signed, level, 1);
                format!("V::int_add({}, {walked})", self.combined(op, signed, &last, &running))
            }
        };
        let next = self.values.bind(self.values.narrowed("V", &next, ty));
        self.delay(fold, echoes, &next, steps);
        let is_right = match *scan {
            Scan::Extreme { update, .. } => format!("V::int_equal({}, {next})", self.value(update, steps)),
            // A product of factors may overflow where no running value does.
            Scan::Linear { .. } if ty.is_float() => format!("V::equal(V::sub({next}, {next}), V::int_splat(0))"),
            _ => return,
        };
        steps.exits.push(self.values.bind(format!("V::xor({is_right}, V::int_splat(-1))")));
    }

    fn linear(&mut self, ty: Scalar, factor: Expr, term: Expr, last: &str, steps: &mut Steps) -> String {
        let (mut factor, mut term) = (self.value(factor, steps), self.value(term, steps));
        let mul_add = |a: &str, b: &str, c: &str| match ty.is_float() {
            true => format!("V::mul_add({a}, {b}, {c})"),
            false => format!("V::int_add(V::int_mul({a}, {b}), {c})"),
        };
        let [zero, one] = [Op::Add, Op::Mul].map(|op| self.values.bind(self.identity(&op, ty)));
        for lag in self.rounds(1) {
            term = self.values.bind(mul_add(&factor, &format!("V::shift_in::<{lag}>({zero}, {term})"), &term));
            let earlier = format!("V::shift_in::<{lag}>({one}, {factor})");
            factor = self.values.bind(self.combined(&Op::Mul, ty, &factor, &earlier));
        }
        mul_add(&factor, last, &term)
    }
}
