//! Counts neighbouring elements in copies of a histogram, so that equal ones do not wait for each other's stores.

use crate::bounds::Bounds;
use crate::expr::{Access, Op};
use crate::ir::{Assignment, Axis, Condition, Guard, Statement, Storage};
use crate::normalise::program::Step;
use crate::normalise::{Normaliser, Stage};
use crate::poly::Poly;

const COPIES: i64 = 4;
/// All copies are to stay in the first cache.
const MAX_BYTES: i64 = 8 << 10;

impl Normaliser {
    /// How many bins `statement` may count in, if it only adds an integer to one that data picks.
    fn bins(&self, axis: &Axis, statement: &Statement) -> Option<i64> {
        let Statement::Assign(Assignment { to, value, .. }) = statement else { return None };
        let (exprs, array) = (&self.function.exprs, &self.function.arrays[to.array]);
        let (Op::Add, &[a, b]) = (&exprs[*value].op, &exprs[*value].operands[..]) else { return None };
        let is_count = |bin, term| exprs.load(bin) == Some(to) && !self.function.is_volatile(term);
        let loops = [&self.around[..], std::slice::from_ref(axis)].concat();
        let bounds = Bounds::new(&loops, &self.function.lower_bounds);
        let bins = bounds.upper(&to.index)?.constant()? + 1;
        let is_plain = array.element.is_integer() && array.guard == Guard::Never && to.index.bends_with(axis.id);
        (is_plain && (is_count(a, b) || is_count(b, a)) && bins * array.element.bytes() <= MAX_BYTES).then_some(bins)
    }

    pub(super) fn add_private_histograms(
        &mut self,
        axis: &Axis,
        body: &[Statement],
        steps: &mut Vec<Step<Stage>>,
    ) -> Option<()> {
        let all_bins = body.iter().map(|statement| self.bins(axis, statement)).collect::<Option<Vec<_>>>()?;
        let (function, extent) = (&mut self.function, axis.extent.positive());
        let groups = Axis { extent: extent.quotient(&COPIES.into()), ..axis.clone() };
        let (mut fills, mut counts, mut merges) = (Vec::new(), Vec::new(), Vec::new());
        for (statement, bins) in body.iter().zip(all_bins) {
            let Statement::Assign(Assignment { to: Access { array, .. }, .. }) = *statement else { return None };
            let (ty, bin) = (function.arrays[array].element, function.new_axis("bin", bins.into()));
            function.assume([Condition::NotNegative(&function.arrays[array].length + -bins)]);
            let at_bin = |array| Access { array, index: Poly::axis(bin.id) };
            let over_bins = |to, value| {
                Statement::Loop(bin.clone(), vec![Statement::Assign(Assignment { to, value, declares: false })])
            };
            let mut sum = function.exprs.make(Op::Load(at_bin(array)), &[], ty);
            for copy in 0..COPIES {
                let mut count = statement.clone();
                count.fix(axis.id, &(&(&Poly::axis(axis.id) * COPIES) + copy), &mut function.exprs);
                if copy > 0 {
                    let own = function.new_array("a copy of the bins", ty, Storage::Local, bins.into());
                    count.rename(&|known| if known == array { own } else { known }, &mut function.exprs);
                    fills.push(over_bins(at_bin(own), function.exprs.whole(0, ty)));
                    let counted = function.exprs.make(Op::Load(at_bin(own)), &[], ty);
                    sum = function.exprs.make(Op::Add, &[sum, counted], ty);
                }
                counts.push(count);
            }
            merges.push(over_bins(at_bin(array), sum));
        }
        let (mut rest, done) = (body.to_vec(), &groups.extent * COPIES);
        rest.iter_mut().for_each(|it| it.fix(axis.id, &(&done + &Poly::axis(axis.id)), &mut function.exprs));
        merges.push(Statement::Loop(Axis { extent: &extent - &done, ..axis.clone() }, rest));
        let mut swept = self.swept(&groups, &counts)?;
        swept.stage.sweep.as_mut()?.is_rewritten = true;
        self.add(&fills, steps, false);
        self.add_sweep(swept, &groups, &counts, steps);
        self.add(&merges, steps, false);
        Some(())
    }
}
