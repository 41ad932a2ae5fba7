use std::io::Write;
use std::process::Command;

use serde_json::{Value, json};

use crate::{PROGRAM, events};

fn replay(files: &[(&str, &[u8])], line: &str) -> Result<Vec<Value>, String> {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, bytes)| std::fs::write(folder.path().join(name), bytes).unwrap());
    events(Command::new(PROGRAM).current_dir(&folder).args(["tune", "replay"]).args(line.split(' ')))
}

fn fraction(events: &[Value]) -> f64 {
    events.last().unwrap()["fraction_of_optimum"].as_f64().unwrap()
}

/// Tile, scale, way, and the time unless it fails.
fn rows(best_tile: i64) -> Vec<(i64, f64, &'static str, Option<f64>)> {
    let mut rows = Vec::new();
    for (tile, scale) in (1..=24).flat_map(|tile| [0.5, 1.0, 2.5, 10.0].map(|scale| (tile, scale))) {
        for way in ["down", "across, twice"] {
            let time = 1.0 + 0.25 * (tile - best_tile).abs() as f64 + scale + way.len() as f64 / 8.0;
            rows.push((tile, scale, way, (tile < 22).then_some(time)));
        }
    }
    rows
}

fn table(best_tile: i64) -> String {
    let line = |(tile, scale, way, time): (_, _, _, Option<f64>)| {
        format!("{tile},{scale},\"{way}\",{}\n", time.map(|it| it.to_string()).unwrap_or_default())
    };
    rows(best_tile).into_iter().map(line).fold("tile,scale,way,time_ms\n".to_owned(), |text, line| text + &line)
}

#[test]
fn a_strategy_knows_only_the_times_that_it_paid_for() {
    let file = [("a.csv", &b"x,time_ms\n1,\n2,8\n3,4\n4,2\n"[..])];
    let grid = |trials| fraction(&replay(&file, &format!("a.csv --strategy grid --trials {trials}")).unwrap());
    assert_eq!([1, 2, 3, 4, 99].map(grid), [0.0, 0.25, 0.5, 1.0, 1.0]);
    let first_guess = fraction(&replay(&file, "a.csv --trials 1 --seeds 400").unwrap());
    assert!((first_guess - 1.75 / 4.0).abs() < 0.06, "{first_guess}");
}

#[test]
fn options_change_the_replay_and_threads_do_not() {
    let (table, related) = (table(9), table(10));
    let files = [("a.csv", table.as_bytes()), ("b.csv", related.as_bytes())];
    let score = |line: &str| fraction(&replay(&files, &format!("a.csv --seeds 4 {line}")).unwrap());
    let plain = score("--trials 20 -j1");
    assert_eq!((plain, score("--trials 20 -j3")), (1.0, 1.0));
    assert!(
        ["--strategy random", "--batch 20", "--noise 100"].iter().all(|it| score(&format!("--trials 20 {it}")) < plain)
    );
    assert!(score("--trials 2 --from b.csv") > 0.85 && score("--trials 2") < 0.7);
    assert_ne!(score("--trials 5"), score("--trials 5 --seed 9"));

    let both = replay(&files, "a.csv b.csv --trials 5").unwrap();
    assert_eq!(fraction(&both), fraction(&both[..1]).midpoint(fraction(&both[..2])));
}

#[test]
fn every_spelling_of_a_landscape_gives_the_same_curve() {
    let plain = table(9);
    let semicolons = plain.replace(',', ";").replace("; ", ", ").replace('.', ",");
    let entry = |(tile, scale, way, time): (_, _, _, Option<f64>)| {
        let time = time.map_or(json!("RuntimeFailedConfig"), |time| json!(time));
        format!(
            "\"{tile},{scale},{way}\": {},\n",
            json!({ "tile": tile, "scale": scale, "way": way, "time": time, "times": [1] })
        )
    };
    let entries: String = rows(9).into_iter().map(entry).collect();
    let cut_off = format!("{{\"tune_params_keys\": [\"tile\", \"scale\", \"way\"],\n\"cache\": {{\n{entries}");
    let cache = format!("{}}}\n}}", cut_off.trim_end().trim_end_matches(','));
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(cache.as_bytes()).unwrap();
    let (header, body) = plain.split_once('\n').unwrap();
    let reversed = body.lines().rev().fold(header.to_owned(), |text, line| text + "\n" + line);

    let t4 = |(tile, scale, way, time): (i64, f64, &str, Option<f64>)| {
        let (configuration, value) =
            (json!({ "tile": tile.to_string(), "scale": scale, "way": way }), time.unwrap_or(0.01));
        let (invalidity, correctness) =
            if time.is_some() { ("correct", 1) } else { [("compile", 1), ("correct", 0)][tile as usize % 2] };
        let mut result =
            json!({ "configuration": configuration, "invalidity": invalidity, "correctness": correctness });
        match tile % 2 {
            0 => result["times"] = json!({ "runtimes": [value + 0.5, value - 0.5] }),
            _ => result["measurements"] = json!([{ "name": "power", "value": 7 }, { "name": "time", "value": value }]),
        }
        result
    };
    let ktt = |(tile, scale, way, time): (i64, f64, &str, Option<f64>)| {
        let pairs = [("tile", json!(tile)), ("scale", json!(scale)), ("way", json!(way))];
        json!({
            "KernelName": "NaN \"one\"",
            "Configuration": pairs.map(|(name, value)| json!({ "Name": name, "Value": value })),
            "Status": if time.is_some() { "Ok" } else { "ValidationFailed" },
            "TotalDuration": 1024.0 * time.unwrap_or(0.01),
        })
    };
    let t4 =
        json!({ "metadata": { "timeunit": "milliseconds" }, "results": Vec::from_iter(rows(9).into_iter().map(t4)) });
    let ktt = json!({ "Results": Vec::from_iter(rows(9).into_iter().map(ktt)) });

    let curve = |name: &str, bytes: &[u8]| {
        replay(&[(name, bytes)], &format!("{name} --trials 12 --seeds 3")).unwrap().pop().unwrap()["curve"].clone()
    };
    let expected = curve("a.csv", plain.as_bytes());
    let spellings = [
        format!("\u{feff}{}", plain.replace('\n', "\r\n")),
        format!("sep=;\n{semicolons}"),
        format!("Measured on Monday,,,\n\n{}\n,,,\n", plain.replace("time_ms", " Time_ms ").replace('\n', ",\n")),
        plain.replace(',', "\t").replace("\t ", ", "),
        plain.replace("\n3,", "\n3.0,"),
        reversed,
        cache.replace("\"RuntimeFailedConfig\"", "1e20"),
        cache.replace("\"RuntimeFailedConfig\"", "NaN").replace("[1]", "[NaN, -Infinity]"),
        cache,
        cut_off,
        plain.replace(",\n", ",NaN\n"),
        plain.replace(",\n", ",n/a\n"),
        format!("{t4:#}"),
        t4.to_string(),
        format!("{ktt:#}"),
    ];
    spellings.iter().for_each(|text| assert_eq!(curve("a.txt", text.as_bytes()), expected, "{text}"));
    assert_eq!(curve("a.json.gz", &packer.finish().unwrap()), expected);
}

#[test]
fn bad_files_and_flags_name_the_place_and_the_remedy() {
    let refusals: [(&[u8], &str, &str); 16] = [
        (b"", "", "a.csv: it has no column `time_ms`"),
        (b"x,seconds\n1,2\n", "", "names each knob and `time_ms`"),
        (b"x,time_ms\n1,\n", "", "a.csv: no row has both"),
        (b"x,x,time_ms\n1,1,2\n", "", "a.csv:1: two columns are called `x`"),
        (b"x,time_ms\n1,2\n2,1.5 ms\n", "", "a.csv:3: `time_ms` cannot be `1.5 ms`"),
        (b"x,time_ms\n1,0\n", "", "write a positive number"),
        (b"x,time_ms\n1,2,5\n", "", "a.csv:2: this row has 3 cells and the header 2"),
        (b"x,time_ms\n\"1,024\",2\n", "", "`1,024` may be a fraction or a grouped number"),
        (b"\xff\xfex\0", "", "not UTF-8"),
        (b"{\"tune_params_keys\": [\"x\"], \"cache\": {\"1\": {\"x\": 1}}}", "", "the entry `1` has no `time`"),
        (b"{\n\"results\": [", "", "a.csv: its JSON is damaged"),
        (
            br#"{"results": [{"configuration": {}, "invalidity": "correct"}]}"#,
            "",
            "result 1: it has no measurement `time`",
        ),
        (br#"{"Results": [{"Status": "Ok"}]}"#, "", "result 1: it is damaged (missing field `KernelName`"),
        (b"{\"format\": 1}", "", "a.csv:1: this is no trial"),
        (b"x,time_ms\n1,2\n", " --budget 1s", "`--budget` has no effect"),
        (b"x,time_ms\n1,2\n", " --only sum", "`--only` matches no search"),
    ];
    for (bytes, flags, phrase) in refusals {
        let error = replay(&[("a.csv", bytes)], &format!("a.csv{flags}")).unwrap_err();
        assert!(error.contains(phrase), "{error}");
    }
}
