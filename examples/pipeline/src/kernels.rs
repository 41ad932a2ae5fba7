//! The steps of the pipeline. Between the first and the last, a picture is three planes of linear light.

use autotune::autotune;

/// The largest radius of any filter.
const REACH: usize = 3;
const GAUSSIAN: [f32; 2 * REACH + 1] = [0.015625, 0.09375, 0.234375, 0.3125, 0.234375, 0.09375, 0.015625];

fn power(base: f32, exponent: f32) -> f32 {
    (base.ln() * exponent).exp()
}

fn srgb_to_light(value: f32) -> f32 {
    if value <= 0.04045 { value / 12.92 } else { power((value + 0.055) / 1.055, 2.4) }
}

fn light_to_srgb(light: f32) -> f32 {
    if light <= 0.0031308 { light * 12.92 } else { 1.055 * power(light, 1.0 / 2.4) - 0.055 }
}

/// `at - radius`, with the border repeated.
fn within(at: usize, radius: usize, len: usize) -> usize {
    at.saturating_sub(radius).min(len - 1)
}

#[autotune(case(pixels = 720 * 1280), original = decode_plain)]
pub fn decode(pixels: usize, rgb: &[u8], planes: &mut [f32]) {
    let mut light = [0.0f32; 256];
    for byte in 0..256 {
        light[byte] = srgb_to_light(byte as f32 / 255.0);
    }
    for channel in 0..3 {
        for at in 0..pixels {
            planes[channel * pixels + at] = light[rgb[3 * at + channel] as usize];
        }
    }
}

/// A bilateral filter of one plane: a neighbour counts less the more it differs, so edges stay.
#[autotune(case(h = 360, w = 1280, falloff = 8.0), original = denoise_plain)]
pub fn denoise(h: usize, w: usize, falloff: f32, src: &[f32], dst: &mut [f32]) {
    for y in 0..h {
        for x in 0..w {
            let centre = src[y * w + x];
            let (mut sum, mut weights) = (0.0, 0.0);
            for dy in 0..5 {
                for dx in 0..5 {
                    let value = src[within(y + dy, 2, h) * w + within(x + dx, 2, w)];
                    let weight = GAUSSIAN[dy + 1] * GAUSSIAN[dx + 1] * (-falloff * (value - centre).abs()).exp();
                    sum += weight * value;
                    weights += weight;
                }
            }
            dst[y * w + x] = sum / weights;
        }
    }
}

/// An unsharp mask of one plane: adds `amount` times what a blur takes away.
#[autotune(case(h = 720, w = 1280, amount = 0.75), original = sharpen_plain)]
pub fn sharpen(h: usize, w: usize, amount: f32, src: &[f32], dst: &mut [f32]) {
    let mut across = vec![0.0f32; h * w];
    for y in 0..h {
        for x in 0..w {
            for tap in 0..GAUSSIAN.len() {
                across[y * w + x] += GAUSSIAN[tap] * src[y * w + within(x + tap, REACH, w)];
            }
        }
    }
    for y in 0..h {
        for x in 0..w {
            let mut blurred = 0.0;
            for tap in 0..GAUSSIAN.len() {
                blurred += GAUSSIAN[tap] * across[within(y + tap, REACH, h) * w + x];
            }
            dst[y * w + x] = (src[y * w + x] + amount * (src[y * w + x] - blurred)).max(0.0);
        }
    }
}

/// Halves both sides of one plane, rounding up.
#[autotune(case(h = 720, w = 1280), original = halve_plain)]
pub fn halve(h: usize, w: usize, src: &[f32], dst: &mut [f32]) {
    const TENT: [f32; 4] = [0.125, 0.375, 0.375, 0.125];
    let (rows, columns) = (h.div_ceil(2), w.div_ceil(2));
    for y in 0..rows {
        for x in 0..columns {
            let mut sum = 0.0;
            for dy in 0..4 {
                for dx in 0..4 {
                    sum += TENT[dy] * TENT[dx] * src[within(2 * y + dy, 1, h) * w + within(2 * x + dx, 1, w)];
                }
            }
            dst[y * columns + x] = sum;
        }
    }
}

/// The geometric mean of the luminance, which is how bright the picture looks.
#[autotune(case(pixels = 360 * 640), original = key_plain)]
pub fn key(pixels: usize, planes: &[f32]) -> f32 {
    let mut logarithms = 0.0;
    for at in 0..pixels {
        let luminance = 0.2126 * planes[at] + 0.7152 * planes[pixels + at] + 0.0722 * planes[2 * pixels + at];
        logarithms += f64::from((luminance.max(0.0) + 1e-3).ln());
    }
    (logarithms / pixels as f64).exp() as f32
}

/// Multiplies by `exposure`, and rolls the highlights off rather than clipping them. The result is sRGB from 0 to 1.
#[autotune(case(values = autotune::random::<f32>(3 * 360 * 640), exposure = 1.5), original = tone_plain)]
pub fn tone(exposure: f32, values: &mut [f32]) {
    for value in values.iter_mut() {
        *value = light_to_srgb((exposure * value.max(0.0)).tanh());
    }
}

/// Apart from [`tone`], because floats that decide a byte would have to be computed exactly as written.
#[autotune(case(pixels = 360 * 640), original = encode_plain)]
pub fn encode(pixels: usize, planes: &[f32], rgb: &mut [u8]) {
    for at in 0..pixels {
        for channel in 0..3 {
            rgb[3 * at + channel] = (planes[channel * pixels + at] * 255.0).round() as u8;
        }
    }
}
