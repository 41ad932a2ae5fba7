//! The vector operations as generated code calls them, in the form that compiles soonest.
//!
//! Rust passes a vector through memory, and the compiler spent most of its time undoing that for each call. These functions
//! pass vectors in registers, and are optimised once before they are inlined. They lack one of their caller's target features,
//! since rustc would otherwise inline them before LLVM has done so.

/// Defines `Operations<V>`. The second attribute serves for narrow elements.
macro_rules! operations {
    (extern $abi:literal, #[$inline:meta] $(#[$wide:meta], #[$narrow:meta])?) => {
        pub use self::operations::Operations;

        #[allow(improper_ctypes_definitions, reason = "only Rust calls them")]
        #[allow(clippy::missing_safety_doc, reason = "stated once, for the type")]
        mod operations {
            use $crate::simd::operations::{folds, forward, functions};
            use $crate::simd::{Float, Functions, Integer, Quads, Shuffles, shuffles};

            /// The methods of `V`. An address is a pointer and an offset in its elements.
            ///
            /// # Safety of every function
            /// As for the method of that name.
            pub struct Operations<V>(V);

            impl<V: Functions + Quads + Shuffles> Operations<V> {
                pub const LANES: isize = V::LANES;

                forward! {
                    extern $abi [#[$inline] $(#[$wide])?]
                    (a): neg abs pin int_to_float float_to_int float_to_small_int float_to_unsigned;
                    (a, b): add sub mul div lesser greater min max min_number max_number less at_most equal
                        int_add int_sub int_mul int_min int_max int_less int_equal and or xor dot_pairs
                        unsigned_min unsigned_max mul_high dot_byte_pairs add_pairs;
                    (a, b, c): mul_add blend dot_bytes;
                    (a, b, c, d): if_less if_at_most if_equal;
                }
                forward! { extern $abi [#[$inline] $(#[$narrow])?] (a): half_to_float float_to_half; }
                folds! {
                    extern $abi [#[$inline] $(#[$wide])?]
                    fold_add add fold_mul mul fold_min min fold_max max fold_and and fold_or or fold_xor xor
                    fold_int_add int_add fold_int_mul int_mul fold_int_min int_min fold_int_max int_max
                }

                functions! {
                    extern $abi [#[$inline] $(#[$wide])?]
                    fn splat(value: V::Element) -> V = V::splat(value);
                    fn int_splat(value: i64) -> V = V::int_splat(value);
                    fn mul_add_pinned(a: V, b: V, term: V) -> V = a.mul_add(b, term).pin();
                    fn first(a: V, count: isize, rest: V) -> V = a.first(count, rest);
                    fn has_nan(a: V) -> bool = a.has_nan();
                    fn counting(first: i64, step: i64) -> V =
                        V::int_splat(first).int_add(V::int_from_fn(|lane| lane as i64).int_mul(V::int_splat(step)));
                    fn signs(mask: V) -> u64 = mask.signs();
                    fn broadcast(a: V, index: isize) -> V = a.permute(a, |_| index);
                    fn reverse(a: V) -> V = a.permute(a, |lane| V::LANES - 1 - lane);
                    fn compress(a: V, kept: u64) -> V = a.compress(kept);
                    fn look_up<T>(indices: V, from: *const T, at: isize) -> V = indices.look_up(from.wrapping_offset(at).cast());
                    fn load_within<T>(from: *const T, at: isize, length: isize) -> V =
                        shuffles::load_within(from, at, length);
                    fn shift_left(a: V, count: u32) -> V = a.shift_left(count);
                    fn shift_right(a: V, count: u32) -> V = a.shift_right(count);
                    fn shift_right_unsigned(a: V, count: u32) -> V = a.shift_right_unsigned(count);

                    fn sqrt(a: V, scalar: impl Fn(V::Element) -> V::Element) -> V = a.sqrt(scalar);
                    fn exp(a: V, scalar: impl Fn(V::Element) -> V::Element) -> V = a.exp(scalar);
                    fn exp2(a: V, scalar: impl Fn(V::Element) -> V::Element) -> V = a.exp2(scalar);
                    fn ln(a: V, scalar: impl Fn(V::Element) -> V::Element) -> V = a.ln(scalar);
                    fn log2(a: V, scalar: impl Fn(V::Element) -> V::Element) -> V = a.log2(scalar);
                    fn tanh(a: V, scalar: impl Fn(V::Element) -> V::Element) -> V = a.tanh(scalar);
                    fn floor(a: V, scalar: impl Fn(V::Element) -> V::Element) -> V = a.floor(scalar);
                    fn ceil(a: V, scalar: impl Fn(V::Element) -> V::Element) -> V = a.ceil(scalar);
                    fn trunc(a: V, scalar: impl Fn(V::Element) -> V::Element) -> V = a.trunc(scalar);
                    fn round(a: V, scalar: impl Fn(V::Element) -> V::Element) -> V = a.round(scalar);
                    fn round_ties_even(a: V, scalar: impl Fn(V::Element) -> V::Element) -> V = a.round_ties_even(scalar);

                    fn prefetch<T>(from: *const T, at: isize) -> () = $crate::simd::prefetch(from.wrapping_offset(at));
                    fn splat_at<T>(from: *const T, at: isize) -> V = V::splat(*from.wrapping_offset(at).cast());
                    fn int_splat_at<T: Integer>(from: *const T, at: isize) -> V =
                        V::int_splat(from.wrapping_offset(at).read().extend());
                    fn load<T>(from: *const T, at: isize) -> V = V::load(from.wrapping_offset(at).cast());
                    fn int_load<T: Integer>(from: *const T, at: isize) -> V = V::int_load(from.wrapping_offset(at));
                    fn load_pairs<T: Integer>(from: *const T, at: isize) -> V = V::load_pairs(from.wrapping_offset(at));
                    fn load_quads<T>(from: *const T, at: isize) -> V = V::load_quads(from.wrapping_offset(at).cast());
                    fn load_quads_part<T>(from: *const T, at: isize, count: isize) -> V =
                        V::load_quads_part(from.wrapping_offset(at).cast(), count);
                    fn splat_quad<T>(from: *const T, at: isize) -> V =
                        V::int_splat($crate::tiles::quad(from.wrapping_offset(at)).into());
                    fn gather_quads<T>(from: *const T, at: isize, stride: isize, count: isize) -> V =
                        V::gather_quads(from.wrapping_offset(at).cast(), stride, count);
                    fn load_part<T>(from: *const T, at: isize, count: isize) -> V =
                        V::load_part(from.wrapping_offset(at).cast(), count);
                    fn gather_part<T: Float>(from: *const T, at: isize, stride: isize, count: isize) -> V =
                        V::gather(from.wrapping_offset(at), stride, count);
                    fn int_gather_part<T: Integer>(from: *const T, at: isize, stride: isize, count: isize) -> V =
                        V::int_gather(from.wrapping_offset(at), stride, count);

                    fn store<T>(a: V, to: *mut T, at: isize) -> () = a.store(to.wrapping_offset(at).cast());
                    fn stream<T>(a: V, to: *mut T, at: isize) -> () = a.stream(to.wrapping_offset(at).cast());
                    fn int_store<T: Integer>(a: V, to: *mut T, at: isize) -> () = a.int_store(to.wrapping_offset(at));
                    fn store_part<T>(a: V, to: *mut T, at: isize, count: isize) -> () =
                        a.store_part(to.wrapping_offset(at).cast(), count);
                }

                functions! {
                    extern $abi [#[$inline] $(#[$narrow])?]
                    fn int_load_part<T: Integer>(from: *const T, at: isize, count: isize) -> V =
                        V::int_load_part(from.wrapping_offset(at), count);
                    fn int_store_part<T: Integer>(a: V, to: *mut T, at: isize, count: isize) -> () =
                        a.int_store_part(to.wrapping_offset(at), count);
                    fn load_pairs_part<T: Integer>(from: *const T, at: isize, count: isize) -> V =
                        V::load_pairs_part(from.wrapping_offset(at), count);
                }

                #[$inline] $(#[$wide])?
                pub unsafe extern $abi fn shift_in<const COUNT: isize>(before: V, a: V) -> V {
                    unsafe { shuffles::shift_in(before, a, COUNT) }
                }

                /// The last `COUNT` lanes, over and over.
                #[$inline] $(#[$wide])?
                pub unsafe extern $abi fn repeat_last<const COUNT: isize>(a: V) -> V {
                    unsafe { shuffles::repeat_last(a, COUNT) }
                }

                /// In each lane, the bytes from the one at `OFFSET + STRIDE * lane` to the end of their lane in `a`.
                #[$inline] $(#[$wide])?
                pub unsafe extern $abi fn pick<const STRIDE: isize, const OFFSET: isize>(a: V) -> V {
                    let bytes = size_of::<V::Element>() as isize;
                    unsafe {
                        let counts = V::int_from_fn(|lane| (8 * ((OFFSET + STRIDE * lane) % bytes)) as i64);
                        a.permute(a, |lane| (OFFSET + STRIDE * lane) / bytes).shift_each_right(counts)
                    }
                }

                #[$inline] $(#[$wide])?
                pub unsafe extern $abi fn load_every<const STRIDE: isize, T>(from: *const T, at: isize) -> V {
                    unsafe { shuffles::load_every(from.wrapping_offset(at).cast(), STRIDE) }
                }

                #[inline(always)]
                pub unsafe fn load_transposed<const N: usize, T>(from: *const T, at: isize, stride: isize, ahead: isize) -> [V; N] {
                    unsafe { shuffles::load_transposed(from.wrapping_offset(at).cast(), stride, ahead) }
                }

                // These are too long for the compiler to inline of its own accord, or take code with the caller's features.
                functions! {
                    extern "Rust" [#[inline(always)]]
                    fn sin(a: V, scalar: impl Fn(V::Element) -> V::Element) -> V = a.sin(scalar);
                    fn cos(a: V, scalar: impl Fn(V::Element) -> V::Element) -> V = a.cos(scalar);
                    fn look_up_nibbles(a: V, table: u128) -> V = a.look_up_nibbles(table);
                    fn gather_four_quads<T>(from: *const T, at: isize, stride: isize, count: isize) -> [V; 4] =
                        V::gather_four_quads(from.wrapping_offset(at).cast(), stride * size_of::<T>() as isize, count);
                    fn erf(a: V) -> V = a.erf();
                    fn powf(a: V, b: V, scalar: impl Fn(V::Element, V::Element) -> V::Element) -> V =
                        a.powf(b, scalar);
                    fn atan2(a: V, b: V, scalar: impl Fn(V::Element, V::Element) -> V::Element) -> V =
                        a.atan2(b, scalar);
                    fn from_fn(lane: impl Fn(isize) -> V::Element) -> V = V::from_fn(lane);
                    fn int_from_fn(lane: impl Fn(isize) -> i64) -> V = V::int_from_fn(lane);
                    fn lane(a: V, index: isize) -> V::Element = a.lane(index);
                    fn int_lane(a: V, index: isize) -> i64 = a.int_lane(index);
                    fn gather<T: Float>(from: *const T, at: isize, stride: isize) -> V =
                        V::gather(from.wrapping_offset(at), stride, V::LANES);
                    fn int_gather<T: Integer>(from: *const T, at: isize, stride: isize) -> V =
                        V::int_gather(from.wrapping_offset(at), stride, V::LANES);
                    fn load_strided<T>(from: *const T, at: isize, stride: isize) -> V =
                        V::load_strided(from.wrapping_offset(at).cast(), stride);
                    fn scatter<T: Float>(a: V, to: *mut T, at: isize, stride: isize, count: isize) -> () =
                        a.scatter(to.wrapping_offset(at), stride, count);
                    fn store_strided<T>(a: V, to: *mut T, at: isize, stride: isize) -> () =
                        a.store_strided(to.wrapping_offset(at).cast(), stride);
                }
            }
        }
    };
}
pub(super) use operations;

/// Defines functions, one to a line, each with the attributes in brackets.
macro_rules! functions {
    (@one $abi:literal [$($attributes:tt)*] $($function:tt)*) => {
        $($attributes)*
        #[allow(unused_unsafe, clippy::unused_unit)]
        pub unsafe extern $abi fn $($function)*
    };
    (
        extern $abi:literal $attributes:tt
        $(fn $name:ident $(<$type:ident $(: $bound:ident)?>)? ($($arguments:tt)*) -> $result:ty = $body:expr;)*
    ) => {$(
        functions! { @one $abi $attributes $name $(<$type $(: $bound)?>)? ($($arguments)*) -> $result { unsafe { $body } } }
    )*};
}
pub(super) use functions;

/// Defines functions from vectors to a vector by the methods of the same names.
macro_rules! forward {
    (@one $abi:literal $attributes:tt $name:ident ($($operand:ident),*)) => {
        functions! { @one $abi $attributes $name($($operand: V),*) -> V { unsafe { V::$name($($operand),*) } } }
    };
    (extern $abi:literal $attributes:tt $($operands:tt: $($name:ident)*;)*) => {
        $($(forward! { @one $abi $attributes $name $operands })*)*
    };
}
pub(super) use forward;

/// Defines functions that combine all lanes, each followed by its method.
macro_rules! folds {
    (extern $abi:literal $attributes:tt $($name:ident $method:ident)*) => {$(
        functions! { @one $abi $attributes $name(a: V) -> V::Element { unsafe { a.fold(V::$method) } } }
    )*};
}
pub(super) use folds;
