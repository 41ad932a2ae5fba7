//! Operations that move values between lanes, against indexing.

use tune_runtime::inputs::Generator;
use tune_runtime::simd::{Float, Functions, Shuffles};

use crate::for_every_vector;
use crate::integers::{ROUNDS, assert_lanes, draw, vector};

#[test]
fn lanes_are_permuted_compressed_and_looked_up() {
    unsafe fn check<V: Functions + Shuffles>() {
        let (mut generator, lanes) = (Generator(3), V::LANES as usize);
        for _ in 0..ROUNDS {
            let both = [draw::<V>(&mut generator), draw::<V>(&mut generator)].concat();
            let sources = Vec::from_iter((0..lanes).map(|_| generator.bits() as usize % both.len()));
            let (table, kept) = (Vec::from_iter(both.iter().map(|&it| V::Element::from_pattern(it))), generator.bits());
            let kept_lanes = Vec::from_iter((0..lanes).filter(|lane| kept >> lane & 1 == 1));
            unsafe {
                let (a, b) = (vector::<V>(&both), vector::<V>(&both[lanes..]));
                assert_lanes(a.permute(b, |lane| sources[lane as usize] as isize), |lane| both[sources[lane]]);

                let indices = V::int_from_fn(|lane| sources[lane as usize] as i64 - lanes as i64);
                assert_lanes(indices.look_up(table.as_ptr().add(lanes)), |lane| both[sources[lane]]);

                let signs = V::int_from_fn(|lane| -((kept >> lane & 1) as i64)).signs();
                assert_eq!(signs, kept & ((1 << lanes) - 1));
                let packed = a.compress(signs);
                for (to, &from) in kept_lanes.iter().enumerate() {
                    assert_eq!(packed.int_lane(to as isize), both[from]);
                }
            }
        }
    }
    for_every_vector!(check);
}

#[test]
fn a_partial_store_ends_at_its_count() {
    unsafe fn check<V: Functions + Shuffles>() {
        for count in 0..=V::LANES {
            let (mut bytes, mut shorts) = ([9u8; 17], [9i16; 17]);
            unsafe {
                let numbers = V::int_from_fn(|lane| 0x1_0170 + lane as i64);
                numbers.int_store_part(bytes.as_mut_ptr(), count);
                numbers.int_store_part(shorts.as_mut_ptr(), count);
            }
            let expected: [i16; 17] = std::array::from_fn(|at| if at < count as usize { 0x170 + at as i16 } else { 9 });
            assert_eq!((bytes, shorts), (expected.map(|short| short as u8), expected));
        }
    }
    for_every_vector!(check);
}
