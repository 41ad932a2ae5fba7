//! The database and the trial log. The fixtures are format 1, which every later release must open.

use std::fs;
use std::io::Write;
use std::path::Path;

use tune_core::{Database, FailureClass, Key, Log, LoggedTrial, Outcome, Record, Result, Value, WrongAnswer};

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
        (FORMAT_1.replace("\"tile-rows\": 6", "\"tile-rows\": [6]"), ":11: invalid type: sequence, expected a boolean"),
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

#[test]
fn what_this_release_wrote_is_written_again_byte_for_byte_from_any_layout() {
    let written = include_str!("fixtures/format-1-written.json");
    let reordered = serde_json::from_str::<serde_json::Value>(written).unwrap().to_string();
    for text in [written, &reordered] {
        let mut database = Database::parse(text, "").unwrap();
        database.records.reverse();
        assert_eq!((database.records.len(), database.text().as_str()), (3, written));
    }
}

#[test]
fn a_rewrite_keeps_unknown_fields_repeated_kernels_line_endings_and_links() {
    let (folder, record) = (tempfile::tempdir().unwrap(), open(FORMAT_1).unwrap().remove(0));
    let (start, end) = (FORMAT_1.find("\"ops").unwrap(), FORMAT_1.rfind(']').unwrap() + 1);
    let repeated = FORMAT_1[start..end].replace("k=48", "k=1").replace("\"trials", "\"later\": 7, \"trials");
    let text = format!("{},{repeated}}}, \"note\": true}}", &FORMAT_1[..end]).replace('\n', "\r\n");
    let (real, path) = (folder.path().join("real.json"), folder.path().join("autotune.json"));
    fs::write(&real, &text).unwrap();
    #[cfg(unix)]
    std::os::unix::fs::symlink(&real, &path).unwrap();
    let path = if cfg!(unix) { &path } else { &real };

    assert!(!put(path, "ops::matmul", record.clone()));
    assert_eq!(fs::read_to_string(&real).unwrap(), text);
    assert!(put(path, "ops::matmul", Record { trials: 91, ..record }));
    let text = fs::read_to_string(&real).unwrap();
    assert!(
        ["\"later\": 7\r\n", "\"note\": true", "k=1,", "\"trials\": 91"].iter().all(|it| text.contains(it)),
        "{text}"
    );
}

fn put(path: &Path, kernel: &str, record: Record) -> bool {
    let change = |database: &mut Database| {
        database.put(kernel, record);
        Ok(())
    };
    Database::update(path, change).unwrap()
}

#[test]
fn concurrent_writers_lose_no_record_and_a_reader_never_sees_half_a_file() {
    let (folder, record) = (tempfile::tempdir().unwrap(), open(FORMAT_1).unwrap().remove(0));
    let path = &folder.path().join("autotune.json");
    // What a writer that was killed leaves.
    fs::write(folder.path().join(".autotune.json.draft"), &FORMAT_1[..60]).unwrap();
    let numbered =
        |number: usize| Record { key: Key { case: number.to_string(), ..record.key.clone() }, ..record.clone() };
    std::thread::scope(|scope| {
        let write = |writer: usize| (0..10).for_each(|turn| assert!(put(path, "a", numbered(10 * writer + turn))));
        let writers: Vec<_> = (0..8).map(|writer| scope.spawn(move || write(writer))).collect();
        while !writers.iter().all(|writer| writer.is_finished()) {
            Database::open(path).unwrap();
        }
    });
    assert_eq!(Database::open(path).unwrap().records.len(), 80);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn deep_nesting_and_a_line_without_end_are_refused() {
    let deep =
        FORMAT_1.replace("\"trials", &format!("\"later\": {}{}, \"trials", "[".repeat(100_000), "]".repeat(100_000)));
    assert!(open(&deep).unwrap_err().to_string().contains(":14: recursion limit"));

    let (folder, key) = (tempfile::tempdir().unwrap(), fixture_log().winners().remove(0).record.key);
    let (log, sound) =
        (Log::at(folder.path()), fs::read_to_string(fixture_log().trials_file(&key.fingerprint)).unwrap());
    let long = sound.lines().last().unwrap().replace("too slow", &"x".repeat(2 << 20));
    fs::write(log.trials_file(&key.fingerprint), format!("{long}\n{sound}")).unwrap();
    assert_eq!(log.trials(&key), fixture_log().trials(&key));
}

#[test]
fn checked_sizes_and_a_wrong_answer_are_stored() {
    let mut record = open(FORMAT_1).unwrap().remove(0);
    record.checked_sizes = [("a".to_owned(), 1 << 20)].into();
    record.wrong_answer = Some(WrongAnswer { config: record.config.clone(), message: "`c[3]` is \"off\"\n".into() });
    let mut database = Database::default();
    database.put("ops::matmul", record.clone());
    assert_eq!(open(&database.text()).unwrap(), [record]);
    assert_eq!(Database::parse(&database.text(), "it").unwrap().text(), database.text());
}

#[test]
fn recordings_are_written_back_with_the_fields_of_later_releases() {
    let case = r#"{ "calls": 3, "from_memory": ["w"], "later": 1, "sizes": { "n": 8 } }"#;
    let kernel = format!(r#"{{"calls": 3, "share": 0.5, "digest": "d", "later": 2, "cases": [{case}]}}"#);
    let text = format!(
        r#"{{"format": 1, "kernels": {{}}, "recordings": {{"run": {{"later": 3, "kernels": {{"f": {kernel}}}}}}}}}"#
    );
    let database = Database::parse(&text, "file").unwrap();
    let written = database.text();
    assert!([case, "\"later\": 2", "\"later\": 3"].iter().all(|part| written.contains(part)), "{written}");
    assert_eq!(Database::parse(&written, "file").unwrap(), database);
    let damaged = Database::parse(&written.replace("\"n\": 8", "\"n\": []"), "file").unwrap_err().to_string();
    assert!(damaged.starts_with("file:9: "), "{damaged}");
}
