//! Guesses that one loop goes through several dimensions, by following its turns for typical sizes.
//!
//! The values stay polynomials, and the typical sizes only decide how each test goes. Nothing rests on the guess.

use std::collections::BTreeMap;

use tune_loops::expr::{Expr, Op, Test};
use tune_loops::ir::ParameterId;
use tune_loops::poly::{Poly, Symbol};
use tune_loops::{Calls, Scalar};

use super::polynomials::{BIAS, TURN, UNKNOWN, floor};
use super::reasons::UNEVEN;
use super::state::{CarriedValue, ExitTest, LiftingPass, LoopGuess, Motion, Odometer, Pointer, TriedTurn, Value, bias};

const MAX_LEVELS: usize = 4;
const TYPICAL_SIZE: i64 = 7;
/// A slice is taken to have room for all levels.
const TYPICAL_LENGTH: i64 = TYPICAL_SIZE.pow(MAX_LEVELS as u32 + 1);

/// A polynomial for each carried value that counts, by its position. A flag is 0 or 1.
type Counters = BTreeMap<usize, Poly>;

/// `start`, after `times` each of `steps`.
fn moved(start: &Counters, steps: &Counters, times: &Poly) -> Counters {
    start.iter().map(|(at, value)| (*at, value + &(&steps[at] * times))).collect()
}

fn number(value: &Value) -> Option<Expr> {
    match value {
        &Value::Number(number) | &Value::Pointer(Pointer { offset: number, .. }) => Some(number),
        _ => None,
    }
}

/// Evaluates expressions in one turn.
struct TurnEvaluator<'a, 'b> {
    pass: &'a mut LiftingPass<'b>,
    turn: &'a TriedTurn<'a>,
    counters: Counters,
    /// For each test that was met, what is not negative while it goes the same way.
    margins: Vec<Poly>,
    /// See [`Odometer::equal_sizes`].
    equal_sizes: BTreeMap<ParameterId, ParameterId>,
}

impl TurnEvaluator<'_, '_> {
    fn decide(&mut self, margin: Poly) -> Option<bool> {
        let holds = self.pass.typical(&margin)? >= 0;
        self.margins.push(if holds { margin } else { margin.opposite() }.reduced());
        Some(holds)
    }

    fn poly(&mut self, value: &Poly) -> Option<Poly> {
        let (mut symbols, mut known) = (Vec::new(), BTreeMap::new());
        value.each_symbol(&mut |symbol| symbols.push(symbol.clone()));
        for symbol in symbols {
            if let Some(at) = self.turn.symbols.iter().position(|own| *own == symbol) {
                known.insert(symbol, self.counters.get(&at)? + bias(&self.turn.carried[at]));
            } else if let Some(expr) = self.pass.opaque_value(&symbol) {
                known.insert(symbol, self.expr(expr)?);
            }
        }
        Some(value.substitute(&|symbol| known.get(symbol).cloned())).filter(|value| !self.pass.is_variant(value))
    }

    fn truth(&mut self, condition: Expr) -> Option<bool> {
        let node = self.pass.function.exprs[condition].clone();
        match (&node.op, &node.operands[..]) {
            (&Op::Constant(bits), _) => Some(bits != 0),
            (Op::Holds(margin), _) => self.poly(margin).and_then(|margin| self.decide(margin)),
            (Op::Not, &[a]) => Some(!self.truth(a)?),
            (Op::And | Op::Or, &[a, b]) => {
                let (decisive, sides) = (node.op == Op::Or, [self.truth(a), self.truth(b)]);
                if sides.contains(&Some(decisive)) { Some(decisive) } else { sides[0].and(sides[1]) }
            }
            (Op::Select, &[test, then, otherwise]) => {
                self.truth(test).and_then(|is| self.truth(if is { then } else { otherwise }))
            }
            (&Op::Compare(test), &[a, b]) => {
                let room = &self.expr(b)? - &self.expr(a)?;
                match test {
                    Test::Less => self.decide(&room + -1),
                    Test::AtMost => self.decide(room),
                    Test::Equal => Some(self.decide(-&room)? & self.decide(room)?),
                }
            }
            _ => None,
        }
    }

    fn expr(&mut self, expr: Expr) -> Option<Poly> {
        self.pass.count_step().ok()?;
        let node = self.pass.function.exprs[expr].clone();
        let value = match (&node.op, &node.operands[..]) {
            _ if node.ty.is_float() => return None,
            _ if node.ty == Scalar::Bool => i64::from(self.truth(expr)?).into(),
            _ if node.reads => self.pass.as_polynomial(expr)?,
            (Op::Integer(value), _) => self.poly(value)?,
            (Op::Cast, &[a]) => self.expr(a)?,
            (Op::Add, &[a, b]) => &self.expr(a)? + &self.expr(b)?,
            (Op::Sub, &[a, b]) => &self.expr(a)? - &self.expr(b)?,
            (Op::Mul, &[a, b]) => &self.expr(a)? * &self.expr(b)?,
            (Op::Shl, &[a, b]) => {
                &self.expr(a)? * (1 << self.expr(b)?.constant().filter(|count| (0..31).contains(count))?)
            }
            (Op::Select, &[test, then, otherwise]) => {
                self.truth(test).and_then(|is| self.expr(if is { then } else { otherwise }))?
            }
            _ => self.pass.as_polynomial(expr)?,
        };
        (value.is_tame() && !self.pass.is_variant(&value)).then_some(value)
    }

    /// The counters in the turn after the one that has `counters`, as far as they can be followed.
    fn after(&mut self, counters: &Counters) -> Counters {
        (self.counters, self.margins) = (counters.clone(), Vec::new());
        counters.keys().filter_map(|&at| Some((at, self.expr(number(&self.turn.next[at])?)?))).collect()
    }

    /// Whether the loop goes on at `test`, in the turn that has `counters`.
    fn stays(&mut self, counters: &Counters, test: &ExitTest) -> Option<bool> {
        (self.counters, self.margins) = (counters.clone(), Vec::new());
        self.truth(test.stays)
    }

    /// The first values of the counters that move evenly along the innermost level, and their steps.
    fn innermost(&mut self) -> (Counters, Counters) {
        let carried = self.turn.carried;
        let mut first = Counters::from_iter(
            (0..carried.len()).filter_map(|at| Some((at, self.expr(number(&carried[at].first)?)?))),
        );
        // A mere copy of a counter lags a turn behind it, and so wraps at another place.
        let exprs = &self.pass.function.exprs;
        first.retain(|&at, _| {
            let is_own =
                |next: Expr| exprs.positions([next]).iter().any(|value| value.mentions(&self.turn.symbols[at]));
            let is_flag = |next: Expr| exprs.fits(next, Scalar::Bool);
            carried[at].motion == Motion::Steady
                || number(&self.turn.next[at]).is_some_and(|next| is_own(next) || is_flag(next))
        });
        loop {
            let (count, second) = (first.len(), self.after(&first));
            let mut steps = Counters::from_iter(second.iter().map(|(at, value)| (*at, value - &first[at])));
            steps.retain(|&at, step| step.is_zero() || carried[at].bytes >= 4);
            first.retain(|at, _| steps.contains_key(at));
            let (found, claimed) =
                (self.after(&moved(&first, &steps, &TURN.into())), moved(&first, &steps, &(&Poly::from(TURN) + 1)));
            first.retain(|at, _| found.get(at) == claimed.get(at));
            if first.len() == count {
                return (first, steps);
            }
        }
    }

    /// The first of the tests in the turn `counters` to go the other way as [`TURN`] grows, and its block if it is an exit.
    fn limit(&mut self, counters: &Counters) -> Option<(Poly, Option<usize>)> {
        let mut limits = Vec::new();
        for test in self.turn.tests {
            if self.stays(counters, test) == Some(true) {
                limits.extend(self.margins.drain(..).map(|margin| (margin, Some(test.block))));
            }
        }
        self.after(counters);
        limits.extend(self.margins.drain(..).map(|margin| (margin, None)));
        // Within one turn an exit comes first, and of two tests the stricter.
        let order = |(limit, exit): &(Poly, Option<usize>)| {
            let fall = -&limit.coefficient(&TURN);
            let is_falling = !fall.is_zero() && fall.is_never_negative() && !fall.mentions(&TURN);
            let room = self.pass.typical(limit).filter(|_| is_falling)?;
            Some((room.checked_div(self.pass.typical(&fall)?)?, exit.is_none(), room))
        };
        limits.retain(|limit| order(limit).is_some());
        let first = limits.iter().min_by_key(|limit| order(limit))?.clone();
        for (other, _) in &limits {
            if let [([a], 1), ([b], -1)] | [([b], -1), ([a], 1)] = (other - &first.0).terms().collect::<Vec<_>>()[..]
                && let (&Symbol::Size(a), &Symbol::Size(b)) = (a, b)
                && self.pass.typical(other) == self.pass.typical(&first.0)
            {
                self.equal_sizes.insert(a.max(b), a.min(b));
            }
        }
        Some(first)
    }

    /// The odometer, the limit of its outermost level, and the block that ends the loop.
    fn odometer(&mut self) -> Option<(Odometer, Poly, usize)> {
        let (first, steps) = self.innermost();
        let mut odometer =
            Odometer { extents: Vec::new(), steps: vec![steps], wraps_late: false, equal_sizes: BTreeMap::new() };
        // The counters where all levels so far are at their ends.
        let mut corner = first.clone();
        for level in 0..MAX_LEVELS {
            let along = |turn: &Poly| moved(&corner, &odometer.steps[level], turn);
            let (limit, exit) = self.limit(&along(&TURN.into()))?;
            if let Some(block) = exit {
                return Some((odometer, limit, block));
            }
            let fall = -&limit.coefficient(&TURN);
            let last = floor(&(&limit.with(&TURN, &0.into()) + &fall), &fall)?;
            let wrapped = Some(self.after(&along(&last)))
                .filter(|all| all.len() == first.len() && all.values().all(Poly::is_tame))?;
            if let Some(test) = self.turn.tests.iter().find(|test| self.stays(&wrapped, test) == Some(false)) {
                return Some((odometer, limit.with(&TURN, &(&Poly::from(TURN) + -1)), test.block));
            }
            // The second row must end as the first did. If the wrap comes late, that row has had a turn by now.
            let inner = Counters::from_iter(first.iter().map(|(at, value)| (*at, &corner[at] - value)));
            let starts = |late: i64| moved(&wrapped, &odometer.steps[level], &(-late).into());
            let late = (0..=i64::from(level == 0)).find(|&late| {
                let start = moved(&starts(late), &inner, &1.into());
                self.limit(&moved(&start, &odometer.steps[level], &TURN.into())) == Some((limit.clone(), None))
            });
            let late = late.filter(|_| !odometer.wraps_late)?;
            let steps = moved(&starts(late), &first, &(-1).into());
            corner = along(&(&last + -late));
            odometer.extents.push(&last + (1 - late));
            odometer.steps.push(steps);
            odometer.wraps_late = late == 1;
        }
        None
    }
}

impl LiftingPass<'_> {
    /// `value` for typical sizes, in the second turn of each loop.
    pub(super) fn typical(&self, value: &Poly) -> Option<i64> {
        value.evaluate(&|symbol| match *symbol {
            Symbol::Size(id) if self.function.parameters[id].slice().is_some() => TYPICAL_LENGTH,
            Symbol::Size(id) if self.function.parameters[id].is_flag() => 1,
            Symbol::Local(UNKNOWN, _) => BIAS + TYPICAL_SIZE,
            Symbol::Axis(_) => 1,
            _ if *symbol == TURN => 1,
            _ => TYPICAL_SIZE,
        })
    }

    /// `None` if the loop has one level, and `turn` has already followed its pointers and the flags that end it.
    pub(super) fn odometer_guess(&mut self, turn: &TriedTurn<'_>) -> Option<LoopGuess> {
        let exprs = &self.function.exprs;
        let chooses = |(one, next): (&CarriedValue, &Value)| {
            let is_test = |op: &Op| matches!(op, Op::Holds(_) | Op::Compare(_));
            one.motion != Motion::Steady
                && number(next).is_some_and(|next| !exprs[next].reads && exprs.any([next], |node| is_test(&node.op)))
        };
        let is_exchanged = |one: &CarriedValue| one.motion == Motion::Exchanged;
        if self.calls != Calls::Usual
            || turn.carried.iter().any(is_exchanged)
            || !turn.carried.iter().zip(turn.next).any(chooses)
        {
            return None;
        }
        let (counters, margins, equal_sizes) = Default::default();
        let mut evaluator = TurnEvaluator { pass: self, turn, counters, margins, equal_sizes };
        let (mut odometer, limit, last) = evaluator.odometer()?;
        odometer.equal_sizes = evaluator.equal_sizes;
        let is_flag = |&at: &usize| {
            let positions = self.function.exprs.positions(turn.tests.iter().map(|test| test.stays));
            let is_tested = positions.iter().any(|value| value.mentions(&turn.symbols[at]));
            is_tested && turn.carried[at].motion == Motion::Data && odometer.steps[0][&at].is_zero()
        };
        let is_found = |at: &usize| is_flag(at) || matches!(turn.carried[*at].motion, Motion::Lost(_));
        if odometer.extents.is_empty() && !odometer.steps[0].keys().any(is_found) {
            return None;
        }
        let mut carried = turn.carried.to_vec();
        for (at, one) in carried.iter_mut().enumerate() {
            one.motion = match (&one.motion, &one.first) {
                _ if odometer.steps[0].contains_key(&at) => Motion::Steady,
                (Motion::Linear { .. } | Motion::Settles(_), Value::Number(_)) => Motion::Data,
                (Motion::Linear { .. }, _) => Motion::Lost(UNEVEN.into()),
                (motion, _) => motion.clone(),
            };
        }
        let others = turn.tests.iter().map(|test| test.block).filter(|&block| block != last);
        Some(LoopGuess {
            carried,
            limits: vec![limit],
            counted: others.chain([last]).collect(),
            tests_last: false,
            odometer: Some(odometer),
        })
    }
}
