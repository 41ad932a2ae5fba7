//! What a group's file declares for each kernel.

pub struct Benchmark {
    /// The kernel's name, and after a space whatever tells its rows apart.
    pub name: &'static str,
    pub measure: fn(Run) -> Measurement,
    pub has_hundredth: bool,
}

impl Benchmark {
    pub const fn new(name: &'static str, measure: fn(Run) -> Measurement) -> Self {
        Self { name, measure, has_hundredth: true }
    }

    pub fn kernel(&self) -> &'static str {
        self.name.split_once(' ').map_or(self.name, |(kernel, _)| kernel)
    }
}

#[derive(Clone, Copy)]
pub struct Run {
    /// Whether it does a hundredth of the case's work.
    pub is_hundredth: bool,
    pub is_timed: bool,
}

impl Run {
    /// The extent of a kernel's only axis.
    pub fn length(self, of_case: usize) -> usize {
        if self.is_hundredth { of_case / 100 } else { of_case }
    }

    /// The extent of one of two axes.
    pub fn side(self, of_case: usize) -> usize {
        if self.is_hundredth { of_case / 10 } else { of_case }
    }
}

/// Times are the seconds of one call.
pub struct Measurement {
    pub tuned: f64,
    pub plain: f64,
    pub peers: Vec<(&'static str, f64)>,
    pub schedule: &'static str,
    /// Who differs from the body as written, and how.
    pub faults: Vec<String>,
}
