//! Which transformations a form may use.

#[derive(Clone, Copy, Default)]
pub(super) struct Recipe {
    /// Whether outer loops are split and moved inwards, and in strips of how many iterations.
    pub strip: Option<i64>,
    /// Whether a loop that holds only another stays whole, so that the strips are of the innermost such loop.
    pub keeps_batches: bool,
    pub is_threaded: bool,
    /// Whether a strip is the whole loop, and threads may divide loops at every depth.
    pub is_for_gpu: bool,
    /// Whether loops that keep their order get vectors too, as sweeps or across the points of a loop around them.
    pub has_sweeps: bool,
    pub reshape: Option<Reshape>,
    /// Whether the constant loops over a block of bytes are written out, however long.
    pub unrolls_blocks: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reshape {
    /// So many rows of a two-dimensional recurrence at once.
    Wavefronts(i64),
    /// So many passes over a grid while it is in the caches.
    TimeTiles(i64),
    Histograms,
    /// Totals in parts, for threads.
    Chunks,
}

impl Reshape {
    pub const ALL: [Self; 6] = [
        Self::Wavefronts(4),
        Self::Wavefronts(8),
        Self::TimeTiles(8),
        Self::TimeTiles(16),
        Self::Histograms,
        Self::Chunks,
    ];

    pub fn name(self) -> String {
        match self {
            Self::Wavefronts(rows) => format!("skewed-{rows}"),
            Self::TimeTiles(passes) => format!("time-tiled-{passes}"),
            Self::Histograms => "private".into(),
            Self::Chunks => "chunked".into(),
        }
    }
}
