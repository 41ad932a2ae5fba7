//! Measuring records again.

use autotune_tests::Package;
use serde_json::{Value, json};

use crate::{events, invented_winners, json_lines, program, unrolled, with};

#[test]
fn every_record_is_timed_again_or_reported_and_the_source_stays_as_it_is() {
    let package = Package::new("cli-remeasure", &program(&["a"]));
    let own = with(&invented_winners(&package, "")[0], json!({ "config": unrolled(2) }));
    let isa = if cfg!(target_arch = "aarch64") { "avx2" } else { "neon" };
    package.commit(&[
        own.clone(),
        with(&own, json!({ "target": "other", "machine": isa, "config": with(&unrolled(2), json!({ "isa": isa })) })),
        with(&own, json!({ "fingerprint": "older" })),
    ]);
    let before = package.read("autotune.json");
    let printed = package.exits(0, "tune remeasure --json", &["autotune.json:", "illegal: its machine cannot run"]);
    let summary = events(&printed, "summary").remove(0);
    assert_eq!((&summary["measured"], &summary["failures"]), (&json!(1), &json!({ "illegal": 1, "stale": 1 })));
    assert!(["building_seconds", "running_seconds"].iter().all(|time| summary[time].as_f64().unwrap() > 0.0));
    let result: Value = serde_json::from_str(&package.read("log/remeasured.json")).unwrap();
    assert_eq!(result["kernels"]["a"][0]["fingerprint"], own["fingerprint"]);
    assert_ne!(result["kernels"]["a"][0]["baseline_seconds"], own["baseline_seconds"]);
    package.exits(2, "tune remeasure --output autotune.json", &["would replace autotune.json"]);
    assert_eq!(package.read("autotune.json"), before);

    let trial = |times, seconds| {
        with(&own, json!({ "config": unrolled(times), "seconds": seconds, "samples": 6, "spread": 0 }))
    };
    let lines = json_lines(&[trial(1, 4e-6), trial(2, 3e-6), trial(4, 1e-6), trial(8, 2e-6)]) + "{\"torn";
    package.write("old.jsonl", &format!("\u{feff}{}", lines.replace('\n', "\r\n")));
    let top = package.exits(0, "tune remeasure --from old.jsonl --top 2 -o new.csv --json", &["old.jsonl:5"]);
    let timed: Vec<_> = events(&top, "record").into_iter().filter(|record| record["seconds"].is_f64()).collect();
    assert_eq!(
        timed.iter().map(|it| it["recorded"]["place"].clone()).collect::<Vec<_>>(),
        ["old.jsonl:3", "old.jsonl:4"]
    );
    assert_eq!(package.read("new.csv").lines().count(), 4);

    let failed = package.exits(1, "tune remeasure --from old.jsonl --build-timeout 1ms", &["old.jsonl:2: `a`"]).stdout;
    assert!(failed.contains("0 records measured, 4 build-timeout; ") && failed.contains(" building, "), "{failed}");
}
