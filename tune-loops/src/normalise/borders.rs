//! Splits a stage with guards or clamps into an interior that has none, and the borders around it.

use std::collections::BTreeSet;

use super::Stage;
use super::program::Step;
use crate::bounds::Bounds;
use crate::expr::Op;
use crate::ir::{Axis, Condition, Function};
use crate::poly::{Compound, Poly, Symbol};

/// Each split into versions doubles the stage's code.
const MAX_VERSIONS: usize = 2;
/// A clamp may hide inside another.
const MAX_ROUNDS: usize = 4;

/// One guard or clamp, as it is in the interior.
#[derive(Clone)]
enum Edge {
    /// This margin of an [`Op::Holds`] has this sign.
    Guard(Poly, bool),
    /// This symbol has this value.
    Clamp(Symbol, Poly),
}

impl Edge {
    /// What is not negative in the interior.
    fn margins(&self) -> Vec<Poly> {
        match self {
            Self::Guard(margin, true) => vec![margin.clone()],
            Self::Guard(margin, false) => vec![margin.opposite()],
            Self::Clamp(symbol, value) => match symbol.compound() {
                Some(Compound::Remainder(_, period)) => vec![value.clone(), &(period - value) + -1],
                _ => vec![-symbol.operands()[0]],
            },
        }
    }

    fn apply(&self, stage: &mut Stage, function: &mut Function) {
        let exprs = &mut function.exprs;
        match self {
            Self::Clamp(symbol, value) => stage.reindex(exprs, &|index| index.with(symbol, value)),
            Self::Guard(margin, truth) => stage.map(|root| {
                exprs.rewrite(root, |exprs, leaf| match &exprs[leaf].op {
                    Op::Holds(other) if other == margin => Some(exprs.truth(*truth)),
                    Op::Holds(other) if *other == margin.opposite() => Some(exprs.truth(!truth)),
                    _ => None,
                })
            }),
        }
        stage.drop_idle_parts(exprs);
    }
}

fn guards(stage: &Stage, function: &Function) -> Vec<Poly> {
    let nodes = function.exprs.reachable(stage.roots()).into_iter().map(|expr| &function.exprs[expr].op);
    nodes
        .filter_map(|op| if let Op::Holds(margin) = op { Some(margin.clone()) } else { None })
        .filter(|it| !it.has_data())
        .collect()
}

pub(super) fn split(stage: Stage, function: &mut Function) -> Vec<Step<Stage>> {
    if stage.axes().next().is_none() { vec![Step::Stage(stage)] } else { versions(stage, function, MAX_VERSIONS) }
}

/// A copy for each outcome of a guard that is the same throughout the stage.
fn versions(stage: Stage, function: &mut Function, left: usize) -> Vec<Step<Stage>> {
    let is_uniform = |margin: &Poly| stage.axes().all(|axis| !margin.moves_with(axis.id));
    let Some(margin) = guards(&stage, function).into_iter().find(is_uniform).filter(|_| left > 0) else {
        return carve(stage, function);
    };
    let mut steps = Vec::new();
    for edge in [true, false].map(|truth| Edge::Guard(margin.clone(), truth)) {
        let mut version = stage.clone();
        edge.apply(&mut version, function);
        if !version.stores.is_empty() {
            steps.push(Step::provided(&edge.margins()[0], version, function, |stage, function| {
                versions(stage, function, left - 1)
            }));
        }
    }
    steps
}

/// The interior takes the side of each guard on which more is done.
fn edges(stage: &Stage, function: &mut Function) -> Vec<Edge> {
    let mut edges = Vec::new();
    for margin in guards(stage, function) {
        let [with, without] = [true, false].map(|truth| {
            let mut trial = stage.clone();
            Edge::Guard(margin.clone(), truth).apply(&mut trial, function);
            let work = function.exprs.reachable(trial.roots()).into_iter().filter(|&expr| function.exprs[expr].reads);
            work.count() + trial.stores.len()
        });
        edges.extend((with != without).then_some(Edge::Guard(margin, with > without)));
    }
    let mut symbols = BTreeSet::new();
    for position in stage.positions(&function.exprs) {
        position.each_symbol(&mut |symbol| symbols.extend([symbol.clone()]));
    }
    for symbol in symbols.into_iter().filter(|symbol| stage.axes().any(|axis| symbol.moves_with(axis.id))) {
        let value = match symbol.compound() {
            Some(Compound::Positive(_)) => Poly::default(),
            // A periodic index wraps only near the ends.
            Some(Compound::Remainder(index, period)) if period.constant().is_none() => {
                index - &(&index.divide(period).0.only(<[_]>::is_empty) * period)
            }
            _ => continue,
        };
        edges.push(Edge::Clamp(symbol, value));
    }
    edges
}

/// The part of the spatial axes, and of the loops around, in which no guard or clamp acts.
#[derive(Clone)]
struct Interior {
    /// By spatial axis, the first counter and the one past the last.
    spans: Vec<(Poly, Poly)>,
    /// What must not be negative of the outer loops.
    margins: Vec<Poly>,
    assumed: Vec<Condition>,
}

impl Interior {
    /// Shrinks to where `margin` is not negative at any step of the folds.
    fn narrow(&mut self, margin: &Poly, stage: &Stage, function: &Function) -> Option<()> {
        let lower_bounds = &function.lower_bounds;
        if margin.has_data() {
            return None;
        }
        let least = Bounds::new(&stage.reducing, lower_bounds).lower(margin)?;
        let moving: Vec<_> = (0..stage.spatial.len()).filter(|&at| least.moves_with(stage.spatial[at].id)).collect();
        let &[at] = &moving[..] else {
            return (moving.is_empty() && least.has_axes()).then(|| self.margins.push(least));
        };
        let (axis, (first, end)) = (&stage.spatial[at], &mut self.spans[at]);
        let (slope, rest) = (least.stride(axis.id), least.at(axis.id, &0.into()));
        let rises = slope.is_never_negative();
        let step = Some(if rises { slope } else { -&slope })
            .filter(|step| step.is_never_negative() && step.is_fixed() && !least.bends_with(axis.id))?;
        // A triangle has no interior to speak of.
        let room = if rises { &(&axis.extent * &step) + &rest } else { rest.clone() };
        if room.terms().all(|(symbols, by)| symbols.is_empty() || by < 0) && axis.extent.constant().is_none() {
            return None;
        }
        if rises {
            *first = lower_bounds.greater(first, &(&(&lower_bounds.positive(&-&rest) + &step) + -1).quotient(&step));
        } else {
            let reach = &rest + &step;
            self.assumed.extend(reach.is_fixed().then(|| Condition::NotNegative(reach.clone())));
            *end = lower_bounds
                .lesser(end, &if reach.is_fixed() { reach } else { lower_bounds.positive(&reach) }.quotient(&step));
        }
        self.assumed.push(Condition::NotNegative(&step + -1));
        Some(())
    }
}

fn carve(stage: Stage, function: &mut Function) -> Vec<Step<Stage>> {
    let whole: Vec<_> =
        stage.spatial.iter().map(|axis| (Poly::default(), function.lower_bounds.positive(&axis.extent))).collect();
    let (mut interior, mut inside, mut has_edges) =
        (Interior { spans: whole.clone(), margins: Vec::new(), assumed: Vec::new() }, stage.clone(), false);
    for _ in 0..MAX_ROUNDS {
        for edge in edges(&inside, function) {
            let mut narrower = interior.clone();
            if edge.margins().iter().all(|margin| narrower.narrow(margin, &stage, function).is_some()) {
                edge.apply(&mut inside, function);
                (interior, has_edges) = (narrower, true);
            }
        }
    }
    if !has_edges || inside.stores.is_empty() {
        return vec![Step::Stage(stage)];
    }
    function.assume(interior.assumed);
    let Some(margin) = interior.margins.into_iter().reduce(|a, b| a.at_most(&b)) else {
        return pieces(&stage, inside, &whole, interior.spans, function);
    };
    let border = Step::provided(&margin.opposite(), stage.clone(), function, |stage, _| vec![Step::Stage(stage)]);
    let middle = Step::provided(&margin, inside, function, |inside, function| {
        pieces(&Stage { around: inside.around.clone(), ..stage }, inside, &whole, interior.spans, function)
    });
    vec![border, middle]
}

/// The interior, then for each axis the slabs before and after it that earlier axes have left.
fn pieces(
    stage: &Stage,
    inside: Stage,
    whole: &[(Poly, Poly)],
    spans: Vec<(Poly, Poly)>,
    function: &mut Function,
) -> Vec<Step<Stage>> {
    // Sizes too small to have an interior are left to the body as written, which keeps the bounds simple.
    let clipped = |((first, end), (_, extent)): ((Poly, Poly), &(Poly, Poly))| {
        if first.is_fixed() && end.is_fixed() && !function.lower_bounds.prove(&(&first - &end)) {
            function.assume([Condition::NotNegative(&end - &first)]);
            return (first, end);
        }
        let first = function.lower_bounds.lesser(&first, extent);
        (first.clone(), function.lower_bounds.greater(&end, &first))
    };
    let spans: Vec<_> = spans.into_iter().zip(whole).map(clipped).collect();
    let mut boxes = vec![(inside, spans.clone())];
    for at in 0..spans.len() {
        for span in [(0.into(), spans[at].0.clone()), (spans[at].1.clone(), whole[at].1.clone())]
            .into_iter()
            .filter(|(first, end)| first != end)
        {
            boxes.push((stage.clone(), [&spans[..at], &[span], &whole[at + 1..]].concat()));
        }
    }
    let piece = |(mut stage, spans): (Stage, Vec<(Poly, Poly)>)| {
        for (at, (first, end)) in spans.into_iter().enumerate() {
            let Axis { id, .. } = stage.spatial[at];
            stage.reindex(&mut function.exprs, &|index| index.at(id, &(&first + &Poly::axis(id))));
            stage.spatial[at].extent = &end - &first;
        }
        Step::Stage(stage)
    };
    boxes.into_iter().map(piece).collect()
}
