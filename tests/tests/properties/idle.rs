//! What generated code computes where the body does nothing: under a false guard, and around an empty loop.

use autotune_tests::lifting::lift;
use tune_core::Config;
use tune_loops::{Isa, LoopKernel, Machine};

use crate::LEAN;
use crate::generate::Source;
use crate::platform::Platform;
use crate::sample::{Effort, sample_under};

/// The kernel, and the model's schedule in each of its forms.
fn forms(options: &str, body: &str) -> (Source, LoopKernel, Vec<Config>) {
    let function =
        format!("fn kernel(m: usize, n: usize, q: &[u8], x: &[f32], y: &mut [f32], z: &mut [u32]) {{ {body} }}");
    let attribute = format!("case(m = 9, n = 33), {options}");
    let kernel = lift(&format!("#[autotune({attribute})] {function}")).instances.all.pop().expect(body);
    let case = kernel.sizes(&kernel.literal_sizes(0).unwrap());
    let forms = kernel.space(&case, Machine::typical(Isa::Avx512)).each_form();
    (Source { items: String::new(), attribute, function }, kernel, forms.into_iter().map(|form| form.0).collect())
}

fn every_form_agrees(bodies: &[&str]) {
    let (folder, platform) = (tempfile::tempdir().unwrap(), Platform::wide_arrays());
    platform.prepare(folder.path());
    let effort = Effort { siblings: 0, awkward_sizes: 30, ..LEAN };
    for body in bodies {
        let (source, _, mut configs) = forms("", body);
        // Strips of other sizes have the same stages.
        configs.retain(|it| it.get("form").is_none_or(|form| !["split-64", "split-256"].contains(&&*form.to_string())));
        let sample = sample_under(Some(configs), &source, 0, platform.isa, effort).expect(body);
        assert_ne!(platform.check(&[sample], folder.path()), 0, "{body}");
    }
}

#[test]
fn a_bound_or_an_index_that_would_be_negative_does_no_harm() {
    every_form_agrees(&[
        "for i in 0..m { if i >= 4 { for j in 0..(i - 4) / 3 { y[j] += x[i]; } } }",
        "for i in 0..m { if i >= 4 { for j in 0..(i - 4) * (i - 4) { y[j] += x[j]; } } }",
        "for i in 0..m { y[i] = x[i]; } if n >= 20 { for j in 0..(n - 20) / 3 + 1 { y[j] += x[j]; } }",
        "for i in 0..m { for k in 0..i { y[(i - 1) / 3] += x[k]; } }",
        "for i in 0..m { for k in 0..i { for j in 0..(i - 1) / 3 { y[j] += x[k]; } } }",
        "for i in 0..m { for j in 0..n { y[j] += x[i * n + j]; if i >= 2 { y[((i - 2) / 2 + 1) * n + j] += 1.0; } } }",
    ]);
}

#[test]
fn a_sentinel_among_indices_touches_nothing() {
    for sentinel in ["usize::MAX", "(usize::MAX / 2)"] {
        every_form_agrees(&[&format!(
            "for i in 0..m {{ let p = ((q[i] & 1) as usize).wrapping_neg() & {sentinel}; for j in 0..n {{
                y[j] += x[i * n + j]; if p != {sentinel} {{ y[(p + 1) * n + j] += 1.0; }}
            }} }}"
        )]);
    }
}

#[test]
fn an_empty_fold_keeps_what_was_there() {
    every_form_agrees(&[
        "let mut t = vec![5.0; m]; for i in 1..m { t[i] = x[i] * 2.0; }
        for i in 0..m { let mut s = t[i]; for k in 0..i { s += y[k]; } y[i] = s * 0.125; }",
        "for i in 0..m { for j in 0..n { y[i * n + j] = 7.0; for k in 0..i { y[j] = x[k * n + j]; } } }",
    ]);
}

#[test]
fn folds_into_one_element_end_in_their_order() {
    every_form_agrees(&["for i in 0..m { for j in 0..n { y[(m - 1 - i) * n + j] = 0.0;
        for k in 0..m { y[i * n + j] = x[k * n + j]; y[(m - 1 - i) * n + j] = -x[k * n + j]; }
    } }"]);
}

#[test]
fn floats_that_decide_an_exit_keep_their_order() {
    every_form_agrees(&["let (mut s, mut t) = (0.0, 0f32);
        for j in 0..n { s += x[j] * 0.1; }
        for j in 0..n { t = (t + x[j] * 0.1).max(-1e30); }
        if s != t { return; }
        for i in 0..m { z[i] = 7; }"]);
}

/// A row's empty fold stores the last element of the row before.
#[test]
fn threads_do_not_share_the_element_of_an_empty_fold() {
    let has_threads = |shift: &str| {
        let body =
            format!("for r in 1..m {{ for i in 0..n {shift} {{ for k in 0..i {{ y[r * n + i - 1] += x[k]; }} }} }}");
        let (_, kernel, configs) = forms("parallel", &body);
        configs.iter().any(|config| kernel.loops(config).contains("r, among threads"))
    };
    assert_eq!([has_threads(""), has_threads("+ 1")], [true, false]);
}

#[test]
fn a_shift_of_a_byte_in_an_index_wraps() {
    every_form_agrees(&["for j in 0..n { y[j] = x[j + (m as u8).wrapping_shr(9) as usize]; }"]);
}
