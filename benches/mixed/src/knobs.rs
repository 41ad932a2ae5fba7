//! The knob kernels. Each knob's first value is a plain choice.

use autotune::{autotune, random};

/// A product of `n × n` matrices modulo 2³².
#[autotune(
    knobs(ROWS = 1..=8, COLUMNS = [1, 2, 4, 6, 8, 12, 16, 24, 32, 48], DEPTH = [192, 16, 32, 48, 64, 96], PACK = [false, true]),
    require(ROWS * COLUMNS <= 128),
    case(n = 192, a = random(192 * 192), b = random(192 * 192)).weight(10)
)]
pub fn integer_product(n: usize, a: &[u32], b: &[u32]) -> Vec<u32> {
    if a.len() < n * n || b.len() < n * n {
        return Vec::new();
    }
    let (mut c, mut panel) = (vec![0_u32; n * n], Vec::new());
    let (rows, columns) = (n / ROWS * ROWS, n / COLUMNS * COLUMNS);
    for (first, j) in (0..n).step_by(DEPTH).flat_map(|first| (0..columns).step_by(COLUMNS).map(move |j| (first, j))) {
        let depth = first..n.min(first + DEPTH);
        if PACK {
            panel.clear();
            depth.clone().for_each(|p| panel.extend_from_slice(&b[p * n + j..][..COLUMNS]));
        }
        for i in (0..rows).step_by(ROWS) {
            let lefts: [&[u32]; ROWS] = std::array::from_fn(|row| &a[(i + row) * n..][depth.clone()]);
            let mut sums = [[0_u32; COLUMNS]; ROWS];
            for p in 0..depth.len() {
                let right = if PACK { &panel[p * COLUMNS..][..COLUMNS] } else { &b[(first + p) * n + j..][..COLUMNS] };
                for row in 0..ROWS {
                    for column in 0..COLUMNS {
                        sums[row][column] = sums[row][column].wrapping_add(lefts[row][p].wrapping_mul(right[column]));
                    }
                }
            }
            for row in 0..ROWS {
                let cells = c[(i + row) * n + j..][..COLUMNS].iter_mut();
                cells.zip(sums[row]).for_each(|(cell, sum)| *cell = cell.wrapping_add(sum));
            }
        }
    }
    for i in 0..n {
        for j in if i < rows { columns } else { 0 }..n {
            c[i * n + j] = (0..n).fold(0_u32, |sum, p| sum.wrapping_add(a[i * n + p].wrapping_mul(b[p * n + j])));
        }
    }
    c
}

/// The pairs of points on a plane that lie within a tenth of each other.
#[autotune(knobs(HELD = 1..=12, LANES = 1..=32, BLOCK = pow2(64..=2048)), case(x = random(1536), y = random(1536)).weight(3))]
pub fn close_pairs(x: &[f32], y: &[f32]) -> u32 {
    let is_close = |a: [f32; 2], x: f32, y: f32| u32::from((a[0] - x) * (a[0] - x) + (a[1] - y) * (a[1] - y) < 0.01);
    let mut count = 0;
    for (other_x, other_y) in x.chunks(BLOCK).zip(y.chunks(BLOCK)) {
        let ((lanes_x, rest_x), (lanes_y, rest_y)) = (other_x.as_chunks::<LANES>(), other_y.as_chunks::<LANES>());
        for (own_x, own_y) in x.chunks(HELD).zip(y.chunks(HELD)) {
            let held: [[f32; 2]; HELD] =
                std::array::from_fn(|at| own_x.get(at).zip(own_y.get(at)).map_or([f32::NAN; 2], |(&x, &y)| [x, y]));
            let mut counts = [0; LANES];
            for (x, y) in lanes_x.iter().zip(lanes_y) {
                for point in held {
                    for lane in 0..LANES {
                        counts[lane] += is_close(point, x[lane], y[lane]);
                    }
                }
            }
            let rest = rest_x.iter().zip(rest_y).flat_map(|(&x, &y)| held.map(|point| is_close(point, x, y)));
            count += counts.into_iter().chain(rest).sum::<u32>();
        }
    }
    count
}

#[autotune(
    knobs(TABLES = 1..=8, UNROLL = 1..=8, Count: type = [u64, u32]),
    require(size_of::<Count>() == 8 || bytes.len() <= u32::MAX as usize),
    case(bytes = random::<u8>(1 << 17).iter().map(|byte| byte % 5).collect())
)]
pub fn histogram(bytes: &[u8]) -> Vec<u64> {
    let mut tables = [[0 as Count; 256]; TABLES];
    let (steps, rest) = bytes.as_chunks::<{ TABLES * UNROLL }>();
    for step in steps {
        for (at, &byte) in step.iter().enumerate() {
            tables[at % TABLES][usize::from(byte)] += 1;
        }
    }
    rest.iter().for_each(|&byte| tables[0][usize::from(byte)] += 1);
    (0..256).map(|byte| tables.iter().map(|table| table[byte] as u128).sum::<u128>() as u64).collect()
}

/// Where each of `wanted` would stand among `sorted`. Searches that advance together overlap their cache misses.
#[autotune(
    knobs(TOGETHER = 1..=32, SCANNED = pow2(1..=64)),
    case(sorted = (0..1 << 16).map(|at| at << 16).collect(), wanted = random(1 << 14))
)]
pub fn ranks(sorted: &[u32], wanted: &[u32]) -> Vec<usize> {
    let mut found = Vec::with_capacity(wanted.len());
    for keys in wanted.chunks(TOGETHER) {
        let (mut starts, mut length) = ([0; TOGETHER], sorted.len());
        while length > SCANNED {
            let half = length / 2;
            for (start, key) in starts.iter_mut().zip(keys) {
                *start += half * usize::from(sorted[*start + half - 1] < *key);
            }
            length -= half;
        }
        let scan =
            |(start, key): (usize, &u32)| start + sorted[start..][..length].iter().filter(|it| *it < key).count();
        found.extend(starts.into_iter().zip(keys).map(scan));
    }
    found
}

/// The steps that each point takes to leave the Mandelbrot set, up to 64.
#[autotune(knobs(LANES = 1..=48, UNCHECKED = pow2(1..=64)), case(x = random(8192), y = random(8192)))]
pub fn escape_times(x: &[f32], y: &[f32]) -> Vec<u32> {
    let mut times = Vec::with_capacity(x.len());
    for (x, y) in x.chunks(LANES).zip(y.chunks(LANES)) {
        let padded = |part: &[f32]| std::array::from_fn::<_, LANES, _>(|lane| part.get(lane).copied().unwrap_or(9.0));
        let (start_x, start_y) = (padded(x), padded(y));
        let (mut real, mut imaginary, mut steps) = (start_x, start_y, [0; LANES]);
        for round in 1..=64 / UNCHECKED {
            for _ in 0..UNCHECKED {
                for lane in 0..LANES {
                    let (a, b) = (real[lane], imaginary[lane]);
                    steps[lane] += u32::from(a * a + b * b < 4.0);
                    (real[lane], imaginary[lane]) = (a * a - b * b + start_x[lane], 2.0 * a * b + start_y[lane]);
                }
            }
            if steps.iter().all(|&count| (count as usize) < round * UNCHECKED) {
                break;
            }
        }
        times.extend_from_slice(&steps[..x.len().min(y.len())]);
    }
    times
}

#[autotune(knobs(LANES = 1..=64, Sum: type = [u64, u32]), require(size_of::<Sum>() == 8 || a.len() < 1 << 24), case(a = random(1 << 16), b = random(1 << 16)))]
pub fn absolute_difference(a: &[u8], b: &[u8]) -> u64 {
    let length = a.len().min(b.len());
    let ((lanes_a, rest_a), (lanes_b, rest_b)) = (a[..length].as_chunks::<LANES>(), b[..length].as_chunks::<LANES>());
    let of = |a: &[u8], b: &[u8]| a.iter().zip(b).map(|(a, b)| Sum::from(a.abs_diff(*b))).sum::<Sum>();
    u128::from(lanes_a.iter().zip(lanes_b).map(|(a, b)| of(a, b)).sum::<Sum>() + of(rest_a, rest_b)) as u64
}
