//! The grid and the blocks of one launch.

use std::collections::{BTreeMap, BTreeSet};

use crate::ir::ArrayId;
use crate::poly::Poly;

/// What a template tells of the body that it wrote.
#[derive(Default)]
pub struct Geometry {
    pub blocks: Poly,
    pub threads: i64,
    /// The arrays that it declares itself.
    pub declared: BTreeSet<ArrayId>,
    /// The arrays of which it needs so many copies in a row.
    pub copies: BTreeMap<ArrayId, Poly>,
}
