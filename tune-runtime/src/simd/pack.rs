//! Copies a block of an operand into panels that a register tile reads in order.
//!
//! Element `(lane, step)` goes to `to[lane / width * panel_stride + step * pitch + lane % width]`.
//! The lanes that fill up the last panel get zeros or copies; no result is ever taken from them.

use crate::simd::{MAX_PACKED_LANES, Transpose};
use crate::tiles::{height, lesser};

/// Elements that a panel needs after its last step, because stores are whole vectors.
pub const SLACK: isize = 16;

/// Steps copied together, so that each line of the source and of a panel is visited once.
const STEPS_AT_ONCE: isize = 8;

/// One block to pack. All of its `lanes × steps` elements must be readable, and its panels writable.
#[derive(Clone, Copy)]
pub struct Block<T> {
    pub from: *const T,
    pub lanes: isize,
    pub lane_stride: isize,
    pub steps: isize,
    pub step_stride: isize,
    pub to: *mut T,
    pub width: isize,
    pub pitch: isize,
    pub panel_stride: isize,
    /// Whether panels follow [`height`], as row tiles do.
    pub shortened: bool,
}

/// Shares out among tiles the prefetching of the block that is packed next, so that packing waits less.
///
/// Each tile takes one line through the block along the steps, and prefetches on it once in each turn of its loop.
pub struct Lookahead<T> {
    next: *const T,
    lane: isize,
    last_lane: isize,
    phase: isize,
}

impl<T> Lookahead<T> {
    /// The next block starts at `next`, and is taken to be shaped like `block`.
    #[inline(always)]
    pub fn new(block: &Block<T>, next: *const T) -> Self {
        Self { next, lane: 0, last_lane: block.lanes - 1, phase: 0 }
    }

    /// Where the next tile starts, if a turn of its loop is `turn` steps.
    #[inline(always)]
    pub fn advance(&mut self, lane_stride: isize, step_stride: isize, turn: isize) -> *const T {
        let offset = self.lane.wrapping_mul(lane_stride).wrapping_add(self.phase.wrapping_mul(step_stride));
        // Contiguous lanes share cache lines, but then each step has its own.
        let (lanes, phases) = if lane_stride == 1 { (64 / size_of::<T>() as isize, turn) } else { (1, 1) };
        self.phase += 1;
        if self.phase == phases {
            (self.lane, self.phase) = (lesser(self.lane + lanes, self.last_lane), 0);
        }
        self.next.wrapping_offset(offset)
    }
}

/// # Safety
/// The CPU has `V`'s instructions, and `block` is as [`Block`] demands.
#[inline(always)]
pub(crate) unsafe fn pack<V: Transpose>(mut block: Block<V::Element>) {
    while block.lanes > 0 {
        let first = if block.shortened { height(block.lanes, block.width) } else { block.width };
        let part = Block { lanes: if first < block.width { first } else { block.lanes }, ..block };
        // SAFETY: `part` lies within `block`.
        unsafe {
            if part.lane_stride == 1 {
                copy::<V>(part);
            } else if part.step_stride == 1 && part.steps >= V::LANES {
                transpose::<V>(part);
            } else {
                gather::<V>(part);
            }
        }
        block.from = block.from.wrapping_offset(part.lanes.wrapping_mul(block.lane_stride));
        block.to = block.to.wrapping_offset(block.panel_stride);
        block.lanes -= part.lanes;
    }
}

/// Calls `visit(lane, count, to)` for each vector of each panel, with the number of real lanes in it.
///
/// Within a panel the last comes first: where it overruns into the next step, the others mend that.
#[inline(always)]
fn each_vector<V: Transpose>(block: &Block<V::Element>, mut visit: impl FnMut(isize, isize, *mut V::Element)) {
    let (mut first, mut panel) = (0, block.to);
    let last = ((block.width - 1) as usize / V::LANES as usize) as isize * V::LANES;
    while first < block.lanes {
        let real = lesser(block.width, block.lanes - first);
        let mut lane = last;
        while lane >= 0 {
            visit(first + lane, (real - lane).clamp(0, V::LANES), panel.wrapping_offset(lane));
            lane -= V::LANES;
        }
        first += block.width;
        panel = panel.wrapping_offset(block.panel_stride);
    }
}

#[inline(always)]
unsafe fn copy<V: Transpose>(block: Block<V::Element>) {
    let mut step = 0;
    while step < block.steps {
        let steps = lesser(STEPS_AT_ONCE, block.steps - step);
        each_vector::<V>(
            &block,
            #[inline(always)]
            |lane, count, to| {
                let from = |row: isize| block.from.wrapping_offset(lane + (step + row) * block.step_stride);
                let to = |row: isize| to.wrapping_offset((step + row) * block.pitch);
                // SAFETY: only real lanes are read, and an overrun lands in the panel or its slack.
                unsafe {
                    if count == V::LANES && steps == STEPS_AT_ONCE {
                        for row in 0..STEPS_AT_ONCE {
                            V::load(from(row)).store(to(row));
                        }
                    } else {
                        for row in 0..steps {
                            V::load_part(from(row), count).store(to(row));
                        }
                    }
                }
            },
        );
        step += STEPS_AT_ONCE;
    }
}

#[inline(always)]
unsafe fn transpose<V: Transpose>(block: Block<V::Element>) {
    each_vector::<V>(
        &block,
        #[inline(always)]
        |first, _, to| {
            let rows: [_; MAX_PACKED_LANES] = core::array::from_fn(|lane| {
                block.from.wrapping_offset(lesser(first + lane as isize, block.lanes - 1) * block.lane_stride)
            });
            let mut next = 0;
            while next < block.steps {
                // The last square moves back to fit, and writes some steps twice.
                let step = lesser(next, block.steps - V::LANES);
                // SAFETY: rows are clamped to real lanes, and the square ends within `steps`.
                unsafe {
                    let columns = V::load_transposed(&rows, step);
                    for column in 0..V::LANES {
                        columns[column as usize].store(to.wrapping_offset((step + column) * block.pitch));
                    }
                }
                next += V::LANES;
            }
        },
    );
}

#[inline(always)]
unsafe fn gather<V: Transpose>(block: Block<V::Element>) {
    each_vector::<V>(
        &block,
        #[inline(always)]
        |first, count, to| {
            let from = block.from.wrapping_offset(lesser(first, block.lanes - 1) * block.lane_stride);
            for step in 0..block.steps {
                let from = from.wrapping_offset(step * block.step_stride);
                // SAFETY: at least one and only real lanes are read.
                unsafe {
                    V::gather(from, block.lane_stride, count.max(1)).store(to.wrapping_offset(step * block.pitch))
                };
            }
        },
    );
}

/// Defines `pack_f32` and `pack_f64` for one instruction set, compiled once rather than in every kernel.
macro_rules! packers {
    ($(#[$features:meta])? $f32:ty, $f64:ty) => {
        $crate::simd::pack::packers!($(#[$features])? pack_f32: f32, $f32);
        $crate::simd::pack::packers!($(#[$features])? pack_f64: f64, $f64);
    };
    ($(#[$features:meta])? $name:ident: $element:ty, $vector:ty) => {
        /// # Safety
        /// The CPU has this module's instructions, and `block` is as its type demands.
        $(#[$features])?
        pub unsafe fn $name(block: &$crate::simd::pack::Block<$element>) {
            // SAFETY: passed on to the caller.
            unsafe { $crate::simd::pack::pack::<$vector>(*block) }
        }
    };
}
pub(crate) use packers;
