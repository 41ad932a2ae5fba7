//! Operations that move values between lanes, or between lanes and scattered memory.

use super::{Integer, Integers};

/// # Safety of every method
/// As for [`Vector`](super::Vector).
#[allow(clippy::missing_safety_doc, reason = "stated once, above")]
pub trait Shuffles: Integers {
    /// For each lane, the one that `source` names among those of `self` and then of `other`.
    #[inline(always)]
    unsafe fn permute(self, other: Self, source: impl Fn(isize) -> isize) -> Self {
        unsafe {
            Self::from_fn(|lane| match source(lane) {
                own if own < Self::LANES => self.lane(own),
                foreign => other.lane(foreign - Self::LANES),
            })
        }
    }

    /// A bit for each lane of a mask.
    #[inline(always)]
    unsafe fn signs(self) -> u64 {
        let mut signs = 0;
        for lane in 0..Self::LANES {
            signs |= u64::from(unsafe { self.int_lane(lane) } < 0) << lane;
        }
        signs
    }

    /// The lanes whose bit is set in `kept`, in their order. The lanes after those may hold anything.
    #[inline(always)]
    unsafe fn compress(self, kept: u64) -> Self {
        let (mut packed, mut count) = (self, 0);
        for lane in 0..Self::LANES {
            unsafe { (&raw mut packed).cast::<Self::Element>().add(count).write(self.lane(lane)) };
            count += (kept >> lane & 1) as usize;
        }
        packed
    }

    /// The element of `table` at each lane's signed index.
    #[inline(always)]
    unsafe fn look_up(self, table: *const Self::Element) -> Self {
        unsafe { Self::from_fn(|lane| *table.wrapping_offset(self.int_lane(lane) as isize)) }
    }

    /// [`Integers::int_store`] for `count` lanes.
    #[inline(always)]
    unsafe fn int_store_part<T: Integer>(self, to: *mut T, count: isize) {
        for lane in 0..count {
            unsafe { to.offset(lane).write(T::truncate(self.int_lane(lane))) };
        }
    }
}

/// The last `count` lanes of `before`, and then the first ones of `vector`.
#[inline(always)]
pub(super) unsafe fn shift_in<V: Shuffles>(before: V, vector: V, count: isize) -> V {
    unsafe { before.permute(vector, |lane| V::LANES + lane - count) }
}

/// Loads whole vectors from the first element to the last, and picks each `stride`th element, which is 2 to 4.
///
/// There are at least four lanes.
#[inline(always)]
pub(super) unsafe fn load_every<V: Shuffles>(from: *const V::Element, stride: isize) -> V {
    unsafe {
        let mut picked = V::load(from);
        for part in 1..stride {
            // The last vector overlaps the one before, so that it ends with the last element.
            let start = if part + 1 < stride { part * V::LANES } else { (stride - 1) * (V::LANES - 1) };
            picked = picked.permute(V::load(from.offset(start)), |lane| match lane * stride - start {
                at if (0..V::LANES).contains(&at) => V::LANES + at,
                _ if part == 1 => lane * stride % V::LANES,
                _ => lane,
            });
        }
        picked
    }
}

#[inline(always)]
pub(super) unsafe fn repeat_last<V: Shuffles>(vector: V, count: isize) -> V {
    unsafe { vector.permute(vector, |lane| V::LANES - count + lane % count) }
}

/// A register's worth of `array` from `start` on, with zeros for the elements that it does not have.
#[inline(always)]
pub(super) unsafe fn load_within<V: Shuffles, T>(array: *const T, start: isize, length: isize) -> V {
    #[cold]
    #[inline(never)]
    unsafe fn padded<T>(array: *const T, start: isize, length: isize) -> [u64; 8] {
        let mut bytes = [0; 8];
        for at in start.max(0)..length.min(start.saturating_add(64 / size_of::<T>() as isize)) {
            unsafe { array.offset(at).copy_to_nonoverlapping(bytes.as_mut_ptr().cast::<T>().offset(at - start), 1) };
        }
        bytes
    }
    unsafe {
        match crate::tiles::spans(start, (size_of::<V>() / size_of::<T>()) as isize - 1, length) {
            true => array.offset(start).cast::<V>().read_unaligned(),
            false => core::mem::transmute_copy(&padded(array, start, length)),
        }
    }
}

/// Loads `N` vectors that lie `stride` apart, and returns the columns of that square. `N` is the number of lanes.
///
/// Unless `ahead` is zero, it prefetches so many elements further along each.
#[inline(always)]
pub(super) unsafe fn load_transposed<V: Shuffles, const N: usize>(
    from: *const V::Element,
    stride: isize,
    ahead: isize,
) -> [V; N] {
    unsafe {
        let mut square = [V::int_splat(0); N];
        for (row, vector) in square.iter_mut().enumerate() {
            let start = from.offset(row as isize * stride);
            *vector = V::load(start);
            if ahead != 0 {
                super::prefetch(start.wrapping_offset(ahead));
            }
        }
        swap_corners::<V, N, 8>(&mut square);
        swap_corners::<V, N, 4>(&mut square);
        swap_corners::<V, N, 2>(&mut square);
        swap_corners::<V, N, 1>(&mut square);
        square
    }
}

/// Exchanges the upper right and the lower left quarter of each block whose quarters have this `SIDE`.
#[inline(always)]
unsafe fn swap_corners<V: Shuffles, const N: usize, const SIDE: usize>(square: &mut [V; N]) {
    let side = SIDE as isize;
    for pair in 0..if SIDE < N { N / 2 } else { 0 } {
        let row = pair / SIDE * 2 * SIDE + pair % SIDE;
        let (upper, lower) = (square[row], square[row + SIDE]);
        unsafe {
            square[row] = upper.permute(lower, |lane| if lane & side == 0 { lane } else { V::LANES + lane - side });
            square[row + SIDE] =
                upper.permute(lower, |lane| if lane & side == 0 { lane + side } else { V::LANES + lane });
        }
    }
}
