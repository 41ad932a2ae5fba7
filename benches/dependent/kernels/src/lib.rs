//! Each kernel `name` comes with `name_plain`, its body as written, and `name_schedule`.

// The loops are as people write them.
#![allow(clippy::needless_range_loop, clippy::manual_memcpy)]

pub mod dependent;
pub mod more;
pub mod narrow;
pub mod with_libm;
