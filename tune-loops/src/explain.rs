//! What would be done with each loop of a kernel, or what stands in the way.

use std::collections::BTreeSet;

use crate::ir::{AxisId, Obstacle, Position, Statement};
use crate::normalise::Dependence;
use crate::{Isa, LoopKernel, Machine, Sizes};

/// A remark on one line of a kernel.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Note {
    pub position: Option<Position>,
    pub text: String,
    /// Whether it says what stands in the way, rather than what would be done.
    pub is_obstacle: bool,
}

impl From<&Obstacle> for Note {
    fn from(Obstacle { position, reason }: &Obstacle) -> Self {
        Self { position: position.clone(), text: reason.clone(), is_obstacle: true }
    }
}

impl LoopKernel {
    /// Why no schedule can be used with these sizes. `None` if one can.
    pub fn lack_of_schedules(&self, sizes: &Sizes, isa: Isa) -> Option<String> {
        if !self.space(sizes, Machine::typical(isa)).best_guess().is_empty() {
            return None;
        }
        let at = |note: &Note| Obstacle { position: note.position.clone(), reason: note.text.clone() }.to_string();
        let reasons: Vec<_> = self.obstacles(sizes).iter().map(at).collect();
        Some(if reasons.is_empty() { "no vector would speed up its loops".into() } else { reasons.join("; ") })
    }

    /// All that keeps calls or loops as they are written.
    pub fn obstacles(&self, sizes: &Sizes) -> Vec<Note> {
        let general = |text: String| Note { position: None, text, is_obstacle: true };
        let skipped = self.function.skipped.iter().map(|Obstacle { position, reason }| {
            let reason = format!("a call that gets here runs as written, since {reason}");
            Note::from(&Obstacle { position: position.clone(), reason })
        });
        let kept = self.others(self.units(sizes)).1.iter().map(|Dependence { axis, reason, .. }| Note {
            position: self.function.positions.get(axis).cloned(),
            ..general(reason.clone())
        });
        let copies = self.function.parameters.iter().any(|parameter| parameter.is_copied());
        let refusal = sizes.unmet(&self.function).map(|condition| {
            let unmet =
                format!("a call with the case's sizes runs as written, since generated code needs `{condition}`");
            general(if copies { format!("{unmet}; perhaps {}", crate::work::SELDOM_REUSED) } else { unmet })
        });
        let fault = match &self.fused.fault {
            Some(fault) if self.forms(sizes).is_empty() => Some(general(fault.clone())),
            _ => None,
        };
        Vec::from_iter(BTreeSet::from_iter(skipped.chain(kept).chain(refusal).chain(fault)))
    }

    /// A note for each loop under the model's schedule for these sizes, and for each obstacle.
    pub fn explain(&self, sizes: &Sizes, isa: Isa) -> Vec<Note> {
        let mut notes = BTreeSet::from_iter(self.obstacles(sizes));
        let config = self.space(sizes, Machine::typical(isa)).best_guess();
        let Some(variant) = self.variant(&config).ok().flatten() else { return Vec::from_iter(notes) };
        let place = |id: &AxisId| self.function.positions.get(id);
        // The chosen form may have freed a loop that the usual ones keep in order.
        let (mut spatial, mut ordered) = (BTreeSet::new(), BTreeSet::new());
        for stage in &variant.form.program.stages {
            ordered.extend(stage.around.iter().map(|axis| axis.id));
            match stage.sweep {
                Some(_) => ordered.extend(stage.axes().map(|axis| axis.id)),
                None => spatial.extend(stage.spatial.iter().map(|axis| axis.id)),
            }
        }
        let is_free = |id: AxisId| spatial.contains(&id) && !ordered.contains(&id);
        let (freed, in_order): (Vec<_>, Vec<_>) =
            self.others(self.units(sizes)).1.iter().partition(|dependence| is_free(dependence.axis));
        notes.retain(|note| {
            freed.iter().all(|it| (place(&it.axis), &it.reason) != (note.position.as_ref(), &note.text))
        });
        let mut explained = BTreeSet::from_iter(in_order.iter().map(|it| (place(&it.axis), &*it.name)));
        let mut loops = Vec::new();
        self.function.body.iter().for_each(|statement| collect_loops(statement, &mut loops));
        for (id, name) in loops {
            let Some(position) = place(&id) else { continue };
            if !explained.insert((Some(position), name)) {
                continue;
            }
            let stages = variant.form.program.stages.iter().zip(&variant.schedules);
            let roles = stages.flat_map(|(stage, schedule)| {
                let is_own = |axis: &crate::ir::Axis| {
                    let is_here =
                        variant.form.program.function.positions.get(&axis.id).is_none_or(|known| known == position);
                    axis.name.trim_end_matches('\'').split('*').any(|part| part == name)
                        && (is_here || axis.name.contains('*'))
                };
                let own = stage.axes().enumerate().filter(move |(_, axis)| is_own(axis));
                own.map(|(at, _)| match at {
                    _ if schedule.vector.or(schedule.columns) == Some(at) => "gets vectors",
                    _ if [schedule.rows, schedule.columns].contains(&Some(at)) => "is cut into register tiles",
                    _ if at >= stage.spatial.len() => "keeps its running values in registers",
                    _ => "may run in any order",
                })
            });
            let text = format!(
                "the loop over `{name}` {}",
                roles.min().unwrap_or("stays a loop, or is written out if it is short")
            );
            notes.insert(Note { position: Some(position.clone()), text, is_obstacle: false });
        }
        Vec::from_iter(notes)
    }
}

fn collect_loops<'a>(statement: &'a Statement, loops: &mut Vec<(AxisId, &'a str)>) {
    if let Statement::Loop(axis, body) = statement {
        loops.push((axis.id, &axis.name));
        body.iter().for_each(|inner| collect_loops(inner, loops));
    }
}
