//! A kernel's file of calls, as `cargo tune` prepares it for a run and reads it afterwards. See [`recorder`](super::recorder).

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use tune_core::{Error, Result};

use super::recorder::layout::*;

/// All calls of a kernel in one run.
#[derive(Default)]
pub struct Calls {
    pub shapes: Vec<Shape>,
    /// What writing inputs to files added to the run.
    pub keeping_seconds: f64,
}

/// The calls with one instance and one set of sizes.
pub struct Shape {
    /// By parameter, as `type_name` or a literal spells them.
    pub generics: BTreeMap<String, String>,
    /// Those of its first call, by name.
    pub arguments: BTreeMap<String, Argument>,
    pub calls: u64,
    pub seconds: f64,
    pub probes: u64,
    /// Whether it also counts calls with nearby sizes.
    pub is_rounded: bool,
}

pub struct Argument {
    /// One of the kinds in [`layout`](super::recorder::layout).
    pub kind: char,
    pub ty: String,
    /// An integer, the bits of an `f64`, or a slice's length.
    pub value: u64,
    /// The low bits of all addresses that the slice had when it was probed.
    pub offset: u8,
    /// How many probes found it in no cache.
    pub in_memory: u64,
    /// The file with its contents.
    pub kept: Option<PathBuf>,
}

impl Argument {
    pub fn is_slice(&self) -> bool {
        matches!(self.kind, SLICE | OWNERS)
    }
}

impl Shape {
    pub fn has_kept_inputs(&self) -> bool {
        self.arguments.values().any(|argument| argument.kept.is_some())
    }
}

/// The words in the file that are in use.
fn used_words(path: &Path) -> io::Result<Vec<u64>> {
    let mut file = File::open(path)?;
    let mut read = |words: usize| {
        let mut bytes = vec![0; 8 * words];
        file.read_exact(&mut bytes)
            .map(|()| Vec::from_iter(bytes.as_chunks().0.iter().copied().map(u64::from_ne_bytes)))
    };
    let header = read(FIRST_ENTRY)?;
    let entries = read((header[USED] as usize).min(WORDS - FIRST_ENTRY))?;
    Ok([header, entries].concat())
}

/// Makes the file at `path` ready for a run. All of it is written, since a full disk would end a program that maps a hole.
pub fn prepare(path: &Path, is_plain: bool, keeps_inputs: bool) -> Result<()> {
    let mut words = vec![0; used_words(path).map_or(WORDS, |used| used.len())];
    (words[IS_PLAIN], words[KEEPS_INPUTS]) = (u64::from(is_plain), u64::from(keeps_inputs));
    let mut bytes = vec![0; 8 * words.len()];
    bytes.as_chunks_mut().0.iter_mut().zip(&words[..USED]).for_each(|(bytes, word)| *bytes = word.to_ne_bytes());
    let file = File::options().write(true).create(true).truncate(false).open(path);
    file.and_then(|mut file| file.write_all(&bytes)).map_err(Error::io("write", path))
}

impl Calls {
    pub fn read(path: &Path) -> Result<Self> {
        let words = used_words(path).map_err(Error::io("read", path))?;
        let mut starts = Vec::from_iter(words[INDEX..FIRST_ENTRY].iter().map(|&start| start as usize));
        starts.retain(|&start| start != 0);
        starts.sort_unstable();
        let shapes = starts.into_iter().filter_map(|start| shape(words.get(start..)?, path, start, words[CLOCK_NANOS]));
        let shapes = shapes.filter(|shape| shape.calls > 0).collect();
        Ok(Self { shapes, keeping_seconds: words[KEEPING_NANOS] as f64 / 1e9 })
    }

    pub fn count(&self) -> u64 {
        self.shapes.iter().map(|shape| shape.calls).sum()
    }

    pub fn seconds(&self) -> f64 {
        self.shapes.iter().fold(0.0, |sum, shape| sum + shape.seconds)
    }
}

/// `entry` begins at the word `start` of the file at `path`.
fn shape(entry: &[u64], path: &Path, start: usize, clock_nanos: u64) -> Option<Shape> {
    let length = *entry.get(TEXT_BYTES)? as usize;
    let text = Vec::from_iter(entry.get(TEXT..)?.iter().flat_map(|word| word.to_ne_bytes()).take(length));
    let sum = |word: usize| entry[COUNTERS + word..TEXT].iter().step_by(LINE_WORDS).sum::<u64>();
    let (mut generics, mut arguments, mut probed) = (BTreeMap::new(), BTreeMap::new(), entry[SLICES..COUNTERS].iter());
    for (number, line) in String::from_utf8(text).ok()?.lines().enumerate() {
        let [kind, name, ty, value, element_bytes] = Vec::from_iter(line.split('\t'))[..] else { return None };
        let (kind, name, value) = (kind.parse().ok()?, name.to_owned(), value.parse::<u64>().ok()?);
        match (kind, ty) {
            (GENERIC, _) => drop(generics.insert(name, ty.to_owned())),
            (CONSTANT, "bool") => drop(generics.insert(name, (value != 0).to_string())),
            (CONSTANT, _) if ty.starts_with('u') => drop(generics.insert(name, value.to_string())),
            (CONSTANT, _) => drop(generics.insert(name, (value as i64).to_string())),
            _ => {
                let word = if matches!(kind, SLICE | OWNERS) { probed.next().copied().unwrap_or(0) } else { 0 };
                let bytes = value.saturating_mul(element_bytes.parse().ok()?);
                let file = PathBuf::from(format!("{}.{start}.{number}", path.display()));
                let kept = (kind == SLICE && fs::metadata(&file).is_ok_and(|file| file.len() == bytes)).then_some(file);
                let (offset, in_memory) = ((word % (1 << OFFSET_BITS)) as u8, word >> OFFSET_BITS);
                arguments.insert(name, Argument { kind, ty: ty.to_owned(), value, offset, in_memory, kept });
            }
        }
    }
    // A call that never ended has no time.
    let seconds = sum(1).saturating_sub(sum(0) * clock_nanos).max(sum(0)) as f64 / 1e9;
    Some(Shape {
        generics,
        arguments,
        calls: sum(0),
        seconds,
        probes: entry[PROBES],
        is_rounded: entry[IS_ROUNDED] != 0,
    })
}

#[cfg(test)]
mod tests {
    use super::super::recorder::{Argument, Site};
    use super::*;

    /// What the file holds after `run` has made its calls.
    fn recorded(keeps_inputs: bool, run: impl FnOnce(&Site)) -> (Calls, tempfile::TempDir) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("calls");
        prepare(&path, true, keeps_inputs).unwrap();
        run(&Site::new(path.to_str().unwrap().to_owned().leak()));
        assert_eq!(fs::metadata(&path).unwrap().len(), 8 * WORDS as u64);
        (Calls::read(&path).unwrap(), folder)
    }

    #[test]
    fn threads_that_call_with_ever_new_sizes_lose_no_call_and_fill_no_memory() {
        let (calls, _folder) = recorded(false, |site| {
            let call = |n: usize| assert!(site.start(&[Argument::value("n", &n, true)]).is_plain);
            std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(|| (1..=20_000).for_each(call)))));
        });
        assert_eq!(calls.count(), 80_000);
        let exact = calls.shapes.iter().filter(|shape| !shape.is_rounded);
        assert!(exact.clone().count() > 200 && exact.clone().all(|shape| shape.calls <= 4));
        assert!(calls.shapes.len() < 1200, "{}", calls.shapes.len());
    }

    #[test]
    fn instances_and_sizes_tell_calls_apart_and_data_does_not() {
        fn call<T>(site: &Site, scale: f32, x: &[T]) {
            let _call = site.start(&[
                Argument::generic::<T>("T"),
                Argument::constant("N", -3i32),
                Argument::value("scale", &scale, true),
                Argument::slice("x", x, true),
            ]);
            // A recursive call does not count.
            site.start(&[Argument::value("inner", &1usize, true)]);
        }
        let (calls, _folder) = recorded(true, |site| {
            call(site, 0.5, &[1u8, 2]);
            call(site, 2.0, &[3u8, 4]);
            call(site, 0.5, &[5u8]);
            call(site, 0.5, &[String::new()]);
        });
        let facts = calls.shapes.iter().map(|shape| {
            let contents = shape.arguments["x"].kept.as_ref().map(|file| fs::read(file).unwrap());
            assert_eq!((&*shape.generics["N"], shape.arguments["scale"].value), ("-3", 0.5f64.to_bits()));
            (shape.generics["T"].as_str(), shape.calls, contents)
        });
        let expected = [("u8", 2, Some(vec![1, 2])), ("u8", 1, Some(vec![5])), ("alloc::string::String", 1, None)];
        assert_eq!(Vec::from_iter(facts), expected);
    }
}
