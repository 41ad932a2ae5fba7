//! The data that a pass works on. The files of `execute` add the operations, as methods of [`LiftingPass`].

mod guess;
mod loops;
mod memory;
mod pass;
mod path;
mod value;

pub use self::guess::{CarriedCell, CarriedValue, ExitTest, LoopGuess, Motion, Odometer, TriedTurn, bias};
pub use self::loops::{Cursor, HomeBuffers, LateWrap, LoopMode, OpenLoop, RunningLoop, Step};
pub use self::memory::{Allocation, ArrayRange, Content, Object, Slot, WantedAccess};
pub use self::pass::{Approach, ArrayOrder, ArrayOrders, LearntFacts, LiftingPass, MAX_STEPS, PassInputs, Steering};
pub use self::path::{Arm, BoundCursor, Edge, PathState, Stack};
pub use self::value::{Base, Part, Pointer, Value};
