//! The body as written, as loops and assignments.
//!
//! Every loop counts from zero by one. Indices and extents are linear in the counters. A float variable is an
//! array of one element, so that one dependence test serves variables and slices alike.

use std::collections::BTreeSet;

use crate::expr::{Access, Expr, Exprs, Float};
use crate::poly::Poly;

#[derive(Clone, Debug)]
pub struct Parameter {
    pub name: String,
    pub kind: ParameterKind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ParameterKind {
    /// With its type's name.
    Integer(&'static str),
    Float(Float),
    Slice {
        element: Float,
        mutable: bool,
    },
}

impl ParameterKind {
    pub fn rust_type(self) -> String {
        match self {
            Self::Integer(name) => name.into(),
            Self::Float(float) => float.name().into(),
            Self::Slice { element, mutable } => format!("&{}[{}]", if mutable { "mut " } else { "" }, element.name()),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Array {
    pub element: Float,
    /// `None` for a variable.
    pub parameter: Option<usize>,
}

/// An integer that is no polynomial. Its operands do not depend on loops, and must not be negative.
#[derive(Clone, Debug, PartialEq)]
pub struct Derived {
    pub op: DerivedOp,
    pub left: Poly,
    pub right: Poly,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DerivedOp {
    Quotient,
    Remainder,
    Min,
    Max,
}

impl DerivedOp {
    pub fn apply(self, left: i64, right: i64) -> Option<i64> {
        match self {
            Self::Quotient => left.checked_div(right),
            Self::Remainder => left.checked_rem(right),
            Self::Min => Some(left.min(right)),
            Self::Max => Some(left.max(right)),
        }
    }
}

/// What must hold of the sizes for generated code to run. None mentions a loop's counter.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Condition {
    NotNegative(Poly),
    /// The value does not overflow.
    Fits(Poly),
    /// No two points of this box of `(stride, extent)` have the same offset.
    Distinct(Vec<(Poly, Poly)>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Axis {
    pub id: usize,
    pub name: String,
    pub extent: Poly,
}

#[derive(Clone, Debug)]
pub struct Assignment {
    pub to: Access,
    pub value: Expr,
    /// Whether this is the `let` of a variable.
    pub declares: bool,
}

#[derive(Clone, Debug)]
pub enum Statement {
    Loop(Axis, Vec<Statement>),
    Assign(Assignment),
}

impl Statement {
    /// Calls `visit` for each assignment, with the loops around it from `self` inwards.
    pub fn each_assignment<'a>(&'a self, visit: &mut dyn FnMut(&[&'a Axis], &'a Assignment)) {
        self.walk(&mut Vec::new(), visit);
    }

    fn walk<'a>(&'a self, loops: &mut Vec<&'a Axis>, visit: &mut dyn FnMut(&[&'a Axis], &'a Assignment)) {
        match self {
            Self::Assign(assignment) => visit(loops, assignment),
            Self::Loop(axis, body) => {
                loops.push(axis);
                body.iter().for_each(|statement| statement.walk(loops, visit));
                loops.pop();
            }
        }
    }
}

/// A variable whose type was inferred, for rustc to confirm.
#[derive(Clone, Debug)]
pub struct Inferred {
    /// Which `let` of the body, in source order.
    pub statement: usize,
    pub name: syn::Ident,
    pub float: Float,
}

#[derive(Clone, Default)]
pub struct Function {
    pub parameters: Vec<Parameter>,
    pub arrays: Vec<Array>,
    pub derived: Vec<Derived>,
    pub exprs: Exprs,
    pub body: Vec<Statement>,
    /// The variable that holds the returned value.
    pub result: Option<usize>,
    pub conditions: BTreeSet<Condition>,
    /// The slices whose length steers the body, rather than only bounding it.
    pub measured: BTreeSet<usize>,
    pub inferred: Vec<Inferred>,
}

impl Function {
    pub fn array_name(&self, array: usize) -> &str {
        self.arrays[array].parameter.map_or("a variable", |number| &self.parameters[number].name)
    }
}
