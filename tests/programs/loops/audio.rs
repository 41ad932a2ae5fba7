use autotune::autotune;
use std::f32::consts::TAU;

type Sample = f32;
type Frame = [Sample; 2];

#[autotune(
    case(input = autotune::random::<f32>(16_447), taps = autotune::random::<f32>(64), output = vec![0.0; 16_384]),
    no_alloc
)]
pub fn fir(input: &[Sample], taps: &[Sample], output: &mut [Sample]) {
    for (window, out) in input.windows(taps.len()).zip(output.iter_mut()) {
        *out = window.iter().zip(taps.iter().rev()).map(|(&x, &tap)| x * tap).sum::<Sample>();
    }
}

/// Q15 taps, and only every `factor`th output.
#[autotune(case(outputs = 8000, factor = 3, order = 48), no_alloc)]
pub fn decimate(outputs: usize, factor: usize, order: usize, input: &[i16], taps: &[i16], output: &mut [i16]) {
    for t in 0..outputs {
        let mut sum = 1i32 << 14;
        for k in 0..order {
            sum = sum.wrapping_add(i32::from(input[t * factor + k]) * i32::from(taps[k]));
        }
        output[t] = (sum >> 15).clamp(i16::MIN as i32, i16::MAX as i32) as i16;
    }
}

/// One low-pass filter with its state for each of several interleaved channels.
#[derive(Clone)]
pub struct Biquads {
    pub feed: [f32; 3],
    pub back: [f32; 2],
    pub channels: usize,
    pub first: Vec<f32>,
    pub second: Vec<f32>,
}

impl Biquads {
    pub fn low_pass(channels: usize) -> Self {
        let state = vec![0.0; channels];
        Self { feed: [0.0675, 0.135, 0.0675], back: [-1.143, 0.4128], channels, first: state.clone(), second: state }
    }

    #[autotune(case(self = Biquads::low_pass(32), frames = 4096), no_alloc)]
    pub fn process(&mut self, frames: usize, samples: &mut [Sample]) {
        for channel in 0..self.channels {
            for t in 0..frames {
                let x = samples[t * self.channels + channel];
                let y = self.feed[0] * x + self.first[channel];
                self.first[channel] = self.feed[1] * x - self.back[0] * y + self.second[channel];
                self.second[channel] = self.feed[2] * x - self.back[1] * y;
                samples[t * self.channels + channel] = y;
            }
        }
    }
}

#[autotune(case(tracks = 24, frames = 8192))]
pub fn mix_down(tracks: usize, frames: usize, input: &Vec<Sample>, pans: &[Frame], bus: &mut [Frame]) {
    bus[..frames].fill([0.0; 2]);
    for track in 0..tracks {
        let [left, right] = pans[track];
        for t in 0..frames {
            let sample = input[track * frames + t];
            bus[t][0] += left * sample;
            bus[t][1] += right * sample;
        }
    }
}

#[autotune(case(voice = autotune::random::<i16>(1 << 20), bus = autotune::random::<i16>(1 << 20)))]
pub fn add_saturating(voice: &[i16], bus: &mut [i16]) {
    bus.iter_mut().zip(voice).for_each(|(sum, &sample)| *sum = sum.saturating_add(sample >> 1));
}

#[autotune(case(samples = autotune::random::<f32>(96_000), drive = 4.0, pcm = vec![0; 96_000]), exact)]
pub fn clip_to_pcm(samples: &[Sample], drive: f32, pcm: &mut [i16]) {
    for (i, sample) in samples.iter().copied().enumerate() {
        let x = (sample * drive).clamp(-1.0, 1.0);
        pcm[i] = ((1.5 * x - 0.5 * x * x * x) * 32767.0).round() as i16;
    }
}

#[autotune(case(samples = autotune::random::<f32>(48_000), drive = 3.0, wet = 0.75))]
pub fn overdrive(samples: &mut [Sample], drive: f32, wet: f32) {
    samples.iter_mut().for_each(|sample| *sample = wet * (drive * *sample).tanh() + (1.0 - wet) * *sample);
}

#[derive(Clone, Copy)]
pub struct Partial {
    pub cycles_per_sample: f32,
    pub phase: f32,
    pub level: f32,
}

pub fn sawtooth(count: usize) -> Vec<Partial> {
    (1..=count).map(|n| Partial { cycles_per_sample: n as f32 / 436.0, phase: 0.0, level: 1.0 / n as f32 }).collect()
}

#[autotune(case(partials = sawtooth(32), output = vec![0.0; 2048]))]
pub fn additive_synth(partials: &[Partial], output: &mut [Sample]) {
    output.fill(0.0);
    for partial in partials {
        for (t, out) in output.iter_mut().enumerate() {
            *out += partial.level * (TAU * partial.cycles_per_sample * t as f32 + partial.phase).sin();
        }
    }
}

/// The power in decibels of the first `bins` frequencies, under a Hann window.
#[autotune(case(n = 512, bins = 128))]
pub fn spectrum(n: usize, bins: usize, samples: &[f64], decibels: &mut [f64]) {
    let step = std::f64::consts::TAU / n as f64;
    let mut windowed = vec![0.0; n];
    for t in 0..n {
        windowed[t] = samples[t] * (0.5 - 0.5 * (step * t as f64).cos());
    }
    for bin in 0..bins {
        let (mut re, mut im) = (0.0, 0.0);
        for t in 0..n {
            let angle = step * (bin * t) as f64;
            re += windowed[t] * angle.cos();
            im -= windowed[t] * angle.sin();
        }
        decibels[bin] = 10.0 / std::f64::consts::LN_10 * (re * re + im * im + 1e-3).ln();
    }
}

/// The lag at which the signal most resembles itself.
#[autotune(case(samples = autotune::random::<f32>(2048), shortest = 40, longest = 600), relaxed)]
pub fn pitch_period(samples: &[Sample], shortest: usize, longest: usize) -> usize {
    let (mut period, mut strongest) = (0, f32::MIN);
    for lag in shortest..=longest {
        let mut sum = 0.0;
        for t in lag..samples.len() {
            sum += samples[t] * samples[t - lag];
        }
        if sum > strongest {
            (period, strongest) = (lag, sum);
        }
    }
    period
}

/// The last block may be short.
#[autotune(case(
    samples = autotune::random::<f32>(200_000),
    block = 480,
    peaks = vec![0.0; 417],
    powers = vec![0.0; 417],
))]
pub fn meter(samples: &[Sample], block: usize, peaks: &mut [f32], powers: &mut [f32]) {
    for (index, chunk) in samples.chunks(block).enumerate() {
        peaks[index] = chunk.iter().fold(0.0f32, |peak, sample| peak.max(sample.abs()));
        powers[index] = (chunk.iter().map(|sample| sample * sample).sum::<f32>() / chunk.len() as f32).sqrt();
    }
}

/// A recurrence at a distance that is known only at run time.
#[autotune(case(samples = autotune::random::<f32>(200_000), delay = 1100, feedback = 0.5))]
pub fn echo(samples: &mut [Sample], delay: usize, feedback: f32) {
    for t in delay..samples.len() {
        samples[t] += feedback * samples[t - delay];
    }
}

/// Returns the follower's state, for the next block.
#[autotune(case(samples = autotune::random::<f32>(48_000), state = 0.0, threshold = 0.5), no_alloc)]
pub fn limit(samples: &mut [Sample], state: f32, threshold: f32) -> f32 {
    const ATTACK: f32 = 0.25;
    const RELEASE: f32 = 0.001;
    let mut envelope = state;
    for sample in samples {
        let level = sample.abs();
        envelope += (level - envelope) * if level > envelope { ATTACK } else { RELEASE };
        if envelope > threshold {
            *sample *= threshold / envelope;
        }
    }
    envelope
}

const TABLE_BITS: u32 = 10;

/// An index from the top bits of a phase that wraps.
#[autotune(case(increment = 39_370_534, output = vec![0.0; 96_000]))]
pub fn wavetable(table: &[Sample; 1 << TABLE_BITS], increment: u32, output: &mut [Sample]) {
    for t in 0..output.len() {
        let phase = increment.wrapping_mul(t as u32);
        let at = (phase >> (32 - TABLE_BITS)) as usize;
        let between = (phase << TABLE_BITS >> 8) as f32 / 16_777_216.0;
        output[t] = table[at] + between * (table[(at + 1) % table.len()] - table[at]);
    }
}
