//! Checks the types that `prepare(…)` makes against their functions, and prints how often calls allocate.

#![forbid(unsafe_code)]
#![deny(warnings)]

use std::panic::{AssertUnwindSafe, catch_unwind};

use autotune::{autotune, random};

#[derive(Clone)]
pub struct Nibbles {
    scale: f32,
    packed: [u8; 16],
}

#[autotune(prepare(Quantised = [n, k, w]), case(m = 1, n = 64, k = 4), original = plain_quantised)]
pub fn quantised(m: usize, n: usize, k: usize, x: &[[i8; 32]], w: &[Nibbles], y: &mut [f32]) {
    for i in 0..m {
        for j in 0..n {
            let mut sum = 0.0;
            for b in 0..k {
                let (x, w) = (&x[i * k + b], &w[j * k + b]);
                let mut dot = 0;
                for p in 0..16 {
                    dot += (i32::from(w.packed[p] & 15) - 8) * i32::from(x[p]);
                    dot += (i32::from(w.packed[p] >> 4) - 8) * i32::from(x[p + 16]);
                }
                sum += w.scale * dot as f32;
            }
            y[i * n + j] = sum;
        }
    }
}

/// The prepared arguments stand in another order than in the signature, and only one instance is tuned.
#[autotune(
    prepare(Dense = [w, bias, k, n]),
    case(T = i16, m = 1, n = 64, k = 32),
    case(T = i16, m = 9, n = 64, k = 32).weight(2),
    original = plain_dense
)]
pub fn dense<T: Copy + Into<f32>>(m: usize, n: usize, k: usize, x: &[f32], w: &[T], bias: &f32, y: &mut [f32]) {
    for i in 0..m {
        for j in 0..n {
            y[i * n + j] = (0..k).map(|p| x[i * k + p] * w[j * k + p].into()).sum::<f32>() + bias;
        }
    }
}

#[autotune(knobs(STEP = [1, 2]), prepare(Finder = [find]), case(find = "b", text = "abc"))]
fn find(find: &str, text: &str) -> Option<usize> {
    text.find(find).map(|at| at * STEP / STEP)
}

/// The result, or the panic's message, with what was written until then.
fn outcome(length: usize, call: impl FnOnce(&mut [f32])) -> (Option<String>, Vec<f32>) {
    let mut y = vec![-1.0; length];
    let panic = catch_unwind(AssertUnwindSafe(|| call(&mut y))).err();
    (panic.map(|message| *message.downcast::<String>().unwrap()), y)
}

/// `allocations` counts those so far.
pub fn check(allocations: fn() -> usize) {
    fn is_shareable(_: &(impl Send + Sync + Clone + std::fmt::Debug)) {}
    std::panic::set_hook(Box::new(|panic| println!("{panic}")));
    for (m, n, k) in [(1, 64, 4), (9, 64, 32), (0, 64, 4), (3, 0, 2), (2, 5, 0), (1, 1, 1), (7, 77, 5), (2, 130, 33)] {
        // The extremes come first, since sums of them are the first to overflow.
        let mut w = Vec::from_iter(random::<u8>(16 * n * k).chunks(16).map(|it| Nibbles { scale: 0.5, packed: it.try_into().unwrap() }));
        let mut x = Vec::from_iter(random::<i8>(32 * m * k).chunks(32).map(|it| it.try_into().unwrap()));
        w.iter_mut().take(k).for_each(|block| block.packed = [255; 16]);
        x.iter_mut().take(k).for_each(|block| *block = [-128; 32]);
        let (floats, shorts) = (vec![0.25; m * k], Vec::from_iter(random::<i8>(n * k).into_iter().map(i16::from)));
        for (missing_weights, missing_outputs) in [(0, 0), (1, 0), (0, 1)] {
            let (kept, length) = ((n * k).saturating_sub(missing_weights), (m * n).saturating_sub(missing_outputs));
            let (w, shorts) = (&w[..kept], &shorts[..kept]);
            let (first, second) = (Quantised::new(n, k, w).clone(), Dense::new(shorts, &2.0, k, n));
            is_shareable(&(first.clone(), second.clone()));
            let expected = outcome(length, |y| plain_quantised(m, n, k, &x, w, y));
            assert!(outcome(length, |y| first.run(m, &x, y)) == expected, "{m} {n} {k}");
            assert!(outcome(length, |y| quantised(m, n, k, &x, w, y)) == expected, "{m} {n} {k}");
            let expected = outcome(length, |y| plain_dense(m, n, k, &floats, shorts, &2.0, y));
            assert!(outcome(length, |y| second.run(m, &floats, y)) == expected, "{m} {n} {k}");
        }
    }
    let bytes = Dense::new(&[3u8; 128], &1.0, 2, 64);
    assert_eq!(outcome(64, |y| bytes.run(1, &[1.0, 2.0], y)), (None, vec![10.0; 64]));
    assert_eq!(Finder::new("c").run("abc"), Some(2));

    let (blocks, mut y) = (vec![Nibbles { scale: 1.0, packed: [0; 16] }; 256], [0.0; 64]);
    let (first, second) = (Quantised::new(64, 4, &blocks), Dense::new(&[1i16; 2048], &0.0, 32, 64));
    let counts = [(true, 1), (true, 0), (false, 1), (false, 0)].map(|(is_first, m)| {
        let mut call = || if is_first { first.run(m, &[[1; 32]; 4], &mut y) } else { second.run(m, &[1.0; 32], &mut y) };
        call();
        let before = allocations();
        call();
        allocations() - before
    });
    println!("allocations: {counts:?}");
}
