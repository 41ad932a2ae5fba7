//! Checks the library's kernels, and says what each runs here.

use embedded::{crc, crc_schedule, filter, filter_plain, filter_schedule};

fn main() {
    let input: Vec<f32> = (0..300u16).map(|t| f32::from(t % 17)).collect();
    let (taps, mut tuned, mut plain) = (&input[..29], [0.0; 251], [0.0; 251]);
    filter(251, taps, &input, &mut tuned);
    filter_plain(251, taps, &input, &mut plain);
    assert_eq!((tuned, crc(b"123456789")), (plain, 0xcbf4_3926));
    println!("filter: {}", filter_schedule(251, taps, &input, &mut tuned));
    println!("crc: {}", crc_schedule(b"123456789"));
}
