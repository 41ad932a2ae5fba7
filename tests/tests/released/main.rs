//! The records that earlier releases made for the corpus and the benchmarks still give schedules, and right results.
//!
//! Each file of `tests/records` was written by the release that it is named after, and is never edited. So an edit
//! to a kernel of [`MODULES`] has to be taken back here, unless it is to comments or layout.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod calls;

use std::collections::BTreeMap;
use std::fs;

use autotune_tests::{Package, dependencies, manifest, repository};
use tune_core::{Config, Database, Key, Record, Stored};
use tune_driver::MachineName;
use tune_loops::{AS_WRITTEN, Isa};

use self::calls::Rewriter;

/// By the names under which they were tuned.
const MODULES: [(&str, &str); 12] = [
    ("audio", "tests/programs/loops/audio.rs"),
    ("idioms", "tests/programs/loops/idioms.rs"),
    ("image", "tests/programs/loops/image.rs"),
    ("inference", "tests/programs/loops/inference.rs"),
    ("polybench", "tests/programs/loops/polybench.rs"),
    ("products", "benches/kernels/src/products.rs"),
    ("threaded", "benches/kernels/src/threaded.rs"),
    ("workloads", "benches/kernels/src/workloads.rs"),
    ("others", "benches/kernels/src/others.rs"),
    ("wider", "benches/wider/src/kernels.rs"),
    ("mixed_knobs", "benches/mixed/src/knobs.rs"),
    ("mixed_loops", "benches/mixed/src/loops.rs"),
];

/// The edits to those kernels since the release, which gave them other fingerprints: the text now, and then.
const EDITS: [(&str, &str); 2] =
    [("require(size_of::<Count>() == 8 || bytes.len() <= u32::MAX as usize),", ""), ("[f32::NAN; 2]", "[9.0; 2]")];

/// Gives the records to this CPU, which would otherwise run the model's schedules if it were of another level.
///
/// The other levels get the body as written, which spares compiling code that cannot run.
fn for_this_machine(released: &Database) -> Database {
    let (host, mut database) = (MachineName::of_host(), Database::default());
    let others = [Isa::Avx512, Isa::Avx2, Isa::Portable].into_iter().filter(|&level| level != host.isa);
    for Stored { kernel, record, .. } in &released.records {
        let on = |machine: String| Record { key: Key { machine, ..record.key.clone() }, ..record.clone() };
        database.put(kernel, on(host.to_string()));
        for level in others.clone() {
            database.put(kernel, Record { config: Config::new(), ..on(level.name().into()) });
        }
    }
    database
}

#[test]
fn the_records_of_b517428_build_frozen_and_keep_their_schedules() {
    let read = |file: &str| fs::read_to_string(repository().join(file)).unwrap();
    let database = Database::open(&repository().join("tests/records/b517428.json")).unwrap();
    let package = Package::new("released", include_str!("../../programs/released.rs"));
    package.write("Cargo.toml", &manifest("released", &dependencies(", features = [\"rayon\"]")));
    package.write("autotune.json", &for_this_machine(&database).text());

    let (mut records, mut checks) = (BTreeMap::new(), String::new());
    for (module, file) in MODULES {
        let mut rewriter = Rewriter::default();
        for stored in database.records.iter().filter(|stored| stored.kernel.starts_with(&format!("{module}::"))) {
            rewriter.records.entry(stored.kernel.rsplit("::").next().unwrap()).or_default().push(&stored.record);
        }
        let source = EDITS.iter().fold(read(file), |source, (now, then)| source.replace(now, then));
        package.write(&format!("src/{module}.rs"), &rewriter.file(&source));
        package.append("src/main.rs", &format!("mod {module};\n"));
        for check in rewriter.checks {
            let path = format!("{module}::{}", check.name);
            checks += &format!("({path:?}, {path}), ");
            records.insert(path, check.record);
        }
    }
    let list = "&[(&str, fn() -> (&'static str, Result<(), String>))]";
    package.append("src/main.rs", &format!("const CHECKS: {list} = &[{checks}];"));

    // The script bakes as for any release build, and rustc then spares the minutes of optimising.
    let flags = "-Copt-level=0 -Cdebug-assertions=off";
    package.succeeds(&format!("AUTOTUNE=frozen rustc --release -- {flags}"));
    let program = &mut std::process::Command::new(package.target_folder().join("release/released"));
    let printed = autotune_tests::expect_exit(0, program, &[]).stdout;
    let is_faulty = |line: &&str| {
        let [check, schedule, verdict] = line.split('\t').collect::<Vec<_>>()[..] else { return true };
        verdict != "right" || (schedule == AS_WRITTEN && !records[check].config.is_empty())
    };
    assert_eq!(printed.lines().filter(is_faulty).collect::<Vec<_>>(), [""; 0]);
    assert_eq!(printed.lines().count(), database.records.len());
}
