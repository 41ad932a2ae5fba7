//! The data that a pass works on. The files of `execute` add the operations, as methods of [`LiftingPass`].

mod guess;
mod loops;
mod memory;
mod pass;
mod path;
mod value;

pub use self::guess::{CarriedCell, CarriedValue, ExitTest, LoopGuess, Motion, Odometer, TriedTurn, bias};
pub use self::loops::{HomeBuffers, LateWrap, LoopMode, OpenLoop, RunningLoop};
pub use self::memory::{Allocation, ArrayRange, Content, Object, Slot, WantedAccess};
pub use self::pass::{Approach, ArrayOrder, ArrayOrders, LearntFacts, LiftingPass, MAX_STEPS, PassInputs};
pub use self::path::{Arm, Edge, PathState, Stack};
pub use self::value::{Base, Part, Pointer, Value};
