//! Seeded values for cases.

use core::cell::Cell;
use core::ops::{Range, RangeInclusive};
pub use std::string::String;
pub use std::vec::Vec;

/// SplitMix64. Its own few lines keep this crate, which trials compile without Cargo, free of dependencies.
pub struct Generator(pub u64);

impl Generator {
    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }
}

/// A type of which [`random`] makes values.
#[diagnostic::on_unimplemented(
    message = "`autotune::random` cannot make a `{Self}`",
    note = "it makes integers, floats, `bool` and arrays of them; map those to your type"
)]
pub trait Random {
    #[doc(hidden)]
    fn draw(generator: &mut Generator) -> Self;

    /// The highest or the lowest value that `draw` can give.
    #[doc(hidden)]
    fn extreme(is_highest: bool) -> Self;
}

macro_rules! draw {
    ($($type:ty),* => $ends:expr, |$generator:ident| $value:expr) => {$(
        impl Random for $type {
            #[inline]
            fn draw($generator: &mut Generator) -> Self {
                $value
            }

            #[inline]
            fn extreme(is_highest: bool) -> Self {
                $ends[usize::from(is_highest)]
            }
        }
    )*};
}

draw!(u8, u16, u32, usize, i8, i16, i32, i64, isize => [Self::MIN, Self::MAX], |generator| generator.bits() as Self);
draw!(u64 => [0, Self::MAX], |generator| generator.bits());
draw!(u128, i128 => [Self::MIN, Self::MAX], |generator| {
    Self::from(generator.bits()) << 64 | Self::from(generator.bits())
});
draw!(bool => [false, true], |generator| generator.bits() & 1 == 1);
draw!(f32 => [-1.0, 1.0 - Self::EPSILON], |generator| (generator.bits() >> 40) as f32 / (1u32 << 23) as f32 - 1.0);
draw!(f64 => [-1.0, 1.0 - Self::EPSILON], |generator| (generator.bits() >> 11) as f64 / (1u64 << 52) as f64 - 1.0);

impl<T: Random, const N: usize> Random for [T; N] {
    fn draw(generator: &mut Generator) -> Self {
        core::array::from_fn(|_| T::draw(generator))
    }

    fn extreme(is_highest: bool) -> Self {
        core::array::from_fn(|_| T::extreme(is_highest))
    }
}

/// Makes `len` seeded values: integers over their whole range, floats from -1 up to 1 and never denormal.
///
/// Each call gives new values, and each thread sees the same sequence of them in every run.
///
/// ```
/// # use tune_runtime::inputs as autotune;
/// let first_call = || std::thread::spawn(|| autotune::random::<f32>(100_000)).join().unwrap();
/// let values = first_call();
/// assert!(values.iter().all(|value| (-1.0..1.0).contains(value) && !value.is_subnormal()));
/// assert_eq!(values, first_call());
/// assert_ne!(autotune::random::<[u8; 3]>(9), autotune::random::<[u8; 3]>(9));
/// ```
pub fn random<T: Random>(len: usize) -> Vec<T> {
    seeded(len, T::draw, T::extreme)
}

/// A range from which [`random_in`] draws values.
#[diagnostic::on_unimplemented(
    message = "`autotune::random_in` cannot draw a `{T}` from `{Self}`",
    note = "it takes `low..high` or `low..=high`, of integers up to 64 bits or of floats"
)]
pub trait Interval<T> {
    /// Its least and its greatest value, unless it is empty.
    #[doc(hidden)]
    fn ends(&self) -> Option<[T; 2]>;

    #[doc(hidden)]
    fn draw(&self, ends: [T; 2], generator: &mut Generator) -> T;
}

macro_rules! intervals {
    ($($type:ty),* => |$end:ident| $before:expr, |$low:ident, $high:ident, $bits:ident| $value:expr) => {$(
        impl Interval<$type> for RangeInclusive<$type> {
            fn ends(&self) -> Option<[$type; 2]> {
                (!self.is_empty()).then(|| [*self.start(), *self.end()])
            }

            fn draw(&self, [$low, $high]: [$type; 2], generator: &mut Generator) -> $type {
                let $bits = generator.bits();
                ($value as $type).clamp($low, $high)
            }
        }

        impl Interval<$type> for Range<$type> {
            fn ends(&self) -> Option<[$type; 2]> {
                let $end = self.end;
                (!self.is_empty()).then(|| [self.start, $before])
            }

            fn draw(&self, ends: [$type; 2], generator: &mut Generator) -> $type {
                (ends[0]..=ends[1]).draw(ends, generator)
            }
        }
    )*};
}

intervals!(u8, u16, u32, u64, usize, i8, i16, i32, i64, isize => |end| end - 1, |low, high, bits| {
    low as i128 + i128::from(bits) % (high as i128 - low as i128 + 1)
});
intervals!(f32, f64 => |end| end.next_down(), |low, high, bits| {
    let share = (bits >> 11) as f64 / (1u64 << 53) as f64;
    let [low, high] = [low, high].map(f64::from);
    low * (1.0 - share) + high * share
});

/// Makes `len` seeded numbers that are spread evenly over `range`, in the way of [`random`].
///
/// # Panics
/// If the range is empty.
///
/// ```
/// # use tune_runtime::inputs as autotune;
/// let indices: Vec<usize> = autotune::random_in(1000, 3..6);
/// assert_eq!([indices.iter().min(), indices.iter().max()], [Some(&3), Some(&5)]);
/// assert!(autotune::random_in::<f32>(1000, 0.5..2.0).iter().all(|value| (0.5..2.0).contains(value)));
/// assert!(autotune::random_in(1000, i64::MIN..=i64::MAX).iter().any(|&value| value < 0));
/// ```
#[track_caller]
pub fn random_in<T: Copy>(len: usize, range: impl Interval<T>) -> Vec<T> {
    let ends = range.ends().expect("the range of `autotune::random_in` is empty; let its end lie above its start");
    seeded(len, |generator| range.draw(ends, generator), |is_highest| ends[usize::from(is_highest)])
}

fn seeded<T>(len: usize, draw: impl Fn(&mut Generator) -> T, extreme: impl Fn(bool) -> T) -> Vec<T> {
    let (len, end) = STEERING.get().map_or((len, None), |steering| steering(len));
    if let Some(is_highest) = end {
        return (0..len).map(|_| extreme(is_highest)).collect();
    }
    let mut generator = Generator(STATE.get());
    let values = (0..len).map(|_| draw(&mut generator)).collect();
    STATE.set(generator.0);
    values
}

/// From the length that [`random`] is asked for, gives the length to make, and any extreme to make it of.
pub type Steering = fn(usize) -> (usize, Option<bool>);

std::thread_local! {
    static STATE: Cell<u64> = const { Cell::new(0) };
    static STEERING: Cell<Option<Steering>> = const { Cell::new(None) };
}

/// Lets a knob kernel's harness decide what [`random`] makes on this thread.
pub fn steer(steering: Steering) {
    STEERING.set(Some(steering));
}

/// Gives this thread the values that a new one would see, where there can be no new one.
#[cfg(all(feature = "trial", target_family = "wasm"))]
pub(crate) fn restart() {
    STATE.set(0);
    STEERING.set(None);
}
