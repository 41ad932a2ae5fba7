//! Which loops the analysis finds independent, seen in the machine model's choice.

use autotune_tests::lifting::{brief, lift, llvm_ir};
use tune_core::Config;
use tune_loops::{AS_WRITTEN, Brief, Isa, LoopKernel, Machine, Winner, Winners};

const PARAMETERS: &str =
    "m: usize, n: usize, k: usize, ld: usize, alpha: f32, a: &[f32], b: &[f32], c: &mut [f32], d: &mut [f32]";

fn kernel(options: &str, body: &str) -> LoopKernel {
    let arguments = format!("case(m = 200, n = 256, k = 128, ld = 300, alpha = 2.0), {options}");
    let mut lifted = lift(&format!("#[autotune({arguments})] fn f({PARAMETERS}) {{ {body} }}"));
    assert_eq!(lifted.obstacle(), None, "{body}");
    lifted.instances.all.remove(0)
}

/// The stages that get vectors, in words.
fn stages(options: &str, body: &str) -> Vec<String> {
    let kernel = kernel(options, body);
    let sizes = kernel.sizes(&kernel.literal_sizes(0).unwrap());
    assert!(kernel.accepts(&sizes), "{body}");
    let words = kernel.describe(&kernel.space(&sizes, Machine::typical(Isa::Avx2)).best_guess());
    words.split(". Then ").filter(|stage| *stage != AS_WRITTEN).map(str::to_owned).collect()
}

/// The axis along the vectors of each stage with tiles, in the best form that is no sweep.
fn vectors(options: &str, body: &str) -> Vec<String> {
    let kernel = kernel(options, body);
    let forms = kernel.space(&kernel.sizes(&kernel.literal_sizes(0).unwrap()), Machine::typical(Isa::Avx2)).each_form();
    let words = forms.iter().map(|(config, _)| kernel.describe(config)).find(|words| !words.contains("swept"));
    let axis = |stage: &str| Some(stage.split("along ").nth(1)?.split(';').next()?.to_owned());
    words.unwrap_or_default().split(". Then ").filter_map(axis).collect()
}

#[test]
fn a_product_is_one_tiled_stage_however_it_is_written() {
    for body in [
        "for p in 0..k { for j in 0..n { for i in 0..m { c[i * ld + j] += alpha * a[i * k + p] * b[p * n + j]; } } }",
        "for x in 0..m * n { c[x] = 0.0; } for i in 0..m { for p in 0..k { let s = a[i * k + p]; for j in 0..n { c[i * n + j] += s * b[p * n + j]; } } }",
        "for i in 0..m { for j in 0..n { c[i * ld + j] *= alpha; } for p in 0..k { for j in 0..n { c[i * ld + j] = a[p * m + i].mul_add(b[p * n + j], c[i * ld + j]); } } for j in 0..n { c[i * ld + j] = c[i * ld + j].max(0.0); } }",
        "for i in 0..m { for j in 0..n { let mut s = 0.0; for p in 0..k { let mut t = 0.0; for q in 0..ld { t += a[(i * k + p) * ld + q] * b[q * n + j]; } s += t; } c[i * n + j] = s; } }",
        "assert!(a.len() >= m * k && ld >= n); if k == 0 { return; } for i in (0..m).rev() { let (row, out) = (&a[i * k..][..k], &mut c[i * ld..i * ld + n]); for j in 0..=n - 1 { let mut s = 0f32; for p in 0..k { s = s + row[p] * b[j * k + p]; } out[j] = if s > 0.0 { s } else { 0.1 * s }; } }",
        "for i in 0..m { for j in 0..n { let mut s = f32::MAX; for p in 0..k { let via = a[i * k + p] + b[p * n + j]; if via < s { s = via; } } c[i * n + j] = s; } }",
    ] {
        let found = stages("", body);
        assert!(
            found.last().unwrap().contains(" i × ") && found.last().unwrap().contains("along j"),
            "{body}\n{found:?}"
        );
        assert_eq!(found.len(), 1, "{body}\n{found:?}");
    }
}

#[test]
fn dependences_decide_which_axis_may_have_vectors() {
    for (body, expected) in [
        ("for i in 1..m { c[i] += c[i - 1]; }", &[][..]),
        ("for i in 0..m { for j in 1..n { c[i * n + j] += c[i * n + j - 1]; } }", &["i"]),
        ("for i in 0..n { for j in 0..n { c[i * n + j] = c[j * n + i]; } }", &["j"]),
        ("for i in 1..m { for j in 0..n { c[i * n + j] += c[(i - 1) * n + j]; } }", &["j"]),
        ("for i in 0..m { for j in 0..n { c[i + j] += a[i] * b[j]; } }", &["j"]),
        ("for i in 0..m { for j in 0..i { c[i] += a[i * m + j] * b[j]; } }", &["j"]),
        ("for i in 0..m { for j in 0..n { c[i] += a[i * n + j]; d[j] += a[i * n + j]; } }", &["j", "j"]),
        ("for i in 0..m { for j in 0..n { c[i * n + j] += alpha * a[i * n + j]; } }", &["i*j"]),
        ("for _ in 0..k { for i in 1..n { d[i] = c[i - 1] + c[i]; } for i in 1..n { c[i] = d[i]; } }", &["i", "i"]),
        (
            "for i in 0..m { let mut s = 0.0; for j in 0..n { s += a[i * n + j]; } for j in 0..n { c[i * n + j] = a[i * n + j] / s; } }",
            &["j", "j"],
        ),
    ] {
        assert_eq!(vectors("", body), expected, "{body}");
    }
}

#[test]
fn a_fold_that_must_keep_its_order_has_vectors_across_outputs_only() {
    let rows = |update: &str| format!("for i in 0..m {{ let mut s = 0.0; for j in 0..n {{ {update} }} c[i] = s; }}");
    assert_eq!(vectors("", &rows("s += a[i * n + j];")), ["j"]);
    assert_eq!(vectors("exact", &rows("s += a[i * n + j];")), ["i"]);
    assert_eq!(vectors("", &rows("s = s * alpha + a[i * n + j];")), ["i"]);
    assert_eq!(vectors("", &rows("s = a[i * n + j] - s;")), ["i"]);
    assert_eq!(vectors("", &rows("s = if s > a[i * n + j] { s } else { a[i * n + j] };")), ["i"]);
    assert!(vectors("exact", "for j in 0..n { c[0] += a[j]; }").is_empty());
}

#[test]
fn schedules_that_the_first_release_could_record_stay_legal() {
    let rows = "for i in 0..m { for j in 0..n { c[i] += a[i * n + j]; } }";
    let passes = "for i in 0..m { let mut s = 0.0; for j in 0..n { s += a[i * n + j]; } for j in 0..n { c[i * n + j] = a[i * n + j] / s; } }";
    for (body, record) in [
        (
            rows,
            r#"{"isa": "avx2", "rows": "i", "tile-rows": 2, "block-depth": 64, "unroll": 4, "prefetch-output": true}"#,
        ),
        (rows, r#"{"isa": "avx2", "vector": "j", "rows": "i", "tile-rows": 4, "unroll": 2, "spread-rows": true}"#),
        (passes, r#"{"isa": "avx2", "1.vector": "j", "1.unroll": 4, "2.vector": "j", "2.tile-columns": 4}"#),
    ] {
        assert_eq!(kernel("", body).check(&serde_json::from_str(record).unwrap(), Isa::Avx2), Ok(()), "{record}");
    }
}

#[test]
fn prime_extents_get_tiles_that_do_not_divide_them() {
    let kernel = kernel(
        "",
        "for i in 0..m { for j in 0..n { for p in 0..k { c[i * n + j] += a[i * k + p] * b[p * n + j]; } } }",
    );
    let sizes =
        kernel.sizes_by_name(&[("m", 251), ("n", 257), ("k", 127)].map(|(name, size)| (name.into(), size)).into());
    let choice = kernel.space(&sizes, Machine::typical(Isa::Avx2)).best_guess();
    let cells = ["tile-rows", "tile-columns"].map(|knob| choice[knob].as_number().unwrap());
    assert!(cells.iter().all(|count| (2..16).contains(count)), "{choice:?}");
}

#[test]
fn only_an_output_that_overflows_the_caches_is_streamed() {
    let kernel = kernel(
        "",
        "for y in 0..m { for x in 0..n { let mut s = 0.0;
            for dy in 0..3 { for dx in 0..3 { s += a[(y + dy) * (n + 2) + x + dx] * b[dy * 3 + dx]; } }
            c[y * n + x] = s; } }",
    );
    let is_streamed = |side| {
        let sizes = kernel.sizes_by_name(&[("m".into(), side), ("n".into(), side)].into());
        kernel.describe(&kernel.space(&sizes, Machine::typical(Isa::Avx512)).best_guess()).contains("streamed")
    };
    assert_eq!([512, 4096].map(is_streamed), [false, true]);
}

#[test]
fn the_code_that_is_baked_for_a_case_is_the_code_that_was_timed() {
    let kernel = kernel("", "for i in 0..m { for j in 0..n { c[i] += a[i * n + j] * b[j]; } }");
    let sizes = kernel.sizes(&kernel.literal_sizes(0).unwrap());
    let config = kernel.space(&sizes, Machine::typical(Isa::Avx2)).best_guess();
    let timed = kernel.variants_source(std::slice::from_ref(&config), Some(&sizes), tune_core::Purpose::Final).unwrap();
    let baked = kernel.bake(&brief(&kernel, Isa::Avx2, Some((&sizes, &config)))).unwrap().modules.remove(0);
    let module = |source: &str| {
        let (rest, mut depth) = (source.split_once("mod case0").unwrap().1, 0);
        let is_inside = |letter: &char| {
            depth += i32::from(*letter == '{') - i32::from(*letter == '}');
            depth > 0
        };
        rest.trim_start().chars().take_while(is_inside).collect::<String>()
    };
    assert!(module(&timed).contains("mul_add"));
    assert_eq!(module(&timed), module(&baked));
}

const PRODUCT: &str =
    "for i in 0..m { for j in 0..n { for p in 0..k { c[i * n + j] += a[i * k + p] * b[p * n + j]; } } }";

#[test]
fn an_illegal_record_keeps_what_it_can() {
    let kernel = kernel("", PRODUCT);
    let sizes = kernel.sizes(&kernel.literal_sizes(0).unwrap());
    let config = |text: &str| serde_json::from_str::<Config>(&format!("{{ {text} }}").replace('\'', "\"")).unwrap();
    let tile = "'isa': 'avx2', 'vector': 'j', 'rows': 'i', 'tile-columns': 2";
    let kept = format!("{tile}, 'tile-rows': 5");
    for (recorded, expected) in [
        (format!("{kept}, 'retired': true"), kept.clone()),
        (kept.replace("avx2", "avx512"), kept.clone()),
        (kept.replace("'j'", "'x*j'"), kept.clone()),
        (format!("{kept}, 'prefetch': 9999"), format!("{kept}, 'prefetch': 4096")),
        (format!("{tile}, 'tile-rows': 12"), format!("{tile}, 'tile-rows': 8")),
        (kept.replace(", '", ", 'old.2.") + ", 'form': 'old'", kept.clone()),
    ] {
        assert!(kernel.check(&config(&recorded), Isa::Avx2).is_err(), "{recorded}");
        assert_eq!(kernel.nearest(&config(&recorded), &sizes, Isa::Avx2), config(&expected), "{recorded}");
    }
    let guess = kernel.space(&sizes, Machine::typical(Isa::Avx2)).best_guess();
    assert_eq!(kernel.nearest(&config("'isa': 'avx2', 'vector': 'gone'"), &sizes, Isa::Avx2), guess);
}

/// Whether the model's schedule of any form fuses a product into a sum.
fn fuses(options: &str, body: &str) -> bool {
    let kernel = kernel(options, body);
    let forms = kernel.space(&kernel.sizes(&kernel.literal_sizes(0).unwrap()), Machine::typical(Isa::Avx2)).each_form();
    let configs: Vec<_> = forms.into_iter().map(|form| form.0).collect();
    let source = kernel.variants_source(&configs, None, tune_core::Purpose::Final).unwrap();
    assert!(source.contains("V::mul"), "{body}");
    source.contains("V::mul_add")
}

#[test]
fn only_a_product_that_goes_into_a_running_sum_alone_is_fused() {
    let each_row = |step: &str| {
        format!("for j in 0..n {{ let mut s = 0.0; for p in 0..k {{ let x = a[p * n + j]; {step} }} c[j] = s; }}")
    };
    for (body, is_running_sum) in [
        (PRODUCT.to_owned(), true),
        (each_row("s -= x * b[p];"), true),
        (each_row("let term = x * b[p]; if x > 0.0 { s = term + s; }"), true),
        ("for j in 0..n { c[j] = a[j * k..][..k].iter().zip(b).fold(0.0, |s, (x, y)| s + x * y); }".into(), true),
        ("for j in 0..n { c[j] = (a[j] * a[j] - b[j] * b[j]).sqrt(); }".into(), false),
        ("for j in 0..n { c[j] += alpha * a[j]; }".into(), false),
        (each_row("s += x * x - b[p] * b[p];"), false),
        (each_row("s = s * alpha + x;"), false),
        (each_row("let mut term = x; term *= b[p]; s += term; d[j] = d[j].max(term);"), false),
    ] {
        assert_eq!(
            [fuses("", &body), fuses("relaxed", &body), fuses("exact", &body)],
            [is_running_sum, true, false],
            "{body}"
        );
    }
    assert!(!fuses("", &each_row("let term = x * b[p]; s += term; d[p * n + j] = term;")));
}

#[test]
fn a_loop_is_skipped_under_any_guard_but_one_that_trims_edges() {
    for (guard, is_skipped) in [
        ("ld > 9", true),
        ("alpha > 0.0", true),
        ("b[j] > 0.0", true),
        ("c[i * n + j] > 0.0", true),
        ("i == 0", true),
        ("i == j", true),
        ("i + j < 4", true),
        ("j % 16 == 0", true),
        ("i == 0 || j == 0", true),
        ("i > 0 && j + 1 < n", false),
        ("i + j >= ld", false),
        ("j <= i", false),
        ("i != j", false),
    ] {
        let body = format!(
            "for i in 0..m {{ for j in 0..n {{ if {guard} {{ for p in 0..k {{ c[i * n + j] += a[p * n + j]; }} }} }} }}"
        );
        let kernel = kernel("", &body);
        let forms =
            kernel.space(&kernel.sizes(&kernel.literal_sizes(0).unwrap()), Machine::typical(Isa::Avx2)).each_form();
        assert!(!forms.is_empty(), "{guard}");
        for (config, _) in forms {
            assert_eq!(kernel.loops(&config).contains("if this branch is taken"), is_skipped, "{guard}: {config:?}");
        }
    }
}

#[test]
fn a_branch_does_not_keep_the_product_around_it_from_being_tiled() {
    let row = "for j in 0..n { for p in 0..k { c[i * n + j] += a[i * k + p] * b[p * n + j]; } }";
    for body in [
        format!("for i in 0..m {{ if ld > 9 {{ {row} }} }}"),
        format!("for i in 0..m {{ {row} if c[i * n] > 0.0 {{ for j in 0..n {{ c[i * n + j] *= alpha; }} }} }}"),
    ] {
        let found = stages("", &body);
        assert!(found.iter().any(|stage| stage.contains(" i × ") && stage.contains("along j")), "{body}\n{found:?}");
    }
}

#[test]
fn records_of_format_1_keep_their_schedules_whatever_they_call_the_form() {
    let config = |knobs: &[(&str, &str)]| {
        let value = |text: &str| text.parse::<i64>().map_or(text.into(), Into::into);
        Config::from_iter(knobs.iter().chain(&[("isa", "avx2")]).map(|(name, text)| (name.to_string(), value(text))))
    };
    let scaled = kernel(
        "",
        "for i in 0..m { for j in 0..n { c[i * n + j] *= alpha; }
         for p in 0..k { for j in 0..n { c[i * n + j] += a[i * k + p] * b[p * n + j]; } } }",
    );
    let spelt_out = config(&[("form", "fused"), ("fused.vector", "j"), ("fused.tile-columns", "3")]);
    assert_eq!(scaled.describe(&spelt_out), "avx2: 24 j tiles with vectors along j");

    let unnamed = config(&[("vector", "j"), ("rows", "i"), ("tile-rows", "5"), ("tile-columns", "2")]);
    let nearest = scaled.nearest(&unnamed, &scaled.sizes(&scaled.literal_sizes(0).unwrap()), Isa::Avx2);
    assert_eq!(scaled.describe(&nearest), "avx2, split: 5 i × 16 j tiles with vectors along j");
    assert!(tune_loops::is_renaming(&unnamed, &nearest));
}

#[test]
fn an_unmeasured_schedule_is_used_only_where_it_has_something_to_gain() {
    for (body, is_scheduled) in [
        ("for i in 0..m * n { c[2 * i] = a[i] * b[i] + a[i]; c[2 * i + 1] = a[i] - b[i]; }", true),
        ("for i in 1..m * n { c[i] += c[i - 1] * a[i]; }", true),
        ("for i in 4..m * n { c[i] = c[i - 4] + a[i]; }", false),
        ("for i in 0..m * n { c[0] = (c[0] + a[i]).tan(); }", false),
    ] {
        assert_eq!(!kernel("", body).unmeasured_config(0, Isa::Avx512).is_empty(), is_scheduled, "{body}");
    }
}

#[test]
fn a_nan_from_bf16_is_made_quiet_only_where_its_bits_are_kept() {
    let quiets = |limit: &str, result: &str| {
        let widened = format!("f32::from_bits(u32::from(if h & 0x7fff > {limit} {{ h | 0x40 }} else {{ h }}) << 16)");
        let body = format!("for (c, &h) in c.iter_mut().zip(a) {{ let x = {widened}; *c = {result}; }}");
        let lifted = lift(&format!("#[autotune] fn f(a: &[u16], c: &mut [f32]) {{ {body} }}"));
        lifted.kernel().function.to_string().contains("select")
    };
    assert!(!quiets("0x7f80", "x * 3.0"));
    assert!(quiets("0x7f80", "x") && quiets("0x7f7f", "x * 3.0"));
}

#[test]
fn most_of_the_cases_that_stream_weights_decide_the_width_of_panels() {
    let cases = "case(m = 1, n = 128, k = 64), case(m = 1, n = 256, k = 64), case(m = 1, n = 512, k = 64), case(m = 64, n = 128, k = 64)";
    let lifted = lift(&format!(
        "#[autotune(prepare(Layer = [n, k, w]), {cases})] fn f(m: usize, n: usize, k: usize, x: &[f32], w: &[f32], y: &mut [f32]) {{
            for i in 0..m {{ for j in 0..n {{ y[i * n + j] = (0..k).map(|p| x[i * k + p] * w[j * k + p]).sum(); }} }}
        }}"
    ));
    let (kernel, isa) = (lifted.kernel(), Isa::Avx2);
    let widths = |panels: [i64; 4]| {
        let winners = |(case, panel): (usize, i64)| {
            let (rows, columns) = if case < 3 { (1, panel / 8) } else { (4, 2) };
            let config = serde_json::json!({
                "isa": "avx2", "vector": "j", "rows": "i", "tile-rows": rows, "tile-columns": columns, "panel": panel
            });
            let (config, sizes) =
                (serde_json::from_value(config).unwrap(), kernel.named_sizes(&kernel.guessed_sizes(Some(case))));
            Winners { current: vec![Winner { isa, model: None, sizes, config }], older: Vec::new() }
        };
        let cases = panels.into_iter().enumerate().map(winners).collect();
        let source =
            kernel.bake(&Brief { levels: vec![isa], cases, ..Brief::default() }).unwrap().main_module(kernel).unwrap();
        [16, 32, 64].map(|width| source.contains(&format!("Panels {{ width: {width},")))
    };
    assert_eq!(widths([16, 64, 64, 16]), [false, false, true]);
    assert_eq!(widths([32, 64, 32, 16]), [false, true, false]);
}

/// Rust's `algebraic_add` and its kin give these flags. Older compilers lack them, so the flags are written in.
#[test]
fn algebraic_operations_are_lifted_like_plain_ones() {
    let body = "let mut s = 0.0; for i in 0..n { s += (a[i] * b[i] - alpha) / b[i]; } c[0] = s;";
    let (plain, probes) = llvm_ir(&format!("#[autotune] fn f({PARAMETERS}) {{ {body} }}")).unwrap();
    let flag = |text: String, name: &str| {
        text.replace(&format!("{name} float"), &format!("{name} reassoc nsz arcp contract float"))
    };
    let algebraic = ["fadd", "fsub", "fmul", "fdiv"].into_iter().fold(plain.clone(), flag);
    assert!(algebraic.matches("reassoc").count() >= 4);
    let lifted = |text: &str| tune_lift::Lifter::new(text).lift(&probes[0], &Some).all[0].function.to_string();
    assert_eq!(lifted(&algebraic), lifted(&plain));
}
