//! Kernels that cannot be lifted as a whole. Each is compared with its body as written, on the case's sizes and others.

#![deny(warnings)]

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::HashMap;
use std::fmt::Write;
use std::panic::{AssertUnwindSafe, Location, catch_unwind};
use std::rc::Rc;

use autotune::autotune;

thread_local! {
    static LOG: RefCell<String> = const { RefCell::new(String::new()) };
}

fn log(text: impl std::fmt::Display) {
    LOG.with_borrow_mut(|log| write!(log, "{text};").unwrap());
}

#[autotune(case(n = 48), original = plain_product, schedule = product_schedule)]
fn product(n: usize, a: &[f32], b: &[f32], c: &mut [f32]) -> Result<(), String> {
    log(format!("a product of {n}"));
    if n == 13 {
        return Err(format!("{n} is unlucky"));
    }
    for i in 0..n {
        for j in 0..n {
            for k in 0..n {
                c[i * n + j] += a[i * n + k] * b[k * n + j];
            }
        }
    }
    log("done");
    Ok(())
}

/// The loop over time logs, so only the nests within it are regions.
#[autotune(case(steps = 4, n = 2000, cells = vec![1.0; 2000]), original = plain_diffuse, schedule = diffuse_schedule)]
fn diffuse(steps: usize, n: usize, cells: Vec<f32>) -> (Vec<f32>, HashMap<usize, u32>) {
    let (mut now, mut next, mut totals) = (cells.clone(), cells, HashMap::new());
    for step in 0..steps {
        for i in 1..n - 1 {
            next[i] = 0.5 * (now[i - 1] + now[i + 1]);
        }
        std::mem::swap(&mut now, &mut next);
        let mut high = 0;
        for i in 0..n {
            high += u32::from(now[i] > 1.0);
        }
        totals.insert(step, high);
    }
    (now, totals)
}

#[autotune(case(a = vec![1; 4096], b = vec![2; 4096]), original = plain_report, schedule = report_schedule)]
fn report(a: &[i32], b: &[i32]) -> String {
    let dot: i32 = a.iter().zip(b).map(|(x, y)| x * y).sum();
    let sums: Vec<i32> = a.iter().zip(b).map(|(x, y)| x + y + dot).collect();
    format!("{dot} {sums:?}")
}

#[autotune(case(T = f32, n = 4096), case(T = i32, n = 4096), original = plain_total, schedule = total_schedule)]
fn total<T: Copy + Default + std::ops::AddAssign + std::fmt::Display>(n: usize, x: &[T]) -> T {
    let mut sum = T::default();
    for i in 0..n {
        sum += x[i];
    }
    log(sum);
    sum
}

struct Layer {
    name: String,
    weights: Vec<f32>,
    sum: f32,
}

impl Layer {
    fn new(n: usize) -> Self {
        Self { name: "layer".into(), weights: vec![0.5; n], sum: 0.0 }
    }

    #[autotune(case(self = Layer::new(4096), x = vec![1.0; 4096]), original = plain_feed, schedule = feed_schedule)]
    fn feed(&mut self, x: &[f32]) {
        self.name.push('!');
        for (weight, x) in self.weights.iter_mut().zip(x) {
            self.sum += *weight * x;
            *weight += x;
        }
    }
}

macro_rules! give_up {
    ($value:expr) => {
        return $value
    };
}

/// None of the first loops can stand in a closure: they return, move a vector, and set a variable for the first time.
#[autotune(case(n = 4096, names = vec![]), original = plain_awkward, schedule = awkward_schedule)]
fn awkward(n: usize, x: &mut [i32], names: Vec<String>) -> Option<i32> {
    for i in 0..n {
        if x[i] == 77 {
            give_up!(None);
        }
    }
    for name in names {
        log(name);
    }
    let mut last;
    loop {
        last = x[0];
        last += 1;
        if last != 5 {
            break;
        }
        x[0] = 0;
    }
    log(last);
    for i in 0..n {
        x[i] = x[i] * 3 + last;
    }
    Some(last)
}

#[track_caller]
#[autotune(case(n = 4096), original = plain_caller, schedule = caller_schedule)]
fn caller(n: usize, x: &mut [i32]) -> u32 {
    log(n);
    for i in 0..n {
        x[i] += 1;
    }
    Location::caller().line()
}

#[autotune(case(n = 4096), original = plain_threads, schedule = threads_schedule)]
fn threads(n: usize, x: &mut [i32]) {
    std::thread::scope(|scope| {
        for half in x[..n].chunks_mut(n.div_ceil(2)) {
            scope.spawn(move || {
                for value in half.iter_mut() {
                    *value = *value * *value + 1;
                }
            });
        }
    });
}

/// Calls that would leave the loops early run as written.
#[autotune(case(n = 4096), original = plain_exits, schedule = exits_schedule)]
fn exits(n: usize, x: &[i32], y: &mut [i32]) -> Result<(), String> {
    'rounds: for round in 0..3 {
        log(round);
        for i in 0..n {
            let value = x.get(i).ok_or_else(|| format!("{i} is missing"))?;
            if n == 67 && i == 7 {
                continue 'rounds;
            } else if n == 33 && i == 20 {
                let reason = String::from("enough");
                return Err(reason);
            }
            y[i] += value * value;
        }
    }
    Ok(())
}

#[autotune(original = plain_shared, schedule = shared_schedule)]
fn shared(a: Cow<[i32]>, b: Rc<Vec<i32>>) -> i32 {
    a.iter().zip(b.iter()).map(|(x, y)| x * y).sum()
}

/// The pointer may lead to `by`, which then changes from turn to turn.
#[autotune(original = plain_overwrites, schedule = overwrites_schedule)]
fn overwrites(x: &[i32], y: &mut [i32], is_aliased: bool) {
    let mut by = 1;
    let (to, step) = if is_aliased { (&raw mut by, 0) } else { (y[..x.len()].as_mut_ptr(), 1) };
    log(step);
    for (i, value) in x.iter().enumerate() {
        unsafe { *to.add(i * step) += value + (by & 3) };
    }
    log(by);
}

#[autotune]
fn triple(x: &mut [i32]) {
    x.iter_mut().for_each(|value| *value *= 3);
}

#[autotune(original = plain_calls, schedule = calls_schedule)]
fn calls(x: &mut [i32]) {
    log(x.len());
    for row in x.chunks_exact_mut(16) {
        triple(row);
    }
}

/// Its sums decide which row is returned, so they keep their order.
#[autotune(original = plain_heaviest)]
fn heaviest(rows: &[Vec<f32>]) -> usize {
    let mut best = (0, f32::MIN);
    for (at, row) in rows.iter().enumerate() {
        let sum: f32 = row.iter().sum();
        log(at);
        best = if sum > best.1 { (at, sum) } else { best };
    }
    best.0
}

/// What a call gives, with what it logs and what it leaves in `state`, also if it panics.
fn observe<S: Clone + std::fmt::Debug, R: std::fmt::Debug>(state: &S, call: impl FnOnce(&mut S) -> R) -> String {
    let mut state = state.clone();
    LOG.take();
    let result = catch_unwind(AssertUnwindSafe(|| call(&mut state))).map_err(|panic| panic.downcast::<String>().ok());
    format!("{result:?} {state:?} {}", LOG.take())
}

macro_rules! compare {
    ($state:ident, $tuned:expr, $plain:expr) => {
        assert_eq!(observe(&$state, |$state| $tuned), observe(&$state, |$state| $plain), "{}", stringify!($tuned));
    };
}

fn main() {
    let integers = |length: usize| Vec::from_iter((0..length as i32).map(|at| at * 7 % 5));
    let floats = |length: usize| Vec::from_iter(integers(length).into_iter().map(|value| value as f32));
    let hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if panic.payload().downcast_ref::<String>().is_some_and(|text| text.starts_with("assertion")) {
            hook(panic);
        }
    }));
    for (n, lack) in [2, 13, 33, 48, 67, 2000, 4096].into_iter().flat_map(|n| [(n, 0), (n, 1)]) {
        let (side, whole, short) = (n % 100, integers(n), integers(n - lack));
        let (a, c) = (floats(side * side), floats((side * side).saturating_sub(lack)));
        compare!(c, product(side, &a, &a, c), plain_product(side, &a, &a, c));
        let sorted = |(cells, totals): (Vec<f32>, HashMap<_, _>)| (cells, std::collections::BTreeMap::from_iter(totals));
        let cells = floats(n - lack);
        compare!(cells, sorted(diffuse(3, n, cells.clone())), sorted(plain_diffuse(3, n, cells.clone())));
        compare!(short, report(&whole, short), plain_report(&whole, short));
        compare!(short, total(n, short), plain_total(n, short));
        compare!(cells, total(n, cells), plain_total(n, cells));
        let wide = Vec::from_iter(short.iter().map(|&value| f64::from(value)));
        compare!(wide, total(n, wide), plain_total(n, wide));
        let mut layers = [Layer::new(n), Layer::new(n)];
        layers[0].feed(&cells);
        layers[1].plain_feed(&cells);
        let [tuned, plain] = layers.map(|layer| (layer.name, layer.weights, layer.sum));
        assert_eq!(tuned, plain);
        let marked = [&short[..], &[77]].concat();
        for x in [short.clone(), marked.clone(), marked.into_iter().rev().collect()] {
            compare!(whole, exits(n, &x, whole), plain_exits(n, &x, whole));
            let b = Rc::new(whole.clone());
            assert_eq!([shared(x[..].into(), b.clone()), shared(x.clone().into(), b.clone())], [plain_shared(x[..].into(), b); 2]);
            compare!(x, awkward(n, x, vec!["a".into()]), plain_awkward(n, x, vec!["a".into()]));
        }
        compare!(short, caller(n, short) > 0, plain_caller(n, short) > 0);
        assert_eq!(caller(n, &mut whole.clone()), line!());
        for is_aliased in [false, true] {
            compare!(whole, overwrites(&short, whole, is_aliased), plain_overwrites(&short, whole, is_aliased));
        }
        compare!(short, calls(short), plain_calls(short));
        compare!(short, threads(n, short), plain_threads(n, short));
    }
    let rows = [[&[1e8][..], &[1.0; 999]].concat(), [&[1e8 + 8.0][..], &[0.0; 999]].concat()];
    assert_eq!((heaviest(&rows), plain_heaviest(&rows)), (1, 1));
    println!("product: {}", product_schedule(0, &[], &[], &mut []));
    println!("diffuse: {}", diffuse_schedule(0, 0, Vec::new()));
    println!("report: {}", report_schedule(&[], &[]));
    println!("total: {}", total_schedule::<f32>(0, &[]));
    println!("total of others: {}", total_schedule::<f64>(0, &[]));
    println!("feed: {}", Layer::new(0).feed_schedule(&[]));
    println!("awkward: {}", awkward_schedule(0, &mut [], Vec::new()));
    println!("caller: {}", caller_schedule(0, &mut []));
    println!("exits: {}", exits_schedule(0, &[], &mut []));
    println!("shared: {}", shared_schedule(Cow::default(), Rc::default()));
    println!("overwrites: {}", overwrites_schedule(&[], &mut [], false));
    println!("calls: {}", calls_schedule(&mut []));
    println!("threads: {}", threads_schedule(0, &mut []));
}
