//! Picks the code for a tile by its height and width.

use super::code::{Code, emit};
use super::stage_code::StageCode;
use super::tile::tile;
use crate::schedule::{Extent, Shape};

impl StageCode<'_> {
    /// Rust for the height of the next tile when `rest` rows are left.
    pub(super) fn height(&self, rest: &str) -> String {
        let full = self.layout.schedule.tile_rows;
        if self.tiling.has_single_rows() {
            format!("if {rest} >= {full} {{ {full}isize }} else {{ 1 }}")
        } else {
            format!("rt::tiles::height({rest}, {full})")
        }
    }

    fn test(&self, extent: Extent) -> String {
        let (schedule, width) = (&self.layout.schedule, self.layout.width());
        let is_full = if schedule.columns.is_some() { format!("width == {width}") } else { "true".into() };
        match extent {
            Extent::Taller(rows) if schedule.tile_rows > 1 => format!("{is_full} && height > {rows}"),
            Extent::Taller(_) => is_full,
            Extent::Columns(columns) => format!("width == {columns}"),
            Extent::Wider(columns) => format!("width > {columns} && width < {width}"),
        }
    }

    fn tile_of(&self, code: &mut Code, shape: Shape) {
        if shape.masked {
            emit!(code, "let tail = width - {};", (shape.vectors - 1) * self.layout.lanes);
        }
        for &(axis, extent) in &self.layout.fixed[..shape.rolled] {
            emit!(code, "let (start{0}, length{0}) = (0isize, {extent}isize);", self.stage.axis(axis).id);
        }
        code.lines(&tile(&StageCode { layout: &self.layout.rolled(shape.rolled), ..*self }, shape));
    }

    /// One tile of `height` and `width`.
    pub(super) fn choose_shape(&self, code: &mut Code) {
        for (number, [across, along]) in self.lookaheads() {
            let unroll = self.layout.schedule.unroll;
            emit!(code, "let ahead{number} = lookahead{number}.advance({across}, {along}, {unroll});");
        }
        let mut keyword = "if";
        for (extent, shape) in self.tiling.shapes() {
            emit!(code, "{keyword} {} {{", self.test(extent));
            match shape {
                Some(shape) => self.tile_of(code, shape),
                None => code.line("rt::tiles::unreached();"),
            }
            keyword = "} else if";
        }
        code.line("}");
    }
}
