//! A slice's memory, placed so that a stray access shows.

use std::alloc::{Layout, alloc, dealloc, handle_alloc_error};

use super::interface::Kernel;

/// A multiple of every system's page size.
const GUARD: usize = 1 << 16;
/// Filler around the slice. As floats it is NaN, so reading it spoils a result.
const CANARY: u8 = 0xff;
const MARGIN: usize = 256;
/// From this size on, allocators map fresh pages, so that all such slices share their low address bits.
const OWN_PAGES: usize = 128 << 10;

/// Where the slice lies between the two pages that fault.
#[derive(Clone, Copy)]
pub(super) enum Placement {
    AtStart,
    AtEnd,
    /// `offset` bytes past a cache line. A large slice starts a page, and a small one lies this many `lines` in.
    LikeVec {
        lines: usize,
        offset: usize,
    },
    /// This many bytes into a page.
    At(usize),
}

impl Placement {
    /// That of a slice of a case: as in the program where that was seen, and else as allocators place a `Vec`.
    pub fn of(kernel: &Kernel, case: usize, position: usize) -> Self {
        Self::LikeVec { lines: 5 * position, offset: kernel.seen(case, position).map_or(16, |seen| seen.offset) }
    }
}

pub(super) struct Buffer {
    memory: *mut u8,
    layout: Layout,
    offset: usize,
    bytes: usize,
}

impl Buffer {
    pub fn new(bytes: usize, alignment: usize, placement: Placement) -> Self {
        let room = (bytes + 4096 + MARGIN).next_multiple_of(GUARD);
        let layout = Layout::from_size_align(room + 2 * GUARD, GUARD).expect("the driver checked the size");
        let offset = match placement {
            Placement::AtStart => 0,
            Placement::AtEnd => room - bytes,
            Placement::At(bytes) => bytes % 4096,
            Placement::LikeVec { offset, .. } if bytes >= OWN_PAGES => offset,
            Placement::LikeVec { lines, offset } => lines * 64 % 4096 + offset,
        };
        let offset = offset - offset % alignment;
        // SAFETY: the layout is not empty, and the room between the guards is filled.
        let memory = unsafe {
            let memory = alloc(layout);
            if memory.is_null() {
                handle_alloc_error(layout);
            }
            memory.add(GUARD).write_bytes(CANARY, room);
            memory
        };
        let buffer = Self { memory, layout, offset: GUARD + offset, bytes };
        buffer.protect_guards(true);
        buffer
    }

    #[cfg(unix)]
    fn protect_guards(&self, protected: bool) {
        unsafe extern "C" {
            fn mprotect(start: *mut u8, length: usize, protection: i32) -> i32;
        }
        const READ_AND_WRITE: i32 = 3;
        for offset in [0, self.layout.size() - GUARD] {
            // SAFETY: these whole pages belong to this buffer and hold nothing.
            unsafe { mprotect(self.memory.add(offset), GUARD, if protected { 0 } else { READ_AND_WRITE }) };
        }
    }

    #[cfg(windows)]
    fn protect_guards(&self, protected: bool) {
        #[link(name = "kernel32")]
        unsafe extern "system" {
            fn VirtualProtect(start: *mut u8, length: usize, protection: u32, earlier: &mut u32) -> i32;
        }
        const NO_ACCESS: u32 = 1;
        const READ_AND_WRITE: u32 = 4;
        let protection = if protected { NO_ACCESS } else { READ_AND_WRITE };
        for offset in [0, self.layout.size() - GUARD] {
            // SAFETY: these whole pages belong to this buffer and hold nothing.
            unsafe { VirtualProtect(self.memory.add(offset), GUARD, protection, &mut 0) };
        }
    }

    #[cfg(not(any(unix, windows)))]
    fn protect_guards(&self, _: bool) {}

    pub fn start(&self) -> *mut u8 {
        self.memory.wrapping_add(self.offset)
    }

    /// Whether the filler on both sides is as it was. It is put back if not.
    pub fn mend_margins(&mut self) -> bool {
        let end = self.offset + self.bytes;
        let margins =
            [(self.offset - MARGIN).max(GUARD)..self.offset, end..(end + MARGIN).min(self.layout.size() - GUARD)];
        let mut intact = true;
        for margin in margins {
            // SAFETY: the margin lies in the filled room.
            let bytes = unsafe { core::slice::from_raw_parts_mut(self.memory.add(margin.start), margin.len()) };
            intact &= bytes.iter().all(|&byte| byte == CANARY);
            bytes.fill(CANARY);
        }
        intact
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.protect_guards(false);
        // SAFETY: allocated in `new` with this layout.
        unsafe { dealloc(self.memory, self.layout) };
    }
}
