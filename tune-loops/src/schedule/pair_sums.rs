//! How `pmaddubsw` makes an exact dot product of bytes. It adds two products in an `i16`, and saturates.

/// The greatest value of four bits.
const NIBBLE: i32 = 15;

#[derive(Clone, Copy)]
pub struct PairSums {
    /// Whether each unsigned byte is taken as two nibbles, since two whole products might not fit.
    pub takes_nibbles: bool,
    /// How many results can be added up as `i16`s.
    pub batch: usize,
}

impl PairSums {
    /// For bytes that are no greater in size than these limits.
    pub fn new([unsigned, signed]: [u8; 2]) -> Self {
        let batch = |unsigned: i32| i32::from(i16::MAX) / (2 * unsigned * i32::from(signed)).max(1);
        let takes_nibbles = batch(unsigned.into()) == 0;
        Self { takes_nibbles, batch: batch(if takes_nibbles { NIBBLE } else { unsigned.into() }) as usize }
    }
}
