//! Counts the valid points without visiting them.
//!
//! Knobs are fixed one at a time and the constraints simplified. One that must hold is dropped, those that share no knob
//! are counted apart and multiplied, and a set that was met before is looked up.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

use tune_syntax::knobs::constraint::evaluate::Bounds::{self, Between, Unknown};
use tune_syntax::knobs::constraint::evaluate::{apply, to_float, to_whole};
use tune_syntax::knobs::constraint::term::{Number, Op, Region, Term};
use tune_syntax::knobs::constraint::{Constraints, Scope};

/// Counting is given up after this many simplifications, which take a fraction of a second.
const MAX_STEPS: usize = 3_000_000;

/// A term's number. Equal terms have one.
type NodeId = u32;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum NodeKind {
    Whole(i128),
    Float(u64),
    Undefined,
    /// It depends on arguments that are not known.
    Open(NodeId),
    Leaf(usize),
    ToFloat(NodeId),
    ToWhole(NodeId),
    Binary(Op, NodeId, NodeId),
}

#[derive(Clone, Copy)]
struct Node {
    kind: NodeKind,
    /// Over all values of the knobs that it still reads.
    bounds: Bounds,
    knobs: u64,
}

/// The default hasher would take most of the time, and these keys are not an attacker's.
#[derive(Default)]
struct QuickHasher(u64);

impl Hasher for QuickHasher {
    fn finish(&self) -> u64 {
        self.0.rotate_left(26)
    }

    fn write(&mut self, bytes: &[u8]) {
        for chunk in bytes.chunks(8) {
            let mut word = [0; 8];
            word[..chunk.len()].copy_from_slice(chunk);
            self.0 = (self.0.rotate_left(5) ^ u64::from_le_bytes(word)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        }
    }
}

type Map<K, V> = HashMap<K, V, BuildHasherDefault<QuickHasher>>;

struct Counter<'a> {
    scope: Scope<'a>,
    /// A region of which a leaf reads only its own knob's entry.
    point: Region,
    leaves: Vec<&'a Term>,
    nodes: Vec<Node>,
    ids: Map<NodeKind, NodeId>,
    counts: Map<Vec<NodeId>, f64>,
    steps: usize,
}

fn bits(mut knobs: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let knob = (knobs != 0).then_some(knobs.trailing_zeros() as usize)?;
        knobs &= knobs - 1;
        Some(knob)
    })
}

/// The points that [`Constraints::may_hold`] accepts, or `None` if counting them takes too long. It is exact up to 2⁵³.
pub fn count(constraints: &Constraints, measures: Option<&[Number]>) -> Option<f64> {
    let (everything, (leaves, nodes, ids, counts)) = (&constraints.everything, Default::default());
    let (scope, point) = (Scope { region: everything, measures }, everything.clone());
    let mut counter = Counter { scope, point, leaves, nodes, ids, counts, steps: 0 };
    let tests = constraints.terms().map(|term| counter.add(term)).collect();
    counter.count(tests, (0..everything.len()).fold(0, |all, knob| all | 1 << knob))
}

impl<'a> Counter<'a> {
    fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id as usize]
    }

    fn values(&self, knob: usize) -> usize {
        self.scope.region[knob].1 + 1
    }

    /// A term whose value is known is replaced by that value.
    fn intern(&mut self, kind: NodeKind, bounds: Bounds, knobs: u64) -> NodeId {
        let (kind, knobs) = match bounds {
            Between(low, high) if low == high => (NodeKind::Whole(low), 0),
            Bounds::Float(number) => (NodeKind::Float(number.to_bits()), 0),
            Bounds::Undefined => (NodeKind::Undefined, 0),
            Between(..) | Unknown => (kind, knobs),
        };
        *self.ids.entry(kind).or_insert_with(|| {
            self.nodes.push(Node { kind, bounds, knobs });
            self.nodes.len() as NodeId - 1
        })
    }

    fn join(&mut self, kind: NodeKind) -> NodeId {
        let (bounds, knobs) = match kind {
            NodeKind::ToFloat(inner) => (to_float(self.node(inner).bounds), self.node(inner).knobs),
            NodeKind::ToWhole(inner) => (to_whole(self.node(inner).bounds), self.node(inner).knobs),
            NodeKind::Binary(op, left, right) => {
                let (left, right) = (self.node(left), self.node(right));
                (apply(op, left.bounds, right.bounds), left.knobs | right.knobs)
            }
            _ => unreachable!("only terms with parts are joined"),
        };
        self.intern(kind, bounds, knobs)
    }

    fn add(&mut self, term: &'a Term) -> NodeId {
        let kind = match term {
            Term::ToFloat(inner) => NodeKind::ToFloat(self.add(inner)),
            Term::ToWhole(inner) => NodeKind::ToWhole(self.add(inner)),
            Term::Binary(op, sides) => NodeKind::Binary(*op, self.add(&sides[0]), self.add(&sides[1])),
            leaf => {
                let kind = if leaf.knobs() == 0 {
                    NodeKind::Open(self.nodes.len() as NodeId)
                } else {
                    NodeKind::Leaf(self.leaves.len())
                };
                self.leaves.push(leaf);
                return self.intern(kind, self.scope.bounds(leaf), leaf.knobs());
            }
        };
        self.join(kind)
    }

    /// The term with `knob` at the position that [`Self::point`] holds.
    fn fix(&mut self, id: NodeId, knob: usize) -> NodeId {
        if self.node(id).knobs >> knob & 1 == 0 {
            return id;
        }
        self.steps += 1;
        let kind = match self.node(id).kind {
            NodeKind::ToFloat(inner) => NodeKind::ToFloat(self.fix(inner, knob)),
            NodeKind::ToWhole(inner) => NodeKind::ToWhole(self.fix(inner, knob)),
            NodeKind::Binary(op, left, right) => NodeKind::Binary(op, self.fix(left, knob), self.fix(right, knob)),
            NodeKind::Leaf(leaf) => {
                let value = Scope { region: &self.point, measures: None }.bounds(self.leaves[leaf]);
                return self.intern(NodeKind::Undefined, value, 0);
            }
            _ => unreachable!("the others read no knob"),
        };
        self.join(kind)
    }

    /// The settings of the `free` knobs that pass all `tests`.
    fn count(&mut self, mut tests: Vec<NodeId>, mut free: u64) -> Option<f64> {
        if tests.iter().any(|&test| self.node(test).bounds == Between(0, 0)) {
            return Some(0.0);
        }
        tests.retain(|&test| self.node(test).knobs != 0);
        tests.sort_unstable();
        let mut product = 1.0;
        while product > 0.0
            && let Some(&first) = tests.first()
        {
            let (mut knobs, mut before) = (self.node(first).knobs, 0);
            while knobs != before {
                before = knobs;
                knobs = tests
                    .iter()
                    .map(|&test| self.node(test).knobs)
                    .filter(|own| own & before != 0)
                    .fold(0, |a, b| a | b);
            }
            let linked = tests.extract_if(.., |test| self.node(*test).knobs & knobs != 0).collect();
            product *= self.count_linked(linked, knobs)?;
            free &= !knobs;
        }
        Some(bits(free).fold(product, |product, knob| product * self.values(knob) as f64))
    }

    /// Fixes first the knob that the most tests read, since that cuts the most links.
    fn count_linked(&mut self, tests: Vec<NodeId>, knobs: u64) -> Option<f64> {
        if let Some(&count) = self.counts.get(&tests) {
            return Some(count);
        }
        let readers = |knob: usize| tests.iter().filter(|&&test| self.node(test).knobs >> knob & 1 == 1).count();
        let knob = bits(knobs).min_by_key(|&knob| std::cmp::Reverse(readers(knob)))?;
        let mut count = 0.0;
        for position in 0..self.values(knob) {
            if self.steps > MAX_STEPS {
                return None;
            }
            self.point[knob] = (position, position);
            let mut fixed = Vec::with_capacity(tests.len());
            let may_hold = tests.iter().all(|&test| {
                fixed.push(self.fix(test, knob));
                self.node(fixed[fixed.len() - 1]).bounds != Between(0, 0)
            });
            if may_hold {
                count += self.count(fixed, knobs & !(1 << knob))?;
            }
        }
        self.counts.insert(tests, count);
        Some(count)
    }
}
