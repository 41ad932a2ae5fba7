//! Memory for packed operands, kept by each thread between calls.

use core::cell::Cell;
use std::vec::Vec;

std::thread_local! {
    static KEPT: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

const LINE: usize = 64;

/// A loan of this thread's buffer. A nested loan finds none and makes its own.
pub struct Scratch(Vec<u8>);

impl Scratch {
    /// Borrows at least `bytes` of initialised memory.
    pub fn take(bytes: usize) -> Self {
        let kept = KEPT.try_with(Cell::take).unwrap_or_default();
        Self(if kept.len() >= bytes + LINE { kept } else { std::vec![0; bytes + LINE] })
    }

    /// The first cache line of the memory.
    #[inline(always)]
    pub fn start(&mut self) -> *mut u8 {
        let start = self.0.as_mut_ptr();
        start.wrapping_add(start.addr().wrapping_neg() % LINE)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // While the thread exits there is nowhere to keep it, and it is freed.
        let _ = KEPT.try_with(|kept| kept.set(core::mem::take(&mut self.0)));
    }
}
