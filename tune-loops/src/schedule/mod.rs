//! The template's parameters for one stage, and how records spell them.
//!
//! ```text
//! for outer axes                      those that a packed operand moves with
//!   for blocks of columns, depth, rows    in a chosen order; operands are packed here
//!     for the other spatial axes
//!       for tiles of rows and columns         in a chosen order
//!         for the reducing axes, within the block
//!           one register tile: `tile_rows` × `tile_columns` vectors
//! ```

mod describe;
mod layout;
mod model;
mod nearest;
mod outline;
mod pair_sums;
mod panels;
mod point_code;
mod rules;
mod shrink;
pub mod size;
mod space;
mod stage_space;
mod suggest;
mod sweep;
mod tiling;
mod variant;

pub use self::nearest::is_renaming;
pub use describe::describe;
pub use layout::{LINE, Layout, Level, Packed, Sharing};
pub use model::points_per_thread;
pub use outline::outline;
pub use pair_sums::PairSums;
pub use panels::{Matrix, Place};
pub use rules::{Operand, Role, Rules, is_channel};
pub use space::LoopSpace;
pub use tiling::{Extent, Shape, Tiling};
use tune_core::{Config, Value};

pub use self::variant::{FORM, Form, ISA, Variant, without_default_form};
use crate::normalise::Stage;

const NO_AXIS: &str = "none";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Rows,
    Columns,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Store {
    Plain,
    /// A short first tile brings the stores to the start of a cache line.
    Aligned,
    /// Aligned, and past the caches where the output is large.
    Streamed,
}

/// Axes are positions in [`Stage::axes`]. Blocks are in elements, and 0 means the whole extent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Schedule {
    /// The axis along a vector's lanes: the columns, or a reducing axis. Without one the stage is plain loops,
    /// with the columns innermost and `tile_rows` rows in each turn.
    pub vector: Option<usize>,
    pub rows: Option<usize>,
    pub columns: Option<usize>,
    pub tile_rows: i64,
    pub tile_columns: i64,
    /// Steps in one turn of the innermost reducing loop. Along the lanes, each has its own accumulators.
    pub unroll: i64,
    /// The rows of a panel of the prepared slices, or 0 if they stay as they lie.
    pub panel: i64,
    pub pack_rows: bool,
    pub pack_columns: bool,
    pub block_depth: i64,
    pub block_rows: i64,
    pub block_columns: i64,
    pub outer_block: Side,
    /// Whether depth is the innermost block loop, rather than the middle one.
    pub depth_last: bool,
    pub inner_tile: Side,
    /// Whether a tile's rows lie far apart, so that each is one long run through memory from tile to tile.
    pub spread_rows: bool,
    pub store: Store,
    /// Whether a tile without folds is stored only after the next one's loads.
    pub delay_stores: bool,
    /// Whether a tile without folds shuffles whole vectors, for neighbours and for operands that lie the other way round.
    pub shuffle_loads: bool,
    /// How many bytes ahead of its vector loads the tile prefetches.
    pub prefetch: i64,
    pub prefetch_output: bool,
    /// Whether the tiles prefetch the block that is packed next.
    pub prefetch_packed: bool,
    /// The axis that threads divide first.
    pub split: Option<usize>,
    pub tasks_per_thread: i64,
}

/// A field of a [`Schedule`], as a knob.
enum Field<'a> {
    Axis(&'a mut Option<usize>),
    /// With the values that a search tries. Any between the first and the last is legal.
    Number(&'a mut i64, &'static [i64]),
    Flag(&'a mut bool),
    Side(&'a mut Side),
    Store(&'a mut Store),
}

const SIDES: [(&str, Side); 2] = [("columns", Side::Columns), ("rows", Side::Rows)];
const STORES: [(&str, Store); 3] =
    [("plain", Store::Plain), ("aligned", Store::Aligned), ("streamed", Store::Streamed)];
const TILE_ROWS: &[i64] = &[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 14, 16];
const TILE_COLUMNS: &[i64] = &[1, 2, 3, 4, 5, 6, 8, 12];
const BLOCKS: &[i64] = &[0, 16, 32, 48, 64, 96, 128, 192, 256, 384, 512, 768, 1024, 2048, 4096];

impl Schedule {
    /// The loops in their order, one element at a time.
    pub const SCALAR: Self = Self {
        vector: None,
        rows: None,
        columns: None,
        tile_rows: 1,
        tile_columns: 1,
        unroll: 1,
        panel: 0,
        pack_rows: false,
        pack_columns: false,
        block_depth: 0,
        block_rows: 0,
        block_columns: 0,
        outer_block: Side::Columns,
        depth_last: false,
        inner_tile: Side::Columns,
        spread_rows: false,
        store: Store::Plain,
        delay_stores: false,
        shuffle_loads: false,
        prefetch: 0,
        prefetch_output: false,
        prefetch_packed: false,
        split: None,
        tasks_per_thread: 1,
    };

    /// Whether its tile is so low that it reads panels as fast as memory gives them.
    ///
    /// That takes one long run. With four at once, or with blocks of depth, a Zen 5 gets two thirds of its bandwidth,
    /// which no trial with warm caches shows.
    pub fn streams_panels(&self) -> bool {
        self.panel > 0 && self.tile_rows <= 2
    }

    /// This schedule on panels of `width` rows, given the `lanes` of a vector.
    pub fn on_panels(mut self, width: i64, lanes: i64) -> Self {
        self.panel = width;
        if self.streams_panels() {
            self.tile_columns = self.tile_columns.min((width / lanes).max(2));
        }
        self
    }

    /// This schedule, without the knobs that plain loops ignore.
    fn effective(self) -> Self {
        let Self { rows, columns, tile_rows, split, tasks_per_thread, .. } = self;
        if self.vector.is_some() {
            self
        } else {
            Self { rows, columns, tile_rows, split, tasks_per_thread, ..Self::SCALAR }
        }
    }

    /// The names are stored in records. Whether a knob matters depends only on those before it.
    fn fields(&mut self) -> [(&'static str, Field<'_>); 24] {
        [
            ("vector", Field::Axis(&mut self.vector)),
            ("rows", Field::Axis(&mut self.rows)),
            ("columns", Field::Axis(&mut self.columns)),
            ("tile-rows", Field::Number(&mut self.tile_rows, TILE_ROWS)),
            ("tile-columns", Field::Number(&mut self.tile_columns, TILE_COLUMNS)),
            ("unroll", Field::Number(&mut self.unroll, &[1, 2, 4, 8])),
            ("panel", Field::Number(&mut self.panel, &[0, 16, 32, 64])),
            ("pack-rows", Field::Flag(&mut self.pack_rows)),
            ("pack-columns", Field::Flag(&mut self.pack_columns)),
            ("block-depth", Field::Number(&mut self.block_depth, BLOCKS)),
            ("block-rows", Field::Number(&mut self.block_rows, BLOCKS)),
            ("block-columns", Field::Number(&mut self.block_columns, BLOCKS)),
            ("outer-block", Field::Side(&mut self.outer_block)),
            ("depth-last", Field::Flag(&mut self.depth_last)),
            ("inner-tile", Field::Side(&mut self.inner_tile)),
            ("spread-rows", Field::Flag(&mut self.spread_rows)),
            ("store", Field::Store(&mut self.store)),
            ("delay-stores", Field::Flag(&mut self.delay_stores)),
            ("shuffle-loads", Field::Flag(&mut self.shuffle_loads)),
            ("prefetch", Field::Number(&mut self.prefetch, &[0, 128, 256, 512, 1024, 2048, 4096])),
            ("prefetch-output", Field::Flag(&mut self.prefetch_output)),
            ("prefetch-packed", Field::Flag(&mut self.prefetch_packed)),
            ("split", Field::Axis(&mut self.split)),
            ("tasks-per-thread", Field::Number(&mut self.tasks_per_thread, &[1, 2, 4])),
        ]
    }

    /// Takes the knobs that start with `prefix` out of `config`. Those that are missing keep their scalar value.
    fn take(config: &mut Config, prefix: &str, stage: &Stage) -> Result<Self, String> {
        let mut schedule = Self::SCALAR;
        for (name, mut field) in schedule.fields() {
            if let Some(value) = config.remove(&format!("{prefix}{name}")) {
                field.set(&value, stage).ok_or_else(|| format!("`{prefix}{name}` cannot be `{value}`"))?;
            }
        }
        if schedule.vector.is_some_and(|axis| axis < stage.spatial.len()) {
            schedule.columns = schedule.vector;
        }
        Ok(schedule)
    }

    /// Adds the knobs that differ from their scalar value to `config`.
    fn put(mut self, config: &mut Config, prefix: &str, stage: &Stage) {
        let mut scalar = Self::SCALAR;
        if self.columns == self.vector {
            self.columns = None;
        }
        for ((name, field), (_, default)) in self.fields().into_iter().zip(scalar.fields()) {
            let value = field.get(stage);
            if value != default.get(stage) {
                config.insert(format!("{prefix}{name}"), value);
            }
        }
    }
}

impl Field<'_> {
    /// The scalar value comes first.
    fn values(&self, stage: &Stage) -> Vec<Value> {
        let word = |word: &str| Value::Word(word.to_owned());
        match self {
            Self::Axis(_) => [word(NO_AXIS)].into_iter().chain(stage.axes().map(|axis| word(&axis.name))).collect(),
            Self::Number(_, values) => values.iter().copied().map(Value::Number).collect(),
            Self::Flag(_) => vec![Value::Flag(false), Value::Flag(true)],
            Self::Side(_) => SIDES.iter().map(|side| word(side.0)).collect(),
            Self::Store(_) => STORES.iter().map(|store| word(store.0)).collect(),
        }
    }

    fn get(&self, stage: &Stage) -> Value {
        let word = match self {
            Self::Number(number, _) => return Value::Number(**number),
            Self::Flag(flag) => return Value::Flag(**flag),
            Self::Axis(axis) => axis.map_or(NO_AXIS, |position| &stage.axis(position).name),
            Self::Side(side) => SIDES.iter().find(|known| known.1 == **side).map_or("", |known| known.0),
            Self::Store(store) => STORES.iter().find(|known| known.1 == **store).map_or("", |known| known.0),
        };
        Value::Word(word.to_owned())
    }

    fn set(&mut self, value: &Value, stage: &Stage) -> Option<()> {
        match (self, value) {
            (Self::Axis(axis), Value::Word(word)) if word == NO_AXIS => **axis = None,
            (Self::Axis(axis), Value::Word(word)) => **axis = Some(stage.axes().position(|axis| axis.name == *word)?),
            (Self::Number(number, known), Value::Number(new)) if (known[0]..=*known.last()?).contains(new) => {
                **number = *new
            }
            (Self::Flag(flag), Value::Flag(new)) => **flag = *new,
            (Self::Side(side), Value::Word(word)) => **side = SIDES.iter().find(|known| known.0 == word)?.1,
            (Self::Store(store), Value::Word(word)) => **store = STORES.iter().find(|known| known.0 == word)?.1,
            _ => return None,
        }
        Some(())
    }
}
