//! Finds the loops in C, and converts their arguments and results.

use std::sync::LazyLock;

use libloading::Library;

pub const COMPILERS: [&str; 2] = ["gcc", "clang"];

/// The function `name` as each of the [`COMPILERS`] made it.
pub fn addresses(name: &str) -> [*const (); 2] {
    static LIBRARIES: LazyLock<[Library; 2]> = LazyLock::new(|| {
        // SAFETY: the build script made them of sources without initialisers.
        COMPILERS.map(|compiler| unsafe { Library::new(format!("{}/{compiler}.so", env!("OUT_DIR"))) }.expect(compiler))
    });
    // SAFETY: any symbol is an address.
    LIBRARIES.each_ref().map(|library| *unsafe { library.get::<*const ()>(name) }.expect(name))
}

pub trait Argument {
    type InC;
    fn into_c(self) -> Self::InC;
}

pub trait Returned {
    type InC;
    fn from_c(value: Self::InC) -> Self;
}

macro_rules! same_in_c {
    ($($ty:ty),+) => {$(
        impl Argument for $ty {
            type InC = Self;
            fn into_c(self) -> Self {
                self
            }
        }

        impl Returned for $ty {
            type InC = Self;
            fn from_c(value: Self) -> Self {
                value
            }
        }
    )+};
}

same_in_c!((), bool, u8, u32, u64, usize, i32, i64, f32);

macro_rules! pointer_in_c {
    ($([$($generics:tt)*] $ty:ty),+) => {$(
        impl<$($generics)*> Argument for &$ty {
            type InC = *const T;
            fn into_c(self) -> *const T {
                self.as_ptr()
            }
        }

        impl<$($generics)*> Argument for &mut $ty {
            type InC = *mut T;
            fn into_c(self) -> *mut T {
                self.as_mut_ptr()
            }
        }
    )+};
}

pointer_in_c!([T] Vec<T>, [T, const N: usize] [T; N]);

/// In C, -1 stands for `None`.
impl Returned for Option<usize> {
    type InC = isize;
    fn from_c(value: isize) -> Self {
        value.try_into().ok()
    }
}
