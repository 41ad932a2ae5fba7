//! Strategies choose what to try next. They build and run nothing.

mod droplet;
mod genetic;
mod grid;
mod history;
mod interface;
mod model;
mod opening;
mod point;
mod random;

pub use self::interface::{Strategy, minimize};
use self::model::{Guidance, Model};

/// The built-in strategies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum StrategyKind {
    /// [`Self::Model`], helped by the space's own estimates and by a local search around the best.
    #[default]
    Auto,
    /// Every configuration in order.
    Grid,
    /// Random draws.
    Random,
    /// Crosses and mutates the best so far. It keeps the best twelve.
    Genetic,
    /// A learned model of cost and failure ranks the candidates that evolution proposes.
    Model,
    /// Changes one knob at a time, moves only for a significant gain, and ends where there is none.
    ///
    /// It takes short steps first, and moves for a gain of at least 1% and twice the standard error.
    Droplet,
}

impl StrategyKind {
    #[doc(hidden)]
    pub const NAMED: [(&str, Self); 6] = [
        ("auto", Self::Auto),
        ("grid", Self::Grid),
        ("random", Self::Random),
        ("genetic", Self::Genetic),
        ("model", Self::Model),
        ("droplet", Self::Droplet),
    ];

    /// A new search. Within one release and platform, the same seed and costs give the same configurations.
    pub fn start(self, seed: u64) -> Box<dyn Strategy> {
        match self {
            Self::Auto => Box::new(Model::new(seed, Guidance::Everything)),
            Self::Grid => Box::new(grid::Grid::default()),
            Self::Random => Box::new(random::Random::new(seed)),
            Self::Genetic => Box::new(genetic::Genetic::new(seed)),
            Self::Model => Box::new(Model::new(seed, Guidance::TrialsAlone)),
            Self::Droplet => Box::new(droplet::Droplet::new(seed)),
        }
    }
}
