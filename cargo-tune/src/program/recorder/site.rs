//! What a kernel's hook calls: it counts the call, now and then looks at its slices, and times it.

use super::argument::{Argument, hash};
use super::layout::*;
use super::std::cell::Cell;
use super::std::sync::OnceLock;
use super::std::sync::atomic::AtomicU64;
use super::std::sync::atomic::Ordering::Relaxed;
use super::std::time::{Duration, Instant};
use super::std::{format, fs, process, slice, thread_local};
use super::table::Table;
use super::{mapping, probe};

/// Probing takes about a microsecond for each slice, so a thread does it no more often than this.
const PROBE_PERIOD: Duration = Duration::from_micros(200);
const CLOCK_SAMPLES: usize = 16;
/// Inputs are kept for the first few shapes, and then for one of each order of magnitude, within these limits.
const FIRST_KEPT_CALLS: u64 = 16;
const MAX_KEPT_CALLS: u64 = 64;
const MAX_KEPT_BYTES: u64 = 512 << 20;

static THREADS: AtomicU64 = AtomicU64::new(0);

thread_local! {
    /// Only the outermost call of a recursive kernel counts.
    static IS_INSIDE: Cell<bool> = const { Cell::new(false) };
    static LAST_PROBE: Cell<Option<Instant>> = const { Cell::new(None) };
    /// Threads count in different cache lines, lest they wait for each other.
    static LINE: usize = (THREADS.fetch_add(1, Relaxed) + process::id() as u64) as usize % COUNTER_LINES;
}

pub struct Site {
    path: &'static str,
    table: OnceLock<Option<Table>>,
}

/// A call that is under way, and is timed until this is dropped.
pub struct Call {
    /// Whether it is to run as written.
    pub is_plain: bool,
    timer: Option<(&'static AtomicU64, Instant)>,
}

impl Site {
    pub const fn new(path: &'static str) -> Self {
        Self { path, table: OnceLock::new() }
    }

    #[cold]
    fn open(&self) -> Option<Table> {
        let (words, idle) = (mapping::words(self.path)?, (0..CLOCK_SAMPLES).map(|_| Instant::now().elapsed()));
        words[CLOCK_NANOS].store(idle.min()?.as_nanos() as u64, Relaxed);
        Some(Table(words))
    }

    #[inline(never)]
    pub fn start(&self, arguments: &[Argument]) -> Call {
        let Some(table) = *self.table.get_or_init(|| self.open()) else {
            return Call { is_plain: false, timer: None };
        };
        let is_plain = self.is_plain();
        let Some((start, is_new)) = (!IS_INSIDE.get()).then(|| table.entry(arguments)).flatten() else {
            return Call { is_plain, timer: None };
        };
        let entry = &table.0[start..];
        let counters = &entry[COUNTERS + LINE.with(|line| *line) * LINE_WORDS..];
        counters[0].fetch_add(1, Relaxed);
        let mut now = Instant::now();
        let keeps = is_new && table.0[KEEPS_INPUTS].load(Relaxed) != 0;
        let probes = LAST_PROBE.get().is_none_or(|last| now - last > PROBE_PERIOD);
        if probes {
            probe_slices(entry, arguments);
        }
        if keeps {
            self.keep_inputs(table, start, arguments);
        }
        if probes || keeps {
            now = Instant::now();
            LAST_PROBE.set(Some(now));
        }
        IS_INSIDE.set(true);
        Call { is_plain, timer: Some((&counters[1], now)) }
    }

    /// Whether the calls of this run are to be as written.
    pub fn is_plain(&self) -> bool {
        self.table.get_or_init(|| self.open()).is_some_and(|table| table.0[IS_PLAIN].load(Relaxed) != 0)
    }

    /// Writes each slice to a file, which is named after the table, the entry and the line of the argument.
    #[cold]
    fn keep_inputs(&self, Table(words): Table, entry: usize, arguments: &[Argument]) {
        let (start, magnitude) = (Instant::now(), hash(arguments, 1) as usize);
        let (word, bit) = (&words[KEPT_HASHES + magnitude / 64 % KEPT_HASH_WORDS], 1 << (magnitude % 64));
        let is_new = word.fetch_or(bit, Relaxed) & bit == 0;
        let bytes: u64 = arguments.iter().map(|argument| argument.bytes() as u64).sum();
        if words[KEPT_CALLS].load(Relaxed) >= if is_new { MAX_KEPT_CALLS } else { FIRST_KEPT_CALLS }
            || words[KEPT_BYTES].load(Relaxed) + bytes > MAX_KEPT_BYTES
        {
            return;
        }
        words[KEPT_CALLS].fetch_add(1, Relaxed);
        words[KEPT_BYTES].fetch_add(bytes, Relaxed);
        for (line, argument) in arguments.iter().enumerate().filter(|(_, it)| it.kind == SLICE && it.bytes() > 0) {
            // SAFETY: the slice is that long, and its bytes are only copied. A file that is cut short is not used.
            let contents = unsafe { slice::from_raw_parts(argument.start, argument.bytes()) };
            let _ = fs::write(format!("{}.{entry}.{line}", self.path), contents);
        }
        words[KEEPING_NANOS].fetch_add(start.elapsed().as_nanos() as u64, Relaxed);
    }
}

#[cold]
fn probe_slices(entry: &[AtomicU64], arguments: &[Argument]) {
    entry[PROBES].fetch_add(1, Relaxed);
    for (word, argument) in entry[SLICES..COUNTERS].iter().zip(arguments.iter().filter(|argument| argument.is_slice()))
    {
        // SAFETY: the slice is that long.
        let is_in_memory = unsafe { probe::is_in_memory(argument.start, argument.bytes()) };
        word.fetch_or(argument.start.addr() as u64 % (1 << OFFSET_BITS), Relaxed);
        word.fetch_add((is_in_memory as u64) << OFFSET_BITS, Relaxed);
    }
}

impl Drop for Call {
    #[inline]
    fn drop(&mut self) {
        if let Some((nanos, start)) = self.timer {
            nanos.fetch_add(start.elapsed().as_nanos() as u64, Relaxed);
            IS_INSIDE.set(false);
        }
    }
}
