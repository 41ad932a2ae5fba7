//! How many turns lie between a store and the accesses that meet it, and what that allows.
//!
//! A vector of turns makes all its loads before any store, so only a load of what an earlier turn stored is in the way.

use super::turn::{Carried, Turn};
use crate::expr::{Access, Expr, Op};
use crate::ir::{Condition, Function, Storage};
use crate::normalise::overlap::primed;
use crate::poly::Poly;

/// A value that is loaded up to this many turns after its store stays in registers.
const MAX_FORWARDED: i64 = 7;
/// The bytes of the widest vector.
const MAX_VECTOR_BYTES: i64 = 64;

/// When another access meets a store, as seen from the store's turn.
enum Meeting {
    /// Never in a later turn.
    NotLater,
    /// So many turns later, which is at least one.
    After(i64),
    /// So many turns later or earlier, by the sizes.
    At(Poly),
    Unknown,
}

impl Turn {
    fn meeting(&mut self, store: &Poly, other: &Poly, function: &Function) -> Meeting {
        let (id, gap) = (self.axis.id, store - other);
        let stride = store.stride(id);
        let is_parallel = !store.bends_with(id) && !gap.moves_with(id) && stride.is_fixed();
        let (turns, rest) = gap.divide(&stride);
        match (is_parallel, turns.constant(), rest.constant(), stride.constant()) {
            (true, Some(_), Some(1.. | ..0), Some(_)) => return Meeting::NotLater,
            (true, Some(turns), Some(0), _) => {
                let shape = vec![(stride.clone(), (turns.abs() + 2).into())];
                self.assumed.extend(stride.constant().is_none().then_some(Condition::Distinct(shape)));
                return if turns > 0 { Meeting::After(turns) } else { Meeting::NotLater };
            }
            _ => {}
        }
        let overlap = self.overlap(store, other, function);
        if !overlap.is_possible(&[&(&primed(&self.axis) - &Poly::axis(id)) + -1]) {
            self.assumed.extend(overlap.assumed);
            return Meeting::NotLater;
        }
        if is_parallel && rest.is_zero() && turns.is_fixed() && stride.constant().is_some() {
            return Meeting::At(turns);
        }
        Meeting::Unknown
    }

    /// The meetings of `load` with each store to its array.
    fn meetings(&mut self, load: &Access, function: &Function) -> Vec<(usize, Meeting)> {
        let stores = self.stores.clone().into_iter().enumerate().filter(|(_, store)| store.0.array == load.array);
        stores.map(|(at, (to, _))| (at, self.meeting(&to.index, &load.index, function))).collect()
    }

    /// Carries each value that a near turn loads again. False if there is none.
    pub fn forward_stores(&mut self, function: &mut Function) -> bool {
        let (mut chains, mut forwarded) = (vec![Vec::<Expr>::new(); self.stores.len()], Vec::new());
        for load in function.exprs.loads(self.roots()) {
            // What is assumed to no purpose would only make the entry check stricter.
            let assumed = self.assumed.len();
            let distances = self.meetings(&load, function).into_iter().map(|(at, meeting)| match meeting {
                Meeting::NotLater => Some((i64::MAX, at)),
                Meeting::After(turns) => Some((turns, at)),
                Meeting::At(_) | Meeting::Unknown => None,
            });
            let nearest = distances.collect::<Option<Vec<_>>>().and_then(|all| all.into_iter().min());
            let Some((turns @ ..=MAX_FORWARDED, store)) = nearest.filter(|it| self.is_last_word(it.1, function)) else {
                self.assumed.truncate(assumed);
                continue;
            };
            let ((to, value), chain) = (self.stores[store].clone(), &mut chains[store]);
            let array = &mut function.arrays[to.array];
            // A short loop may start the chain from elements that the body never reads.
            array.is_zeroed |= turns > 1 && array.storage == Storage::Local;
            let (ty, exprs) = (array.element, &mut function.exprs);
            for before in chain.len() as i64 + 1..=turns {
                let earlier = Access { array: to.array, index: to.index.at(self.axis.id, &(-before).into()) };
                let (init, update) = (exprs.make(Op::Load(earlier), &[], ty), chain.last().copied().unwrap_or(value));
                chain.push(exprs.make(Op::Accumulator(self.carried.len()), &[], ty));
                self.carried.push(Carried { home: None, init, update });
            }
            forwarded.push((load, chain[turns as usize - 1]));
        }
        let known = |load: &Access| forwarded.iter().find(|known| known.0 == *load).map(|known| known.1);
        self.map(|root| function.exprs.rewrite(root, |exprs, leaf| known(exprs.load(leaf)?)));
        !forwarded.is_empty()
    }

    /// Whether no later store of the same turn can overwrite this one.
    fn is_last_word(&mut self, store: usize, function: &Function) -> bool {
        let [(own, _), later @ ..] = &self.stores.clone()[store..] else { return false };
        let mut rivals = later.iter().filter(|other| other.0.array == own.array);
        rivals.all(|other| self.keep_apart(&own.index, &other.0.index, true, function).is_some())
    }

    /// The most turns that may load before any of them stores. `None` if that is not known to be two.
    pub fn max_lanes(&mut self, function: &Function) -> Option<i64> {
        let mut most = i64::MAX;
        for load in function.exprs.loads(self.roots()) {
            for (_, meeting) in self.meetings(&load, function) {
                match meeting {
                    Meeting::NotLater => {}
                    Meeting::After(turns) => most = most.min(turns),
                    Meeting::At(turns) => {
                        let lanes = MAX_VECTOR_BYTES / function.arrays[load.array].element.bytes();
                        self.assumed.push(Condition::Provided(vec![&turns + -1], &turns + -lanes));
                        most = most.min(lanes);
                    }
                    Meeting::Unknown => return None,
                }
            }
        }
        (most > 1).then_some(most)
    }

    /// Its stores in an order in which each can be made for a whole vector of turns. Each goes from lane to lane.
    pub fn ordered_stores(&mut self, function: &Function) -> Option<Vec<(Access, Expr)>> {
        let (stores, mut precedes) = (self.stores.clone(), Vec::new());
        for (first, (a, _)) in stores.iter().enumerate() {
            for (second, (b, _)) in stores.iter().enumerate().filter(|(at, b)| *at != first && b.0.array == a.array) {
                let is_overwritten = !matches!(self.meeting(&a.index, &b.index, function), Meeting::NotLater)
                    || (first < second && self.keep_apart(&a.index, &b.index, true, function).is_none());
                precedes.extend(is_overwritten.then_some((first, second)));
            }
        }
        let (mut rest, mut ordered) = (Vec::from_iter(0..stores.len()), Vec::new());
        while !rest.is_empty() {
            let next = rest.iter().position(|&own| rest.iter().all(|&other| !precedes.contains(&(other, own))))?;
            ordered.push(stores[rest.remove(next)].clone());
        }
        Some(ordered)
    }
}
