//! `record` and `confirm`, which run the package's program.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use autotune_tests::{Package, send_signal};
use serde_json::{Value, json};

use crate::{events, invented_winners, json_lines, kernel, objects, records, unrolled, with};

fn recordings(package: &Package) -> Value {
    serde_json::from_str::<Value>(&package.read("autotune.json")).unwrap()["recordings"].take()
}

#[test]
fn a_recording_gives_every_kind_of_kernel_its_cases_and_none_of_the_data() {
    let package = Package::new("cli-record", include_str!("../../../tests/programs/recorded.rs"));
    // The recorder is compiled in the edition of the package.
    package.edit("Cargo.toml", "edition = \"2024\"", "edition = \"2018\"");
    package.exits(2, "tune record --bin other", &["there is no bin target `other`"]);
    let unrecordable = "`longest`: its arguments cannot be recorded: the elements of `names` are no numbers";
    let table = package.exits(0, "tune record", &[unrecordable, "Updated"]).stdout;
    assert!(table.contains("never called: idle") && table.contains("layers::Layer::apply"), "{table}");

    let (text, command) = (package.read("autotune.json"), "-p cli-record --bin cli-record");
    let kernels = recordings(&package)[command]["kernels"].take();
    let cases = |name: &str| kernels[name]["cases"].as_array().unwrap_or_else(|| panic!("{name}: {text}"));
    assert_eq!(kernels["attend"]["calls"], 4000);
    assert!(cases("attend").len() <= 8 && cases("attend")[0]["varies"] == true, "{text}");
    assert_eq!((&cases("gather")[0]["calls"], &cases("gather")[0]["lengths"]["table"]), (&json!(5), &json!(100)));
    let apply = &cases("layers::Layer::apply")[0];
    assert_eq!((&apply["generics"]["T"], &apply["sizes"]["self.rows"]), (&json!("crate::layers::Pair"), &json!(300)));
    assert_eq!((&cases("mix")[0]["calls"], &cases("mix")[0]["sizes"]["n"]), (&json!(3), &json!(512)));
    assert_eq!(cases("count")[0]["sizes"], json!({ "text": 600 }));
    assert_eq!(cases("longest")[..], [json!({ "calls": 7, "written": "names=vec![String::new();500]" })]);

    package.exits(0, "tune record", &["Unchanged"]);
    assert_eq!(package.read("autotune.json"), text);
    let listed = objects(&package.succeeds("tune list --json longest gather"));
    assert_eq!(Vec::from_iter(listed.iter().map(|row| &row["weight"])), [5.0, 1.0, 7.0]);
    package.fails("AUTOTUNE=frozen check", &["`gather`", "no current record"]);

    // Made-up indices would be out of bounds, so only those that were kept let a variant run.
    let finished = events(&package.succeeds("tune attend gather apply --trials 1 --json"), "finished");
    assert_eq!(finished.len(), 2 + cases("attend").len());
    assert!(finished.iter().all(|case| case["trials"] == 1), "{finished:?}");
    assert!(package.logged("trials").iter().all(|trial| trial["seconds"].is_number()));
    assert!(["765432", "0.406", "secret"].iter().all(|data| !package.read("autotune.json").contains(data)));
    assert!(package.succeeds("AUTOTUNE=cached run --release").stdout.contains("vectors"));
    let program = std::fs::read(package.target_folder().join("release/cli-record")).unwrap();
    assert!(!program.windows(19).any(|bytes| bytes == b"__autotune_recorder"));

    // Each command has a recording of its own, whatever ends the program.
    package.exits(2, "tune record -- abort", &["the calls until then are recorded"]);
    if cfg!(unix) {
        let mut run = package.command("tune record -q -- wait").stdout(Stdio::piped()).spawn().unwrap();
        assert!(BufReader::new(run.stdout.take().unwrap()).lines().any(|line| line.unwrap() == "waiting"));
        send_signal("TERM", &run.id().to_string());
        assert_eq!(run.wait().unwrap().code(), Some(130));
    }
    let all = recordings(&package);
    assert_eq!((all.as_object().unwrap().len(), &all[command]["kernels"]), (2 + usize::from(cfg!(unix)), &kernels));
    assert!(all.as_object().unwrap().values().all(|it| it["kernels"]["attend"]["calls"] == 4000), "{all}");
    assert!(!package.read("autotune.json").contains("abort"));
    package.succeeds("tune record --forget -- abort");

    package.edit("src/main.rs", "keys", "length");
    package.exits(1, "tune check attend", &["`attend`: cases that were recorded for it no longer fit"]);
    package.exits(0, "tune prune", &["Dropped the recorded cases of attend"]);
    assert_eq!(Vec::from_iter(recordings(&package).as_object().unwrap().keys()), [command]);
}

#[test]
fn confirming_keeps_what_is_fastest_in_the_program_and_for_the_whole_of_it() {
    let main = r#"
        use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
        static OWED: AtomicU64 = AtomicU64::new(0);
        fn wait(milliseconds: u64) { std::thread::sleep(std::time::Duration::from_millis(milliseconds)) }

        #[autotune::autotune(knobs(WAIT: u64 = [60, 120, 1]), case(n = 1), case(n = 1000))]
        fn misjudged(n: usize) -> usize { wait(if n == 1 || WAIT == 60 { WAIT } else { 120 }); n }

        #[autotune::autotune(knobs(WAIT: u64 = [60, 30]), case(n = 1))]
        fn selfish(n: usize) -> usize { wait(WAIT); OWED.store(10 * (60 - WAIT), Relaxed); n }

        fn main() {
            assert!(std::env::args().len() == 1, "no arguments, please");
            assert_eq!((misjudged(1), misjudged(1000), selfish(1), sum(2000, &[1.0; 2000])), (1, 1000, 1, 4000.0));
            wait(OWED.load(Relaxed));
        }"#;
    let package = Package::new("cli-confirm", &(kernel("sum", 2) + main));
    package.exits(2, "tune confirm", &["run `cargo tune` first"]);
    let knobs = |wait: u64, n: u64| json!({ "config": { "WAIT": wait, "isa": "portable" }, "sizes": { "n": n } });
    let changes = [json!({ "config": unrolled(4) }), knobs(120, 1), knobs(120, 1000), knobs(30, 1)];
    let winners = Vec::from_iter(invented_winners(&package, "").iter().zip(changes).map(|(it, own)| with(it, own)));
    package.commit(&winners);
    let finalists = json!({ "finalists": [winners[1], with(&winners[1], knobs(1, 1))] });
    package.write("log/finalists.jsonl", &json_lines(&[with(&winners[1], finalists)]));

    let printed = package.succeeds("tune confirm --rounds 2 --json");
    let all = records(&package);
    let configs = Vec::from_iter(all.iter().map(|record| &record["config"]));
    assert_eq!(configs[..3], [&knobs(1, 1)["config"], &json!({}), &json!({})], "{}", printed.stderr);
    let [seconds, body] = ["seconds", "baseline_seconds"].map(|time| all[0]["confirmed"][time].as_f64().unwrap());
    assert!((0.001..body).contains(&seconds) && body >= 0.06, "{}", all[0]);
    assert!(events(&printed, "summary")[0]["speed_up"].as_f64().unwrap() > 1.0);
    assert_eq!(package.succeeds("tune list").stdout.matches("current, confirmed").count(), 4);

    package.succeeds("tune report --output report.html");
    let page = package.read("report.html");
    assert!(["speed-up of the whole run", "Share of the run", "<td>selfish</td>"].iter().all(|it| page.contains(it)));

    let before = package.read("autotune.json");
    package.exits(2, "tune confirm -- surplus", &["nothing is changed", "no arguments, please"]);
    assert_eq!(package.read("autotune.json"), before);
}
