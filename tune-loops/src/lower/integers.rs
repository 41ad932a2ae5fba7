//! Integer arithmetic as polynomials, and the conditions under which that is what Rust computes.

use quote::ToTokens;
use syn::{BinOp, Expr, ExprBinary, Ident};

use super::types::{USIZE, Variable};
use super::{Integer, Lowered, Lowering, Slice, stop};
use crate::ir::{Condition, Derived, DerivedOp};
use crate::poly::{Poly, Symbol};

const MOST_TERMS: usize = 64;
const MOST_FACTORS: usize = 12;
const MOST_CONDITIONS: usize = 1024;

impl Lowering {
    /// Demands that `value` is not negative in any iteration.
    pub(super) fn require(&mut self, value: Poly, at: impl ToTokens) -> Lowered<()> {
        for corner in self.lowest(value, &at)?.into_iter().filter(|corner| !corner.is_never_negative()) {
            self.function.conditions.insert(Condition::NotNegative(corner));
        }
        if self.function.conditions.len() > MOST_CONDITIONS {
            return stop(at, format!("this passes the limit of {MOST_CONDITIONS} bounds to check; split the kernel"));
        }
        Ok(())
    }

    /// Demands that `value` does not overflow, where no index's own check would show it.
    pub(super) fn require_fits(&mut self, value: &Poly, at: impl ToTokens) -> Lowered<()> {
        let corners = [self.lowest(value.clone(), &at)?, self.lowest(-value, &at)?].concat();
        let may_overflow = |corner: &Poly| match corner.symbols().count() {
            0 => false,
            1 => corner
                .terms()
                .any(|(symbols, by)| !symbols.is_empty() && (by.abs() > 1 || by * corner.constant_term() > 0)),
            _ => true,
        };
        self.function.conditions.extend(corners.into_iter().filter(may_overflow).map(Condition::Fits));
        Ok(())
    }

    /// Values at corners of the open loops, among which is the least. A linear function has it at a corner.
    fn lowest(&self, value: Poly, at: impl ToTokens) -> Lowered<Vec<Poly>> {
        let mut corners = vec![value];
        for axis in self.loops.iter().rev() {
            let mut next = Vec::new();
            for corner in &corners {
                let stride = corner.stride(axis.id);
                if stride.is_zero() || !(-&stride).is_never_negative() {
                    next.push(corner.at(axis.id, &0.into()));
                }
                if !stride.is_never_negative() {
                    next.push(corner.at(axis.id, &(&axis.extent + -1)));
                }
            }
            next.iter().try_for_each(|corner| within_limits(corner, &at))?;
            corners = next;
        }
        Ok(corners)
    }

    /// An integer of type `kind`, provided that it does not wrap.
    pub(super) fn checked(&mut self, value: Poly, kind: Variable, at: impl ToTokens) -> Lowered<Integer> {
        within_limits(&value, &at)?;
        // The first pass takes an open type for `i32`, and must not refuse anything for that.
        let (least, greatest) = if self.types.is_solved() { self.types.range(kind) } else { (None, None) };
        if let Some(least) = least.filter(|_| !value.is_never_negative()) {
            self.require(&value + -least, &at)?;
        }
        if let Some(greatest) = greatest {
            self.require(&-&value + greatest, &at)?;
        }
        Ok(Integer { value, kind })
    }

    pub(super) fn integer_op(&mut self, binary: &ExprBinary, left: Integer, right: Integer) -> Lowered<Integer> {
        let (kind, a, b) = (left.kind, &left.value, &right.value);
        let power = b.constant().filter(|shift| (0..31).contains(shift)).map(|shift| Poly::from(1 << shift));
        if !matches!(binary.op, BinOp::Shl(_) | BinOp::Shr(_)) {
            self.types.unify(kind, right.kind);
        }
        let value = match (&binary.op, power) {
            (BinOp::Add(_), _) => a + b,
            (BinOp::Sub(_), _) => {
                self.require_fits(a, binary)?;
                a - b
            }
            (BinOp::Mul(_), _) if a.has_axes() && b.has_axes() => {
                return stop(
                    binary,
                    "an integer cannot be a product of loop counters; multiply them as floats or by sizes",
                );
            }
            (BinOp::Mul(_), _) => a * b,
            (BinOp::Div(_), _) => self.derive(DerivedOp::Quotient, a, b, binary)?,
            (BinOp::Rem(_), _) => self.derive(DerivedOp::Remainder, a, b, binary)?,
            (BinOp::Shl(_), Some(power)) => a * &power,
            (BinOp::Shr(_), Some(power)) => self.derive(DerivedOp::Quotient, a, &power, binary)?,
            _ => return stop(binary, "integers in a kernel take `+`, `-`, `*`, `/`, `%` and shifts by a constant"),
        };
        self.checked(value, kind, binary)
    }

    pub(super) fn derive(&mut self, op: DerivedOp, left: &Poly, right: &Poly, at: impl ToTokens) -> Lowered<Poly> {
        if left.has_axes() || right.has_axes() {
            let message =
                "a loop counter can only be added, or multiplied by a size; write one loop for each dimension";
            return stop(at, message);
        }
        let constants = left.constant().zip(right.constant()).filter(|&(left, right)| left >= 0 && right >= 0);
        if let Some(value) = constants.and_then(|(left, right)| op.apply(left, right)) {
            return Ok(value.into());
        }
        let (derived, all) = (Derived { op, left: left.clone(), right: right.clone() }, &mut self.function.derived);
        let number = all.iter().position(|known| *known == derived).unwrap_or_else(|| {
            all.push(derived);
            all.len() - 1
        });
        Ok(Symbol::Derived(number).into())
    }

    pub(super) fn ceiling(&mut self, value: &Poly, divisor: &Poly, at: impl ToTokens) -> Lowered<Poly> {
        self.require(value.clone(), &at)?;
        self.derive(DerivedOp::Quotient, &(&(value + divisor) + -1), divisor, at)
    }

    pub(super) fn integer_method(
        &mut self,
        receiver: Integer,
        name: &Ident,
        arguments: &[&Expr],
        at: &Expr,
    ) -> Lowered<Integer> {
        let unknown = || {
            let known = "`min`, `max`, `div_ceil` and `saturating_sub`";
            stop(name, format!("a kernel cannot call `{name}` on an integer, only {known}; pass the result in"))
        };
        let [argument] = arguments else { return unknown() };
        let other = self.integer(argument)?;
        self.types.unify(receiver.kind, other.kind);
        let (a, b) = (&receiver.value, &other.value);
        let value = match name.to_string().as_str() {
            "min" => self.derive(DerivedOp::Min, a, b, at)?,
            "max" => self.derive(DerivedOp::Max, a, b, at)?,
            "div_ceil" => self.ceiling(a, b, at)?,
            "saturating_sub" if !a.has_axes() && !b.has_axes() => {
                // Where it saturates, the body runs as written.
                self.require(a - b, at)?;
                a - b
            }
            "saturating_sub" => return stop(at, "an index cannot be clamped; loop over the border separately"),
            _ => return unknown(),
        };
        self.checked(value, receiver.kind, at)
    }

    pub(super) fn length(&mut self, slice: Slice) -> Integer {
        let parameter = self.function.arrays[slice.array].parameter;
        if !self.asserting {
            self.function.measured.extend(parameter.filter(|&number| slice.length.mentions(Symbol::Size(number))));
        }
        Integer { value: slice.length, kind: USIZE }
    }
}

fn within_limits(value: &Poly, at: impl ToTokens) -> Lowered<()> {
    // A bound that is checked against a type's range carries that range as well.
    let fits = |(symbols, by): (&[Symbol], i64)| symbols.len() <= MOST_FACTORS && by.unsigned_abs() <= u32::MAX.into();
    if value.terms().count() <= MOST_TERMS && value.terms().all(fits) {
        return Ok(());
    }
    let limits = format!("{MOST_TERMS} terms, {MOST_FACTORS} factors, or constants below 2³²");
    stop(at, format!("this integer passes a limit ({limits}); compute it outside and pass it in"))
}
