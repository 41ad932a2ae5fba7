//! Searching: what it writes, what it repeats, and what survives its end.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use autotune_tests::{Package, eventually, send_signal};
use serde_json::{Value, json};

use crate::{TWO_KERNELS, events, invented_winners, objects, program, records, states, with};

/// The configurations of `kernel` in the log, with repeats, less the baseline.
fn tried(package: &Package, kernel: &str) -> Vec<String> {
    let trials = package.logged("trials").into_iter().filter(|trial| trial["kernel"] == kernel);
    trials.map(|trial| trial["config"].to_string()).filter(|config| config != "{}").collect()
}

#[test]
fn tuning_commits_winners_once_and_goes_on_only_when_asked() {
    let package = Package::new("cli-lifecycle", TWO_KERNELS);
    assert_eq!(states(&package, ""), ["missing", "missing"]);
    package.exits(1, "tune check", &["src/main.rs:4: `product`, case `small`", "cargo tune energy"]);

    let printed = package.exits(0, "tune --json --trials 3", &["Tuning product (small), case 1 of 2", "GFLOP/s"]);
    assert!(!printed.stderr.contains('\x1b'));
    let trials = events(&printed, "trial");
    assert_eq!((trials.len(), package.logged("trials").len()), (8, 8));
    assert!(trials.iter().all(|trial| trial["seconds"].is_f64() && trial["config"].is_object()));
    let summary = objects(&printed).pop().unwrap();
    let sum = |field: &str| records(&package).iter().map(|record| record[field].as_f64().unwrap()).sum::<f64>();
    assert_eq!([&summary["before_seconds"], &summary["after_seconds"]], [sum("baseline_seconds"), sum("seconds")]);
    assert_eq!((&summary["cases"][0]["trials"], &summary["cases"][0]["ending"]), (&json!(3), &json!("trials")));
    assert_eq!(states(&package, ""), ["current", "current"]);
    package.succeeds("tune check");

    // Even a file that was saved otherwise stays as it is.
    let saved = format!("\u{feff}{:#}", serde_json::from_str::<Value>(&package.read("autotune.json")).unwrap());
    package.write("autotune.json", &saved.replace('\n', "\r\n"));
    let again = package.exits(0, "tune --trials 3", &["Unchanged", "nothing was left to search"]);
    assert!(again.stdout.contains("not searched") && again.stdout.contains("weighted total time"), "{}", again.stdout);
    assert_eq!((package.read("autotune.json"), package.logged("trials").len()), (saved.replace('\n', "\r\n"), 8));

    let more = package.exits(0, "tune prod* --case m=40 --trials 5 --json", &["resuming after 3 trials"]);
    assert_eq!(events(&more, "summary")[0]["cases"][0]["new_trials"], 2);
    assert_eq!((BTreeSet::from_iter(tried(&package, "product")).len(), tried(&package, "energy").len()), (5, 3));

    package.edit("src/main.rs", "0.5 * x", "0.25 * x");
    assert_eq!(states(&package, ""), ["current", "stale"]);
    package.exits(1, "tune check", &["`energy`", "is stale"]);
    package.succeeds("tune check product");
    assert_eq!(events(&package.succeeds("tune --json"), "finished").len(), 1);
    package.write("autotune.json", package.read("autotune.json").trim_start_matches('\u{feff}'));
    assert_eq!(records(&package).len(), 3);
    package.exits(0, "tune check", &["1 record that this build does not use"]);

    // The log alone restores the file.
    std::fs::remove_file(package.path("autotune.json")).unwrap();
    assert!(package.succeeds("tune list").stdout.contains("current, not in autotune.json"));
    package.exits(1, "tune check", &["missing"]);
    assert!(events(&package.succeeds("tune --json"), "trial").is_empty());
    assert_eq!(records(&package).len(), 2);
}

#[test]
fn a_record_changes_only_for_a_clear_gain_and_failures_are_counted_by_class() {
    let main = r#"
        #[autotune::autotune(knobs(WAIT: u64 = [24, 2, 12, 0, 1]), case(x = 1))]
        fn wait(x: u64) -> u64 {
            assert!(WAIT != 1);
            std::thread::sleep(std::time::Duration::from_millis(WAIT));
            x + u64::from(WAIT == 0)
        }
        fn main() { wait(1); }"#;
    let package = Package::new("cli-gain", main);
    let tune = "AUTOTUNE=frozen tune --trials 99 --budget 5m --strategy grid";
    let table = package.succeeds(tune).stdout;
    assert!(["crash", "wrong-answer", "tried all"].iter().all(|words| table.contains(words)), "{table}");
    assert_eq!(records(&package)[0]["config"]["WAIT"], 2);
    assert!(package.succeeds("tune show wait").stdout.contains("const WAIT: u64 = 2;"));

    package.edit("autotune.json", "\"WAIT\": 2", "\"WAIT\": 12");
    package.exits(0, tune, &["Updated"]);
    assert_eq!(records(&package)[0]["config"]["WAIT"], 2);

    // With no rival, a search from the start must keep the record, and its time, as they are.
    let before = package.read("autotune.json");
    package.exits(0, "tune --fresh --trials 0", &["Kept wait", "Unchanged"]);
    assert_eq!(package.read("autotune.json"), before);
}

#[test]
fn a_noisy_record_is_shown_as_such_and_measured_again() {
    let package = Package::new("cli-noisy", &program(&["sum"]));
    let noisy = json!({ "seconds": 0.043, "baseline_seconds": 0.1, "noise": 2e6 });
    package.commit(&[with(&invented_winners(&package, "")[0], noisy)]);
    assert!(package.succeeds("tune list").stdout.contains("200000000.0%  current, noisy"));
    package.exits(0, "tune --max-noise 1e9%", &["nothing was left to search"]);
    package.exits(0, "AUTOTUNE_TRIALS=0 tune", &["Updated"]);
    let record = records(&package).remove(0);
    assert!(record["noise"].as_f64().unwrap() < 2e6 && record["seconds"] != 0.043, "{record}");
}

#[cfg(target_os = "linux")]
#[test]
fn a_search_that_has_to_wait_for_the_lock_names_the_holder() {
    // Its body waits for as long as the file is there.
    let main = r#"#[autotune::autotune(knobs(A = [0, 1]), case(x = 1))]
        fn held(x: usize) -> usize {
            while std::fs::exists("hold").unwrap() { std::fs::write("holding", "").unwrap(); std::thread::sleep(std::time::Duration::from_millis(20)) }
            std::thread::sleep(std::time::Duration::from_millis(1));
            x + A - A
        }"#;
    let package = Package::new("cli-turns", &(program(&["sum"]) + main));
    let mut endless = package.command("tune held --repeat 300 --run-timeout 10m --strategy grid --json");
    let mut endless = endless.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut printed = BufReader::new(endless.stdout.take().unwrap()).lines();
    assert!(printed.any(|line| line.unwrap().contains("\"started\"")));
    package.write("hold", "");
    eventually("timed the kernel", &|| package.path("holding").exists());

    let mut waiting =
        package.command("tune sum --trials 0").stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut said = BufReader::new(waiting.stderr.take().unwrap()).lines().map(Result::unwrap);
    let message = said.find(|line| line.contains("Waiting for")).unwrap();
    assert!(message.contains(&format!("process {}, which is timing `held` in ", endless.id())), "{message}");
    std::fs::remove_file(package.path("hold")).unwrap();
    assert!(said.any(|line| line.contains("Updated")) && waiting.wait().unwrap().success());
    assert!(printed.any(|line| line.unwrap().contains("\"summary\"")) && endless.wait().unwrap().success());
}

#[cfg(unix)]
#[test]
fn an_interrupted_search_keeps_its_best_and_is_resumed() {
    let package = Package::new("cli-interrupted", TWO_KERNELS);
    let endless = "tune --trials 9999 --budget 10m --strategy random";
    for signal in ["KILL", "INT"] {
        let (before, mut command) = (tried(&package, "product").len(), package.command(endless));
        let mut run = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        eventually("made a trial", &|| tried(&package, "product").len() > before);
        send_signal(signal, &run.id().to_string());
        assert_eq!(run.wait().unwrap().code(), (signal == "INT").then_some(130));
        let row = objects(&package.succeeds("tune list product --json")).remove(0);
        assert_eq!(row["state"], if signal == "INT" { "current" } else { "missing" });
        assert_eq!(row["trials"], tried(&package, "product").len());
    }
    let earlier = tried(&package, "product");
    assert_eq!(BTreeSet::from_iter(&earlier).len(), earlier.len());
    assert_eq!(records(&package).len(), 1);

    let resumed = package.succeeds(&format!("tune product --strategy random --json --trials {}", earlier.len() + 1));
    assert_eq!(events(&resumed, "started")[0]["trials"], earlier.len());
    assert_eq!(events(&resumed, "summary")[0]["cases"][0]["new_trials"], 1);
}

#[test]
fn eight_runs_at_once_lose_no_record() {
    let names = ["a", "b", "c", "d", "e", "f", "g", "h"];
    let package = Package::new("cli-concurrent", &program(&names));
    assert_eq!(states(&package, ""), ["missing"; 8]);
    let runs = names.map(|name| package.command(&format!("tune {name} --trials 0 --quiet")).spawn().unwrap());
    assert!(runs.map(|mut run| run.wait().unwrap().success()).iter().all(|&has_succeeded| has_succeeded));
    assert_eq!(records(&package).iter().map(|record| record["kernel"].clone()).collect::<Vec<_>>(), names);
    let mut files: Vec<_> = std::fs::read_dir(package.path("")).unwrap().map(|it| it.unwrap().file_name()).collect();
    files.sort();
    assert_eq!(files, ["Cargo.lock", "Cargo.toml", "autotune.json", "build.rs", "log", "src"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_terminal_gets_a_live_display() {
    let package = Package::new("cli-terminal", &TWO_KERNELS.replace("\"small\"", "\"sm\\x1b[31mall\""));
    let shown = package.on_terminal("tune product --budget 1m");
    let phrases = ["s left: product (sm [31mall)", "0 failed, best ", "GFLOP/s", "\x1b[2K", "weighted total time"];
    assert!(phrases.iter().all(|phrase| shown.contains(phrase)) && !shown.contains("sm\x1b"), "{shown}");
}
