//! From loops as written to stages that can be scheduled.
//!
//! A nest becomes a stage if its dependences allow. Otherwise it is split into several nests, if they allow that.
//! Otherwise its outer loop stays as written, and its body gets the same treatment. How far to split is a choice, so
//! one body has several forms.

mod borders;
mod combine;
mod dependence;
mod distribute;
mod dots;
mod fma;
mod forms;
mod fuse;
mod lanes;
mod overlap;
mod pivots;
mod private;
mod stage;
mod strips;
mod subtotals;
mod temporaries;

use std::collections::BTreeSet;

pub use combine::Combine;
#[cfg(feature = "cuda")]
pub use forms::gpu_forms;
pub use forms::{Exactness, FUSED, fused_form, other_forms};
pub use lanes::is_positional;
pub use stage::{Fold, Stage};

use crate::ir::{ArrayId, Axis, AxisId, Function, Scope, Statement, Storage};

/// `S` is a [`Stage`], or an index into [`Program::stages`].
#[derive(Clone)]
pub enum Step<S = usize> {
    Stage(S),
    /// A loop that no stage covers. With the arrays that its iterations share, threads may divide it.
    Loop(Axis, Vec<Step<S>>, Option<BTreeSet<ArrayId>>),
    /// Where this variable is true, leaves the loop with this id, or else the function.
    Leave(ArrayId, Option<AxisId>),
}

/// Why a loop has to run in order.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Dependence {
    pub axis: AxisId,
    pub reason: String,
}

/// One form of a kernel.
pub struct Program {
    pub name: String,
    /// Its conditions include all that the stages assume.
    pub function: Function,
    pub stages: Vec<Stage>,
    pub steps: Vec<Step>,
}

/// Which transformations a form may use.
#[derive(Clone, Copy)]
struct Recipe {
    /// Whether outer loops are split and moved inwards, and in strips of how many iterations.
    strip: Option<i64>,
    is_threaded: bool,
    /// Whether a strip is the whole loop, and threads may divide loops at every depth.
    is_for_gpu: bool,
}

#[derive(Clone)]
struct Normaliser {
    function: Function,
    recipe: Recipe,
    exactness: Exactness,
    /// The loops around the statements at hand.
    around: Vec<Axis>,
    has_strips: bool,
    /// Why each loop that runs in order must do so.
    dependences: Vec<Dependence>,
}

impl Normaliser {
    fn steps(&mut self, statements: &[Statement]) -> Vec<Step<Stage>> {
        let mut steps = Vec::new();
        self.add(statements, &mut steps, true);
        steps
    }

    fn add(&mut self, statements: &[Statement], steps: &mut Vec<Step<Stage>>, may_strip: bool) {
        for statement in statements {
            match statement {
                Statement::Loop(axis, body) => self.add_loop(statement, axis, body, steps, may_strip),
                Statement::Assign(it) if it.declares && self.function.arrays[it.to.array].storage == Storage::Local => {
                }
                Statement::Assign(assignment) => self.push(Stage::scalar(assignment, &self.around), steps),
                Statement::Leave(flag, axis) => {
                    steps.extend([Step::Stage(Stage::scalar(flag, &self.around)), Step::Leave(flag.to.array, *axis)])
                }
                Statement::Check(_) => {}
            }
        }
    }

    fn add_loop(
        &mut self,
        nest: &Statement,
        axis: &Axis,
        body: &[Statement],
        steps: &mut Vec<Step<Stage>>,
        may_strip: bool,
    ) {
        if let Some((stage, assumed)) = self.stage(nest) {
            self.function.assume(assumed);
            return self.push(stage, steps);
        }
        if let Some(branch) = self.unswitched(nest) {
            return self.add(&[branch], steps, may_strip);
        }
        let has_inner = body.iter().any(|statement| matches!(statement, Statement::Loop(..)));
        let is_outermost = self.around.iter().all(Axis::is_branch);
        let stays_whole = self.recipe.strip.is_none() && is_outermost && has_inner;
        if !stays_whole && let Some(nests) = self.distribute(axis, body, false) {
            return self.add(&nests, steps, may_strip);
        }
        if let Some(parts) = self.around_pivot(axis, body) {
            return self.add(&parts, steps, may_strip);
        }
        let independence = self.independence(axis, body);
        let strip = self.recipe.strip.filter(|_| may_strip && has_inner);
        if independence.is_err()
            && strip.is_some()
            && let Some(nests) = self.distribute(axis, body, true)
        {
            return self.add(&nests, steps, may_strip);
        }
        if let Ok(assumed) = &independence
            && strip.is_some()
            && self.recipe.is_for_gpu
            && let Some(nests) = self.whole_strip(axis, body)
        {
            self.function.assume(assumed.clone());
            return self.add(&nests, steps, false);
        }
        let (axis, body, may_strip) = match (&independence, strip) {
            (Ok(_), Some(strip)) if !self.recipe.is_for_gpu => {
                let (outer, body) = self.strips(axis, body, strip);
                (outer, body, false)
            }
            _ => (axis.clone(), body.to_vec(), may_strip),
        };

        let is_threaded = self.recipe.is_threaded && independence.is_ok() && (has_inner || self.recipe.is_for_gpu);
        let shared =
            is_threaded.then(|| &nest.arrays(&self.function.exprs) - &crate::ir::declared(std::slice::from_ref(nest)));
        match independence {
            Ok(assumed) if is_threaded || strip.is_some() => self.function.assume(assumed),
            Err(Some(reason)) if !axis.is_branch() => self.dependences.push(Dependence { axis: axis.id, reason }),
            _ => {}
        }
        let (mut inner, recipe) = (Vec::new(), self.recipe);
        self.recipe.is_threaded &= !is_threaded || recipe.is_for_gpu;
        self.around.push(axis.clone());
        self.add(&body, &mut inner, may_strip);
        self.around.pop();
        self.recipe = recipe;
        steps.push(Step::Loop(axis, inner, shared));
    }

    /// `nest` inside the branch that is all of its body, if that is taken in every turn or in none.
    fn unswitched(&self, nest: &Statement) -> Option<Statement> {
        let (mut loops, body) = stage::perfect_nest(std::slice::from_ref(nest));
        let (branch, exprs) = (loops.pop().filter(Axis::is_branch)?, &self.function.exprs);
        let [exit @ Statement::Leave(flag, _), rest @ ..] = body else { return None };
        let loads = exprs.loads([flag.value]);
        let mut is_invariant = !loops.is_empty() && loops.iter().all(|axis| !exprs.moves_with(flag.value, axis.id));
        // An empty loop may be what keeps an element from being read.
        is_invariant &= loads.iter().all(|load| self.function.arrays[load.array].storage == Storage::Variable);
        nest.each_assignment(&mut |_, written| is_invariant &= loads.iter().all(|load| load.array != written.to.array));
        let nest = loops.into_iter().rfold(rest.to_vec(), |body, axis| vec![Statement::Loop(axis, body)]);
        is_invariant.then(|| Statement::Loop(branch, [vec![exit.clone()], nest].concat()))
    }

    fn push(&mut self, stage: Stage, steps: &mut Vec<Step<Stage>>) {
        if let Some(Step::Stage(last)) = steps.last_mut()
            && let Some(fused) = fuse::stages(last, &stage, &mut self.function)
        {
            *last = fused;
        } else {
            steps.push(Step::Stage(stage));
        }
    }
}

/// Replaces each stage by the steps that `change` makes of it.
fn each_stage(steps: Vec<Step<Stage>>, change: &mut dyn FnMut(Stage) -> Vec<Step<Stage>>) -> Vec<Step<Stage>> {
    let replace = |step| match step {
        Step::Stage(stage) => change(stage),
        Step::Loop(axis, body, shared) => vec![Step::Loop(axis, each_stage(body, change), shared)],
        leave => vec![leave],
    };
    steps.into_iter().flat_map(replace).collect()
}

impl Step<Stage> {
    pub fn stages(&self) -> Vec<&Stage> {
        match self {
            Self::Stage(stage) => vec![stage],
            Self::Loop(_, body, _) => body.iter().flat_map(Self::stages).collect(),
            Self::Leave(..) => Vec::new(),
        }
    }

    /// `stage` in a loop that runs once where `margin` is not negative, and otherwise not at all.
    fn provided(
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
