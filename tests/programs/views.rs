//! Kernels over iterators, `ndarray` views and `half`'s types. Each is compared with its body as written, in every layout.

use autotune::autotune;
use half::{bf16, f16};
use ndarray::{Array2, ArrayView1, ArrayView2, ShapeBuilder, s};

fn table(rows: usize, columns: usize) -> Array2<f32> {
    Array2::from_shape_fn((rows, columns), |(row, column)| ((row * 3 + column * 7) % 5) as f32)
}

#[autotune(case(a = table(40, 64).view()), original = plain_dense, schedule = dense_schedule)]
fn dense(a: ArrayView2<f32>) -> f32 {
    a.iter().map(|x| x * x).sum()
}

#[autotune(case(a = table(40, 99).slice(s![.., 2..66])), original = plain_block, schedule = block_schedule)]
fn block(a: ArrayView2<f32>) -> f32 {
    let mut sum = 0.0;
    for x in a.iter() {
        sum += x * x;
    }
    sum
}

#[autotune(case(a = table(1, 999).row(0), b = table(999, 2).column(1)), original = plain_mixed, schedule = mixed_schedule)]
fn mixed(a: ArrayView1<f32>, b: ArrayView1<f32>) -> f32 {
    a.iter().zip(b).map(|(x, y)| (x - y).abs()).sum()
}

#[autotune(case(a = table(40, 64).view()), original = plain_spread, schedule = spread_schedule)]
fn spread(a: ArrayView2<f32>) -> Array2<f32> {
    let mut out = Array2::zeros((a.nrows(), a.ncols()));
    for ((row, column), x) in a.indexed_iter() {
        out[[row, column]] = x * (row + column) as f32;
    }
    out
}

#[autotune(case(a = vec![f16::ONE; 999], b = vec![bf16::ONE; 999]), original = plain_halves, schedule = halves_schedule)]
fn halves(a: &[f16], b: &[bf16]) -> f32 {
    a.iter().zip(b).map(|(x, y)| x.to_f32() * y.to_f32()).sum()
}

#[autotune(case(from = [1.0f32; 999].iter(), to = vec![0.0f32; 999].iter_mut()), original = plain_cursors, schedule = cursors_schedule)]
fn cursors<'a>(from: impl Iterator<Item = &'a f32>, to: impl Iterator<Item = &'a mut f32>) {
    for (x, y) in from.zip(to) {
        *y += x * x;
    }
}

fn main() {
    let (wide, mut by_column) = (table(40, 99), Array2::zeros((40, 64).f()));
    by_column.assign(&table(40, 64));
    let cuts = [s![.., ..], s![.., 2..66], s![..;2, ..;3], s![..;-1, ..], s![..1, ..], s![.., 5..6], s![..0, ..], s![3..9, 1..]];
    for a in cuts.iter().flat_map(|cut| [wide.slice(cut), by_column.slice(s![.., ..]), wide.slice(cut).reversed_axes()]) {
        assert_eq!([dense(a), block(a)], [plain_dense(a), plain_block(a)], "{a:?}");
        assert_eq!(spread(a), plain_spread(a));
        for (x, y) in a.rows().into_iter().zip(a.columns()) {
            assert_eq!([mixed(x, y), mixed(y, x), mixed(x, x)], [plain_mixed(x, y), plain_mixed(y, x), plain_mixed(x, x)]);
        }
    }
    let a = Vec::from_iter(wide.iter().map(|&x| f16::from_f32(x - 1.5)));
    let b = Vec::from_iter(wide.t().iter().map(|&x| bf16::from_f32(x)));
    assert_eq!(halves(&a, &b), plain_halves(&a, &b));

    let from = wide.as_slice().unwrap();
    for skipped in [0, 1, 77, from.len()] {
        let (mut found, mut expected) = (vec![1.0; 999], vec![1.0; 999]);
        cursors(from[skipped..].iter(), found[3..].iter_mut());
        plain_cursors(from[skipped..].iter(), expected[3..].iter_mut());
        assert_eq!(found, expected);
    }

    println!("cursors: {}", cursors_schedule(from.iter(), from.to_vec().iter_mut()));
    println!("dense: {}", dense_schedule(wide.view()));
    println!("block: {}", block_schedule(wide.slice(s![.., 2..66])));
    println!("mixed: {}", mixed_schedule(wide.row(0).slice(s![..40]), wide.column(1)));
    println!("spread: {}", spread_schedule(wide.view()));
    println!("halves: {}", halves_schedule(&a, &b));
}
