//! Coordinate descent that moves only for a gain that noise does not explain.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use super::history::{Entry, History};
use super::opening::Opening;
use super::point::{Breeder, Id, Point, id_of};
use crate::{Config, Space, Strategy};

/// A gain is significant if it is at least this fraction, and this many standard errors.
const MIN_GAIN: f64 = 0.01;
const STANDARD_ERRORS: f64 = 2.0;
/// A step that the space expects to cost this much more is not tried.
const HOPELESS: f64 = 1.5;

pub(super) struct Droplet {
    history: History,
    opening: Opening,
    breeder: Breeder,
    errors: BTreeMap<Id, f64>,
    start: Option<Id>,
    centre: Option<Rc<Point>>,
    /// The centre's neighbours that are still to be tried.
    steps: VecDeque<Rc<Point>>,
}

impl Droplet {
    pub fn new(seed: u64) -> Self {
        let (history, breeder, errors, steps) = Default::default();
        Self { history, opening: Opening::new(seed), breeder, errors, start: None, centre: None, steps }
    }

    fn beats(&self, challenger: &Entry, holder: &Entry) -> bool {
        let (Some(new), Some(old)) = (challenger.state.cost(), holder.state.cost()) else { return true };
        let [ours, theirs] = [challenger, holder].map(|it| self.errors.get(&it.point.id).copied().unwrap_or(0.0));
        old - new > old.abs() * MIN_GAIN.max(STANDARD_ERRORS * ours.hypot(theirs))
    }

    /// The best that beats the centre, or else the centre.
    fn next_centre(&self) -> Option<Rc<Point>> {
        let holder = self.centre.as_ref().map(|it| it.id).or(self.start).and_then(|id| self.history.get(id));
        let mut ranked = self.history.ranked().map(|number| &self.history.entries[number]);
        let wins = |entry: &&Entry| holder.is_none_or(|it| it.point.id == entry.point.id || self.beats(entry, it));
        ranked.find(wins).map(|entry| entry.point.clone())
    }

    /// Short steps come first, and among them those that go on along the knob that gained.
    fn move_to(&mut self, space: &dyn Space, centre: Rc<Point>) {
        let (knobs, previous) = (space.knobs(), self.centre.as_ref().unwrap_or(&centre));
        let limit = space.estimate(&centre.config).map(|estimate| HOPELESS * estimate);
        let mut steps = self.breeder.neighbours(space, &centre);
        steps.retain(|step| !self.history.has(step) && limit.is_none_or(|_| space.estimate(&step.config) <= limit));
        steps.sort_by_cached_key(|step| {
            let changed = || (0..knobs.len()).filter(|&knob| step.positions[knob] != centre.positions[knob]);
            let length =
                |at: usize| if knobs[at].is_ordered() { step.positions[at].abs_diff(centre.positions[at]) } else { 1 };
            (changed().map(length).sum::<usize>(), changed().all(|at| previous.positions[at] == centre.positions[at]))
        });
        (self.steps, self.centre) = (steps.into(), Some(centre));
    }
}

impl Strategy for Droplet {
    fn ask(&mut self, space: &dyn Space, count: usize) -> Vec<Config> {
        let centre = self.next_centre();
        if let Some(centre) = centre.clone().filter(|new| self.centre.as_ref().is_none_or(|old| old.id != new.id)) {
            self.move_to(space, centre);
        }
        let next = |_| {
            let point = match centre {
                Some(_) => std::iter::from_fn(|| self.steps.pop_front()).find(|step| !self.history.has(step)),
                None => self.opening.next(space, &self.history),
            };
            Some(self.history.hand_out(point?))
        };
        (0..count).map_while(next).collect()
    }

    fn tell(&mut self, space: &dyn Space, config: &Config, cost: Option<f64>) {
        self.history.tell(space, config, cost);
    }

    fn recall(&mut self, space: &dyn Space, results: &[(Config, Option<f64>)]) {
        self.opening.recall(space, results);
    }

    fn tell_error(&mut self, config: &Config, error: f64) {
        self.errors.insert(id_of(config), error);
    }

    fn start_from(&mut self, _: &dyn Space, config: &Config) {
        self.start = Some(id_of(config));
    }
}
