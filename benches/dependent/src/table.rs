//! Prints one group's measurements as a Markdown table, row by row.

use crate::benchmark::Measurement;

const HEADER: &str = "\
| Kernel | Tuned | Over plain | Over best peer | Over each peer | 1/100: tuned | Over plain | Over best peer | Schedule |
| --- | --: | --: | --: | --- | --: | --: | --: | --- |";

pub struct Table {
    group: &'static str,
    /// Speed-ups over the plain build and over the best peer: at the cases, and at a hundredth of them.
    columns: [Vec<f64>; 4],
}

impl Table {
    pub fn new(group: &'static str) -> Self {
        Self { group, columns: Default::default() }
    }

    pub fn print_row(&mut self, name: &str, case: &Measurement, hundredth: Option<&Measurement>) {
        if self.columns[0].is_empty() {
            println!("## {}\n\n{HEADER}", self.group);
        }
        let peers = case.peers.iter().map(|(peer, seconds)| format!("{peer} {:.2}×", seconds / case.tuned));
        let (large, small) = (self.cells(0, case), hundredth.map_or("– | – | –".into(), |small| self.cells(2, small)));
        let schedule = match hundredth {
            Some(small) if small.schedule != case.schedule => {
                format!("{}; at 1/100: {}", case.schedule, small.schedule)
            }
            _ => case.schedule.into(),
        };
        println!("| {name} | {large} | {} | {small} | {schedule} |", Vec::from_iter(peers).join(", "));
    }

    fn cells(&mut self, first_column: usize, measured: &Measurement) -> String {
        let best_peer = measured.peers.iter().map(|(_, seconds)| *seconds).fold(f64::INFINITY, f64::min);
        let [over_plain, over_peer] = [measured.plain, best_peer].map(|seconds| seconds / measured.tuned);
        self.columns[first_column].push(over_plain);
        self.columns[first_column + 1].push(over_peer);
        format!("{} | {over_plain:.2}× | {over_peer:.2}×", duration(measured.tuned))
    }

    pub fn print_summary(&self) {
        if self.columns[0].len() > 1 {
            self.print_statistic("Geometric mean", |ratios| {
                (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp()
            });
            self.print_statistic("Lowest", |ratios| ratios.iter().copied().fold(f64::INFINITY, f64::min));
        }
        if !self.columns[0].is_empty() {
            println!();
        }
    }

    fn print_statistic(&self, name: &str, statistic: fn(&[f64]) -> f64) {
        let [plain, peer, small_plain, small_peer] = self.columns.each_ref().map(|ratios| statistic(ratios));
        println!("| {name} | | **{plain:.2}×** | **{peer:.2}×** | | | {small_plain:.2}× | {small_peer:.2}× | |");
    }
}

fn duration(seconds: f64) -> String {
    match seconds {
        ..1e-6 => format!("{:.1} ns", seconds * 1e9),
        ..1e-3 => format!("{:.2} µs", seconds * 1e6),
        _ => format!("{:.2} ms", seconds * 1e3),
    }
}
