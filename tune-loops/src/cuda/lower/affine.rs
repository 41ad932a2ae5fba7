//! Integers as polynomials, and the conditions under which that is what Rust computes.

use std::cell::RefCell;

use super::{Lowering, MOST_STEPS};
use crate::bounds::Bounds;
use crate::expr::{Expr, Op, Printer, Test};
use crate::ir::{Condition, Guard, ParameterKind};
use crate::poly::{Compound, Data, Poly, Symbol};
use crate::scalar::Scalar;

/// Added to a signed value that is read from data, since symbols are never negative.
const BIAS: i128 = 1 << 30;
const MOST_CONSTANT: i128 = 1 << 47;

impl Lowering<'_> {
    /// Whether `root` is made of sizes and counters by operations that polynomials can follow.
    fn is_affine(&self, root: Expr) -> bool {
        let exprs = &self.function.exprs;
        let is_beyond = |node: &crate::expr::Node| match &node.op {
            _ if node.kind.is_float() => true,
            Op::Constant(_) => node.range.0.abs() > MOST_CONSTANT,
            Op::Integer(value) => node.kind.bytes() < 4 && value.has_axes(),
            Op::Shl | Op::Shr => {
                let unmasked = 0..i128::from(node.kind.bits().min(31));
                exprs.integer(node.operands[1]).is_none_or(|count| !unmasked.contains(&count))
            }
            Op::And | Op::Or | Op::Not => node.kind != Scalar::Bool,
            Op::Cast => exprs[node.operands[0]].kind == Scalar::Bool,
            Op::Call(name) => !["saturating_sub", "div_ceil", "rem_euclid", "div_euclid"].contains(name),
            Op::Parameter(_)
            | Op::Holds(_)
            | Op::Add
            | Op::Sub
            | Op::Mul
            | Op::Div
            | Op::Rem
            | Op::Neg
            | Op::Abs
            | Op::Min
            | Op::Max
            | Op::Select => false,
            _ => true,
        };
        !exprs[root].reads && !exprs.any([root], is_beyond)
    }

    /// The value of the integer `expr`, wherever this point of the body is reached.
    pub(super) fn affine(&mut self, expr: Expr) -> Poly {
        self.steps += 1;
        let node = self.function.exprs[expr].clone();
        if self.steps > MOST_STEPS || !self.learnt.inference.is_solved() {
            return self.function.exprs.polynomial(expr).unwrap_or_else(|| Symbol::Local("unsolved", 0).into());
        }
        let is_wide = node.kind.bytes() >= 4;
        let constant = |this: &Self, operand: usize| this.function.exprs.integer(node.operands[operand]);
        let value = match (&node.op, &node.operands[..]) {
            (Op::Constant(_), _) if node.range.0.abs() <= MOST_CONSTANT => return (node.range.0 as i64).into(),
            (Op::Integer(value), _) if is_wide || !value.has_axes() => value.clone(),
            (&Op::Parameter(number), _) => {
                self.function.parameters[number].kind = ParameterKind::Number { kind: node.kind, is_size: true };
                return Symbol::Size(number).into();
            }
            (Op::Cast, &[from]) if is_wide && self.function.exprs[from].kind.is_integer() => self.affine(from),
            (Op::Add, &[a, b]) if is_wide => &self.affine(a) + &self.affine(b),
            (Op::Sub, &[a, b]) if is_wide => &self.affine(a) - &self.affine(b),
            (Op::Neg, &[a]) if is_wide => -&self.affine(a),
            (Op::Mul, &[a, b]) if is_wide => {
                let (a, b) = (self.affine(a), self.affine(b));
                if a.has_axes() && b.has_axes() { self.natural(&a).times(&self.natural(&b)) } else { a.times(&b) }
            }
            (Op::Shl, &[a, _]) if is_wide && matches!(constant(self, 1), Some(0..31)) => {
                &self.affine(a) * (1 << constant(self, 1).unwrap_or_default())
            }
            _ => match self.is_affine(expr).then(|| self.piecewise(expr)).flatten() {
                Some(value) => value,
                None => return self.data(expr),
            },
        };
        if !value.is_tame() {
            self.obstacle("an index is too intricate to follow");
            return 0.into();
        }
        if self.function.exprs.exact_range(&node.op, &node.operands, node.kind).is_none() {
            self.require_within(&value, node.kind);
        }
        value
    }

    /// Demands that `value` is one of `kind`, so that nothing wrapped.
    fn require_within(&mut self, value: &Poly, kind: Scalar) {
        let (least, greatest) = kind.range();
        if kind.bytes() < 8 || !kind.is_signed() {
            self.require(&(value + -(least.max((-i32::MAX).into()) as i64)), &[]);
        }
        if kind.bytes() < 8 {
            self.require(&(&-value + greatest.min(i32::MAX.into()) as i64), &[]);
        }
    }

    /// An operand for a symbol: `value`, which must not be negative where this point of the body is reached.
    ///
    /// Generated code also computes symbols under a false guard and outside an empty loop, so there it is clamped.
    fn natural(&mut self, value: &Poly) -> Poly {
        self.require(value, &[]);
        let is_everywhere = self.function.exprs.integer(self.branch.taken) == Some(1)
            && self.branch.facts.is_empty()
            && self.loops.iter().all(|axis| self.function.is_sure(&axis.extent) || value.moves_with(axis.id));
        if is_everywhere || Bounds::new(&self.loops, &self.function.floors).prove(value) {
            value.clone()
        } else {
            value.positive()
        }
    }

    /// Like [`Self::affine`], for a value that is more than added or multiplied.
    pub(super) fn exact(&mut self, expr: Expr) -> Poly {
        let value = self.affine(expr);
        self.require_fits(&value);
        value
    }

    fn piecewise(&mut self, expr: Expr) -> Option<Poly> {
        let node = self.function.exprs[expr].clone();
        if node.op == Op::Select {
            let Op::Holds(margin) = self.function.exprs[node.operands[0]].op.clone() else { return None };
            return self.either(&margin, node.operands[1], node.operands[2]);
        }
        let operands: Vec<_> = node.operands.iter().map(|&operand| self.exact(operand)).collect();
        let floors = &self.function.floors;
        // The correction is zero where the value that moves is taken, which is what a loop's interior assumes.
        let (moving, bound) = match &operands[..] {
            [a, b] if b.has_axes() && !a.has_axes() => (b, a),
            [a, b] => (a, b),
            [a] => (a, a),
            _ => return None,
        };
        let wrapped = |value: Poly| if value.has_axes() || node.kind.is_signed() { value } else { value.positive() };
        let (dividend, divisor) = match (&node.op, &operands[..]) {
            (Op::Min, _) => return Some(wrapped(floors.lesser(moving, bound))),
            (Op::Max, _) => return Some(wrapped(floors.greater(moving, bound))),
            (Op::Abs, [a]) => return Some(a + &(&(-a).positive() * 2)),
            (Op::Call("saturating_sub"), [a, b]) if !node.kind.is_signed() => {
                return Some(wrapped(floors.greater(&(a - b), &0.into())));
            }
            (Op::Add, [a, b]) => return Some(a + b),
            (Op::Sub, [a, b]) => return Some(a - b),
            (Op::Cast, [a]) => return Some(a.clone()),
            (Op::Div | Op::Rem | Op::Call("div_euclid"), [a, b]) => (a.clone(), b.clone()),
            (Op::Shr, [a, count]) => (a.clone(), (1 << count.constant()?).into()),
            (Op::Call("div_ceil"), [a, b]) => (&(a + b) + -1, b.clone()),
            (Op::Call("rem_euclid"), [a, b]) => (a + b, b.clone()),
            _ => return None,
        };
        self.require_fits(&dividend);
        let (dividend, divisor) = (self.natural(&dividend), &self.natural(&(&divisor + -1)) + 1);
        Some(if matches!(node.op, Op::Rem | Op::Call("rem_euclid")) {
            dividend.remainder(&divisor)
        } else {
            dividend.quotient(&divisor)
        })
    }

    /// `if margin >= 0 { then } else { otherwise }` as a clamp or a reflection, if the branches meet at the edge.
    fn either(&mut self, margin: &Poly, then: Expr, otherwise: Expr) -> Option<Poly> {
        let opposite = margin.opposite();
        let [then, otherwise] = [(margin, then), (&opposite, otherwise)].map(|(fact, branch)| {
            self.branch.facts.push(fact.clone());
            let value = self.exact(branch);
            self.branch.facts.pop();
            value
        });
        if !margin.has_axes() {
            return Some(&otherwise + &(&margin.indicator() * &(&then - &otherwise)));
        }
        // The interior is where the index runs forwards.
        let has_counter = |symbols: &[Symbol]| symbols.iter().any(|it| matches!(it, Symbol::Axis(_)));
        let runs_forwards = |value: &Poly| value.terms().any(|(symbols, by)| by > 0 && has_counter(symbols));
        let (edge, border, interior) =
            if runs_forwards(&otherwise) { (margin, then, otherwise) } else { (&opposite, otherwise, then) };
        let corrections: Vec<_> = interior
            .symbols()
            .filter(|it| matches!(it.compound(), Some(Compound::Positive(inner)) if inner.has_axes()))
            .cloned()
            .collect();
        let plain = corrections.iter().fold(interior.clone(), |value, symbol| value.with(symbol, &0.into()));
        let jump = &border - &plain;
        let (times, rest) = jump.divide(&edge.only(has_counter));
        let rest = &rest - &(&times * &edge.only(|symbols| !has_counter(symbols)));
        if times.has_axes() || rest.has_axes() {
            return None;
        }
        // The corrections for the other edge must be off at this one.
        self.branch.facts.push(edge.clone());
        corrections.iter().for_each(|symbol| self.require(&-symbol.operands()[0], &[]));
        self.branch.facts.pop();
        let (past, beyond) = ((edge + 1).positive(), edge.positive());
        Some(&(&interior + &(&rest * &past)) + &(&(&times - &rest) * &beyond))
    }

    /// A symbol for an integer that polynomials cannot follow.
    fn data(&mut self, expr: Expr) -> Poly {
        let loads = self.function.exprs.loads([expr]);
        if let Some(load) = loads.iter().find(|load| self.function.may_change(load.array)) {
            self.obstacle(format!(
                "an index or a bound depends on `{}`, which the loops change",
                self.function.array_name(load.array)
            ));
            return 0.into();
        }
        let ((least, most), kind) = (self.function.exprs[expr].range, self.function.exprs[expr].kind);
        let capped = self.cap(expr);
        let bias = if capped.is_some() { 0 } else { (-least).clamp(0, BIAS) };
        let greatest = capped.or((least >= -BIAS && most < BIAS).then(|| ((most + bias) as i64).into()));
        if greatest.is_none() {
            self.function.index_arrays.extend(loads.iter().map(|load| load.array));
        }
        if kind.bytes() >= 4 {
            self.assumed.insert("::core::mem::size_of::<usize>() == 8".into());
        }

        let exprs = &mut self.function.exprs;
        let (wide, offset) = (exprs.make(Op::Cast, &[expr], Scalar::Isize), exprs.whole(bias, Scalar::Isize));
        let mut biased = exprs.make(Op::Add, &[wide, offset], Scalar::Isize);
        let is_guarded = exprs.integer(self.branch.seen) != Some(1);
        if greatest.is_none() && is_guarded {
            biased = self.tamed(biased);
        }
        // The inspection may compute it outside a loop that is empty, or before the check of an index within it.
        let is_unproved =
            loads.iter().any(|load| load.index.has_data() || self.function.arrays[load.array].guard > Guard::Never)
                || self
                    .loops
                    .iter()
                    .any(|axis| !self.function.is_sure(&axis.extent) && !self.function.exprs.moves_with(expr, axis.id));
        let arguments = RefCell::new(Vec::new());
        let code = Printer::new(&self.function, &|_| is_unproved).block(biased, &|argument| {
            arguments.borrow_mut().push(argument.clone());
            format!("${}$", arguments.borrow().len() - 1)
        });
        let may_overflow = greatest.is_none() && !is_guarded;
        self.function.data.insert(code.clone(), biased);
        let symbol =
            Poly::from(Compound::Data(Data { code: code.into(), arguments: arguments.into_inner(), greatest }));
        if may_overflow {
            self.check_fits(symbol.clone());
        }
        &symbol + -(bias as i64)
    }

    /// `index`, which must be small where its guard holds. Elsewhere it may be a sentinel, and then counts as zero.
    fn tamed(&mut self, index: Expr) -> Expr {
        let exprs = &mut self.function.exprs;
        let (unsigned, limit) = (exprs.make(Op::Cast, &[index], Scalar::Usize), exprs.whole(2 * BIAS, Scalar::Usize));
        let (is_small, zero) =
            (exprs.make(Op::Compare(Test::Less), &[unsigned, limit], Scalar::Bool), exprs.whole(0, Scalar::Isize));
        self.demand(is_small);
        self.function.exprs.make(Op::Select, &[is_small, index, zero], Scalar::Isize)
    }

    /// A size that `expr` is held to, from zero up.
    fn cap(&mut self, expr: Expr) -> Option<Poly> {
        let node = self.function.exprs[expr].clone();
        let is_size = |this: &Self, operand: Expr| {
            this.is_affine(operand) && this.function.exprs.positions([operand]).iter().all(|it| it.is_fixed())
        };
        let (value, size) = match (&node.op, &node.operands[..]) {
            (Op::Min | Op::And, &[a, b]) if is_size(self, a) => (b, a),
            (Op::Min | Op::And | Op::Rem | Op::Call("rem_euclid"), &[a, b]) if is_size(self, b) => (a, b),
            _ => return None,
        };
        if matches!(node.op, Op::Min | Op::Rem) && self.function.exprs[value].range.0 < 0 {
            return None;
        }
        let greatest = &self.exact(size) + if matches!(node.op, Op::Min | Op::And) { 0 } else { -1 };
        // Under any guard too, since the symbol's bound is taken for granted.
        self.function.assume(greatest.is_fixed().then(|| Condition::NotNegative(greatest.clone())));
        greatest.is_fixed().then_some(greatest)
    }

    /// A comparison of sizes and counters, as conditions on polynomials.
    pub(super) fn compare_positions(&mut self, test: Test, left: Expr, right: Expr) -> Option<Expr> {
        let exprs = &self.function.exprs;
        let moves = |expr: Expr| exprs.positions([expr]).iter().any(|position| position.has_axes());
        // A signed argument is often negative, and must then not be taken for a size.
        let is_data =
            exprs.any([left, right], |node| matches!(node.op, Op::Parameter(_))) && !moves(left) && !moves(right);
        if is_data
            || !exprs[left].kind.is_integer()
            || !self.is_affine(left)
            || !self.is_affine(right)
            || !self.learnt.inference.is_solved()
        {
            return None;
        }
        // `i.wrapping_sub(1) < n` tests both ends at once.
        let wraps = exprs
            .polynomial(left)
            .filter(|_| moves(left) && !moves(right) && exprs[left].kind == Scalar::Usize && test != Test::Equal);
        let a = wraps.clone().inspect(|value| self.require_fits(value)).unwrap_or_else(|| self.exact(left));
        let room = &self.exact(right) - &a;
        let margins = match test {
            Test::Less => vec![&room + -1],
            Test::AtMost => vec![room],
            Test::Equal => vec![-&room, room],
        };
        let mut all = self.function.exprs.truth(true);
        for margin in wraps.into_iter().chain(margins) {
            let holds = self.holds(margin);
            all = self.function.exprs.make(Op::And, &[all, holds], Scalar::Bool);
        }
        Some(all)
    }

    fn holds(&mut self, margin: Poly) -> Expr {
        let bounds = Bounds::new(&self.loops, &self.function.floors);
        match (bounds.prove(&margin), bounds.prove(&margin.opposite())) {
            (false, false) => {
                self.require_fits(&margin);
                self.function.exprs.make(Op::Holds(margin), &[], Scalar::Bool)
            }
            (truth, _) => self.function.exprs.truth(truth),
        }
    }
}
