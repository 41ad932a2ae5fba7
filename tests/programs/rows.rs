//! Kernels over rows that lie apart. Each is compared with its body as written, on even and on ragged rows.

use std::panic::{AssertUnwindSafe, catch_unwind};

use autotune::autotune;

type Table = Vec<Vec<f64>>;

fn table(rows: usize, columns: usize) -> Table {
    Vec::from_iter((0..rows).map(|row| Vec::from_iter((0..columns).map(|column| ((row * 3 + column * 7) % 5) as f64))))
}

#[autotune(case(a = table(48, 48), b = table(48, 48), c = table(48, 48)), original = plain_product, schedule = product_schedule)]
fn product(a: &[Vec<f64>], b: &[Vec<f64>], c: &mut [Vec<f64>]) {
    for i in 0..a.len() {
        for j in 0..b[0].len() {
            for k in 0..b.len() {
                c[i][j] += a[i][k] * b[k][j];
            }
        }
    }
}

/// It frees its arguments and makes its result, so the nest is a region.
#[autotune(case(a = table(48, 48), b = table(48, 48)), original = plain_owned, schedule = owned_schedule)]
fn owned(a: Table, b: Table) -> Table {
    let mut c = vec![vec![0.0; b.len()]; a.len()];
    for (row, a) in c.iter_mut().zip(&a) {
        for (sum, b) in row.iter_mut().zip(&b) {
            *sum = a.iter().zip(b).map(|(x, y)| x * y).sum();
        }
    }
    c
}

/// Each element is used once, so each row is taken where it lies.
#[autotune(case(a = table(8, 512), x = vec![1.0; 512], y = vec![0.0; 8]), original = plain_apply, schedule = apply_schedule)]
fn apply(a: &[Vec<f64>], x: &[f64], y: &mut [f64]) {
    for i in 0..y.len() {
        for j in 0..x.len() {
            y[i] += a[i][j] * x[j];
        }
    }
}

/// `to` and `from` may be the same row, in which each turn then reads what the last one wrote.
#[autotune(case(a = table(4, 512), to = 1, from = 0), original = plain_shift, schedule = shift_schedule)]
fn shift(a: &mut [Vec<f64>], to: usize, from: usize) {
    for j in 1..a[to].len() {
        a[to][j] += a[from][j - 1];
    }
}

#[derive(Clone, Debug)]
struct Point {
    weight: f64,
    place: Vec<f64>,
}

fn points(table: &Table) -> Vec<Point> {
    Vec::from_iter(table.iter().enumerate().map(|(at, place)| Point { weight: at as f64, place: place.clone() }))
}

#[autotune(case(all = points(&table(48, 48)), out = vec![0.0; 48]), original = plain_pull, schedule = pull_schedule)]
fn pull(all: &[Point], out: &mut [f64]) {
    for (out, a) in out.iter_mut().zip(all) {
        for b in all {
            for d in 0..a.place.len() {
                *out += b.weight * (a.place[d] - b.place[d]);
            }
        }
    }
}

#[autotune(case(n = 48, a = table(48, 48)), original = plain_paths, schedule = paths_schedule)]
fn paths(n: usize, a: &mut Table) {
    for k in 0..n {
        for i in 0..n {
            let through = a[i][k];
            for j in 0..n {
                a[i][j] = a[i][j].min(through + a[k][j]);
            }
        }
    }
}

#[autotune(original = plain_mix, schedule = mix_schedule)]
fn mix(channels: &mut [&mut [f64]]) {
    for i in 0..channels[0].len() {
        channels[0][i] = 0.5 * (channels[0][i] + channels[1][i]);
    }
}

/// What a call gives and what it leaves in `state`, also if it panics.
fn observe<S: Clone + std::fmt::Debug, R: std::fmt::Debug>(state: &S, call: impl FnOnce(&mut S) -> R) -> String {
    let mut state = state.clone();
    let result = catch_unwind(AssertUnwindSafe(|| call(&mut state))).map_err(|panic| panic.downcast::<String>().ok());
    format!("{result:?} {state:?}").replace("-0.0", "0.0")
}

macro_rules! compare {
    ($state:ident, $tuned:ident, $plain:ident, ($($argument:expr),*)) => {
        let tuned = observe(&$state, |$state| $tuned($($argument),*));
        if tuned != observe(&$state, |$state| $plain($($argument),*)) {
            println!("{} differs: {tuned}", stringify!($tuned));
            std::process::exit(1);
        }
    };
}

fn main() {
    std::panic::set_hook(Box::new(|_| ()));
    for (rows, columns) in [(0, 0), (1, 1), (2, 70), (19, 19), (48, 48), (37, 53), (53, 37)] {
        for change in 0..4 {
            let (even, mut odd) = (table(columns, rows), table(rows, columns));
            match (change, odd.last_mut()) {
                (1, Some(last)) => drop(last.pop()),
                (2, Some(last)) => last.push(9.0),
                (3, _) => drop(odd.pop()),
                _ => {}
            }
            let (square, x, y) = (table(rows, rows), vec![2.0; columns], vec![1.0; rows]);
            compare!(square, product, plain_product, (&odd, &even, square));
            compare!(odd, product, plain_product, (&square, &table(rows, columns), odd));
            compare!(odd, owned, plain_owned, (odd.clone(), table(11, columns)));
            compare!(y, apply, plain_apply, (&odd, &x, y));
            for (to, from) in [(0, 0), (0, 1), (rows.max(1) - 1, 0), (0, rows.max(1) - 1), (rows, 0), (0, usize::MAX)] {
                compare!(odd, shift, plain_shift, (odd, to, from));
            }
            compare!(y, pull, plain_pull, (&points(&odd), y));
            compare!(odd, paths, plain_paths, (rows.min(columns), odd));
            compare!(odd, mix, plain_mix, (&mut Vec::from_iter(odd.iter_mut().map(|row| &mut row[..]))));
        }
    }
    let mut big = table(48, 48);
    println!("product: {}", product_schedule(&table(48, 48), &table(48, 48), &mut big));
    println!("owned: {}", owned_schedule(Vec::new(), Vec::new()));
    println!("apply: {}", apply_schedule(&[], &[], &mut []));
    println!("shift: {}", shift_schedule(&mut table(4, 512), 1, 0));
    println!("pull: {}", pull_schedule(&points(&big), &mut [0.0; 48]));
    println!("paths: {}", paths_schedule(48, &mut big));
    println!("mix: {}", mix_schedule(&mut [&mut [0.0; 256], &mut [0.0; 256]]));
}
