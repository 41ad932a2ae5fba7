//! Loops for which public crates have hand-written SIMD.

use autotune::autotune;

#[autotune(
    case(read = autotune::random::<u8>(1000), reference = autotune::random::<u8>(1000)),
    original = mismatches_plain,
    schedule = mismatches_schedule
)]
pub fn mismatches(read: &[u8], reference: &[u8]) -> u32 {
    assert!(read.len() == reference.len());
    let mut count = 0u32;
    for at in 0..read.len() {
        count += (reference[at] != read[at]) as u32;
    }
    count
}

#[derive(Clone, Copy)]
pub struct Rgba(pub [u8; 4]);

pub trait Rows {
    fn rows(&self) -> impl Iterator<Item = &[Rgba]>;
    fn rows_mut(&mut self) -> impl Iterator<Item = &mut [Rgba]>;
}

#[derive(Clone)]
pub struct Canvas {
    pub width: usize,
    pub pixels: Vec<Rgba>,
}

impl Rows for Canvas {
    fn rows(&self) -> impl Iterator<Item = &[Rgba]> {
        self.pixels.chunks_exact(self.width)
    }
    fn rows_mut(&mut self) -> impl Iterator<Item = &mut [Rgba]> {
        self.pixels.chunks_exact_mut(self.width)
    }
}

pub struct Window {
    pub first: u32,
    pub weights: Vec<i16>,
}

pub struct Plan {
    pub shift: u8,
    pub windows: Vec<Window>,
}

const fn limits() -> [u8; 1024] {
    let (mut table, mut i) = ([0; 1024], 512);
    while i < 1024 {
        table[i] = if i < 767 { (i - 512) as u8 } else { 255 };
        i += 1;
    }
    table
}

static LIMITS: [u8; 1024] = limits();

pub fn canvas(width: usize) -> Canvas {
    Canvas { width, pixels: vec![Rgba([7; 4]); width * 64] }
}

pub fn plan() -> Plan {
    Plan { shift: 14, windows: (0..250).map(|x| Window { first: 4 * x, weights: vec![680; 24] }).collect() }
}

#[autotune(
    case(from = canvas(1024), to = canvas(250), plan = plan()),
    original = shrink_plain,
    schedule = shrink_schedule
)]
pub fn shrink(from: &impl Rows, to: &mut impl Rows, plan: &Plan) {
    for (input, output) in from.rows().zip(to.rows_mut()) {
        for (pixel, window) in output.iter_mut().zip(&plan.windows) {
            let mut sums = [1i32 << (plan.shift - 1); 4];
            for (sample, &weight) in input[window.first as usize..].iter().zip(&window.weights) {
                for c in 0..4 {
                    sums[c] += weight as i32 * sample.0[c] as i32;
                }
            }
            pixel.0 = sums.map(|sum| LIMITS[(512 + (sum >> plan.shift)) as usize]);
        }
    }
}

pub type Coordinate = f32;

pub type Score = f32;

#[autotune(
    case(query = autotune::random::<f32>(768), stored = autotune::random::<f32>(768)),
    original = closeness_plain,
    schedule = closeness_schedule
)]
pub fn closeness(query: &[Coordinate], stored: &[Coordinate]) -> Score {
    -query.iter().zip(stored).map(|(q, s)| (q - s).powi(2)).sum::<Score>()
}

#[autotune(
    case(a = autotune::random::<u8>(16384), b = autotune::random::<u8>(16384)),
    original = absolute_differences_plain,
    schedule = absolute_differences_schedule
)]
pub fn absolute_differences(a: &[u8], b: &[u8]) -> u32 {
    a.iter().zip(b).map(|(&a, &b)| a.abs_diff(b) as u32).sum()
}
