//! The database and the trial log. The fixtures are format 1, which every later release must open.

use std::fs;
use std::io::Write;
use std::path::Path;

use tune_core::{Database, FailureClass, Log, LoggedTrial, Outcome, Record, Result, Value};

const FORMAT_1: &str = include_str!("fixtures/format-1.json");

fn open(text: &str) -> Result<Vec<Record>> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("autotune.json");
    fs::write(&path, text).unwrap();
    Ok(Database::open(&path)?.records.into_iter().map(|stored| stored.record).collect())
}

fn fixture_log() -> Log {
    Log::at(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/log-1"))
}

#[test]
fn format_1_opens_whole() {
    let record = &open(FORMAT_1).unwrap()[0];
    assert_eq!((record.key.machine.as_str(), record.sizes["k"], record.seconds), ("avx2-amd-23-49", 48, 2.5e-6));
    assert_eq!(
        [&record.config["tile-rows"], &record.config["prefetch-output"]],
        [&Value::Number(6), &Value::Flag(true)]
    );
    assert_eq!(&fixture_log().winners()[0].record, record);
    let trials = fixture_log().trials(&record.key);
    assert_eq!(trials[0].outcome.seconds(), Some(8.7e-5));
    assert!(matches!(&trials[1].outcome, Outcome::Failed(failure) if failure.class == FailureClass::RunTimeout));
}

#[test]
fn layout_and_order_change_nothing() {
    let reordered = serde_json::from_str::<serde_json::Value>(FORMAT_1).unwrap().to_string();
    for text in [format!("\u{feff}{}", FORMAT_1.replace('\n', "\r\n")), FORMAT_1.replace("  ", "\t"), reordered] {
        assert_eq!(open(&text), open(FORMAT_1));
    }
}

#[test]
fn damage_is_reported_with_its_line_and_a_remedy() {
    for (text, phrase) in [
        (FORMAT_1.replace("        \"trials", "<<<<<<< ours\n\"trials"), ":14: this is a merge conflict"),
        (FORMAT_1[..60].to_owned(), ":5: EOF while parsing"),
        (String::new(), "restore it from version control"),
        (
            FORMAT_1.replace("\"format\": 1", "\"format\": 2"),
            ":2: the file has format 2 and this release reads 1; upgrade",
        ),
        (FORMAT_1.replace("\"tile-rows\": 6", "\"tile-rows\": [6]"), ":11: a boolean, an integer or a string"),
        (FORMAT_1.replace("\"case\"", "\"kase\""), "missing field `case`"),
    ] {
        let message = open(&text).unwrap_err().to_string();
        assert!(message.contains("autotune.json:") && message.contains(phrase), "{message}");
    }
}

#[test]
fn concurrent_writers_and_torn_lines_lose_no_trial() {
    let key = fixture_log().winners().remove(0).record.key;
    let (trial, folder) = (fixture_log().trials(&key).remove(1), tempfile::tempdir().unwrap());
    let (log, logged) = (Log::at(folder.path()), LoggedTrial { key: key.clone(), trial, tuning_seconds: Some(0.5) });
    log.add_trial("a", &logged).unwrap();
    let file = fs::read_dir(folder.path()).unwrap().next().unwrap().unwrap().path();
    fs::File::options().append(true).open(file).unwrap().write_all(b"{\"format\":1,\"kernel\":\"\xc3").unwrap();
    assert_eq!(log.trials(&key).len(), 1);

    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| (0..50).for_each(|_| log.add_trial("line\nbreak", &logged).unwrap()));
        }
    });
    assert_eq!(log.trials(&key), vec![logged.trial; 401]);
    assert_eq!(log.counts(&[key]), [401]);
}
