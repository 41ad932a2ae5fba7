//! The schedules of one kernel for one case, as a search space: a form, and a schedule for each of its launches.
//!
//! The first suggestion runs where nothing was measured, so it needs at most 48 KiB of shared memory.

use std::collections::BTreeSet;

use tune_core::{Config, Knob, Space};

use super::form::{Form, Work};
use super::model::{Gpu, SizedLaunch};
use super::schedule::{DIALS, Schedule};
use super::variant::{Variant, prefix};
use crate::schedule::FORM;
use crate::sizes::Sizes;

/// A launch with less than this share of the time keeps the model's schedule.
const MIN_SHARE: f64 = 0.05;
/// Forms are searched if the model finds them within this factor of the best.
const FORM_MARGIN: f64 = 3.0;
/// How many of the archetypes the model improves on, and how many schedules it suggests for a launch.
const CLIMBED: usize = 4;
const SUGGESTED: usize = 24;

/// Schedules of each template that are known to be good somewhere.
fn archetypes(work: &Work) -> Vec<Schedule> {
    let (plain, mut all) = (Schedule::PLAIN, vec![Schedule::PLAIN]);
    for (team, vector, unroll) in
        [(1, 4, 2), (32, 1, 1), (32, 4, 2), (128, 4, 1), (256, 4, 1), (256, 4, 4), (1024, 1, 1)]
    {
        all.extend([1, 32, 512].map(|parts| Schedule { team, vector, unroll, parts, ..plain }));
    }
    let Work::Stage(stage, pattern) = work else { return all };
    let shaped = |columns, rows, [threads_rows, threads_columns, tile_rows, tile_columns]: [i64; 4]| Schedule {
        columns: Some(columns),
        rows,
        threads_rows,
        threads_columns,
        tile_rows,
        tile_columns,
        vector: 4,
        ..plain
    };
    for columns in 0..stage.spatial.len() {
        for rows in (0..stage.spatial.len()).map(Some).filter(|&rows| rows != Some(columns)).chain([None]) {
            let tiles = [
                [1, 256, 1, 1],
                [1, 256, 1, 4],
                [1, 128, 1, 16],
                [4, 32, 4, 4],
                [2, 128, 4, 4],
                [4, 64, 8, 1],
                [16, 8, 4, 4],
                [16, 16, 4, 4],
            ];
            all.extend(tiles.map(|shape| Schedule { unroll: 2, vector: shape[3], ..shaped(columns, rows, shape) }));
            for (team, shape) in [(32, [1, 4, 1, 1]), (32, [1, 4, 1, 2]), (128, [1, 1, 1, 2]), (8, [1, 32, 1, 4])] {
                all.extend([1, 16].map(|parts| Schedule { team, parts, unroll: 4, ..shaped(columns, rows, shape) }));
            }
        }
    }
    for &(rows, columns) in pattern.crossing.keys() {
        let tiles = [[8, 32, 4, 1], [8, 32, 8, 2], [4, 64, 16, 1], [16, 32, 4, 2]];
        all.extend(tiles.map(|shape| Schedule { staged: true, ..shaped(columns, Some(rows), shape) }));
    }
    // Its mirror image computes alike, and stores worse.
    let is_mirrored =
        |rows, columns| pattern.fastest == Some(rows) && pattern.contractions.contains_key(&(columns, rows));
    for &(rows, columns) in pattern.contractions.keys().filter(|&&(rows, columns)| !is_mirrored(rows, columns)) {
        let large =
            [([16, 16, 8, 8], 2), ([16, 16, 8, 16], 1), ([16, 16, 16, 8], 1), ([8, 16, 16, 8], 2), ([16, 8, 8, 16], 2)];
        let small = [([8, 16, 8, 8], 3), ([8, 16, 8, 4], 1), ([16, 16, 4, 4], 1), ([8, 8, 4, 4], 1), ([8, 8, 2, 2], 1)];
        for (shape, resident) in large.into_iter().chain(small) {
            let staged = Schedule { staged: true, resident, group: 8, ..shaped(columns, Some(rows), shape) };
            all.extend([(8, 2), (16, 2), (8, 3), (16, 3)].map(|(depth, buffers)| Schedule {
                depth,
                buffers,
                ..staged
            }));
        }
    }
    all
}

/// One knob turned one step, or a factor of two moved from one knob to another.
fn neighbours(schedule: Schedule) -> Vec<Schedule> {
    let turned = |mut schedule: Schedule, name: &str, by: isize| {
        let (_, field, values) = DIALS.iter().find(|dial| dial.0 == name)?;
        let now = values.iter().position(|value| value == field(&mut schedule))?;
        *field(&mut schedule) = *values.get(now.checked_add_signed(by)?)?;
        Some(schedule)
    };
    let trades = [
        ("threads-columns", "threads-rows"),
        ("threads-columns", "tile-columns"),
        ("threads-columns", "team"),
        ("threads-rows", "tile-rows"),
        ("tile-columns", "tile-rows"),
        ("team", "unroll"),
        ("team", "parts"),
    ];
    let each_way = [-1, 1].into_iter().flat_map(|by| {
        let single = DIALS.iter().map(move |dial| turned(schedule, dial.0, by));
        let wider = turned(schedule, "vector", by).and_then(|it| turned(it, "tile-columns", by));
        single.chain(trades.map(|(more, less)| turned(turned(schedule, more, by)?, less, -by))).chain([wider])
    });
    each_way.flatten().collect()
}

struct LaunchSpace<'a> {
    work: &'a Work,
    workload: SizedLaunch,
    /// Schedules with their seconds, the most promising first.
    ranked: Vec<(Schedule, f64)>,
}

impl<'a> LaunchSpace<'a> {
    fn new(work: &'a Work, workload: SizedLaunch) -> Self {
        let mut space = Self { work, workload, ranked: Vec::new() };
        let mut ranked = space.rank(archetypes(work));
        let climbed: Vec<_> = ranked.iter().take(CLIMBED).map(|&start| space.climb(start)).collect();
        ranked = space.rank(climbed.into_iter().chain(ranked.into_iter().map(|(schedule, _)| schedule)).collect());
        ranked.truncate(SUGGESTED);
        space.ranked = ranked;
        space
    }

    /// `None` if an effective schedule is illegal, or does not fit the GPU.
    fn seconds(&self, schedule: &Schedule) -> Option<f64> {
        schedule.check(self.work).ok().and_then(|()| self.workload.seconds(self.work, schedule))
    }

    fn rank(&self, schedules: Vec<Schedule>) -> Vec<(Schedule, f64)> {
        let distinct: BTreeSet<_> = schedules.into_iter().map(|schedule| schedule.effective(self.work)).collect();
        let mut ranked: Vec<_> = distinct.into_iter().filter_map(|it| Some((it, self.seconds(&it)?))).collect();
        ranked.sort_by(|a, b| a.1.total_cmp(&b.1));
        ranked
    }

    /// The model is too rough for small gains to be worth leaving an archetype for.
    fn climb(&self, mut best: (Schedule, f64)) -> Schedule {
        while let Some(&next) = self.rank(neighbours(best.0)).first().filter(|next| next.1 < 0.97 * best.1) {
            best = next;
        }
        best.0
    }
}

struct FormSpace<'a> {
    form: &'a Form,
    launches: Vec<LaunchSpace<'a>>,
    /// The launches whose schedules are searched.
    searched: Vec<usize>,
    seconds: f64,
}

impl<'a> FormSpace<'a> {
    fn new(form: &'a Form, sizes: &Sizes, gpu: Gpu) -> Self {
        let space = |launch: &'a super::form::Launch| {
            LaunchSpace::new(&launch.work, SizedLaunch::new(launch, &form.function, sizes, gpu))
        };
        let launches: Vec<_> = form.launches.iter().map(space).collect();
        let seconds: f64 = launches.iter().map(|launch| launch.ranked[0].1).sum();
        let searched = (0..launches.len()).filter(|&at| launches[at].ranked[0].1 >= MIN_SHARE * seconds).collect();
        Self { form, launches, searched, seconds }
    }

    fn best(&self) -> Variant<'a> {
        Variant { form: self.form, schedules: self.launches.iter().map(|launch| launch.ranked[0].0).collect() }
    }

    fn knobs(&self, launches: impl IntoIterator<Item = usize>) -> Vec<Knob> {
        launches.into_iter().flat_map(|at| Schedule::knobs(self.launches[at].work, &prefix(self.form, at))).collect()
    }

    fn estimate(&self, variant: &Variant<'_>) -> Option<f64> {
        self.launches.iter().zip(&variant.schedules).map(|(launch, schedule)| launch.seconds(schedule)).sum()
    }

    /// `variant` with the schedule of one launch replaced.
    fn with(&self, mut variant: Variant<'_>, launch: usize, schedule: Schedule) -> Option<Config> {
        variant.schedules[launch] = schedule.effective(self.launches[launch].work);
        self.estimate(&variant).map(|_| variant.config())
    }
}

pub struct GpuSpace<'a> {
    /// The best first. Only the leading `offered` are searched.
    forms: Vec<FormSpace<'a>>,
    offered: usize,
    knobs: Vec<Knob>,
}

impl<'a> GpuSpace<'a> {
    pub(super) fn new(forms: impl Iterator<Item = &'a Form>, sizes: &Sizes, gpu: Gpu) -> Self {
        let mut forms: Vec<_> = forms.map(|form| FormSpace::new(form, sizes, gpu)).collect();
        forms.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        let offered = forms.iter().take_while(|form| form.seconds <= FORM_MARGIN * forms[0].seconds).count();
        let names = forms[..offered].iter().map(|form| form.form.name.as_str());
        let mut knobs = Vec::from_iter((offered > 0).then(|| Knob::new(FORM, names)));
        knobs.extend(forms[..offered].iter().flat_map(|form| form.knobs(form.searched.clone())));
        Self { forms, offered, knobs }
    }

    /// The model's choice. It is the baseline if no form may run with these sizes.
    pub fn best_guess(&self) -> Config {
        self.forms.first().map(|form| form.best().config()).unwrap_or_default()
    }

    /// An estimate: for each form, the product of how many values each knob has near the model's choice.
    pub fn size(&self) -> f64 {
        let of_form = |form: &FormSpace<'_>| {
            let best = form.best().config();
            let choices = |knob: Knob| {
                let with =
                    |value| self.canonical(&best.clone().into_iter().chain([(knob.name.clone(), value)]).collect());
                knob.values.iter().cloned().filter_map(with).collect::<BTreeSet<_>>().len().max(1) as f64
            };
            form.knobs(form.searched.clone()).into_iter().map(choices).product::<f64>()
        };
        self.forms[..self.offered].iter().map(of_form).sum()
    }

    /// The model's choice in every form that can run, searched or not, with the knobs of all its launches.
    pub fn each_form(&self) -> Vec<(Config, Vec<Knob>)> {
        self.forms.iter().map(|form| (form.best().config(), form.knobs(0..form.launches.len()))).collect()
    }

    /// Knobs of other forms are passed over, and launches that are not searched get the model's schedule.
    fn read(&self, config: &Config) -> Option<(&FormSpace<'a>, Variant<'a>)> {
        if config.is_empty() {
            return None;
        }
        let name = self.knobs.first()?.value_in(config).as_word()?;
        let form = self.forms[..self.offered].iter().find(|form| form.form.name == name)?;
        let (given, mut variant) = (Variant::take(&mut config.clone(), form.form).ok()?, form.best());
        // So that a change of form alone leads to that form's best guess.
        if self.offered == 1 || given.schedules.iter().any(|&schedule| schedule != Schedule::PLAIN) {
            form.searched.iter().for_each(|&launch| variant.schedules[launch] = given.schedules[launch]);
        }
        Some((form, variant))
    }
}

impl Space for GpuSpace<'_> {
    fn knobs(&self) -> &[Knob] {
        &self.knobs
    }

    fn canonical(&self, config: &Config) -> Option<Config> {
        self.read(config).and_then(|(form, variant)| form.estimate(&variant).map(|_| variant.config()))
    }

    /// Few settings of all knobs at once are legal, so it wanders from a suggestion instead.
    fn draw(&self, below: &mut dyn FnMut(usize) -> usize) -> Option<Config> {
        let form = self.forms[..self.offered].get(below(self.offered.max(1)))?;
        let mut variant = form.best();
        for &number in &form.searched {
            let launch = &form.launches[number];
            let mut schedule = launch.ranked[below(launch.ranked.len())].0;
            for _ in 0..below(16) {
                let near = neighbours(schedule);
                let next = near[below(near.len())].effective(launch.work);
                schedule = if launch.seconds(&next).is_some() { next } else { schedule };
            }
            variant.schedules[number] = schedule;
        }
        self.canonical(&variant.config())
    }

    fn estimate(&self, config: &Config) -> Option<f64> {
        self.read(config).and_then(|(form, variant)| form.estimate(&variant))
    }

    fn suggestions(&self) -> Vec<Config> {
        let mut found = Vec::new();
        for form in &self.forms[..self.offered] {
            // The model is least sure across forms, so the best of each comes early.
            let rank = |rank: usize| (rank as f64 + 0.1) * (form.seconds / self.forms[0].seconds).powi(3);
            for &launch in &form.searched {
                let ranked = form.launches[launch].ranked.iter().enumerate();
                found.extend(
                    ranked.filter_map(|(at, it)| {
                        Some((rank(at), self.canonical(&form.with(form.best(), launch, it.0)?)?))
                    }),
                );
            }
        }
        found.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut seen = BTreeSet::new();
        found.into_iter().map(|(_, config)| config).filter(|config| seen.insert(config.clone())).collect()
    }

    fn leaps(&self, config: &Config) -> Vec<Config> {
        let Some((form, variant)) = self.read(config) else { return Vec::new() };
        let leaps = |&launch: &usize| {
            let suggested = form.launches[launch].ranked.iter().take(8).map(|it| it.0);
            let all = neighbours(variant.schedules[launch]).into_iter().chain(suggested);
            all.filter_map(|schedule| self.canonical(&form.with(variant.clone(), launch, schedule)?))
                .collect::<Vec<_>>()
        };
        form.searched.iter().flat_map(leaps).filter(|leap| leap != config).collect()
    }
}
