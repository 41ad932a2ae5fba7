//! The configurations of a knob kernel for one case. They are drawn and tested, never listed.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use tune_space::{Config, Isa, Knob, Space, Value};
use tune_syntax::Values;

use crate::kernel::{ISA, KnobKernel, Variant, position, stored};
use tune_syntax::knobs::constraint::{Number, Point, Scope, only};

/// Values that a draw tries for one knob before it starts over, and how often it starts.
const TRIES_PER_KNOB: usize = 12;
const STARTS_PER_DRAW: usize = 4;
/// The most random points that are suggested, and the useless draws in a row that end the looking for them.
const MAX_SUGGESTIONS: usize = 32;
const MAX_MISSES: usize = 200;

pub struct KnobSpace<'a> {
    kernel: &'a KnobKernel,
    /// Without them, a constraint on arguments counts as met wherever some call might meet it.
    measures: Option<Vec<Number>>,
    /// The highest first.
    levels: Vec<Isa>,
    /// On a CPU the instruction set, then the declared knobs.
    knobs: Vec<Knob>,
    /// What the baseline runs for this case.
    default: Option<&'a Point>,
    seed: u64,
}

/// The levels that a CPU of level `isa` tries, the highest first. NEON is part of its target's baseline, so
/// portable code has it.
pub(crate) fn levels(isa: Isa) -> Vec<Isa> {
    [Isa::Avx512, Isa::Avx2, Isa::Portable].into_iter().filter(|&it| isa.includes(it)).collect()
}

impl KnobKernel {
    /// The configurations for a case with these `measures`, as the harness reports them, on a CPU of level `isa`.
    pub fn space(&self, measures: &[Number], isa: Isa, seed: u64) -> KnobSpace<'_> {
        KnobSpace::new(self, Some(measures), isa, seed)
    }

    /// The [`Self::space`] for a record's `sizes`, which may not hold all that the constraints read.
    pub fn space_of_case(&self, sizes: &BTreeMap<String, i64>, isa: Isa, seed: u64) -> KnobSpace<'_> {
        KnobSpace::new(self, self.measures_in(sizes).as_deref(), isa, seed)
    }

    pub(crate) fn measures_in(&self, sizes: &BTreeMap<String, i64>) -> Option<Vec<Number>> {
        let sizes = self.signature.measures.iter().map(|it| sizes.get(it.size_name.as_ref()?));
        sizes.map(|size| Some(Number::Whole((*size?).into()))).collect()
    }
}

impl<'a> KnobSpace<'a> {
    pub(crate) fn new(kernel: &'a KnobKernel, measures: Option<&[Number]>, isa: Isa, seed: u64) -> Self {
        let levels = levels(isa);
        let level = Knob { name: ISA.into(), values: levels.iter().map(|it| Value::Word(it.name().into())).collect() };
        let declared = kernel.knobs().iter().map(|knob| {
            let mut values: Vec<_> = (0..knob.values.count()).map(|at| stored(knob.values.value(at))).collect();
            if matches!(knob.values, Values::Listed(_)) && values.iter().all(|value| matches!(value, Value::Number(_)))
            {
                values.sort();
            }
            Knob { name: knob.name.to_string(), values }
        });
        let knobs = kernel.is_for_cpu().then_some(level).into_iter().chain(declared).collect();
        let mut space = Self { kernel, measures: measures.map(<[_]>::to_vec), levels, knobs, default: None, seed };
        space.default = kernel.defaults.iter().find(|point| space.is_valid(point));
        space
    }

    fn is_valid(&self, point: &Point) -> bool {
        self.kernel.constraints.may_hold(Scope { region: &only(point), measures: self.measures.as_deref() })
    }

    /// `None` if it is invalid, or the baseline under another name.
    fn config(&self, variant: &Variant) -> Option<Config> {
        let is_baseline = variant.isa == Isa::Portable && Some(&variant.point) == self.default;
        let is_new = !is_baseline && self.levels.contains(&variant.isa) && self.is_valid(&variant.point);
        is_new.then(|| self.kernel.config(variant))
    }

    /// Fixes one knob after another, each to a value that leaves the constraints a chance.
    fn draw_point(&self, below: &mut dyn FnMut(usize) -> usize) -> Option<Point> {
        let constraints = &self.kernel.constraints;
        let mut region = constraints.everything.clone();
        for (knob, &(_, last)) in constraints.everything.iter().enumerate() {
            (0..TRIES_PER_KNOB).find(|_| {
                let position = below(last + 1);
                region[knob] = (position, position);
                constraints.may_hold_for(knob, Scope { region: &region, measures: self.measures.as_deref() })
            })?;
        }
        Some(region.into_iter().map(|(position, _)| position).collect())
    }
}

impl Space for KnobSpace<'_> {
    fn knobs(&self) -> &[Knob] {
        &self.knobs
    }

    fn canonical(&self, config: &Config) -> Option<Config> {
        self.config(&self.kernel.variant(config).ok()?)
    }

    fn may_complete(&self, leading: &Config) -> bool {
        let declared = &self.knobs[usize::from(self.kernel.is_for_cpu())..];
        let knobs = self.kernel.knobs().iter().zip(&self.kernel.constraints.everything).zip(declared);
        let fixed = knobs.map(|((declared, &all), knob)| {
            leading.get(&knob.name).and_then(|value| position(declared, value)).map_or(all, |at| (at, at))
        });
        self.kernel.constraints.may_hold(Scope { region: &fixed.collect(), measures: self.measures.as_deref() })
    }

    fn draw(&self, below: &mut dyn FnMut(usize) -> usize) -> Option<Config> {
        let point = (0..STARTS_PER_DRAW).find_map(|_| self.draw_point(below))?;
        self.config(&Variant { isa: self.levels[below(self.levels.len())], point })
    }

    /// The default at each level, then random points at the highest, which tends to win.
    fn suggestions(&self) -> Vec<Config> {
        let (mut rng, mut seen, mut misses) =
            (Rng::with_seed(self.seed), BTreeSet::from_iter(self.default.cloned()), 0);
        let mut points = Vec::new();
        while points.len() < MAX_SUGGESTIONS && misses < MAX_MISSES {
            match self.draw_point(&mut |count| rng.usize(..count)) {
                Some(point) if seen.insert(point.clone()) => {
                    points.push(point);
                    misses = 0;
                }
                _ => misses += 1,
            }
        }
        let defaults = self.levels.iter().filter_map(|&isa| Some((isa, self.default?)));
        let drawn = points.iter().map(|point| (self.levels[0], point));
        defaults.chain(drawn).filter_map(|(isa, point)| self.config(&Variant { isa, point: point.clone() })).collect()
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use tune_core::StrategyKind;
    use tune_syntax::Kernel;

    use super::*;

    pub fn kernel(attribute: &str) -> Result<KnobKernel, String> {
        let item = "fn f(n: usize, x: &[u8]) -> u8 { 0 }".parse().unwrap();
        let syntax = Kernel::parse(attribute.parse().unwrap(), item);
        syntax.and_then(|syntax| KnobKernel::new(syntax, String::new())).map_err(|error| error.to_string())
    }

    fn defaults(attribute: &str) -> Vec<String> {
        let kernel = kernel(attribute).unwrap();
        kernel.defaults.iter().map(|point| kernel.words("", point)[2..].replace(' ', "")).collect()
    }

    const HUGE: &str = "knobs(A = 1..=1000, B = 1..=1000, C = 1..=1000, D = 1..=1000)";

    #[test]
    fn a_huge_sparse_space_is_sampled_by_every_strategy() {
        let kernel = kernel(&format!("{HUGE}, require((A + 3 * B + 5 * C + 7 * D) % 1000 == 0)")).unwrap();
        let space = kernel.space(&[Number::Whole(1), Number::Whole(1)], Isa::Avx2, 0);
        for (name, kind) in StrategyKind::NAMED {
            let configs = kind.start(0).ask(&space, 100);
            assert_eq!(BTreeSet::from_iter(&configs).len(), 100, "{name}");
            for config in configs {
                let [a, b, c, d] = ["A", "B", "C", "D"].map(|name| config[name].to_string().parse::<i64>().unwrap());
                assert_eq!((a + 3 * b + 5 * c + 7 * d) % 1000, 0);
            }
        }
    }

    #[test]
    fn the_default_is_the_first_valid_point_as_written() {
        assert_eq!(defaults("knobs(A = [8, 4, 2], B = [1, 9]), require(A * B < 30 && B > 1)"), ["A=2,B=9"]);
        assert_eq!(defaults(&format!("{HUGE}, require(A + D > 1990)")), ["A=991,B=1,C=1,D=1000"]);
        let mixed = "knobs(W = [Way::A, Way::B], T: type = [u64, u16], X = [0.5, 1.5], ON = [false, true])";
        let needs = "require(W != Way::A, size_of::<T>() < 4, X * 2.0 > 1.0, ON || !matches!(W, Way::A | Way::B))";
        assert_eq!(defaults(&format!("{mixed}, {needs}")), ["W=Way::B,T=u16,X=1.5,ON=true"]);
    }

    #[test]
    fn only_points_that_some_call_needs_are_defaults() {
        assert_eq!(defaults("knobs(A = [8, 16, 3, 6, 1, 5]), require(n % A == 0)"), ["A=8", "A=3", "A=1"]);
        assert_eq!(defaults("knobs(A = [8, 16, 2, 4]), require(x.len() >= 2 * A)"), ["A=8", "A=2"]);
        assert_eq!(defaults(&format!("{HUGE}, require(A * B + C * D <= n)")), ["A=1,B=1,C=1,D=1"]);
    }

    #[test]
    fn an_empty_space_names_the_constraint() {
        let error = |needs: &str| kernel(&format!("{HUGE}, {needs}")).err().unwrap();
        assert!(
            error("require(A < B), require(B + D > 2000)").starts_with("no configuration meets `require(B+D>2000)`;")
        );
        assert!(error("require(D > 9), require(D < 5)").contains("`require(D>9)` and `require(D<5)`"));
        assert!(error("require((2 * A + 2 * B + 2 * C) % 2 == 1)").contains("within the limit"));
    }

    #[test]
    fn records_are_checked_against_the_declaration() {
        let kernel = kernel("knobs(A = [1, 2, 3]), require(A != 2)").unwrap();
        let check = |value: Value, isa| {
            kernel.check(&Config::from([("A".into(), value), (ISA.into(), Value::Word("avx2".into()))]), isa)
        };
        assert_eq!(check(Value::Number(3), Isa::Avx2), Ok(()));
        assert!(check(Value::Number(3), Isa::Portable).unwrap_err().contains("cannot run"));
        assert!(check(Value::Number(2), Isa::Avx2).unwrap_err().contains("require(A!=2)"));
        assert!(check(Value::Word("exit(1)".into()), Isa::Avx2).unwrap_err().contains("no value of `A`"));
    }
}
