//! Walks the space in order, the last knob fastest.

use std::collections::BTreeSet;

use super::point::{Id, id_of};
use crate::{Config, Space, Strategy};

#[derive(Default)]
pub(super) struct Walk {
    /// The values chosen so far for the leading knobs, by position.
    path: Vec<usize>,
    finished: bool,
}

impl Walk {
    /// `None` at the end, and otherwise the configuration that this step reached, if any.
    pub fn step(&mut self, space: &dyn Space) -> Option<Option<Config>> {
        if self.finished {
            return None;
        }
        let knobs = space.knobs();
        let chosen = knobs.iter().zip(&self.path).map(|(knob, &at)| (knob.name.clone(), knob.values[at].clone()));
        let partial: Config = chosen.collect();
        let may_complete = space.may_complete(&partial);
        if may_complete && self.path.len() < knobs.len() {
            self.path.push(0);
            return Some(None);
        }
        self.advance(space);
        Some(if may_complete { space.canonical(&partial) } else { None })
    }

    fn advance(&mut self, space: &dyn Space) {
        while let Some(position) = self.path.pop() {
            if position + 1 < space.knobs()[self.path.len()].values.len() {
                return self.path.push(position + 1);
            }
        }
        self.finished = true;
    }
}

#[derive(Default)]
pub(super) struct Grid {
    walk: Walk,
    seen: BTreeSet<Id>,
}

impl Strategy for Grid {
    fn ask(&mut self, space: &dyn Space, count: usize) -> Vec<Config> {
        let reached = std::iter::from_fn(|| self.walk.step(space)).flatten();
        reached.filter(|config| self.seen.insert(id_of(config))).take(count).collect()
    }

    fn tell(&mut self, _: &dyn Space, config: &Config, _: Option<f64>) {
        self.seen.insert(id_of(config));
    }
}
