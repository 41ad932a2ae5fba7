//! Packs seeded numbers into each format, and checks that the kernels read the same numbers.

use autotune::{random, random_in};
use half::{bf16, f16};
use llama_kernels::blocks::{Block, Q4, Q8};
use llama_kernels::elementwise::quantise;
use llama_kernels::other_products::{product_q4_min, product_q4k, product_q5, product_q5_min, product_q6k};
use llama_kernels::products::{product_q4, product_q8};
use model_files::Format;

/// Weights of about ±0.2, as a file holds them and as the numbers that they stand for.
#[derive(Clone)]
pub struct Packed {
    pub format: Format,
    pub bytes: Vec<u8>,
    pub numbers: Vec<f64>,
}

impl Packed {
    pub fn new(format: Format, len: usize) -> Self {
        let mut packed = Self { format, bytes: Vec::new(), numbers: Vec::new() };
        match format {
            Format::F32 | Format::F16 | Format::BF16 => {
                random_in(len, -0.2..0.2).into_iter().for_each(|x| packed.push_float(x))
            }
            Format::Q8_0 => (0..len / 32).for_each(|_| packed.push_q8()),
            Format::Q4_0 => (0..len / 32).for_each(|_| packed.push_small(16, false)),
            Format::Q4_1 => (0..len / 32).for_each(|_| packed.push_small(16, true)),
            Format::Q5_0 => (0..len / 32).for_each(|_| packed.push_small(32, false)),
            Format::Q5_1 => (0..len / 32).for_each(|_| packed.push_small(32, true)),
            Format::Q4K => (0..len / 256).for_each(|_| packed.push_q4k()),
            Format::Q6K => (0..len / 256).for_each(|_| packed.push_q6k()),
        }
        packed
    }

    /// Numbers near 1, as the gains of norms are.
    pub fn gains(len: usize) -> Self {
        let mut packed = Self::new(Format::F32, 0);
        random_in(len, 0.5..1.5).into_iter().for_each(|x| packed.push_float(x));
        packed
    }

    fn push_float(&mut self, x: f32) {
        let (bytes, number) = match self.format {
            Format::F16 => (f16::from_f32(x).to_le_bytes().to_vec(), f16::from_f32(x).into()),
            Format::BF16 => (bf16::from_f32(x).to_le_bytes().to_vec(), bf16::from_f32(x).into()),
            _ => (x.to_le_bytes().to_vec(), x.into()),
        };
        self.bytes.extend(bytes);
        self.numbers.push(number);
    }

    /// Appends a scale of about the size `about`, and returns it.
    fn push_scale(&mut self, about: f32) -> f64 {
        let scale = f16::from_f32(about * random_in(1, 0.5f32..1.5)[0]);
        self.bytes.extend(scale.to_le_bytes());
        scale.into()
    }

    fn push_q8(&mut self) {
        let (scale, values) = (self.push_scale(0.2 / 128.0), random::<i8>(32));
        self.bytes.extend(values.iter().map(|&value| value as u8));
        self.numbers.extend(values.iter().map(|&value| scale * f64::from(value)));
    }

    fn push_small(&mut self, levels: u8, has_min: bool) {
        let (scale, values) = (self.push_scale(0.4 / f32::from(levels)), random_in(32, 0..levels));
        let min = if has_min { self.push_scale(-0.2) } else { -scale * f64::from(levels / 2) };
        if levels == 32 {
            self.bytes.extend((0..32).map(|i| u32::from(values[i] / 16) << i).sum::<u32>().to_le_bytes());
        }
        self.bytes.extend((0..16).map(|i| values[i] % 16 + values[i + 16] % 16 * 16));
        self.numbers.extend(values.iter().map(|&value| scale * f64::from(value) + min));
    }

    fn push_q4k(&mut self) {
        let (scale, offset) = (self.push_scale(0.4 / 512.0), self.push_scale(0.2 / 32.0));
        let (scales, offsets, values) = (random_in(8, 0..64u8), random_in(8, 0..64u8), random_in(256, 0..16u8));
        for factors in [&scales, &offsets] {
            self.bytes.extend((0..4).map(|i| factors[i] + factors[i + 4] / 16 * 64));
        }
        self.bytes.extend((4..8).map(|i| scales[i] % 16 + offsets[i] % 16 * 16));
        self.bytes.extend(values.chunks(64).flat_map(|run| (0..32).map(|i| run[i] + run[i + 32] * 16)));
        let number =
            |i: usize| scale * f64::from(scales[i / 32]) * f64::from(values[i]) - offset * f64::from(offsets[i / 32]);
        self.numbers.extend((0..256).map(number));
    }

    fn push_q6k(&mut self) {
        let (scales, values) = (random::<i8>(16), random_in(256, 0..64u8));
        self.bytes.extend(values.chunks(128).flat_map(|run| (0..64).map(|i| run[i] % 16 + run[i + 64] % 16 * 16)));
        let high_bits =
            |run: &[u8], i: usize| (0..4).map(|quarter| (run[32 * quarter + i] / 16) << (2 * quarter)).sum::<u8>();
        self.bytes.extend(values.chunks(128).flat_map(|run| (0..32).map(move |i| high_bits(run, i))));
        self.bytes.extend(scales.iter().map(|&scale| scale as u8));
        let scale = self.push_scale(0.2 / 2048.0);
        self.numbers.extend((0..256).map(|i| scale * f64::from(scales[i / 16]) * (f64::from(values[i]) - 32.0)));
    }

    fn blocks<B: Block>(&self) -> Vec<B> {
        self.bytes.chunks(size_of::<B>()).map(bytemuck::pod_read_unaligned).collect()
    }
}

type Product<B> = fn(usize, usize, usize, &[Q8], &[B], &mut [f32]);

fn check_format<B: Block>(format: Format, product: Product<B>) {
    let (m, n, k) = (2, 3, 512);
    let (x, w, mut y) = (Packed::new(Format::Q8_0, m * k), Packed::new(format, n * k), vec![0.0; m * n]);
    assert_eq!(format.block(), (B::LEN, size_of::<B>()));
    let blocks = w.blocks::<B>();
    for (i, expected) in w.numbers.iter().enumerate() {
        assert!((f64::from(blocks[i / B::LEN].weight(i % B::LEN)) - expected).abs() < 1e-6, "{format:?}, weight {i}");
    }
    product(m, n, k, &x.blocks(), &blocks, &mut y);
    for (at, &found) in y.iter().enumerate() {
        let expected: f64 = (0..k).map(|p| x.numbers[at / n * k + p] * w.numbers[at % n * k + p]).sum();
        assert!((f64::from(found) - expected).abs() < 1e-5, "{format:?} gives {found} for {expected}");
    }
}

#[test]
fn each_block_format_is_expanded_and_multiplied_exactly() {
    check_format(Format::Q8_0, product_q8);
    check_format(Format::Q4_0, product_q4);
    check_format(Format::Q4_1, product_q4_min);
    check_format(Format::Q5_0, product_q5);
    check_format(Format::Q5_1, product_q5_min);
    check_format(Format::Q4K, product_q4k);
    check_format(Format::Q6K, product_q6k);
}

#[test]
fn quantising_stays_within_a_step_and_keeps_zeros() {
    for floats in random::<[f32; 32]>(50).into_iter().chain([[0.0; 32]]) {
        let (mut q8, q4) = ([bytemuck::Zeroable::zeroed()], Q4::quantise(&floats));
        quantise(1, &floats, &mut q8);
        let top = floats.iter().fold(0.0f32, |top, x| top.max(x.abs()));
        for (i, x) in floats.iter().enumerate() {
            assert!((q8[0].weight(i) - x).abs() <= 0.6 * top / 127.0);
            assert!((q4.weight(i) - x).abs() <= 1.01 * top / 8.0);
        }
    }
}
