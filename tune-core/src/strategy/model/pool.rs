//! The untried points that are worth a look, renewed by evolution under the surrogate's eye.

use std::collections::BTreeSet;
use std::rc::Rc;

use fastrand::Rng;

use super::priors::Priors;
use super::surrogate::{Candidate, Surrogate};
use crate::Space;
use crate::strategy::history::History;
use crate::strategy::point::{Breeder, Id, Point};

/// Candidates that stay, beside the suggestions and the neighbours of the best.
const KEPT: usize = 256;
const MAX_NEIGHBOURS: usize = 200;
const FIRST_DRAWS: usize = 100;
/// Bred for a batch of one. The picks of a larger batch share what they know, so each gets fewer.
const CHILDREN: usize = 32;
const CHILDREN_PER_DRAW: usize = 5;
/// The best trials and the best candidates that breed.
const PARENTS: usize = 8;
const CROSSING_CHANCE: f64 = 0.3;

/// Which candidates a pick prefers, if any of them is left.
#[derive(Clone, Copy, PartialEq)]
pub enum Preference {
    Anywhere,
    /// The neighbours of the best, where a narrow optimum can hide from the model.
    Best,
    /// The children of a good trial that is unlike the best, which may be the foot of a higher hill.
    Rival,
    Suggested,
}

/// What a pool works from.
#[derive(Clone, Copy)]
pub struct Sources<'a> {
    pub space: &'a dyn Space,
    pub priors: &'a Priors,
    pub history: &'a History,
}

pub struct Pool {
    rng: Rng,
    surrogate: Surrogate,
    breeder: Breeder,
    candidates: Vec<Candidate>,
    members: BTreeSet<Id>,
    /// The best trials, and the neighbours of the first.
    elite: Vec<Rc<Point>>,
    neighbours: BTreeSet<Id>,
    /// What was suggested or recalled.
    known: BTreeSet<Id>,
}

impl Pool {
    /// It starts from `known` and from random draws.
    pub fn new(sources: Sources<'_>, known: Vec<Rc<Point>>, seed: u64) -> Self {
        let surrogate = Surrogate::new(sources.priors.first_similarity(sources.space));
        let (breeder, candidates, members, elite, neighbours) = Default::default();
        let mut pool = Self {
            rng: Rng::with_seed(!seed),
            surrogate,
            breeder,
            candidates,
            members,
            elite,
            neighbours,
            known: known.iter().map(|point| point.id).collect(),
        };
        pool.learn(sources);
        known.into_iter().for_each(|point| pool.offer(sources, point));
        pool.draw(sources, FIRST_DRAWS);
        pool
    }

    pub fn learn(&mut self, sources: Sources<'_>) {
        let Sources { space, priors, history } = sources;
        self.surrogate.learn(space, priors, history, &mut self.candidates, &mut self.rng);
        let earlier = std::mem::replace(&mut self.elite, history.best(PARENTS));
        if let Some(best) = self.elite.first().filter(|best| earlier.first().is_none_or(|it| it.id != best.id)) {
            let mut neighbours = self.breeder.neighbours(space, best);
            self.rng.shuffle(&mut neighbours);
            neighbours.truncate(MAX_NEIGHBOURS);
            self.neighbours = neighbours.iter().map(|point| point.id).collect();
            neighbours.into_iter().for_each(|point| self.offer(sources, point));
        }
    }

    fn offer(&mut self, Sources { space, priors, history }: Sources<'_>, point: Rc<Point>) {
        if !history.has(&point) && self.members.insert(point.id) {
            self.candidates.push(self.surrogate.candidate(space, priors, point));
        }
    }

    fn draw(&mut self, sources: Sources<'_>, count: usize) {
        for _ in 0..count {
            if let Some(config) = sources.space.draw(&mut |count| self.rng.usize(..count)) {
                self.offer(sources, Point::new(sources.space.knobs(), config));
            }
        }
    }

    /// Drops the poorest candidates, and returns the parents of the next ones.
    fn select(&mut self) -> Vec<Rc<Point>> {
        self.candidates.sort_by(|a, b| b.merit.total_cmp(&a.merit));
        let poor = KEPT.min(self.candidates.len())..;
        let may_go = |it: &mut Candidate| !self.neighbours.contains(&it.point.id) && !self.known.contains(&it.point.id);
        for dropped in self.candidates.extract_if(poor, may_go) {
            self.members.remove(&dropped.point.id);
        }
        let promising = self.candidates.iter().take(PARENTS).map(|candidate| &candidate.point);
        self.elite.iter().chain(promising).cloned().collect()
    }

    fn breed(&mut self, sources: Sources<'_>, parents: &[Rc<Point>], count: usize) -> BTreeSet<Id> {
        let breed = |_| {
            let (mother, father) = (self.rng.choice(parents)?, self.rng.choice(parents)?);
            let (father, least) = if self.rng.f64() < CROSSING_CHANCE { (father, 0) } else { (mother, 1) };
            let mutations = least + self.rng.usize(..2);
            let child = self.breeder.child(sources.space, [mother, father], mutations, &mut self.rng)?;
            self.offer(sources, child.clone());
            Some(child.id)
        };
        (0..count).filter_map(breed).collect()
    }

    /// Takes out the candidate of most merit, which must become the history's next entry.
    pub fn pick(&mut self, sources: Sources<'_>, batch: usize, preference: Preference) -> Option<Rc<Point>> {
        let (parents, count) = (self.select(), (CHILDREN as f64 / (batch as f64).sqrt()).ceil() as usize);
        self.draw(sources, count.div_ceil(CHILDREN_PER_DRAW));
        let runners_up =
            if preference == Preference::Rival { self.surrogate.runners_up(sources.history) } else { Vec::new() };
        let children = match self.rng.choice(runners_up) {
            // Most single changes of a conditional space change nothing, so it takes many to have a choice.
            Some(rival) => self.breed(sources, &[rival], CHILDREN),
            None => self.breed(sources, &parents, count),
        };
        let favoured = match preference {
            Preference::Anywhere => None,
            Preference::Best => Some(&self.neighbours),
            Preference::Rival => Some(&children),
            Preference::Suggested => Some(&self.known),
        };
        loop {
            let rank = |it: &Candidate| (favoured.is_some_and(|ids| ids.contains(&it.point.id)), it.merit.to_bits());
            let (best, _) = self.candidates.iter().map(rank).enumerate().max_by_key(|&(_, rank)| rank)?;
            let picked = self.candidates.swap_remove(best);
            self.members.remove(&picked.point.id);
            // The caller may have told of it unasked.
            if !sources.history.has(&picked.point) {
                let point = picked.point.clone();
                self.surrogate.expect(picked, &mut self.candidates);
                return Some(point);
            }
        }
    }
}
