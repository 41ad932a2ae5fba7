//! A C kernel that needs no library of the system, so that it compiles for any target.

#[autotune::autotune(
    c = "src/scale.c",
    knobs(DETOURS = [20000, 0]),
    case(n = 100, values = autotune::random(100)),
    schedule = scale_schedule
)]
unsafe fn scale(n: usize, values: &mut [f32]);

pub fn main() {
    // The product with this is rounded, so a fused multiply-add would give another result.
    let factor = 1.0 + 0.5f32.powi(12);
    let mut values = [factor; 100];
    // SAFETY: the slice has 100 elements.
    let schedule = unsafe {
        scale(100, &mut values);
        scale_schedule(100, &mut values)
    };
    assert_eq!(values, [factor * factor - 1.0; 100]);
    assert!(schedule.contains("DETOURS = 0"), "{schedule}");
}
