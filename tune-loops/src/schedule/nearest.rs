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

/// The knobs of each stage of a record, by what their names start with.
pub(super) fn knobs_by_stage(config: &Config) -> BTreeMap<&str, Config> {
    let mut stages = BTreeMap::<_, Config>::new();
    for (name, value) in config.iter().filter(|(name, _)| ![ISA, FORM].contains(&name.as_str())) {
        let (prefix, knob) = name.split_at(name.rfind('.').map_or(0, |dot| dot + 1));
        stages.entry(prefix).or_default().insert(knob.to_owned(), value.clone());
    }
    stages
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
    /// The legal schedule nearest to `knobs`. `None` if the stage lacks the axis of their vectors.
    pub fn nearest(&self, knobs: &Config, isa: Isa) -> Option<Layout<'_>> {
        let mut schedule = Schedule::SCALAR;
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
