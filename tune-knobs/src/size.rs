//! How many configurations a knob kernel has.

use std::collections::BTreeMap;

use fastrand::Rng;
use tune_space::Isa;

use crate::count::count;
use crate::kernel::KnobKernel;
use crate::space::levels;
use tune_syntax::knobs::constraint::{Number, Scope};

/// Points tested for an estimate.
const SAMPLES: usize = 200_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SpaceSize {
    pub count: f64,
    /// False if the constraints were too tangled to count, so that it comes from a sample.
    pub is_exact: bool,
}

impl KnobKernel {
    /// The valid configurations on a CPU of level `isa`, the default among them.
    ///
    /// Without `measures`, a constraint on arguments counts as met wherever some call might meet it.
    pub fn space_size(&self, measures: Option<&[Number]>, isa: Isa) -> SpaceSize {
        let exact = count(&self.constraints, measures);
        let points = exact.unwrap_or_else(|| self.estimated_points(measures));
        SpaceSize { count: points * levels(isa).len() as f64, is_exact: exact.is_some() }
    }

    /// The [`Self::space_size`] for a record's `sizes`, if they hold all that the constraints read.
    pub fn space_size_of_case(&self, sizes: &BTreeMap<String, i64>, isa: Isa) -> SpaceSize {
        self.space_size(self.measures_in(sizes).as_deref(), isa)
    }

    fn estimated_points(&self, measures: Option<&[Number]>) -> f64 {
        let (everything, mut rng) = (&self.constraints.everything, Rng::with_seed(0));
        let is_valid = |_: &usize| {
            let region = everything.iter().map(|&(_, last)| rng.usize(..=last)).map(|at| (at, at)).collect();
            self.constraints.may_hold(Scope { region: &region, measures })
        };
        let share = (0..SAMPLES).filter(is_valid).count() as f64 / SAMPLES as f64;
        // There is always the default.
        everything.iter().fold(share, |count, (_, last)| count * (last + 1) as f64).round().max(1.0)
    }
}

#[cfg(test)]
mod tests {
    use tune_core::StrategyKind;

    use super::*;
    use crate::space::tests::kernel;

    fn term(rng: &mut Rng, depth: usize) -> String {
        if depth == 0 {
            return ["A", "B", "C", "D", "A", "B", "n", "2", "3"][rng.usize(..9)].into();
        }
        let [left, right] = [0, 1].map(|_| {
            let depth = rng.usize(..depth);
            term(rng, depth)
        });
        match rng.usize(..7) {
            5 => format!("{left}.min({right})"),
            6 => format!("(({left} as f64 * 0.7) as usize)"),
            op => format!("({left} {} {right})", ["+", "-", "*", "/", "%"][op]),
        }
    }

    fn test(rng: &mut Rng) -> String {
        let comparison = format!("{} {} {}", term(rng, 2), ["<", "<=", "==", "!="][rng.usize(..4)], term(rng, 1));
        if rng.usize(..3) == 0 { format!("({comparison}) || ON && !({})", test(rng)) } else { comparison }
    }

    #[test]
    fn the_count_is_what_a_walk_finds() {
        let (mut rng, mut counts) = (Rng::with_seed(1), Vec::new());
        let knobs = "knobs(A = 0..=4, B = [6, 1, 4], C = pow2(1..=8), D = [3, 2], ON = [true, false])";
        while counts.len() < 60 {
            let needs: String = (0..rng.usize(1..4)).map(|_| format!(", require({})", test(&mut rng))).collect();
            let Ok(kernel) = kernel(&format!("{knobs}{needs}")) else { continue };
            let measures = [Number::Whole(6), Number::Whole(6)];
            let walked = StrategyKind::Grid.start(0).ask(&kernel.space(&measures, Isa::Portable, 0), usize::MAX).len();
            let size = kernel.space_size(Some(&measures), Isa::Portable);
            // The walk leaves out the default, which is the baseline.
            assert_eq!((size.count.max(1.0), size.is_exact), (walked as f64 + 1.0, true), "{needs}");
            assert!(kernel.space_size(None, Isa::Portable).count >= size.count, "{needs}");
            counts.push(walked);
        }
        counts.sort_unstable();
        counts.dedup();
        assert!(counts.len() > 20, "{counts:?}");
    }

    #[test]
    fn huge_spaces_are_counted_or_else_estimated() {
        let size = |needs: &str| {
            let kernel = kernel(&format!("knobs(A = 1..=300, B = 1..=300, C = 1..=300, D = 1..=300), {needs}"));
            kernel.unwrap().space_size(None, Isa::Avx2)
        };
        let pairs = 300.0 * 301.0 / 2.0;
        assert_eq!(size("require(A <= B, C <= D)"), SpaceSize { count: 2.0 * pairs * pairs, is_exact: true });
        let tangled = size("require((A * C + B * D + A * D) % 101 < 50)");
        assert!(!tangled.is_exact && (tangled.count / (2.0 * 8.1e9 * 50.0 / 101.0) - 1.0).abs() < 0.02, "{tangled:?}");
    }
}
