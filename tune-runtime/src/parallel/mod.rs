//! Splits a stage's independent axes among threads.

mod helpers;

use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

#[cfg(feature = "rayon")]
use rayon_core::current_num_threads as threads;

use self::helpers::with_helpers;
#[cfg(not(feature = "rayon"))]
use crate::trial::pool::threads;

/// Carries a kernel's pointers to other threads.
#[derive(Clone, Copy)]
pub struct Shared<T>(T);

// SAFETY: `Shared::new` demands it.
unsafe impl<T> Sync for Shared<T> {}

impl<T: Copy> Shared<T> {
    /// # Safety
    /// No element that one task writes through `pointers` may be read or written by another.
    #[inline(always)]
    pub unsafe fn new(pointers: T) -> Self {
        Self(pointers)
    }

    #[inline(always)]
    pub fn get(&self) -> T {
        self.0
    }
}

/// Calls `task` with disjoint boxes, as `(start, end)` for each axis, that together cover `axes`.
///
/// Each axis is `(extent, granule)`, and is cut only when those before it give too few boxes.
/// `worth` is the number of threads that the work pays for if they are awake, and `per_thread` the boxes wanted for each.
#[inline(always)]
pub fn split<const N: usize>(
    axes: [(isize, isize); N],
    worth: usize,
    per_thread: usize,
    task: &(dyn Fn([(isize, isize); N]) + Sync),
) {
    // Asking for the pool's size would start it.
    let threads = if worth < 2 { 1 } else { threads().min(worth) };
    if threads == 1 { task(axes.map(|(extent, _)| (0, extent))) } else { share(axes, threads, worth, per_thread, task) }
}

fn share<const N: usize>(
    axes: [(isize, isize); N],
    threads: usize,
    worth: usize,
    per_thread: usize,
    task: &(dyn Fn([(isize, isize); N]) + Sync),
) {
    let mut wanted = threads * per_thread;
    let cuts = axes.map(|(extent, granule)| {
        let granules = (extent as usize).div_ceil(granule as usize);
        let parts = granules.min(wanted);
        wanted = wanted.div_ceil(parts);
        (granules, parts)
    });
    let boxes: usize = cuts.iter().map(|(_, parts)| parts).product();
    let next = AtomicUsize::new(0);
    let take_boxes = || {
        while let mut index = next.fetch_add(1, Relaxed)
            && index < boxes
        {
            task(core::array::from_fn(|axis| {
                let ((extent, granule), (granules, parts)) = (axes[axis], cuts[axis]);
                let edge = |part: usize| (granules / parts * part + part.min(granules % parts)) as isize * granule;
                let part = index % parts;
                index /= parts;
                (edge(part), edge(part + 1).min(extent))
            }));
        }
    };
    with_helpers(threads.min(boxes) - 1, worth, &take_boxes, &|| task(axes.map(|(extent, _)| (0, extent))));
}
