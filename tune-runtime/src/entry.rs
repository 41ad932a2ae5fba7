//! Parts of the check that runs before a kernel's first write.

/// An integer as generated code counts it, unless it is negative or too large.
#[inline(always)]
pub fn size(value: impl TryInto<isize>) -> Option<isize> {
    value.try_into().ok().filter(|&size| size >= 0)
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

#[inline(always)]
pub fn raw<T>(slice: &[T]) -> *mut [T] {
    core::ptr::from_ref(slice).cast_mut()
}

#[inline(always)]
pub fn raw_mut<T>(slice: &mut [T]) -> *mut [T] {
    slice
}

/// Where the field that `pick` points to lies in the first element of `slice`, which may be empty.
#[inline(always)]
pub fn field<T, F, U>(slice: *mut [T], pick: impl Fn(*const T) -> *const F) -> *mut U {
    let element = core::mem::MaybeUninit::<T>::uninit();
    slice.cast::<U>().wrapping_byte_add(pick(element.as_ptr()).addr() - element.as_ptr().addr())
}

#[cfg(test)]
mod tests {
    use super::distinct;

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
