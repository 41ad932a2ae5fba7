//! The kinds of kernel, as far as they are known without building them. Backends measure and bake them.

mod analysis;
mod knobs;
mod lifted;
mod loops;
#[cfg(feature = "cuda")]
pub mod twin;

use std::ops::Deref;

use tune_knobs::KnobKernel;
use tune_loops::Instances;
use tune_loops::ir::Obstacle;

pub use self::analysis::Analysis;
pub use self::lifted::{Body, Lifted, Source};
pub use self::loops::Loops;

pub enum AnyKernel {
    Loops(Box<Loops>),
    /// In Rust or in C.
    Knobs(Box<KnobKernel>),
    #[cfg(feature = "cuda")]
    Cuda(Box<tune_knobs::CudaKernel>),
    #[cfg(feature = "cuda")]
    Twin(Box<twin::Twin>),
}

impl Deref for AnyKernel {
    type Target = dyn Analysis;

    fn deref(&self) -> &Self::Target {
        match self {
            Self::Loops(kernel) => &**kernel,
            Self::Knobs(kernel) => &**kernel,
            #[cfg(feature = "cuda")]
            Self::Cuda(kernel) => &**kernel,
            #[cfg(feature = "cuda")]
            Self::Twin(kernel) => &**kernel,
        }
    }
}

impl AnyKernel {
    pub fn loops(&self) -> Option<&Loops> {
        if let Self::Loops(loops) = self { Some(loops) } else { None }
    }

    /// Whether it is of a kind whose body is lifted, and has not been.
    pub(crate) fn awaits_lifting(&self) -> bool {
        match self {
            Self::Loops(loops) => loops.lifted.get().is_none(),
            #[cfg(feature = "cuda")]
            Self::Twin(twin) => twin.lifted.get().is_none(),
            _ => false,
        }
    }

    pub(crate) fn is_lifted_apart(&self) -> bool {
        match self {
            Self::Loops(loops) => loops.lifted.get().is_some_and(|lifted| lifted.is_apart),
            #[cfg(feature = "cuda")]
            Self::Twin(twin) => twin.lifted.get().is_some_and(|lifted| lifted.is_apart),
            _ => false,
        }
    }

    /// The body of a kernel that [awaits lifting](Self::awaits_lifting).
    pub(crate) fn lift(&self, source: Result<Source<'_>, Obstacle>) -> Body {
        #[cfg(feature = "cuda")]
        if let Self::Twin(_) = self {
            return Body::Twin(Box::new(
                source.and_then(|source| source.lifter.lift_twin(source.probes, source.origin)),
            ));
        }
        Body::Loops(Box::new(match source {
            Ok(source) => source.lifter.lift(source.probes, source.origin),
            Err(obstacle) => Instances::none(self.syntax(), obstacle),
        }))
    }

    /// Takes on a body that its own [`Self::lift`] gave.
    pub(crate) fn keep(&self, Lifted { body, is_apart }: Lifted<Body>) {
        match (self, body) {
            (Self::Loops(loops), Body::Loops(body)) => drop(loops.lifted.set(Lifted { body: *body, is_apart })),
            #[cfg(feature = "cuda")]
            (Self::Twin(twin), Body::Twin(body)) => drop(twin.lifted.set(Lifted { body: *body, is_apart })),
            _ => unreachable!("a body is of its kernel's kind"),
        }
    }
}
