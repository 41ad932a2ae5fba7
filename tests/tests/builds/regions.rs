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
