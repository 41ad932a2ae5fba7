//! The arithmetic of generated loops. Tiles never overlap and need not divide an extent.

/// The size of equal blocks, each a multiple of `granule`, that cover `extent` and do not pass `most`.
///
/// `most` is a multiple of `granule`. The result is at least 1.
#[inline(always)]
pub fn block(extent: isize, most: isize, granule: isize) -> isize {
    if extent <= most {
        return most;
    }
    let size = (extent as usize).div_ceil((extent as usize).div_ceil(most as usize));
    size.next_multiple_of(granule as usize) as isize
}

/// The height of the next tile when `rest` rows are left.
///
/// A few tiles give up one row each, because a last tile of one or two rows would wait on latency.
#[inline(always)]
pub fn height(rest: isize, full: isize) -> isize {
    if (rest as usize).is_multiple_of(full as usize) { full } else { lesser(rest, full - 1) }
}

/// `Ord::min`, without generic code for each variant to instantiate.
#[inline(always)]
pub fn lesser(a: isize, b: isize) -> isize {
    if a < b { a } else { b }
}

#[inline(always)]
pub fn positive(value: isize) -> isize {
    if value > 0 { value } else { 0 }
}

/// It cannot panic, so the compiler may move it out of loops.
#[inline(always)]
pub fn quotient(dividend: isize, divisor: isize) -> isize {
    (dividend as usize / if divisor > 1 { divisor as usize } else { 1 }) as isize
}

#[inline(always)]
pub fn remainder(dividend: isize, divisor: isize) -> isize {
    (dividend as usize % if divisor > 1 { divisor as usize } else { 1 }) as isize
}

/// Whether `index` and the element `span` past it both lie in an array of `length`.
#[inline(always)]
pub fn spans(index: isize, span: isize, length: isize) -> bool {
    let length = positive(length) as usize;
    (index as usize) < length && (index.wrapping_add(span) as usize) < length
}

/// The element at `index`, or zero if there is none.
///
/// # Safety
/// `array` has `length` elements.
#[inline(always)]
pub unsafe fn load_within<T: Copy + Default>(array: *const T, index: isize, length: isize) -> T {
    // SAFETY: the index was checked.
    if spans(index, 0, length) { unsafe { *array.offset(index) } } else { T::default() }
}

/// # Safety
/// `array` has `length` elements.
#[inline(always)]
pub unsafe fn store_within<T>(array: *mut T, index: isize, length: isize, value: T) {
    if spans(index, 0, length) {
        // SAFETY: the index was checked.
        unsafe { array.offset(index).write(value) };
    }
}

/// What `value as` a narrow integer type with these limits gives, in a form that the compiler vectorises.
#[inline(always)]
pub fn saturated(value: f32, least: f32, greatest: f32) -> i32 {
    let number = if value.is_nan() { 0.0 } else { value };
    let raised = if number > least { number } else { least };
    // SAFETY: it is a number within the limits.
    unsafe { (if raised < greatest { raised } else { greatest }).to_int_unchecked() }
}

/// `value` within the limits of an integer type, or zero for NaN. The compiler vectorises an unchecked cast of that.
#[inline(always)]
pub fn clamped(value: f64, least: f64, greatest: f64) -> f64 {
    let number = if value.is_nan() { 0.0 } else { value };
    let raised = if number > least { number } else { least };
    if raised < greatest { raised } else { greatest }
}

/// A copy of those of the 256 bytes from `start` on that lie in `array`, so that any byte may index it.
///
/// # Safety
/// `array` has `length` elements of one byte.
#[inline(always)]
pub unsafe fn byte_table<T>(array: *const T, start: isize, length: isize) -> OnLine<[u8; 256]> {
    let mut table = OnLine([0; 256]);
    let (from, to) = (array.cast::<u8>(), table.0.as_mut_ptr());
    let (first, end) = (positive(start), lesser(start.saturating_add(256), length));
    // SAFETY: the bytes from `first` to `end` lie in both. A constant length spares a call.
    unsafe {
        match end.saturating_sub(first) {
            256 => from.offset(first).copy_to_nonoverlapping(to, 256),
            count @ 1.. => from.offset(first).copy_to_nonoverlapping(to.offset(first - start), count as usize),
            _ => {}
        }
    }
    table
}

/// The sum of the products of the `i16` halves of `a` and `b`.
#[inline(always)]
pub fn dot_pairs(a: i32, b: i32) -> i32 {
    (i32::from(a as i16) * i32::from(b as i16)).wrapping_add((a >> 16) * (b >> 16))
}

/// The four bytes at `from`, with the first in the lowest bits.
///
/// # Safety
/// They may be read.
#[inline(always)]
pub unsafe fn quad<T>(from: *const T) -> u32 {
    u32::from_le(unsafe { from.cast::<u32>().read_unaligned() })
}

/// `sum`, plus the four products of a byte of `unsigned` as a `u8` and one of `signed` as an `i8`.
#[inline(always)]
pub fn dot_bytes(sum: i32, unsigned: u32, signed: u32) -> i32 {
    let product = |shift: u32| i32::from((unsigned >> shift) as u8) * i32::from((signed >> shift) as i8);
    sum.wrapping_add(product(0) + product(8) + product(16) + product(24))
}

/// For each byte of `indices`, which is below 16, the byte of `table` at that place.
#[inline(always)]
pub fn look_up_nibbles(indices: u32, table: u128) -> u32 {
    u32::from_le_bytes(indices.to_le_bytes().map(|index| table.to_le_bytes()[usize::from(index & 15)]))
}

/// A local array that starts a cache line.
#[repr(align(64))]
pub struct OnLine<T>(pub T);

/// How many elements lie between `at` and the next start of a cache line.
#[inline(always)]
pub fn to_line_start<T>(at: *const T) -> isize {
    (at.addr().wrapping_neg() % 64 / size_of::<T>()) as isize
}

/// How many elements lie between the start of its cache line and `at`.
#[inline(always)]
pub fn past_line_start<T>(at: *const T) -> isize {
    (at.addr() % 64 / size_of::<T>()) as isize
}

/// Stands for a tile shape that the sizes which the code is for never reach.
#[cold]
pub fn unreached() -> ! {
    unreachable!("this variant was built for other sizes")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_are_even_and_within_their_limit() {
        assert_eq!(block(1024, 384, 16), 352);
        assert_eq!(block(385, 384, 1), 193);
        assert!((0..2000).all(|extent| (1..=96).contains(&block(extent, 96, 6)) && block(extent, 96, 6) % 6 == 0));
    }

    #[test]
    fn short_tiles_absorb_the_remainder() {
        let (mut rest, mut heights) = (26, [0; 5]);
        for slot in &mut heights {
            *slot = height(rest, 6);
            rest -= *slot;
        }
        assert_eq!((heights, rest), ([5, 5, 5, 5, 6], 0));
    }
}
