//! Other loops of the kinds in `dependent`, which show whether a transformation is general.

use autotune::autotune;

/// A sequence of four letters.
pub fn bases(len: usize) -> Vec<u8> {
    autotune::random::<u8>(len).iter().map(|bits| b"ACGT"[usize::from(bits & 3)]).collect()
}

/// Letters, with the only line break near their end.
pub fn long_line(len: usize) -> Vec<u8> {
    let mut text = autotune::random_in(len, b'a'..=b'z');
    text[len - 1 - len / 50] = b'\n';
    text
}

/// Gradients with a little noise, so that neighbours are often equal.
pub fn smooth_image(rows: usize, cols: usize) -> Vec<u8> {
    let level =
        |at: usize| 120.0 + 70.0 * ((at % cols) as f32 / 300.0).sin() + 50.0 * ((at / cols) as f32 / 90.0).cos();
    autotune::random::<f32>(rows * cols).iter().enumerate().map(|(at, noise)| (level(at) + noise) as u8).collect()
}

/// Keeps one row, and the upper left neighbour in a variable.
#[autotune(
    case(a = bases(1000), b = bases(1000), row = vec![0; 1001]),
    original = edit_distance_plain,
    schedule = edit_distance_schedule
)]
pub fn edit_distance(a: &[u8], b: &[u8], row: &mut [u32]) -> u32 {
    for j in 0..b.len() + 1 {
        row[j] = j as u32;
    }
    for i in 0..a.len() {
        let mut corner = row[0];
        row[0] = i as u32 + 1;
        for j in 0..b.len() {
            let above = row[j + 1];
            row[j + 1] = (corner + (a[i] != b[j]) as u32).min(above + 1).min(row[j] + 1);
            corner = above;
        }
    }
    row[b.len()]
}

/// The same with two rows that change places.
#[autotune(case(a = bases(1000), b = bases(1000)), original = levenshtein_plain, schedule = levenshtein_schedule)]
pub fn levenshtein(a: &[u8], b: &[u8]) -> usize {
    let mut previous: Vec<usize> = (0..b.len() + 1).collect();
    let mut current = vec![0; b.len() + 1];
    for (i, x) in a.iter().enumerate() {
        current[0] = i + 1;
        for (j, y) in b.iter().enumerate() {
            current[j + 1] = (previous[j] + usize::from(x != y)).min(previous[j + 1] + 1).min(current[j] + 1);
        }
        std::mem::swap(&mut previous, &mut current);
    }
    previous[b.len()]
}

/// The score of the best local alignment, with affine gaps.
#[autotune(
    case(a = bases(1000), b = bases(1000), open = 5, extend = 1),
    original = smith_waterman_plain,
    schedule = smith_waterman_schedule
)]
pub fn smith_waterman(a: &[u8], b: &[u8], open: i32, extend: i32) -> i32 {
    let (mut scores, mut gaps_above) = (vec![0; b.len()], vec![0; b.len()]);
    let mut best = 0;
    for i in 0..a.len() {
        let (mut corner, mut left, mut gap_left) = (0, 0, 0);
        for j in 0..b.len() {
            gaps_above[j] = (gaps_above[j] - extend).max(scores[j] - open);
            gap_left = (gap_left - extend).max(left - open);
            let paired = corner + if a[i] == b[j] { 2 } else { -3 };
            left = paired.max(0).max(gaps_above[j]).max(gap_left);
            corner = scores[j];
            scores[j] = left;
            best = best.max(left);
        }
    }
    best
}

/// Dynamic time warping. The caller fills the first row and column of `cost`.
#[autotune(case(m = 500, n = 500), original = time_warp_plain, schedule = time_warp_schedule)]
pub fn time_warp(m: usize, n: usize, a: &[f32], b: &[f32], cost: &mut [f32]) -> f32 {
    let width = n + 1;
    for i in 1..m + 1 {
        for j in 1..n + 1 {
            let at = i * width + j;
            cost[at] = (a[i - 1] - b[j - 1]).abs() + cost[at - width - 1].min(cost[at - width]).min(cost[at - 1]);
        }
    }
    cost[m * width + n]
}

#[autotune(case(n = 500, sweeps = 4), original = gauss_seidel_plain, schedule = gauss_seidel_schedule)]
pub fn gauss_seidel(n: usize, sweeps: usize, grid: &mut [f64]) {
    for _ in 0..sweeps {
        for i in 1..n - 1 {
            for j in 1..n - 1 {
                let at = i * n + j;
                grid[at] = 0.25 * (grid[at - n] + grid[at + n] + grid[at - 1] + grid[at + 1]);
            }
        }
    }
}

#[autotune(case(rows = 120, cols = 160, limit = 200), original = mandelbrot_plain, schedule = mandelbrot_schedule)]
pub fn mandelbrot(rows: usize, cols: usize, limit: u32, turns: &mut [u32]) {
    for row in 0..rows {
        for col in 0..cols {
            let (re, im) = (3.0 * col as f32 / cols as f32 - 2.0, 2.4 * row as f32 / rows as f32 - 1.2);
            let (mut x, mut y, mut turn) = (0.0f32, 0.0f32, 0);
            while turn < limit && x * x + y * y <= 4.0 {
                (x, y) = (x * x - y * y + re, 2.0 * x * y + im);
                turn += 1;
            }
            turns[row * cols + col] = turn;
        }
    }
}

#[autotune(case(text = long_line(32000), wanted = 10), original = position_plain, schedule = position_schedule)]
pub fn position(text: &[u8], wanted: u8) -> Option<usize> {
    text.iter().position(|&byte| byte == wanted)
}

#[autotune(case(n = 32000), original = prefix_sum_plain, schedule = prefix_sum_schedule)]
pub fn prefix_sum(n: usize, x: &mut [i32]) {
    for i in 1..n {
        x[i] = x[i].wrapping_add(x[i - 1]);
    }
}

/// Decodes differences, of two channels that alternate.
#[autotune(
    case(deltas = autotune::random(32000), samples = vec![0; 32000]),
    original = stereo_deltas_plain,
    schedule = stereo_deltas_schedule
)]
pub fn stereo_deltas(deltas: &[i16], samples: &mut [i16]) {
    let (mut left, mut right) = (0i16, 0i16);
    for (delta, frame) in deltas.chunks_exact(2).zip(samples.chunks_exact_mut(2)) {
        left = left.wrapping_add(delta[0]);
        right = right.wrapping_add(delta[1]);
        (frame[0], frame[1]) = (left, right);
    }
}

#[autotune(
    case(bytes = autotune::random(32000)),
    original = polynomial_hash_plain,
    schedule = polynomial_hash_schedule
)]
pub fn polynomial_hash(bytes: &[u8]) -> u32 {
    bytes.iter().fold(0u32, |hash, &byte| hash.wrapping_mul(31).wrapping_add(byte as u32))
}

#[autotune(case(n = 32000, rate = 0.1), relaxed, original = moving_average_plain, schedule = moving_average_schedule)]
pub fn moving_average(n: usize, rate: f32, x: &[f32], y: &mut [f32]) {
    let mut level = 0.0;
    for i in 0..n {
        level = rate * x[i] + (1.0 - rate) * level;
        y[i] = level;
    }
}

#[autotune(case(x = autotune::random(32000)), original = maximum_or_nan_plain, schedule = maximum_or_nan_schedule)]
pub fn maximum_or_nan(x: &[f32]) -> f32 {
    let mut largest = f32::NEG_INFINITY;
    for &value in x {
        if value > largest || value.is_nan() {
            largest = value;
        }
    }
    largest
}

#[autotune(case(pixels = smooth_image(480, 640)), original = histogram_plain, schedule = histogram_schedule)]
pub fn histogram(pixels: &[u8], counts: &mut [u32; 256]) {
    counts.fill(0);
    for &pixel in pixels {
        counts[pixel as usize] += 1;
    }
}

#[autotune(case(n = 8192, modulus = 998244353), original = mul_mod_u64_plain, schedule = mul_mod_u64_schedule)]
pub fn mul_mod_u64(n: usize, modulus: u64, a: &[u64], b: &[u64], out: &mut [u64]) {
    for i in 0..n {
        out[i] = a[i] * b[i] % modulus;
    }
}

#[autotune(
    case(rgba = autotune::random(4 * 32000), luma = vec![0; 32000]),
    original = grey_plain,
    schedule = grey_schedule
)]
pub fn grey(rgba: &[u8], luma: &mut [u8]) {
    for (pixel, luma) in rgba.chunks_exact(4).zip(luma) {
        *luma = ((77 * pixel[0] as u32 + 150 * pixel[1] as u32 + 29 * pixel[2] as u32 + 128) >> 8) as u8;
    }
}

#[autotune(case(n = 32000), original = average_plain, schedule = average_schedule)]
pub fn average(n: usize, a: &[u8], b: &[u8], out: &mut [u8]) {
    for i in 0..n {
        out[i] = ((a[i] as u16 + b[i] as u16 + 1) >> 1) as u8;
    }
}

#[autotune(
    case(n = 4096, exponent = 2.2, x = autotune::random_in(4096, 0.001..1.0)),
    original = powf_each_plain,
    schedule = powf_each_schedule
)]
pub fn powf_each(n: usize, exponent: f32, x: &[f32], y: &mut [f32]) {
    for i in 0..n {
        y[i] = x[i].powf(exponent);
    }
}

#[autotune(
    case(n = 4096, x = autotune::random_in(4096, 0.001..1000.0)),
    original = log2_each_plain,
    schedule = log2_each_schedule
)]
pub fn log2_each(n: usize, x: &[f32], y: &mut [f32]) {
    for i in 0..n {
        y[i] = x[i].log2();
    }
}

#[autotune(
    case(n = 4096, x = autotune::random_in(4096, -20.0..20.0)),
    original = exp2_each_plain,
    schedule = exp2_each_schedule
)]
pub fn exp2_each(n: usize, x: &[f32], y: &mut [f32]) {
    for i in 0..n {
        y[i] = x[i].exp2();
    }
}

#[autotune(
    case(n = 4096, y = autotune::random(4096), x = autotune::random(4096)),
    original = atan2_each_plain,
    schedule = atan2_each_schedule
)]
pub fn atan2_each(n: usize, y: &[f32], x: &[f32], angle: &mut [f32]) {
    for i in 0..n {
        angle[i] = y[i].atan2(x[i]);
    }
}

#[autotune(
    case(n = 4096, x = autotune::random_in(4096, -1e9..1e9)),
    original = sin_of_large_plain,
    schedule = sin_of_large_schedule
)]
pub fn sin_of_large(n: usize, x: &[f32], y: &mut [f32]) {
    for i in 0..n {
        y[i] = x[i].sin();
    }
}

#[autotune(case(n = 4194304), parallel, original = parallel_dot_plain, schedule = parallel_dot_schedule)]
pub fn parallel_dot(n: usize, a: &[f32], b: &[f32]) -> f32 {
    let mut sum = 0.0;
    for i in 0..n {
        sum += a[i] * b[i];
    }
    sum
}
