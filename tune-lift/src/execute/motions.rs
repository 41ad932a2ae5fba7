//! Tells from one tried turn how each carried value moves.

use std::collections::BTreeMap;

use tune_loops::Scalar;
use tune_loops::expr::{Expr, Node, Op};
use tune_loops::poly::{Poly, Symbol};

use super::reasons::UNEVEN;
use super::state::{Base, CarriedValue, LiftingPass, Motion, Pointer, Value, bias};

/// Each clamp or test in a counter's step doubles the ways to read it.
const MAX_CHOICES: usize = 4;

/// How the tests and clamps in a step are taken to go in all but the last turn.
type Choices = BTreeMap<Expr, Expr>;

impl LiftingPass<'_> {
    /// `values` are those of `carried` in one turn, in terms of `symbols`, and `next` those in the following one.
    pub(super) fn classify(
        &mut self,
        carried: &mut [CarriedValue],
        symbols: &[Symbol],
        values: &[Value],
        next: &[Value],
    ) {
        let (mut moving, mut settled) = (Vec::new(), BTreeMap::new());
        for (at, one) in carried.iter_mut().enumerate() {
            let lost = |reason: &str| Motion::Lost(reason.to_owned());
            one.motion =
                match (&values[at], &next[at]) {
                    (now, then) if now == then => Motion::Steady,
                    (Value::Pointer(now), Value::Pointer(then)) if now.base == then.base => {
                        moving.push((at, now.offset, then.offset));
                        lost(UNEVEN)
                    }
                    (
                        Value::Pointer(Pointer { base: Base::Heap(_) | Base::Slice(_), .. }),
                        Value::Pointer(Pointer { base: Base::Heap(_) | Base::Slice(_) | Base::Stale(_), .. }),
                    ) => Motion::Exchanged,
                    (Value::Unknown(reason), _) | (_, Value::Unknown(reason)) => lost(reason),
                    (Value::Pointer(_), _) | (_, Value::Pointer(_)) => {
                        lost("a loop goes from one slice to another; choose an offset into one")
                    }
                    (&Value::Number(now), then) => match (self.number(then, one.ty), &one.first) {
                        (Err(reason), _) => lost(&reason),
                        (Ok(then), _) if one.ty.is_float() || self.type_of(then).is_float() => Motion::Data,
                        (Ok(then), &Value::Number(first)) if self.settles(first, then) => {
                            let then = self.retyped(then, one.ty);
                            let [first, later] = [first, then].map(|value| self.as_polynomial(value));
                            settled.extend(first.zip(later).map(|values| {
                                (symbols[at].clone(), [values.0, values.1].map(|value| &value + bias(one)))
                            }));
                            Motion::Settles(then)
                        }
                        (Ok(then), _) => {
                            moving.push((at, now, then));
                            Motion::Data
                        }
                    },
                    _ => lost("a loop carries a value that is no number"),
                };
        }
        // What takes over a lost value, as a swapped vector does a capacity, is lost too.
        for (at, next) in next.iter().enumerate() {
            let source = values.iter().position(|value| value == next).map(|source| carried[source].motion.clone());
            if let (Some(lost @ Motion::Lost(_)), Motion::Data) = (source, &carried[at].motion) {
                carried[at].motion = lost;
                moving.retain(|one| one.0 != at);
            }
        }
        // A counter that stops at its end shows how the tests go, and the others follow it.
        let mut choices = Choices::new();
        for may_choose in [true, false] {
            for &(at, now, then) in &moving {
                let own = may_choose.then_some(&symbols[at]);
                let is_open = matches!(carried[at].motion, Motion::Data | Motion::Lost(_));
                let is_pointer = matches!(carried[at].first, Value::Pointer(_));
                if is_open && let Some(motion) = self.motion(now, then, own, is_pointer, &settled, &mut choices) {
                    carried[at].motion = motion;
                }
            }
        }
        for &(at, _, then) in &moving {
            if let Some(motion) = self.trailing(at, then, carried, symbols) {
                carried[at].motion = motion;
            }
        }
    }

    /// The motion of a position that takes over a counter's value, as the previous corner of a polygon does.
    fn trailing(&mut self, at: usize, next: Expr, carried: &[CarriedValue], symbols: &[Symbol]) -> Option<Motion> {
        let (&Value::Number(first), Motion::Data) = (&carried[at].first, &carried[at].motion) else { return None };
        let next = self.function.exprs.polynomial(next).filter(|_| carried[at].bytes == self.module.pointer_bytes)?;
        let leader = symbols.iter().position(|symbol| next.coefficient(symbol).constant() == Some(1))?;
        let (&Value::Number(start), Motion::Linear { step, jump }) = (&carried[leader].first, &carried[leader].motion)
        else {
            return None;
        };
        let offset = (&next - &symbols[leader].clone().into()).constant()? + bias(&carried[leader]);
        if !jump.is_zero() || self.function.exprs[first].reads {
            return None;
        }
        let second = &self.as_polynomial(start)? + offset;
        Some(Motion::Linear { jump: &(&second - &self.as_polynomial(first)?) - step, step: step.clone() })
    }

    /// Whether a value goes from `first` to a constant, or from zero to a size, as the items that `step_by` skips do.
    fn settles(&self, first: Expr, then: Expr) -> bool {
        let exprs = &self.function.exprs;
        let is_size = exprs.polynomial(then).is_some_and(|size| !size.any(&|it| matches!(it, Symbol::Local(..))));
        (exprs.integer(then).is_some() && !exprs[first].reads) || (is_size && exprs.integer(first) == Some(0))
    }

    /// With `own`, it may choose how the tests and clamps of that symbol go.
    fn motion(
        &mut self,
        now: Expr,
        next: Expr,
        own: Option<&Symbol>,
        is_pointer: bool,
        settled: &BTreeMap<Symbol, [Poly; 2]>,
        choices: &mut Choices,
    ) -> Option<Motion> {
        let exprs = &mut self.function.exprs;
        let mut open = Vec::new();
        for part in exprs.reachable([next]).into_iter().filter(|part| !choices.contains_key(part)) {
            let is_own = own.is_some_and(|own| exprs.positions([part]).iter().any(|value| value.mentions(own)));
            match exprs[part].op {
                Op::Holds(_) if is_own && part != now => open.push((part, [exprs.truth(true), exprs.truth(false)])),
                Op::Call("saturating_sub") if is_own => {
                    let Node { operands, ty, .. } = exprs[part].clone();
                    open.push((part, [exprs.make(Op::Sub, &operands, ty), exprs.whole(0, ty)]));
                }
                Op::Min | Op::Max if is_own => open.push((part, [exprs[part].operands[0], exprs[part].operands[1]])),
                _ => {}
            }
        }
        for combination in 0..1usize << if open.len() <= MAX_CHOICES { open.len() } else { 0 } {
            let mut chosen = choices.clone();
            chosen.extend(open.iter().enumerate().map(|(bit, (part, ways))| (*part, ways[combination >> bit & 1])));
            let next = self.function.exprs.rewrite(next, |_, part| chosen.get(&part).copied());
            if next == now && own.is_none() {
                return Some(Motion::Steady);
            }
            let Some(step) = self.step(now, next, is_pointer).filter(|step| !step.is_zero()) else { continue };
            let [first, step] = [0, 1].map(|turn| step.substitute(&|symbol| Some(settled.get(symbol)?[turn].clone())));
            if !self.is_variant(&first) && !self.is_variant(&step) {
                *choices = chosen;
                return Some(Motion::Linear { jump: &first - &step, step });
            }
        }
        None
    }

    fn step(&mut self, now: Expr, next: Expr, is_pointer: bool) -> Option<Poly> {
        let (exprs, ty) = (&self.function.exprs, self.type_of(now));
        // A step from data or from a wide argument belongs to a sum, and may be negative or huge.
        let is_data = |node: &Node| match node.op {
            Op::Parameter(_) => ty.bytes() != self.module.pointer_bytes || matches!(node.ty, Scalar::U64 | Scalar::I64),
            _ => node.reads,
        };
        if ty.bytes() < 4 || ty.bytes() > self.module.pointer_bytes || (!is_pointer && exprs.any([next], is_data)) {
            return None;
        }
        Some(&self.as_polynomial(next)? - &self.as_polynomial(now)?)
    }
}
