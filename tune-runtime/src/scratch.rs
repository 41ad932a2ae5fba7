//! Memory for packed operands and temporaries, kept by each thread between calls.

use core::cell::RefCell;
use std::vec::Vec;

std::thread_local! {
    /// Loans end in the reverse order, so each place in a kernel gets the same buffer in every call.
    static KEPT: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
}

const LINE: usize = 64;
/// A larger buffer is freed after the call.
const MAX_KEPT: usize = 64 << 20;
/// Large buffers all start at the same place in a page, where loads from one would stall behind stores to another.
const STAGGER: usize = 13 * LINE;

/// A loan of one of this thread's buffers.
pub struct Scratch {
    buffer: Vec<u8>,
    offset: usize,
}

impl Scratch {
    /// Borrows at least `bytes` of initialised memory.
    pub fn take(bytes: usize) -> Self {
        let kept =
            KEPT.try_with(|kept| kept.try_borrow_mut().ok().and_then(|mut kept| Some((kept.pop()?, kept.len()))));
        let (buffer, depth) = kept.ok().flatten().unwrap_or_default();
        let needed = bytes + LINE + 3 * STAGGER;
        // A need that grows a little in each call, as with a cache of keys, must not allocate in each.
        let grown = needed.max(MAX_KEPT.min(buffer.len() + buffer.len() / 2));
        Self { buffer: if buffer.len() >= needed { buffer } else { std::vec![0; grown] }, offset: depth % 4 * STAGGER }
    }

    /// The first cache line of the memory.
    #[inline(always)]
    pub fn start(&mut self) -> *mut u8 {
        let start = self.buffer.as_mut_ptr().wrapping_add(self.offset);
        start.wrapping_add(start.addr().wrapping_neg() % LINE)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let buffer = if self.buffer.len() <= MAX_KEPT { core::mem::take(&mut self.buffer) } else { Vec::new() };
        // While the thread exits there is nowhere to keep it, and it is freed.
        let _ = KEPT.try_with(|kept| kept.borrow_mut().push(buffer));
    }
}

/// A vector that a kernel returns.
///
/// # Safety
/// `T` is a number or an array of them.
#[inline]
pub unsafe fn zeroed<T: Clone>(count: isize) -> Vec<T> {
    // SAFETY: any number may be zero.
    std::vec![unsafe { core::mem::zeroed() }; count as usize]
}
