//! Bodies that swap, replace or grow vectors, called as a user calls them, at every small size.

use autotune_tests::lifting::{brief, lift_all};
use quote::quote;
use tune_loops::{Isa, Machine};

use crate::generate::Source;
use crate::platform::Platform;
use crate::sample::Sample;
use crate::semantics::agree;

const ITEMS: &str = "
    use std::mem::swap;
    fn blur(n: usize, from: &[i32], to: &mut [i32]) { for i in 1..n { to[i] = from[i - 1] * 3 + from[i] + (to[i] >> 1); } }
    fn is_done(all: &[i32]) -> bool { all.iter().fold(0, |bits, v| bits ^ v) & 6 == 0 }
    struct Grid { width: usize, cells: Vec<i32> }";

/// Aborts where memory is freed with another size or alignment than it was asked for with.
const ALLOCATOR: &str = "
    use std::alloc::{GlobalAlloc, Layout, System};
    struct Strict;
    #[global_allocator] static STRICT: Strict = Strict;
    unsafe impl GlobalAlloc for Strict {
        unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
            let start = System.alloc(Layout::from_size_align_unchecked(layout.size() + 8192, 4096));
            start.write_bytes(0x5a, layout.size() + 8192);
            start.cast::<Layout>().write(layout);
            start.add(4096)
        }
        unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
            let start = memory.sub(4096);
            if start.cast::<Layout>().read() != layout || memory.add(layout.size()).read() != 0x5a { std::process::abort() }
            System.dealloc(start, Layout::from_size_align_unchecked(layout.size() + 8192, 4096));
        }
    }
    pub unsafe fn check() {}";

/// `y` has `n` elements, and `z` as many or one more. A body that names `out` returns that.
fn source(body: &str) -> Source {
    let (result, value) = if body.contains("out") { ("-> Vec<i32>", "out") } else { ("", "") };
    let function = format!(
        "pub fn kernel(n: usize, steps: usize, x: &[i32], y: &mut [i32], z: &mut [i32]) {result} {{ {body} {value} }}"
    );
    Source { items: ITEMS.into(), attribute: "case(n = 37, steps = 3)".into(), function }
}

/// A module that compares the baked kernel with its body. `None` if it has no schedule.
fn baked(body: &str, is_tuned: bool) -> Option<Sample> {
    let source = source(body);
    let lifted = lift_all(&source.file()).remove(0);
    assert!(!is_tuned || lifted.obstacle().is_none(), "{body}\n{:?}", lifted.obstacle());
    let kernel = lifted.instances.all.first().filter(|kernel| kernel.region().is_none())?;
    let sizes = kernel.guessed_sizes(Some(0));
    let config = kernel.space(&sizes, Machine::typical(Isa::Portable)).best_guess();
    let module = kernel.bake(&brief(kernel, Isa::Portable, Some((&sizes, &config)))).unwrap().modules.pop();
    assert!(module.is_some() || !is_tuned, "it has no schedule: {body}");
    let baked = lifted.baked_source(&module?, [true, false].map(|has_run| quote!(unsafe { HAS_RUN = #has_run };)));
    // `with_capacity` keeps its promise.
    let room = if body.contains("out = Vec::with_capacity(99)") { "assert!(found.capacity() >= 99);" } else { "" };
    let module = format!(
        "{baked} static mut HAS_RUN: bool = false;
        mod plain {{ {ITEMS} {} }}
        pub unsafe fn check() {{
            let numbers = |count: usize, by: i32| Vec::from_iter((0..count as i32).map(|i| (i * by + 5) % 101 - 40));
            for n in [0, 1, 2, 3, 4, 5, 8, 9, 37, 70] {{ for steps in 0..7 {{ for extra in 0..2 {{
                let (x, mut ours) = (numbers(600, 37), (numbers(n, 11), numbers(n + extra, 29)));
                let mut theirs = ours.clone();
                let found = kernel(n, steps, &x, &mut ours.0, &mut ours.1);
                let expected = plain::kernel(n, steps, &x, &mut theirs.0, &mut theirs.1);
                assert_eq!((&found, ours), (&expected, theirs), \"{{n}} {{steps}} {{extra}}: {{}}\", {body:?});
                assert!(HAS_RUN || !{is_tuned} || n != 37 || steps < 2 || extra > 0, \"it ran as written: {{}}\", {body:?});
                {room}
            }} }} }}
        }}",
        source.function
    );
    Some(Sample {
        description: body.into(),
        module: module.replace("#[unsafe(no_mangle)]", ""),
        variants: 1,
        ..Sample::default()
    })
}

/// The `tuned` bodies must run generated code. The `others` may run as written.
/// Each starts with `opening`.
fn compare(opening: &str, tuned: &[&str], others: &[&str]) {
    let [tuned, others] = [tuned, others].map(|all| Vec::from_iter(all.iter().map(|rest| format!("{opening} {rest}"))));
    let (folder, platform) =
        (tempfile::tempdir().unwrap(), Platform { is_optimised: false, ..Platform::native(Isa::Portable) });
    platform.prepare(folder.path());
    let mut samples =
        vec![Sample { description: String::new(), module: ALLOCATOR.into(), variants: 0, ..Sample::default() }];
    samples.extend(tuned.iter().filter_map(|body| baked(body, true)));
    samples.extend(others.iter().filter_map(|body| baked(body, false)));
    platform.try_together(&samples, folder.path()).unwrap_or_else(|fault| panic!("{fault}"));
    agree(&Vec::from_iter(tuned.iter().map(|body| source(body))));
}

#[test]
fn vectors_may_be_swapped() {
    let tuned = [
        "for _ in 0..steps { blur(n, &a, &mut b); swap(&mut a, &mut b); } y[..n].copy_from_slice(&a);",
        "for _ in 0..steps { blur(n, &a, &mut b); (a, b) = (b, a); } z[..n].copy_from_slice(&b); let out = a;",
        "for _ in 0..steps { swap(&mut a, &mut b); blur(n, &b, &mut a); } let out = b;",
        "for t in 1..=steps { blur(n, &a, &mut b); for v in &mut b { *v += t as i32; } swap(&mut a, &mut b); } let out = a;",
        "blur(n, &a, &mut b); swap(&mut a, &mut b); blur(n, &a, &mut b); let out = b;",
        "let mut c = vec![2; n];
        for _ in 0..steps { for i in 0..n { c[i] += 2 * b[i] - a[i]; } (a, b, c) = (b, c, a); } let out = b;",
        "let (mut c, mut d) = (vec![2; n + 1], vec![3; n + 1]);
        for _ in 0..steps { blur(n, &c, &mut b); blur(n, &a, &mut d); swap(&mut a, &mut b); swap(&mut c, &mut d); }
        y[..n].copy_from_slice(&c[..n]); let out = a;",
        "for t in 0..steps { for _ in 0..3 { blur(n, &a, &mut b); swap(&mut a, &mut b); } blur(n, &x[t..], &mut a); } let out = a;",
        "for _ in 0..steps { blur(n, &a, &mut b); swap(&mut a, &mut b); }
        for _ in 0..3 { blur(n, &b, &mut a); swap(&mut a, &mut b); } let out = a;",
        "let (mut a, mut b): (Box<[f32]>, Box<[f32]>) = (a.iter().map(|&v| v as f32).collect(), vec![0.0; n].into());
        for _ in 0..steps { for i in 1..n { b[i] = a[i - 1] - a[i]; } swap(&mut a, &mut b); }
        for i in 0..n { y[i] = a[i] as i32; }",
        "let (mut a, mut b) = (Grid { width: n, cells: a }, Grid { width: n, cells: b });
        for _ in 0..steps { blur(a.width, &a.cells, &mut b.cells); swap(&mut a, &mut b); } let out = a.cells;",
        "for t in 0..steps { blur(n, &a, &mut b); swap(&mut a, &mut b); if is_done(&a) { break; } } y[..n].copy_from_slice(&a);",
    ];
    let others = [
        "b.push(7); for _ in 0..steps { blur(n, &a, &mut b); swap(&mut a, &mut b); } let out = a;",
        "b = vec![1; z.len()]; for _ in 0..steps { blur(n, &a, &mut b); swap(&mut a, &mut b); } let out = a;",
        "b.truncate(n / 2); for _ in 0..steps { for v in &mut a { *v += 1; } swap(&mut a, &mut b); } let out = a;",
        "for t in 0..steps { blur(n, &a, &mut b); if x[t] > 0 { swap(&mut a, &mut b); } } let out = a;",
        "for t in 0..steps { blur(n, &a, &mut b); if t % 3 == 0 { continue; } swap(&mut a, &mut b); } let out = a;",
        "if steps > 2 { for _ in 0..steps { blur(n, &a, &mut b); swap(&mut a, &mut b); } } let out = a;",
        "for t in 0..steps { blur(n, &a, &mut b); swap(&mut a, &mut b); if is_done(&a) { return b; } } let out = a;",
        "let mut t = 0; loop { blur(n, &a, &mut b); swap(&mut a, &mut b); t += 1; if t >= steps { break; } } let out = a;",
        "let first = a.as_ptr();
        for _ in 0..steps { for i in 0..n { y[i] += unsafe { *first.add(i) }; } blur(n, &a, &mut b); swap(&mut a, &mut b); }",
        "for t in 0..steps { for _ in 0..3 { blur(n, &a, &mut b); swap(&mut a, &mut b); } a.push(x[t]); b.push(1); } let out = a;",
    ];
    compare("let (mut a, mut b) = (x[..n].to_vec(), vec![1; n]);", &tuned, &others);
}

#[test]
fn slices_may_be_swapped() {
    let tuned = [
        "let (mut a, mut b) = (y, z); for _ in 0..steps { blur(n, a, b); swap(&mut a, &mut b); }",
        "let (mut a, mut b) = (&mut y[..n], &mut z[..n]); for _ in 0..steps { blur(n, a, b); (a, b) = (b, a); } let out = a.to_vec();",
        "let mut spare = vec![0; n]; let (mut a, mut b) = (&mut *y, &mut spare[..]);
        for _ in 0..steps { blur(n, a, b); swap(&mut a, &mut b); } if steps % 2 == 1 { y[..n].copy_from_slice(&spare); }",
        "let (mut out, mut other) = (x[..n].to_vec(), vec![0; n]); let (mut a, mut b) = (&mut out[..], &mut other[..]);
        for _ in 0..steps { blur(n, a, b); swap(&mut a, &mut b); } y[..n].copy_from_slice(a);",
        "for t in 0..steps { let (mut a, mut b) = (&mut *y, &mut *z); for _ in 0..3 { blur(n, a, b); swap(&mut a, &mut b); } }",
        "let (mut out, mut other) = (x[..n].to_vec(), vec![0; n]);
        for t in 0..steps { let (mut a, mut b) = (&mut out[..], &mut other[..]); for _ in 0..t { blur(n, a, b); swap(&mut a, &mut b); } }",
    ];
    let others = [
        "let (mut a, mut b) = (y, z); for t in 0..steps { blur(n, a, b); swap(&mut a, &mut b); if is_done(a) { break; } }",
        "let (mut a, mut b) = (y, z); for _ in 0..=steps { blur(n, a, b); swap(&mut a, &mut b); }",
        "let (mut a, mut b) = (y, z); if x[n] > 0 { for _ in 0..steps { blur(n, a, b); swap(&mut a, &mut b); } } a.fill(3);",
        "let (mut a, mut b) = y.split_at_mut(n / 2); for _ in 0..steps { blur(n / 2, a, b); swap(&mut a, &mut b); }",
        "let (mut a, mut b) = (&mut y[..n / 2], &mut z[n - n / 2..n]); for _ in 0..steps { blur(n / 2, a, b); swap(&mut a, &mut b); }",
        "let (mut a, mut b) = (&x[..n], &*z); for _ in 0..steps { blur(n, a, y); swap(&mut a, &mut b); }",
        "let mut a = &*z; for _ in 0..steps { blur(n, a, y); a = x; }",
        "let (mut out, mut other) = (x[..n].to_vec(), vec![0; n]); let mut a = &out[..];
        for _ in 0..steps { blur(n, a, y); blur(n, y, &mut other); a = &other; }",
        "let mut spare = vec![0; n]; let (mut a, mut b, mut c) = (y, z, &mut spare[..]);
        for _ in 0..steps { blur(n, a, b); (a, b, c) = (b, c, a); }",
        "let (mut a, mut b) = (y, z); for _ in 0..steps { for _ in 0..3 { blur(n, a, b); swap(&mut a, &mut b); } }",
    ];
    compare("", &tuned, &others);
}

#[test]
fn a_vector_may_be_replaced_in_each_turn() {
    let tuned = [
        "for _ in 0..steps { let mut next = vec![0; n]; blur(n, &out, &mut next); out = next; }",
        "for _ in 0..steps { let mut next = out.clone(); blur(n, &out, &mut next); out = next; }",
        "for t in 0..steps { out = out.iter().map(|v| v * 3 + x[t]).collect(); }",
        "for t in 1..=steps { out = (0..n).map(|i| out[n - 1 - i] + x[t]).collect(); }",
        "let mut old = vec![1; n];
        for _ in 0..steps { let new = (0..n).map(|i| 2 * out[i] - old[i]).collect(); old = out; out = new; }",
        "for _ in 0..steps { let mut next = Vec::new(); for i in 0..n { next.push(out[n - 1 - i] + x[i]); } out = next; }",
        "for t in 0..steps { let mut next = vec![0; n]; blur(n, &out, &mut next); out = next; if is_done(&out) { break; } }",
        "for t in 0..steps { let mut next = vec![0; n]; blur(n, &out, &mut next); if is_done(&next) { break; } out = next; }",
    ];
    let others = [
        "for _ in 0..steps { out = out.windows(2).map(|pair| pair[0] - pair[1]).collect(); }",
        "for _ in 0..steps { let mut next = vec![0; z.len()]; blur(n, &out, &mut next); out = next; }",
        "for t in 0..steps { let mut next = vec![0; n + t]; blur(n, &out, &mut next); out = next; }",
        "for t in 0..steps { let mut next = vec![0; n]; blur(n, &out, &mut next); if x[t] > 0 { out = next; } }",
        "out = Vec::new(); for t in 0..steps { out = x[t..t + n].to_vec(); }",
        "for t in 0..steps { let mut next = vec![0; n]; blur(n, &out, &mut next); if is_done(&next) { return next; } }",
        "let mut t = 0; loop { out = out.iter().map(|v| v + 1).collect(); t += 1; if t >= steps { break; } }",
    ];
    compare("let mut out = x[..n].to_vec();", &tuned, &others);
}

#[test]
fn a_vector_may_grow_in_each_turn() {
    let tuned = [
        "let mut out = Vec::new(); for i in 0..n { out.push(x[i] * 2); }",
        "let mut out = Vec::with_capacity(99); for v in &x[..n] { out.push(v * 2); }",
        "let mut out = Vec::with_capacity(2 * n); for v in &x[..n] { out.push(v * 2); out.push(v + 1); }",
        "let mut out = Vec::new(); for t in 0..steps { for i in 0..n { out.push(x[i] * x[t]); } }",
        "let mut out = vec![]; for t in 0..steps { out.push(7); for i in 0..n { out.push(x[i] * x[t]); } }",
        "let mut out = Vec::new(); for t in 0..steps { out.extend(x[..n].iter().map(|v| v * x[t])); }",
        "let mut out = Vec::new(); for t in 0..steps { out.extend_from_slice(&x[t..t + n]); }",
        "let mut out = x[..n].to_vec(); for i in 0..n { out.push(y[i] + out[i]); }",
        "let mut out = vec![0]; for i in 0..n { out.push(out[i] + x[i]); } for i in 0..n { y[i] = out[i + 1] * 3; }",
        "let mut out = Vec::new(); for i in 0..n { out.push(x[i]); } for i in 0..steps { out.push(x[i] + 1); } out.push(9);",
        "let mut out = Vec::new(); out.extend((0..n).map(|i| x[i] + 1)); out.resize(2 * n, 4);",
        "let (mut out, mut b) = (Vec::new(), Vec::new()); for i in 0..n { out.push(x[i]); b.push(x[i] as u8); }
        for (to, v) in y.iter_mut().zip(b) { *to += v as i32; }",
        "let mut a = Vec::new(); for i in 0..n { a.push([x[i], x[i] * 2, 1]); } for i in 0..n { y[i] = a[n - 1 - i][1] + a[i][2]; }",
        "for t in 0..steps { let mut row = Vec::new(); for i in 0..n { row.push(x[i] + y[i]); } blur(n, &row, y); }",
        "let mut a = Vec::new(); for i in 0..n { a.push([0, 0, x[i]]); } for i in 0..n { y[i] = a[n - 1 - i][i % 3]; }",
        "let mut row = Vec::new(); for t in 0..steps { row.clear(); for i in 0..n { row.push(x[i] + y[i]); } blur(n, &row, y); }",
        "let (mut out, mut next) = (x[..n].to_vec(), Vec::new());
        for _ in 0..steps { next.clear(); for i in 0..n { next.push(out[n - 1 - i] + x[i]); } swap(&mut out, &mut next); }",
        "let mut out = Vec::with_capacity(n); for i in 0..n { out.push(x[i]); y[i] = out.capacity() as i32; }",
    ];
    let others = [
        "let mut out = Vec::with_capacity(n); for v in &x[..n] { out.push(v * 2); out.push(v + 1); }",
        "let mut out = Vec::new(); for v in &x[..n] { out.push(v * 2); out.push(v + 1); out.push(0); }",
        "let mut out = Vec::new(); for i in 0..n { if x[i] > 0 { out.push(x[i]); } }",
        "let mut out = Vec::new(); for i in 0..n { if i > 0 { out.push(x[i]); } }",
        "let mut out = Vec::new(); for i in 0..n { if i % 2 == 0 { out.push(x[i]); } else { out.push(y[i]); } }",
        "let mut out = Vec::new(); if steps > 2 { for i in 0..n { out.push(x[i]); } }",
        "let mut out = Vec::new(); for i in 0..n { out.push(x[i]); if x[i] > 55 { break; } } y.fill(1);",
        "let mut out = Vec::new(); for i in 0..n { if i == steps { return out; } out.push(x[i]); }",
        "let mut a = Vec::new(); for i in 0..1 << 44 { a.push(x[i]); if x[i] > 55 || i >= n { break; } y[i] = a[i / 2]; }",
        "let mut out = Vec::new(); for i in 0..n { for j in 0..i { out.push(x[j]); } }",
        "let mut out = Vec::new(); for i in 0..n { out.push(x[i]); y[i] = out.capacity() as i32; }",
        "let mut out = Vec::with_capacity(3); for i in 0..n { out.push(x[i]); } y.fill(out.capacity() as i32);",
        "let mut out = Vec::new(); for i in 0..n { y[i] = (out.len() == out.capacity()) as i32; out.push(x[i]); }",
        "let mut out = Vec::new(); for i in 0..n { out.push(x[i]); } out.shrink_to_fit();",
        "let mut out = Vec::new(); for i in 0..n { out.push(x[i]); out.push(1); out.pop(); }",
        "let mut out = Vec::new(); for i in 0..n { out.insert(0, x[i]); }",
        "let mut out = Vec::new(); for i in 0..n { out.push(x[i]); } out.reserve(99); y.fill((out.capacity() >= 99) as i32);",
        "let mut a = Vec::new(); for i in 0..n { a.push(x[i]); } let out = std::mem::take(&mut a); a.extend(&x[1..3]); y.fill(a[1]);",
        "let mut all = [const { Vec::new() }; 2]; for i in 0..n { all[0].push(x[i]); all[1].push(y[i]); }
        z[..n].copy_from_slice(&all[0]); let [_, out] = all;",
        "let mut queue = std::collections::VecDeque::new(); for i in 0..n { queue.push_front(x[i]); } for i in 0..n { y[i] = queue[i]; }",
        "let out = x[..n].iter().copied().filter(|v| *v > 0).collect();",
        "let out = (0..steps).flat_map(|t| x[t..t + n].iter().copied()).collect();",
    ];
    compare("", &tuned, &others);
}

#[test]
fn an_inclusive_range_may_have_a_step() {
    let tuned = [
        "let mut out = vec![0; n + 1]; for i in (0..=n).step_by(3) { out[i] = x[i]; }",
        "let mut out = vec![0; n + 1]; for i in (2..=n).step_by(steps + 1) { out[i] = x[i]; }",
        "let mut out = vec![0; n + 1]; for i in (0..=n as u32).step_by(2) { out[i as usize] = x[i as usize]; }",
        "let mut out = vec![0; n + 1]; for (o, i) in (0..=n).step_by(2).enumerate() { for j in 0..steps { out[o] += x[i + j]; } }",
        "for t in (0..=steps).step_by(2) { for i in 0..n { y[i] += x[i + t]; } }",
        "let mut out = Vec::new(); for i in (0..=n).step_by(4) { out.push(x[i]); }",
    ];
    let others = [
        "let mut out = vec![0; n + 1]; for i in (0..=n as u8).step_by(3).rev().map(usize::from) { out[i] = x[i]; }",
        "let mut out = vec![0; n + 1]; for i in (0..=n).rev().step_by(3) { out[i] = x[i]; }",
        "let mut out = vec![0; 256]; for i in (240 - n as u8..=255).step_by(5) { out[i as usize] = x[i as usize]; }",
        "let mut out = vec![0; n + 9]; for i in (-8..=n as i32 - 3).step_by(2) { out[(i + 8) as usize] = i; }",
        "for t in (usize::MAX - steps..=usize::MAX).step_by(2) { for i in 0..n { y[i] += t as i32; } }",
        "let mut all = (0..=steps).step_by(2); for t in &mut all { y.fill(t as i32); } z.fill(all.count() as i32);",
        "let mut i = 0; loop { match i.cmp(&n) { std::cmp::Ordering::Less => y[i] += x[i], _ => break } i += 2; }",
    ];
    compare("", &tuned, &others);
}

#[test]
fn wide_products_saturate() {
    let product = |ty: &str, method: &str| {
        format!(
            "for i in 0..n {{ let (a, b) = ((x[i] as {ty}) << (i + 9 * steps) % 64, (y[i] as {ty} * 0x0101_0101) >> i % 33);
            let product = a.{method}; (y[i], z[i]) = (product as i32, (product >> 32) as i32); }}"
        )
    };
    let methods = ["saturating_mul(b)", "checked_mul(b).unwrap_or(7)"];
    let bodies = Vec::from_iter(["u64", "i64"].into_iter().flat_map(|ty| methods.map(|method| product(ty, method))));
    compare("", &Vec::from_iter(bodies.iter().map(String::as_str)), &[]);
}
