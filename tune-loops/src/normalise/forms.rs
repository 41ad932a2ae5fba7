//! The forms of a kernel: the ways to cut it into stages, among which the search chooses.
//!
//! In `fused`, the default, outer loops stay whole, with temporaries private to an iteration. In `split` and `split-N`
//! they are distributed, in strips of N iterations. `inner-split-N` keeps the loops over a batch, such as heads, around
//! those strips. `-inlined` computes temporaries where they are read. `-paired` and
//! `-widened` sum narrow integer products two at a time, from operands as they lie or widened once. `-quads` and
//! `-quads-32` sum products of bytes four at a time, and `-hoisted` computes once what all columns share. `unitN-` is for
//! calls in which certain strides behind raw pointers are one. `swept` gives vectors to loops that keep their order, and
//! the forms named after a [`Reshape`] do that too.

use std::collections::BTreeSet;

use super::exactness::Exactness;
use super::program::{Dependence, Program, Step, each_stage};
use super::recipe::Reshape;
use super::reshape;
use super::{Normaliser, Recipe, Stage, borders, dots, fma, private, quads, subtotals, temporaries};
use crate::ir::{Function, Statement};
use crate::scalar_code::Printer;

pub const FUSED: &str = "fused";
pub const SWEPT: &str = "swept";
/// The iterations of an outer loop that are moved inwards together.
const STRIPS: [i64; 3] = [64, 16, 256];

/// A form under construction.
#[derive(Clone)]
struct FormBuilder {
    name: String,
    normaliser: Normaliser,
    steps: Vec<Step<Stage>>,
}

impl FormBuilder {
    fn new(function: &Function, recipe: Recipe, exactness: Exactness) -> Self {
        let mut function = function.clone();
        let mut body = std::mem::take(&mut function.body);
        fma::mark_shared_products(&mut body, &mut function);
        subtotals::flatten(&mut body, &mut function.exprs, exactness == Exactness::Relaxed);
        private::localise(&mut body, &mut function);
        if recipe.unrolls_blocks {
            quads::unroll_blocks(&mut body, &mut function);
        }
        // Wavefronts deal with a swap of rows themselves.
        let may_alternate = recipe.has_sweeps && !matches!(recipe.reshape, Some(Reshape::Wavefronts(_)));
        let has_swept = may_alternate && reshape::alternate(&mut body, &mut function);
        let (around, has_strips, has_reshaped, freed, dependences) = Default::default();
        let mut normaliser =
            Normaliser { function, recipe, exactness, around, has_strips, has_swept, has_reshaped, freed, dependences };
        let mut steps = normaliser.steps(&body);
        temporaries::absorb_fills(&mut steps, &mut normaliser.function);
        let name = match (recipe.reshape, recipe.strip) {
            (Some(reshape), _) => reshape.name(),
            (_, None) if recipe.has_sweeps => SWEPT.into(),
            (_, Some(_)) if recipe.has_sweeps => format!("split-{SWEPT}"),
            (_, None) => FUSED.into(),
            (_, Some(strip)) if recipe.keeps_batches => format!("inner-split-{strip}"),
            (_, Some(strip)) if normaliser.has_strips => format!("split-{strip}"),
            (_, Some(_)) => "split".into(),
        };
        Self { name, normaliser, steps }
    }

    fn change(mut self, change: impl Fn(Stage, &mut Function) -> Vec<Step<Stage>>) -> Self {
        self.steps = each_stage(self.steps, &mut |stage| match stage.sweep {
            Some(_) => vec![Step::Stage(stage)],
            None => change(stage, &mut self.normaliser.function),
        });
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
        Step::Bind(index) => Step::Bind(index),
    };
    steps.into_iter().map(number).collect()
}

/// The form that keeps outer loops whole. Every kernel has it.
pub fn fused_form(function: &Function, exactness: Exactness, is_threaded: bool) -> Program {
    let recipe = Recipe { is_threaded, ..Recipe::default() };
    FormBuilder::new(function, recipe, exactness).with_borders().finish(exactness)
}

/// The forms that differ from `known` and from each other, and why any loop has to run in order.
pub fn other_forms(
    function: &Function,
    known: &Program,
    exactness: Exactness,
    is_threaded: bool,
) -> (Vec<Program>, Vec<Dependence>) {
    let draft = |strip| FormBuilder::new(function, Recipe { strip, is_threaded, ..Recipe::default() }, exactness);
    let (fused, split) = (draft(None), draft(Some(STRIPS[0])));
    let (mut dependences, has_strips) =
        (BTreeSet::from_iter(split.normaliser.dependences.clone()), split.normaliser.has_strips);
    let inlined = [fused.inlined(), split.inlined()].into_iter().flatten();
    let mut drafts: Vec<_> = [fused, split].into_iter().chain(inlined).map(FormBuilder::with_borders).collect();
    let narrow = |draft: &FormBuilder| {
        let paired = draft.named("paired").change(dots::pair);
        let widened = FormBuilder { name: format!("{}-widened", draft.name), ..paired.clone() }.change(dots::widen);
        [paired, widened]
    };
    drafts.extend([narrow(&drafts[0]), narrow(&drafts[1])].into_iter().flatten());
    drafts.extend(quad_forms(function, exactness, is_threaded));
    if has_strips {
        drafts.extend(STRIPS[1..].iter().map(|&strip| draft(Some(strip)).with_borders()));
    }
    let is_batch = |it: &Statement| matches!(it, Statement::Loop(_, body) if matches!(body[..], [Statement::Loop(..)]));
    for strip in STRIPS[..2].iter().filter(|_| has_strips && function.body.iter().any(is_batch)) {
        let recipe = Recipe { strip: Some(*strip), keeps_batches: true, is_threaded, ..Recipe::default() };
        let inner = Some(FormBuilder::new(function, recipe, exactness)).filter(|inner| inner.normaliser.has_strips);
        drafts.extend(inner.map(FormBuilder::with_borders));
    }

    let ordered = ordered_forms(function, exactness, is_threaded, has_strips, !dependences.is_empty());
    dependences.retain(|it| ordered.iter().all(|draft| !draft.normaliser.freed.contains(&it.axis)));
    drafts.extend(ordered.into_iter().map(FormBuilder::with_borders));
    let mut seen = BTreeSet::from([signature(known)]);
    let forms = drafts.into_iter().map(|draft| draft.finish(exactness)).filter(|form| seen.insert(signature(form)));
    (forms.collect(), Vec::from_iter(dependences))
}

/// The forms that read bytes four at a time.
fn quad_forms(function: &Function, exactness: Exactness, is_threaded: bool) -> Vec<FormBuilder> {
    let mut drafts = Vec::new();
    for strip in [None, Some(STRIPS[0])].into_iter().filter(|_| quads::has_blocks(function)) {
        let recipe = Recipe { strip, is_threaded, unrolls_blocks: true, ..Recipe::default() };
        let unrolled = FormBuilder::new(function, recipe, exactness).with_borders();
        for (suffix, steps) in quads::STRIPS {
            let draft = unrolled.named(suffix).change(|stage, function| quads::with_quads(stage, steps, function));
            let count = |draft: &FormBuilder| draft.steps.iter().flat_map(Step::stages).count();
            let is_stripped = count(&draft) > count(&unrolled);
            if draft.steps.iter().flat_map(Step::stages).any(|stage| stage.has_quads(&draft.normaliser.function)) {
                let hoisted = draft.named("hoisted").change(quads::hoist);
                // A tile packs few operands, so only steps of one quad gain from a copy that can be packed.
                let has_widened = is_stripped && steps == quads::STRIPS[0].1;
                let widened = FormBuilder { name: format!("{}-widened", draft.name), ..hoisted.clone() };
                drafts.extend([draft, hoisted].into_iter().chain(has_widened.then(|| widened.change(dots::widen))));
            }
        }
        if unrolled.steps.iter().all(|step| matches!(step, Step::Stage(_))) {
            break;
        }
    }
    drafts
}

/// The forms for loops that keep their order, as far as they do anything that the others do not.
fn ordered_forms(
    function: &Function,
    exactness: Exactness,
    is_threaded: bool,
    has_strips: bool,
    has_dependences: bool,
) -> Vec<FormBuilder> {
    let draft = |strip, reshape| {
        FormBuilder::new(
            function,
            Recipe { strip, is_threaded, has_sweeps: true, reshape, ..Recipe::default() },
            exactness,
        )
    };
    let mut drafts = Vec::from_iter(Some(draft(None, None)).filter(|swept| swept.normaliser.has_swept));
    if has_strips && !drafts.is_empty() {
        drafts.extend(
            Some(draft(Some(STRIPS[0]), None))
                .filter(|split| split.normaliser.has_swept && split.normaliser.has_strips),
        );
    }
    let mut failed = None;
    for reshape in
        Reshape::ALL.into_iter().filter(|&it| if it == Reshape::Chunks { is_threaded } else { has_dependences })
    {
        // What cannot be reshaped at one size cannot at a larger one.
        if failed != Some(std::mem::discriminant(&reshape)) {
            match draft(None, Some(reshape)) {
                draft if draft.normaliser.has_reshaped => drafts.push(draft),
                _ => failed = Some(std::mem::discriminant(&reshape)),
            }
        }
    }
    drafts
}

/// Those for a GPU, which tests guards cheaply and so has no borders. The first adds no large temporaries.
#[cfg(feature = "cuda")]
pub fn gpu_forms(function: &Function, exactness: Exactness) -> Vec<Program> {
    let (mut drafts, mut seen) = (Vec::new(), BTreeSet::new());
    for strip in [None, Some(i64::MAX)] {
        let draft = FormBuilder::new(
            function,
            Recipe { strip, is_threaded: true, is_for_gpu: true, ..Recipe::default() },
            exactness,
        );
        let inlined = draft.inlined();
        drafts.extend([draft].into_iter().chain(inlined));
    }
    drafts.into_iter().map(|draft| draft.finish(exactness)).filter(|form| seen.insert(signature(form))).collect()
}

/// A text that is equal for two forms that do the same.
fn signature(program: &Program) -> String {
    let mut text = String::new();
    for stage in &program.stages {
        let mut printer = Printer::new(&program.function, &|_| false);
        let accumulators = vec![String::new(); stage.folds.len()];
        stage.roots().for_each(|root| drop(printer.value(root, &ToString::to_string, &accumulators)));
        let extents = stage.around.iter().chain(stage.axes()).map(|axis| &axis.extent);
        text.extend(extents.chain(stage.all_stores().map(|store| &store.0.index)).map(|value| format!("{value},")));
        text += &format!("{}{} {} {}", printer.take(), stage.is_threaded, stage.sweep.is_some(), stage.around.len());
    }
    text
}
