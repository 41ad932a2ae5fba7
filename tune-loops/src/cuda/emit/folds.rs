//! A stage at the points of one thread: its folds, which a team may share, and its stores.

use super::writer::{Point, Writer, at, spread};
use crate::cuda::pattern::reducing;
use crate::cuda::text::literal;
use crate::emit::code::emit;
use crate::expr::{Access, Op};
use crate::ir::ArrayId;
use crate::normalise::{Combine, Stage};
use crate::poly::Poly;
use crate::scalar::Scalar;

/// How the steps of the depth are dealt out.
#[derive(Clone)]
pub struct Share {
    /// The threads that take turns, how far apart they lie in the block, and which of them this is.
    pub threads: i64,
    pub apart: i64,
    pub member: Poly,
    /// A thread takes `unroll` runs of `run` neighbouring steps in each turn.
    pub run: i64,
    pub unroll: i64,
}

impl Share {
    pub fn alone(&self) -> Self {
        Self { threads: 1, member: 0.into(), ..*self }
    }
}

/// The bits of what all but the first to take part in a fold start from. `None` if repeating its start does no harm.
pub fn neutral(combine: Option<Combine>, ty: Scalar) -> Option<u64> {
    match (combine?, ty.is_float()) {
        (Combine::Sum, true) => Some((-0f64).to_bits()),
        (Combine::Product, true) => Some(1f64.to_bits()),
        (Combine::Sum | Combine::Xor, _) => Some(0),
        (Combine::Product, _) => Some(1),
        _ => None,
    }
}

/// What joins two partial results.
pub fn joining(combine: Option<Combine>) -> Op {
    match combine {
        Some(Combine::Sum) => Op::Add,
        Some(Combine::Product) => Op::Mul,
        Some(Combine::Min | Combine::Position { .. }) => Op::Min,
        Some(Combine::Max) => Op::Max,
        Some(Combine::And) => Op::And,
        Some(Combine::Or) => Op::Or,
        Some(Combine::Xor) => Op::Xor,
        None => unreachable!("only folds that regroup are shared"),
    }
}

impl Writer<'_> {
    /// Runs the folds, and gives each point's accumulators. All of a team have the results.
    pub fn fold(&mut self, stage: &Stage, points: &[Point], share: &Share) -> Vec<Vec<String>> {
        self.load(stage.folds.iter().map(|fold| fold.init), points);
        let mut start = |point: &Point| {
            let declare = |fold: &crate::normalise::Fold| {
                let ty = self.function.exprs[fold.update].ty;
                let (mut value, name) = (self.value(fold.init, point, &[]), self.name("fold"));
                if let Some(bits) = neutral(fold.combine, ty)
                    && share.threads > 1
                {
                    value = format!("{} == 0 ? {value} : {}", share.member, literal(ty, bits));
                }
                emit!(self.code, "{} {name} = {value};", ty.name());
                name
            };
            stage.folds.iter().map(declare).collect()
        };
        let accumulators: Vec<Vec<_>> = points.iter().map(&mut start).collect();
        if !stage.folds.is_empty() {
            self.loops(stage, points, &accumulators, share);
        }
        if share.threads > 1 {
            accumulators.iter().for_each(|own| self.join(stage, own, share));
        }
        accumulators
    }

    fn loops(&mut self, stage: &Stage, points: &[Point], accumulators: &[Vec<String>], share: &Share) {
        let (looped, written_out) = reducing(stage);
        let turn = |this: &mut Self, steps: Vec<Point>| {
            let steps = written_out.iter().fold(steps, |steps, axis| {
                spread(&steps, axis, &Vec::from_iter((0..axis.extent.constant_term()).map(Poly::from)))
            });
            this.advance(stage, points, &steps, accumulators);
        };
        let Some((depth, outer)) = looped.split_last() else { return turn(self, vec![Point::new()]) };
        outer.iter().for_each(|axis| self.repeat(&Poly::axis(axis.id), &0.into(), &axis.extent, 1));
        let Share { threads, member, run, unroll, .. } = share;
        let (each, mut done) = (threads * run * unroll, Poly::default());
        if run * unroll > 1 {
            let (turns, counter) = (depth.extent.positive().quotient(&each.into()), self.local("turn"));
            self.lines("#pragma unroll 1");
            self.repeat(&counter, &0.into(), &turns, 1);
            let first = &(&counter * each) + &(member * *run);
            let counters: Vec<_> =
                (0..run * unroll).map(|step| &first + (step / run * threads * run + step % run)).collect();
            turn(self, spread(&[Point::new()], depth, &counters));
            self.lines("}\n#pragma unroll 1");
            done = &turns * each;
        }
        self.repeat(&Poly::axis(depth.id), &(&done + member), &depth.extent, *threads);
        turn(self, vec![Point::new()]);
        self.lines("}\n".repeat(looped.len()));
    }

    /// Takes `steps` in order, at each of `points`.
    pub fn advance(&mut self, stage: &Stage, points: &[Point], steps: &[Point], accumulators: &[Vec<String>]) {
        let with = |step: &Point| points.iter().map(|point| [&point[..], step].concat()).collect::<Vec<_>>();
        if self.given.is_empty() {
            self.load(stage.updates(), &steps.iter().flat_map(with).collect::<Vec<_>>());
        }
        // One fold's next value may be another's old one.
        let mut copies = |own: &Vec<String>| -> Vec<_> {
            let kinds = stage.updates().map(|update| self.function.exprs[update].ty);
            kinds.zip(own).map(|(ty, name)| self.bind(ty, name.clone())).collect()
        };
        let mut running: Vec<_> = accumulators.iter().map(&mut copies).collect();
        for step in steps {
            for (point, own) in with(step).iter().zip(&mut running) {
                *own = stage.updates().map(|update| self.value(update, point, own)).collect();
            }
        }
        for (name, value) in accumulators.iter().flatten().zip(running.iter().flatten()) {
            self.lines(format!("{name} = {value};"));
        }
    }

    fn join(&mut self, stage: &Stage, accumulators: &[String], share: &Share) {
        let exprs = &self.function.exprs;
        let across = |fold: usize, value: &str| {
            let ty = exprs[stage.folds[fold].update].ty.name();
            let joined = match joining(stage.folds[fold].combine) {
                Op::And => "a & b".into(),
                Op::Or => "a | b".into(),
                Op::Xor => "a ^ b".into(),
                other => format!("rs::{other:?}(a, b)").to_lowercase(),
            };
            let join = format!("[]({ty} a, {ty} b) {{ return {ty}({joined}); }}");
            format!("rs::across<{}, {}, {ty}>({value}, {join})", share.threads, share.apart)
        };
        let locates = |best: usize| {
            stage.folds.iter().position(|fold| matches!(fold.combine, Some(Combine::Position { of, .. }) if of == best))
        };
        for (number, (fold, own)) in stage.folds.iter().zip(accumulators).enumerate() {
            match (fold.combine, locates(number)) {
                (Some(Combine::Position { .. }), _) => {}
                (_, None) => self.lines(format!("{own} = {};", across(number, own))),
                // The first place among the threads that hold the extreme, then that thread's own zero.
                (combine, Some(place)) => {
                    let (ty, best) = (exprs[fold.update].ty, self.name("best"));
                    let (at, last) = (&accumulators[place], exprs[stage.folds[place].update].ty);
                    let is_worse = format!("{own} {} {best}", if combine == Some(Combine::Min) { ">" } else { "<" });
                    let (first, last) = (self.name("first"), literal(last, last.range().1 as u64));
                    self.lines(format!("const auto {best} = {};", across(number, own)));
                    self.lines(format!(
                        "const auto {first} = {};",
                        across(place, &format!("{is_worse} ? {last} : {at}"))
                    ));
                    let exact = format!("{at} == {first} ? {own} : {}", literal(ty, f64::NAN.to_bits()));
                    let best = if ty.is_float() { across(number, &exact) } else { best };
                    self.lines(format!("{own} = {best};\n{at} = {first};"));
                }
            }
        }
    }

    /// What the stage stores at `points`.
    pub fn results(&mut self, stage: &Stage, points: &[Point], accumulators: &[Vec<String>]) -> Vec<(Access, String)> {
        self.load(stage.stores.iter().map(|store| store.1), points);
        let mut values = Vec::new();
        for (point, own) in points.iter().zip(accumulators) {
            for (to, value) in &stage.stores {
                values.push((Access { array: to.array, index: at(&to.index, point) }, self.value(*value, point, own)));
            }
        }
        values
    }

    /// Stores `values`, where `condition` holds if there is one.
    pub fn deliver(&mut self, stage: &Stage, values: Vec<(Access, String)>, condition: Option<&str>) {
        let are_apart = |array: ArrayId| {
            let indices: Vec<_> = stage.stores.iter().filter(|it| it.0.array == array).map(|it| &it.0.index).collect();
            let gaps: std::collections::BTreeSet<_> =
                indices.iter().filter_map(|&it| (it - indices[0]).constant()).collect();
            gaps.len() == indices.len()
        };
        condition.iter().for_each(|condition| self.lines(format!("if ({condition}) {{")));
        self.store(values, &are_apart);
        condition.iter().for_each(|_| self.lines("}"));
    }

    /// The whole stage at `points`.
    pub fn run(&mut self, stage: &Stage, points: &[Point], share: &Share, condition: Option<&str>) {
        let accumulators = self.fold(stage, points, share);
        let values = self.results(stage, points, &accumulators);
        self.deliver(stage, values, condition);
    }
}
