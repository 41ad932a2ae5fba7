//! Lanes of 8 and 16 bits against scalar arithmetic.

use std::any::type_name;

use tune_runtime::inputs::Generator;
use tune_runtime::simd::{NarrowLanes, portable};

use crate::integers::ROUNDS;

/// Calls `$check::<V>()` for each register that runs here.
macro_rules! for_every_register {
    ($check:ident) => {{
        use tune_runtime::cpu::{Cpu, Level};

        // SAFETY: each instruction set is used only where it was detected.
        unsafe {
            $check::<portable::F32>();
            #[cfg(target_arch = "x86_64")]
            if Cpu::current().has(Level::Avx2) {
                $check::<tune_runtime::simd::avx2::F32>();
            }
            #[cfg(target_arch = "x86_64")]
            if Cpu::current().has(Level::Avx512) {
                $check::<tune_runtime::simd::avx512::F32>();
            }
            #[cfg(target_arch = "aarch64")]
            if Cpu::current().has(Level::Neon) {
                $check::<tune_runtime::simd::neon::F32>();
            }
            #[cfg(target_feature = "simd128")]
            if Cpu::current().has(Level::Simd128) {
                $check::<tune_runtime::simd::simd128::F32>();
            }
        }
    }};
}

/// Half of its bytes are ones at which a sum saturates or a sign changes.
unsafe fn draw<V: NarrowLanes>(generator: &mut Generator) -> V {
    let bytes: [u8; 64] = std::array::from_fn(|_| match generator.bits() {
        bits if bits & 1 == 0 => [0, 0x7f, 0x80, 0xff][bits as usize / 2 % 4],
        bits => (bits >> 8) as u8,
    });
    unsafe { std::mem::transmute_copy(&bytes) }
}

fn lanes<T: Copy, V: NarrowLanes>(register: V) -> Vec<T> {
    // SAFETY: any bits are an integer.
    let lane = |at| unsafe { (&raw const register).cast::<T>().add(at).read_unaligned() };
    (0..size_of::<V>() / size_of::<T>()).map(lane).collect()
}

#[test]
fn arithmetic_wraps_or_saturates_in_each_lane() {
    unsafe fn check<V: NarrowLanes>() {
        let mut generator = Generator(11);
        for _ in 0..ROUNDS {
            let [a, b] = [(); 2].map(|()| unsafe { draw::<V>(&mut generator) });
            macro_rules! check_operation {
                ($name:ident, $scalar:expr, $($ty:ty),+) => {$({
                    let scalar: fn($ty, $ty) -> $ty = $scalar;
                    let pairs = lanes::<$ty, V>(a).into_iter().zip(lanes::<$ty, V>(b));
                    let (found, name) = (lanes::<$ty, V>(unsafe { a.$name::<$ty>(b) }), stringify!($name));
                    assert_eq!(found, Vec::from_iter(pairs.map(|(a, b)| scalar(a, b))), "{name}, {}", type_name::<V>());
                })+};
            }
            check_operation!(narrow_add, |a, b| a.wrapping_add(b), i8, i16);
            check_operation!(narrow_sub, |a, b| a.wrapping_sub(b), i8, i16);
            check_operation!(narrow_min, |a, b| a.min(b), i8, u8, i16, u16);
            check_operation!(narrow_max, |a, b| a.max(b), i8, u8, i16, u16);
            check_operation!(narrow_equal, |a, b| if a == b { -1 } else { 0 }, i8, i16);
            check_operation!(narrow_greater, |a, b| if a > b { -1 } else { 0 }, i8, i16);
            check_operation!(saturating_add, |a, b| a.saturating_add(b), i8, u8, i16, u16);
            check_operation!(saturating_sub, |a, b| a.saturating_sub(b), i8, u8, i16, u16);
        }
    }
    for_every_register!(check);
}

#[test]
fn bytes_are_looked_up_summed_widened_and_narrowed() {
    unsafe fn check<V: NarrowLanes>() {
        let mut generator = Generator(12);
        let table: [u8; 256] = std::array::from_fn(|_| generator.bits() as u8);
        for _ in 0..ROUNDS {
            unsafe {
                let [a, b] = [(); 2].map(|()| draw::<V>(&mut generator));
                let (bytes, half) = (lanes::<u8, V>(a), size_of::<V>() / 2);
                let looked_up = Vec::from_iter(bytes.iter().map(|&byte| table[usize::from(byte)]));
                assert_eq!(lanes::<u8, V>(a.look_up_bytes(&table)), looked_up);

                let sums = bytes.chunks(8).map(|eight| eight.iter().copied().map(u64::from).sum::<u64>() << 8);
                let totals = Vec::from_iter(sums.zip(lanes(b)).map(|(sum, total)| sum.wrapping_add(total)));
                assert_eq!(lanes::<u64, V>(b.add_bytes(a, 8)), totals);

                let signs = bytes.iter().rev().fold(0, |signs, &byte| signs << 1 | u64::from(byte >> 7));
                assert_eq!(a.byte_signs(), signs);

                let widened = V::load_widened(bytes.as_ptr().cast::<i8>());
                assert_eq!(lanes::<i16, V>(widened), Vec::from_iter(bytes[..half].iter().map(|&it| (it as i8).into())));
                let mut narrowed = vec![0; half];
                widened.store_low_bytes(narrowed.as_mut_ptr());
                assert_eq!(narrowed, bytes[..half]);

                let (count, mut stored) = (generator.bits() as usize % bytes.len(), vec![0; bytes.len()]);
                a.store_bytes(stored.as_mut_ptr(), count as isize);
                assert_eq!(stored, [&bytes[..count], &vec![0; bytes.len() - count]].concat());
                assert_eq!(lanes::<u8, V>(V::load_bytes(bytes.as_ptr(), count as isize)), stored);
            }
        }
    }
    for_every_register!(check);
}
