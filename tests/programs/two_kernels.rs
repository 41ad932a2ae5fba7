use autotune::{autotune, random};

#[autotune(case(m = 40, n = 48, k = 32).name("small"), original = product_plain, schedule = product_schedule)]
fn product(m: usize, n: usize, k: usize, a: &[f32], b: &[f32], c: &mut [f32]) {
    for i in 0..m {
        for j in 0..n {
            let mut sum = 0.0;
            for p in 0..k {
                sum += a[i * k + p] * b[p * n + j];
            }
            c[i * n + j] = sum;
        }
    }
}

#[autotune(case(x = random::<f64>(4096)), original = energy_plain, schedule = energy_schedule)]
fn energy(x: &[f64]) -> f64 {
    let mut total = 0.0;
    for i in 0..x.len() {
        total += 0.5 * x[i] * x[i];
    }
    total
}

fn main() {
    let whole = |len| random::<i8>(len).into_iter().map(f32::from).collect::<Vec<_>>();
    let (a, b, mut tuned, mut plain) = (whole(37 * 29), whole(29 * 53), whole(37 * 53), whole(37 * 53));
    product(37, 53, 29, &a, &b, &mut tuned);
    product_plain(37, 53, 29, &a, &b, &mut plain);
    assert_eq!(tuned, plain);
    let x: Vec<f64> = a.iter().copied().map(f64::from).collect();
    assert_eq!(energy(&x), energy_plain(&x));
    println!("{}\n{}", product_schedule(37, 53, 29, &a, &b, &mut tuned), energy_schedule(&x));
}
