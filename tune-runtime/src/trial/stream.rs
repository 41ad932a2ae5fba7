//! Has calls find their operands in memory, as a program does that goes through more of them than the caches hold.
//!
//! Flushing one copy before each call is not the same: the flush itself loads the TLB with all of its pages, and the
//! call starts on an idle memory bus. So calls go round a ring of copies, each of which is flushed after its use.

use core::ops::Range;
use std::vec::Vec;

use super::Argument;
use super::buffer::{Buffer, Placement};

/// The bytes of all copies together. A TLB covers far fewer, and flushing makes the size of the caches irrelevant.
const RING_BYTES: usize = 48 << 20;
const LINE: usize = 64;
const PAGE: usize = 4096;

/// The copies of one argument.
struct Copies {
    position: usize,
    buffer: Buffer,
    stride: usize,
}

pub(super) struct Ring {
    all: Vec<Copies>,
    count: usize,
    /// The copy that was used longest ago.
    next: usize,
}

impl Ring {
    /// Each of `slices` is an argument's position and its bytes. A copy lies in its page or its line as they do.
    pub fn new(slices: &[(usize, &[u8])]) -> Self {
        let unit = |bytes: &[u8]| if bytes.len() < PAGE { LINE } else { PAGE };
        let stride = |bytes: &[u8]| (bytes.len() + LINE).next_multiple_of(unit(bytes));
        let count = RING_BYTES.div_ceil(slices.iter().map(|(_, bytes)| stride(bytes)).sum::<usize>().max(LINE));
        let copies = |&(position, bytes): &(usize, &[u8])| {
            let stride = stride(bytes);
            let buffer = Buffer::new(count * stride, 1, Placement::At(bytes.as_ptr().addr() % unit(bytes)));
            for copy in 0..count {
                // SAFETY: the buffer has room for `count` strides.
                unsafe { buffer.start().add(copy * stride).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
            }
            Copies { position, buffer, stride }
        };
        let ring = Self { all: slices.iter().map(copies).collect(), count, next: 0 };
        ring.flush(0..count);
        ring
    }

    /// The copies for the next calls, which are `most` or fewer.
    pub fn take(&mut self, most: usize) -> Range<usize> {
        let taken = self.next..self.count.min(self.next + most);
        self.next = taken.end % self.count;
        taken
    }

    #[inline]
    pub fn point_at(&self, copy: usize, arguments: &mut [Argument]) {
        for Copies { position, buffer, stride } in &self.all {
            arguments[*position].start = buffer.start().wrapping_add(copy * stride);
        }
    }

    pub fn flush(&self, copies: Range<usize>) {
        flush(self.all.iter().map(|Copies { buffer, stride, .. }| {
            // SAFETY: these copies lie in the buffer, which is filled.
            unsafe { core::slice::from_raw_parts(buffer.start().add(copies.start * stride), copies.len() * stride) }
        }));
    }
}

/// Removes `slices` from all caches.
#[cfg(any(target_arch = "x86_64", all(target_arch = "aarch64", target_os = "linux")))]
pub(super) fn flush<'a>(slices: impl Iterator<Item = &'a [u8]>) {
    for byte in slices.flat_map(|bytes| bytes.iter().step_by(LINE).chain(bytes.last())) {
        // SAFETY: the address is valid, and programs may use the instruction on every such system.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            core::arch::x86_64::_mm_clflush(byte);
            #[cfg(target_arch = "aarch64")]
            core::arch::asm!("dc civac, {}", in(reg) byte, options(nostack, preserves_flags));
        }
    }
    // SAFETY: it only waits for those.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        core::arch::x86_64::_mm_mfence();
        #[cfg(target_arch = "aarch64")]
        core::arch::asm!("dsb sy", options(nostack, preserves_flags));
    }
}

/// Pushes `slices` out by writing more than a cache holds.
#[cfg(not(any(target_arch = "x86_64", all(target_arch = "aarch64", target_os = "linux"))))]
pub(super) fn flush<'a>(mut slices: impl Iterator<Item = &'a [u8]>) {
    if slices.next().is_some() {
        core::hint::black_box(std::vec![1u8; 128 << 20]);
    }
}
