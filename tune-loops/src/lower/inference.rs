//! As much of Rust's type inference as numbers need.

use crate::scalar::Scalar;

/// A type that is known, or is the n-th that the source leaves open.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Variable {
    Known(Scalar),
    Open(usize),
}

pub(super) const USIZE: Variable = Variable::Known(Scalar::Usize);
pub(super) const BOOL: Variable = Variable::Known(Scalar::Bool);

#[derive(Default)]
pub(super) struct Inference {
    /// What each open variable was unified with, itself at first, and the type that Rust falls back on.
    links: Vec<(Variable, Option<Scalar>)>,
    opened: usize,
    first_count: Option<usize>,
}

impl Inference {
    pub fn open(&mut self, fallback: Option<Scalar>) -> Variable {
        if self.opened == self.links.len() {
            self.links.push((Variable::Open(self.opened), fallback));
        }
        self.opened += 1;
        Variable::Open(self.opened - 1)
    }

    /// Keeps the links for another pass, which meets the same literals in the same order.
    pub fn restart(&mut self) {
        self.first_count.get_or_insert(std::mem::take(&mut self.opened));
    }

    /// Whether this pass met as many open types as the first.
    pub fn is_in_step(&self) -> bool {
        self.first_count.is_none_or(|count| count == self.opened)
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
        match (self.root(left), self.root(right)) {
            (Variable::Open(kept), Variable::Open(number)) => {
                self.links[kept].1 = self.links[kept].1.or(self.links[number].1);
                self.links[number].0 = Variable::Open(kept);
            }
            (other, Variable::Open(number)) | (Variable::Open(number), other) => self.links[number].0 = other,
            _ => {}
        }
    }

    /// `None` while nothing at all is known, as for the result of `into`.
    pub fn guess(&self, variable: Variable) -> Option<Scalar> {
        match self.root(variable) {
            Variable::Known(scalar) => Some(scalar),
            Variable::Open(number) => self.links[number].1,
        }
    }

    pub fn scalar(&self, variable: Variable) -> Scalar {
        self.guess(variable).unwrap_or(Scalar::F64)
    }
}
