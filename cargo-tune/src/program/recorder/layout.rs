//! Where things lie in a kernel's file, in words of 64 bits: a header, an index, and an entry for each shape of call.

pub const WORDS: usize = 1 << 19;

/// Set by `cargo tune`, for calls to run as written and for their inputs to be kept.
pub const IS_PLAIN: usize = 0;
pub const KEEPS_INPUTS: usize = 1;
/// What reading the clock adds to the time of each call.
pub const CLOCK_NANOS: usize = 2;
/// The words that entries have taken.
pub const USED: usize = 8;
pub const KEPT_CALLS: usize = 9;
pub const KEPT_BYTES: usize = 10;
pub const KEEPING_NANOS: usize = 11;
/// How many entries each precision has.
pub const ENTRY_COUNTS: usize = 16;
/// A bit for the hash of each order of magnitude whose inputs were kept.
pub const KEPT_HASHES: usize = 32;
pub const KEPT_HASH_WORDS: usize = 32;
/// An open hash table of where entries start.
pub const INDEX: usize = 64;
pub const INDEX_WORDS: usize = 4096;
pub const FIRST_ENTRY: usize = INDEX + INDEX_WORDS;

/// The rest is counted from the start of an entry.
pub const HASH: usize = 0;
pub const TEXT_BYTES: usize = 1;
/// Whether it also counts calls with nearby sizes.
pub const IS_ROUNDED: usize = 2;
pub const PROBES: usize = 3;
/// For each of the first slices, the low bits of all its addresses, and above those the probes that found it in memory.
pub const SLICES: usize = 8;
pub const MAX_SLICES: usize = 24;
pub const OFFSET_BITS: u32 = 6;
/// The calls and then their nanoseconds, in a cache line for each of several threads.
pub const COUNTERS: usize = SLICES + MAX_SLICES;
pub const COUNTER_LINES: usize = 16;
pub const LINE_WORDS: usize = 8;
/// A line for each argument of its first call: its kind, name, type, value and the bytes of an element, with tabs between.
pub const TEXT: usize = COUNTERS + COUNTER_LINES * LINE_WORDS;

/// What an argument is.
pub const GENERIC: char = 'g';
pub const CONSTANT: char = 'c';
pub const NUMBER: char = 'n';
pub const SLICE: char = 's';
/// A slice whose elements own memory, and so cannot be kept.
pub const OWNERS: char = 'o';
pub const OTHER: char = '?';
