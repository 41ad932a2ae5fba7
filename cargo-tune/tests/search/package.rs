use std::process::Command;

use autotune_tests::Package;
use serde_json::{Value, json};

use crate::{PROGRAM, events};

/// Anything but A = 11 and B = 3 is a hundred times slower, which no noise hides.
const KERNELS: &str = "
use autotune::autotune;

fn spin(turns: usize) -> usize {
    (0..turns).fold(0, |sum, turn| std::hint::black_box(sum ^ turn)) & 0
}

#[autotune(knobs(A = 1..=16, B = 1..=6), case(n = 2000).weight(1000))]
fn hot(n: usize) -> usize { spin(n * (1 + 100 * (A.abs_diff(11) + B.abs_diff(3)))) }

#[autotune(knobs(A = 1..=64), case(n = 100))]
fn cold(n: usize) -> usize { spin(n + A) }

#[autotune(knobs(A = 1..=64), case(n = 100))]
fn twin(n: usize) -> usize { spin(n + A) }

fn main() { println!(\"{}\", hot(1) + cold(1) + twin(1)); }
";

fn tune(package: &Package, line: &str) -> Result<Vec<Value>, String> {
    let (cargo, mut command) = (package.command("AUTOTUNE_TRIALS= AUTOTUNE_BUDGET=10m"), Command::new(PROGRAM));
    for (name, value) in cargo.get_envs() {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    events(command.current_dir(package.path("")).arg("tune").args(line.split_whitespace()))
}

fn of<'a>(events: &'a [Value], event: &str, kernel: &str) -> Vec<&'a Value> {
    let is_baseline = |it: &Value| event == "trial" && it["config"] == json!({});
    events.iter().filter(|it| it["event"] == event && it["kernel"] == kernel && !is_baseline(it)).collect()
}

fn knobs(holder: &Value) -> [i64; 2] {
    ["A", "B"].map(|knob| holder["config"][knob].as_i64().unwrap())
}

#[test]
fn a_package_shares_its_trials_and_later_searches_build_on_them() {
    let package = Package::new("search", KERNELS);
    let database = || serde_json::from_str::<Value>(&package.read("autotune.json")).unwrap();
    assert_eq!(of(&tune(&package, "refine").unwrap(), "trial", "hot").len(), 0);

    let first = tune(&package, "--total-trials 72 -j1").unwrap();
    assert_eq!(["hot", "cold", "twin"].map(|kernel| of(&first, "trial", kernel).len()), [64, 8, 0]);

    for (file, only) in [("trials.csv", "hot"), ("trials.jsonl", "n=2000")] {
        tune(&package, &format!("export -o {file}")).unwrap();
        let replayed = tune(&package, &format!("replay {file} --only {only} --seeds 1")).unwrap();
        assert_eq!((&replayed[0]["configurations"], &replayed[1]["fraction_of_optimum"]), (&json!(64), &json!(1.0)));
    }

    let mut worsened = database();
    worsened["kernels"]["hot"][0]["config"]["A"] = json!(13);
    worsened["kernels"]["hot"][0]["config"]["B"] = json!(3);
    package.write("autotune.json", &worsened.to_string());
    let refined = tune(&package, "refine hot --trials 30").unwrap();
    assert_eq!(knobs(of(&refined, "trial", "hot")[0]), [13, 3]);
    assert_eq!(knobs(&database()["kernels"]["hot"][0]), [11, 3]);
    assert!(of(&tune(&package, "--total-trials 72").unwrap(), "started", "hot").is_empty());
    assert!(tune(&package, "refine --strategy grid").unwrap_err().contains("always runs `droplet`"));

    // An edit and a new case at once.
    package.edit("src/main.rs", "1..=16, B = 1..=6), case(n = 2000)", "2..=20, B = 1..=6), case(n = 3000)");
    assert_eq!(knobs(of(&tune(&package, "hot --trials 1").unwrap(), "trial", "hot")[0]), [11, 3]);
    let fresh = tune(&package, "hot --trials 2 --fresh").unwrap();
    assert_eq!(knobs(of(&fresh, "trial", "hot")[1]), [2, 1]);
}
