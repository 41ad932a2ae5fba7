//! The untried points that are worth a look, renewed by evolution under the surrogate's eye.

use std::collections::BTreeSet;
use std::rc::Rc;

use fastrand::Rng;

use super::advice::Advice;
use super::surrogate::{Candidate, Surrogate};
use crate::Space;
use crate::strategy::history::History;
use crate::strategy::point::{Breeder, Id, Point};

/// Candidates that stay, beside the neighbours of the best.
const KEPT: usize = 256;
const MOST_NEIGHBOURS: usize = 200;
const FIRST_DRAWS: usize = 100;
/// Bred for a batch of one. The picks of a larger batch share what they know, so each gets fewer.
const CHILDREN: usize = 32;
const CHILDREN_PER_DRAW: usize = 5;
/// The best trials and the best candidates that breed.
const PARENTS: usize = 8;
const CROSSING_CHANCE: f64 = 0.3;

/// What a pool works from.
#[derive(Clone, Copy)]
pub struct Sources<'a> {
    pub space: &'a dyn Space,
    pub advice: &'a Advice,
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
}

impl Pool {
    /// It starts from `known` and from random draws.
    pub fn new(sources: Sources<'_>, known: Vec<Rc<Point>>, seed: u64) -> Self {
        let surrogate = Surrogate::new(sources.advice.first_similarity(sources.space));
        let (breeder, candidates, members, elite, neighbours) = Default::default();
        let mut pool = Self { rng: Rng::with_seed(!seed), surrogate, breeder, candidates, members, elite, neighbours };
        pool.learn(sources);
        known.into_iter().for_each(|point| pool.offer(sources, point));
        pool.draw(sources, FIRST_DRAWS);
        pool
    }

    pub fn learn(&mut self, sources: Sources<'_>) {
        let Sources { space, advice, history } = sources;
        self.surrogate.learn(space, advice, history, &mut self.candidates, &mut self.rng);
        let earlier = std::mem::replace(&mut self.elite, history.best(PARENTS));
        if let Some(best) = self.elite.first().filter(|best| earlier.first().is_none_or(|it| it.id != best.id)) {
            let mut neighbours = self.breeder.neighbours(space, best);
            self.rng.shuffle(&mut neighbours);
            neighbours.truncate(MOST_NEIGHBOURS);
            self.neighbours = neighbours.iter().map(|point| point.id).collect();
            neighbours.into_iter().for_each(|point| self.offer(sources, point));
        }
    }

    fn offer(&mut self, Sources { space, advice, history }: Sources<'_>, point: Rc<Point>) {
        if !history.has(&point) && self.members.insert(point.id) {
            self.candidates.push(self.surrogate.candidate(space, advice, point));
        }
    }

    fn draw(&mut self, sources: Sources<'_>, count: usize) {
        for _ in 0..count {
            if let Some(config) = sources.space.draw(&mut |count| self.rng.usize(..count)) {
                self.offer(sources, Point::new(sources.space.knobs(), config));
            }
        }
    }

    fn evolve(&mut self, sources: Sources<'_>, children: usize) {
        self.draw(sources, children.div_ceil(CHILDREN_PER_DRAW));
        self.candidates.sort_by(|a, b| b.merit.total_cmp(&a.merit));
        let poor = KEPT.min(self.candidates.len())..;
        for dropped in self.candidates.extract_if(poor, |it| !self.neighbours.contains(&it.point.id)) {
            self.members.remove(&dropped.point.id);
        }
        let promising = self.candidates.iter().take(PARENTS).map(|candidate| &candidate.point);
        let parents: Vec<_> = self.elite.iter().chain(promising).cloned().collect();
        for _ in 0..children {
            let (Some(mother), Some(father)) = (self.rng.choice(&parents), self.rng.choice(&parents)) else { return };
            let (father, least) = if self.rng.f64() < CROSSING_CHANCE { (father, 0) } else { (mother, 1) };
            let mutations = least + self.rng.usize(..2);
            if let Some(child) = self.breeder.child(sources.space, [mother, father], mutations, &mut self.rng) {
                self.offer(sources, child);
            }
        }
    }

    /// Takes out the candidate of most merit, which must become the history's next entry.
    ///
    /// With `stays_close` it is a neighbour of the best, if any is left.
    pub fn pick(&mut self, sources: Sources<'_>, batch: usize, stays_close: bool) -> Option<Rc<Point>> {
        self.evolve(sources, (CHILDREN as f64 / (batch as f64).sqrt()).ceil() as usize);
        loop {
            let rank = |it: &Candidate| (stays_close && self.neighbours.contains(&it.point.id), it.merit.to_bits());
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
