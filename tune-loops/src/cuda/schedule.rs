//! How one launch is run: its knobs, and which of their values go together.

use tune_core::{Config, Knob, Value};

use super::form::Work;
use super::pattern::{Contraction, Pattern, reducing};
use crate::expr::Expr;
use crate::ir::Axis;

pub const WARP: i64 = 32;
const MAX_THREADS: i64 = 1024;
/// The threads of a block that holds several teams.
const SHARED_BLOCK: i64 = 128;
pub const REGISTERS: i64 = 1 << 16;
const MAX_REGISTERS: i64 = 255;
const MAX_SHARED_BYTES: i64 = 160 << 10;
/// The memory for the results of all parts. The limit keeps their grids legal too, since a part has at most two blocks
/// for each result.
pub const MAX_PARTS_BYTES: i64 = 1 << 30;
/// The steps of all cells that a thread's tile may write out.
const MAX_WRITTEN_OUT: i64 = 256;
/// The elements of one operand that a thread brings in for each tile of the depth.
const MAX_FETCHED: i64 = 32;
/// Elements added to each line of a staged operand, so that threads which store across lines use different banks.
pub const PADDING: i64 = 4;
/// From this many buffers on, the hardware copies into them.
pub const MIN_COPIED: i64 = 3;
const NONE: &str = "none";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Schedule {
    /// Positions among the spatial axes. Without columns there are no tiles, and each point has a team.
    pub columns: Option<usize>,
    pub rows: Option<usize>,
    /// Whether operands pass through shared memory.
    pub staged: bool,
    pub threads_columns: i64,
    pub threads_rows: i64,
    /// The threads that share a point's folds, or an iteration of a loop with several stages. A team of more than 32
    /// has a block to itself.
    pub team: i64,
    /// The tile of one thread.
    pub tile_columns: i64,
    pub tile_rows: i64,
    /// The most elements of one load or store.
    pub vector: i64,
    pub unroll: i64,
    /// The steps of the depth that are staged together.
    pub depth: i64,
    /// One or two buffers pass through registers, and more are filled by `cp.async`.
    pub buffers: i64,
    /// The rows of blocks that advance through the columns together, so that they meet in L2.
    pub group: i64,
    /// The blocks for which a multiprocessor must have registers.
    pub resident: i64,
    /// The blocks that share a point's folds. A second launch joins their results.
    pub parts: i64,
}

/// The code that a schedule stands for.
#[derive(Clone, Copy)]
pub enum Template<'a> {
    /// A schedule without `columns`.
    Teams,
    /// With the loads that pass through shared memory.
    Tiles(&'a [Expr]),
    /// Tiles that have `rows` and are `staged`, where each term is made of operands by row and by column. It adds to
    /// its rows every axis that its column operands do not move with.
    Contraction(&'a Contraction),
}

/// A knob that holds a number: its name, its field and its values, the default first.
pub type Dial = (&'static str, fn(&mut Schedule) -> &mut i64, &'static [i64]);

const POWERS: &[i64] = &[1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024];
const fn up_to(most: usize) -> &'static [i64] {
    POWERS.split_at(most.ilog2() as usize + 1).0
}

pub const DIALS: [Dial; 12] = [
    ("threads-columns", |it| &mut it.threads_columns, up_to(512)),
    ("threads-rows", |it| &mut it.threads_rows, up_to(64)),
    ("team", |it| &mut it.team, POWERS),
    ("tile-columns", |it| &mut it.tile_columns, up_to(16)),
    ("tile-rows", |it| &mut it.tile_rows, up_to(16)),
    ("vector", |it| &mut it.vector, up_to(16)),
    ("unroll", |it| &mut it.unroll, up_to(8)),
    ("depth", |it| &mut it.depth, &[4, 8, 16, 32]),
    ("buffers", |it| &mut it.buffers, &[1, 2, 3, 4]),
    ("group", |it| &mut it.group, up_to(16)),
    ("resident", |it| &mut it.resident, &[1, 2, 3, 4]),
    ("parts", |it| &mut it.parts, POWERS),
];

fn spatial(work: &Work) -> &[Axis] {
    if let Work::Stage(stage, _) = work { &stage.spatial } else { &[] }
}

impl Schedule {
    /// A thread for each point. Every knob has its default.
    pub const PLAIN: Self = Self {
        columns: None,
        rows: None,
        staged: false,
        threads_columns: 1,
        threads_rows: 1,
        team: 1,
        tile_columns: 1,
        tile_rows: 1,
        vector: 1,
        unroll: 1,
        depth: 4,
        buffers: 1,
        group: 1,
        resident: 1,
        parts: 1,
    };

    /// The knobs that can have an effect on `work`.
    pub fn knobs(work: &Work, prefix: &str) -> Vec<Knob> {
        let (axes, name) = (spatial(work), |name: &str| format!("{prefix}{name}"));
        let pattern = if let Work::Stage(_, pattern) = work { Some(pattern) } else { None };
        let has = |test: fn(&Pattern) -> bool| pattern.is_some_and(test);
        let axis = |knob: &str| Knob::new(&name(knob), [NONE].into_iter().chain(axes.iter().map(|it| &*it.name)));
        let mut knobs: Vec<_> = ["columns", "rows"].into_iter().take(axes.len()).map(axis).collect();
        if has(|it| !it.contractions.is_empty() || !it.crossing.is_empty()) {
            knobs.push(Knob::new(&name("staged"), [false, true]));
        }
        let matters = |dial: &&Dial| match dial.0 {
            "threads-columns" | "tile-columns" => !axes.is_empty(),
            "threads-rows" | "tile-rows" => axes.len() > 1,
            "team" => pattern.is_none_or(|it| it.may_share),
            "unroll" => pattern.is_none_or(|it| it.has_depth),
            "parts" => has(|it| it.may_part),
            "vector" => true,
            _ => has(|it| !it.contractions.is_empty()),
        };
        knobs.extend(DIALS.iter().filter(matters).map(|dial| Knob::new(&name(dial.0), dial.2.iter().copied())));
        knobs
    }

    /// Takes its knobs out of `config`. It does not check that they go together.
    pub fn take(config: &mut Config, prefix: &str, work: &Work) -> Result<Self, String> {
        let mut schedule = Self::PLAIN;
        let mut take = |name: &str| config.remove_entry(&format!("{prefix}{name}"));
        let refuse = |(name, value): (String, Value)| format!("`{name}` cannot be `{value}`");
        for (name, field) in [("columns", &mut schedule.columns), ("rows", &mut schedule.rows)] {
            if let Some(entry) = take(name).filter(|entry| entry.1.as_word() != Some(NONE)) {
                let found = spatial(work).iter().position(|axis| Some(&*axis.name) == entry.1.as_word());
                *field = Some(found.ok_or_else(|| refuse(entry))?);
            }
        }
        if let Some(entry) = take("staged") {
            schedule.staged = entry.1.as_flag().ok_or_else(|| refuse(entry))?;
        }
        for (name, field, values) in DIALS {
            if let Some(entry) = take(name) {
                *field(&mut schedule) =
                    entry.1.as_number().filter(|it| values.contains(it)).ok_or_else(|| refuse(entry))?;
            }
        }
        Ok(schedule)
    }

    /// Adds the knobs that differ from their defaults.
    pub fn put(mut self, config: &mut Config, prefix: &str, work: &Work) {
        let axes = [("columns", self.columns), ("rows", self.rows)];
        let axes = axes.into_iter().filter_map(|(name, axis)| Some((name, Value::from(&*spatial(work)[axis?].name))));
        let staged = self.staged.then_some(("staged", true.into()));
        let dials = DIALS.map(|(name, field, values)| Some((name, *field(&mut self))).filter(|it| it.1 != values[0]));
        let all = axes.chain(staged).chain(dials.into_iter().flatten().map(|(name, value)| (name, value.into())));
        config.extend(all.map(|(name, value)| (format!("{prefix}{name}"), value)));
    }

    pub fn template<'a>(&self, work: &'a Work) -> Template<'a> {
        let (Work::Stage(_, pattern), Some(columns)) = (work, self.columns) else { return Template::Teams };
        let pair = self.rows.filter(|_| self.staged).map(|rows| (rows, columns));
        match pair.and_then(|pair| pattern.contractions.get(&pair)) {
            Some(contraction) => Template::Contraction(contraction),
            None => Template::Tiles(pair.and_then(|pair| pattern.crossing.get(&pair)).map_or(&[], Vec::as_slice)),
        }
    }

    /// Whether a thread's vectors, and the lanes of a warp, run along the depth rather than the columns.
    pub fn runs_along_depth(&self, work: &Work) -> bool {
        matches!((work, self.columns), (Work::Stage(_, pattern), Some(columns)) if pattern.runs_along_depth[columns])
    }

    /// This schedule, with the default for each knob that has no effect.
    pub fn effective(mut self, work: &Work) -> Self {
        self.rows = self.rows.filter(|&rows| self.columns.is_some_and(|columns| columns != rows));
        if self.rows.is_none() {
            (self.threads_rows, self.tile_rows) = (1, 1);
        }
        if matches!(work, Work::Stage(_, pattern) if !pattern.has_depth) {
            self.unroll = 1;
            self.vector = if self.columns.is_none() { 1 } else { self.vector };
        }
        let Self { team, vector, unroll, parts, .. } = self;
        let Self { depth, buffers, group, resident, .. } = Self::PLAIN;
        let tiled = Self { depth, buffers, group, resident, ..self };
        match self.template(work) {
            Template::Teams => Self { team, vector, unroll, parts, ..Self::PLAIN },
            Template::Contraction(_) => Self { team: 1, unroll: 1, vector: vector.min(4), ..self },
            Template::Tiles([_, ..]) => Self { vector: 1, ..tiled },
            Template::Tiles(_) if self.runs_along_depth(work) => Self { staged: false, ..tiled },
            Template::Tiles(_) => Self { staged: false, vector: vector.min(self.tile_columns), ..tiled },
        }
    }

    /// The threads of a block.
    pub fn threads(&self) -> i64 {
        match self.columns {
            Some(_) => self.threads_columns * self.threads_rows * self.team,
            // Such a team waits at the block's barrier, which another team would reach more or less often.
            None if self.team > WARP => self.team,
            None => SHARED_BLOCK,
        }
    }

    pub fn block_rows(&self) -> i64 {
        self.threads_rows * self.tile_rows
    }

    pub fn block_columns(&self) -> i64 {
        self.threads_columns * self.tile_columns
    }

    /// The length of one side of a block, and of a thread's tile.
    pub fn side(&self, is_by_column: bool) -> (i64, i64) {
        if is_by_column { (self.block_columns(), self.tile_columns) } else { (self.block_rows(), self.tile_rows) }
    }

    /// The bytes of one operand in one buffer. Each starts where a vector may.
    pub fn staged_bytes(&self, is_by_column: bool, bytes: i64) -> i64 {
        (self.depth * (self.side(is_by_column).0 + PADDING) * bytes + 15) / 16 * 16
    }

    pub fn shared_bytes(&self, work: &Work) -> i64 {
        match self.template(work) {
            Template::Contraction(Contraction { operands, .. }) => {
                self.buffers * operands.iter().map(|it| self.staged_bytes(it.is_by_column, it.bytes)).sum::<i64>()
            }
            Template::Tiles(loads @ [_, ..]) => loads.len() as i64 * self.crossing_bytes(),
            _ if self.team > 1 => 8 * self.threads(),
            _ => 0,
        }
    }

    /// The room for one load that crosses the columns, whatever its type.
    pub fn crossing_bytes(&self) -> i64 {
        8 * self.block_columns() * (self.block_rows() + 1)
    }

    /// An estimate for one thread.
    pub fn registers(&self, work: &Work) -> i64 {
        let Work::Stage(stage, pattern) = work else { return 40 };
        let (cells, steps) = (self.tile_rows * self.tile_columns, self.steps(work));
        let Template::Contraction(Contraction { operands, .. }) = self.template(work) else {
            let loaded = if stage.folds.is_empty() { cells * 3 / 2 } else { (cells * steps).min(64) };
            return 24 + cells * pattern.fold_bytes / 4 + loaded;
        };
        let of_operand = |operand: &super::pattern::Operand| {
            let ((block, tile), words) = (self.side(operand.is_by_column), (operand.bytes / 4).max(1));
            let fetched = (block * self.depth / self.threads()).max(1);
            2 * tile * words
                + 2 * (fetched / self.vector).max(1)
                + if self.buffers < MIN_COPIED { fetched * words } else { 0 }
        };
        16 + cells * pattern.fold_bytes / 4 + operands.iter().map(of_operand).sum::<i64>()
    }

    /// The steps of a fold in one turn of its loop.
    fn steps(&self, work: &Work) -> i64 {
        let Work::Stage(stage, _) = work else { return 1 };
        let written_out: i64 = reducing(stage).1.iter().filter_map(|axis| axis.extent.constant()).product();
        written_out * self.unroll * if self.columns.is_none() || self.runs_along_depth(work) { self.vector } else { 1 }
    }

    /// Says why an effective schedule is illegal, if it is.
    pub fn check(&self, work: &Work) -> Result<(), &'static str> {
        let demand = |holds: bool, fault| if holds { Ok(()) } else { Err(fault) };
        let (may_share, may_part) =
            if let Work::Stage(_, pattern) = work { (pattern.may_share, pattern.may_part) } else { (true, false) };
        demand(self.team == 1 || may_share, "threads cannot share these folds")?;
        demand(self.parts == 1 || may_part, "blocks cannot share these folds")?;
        demand((WARP..=MAX_THREADS).contains(&self.threads()), "a block has from 32 to 1024 threads")?;
        demand(self.shared_bytes(work) <= MAX_SHARED_BYTES, "it needs too much shared memory")?;
        let registers = (REGISTERS / (self.threads() * self.resident)).min(MAX_REGISTERS);
        demand(self.registers(work) <= registers, "its tiles need too many registers")?;
        let Template::Contraction(Contraction { operands, .. }) = self.template(work) else {
            return demand(
                self.tile_rows * self.tile_columns * self.steps(work) <= MAX_WRITTEN_OUT,
                "its code is too long",
            );
        };
        let longest = self.block_rows().max(self.block_columns());
        demand(longest * self.depth <= MAX_FETCHED * self.threads(), "it has too few threads to fill its buffers")?;
        let may_copy = operands.iter().all(|operand| operand.is_plain);
        demand(self.buffers < MIN_COPIED || may_copy, "only plain loads of 4 or 8 bytes can have over two buffers")
    }
}
