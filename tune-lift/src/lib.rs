//! From the LLVM IR that rustc makes of a kernel to loops that can be scheduled.
//!
//! Nothing here interprets Rust. The lifter knows a closed list of instructions and functions, and runs them on
//! symbols. A block that panics or holds anything else is left to the body as written, and the entry check makes sure
//! that a call does not get there. Internal to `autotune`: any release may change it.

mod execute;
mod flow;
mod layout;
mod llvm;
mod regions;
mod rounds;
mod stores;

use tune_loops::ir::{Function, Obstacle, Position};
use tune_loops::{Calls, Instances};
use tune_syntax::loops::{Probe, Probes};

pub use tune_base::replay::{UNCHECKED, lifting_arguments};

pub use self::rounds::{Compiled, compile_in_rounds, uncallable};

/// What the cases of a kernel that is compiled without `autotune` may call. Only their types matter.
pub const INPUTS: &str = "extern crate self as tune_runtime;
pub mod inputs {
    pub fn random<T>(_: usize) -> Vec<T> { loop {} }
    pub fn random_in<T>(_: usize, _: impl std::ops::RangeBounds<T>) -> Vec<T> { loop {} }
}
";

/// The text of an LLVM module with probes, ready to be lifted.
pub struct Lifter<'a>(llvm::Module<'a>);

impl<'a> Lifter<'a> {
    pub fn new(source: &'a str) -> Self {
        Self(llvm::Module::new(source))
    }

    /// `origin` gives the place in the user's source for one in what was compiled.
    pub fn lift(&self, probes: &Probes, origin: &dyn Fn(Position) -> Option<Position>) -> Instances {
        let layouts = layout::Layouts::new(&self.0);
        Instances::lift(probes, &|probe, libm| {
            relocated(execute::lift(&self.0, &layouts, probe, Calls::Usual, libm), origin)
        })
    }

    /// The same for a GPU.
    #[cfg(feature = "cuda")]
    pub fn lift_twin(
        &self,
        probes: &Probes,
        origin: &dyn Fn(Position) -> Option<Position>,
    ) -> Result<tune_loops::cuda::GpuKernel, Obstacle> {
        let layouts = layout::Layouts::new(&self.0);
        let lift = |probe: &Probe, calls| {
            relocated(execute::lift(&self.0, &layouts, probe, calls, tune_loops::Libm::Kept), origin)
        };
        tune_loops::cuda::GpuKernel::new(probes, &lift)
    }

    /// Lifts regions for the `instances` that need them, from a module in which the kernel offers its regions.
    pub fn divide(&self, probes: &Probes, instances: &mut Instances) {
        let layouts = layout::Layouts::new(&self.0);
        let find = |probe: &Probe, is_generic: bool| regions::offered(&self.0, probe, is_generic);
        instances.divide(probes, &find, &|probe, libm| execute::lift(&self.0, &layouts, probe, Calls::Usual, libm));
    }
}

fn relocated(
    lifted: Result<Function, Obstacle>,
    origin: &dyn Fn(Position) -> Option<Position>,
) -> Result<Function, Obstacle> {
    let relocate = |obstacle: Obstacle| Obstacle { position: obstacle.position.and_then(origin), ..obstacle };
    let mut function = lifted.map_err(relocate)?;
    function.skipped = function.skipped.into_iter().map(relocate).collect();
    let positions = function.positions.into_iter();
    function.positions = positions.filter_map(|(id, position)| Some((id, origin(position)?))).collect();
    let others = function.other_layouts.into_iter().map(|other| relocated(Ok(other), origin));
    function.other_layouts = others.collect::<Result<_, _>>()?;
    Ok(function)
}
