//! `require(…)`: read from syntax, evaluated on whole regions of a space, and written as a check of a call.
//!
//! Integers are exact, whatever their declared types. A comparison is false if either side divides by zero.

pub mod evaluate;
mod guard;
mod read;
mod solve;
pub mod term;

use crate::spelling;
use syn::Expr;

pub use self::evaluate::Scope;
pub use self::read::float_literal;
use self::term::Term;
pub use self::term::{Number, Point, Region, only};

/// One `require`, or one side of an `&&` at its top.
struct Constraint {
    term: Term,
    written: Expr,
    knobs: u64,
    reads_arguments: bool,
}

pub struct Constraints {
    list: Vec<Constraint>,
    /// The whole space.
    pub everything: Region,
}

fn named<'a>(constraints: impl IntoIterator<Item = &'a Constraint>) -> String {
    let names: Vec<_> = constraints.into_iter().map(|it| format!("`require({})`", spelling(&it.written))).collect();
    names.join(" and ")
}

impl Constraints {
    pub fn terms(&self) -> impl Iterator<Item = &Term> {
        self.list.iter().map(|constraint| &constraint.term)
    }

    /// False only if no point of the region is valid. For one point and known arguments it is exact.
    pub fn may_hold(&self, scope: Scope<'_>) -> bool {
        self.list.iter().all(|constraint| scope.truth(&constraint.term) != Some(false))
    }

    /// Like [`Self::may_hold`], asking only the constraints that read `knob`.
    pub fn may_hold_for(&self, knob: usize, scope: Scope<'_>) -> bool {
        self.list.iter().all(|it| it.knobs >> knob & 1 == 0 || scope.truth(&it.term) != Some(false))
    }

    /// A constraint that `point` breaks whatever the arguments are.
    pub fn broken_by(&self, point: &Point) -> Option<String> {
        let region = only(point);
        let broken = self.list.iter().find(|it| Scope::any_call(&region).truth(&it.term) == Some(false));
        broken.map(|constraint| named([constraint]))
    }

    /// Whether any constraint reads `knob`.
    pub fn names(&self, knob: usize) -> bool {
        self.list.iter().any(|constraint| constraint.knobs >> knob & 1 == 1)
    }

    /// The constraints that are checked on each call, in words.
    pub fn of_calls(&self) -> String {
        named(self.list.iter().filter(|constraint| constraint.reads_arguments))
    }
}
