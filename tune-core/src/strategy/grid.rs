//! Walks the space in order, the last knob fastest.

use std::collections::BTreeSet;

use crate::{Config, Space, Strategy};

#[derive(Default)]
pub(super) struct Grid {
    /// The values chosen so far for the leading knobs, by position.
    path: Vec<usize>,
    finished: bool,
    seen: BTreeSet<Config>,
}

impl Grid {
    fn advance(&mut self, space: &dyn Space) {
        while let Some(position) = self.path.pop() {
            if position + 1 < space.knobs()[self.path.len()].values.len() {
                return self.path.push(position + 1);
            }
        }
        self.finished = true;
    }
}

impl Strategy for Grid {
    fn ask(&mut self, space: &dyn Space, count: usize) -> Vec<Config> {
        let (knobs, mut batch) = (space.knobs(), Vec::new());
        while batch.len() < count && !self.finished {
            let chosen = knobs.iter().zip(&self.path).map(|(knob, &at)| (knob.name.clone(), knob.values[at].clone()));
            let partial: Config = chosen.collect();
            if !space.may_complete(&partial) {
                self.advance(space);
            } else if self.path.len() < knobs.len() {
                self.path.push(0);
            } else {
                batch.extend(space.canonical(&partial).filter(|config| self.seen.insert(config.clone())));
                self.advance(space);
            }
        }
        batch
    }

    fn tell(&mut self, _: &dyn Space, config: &Config, _: Option<f64>) {
        self.seen.insert(config.clone());
    }
}
