//! Makes several passes over a band of a grid while it is in the caches. Each pass lags behind the one before it.
//!
//! ```text
//! for t { for i { f(t, i) } }    →    for a group of t { for each band { for t in it { for i in band - t * lag { f(t, i) } } } }
//! ```

use crate::ir::{Axis, Condition, Statement, declared};
use crate::normalise::distribute::accesses;
use crate::normalise::overlap::{Overlap, primed};
use crate::normalise::program::Step;
use crate::normalise::{Normaliser, Stage};
use crate::poly::Poly;

/// The furthest that a pass may reach along the outermost axis.
const MAX_LAG: i64 = 4;
/// The width of a band, for grids of one, two and more dimensions.
const BANDS: [i64; 3] = [2048, 4, 1];

/// One nest of a step in time.
struct Pass {
    /// The loop of at most one turn that it stands in.
    condition: Option<Axis>,
    rows: Axis,
    body: Vec<Statement>,
}

fn dimensions(statement: &Statement) -> usize {
    let Statement::Loop(axis, body) = statement else { return 0 };
    let is_long = !axis.name.is_empty() && axis.extent.constant().is_none_or(|extent| extent > 8);
    usize::from(is_long) + body.iter().map(dimensions).max().unwrap_or(0)
}

impl Normaliser {
    /// What has fewer dimensions than the grid, as an edge does, counts as a pass over its first row.
    fn passes(&mut self, statements: &[Statement], grid: usize, condition: Option<&Axis>) -> Option<Vec<Pass>> {
        let mut passes = Vec::new();
        for statement in statements {
            let (rows, body) = match statement {
                Statement::Loop(axis, body) if axis.name.is_empty() && condition.is_none() => {
                    passes.extend(self.passes(body, grid, Some(axis))?);
                    continue;
                }
                Statement::Loop(axis, body) if dimensions(statement) == grid => (axis.clone(), body.clone()),
                _ => (self.function.new_axis("an edge", 1.into()), vec![statement.clone()]),
            };
            let is_plain = rows.extent.is_fixed() && !rows.is_branch();
            passes.push(is_plain.then(|| Pass { condition: condition.cloned(), rows, body })?);
        }
        Some(passes)
    }

    /// What must be checked for no pass to touch what an earlier one does more than `lag` rows further on.
    fn may_lag(&self, time: &Axis, passes: &[Pass], lag: i64) -> Option<Vec<Condition>> {
        let uses = |pass: &Pass| {
            let own = declared(&pass.body);
            let all =
                accesses(&pass.body, &self.function.exprs).into_iter().filter(move |it| !own.contains(&it.0.array));
            let outer = [time.clone(), pass.rows.clone()];
            all.map(move |(access, loops, is_written)| (access, [&outer[..], &loops].concat(), is_written))
        };
        let (all, mut assumed) = (Vec::from_iter(passes.iter().flat_map(uses)), Vec::new());
        for (early, ours, writes) in &all {
            for (late, theirs, _) in all.iter().filter(|late| late.0.array == early.array && (*writes || late.2)) {
                let overlap = Overlap::new(&self.function, &self.around, (ours, &early.index), (theirs, &late.index));
                if overlap.is_possible(&[&(&Poly::axis(ours[1].id) - &primed(&theirs[1])) + (-lag - 1)]) {
                    return None;
                }
                assumed.extend(overlap.assumed);
            }
        }
        Some(assumed)
    }

    pub(super) fn add_time_tiles(
        &mut self,
        time: &Axis,
        body: &[Statement],
        most_passes: i64,
        steps: &mut Vec<Step<Stage>>,
    ) -> Option<()> {
        let grid = body.iter().map(dimensions).max().filter(|&grid| grid > 0)?;
        let passes = self.passes(body, grid, None)?;
        let mut moves = false;
        Statement::Loop(time.clone(), body.to_vec())
            .each_assignment(&mut |_, it| moves |= it.to.index.moves_with(time.id));
        let private = passes.iter().flat_map(|pass| declared(&pass.body));
        let is_shared = |array| {
            passes
                .iter()
                .filter(|pass| pass.body.iter().any(|it| it.arrays(&self.function.exprs).contains(&array)))
                .count()
                > 1
        };
        // A nest that is one stage has blocks of its own.
        if moves
            || private.into_iter().any(is_shared)
            || self.stage(&Statement::Loop(time.clone(), body.to_vec())).is_some()
        {
            return None;
        }
        let (lag, assumed) = (0..=MAX_LAG).find_map(|lag| Some((lag, self.may_lag(time, &passes, lag)?)))?;
        self.function.assume(assumed);
        self.freed.insert(time.id);
        let (count, band, bounds) =
            (passes.len() as i64, BANDS[grid.min(BANDS.len()) - 1], &self.function.lower_bounds);
        let (depth, turns) = ((most_passes / count).max(2), bounds.positive(&time.extent));
        let rows = passes.iter().fold(Poly::default(), |most, pass| bounds.greater(&most, &pass.rows.extent));
        let bands = (&rows + (depth * count * lag + band - 1)).quotient(&band.into());
        let groups = self
            .function
            .new_axis(&format!("groups of {depth} {}", time.name), (&turns + (depth - 1)).quotient(&depth.into()));
        let bands = self.function.new_axis(&format!("bands of {band} {}", passes[0].rows.name), bands);
        let done = &Poly::axis(groups.id) * depth;
        let within = Axis { extent: Poly::from(depth).at_most(&(&turns - &done)), ..time.clone() };
        let mut pieces = Vec::new();
        for (number, Pass { condition, rows, mut body }) in passes.into_iter().enumerate() {
            let behind = &(&(&Poly::axis(time.id) * count) + number as i64) * lag;
            let start = &(&Poly::axis(bands.id) * band) - &behind;
            let (first, end) = (start.positive(), (&start + band).at_most(&rows.extent));
            let now = &done + &Poly::axis(time.id);
            for statement in &mut body {
                statement.fix(time.id, &now, &mut self.function.exprs);
                statement.fix(rows.id, &(&first + &Poly::axis(rows.id)), &mut self.function.exprs);
            }
            let condition = condition.map(|once| Axis { extent: once.extent.at(time.id, &now), ..once });
            pieces.push((condition, Statement::Loop(Axis { extent: &end - &first, ..rows }, body)));
        }
        let add_pieces = |this: &mut Self, steps: &mut Vec<Step<Stage>>| {
            for (condition, piece) in &pieces {
                let piece = std::slice::from_ref(piece);
                match condition {
                    Some(once) => this.in_order(once, steps, |this, inner| this.add(piece, inner, false)),
                    None => this.add(piece, steps, false),
                }
            }
        };
        self.in_order(&groups, steps, |this, steps| {
            this.in_order(&bands, steps, |this, steps| this.in_order(&within, steps, add_pieces))
        });
        Some(())
    }
}
