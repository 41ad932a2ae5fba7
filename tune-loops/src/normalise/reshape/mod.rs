//! Rewrites whole nests into others that do the same, and make better stages. Each is for a form of its own.

mod chunks;
mod exchanges;
mod histograms;
mod time_tiles;
mod totals;
mod wavefronts;

pub(super) use self::exchanges::alternate;
use super::Normaliser;
use super::program::Step;
use super::stage::Stage;
use crate::ir::{Axis, Statement};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reshape {
    /// So many rows of a two-dimensional recurrence at once.
    Wavefronts(i64),
    /// So many passes over a grid while it is in the caches.
    TimeTiles(i64),
    Histograms,
    /// Totals in parts, for threads.
    Chunks,
}

impl Reshape {
    pub const ALL: [Self; 6] = [
        Self::Wavefronts(4),
        Self::Wavefronts(8),
        Self::TimeTiles(8),
        Self::TimeTiles(16),
        Self::Histograms,
        Self::Chunks,
    ];

    pub fn name(self) -> String {
        match self {
            Self::Wavefronts(rows) => format!("skewed-{rows}"),
            Self::TimeTiles(passes) => format!("time-tiled-{passes}"),
            Self::Histograms => "private".into(),
            Self::Chunks => "chunked".into(),
        }
    }
}

impl Normaliser {
    /// Adds the loop over `axis` as its recipe reshapes it. `None` if that does not apply, and nothing was added.
    pub(super) fn add_reshaped(&mut self, axis: &Axis, body: &[Statement], steps: &mut Vec<Step<Stage>>) -> Option<()> {
        let reshape = self.recipe.reshape.take()?;
        let added = match reshape {
            _ if axis.is_branch() || body.iter().any(|it| it.has_leave() || it.has_bind()) => None,
            Reshape::Wavefronts(rows) => self.add_wavefronts(axis, body, rows, steps),
            Reshape::TimeTiles(passes) => self.add_time_tiles(axis, body, passes, steps),
            Reshape::Histograms => self.add_private_histograms(axis, body, steps),
            Reshape::Chunks => self.add_chunks(axis, body, steps),
        };
        self.recipe.reshape = Some(reshape);
        self.has_reshaped |= added.is_some();
        added
    }
}
