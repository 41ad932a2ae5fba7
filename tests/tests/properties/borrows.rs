//! Bodies that borrow temporaries, move vectors, or assign to what another part of the same expression reads.

use autotune_tests::lifting::lift;

use crate::generate::Source;
use crate::semantics::{agree, mostly_agree, source};

const ITEMS: &str = "
    #[derive(Clone, Copy)] struct Acc { lanes: [i32; 2], count: i32 }
    const ZERO: Acc = Acc { lanes: [0, 0], count: 0 };
    impl Acc {
        fn new() -> Acc { Acc { lanes: [0; 2], count: 0 } }
        fn run(&mut self, v: i32) -> i32 {
            for l in 0..2 { self.lanes[l] += v; }
            self.lanes[1]
        }
        fn next(&mut self) -> i32 { self.count += 3; self.count }
        fn mix(self, v: i32) -> i32 { self.count * 5 + v }
    }
    impl std::ops::AddAssign<i32> for Acc { fn add_assign(&mut self, v: i32) { self.count += v; } }
    fn bump(all: &mut [i32], by: i32) -> i32 {
        for v in all.iter_mut() { *v += by; }
        all[1]
    }
    fn both(pair: &mut ([i32; 2], [i32; 2]), by: i32) -> i32 { bump(&mut pair.0, by) + bump(&mut pair.1, 1) }
    fn next(state: &mut i32) -> i32 { *state += 3; *state }
    fn pixel(x: &[[i32; 3]], i: usize) -> [i32; 3] { x[i] }
    fn doubled(old: Vec<i32>) -> Vec<i32> { old.iter().map(|v| v * 2).collect() }
    fn first(pair: (Vec<i32>, ())) -> Vec<i32> { pair.0 }";

/// `body` is that of a loop over `i`.
fn for_each(body: &str) -> Source {
    source(ITEMS, &format!("for i in 0..n {{ {body} }}"))
}

fn over_pixels(body: &str) -> Source {
    let function = format!("fn kernel(n: usize, x: &[[i32; 3]], y: &mut [i32]) {{ for i in 0..n {{ {body} }} }}");
    Source { function, ..source(ITEMS, "") }
}

#[test]
fn a_temporary_keeps_what_is_written_to_it() {
    agree(&[
        for_each("y[i] = Acc::run(&mut Acc::new(), x[i]) + both(&mut ([0; 2], [4; 2]), x[i]);"),
        for_each("y[i] = Acc::new().run(x[i]) + ZERO.run(x[i]) + next(&mut 1);"),
        for_each("y[i] = bump(&mut [1, 2, 3][..], x[i]) + bump([1, 2, 3].as_mut_slice(), x[i]);"),
        for_each("y[i] = bump(&mut [x[i]; 3][1..], 2) + [Acc::new(); 2][i % 2].run(x[i]);"),
        over_pixels("y[i] = bump(&mut pixel(x, i), 7) + next(&mut pixel(x, i)[1]) + x[i][1];"),
    ]);
}

#[test]
fn an_operand_is_read_before_a_later_one_assigns() {
    agree(&[
        for_each("let mut s = Acc { lanes: [0; 2], count: x[i] }; y[i] = s.mix(s.next());"),
        for_each("let s = &mut y[i]; *s = s.wrapping_add(next(s));"),
        for_each("let mut a = [x[i], 1, 2]; y[i] = a.map(|v| { a[2] += v; v })[2];"),
        for_each("let (mut k, mut t) = (0, [0; 2]); (k, t[k]) = (k + 1, x[i]); y[i] = t[1];"),
        for_each("let (mut a, mut b) = (x[i], 1); [a, b, _] = [b, a, 0]; y[i] = a - b;"),
        for_each("let mut s = y[i] & 7; y[i] = (s..next(&mut s)).contains(&4) as i32;"),
        for_each("let mut s = y[i]; y[i] = vec![s; { s += 1; 2 }][1];"),
        for_each("let mut s = y[i]; y[i] = [s, 1][{ s += 1; 0 }] + x[i];"),
    ]);
}

#[test]
fn a_vector_that_is_borrowed_or_used_up_may_be_assigned_to() {
    let around = |middle| format!("let mut a = x[..n].to_vec(); {middle} for i in 0..n {{ y[i] = a[i]; }}");
    agree(
        &[
            "let at = |i: usize| a[i] + a.len() as i32; let b: Vec<i32> = (0..n).map(at).collect(); a = b;",
            "let (mut b, r) = (vec![1; n], &x[..n]); b = doubled(b); for i in 0..n { a[i] += b[i] * r[i]; }",
            "let b = doubled(a); a = doubled(b); (0..2).for_each(|_| a = a.iter().map(|v| v + 1).collect());",
        ]
        .map(|middle| source(ITEMS, &around(middle))),
    );
}

#[test]
fn nothing_sees_an_assignment_too_early() {
    let moved = [
        "let old = || a; a = vec![1; n]; y.copy_from_slice(&old());",
        "let old = { let b = a; || b.into_iter() }; a = vec![1; n]; y[0] = old().sum();",
        "let old = { let b = [a]; move || b[0][0] }; a = vec![1; n]; y[..n].fill(old());",
        "let old = &{ a }; a = vec![1; n]; y.copy_from_slice(old);",
        "for v in { a }.iter() { a = vec![1; n]; y[0] += v; }",
        "y.copy_from_slice(&first((a, a = vec![1; n])));",
    ];
    let moved = moved.map(|rest| source(ITEMS, &format!("let mut a = x[..n].to_vec(); {rest}")));
    let others = [
        for_each("let mut k = 0; let mut t = [ZERO; 2]; t[k] += { k += 1; x[i] }; y[i] = t[0].count;"),
        for_each("let mut k = 0; y[i + k] += &{ k += 1; x[i] };"),
    ];
    mostly_agree(&Vec::from_iter(moved.into_iter().chain(others)));
    agree(&[over_pixels("pixel(x, i)[0] = 1; y[i] = x[i][0];")]);
}

#[test]
fn a_reference_that_a_loop_picks_stands_for_its_number() {
    let picks = [
        "y[0] = *x[..n].iter().max().unwrap();",
        "y[0] = x[..n].iter().min().copied().unwrap_or(7);",
        "let mut best = &x[n]; for v in &x[..n] { if v & 7 > best & 7 { best = v } } y[0] = *best;",
        "y[0] = x[..n].iter().enumerate().max_by_key(|pair| pair.1).unwrap().0 as i32;",
        "y[0] = x[..n].iter().enumerate().min_by_key(|pair| *pair.1 & 15).unwrap().0 as i32;",
        "for i in 0..n { y[i] = *x[i..i + 9].iter().max().unwrap(); }",
    ];
    agree(&picks.map(|pick| source("", &format!("for i in 0..n {{ y[i + 1] = x[i] * 3; }} {pick}"))));
}

#[test]
fn the_place_of_a_picked_reference_is_never_guessed() {
    let uses =
        ["std::ptr::eq(best, &x[0]) as i32", "unsafe { std::ptr::from_ref(best).offset_from(x.as_ptr()) } as i32"];
    for place in uses {
        let whole = lift(&source("", &format!("let best = x[..n].iter().max().unwrap(); y[0] = {place};")).file());
        assert!(whole.instances.all.iter().all(|kernel| kernel.region().is_some()), "{place}");
    }
}

#[test]
fn short_tables_and_helpers_that_are_never_inlined_are_followed() {
    let helpers =
        "#[inline(never)] fn twice(v: &mut i32, by: i32) -> bool { if by < 0 { return false; } *v += 2 * by; true }
        #[inline(never)] fn total(x: &[i32]) -> i32 { let mut sum = 0; for v in x { twice(&mut sum, *v); } sum }";
    agree(&[
        source(
            "",
            "for i in 2..n { y[i] = 0; for (by, weight) in [(-2, 3), (0, 5), (1, 7)] { y[i] += weight * x[(i as isize + by) as usize]; } }",
        ),
        source(
            "",
            "for i in 0..n { let (row, column) = if n == 1 { (0, i) } else { (i, 0) }; y[row + column * n] += x[row]; }",
        ),
        source(helpers, "for i in 0..n { y[i] += twice(&mut y[i], x[i]) as i32; }"),
        source(helpers, "for i in 0..n { y[i] = total(&x[i..i + n]) - total(&x[..3]); }"),
    ]);
}
