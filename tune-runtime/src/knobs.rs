//! What the dispatch of a knob kernel calls.

mod narrowing;

pub use self::narrowing::{Type, UnknownType, Width, is_flat, is_sizeless};
use crate::cpu::Cpu;
use crate::types::same_type;

/// The CPU, at the highest level for which it also has the integer instructions that knob kernels are built with.
#[cfg(all(feature = "std", target_arch = "x86_64"))]
#[inline(always)]
pub fn cpu() -> Cpu {
    use std::is_x86_feature_detected as has;
    static DETECTED: std::sync::LazyLock<Cpu> = std::sync::LazyLock::new(|| {
        lowered(Cpu::current(), has!("bmi1") && has!("bmi2") && has!("lzcnt") && has!("popcnt"))
    });
    *DETECTED
}

/// The CPU, at the highest level for which the target also has the integer instructions of knob kernels.
#[cfg(not(all(feature = "std", target_arch = "x86_64")))]
#[inline(always)]
pub fn cpu() -> Cpu {
    let bits = cfg!(all(target_feature = "bmi1", target_feature = "bmi2"));
    let counts = cfg!(all(target_feature = "lzcnt", target_feature = "popcnt"));
    lowered(Cpu::current(), bits && counts)
}

#[inline(always)]
fn lowered(cpu: Cpu, has_bit_instructions: bool) -> Cpu {
    use crate::cpu::Level;
    let [vendor, family, model] = cpu.model();
    if cpu.has(Level::Avx2) && !has_bit_instructions { Cpu::new(Level::Portable, vendor, family, model) } else { cpu }
}

/// Whether `make`, which is not called, returns an `A`.
#[inline(always)]
pub fn makes<A: ?Sized, B>(_make: impl FnOnce() -> B) -> bool {
    same_type::<A, B>()
}

/// A value that a constraint can read.
#[diagnostic::on_unimplemented(
    message = "`require` cannot read a `{Self}`",
    note = "it reads integers, `bool`, `.len()`, and arguments that are declared as `f32` or `f64`"
)]
pub trait Whole {
    fn whole(&self) -> i128;
}

macro_rules! whole {
    ($($type:ty),*) => {$(
        impl Whole for $type {
            #[inline(always)]
            fn whole(&self) -> i128 {
                (*self).try_into().unwrap_or(i128::MAX)
            }
        }
    )*};
}

whole!(bool, u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize);

impl<T: Whole> Whole for &T {
    #[inline(always)]
    fn whole(&self) -> i128 {
        (**self).whole()
    }
}

/// Ends a call for whose arguments no configuration is valid, since any of them could give a wrong result.
#[cold]
#[track_caller]
pub fn refuse(kernel: &str, constraints: &str) -> ! {
    panic!("no configuration of `{kernel}` meets {constraints} for these arguments; add a value that suits them")
}
