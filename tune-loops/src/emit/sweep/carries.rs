//! How generated code starts, advances and ends each [`Carry`].

use std::collections::HashMap;

use super::turn::Steps;
use super::{Vectors, accumulator};
use crate::emit::code::pairwise;
use crate::emit::stage_code::{local, numbered};
use crate::emit::values::{STEP, Values};
use crate::expr::{Expr, Op};
use crate::normalise::Carry;
use crate::scalar::Scalar;
use crate::scalar_code::Printer;

impl Vectors<'_> {
    pub(super) fn type_of(&self, fold: usize) -> Scalar {
        self.of.function.exprs[self.of.stage.folds[fold].update].ty
    }

    fn op_of_total(&self, fold: usize) -> Op {
        self.of.stage.folds[fold].combine.expect("a total has one").op()
    }

    fn parts(&self, fold: usize) -> Vec<String> {
        (0..self.of.layout.schedule.unroll).map(|chain| format!("part{fold}_{chain}")).collect()
    }

    pub(super) fn start_carries(&mut self) {
        for &(fold, ref carry) in &self.plan.carries {
            let (ty, mut variables) = (self.type_of(fold), Vec::new());
            let mut each_part =
                |start: String| variables.extend(self.parts(fold).into_iter().map(|it| (it, start.clone())));
            match carry {
                Carry::Total(_) if self.of.stage.folds[fold].combine.is_some_and(|it| it.is_idempotent()) => {
                    each_part(self.splat(&accumulator(fold), ty))
                }
                Carry::Total(_) => each_part(self.identity(&self.op_of_total(fold), ty)),
                Carry::Widened { rest: Some(_), .. } => each_part("V::int_splat(0)".into()),
                Carry::Latest { .. } => {
                    let starts = [("signs", "0u64"), ("place", "0isize"), ("held", "V::int_splat(0)")];
                    variables.extend(starts.map(|(name, start)| (format!("{name}{fold}"), start.to_owned())));
                }
                Carry::Delay { echoes, .. } | Carry::Scan { echoes, .. } => {
                    let latest = self.splat(&accumulator(fold), ty);
                    let older = |history: String, (lag, &echo): (i64, &usize)| {
                        format!("V::first({}, V::LANES - {lag}, {history})", self.splat(&accumulator(echo), ty))
                    };
                    variables.push((format!("before{fold}"), (1..).zip(echoes).fold(latest.clone(), older)));
                    variables.extend(matches!(carry, Carry::Scan { .. }).then(|| (format!("last{fold}"), latest)));
                }
                Carry::Widened { .. } | Carry::Cursor(_) | Carry::Guess(_) | Carry::Serial { .. } => {}
            }
            variables.iter().for_each(|(name, start)| self.values.barrier(format!("let mut {name} = {start};")));
        }
    }

    /// Takes `steps`, and gives them the accumulators that later carries and the stores read.
    pub(super) fn carry(&mut self, fold: usize, carry: &Carry, steps: &mut Steps) {
        let part = format!("part{fold}_{}", steps.chain);
        match *carry {
            Carry::Total(update) => {
                let old = self.current(&part);
                steps.point.accumulators[fold] = old.clone();
                let new = self.value(update, steps);
                let new = self.in_use(new, &old, steps);
                self.hand_on(part, new);
            }
            Carry::Widened { rest: None, .. } => {}
            Carry::Widened { rest: Some(rest), bytes, .. } => {
                let rest = self.value(rest, steps);
                let (rest, sum) =
                    (self.in_use(rest, "V::int_splat(0)", steps), if bytes == 1 { "bytes" } else { "shorts" });
                self.hand_on(part.clone(), format!("B::add_{sum}({}, {rest})", self.current(&part)));
            }
            Carry::Latest { when, value } => self.latest(fold, when, value, steps),
            Carry::Cursor(when) => {
                let (mask, old) = (self.value(when, steps), self.current(&accumulator(fold)));
                let signs = self.signs(mask, steps);
                self.hand_on(accumulator(fold), format!("{old}.wrapping_add({signs}.count_ones() as _)"));
                steps.cursors.insert(fold, [old, signs]);
            }
            Carry::Delay { value, ref echoes } => {
                let next = self.value(value, steps);
                self.delay(fold, echoes, &next, steps);
                if let Some(certain) = steps.certain.take() {
                    steps.done = certain;
                    steps.guesses.push((next, value));
                }
            }
            Carry::Guess(guess) => {
                let (guess, before) = (self.value(guess, steps), self.current(&format!("before{fold}")));
                steps.point.accumulators[fold] = self.values.bind(format!("V::shift_in::<1>({before}, {guess})"));
                steps.certain = Some(steps.done.clone());
            }
            Carry::Scan { ref scan, ref echoes, is_periodic } => self.scan(fold, scan, echoes, is_periodic, steps),
            Carry::Serial { ref folds, is_read, is_seldom } => self.serial(folds, is_read, is_seldom, steps),
        }
    }

    /// Keeps the last vector in which `when` holds anywhere. A branch for that would often be mispredicted.
    fn latest(&mut self, fold: usize, when: Expr, value: Expr, steps: &mut Steps) {
        let mask = self.value(when, steps);
        let signs = self.signs(mask, steps);
        let [kept, place, held] = ["signs", "place", "held"].map(|name| format!("{name}{fold}"));
        let choice = |new: &str, old: String| format!("core::hint::select_unpredictable({signs} != 0, {new}, {old})");
        self.hand_on(kept.clone(), choice(&signs, self.current(&kept)));
        if self.of.function.exprs[value].reads {
            let (value, old) = (self.value(value, steps), self.current(&held));
            self.hand_on(held, format!("V::blend(V::int_splat(-(({signs} != 0) as i64)), {value}, {old})"));
        } else {
            self.hand_on(place.clone(), choice(&steps.first, self.current(&place)));
        }
    }

    /// Gives `fold` and its `echoes` their accumulators, from its values after each step.
    pub(super) fn delay(&mut self, fold: usize, echoes: &[usize], next: &str, steps: &mut Steps) {
        let (variable, lane) = (format!("before{fold}"), self.of.stage.lane.name());
        let before = self.current(&variable);
        for (lag, &fold) in (1..).zip([fold].iter().chain(echoes)) {
            steps.point.accumulators[fold] = self.values.bind(format!("V::shift_in::<{lag}>({before}, {next})"));
        }
        let history = match (steps.point.lanes.count, echoes) {
            (None, _) => next.to_owned(),
            (Some(count), []) => format!("V::broadcast({next}, {count} - 1)"),
            (Some(count), _) => format!("V::load([{before}, {next}].as_ptr().cast::<{lane}>(), {count})"),
        };
        self.hand_on(variable, history);
    }

    fn serial(&mut self, folds: &[(usize, Expr)], is_read: bool, is_seldom: bool, steps: &mut Steps) {
        let (function, lanes) = (self.of.function, steps.point.lanes);
        let exprs = &function.exprs;
        let is_own = |expr| exprs.any([expr], |node| folds.iter().any(|fold| node.op == Op::Accumulator(fold.0)));
        let own = exprs.reachable(folds.iter().map(|fold| fold.1)).into_iter().filter(|&expr| is_own(expr));
        let inputs = own.flat_map(|expr| exprs[expr].operands.clone()).filter(|&expr| !is_own(expr));
        let mut given = HashMap::new();
        for input in Vec::from_iter(inputs).into_iter().filter(|&input| !matches!(exprs[input].op, Op::Constant(_))) {
            given.insert(input, Values::lane_of(&self.value(input, steps), exprs[input].ty, &lanes));
        }
        let mut singles = vec![String::new(); self.of.stage.folds.len()];
        for &(fold, _) in folds {
            let (single, vector) = (format!("single{fold}_{}", steps.chain), format!("lanes{fold}_{}", steps.chain));
            let (old, all) = (self.current(&accumulator(fold)), self.splat(&single, self.type_of(fold)));
            self.values.code.line(format!("let mut {single} = {old};\nlet mut {vector} = {all};"));
            (singles[fold], steps.point.accumulators[fold]) = (single, vector);
        }
        let mut opening = String::new();
        if is_seldom {
            let (mut guessed, mut changes) = (steps.done.clone(), Vec::new());
            for &(fold, update) in folds {
                let new = self.values.value(update, &steps.point, &mut guessed);
                changes.push(format!("V::xor({new}, {})", steps.point.accumulators[fold]));
            }
            let any = changes.into_iter().reduce(|all, next| format!("V::or({all}, {next})")).unwrap_or_default();
            let is_changed = format!("V::xor(V::int_equal({any}, V::int_splat(0)), V::int_splat(-1))");
            opening = format!("if {} != 0", self.signs(is_changed, steps));
        }
        let mut printer = Printer::new(function, &|_| false);
        printer.given = given;
        let next = Vec::from_iter(folds.iter().map(|fold| printer.value(fold.1, &ToString::to_string, &singles)));
        let record = |&(fold, _): &(usize, Expr)| {
            let (lane, single) = (self.of.stage.lane, &singles[fold]);
            let (ty, value) = match self.type_of(fold) {
                Scalar::Bool => (lane.signed_integer(), format!("-({single} as i64)")),
                float if float.is_float() => (lane, single.clone()),
                _ => (lane.signed_integer(), single.clone()),
            };
            format!(
                "(&raw mut {}).cast::<{1}>().offset(lane0).write({value} as {1});\n",
                steps.point.accumulators[fold],
                ty.name()
            )
        };
        let records = String::from_iter(folds.iter().filter(|_| is_read).map(record));
        let targets = Vec::from_iter(folds.iter().map(|fold| singles[fold.0].as_str())).join(", ");
        self.values.barrier(format!(
            "{opening} {{\nfor lane0 in 0..{} {{\n{records}{}\n({targets},) = ({},);\n}}\n}}",
            lanes.count.unwrap_or("V::LANES"),
            printer.take(),
            next.join(", ")
        ));
        folds.iter().for_each(|&(fold, _)| self.hand_on(accumulator(fold), singles[fold].clone()));
    }

    /// Leaves the value of each fold in its variable.
    pub(super) fn finish_carries(&mut self) {
        for &(fold, ref carry) in &self.plan.carries {
            let (name, ty, lanes) = (accumulator(fold), self.type_of(fold), self.lanes(false));
            let lines = match *carry {
                Carry::Total(_) => self.finished_total(fold),
                Carry::Widened { least, rest, .. } => {
                    let parts = self.parts(fold).into_iter().filter(|_| rest.is_some());
                    let parts = String::from_iter(parts.map(|part| format!(".wrapping_add(B::total({part}) as i64)")));
                    let sum = format!("({} as i64).wrapping_mul({least}){parts}", local(STEP, self.axis));
                    format!("{name} = {name}.wrapping_add({sum} as {});", ty.name())
                }
                Carry::Latest { value, .. } => {
                    let step = &numbered("place", fold) + &numbered("lane", 0);
                    let value = match self.of.function.exprs[value].reads {
                        true => Values::lane_of(&format!("held{fold}"), ty, &lanes),
                        false => Printer::new(self.of.function, &|_| true)
                            .block(value, &|it| it.at(self.axis, &step).to_string()),
                    };
                    let last = self.lane_of_bit(&format!("signs{fold}.ilog2()"));
                    format!("if signs{fold} != 0 {{ let lane0 = {last}; {name} = {value}; }}")
                }
                Carry::Delay { ref echoes, .. } | Carry::Scan { ref echoes, .. } => {
                    let value = Values::lane_of(&format!("before{fold}"), ty, &lanes);
                    let last = |(lag, &own): (i64, &usize)| {
                        format!("let lane0 = V::LANES - {lag};\n{} = {value};\n", accumulator(own))
                    };
                    (1..).zip([fold].iter().chain(echoes)).map(last).collect()
                }
                Carry::Cursor(_) | Carry::Guess(_) | Carry::Serial { .. } => String::new(),
            };
            self.values.barrier(lines);
        }
    }

    fn finished_total(&self, fold: usize) -> String {
        let (name, ty, op) = (accumulator(fold), self.type_of(fold), self.op_of_total(fold));
        let all = pairwise(&self.parts(fold), &|a, b| self.combined(&op, ty, a, b));
        let (own, lane) = (ty.name(), Values::lane_of("all", ty, &self.lanes(false)));
        let (method, joined) = match op {
            Op::Add if ty.is_float() => ("add", format!("{name} + part")),
            Op::Mul if ty.is_float() => ("mul", format!("{name} * part")),
            Op::Add => ("", format!("{name}.wrapping_add(part)")),
            Op::Mul => ("", format!("{name}.wrapping_mul(part)")),
            Op::Min => ("min", format!("{own}::min({name}, part)")),
            Op::Max => ("max", format!("{own}::max({name}, part)")),
            Op::And => ("", format!("{name} & part")),
            Op::Or => ("", format!("{name} | part")),
            _ => ("", format!("{name} ^ part")),
        };
        match ty.is_float() {
            true => format!("let part = V::fold_{method}({all}) as {own};\n{name} = {joined};"),
            false => format!("let all = {all};\nfor lane0 in 0..V::LANES {{ let part = {lane}; {name} = {joined}; }}"),
        }
    }
}
