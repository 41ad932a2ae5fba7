//! Integers as polynomials, and the conditions under which that is what the instructions compute.

use std::collections::BTreeMap;

use tune_loops::Scalar;
use tune_loops::bounds::Bounds;
use tune_loops::expr::{Expr, Node, Op};
use tune_loops::ir::{Condition, ParameterType};
use tune_loops::poly::{Compound, Poly, Symbol};

use super::polynomials::{floor, moves};
use super::reasons::Lifted;
use super::state::{LiftingPass, MAX_STEPS};

/// Stands for one of [`LiftingPass::opaque`].
const OPAQUE: &str = "opaque";
const MAX_CONSTANT: i128 = 1 << 47;
const INTRICATE: &str = "an index is too intricate to follow; compute it from the loops' counters by sums and products";

/// The lowest set bit of `mask` and the first clear one above it, if there are no others.
fn run_of_ones(mask: u64) -> Option<(u32, u32)> {
    let (low, count) = (mask.trailing_zeros(), mask.count_ones());
    (mask != 0 && low < 31 && (mask >> low).trailing_ones() == count).then_some((low, low + count))
}

impl LiftingPass<'_> {
    fn mask(&self, node: &Node) -> Option<(u32, u32)> {
        run_of_ones(node.ty.unsigned().wrap(self.function.exprs.integer(node.operands[1])?) as u64)
    }

    /// Whether `node` adds, subtracts or multiplies, which gives the same low bits whatever overflows.
    fn is_ring(&self, node: &Node) -> bool {
        let exprs = &self.function.exprs;
        match node.op {
            _ if !node.ty.is_integer() => false,
            Op::Add | Op::Sub | Op::Mul | Op::Neg => true,
            Op::Shl => {
                exprs.integer(node.operands[1]).is_some_and(|count| (0..node.ty.bits().min(40).into()).contains(&count))
            }
            Op::Cast => {
                exprs[node.operands[0]].ty.is_integer() && exprs[node.operands[0]].ty.bytes() == node.ty.bytes()
            }
            _ => false,
        }
    }

    /// A narrow counter may be meant to wrap. But LLVM also narrows one that it knows to be small, to divide it.
    fn is_followed(&self, value: &Poly, ty: Scalar) -> bool {
        ty.bytes() >= 4 || !value.has_axes() || (self.proves(value) && self.proves(&(&-value + ty.range().1 as i64)))
    }

    /// Whether `expr` is made of sizes, counters and the open loops' bounds by operations that polynomials can follow.
    pub(super) fn is_affine(&mut self, expr: Expr) -> bool {
        self.steps += 1;
        let node = self.function.exprs[expr].clone();
        if node.ty.is_float() || self.steps > MAX_STEPS {
            return false;
        }
        let is_followed = match &node.op {
            Op::Constant(_) | Op::Parameter(_) | Op::Holds(_) => return true,
            Op::Integer(value) => return self.is_followed(value, node.ty),
            _ if self.is_ring(&node) => node.ty.bytes() >= 4 || !node.reads,
            _ if node.ty.is_integer() && self.stand_in(expr).is_some() => return true,
            Op::And | Op::Or | Op::Not if node.ty == Scalar::Bool => true,
            Op::And => self.mask(&node).is_some(),
            Op::Shr => self.function.exprs.integer(node.operands[1]).is_some_and(|count| (0..31).contains(&count)),
            Op::Call(name) => *name == "saturating_sub",
            Op::Cast | Op::Div | Op::Rem | Op::Abs | Op::Min | Op::Max | Op::Select => true,
            _ => false,
        };
        is_followed && node.operands.iter().all(|&operand| self.is_affine(operand))
    }

    /// `expr` as unsigned, which is one expression whichever sign it was given.
    fn unsigned(&mut self, expr: Expr) -> Expr {
        self.retyped(expr, self.type_of(expr).unsigned())
    }

    fn opaque_symbol(&mut self, expr: Expr) -> Poly {
        let key = self.unsigned(expr);
        let number = self.opaque.iter().position(|known| known.0 == key).unwrap_or(self.opaque.len());
        if number == self.opaque.len() {
            self.opaque.push((key, expr));
        }
        Symbol::Local(OPAQUE, number).into()
    }

    /// The expression that `symbol` stands for, if it is one of [`Self::opaque`].
    pub(super) fn opaque_value(&self, symbol: &Symbol) -> Option<Expr> {
        if let &Symbol::Local(OPAQUE, number) = symbol { Some(self.opaque[number].1) } else { None }
    }

    /// The polynomial of a bound of an open loop, or while a loop is tried, a symbol for what does not change in it.
    fn stand_in(&mut self, expr: Expr) -> Option<Poly> {
        if self.is_trying() {
            let is_invariant = !self
                .function
                .exprs
                .positions([expr])
                .into_iter()
                .any(|value| self.is_variant(value) || has_opaque(value));
            return if is_invariant && !self.function.is_volatile(expr) {
                Some(self.opaque_symbol(expr))
            } else {
                None
            };
        }
        if self.bounds.is_empty() {
            return None;
        }
        let key = self.unsigned(expr);
        self.bounds.get(&key).cloned()
    }

    /// `value` with each symbol of [`Self::opaque`] replaced by its polynomial, which is kept as a bound.
    pub(super) fn resolved(&mut self, value: &Poly) -> Lifted<Poly> {
        let mut numbers = BTreeMap::new();
        value.each_symbol(&mut |symbol| {
            if let &Symbol::Local(OPAQUE, number) = symbol {
                numbers.insert(number, Poly::default());
            }
        });
        for (&number, value) in &mut numbers {
            *value = self.bound(self.opaque[number].1)?;
        }
        let value = value.substitute(&|symbol| {
            if let Symbol::Local(OPAQUE, number) = symbol { numbers.get(number).cloned() } else { None }
        });
        Ok(with_halves_rounded_up(&value))
    }

    /// Like [`Self::modular`], and later uses of the parts of `expr` get the same polynomials.
    pub(super) fn bound(&mut self, expr: Expr) -> Lifted<Poly> {
        let node = self.function.exprs[expr].clone();
        if self.is_ring(&node) {
            node.operands.iter().try_for_each(|&operand| self.bound(operand).map(drop))?;
            return self.modular(expr);
        }
        let (value, key) = (self.modular(expr)?, self.unsigned(expr));
        if !self.is_trying() && self.function.exprs.polynomial(expr).is_none() {
            self.bounds.insert(key, value.clone());
        }
        Ok(value)
    }

    /// `a - b` modulo the size of their type. What they have in common need not be a polynomial.
    pub(super) fn difference(&mut self, a: Expr, b: Expr) -> Lifted<Poly> {
        let formal = &self.formal(a)? - &self.formal(b)?;
        self.resolved(&formal)
    }

    fn formal(&mut self, expr: Expr) -> Lifted<Poly> {
        self.count_step()?;
        let node = self.function.exprs[expr].clone();
        match self.function.exprs.polynomial(expr) {
            Some(value) => Ok(value),
            None if self.is_ring(&node) => self.ring(&node, Self::formal),
            None => Ok(self.opaque_symbol(expr)),
        }
    }

    fn ring(&mut self, node: &Node, convert: fn(&mut Self, Expr) -> Lifted<Poly>) -> Lifted<Poly> {
        let operands = node.operands.iter().map(|&operand| convert(self, operand)).collect::<Lifted<Vec<_>>>()?;
        let value = match (&node.op, &operands[..]) {
            (Op::Add, [a, b]) => with_halves_rounded_up(&(a + b)),
            (Op::Sub, [a, b]) => a - b,
            (Op::Mul, [a, b]) if a.has_axes() && b.has_axes() => self.natural(a)?.times(&self.natural(b)?),
            (Op::Mul, [a, b]) => a * b,
            (Op::Shl, [a, count]) => a * (1 << count.constant_term()),
            (Op::Neg, [a]) => -a,
            _ => operands[0].clone(),
        };
        if value.is_tame() { Ok(value) } else { Err(INTRICATE.into()) }
    }

    /// The integer `expr` modulo the size of its type, wherever this point is reached.
    pub(super) fn modular(&mut self, expr: Expr) -> Lifted<Poly> {
        self.count_step()?;
        let node = self.function.exprs[expr].clone();
        let is_wide = node.ty.bytes() >= 4;
        let value = match (&node.op, &node.operands[..]) {
            (Op::Constant(_), _) => match if is_wide { node.ty.signed().wrap(node.range.0) } else { node.range.0 } {
                value if value.abs() <= MAX_CONSTANT => Some((value as i64).into()),
                _ => return Err(INTRICATE.into()),
            },
            (Op::Integer(value), _) if self.is_followed(value, node.ty) => Some(value.clone()),
            // Its operands may need clamping, which waits until the loop is run.
            (Op::Mul, operands)
                if self.is_trying()
                    && operands
                        .iter()
                        .all(|&it| self.function.exprs.positions([it]).iter().any(|it| it.has_axes())) =>
            {
                self.stand_in(expr)
            }
            _ if self.is_ring(&node) && (is_wide || self.is_affine(expr)) => Some(self.ring(&node, Self::modular)?),
            _ => match self.stand_in(expr) {
                None => self.piecewise(expr, &node)?,
                known => known,
            },
        };
        match value {
            Some(value) if value.is_tame() => Ok(value),
            Some(_) => Err(INTRICATE.into()),
            None => self.cursor_value(expr)?.map_or_else(|| self.data(expr), Ok),
        }
    }

    pub(super) fn as_polynomial(&mut self, value: Expr) -> Option<Poly> {
        match self.function.exprs.integer(value) {
            Some(constant) if self.type_of(value) == Scalar::Bool => Some((constant as i64).into()),
            _ if self.type_of(value).is_integer() && self.is_affine(value) => self.modular(value).ok(),
            _ => None,
        }
    }

    /// The value of the bits of `expr` as a number of the type `ty`. The entry check demands that nothing wraps.
    pub(super) fn in_range(&mut self, expr: Expr, ty: Scalar) -> Lifted<Poly> {
        let value = self.modular(expr)?;
        let (least, greatest) = ty.range();
        if let Some(constant) = self.function.exprs.integer(expr).map(|value| ty.wrap(value)) {
            return if constant.abs() <= MAX_CONSTANT { Ok((constant as i64).into()) } else { Err(INTRICATE.into()) };
        }
        let node = &self.function.exprs[expr];
        let is_read = matches!(node.op, Op::Load(_) | Op::Parameter(_))
            && self.function.exprs.fits(expr, ty)
            && !value.has_bound_index();
        if !is_read && (ty.bytes() < 8 || !ty.is_signed()) {
            self.require(&(&value + -(least.max((-i32::MAX).into()) as i64)))?;
        }
        if !is_read && ty.bytes() < 8 {
            self.require(&(&-&value + greatest.min(i32::MAX.into()) as i64))?;
        }
        self.require_fits(&value)?;
        Ok(value)
    }

    pub(super) fn exact(&mut self, expr: Expr) -> Lifted<Poly> {
        self.in_range(expr, self.type_of(expr))
    }

    /// An operand for a symbol: `value`, which must not be negative where this point is reached.
    ///
    /// Generated code also computes symbols under a false guard and outside an empty loop, so there it is clamped.
    pub(super) fn natural(&mut self, value: &Poly) -> Lifted<Poly> {
        if self.is_trying() || Bounds::new(&self.axes, &self.function.lower_bounds).prove(value) {
            return Ok(value.clone());
        }
        if value.is_fixed() && self.state.conditions.is_empty() {
            self.function.assume([Condition::NotNegative(value.clone())]);
            return Ok(value.clone());
        }
        self.require_for(value, &[])?;
        let is_everywhere = self.state.conditions.is_empty()
            && self.axes.iter().all(|axis| self.function.is_sure(&axis.extent) || value.moves_with(axis.id));
        Ok(if is_everywhere { value.clone() } else { value.positive() })
    }

    /// `dividend / divisor`, where neither is negative.
    pub(super) fn quotient(&mut self, dividend: &Poly, divisor: &Poly) -> Lifted<Poly> {
        if let Some(whole) = floor(dividend, divisor) {
            self.require(&(divisor + -1))?;
            return Ok(whole);
        }
        Ok(self.natural(dividend)?.quotient(&(&self.natural(&(divisor + -1))? + 1)))
    }

    pub(super) fn remainder(&mut self, dividend: &Poly, divisor: &Poly) -> Lifted<Poly> {
        match floor(dividend, divisor) {
            Some(_) => Ok(dividend - &(&self.quotient(dividend, divisor)? * divisor)),
            None => Ok(self.natural(dividend)?.remainder(&(&self.natural(&(divisor + -1))? + 1))),
        }
    }

    /// `expr` with symbols for clamps, quotients and remainders. `None` if only a symbol for data can stand for it.
    fn piecewise(&mut self, expr: Expr, node: &Node) -> Lifted<Option<Poly>> {
        let from = node.operands.first().map_or(node.ty, |&operand| self.type_of(operand));
        match (&node.op, &node.operands[..]) {
            (&Op::Parameter(number), _) => {
                if !self.is_trying() {
                    let parameter = &mut self.function.parameters[number];
                    parameter.ty = ParameterType::Number { ty: node.ty, is_size: true };
                    self.learnt.sizes.insert(parameter.source.name.clone());
                }
                return Ok(Some(Symbol::Size(number).into()));
            }
            (Op::Cast, &[narrow]) if from.is_integer() && from.bytes() < node.ty.bytes() && node.ty.bytes() >= 4 => {
                let is_followed = self.is_affine(narrow)
                    || (from.bytes() >= 4 && self.is_ring(&self.function.exprs[narrow]))
                    || self.bound_cursor(narrow).is_some();
                return if is_followed { self.exact(narrow) } else { self.data(narrow) }.map(Some);
            }
            _ if !self.is_affine(expr) => return Ok(None),
            (Op::Cast, &[flag]) if from == Scalar::Bool => {
                return Ok(self.margin(flag).map(|margin| indicator(&margin)));
            }
            (Op::Cast, &[wide]) => return self.modular(wide).map(Some),
            (Op::Select, &[condition, then, otherwise]) => return self.either(condition, then, otherwise),
            (Op::And, &[value, _]) => return self.masked(value, node),
            _ => {}
        }
        let operands = node.operands.iter().map(|&operand| self.exact(operand)).collect::<Lifted<Vec<_>>>()?;
        // The correction is zero where the value that moves is taken, which is what a loop's interior assumes.
        let (moving, bound) = match &operands[..] {
            [a, b] if moves(b) && !moves(a) => (b, a),
            [a, b] => (a, b),
            [a] => (a, a),
            _ => return Ok(None),
        };
        if !matches!(node.op, Op::Min | Op::Max | Op::Abs | Op::Call(_)) {
            self.require(&operands[0])?;
        }
        Ok(Some(match (&node.op, &operands[..]) {
            (Op::Min, _) => self.lesser(moving, bound),
            (Op::Max, _) => moving + &self.positive(&(bound - moving)),
            (Op::Abs, [a]) => a + &(&self.positive(&-a) * 2),
            (Op::Call(_), [a, b]) if !node.ty.is_signed() => &(a - b) + &self.positive(&(b - a)),
            (Op::Div, [a, b]) => self.quotient(a, b)?,
            (Op::Shr, [a, count]) => self.quotient(a, &(1 << count.constant_term()).into())?,
            (Op::Rem, [a, b]) => self.remainder(a, b)?,
            _ => return Ok(None),
        }))
    }

    /// `value & mask` as a remainder, or as a whole multiple.
    fn masked(&mut self, value: Expr, node: &Node) -> Lifted<Option<Poly>> {
        let Some((low, high)) = self.mask(node) else { return Ok(None) };
        let sum = self.function.exprs[value].clone();
        let mut value = match (&sum.op, sum.operands.last().and_then(|&last| self.function.exprs.integer(last))) {
            // LLVM clears the bits of a negative constant that the mask drops anyway.
            (Op::Add, Some(constant))
                if (1..1 << 32).contains(&((1 << high) - constant)) && constant > MAX_CONSTANT =>
            {
                &self.modular(sum.operands[0])? + (constant - (1 << high)) as i64
            }
            _ => self.modular(value)?,
        };
        // A value that moves may be meant to wrap, as in a ring buffer.
        if moves(&value) && !self.is_trying() && !self.proves(&value) {
            return Ok(None);
        }
        self.require(&value)?;
        self.require_fits(&value)?;
        if high < 31 {
            value = self.remainder(&value, &(1 << high).into())?;
        } else if high < node.ty.bits() {
            self.require(&(&-&value + self.max_size(node.ty).min((1 << high.min(62)) - 1)))?;
        }
        Ok(Some(&self.quotient(&value, &(1 << low).into())? * (1 << low)))
    }

    /// Where a size of one decides whether an index moves at all, as in `if rows == 1 { 0 } else { i }`, it demands a
    /// greater one and gives the branch for that.
    fn without_single_row(&mut self, condition: Expr, then: Expr, otherwise: Expr) -> Lifted<Option<Expr>> {
        let exprs = &self.function.exprs;
        let stands_still = |fixed: Expr, moving: Expr| {
            exprs.integer(fixed) == Some(0) && exprs.positions([moving]).into_iter().any(moves)
        };
        if !stands_still(then, otherwise) && !stands_still(otherwise, then) {
            return Ok(None);
        }
        for (test, usual) in [(condition, otherwise), (self.not(condition), then)] {
            let test = self.positional(test);
            let margins = self.function.exprs.conjuncts(test).into_iter().map(|conjunct| self.margin(conjunct));
            let is_at_most_one = |margin: &Poly| {
                margin.symbols().any(|size| match *size {
                    Symbol::Size(number) => {
                        *margin == &Poly::from(1) - &size.clone().into() && !self.function.parameters[number].is_flag()
                    }
                    _ => false,
                })
            };
            if let Some(margin) = margins.flatten().find(is_at_most_one) {
                self.require(&margin.opposite())?;
                return Ok(Some(usual));
            }
        }
        Ok(None)
    }

    /// `if condition { then } else { otherwise }` as a clamp or a reflection, if the branches meet at the edge.
    fn either(&mut self, condition: Expr, then: Expr, otherwise: Expr) -> Lifted<Option<Poly>> {
        let condition = self.positional(condition);
        if let Some(truth) = self.function.exprs.integer(condition) {
            return self.modular(if truth == 1 { then } else { otherwise }).map(Some);
        }
        if let Some(usual) = self.without_single_row(condition, then, otherwise)? {
            return self.modular(usual).map(Some);
        }
        let Some(margin) = self.margin(condition) else { return Ok(None) };
        let (opposite, outer, mut branches) = (margin.opposite(), self.state.clone(), Vec::new());
        for (condition, branch) in [(condition, then), (self.not(condition), otherwise)] {
            self.narrow(condition);
            let value = self.modular(branch);
            self.state = outer.clone();
            branches.push(value?);
        }
        let (then, otherwise) = (branches.remove(0), branches.remove(0));
        if !margin.has_axes() {
            let jump = &then - &otherwise;
            let clamped = [&margin + 1, margin.clone()]
                .into_iter()
                .find_map(|edge| Some(&floor_exactly(&jump, &edge)? * &edge.positive()));
            return Ok(Some(&otherwise + &clamped.unwrap_or_else(|| &indicator(&margin) * &jump)));
        }
        // The interior is where the index runs forwards.
        let has_counter = |symbols: &[Symbol]| symbols.iter().any(|symbol| matches!(symbol, Symbol::Axis(_)));
        let runs_forwards = |value: &Poly| value.terms().any(|(symbols, by)| by > 0 && has_counter(symbols));
        let is_thin = |edge: &Poly| (-edge).is_never_negative();
        let (edge, border, interior) = match (is_thin(&margin), is_thin(&opposite)) {
            (true, _) => (&margin, then, otherwise),
            (_, false) if runs_forwards(&otherwise) => (&margin, then, otherwise),
            _ => (&opposite, otherwise, then),
        };
        // LLVM makes such a choice of a remainder by a constant that wraps only once.
        if let Some(divisor @ 1..) = (&interior - edge).constant().filter(|_| border.is_zero() && self.proves(&-edge)) {
            return self.remainder(&interior, &divisor.into()).map(Some);
        }
        let is_clamp =
            |symbol: &&Symbol| matches!(symbol.compound(), Some(Compound::Positive(inner)) if inner.has_axes());
        let corrections: Vec<_> = interior.symbols().filter(is_clamp).filter(|_| !is_thin(edge)).cloned().collect();
        let plain = corrections.iter().fold(interior.clone(), |value, symbol| value.with(symbol, &0.into()));
        let jump = &border - &plain;
        let (times, rest) = jump.divide(&edge.only(has_counter));
        let rest = &rest - &(&times * &edge.only(|symbols| !has_counter(symbols)));
        if times.has_axes() || rest.has_axes() {
            return Ok(None);
        }
        let (past, beyond) = ((edge + 1).positive(), edge.positive());
        let own = &(&rest * &past) + &(&(&times - &rest) * &beyond);
        // The other end of a clamp is applied to what this one gives, so that bounds can follow both.
        if let [other] = &corrections[..]
            && let Some(sign) = [1, -1].into_iter().find(|&sign| !(other.operands()[0] + &(&jump * sign)).has_axes())
        {
            self.require(&-&(other.operands()[0] + &(&jump * sign)))?;
            return Ok(Some(&interior.with(other, &(other.operands()[0] + &(&own * sign)).positive()) + &own));
        }
        // The corrections for the other edge must be off at this one.
        let at_edge = self.make(Op::Holds(edge.clone()), &[], Scalar::Bool);
        self.narrow(at_edge);
        let required = corrections.iter().try_for_each(|symbol| self.require(&-symbol.operands()[0]));
        self.state = outer;
        required?;
        Ok(Some(&interior + &own))
    }
}

/// 1 where `margin` is not negative. For a remainder, that is what rounds its quotient up.
fn indicator(margin: &Poly) -> Poly {
    match (margin + 1).terms().collect::<Vec<_>>()[..] {
        [([symbol], 1)] if matches!(symbol.compound(), Some(Compound::Remainder(..))) => {
            let (a, b) = (symbol.operands()[0], symbol.operands()[1]);
            &(&(a + b) + -1).quotient(b) - &a.quotient(b)
        }
        _ if (-margin).is_never_negative() => (margin + 1).positive(),
        _ if (margin + 1).is_never_negative() => &Poly::from(1) - &(-margin).positive(),
        _ => margin.indicator(),
    }
}

/// `value` with `a / 2 + a % 2` as one quotient, which bounds can follow.
fn with_halves_rounded_up(value: &Poly) -> Poly {
    value.substitute(&|symbol| match symbol.compound()? {
        Compound::Remainder(a, two) if two.constant() == Some(2) => {
            let half = a.quotient(two);
            half.symbols().any(|own| value.mentions(own)).then(|| &(a + 1).quotient(two) - &half)
        }
        _ => None,
    })
}

fn floor_exactly(dividend: &Poly, divisor: &Poly) -> Option<Poly> {
    let (whole, rest) = dividend.divide(divisor);
    rest.is_zero().then_some(whole)
}

fn has_opaque(value: &Poly) -> bool {
    value.any(&|symbol| matches!(symbol, Symbol::Local(OPAQUE, _)))
}
