//! What is written for people and other programs: `show`, `export`, the report and completions.

use std::process::{Command, Stdio};

use autotune_tests::{Package, eventually, send_signal};
use serde_json::{Value, json};

use crate::{invented_winners, json_lines, objects, program, unrolled, with};

const MARKUP: &str = "</pre><img src=x onerror=\"document.title='run'\"><script>document.title='run'</script>";
const FORMULA: &str = "=cmd|' /C calc'!A0,\"quoted\"\nsecond line";

/// A package whose case has markup for a name, with records from two machines, and the file of its trials.
fn searched(name: &str) -> (Package, String, Vec<Value>) {
    let package = Package::new(name, &program(&["sum"]).replace("2000)", &format!("2000).name({MARKUP:?})")));
    let winner = with(&invented_winners(&package, "")[0], json!({ "config": unrolled(4) }));
    package.commit(&[winner.clone(), with(&winner, json!({ "target": "other", "machine": MARKUP, "seconds": 2e-6 }))]);
    let mut key = winner.clone();
    key.as_object_mut()
        .unwrap()
        .retain(|name, _| !["sizes", "seconds", "baseline_seconds", "trials"].contains(&&**name));
    let trial =
        |config: Value, outcome: Value| with(&with(&key, outcome), json!({ "config": config, "tuning_seconds": 0.5 }));
    let timed = |config, seconds: f64| trial(config, json!({ "seconds": seconds, "samples": 6, "spread": 0.01 }));
    let mut trials = vec![timed(json!({}), 8e-6)];
    for (times, shift) in [1, 2, 4].into_iter().flat_map(|times| [-1, 1].map(|shift| (times, shift))) {
        trials.push(timed(with(&unrolled(times), json!({ "case": shift })), 4e-6 / f64::from(times)));
    }
    trials.push(trial(unrolled(8), json!({ "failure": "build-error", "message": MARKUP })));
    trials.push(trial(unrolled(16), json!({ "failure": "crash", "message": FORMULA })));
    let file = format!("log/trials-{}.jsonl", winner["fingerprint"].as_str().unwrap());
    package.write(&file, &json_lines(&trials));
    (package, file, trials)
}

/// The page as a browser holds it once it has loaded.
fn in_browser(package: &Package, file: &str) -> String {
    let mut browser = Command::new(std::env::var_os("CHROMIUM").unwrap_or("chromium".into()));
    browser.args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync", "--dump-dom"]);
    browser.args(["--disable-background-networking", "--disable-component-update"]);
    browser.arg(format!("--user-data-dir={}", package.path("browser").display()));
    // Chromium has no sandbox for root, and refuses to start unless told so.
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::uid(&package.path("Cargo.toml").metadata().unwrap()) == 0 {
        browser.arg("--no-sandbox");
    }
    let output = browser.arg(package.path(file)).output().expect("chromium is installed, or CHROMIUM names it");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn the_report_opens_in_a_browser_with_all_its_parts_and_markup_stays_text() {
    let (package, ..) = searched("cli-report");
    package.succeeds("tune report");
    // The page's own policy would stop a script that escaping let through.
    let page = package.read("log/report.html");
    assert!(!page.contains("://") && !page.contains("<link") && !page.contains("<script"));
    package.write("unguarded.html", &page.replace("Content-Security-Policy", "nothing"));
    let page = in_browser(&package, "unguarded.html");

    assert!(page.contains("<title>cli-report: tuning report</title>") && !page.contains("<img"), "{page}");
    let as_text = MARKUP.replace('<', "&lt;").replace('>', "&gt;");
    for part in [
        format!("<span class=\"label\">{as_text}</span>"),
        format!("<pre>{as_text}</pre>"),
        format!("<td class=\"name\">{as_text}<br>"),
        "<dt>speed-up</dt><dd class=\"accent\">8.00×</dd>".into(),
        "8 trials, best 1.00 µs, median 2.00 µs".into(),
        "<code>unroll</code></td><td class=\"number\">100%".into(),
        "<code>case</code></td><td class=\"number\">0%".into(),
        "1 crash".into(),
        "<pre class=\"listing\">for i".into(),
        "<pre class=\"code\">mod __autotune".into(),
    ] {
        assert!(page.contains(&part), "{part} is not in\n{page}");
    }
    let count = |text: &str| page.matches(text).count();
    assert_eq!(["<svg", "class=\"best\" d=\"M", "class=\"bars\" d=\"M", "NaN"].map(count), [3, 2, 1, 0]);
}

#[cfg(unix)]
#[test]
fn a_watched_report_follows_the_log_and_stops_reloading_at_the_end() {
    let (package, file, trials) = searched("cli-watch");
    let mut watcher = package.command("tune report --watch -o live.html").stderr(Stdio::null()).spawn().unwrap();
    let says = |text: &str| std::fs::read_to_string(package.path("live.html")).is_ok_and(|page| page.contains(text));
    eventually("wrote the page", &|| says("8 trials, best 1.00 µs") && says("location.reload()"));
    package.append(&file, &json_lines(&[with(&trials[1], json!({ "config": unrolled(3), "seconds": 5e-7 }))]));
    eventually("followed the log", &|| says("9 trials, best 500 ns"));
    send_signal("INT", &watcher.id().to_string());
    assert!(watcher.wait().unwrap().success() && !says("location.reload()"));
}

#[test]
fn exported_trials_read_back_and_no_cell_is_a_formula() {
    let (package, _, trials) = searched("cli-export");
    let text = package.succeeds("tune export").stdout;
    let rows: Vec<std::collections::BTreeMap<String, String>> =
        csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect();
    let cells = |row: usize, columns: [&str; 4]| columns.map(|column| rows[row][column].as_str());
    assert_eq!(rows.len(), 9);
    assert_eq!(cells(0, ["kernel", "case", "unroll", "time_ms"]), ["sum", "n=2000", "", "0.008"]);
    assert_eq!(cells(1, ["knob:case", "unroll", "time_ms", "failure"]), ["-1", "1", "0.004", ""]);
    assert_eq!(cells(8, ["unroll", "time_ms", "failure", "message"]), ["16", "", "crash", &format!("'{FORMULA}")]);
    assert_eq!(objects(&package.succeeds("tune export --json")), trials);

    package.edit("src/main.rs", "2.0 *", "3.0 *");
    package.exits(0, "tune export", &["no trial"]);
    package.exits(0, "tune export --stale -o all.jsonl", &["9 trials to all.jsonl"]);
    assert!(package.read("all.jsonl").starts_with('{'));
}

#[test]
fn show_gives_the_winner_as_loops_and_as_code_that_parses() {
    let (package, ..) = searched("cli-show");
    let words = package.succeeds("tune show sum").stdout;
    let phrases = ["1.00 µs, 4.00 GFLOP/s, 8.00× the plain body", "portable: ", "for i"];
    assert!(phrases.iter().all(|phrase| words.contains(phrase)), "{words}");
    let code = package.succeeds("tune show sum --code").stdout;
    assert!(
        code.contains("mod __autotune") && syn::parse_str::<syn::Block>(&format!("{{ {code} }}")).is_ok(),
        "{code}"
    );
    assert!(package.succeeds("tune list --color always").stdout.contains('\x1b'));
}

#[test]
fn show_names_the_dependence_that_leaves_a_kernel_as_written() {
    let main = "#[autotune::autotune(case(n = 2000))]
        pub fn follow(n: usize, x: &mut [f32]) { for t in 1..n { x[t] += 0.5 * x[t / 2]; } } fn main() {}";
    let package = Package::new("cli-dependence", main);
    package.commit(&[with(&invented_winners(&package, "")[0], json!({ "config": {} }))]);
    let words = package.succeeds("tune show follow").stdout;
    assert!(words.contains("as written: at src/main.rs:2, each `t` depends on earlier ones through `x`"), "{words}");
}

#[test]
fn explain_gives_every_reason_at_its_line() {
    let package = Package::new("cli-explain", include_str!("../../../tests/programs/unscheduled.rs"));
    assert_eq!(package.succeeds("tune explain").stdout, include_str!("../../../tests/programs/unscheduled.txt"));
    let rows = objects(&package.succeeds("tune explain --json unbounded unknown_method"));
    let verdicts = Vec::from_iter(rows.iter().map(|row| (row["kernel"].as_str().unwrap(), row["scheduled"] == true)));
    assert_eq!(verdicts, [("unbounded", false), ("unknown_method", true)]);
    assert!(rows[0]["reasons"][0].as_str().unwrap().starts_with("src/main.rs:20: "), "{rows:?}");
    assert!(package.logged("").is_empty());
}

#[cfg(unix)]
#[test]
fn bash_completes_the_command_after_cargo() {
    let package = Package::new("cli-completions", "");
    let ask = "COMP_WORDS=(cargo tune list --bu); COMP_CWORD=3; _cargo_or_tune cargo --bu list; echo ${COMPREPLY[@]}";
    package.write("ask.sh", &(package.succeeds("tune completions bash").stdout + ask));
    let answer = Command::new("bash").arg(package.path("ask.sh")).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&answer.stdout), "--budget --build-timeout\n");
    assert!(package.succeeds("tune completions zsh").stdout.starts_with("#compdef cargo-tune"));
    assert!(package.succeeds("tune completions fish").stdout.contains("complete -c cargo "));
}
