//! The schedules of one kernel for one case, as a search space.

use tune_core::{Config, Knob, Space, Value};

use super::model::{Workload, points_per_thread};
use super::{BLOCKS, ISA, Layout, Role, Rules, Schedule, Side, Store, TILE_COLUMNS, TILE_ROWS, Variant, prefix};
use crate::ir::Function;
use crate::machine::{Isa, Machine};
use crate::normalise::{Program, Stage};
use crate::sizes::Sizes;

/// A stage with less than this share of the time keeps the model's schedule.
const LEAST_SHARE: f64 = 0.04;
/// A block that is needed but covers the whole case is at least this large, to serve larger calls too.
const AMPLE_BLOCK: i64 = 256;

/// One stage at the sizes of the case.
pub(super) struct StageSpace<'a> {
    pub stage: &'a Stage,
    pub function: &'a Function,
    pub rules: &'a Rules,
    pub workload: Workload,
    pub machine: Machine,
}

impl StageSpace<'_> {
    /// The nearest legal schedule, with each knob that does not matter for this case at one fixed value.
    pub fn simplified(&self, mut schedule: Schedule, isa: Isa) -> Option<Layout<'_>> {
        let (rules, s) = (self.rules, &mut schedule);
        if s.vector.is_none() {
            let can_vectorise = rules.spatial > 0 || (rules.may_regroup && rules.folds > 0);
            return Layout::new(rules, Schedule::SCALAR, isa).ok().filter(|_| !can_vectorise);
        }
        let reduces_lanes = rules.reduces_lanes(s);
        // Along a reducing axis, rows and columns are alike.
        if reduces_lanes && s.columns.is_some() && s.rows.is_none_or(|rows| Some(rows) > s.columns) {
            return None;
        }
        let (rows, columns) = (self.workload.extent(s.rows), self.workload.extent(s.columns));
        let lanes = if reduces_lanes { 1 } else { isa.lanes(rules.float) };
        s.tile_rows = s.tile_rows.min(at_least(TILE_ROWS, rows));
        s.tile_columns = s.tile_columns.min(at_least(TILE_COLUMNS, (columns + lanes - 1) / lanes));
        let (looped, fixed) = rules.depth_axes(s);
        if looped.is_empty() || !fixed.is_empty() {
            s.unroll = 1;
        }

        let roles = |side, wanted: bool| if wanted { rules.packable(s, side).first().map(|it| it.1) } else { None };
        let roles = [roles(Side::Rows, s.pack_rows), roles(Side::Columns, s.pack_columns)];
        (s.pack_rows, s.pack_columns) = (roles[0].is_some(), roles[1].is_some());
        let is_sheet = roles[1] == Some(Role::Sheet);
        let depth = if looped.is_empty() { 0 } else { self.workload.points(rules.spatial..rules.axes()) as i64 };
        s.block_depth = block(s.block_depth, depth, s.pack_rows || s.pack_columns);
        let partials = rules.needs_partials(s);
        s.block_rows = block(s.block_rows, s.rows.map_or(0, |_| rows), s.pack_rows || is_sheet || partials);
        s.block_columns = block(s.block_columns, s.columns.map_or(0, |_| columns), s.pack_columns || partials);

        let cuts = |size: i64, extent: i64| (1..extent).contains(&size);
        let (cuts_rows, cuts_columns) = (cuts(s.block_rows, rows), cuts(s.block_columns, columns));
        if !(cuts_rows && cuts_columns) {
            s.outer_block = if cuts_columns && s.pack_rows { Side::Rows } else { Side::Columns };
        }
        s.depth_last = partials || (s.depth_last && cuts(s.block_depth, depth) && (cuts_rows || cuts_columns));
        if s.rows.is_none() || s.columns.is_none() {
            s.inner_tile = Side::Columns;
        }
        s.spread_rows &= reduces_lanes && s.tile_rows > 1;
        s.delay_stores &= rules.may_delay_stores(s);
        if !rules.allows(s.store, s, isa) {
            s.store = Store::Plain;
        }
        if !isa.has_cache_hints() {
            s.prefetch = 0;
        }
        s.prefetch_output &= isa.has_cache_hints() && !reduces_lanes && s.store != Store::Streamed;
        let packs = s.pack_rows || s.pack_columns;
        let packs_again =
            (s.pack_rows && cuts_rows) || (s.pack_columns && cuts_columns) || (packs && cuts(s.block_depth, depth));
        s.prefetch_packed &= isa.has_cache_hints() && looped.len() == 1 && s.unroll > 1 && packs_again;
        if !rules.may_split || rules.spatial == 0 {
            s.split = None;
        } else if self.threads(&Layout::new(rules, *s, isa).ok()?) < 2 {
            // The case is too small for threads, but a larger call should have them.
            (s.split, s.tasks_per_thread) = (Some(0), 1);
        }
        if s.split.is_none() {
            s.tasks_per_thread = 1;
        }
        Layout::new(rules, schedule, isa).ok()
    }

    fn threads(&self, layout: &Layout<'_>) -> usize {
        if layout.rules.may_split {
            let worth = self.workload.points(0..self.rules.axes())
                / points_per_thread(self.stage, self.function, layout) as f64;
            self.machine.threads.min(worth as usize)
        } else {
            1
        }
    }

    pub fn cycles(&self, layout: &Layout<'_>) -> f64 {
        self.workload.cycles(layout, &self.machine, self.threads(layout))
    }
}

/// The first of `values` that is at least `wanted`, or else the last.
pub(super) fn at_least(values: &[i64], wanted: i64) -> i64 {
    values.iter().copied().find(|&value| value >= wanted).unwrap_or(values[values.len() - 1])
}

/// One value for all block sizes that cover `extent`.
fn block(size: i64, extent: i64, is_needed: bool) -> i64 {
    match (size > 0 && size < extent, is_needed && extent > 0) {
        (true, _) => size,
        (false, true) => at_least(BLOCKS, extent.max(AMPLE_BLOCK)),
        (false, false) => 0,
    }
}

pub struct LoopSpace<'a> {
    program: &'a Program,
    isa: Isa,
    stages: Vec<StageSpace<'a>>,
    /// For each stage, schedules with their cycles, the most promising first.
    ranked: Vec<Vec<(Schedule, f64)>>,
    /// Whether each stage's schedule is searched.
    searched: Vec<bool>,
    knobs: Vec<Knob>,
}

impl<'a> LoopSpace<'a> {
    pub(crate) fn new(program: &'a Program, rules: &'a [Rules], sizes: &Sizes, machine: Machine) -> Self {
        let function = &program.function;
        let space = |(stage, rules): (&'a Stage, &'a Rules)| StageSpace {
            stage,
            function,
            rules,
            workload: Workload::new(stage, function, rules, sizes),
            machine,
        };
        let stages: Vec<_> = program.stages.iter().zip(rules).map(space).collect();
        let ranked: Vec<_> = stages.iter().map(|stage| stage.ranked(machine.isa)).collect();
        let is_vectorised = |ranked: &&Vec<(Schedule, f64)>| ranked[0].0.vector.is_some();
        let total: f64 = ranked.iter().filter(is_vectorised).map(|ranked| ranked[0].1).sum();
        let searched: Vec<_> = ranked.iter().map(|it| is_vectorised(&it) && it[0].1 >= LEAST_SHARE * total).collect();

        let levels = [machine.isa].into_iter().chain((machine.isa == Isa::Avx512).then_some(Isa::Avx2));
        let mut knobs =
            vec![Knob { name: ISA.into(), values: levels.map(|isa| Value::Word(isa.name().into())).collect() }];
        for (number, stage) in program.stages.iter().enumerate().filter(|&(number, _)| searched[number]) {
            let (mut schedule, prefix) = (Schedule::SCALAR, prefix(program, number));
            let fields = schedule.fields().into_iter();
            knobs.extend(
                fields.map(|(name, field)| Knob { name: format!("{prefix}{name}"), values: field.values(stage) }),
            );
        }
        Self { program, isa: machine.isa, stages, ranked, searched, knobs }
    }

    /// The model's choice. It is the body as written if no stage can use vectors.
    pub fn best_guess(&self) -> Config {
        if self.searched.contains(&true) { self.first().config(self.program) } else { Config::new() }
    }

    /// The model's register tiles without blocks or packing: fast enough, with no code that only large sizes reach.
    pub fn plainest(&self) -> Config {
        let plain = |&Schedule { vector, rows, columns, tile_rows, tile_columns, .. }: &Schedule| Schedule {
            vector,
            rows,
            columns,
            tile_rows,
            tile_columns,
            ..Schedule::SCALAR
        };
        Variant { isa: self.isa, schedules: self.first().schedules.iter().map(plain).collect() }.config(self.program)
    }

    /// An estimate: the product of how many values each knob has near the model's choice.
    pub fn size(&self) -> f64 {
        let best = self.best_guess();
        let choices = |knob: &Knob| {
            let with = |value: &Value| {
                self.canonical(&best.clone().into_iter().chain([(knob.name.clone(), value.clone())]).collect())
            };
            knob.values.iter().filter_map(with).collect::<std::collections::BTreeSet<_>>().len().max(1) as f64
        };
        self.knobs.iter().map(choices).product()
    }

    fn first(&self) -> Variant {
        Variant { isa: self.isa, schedules: self.ranked.iter().map(|ranked| ranked[0].0).collect() }
    }

    fn simplified(&self, mut variant: Variant) -> Option<Config> {
        for (number, schedule) in variant.schedules.iter_mut().enumerate() {
            let wanted = if self.searched[number] { *schedule } else { self.ranked[number][0].0 };
            *schedule = self.stages[number].simplified(wanted, variant.isa)?.schedule;
        }
        (self.searched.contains(&true) && self.isa.includes(variant.isa)).then(|| variant.config(self.program))
    }

    /// `variant` with the schedule of one stage replaced.
    fn with(&self, mut variant: Variant, stage: usize, schedule: Schedule) -> Option<Config> {
        variant.schedules[stage] = schedule;
        self.simplified(variant)
    }

    fn searched_stages(&self) -> impl Iterator<Item = usize> {
        (0..self.stages.len()).filter(|&number| self.searched[number])
    }
}

impl Space for LoopSpace<'_> {
    fn knobs(&self) -> &[Knob] {
        &self.knobs
    }

    fn canonical(&self, config: &Config) -> Option<Config> {
        self.simplified(Variant::read(config, self.program).ok()?)
    }

    fn may_complete(&self, leading: &Config) -> bool {
        let Some(last) = self.knobs[1..].iter().rfind(|knob| leading.contains_key(&knob.name)) else { return true };
        let Ok(mut variant) = Variant::read(leading, self.program) else { return false };
        for number in self.searched_stages() {
            if !leading.contains_key(&format!("{}vector", prefix(self.program, number))) {
                variant.schedules[number] = Schedule { vector: self.ranked[number][0].0.vector, ..Schedule::SCALAR };
                variant.schedules[number].columns =
                    variant.schedules[number].vector.filter(|&it| it < self.stages[number].rules.spatial);
            }
        }
        self.simplified(variant).is_some_and(|config| last.value_in(&config) == last.value_in(leading))
    }

    fn estimate(&self, config: &Config) -> Option<f64> {
        let variant = Variant::read(config, self.program).ok()?;
        let cycles = |(stage, schedule): (&StageSpace<'_>, &Schedule)| {
            Some(stage.cycles(&Layout::new(stage.rules, *schedule, variant.isa).ok()?))
        };
        self.stages.iter().zip(&variant.schedules).map(cycles).sum()
    }

    fn suggestions(&self) -> Vec<Config> {
        let mut found = Vec::new();
        for stage in self.searched_stages() {
            let ranked = self.ranked[stage].iter().enumerate();
            found.extend(ranked.filter_map(|(rank, it)| Some((rank, self.with(self.first(), stage, it.0)?))));
            // Narrower vectors sometimes win where memory is the limit.
            if self.isa == Isa::Avx512 {
                let narrow = Variant { isa: Isa::Avx2, ..self.first() };
                found.extend(
                    self.with(narrow, stage, self.stages[stage].ranked(Isa::Avx2)[0].0).map(|config| (8, config)),
                );
            }
        }
        found.sort_by_key(|&(rank, _)| rank);
        found.into_iter().map(|(_, config)| config).collect()
    }

    fn leaps(&self, config: &Config) -> Vec<Config> {
        let Ok(variant) = Variant::read(config, self.program) else { return Vec::new() };
        let leaps = |stage: usize| {
            let schedules = self.stages[stage].leaps(variant.schedules[stage], variant.isa).into_iter();
            schedules.filter_map(|schedule| self.with(variant.clone(), stage, schedule)).collect::<Vec<_>>()
        };
        self.searched_stages().flat_map(leaps).collect()
    }
}
