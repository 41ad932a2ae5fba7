//! How extents are cut into blocks and tiles. Tiles never overlap and need not divide an extent.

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

/// Stands for a tile shape that a trial was built without.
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
