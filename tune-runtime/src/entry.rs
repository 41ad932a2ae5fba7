//! Parts of the check that runs before a kernel's first write.

/// An integer as generated code counts it, unless it is negative or too large.
#[inline(always)]
pub fn size(value: impl TryInto<isize>) -> Option<isize> {
    value.try_into().ok().filter(|&size| size >= 0)
}

/// The length of a slice whose elements take memory. Knowing its sign spares the check many tests for overflow.
#[inline(always)]
pub fn length(elements: usize) -> isize {
    elements as isize & isize::MAX
}

/// Whether no two points of a box, given as `(stride, extent)` for each axis, have the same offset.
///
/// It is enough that each stride passes all that the axes of smaller stride span together.
#[inline(always)]
pub fn distinct(axes: &[(i64, i64)]) -> bool {
    (0..axes.len()).all(|this| {
        let stride = axes[this].0.unsigned_abs();
        let inner = (0..axes.len()).filter(|&other| other != this && axes[other].0.unsigned_abs() <= stride);
        let span = |axis: usize| axes[axis].0.unsigned_abs().saturating_mul(axes[axis].1.max(1) as u64 - 1);
        axes[this].1 <= 1 || inner.map(span).fold(0, u64::saturating_add) < stride
    })
}

/// A constant as an `isize`, if it fits.
#[inline(always)]
pub fn narrow(value: i64) -> Option<isize> {
    value.try_into().ok()
}

/// How many elements of `bytes` the loops reach from a raw pointer, if no access starts beyond the greatest of `ends`.
///
/// `None` if they would reach some, and the pointer is null or misaligned.
#[inline(always)]
pub fn reached(start: *mut u8, bytes: isize, alignment: usize, ends: &[isize]) -> Option<isize> {
    let last = ends.iter().fold(-1, |last, &end| end.max(last));
    let is_valid = !start.is_null() && start.addr().is_multiple_of(alignment);
    if last < 0 { Some(0) } else { (last / bytes).checked_add(1).filter(|_| is_valid) }
}

/// The address of the element at `index` of a slice whose elements have `bytes`, if there is one.
#[inline(always)]
pub fn element(
    (start, length): (*mut u8, usize),
    bytes: usize,
    index: impl FnOnce() -> Option<isize>,
) -> Option<*mut u8> {
    let index = usize::try_from(index()?).ok().filter(|&index| index < length)?;
    Some(start.wrapping_add(index * bytes))
}

/// Whether two runs of memory share a byte. Each is its start, its number of elements, and the bytes of one.
#[inline(always)]
pub fn overlap(a: (*mut u8, isize, usize), b: (*mut u8, isize, usize)) -> bool {
    let end = |(start, count, bytes): (*mut u8, isize, usize)| {
        start.addr().saturating_add((count as usize).saturating_mul(bytes))
    };
    a.0.addr().max(b.0.addr()) < end(a).min(end(b))
}

/// `None` if `run` overlaps one of `places`, each of which is its start and its bytes.
#[inline(always)]
pub fn avoids(run: (*mut u8, isize, usize), places: &[(*mut u8, usize)]) -> Option<()> {
    places.iter().all(|&(start, bytes)| !overlap(run, (start, 1, bytes))).then_some(())
}

/// `mem::forget`, without the lints that would fire in the user's crate.
#[inline(always)]
pub fn forget<T>(arguments: T) {
    core::mem::forget(arguments);
}

/// Gives up a vector's memory, for the returned vector to own.
#[cfg(feature = "std")]
#[inline(always)]
pub fn into_pointer<T>(vector: std::vec::Vec<T>) -> *mut T {
    std::boxed::Box::into_raw(vector.into_boxed_slice()).cast()
}

/// The same for one of which the first `used` numbers count, with how many it has room for. A mostly empty one shrinks.
#[cfg(feature = "std")]
#[inline]
pub fn into_fitted<T>(mut vector: std::vec::Vec<T>, used: usize) -> (*mut T, usize) {
    if used < vector.len() / 2 {
        vector.truncate(used);
    }
    let room = vector.len();
    (into_pointer(vector), room)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_overlap_only_where_they_share_a_byte() {
        let at = core::ptr::without_provenance_mut::<u8>;
        assert!(overlap((at(64), 4, 4), (at(79), 1, 1)) && overlap((at(70), 1, 2), (at(64), 4, 4)));
        assert!(!overlap((at(64), 4, 4), (at(80), 9, 1)) && !overlap((at(64), 4, 4), (at(68), 0, 4)));
        assert_eq!([reached(at(64), 4, 4, &[-4, 12]), reached(at(0), 4, 4, &[-4])], [Some(4), Some(0)]);
        assert_eq!([reached(at(66), 4, 4, &[0]), reached(at(0), 4, 4, &[0])], [None, None]);
    }

    #[test]
    fn distinct_never_accepts_a_collision_and_accepts_dense_layouts() {
        for code in 0..11 * 11 * 4 * 4 {
            let axes = [(code % 11 - 5, code / 121 % 4 + 1), (code / 11 % 11 - 5, code / 484 + 1)];
            let offset = |point: i64| point % axes[0].1 * axes[0].0 + point / axes[0].1 * axes[1].0;
            let points = axes[0].1 * axes[1].1;
            let collides = (0..points).any(|a| (0..a).any(|b| offset(a) == offset(b)));
            assert!(!(collides && distinct(&axes)), "{axes:?}");
        }
        assert!(distinct(&[(4, 3), (1, 4)]));
        assert!(distinct(&[(1, 3), (-3, 9), (0, 1)]));
        assert!(!distinct(&[(i64::MAX, i64::MAX), (i64::MAX, 2)]));
    }
}
