//! The size of a knob kernel's space, for showing. It needs no case, so no expression has to be compiled for it.

use fastrand::Rng;
use tune_loops::Isa;

use crate::KnobKernel;
use crate::constraint::{Scope, only};

/// A larger space is sampled this often, not counted.
const MOST_POINTS: usize = 20_000;

impl KnobKernel {
    /// The configurations that some call may use on a CPU of level `isa`.
    pub fn space_size(&self, isa: Isa) -> f64 {
        let counts: Vec<_> = self.constraints.everything.iter().map(|&(_, last)| last + 1).collect();
        let all: f64 = counts.iter().map(|&count| count as f64).product();
        let (tried, mut rng) = (all.min(MOST_POINTS as f64), Rng::with_seed(0));
        let point = |mut rest: usize| {
            let position = |&count: &usize| {
                let position = if tried < all { rng.usize(..count) } else { rest % count };
                rest /= count;
                position
            };
            counts.iter().map(position).collect()
        };
        let is_valid = |point: &Vec<usize>| self.constraints.may_hold(Scope::any_call(&only(point)));
        let valid = if self.syntax.attribute.requires.is_empty() {
            tried
        } else {
            (0..tried as usize).map(point).filter(is_valid).count().max(1) as f64
        };
        let levels = [Isa::Avx512, Isa::Avx2, Isa::Portable].into_iter().filter(|&level| isa.includes(level));
        (all * valid / tried).round() * levels.count() as f64
    }
}

#[cfg(test)]
mod tests {
    use tune_syntax::Kernel;

    use super::*;

    fn size(attribute: &str, isa: Isa) -> f64 {
        let syntax = Kernel::parse(attribute.parse().unwrap(), "fn f(n: usize) {}".parse().unwrap()).unwrap();
        KnobKernel::new(syntax, String::new()).unwrap().space_size(isa)
    }

    #[test]
    fn a_small_space_is_counted_and_a_large_one_estimated() {
        assert_eq!(size("knobs()", Isa::Avx512), 3.0);
        assert_eq!(size("knobs(A = 1..=4, B = 1..=4), require(A < B, n > A)", Isa::Avx2), 12.0);
        let half = size("knobs(A = 1..=1000, B = 1..=1000), require(A < B)", Isa::Neon);
        assert!((480e3..520e3).contains(&half), "{half}");
    }
}
