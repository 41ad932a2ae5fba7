//! Why a batch is built or measured.

use serde::{Deserialize, Serialize};

/// What a variant is built and measured for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Purpose {
    /// It will run its case alone, and may leave out code that only other sizes need.
    Trial,
    /// It may be shipped, so it is built whole and checked on other sizes too.
    Final,
    /// It is timed again with its largest inputs in memory, to decide between those that tie with warm caches.
    TieBreak,
}
