//! The geometry of charts. `chart.html` draws them.

use std::collections::BTreeSet;

use serde::Serialize;

use super::history::{History, TrialPoint};
use crate::units;

/// The plot's edges within the picture, as `chart.html` has them.
const LEFT: f64 = 58.0;
const RIGHT: f64 = 346.0;
const TOP: f64 = 14.0;
const BOTTOM: f64 = 172.0;
/// Dots are put on a grid this fine, which bounds their number.
const GRID: f64 = 2.0;
const MAX_DOTS: usize = 500;
const BINS: usize = 24;

#[derive(Serialize)]
pub struct Tick {
    at: i32,
    label: String,
}

/// The shapes are SVG paths.
#[derive(Default, Serialize)]
pub struct Chart {
    title: &'static str,
    x_label: &'static str,
    x_ticks: Vec<Tick>,
    y_ticks: Vec<Tick>,
    dots: String,
    best: String,
    failures: String,
    bars: String,
    /// The height of the plain body's time.
    baseline: Option<i32>,
}

/// Maps values to places between two edges.
struct Scale {
    range: [f64; 2],
    edges: [f64; 2],
    is_log: bool,
}

impl Scale {
    fn linear(max: f64, edges: [f64; 2]) -> Self {
        Self { range: [0.0, max.max(f64::MIN_POSITIVE)], edges, is_log: false }
    }

    fn log(values: impl Iterator<Item = f64>, edges: [f64; 2]) -> Self {
        let [min, max] = values.fold([f64::MAX, f64::MIN_POSITIVE], |[min, max], it| [min.min(it), max.max(it)]);
        let margin = (max / min).powf(0.05).max(1.02);
        Self { range: [min / margin, max * margin], edges, is_log: true }
    }

    /// Where `value` lies in the range, from 0 to 1.
    fn share(&self, value: f64) -> f64 {
        let [min, max, value] = [self.range[0], self.range[1], value].map(|it| if self.is_log { it.ln() } else { it });
        (value - min) / (max - min)
    }

    fn place(&self, value: f64) -> f64 {
        self.edges[0] + self.share(value) * (self.edges[1] - self.edges[0])
    }

    /// At most five round values, `min_step` or more apart.
    fn ticks(&self, min_step: f64, label: impl Fn(f64) -> String) -> Vec<Tick> {
        let [min, max] = self.range;
        let round =
            |leads: &'static [f64]| (-12..12).flat_map(move |power| leads.iter().map(move |it| it * 10f64.powi(power)));
        let values: Vec<_> = if self.is_log && max / min > 8.0 {
            let leads: &[f64] = if max / min > 300.0 { &[1.0] } else { &[1.0, 2.0, 5.0] };
            round(leads).filter(|value| (min..=max).contains(value)).collect()
        } else {
            let step = round(&[1.0, 2.0, 5.0]).find(|step| *step >= min_step.max((max - min) / 4.5)).unwrap_or(max);
            let multiples = (0..6).map(|number| ((min / step).ceil() + f64::from(number)) * step);
            multiples.take_while(|value| *value <= max).collect()
        };
        let tick = |&value: &f64| Tick { at: self.place(value).round() as i32, label: label(value) };
        values.iter().step_by(values.len().div_ceil(5).max(1)).map(tick).collect()
    }
}

/// A cost without the zeros that keep a table's columns even.
fn short_cost(value: f64, unit: Option<&str>) -> String {
    let text = units::cost(value, unit);
    let (number, unit) = text.split_once(' ').unwrap_or((&text, ""));
    if value == 0.0 { "0".into() } else { format!("{} {unit}", number.parse::<f64>().unwrap_or(0.0)) }
}

/// The charts for which the history has enough trials.
pub fn charts(history: &History, unit: Option<&str>) -> Vec<Chart> {
    let Some(last) = history.points.last().filter(|_| history.times().next().is_some()) else { return Vec::new() };
    let trials = Scale::linear(history.points.len() as f64, [LEFT, RIGHT]);
    let by_trial = Chart {
        title: "Progress by trial",
        x_label: "trials",
        x_ticks: trials.ticks(1.0, units::count),
        ..progress(history, unit, |number, _| trials.place(number as f64 + 1.0))
    };
    let clock = Scale::linear(last.elapsed, [LEFT, RIGHT]);
    let by_time = (last.elapsed > 0.0).then(|| Chart {
        title: "Progress by time",
        x_label: "time spent tuning",
        x_ticks: clock
            .ticks(0.0, |seconds| if seconds < 1.0 { short_cost(seconds, None) } else { format!("{seconds} s") }),
        ..progress(history, unit, |_, point| clock.place(point.elapsed))
    });
    [by_trial].into_iter().chain(by_time).chain([spread(history, unit)]).collect()
}

fn progress(history: &History, unit: Option<&str>, x_of: impl Fn(usize, &TrialPoint) -> f64) -> Chart {
    let times = Scale::log(history.times().chain(history.baseline), [BOTTOM, TOP]);
    let on_grid = |place: f64| ((place / GRID).round() * GRID) as i32;
    let (mut dots, mut failures, mut line, mut best) = (BTreeSet::new(), BTreeSet::new(), String::new(), f64::INFINITY);
    let mut line_height = None;
    let every = history.points.len().div_ceil(MAX_DOTS);
    for (number, point) in history.points.iter().enumerate() {
        let x = on_grid(x_of(number, point));
        let Some(seconds) = point.seconds else {
            failures.insert(x);
            continue;
        };
        let y = times.place(seconds).round() as i32;
        if number % every == 0 {
            dots.insert((x, y));
        }
        if seconds < best && line_height != Some(y) {
            line += &if line_height.is_none() { format!("M{x} {y}V{y}") } else { format!("H{x}V{y}") };
            line_height = Some(y);
        }
        best = best.min(seconds);
    }
    Chart {
        y_ticks: times.ticks(0.0, |value| short_cost(value, unit)),
        dots: dots.into_iter().map(|(x, y)| format!("M{x} {y}h0")).collect(),
        best: format!("{line}H{RIGHT}"),
        failures: failures.into_iter().map(|x| format!("M{x} {BOTTOM}v-7")).collect(),
        baseline: history.baseline.map(|seconds| times.place(seconds).round() as i32),
        ..Chart::default()
    }
}

fn spread(history: &History, unit: Option<&str>) -> Chart {
    let (times, mut counts) = (Scale::log(history.times(), [LEFT, RIGHT]), [0usize; BINS]);
    history.times().for_each(|seconds| counts[((times.share(seconds) * BINS as f64) as usize).min(BINS - 1)] += 1);
    let (heights, width) =
        (Scale::linear(counts.into_iter().max().unwrap_or(1) as f64, [BOTTOM, TOP]), (RIGHT - LEFT) / BINS as f64);
    let bar = |(bin, count): (usize, usize)| {
        format!(
            "M{:.0} {BOTTOM}V{:.0}h{}V{BOTTOM}z",
            LEFT + bin as f64 * width + 1.0,
            heights.place(count as f64),
            width - 2.0
        )
    };
    Chart {
        title: "Spread of the trials",
        x_label: if unit.is_some() { "cost" } else { "time of one call" },
        x_ticks: times.ticks(0.0, |value| short_cost(value, unit)),
        y_ticks: heights.ticks(1.0, units::count),
        bars: counts.into_iter().enumerate().filter(|(_, count)| *count > 0).map(bar).collect(),
        ..Chart::default()
    }
}
