//! A space whose configurations are exactly those that were recorded.

use tune_core::{Config, Knob, Space};

use crate::units::counted;

/// For each knob, the position of its value.
pub type Positions = Vec<u32>;

pub struct Landscape {
    pub name: String,
    /// The knobs that vary, with their values sorted.
    knobs: Vec<Knob>,
    /// Sorted. A failure has no time.
    rows: Vec<(Positions, Option<f64>)>,
    pub optimum: f64,
}

impl Landscape {
    /// `None` if all `rows` failed. They must be distinct.
    pub fn new(name: String, knobs: Vec<Knob>, mut rows: Vec<(Positions, Option<f64>)>) -> Option<Self> {
        rows.sort_by(|a, b| a.0.cmp(&b.0));
        let optimum = rows.iter().filter_map(|row| row.1).reduce(f64::min)?;
        Some(Self { name, knobs, rows, optimum })
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn summary(&self) -> String {
        let failed = self.rows.iter().filter(|row| row.1.is_none()).count();
        format!("{}, {}, {failed} failed", counted(self.knobs.len(), "knob"), counted(self.len(), "configuration"))
    }

    pub fn time(&self, config: &Config) -> Option<f64> {
        self.first_row(config, self.knobs.len())?.1
    }

    /// The first row that agrees with `config` on the first `count` knobs.
    fn first_row(&self, config: &Config, count: usize) -> Option<&(Positions, Option<f64>)> {
        let position = |knob: &Knob| Some(knob.values.binary_search(knob.value_in(config)).ok()? as u32);
        let wanted: Positions = self.knobs[..count].iter().map(position).collect::<Option<_>>()?;
        self.rows.get(self.rows.partition_point(|row| row.0 < wanted)).filter(|row| row.0.starts_with(&wanted))
    }

    fn config(&self, positions: &Positions) -> Config {
        let setting = |(knob, &at): (&Knob, &u32)| (knob.name.clone(), knob.values[at as usize].clone());
        self.knobs.iter().zip(positions).map(setting).collect()
    }
}

impl Space for Landscape {
    fn knobs(&self) -> &[Knob] {
        &self.knobs
    }

    fn canonical(&self, config: &Config) -> Option<Config> {
        Some(self.config(&self.first_row(config, self.knobs.len())?.0))
    }

    fn may_complete(&self, leading: &Config) -> bool {
        self.first_row(leading, leading.len()).is_some()
    }

    fn draw(&self, below: &mut dyn FnMut(usize) -> usize) -> Option<Config> {
        Some(self.config(&self.rows[below(self.rows.len())].0))
    }
}
