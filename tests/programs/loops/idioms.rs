use autotune::autotune;
use std::ops::{AddAssign, Mul};

#[autotune(case(T = f32, m = 96, n = 128, k = 112), case(T = f64, m = 96, n = 128, k = 112))]
pub fn generic_product<T>(m: usize, n: usize, k: usize, a: &[T], b: &[T], c: &mut [T])
where
    T: Copy + Default + AddAssign + Mul<Output = T>,
{
    for i in 0..m {
        for j in 0..n {
            let mut sum = T::default();
            for p in 0..k {
                sum += a[i * k + p] * b[p * n + j];
            }
            c[i * n + j] = sum;
        }
    }
}

/// The least, the greatest, the mean and the variance.
#[autotune(case(values = autotune::random::<f64>(200_000)))]
pub fn summary(values: &Vec<f64>) -> (f64, f64, f64, f64) {
    if values.is_empty() {
        return (0.0, 0.0, 0.0, 0.0);
    }
    let (mut least, mut most) = (f64::INFINITY, f64::NEG_INFINITY);
    let (mut sum, mut squares) = (0.0, 0.0);
    for &value in values {
        least = least.min(value);
        most = most.max(value);
        sum += value;
        squares += value * value;
    }
    let mean = sum / values.len() as f64;
    (least, most, mean, squares / values.len() as f64 - mean * mean)
}

/// The last of equals wins.
#[autotune(case(scores = autotune::random::<i32>(400_000)))]
pub fn position_of_largest(scores: &[i32]) -> usize {
    let mut best = 0;
    let mut largest = i32::MIN;
    for (at, &score) in scores.iter().enumerate() {
        if score >= largest {
            largest = score;
            best = at;
        }
    }
    best
}

#[autotune(case(text = autotune::random::<u8>(1 << 20)))]
pub fn upper_case_and_count_lines(text: &mut [u8]) -> usize {
    let mut lines = 0;
    for byte in text.iter_mut() {
        lines += (*byte == b'\n') as usize;
        if *byte >= b'a' && *byte <= b'z' {
            *byte ^= 0x20;
        }
    }
    lines
}

#[autotune(case(queries = 64, items = 1024))]
pub fn hamming_distances(queries: usize, items: usize, a: &[[u64; 4]], b: &[[u64; 4]], distances: &mut [u16]) {
    for i in 0..queries {
        for j in 0..items {
            distances[i * items + j] = (0..4).map(|word| (a[i][word] ^ b[j][word]).count_ones()).sum::<u32>() as u16;
        }
    }
}

const fn scramble(key: u64) -> u64 {
    let mixed = (key ^ (key >> 31)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    mixed ^ (mixed >> 29)
}

/// Adds each key to a table of counters, and returns a checksum that ignores their order.
#[autotune(case(keys = autotune::random::<u64>(100_000), seed = 7))]
pub fn count_hashes(keys: &[u64], seed: u64, counters: &mut [u8; 4096]) -> u64 {
    let mut checksum = 0;
    for key in keys.iter().copied() {
        let hash = scramble(key.wrapping_add(seed));
        let slot = (hash & 4095) as usize;
        counters[slot] = counters[slot].saturating_add(1);
        checksum ^= !hash;
    }
    checksum
}

#[autotune(case(rows = 512, columns = 512))]
pub fn running_totals(rows: usize, columns: usize, table: &mut [i64]) {
    for column in 0..columns {
        for row in 1..rows {
            table[row * columns + column] =
                table[row * columns + column].wrapping_add(table[(row - 1) * columns + column]);
        }
    }
}

#[autotune(case(coefficients = autotune::random::<f64>(12), x = autotune::random::<f64>(50_000)), exact)]
pub fn horner(coefficients: &[f64], x: &mut [f64]) {
    for value in x.iter_mut() {
        let at = *value;
        *value = coefficients.iter().rev().fold(0.0, |sum, coefficient| sum * at + coefficient);
    }
}

#[derive(Clone, Copy)]
pub struct Complex {
    pub re: f32,
    pub im: f32,
}

impl Complex {
    fn times(self, other: Self) -> Self {
        Self { re: self.re * other.re - self.im * other.im, im: self.re * other.im + self.im * other.re }
    }
}

pub fn random_complex(count: usize) -> Vec<Complex> {
    autotune::random::<[f32; 2]>(count).into_iter().map(|[re, im]| Complex { re, im }).collect()
}

#[autotune(case(n = 400, matrix = random_complex(400 * 400), x = random_complex(400), y = random_complex(400)))]
pub fn complex_gemv(n: usize, matrix: &[Complex], x: &[Complex], y: &mut [Complex]) {
    for i in 0..n {
        let mut sum = Complex { re: 0.0, im: 0.0 };
        for j in 0..n {
            let product = matrix[i * n + j].times(x[j]);
            sum.re += product.re;
            sum.im += product.im;
        }
        y[i] = sum;
    }
}

#[derive(Clone)]
pub struct Particle {
    pub position: [f64; 3],
    pub velocity: [f64; 3],
    pub bounces: u32,
}

pub fn random_particles(count: usize) -> Vec<Particle> {
    let particle = |[position, velocity]: [[f64; 3]; 2]| Particle { position, velocity, bounces: 0 };
    autotune::random(count).into_iter().map(particle).collect()
}

#[autotune(case(particles = random_particles(4096), steps = 16, dt = 0.0625), exact)]
pub fn bounce(particles: &mut Vec<Particle>, steps: u32, dt: f64) {
    for _ in 0..steps {
        for particle in particles.iter_mut() {
            for axis in 0..3 {
                particle.position[axis] += dt * particle.velocity[axis];
                if particle.position[axis].abs() > 1.0 {
                    particle.velocity[axis] = -particle.velocity[axis];
                    particle.bounces += 1;
                }
            }
        }
    }
}

/// Life on a torus, with a cell to a byte.
#[autotune(case(
    size = 128,
    generations = 8,
    cells = autotune::random::<u8>(128 * 128).iter().map(|byte| byte & 1).collect(),
))]
pub fn life(size: usize, generations: usize, cells: &mut [u8]) {
    let mut next = vec![0u8; size * size];
    for _ in 0..generations {
        for y in 0..size {
            for x in 0..size {
                let mut alive = 0;
                for dy in 0..3 {
                    for dx in 0..3 {
                        alive += cells[(y + dy + size - 1) % size * size + (x + dx + size - 1) % size];
                    }
                }
                next[y * size + x] = u8::from(alive == 3 || (alive == 4 && cells[y * size + x] == 1));
            }
        }
        cells.copy_from_slice(&next);
    }
}

#[autotune(case(a = autotune::random::<u8>(500), b = autotune::random::<u8>(600)))]
pub fn edit_distance(a: &[u8], b: &[u8]) -> u32 {
    let mut above = vec![0u32; b.len() + 1];
    let mut row = vec![0u32; b.len() + 1];
    for j in 0..=b.len() {
        above[j] = j as u32;
    }
    for i in 0..a.len() {
        row[0] = i as u32 + 1;
        for j in 0..b.len() {
            let replace = above[j] + if a[i] == b[j] { 0 } else { 1 };
            row[j + 1] = replace.min(above[j + 1] + 1).min(row[j] + 1);
        }
        above.copy_from_slice(&row);
    }
    above[b.len()]
}

#[derive(Clone, Copy)]
pub struct View {
    pub rows: usize,
    pub columns: usize,
    pub row_stride: usize,
    pub column_stride: usize,
}

impl View {
    fn offset(&self, row: usize, column: usize) -> usize {
        row * self.row_stride + column * self.column_stride
    }
}

/// Strides as an array library hands them out.
///
/// # Safety
/// `data` holds every element of `view`, and `sums` one for each of its columns.
#[autotune(case(view = View { rows: 600, columns: 500, row_stride: 512, column_stride: 1 }))]
pub unsafe fn column_sums(view: View, data: &[f32], sums: &mut [f64]) {
    debug_assert!(sums.len() >= view.columns);
    for column in 0..view.columns {
        let mut sum = 0.0;
        for row in 0..view.rows {
            sum += f64::from(unsafe { *data.get_unchecked(view.offset(row, column)) });
        }
        unsafe { *sums.get_unchecked_mut(column) = sum };
    }
}

/// Red cells, then black ones: within a colour, no update reads another.
#[autotune(case(n = 256, sweeps = 4, omega = 1.25))]
pub fn red_black(n: usize, sweeps: usize, omega: f32, grid: &mut [f32]) {
    for half in 0..2 * sweeps {
        for i in 1..n - 1 {
            for j in (1 + (i + half) % 2..n - 1).step_by(2) {
                let around = grid[(i - 1) * n + j] + grid[(i + 1) * n + j] + grid[i * n + j - 1] + grid[i * n + j + 1];
                grid[i * n + j] += omega * (0.25 * around - grid[i * n + j]);
            }
        }
    }
}

#[autotune(case(
    groups = autotune::random::<u16>(20_000).iter().map(|group| group % 64).collect(),
    dim = 24,
    sums = vec![0.0; 64 * 24],
    sizes = vec![0; 64],
))]
pub fn sum_by_group(groups: &[u16], dim: usize, points: &[f32], sums: &mut [f32], sizes: &mut [u32]) {
    sums.fill(0.0);
    sizes.fill(0);
    for i in 0..groups.len() {
        let group = groups[i] as usize;
        sizes[group] += 1;
        for d in 0..dim {
            sums[group * dim + d] += points[i * dim + d];
        }
    }
}
