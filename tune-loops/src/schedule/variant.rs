//! A form of a kernel with a schedule for each of its stages, and how records spell that.

use tune_core::{Config, Value};
use tune_syntax::Attribute;

use super::panels::Prepared;
use super::{Layout, Rules, Schedule, Tiling};
use crate::expr::{Node, Op};
use crate::ir::{ArrayId, Function, Statement, Storage};
use crate::machine::Isa;
use crate::normalise::{Exactness, FUSED, Program, Stage};
use crate::sizes::Sizes;

pub const ISA: &str = "isa";
pub const FORM: &str = "form";
/// A local array of up to this size lies on the stack.
const MAX_STACK_BYTES: i64 = 32 << 10;
/// Past this [size](super::size), a variant's stages give up the shapes that only speed up leftovers.
const AMPLE_SIZE: i64 = 80_000;
/// The ample size of the copies of up to four cases together. Any further case adds its own share.
const AMPLE_SIZE_OF_CASES: i64 = 180_000;

pub struct Form {
    pub program: Program,
    pub rules: Vec<Rules>,
    /// The local arrays that lie in scratch memory.
    pub on_heap: Vec<ArrayId>,
    /// The ample size of the copy for one case.
    pub case_size: i64,
    pub has_byte_dots: bool,
    /// How many innermost loops the body has.
    pub written_loops: usize,
    /// Why it cannot be used.
    pub fault: Option<String>,
}

impl Form {
    /// `written` is the function as it was before `program` was made of it.
    pub fn new(
        program: Program,
        written: &Function,
        attribute: &Attribute,
        exactness: Exactness,
        has_std: bool,
    ) -> Self {
        let function = &program.function;
        let mut rules =
            Vec::from_iter(program.stages.iter().map(|stage| Rules::new(stage, function, attribute, exactness)));
        let panels = attribute.prepare.iter().flat_map(|prepare| Prepared::new(function, prepare).panels(&program));
        rules.iter_mut().zip(panels).for_each(|(rules, panels)| rules.panels = panels);
        let needs_heap = |&array: &ArrayId| {
            let declared = &function.arrays[array];
            let is_small =
                declared.length.constant().is_some_and(|length| length * declared.element.bytes() <= MAX_STACK_BYTES);
            // The body has it on the stack too.
            let is_own = attribute.no_alloc && !written.allocates && written.arrays.get(array) == Some(declared);
            declared.storage == Storage::Local && !function.is_result(array) && !is_small && !is_own
        };
        let on_heap: Vec<_> = program.arrays().into_iter().filter(needs_heap).collect();
        let copies = function.parameters.iter().any(|parameter| parameter.is_copied());
        let allocates = copies || !on_heap.is_empty() || function.results.iter().any(|result| result.is_vector);
        let is_library = |node: &&Node| node.ty.is_float() && matches!(node.op, Op::Call(_) | Op::Sqrt | Op::MulAdd);
        let fault = match (allocates && attribute.no_alloc, !has_std && written.live_nodes().iter().any(is_library)) {
            (true, _) => {
                Some("it needs to allocate, which `no_alloc` forbids; use an array, or pass the memory in".to_owned())
            }
            (_, true) => Some("it needs the functions of `std`".to_owned()),
            _ => None,
        };
        let case_size = AMPLE_SIZE.min(AMPLE_SIZE_OF_CASES / attribute.cases.len().clamp(1, 4) as i64);
        let has_byte_dots = program.stages.iter().any(|stage| stage.has_byte_dots(&function.exprs));
        Self { program, rules, on_heap, case_size, has_byte_dots, written_loops: innermost_loops(&written.body), fault }
    }

    /// Whether a program would have prepared slices of these sizes in panels for it.
    pub fn lays_out(&self, sizes: &Sizes) -> bool {
        self.rules.iter().flat_map(|rules| &rules.panels).any(|panels| !panels.widths(sizes).is_empty())
    }

    /// The lowest level that runs its code as `isa` does.
    pub fn level(&self, isa: Isa) -> Isa {
        if self.has_byte_dots { isa } else { isa.base() }
    }

    /// What the knobs of stage `number` start with: the form's name unless that is the default, and the stage's number if
    /// several have loops.
    pub(super) fn prefix(&self, number: usize) -> String {
        let Program { name, stages, .. } = &self.program;
        let has_loops = |stage: &&Stage| stage.axes().next().is_some();
        let form = if name == FUSED { String::new() } else { format!("{name}.") };
        match (stages.iter().filter(has_loops).count(), has_loops(&&stages[number])) {
            (1, true) => form,
            _ => format!("{form}{}.", number + 1),
        }
    }
}

/// How many loops have no loop in them.
fn innermost_loops(statements: &[Statement]) -> usize {
    let count = |statement: &Statement| match statement {
        Statement::Loop(axis, body) => innermost_loops(body).max(usize::from(!axis.is_branch())),
        _ => 0,
    };
    statements.iter().map(count).sum()
}

/// `config` as it is written now. Format 1 also lets a record spell out the default form, in each of its knobs.
pub fn without_default_form(config: &Config) -> Config {
    let mut config = config.clone();
    if config.get(FORM).is_some_and(|name| name.to_string() == FUSED) {
        config.remove(FORM);
        let plain = |name: &str| name.strip_prefix(FUSED).map_or(name, |rest| rest.trim_start_matches('.')).to_owned();
        config = config.into_iter().map(|(name, value)| (plain(&name), value)).collect();
    }
    config
}

#[derive(Clone)]
pub struct Variant<'a> {
    pub isa: Isa,
    pub form: &'a Form,
    pub schedules: Vec<Schedule>,
}

impl<'a> Variant<'a> {
    /// Reads the knobs. It does not check that they go together: [`Layout::new`] does.
    pub fn read(config: &Config, form: &'a Form) -> Result<Self, String> {
        let mut rest = config.clone();
        let mut variant = Self::take(&mut rest, form)?;
        // A stored record may set knobs that have no effect.
        variant.schedules.iter_mut().for_each(|schedule| *schedule = schedule.effective());
        rest.keys().next().map_or(Ok(variant), |unknown| Err(format!("there is no knob `{unknown}`")))
    }

    /// Takes the knobs of `form` out of `config`.
    pub(super) fn take(config: &mut Config, form: &'a Form) -> Result<Self, String> {
        config.remove(FORM);
        let isa = config.remove(ISA).and_then(|name| Isa::named(&name.to_string()));
        let isa = form
            .level(isa.ok_or("`isa` must name an instruction set, such as `avx512`, `avx2`, `neon` or `portable`")?);
        let take = |(number, stage): (usize, &Stage)| match stage.axes().next() {
            Some(_) => Schedule::take(config, &form.prefix(number), stage),
            None => Ok(Schedule::SCALAR),
        };
        Ok(Self { isa, form, schedules: form.program.stages.iter().enumerate().map(take).collect::<Result<_, _>>()? })
    }

    pub fn config(&self) -> Config {
        let (program, word) = (&self.form.program, |word: &str| Value::Word(word.to_owned()));
        let mut config = Config::from([(ISA.to_owned(), word(self.form.level(self.isa).name()))]);
        config.extend((program.name != FUSED).then(|| (FORM.to_owned(), word(&program.name))));
        for (number, (schedule, stage)) in
            self.schedules.iter().zip(&program.stages).enumerate().filter(|it| *it.1.0 != Schedule::SCALAR)
        {
            schedule.put(&mut config, &self.form.prefix(number), stage);
        }
        config
    }

    /// The layout of each stage, or why a schedule is illegal.
    pub fn layouts(&self) -> Result<Vec<Layout<'a>>, String> {
        let layout = |(rules, schedule): (&'a Rules, &Schedule)| Layout::new(rules, *schedule, self.isa);
        self.form.rules.iter().zip(&self.schedules).map(layout).collect::<Result<_, _>>().map_err(str::to_owned)
    }

    /// The tiles of each stage, in code for any sizes or for those of one case.
    pub fn tilings(&self, case: Option<&Sizes>) -> Result<Vec<Tiling<'a>>, String> {
        let tiling = |(stage, layout)| Tiling::new(stage, layout, case);
        let mut tilings = Vec::from_iter(self.form.program.stages.iter().zip(self.layouts()?).map(tiling));
        let sizes = Vec::from_iter(tilings.iter().map(Tiling::size));
        let mut excess = sizes.iter().sum::<i64>() - if case.is_some() { self.form.case_size } else { AMPLE_SIZE };
        if excess > 0 {
            let saving = |(tiling, size): (&Tiling<'_>, i64)| size - tiling.compact().size();
            let mut savings = Vec::from_iter(tilings.iter().zip(sizes).map(saving).zip(0..));
            savings.sort_unstable();
            while let Some((saving, stage)) = savings.pop().filter(|&(saving, _)| saving > 0 && excess > 0) {
                tilings[stage] = tilings[stage].compact();
                excess -= saving;
            }
        }
        Ok(tilings)
    }

    /// The [size](super::size) of its code for any sizes or for those of one case, if it is legal.
    pub fn size(&self, case: Option<&Sizes>) -> Option<i64> {
        Some(self.tilings(case).ok()?.iter().map(Tiling::size).sum())
    }
}
