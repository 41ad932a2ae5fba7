//! What a loop kernel's harness is asked to set up.

use tune_loops::{LoopKernel, Sizes};
use tune_runner::{Artifact, Setup};

/// A case, and the other sizes on which finalists are checked.
pub struct Problem<'a> {
    pub kernel: &'a LoopKernel,
    /// Its position in the attribute.
    pub case: usize,
    pub sizes: Sizes,
    pub awkward: Vec<Sizes>,
    pub seed: u64,
}

impl Problem<'_> {
    /// The first line of the harness's `open` or `fits` request.
    pub fn request(&self, verb: &str) -> String {
        let words =
            |sizes: &Sizes| self.kernel.harness_numbers(sizes).iter().map(|it| format!(" {it}")).collect::<String>();
        let all: Vec<_> = [&self.sizes].into_iter().chain(&self.awkward).map(words).collect();
        format!("{verb} {} {}{}", self.case, self.seed >> 1, all.join(" /"))
    }

    /// With the body as written for a reference.
    pub fn setup(&self) -> Setup {
        Setup::Loop { opening: self.request("open"), reference: Artifact::Original, cut_short: None }
    }
}
