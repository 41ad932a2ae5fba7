//! Chooses between the model's schedule and the body as written, where neither was measured.

use std::collections::BTreeSet;

use tune_core::Config;

use super::{FormSpace, LoopSpace};
use crate::ir::AxisId;
use crate::machine::Isa;
use crate::normalise::{FUSED, SWEPT, Sweep};
use crate::schedule::stage_space::StageSpace;
use crate::schedule::{Schedule, Variant};

/// Unmeasured, a schedule for integers or scattered elements is used only if the model expects this gain.
const SURE_GAIN: f64 = 1.8;
/// How much longer a recurrence takes if each step loads what the one before has stored.
const RELOADING: f64 = 2.2;

impl FormSpace<'_> {
    fn sweeps(&self) -> impl Iterator<Item = &Sweep> {
        self.stages.iter().filter_map(|it| it.stage.sweep.as_ref())
    }

    /// Whether it keeps in a register what each step of the body stores for the next.
    fn spares_reloads(&self) -> bool {
        let is_spared = |sweep: &Sweep| sweep.has_recurrence() && sweep.is_rewritten && sweep.binds.is_empty();
        // At a distance of four, the compiler has vectors.
        self.stages.iter().any(|it| it.stage.folds.len() < 4 && it.stage.sweep.as_ref().is_some_and(is_spared))
    }

    /// Whether, without vectors, it is only the body again, or the body cut into loops that each repeat shared work.
    fn is_no_shorter(&self) -> bool {
        let stages = || self.stages.iter().map(|it| it.stage);
        let is_innermost = |id: &AxisId| {
            stages().all(|stage| stage.axes().next().is_none() || stage.around.iter().all(|axis| axis.id != *id))
        };
        let in_order = BTreeSet::from_iter(stages().filter_map(|it| Some(it.around.last()?.id)).filter(is_innermost));
        let loops = in_order.len() + stages().filter(|stage| stage.axes().next().is_some()).count();
        let is_same = self.sweeps().next().is_some() && !self.spares_reloads();
        [FUSED, SWEPT].contains(&self.name()) && (is_same || loops > self.form.written_loops)
    }
}

impl LoopSpace<'_> {
    /// The cycles of the body as written, as far as the forms that keep its loops tell.
    fn written_cycles(&self) -> Option<f64> {
        let cycles = |form: &FormSpace<'_>| {
            // Only a sweep knows how long a step waits for the one before, and that the compiler cannot vectorise it.
            let waits = form.sweeps().any(|sweep| sweep.has_recurrence() || sweep.is_rewritten);
            if !(form.name() == FUSED || (form.name() == SWEPT && (waits || self.inspection > 0.0))) {
                return None;
            }
            let schedules = vec![Schedule::SCALAR; form.stages.len()];
            let cycles = form.cycles(&Variant { isa: Isa::Portable, form: form.form, schedules })?;
            Some(cycles * if form.spares_reloads() { RELOADING } else { 1.0 })
        };
        // The body tests indices in passing, which costs it next to nothing.
        self.forms.iter().filter_map(cycles).reduce(if self.inspection > 0.0 { f64::min } else { f64::max })
    }

    /// What runs where nothing was measured: the model's choice, if it is clearly better than the loops as written.
    pub fn unmeasured_choice(&self, max_size: i64) -> Config {
        let is_better = |(cycles, config): &(f64, Config)| {
            let Some((form, variant)) = self.read(config) else { return false };
            let (form, has_vectors) = (&self.forms[form], variant.schedules.iter().any(|it| it.vector.is_some()));
            let is_scattered = |stage: &StageSpace<'_>| {
                stage.rules.is_general || stage.rules.sweep.is_some() || stage.workload.is_interleaved()
            };
            match has_vectors {
                true if !form.stages.iter().any(is_scattered) && self.inspection < *cycles => true,
                false if form.is_no_shorter() => false,
                _ => self.written_cycles().is_none_or(|written| SURE_GAIN * (cycles + self.inspection) < written),
            }
        };
        self.best_within(max_size).filter(is_better).map(|(_, config)| config).unwrap_or_default()
    }
}
