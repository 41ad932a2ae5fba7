//! From loops as written to stages that can be scheduled.
//!
//! A nest becomes a stage if its dependences allow. Otherwise it is split into several nests, if they allow that.
//! Otherwise its outer loop stays as written, and its body gets the same treatment. How far to split is a choice, so
//! one body has several forms. Some of them make sweeps of the innermost loops that are left, and some reshape nests first.

mod borders;
mod combine;
mod dependence;
mod distribute;
mod divergence;
mod dots;
mod exactness;
mod fma;
mod forms;
mod fuse;
mod lanes;
mod overlap;
mod pivots;
mod private;
mod program;
mod quads;
mod recipe;
mod recognise;
mod reshape;
mod stage;
mod strips;
mod subtotals;
mod sweep;
mod temporaries;
mod vectorise;

use std::collections::BTreeSet;

pub use self::exactness::{Exactness, loses_leeway};
pub use self::forms::{FUSED, SWEPT, fused_form, other_forms};
pub use self::lanes::is_positional;
pub use self::program::{Dependence, Program, Step};
pub use self::quads::has_blocks;
use self::recipe::Recipe;
pub use self::stage::{Combine, Fold, Stage};
pub use self::sweep::{Carry, Compaction, Scan, Sweep, VectorPlan};
use crate::ir::{Axis, AxisId, Function, Statement, Storage};

#[cfg(feature = "cuda")]
pub use forms::gpu_forms;

#[derive(Clone)]
struct Normaliser {
    function: Function,
    recipe: Recipe,
    exactness: Exactness,
    /// The loops around the statements at hand.
    around: Vec<Axis>,
    has_strips: bool,
    /// Whether anything was done that takes `has_sweeps`, and whether the recipe's `reshape` was.
    has_swept: bool,
    has_reshaped: bool,
    /// The loops whose dependences have not kept them from being sped up.
    freed: BTreeSet<AxisId>,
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
                Statement::Bind(index) => {
                    steps.extend([Step::Stage(Stage::scalar(index, &self.around)), Step::Bind(index.to.array)])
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
        if axis.name.is_empty() {
            return self.in_order(axis, steps, |this, inner| this.add(body, inner, may_strip));
        }
        if self.add_reshaped(axis, body, steps).is_some() {
            return;
        }
        let (has_sweeps, mut whole) = (self.recipe.has_sweeps, self.stage(nest));
        // A stage's spatial axes have borders instead.
        if has_sweeps
            && whole.as_ref().is_none_or(|whole| whole.0.spatial.is_empty())
            && let Some(parts) = self.peeled(axis, body)
        {
            self.has_swept = true;
            return self.add(&parts, steps, may_strip);
        }
        let is_poor = whole.as_ref().is_some_and(|whole| has_sweeps && self.prefers_sweep(nest, &whole.0));
        if is_poor {
            whole = None;
        } else if has_sweeps && whole.is_none() {
            whole = self.divergent_stage(nest).inspect(|_| self.has_swept = true);
        }
        if let Some((stage, assumed)) = whole {
            self.function.assume(assumed);
            return self.push(stage, steps);
        }
        if let Some(branch) = self.unswitched(nest) {
            return self.add(&[branch], steps, may_strip);
        }
        let swept = if has_sweeps { self.swept(axis, body) } else { None };
        // One that gains little may still have parts that gain much.
        let swept = match swept {
            Some(swept) if swept.is_parallel() || is_poor => return self.add_sweep(swept, axis, body, steps),
            other => other.filter(|swept| swept.sweep().plan.is_some() || swept.sweep().is_rewritten),
        };
        let has_inner = body.iter().any(|statement| matches!(statement, Statement::Loop(..)));
        let is_outermost = self.around.iter().all(Axis::is_branch);
        let stays_whole =
            is_poor || ((self.recipe.strip.is_none() || self.recipe.keeps_batches) && is_outermost && has_inner);
        if !stays_whole && let Some(nests) = self.distribute(axis, body, false) {
            return self.add(&nests, steps, may_strip);
        }
        if let Some(parts) = self.around_pivot(axis, body) {
            return self.add(&parts, steps, may_strip);
        }
        if let Some(swept) = swept {
            return self.add_sweep(swept, axis, body, steps);
        }
        let independence = self.independence(axis, body);
        let is_batch = self.recipe.keeps_batches && independence.is_ok() && matches!(body, [Statement::Loop(..)]);
        let strip = self.recipe.strip.filter(|_| may_strip && !is_poor && !is_batch && has_inner && !nest.has_bind());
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
            Err(Some(reason)) if !axis.is_branch() => {
                self.dependences.push(Dependence { axis: axis.id, name: axis.name.clone(), reason })
            }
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

    /// Adds a loop over `axis` that stays as it is, around the steps that `add` makes.
    fn in_order(
        &mut self,
        axis: &Axis,
        steps: &mut Vec<Step<Stage>>,
        add: impl FnOnce(&mut Self, &mut Vec<Step<Stage>>),
    ) {
        let mut inner = Vec::new();
        self.around.push(axis.clone());
        add(self, &mut inner);
        self.around.pop();
        steps.push(Step::Loop(axis.clone(), inner, None));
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
