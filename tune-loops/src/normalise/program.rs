//! One form of a kernel: its stages, and the loops around them that stay as written.

use std::collections::BTreeSet;

use super::stage::Stage;
use crate::ir::{ArrayId, Axis, AxisId, Function, Scope};

/// `S` is a [`Stage`], or an index into [`Program::stages`].
#[derive(Clone)]
pub enum Step<S = usize> {
    Stage(S),
    /// A loop that no stage covers. With the arrays that its iterations share, threads may divide it.
    Loop(Axis, Vec<Step<S>>, Option<BTreeSet<ArrayId>>),
    /// Where this variable is true, leaves the loop with this id, or else the function.
    Leave(ArrayId, Option<AxisId>),
    /// Gives the [symbol](Function::bound_index) of this variable its value.
    Bind(ArrayId),
}

/// Why a loop has to run in order.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Dependence {
    pub axis: AxisId,
    pub name: String,
    pub reason: String,
}

/// One form of a kernel.
pub struct Program {
    pub name: String,
    /// The function, whose conditions include all that the stages assume.
    pub function: Function,
    pub stages: Vec<Stage>,
    pub steps: Vec<Step>,
}

/// Replaces each stage by the steps that `change` makes of it.
pub(super) fn each_stage(
    steps: Vec<Step<Stage>>,
    change: &mut dyn FnMut(Stage) -> Vec<Step<Stage>>,
) -> Vec<Step<Stage>> {
    let replace = |step| match step {
        Step::Stage(stage) => change(stage),
        Step::Loop(axis, body, shared) => vec![Step::Loop(axis, each_stage(body, change), shared)],
        other => vec![other],
    };
    steps.into_iter().flat_map(replace).collect()
}

impl Step<Stage> {
    pub fn stages(&self) -> Vec<&Stage> {
        match self {
            Self::Stage(stage) => vec![stage],
            Self::Loop(_, body, _) => body.iter().flat_map(Self::stages).collect(),
            Self::Leave(..) | Self::Bind(_) => Vec::new(),
        }
    }

    /// `stage` in a loop that runs once where `margin` is not negative, and otherwise not at all.
    pub(super) fn provided(
        margin: &crate::poly::Poly,
        mut stage: Stage,
        function: &mut Function,
        then: impl FnOnce(Stage, &mut Function) -> Vec<Self>,
    ) -> Self {
        let once = function.new_axis("", margin.indicator());
        stage.around.push(once.clone());
        Self::Loop(once, then(stage, function), None)
    }
}

impl Program {
    /// Like [`Function::verify`], for its stages.
    pub fn verify(&self) {
        for stage in &self.stages {
            let mut scope = Scope::without_declarations(&self.function);
            let mut verdict = Ok(());
            for axis in stage.loops() {
                verdict = verdict.and(scope.poly(&axis.extent));
                scope.axes.push(axis.id);
            }
            verdict = verdict.and(stage.updates().try_for_each(|update| scope.expr(update)));
            if let Some(sweep) = &stage.sweep {
                verdict = verdict.and(sweep.roots().try_for_each(|root| scope.expr(root)));
                verdict = verdict.and(sweep.stores.iter().try_for_each(|(to, value)| scope.store(to, *value)));
            }
            scope.axes.truncate(stage.around.len() + stage.spatial.len());
            verdict = verdict.and(stage.folds.iter().try_for_each(|fold| scope.expr(fold.init)));
            if let Err(fault) = verdict.and(stage.stores.iter().try_for_each(|(to, value)| scope.store(to, *value))) {
                panic!("in the form `{}`, {fault}", self.name);
            }
        }
    }

    /// The arrays that its stages use, those that they are views of, and its results.
    pub fn arrays(&self) -> BTreeSet<ArrayId> {
        let used = self.stages.iter().flat_map(|stage| stage.accesses(&self.function.exprs)).map(|access| access.array);
        used.flat_map(|array| [array, self.function.root(array)])
            .chain(self.function.results.iter().map(|it| it.array))
            .collect()
    }
}
