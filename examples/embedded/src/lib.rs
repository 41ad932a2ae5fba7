//! For a microcontroller: `cargo build --release -p embedded --lib --no-default-features --target thumbv7em-none-eabihf`.

#![no_std]

use autotune::autotune;

/// Filters `input`, which is `taps.len() - 1` samples longer than `output`.
#[autotune(no_alloc, case(taps = [0.25; 31].to_vec(), n = 256), original = filter_plain, schedule = filter_schedule)]
pub fn filter(n: usize, taps: &[f32], input: &[f32], output: &mut [f32]) {
    for t in 0..n {
        let mut sum = 0.0;
        for k in 0..taps.len() {
            sum += taps[k] * input[t + k];
        }
        output[t] = sum;
    }
}

/// The CRC-32 of zip and Ethernet, `BITS` at a time.
#[autotune(knobs(BITS = [1, 2, 4, 8]), case(bytes = [0xa7; 1024]), schedule = crc_schedule)]
pub fn crc(bytes: &[u8]) -> u32 {
    let table = const { &crc_table(BITS) };
    let step = |crc: u32, _| (crc >> BITS) ^ table[crc as usize % (1 << BITS)];
    !bytes.iter().fold(!0, |crc, &byte| (0..8 / BITS).fold(crc ^ u32::from(byte), step))
}

const fn crc_table(bits: usize) -> [u32; 256] {
    let (mut table, mut turn) = ([0; 256], 0);
    while turn < bits << bits {
        let (index, is_first) = (turn / bits, turn.is_multiple_of(bits));
        let crc = if is_first { index as u32 } else { table[index] };
        table[index] = (crc >> 1) ^ ((crc & 1) * 0xedb8_8320);
        turn += 1;
    }
    table
}
