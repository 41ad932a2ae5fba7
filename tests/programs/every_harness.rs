//! A kernel for each way in which a harness holds a case. None needs a thread or a clock.

use autotune::{autotune, random};

#[autotune(case(n = 2000), schedule = sum_schedule)]
pub fn sum(n: usize, x: &[f32]) -> f32 {
    let mut total = 0.0;
    for i in 0..n {
        total += 2.0 * x[i];
    }
    total
}

pub struct View<'a> {
    pub values: &'a [i32],
}

/// Its case lends a temporary.
#[autotune(case(view = View { values: &random(3000) }))]
pub fn greatest(view: View<'_>) -> i32 {
    view.values.iter().fold(0, |most, &value| most.max(value >> 1))
}

/// Only its loop can be lifted. With 32 bits, the entry check of a `zip` has bounds next to the greatest `isize`.
#[autotune(case(x = random(3000), y = random(3000)))]
pub fn described(x: &[f32], y: &[f32]) -> String {
    let mut total = 0.0;
    for (a, b) in x.iter().zip(y) {
        total += a * b;
    }
    format!("{total}")
}

/// A step of 2 gives a wrong answer.
#[autotune(knobs(DETOURS = [2000, 0], STEP = [1, 2]), case(x = random(100)), schedule = count_schedule)]
pub fn count(x: &[u8]) -> usize {
    for detour in 0..DETOURS {
        std::hint::black_box(detour);
    }
    x.iter().step_by(STEP).filter(|byte| **byte > 9).count()
}

pub fn main() {
    let (x, bytes) = ([1.0; 2000], [10; 100]);
    assert_eq!((sum(2000, &x), greatest(View { values: &[7; 99] })), (4000.0, 3));
    assert_eq!((described(&x, &x).as_str(), count(&bytes)), ("2000", 100));
    if !std::env::args().any(|argument| argument == "any-schedule") {
        assert!(sum_schedule(2000, &x).contains("vectors"), "{}", sum_schedule(2000, &x));
        assert!(count_schedule(&bytes).contains("DETOURS = 0"), "{}", count_schedule(&bytes));
    }
}
