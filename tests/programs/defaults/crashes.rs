//! Kernels that once stopped or hung the build.

use autotune::autotune;

use self::globs::m0::*;

#[autotune(case(picks = vec![3; 4096], table = vec![1.0; 16]))]
fn lookup_sum(picks: &[u32], table: &[f32]) -> f32 {
    picks.iter().map(|&pick| table[pick as usize]).sum()
}

#[autotune(case(ids = vec![7; 4096], limit = 100))]
fn all_below(ids: &[u32], limit: u32) -> bool {
    for &id in ids {
        if id >= limit {
            return false;
        }
    }
    true
}

#[autotune(case(n = 64, a = autotune::random::<f32>(256), at = autotune::random::<u8>(64)))]
fn gather(n: usize, a: &[f32], at: &[u8]) -> Vec<f32> {
    let mut out = vec![0.0f32; n];
    for i in 0..n {
        out[i] = a[at[i] as usize];
    }
    out
}

mod globs {
    pub mod m0 {
        pub use crate::crashes::globs::{m1::*, m2::*, m3::*, m4::*, m5::*, m6::*, m7::*, m8::*};
        pub const S0: f32 = 1.0;
    }
    pub mod m1 {
        pub use crate::crashes::globs::{m0::*, m2::*, m3::*, m4::*, m5::*, m6::*, m7::*, m8::*};
        pub const S1: f32 = 1.0;
    }
    pub mod m2 {
        pub use crate::crashes::globs::{m0::*, m1::*, m3::*, m4::*, m5::*, m6::*, m7::*, m8::*};
        pub const S2: f32 = 1.0;
    }
    pub mod m3 {
        pub use crate::crashes::globs::{m0::*, m1::*, m2::*, m4::*, m5::*, m6::*, m7::*, m8::*};
        pub const S3: f32 = 1.0;
    }
    pub mod m4 {
        pub use crate::crashes::globs::{m0::*, m1::*, m2::*, m3::*, m5::*, m6::*, m7::*, m8::*};
        pub const S4: f32 = 1.0;
    }
    pub mod m5 {
        pub use crate::crashes::globs::{m0::*, m1::*, m2::*, m3::*, m4::*, m6::*, m7::*, m8::*};
        pub const S5: f32 = 1.0;
    }
    pub mod m6 {
        pub use crate::crashes::globs::{m0::*, m1::*, m2::*, m3::*, m4::*, m5::*, m7::*, m8::*};
        pub const S6: f32 = 1.0;
    }
    pub mod m7 {
        pub use crate::crashes::globs::{m0::*, m1::*, m2::*, m3::*, m4::*, m5::*, m6::*, m8::*};
        pub const S7: f32 = 1.0;
    }
    pub mod m8 {
        pub use crate::crashes::globs::{m0::*, m1::*, m2::*, m3::*, m4::*, m5::*, m6::*, m7::*};
        pub const S8: f32 = 1.0;
    }
}

#[autotune(case(n = 64))]
fn scaled_total(n: usize, a: &[f32]) -> f32 {
    (S0 + S8) * a[..n].iter().sum::<f32>()
}

pub fn check() {
    assert_eq!(lookup_sum(&[1; 64], &[2.0; 4]), 128.0);
    assert!(all_below(&[1, 2], 3) && !all_below(&[1, 3], 3));
    assert_eq!(gather(2, &[1.0, 2.0], &[1, 0]), [2.0, 1.0]);
    assert_eq!(scaled_total(2, &[1.0, 2.0]), 6.0);
}
