//! The template for anything: each iteration of a grid runs its steps on a team of threads.
//!
//! All of a team run the loops and hold the variables. They divide the points of a stage, or the steps of its folds.
//!
//! Each pass over a row reads it again, rather than keeping it in registers.

use std::collections::BTreeSet;

use super::folds::Share;
use super::geometry::Geometry;
use super::writer::{Point, Writer, pieces, points_of, spread};
use crate::cuda::form::Teams;
use crate::cuda::pattern::{may_share, runs_along};
use crate::cuda::schedule::Schedule;
use crate::ir::{ArrayId, Axis, AxisId, Storage};
use crate::normalise::{Stage, Step};
use crate::poly::Poly;

/// Beyond this, teams take several iterations each.
const MAX_BLOCKS: i64 = 1 << 30;
/// The most threads where each team needs memory: enough to fill any GPU, unless they would need too much.
const MAX_THREADS_WITH_MEMORY: i64 = 1 << 18;
const MAX_PRIVATE_BYTES: i64 = 1 << 28;
/// The longest array that a thread on its own keeps in registers or on its stack.
const MAX_ON_STACK: i64 = 64;

struct Team<'a, 'b> {
    writer: &'a mut Writer<'b>,
    share: Share,
    /// Each thread has its own copy of these, and all copies are equal.
    in_registers: BTreeSet<ArrayId>,
    /// What the launch writes to memory.
    written: BTreeSet<ArrayId>,
    /// The labels after the open loops, by axis.
    exits: Vec<(AxisId, String)>,
}

pub fn counters(axes: &[Axis]) -> Vec<(Poly, Poly)> {
    axes.iter().map(|axis| (Poly::axis(axis.id), axis.extent.clone())).collect()
}

pub fn emit(writer: &mut Writer<'_>, teams: &Teams, schedule: &Schedule) -> Geometry {
    let (function, stages, size) = (writer.function, teams.stages(), schedule.team);
    let fits_registers = |&array: &ArrayId| {
        let is_divided = stages.iter().any(|stage| stage.writes(array) && !stage.spatial.is_empty());
        let most = if size == 1 { MAX_ON_STACK } else { i64::from(!is_divided) };
        let declared = &function.arrays[array];
        declared.length.constant().is_some_and(|length| (1..=most).contains(&length))
            && (size == 1 || declared.storage == Storage::Variable)
    };
    let (in_registers, in_memory): (BTreeSet<_>, BTreeSet<_>) = teams.private.iter().copied().partition(fits_registers);
    let length = |array: ArrayId| function.arrays[array].length.positive();
    let bytes =
        in_memory.iter().fold(Poly::from(1), |sum, &it| &sum + &(&length(it) * function.arrays[it].element.bytes()));

    let threads = if teams.grid.is_empty() { size } else { schedule.threads() };
    let (items, in_block) = (points_of(&teams.grid), threads / size);
    let most = match in_memory.is_empty() || teams.grid.is_empty() {
        true => (MAX_BLOCKS * in_block).into(),
        false => {
            (&Poly::from(MAX_PRIVATE_BYTES).quotient(&bytes) + 1).at_most(&(MAX_THREADS_WITH_MEMORY / size).into())
        }
    };
    let slots = items.at_most(&most);

    let slot = writer.define("slot", format!("i64(blockIdx.x) * {in_block} + threadIdx.x / {size}"));
    let member = if size > 1 { writer.define("member", format!("threadIdx.x % {size}")) } else { 0.into() };
    let count = writer.define("slots", writer.index(&slots));
    writer.lines(format!("if ({slot} >= {count}) return;"));
    for &array in &in_memory {
        writer.lines(format!("array{array} += {};", writer.index(&(&slot * &length(array)))));
    }
    let item = writer.local("item");
    writer.lines(format!("for (i64 {item} = {slot}; {item} < {}; {item} += {count}) {{", writer.index(&items)));
    if !teams.grid.is_empty() {
        writer.count_out(&item.to_string(), "u64", &counters(&teams.grid));
    }
    for &array in &in_registers {
        writer.lines(format!("{} array{array}[{}] = {{}};", function.arrays[array].element.stored(), length(array)));
    }
    writer.private = teams.private.clone();
    let written = &stages.iter().flat_map(|stage| &stage.stores).map(|store| store.0.array).collect() - &in_registers;
    let share = Share { threads: size, apart: 1, member, run: schedule.vector, unroll: schedule.unroll };
    let mut team = Team { writer, share, in_registers, written, exits: Vec::new() };
    team.steps(&teams.steps);
    team.writer.lines("}");
    // Scratch memory is taken before the host's loops.
    let copies =
        in_memory.into_iter().map(|array| (array, if slots.is_fixed() { &slots } else { &most }.clone())).collect();
    Geometry { blocks: pieces(&slots, in_block), threads, copies, declared: team.in_registers }
}

impl Team<'_, '_> {
    fn steps(&mut self, steps: &[Step<Stage>]) {
        for step in steps {
            match step {
                Step::Stage(stage) => self.stage(stage),
                Step::Loop(axis, body, _) => {
                    self.exits.push((axis.id, self.writer.name("after")));
                    self.writer.repeat(&Poly::axis(axis.id), &0.into(), &axis.extent, 1);
                    self.steps(body);
                    let (_, label) = self.exits.pop().expect("it was pushed above");
                    self.writer.lines(format!("}}\n{label}:;"));
                }
                Step::Bind(_) => unreachable!("no index is bound for a GPU"),
                Step::Leave(flag, axis) => {
                    let exit = self.exits.iter().rfind(|exit| Some(exit.0) == *axis);
                    let jump = exit.map_or("return".into(), |exit| format!("goto {}", exit.1));
                    self.writer.lines(format!("if (array{flag}[0]) {jump};"));
                }
            }
        }
    }

    fn wait(&mut self) {
        if self.share.threads > 1 {
            self.writer.lines(format!("rs::wait_for_team<{}>();", self.share.threads));
        }
    }

    fn stage(&mut self, stage: &Stage) {
        let function = self.writer.function;
        self.writer.enter(stage);
        self.writer.lines("{");
        if stage.spatial.is_empty() {
            self.one_point(stage)
        } else {
            self.points(stage)
        }
        self.writer.lines("}");
        if stage.accesses(&function.exprs).iter().any(|access| self.written.contains(&function.root(access.array))) {
            self.wait();
        }
    }

    fn one_point(&mut self, stage: &Stage) {
        let (points, share) = ([Point::new()], if may_share(stage) { self.share.clone() } else { self.share.alone() });
        let accumulators = self.writer.fold(stage, &points, &share);
        let values = self.writer.results(stage, &points, &accumulators).into_iter();
        let (own, common): (Vec<_>, Vec<_>) = values.partition(|(to, _)| self.in_registers.contains(&to.array));
        self.writer.deliver(stage, own, None);
        if !common.is_empty() {
            // The others must have read the old values.
            self.wait();
            let is_first = (self.share.threads > 1).then(|| format!("{} == 0", self.share.member));
            self.writer.deliver(stage, common, is_first.as_deref());
        }
    }

    fn points(&mut self, stage: &Stage) {
        let (Share { threads, member, run, .. }, alone) = (self.share.clone(), self.share.alone());
        let is_fastest = |axis: &Axis| stage.stores.iter().any(|store| runs_along(&store.0.index, axis));
        let mut axes = stage.spatial.clone();
        axes.sort_by_key(is_fastest);
        let mut done = Poly::default();
        if let [axis] = &axes[..]
            && is_fastest(axis)
            && run > 1
        {
            let (runs, counter) = (axis.extent.positive().quotient(&run.into()), self.writer.local("run"));
            self.writer.repeat(&counter, &member, &runs, threads);
            let lanes: Vec<_> = (0..run).map(|lane| &(&counter * run) + lane).collect();
            self.writer.run(
                stage,
                &spread(&[Point::new()], axis, &lanes),
                &Share { run: 1, unroll: 1, ..alone.clone() },
                None,
            );
            self.writer.lines("}");
            done = &runs * run;
        }
        let point = self.writer.local("point");
        self.writer.repeat(&point, &(&done + &member), &points_of(&axes), threads);
        self.writer.count_out(&point.to_string(), "u64", &counters(&axes));
        self.writer.run(stage, &[Point::new()], &alone, None);
        self.writer.lines("}");
    }
}
