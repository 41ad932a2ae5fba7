//! The forms of a kernel: the ways to cut it into stages, among which the search chooses.

use std::collections::BTreeSet;

use tune_syntax::Attribute;

use super::{
    Dependence, Normaliser, Program, Recipe, Stage, Step, borders, dots, each_stage, fma, private, subtotals,
    temporaries,
};
use crate::expr::{Op, Printer};
use crate::ir::{ArrayId, Function, Statement, Storage};

pub const FUSED: &str = "fused";
/// The iterations of an outer loop that are moved inwards together.
const STRIPS: [i64; 3] = [64, 16, 256];

/// How far floats may differ from the body's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exactness {
    /// Any product may be fused into a sum, and subtotals may be merged.
    Relaxed,
    /// Sums and products may be regrouped, and functions approximated.
    Loose,
    /// They decide an integer, so they keep their order and their rounding.
    Deciding,
    Exact,
}

impl Exactness {
    pub fn of(function: &Function, attribute: &Attribute) -> Self {
        match (attribute.exact, attribute.relaxed) {
            (true, _) => Self::Exact,
            (_, true) => Self::Relaxed,
            _ if floats_decide_integers(function) => Self::Deciding,
            _ => Self::Loose,
        }
    }

    pub fn keeps_rounding(self) -> bool {
        matches!(self, Self::Deciding | Self::Exact)
    }
}

fn floats_decide_integers(function: &Function) -> bool {
    let (exprs, mut assignments) = (&function.exprs, Vec::new());
    function
        .body
        .iter()
        .for_each(|statement| statement.each_assignment(&mut |_, assignment| assignments.push(assignment)));
    // Conditions are variables too, and pass on what decided them.
    let (mut decided, is_discrete) = (BTreeSet::new(), |&array: &ArrayId| !function.arrays[array].element.is_float());
    loop {
        let before = decided.len();
        for assignment in assignments.iter().filter(|it| is_discrete(&it.to.array)) {
            if exprs.any([assignment.value], |node| {
                node.ty.is_float() || matches!(&node.op, Op::Load(it) if decided.contains(&it.array))
            }) {
                decided.insert(assignment.to.array);
            }
        }
        if decided.len() == before {
            break;
        }
    }
    let counts = |&array: &ArrayId| {
        let declared = &function.arrays[array];
        declared.element.is_integer() || matches!(declared.storage, Storage::Input(_)) || function.is_result(array)
    };
    let converts = |node: &crate::expr::Node| {
        node.ty.is_integer() && node.operands.iter().any(|&operand| exprs[operand].ty.is_float())
    };
    // An exit decides whether anything is assigned.
    let is_decided_exit = |it: &Statement| matches!(it, Statement::Leave(flag, _) if decided.contains(&flag.to.array));
    if function.body.iter().any(|statement| statement.any(&is_decided_exit)) {
        decided.extend(assignments.iter().map(|it| it.to.array).filter(is_discrete));
    }
    // Indices are not in the assignments, so all expressions are searched.
    decided.iter().any(counts) || function.live_nodes().into_iter().any(converts)
}

/// A form under construction.
#[derive(Clone)]
struct Draft {
    name: String,
    normaliser: Normaliser,
    steps: Vec<Step<Stage>>,
}

impl Draft {
    fn new(function: &Function, recipe: Recipe, exactness: Exactness) -> Self {
        let mut function = function.clone();
        let mut body = std::mem::take(&mut function.body);
        fma::mark_shared_products(&mut body, &mut function);
        subtotals::flatten(&mut body, &mut function.exprs, exactness == Exactness::Relaxed);
        private::localise(&mut body, &mut function);
        let mut normaliser =
            Normaliser { function, recipe, exactness, around: Vec::new(), has_strips: false, dependences: Vec::new() };
        let mut steps = normaliser.steps(&body);
        temporaries::absorb_fills(&mut steps, &mut normaliser.function);
        let name = match recipe.strip {
            None => FUSED.into(),
            Some(strip) if normaliser.has_strips => format!("split-{strip}"),
            Some(_) => "split".into(),
        };
        Self { name, normaliser, steps }
    }

    fn change(mut self, change: impl Fn(Stage, &mut Function) -> Vec<Step<Stage>>) -> Self {
        self.steps = each_stage(self.steps, &mut |stage| change(stage, &mut self.normaliser.function));
        self
    }

    fn named(&self, suffix: &str) -> Self {
        Self { name: format!("{}-{suffix}", self.name), ..self.clone() }
    }

    /// `None` if no temporary can be computed where it is read.
    fn inlined(&self) -> Option<Self> {
        let mut inlined = self.named("inlined");
        temporaries::inline(&mut inlined.steps, &mut inlined.normaliser.function).then_some(inlined)
    }

    fn with_borders(self) -> Self {
        self.change(borders::split).change(|mut stage, function| {
            super::fuse::axes(&mut stage, function);
            vec![Step::Stage(stage)]
        })
    }

    fn finish(self, exactness: Exactness) -> Program {
        let mut function = self.normaliser.function;
        let mut stages = Vec::new();
        let steps = numbered(self.steps, &mut stages, false);
        stages.iter_mut().for_each(|stage| stage.finish(&mut function, exactness));
        Program { name: self.name, function, stages, steps }
    }
}

fn numbered(steps: Vec<Step<Stage>>, stages: &mut Vec<Stage>, is_threaded: bool) -> Vec<Step> {
    let number = |step| match step {
        Step::Stage(stage) => {
            stages.push(Stage { is_threaded, ..stage });
            Step::Stage(stages.len() - 1)
        }
        Step::Loop(axis, body, shared) => {
            Step::Loop(axis, numbered(body, stages, is_threaded || shared.is_some()), shared)
        }
        Step::Leave(flag, axis) => Step::Leave(flag, axis),
    };
    steps.into_iter().map(number).collect()
}

/// The form that keeps outer loops whole. Every kernel has it.
pub fn fused_form(function: &Function, exactness: Exactness, is_threaded: bool) -> Program {
    let recipe = Recipe { strip: None, is_threaded, is_for_gpu: false };
    Draft::new(function, recipe, exactness).with_borders().finish(exactness)
}

/// The forms that differ from `known` and from each other, and why any loop has to run in order.
pub fn other_forms(
    function: &Function,
    known: &Program,
    exactness: Exactness,
    is_threaded: bool,
) -> (Vec<Program>, Vec<Dependence>) {
    let draft = |strip| Draft::new(function, Recipe { strip, is_threaded, is_for_gpu: false }, exactness);
    let (fused, split) = (draft(None), draft(Some(STRIPS[0])));
    let (dependences, has_strips) =
        (BTreeSet::from_iter(split.normaliser.dependences.clone()), split.normaliser.has_strips);
    let inlined = [fused.inlined(), split.inlined()].into_iter().flatten();
    let mut drafts: Vec<_> = [fused, split].into_iter().chain(inlined).map(Draft::with_borders).collect();
    let narrow = |draft: &Draft| {
        let paired = draft.named("paired").change(dots::pair);
        let widened = Draft { name: format!("{}-widened", draft.name), ..paired.clone() }.change(dots::widen);
        [paired, widened]
    };
    drafts.extend([narrow(&drafts[0]), narrow(&drafts[1])].into_iter().flatten());
    drafts.extend(STRIPS[1..].iter().filter(|_| has_strips).map(|&strip| draft(Some(strip)).with_borders()));

    let mut seen = BTreeSet::from([signature(known)]);
    let forms = drafts.into_iter().map(|draft| draft.finish(exactness)).filter(|form| seen.insert(signature(form)));
    (forms.collect(), Vec::from_iter(dependences))
}

/// Those for a GPU, which tests guards cheaply and so has no borders. The first adds no large temporaries.
#[cfg(feature = "cuda")]
pub fn gpu_forms(function: &Function, exactness: Exactness) -> Vec<Program> {
    let (mut drafts, mut seen) = (Vec::new(), BTreeSet::new());
    for strip in [None, Some(i64::MAX)] {
        let draft = Draft::new(function, Recipe { strip, is_threaded: true, is_for_gpu: true }, exactness);
        let inlined = draft.inlined();
        drafts.extend([draft].into_iter().chain(inlined));
    }
    drafts.into_iter().map(|draft| draft.finish(exactness)).filter(|form| seen.insert(signature(form))).collect()
}

/// The same for two forms that do the same.
fn signature(program: &Program) -> String {
    let mut text = String::new();
    for stage in &program.stages {
        let mut printer = Printer::new(&program.function, &|_| false);
        let accumulators = vec![String::new(); stage.folds.len()];
        stage.roots().for_each(|root| drop(printer.value(root, &ToString::to_string, &accumulators)));
        let extents = stage.around.iter().chain(stage.axes()).map(|axis| &axis.extent);
        text.extend(extents.chain(stage.stores.iter().map(|store| &store.0.index)).map(|value| format!("{value},")));
        text += &format!("{}{} {}", printer.take(), stage.is_threaded, stage.around.len());
    }
    text
}
