//! The operations on lanes of 8 and 16 bits as generated code calls them. They have the names of those on wider lanes.

/// Defines `NarrowOperations<V, S, U>`, with the ABI and the attributes of [`operations`](super::operations).
macro_rules! narrow_operations {
    (extern $abi:literal, $(#[$attribute:meta])*) => {
        pub use self::narrow_operations::NarrowOperations;

        #[allow(improper_ctypes_definitions, reason = "only Rust calls them")]
        #[allow(clippy::missing_safety_doc, reason = "stated once, for the type")]
        mod narrow_operations {
            use $crate::simd::narrow::{from_fn, lane};
            use $crate::simd::operations::{forward, functions};
            use $crate::simd::shuffles::{repeat_last, shift_in};
            use $crate::simd::{Integer, NarrowLanes};

            /// The register `V` as lanes of the signed type `S`, whose unsigned twin is `U`.
            ///
            /// # Safety of every function
            /// As for the function of that name on wider lanes.
            pub struct NarrowOperations<V, S, U>(V, S, U);

            impl<V: NarrowLanes, S: Integer, U: Integer> NarrowOperations<V, S, U> {
                const BYTES: isize = size_of::<S>() as isize;
                const BITS: u32 = 8 * Self::BYTES as u32;
                const ALL_BITS: i64 = (1 << Self::BITS) - 1;
                /// A one in each lane of 32 bits' worth.
                const ONES: i64 = 0xffff_ffff / Self::ALL_BITS;
                pub const LANES: isize = 4 * V::LANES / Self::BYTES;

                forward! { extern $abi [$(#[$attribute])*] (a): pin; (a, b): and or xor; }

                functions! {
                    extern $abi [$(#[$attribute])*]
                    fn int_splat(value: i64) -> V = V::splat_narrow::<S>(value);
                    fn int_add(a: V, b: V) -> V = a.narrow_add::<S>(b);
                    fn int_sub(a: V, b: V) -> V = a.narrow_sub::<S>(b);
                    fn int_min(a: V, b: V) -> V = a.narrow_min::<S>(b);
                    fn int_max(a: V, b: V) -> V = a.narrow_max::<S>(b);
                    fn unsigned_min(a: V, b: V) -> V = a.narrow_min::<U>(b);
                    fn unsigned_max(a: V, b: V) -> V = a.narrow_max::<U>(b);
                    fn int_less(a: V, b: V) -> V = b.narrow_greater::<S>(a);
                    fn int_equal(a: V, b: V) -> V = a.narrow_equal::<S>(b);
                    fn saturating_add<T: Integer>(a: V, b: V) -> V = a.saturating_add::<T>(b);
                    fn saturating_sub<T: Integer>(a: V, b: V) -> V = a.saturating_sub::<T>(b);
                    fn blend(mask: V, then: V, otherwise: V) -> V = mask.narrow_blend::<S>(then, otherwise);
                    fn int_mul(a: V, b: V) -> V = if Self::BYTES == 2 {
                        a.mul_shorts(b)
                    } else {
                        let (even, odd) = (V::int_splat(0x00ff_00ff), V::int_splat(0xff00_ff00));
                        a.mul_shorts(b).and(even).or(a.and(odd).mul_shorts(b.shift_right_unsigned(8)))
                    };
                    fn shift_left(a: V, count: u32) -> V = a.shift_left(count).and(Self::int_splat(-1 << count));
                    fn shift_right_unsigned(a: V, count: u32) -> V =
                        a.shift_right_unsigned(count).and(Self::int_splat(Self::ALL_BITS >> count));
                    fn shift_right(a: V, count: u32) -> V = {
                        let moved_sign = Self::int_splat(1 << (Self::BITS - 1 - count));
                        Self::shift_right_unsigned(a, count).xor(moved_sign).narrow_sub::<S>(moved_sign)
                    };

                    fn numbers() -> V = Self::load($crate::simd::narrow::numbers::<S>(), 0);
                    fn counting(first: i64, step: i64) -> V =
                        Self::int_add(Self::int_splat(first), Self::int_mul(Self::numbers(), Self::int_splat(step)));
                    fn first(a: V, count: isize, rest: V) -> V =
                        Self::blend(Self::int_less(Self::numbers(), Self::int_splat(count as i64)), a, rest);
                    fn signs(mask: V) -> u64 = mask.byte_signs();
                    fn broadcast(a: V, index: isize) -> V = {
                        let byte = index * Self::BYTES;
                        let word = a.permute(a, |_| byte / 4).shift_right_unsigned(8 * (byte % 4) as u32);
                        let half = word.and(V::int_splat(Self::ALL_BITS)).mul_shorts(V::int_splat(Self::ONES));
                        half.or(half.shift_left(16))
                    };

                    fn add_bytes(total: V, a: V) -> V = total.add_bytes(a, 0);
                    fn add_shorts(total: V, a: V) -> V = {
                        let low = V::int_splat(0x00ff_00ff);
                        total.add_bytes(a.and(low), 0).add_bytes(a.shift_right_unsigned(8).and(low), 8)
                    };
                    fn total(a: V) -> u64 = {
                        let mut total = 0u64;
                        for word in 0..V::LANES / 2 {
                            total = total.wrapping_add((&raw const a).cast::<u64>().offset(word).read_unaligned());
                        }
                        total
                    };
                    fn look_up_bytes(indices: V, table: &[u8; 256]) -> V = indices.look_up_bytes(table);

                    fn prefetch<T>(from: *const T, at: isize) -> () = $crate::simd::prefetch(from.wrapping_offset(at));
                    fn splat_at<T>(from: *const T, at: isize) -> V = Self::int_splat_at(from.cast::<S>(), at);
                    fn int_splat_at<T: Integer>(from: *const T, at: isize) -> V =
                        Self::int_splat(from.wrapping_offset(at).read().extend());
                    fn load<T>(from: *const T, at: isize) -> V =
                        from.wrapping_offset(at).cast::<V>().read_unaligned();
                    fn load_part<T>(from: *const T, at: isize, count: isize) -> V =
                        V::load_bytes(from.wrapping_offset(at).cast(), count * Self::BYTES);
                    fn int_load<T: Integer>(from: *const T, at: isize) -> V = V::load_widened(from.wrapping_offset(at));
                    fn int_load_part<T: Integer>(from: *const T, at: isize, count: isize) -> V = {
                        let bytes = V::load_bytes(from.wrapping_offset(at).cast(), count);
                        V::load_widened((&raw const bytes).cast::<T>())
                    };
                    fn store<T>(a: V, to: *mut T, at: isize) -> () = to.wrapping_offset(at).cast::<V>().write_unaligned(a);
                    fn store_part<T>(a: V, to: *mut T, at: isize, count: isize) -> () =
                        a.store_bytes(to.wrapping_offset(at).cast(), count * Self::BYTES);
                    fn int_store<T: Integer>(a: V, to: *mut T, at: isize) -> () =
                        a.store_low_bytes(to.wrapping_offset(at).cast());
                    fn int_store_part<T: Integer>(a: V, to: *mut T, at: isize, count: isize) -> () = {
                        let mut bytes = a;
                        a.store_low_bytes((&raw mut bytes).cast());
                        bytes.store_bytes(to.wrapping_offset(at).cast(), count)
                    };
                }

                functions! {
                    extern "Rust" [#[inline(always)]]
                    fn int_from_fn(lane: impl Fn(isize) -> i64) -> V = from_fn::<V, S>(lane);
                    fn int_lane(a: V, index: isize) -> i64 = lane::<V, S>(&a, index);
                }

                $(#[$attribute])*
                pub unsafe extern $abi fn repeat_last<const COUNT: isize>(a: V) -> V {
                    unsafe {
                        if COUNT * Self::BYTES % 4 == 0 {
                            return repeat_last(a, COUNT * Self::BYTES / 4);
                        }
                        let mut repeated = Self::broadcast(a, Self::LANES - 1);
                        for place in 0..COUNT - 1 {
                            let is_there = from_fn::<V, S>(|lane| -i64::from(lane % COUNT == place));
                            repeated = Self::blend(is_there, Self::broadcast(a, Self::LANES - COUNT + place), repeated);
                        }
                        repeated
                    }
                }

                $(#[$attribute])*
                pub unsafe extern $abi fn shift_in<const COUNT: isize>(before: V, a: V) -> V {
                    let (words, bits) = (COUNT * Self::BYTES / 4, (8 * (COUNT * Self::BYTES % 4)) as u32);
                    unsafe {
                        let whole = shift_in(before, a, words);
                        if bits == 0 {
                            return whole;
                        }
                        whole.shift_left(bits).or(shift_in(before, a, words + 1).shift_right_unsigned(32 - bits))
                    }
                }
            }
        }
    };
}
pub(super) use narrow_operations;
