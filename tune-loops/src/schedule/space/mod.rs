//! The schedules of one kernel for one case, as a search space: a form, and a schedule for each of its stages.

mod unmeasured;

use std::collections::BTreeSet;

use tune_core::{Config, Knob, Space, Value};

use super::model::SizedStage;
use super::nearest::{is_renaming, knobs_by_stage, paired};
use super::shrink::shrink;
use super::stage_space::StageSpace;
use super::variant::{FORM, ISA};
use super::{Form, Layout, Rules, Schedule, Tiling, Variant};
use crate::machine::{Isa, Machine};
use crate::normalise::FUSED;
use crate::sizes::Sizes;
use crate::work;

/// A stage with less than this share of the time keeps the model's schedule.
const MIN_SHARE: f64 = 0.04;
/// A stage that takes less than this share even as plain loops is left as those, which compile far quicker.
const NEGLIGIBLE_SHARE: f64 = 0.015;
/// The negligible share of a border, whose tiles compile slowest and gain least.
const NEGLIGIBLE_BORDER_SHARE: f64 = 0.06;
/// Forms are searched if the model finds them within this factor of the best.
const FORM_MARGIN: f64 = 3.0;
const MAX_FORMS: usize = 5;
/// What one turn of the entry check's loops takes.
const INSPECTION_CYCLES: f64 = 0.5;
/// A schedule that was recorded for another stage is used if the model finds it within this factor of its own choice.
const BORROWED_MARGIN: f64 = 1.5;
/// The share of a case's copy that its full tiles may take. The rest is for its edges.
const CORE_SHARE: f64 = 0.75;
/// So much more [code](super::size) in a stage that is not searched has to save this share of all cycles.
const PRICE_OF_CODE: (f64, f64) = (10_000.0, 0.01);

struct FormSpace<'a> {
    form: &'a Form,
    sizes: Sizes,
    /// The most code that a variant's full tiles may take.
    max_core_size: i64,
    stages: Vec<StageSpace<'a>>,
    /// For each stage, schedules with their cycles, the most promising first.
    ranked: Vec<Vec<(Schedule, f64)>>,
    /// The stages whose schedules are searched.
    searched: Vec<usize>,
    cycles: f64,
}

impl<'a> FormSpace<'a> {
    fn new(form: &'a Form, sizes: &Sizes, machine: Machine) -> Self {
        let function = &form.program.function;
        let space = |(stage, rules): (_, &'a Rules)| StageSpace {
            stage,
            rules,
            workload: SizedStage::new(stage, function, rules, sizes),
            panel_widths: rules.panels.as_ref().map(|panels| panels.widths(sizes)).unwrap_or_default(),
            panel_bytes: rules.panels.as_ref().map_or(0.0, |panels| panels.bytes(sizes)),
            machine,
        };
        let stages: Vec<_> = form.program.stages.iter().zip(&form.rules).map(space).collect();

        // The heaviest first, so that ranking the light ones can be spared.
        let mut ranked: Vec<_> = stages.iter().map(|stage| stage.plain(machine.isa)).collect();
        let mut order: Vec<_> = (0..stages.len()).collect();
        order.sort_by(|&a, &b| ranked[b][0].1.total_cmp(&ranked[a][0].1));
        let mut cycles = 0.0;
        for number in order {
            let share = if stages[number].rules.irregular == 0 { NEGLIGIBLE_SHARE } else { NEGLIGIBLE_BORDER_SHARE };
            if ranked[number][0].1 > share * cycles {
                ranked[number] = stages[number].ranked(machine.isa);
            }
            cycles += ranked[number][0].1;
        }
        let is_open = |number: &usize| {
            let (schedule, own) = ranked[*number][0];
            let StageSpace { stage, rules, .. } = &stages[*number];
            let may_gain = match (&stage.sweep, &rules.sweep) {
                (Some(sweep), Some(rules)) => sweep.is_rewritten || rules.has_vectors(),
                _ => schedule.vector.or(schedule.columns).is_some() || rules.reduces_integers,
            };
            own > NEGLIGIBLE_SHARE * cycles && may_gain
        };
        let open: Vec<_> = (0..stages.len()).filter(is_open).collect();
        let total: f64 = open.iter().map(|&number| ranked[number][0].1).sum();
        let searched = open.into_iter().filter(|&number| ranked[number][0].1 >= MIN_SHARE * total).collect();
        let max_core_size = (CORE_SHARE * form.case_size as f64) as i64;
        let mut space = Self { form, sizes: sizes.clone(), max_core_size, stages, ranked, searched, cycles };
        space.shrink_first(machine.isa);
        space
    }

    /// Gives the model's choice no more code than it needs or may have.
    fn shrink_first(&mut self, isa: Isa) {
        let (mut first, fair_price) = (self.first(isa), PRICE_OF_CODE.1 * self.cycles / PRICE_OF_CODE.0);
        for (number, schedule) in first.schedules.iter_mut().enumerate().filter(|it| !self.searched.contains(&it.0)) {
            while let Some(cut) = self.stages[number].cut(number, *schedule, isa).filter(|cut| cut.price < fair_price) {
                *schedule = cut.schedule;
            }
        }
        // Where even the least code is too much, speed comes first.
        if !shrink(&self.stages, &mut first, |variant| self.core_size(variant) <= self.max_core_size) {
            first = self.first(isa);
            self.max_core_size = self.core_size(&first);
        }
        for ((ranked, stage), schedule) in self.ranked.iter_mut().zip(&self.stages).zip(first.schedules) {
            if let Some(layout) = Layout::new(stage.rules, schedule, isa).ok()
                && ranked[0].0 != schedule
            {
                ranked.insert(0, (schedule, stage.cycles(&layout)));
            }
        }
        self.cycles = self.ranked.iter().map(|ranked| ranked[0].1).sum();
        self.searched.retain(|&number| {
            let stage = &self.stages[number];
            stage.simplified(self.ranked[number][0].0, isa).is_some()
        });
    }

    fn core_size(&self, variant: &Variant<'_>) -> i64 {
        let size = |(stage, schedule): (&StageSpace<'_>, &Schedule)| {
            let layout = Layout::new(stage.rules, *schedule, variant.isa).ok()?;
            Some(Tiling::new(stage.stage, layout, Some(&self.sizes)).core_size())
        };
        self.stages.iter().zip(&variant.schedules).filter_map(size).sum()
    }

    fn name(&self) -> &str {
        &self.form.program.name
    }

    fn knobs(&self, number: usize) -> Vec<Knob> {
        let (mut schedule, prefix, stage) = (Schedule::SCALAR, self.form.prefix(number), self.stages[number].stage);
        let has_panels = self.stages[number].rules.panels.is_some();
        let is_knob = |(name, _): &(&str, _)| stage.axes().next().is_some() && (has_panels || *name != "panel");
        let fields = schedule.fields().into_iter().filter(is_knob);
        fields.map(|(name, field)| Knob { name: format!("{prefix}{name}"), values: field.values(stage) }).collect()
    }

    fn first(&self, isa: Isa) -> Variant<'a> {
        Variant { isa, form: self.form, schedules: self.ranked.iter().map(|ranked| ranked[0].0).collect() }
    }

    fn simplified(&self, mut variant: Variant<'_>) -> Option<Config> {
        for (number, schedule) in variant.schedules.iter_mut().enumerate() {
            let (stage, best) = (&self.stages[number], self.ranked[number][0].0);
            *schedule = match self.searched.contains(&number) {
                true => stage.simplified(*schedule, variant.isa)?.schedule,
                false if best.vector.is_none() => best,
                false => stage.simplified(best, variant.isa)?.schedule,
            };
        }
        (self.core_size(&variant) <= self.max_core_size).then(|| variant.config())
    }

    /// `variant` with the schedule of one stage replaced.
    fn with(&self, mut variant: Variant<'_>, stage: usize, schedule: Schedule) -> Option<Config> {
        variant.schedules[stage] = schedule;
        self.simplified(variant)
    }

    fn cycles(&self, variant: &Variant<'_>) -> Option<f64> {
        let cycles = |(stage, schedule): (&StageSpace<'_>, &Schedule)| {
            Some(stage.cycles(&Layout::new(stage.rules, *schedule, variant.isa).ok()?))
        };
        self.stages.iter().zip(&variant.schedules).map(cycles).sum()
    }
}

pub struct LoopSpace<'a> {
    isa: Isa,
    /// The best first. Only the leading `offered` are searched.
    forms: Vec<FormSpace<'a>>,
    offered: usize,
    /// The cycles for which the entry check reads data.
    inspection: f64,
    knobs: Vec<Knob>,
}

impl<'a> LoopSpace<'a> {
    pub(crate) fn new(forms: Vec<&'a Form>, sizes: &Sizes, machine: Machine) -> Self {
        let machine = Machine {
            isa: forms.iter().map(|form| form.level(machine.isa)).fold(machine.isa.base(), Isa::max),
            ..machine
        };
        let mut forms: Vec<_> = forms.into_iter().map(|form| FormSpace::new(form, sizes, machine)).collect();
        forms.sort_by(|a, b| a.searched.is_empty().cmp(&b.searched.is_empty()).then(a.cycles.total_cmp(&b.cycles)));
        let is_close =
            |form: &&FormSpace<'_>| !form.searched.is_empty() && form.cycles <= FORM_MARGIN * forms[0].cycles;
        let offered = forms.iter().take(MAX_FORMS).take_while(is_close).count();

        let word = |word: &str| Value::Word(word.to_owned());
        let mut levels = vec![machine.isa, machine.isa.base()];
        levels.extend((machine.isa.base() == Isa::Avx512).then_some(Isa::Avx2));
        levels.dedup();
        let mut knobs =
            vec![Knob { name: ISA.into(), values: levels.into_iter().map(|isa| word(isa.name())).collect() }];
        let mut names: Vec<_> = forms[..offered].iter().map(FormSpace::name).collect();
        // A configuration without this knob has the default form.
        names.sort_by_key(|&name| name != FUSED);
        knobs.extend(
            (names != [FUSED] && offered > 0)
                .then(|| Knob { name: FORM.into(), values: names.into_iter().map(word).collect() }),
        );
        knobs.extend(
            forms[..offered].iter().flat_map(|form| form.searched.iter().flat_map(|&number| form.knobs(number))),
        );
        let turns = forms.first().and_then(|form| work::inspection_turns(&form.form.program.function));
        let inspection = INSPECTION_CYCLES * turns.map_or(0, |turns| sizes.typical(&turns, &[])) as f64;
        Self { isa: machine.isa, forms, offered, inspection, knobs }
    }

    fn best(&self) -> Option<&FormSpace<'a>> {
        self.forms[..self.offered].first()
    }

    /// The model's choice. It is the body as written if no stage can use vectors.
    pub fn best_guess(&self) -> Config {
        self.best().map(|form| form.first(self.isa).config()).unwrap_or_default()
    }

    /// The model's choice with at most `max_size` of code for any sizes, and its cycles.
    pub fn best_within(&self, max_size: i64) -> Option<(f64, Config)> {
        let mut best: Option<(f64, Config)> = None;
        for form in &self.forms[..self.offered] {
            let mut variant = form.first(self.isa);
            let fits = |variant: &Variant<'_>| variant.size(None).is_some_and(|size| size <= max_size);
            let is_better = |cycles: &f64| best.as_ref().is_none_or(|best| *cycles < best.0);
            if is_better(&form.cycles)
                && shrink(&form.stages, &mut variant, fits)
                && let Some(cycles) = form.cycles(&variant).filter(is_better)
            {
                best = Some((cycles, variant.config()));
            }
        }
        best
    }

    /// The model's register tiles without blocks or packing: fast enough, with no code that only large sizes reach.
    pub fn plainest(&self) -> Config {
        let plain = |&Schedule { vector, rows, columns, tile_rows, tile_columns, panel, .. }: &Schedule| Schedule {
            panel,
            vector,
            rows,
            columns,
            tile_rows,
            tile_columns,
            ..Schedule::SCALAR
        };
        let plainest =
            |first: Variant<'_>| Variant { schedules: first.schedules.iter().map(plain).collect(), ..first }.config();
        self.best().map(|form| plainest(form.first(self.isa))).unwrap_or_default()
    }

    /// The legal configuration nearest to an illegal one. A stage to which none of it applies gets the model's choice.
    pub fn nearest(&self, config: &Config) -> Config {
        let name = config.get(FORM).map_or(FUSED.into(), ToString::to_string);
        let mut forms = Vec::from_iter(&self.forms[..self.offered]);
        forms.sort_by_key(|form| form.name() != name);
        let nearest = Vec::from_iter(forms.into_iter().map(|form| self.nearest_in(form, config)));
        // The stages that a record means may now be those of another form.
        nearest.iter().find(|new| is_renaming(config, new)).or(nearest.first()).cloned().unwrap_or_default()
    }

    fn nearest_in(&self, form: &FormSpace<'a>, config: &Config) -> Config {
        let recorded = knobs_by_stage(config);
        let paired = paired(&recorded, &form.stages, self.isa);
        let schedule = |(number, stage): (usize, &StageSpace<'_>)| {
            let (modelled, cycles) = form.ranked[number][0];
            let own = paired[number].and_then(|knobs| stage.nearest(knobs, self.isa));
            let borrowed = || {
                let others = recorded.values().filter_map(|knobs| stage.nearest(knobs, self.isa));
                let best = others.min_by(|a, b| stage.cycles(a).total_cmp(&stage.cycles(b)));
                best.filter(|layout| {
                    form.searched.contains(&number) && stage.cycles(layout) <= BORROWED_MARGIN * cycles
                })
            };
            own.or_else(borrowed).map_or(modelled, |layout| layout.schedule)
        };
        Variant { isa: self.isa, form: form.form, schedules: form.stages.iter().enumerate().map(schedule).collect() }
            .config()
    }

    /// An estimate: for each form, the product of how many values each knob has near the model's choice.
    pub fn size(&self) -> f64 {
        let of_form = |form: &FormSpace<'_>| {
            let best = form.first(self.isa).config();
            let choices = |knob: &Knob| {
                let with = |value: &Value| {
                    self.canonical(&best.clone().into_iter().chain([(knob.name.clone(), value.clone())]).collect())
                };
                knob.values.iter().filter_map(with).collect::<BTreeSet<_>>().len().max(1) as f64
            };
            let own = form.searched.iter().flat_map(|&number| form.knobs(number));
            own.chain([self.knobs[0].clone()]).map(|knob| choices(&knob)).product::<f64>()
        };
        self.forms[..self.offered].iter().map(of_form).sum()
    }

    /// The model's choice in every form that can run, searched or not, with the knobs of all its stages.
    pub fn each_form(&self) -> Vec<(Config, Vec<Knob>)> {
        let all = |form: &FormSpace<'_>| (0..form.stages.len()).flat_map(|number| form.knobs(number)).collect();
        self.forms.iter().map(|form| (form.first(self.isa).config(), all(form))).collect()
    }

    /// Knobs of other forms are passed over.
    fn read(&self, config: &Config) -> Option<(usize, Variant<'a>)> {
        let name =
            self.knobs.iter().find(|knob| knob.name == FORM).map(|knob| knob.value_in(config)).or(config.get(FORM));
        let name = name.map_or(FUSED.into(), ToString::to_string);
        let number = self.forms.iter().position(|form| form.name() == name)?;
        Some((number, Variant::take(&mut config.clone(), self.forms[number].form).ok()?))
    }
}

impl Space for LoopSpace<'_> {
    fn knobs(&self) -> &[Knob] {
        &self.knobs
    }

    fn canonical(&self, config: &Config) -> Option<Config> {
        let (number, mut variant) =
            self.read(config).filter(|(number, it)| *number < self.offered && self.isa.includes(it.isa))?;
        let form = &self.forms[number];
        // So that a change of form alone leads to that form's best guess.
        if self.offered > 1 && form.searched.iter().all(|&stage| variant.schedules[stage] == Schedule::SCALAR) {
            variant.schedules = form.first(variant.isa).schedules;
        }
        form.simplified(variant)
    }

    fn may_complete(&self, leading: &Config) -> bool {
        let Some(last) = self.knobs[1..].iter().rfind(|knob| knob.name != FORM && leading.contains_key(&knob.name))
        else {
            return true;
        };
        let Some((number, mut variant)) = self.read(leading) else { return false };
        let form = &self.forms[number];
        for &stage in &form.searched {
            let (prefix, best) = (form.form.prefix(stage), form.ranked[stage][0].0);
            if !leading.contains_key(&format!("{prefix}vector")) {
                variant.schedules[stage] = Schedule {
                    vector: best.vector,
                    columns: best.vector.filter(|&it| it < form.stages[stage].rules.spatial),
                    ..Schedule::SCALAR
                };
            }
        }
        form.simplified(variant).is_some_and(|config| last.value_in(&config) == last.value_in(leading))
    }

    fn estimate(&self, config: &Config) -> Option<f64> {
        let (number, variant) = self.read(config)?;
        self.forms[number].cycles(&variant)
    }

    fn suggestions(&self) -> Vec<Config> {
        let mut found = Vec::new();
        for form in &self.forms[..self.offered] {
            // The model is least sure across forms, so the best of each comes early.
            let rank = |rank: usize| (rank as f64 + 0.1) * (form.cycles / self.forms[0].cycles).powi(3);
            for &stage in &form.searched {
                let ranked = form.ranked[stage].iter().enumerate();
                found.extend(
                    ranked.filter_map(|(at, it)| Some((rank(at), form.with(form.first(self.isa), stage, it.0)?))),
                );
                // The model cannot see what rustc makes of plain loops, nor what a late store spares.
                if form.stages[stage].rules.folds == 0 {
                    let delayed = Schedule { delay_stores: true, ..form.ranked[stage][0].0 };
                    let blind = [form.stages[stage].plain(self.isa)[0].0, delayed].into_iter();
                    found.extend(blind.filter_map(|it| Some((rank(2), form.with(form.first(self.isa), stage, it)?))));
                }
                // Narrower vectors sometimes win where memory is the limit.
                if form.form.level(self.isa) == Isa::Avx512 {
                    let narrow = form.with(form.first(Isa::Avx2), stage, form.stages[stage].ranked(Isa::Avx2)[0].0);
                    found.extend(narrow.map(|config| (rank(8), config)));
                }
            }
        }
        found.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut seen = BTreeSet::new();
        found.into_iter().map(|(_, config)| config).filter(|config| seen.insert(config.clone())).collect()
    }

    fn leaps(&self, config: &Config) -> Vec<Config> {
        let Some((number, variant)) = self.read(config) else { return Vec::new() };
        let form = &self.forms[number];
        let leaps = |&stage: &usize| {
            let mut schedules = form.stages[stage].leaps(variant.schedules[stage], variant.isa);
            // Stages gain on their own, so what was suggested for one is worth trying beside the others' best.
            if form.searched.len() > 1 {
                schedules.extend(form.ranked[stage].iter().take(8).map(|it| it.0));
            }
            schedules.into_iter().filter_map(|schedule| form.with(variant.clone(), stage, schedule)).collect::<Vec<_>>()
        };
        form.searched.iter().flat_map(leaps).collect()
    }
}
