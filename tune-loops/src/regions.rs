//! Regions: runs of statements that are scheduled on their own, where a whole body cannot be.

use std::collections::BTreeMap;

use tune_syntax::loops::Probe;

use crate::ir::Position;

/// A region as the lifter finds it offered.
#[derive(Clone)]
pub struct FoundRegion {
    pub number: usize,
    /// The number of the region around this one, or else its own.
    pub parent: usize,
    pub position: Position,
    /// Whether it stands in the body itself, and not in a closure that another thread may run.
    pub is_direct: bool,
    /// Whether its instance compares floats or rounds them to integers anywhere.
    pub has_float_tests: bool,
    pub probe: Probe,
}

/// What a [`LoopKernel`](crate::LoopKernel) is of its instance, if it is not all of it.
#[derive(Clone, Debug)]
pub struct Region {
    pub number: usize,
    pub position: Position,
    /// Whether the instance's records are this region's. The model schedules the others.
    pub is_measured: bool,
    /// Whether the statements around it may decide an integer by its floats.
    pub may_decide: bool,
    /// For each case, the lengths that the instance's regions need of the slices that they name.
    pub lengths: BTreeMap<usize, BTreeMap<String, i64>>,
}

impl Region {
    /// The length for the slice `name`, which case `number` leaves out. One that no region names gets the greatest.
    pub(crate) fn length(&self, number: usize, name: &str) -> usize {
        let length = self.lengths.get(&number).and_then(|lengths| lengths.get(name).or(lengths.values().max()));
        length.map_or(0, |&length| length as usize)
    }
}
