//! Gives all schedules that one CPU runs for `prepare(…)` the same layout, since one copy has to serve them all.

use std::collections::BTreeSet;

use tune_core::Config;

use crate::ir::Condition;
use crate::schedule::{Matrix, Schedule, Variant};
use crate::{Branch, LoopKernel};

/// How the prepared slices are laid out.
#[derive(Default)]
pub struct PanelLayout {
    /// Each with the width of its panels.
    pub matrices: Vec<(Matrix, i64)>,
    /// What must hold of the prepared sizes. Otherwise all slices stay as they lie.
    pub conditions: BTreeSet<Condition>,
}

impl PanelLayout {
    /// What `variants` need. They differ only in their conditions.
    pub fn of<'a>(variants: impl IntoIterator<Item = Variant<'a>>) -> Self {
        let mut layout = Self::default();
        for variant in variants {
            layout.matrices.clear();
            for (rules, schedule) in variant.form.rules.iter().zip(&variant.schedules) {
                let Some(panels) = rules.panels.as_ref().filter(|_| schedule.panel > 0) else { continue };
                layout.matrices.extend(panels.matrices.iter().map(|matrix| (matrix.clone(), schedule.panel)));
                layout.conditions.extend(panels.conditions.iter().cloned());
            }
        }
        layout.matrices.sort_by_key(|(matrix, _)| matrix.parameter);
        layout
    }
}

impl LoopKernel {
    /// Whether its code is that of the type which `prepare(…)` makes. That takes a slice which could be laid out.
    pub fn is_prepared(&self) -> bool {
        self.syntax.attribute.prepare.is_some()
    }

    pub(crate) fn panel_layout<'a>(&self, configs: impl IntoIterator<Item = &'a Config>) -> PanelLayout {
        PanelLayout::of(configs.into_iter().filter_map(|config| self.variant(config).ok()?))
    }

    pub(crate) fn has_panels(&self, config: &Config) -> bool {
        !self.panel_layout([config]).matrices.is_empty()
    }

    /// Keeps the matrices of the case at position `lead`, whose schedule also replaces those that read others.
    ///
    /// Where tiles stream panels from memory, the median of their widths wins, lest one noisy case decide for all. The
    /// other tiles hardly mind, and among themselves take the narrowest, of which none skips a part.
    pub(crate) fn share_layout(&self, branch: &mut Branch, lead: usize) {
        let layout = |config: &Config| Vec::from_iter(self.panel_layout([config]).matrices.into_iter().map(|it| it.0));
        let config = branch.cases[lead].1.clone();
        let matrices = layout(&config);
        if matrices.is_empty() {
            (branch.cases, branch.copies) = Default::default();
        }
        branch.copies.retain(|(_, own)| layout(own) == matrices);
        branch.cases.iter_mut().filter(|(_, own)| layout(own) != matrices).for_each(|case| case.1 = config.clone());
        let read = |config: &Config| self.variant(config).ok().flatten().expect("it has panels");
        let schedules = branch.configs().flat_map(|config| read(config).schedules).filter(|it| it.panel > 0);
        let (mut streaming, others): (Vec<_>, Vec<_>) = schedules.partition(Schedule::streams_panels);
        streaming.sort_by_key(|schedule| schedule.panel);
        let leader = streaming.get(streaming.len() / 2).or(others.iter().min_by_key(|schedule| schedule.panel));
        let Some(width) = leader.map(|schedule| schedule.panel) else { return };
        let on_panels = |config: &Config, widens: bool| {
            let mut variant = read(config);
            for (rules, schedule) in variant.form.rules.iter().zip(&mut variant.schedules) {
                if schedule.panel > 0 {
                    let lanes = variant.isa.lanes(rules.lane.bytes());
                    if widens && schedule.streams_panels() {
                        schedule.tile_columns = width / lanes;
                    }
                    *schedule = schedule.on_panels(width, lanes);
                }
            }
            variant.config()
        };
        let isa = branch.isa;
        for (_, config) in branch.cases.iter_mut().chain(&mut branch.copies) {
            let is_narrow = |it: &Schedule| it.streams_panels() && it.panel < width;
            let widened = read(config).schedules.iter().any(is_narrow).then(|| on_panels(config, true));
            *config = widened.filter(|it| self.check(it, isa).is_ok()).unwrap_or_else(|| on_panels(config, false));
        }
    }
}
