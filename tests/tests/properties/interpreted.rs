//! The interpreter against rustc, and each form of a kernel against its loop IR.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use autotune_tests::lifting::{corpus, lift, lift_all};
use tune_loops::interpret::{Call, Effects, Number, Stop};
use tune_loops::ir::{ArrayId, Condition, Function, ParameterId, Storage};
use tune_loops::{LoopKernel, Sizes};

use crate::{seeds, source};

fn parameter(function: &Function, array: ArrayId) -> ParameterId {
    let Storage::Input(parameter) = function.arrays[array].storage else { panic!("{function}") };
    parameter
}

/// Checks `out[i] = OPERATION` for every pair of `edges`, with each operation both compiled here and lifted.
macro_rules! check_operations {
    ($ty:ty, $wrap:path, $edges:expr, |$a:ident, $b:ident| $($operation:expr),+ $(,)?) => {{
        let edges: &[$ty] = &$edges;
        let pairs = Vec::from_iter(edges.iter().flat_map(|&a| edges.iter().map(move |&b| [a, b])));
        let (ty, operations) = (stringify!($ty), [$(stringify!($operation)),+]);
        let kernel = |(number, operation): (usize, &&str)| format!(
            "#[autotune] fn f{number}(x: &[{ty}], y: &[{ty}], out: &mut [{ty}]) {{
                for i in 0..out.len() {{ let (a, b) = (x[i], y[i]); out[i] = {operation}; }}
            }}"
        );
        let lifted = lift_all(&String::from_iter(operations.iter().enumerate().map(kernel)));
        let compiled: &[fn($ty, $ty) -> $ty] = &[$(|$a, $b| { let _ = ($a, $b); $operation }),+];
        for ((lifted, compiled), operation) in lifted.iter().zip(compiled).zip(operations) {
            let function = &lifted.kernel().function;
            let name = |array| function.parameters[parameter(function, array)].name();
            let element = |array, at: i64| $wrap(pairs[at as usize][usize::from(name(array) == "y")] as _);
            let sizes = lifted.kernel().sizes(&vec![Some(pairs.len() as i64); function.parameters.len()]);
            let call = Call { sizes: &sizes, number: &|_| unreachable!(), element: &element, rounds_products: false };
            let changes = function.interpret(&call).unwrap().changes;
            for (at, &[a, b]) in pairs.iter().enumerate() {
                let found = changes.iter().find(|((_, index), _)| *index == at as i64).map_or($wrap(a as _), |(_, new)| *new);
                assert_eq!(found, $wrap(compiled(a, b) as _), "`{operation}` of {a}{ty} and {b}{ty}\n{function}");
            }
        }
    }};
}

#[test]
fn operations_on_integers_mean_what_they_do_in_rust() {
    macro_rules! check_types {
        ($($ty:ty),+) => {$(
            check_operations!(
                $ty, Number::Integer, [0, 1, 7, 100, <$ty>::MAX, <$ty>::MAX / 3, <$ty>::MIN, !0, !8],
                |a, b|
                a.wrapping_add(b), a.wrapping_sub(b), a.wrapping_mul(b), a.wrapping_neg(), a / 7, a % 5, a.min(b), a.max(b),
                a & b, a | b, a ^ !b, a.wrapping_shl(b as u32), a.wrapping_shr(b as u32), a.saturating_add(b),
                a.saturating_sub(b), a.rotate_left(b as u32), a.rotate_right(b as u32), a.count_ones() as _,
                a.leading_zeros() as _, a.trailing_zeros() as _, a.swap_bytes() ^ b, a.reverse_bits(), a.abs_diff(b) as _,
                a.cmp(&b) as _, (a as f32 * 0.75) as _, if a <= b { a / 2 } else { b / 3 },
            );
        )+};
    }
    check_types!(u8, i16, i32, u64);
}

#[test]
fn operations_on_floats_mean_what_they_do_in_rust() {
    macro_rules! check_types {
        ($($ty:ty),+) => {$(
            check_operations!(
                $ty, Number::Float, [0.0, 0.1, -0.5, 1.0, 2.5, -3.5, 1e-40, 3e9, <$ty>::INFINITY, <$ty>::NAN],
                |a, b|
                a + b, a - b, a * b, a / b, a % b, -a, a.abs(), a.sqrt(), a.min(b), a.max(b), a.mul_add(b, 0.3), a.powi(3),
                a.powf(b), a.atan2(b), a.hypot(b), a.copysign(b), a.exp(), a.exp2(), a.exp_m1(), a.ln(), a.ln_1p(), a.log2(),
                a.log10(), a.cbrt(), a.sin(), a.cos(), a.tan(), a.asin(), a.acos(), a.atan(), a.sinh(), a.cosh(), a.tanh(),
                a.floor(), a.ceil(), a.round(), a.trunc(), a.round_ties_even(), a as i32 as _, a as u8 as _,
                (a.to_bits() % 1000) as _, if a < b { a } else { b * 2.0 }, a.is_finite() as u8 as _,
            );
        )+};
    }
    check_types!(f32, f64);
}

#[test]
fn the_entry_check_refuses_and_a_stray_access_is_a_fault() {
    let lifted = lift(
        "#[autotune] fn total(n: usize, at: &[u8], x: &[i32]) -> i32 { (0..n).map(|i| x[usize::from(at[i])] + x[i]).sum() }",
    );
    let kernel = lifted.kernel();
    let run = |function: &Function, lengths: [i64; 3]| {
        let sizes = kernel.sizes(&lengths.map(Some));
        let element = |array, at: i64| Number::Integer(i128::from(at) * [0, 2, 10][parameter(function, array).0]);
        function.interpret(&Call {
            sizes: &sizes,
            number: &|_| unreachable!(),
            element: &element,
            rounds_products: false,
        })
    };
    assert_eq!(run(&kernel.function, [3, 3, 5]).unwrap().results, [[Number::Integer(90)]]);
    assert_eq!(run(&kernel.function, [3, 2, 5]), Err(Stop::Refused), "`at` is too short");
    assert_eq!(run(&kernel.function, [3, 3, 4]), Err(Stop::Refused), "an index is too large");

    let mut unchecked = Function { inspection: Vec::new(), ..kernel.function.clone() };
    unchecked.conditions.retain(|condition| matches!(condition, Condition::Fits(_)));
    assert_eq!(run(&unchecked, [3, 3, 4]), Err(Stop::Fault("`x` has 4 elements, and is used at 4".into())));
}

/// Sums of these numbers are exact in any order, and small integers pass for indices.
fn small_number(is_float: bool, seed: impl std::hash::Hash) -> Number {
    let bits = BuildHasherDefault::<DefaultHasher>::new().hash_one(seed);
    if is_float { Number::Float((bits % 16) as f64 / 4.0 - 1.0) } else { Number::Integer((bits % 5).into()) }
}

fn are_close(a: &Effects, b: &Effects, element: &dyn Fn(ArrayId, i64) -> Number) -> bool {
    let is_close = |(a, b): (Number, Number)| match (a, b) {
        (Number::Float(x), Number::Float(y)) => a == b || (x - y).abs() <= 1e-3 * x.abs().max(1.0),
        _ => a == b,
    };
    let changed = a.changes.keys().chain(b.changes.keys());
    let values = changed.map(|at| [a, b].map(|it| it.changes.get(at).copied().unwrap_or(element(at.0, at.1))).into());
    let [first, second] = [a, b].map(|effects| effects.results.concat());
    first.len() == second.len() && values.chain(first.into_iter().zip(second)).all(is_close)
}

/// How many forms served a call with these sizes.
fn compare_forms(kernel: &LoopKernel, sizes: &Sizes) -> Result<usize, String> {
    let function = &kernel.function;
    let element = |array, at| small_number(function.arrays[array].element.is_float(), (array, at));
    let call =
        Call { sizes, number: &|id| Number::Float(1.0 + id.0 as f64 / 2.0), element: &element, rounds_products: true };
    let expected = match function.interpret(&call) {
        Err(Stop::Refused) => return Ok(0),
        Err(Stop::Fault(fault)) => return Err(fault),
        Ok(effects) => effects,
    };
    let mut served = 0;
    for (form, effects) in kernel.interpret_forms(&call) {
        match effects {
            Err(Stop::Refused) => {}
            Ok(effects) if are_close(&expected, &effects, &element) => served += 1,
            other => return Err(format!("the form `{form}` gives {other:?} for {expected:?}")),
        }
    }
    Ok(served)
}

fn compare_all(kernels: impl Iterator<Item = autotune_tests::lifting::Lifted>) -> usize {
    let (mut served, mut faults) = (0, Vec::new());
    for lifted in kernels {
        for kernel in &lifted.instances.all {
            let case = kernel.guessed_sizes(kernel.cases().first().copied());
            for sizes in kernel.awkward_sizes_within(&case, 3, 1500.0, 0) {
                match compare_forms(kernel, &sizes) {
                    Ok(forms) => served += forms,
                    Err(fault) => faults.push(format!("{}, {sizes:?}: {fault:.900}\n{}", lifted.name, kernel.function)),
                }
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    served
}

#[test]
fn every_form_of_the_corpus_does_what_its_loop_ir_does() {
    let served = compare_all(corpus());
    assert!(served >= 300, "only {served} calls were served");
}

#[test]
fn every_form_of_a_generated_kernel_does_what_its_loop_ir_does() {
    let seeds = seeds(2000..2060);
    let served = compare_all(seeds.clone().map(|seed| lift(&source(seed, true).file())));
    assert!(served >= 2 * seeds.count(), "only {served} calls were served");
}
