//! The layout in which a prepared slice is kept, and the copies to and from it.

use core::mem::MaybeUninit;

/// The last panel is filled up with zeros. They may take this many bytes, or a quarter of the slice.
const MAX_PADDING: usize = 64 << 10;

/// A slice as a matrix, of which each `width` rows are interleaved.
///
/// Each row is cut into parts. A panel holds the first part of all its rows, then the second, and so on. So the part at
/// `offset` in `row` starts at `(row / width * row_bytes + offset) * width + row % width * size`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Panels<'a> {
    pub width: usize,
    pub rows: usize,
    pub row_bytes: usize,
    /// Whether the slice has one run of `parts` for each row, then the next run for each row, and so on.
    pub is_transposed: bool,
    /// The bytes of each part. They repeat, and their sum divides `row_bytes`.
    pub parts: &'a [usize],
}

/// Whether panels of this width waste little memory on so many rows.
pub fn is_compact(rows: usize, row_bytes: usize, width: usize) -> bool {
    let padding = rows.next_multiple_of(width) - rows;
    rows > 0 && (padding <= rows / 4 || padding.saturating_mul(row_bytes) <= MAX_PADDING)
}

/// The panels of the argument at `position`. Generated code reads all of its slices from panels, or none.
pub fn of_argument(position: usize, all: &[(usize, Panels<'static>)]) -> Option<Panels<'static>> {
    let are_compact = all.iter().all(|(_, it)| is_compact(it.rows, it.row_bytes, it.width));
    all.iter().find(|(argument, _)| are_compact && *argument == position).map(|(_, panels)| *panels)
}

impl Panels<'_> {
    /// The bytes of all panels.
    pub fn bytes(&self) -> usize {
        self.rows.next_multiple_of(self.width) * self.row_bytes
    }

    /// Copies `slice` into `panels`, which has [`Self::bytes`].
    pub fn fill(&self, slice: &[MaybeUninit<u8>], panels: &mut [MaybeUninit<u8>]) {
        panels[self.rows / self.width * self.width * self.row_bytes..].fill(MaybeUninit::new(0));
        self.each_part(slice.len(), |in_slice, in_panels, size| {
            copy(&slice[in_slice..], &mut panels[in_panels..], size)
        });
    }

    /// Copies `panels` back into all of `slice`.
    pub fn restore(&self, panels: &[MaybeUninit<u8>], slice: &mut [MaybeUninit<u8>]) {
        self.each_part(slice.len(), |in_slice, in_panels, size| {
            copy(&panels[in_panels..], &mut slice[in_slice..], size)
        });
    }

    /// Calls `visit` with the two offsets and the size of each part of a slice that has `bytes`.
    #[inline(always)]
    fn each_part(&self, bytes: usize, mut visit: impl FnMut(usize, usize, usize)) {
        let (Self { width, rows, row_bytes, .. }, period) = (*self, self.parts.iter().sum::<usize>());
        assert!(bytes == rows * row_bytes && row_bytes.is_multiple_of(period), "the panels are not this slice's");
        let (row_pitch, run_pitch) = if self.is_transposed { (period, rows * period) } else { (row_bytes, period) };
        for first in (0..rows).step_by(width) {
            let mut in_panels = first * row_bytes;
            for run in 0..row_bytes / period {
                let mut in_slice = first * row_pitch + run * run_pitch;
                for &size in self.parts {
                    for lane in 0..width.min(rows - first) {
                        visit(in_slice + lane * row_pitch, in_panels + lane * size, size);
                    }
                    (in_slice, in_panels) = (in_slice + size, in_panels + width * size);
                }
            }
        }
    }
}

/// The usual sizes are spared a call.
#[inline(always)]
fn copy(from: &[MaybeUninit<u8>], to: &mut [MaybeUninit<u8>], size: usize) {
    match size {
        2 => to[..2].copy_from_slice(&from[..2]),
        4 => to[..4].copy_from_slice(&from[..4]),
        _ => to[..size].copy_from_slice(&from[..size]),
    }
}

#[cfg(test)]
mod tests {
    extern crate std;
    use std::vec::Vec;

    use super::*;

    fn numbers(bytes: &[MaybeUninit<u8>]) -> Vec<u8> {
        // SAFETY: the tests write every byte before.
        bytes.iter().map(|byte| unsafe { byte.assume_init() }).collect()
    }

    #[test]
    fn rows_are_interleaved_by_parts_and_come_back() {
        let slice = Vec::from_iter((1..=18).map(MaybeUninit::new));
        for (is_transposed, expected) in [
            (false, [1, 7, 2, 3, 8, 9, 4, 10, 5, 6, 11, 12, 13, 0, 14, 15, 0, 0, 16, 0, 17, 18, 0, 0]),
            (true, [1, 4, 2, 3, 5, 6, 10, 13, 11, 12, 14, 15, 7, 0, 8, 9, 0, 0, 16, 0, 17, 18, 0, 0]),
        ] {
            let layout = Panels { width: 2, rows: 3, row_bytes: 6, is_transposed, parts: &[1, 2] };
            let (mut panels, mut back) = ([MaybeUninit::new(99); 24], [MaybeUninit::new(99); 18]);
            layout.fill(&slice, &mut panels);
            layout.restore(&panels, &mut back);
            assert_eq!((layout.bytes(), numbers(&panels), numbers(&back)), (24, expected.into(), numbers(&slice)));
        }
    }

    #[test]
    fn few_long_rows_stay_as_they_lie() {
        assert_eq!(
            [(3, 1 << 20), (3, 64), (60, 1 << 20), (0, 64)].map(|(rows, bytes)| is_compact(rows, bytes, 16)),
            [false, true, true, false]
        );
    }
}
