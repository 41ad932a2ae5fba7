//! Numbers and names as people read them.

use tune_core::{FailureClass, printable};

/// What stands for a number that is not known.
pub const UNKNOWN: &str = "-";

/// `value` with three digits or more.
pub fn number(value: f64) -> String {
    let decimals = [99.95, 9.995].iter().position(|&min| value >= min).unwrap_or(2);
    format!("{value:.decimals$}")
}

pub fn time(seconds: f64) -> String {
    if seconds >= 120.0 {
        return format!("{} min", number(seconds / 60.0));
    }
    let units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs")].into_iter();
    let (size, unit) = units.into_iter().find(|(size, _)| seconds >= 0.9995 * size).unwrap_or((1e-9, "ns"));
    format!("{} {unit}", number(seconds / size))
}

/// A time, or else what a `measure-command` counts in `unit`.
pub fn cost(value: f64, unit: Option<&str>) -> String {
    let digits = || if (0.1..1e9).contains(&value) { number(value) } else { format!("{value:.2e}") };
    unit.map_or_else(|| time(value), |unit| format!("{} {}", digits(), printable(unit)).trim_end().to_owned())
}

pub fn count(value: f64) -> String {
    if value < 1e6 { format!("{value:.0}") } else { format!("{value:.1e}") }
}

/// `3 trials`, `1 trial`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn speed_up(ratio: f64) -> String {
    format!("{}×", number(ratio))
}

pub fn percent(fraction: f64) -> String {
    format!("{:.1}%", 100.0 * fraction)
}

/// `None` if the operations are not known.
pub fn gflops(operations: f64, seconds: f64) -> Option<f64> {
    (operations > 0.0).then(|| operations / seconds / 1e9)
}

/// Calls in a second, where the operations are not known.
pub fn rate(operations: f64, seconds: f64) -> String {
    let calls = 1.0 / seconds;
    let (size, prefix) = [(1e9, "G"), (1e6, "M"), (1e3, "k")].into_iter().find(|it| calls >= it.0).unwrap_or((1.0, ""));
    let of_calls = || format!("{}{prefix} calls/s", number(calls / size));
    gflops(operations, seconds).map_or_else(of_calls, |rate| format!("{} GFLOP/s", number(rate)))
}

/// A class of failure as the trial log spells it.
pub fn class_name(class: FailureClass) -> String {
    serde_json::json!(class).as_str().unwrap_or_default().to_owned()
}

pub fn or_unknown<T>(value: Option<T>, show: impl FnOnce(T) -> String) -> String {
    value.map_or_else(|| UNKNOWN.to_owned(), show)
}

#[test]
fn numbers_keep_three_digits_across_units() {
    assert_eq!([2.5e-6, 0.99999e-3, 0.0123, 150.0].map(time), ["2.50 µs", "1.00 ms", "12.3 ms", "2.50 min"]);
    assert_eq!([rate(2e9, 0.025), rate(0.0, 0.0005)], ["80.0 GFLOP/s", "2.00k calls/s"]);
    assert_eq!(
        [(1500.0, "cycles"), (0.002, "J"), (7.0, "")].map(|it| cost(it.0, Some(it.1))),
        ["1500 cycles", "2.00e-3 J", "7.00"]
    );
    assert_eq!([4608.0, 3.4e9].map(count), ["4608", "3.4e9"]);
}
