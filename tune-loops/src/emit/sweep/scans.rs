//! Running values for all lanes at once. Each round brings in what lies twice as far back as in the round before.

use super::Vectors;
use super::turn::Steps;
use crate::expr::Op;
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

    /// The name of the [identity](Self::identity) that a round shifts in.
    fn shifted_in(&mut self, op: &Op, ty: Scalar) -> String {
        if op.identity(ty) == 0 { "zero".into() } else { self.values.bind(self.identity(op, ty)) }
    }

    /// How far back each round looks.
    fn rounds(&self, period: usize) -> Vec<i64> {
        std::iter::successors(Some(period as i64), |lag| Some(2 * lag))
            .take_while(|&lag| lag < self.of.layout.lanes)
            .collect()
    }

    /// Each lane of `vector` combined with all that lie a multiple of `period` before it.
    fn running(&mut self, op: &Op, ty: Scalar, mut vector: String, period: usize) -> String {
        let identity = self.shifted_in(op, ty);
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
        let (ty, variable) = (self.type_of(fold), format!("last{fold}"));
        let next = match *scan {
            Scan::Combine { ref op, term } if is_periodic => {
                let (term, period, before) =
                    (self.value(term, steps), echoes.len() + 1, self.current(&format!("before{fold}")));
                let running = self.running(op, ty, term, period);
                let next = self.combined(op, ty, &format!("V::repeat_last::<{period}>({before})"), &running);
                self.values.bind(self.values.narrowed("V", &next, ty))
            }
            _ => {
                let (parts, last) = (self.parts_of(scan, ty, steps), self.current(&variable));
                let next = self.values.bind(self.applied(scan, ty, &parts, &last));
                // Going on from the parts and not from `next` keeps the shuffles out of the chain between vectors.
                let ends = parts
                    .map(|part| format!("V::broadcast({part}, {} - 1)", steps.point.lanes.count.unwrap_or("V::LANES")));
                self.hand_on(variable, self.applied(scan, ty, &ends, &last));
                next
            }
        };
        self.delay(fold, echoes, &next, steps);
        match *scan {
            Scan::Extreme { update, .. } => steps.guesses.push((next, update)),
            // A product of factors may overflow where no running value does.
            Scan::Linear { .. } if ty.is_float() => {
                let is_finite = format!("V::equal(V::sub({next}, {next}), V::int_splat(0))");
                steps.exits.push(self.values.bind(format!("V::xor({is_finite}, V::int_splat(-1))")));
            }
            _ => {}
        }
    }

    /// What all steps up to each lane do together. A [`Scan::Combine`] needs only the first part.
    fn parts_of(&mut self, scan: &Scan, ty: Scalar, steps: &mut Steps) -> [String; 2] {
        match *scan {
            Scan::Combine { ref op, term } => {
                let term = self.value(term, steps);
                [self.running(op, ty, term, 1), String::new()]
            }
            Scan::Linear { factor, term } => {
                let (mut factor, mut term) = (self.value(factor, steps), self.value(term, steps));
                let [zero, one] = [Op::Add, Op::Mul].map(|op| self.shifted_in(&op, ty));
                for lag in self.rounds(1) {
                    term =
                        self.values.bind(mul_add(ty, &factor, &format!("V::shift_in::<{lag}>({zero}, {term})"), &term));
                    let earlier = format!("V::shift_in::<{lag}>({one}, {factor})");
                    factor = self.values.bind(self.combined(&Op::Mul, ty, &factor, &earlier));
                }
                [factor, term]
            }
            Scan::Fill { when, value } => {
                let (mut when, mut value) = (self.value(when, steps), self.value(value, steps));
                for lag in self.rounds(1) {
                    value =
                        self.values.bind(format!("V::blend({when}, {value}, V::shift_in::<{lag}>({value}, {value}))"));
                    when = self.values.bind(format!("V::or({when}, V::shift_in::<{lag}>(zero, {when}))"));
                }
                [when, value]
            }
            // With the steps so far taken off, it is a running least or greatest value, which may be negative.
            Scan::Extreme { ref op, step, other, .. } => {
                let (signed, step, other) =
                    (self.of.stage.lane.signed_integer(), self.value(step, steps), self.value(other, steps));
                let walked = self.running(&Op::Add, signed, self.values.narrowed("V", &step, ty.signed()), 1);
                let level = self.values.bind(format!("V::int_sub({other}, {walked})"));
                [self.running(op, signed, level, 1), walked]
            }
        }
    }

    /// Rust for what steps with these `parts` make of the value `last`.
    fn applied(&self, scan: &Scan, ty: Scalar, [first, second]: &[String; 2], last: &str) -> String {
        let value = match scan {
            Scan::Combine { op, .. } => self.combined(op, ty, last, first),
            Scan::Linear { .. } => mul_add(ty, first, last, second),
            Scan::Fill { .. } => format!("V::blend({first}, {second}, {last})"),
            Scan::Extreme { op, .. } => {
                format!("V::int_add({}, {second})", self.combined(op, self.of.stage.lane.signed_integer(), last, first))
            }
        };
        self.values.narrowed("V", &value, ty)
    }
}

fn mul_add(ty: Scalar, a: &str, b: &str, c: &str) -> String {
    if ty.is_float() { format!("V::mul_add({a}, {b}, {c})") } else { format!("V::int_add(V::int_mul({a}, {b}), {c})") }
}
