//! The legal schedule that is nearest to a record which the compiler has outgrown.
//!
//! Forms, stages and axes may have been renamed, merged or split since the record was made, and limits tightened.

use std::collections::BTreeMap;

use tune_core::{Config, Value};

use super::stage_space::StageSpace;
use super::variant::{FORM, ISA};
use super::{Field, Layout, Schedule};
use crate::machine::Isa;
use crate::normalise::Stage;

/// The knobs of each stage of a record, by its number.
pub(super) fn knobs_by_stage(config: &Config) -> BTreeMap<usize, Config> {
    let mut stages = BTreeMap::<_, Config>::new();
    for (name, value) in config.iter().filter(|(name, _)| ![ISA, FORM].contains(&name.as_str())) {
        let (prefix, knob) = name.split_at(name.rfind('.').map_or(0, |dot| dot + 1));
        stages
            .entry(prefix.rsplit('.').nth(1).and_then(|number| number.parse().ok()).unwrap_or(1))
            .or_default()
            .insert(knob.to_owned(), value.clone());
    }
    stages
}

/// The recorded knobs for each of `stages`. As many as can be are placed in their order, each near its own number.
pub(super) fn paired<'a>(
    recorded: &'a BTreeMap<usize, Config>,
    stages: &[StageSpace<'_>],
    isa: Isa,
) -> Vec<Option<&'a Config>> {
    // For each count of stages, the best placing among them of the knobs so far: how many, how near, and which.
    let mut best = vec![((0, 0), vec![None; stages.len()]); stages.len() + 1];
    for (&number, knobs) in recorded {
        let before = best.clone();
        for (at, stage) in stages.iter().enumerate() {
            let ((count, nearness), mut placing) = before[at].clone();
            placing[at] = Some(knobs);
            let placed = stage
                .nearest(knobs, isa)
                .map(|_| ((count + 1, nearness - number.abs_diff(at + 1).min(stages.len()) as i64), placing));
            best[at + 1] = placed
                .into_iter()
                .chain([best[at].clone(), before[at + 1].clone()])
                .max_by_key(|option| option.0)
                .expect("there are two");
        }
    }
    best.swap_remove(stages.len()).1
}

/// The innermost of the loops that were merged into the axis `name`.
fn innermost(name: &str) -> &str {
    name.rsplit('*').next().unwrap_or(name)
}

impl Field<'_> {
    /// Sets it to `value`, or to the nearest that it can have. `None` if there is none.
    fn approach(&mut self, value: &Value, stage: &Stage) -> Option<()> {
        let nearest = match (&*self, value) {
            _ if self.values(stage).contains(value) => value.clone(),
            (Self::Axis(_), Value::Word(name)) => {
                Value::Word(stage.axes().find(|axis| innermost(&axis.name) == innermost(name))?.name.clone())
            }
            (Self::Number(_, known), Value::Number(number)) => Value::Number((*number).clamp(known[0], *known.last()?)),
            _ => return None,
        };
        self.set(&nearest, stage)
    }
}

impl StageSpace<'_> {
    /// The legal schedule nearest to `knobs`. `None` if the stage has no axis, or lacks that of their vectors.
    pub fn nearest(&self, knobs: &Config, isa: Isa) -> Option<Layout<'_>> {
        let mut schedule = Schedule::SCALAR;
        self.stage.axes().next()?;
        for (name, mut field) in schedule.fields() {
            let is_lost = knobs.get(name).is_some_and(|value| field.approach(value, self.stage).is_none());
            if is_lost && name == "vector" {
                return None;
            }
        }
        if schedule.vector.is_some_and(|axis| axis < self.stage.spatial.len()) {
            schedule.columns = schedule.vector;
        }
        let smaller = |schedule: &Schedule| match *schedule {
            Schedule { unroll: unroll @ 2.., .. } => Some(Schedule { unroll: unroll / 2, ..*schedule }),
            Schedule { tile_rows: rows @ 2.., tile_columns, .. } if rows >= tile_columns => {
                Some(Schedule { tile_rows: rows - 1, ..*schedule })
            }
            Schedule { tile_columns: columns @ 2.., .. } => Some(Schedule { tile_columns: columns - 1, ..*schedule }),
            _ => None,
        };
        let legal =
            |schedule: Schedule| Layout::new(self.rules, schedule, isa).ok().or_else(|| self.simplified(schedule, isa));
        std::iter::successors(Some(schedule), smaller).find_map(legal)
    }
}

/// Whether `new` is the schedule `old` with other numbers for its stages or other names for its form and its axes.
pub fn is_renaming(old: &Config, new: &Config) -> bool {
    let settings = |config: &Config| {
        let is_kept = |(name, value): &(String, Value)| {
            matches!(value, Value::Word(_)) && ["vector", "rows", "columns", "split"].contains(&name.as_str())
        };
        let of_stage = |knobs: Config| {
            Vec::from_iter(
                knobs.into_iter().map(|knob| if is_kept(&knob) { (knob.0, None) } else { (knob.0, Some(knob.1)) }),
            )
        };
        Vec::from_iter(knobs_by_stage(config).into_values().map(of_stage))
    };
    let kept = settings(new);
    old.get(ISA) == new.get(ISA) && settings(old).iter().all(|stage| kept.contains(stage))
}
