//! Trades speed for less code, where the model finds that cheapest.

use super::stage_space::StageSpace;
use super::{Layout, Schedule, Tiling, Variant};
use crate::machine::Isa;

/// One stage's schedule replaced by one with less code.
pub(super) struct Cut {
    pub stage: usize,
    pub schedule: Schedule,
    /// The cycles that are lost for each unit of [size](super::size) that is saved.
    pub price: f64,
}

impl StageSpace<'_> {
    /// The cycles and the size of the code for any sizes.
    fn costs(&self, layout: Layout<'_>) -> (f64, i64) {
        (self.cycles(&layout), Tiling::new(self.stage, layout, None).compact().size())
    }

    /// Schedules like `from` that may have less code.
    fn smaller(&self, from: Schedule, isa: Isa) -> Vec<Layout<'_>> {
        let fewer = |count: i64| [count * 3 / 4, count / 2].map(|count| count.max(1));
        let mut all = vec![Schedule { unroll: (from.unroll / 2).max(1), ..from }];
        all.extend(fewer(from.tile_rows).map(|tile_rows| Schedule { tile_rows, ..from }));
        all.extend(fewer(from.tile_columns).map(|tile_columns| Schedule { tile_columns, ..from }));
        all.push(Schedule { prefetch: 0, prefetch_output: false, delay_stores: false, ..from });
        all.retain(|schedule| *schedule != from);
        let plain = [from.columns, None].map(|columns| Schedule { columns, split: from.split, ..Schedule::SCALAR });
        let tiles = all.into_iter().filter_map(|schedule| self.simplified(schedule, isa));
        tiles.chain(plain.into_iter().filter_map(|schedule| self.simplified_plain(schedule, isa))).collect()
    }

    /// The cheapest cut of `from`, which is the schedule of the stage with this `number`.
    pub(super) fn cut(&self, number: usize, from: Schedule, isa: Isa) -> Option<Cut> {
        let (cycles, size) = self.costs(Layout::new(self.rules, from, isa).ok()?);
        let cut = |layout: Layout<'_>| {
            let (schedule, (new_cycles, new_size)) = (layout.schedule, self.costs(layout));
            let price = (new_cycles - cycles).max(0.0) / (size - new_size) as f64;
            (new_size < size).then_some(Cut { stage: number, schedule, price })
        };
        self.smaller(from, isa).into_iter().filter_map(cut).min_by(|a, b| a.price.total_cmp(&b.price))
    }
}

/// Makes the cheapest cuts in `variant` until it `fits`, and says whether it does.
pub(super) fn shrink(
    stages: &[StageSpace<'_>],
    variant: &mut Variant<'_>,
    fits: impl Fn(&Variant<'_>) -> bool,
) -> bool {
    if fits(variant) {
        return true;
    }
    let cut = |variant: &Variant<'_>, stage: usize| stages[stage].cut(stage, variant.schedules[stage], variant.isa);
    let mut cuts = Vec::from_iter((0..stages.len()).filter_map(|stage| cut(variant, stage)));
    while let Some(cheapest) = (0..cuts.len()).min_by(|&a, &b| cuts[a].price.total_cmp(&cuts[b].price)) {
        let Cut { stage, schedule, .. } = cuts.remove(cheapest);
        variant.schedules[stage] = schedule;
        if fits(variant) {
            return true;
        }
        cuts.extend(cut(variant, stage));
    }
    false
}
