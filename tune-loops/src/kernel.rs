//! One instance of a kernel: its forms, its sizes, and its schedules.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use tune_core::Config;
use tune_syntax::loops::Instance;
use tune_syntax::{Kernel, Prepare, mentions};

use crate::expr::Op;
use crate::ir::{Function, Parameter, ParameterId};
use crate::normalise::{self, Dependence, Exactness, Program, Stage};
use crate::regions::Region;
use crate::schedule::{self, Form, Variant};
use crate::{AS_WRITTEN, Isa, LoopSpace, Machine, Sizes, cases, units};

/// Keeps the body as written quick on awkward sizes.
const MAX_AWKWARD_POINTS: f64 = 2e6;
/// What the name of a form starts with if it takes strides to be one. The number after it says which.
const UNIT: &str = "unit";

/// One instance of a kernel, with loops to schedule.
pub struct LoopKernel {
    pub syntax: Kernel,
    pub function: Function,
    pub(crate) instance: Instance,
    pub(crate) region: Option<Region>,
    pub(crate) exactness: Exactness,
    pub(crate) fused: Form,
    /// Whether its code may use the standard library.
    has_std: bool,
    /// The [strides](units::strides) of each raw pointer.
    pub(crate) strides: Vec<Vec<ParameterId>>,
    /// The other forms, and why loops have to run in order, for each set of those strides that are one. The first set is
    /// empty. Checking a record seldom needs any.
    others: Vec<OnceCell<(Vec<Form>, Vec<Dependence>)>>,
    /// The same kernel for each of [`Function::other_layouts`]. A program holds the code of only one layout.
    pub(crate) other_layouts: Vec<LoopKernel>,
}

impl LoopKernel {
    pub(crate) fn new(syntax: Kernel, instance: Instance, region: Option<Region>, mut function: Function) -> Self {
        let other = |other: Function| Self::with(syntax.clone(), instance.clone(), region.clone(), other, true);
        let other_layouts = std::mem::take(&mut function.other_layouts).into_iter().map(other).collect();
        Self { other_layouts, ..Self::with(syntax, instance, region, function, true) }
    }

    fn with(mut syntax: Kernel, instance: Instance, region: Option<Region>, function: Function, has_std: bool) -> Self {
        // The rest of a region's body reads slices as they lie, and `new` cannot know what an `impl` will stand for.
        let is_open = region.is_some() || mentions(&syntax.function.sig.inputs, &|word| word == "impl");
        let has_slice = |prepare: &Prepare| {
            function
                .parameters
                .iter()
                .any(|it| it.is_argument() && it.slice().is_some() && prepare.is_slice(it.source.argument))
        };
        syntax.attribute.prepare.take_if(|prepare| is_open || !has_slice(prepare));
        let exactness = match Exactness::of(&function, &syntax.attribute) {
            Exactness::Loose if region.as_ref().is_some_and(|region| region.may_decide) => Exactness::Deciding,
            own => own,
        };
        let strides = units::strides(&function);
        let program = normalise::fused_form(&function, exactness, syntax.attribute.parallel.is_some());
        program.verify();
        let fused = Form::new(program, &function, &syntax.attribute, exactness, has_std);
        let others = std::iter::repeat_with(OnceCell::new).take(1 << strides.concat().len()).collect();
        Self {
            syntax,
            function,
            instance,
            region,
            exactness,
            fused,
            has_std,
            strides,
            others,
            other_layouts: Vec::new(),
        }
    }

    /// This kernel, and the same kernel for arrays that lie otherwise in memory.
    pub fn layouts(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(&self.other_layouts)
    }

    /// The first of its [layouts](Self::layouts) that accepts these sizes, or else itself.
    pub fn for_layout(&self, named: &BTreeMap<String, i64>) -> &Self {
        if self.other_layouts.is_empty() {
            return self;
        }
        self.layouts().find(|kernel| kernel.accepts(&kernel.sizes_by_name(named))).unwrap_or(self)
    }

    /// The part of its instance that it is, if that is not all.
    pub fn region(&self) -> Option<&Region> {
        self.region.as_ref()
    }

    /// Whether the records of its cases are its own.
    pub fn is_measured(&self) -> bool {
        self.region().is_none_or(|region| region.is_measured)
    }

    /// How many arguments it takes. A region takes its closure.
    pub(crate) fn inputs(&self) -> usize {
        if self.region().is_some() { 1 } else { self.syntax.function.sig.inputs.len() }
    }

    /// The name of the module with its code.
    pub fn module(&self) -> String {
        Instance::module(self.instance.number, self.region().map(|region| region.number))
    }

    /// All of the body that its code depends on, which leaves out where its loops stand.
    pub fn essence(&self) -> String {
        format!("{} {:?}", String::from_iter(self.layouts().map(|kernel| kernel.function.essence())), self.region())
    }

    /// The positions in the attribute of its cases.
    pub fn cases(&self) -> &[usize] {
        &self.instance.cases
    }

    /// `units` has a bit for each stride that is one.
    pub(crate) fn others(&self, units: usize) -> &(Vec<Form>, Vec<Dependence>) {
        self.others[units].get_or_init(|| {
            let (attribute, strides) = (&self.syntax.attribute, self.strides.concat().into_iter().enumerate());
            let ones: Vec<_> = strides.filter(|(bit, _)| units >> bit & 1 == 1).map(|(_, number)| number).collect();
            let function = units::specialised(&self.function, &ones);
            let is_threaded = attribute.parallel.is_some();
            let fused = (units != 0).then(|| normalise::fused_form(&function, self.exactness, is_threaded));
            let known = fused.as_ref().unwrap_or(&self.fused.program);
            let (programs, dependences) = normalise::other_forms(&function, known, self.exactness, is_threaded);
            let form = |mut program: Program| {
                program.verify();
                if units != 0 {
                    program.name = format!("{UNIT}{units}-{}", program.name);
                }
                Form::new(program, &self.function, attribute, self.exactness, self.has_std)
            };
            (fused.into_iter().chain(programs).map(form).collect(), dependences)
        })
    }

    /// Which of its strides are one in `sizes`.
    pub(crate) fn units(&self, sizes: &Sizes) -> usize {
        self.strides
            .concat()
            .iter()
            .enumerate()
            .map(|(bit, &number)| usize::from(sizes.values[number] == 1) << bit)
            .sum()
    }

    /// The forms that may run with these sizes.
    pub(crate) fn forms(&self, sizes: &Sizes) -> Vec<&Form> {
        let units = self.units(sizes);
        let fused = if units == 0 { Some(&self.fused) } else { None };
        let all = fused.into_iter().chain(&self.others(units).0);
        let mut forms =
            Vec::from_iter(all.filter(|form| form.fault.is_none() && sizes.are_valid(&form.program.function)));
        // Where one stage does a whole block, the forms that take blocks apart are slow to rank and far slower to run.
        let is_split = |form: &Form| form.program.name.contains("split");
        if forms.iter().any(|form| form.has_byte_dots && !is_split(form)) {
            forms.retain(|form| form.has_byte_dots || !is_split(form));
        }
        // All cases have to share one layout, and an operand that is converted or packed in each call gains from none.
        if forms.iter().any(|form| form.lays_out(sizes)) {
            forms.retain(|form| form.lays_out(sizes));
        }
        forms
    }

    /// The sizes that case `number` gives, by parameter, if that takes no more than arithmetic on literals.
    pub fn literal_sizes(&self, number: usize) -> Option<Vec<Option<i64>>> {
        if self.region().is_some() {
            return None;
        }
        let case = &self.syntax.attribute.cases[number];
        let size = |parameter: &Parameter| match (case.argument(&parameter.name()), parameter.slice()) {
            (_, None) if !parameter.is_size() => Some(None),
            _ if !parameter.is_argument() => None,
            (None, _) => Some(None),
            (Some(argument), None) => Some(Some(argument.integer()?.clamp(-1, i64::MAX.into()) as i64)),
            (Some(_), Some(_)) => None,
        };
        self.function.parameters.iter().map(size).collect()
    }

    /// The sizes, with the least length that the body needs for each slice that has none.
    pub fn sizes(&self, given: &[Option<i64>]) -> Sizes {
        Sizes::complete(&self.function, given)
    }

    pub fn named_sizes(&self, sizes: &Sizes) -> BTreeMap<String, i64> {
        let parameters = self.function.parameters.iter().zip(&sizes.values);
        let sized = parameters.filter(|(parameter, _)| parameter.is_size() || parameter.slice().is_some());
        sized.map(|(parameter, &size)| (parameter.name(), size)).collect()
    }

    /// Whether a call with these sizes passes the entry check, as far as sizes decide that.
    pub fn accepts(&self, sizes: &Sizes) -> bool {
        sizes.are_valid(&self.fused.program.function) || !self.forms(sizes).is_empty()
    }

    /// Whether the entry check reads data.
    pub fn inspects(&self) -> bool {
        !self.function.inspection.is_empty()
    }

    /// `given`, with at least `length` for each slice that it leaves out and that data may index. `None` if there is none.
    pub fn sizes_for_data(&self, given: &[Option<i64>], length: i64) -> Option<Sizes> {
        // The harness lists results and whole structs after the parameters.
        let given = &given[..self.function.parameters.len()];
        let (least, mut longer) = (self.sizes(given), given.to_vec());
        for &id in self.function.indexed_by_data.iter().filter(|id| given[id.0].is_none()) {
            longer[id.0] = Some(least.values[id].max(length));
        }
        (longer != given).then(|| self.sizes(&longer))
    }

    /// The memory of all slices.
    pub fn bytes(&self, sizes: &Sizes) -> f64 {
        sizes.bytes(&self.function)
    }

    /// Up to `count` other sizes that pass the entry check, and leave remainders in tiles and blocks.
    pub fn awkward_sizes(&self, near: &Sizes, count: usize, seed: u64) -> Vec<Sizes> {
        self.awkward_sizes_within(near, count, MAX_AWKWARD_POINTS, seed)
    }

    /// Like [`Self::awkward_sizes`], with a limit on the iterations of each.
    pub fn awkward_sizes_within(&self, near: &Sizes, count: usize, points: f64, seed: u64) -> Vec<Sizes> {
        near.awkward(&self.fused.program, &self.function, count, points, seed)
    }

    /// What the harness is told of one problem: the most steps through which a result is rounded, then each size.
    pub fn harness_numbers(&self, sizes: &Sizes) -> Vec<i64> {
        let steps = |stage: &Stage| sizes.points(stage, stage.around.iter().chain(&stage.reducing));
        let terms = self.fused.program.stages.iter().map(steps).fold(1.0, f64::max);
        let results = self.function.results.iter().map(|result| sizes.typical(&result.checked, &[]).max(0));
        [terms as i64].into_iter().chain(sizes.values.iter().copied()).chain(results).collect()
    }

    /// The operations on data of one call, counting those of the innermost loops.
    pub fn operations(&self, sizes: &Sizes) -> f64 {
        let exprs = &self.fused.program.function.exprs;
        let of_stage = |stage: &Stage| {
            let inner =
                if stage.folds.is_empty() { exprs.reachable(stage.ends()) } else { exprs.reachable(stage.updates()) };
            let each = inner.into_iter().map(|expr| match exprs[expr].op {
                Op::MulAdd => 2.0,
                Op::Cast | Op::Compare(_) => 0.0,
                _ => f64::from(u8::from(exprs[expr].reads && !exprs[expr].operands.is_empty())),
            });
            each.sum::<f64>() * sizes.points(stage, stage.around.iter().chain(stage.axes()))
        };
        self.fused.program.stages.iter().map(of_stage).sum()
    }

    pub fn space(&self, sizes: &Sizes, machine: Machine) -> LoopSpace<'_> {
        LoopSpace::new(self.forms(sizes), sizes, machine)
    }

    /// The same kernel, held to schedules that need neither scratch memory nor threads.
    pub fn without_std(&self) -> Self {
        let mut syntax = self.syntax.clone();
        (syntax.attribute.no_alloc, syntax.attribute.parallel) = (true, None);
        Self::with(syntax, self.instance.clone(), self.region.clone(), self.function.clone(), false)
    }

    /// The same kernel for calls of the function itself, whose slices lie as the caller has them.
    pub(crate) fn unprepared(&self) -> Self {
        let mut syntax = self.syntax.clone();
        syntax.attribute.prepare = None;
        Self::with(syntax, self.instance.clone(), self.region.clone(), self.function.clone(), self.has_std)
    }

    /// Whether any schedule may have dot products of bytes.
    pub(crate) fn has_byte_dots(&self) -> bool {
        normalise::has_blocks(&self.function) && self.others(0).0.iter().any(|form| form.has_byte_dots)
    }

    /// The lowest level that runs a legal configuration.
    pub fn level(&self, config: &Config) -> Isa {
        self.variant(config).ok().flatten().map_or(Isa::Portable, |variant| variant.isa)
    }

    /// `None` is the body as written.
    pub(crate) fn variant(&self, config: &Config) -> Result<Option<Variant<'_>>, String> {
        let config = &schedule::without_default_form(config);
        let form = match config.get(schedule::FORM).map(ToString::to_string) {
            _ if config.is_empty() => return Ok(None),
            None => Some(&self.fused),
            Some(name) => {
                let units = name.strip_prefix(UNIT).and_then(|rest| rest.split('-').next()?.parse().ok());
                let units = units.filter(|&units| units < self.others.len()).unwrap_or(0);
                self.others(units).0.iter().find(|form| form.program.name == name)
            }
        };
        let form = form.ok_or_else(|| format!("there is no form `{}`", config[schedule::FORM]))?;
        form.fault.clone().map_or_else(|| Variant::read(config, form).map(Some), Err)
    }

    /// Says why `config` is illegal on every CPU of the base level `isa`, if it is.
    pub fn check(&self, config: &Config, isa: Isa) -> Result<(), String> {
        match self.variant(config)? {
            Some(variant) if !isa.includes(variant.isa.base()) => {
                Err(format!("its machine cannot run `{}`", variant.isa.name()))
            }
            Some(variant) => variant.layouts().map(drop),
            None => Ok(()),
        }
    }

    /// The configuration nearest to `config` that is legal for `sizes` on a CPU of level `isa`.
    pub fn nearest(&self, config: &Config, sizes: &Sizes, isa: Isa) -> Config {
        let recorded = config.get(schedule::ISA).and_then(|name| Isa::named(&name.to_string()));
        self.space(sizes, Machine::typical(recorded.filter(|&level| isa.includes(level.base())).unwrap_or(isa)))
            .nearest(config)
    }

    /// How much code a legal configuration makes, for any sizes or for one case. The unit is about a byte of source.
    pub fn code_size(&self, config: &Config, case: Option<&Sizes>) -> i64 {
        self.variant(config).ok().flatten().and_then(|variant| variant.size(case)).unwrap_or(0)
    }

    /// A legal configuration in words.
    pub fn describe(&self, config: &Config) -> String {
        self.variant(config).ok().flatten().map_or(AS_WRITTEN.into(), |variant| schedule::describe(&variant))
    }

    /// A legal configuration as loops, one to a line.
    pub fn loops(&self, config: &Config) -> String {
        self.variant(config).ok().flatten().map(|variant| schedule::outline(&variant)).unwrap_or_default()
    }

    /// What a case has to give besides what it does, for the harness to call the kernel.
    pub fn check_case(&self, number: usize) -> Result<(), String> {
        let (case, signature) = (&self.syntax.attribute.cases[number], &self.syntax.function.sig);
        match self.region() {
            Some(_) => cases::check_given_for_region(case, signature, &self.function),
            None => cases::check_given(case, signature, &self.function),
        }
    }
}
