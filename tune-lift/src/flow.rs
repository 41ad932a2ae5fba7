//! The control flow of a function: the order of its blocks, its loops, and the blocks that generated code never enters.

use std::collections::{BTreeMap, BTreeSet};

use tune_loops::ir::Obstacle;

use crate::llvm::{Function, Terminator};

/// Why a block is left to the body as written. The entry check makes sure that a call does not get there.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Excluded {
    /// Getting there is undefined behaviour, so nothing needs checking.
    Impossible,
    Panics,
    Unknown(Obstacle),
}

pub struct Flow {
    /// The position of each block in reverse postorder.
    pub rank: Vec<usize>,
    /// The blocks of each loop, by its header.
    loops: BTreeMap<usize, BTreeSet<usize>>,
    successors: Vec<Vec<usize>>,
    /// Headers of cycles that can be entered elsewhere too.
    pub irreducible: Vec<usize>,
}

fn postorder(successors: &[Vec<usize>]) -> Vec<usize> {
    let (mut order, mut seen, mut stack) = (Vec::new(), BTreeSet::from([0]), vec![(0, 0)]);
    while let Some((block, done)) = stack.pop() {
        let Some(&next) = successors[block].iter().rev().nth(done) else {
            order.push(block);
            continue;
        };
        stack.push((block, done + 1));
        if seen.insert(next) {
            stack.push((next, 0));
        }
    }
    order
}

impl Flow {
    pub fn new(function: &Function<'_>) -> Self {
        let successors: Vec<_> = function.blocks.iter().map(|block| block.terminator.successors()).collect();
        let (order, mut rank) = (postorder(&successors), vec![usize::MAX; successors.len()]);
        let mut predecessors = vec![Vec::new(); successors.len()];
        for (position, &block) in order.iter().rev().enumerate() {
            rank[block] = position;
            successors[block].iter().for_each(|&next| predecessors[next].push(block));
        }
        let (mut loops, mut irreducible) = (BTreeMap::new(), Vec::new());
        for &header in &order {
            let mut open: Vec<_> = predecessors[header].iter().filter(|&&latch| rank[latch] >= rank[header]).collect();
            if open.is_empty() {
                continue;
            }
            let mut blocks = BTreeSet::from([header]);
            while let Some(&block) = open.pop() {
                if blocks.insert(block) {
                    open.extend(&predecessors[block]);
                }
            }
            if blocks.contains(&0) {
                irreducible.push(header);
            } else {
                loops.insert(header, blocks);
            }
        }
        Self { rank, loops, successors, irreducible }
    }

    pub fn is_header(&self, block: usize) -> bool {
        self.loops.contains_key(&block)
    }

    pub fn is_inside(&self, block: usize, header: usize) -> bool {
        self.loops[&header].contains(&block)
    }

    /// The header of the innermost loop around `block`.
    pub fn innermost(&self, block: usize) -> Option<usize> {
        let around = self.loops.iter().filter(|(_, blocks)| blocks.contains(&block));
        around.map(|(header, _)| *header).max_by_key(|&header| self.rank[header])
    }

    /// The headers of the loops that stand in no other, in order.
    pub fn outermost(&self) -> Vec<usize> {
        let is_nested =
            |header: usize| self.loops.iter().any(|(&other, blocks)| other != header && blocks.contains(&header));
        let mut headers = Vec::from_iter(self.loops.keys().copied().filter(|&header| !is_nested(header)));
        headers.sort_by_key(|&header| self.rank[header]);
        headers
    }

    pub fn blocks_of(&self, header: usize) -> &BTreeSet<usize> {
        &self.loops[&header]
    }

    /// The blocks that can follow `start` without going round a loop or through one that is excluded.
    pub fn following(&self, start: usize, excluded: &[Option<Excluded>]) -> BTreeSet<usize> {
        let (mut found, mut open) = (BTreeSet::new(), vec![start]);
        while let Some(block) = open.pop() {
            if excluded[block].is_none() && found.insert(block) {
                open.extend(self.successors[block].iter().filter(|&&next| self.rank[next] > self.rank[block]));
            }
        }
        found
    }

    /// Excludes the `unknown` blocks, those that panic, and those that lead nowhere else.
    pub fn exclude(&self, function: &Function<'_>, unknown: &BTreeMap<usize, Obstacle>) -> Vec<Option<Excluded>> {
        let mut excluded = vec![None; function.blocks.len()];
        for (block, code) in excluded.iter_mut().zip(&function.blocks) {
            if matches!(code.terminator, Terminator::Unreachable) {
                *block = Some(if code.instructions.is_empty() { Excluded::Impossible } else { Excluded::Panics });
            }
        }
        // What stands before a panic may be anything.
        self.propagate(&mut excluded);
        for (&block, obstacle) in unknown {
            excluded[block].get_or_insert_with(|| Excluded::Unknown(obstacle.clone()));
        }
        self.propagate(&mut excluded);
        excluded
    }

    fn propagate(&self, excluded: &mut [Option<Excluded>]) {
        let cause = |blocks: &mut dyn Iterator<Item = usize>, excluded: &[Option<Excluded>]| {
            let causes = blocks.map(|block| excluded[block].clone()).collect::<Option<Vec<_>>>()?;
            Some(causes.into_iter().max()?.max(Excluded::Panics))
        };
        let mut order: Vec<_> = (0..excluded.len()).collect();
        order.sort_by_key(|&block| std::cmp::Reverse(self.rank[block]));
        for block in order {
            if excluded[block].is_some() {
                continue;
            }
            excluded[block] = cause(&mut self.successors[block].iter().copied(), excluded);
            // A loop that cannot end is of no use, and one that cannot go round would be taken for an empty one.
            if let Some(blocks) = self.loops.get(&block).filter(|_| excluded[block].is_none()) {
                let reached = self.following(block, excluded);
                let inside = || reached.intersection(blocks).flat_map(|&inner| &self.successors[inner]);
                let exits = || inside().copied().filter(|next| !blocks.contains(next));
                if exits().all(|next| excluded[next].is_some()) || !inside().any(|&next| next == block) {
                    let causes = inside().map(|&next| excluded[next].clone());
                    excluded[block] = causes.max().flatten().max(Some(Excluded::Panics));
                }
            }
        }
    }
}
