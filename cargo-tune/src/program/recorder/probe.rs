//! Finds out whether a slice is in a cache, by timing a few loads from it just before the call.

use super::std::hint::black_box;
use super::std::mem::MaybeUninit;
use super::std::time::Instant;

/// A smaller slice costs little wherever it is.
const MIN_BYTES: usize = 4096;
/// A load from the last cache takes 10 to 35 ns, and one from memory 70 ns or more.
const MEMORY_NANOS: u64 = 55;
/// In sixteenths of the slice, and in an order that no prefetcher guesses.
const PLACES: [usize; 5] = [9, 1, 14, 4, 6];

/// # Safety
/// `start` points to as many `bytes`, which need not be initialised.
pub unsafe fn is_in_memory(start: *const u8, bytes: usize) -> bool {
    if bytes < MIN_BYTES {
        return false;
    }
    let origin = Instant::now();
    let mut before = 0;
    let mut time = |address: *const u8| {
        // An address that depends on the clock keeps the processor from starting the load early.
        black_box(unsafe { address.add(before as usize & 1).cast::<MaybeUninit<u8>>().read_volatile() });
        let now = origin.elapsed().as_nanos() as u64;
        now - super::std::mem::replace(&mut before, now)
    };
    let cached = black_box([0u8; 2]);
    let clock = time(cached.as_ptr()).min(time(cached.as_ptr()));
    let slow = PLACES.iter().filter(|&&place| time(unsafe { start.add(bytes / 16 * place) }) > clock + MEMORY_NANOS);
    2 * slow.count() > PLACES.len()
}
