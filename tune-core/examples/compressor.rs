//! Tunes the format of a small LZSS compressor for one file: `cargo run --release --example compressor -- FILE`.

use std::collections::HashMap;
use std::process::ExitCode;

use tune_core::{Config, Product, Space, StrategyKind, minimize};

const TRIALS: usize = 60;
/// Only so much of the file is read, and so many earlier places are tried for each match.
const SAMPLE_BYTES: u64 = 1 << 16;
const PLACES_TRIED: usize = 16;

struct Format {
    offset_bits: usize,
    length_bits: usize,
    shortest_match: usize,
    /// Whether a match is put off when the next byte starts a longer one.
    is_lazy: bool,
    /// Each byte is first replaced by its difference from the one this far back, unless it is 0.
    delta: usize,
}

impl Format {
    fn of(config: &Config) -> Self {
        let number = |knob: &str| config[knob].as_number().expect("it is declared as a number") as usize;
        Self {
            offset_bits: number("offset bits"),
            length_bits: number("length bits"),
            shortest_match: number("shortest match"),
            is_lazy: config["lazy"].as_flag() == Some(true),
            delta: number("delta"),
        }
    }

    fn match_bits(&self) -> usize {
        1 + self.offset_bits + self.length_bits
    }

    /// The longest match that starts at each byte.
    fn matches(&self, data: &[u8]) -> Vec<usize> {
        let (mut places, longest) =
            (HashMap::<_, Vec<usize>>::new(), self.shortest_match + (1 << self.length_bits) - 1);
        let longest_at = |(at, start): (usize, _)| {
            let earlier = places.entry(start).or_default();
            let near = earlier.iter().rev().take(PLACES_TRIED).filter(|&from| at - from <= 1 << self.offset_bits);
            let common =
                |&from: &usize| data[from..].iter().zip(&data[at..]).take(longest).take_while(|(a, b)| a == b).count();
            let length = near.map(common).max().unwrap_or(0);
            earlier.push(at);
            length
        };
        data.windows(self.shortest_match).enumerate().map(longest_at).collect()
    }

    fn compressed_bytes(&self, file: &[u8]) -> usize {
        let before = |at: usize| at.checked_sub(self.delta).filter(|_| self.delta > 0).map_or(0, |from| file[from]);
        let data: Vec<_> = (0..file.len()).map(|at| file[at].wrapping_sub(before(at))).collect();
        let (matches, mut at, mut bits) = (self.matches(&data), 0, 0);
        while at < data.len() {
            let [here, next] = [at, at + 1].map(|at| matches.get(at).copied().unwrap_or(0));
            let is_literal = here == 0 || (self.is_lazy && next > here);
            (at, bits) = if is_literal { (at + 1, bits + 9) } else { (at + here, bits + self.match_bits()) };
        }
        bits.div_ceil(8)
    }
}

fn sample(path: &str) -> std::io::Result<Vec<u8>> {
    use std::io::Read;
    let mut data = Vec::new();
    std::fs::File::open(path)?.take(SAMPLE_BYTES).read_to_end(&mut data)?;
    Ok(data)
}

fn main() -> ExitCode {
    let path = std::env::args().nth(1).unwrap_or_else(|| concat!(env!("CARGO_MANIFEST_DIR"), "/README.md").into());
    let Ok(data) = sample(&path).inspect_err(|cause| eprintln!("cannot read {path}: {cause}")) else {
        return ExitCode::FAILURE;
    };
    let space = Product::new()
        .knob("offset bits", 4..=16)
        .knob("length bits", 1..=8)
        .knob("shortest match", 2..=8)
        .knob("lazy", [false, true])
        .knob("delta", [0, 1, 2, 3, 4, 8])
        // A match must be shorter than the literals that it replaces.
        .require(|config| matches!(Format::of(config), format if format.match_bits() < 9 * format.shortest_match));
    let combinations: usize = space.knobs().iter().map(|knob| knob.values.len()).product();
    println!("{} bytes, {TRIALS} trials among {combinations} combinations", data.len());

    for kind in [StrategyKind::Random, StrategyKind::Auto] {
        let size = |config: &Config| Some(Format::of(config).compressed_bytes(&data) as f64);
        let (best, bytes) = minimize(&space, &mut *kind.start(0), TRIALS, size).expect("no format fails");
        let settings: Vec<_> = best.iter().map(|(knob, value)| format!("{knob} = {value}")).collect();
        println!("{kind:?}: {bytes} bytes with {}", settings.join(", "));
    }
    ExitCode::SUCCESS
}
