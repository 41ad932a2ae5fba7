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
use super::recipe::Reshape;
use super::stage::Stage;
use crate::ir::{Axis, Statement};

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
