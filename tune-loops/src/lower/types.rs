//! As much of Rust's type inference as numeric literals need.

use syn::Type;

use crate::expr::Float;
use crate::ir::ParameterKind;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Scalar {
    Integer(&'static str),
    Float(Float),
}

pub(super) const USIZE: Variable = Variable::Known(Scalar::Integer("usize"));

/// Integer types, each with the range in which a value is known not to wrap. No upper end means that of `isize`.
const INTEGERS: [(&str, Option<i64>, Option<i64>); 10] = [
    ("usize", Some(0), None),
    ("u64", Some(0), None),
    ("u32", Some(0), Some(i32::MAX as i64)),
    ("u16", Some(0), Some(u16::MAX as i64)),
    ("u8", Some(0), Some(u8::MAX as i64)),
    ("isize", None, None),
    ("i64", None, None),
    ("i32", Some(-(i32::MAX as i64)), Some(i32::MAX as i64)),
    ("i16", Some(i16::MIN as i64), Some(i16::MAX as i64)),
    ("i8", Some(i8::MIN as i64), Some(i8::MAX as i64)),
];

impl Scalar {
    pub fn named(name: &str) -> Option<Self> {
        let floats = [Float::F32, Float::F64].into_iter().find(|float| float.name() == name).map(Self::Float);
        floats.or_else(|| INTEGERS.iter().find(|known| known.0 == name).map(|known| Self::Integer(known.0)))
    }

    pub fn of(written: &Type) -> Option<Self> {
        match bare(written) {
            Type::Path(path) if path.qself.is_none() => Self::named(&path.path.get_ident()?.to_string()),
            _ => None,
        }
    }
}

fn bare(written: &Type) -> &Type {
    match written {
        Type::Paren(inner) => bare(&inner.elem),
        Type::Group(inner) => bare(&inner.elem),
        other => other,
    }
}

pub(super) fn parameter_kind(written: &Type) -> Option<ParameterKind> {
    if let Type::Reference(reference) = bare(written)
        && let Type::Slice(slice) = bare(&reference.elem)
        && let Some(Scalar::Float(element)) = Scalar::of(&slice.elem)
    {
        return Some(ParameterKind::Slice { element, mutable: reference.mutability.is_some() });
    }
    Some(match Scalar::of(written)? {
        Scalar::Integer(name) => ParameterKind::Integer(name),
        Scalar::Float(float) => ParameterKind::Float(float),
    })
}

/// A type that is known, or is that of the n-th untyped literal.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Variable {
    Known(Scalar),
    Open(usize),
}

#[derive(Default)]
pub(super) struct Types {
    /// What each open variable was unified with; itself at first.
    links: Vec<Variable>,
    opened: usize,
    solved: bool,
}

impl Types {
    pub fn open(&mut self) -> Variable {
        if self.opened == self.links.len() {
            self.links.push(Variable::Open(self.opened));
        }
        self.opened += 1;
        Variable::Open(self.opened - 1)
    }

    /// The same links for a second pass, which meets the same literals in the same order.
    pub fn solved(self) -> Self {
        Self { opened: 0, solved: true, ..self }
    }

    pub fn is_solved(&self) -> bool {
        self.solved
    }

    fn root(&self, mut variable: Variable) -> Variable {
        while let Variable::Open(number) = variable
            && self.links[number] != variable
        {
            variable = self.links[number];
        }
        variable
    }

    /// Two known types that differ are rustc's to report.
    pub fn unify(&mut self, left: Variable, right: Variable) {
        match (self.root(left), self.root(right)) {
            (other, Variable::Open(number)) | (Variable::Open(number), other) => self.links[number] = other,
            _ => {}
        }
    }

    pub fn float(&self, variable: Variable) -> Float {
        match self.root(variable) {
            Variable::Known(Scalar::Float(float)) => float,
            _ => Float::F64,
        }
    }

    /// The least and the greatest value that an integer may take.
    pub fn range(&self, variable: Variable) -> (Option<i64>, Option<i64>) {
        let name = match self.root(variable) {
            Variable::Known(Scalar::Integer(name)) => name,
            _ => "i32",
        };
        INTEGERS.iter().find(|known| known.0 == name).map_or((None, None), |known| (known.1, known.2))
    }
}
