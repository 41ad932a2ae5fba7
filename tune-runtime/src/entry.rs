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

/// A number type, or a reference to one.
pub trait Number {
    const ID: u8;
}

macro_rules! numbers {
    ($($id:literal $type:ty),*) => { $(impl Number for $type { const ID: u8 = $id; })* };
}
numbers!(0 bool, 1 i8, 2 u8, 3 i16, 4 u16, 5 i32, 6 u32, 7 i64, 8 u64, 9 isize, 10 usize, 11 f32, 12 f64);

impl<T: Number> Number for &T {
    const ID: u8 = T::ID;
}

/// Stops the build unless rustc gave a variable the type that the loop analysis inferred for it.
///
/// Unlike a type annotation, it does not steer inference, so it cannot hide a wrong guess.
#[inline(always)]
pub fn confirm<Inferred: Number, T: Number>(_: &T) {
    const { assert!(T::ID == Inferred::ID, "autotune inferred another type for this variable: write its type") }
}

/// Whether the generic type `T` is the primitive `U`. Any other type's name has a path. It costs nothing at run time.
#[inline(always)]
pub fn is<T: ?Sized, U>() -> bool {
    core::any::type_name::<T>() == core::any::type_name::<U>()
}

#[inline(always)]
pub fn is_at<U, T>(_: *const T) -> bool {
    is::<T, U>()
}

#[inline(always)]
pub fn has_field<U, T, F>(_: *mut [T], _pick: impl Fn(*const T) -> *const F) -> bool {
    is::<F, U>()
}

/// `value` under the name that its type has in this instance of a generic function.
///
/// # Safety
/// The two types are one.
#[inline(always)]
pub unsafe fn same<T, U>(value: T) -> U {
    assert!(size_of::<T>() == size_of::<U>());
    // SAFETY: passed on to the caller.
    unsafe { core::mem::transmute_copy(&core::mem::ManuallyDrop::new(value)) }
}

/// Whether `value` is of the primitive type of `expected`, and equal to it.
#[inline(always)]
pub fn is_same<T, U: PartialEq>(value: T, expected: U) -> bool {
    // SAFETY: the types are one.
    is::<T, U>() && unsafe { same::<T, U>(value) } == expected
}

#[inline(always)]
pub fn raw<T>(slice: &[T]) -> *mut [T] {
    core::ptr::from_ref(slice).cast_mut()
}

#[inline(always)]
pub fn raw_mut<T>(slice: &mut [T]) -> *mut [T] {
    slice
}

#[inline(always)]
pub fn element_size<T>(_: *mut [T]) -> usize {
    size_of::<T>()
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
