//! As much of Rust's type inference as numbers need.

use std::cell::Cell;

use crate::scalar::Scalar;

/// A type that is known, or is the n-th that the source leaves open.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Variable {
    Known(Scalar),
    Open(usize),
}

pub(super) const USIZE: Variable = Variable::Known(Scalar::Usize);
pub(super) const BOOL: Variable = Variable::Known(Scalar::Bool);

type Derivation = fn(Scalar) -> Scalar;

#[derive(Default)]
pub(super) struct Inference {
    /// What each open variable was unified with, itself at first, and the type that Rust falls back on.
    links: Vec<(Variable, Option<Scalar>)>,
    opened: usize,
    first_count: Option<usize>,
    /// Types that follow from one which the first pass did not know yet.
    derived: Vec<(Variable, Derivation, Variable)>,
    /// The types of variables that nothing else may tell.
    presumed: Vec<(Variable, Scalar)>,
    /// Guesses that chose an `impl` or became a type. What follows from a wrong one seems to confirm it.
    relied_on: Vec<(Variable, Scalar)>,
    has_conflict: bool,
    /// Whether code was made from a type that rustc need not share.
    has_guessed: Cell<bool>,
}

impl Inference {
    pub fn open(&mut self, fallback: Option<Scalar>) -> Variable {
        if self.opened == self.links.len() {
            self.links.push((Variable::Open(self.opened), fallback));
        }
        self.opened += 1;
        Variable::Open(self.opened - 1)
    }

    /// The type that `derive` makes of `from`, which may not be known yet.
    pub fn derived(&mut self, from: Variable, derive: Derivation) -> Variable {
        let guess = derive(self.scalar(from));
        if matches!(from, Variable::Known(_)) {
            return Variable::Known(guess);
        }
        let to = self.open(Some(guess));
        if self.is_known(from) || self.is_solved() {
            self.unify(to, Variable::Known(guess));
        } else {
            self.derived.push((from, derive, to));
        }
        to
    }

    pub fn presume(&mut self, variable: Variable, scalar: Scalar) {
        self.presumed.push((variable, scalar));
    }

    /// Keeps the links for another pass, which meets the same literals in the same order.
    pub fn restart(&mut self) {
        for (variable, scalar) in std::mem::take(&mut self.presumed) {
            if !self.is_known(variable) {
                self.unify(variable, Variable::Known(scalar));
                self.relied_on.push((variable, scalar));
            }
        }
        for (from, derive, to) in std::mem::take(&mut self.derived) {
            self.unify(to, Variable::Known(derive(self.scalar(from))));
        }
        self.first_count.get_or_insert(std::mem::take(&mut self.opened));
    }

    /// Whether a guess may be wrong, or this pass met other open types than the first.
    pub fn is_in_doubt(&self, has_seen_all: bool) -> bool {
        let is_confirmed = |&(variable, scalar): &(Variable, Scalar)| {
            has_seen_all && !self.has_conflict && self.guess(variable) == Some(scalar)
        };
        self.has_guessed.get()
            || !self.relied_on.iter().all(is_confirmed)
            || self.first_count.is_some_and(|count| count != self.opened)
    }

    /// Notes that a choice hangs on `variable`.
    pub fn rely_on(&mut self, variable: Variable) {
        if !self.is_known(variable) {
            self.relied_on.push((variable, self.scalar(variable)));
        }
    }

    pub fn is_known(&self, variable: Variable) -> bool {
        matches!(self.root(variable), Variable::Known(_))
    }

    pub fn is_solved(&self) -> bool {
        self.first_count.is_some()
    }

    fn root(&self, mut variable: Variable) -> Variable {
        while let Variable::Open(number) = variable
            && self.links[number].0 != variable
        {
            variable = self.links[number].0;
        }
        variable
    }

    /// Two known types that differ are rustc's to report.
    pub fn unify(&mut self, left: Variable, right: Variable) {
        // A later pass has used both types by now.
        let is_late = self.is_solved() && self.guess(left) != self.guess(right);
        *self.has_guessed.get_mut() |= is_late && !(self.is_known(left) && self.is_known(right));
        match (self.root(left), self.root(right)) {
            (Variable::Open(kept), Variable::Open(number)) => {
                self.links[kept].1 = self.links[kept].1.or(self.links[number].1);
                self.links[number].0 = Variable::Open(kept);
            }
            (other, Variable::Open(number)) | (Variable::Open(number), other) => self.links[number].0 = other,
            (left, right) => self.has_conflict |= left != right,
        }
    }

    /// `None` while nothing at all is known, as for the result of `into`.
    pub fn guess(&self, variable: Variable) -> Option<Scalar> {
        match self.root(variable) {
            Variable::Known(scalar) => Some(scalar),
            Variable::Open(number) => self.links[number].1,
        }
    }

    /// After the first pass, a type of which nothing is known leaves the kernel in doubt.
    pub fn scalar(&self, variable: Variable) -> Scalar {
        let guess = self.guess(variable);
        self.has_guessed.set(self.has_guessed.get() || (guess.is_none() && self.is_solved()));
        guess.unwrap_or(Scalar::F64)
    }
}
