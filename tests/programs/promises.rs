#![allow(clippy::many_single_char_names, clippy::needless_range_loop, clippy::wildcard_imports)]
#![allow(clippy::assign_op_pattern, clippy::float_cmp)]

mod kernels;

use std::alloc::{GlobalAlloc, Layout, System};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use autotune::random;
use kernels::*;

static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);

struct Counting;

unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(1, Relaxed);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        unsafe { System.dealloc(start, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

type Gemm = fn(usize, usize, usize, usize, &[f32], &[f32], &mut [f32]);

fn whole(len: usize) -> Vec<f32> {
    random::<i8>(len).into_iter().map(|value| f32::from(value / 16)).collect()
}

/// Whether it panicked, and what it left in `output`, with all NaNs alike.
fn outcome<T: Copy + Into<f64>>(output: &[T], call: impl FnOnce(&mut [T])) -> (bool, Vec<Option<f64>>) {
    let (mut output, hook) = (output.to_vec(), std::panic::take_hook());
    std::panic::set_hook(Box::new(|_| {}));
    let panicked = catch_unwind(AssertUnwindSafe(|| call(&mut output))).is_err();
    std::panic::set_hook(hook);
    (panicked, output.into_iter().map(|value| Some(value.into()).filter(|value: &f64| !value.is_nan())).collect())
}

fn agree(tuned: Gemm, [m, n, k, ld]: [usize; 4], a: &[f32], b: &[f32], c: &[f32]) -> bool {
    let expected = outcome(c, |c| plain(m, n, k, ld, a, b, c));
    assert!(outcome(c, |c| tuned(m, n, k, ld, a, b, c)) == expected, "{m} {n} {k} {ld}");
    expected.0
}

fn any_sizes_and_alignments(tuned: Gemm) {
    let sizes = [0, 1, 2, 5, 7, 15, 16, 17, 33, 97];
    for (m, n, k) in sizes.iter().flat_map(|&m| sizes.iter().flat_map(move |&n| sizes.map(|k| (m, n, k)))).chain([(331, 613, 1031)]) {
        let (a, b) = (whole(m * k + 1), whole(n * k + 3));
        assert!(!agree(tuned, [m, n, k, n + m % 3], &a[1..], &b[3..], &whole(m * (n + 2) + 5)));
    }
}

fn bad_arguments(tuned: Gemm) {
    let (a, c) = (whole(400), whole(400));
    assert!(agree(tuned, [20, 20, 20, 20], &a[1..], &a, &c));
    assert!(agree(tuned, [20, 20, 20, 20], &a, &a[1..], &c));
    assert!(agree(tuned, [20, 20, 20, 20], &a, &a, &c[1..]));
    assert!(agree(tuned, [1 << 62, 4, 4, 4], &a, &a, &c));
    assert!(agree(tuned, [usize::MAX, usize::MAX, usize::MAX, 1], &a, &a, &c));
    // Rows that overlap, and an index that wraps back into the slice, work as written.
    assert!(!agree(tuned, [20, 20, 20, 7], &a, &a, &c));
    assert!(!agree(tuned, [20, 20, 20, 0], &a, &a, &c));
    assert!(agree(tuned, [3, 4, 4, 1 << 63], &a, &a, &c));
}

fn special_values(tuned: Gemm) {
    let (mut a, mut b) = (whole(19 * 21), whole(23 * 21));
    (a[20], a[100], b[22 * 21 + 20], b[7]) = (f32::INFINITY, f32::NAN, f32::NEG_INFINITY, f32::INFINITY);
    agree(tuned, [19, 23, 21, 23], &a, &b, &whole(19 * 23));
}

fn minima_skip_nan() {
    let (mut a, mut c) = (random::<f64>(19 * 19), random::<f64>(19 * 19));
    a[19..38].fill(f64::NAN);
    (a[0], c[3], c[20], c[360]) = (f64::NAN, f64::NAN, f64::NAN, f64::NAN);
    let expected = outcome(&c, |c| relax_plain(19, &a, c));
    assert!(expected.1[3].is_some() && expected.1[20].is_none());
    assert_eq!(outcome(&c, |c| relax(19, &a, c)), expected);
}

fn borders_stay_untouched() {
    for n in [0, 1, 2, 3, 18, 600] {
        let (src, dst) = (random(n * n), random(n * n));
        assert!(outcome(&dst, |dst| smooth(n, &src, dst)) == outcome(&dst, |dst| smooth_plain(n, &src, dst)), "{n}");
    }
}

fn allocations(call: impl FnOnce()) -> usize {
    let before = ALLOCATIONS.load(Relaxed);
    call();
    ALLOCATIONS.load(Relaxed) - before
}

fn main() {
    let Context = size0;
    let (a, mut c) = (random::<f32>(300 * 400), vec![0.0; 300 * 300]);
    assert_eq!(allocations(|| frugal(300, 300, 300, 300, &a, &a, &mut c)), 0);
    gemm(200, 300, 400, 300, &a, &a, &mut c);
    assert_eq!(allocations(|| gemm(200, 300, 400, 300, &a, &a, &mut c)), 0);

    if std::env::args().len() == 1 {
        let [large, near_large, small] = [(200, 300, 400), (150, 290, 256), (2, 50, 20)].map(|(m, n, k)| gemm_schedule(m, n, k, n, &a, &a, &mut c));
        assert!(large == near_large && large != small && large.contains("packed"), "{large}\n{small}");
        assert_eq!(gemm_schedule(200, 300, 401, 300, &a, &a, &mut c), "the body as written");
        // Far beyond its only case, a kernel has blocks that the case did not need.
        let (mut large, small) = (vec![0.0; 2048 * 2048], relax_schedule(16, &[0.0; 256], &mut [0.0; 256]));
        let beyond = relax_schedule(2048, &large.clone(), &mut large);
        assert!(beyond != small && beyond.contains("packed"), "{small}\n{beyond}");
        assert!(threaded_schedule(300, 300, 300, 300, &a, &a, &mut c).contains("threads across"));
        assert!(exact_schedule(64, 64, 300, 64, &a, &a, &mut c).contains("vectors"));
        assert!(relax_schedule(5, &[0.0; 25], &mut [0.0; 25]).contains("vectors"));
        assert!(relax_schedule(1, &[0.0], &mut [0.0]).contains("as written"));
        assert!(smooth_schedule(300, &a, &mut c).contains("vectors"));
        assert!(ramp_schedule(900, &mut c).contains("vectors"));
    }

    agree(exact, [67, 71, 1031, 71], &a, &a[9..], &a);
    assert_eq!(outcome(&a[..99], |x| ramp(99, x)), outcome(&a[..99], |x| ramp_plain(99, x)));
    minima_skip_nan();
    borders_stay_untouched();
    let pool = rayon_core::ThreadPoolBuilder::new().num_threads(5).build().unwrap();
    for tuned in [gemm, exact, threaded, frugal] {
        pool.install(|| any_sizes_and_alignments(tuned));
        bad_arguments(tuned);
        special_values(tuned);
    }
}
