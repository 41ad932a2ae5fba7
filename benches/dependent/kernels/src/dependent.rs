//! Loops that compilers give up on. Each stands for a kind of code, not for itself.

use autotune::autotune;

/// Reads ahead of what it writes.
#[autotune(case(n = 32000), original = pull_forward_plain, schedule = pull_forward_schedule)]
pub fn pull_forward(n: usize, level: &mut [f32], inflow: &[f32]) {
    for i in (0..n - 1).rev() {
        level[i + 1] = 0.5 * level[i] + inflow[i];
    }
}

/// Two statements, of which the second feeds the next turn's first.
#[autotune(case(n = 32000), original = leapfrog_plain, schedule = leapfrog_schedule)]
pub fn leapfrog(n: usize, place: &mut [f32], speed: &mut [f32], force: &[f32]) {
    for i in 1..n - 1 {
        place[i] = speed[i - 1] * 0.1 - force[i];
        speed[i] = speed[i + 1] + 0.1 * force[i];
    }
}

/// A variable that is set, and used, only under a guard.
#[autotune(case(n = 32000), original = spill_plain, schedule = spill_schedule)]
pub fn spill(n: usize, tank: &mut [f32], limit: &[f32], lost: &mut [f32]) {
    let mut excess;
    for i in 0..n {
        if tank[i] > limit[i] {
            excess = tank[i] - limit[i];
            lost[i] += excess;
            tank[i] -= excess;
        }
    }
}

/// Unrolled by hand.
#[autotune(case(n = 30000, gain = 0.5), original = mix_by_three_plain, schedule = mix_by_three_schedule)]
pub fn mix_by_three(n: usize, gain: f32, from: &[f32], to: &mut [f32]) {
    for i in (0..n).step_by(3) {
        to[i] += gain * from[i];
        to[i + 1] += gain * from[i + 1];
        to[i + 2] += gain * from[i + 2];
    }
}

/// Stores and a total in one loop, with the position as a number.
#[autotune(case(n = 32000), original = fade_plain, schedule = fade_schedule)]
pub fn fade(n: usize, from: &[f32], left: &mut [f32], right: &mut [f32]) -> f32 {
    let mut energy = 0.0;
    for i in 0..n {
        left[i] = from[i] * i as f32;
        energy += left[i];
        right[i] = from[i] * (n - i) as f32;
        energy += right[i];
    }
    energy
}

/// Keeps some elements, in order.
#[autotune(case(n = 32000), original = keep_positive_plain, schedule = keep_positive_schedule)]
pub fn keep_positive(n: usize, all: &[f32], kept: &mut [f32]) -> usize {
    let mut count = 0;
    for i in 0..n {
        if all[i] > 0.0 {
            kept[count] = all[i];
            count += 1;
        }
    }
    count
}

/// Running sums along both axes.
#[autotune(case(rows = 1080, cols = 1920), original = integral_image_plain, schedule = integral_image_schedule)]
pub fn integral_image(rows: usize, cols: usize, pixels: &[u8], sums: &mut [u32]) {
    for y in 1..rows {
        let mut along = 0;
        for x in 0..cols {
            along += pixels[y * cols + x] as u32;
            sums[y * cols + x] = sums[(y - 1) * cols + x] + along;
        }
    }
}

/// Each cell needs its left and upper neighbours.
#[autotune(case(m = 1000, n = 1000), original = cheapest_path_plain, schedule = cheapest_path_schedule)]
pub fn cheapest_path(m: usize, n: usize, toll: &[f32], cost: &mut [f32]) {
    for i in 1..m {
        for j in 1..n {
            cost[i * n + j] = toll[i * n + j] + cost[i * n + j - 1].min(cost[(i - 1) * n + j]);
        }
    }
}

/// Many sweeps over a grid that is larger than the caches.
#[autotune(case(n = 4096, steps = 16), original = diffuse_plain, schedule = diffuse_schedule)]
pub fn diffuse(n: usize, steps: usize, now: &mut [f32], next: &mut [f32]) {
    let (mut now, mut next) = (now, next);
    for _ in 0..steps {
        for i in 1..n - 1 {
            for j in 1..n - 1 {
                let at = i * n + j;
                next[at] = 0.25 * (now[at - 1] + now[at + 1] + now[at - n] + now[at + n]);
            }
        }
        std::mem::swap(&mut now, &mut next);
    }
}

/// Each element takes its own number of turns.
#[autotune(
    case(x = autotune::random::<u16>(16384), turns = vec![0; 16384]),
    original = halvings_plain,
    schedule = halvings_schedule
)]
pub fn halvings(x: &[u16], turns: &mut [u32]) {
    for (&value, turns) in x.iter().zip(turns) {
        let (mut guess, value) = (value as f32 + 1.0, value as f32 + 1.0);
        *turns = 0;
        while (guess * guess - value).abs() > 1e-3 * value {
            guess = 0.5 * (guess + value / guess);
            *turns += 1;
        }
    }
}

/// The last position at which a test holds.
#[autotune(case(x = autotune::random::<f32>(32000)), original = last_clipped_plain, schedule = last_clipped_schedule)]
pub fn last_clipped(x: &[f32]) -> Option<usize> {
    let mut found = None;
    for (i, v) in x.iter().enumerate() {
        if v.abs() > 0.99 {
            found = Some(i);
        }
    }
    found
}

#[autotune(case(ids = vec![7; 16384], limit = 100), original = valid_plain, schedule = valid_schedule)]
pub fn valid(ids: &[u32], limit: u32) -> bool {
    ids.iter().all(|&id| id < limit)
}

#[autotune(case(bytes = autotune::random(65536)), original = remap_plain, schedule = remap_schedule)]
pub fn remap(table: &[u8; 256], bytes: &mut [u8]) {
    for b in bytes.iter_mut() {
        *b = table[*b as usize];
    }
}

#[autotune(case(n = 8192), original = whole_plain, schedule = whole_schedule)]
pub fn whole(n: usize, xs: &[f64], out: &mut [i32]) {
    for i in 0..n {
        out[i] = (xs[i] * 1e9) as i32;
    }
}

#[autotune(case(n = 16384, modulus = 7919), original = mul_mod_plain, schedule = mul_mod_schedule)]
pub fn mul_mod(n: usize, modulus: u32, factor: &[u16], acc: &mut [u16]) {
    for i in 0..n {
        acc[i] = (acc[i] as u32 * factor[i] as u32 % modulus) as u16;
    }
}

#[autotune(case(n = 1048576, start = 5), original = count_plain, schedule = count_schedule)]
pub fn count(n: usize, start: i64, flags: &[bool]) -> i64 {
    let mut total = start;
    for i in 0..n {
        total += 1;
        if flags[i] {
            total -= 3;
        }
    }
    total
}

#[autotune(
    case(above = autotune::random(16384), row = autotune::random(16384)),
    original = undo_plain,
    schedule = undo_schedule
)]
pub fn undo(above: &[u8], row: &mut [u8]) {
    let mut corner = [0u8; 4];
    for (pixel, up) in row.chunks_exact_mut(4).zip(above.chunks_exact(4)) {
        for k in 0..4 {
            pixel[k] = pixel[k].wrapping_add(corner[k]);
        }
        corner.copy_from_slice(up);
    }
}

/// Keeps its window in variables.
#[autotune(case(rows = 256, cols = 1024), original = grow_plain, schedule = grow_schedule)]
pub fn grow(rows: usize, cols: usize, src: &[f32], dst: &mut [f32]) {
    for r in 1..rows - 1 {
        let (mut mid, mut right) = (src[r * cols], src[r * cols + 1]);
        for c in 1..cols - 1 {
            let left = mid;
            mid = right;
            right = src[r * cols + c + 1];
            dst[r * cols + c] = left.max(mid).max(right).max(src[(r - 1) * cols + c]).max(src[(r + 1) * cols + c]);
        }
    }
}
