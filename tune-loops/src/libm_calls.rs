//! Keeps the functions of the `libm` crate out of generated code where floats must keep their rounding.

use crate::ir::Obstacle;
use crate::kernel::LoopKernel;

/// What a lift makes of those functions of `libm` whose last bits generated code cannot give.
#[derive(Clone, Copy, PartialEq)]
pub enum Libm {
    Approximated,
    /// A call that gets to one runs as written.
    Kept,
}

/// The kernel that `lift` gives. Only a lifted kernel shows whether it may approximate, so that is tried first.
pub(crate) fn as_allowed(lift: &dyn Fn(Libm) -> Result<LoopKernel, Obstacle>) -> Result<LoopKernel, Obstacle> {
    let kernel = lift(Libm::Approximated)?;
    let is_wrong = |layout: &LoopKernel| layout.function.calls_libm && layout.exactness.keeps_rounding();
    if kernel.layouts().any(is_wrong) { lift(Libm::Kept) } else { Ok(kernel) }
}
