#![allow(clippy::float_cmp)]

mod curve;
mod plain;
mod tuned;

use std::panic::{AssertUnwindSafe, catch_unwind};

use autotune::random;

/// Small whole numbers, whose sums are exact in any order.
fn whole(len: usize) -> Vec<f32> {
    random::<i8>(len).into_iter().map(|value| f32::from(value / 32)).collect()
}

/// Calls a kernel and its untuned copy, each with its own `$output`, and compares all that they leave.
macro_rules! agree {
    ($output:ident = $first:expr; $kernel:ident($($argument:expr),*)) => {{
        let outcome = |is_tuned: bool| {
            let mut $output = $first.clone();
            let kernel = if is_tuned { tuned::$kernel } else { plain::$kernel };
            (catch_unwind(AssertUnwindSafe(|| kernel($($argument),*))).ok(), $output)
        };
        let expected = outcome(false);
        assert!(outcome(true) == expected, stringify!($kernel));
        expected.0.is_some()
    }};
}

fn main() {
    for n in [0, 1, 7, 64, 131] {
        let (gains, x) = (whole(n * 19), whole(n * n + n * 5));
        let ours = tuned::Mixer { inputs: n, gains: gains.clone() }.mix(5, 19, &x);
        assert_eq!(ours, plain::Mixer { inputs: n, gains }.mix(5, 19, &x));
        assert!(agree!(c = x; product(n, &x, &mut c)));
        assert!(agree!(y = x; running_peak(n * n, &mut y)));
        assert!(agree!(counts = [0; 8]; tally_peaks(n * n, &x, &mut counts)));

        // No case names `i32`.
        let (doubles, integers) = (x.iter().map(|&it| f64::from(it)).collect::<Vec<_>>(), vec![3; n * n]);
        assert_eq!(tuned::dot(n * n, &x), plain::dot(n * n, &x));
        assert_eq!(tuned::dot(n * n, &doubles), plain::dot(n * n, &doubles));
        assert_eq!(tuned::dot(n * n, &integers), plain::dot(n * n, &integers));
    }

    // An index from data that is out of bounds panics, after the same writes.
    let (mut at, table) = (random::<u8>(999).into_iter().map(u32::from).collect::<Vec<_>>(), random::<u8>(256));
    assert!(agree!(out = [7; 999]; look_up(999, &at, &table, &mut out)));
    at[500] = 256;
    assert!(!agree!(out = [7; 999]; look_up(999, &at, &table, &mut out)));

    println!("{}", tuned::product_schedule(256, &whole(256 * 256), &mut whole(256 * 256)));
}
