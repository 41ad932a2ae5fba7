//! What lifting reads, and what it makes of a kernel.

use tune_lift::Lifter;
use tune_loops::Instances;
use tune_loops::ir::Position;
use tune_syntax::loops::Probes;

/// The LLVM IR of one kernel.
pub struct Source<'a> {
    pub lifter: &'a Lifter<'a>,
    pub probes: &'a Probes,
    /// The place in the user's source for one in what was compiled.
    pub origin: &'a dyn Fn(Position) -> Option<Position>,
}

pub struct Lifted<T> {
    pub body: T,
    /// Whether it was compiled apart from its crate.
    pub is_apart: bool,
}

/// The lifted body of either kind of kernel that has one.
pub enum Body {
    Loops(Box<Instances>),
    #[cfg(feature = "cuda")]
    Twin(Box<Result<tune_loops::cuda::GpuKernel, tune_loops::ir::Obstacle>>),
}

impl Body {
    /// What may yet be divided into regions.
    pub fn instances(&mut self) -> Option<&mut Instances> {
        match self {
            Self::Loops(instances) => Some(instances),
            #[cfg(feature = "cuda")]
            Self::Twin(_) => None,
        }
    }
}
