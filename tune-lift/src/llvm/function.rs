//! Functions, their blocks and their instructions.

use super::types::{Operand, Type, Typed};

#[derive(Clone, Debug)]
pub enum Operation<'a> {
    /// An operator that works lane by lane, with its flags or its predicate. Its type is that of the result.
    Apply {
        name: &'a str,
        flags: Vec<&'a str>,
        ty: Type,
        operands: Vec<Typed>,
    },
    /// A pointer, a constant offset, and each index with its stride.
    Address(Operand, i64, Vec<(Typed, i64)>),
    Load(Type, Operand),
    Store(Typed, Operand),
    /// Reserves this many bytes of the stack.
    Alloca(i64),
    Call {
        function: String,
        ty: Type,
        arguments: Vec<Typed>,
    },
    /// Takes out the field at a position, or with a second operand replaces it.
    Field(usize, Vec<Typed>),
    /// `extractelement`, `insertelement` or `shufflevector`.
    Lanes(&'a str, Vec<Typed>),
    /// No instruction of LLVM's: the pointer of a vector, once that has made room for more.
    Grow(Operand),
    /// No instruction of LLVM's: a value that came of dropped code, with why it is an obstacle if it is used.
    Withheld(&'static str),
    /// An instruction that is not on the lists, with its opcode.
    Unknown(&'a str),
}

#[derive(Clone, Debug)]
pub struct Instruction<'a> {
    pub result: Option<usize>,
    pub operation: Operation<'a>,
    /// Its `DILocation`.
    pub location: Option<u32>,
}

#[derive(Clone, Debug)]
pub struct Phi {
    pub result: usize,
    pub ty: Type,
    /// The value from each block.
    pub incoming: Vec<(Operand, usize)>,
}

/// Unwinding is left out, since no known function unwinds.
#[derive(Clone, Debug, Default)]
pub enum Terminator {
    Jump(usize),
    Branch(Operand, usize, usize),
    /// The block for each value, then that for the rest.
    Switch(Typed, Vec<(i128, usize)>, usize),
    Return,
    #[default]
    Unreachable,
}

#[derive(Clone, Debug, Default)]
pub struct Block<'a> {
    pub phis: Vec<Phi>,
    pub instructions: Vec<Instruction<'a>>,
    pub terminator: Terminator,
    /// The `DILocation` of the terminator.
    pub location: Option<u32>,
    pub variables: Vec<VariableRecord>,
    /// The value that its terminator returns.
    pub returned: Option<Operand>,
}

/// Says that a variable of the source gets a value here.
#[derive(Clone, Debug)]
pub struct VariableRecord {
    /// Its `DILocalVariable`.
    pub variable: u32,
    pub value: Option<usize>,
}

pub struct Function<'a> {
    /// The first is the entry.
    pub blocks: Vec<Block<'a>>,
    /// Its arguments are the first values.
    pub arguments: usize,
    pub values: usize,
    /// Its `DISubprogram`.
    pub subprogram: Option<u32>,
}

impl Terminator {
    /// Goes to `new` wherever it went to `old`.
    pub fn redirect(&mut self, old: usize, new: usize) {
        let targets = match self {
            Self::Jump(target) => vec![target],
            Self::Branch(_, then, otherwise) => vec![then, otherwise],
            Self::Switch(_, cases, rest) => cases.iter_mut().map(|(_, target)| target).chain([rest]).collect(),
            Self::Return | Self::Unreachable => Vec::new(),
        };
        targets.into_iter().filter(|target| **target == old).for_each(|target| *target = new);
    }

    pub fn successors(&self) -> Vec<usize> {
        match self {
            Self::Jump(target) => vec![*target],
            Self::Branch(_, then, otherwise) => vec![*then, *otherwise],
            Self::Switch(_, cases, rest) => cases.iter().map(|(_, target)| *target).chain([*rest]).collect(),
            Self::Return | Self::Unreachable => Vec::new(),
        }
    }
}
