//! What the macro is told of a loop kernel, from which it generates the code.

use tune_core::{Config, Record};
use tune_knobs::is_copy;
use tune_loops::{Brief, Winner, Winners};

use crate::{MachineName, PlannedKernel, Records, Target};

fn winners(records: Vec<(MachineName, &Record)>) -> Vec<Winner> {
    let winner = |(machine, record): (MachineName, &Record)| Winner {
        isa: machine.isa,
        model: machine.model,
        sizes: record.sizes.clone(),
        config: if is_copy(&record.config) { Config::new() } else { record.config.clone() },
    };
    // The log may repeat a committed record, which must not change what a compiler cache sees.
    let is_first = |at: usize| records[..at].iter().all(|earlier| earlier.0 != records[at].0);
    (0..records.len()).filter(|&at| is_first(at)).map(|at| winner(records[at])).collect()
}

pub fn brief(planned: &PlannedKernel, records: &Records, target: &Target, copies: Vec<String>) -> Brief {
    let of_case = |case| {
        let current = records.current(planned, case);
        let older = if current.is_empty() { records.older(planned, case) } else { Vec::new() };
        Winners { current: winners(current), older: winners(older) }
    };
    Brief {
        name: planned.name.clone(),
        levels: target.levels.clone(),
        is_distrusted: records.wrong_answer(planned).is_some(),
        cases: planned.cases().iter().map(of_case).collect(),
        copies,
    }
}
