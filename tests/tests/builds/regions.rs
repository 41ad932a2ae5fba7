//! Bodies of which only a part gets a schedule, and data that lies apart.

use autotune_tests::{Package, dependencies, manifest};

/// The kernels whose line in `printed` has `words`.
fn with_words<'a>(printed: &'a str, words: &str) -> Vec<&'a str> {
    printed.lines().filter(|line| line.contains(words)).filter_map(|line| line.split(':').next()).collect()
}

fn assert_measured(package: &Package, expected: &[&str]) {
    let errors = package.succeeds("run --release").stderr;
    assert!(errors.lines().all(|line| !line.contains("warning") || line.contains("`heaviest`")), "{errors}");
    let mut tuned = package.tuned();
    tuned.sort();
    assert_eq!(tuned, expected);
    assert!(package.logged("trials").iter().all(|trial| trial["seconds"].is_number()));
}

#[test]
fn loops_get_schedules_whatever_surrounds_them() {
    let package = Package::new("regions", include_str!("../../programs/regions.rs"));
    let printed = package.succeeds("AUTOTUNE=cached run --release").stdout;
    let scheduled = [
        "product",
        "diffuse",
        "report",
        "total",
        "feed",
        "awkward",
        "caller",
        "exits",
        "shared",
        "overwrites",
        "calls",
        "threads",
    ];
    assert_eq!(with_words(&printed, "the loops at line"), scheduled, "{printed}");
    // Another thread runs the loops of `threads`, so the model schedules them.
    assert_measured(
        &package,
        &["Layer::feed", "awkward", "caller", "diffuse", "exits", "product", "report", "total", "total"],
    );
}

#[test]
fn rows_are_copied_or_taken_where_they_lie() {
    let package = Package::new("rows", include_str!("../../programs/rows.rs"));
    let printed = package.succeeds("AUTOTUNE=cached run --release").stdout;
    assert_eq!(with_words(&printed, "vectors").len(), 7, "{printed}");
    assert_eq!(with_words(&printed, "the loops at line"), ["owned", "apply"], "{printed}");
    assert_measured(&package, &["apply", "owned", "paths", "product", "pull", "shift"]);
}

#[test]
fn the_first_case_decides_how_arrays_are_taken_to_lie() {
    let package = Package::new("views", include_str!("../../programs/views.rs"));
    package.append("Cargo.toml", "half = { version = '*', default-features = false }\n");
    package.append("Cargo.toml", "ndarray = { version = '*', default-features = false }\n");
    let printed = package.succeeds("AUTOTUNE=cached run --release").stdout;
    assert_eq!(with_words(&printed, "vectors"), ["cursors", "dense", "spread", "halves"], "{printed}");
    assert_measured(&package, &["block", "cursors", "dense", "halves", "mixed", "spread"]);

    // Whether a schedule wins is a matter of timing, so each record is given one.
    let mut winners = package.logged("winners");
    for winner in &mut winners {
        let is_own =
            |trial: &serde_json::Value| trial["kernel"] == winner["kernel"] && trial["config"]["isa"].is_string();
        winner["config"] =
            package.logged("trials").into_iter().find(is_own).expect("a schedule was tried")["config"].clone();
    }
    package.commit(&winners);
    let printed = package.succeeds("AUTOTUNE=frozen run --release").stdout;
    assert_eq!(with_words(&printed, "as written"), [""; 0], "{printed}");
}

#[cfg(target_arch = "x86_64")]
#[test]
fn a_body_without_a_schedule_competes_at_each_instruction_set() {
    let program = "use autotune::autotune;
        #[autotune(case(n = 27), schedule = steps_schedule)]
        fn steps(mut n: u64) -> u32 { let mut all = 0; while n > 1 { n = [n / 2, 3 * n + 1][n as usize % 2]; all += n.count_ones() } all }
        struct Filter { level: f32 }
        impl Clone for Filter { fn clone(&self) -> Self { Self { ..*self } } }
        impl Filter {
            #[autotune(case(self = Filter { level: 1.0 }, x = vec![0.5; 999]), schedule = smooth_schedule)]
            fn smooth(&self, x: &mut [f32]) { let mut level = self.level; for x in x { level = level.mul_add(0.5, *x); *x = level; } }
        }
        struct Opaque(u64);
        #[autotune(case(n = 27))]
        fn hidden(mut n: u64) -> Opaque { while n % 7 != 0 { n = n * 3 % 1000 + 1; } Opaque(n) }
        fn main() {
            let (filter, mut x) = (Filter { level: 2.0 }, [1.0, 3.0]);
            filter.smooth(&mut x);
            assert_eq!((steps(3), x, hidden(2).0), (9, [2.0, 4.0], 7));
            println!(\"{}\\n{}\", steps_schedule(3), filter.smooth_schedule(&mut x));
        }";
    let package = Package::new("copied", program);
    let warnings = package.succeeds("AUTOTUNE_TRIALS=4 run --release").stderr;
    assert!(warnings.lines().all(|line| !line.contains("warning") || line.contains("runs as written")), "{warnings}");
    assert_eq!(package.tuned(), ["steps", "Filter::smooth"]);

    // Which copy wins is a matter of timing, so each record is given one.
    let mut winners = package.logged("winners");
    let copy =
        package.logged("trials").into_iter().find(|trial| trial["config"]["isa"] == "avx2").expect("a copy was tried");
    winners.iter_mut().for_each(|winner| winner["config"] = copy["config"].clone());
    package.commit(&winners);
    assert_eq!(package.succeeds("AUTOTUNE=frozen run --release").stdout, "avx2: the body as written\n".repeat(2));
}

#[test]
fn other_macros_may_rewrite_a_kernel_or_expand_differently_each_time() {
    let package = Package::new("rewritten", include_str!("../../programs/rewritten.rs"));
    package.write("Cargo.toml", &manifest("rewritten", &(dependencies("") + "others = { path = \"others\" }")));
    package.write("others/Cargo.toml", &manifest("others", "[lib]\nproc-macro = true"));
    package.write("others/src/lib.rs", include_str!("../../programs/other_macros.rs"));
    let warning = ["`scramble` runs as written: it compiles to something else each time"];
    let printed = package.exits(0, "AUTOTUNE=cached run --release", &warning).stdout;
    assert_eq!(with_words(&printed, "vectors"), ["above", "below", "apart"], "{printed}");
    package.succeeds("run --release");
    assert_eq!(package.tuned()[..3], ["above", "below", "apart"]);
}

#[test]
fn a_case_that_does_not_suit_its_region_is_a_warning() {
    let kernel = |name: &str, case: &str| {
        format!(
            "#[autotune::autotune(case({case}))] pub fn {name}(x: &mut [f32], skips: bool) {{
                if std::hint::black_box(skips) {{ return println!(\"{name}\"); }}
                for value in x.iter_mut() {{ *value *= 2.0; }}
            }}\n"
        )
    };
    let short = kernel("short", "x = [1.0].repeat(3), skips = false");
    let package =
        Package::new("unsuited", &(short + &kernel("skipped", "x = vec![1.0; 999], skips = true") + "fn main() {}"));
    package.exits(0, "build --release", &["its loops are too short", "the call never gets to them"]);
    assert_eq!(package.tuned(), ["short"]);
}
