#[autotune::autotune(case(n = 2000), schedule = sum_schedule)]
pub fn sum(n: usize, x: &[f32]) -> f32 {
    let mut total = 0.0;
    for i in 0..n {
        total += 2.0 * x[i];
    }
    total
}

#[autotune::autotune(knobs(QUICK = [false, true]), case(n = 5), schedule = wait_schedule)]
pub fn wait(n: usize) -> usize {
    if !QUICK {
        std::thread::sleep(std::time::Duration::from_millis(3));
    }
    n + "two
lines".len()
}

pub fn main() {
    assert_eq!((sum(99, &[1.0; 99]), wait(1)), (198.0, 10));
    println!("{}\n{}", sum_schedule(99, &[1.0; 99]), wait_schedule(1));
}
