//! What the generators of one stage's loops, tiles and packing share.

use crate::ir::{AxisId, Function};
use crate::normalise::Stage;
use crate::poly::{Poly, Symbol};
use crate::schedule::{Layout, Tiling};

/// A variable of the generated code that belongs to one loop.
pub fn local(name: &'static str, axis: AxisId) -> Poly {
    numbered(name, axis.0)
}

pub fn numbered(name: &'static str, number: usize) -> Poly {
    Symbol::Local(name, number).into()
}

/// One stage under one schedule.
#[derive(Clone, Copy)]
pub struct StageCode<'a> {
    pub function: &'a Function,
    pub stage: &'a Stage,
    pub layout: &'a Layout<'a>,
    pub tiling: &'a Tiling<'a>,
    pub exact: bool,
}

impl StageCode<'_> {
    /// From one row of a tile to the next.
    pub fn row_step(&self) -> Poly {
        if self.layout.schedule.spread_rows { numbered("apart", 0) } else { 1.into() }
    }

    /// The id of the axis at this position of the stage.
    pub fn id(&self, position: Option<usize>) -> Option<AxisId> {
        position.map(|position| self.stage.axis(position).id)
    }
}
