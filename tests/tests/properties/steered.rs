//! Loops that data steers, interpreted against the compiled body: searches, endless loops, and computed indices.

// The bodies stand for what people write, a line each.
#![allow(clippy::needless_range_loop, clippy::manual_contains, clippy::manual_memcpy, clippy::possible_missing_else)]

use std::panic::{AssertUnwindSafe, catch_unwind};

use autotune_tests::lifting::{Lifted, lift, lift_all};
use fastrand::Rng;
use tune_loops::interpret::{Call, Effects, Number, Stop};
use tune_loops::ir::{ArrayId, Function, Statement, Storage};

const SIGNATURE: &str = "(n: usize, a: &[i32], b: &mut [i32], c: &mut [i32]) -> i64";
const CALLS: u64 = 60;

type Compiled = fn(usize, &[i32], &mut [i32], &mut [i32]) -> i64;

/// Each body as text, and compiled here.
macro_rules! bodies {
    (|$n:ident, $a:ident, $b:ident, $c:ident| $($body:block)+) => {
        &[$((stringify!($body), |$n, $a, $b, $c| { let _ = (&$n, &$a, &$b, &$c); $body })),+]
    };
}

fn has(function: &Function, test: fn(&Statement) -> bool) -> bool {
    function.body.iter().any(|statement| statement.any(&test))
}

fn is_exit(statement: &Statement) -> bool {
    matches!(statement, Statement::Leave(..))
}

fn is_endless(statement: &Statement) -> bool {
    matches!(statement, Statement::Loop(axis, _) if axis.is_endless())
}

/// Whether the call was served. Most slices are long enough for any body, and some are so short that it panics.
fn compare(lifted: &Lifted, compiled: Compiled, seed: u64) -> Result<bool, String> {
    let (kernel, mut rng) = (lifted.kernel(), Rng::with_seed(seed));
    let (function, n, least) = (&kernel.function, rng.usize(..12), [-9, 0, -300][rng.usize(..3)]);
    let slices: [Vec<i32>; 3] = std::array::from_fn(|_| {
        let length = if rng.u8(..6) == 0 { rng.usize(..=n + 1) } else { 300 };
        Vec::from_iter((0..length).map(|_| rng.i32(least..20)))
    });
    let position = |name: &str| ["a", "b", "c"].iter().position(|known| *known == name);
    let size = |name: String| Some(position(&name).map_or(n, |at| slices[at].len()) as i64);
    let sizes = kernel.sizes(&Vec::from_iter(function.parameters.iter().map(|parameter| size(parameter.name()))));
    let slice_of = |array: ArrayId| match function.arrays[array].storage {
        Storage::Input(parameter) => position(&function.parameters[parameter].name()).unwrap(),
        _ => unreachable!("it is an argument"),
    };
    let element = |array, at: i64| Number::Integer(slices[slice_of(array)][at as usize].into());
    let call =
        Call { sizes: &sizes, number: &|_| Number::Integer(n as i128), element: &element, rounds_products: true };
    let whole = function.interpret(&call);
    if whole == Err(Stop::Refused) {
        return Ok(false);
    }
    let [a, mut b, mut c] = slices.clone();
    let result = catch_unwind(AssertUnwindSafe(|| compiled(n, &a, &mut b, &mut c))).map_err(|_| "a panic is lost")?;
    let expected = ([a, b, c], vec![Number::Integer(result.into())]);
    for (form, effects) in [("as lifted", whole)].into_iter().chain(kernel.interpret_forms(&call)) {
        let Effects { changes, results } = match effects {
            Err(Stop::Refused) => continue,
            effects => effects.map_err(|fault| format!("{form}: {fault:?}"))?,
        };
        let mut found = slices.clone();
        for ((array, at), value) in changes {
            let Number::Integer(value) = value else { unreachable!("it is an integer") };
            found[slice_of(array)][at as usize] = value as i32;
        }
        if (found, results.concat()) != expected {
            return Err(format!("{form}: another result"));
        }
    }
    Ok(true)
}

/// Checks that each body is lifted as a whole, with a statement that passes `test`, and means what it does compiled.
fn check(test: fn(&Statement) -> bool, bodies: &[(&str, Compiled)]) {
    let kernel = |(number, (body, _)): (usize, &(&str, _))| format!("#[autotune] fn f{number}{SIGNATURE} {body}\n");
    let mut faults = Vec::new();
    for (lifted, &(body, compiled)) in
        lift_all(&String::from_iter(bodies.iter().enumerate().map(kernel))).iter().zip(bodies)
    {
        let Some(kernel) = lifted.instances.all.first().filter(|kernel| kernel.region().is_none()) else {
            faults.push(format!("{body}: {:?} {:?}", lifted.obstacle(), lifted.instances.remarks));
            continue;
        };
        let served: Result<Vec<_>, _> = (0..CALLS).map(|seed| compare(lifted, compiled, seed)).collect();
        let served = served.map(|served| served.into_iter().filter(|&is_served| is_served).count() as u64);
        if !has(&kernel.function, test) || !served.as_ref().is_ok_and(|&served| served >= CALLS / 4) {
            faults.push(format!("{body}: {served:?}\n{}", kernel.function));
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn a_search_leaves_its_loop() {
    check(
        is_exit,
        bodies! { |n, a, b, c|
            { a[..n].iter().all(|&v| v < 17).into() }
            { a[..n].iter().any(|&v| v < 0).into() }
            { a[..n].iter().position(|&v| v > 15).map_or(-1, |at| at as i64) }
            { a[..n].iter().rposition(|&v| v > 15).map_or(-1, |at| at as i64) }
            { a[..n].iter().find(|&&v| v > 15).map_or(-1, |&v| v.into()) }
            { a[..3 * n].contains(&7).into() }
            { a[..n].iter().take_while(|&&v| v < 16).count() as i64 }
            { a[..n].iter().zip(&b[..n]).all(|(x, y)| x != y).into() }
            { let mut i = 0; while i < n && a[i] != 3 { i += 1; } i as i64 }
            { for i in 0..n { b[i] = 1; if a[i] > 15 { return i as i64; } c[i] = 2; } -1 }
            { for i in 0..n { if a[i] > 17 { return 1; } if a[i + 1] < -7 { return 2; } } 3 }
            { for i in 0..n { for j in 0..n { if a[i * n + j] == 5 { return (100 * i + j) as i64; } } b[i] = 0; } -1 }
            { if a[..n].iter().any(|&v| v == 4) { return 0; } for i in 0..n { b[i] = a[i]; } 1 }
        },
    );
}

#[test]
fn an_inspection_stays_where_it_is_cheaper_or_keeps_floats_free() {
    let parameters = "n: usize, a: &[f32], b: &mut [f32]";
    for (body, inspects) in [
        ("for i in 0..n { if a[i] < 0.0 { return false; } b[i] = a[i].sqrt(); }", false),
        ("for i in 0..n { if a[i] < 0.0 { return false; } b[i] = a[i].ln(); }", true),
        ("let mut s = 0.0; for i in 0..n { if a[i] < 0.0 { return false; } s += a[i]; } b[0] = s;", true),
        ("for i in 0..n { if a[i] < 0.0 { return false; } for j in 0..n { b[i * n + j] = a[j]; } }", true),
        ("for i in 0..n { for j in 0..n { if a[j] < 0.0 { return false; } b[i * n + j] = a[j]; } }", true),
        (
            "if a.iter().any(|v| v.is_nan()) { return false; } for i in 0..n { for j in 0..n { b[i * n + j] = a[j]; } }",
            true,
        ),
    ] {
        let lifted = lift(&format!("#[autotune] fn f({parameters}) -> bool {{ {body} true }}"));
        let function = &lifted.kernel().function;
        assert_eq!((lifted.kernel().inspects(), has(function, is_exit)), (inspects, !inspects), "{body}\n{function}");
    }
}

#[test]
fn a_loop_that_cannot_be_counted_ends_by_its_exits() {
    check(
        is_endless,
        bodies! { |n, a, b, c|
            {
                for i in 0..n {
                    let (mut v, mut turns) = (a[i] as i64, 0);
                    if v > 0 { while v != 1 { v = if v & 1 == 0 { v >> 1 } else { 3 * v + 1 }; turns += 1; } }
                    b[i] = turns;
                }
                0
            }
            { for i in 0..n { let (mut x, mut y) = (a[i] as u32, b[i] as u32); while y != 0 { (x, y) = (y, x % y); } c[i] = x as i32; } 0 }
            { let mut digits = 0; for &v in &a[..n] { let mut v = v as u32; while v > 0 { v /= 10; digits += 1; } } digits }
            {
                for i in 0..n {
                    let (value, mut guess) = (a[i].abs() as f32 + 1.0, 1.0f32);
                    b[i] = 0;
                    loop {
                        let next = 0.5 * (guess + value / guess);
                        if (next - guess).abs() < 0.01 { c[i] = (next * 100.0) as i32; break; }
                        if next > 90.0 { break; }
                        (guess, b[i]) = (next, b[i] + 1);
                    }
                }
                0
            }
            { for i in 0..n { let mut v = a[i] as u32; while v > 2 { if v == 9 { return i as i64; } v >>= 1; } b[i] = v as i32; } -1 }
            { for i in 0..n { let mut v = a[i].unsigned_abs() + 1; while v > 1 { while v & 1 == 0 { v >>= 1; b[i] += 1; } v -= v & 1; if v == 0 { break; } } } 0 }
            { for i in 0..n { let (mut v, mut done) = (a[i], false); while !done { done = v > 40; v = v.abs() * 2 + 1; } b[i] = v; } 0 }
            { for i in 0..n { for _ in 0..b[i] { c[i] = c[i].wrapping_mul(3); } b[i] = 0; } 0 }
            { for i in 0..n { let mut v = a[i] as u32; while v != 0 { b[v as usize & 15] += 1; v >>= 4; } } 0 }
            { for i in 0..n { if i > 2 { let mut v = a[i - 3]; loop { v = v * 2 + 601; if v > 5000 { break; } } b[i] = v; } } 0 }
        },
    );
}

#[test]
fn an_index_that_the_loops_compute_is_bound() {
    check(
        |statement| matches!(statement, Statement::Bind(_)),
        bodies! { |n, a, b, c|
            { for v in &mut b[..n] { *v = a[*v as u8 as usize]; } 0 }
            { for v in &mut b[..n] { *v = a[(*v as i8 as isize + 128) as usize]; } 0 }
            { for v in &mut b[..n] { *v = a[a[(*v & 7) as usize] as usize & 31]; } 0 }
            { for v in &mut b[..n] { *v = a[*v as usize % a.len()]; } 0 }
            { for i in 0..n { if a[i] > 0 { c[(b[i] as usize).min(n - 1)] += 1; } b[i] = 0; } 0 }
            { for i in 0..n { b[i] = b[b[i].clamp(0, 9) as usize] + 1; } 0 }
            { let mut state = 0u8; for i in 0..n { state = a[state as usize] as u8 ^ b[i] as u8; } state.into() }
            { let mut counts = [0; 16]; for i in 0..n { counts[b[i] as usize & 15] += 1; } for v in &mut b[..n] { *v = counts[*v as usize & 15]; } 0 }
            {
                for i in 0..n {
                    let (mut best, mut least) = (0, i32::MAX);
                    for j in 0..n { let d = (a[i] - b[j]).abs(); if d < least { (best, least) = (j, d); } }
                    for j in 0..n { c[best.min(n - 1) * n + j] += a[j]; }
                }
                0
            }
        },
    );
}

#[test]
fn a_cursor_is_bound_once_in_a_turn() {
    check(
        |statement| matches!(statement, Statement::Bind(_)),
        bodies! { |n, a, b, c|
            { let mut k = 0; for i in 0..n { if a[i] > 0 { b[k] = a[i]; k += 1; } } k as i64 }
            { let mut k = 0; for &v in &a[..n] { b[k] = v; k += usize::from(v > 5); } k as i64 }
            { let mut k = 0; for i in 0..n { if b[i] != -1 { b[k] = b[i]; k += 1; } } k as i64 }
            { let mut k = 1; for i in 1..n { if b[i] / 8 != b[k - 1] / 8 { b[k] = b[i]; k += 1; } } k as i64 }
            { let (mut k, mut l) = (0, 0); for &v in &a[..n] { if v < 0 { b[k] = v; k += 1; } else { c[l] = v; l += 1; } } k as i64 }
            { let (mut k, mut l) = (0, n); for &v in &a[..n] { if v < 0 { b[k] = v; k += 1; } else { l -= 1; b[l] = v; } } l as i64 }
            { let mut j = -1i32; for i in 0..n { if a[i] > 0 { j += 1; b[j as usize] = a[i]; } } j.into() }
            { let mut j = 0u32; for i in 0..n { if b[i] > 0 { b[i] = a[j as usize]; j += 1; } } 0 }
            { let mut j = 0; for i in 0..n { b[j] = a[i]; j += 1; if a[i] > 0 { b[j] = -a[i]; j += 1; } } j as i64 }
            { let mut j = n; for i in 0..n { b[j] = 1; j += a[i] as usize & 3; } 0 }
            { let mut k = 0; for i in 0..n { for j in 0..n { if a[i * n + j] > 0 { b[k] = j as i32; k += 1; } } c[i] = k as i32; } 0 }
            { let mut k = 0; for i in 0..n { for j in 0..i { if a[j] > a[i] { b[k] = j as i32; k += 1; } } b[k] = -1; k += 1; } k as i64 }
            { for i in 0..n { let mut k = i * n; for j in 0..n { if a[j] > a[i] { b[k] = a[j]; k += 1; } } } 0 }
            { let mut k = 0; for i in 0..n { if a[i] > 0 { b[k] = a[i]; k += 1; } } b[k] = 0; for i in 0..n { if a[i] < 0 { k += 1; b[k] = a[i]; } } 0 }
            { let mut k = 0; for i in 0..n { if a[i] == 7 { break; } if a[i] > 0 { b[k] = a[i]; k += 1; } } k as i64 }
            { let mut k = 0; for i in 0..n { if a[i] > 0 { for j in 0..n { b[k * n + j] = a[i + j]; } k += 1; } } k as i64 }
            { let mut k = 0; if a[0] > 3 { for i in 0..=n { if a[i] > 0 { b[k] = a[i]; k += 1; } } } k as i64 }
        },
    );
}

#[test]
fn a_loop_over_a_filter_is_one_loop() {
    check(
        |statement| matches!(statement, Statement::Loop(..)),
        bodies! { |n, a, b, c|
            { let mut total = 0; for &v in a[..n].iter().filter(|&&v| v > 3) { total += i64::from(v); } total }
            { for (i, v) in a[..n].iter().enumerate().filter(|(_, v)| **v > 3).filter(|(i, _)| i % 2 == 0) { b[i] = *v; } 0 }
            { for (k, v) in a[..n].iter().filter_map(|v| v.checked_sub(4).filter(|v| *v > 0)).enumerate() { b[k] = v; } 0 }
            { let mut kept = Vec::new(); for &v in &a[..n] { if v > 0 { kept.push(v); } } kept.len() as i64 }
        },
    );
}

#[test]
fn what_no_entry_check_can_foresee_runs_as_written() {
    for (body, reason) in [
        ("for v in b { *v = a[*v as usize]; }", "clamp the index"),
        ("let mut k = 5; for i in 0..n { b[k] = 1; if a[i] > 0 { k += 1 } else { k -= 1 } }", "clamp it"),
        ("let mut k = 0; for i in 0..n { b[k] = 1; k += a[i] as usize; }", "clamp it"),
        (
            "for i in 0..n { let (mut x, mut y) = (a[i], b[i]); while y != 0 { (x, y) = (y, x % y); } c[i] = x; }",
            "may panic",
        ),
        ("for i in 0..n { let mut j = i; while a[j] != 0 { j += 1; } b[i] = j as i32; }", "clamp it"),
        ("while b[0] > 1 { b[0] /= 3; }", "how often"),
    ] {
        let lifted = lift(&format!("#[autotune] fn f{SIGNATURE} {{ {body} 0 }}"));
        let found = lifted.obstacle().unwrap_or_else(|| lifted.kernel().function.to_string());
        assert!(lifted.obstacle().is_some() && found.contains(reason), "{body}\n{found}");
    }
}

#[test]
fn a_sweep_that_is_repeated_until_it_converges_stays_a_region() {
    let body = "for _ in 0..n { while b[0] > 1 { for v in b.iter_mut() { *v /= 2; } } } 0";
    assert!(lift(&format!("#[autotune] fn f{SIGNATURE} {{ {body} }}")).kernel().region().is_some());
}

#[test]
fn a_vector_that_a_filter_fills_has_a_limit_on_its_room() {
    let lifted = lift_all(
        "#[autotune] fn pairs(n: usize) -> Vec<u32> {
            let mut kept = Vec::new();
            for i in 0..n { for j in 0..n { if (i as f32).sqrt() == j as f32 { kept.push(i as u32); } } }
            kept
        }
        #[autotune] fn collected(a: &[i32]) -> Vec<i32> { a.iter().copied().filter(|&v| v > 0).collect() }",
    );
    let kernel = lifted[0].kernel();
    assert_eq!([1000, 100_000].map(|n| kernel.accepts(&kernel.sizes(&[Some(n)]))), [true, false]);
    let (sizes, zero) = (kernel.sizes(&[Some(10)]), Number::Integer(0));
    let call = Call { sizes: &sizes, number: &|_| zero, element: &|_, _| zero, rounds_products: false };
    assert_eq!(kernel.function.interpret(&call).unwrap().results[2], [0, 1, 4, 9].map(Number::Integer));
    assert!(lifted[1].obstacle().unwrap().contains("`extend`"), "{:?}", lifted[1].obstacle());
}
