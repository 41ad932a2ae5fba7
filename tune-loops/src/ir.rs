//! The body as written, as loops and assignments.
//!
//! Every loop counts from zero by one. A variable is an array of one element, so that one dependence test serves
//! variables and slices alike. An assignment under a false guard stores the old value; `branches` then makes loops
//! under such guards skippable.

use std::collections::{BTreeMap, BTreeSet};

use crate::bounds::Floors;
use crate::expr::{Access, Expr, Exprs};
use crate::poly::Poly;
use crate::scalar::Scalar;

/// A number or a slice that generated code is handed: an argument, a field of one, or a constant of the crate.
#[derive(Clone, Debug)]
pub struct Parameter {
    pub source: Source,
    pub kind: ParameterKind,
}

/// Where a parameter is found, as `root` followed by `path`.
#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    /// Its position in the signature, unless it is an item of the crate.
    pub argument: Option<usize>,
    pub root: String,
    /// Such as `.weights`.
    pub path: String,
    /// Whether that is a reference to it.
    pub is_borrowed: bool,
}

impl Source {
    /// As Rust.
    pub fn place(&self) -> String {
        format!("{}{}", self.root, self.path)
    }

    pub fn field(&self, name: &str) -> Self {
        Self { path: format!("{}.{name}", self.path), ..self.clone() }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum ParameterKind {
    /// A size may be part of polynomials, and must not be negative.
    Number {
        kind: Scalar,
        is_size: bool,
    },
    Slice(Slice),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Slice {
    pub holder: Holder,
    pub is_written: bool,
    /// Of one element.
    pub bytes: i64,
    pub leaves: Vec<Leaf>,
}

/// What has the elements of a slice.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Holder {
    Slice,
    Vector,
    Array,
    /// A single number that is written.
    Number,
}

/// The numbers of one field in every element of a slice. They are an array of their own.
#[derive(Clone, Debug, PartialEq)]
pub struct Leaf {
    pub array: usize,
    /// From an element to the first of them, such as `.quants[0]`.
    pub path: String,
    /// The stride and the length of each array on that path.
    pub shape: Vec<(i64, i64)>,
}

impl Parameter {
    /// As records and messages spell it.
    pub fn name(&self) -> String {
        self.source.place().trim_start_matches("r#").to_owned()
    }

    /// Whether it is an argument itself, which the harness can make in any size.
    pub fn is_argument(&self) -> bool {
        self.source.argument.is_some() && self.source.path.is_empty()
    }

    pub fn slice(&self) -> Option<&Slice> {
        if let ParameterKind::Slice(slice) = &self.kind { Some(slice) } else { None }
    }

    pub fn is_flag(&self) -> bool {
        matches!(self.kind, ParameterKind::Number { kind: Scalar::Bool, .. })
    }

    pub fn is_size(&self) -> bool {
        matches!(self.kind, ParameterKind::Number { is_size: true, .. })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    pub name: String,
    pub element: Scalar,
    pub storage: Storage,
    /// It does not depend on loops.
    pub length: Poly,
    pub guard: Guard,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Storage {
    /// A leaf of this parameter.
    Input(usize),
    Variable,
    /// An array or a `vec!` of the body, or a temporary that a transformation made.
    Local,
    /// Constants, as in [`Op::Constant`](crate::expr::Op::Constant).
    Table(Vec<u64>),
    /// The elements of this array that one stage reads and never writes.
    Alias(usize),
    /// This array, read two neighbours at a time into an [`Op::Pair`](crate::expr::Op::Pair).
    Pairs(usize),
}

/// When an index may be out of bounds, because only a guard keeps the body from using it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Guard {
    Never,
    /// Only beneath an [`Op::Holds`](crate::expr::Op::Holds), so not in a stage that has none.
    ByPosition,
    Always,
}

/// What must hold of the sizes for generated code to run. None mentions a loop's counter.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Condition {
    NotNegative(Poly),
    /// The last is not negative, unless one of the others is.
    Provided(Vec<Poly>, Poly),
    /// The value does not overflow.
    Fits(Poly),
    /// No two points of this box of `(stride, extent)` have the same offset.
    Distinct(Vec<(Poly, Poly)>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Axis {
    pub id: usize,
    pub name: String,
    /// A loop whose extent is negative is empty.
    pub extent: Poly,
}

impl Axis {
    /// The name of a loop of one turn that stands for an `if`. Its first statement leaves it where that is not taken.
    pub const BRANCH: &str = "a branch";

    pub fn is_branch(&self) -> bool {
        self.name == Self::BRANCH
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Assignment {
    pub to: Access,
    pub value: Expr,
    /// Whether the array starts its life here. For a local array that is all it does.
    pub declares: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Statement {
    Loop(Axis, Vec<Statement>),
    Assign(Assignment),
    /// Declares a flag, and where that is true leaves the loop with this id, or else the function.
    Leave(Assignment, Option<usize>),
    /// Only in [`Function::inspection`].
    Check(Check),
}

/// What must hold of the data for generated code to run.
#[derive(Clone, Debug, PartialEq)]
pub struct Check {
    pub when: Expr,
    pub test: Expr,
    /// A value of the sizes alone. Where it is not negative, the test cannot fail.
    pub margin: Option<Poly>,
}

impl Statement {
    /// Calls `visit` for each assignment, with the loops around it from `self` inwards.
    pub fn each_assignment<'a>(&'a self, visit: &mut dyn FnMut(&[&'a Axis], &'a Assignment)) {
        self.walk(&mut Vec::new(), visit);
    }

    fn walk<'a>(&'a self, loops: &mut Vec<&'a Axis>, visit: &mut dyn FnMut(&[&'a Axis], &'a Assignment)) {
        match self {
            Self::Assign(assignment) | Self::Leave(assignment, _) => visit(loops, assignment),
            Self::Loop(axis, body) => {
                loops.push(axis);
                body.iter().for_each(|statement| statement.walk(loops, visit));
                loops.pop();
            }
            Self::Check(_) => {}
        }
    }

    /// Whether it, or any statement in it, passes `test`.
    pub fn any(&self, test: &dyn Fn(&Self) -> bool) -> bool {
        test(self) || matches!(self, Self::Loop(_, body) if body.iter().any(|inner| inner.any(test)))
    }

    /// Whether it has an exit, other than the one that skips a whole [branch](Axis::BRANCH).
    pub fn has_leave(&self) -> bool {
        match self {
            Self::Leave(..) => true,
            Self::Loop(axis, body) => body[usize::from(axis.is_branch())..].iter().any(Self::has_leave),
            Self::Assign(_) | Self::Check(_) => false,
        }
    }

    pub fn change(&mut self, change: &mut dyn FnMut(&mut Assignment)) {
        match self {
            Self::Assign(assignment) | Self::Leave(assignment, _) => change(assignment),
            Self::Loop(_, body) => body.iter_mut().for_each(|statement| statement.change(change)),
            Self::Check(_) => {}
        }
    }

    /// Replaces a loop's counter throughout.
    pub fn fix(&mut self, axis: usize, counter: &Poly, exprs: &mut Exprs) {
        if let Self::Loop(inner, body) = self {
            inner.extent = inner.extent.at(axis, counter);
            return body.iter_mut().for_each(|statement| statement.fix(axis, counter, exprs));
        }
        self.change(&mut |assignment| {
            assignment.to.index = assignment.to.index.at(axis, counter);
            assignment.value = exprs.reindex(assignment.value, &|index| index.at(axis, counter));
        });
    }

    /// The arrays that it reads or writes.
    pub fn arrays(&self, exprs: &Exprs) -> BTreeSet<usize> {
        let mut arrays = BTreeSet::new();
        self.each_assignment(&mut |_, it| {
            arrays.extend(exprs.loads([it.value]).iter().chain([&it.to]).map(|it| it.array))
        });
        arrays
    }
}

/// Drops the statements that fail `keep`, at any depth, and the loops that this empties.
pub fn retain(statements: &mut Vec<Statement>, keep: &dyn Fn(&Statement) -> bool) {
    statements.retain_mut(|statement| match statement {
        Statement::Loop(_, body) => {
            retain(body, keep);
            !body.is_empty()
        }
        other => keep(other),
    });
}

/// The arrays that start their lives in `statements`.
pub fn declared(statements: &[Statement]) -> BTreeSet<usize> {
    let mut arrays = BTreeSet::new();
    statements.iter().for_each(|it| it.each_assignment(&mut |_, it| arrays.extend(it.declares.then_some(it.to.array))));
    arrays
}

/// Whether `statements` assign to anything that they do not declare.
pub fn has_effects(statements: &[Statement]) -> bool {
    let own = declared(statements);
    let is_foreign = |statement: &Statement| matches!(statement, Statement::Assign(it) if !own.contains(&it.to.array));
    statements.iter().any(|statement| statement.any(&is_foreign))
}

/// Where a point of the body is reached.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reached {
    /// Nothing that is written later changes it.
    pub taken: Expr,
    /// The same condition made of sizes, counters and numbers that are passed in, if it can be.
    pub without_loads: Option<Expr>,
}

/// A variable whose type was inferred, for rustc to confirm.
#[derive(Clone, Debug)]
pub struct Inferred {
    /// Which `let` of the body, in source order.
    pub statement: usize,
    pub name: syn::Ident,
    pub kind: Scalar,
}

/// A part of the returned value.
#[derive(Clone, Debug)]
pub struct Returned {
    pub array: usize,
    /// From the whole value to this part, such as `.0`.
    pub path: String,
    /// Of a number, an array of numbers at any depth, or one element of a vector of those.
    pub rust_type: String,
    /// The elements of a vector.
    pub count: Option<Poly>,
}

#[derive(Clone, Default)]
pub struct Function {
    pub parameters: Vec<Parameter>,
    /// The positions in the signature of the arguments that are references.
    pub borrowed: BTreeSet<usize>,
    pub arrays: Vec<Array>,
    pub exprs: Exprs,
    pub body: Vec<Statement>,
    /// Loops that read the data before the first write, and check what the sizes alone cannot prove.
    pub inspection: Vec<Statement>,
    pub results: Vec<Returned>,
    /// Rust that makes the returned value from the tuple `__parts`, with `__same0` and so on as proofs of their types.
    pub assembly: String,
    pub conditions: BTreeSet<Condition>,
    pub floors: Floors,
    /// Where overflow is checked, what must hold too, since the body would otherwise panic.
    pub no_overflow: BTreeSet<Condition>,
    /// Whether some of its arithmetic may overflow whatever the sizes are.
    pub may_overflow: bool,
    /// Whether it has a `debug_assert!` that the entry check leaves out.
    pub has_debug_assertions: bool,
    /// Where each loop is reached, by its id, and each local array is declared, unless that is everywhere.
    pub loop_guards: BTreeMap<usize, Reached>,
    pub array_guards: BTreeMap<usize, Reached>,
    /// Values that had better not be negative. They give a length to the slices that a case leaves out.
    pub wishes: BTreeSet<Poly>,
    /// The slices whose length steers the body, rather than only bounding it.
    pub measured: BTreeSet<usize>,
    /// The arrays from which indices are read, and the slices that those index.
    pub index_arrays: BTreeSet<usize>,
    pub indexed_by_data: BTreeSet<usize>,
    /// What the code of each [`Data`](crate::poly::Data) computes. Its arguments are this value's positions.
    pub data: BTreeMap<String, Expr>,
    pub inferred: Vec<Inferred>,
    /// Rust, valid in the body, for what the analysis took to be true of names.
    pub assumed: BTreeSet<String>,
    /// Why the body can only run as written.
    pub obstacle: Option<String>,
    /// Whether the body itself makes vectors.
    pub allocates: bool,
    pub axes_made: usize,
}

impl Function {
    pub fn array_name(&self, array: usize) -> &str {
        &self.arrays[array].name
    }

    /// The array whose memory this one is.
    pub fn root(&self, array: usize) -> usize {
        match self.arrays[array].storage {
            Storage::Alias(other) | Storage::Pairs(other) => self.root(other),
            _ => array,
        }
    }

    pub fn new_array(&mut self, name: &str, element: Scalar, storage: Storage, length: Poly) -> usize {
        self.arrays.push(Array { name: name.to_owned(), element, storage, length, guard: Guard::Never });
        self.arrays.len() - 1
    }

    pub fn new_variable(&mut self, name: &str, element: Scalar) -> Access {
        Access { array: self.new_array(name, element, Storage::Variable, 1.into()), index: 0.into() }
    }

    /// The statement with which `array` starts its life, where no first value does that.
    pub fn declaration(&mut self, array: usize) -> Statement {
        let value = self.exprs.whole(0, self.arrays[array].element);
        Statement::Assign(Assignment { to: Access { array, index: 0.into() }, value, declares: true })
    }

    /// Another name for the memory of `array`.
    pub fn view(&mut self, array: usize, storage: Storage) -> usize {
        let view = Array { storage, ..self.arrays[array].clone() };
        self.arrays.iter().position(|known| *known == view).unwrap_or_else(|| {
            self.arrays.push(view);
            self.arrays.len() - 1
        })
    }

    pub fn new_axis(&mut self, name: &str, extent: Poly) -> Axis {
        self.axes_made += 1;
        Axis { id: self.axes_made - 1, name: name.to_owned(), extent }
    }

    pub fn assume(&mut self, conditions: impl IntoIterator<Item = Condition>) {
        for condition in conditions {
            match &condition {
                Condition::NotNegative(margin) if margin.is_never_negative() => continue,
                Condition::NotNegative(margin) => self.floors.learn(margin),
                _ => {}
            }
            self.conditions.insert(condition);
        }
    }

    /// Whether the entry check makes sure that a loop of this extent is not empty.
    pub fn is_sure(&self, extent: &Poly) -> bool {
        let margin = extent + -1;
        self.floors.prove(&margin) || self.conditions.contains(&Condition::NotNegative(margin))
    }

    /// Whether a loop of this extent runs just that many times.
    pub fn is_never_negative(&self, extent: &Poly) -> bool {
        self.floors.prove(extent) || self.is_sure(extent)
    }

    pub fn may_change(&self, array: usize) -> bool {
        match self.arrays[self.root(array)].storage {
            Storage::Input(number) => self.parameters[number].slice().is_some_and(|slice| slice.is_written),
            Storage::Table(_) => false,
            _ => true,
        }
    }

    /// Whether evaluating `expr` later could give another value.
    pub fn is_volatile(&self, expr: Expr) -> bool {
        self.exprs[expr].reads && self.exprs.loads([expr]).iter().any(|load| self.may_change(load.array))
    }

    pub fn is_result(&self, array: usize) -> bool {
        self.results.iter().any(|result| result.array == array)
    }

    /// Whether it is the body's own memory, which the caller never sees.
    pub fn is_internal(&self, array: usize) -> bool {
        matches!(self.arrays[array].storage, Storage::Local | Storage::Variable) && !self.is_result(array)
    }

    /// Whether a call's value for this parameter bears on its speed.
    pub fn steers(&self, parameter: usize) -> bool {
        self.parameters[parameter].is_size() || self.measured.contains(&parameter)
    }
}
