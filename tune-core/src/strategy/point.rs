//! Configurations as positions in their knobs' lists, which are cheap to compare and to change.

use std::collections::BTreeMap;
use std::rc::Rc;

use fastrand::Rng;

use crate::{Config, Knob, Space, Value};

/// Changes that are remembered, so that the space is not asked about them again.
const MAX_REMEMBERED: usize = 8192;
/// A knob with more values than this is crossed in strides.
const MAX_ALTERNATIVES: usize = 32;

/// A canonical configuration.
pub(super) struct Point {
    pub id: Id,
    pub config: Config,
    /// For each knob, the position of its value or of the nearest one.
    pub positions: Vec<usize>,
}

/// A hash that stands for a configuration.
pub(super) type Id = u64;

fn mix(hash: u64, word: u64) -> u64 {
    let mixed = (hash ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (mixed ^ mixed >> 29).wrapping_add(0x632b_e59b_d9b4_e019)
}

fn mix_text(mut hash: u64, text: &str) -> u64 {
    let mut bytes = text.as_bytes();
    while let [byte, rest @ ..] = bytes {
        (hash, bytes) = (mix(hash, *byte as u64), rest);
    }
    mix(hash, u64::MAX)
}

pub(super) fn id_of(config: &Config) -> Id {
    config.iter().fold(0, |hash, (name, value)| match value {
        Value::Flag(flag) => mix(mix(mix_text(hash, name), 0), *flag as u64),
        Value::Number(number) => mix(mix(mix_text(hash, name), 1), *number as u64),
        Value::Word(word) => mix_text(mix(mix_text(hash, name), 2), word),
    })
}

impl Point {
    pub fn new(knobs: &[Knob], config: Config) -> Rc<Self> {
        let position = |knob: &Knob| config.get(&knob.name).and_then(|value| knob.nearest(value)).unwrap_or(0);
        Rc::new(Self { id: id_of(&config), positions: knobs.iter().map(position).collect(), config })
    }
}

/// Makes new points of known ones.
#[derive(Default)]
pub(super) struct Breeder {
    /// By a hash of the positions that were asked for.
    known: BTreeMap<u64, Option<Rc<Point>>>,
}

impl Breeder {
    /// The canonical form of `parent` with its knobs at `positions`, if that is valid.
    fn moved(&mut self, space: &dyn Space, parent: &Point, positions: &[usize]) -> Option<Rc<Point>> {
        if self.known.len() == MAX_REMEMBERED {
            self.known.clear();
        }
        let make = || {
            let mut config = parent.config.clone();
            for ((knob, &from), &to) in space.knobs().iter().zip(&parent.positions).zip(positions) {
                if from != to {
                    config.insert(knob.name.clone(), knob.values[to].clone());
                }
            }
            Some(Point::new(space.knobs(), space.canonical(&config)?))
        };
        let hash = positions.iter().fold(0, |hash, &position| mix(hash, position as u64));
        self.known.entry(hash).or_insert_with(make).clone()
    }

    fn with(&mut self, space: &dyn Space, parent: &Point, knob: usize, position: usize) -> Option<Rc<Point>> {
        let mut positions = parent.positions.clone();
        positions[knob] = position;
        self.moved(space, parent, &positions).filter(|point| point.id != parent.id)
    }

    /// The points that differ from `centre` in one knob, and the space's own leaps.
    pub fn neighbours(&mut self, space: &dyn Space, centre: &Point) -> Vec<Rc<Point>> {
        let mut found: Vec<_> =
            space.leaps(&centre.config).into_iter().map(|it| Point::new(space.knobs(), it)).collect();
        for (number, knob) in space.knobs().iter().enumerate() {
            let positions = alternatives(knob, centre.positions[number]);
            found.extend(positions.into_iter().filter_map(|position| self.with(space, centre, number, position)));
        }
        found
    }

    /// Takes each knob from either parent, then changes `mutations` of them.
    pub fn child(
        &mut self,
        space: &dyn Space,
        [mother, father]: [&Point; 2],
        mutations: usize,
        rng: &mut Rng,
    ) -> Option<Rc<Point>> {
        let (knobs, genes) = (space.knobs(), mother.positions.iter().zip(&father.positions));
        let mut positions: Vec<_> =
            genes.map(|(&hers, &his)| if hers == his || rng.bool() { hers } else { his }).collect();
        let free: Vec<_> = (0..knobs.len()).filter(|&knob| knobs[knob].values.len() > 1).collect();
        for _ in 0..mutations {
            let knob = *rng.choice(&free)?;
            positions[knob] = mutated(&knobs[knob], positions[knob], rng);
        }
        self.moved(space, mother, &positions)
    }
}

/// Any other value, or for a number, as often one nearby.
fn mutated(knob: &Knob, from: usize, rng: &mut Rng) -> usize {
    let count = knob.values.len();
    if knob.is_ordered() && rng.bool() {
        let reach = rng.usize(..=(count / 8).max(1).ilog2() as usize);
        let stride = rng.usize(1..=1 << reach);
        let to = if rng.bool() { from + stride } else { from.wrapping_sub(stride) };
        if to < count {
            return to;
        }
    }
    (from + rng.usize(1..count)) % count
}

/// All other positions of a short list. In a long one: the ends, doubling strides, and powers of two.
fn alternatives(knob: &Knob, from: usize) -> Vec<usize> {
    let count = knob.values.len();
    let mut positions: Vec<_> = if count <= MAX_ALTERNATIVES || !knob.is_ordered() {
        (0..count).collect()
    } else {
        let powers = || (0..=count.ilog2()).map(|exponent| 1_usize << exponent);
        let strides = powers().flat_map(|stride| [from + stride, from.wrapping_sub(stride)]);
        let round = (0..i64::BITS - 1).filter_map(|exponent| knob.nearest(&Value::Number(1 << exponent)));
        strides.chain(round).chain([0, count - 1]).collect()
    };
    positions.sort_unstable();
    positions.dedup();
    positions.retain(|&position| position < count && position != from);
    positions
}
