use autotune::autotune;

/// Fixed-point luma of interleaved bytes.
#[autotune(case(rgb = autotune::random::<u8>(3 * 640 * 480), grey = vec![0; 640 * 480]))]
pub fn to_grey(rgb: &[u8], grey: &mut [u8]) {
    for (pixel, out) in rgb.chunks_exact(3).zip(grey.iter_mut()) {
        *out = ((77 * pixel[0] as u32 + 150 * pixel[1] as u32 + 29 * pixel[2] as u32 + 128) >> 8) as u8;
    }
}

#[autotune(case(h = 480, w = 640, stride = 672))]
pub fn sobel(h: usize, w: usize, stride: usize, src: &[u8], dst: &mut [u8]) {
    if h < 3 || w < 3 {
        return;
    }
    for y in 1..h - 1 {
        let above = &src[(y - 1) * stride..][..w];
        let level = &src[y * stride..][..w];
        let below = &src[(y + 1) * stride..][..w];
        for x in 1..w - 1 {
            let left = above[x - 1] as i16 + 2 * level[x - 1] as i16 + below[x - 1] as i16;
            let right = above[x + 1] as i16 + 2 * level[x + 1] as i16 + below[x + 1] as i16;
            let top = above[x - 1] as i16 + 2 * above[x] as i16 + above[x + 1] as i16;
            let bottom = below[x - 1] as i16 + 2 * below[x] as i16 + below[x + 1] as i16;
            dst[y * w + x] = ((right - left).abs() + (bottom - top).abs()).min(255) as u8;
        }
    }
}

const BINOMIAL: [f32; 5] = [0.0625, 0.25, 0.375, 0.25, 0.0625];

fn clamped(at: isize, len: usize) -> usize {
    at.clamp(0, len as isize - 1) as usize
}

#[autotune(case(h = 480, w = 640))]
pub fn gaussian_blur(h: usize, w: usize, src: &[f32], dst: &mut [f32]) {
    let mut across = vec![0.0; w * h];
    for y in 0..h {
        for x in 0..w {
            for (tap, weight) in BINOMIAL.iter().enumerate() {
                across[y * w + x] += weight * src[y * w + clamped((x + tap) as isize - 2, w)];
            }
        }
    }
    for y in 0..h {
        for x in 0..w {
            let mut sum = 0.0;
            for dy in -2..=2isize {
                sum += BINOMIAL[(dy + 2) as usize] * across[clamped(y as isize + dy, h) * w + x];
            }
            dst[y * w + x] = sum;
        }
    }
}

/// Signed sizes, and a guard around the access.
#[autotune(case(h = 240, w = 320, radius = 2))]
pub fn dilate(h: i32, w: i32, radius: i32, src: &[u8], dst: &mut [u8]) {
    for y in 0..h {
        for x in 0..w {
            let mut brightest = 0;
            for dy in -radius..=radius {
                for dx in -radius..=radius {
                    let (row, column) = (y + dy, x + dx);
                    if row >= 0 && row < h && column >= 0 && column < w {
                        brightest = src[(row * w + column) as usize].max(brightest);
                    }
                }
            }
            dst[(y * w + x) as usize] = brightest;
        }
    }
}

#[derive(Clone, Copy)]
pub struct Rgba {
    pub r: u8,
    pub g: u8,
    pub b: u8,
    pub a: u8,
}

pub fn random_pixels(count: usize) -> Vec<Rgba> {
    autotune::random::<[u8; 4]>(count).into_iter().map(|[r, g, b, a]| Rgba { r, g, b, a }).collect()
}

fn mix(over: u8, under: u8, alpha: u8) -> u8 {
    let alpha = u16::from(alpha);
    ((u16::from(over) * alpha + u16::from(under) * (255 - alpha) + 127) / 255) as u8
}

#[autotune(case(layer = random_pixels(300_000), canvas = random_pixels(300_000)))]
pub fn composite(layer: &[Rgba], canvas: &mut [Rgba]) {
    assert_eq!(layer.len(), canvas.len());
    for (over, under) in layer.iter().zip(canvas.iter_mut()) {
        *under = Rgba {
            r: mix(over.r, under.r, over.a),
            g: mix(over.g, under.g, over.a),
            b: mix(over.b, under.b, over.a),
            a: under.a.saturating_add(over.a),
        };
    }
}

/// A histogram, its running sum, and a look-up.
#[autotune(case(pixels = autotune::random::<u8>(640 * 480)))]
pub fn equalise(pixels: &mut [u8]) {
    if pixels.is_empty() {
        return;
    }
    let mut counts = [0u32; 256];
    for &value in pixels.iter() {
        counts[value as usize] += 1;
    }
    let mut table = [0u8; 256];
    let mut seen = 0u64;
    for level in 0..256 {
        seen += u64::from(counts[level]);
        table[level] = (seen * 255 / pixels.len() as u64) as u8;
    }
    for value in pixels.iter_mut() {
        *value = table[usize::from(*value)];
    }
}

/// The chroma planes have half the width and half the height.
#[autotune(case(h = 480, w = 640))]
pub fn yuv420_to_rgb(h: usize, w: usize, luma: &[u8], blue: &[u8], red: &[u8], rgb: &mut [[u8; 3]]) {
    for y in 0..h {
        for x in 0..w {
            let chroma = y / 2 * w.div_ceil(2) + x / 2;
            let level = 298 * (i32::from(luma[y * w + x]) - 16) + 128;
            let (u, v) = (i32::from(blue[chroma]) - 128, i32::from(red[chroma]) - 128);
            rgb[y * w + x] = [
                ((level + 409 * v) >> 8).clamp(0, 255) as u8,
                ((level - 100 * u - 208 * v) >> 8).clamp(0, 255) as u8,
                ((level + 516 * u) >> 8).clamp(0, 255) as u8,
            ];
        }
    }
}

#[autotune(case(h = 720, w = 1280))]
pub fn halve(h: usize, w: usize, src: &[u16], dst: &mut [u16]) {
    assert!(h % 2 == 0 && w % 2 == 0, "the sides must be even");
    for y in (0..h).step_by(2) {
        for x in (0..w).step_by(2) {
            let top = src[y * w + x] as u32 + src[y * w + x + 1] as u32;
            let bottom = src[(y + 1) * w + x] as u32 + src[(y + 1) * w + x + 1] as u32;
            dst[(y / 2) * (w / 2) + x / 2] = ((top + bottom + 2) / 4) as u16;
        }
    }
}

fn lerp(from: f32, to: f32, share: f32) -> f32 {
    from + (to - from) * share
}

/// Indices computed from floats.
#[autotune(case(src_h = 360, src_w = 480, h = 400, w = 600, src = autotune::random::<f32>(360 * 480)))]
pub fn resize_bilinear(src_h: usize, src_w: usize, h: usize, w: usize, src: &[f32], dst: &mut [f32]) {
    let (down, across) = (src_h as f32 / h as f32, src_w as f32 / w as f32);
    for y in 0..h {
        let row = y as f32 * down;
        let top = (row as usize).min(src_h - 1);
        let bottom = (top + 1).min(src_h - 1);
        for x in 0..w {
            let column = x as f32 * across;
            let left = (column.floor() as usize).min(src_w - 1);
            let right = (left + 1).min(src_w - 1);
            let upper = lerp(src[top * src_w + left], src[top * src_w + right], column - left as f32);
            let lower = lerp(src[bottom * src_w + left], src[bottom * src_w + right], column - left as f32);
            dst[y * w + x] = lerp(upper, lower, row - top as f32);
        }
    }
}

/// `sums` has one more row and column than the picture.
#[autotune(case(h = 480, w = 640))]
pub fn integral_image(h: usize, w: usize, src: &[u8], sums: &mut [u32]) {
    let pitch = w + 1;
    sums[..pitch].fill(0);
    for y in 0..h {
        let mut row = 0u32;
        sums[(y + 1) * pitch] = 0;
        for x in 0..w {
            row += src[y * w + x] as u32;
            sums[(y + 1) * pitch + x + 1] = sums[y * pitch + x + 1].wrapping_add(row);
        }
    }
}

const BLOCK: usize = 16;

/// The offset within `range × range` at which a block fits best, and its sum of absolute differences.
#[autotune(case(range = 64, stride = 128))]
pub fn motion_search(range: usize, stride: usize, block: &[[u8; BLOCK]; BLOCK], frame: &[u8]) -> (usize, usize, u32) {
    let (mut best_y, mut best_x, mut least) = (0, 0, u32::MAX);
    for dy in 0..range {
        for dx in 0..range {
            let mut cost = 0;
            for y in 0..BLOCK {
                for x in 0..BLOCK {
                    cost += u32::from(block[y][x].abs_diff(frame[(dy + y) * stride + dx + x]));
                }
            }
            if cost < least {
                least = cost;
                best_y = dy;
                best_x = dx;
            }
        }
    }
    (best_y, best_x, least)
}

#[autotune(case(h = 120, w = 160, sharpness = 8.0))]
pub fn bilateral(h: usize, w: usize, sharpness: f32, src: &[f32], dst: &mut [f32]) {
    for y in 2..h.saturating_sub(2) {
        for x in 2..w.saturating_sub(2) {
            let centre = src[y * w + x];
            let (mut sum, mut weights) = (0.0, 0.0);
            for dy in 0..5 {
                for dx in 0..5 {
                    let value = src[(y + dy - 2) * w + x + dx - 2];
                    let weight = BINOMIAL[dy] * BINOMIAL[dx] * (-sharpness * (value - centre).powi(2)).exp();
                    sum += weight * value;
                    weights += weight;
                }
            }
            dst[y * w + x] = sum / weights;
        }
    }
}

#[derive(Clone)]
pub struct Picture {
    pub width: usize,
    pub height: usize,
    pub pixels: Vec<u32>,
}

impl Picture {
    pub fn noise(width: usize, height: usize) -> Self {
        Self { width, height, pixels: autotune::random(width * height) }
    }

    /// A quarter turn that also swaps red and blue.
    #[autotune(case(self = Picture::noise(640, 480)))]
    pub fn rotate_to_bgra(&self, out: &mut [u32]) {
        assert!(self.pixels.len() >= self.width * self.height);
        for y in 0..self.height {
            for x in 0..self.width {
                // SAFETY: the assertion covers every row and column.
                let pixel = unsafe { *self.pixels.get_unchecked(y * self.width + x) };
                let swapped = (pixel & 0xff00_ff00) | (pixel & 0x00ff_00ff).rotate_left(16);
                out[x * self.height + (self.height - 1 - y)] = swapped;
            }
        }
    }
}
