//! The rows of a `Vec<Vec<T>>` or its kin, copied end to end so that generated code can treat them as one slice.

use crate::scratch::Scratch;

/// Where rows are. All distances are in bytes.
#[derive(Clone, Copy)]
pub struct Rows {
    /// The first element of the outer slice, and how many there are.
    pub start: *mut u8,
    pub count: usize,
    /// From one of those to the next, and to its row's pointer and length.
    pub stride: usize,
    pub pointer: usize,
    pub length: usize,
    /// Of one element of a row.
    pub bytes: usize,
}

impl Rows {
    #[inline(always)]
    unsafe fn word<T>(&self, row: usize, offset: usize) -> *mut T {
        unsafe { self.start.add(row * self.stride + offset).cast() }
    }

    /// The length of every row. `None` if they differ.
    ///
    /// # Safety
    /// This and the other methods need valid rows that nothing else writes meanwhile.
    #[inline]
    pub unsafe fn width(&self) -> Option<usize> {
        let mut lengths = (0..self.count).map(|row| unsafe { self.word::<usize>(row, self.length).read() });
        let first = lengths.next().unwrap_or(0);
        lengths.all(|length| length == first).then_some(first)
    }

    /// How many elements all rows have together, if they are of one length. Shared rows may be the same memory.
    ///
    /// # Safety
    /// See [`Self::width`].
    #[inline]
    pub unsafe fn total(&self) -> Option<usize> {
        let total = unsafe { self.width() }?.checked_mul(self.count)?;
        (total.checked_mul(self.bytes)? <= isize::MAX as usize / 2).then_some(total)
    }

    /// Calls `visit` with each row, its place in `flat`, and its bytes.
    #[inline(always)]
    unsafe fn each(&self, flat: *mut u8, visit: impl Fn(*mut *mut u8, *mut u8, usize)) {
        for row in 0..self.count {
            let bytes = unsafe { self.word::<usize>(row, self.length).read() } * self.bytes;
            visit(unsafe { self.word(row, self.pointer) }, unsafe { flat.add(row * bytes) }, bytes);
        }
    }

    /// # Safety
    /// See [`Self::width`]. `total` is what [`Self::total`] gave.
    pub unsafe fn gather(&self, total: usize) -> Scratch {
        let mut flat = Scratch::take(total * self.bytes);
        unsafe { self.each(flat.start(), |row, place, bytes| place.copy_from_nonoverlapping(*row, bytes)) };
        flat
    }

    /// # Safety
    /// See [`Self::width`]. The rows may be written, and `flat` is what [`Self::gather`] gave.
    pub unsafe fn scatter(&self, flat: &mut Scratch) {
        unsafe { self.each(flat.start(), |row, place, bytes| place.copy_to_nonoverlapping(*row, bytes)) };
    }

    /// Moves the rows into one slice for good, so that the harness sees in it what the body as written does to them.
    ///
    /// # Safety
    /// See [`Self::width`]. The rows are never freed or grown afterwards.
    #[cfg(feature = "trial")]
    pub unsafe fn pin(&self) -> (*mut u8, usize) {
        let Some(total) = (unsafe { self.total() }) else { return (core::ptr::null_mut(), 0) };
        let start = crate::trial::leak(unsafe { self.gather(total) }).start();
        unsafe { self.each(start, |row, place, _| row.write(place)) };
        (start, total)
    }
}

#[test]
fn rows_of_one_length_are_copied_there_and_back() {
    let (mut a, mut b, mut c) = ([1u16, 2, 3], [4, 5, 6], [7, 8]);
    let mut headers = [(a.as_mut_ptr(), 3usize), (b.as_mut_ptr(), 3), (c.as_mut_ptr(), 2)];
    let (pointer, length) = (core::mem::offset_of!((*mut u16, usize), 0), core::mem::offset_of!((*mut u16, usize), 1));
    let stride = size_of_val(&headers[0]);
    let rows = Rows { start: headers.as_mut_ptr().cast(), count: 2, stride, pointer, length, bytes: 2 };
    unsafe {
        assert_eq!([0, 2, 3].map(|count| Rows { count, ..rows }.total()), [Some(0), Some(6), None]);
        let mut flat = rows.gather(6);
        core::slice::from_raw_parts_mut(flat.start().cast::<u16>(), 6).reverse();
        rows.scatter(&mut flat);
    }
    assert_eq!((a, b, c), ([6, 5, 4], [3, 2, 1], [7, 8]));
}
