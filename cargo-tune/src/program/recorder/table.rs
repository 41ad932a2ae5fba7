//! Finds the entry of a call without a lock, and makes it if need be. The table never grows.

use super::argument::{Argument, hash};
use super::layout::*;
use super::std::fmt::Write;
use super::std::string::String;
use super::std::sync::atomic::AtomicU64;
use super::std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

/// The leading bits of each size that tell calls apart, and how many entries may be made so.
///
/// Once there are too many different sizes, further ones are rounded, and at last only instances are told apart.
const PRECISIONS: [(u32, u64); 4] = [(u64::BITS, 1024), (4, 512), (1, 256), (0, 64)];

#[derive(Clone, Copy)]
pub struct Table(pub &'static [AtomicU64]);

impl Table {
    /// Where the call's entry starts, and whether it is new. `None` if there is no room.
    #[inline]
    pub fn entry(self, arguments: &[Argument]) -> Option<(usize, bool)> {
        for (level, &(bits, most)) in PRECISIONS.iter().enumerate() {
            let hash = hash(arguments, bits);
            match self.find(hash) {
                Ok(entry) => return Some((entry, false)),
                Err(_) if self.0[ENTRY_COUNTS + level].load(Relaxed) < most => {
                    return self.insert(hash, level, arguments);
                }
                Err(_) => {}
            }
        }
        None
    }

    /// The entry with this `hash`, or else the place in the index where it belongs. The index is at most half full.
    #[inline]
    fn find(self, hash: u64) -> Result<usize, usize> {
        let mut place = hash as usize;
        loop {
            place %= INDEX_WORDS;
            match self.0[INDEX + place].load(Acquire) as usize {
                0 => return Err(INDEX + place),
                entry if self.0[entry + HASH].load(Relaxed) == hash => return Ok(entry),
                _ => place += 1,
            }
        }
    }

    /// An entry is whole before the index names it, so that a process may end at any moment.
    #[cold]
    fn insert(self, hash: u64, level: usize, arguments: &[Argument]) -> Option<(usize, bool)> {
        let mut text = String::with_capacity(256);
        for Argument { kind, name, ty, value, element_bytes, .. } in arguments {
            let _ = writeln!(text, "{kind}\t{name}\t{ty}\t{value}\t{element_bytes}");
        }
        self.0[ENTRY_COUNTS + level].fetch_add(1, Relaxed);
        let length = (TEXT + text.len().div_ceil(8)).next_multiple_of(LINE_WORDS);
        let start = FIRST_ENTRY + self.0[USED].fetch_add(length as u64, Relaxed) as usize;
        let entry = self.0.get(start..start + length)?;
        entry[HASH].store(hash, Relaxed);
        entry[TEXT_BYTES].store(text.len() as u64, Relaxed);
        entry[IS_ROUNDED].store((level > 0) as u64, Relaxed);
        for (word, bytes) in entry[TEXT..].iter().zip(text.as_bytes().chunks(8)) {
            let mut padded = [0; 8];
            padded[..bytes.len()].copy_from_slice(bytes);
            word.store(u64::from_ne_bytes(padded), Relaxed);
        }
        loop {
            match self.find(hash) {
                // Another thread was quicker.
                Ok(entry) => return Some((entry, false)),
                Err(place) if self.0[place].compare_exchange(0, start as u64, AcqRel, Relaxed).is_ok() => {
                    return Some((start, true));
                }
                Err(_) => {}
            }
        }
    }
}
