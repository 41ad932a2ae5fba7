//! The body as written, as loops and assignments.
//!
//! Every loop counts from zero by one. A variable is an array of one element, so that one dependence test serves
//! variables and slices alike. An assignment under a false guard stores the old value; `branches` then makes loops
//! under such guards skippable.

mod indices;
mod parameters;
mod print;
mod verify;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};

pub use self::parameters::{Filled, Holder, Hop, Leaf, Parameter, ParameterType, Returned, Slice, Source};
pub use self::verify::Scope;
use crate::expr::{Access, Expr, Exprs, Node};
pub use crate::ids::{ArrayId, AxisId, ParameterId, Table};
use crate::poly::{LowerBounds, Origin, Poly, Symbol};
use crate::scalar::Scalar;

/// A line of the user's source.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub file: String,
    pub line: u32,
}

/// Why code runs as written, and what to write instead.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Obstacle {
    pub position: Option<Position>,
    pub reason: String,
}

impl Obstacle {
    pub fn new(reason: &str) -> Self {
        Self { position: None, reason: reason.to_owned() }
    }
}

impl Display for Position {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.file, self.line)
    }
}

impl Display for Obstacle {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.position.iter().try_for_each(|position| write!(formatter, "at {position}, "))?;
        formatter.write_str(&self.reason)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    pub name: String,
    pub element: Scalar,
    pub storage: Storage,
    /// The length does not depend on loops.
    pub length: Poly,
    pub guard: Guard,
    /// Whether an element may be read before it is written, though its value is then not used.
    pub is_zeroed: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Storage {
    /// A leaf of this parameter.
    Input(ParameterId),
    Variable,
    /// An array or a `vec!` of the body, or a temporary that a transformation made.
    Local,
    /// Constants, as in [`Op::Constant`](crate::expr::Op::Constant).
    Table(Vec<u64>),
    /// The elements of this array that one stage reads and never writes.
    Alias(ArrayId),
    /// This array, read two neighbours at a time into an [`Op::Pair`](crate::expr::Op::Pair).
    Pairs(ArrayId),
    /// This array of bytes, read four neighbours at a time into a `u32`, with the first in the lowest bits.
    Quads(ArrayId),
}

impl Storage {
    /// How many neighbours one load reads.
    pub fn run(&self) -> i64 {
        match self {
            Self::Pairs(_) => 2,
            Self::Quads(_) => 4,
            _ => 1,
        }
    }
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

impl Condition {
    /// `value_of` gives `None` at an overflow.
    pub fn holds(&self, value_of: &dyn Fn(&Poly) -> Option<i64>) -> bool {
        let is_met = |margin: &Poly| value_of(margin).is_some_and(|value| value >= 0);
        match self {
            Self::NotNegative(margin) => is_met(margin),
            Self::Provided(facts, margin) => facts.iter().any(|fact| is_met(&fact.opposite())) || is_met(margin),
            Self::Fits(value) => value_of(value).is_some(),
            Self::Distinct(shape) => {
                let axes = shape.iter().map(|(stride, extent)| value_of(stride).zip(value_of(extent)));
                axes.collect::<Option<Vec<_>>>().is_some_and(|axes| tune_runtime::entry::distinct(&axes))
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Axis {
    pub id: AxisId,
    pub name: String,
    /// A loop whose extent is negative is empty.
    pub extent: Poly,
}

impl Axis {
    /// The name of a loop of one turn that stands for an `if`. Its first statement leaves it where that is not taken.
    pub const BRANCH: &str = "a branch";

    /// The name of the loop as written that takes over where a sweep ends early. It seldom makes more than one turn.
    pub const REST: &str = "the rest";

    pub fn is_branch(&self) -> bool {
        self.name == Self::BRANCH
    }

    /// Whether only an exit ends it. See [`Function::endless_axis`].
    pub fn is_endless(&self) -> bool {
        self.extent.any(&|symbol| symbol.data().is_some_and(|data| data.origin == Origin::Endless))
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
    Leave(Assignment, Option<AxisId>),
    /// Declares a variable whose value is a [symbol](Function::bound_index) until the end of its block.
    Bind(Assignment),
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
            Self::Assign(assignment) | Self::Leave(assignment, _) | Self::Bind(assignment) => visit(loops, assignment),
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
            Self::Assign(_) | Self::Bind(_) | Self::Check(_) => false,
        }
    }

    pub fn is_endless(&self) -> bool {
        matches!(self, Self::Loop(axis, _) if axis.is_endless())
    }

    /// Whether it binds an index. Such a statement must stay in one loop with those after it.
    pub fn has_bind(&self) -> bool {
        self.any(&|statement| matches!(statement, Self::Bind(_)))
    }

    pub fn change(&mut self, change: &mut dyn FnMut(&mut Assignment)) {
        match self {
            Self::Assign(assignment) | Self::Leave(assignment, _) | Self::Bind(assignment) => change(assignment),
            Self::Loop(_, body) => body.iter_mut().for_each(|statement| statement.change(change)),
            Self::Check(_) => {}
        }
    }

    /// Replaces a loop's counter throughout.
    pub fn fix(&mut self, axis: AxisId, counter: &Poly, exprs: &mut Exprs) {
        if let Self::Loop(inner, body) = self {
            inner.extent = inner.extent.at(axis, counter);
            return body.iter_mut().for_each(|statement| statement.fix(axis, counter, exprs));
        }
        self.change(&mut |assignment| {
            assignment.to.index = assignment.to.index.at(axis, counter);
            assignment.value = exprs.reindex(assignment.value, &|index| index.at(axis, counter));
        });
    }

    /// Replaces each array by the one that `new` gives for it.
    pub fn rename(&mut self, new: &dyn Fn(ArrayId) -> ArrayId, exprs: &mut Exprs) {
        self.change(&mut |assignment| {
            assignment.to.array = new(assignment.to.array);
            assignment.value =
                exprs.redirect(assignment.value, &|load| Some(Access { array: new(load.array), ..load.clone() }));
        });
    }

    /// The arrays that it reads or writes.
    pub fn arrays(&self, exprs: &Exprs) -> BTreeSet<ArrayId> {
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
pub fn declared(statements: &[Statement]) -> BTreeSet<ArrayId> {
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

#[derive(Clone, Debug, Default)]
pub struct Function {
    pub parameters: Table<ParameterId, Parameter>,
    pub arrays: Table<ArrayId, Array>,
    pub exprs: Exprs,
    pub body: Vec<Statement>,
    /// Loops that read the data before the first write, and check what the sizes alone cannot prove.
    pub inspection: Vec<Statement>,
    pub results: Vec<Returned>,
    pub conditions: BTreeSet<Condition>,
    pub lower_bounds: LowerBounds,
    /// Where each loop is reached, by its id, and each local array is declared, unless that is everywhere.
    pub loop_guards: BTreeMap<AxisId, Reached>,
    pub array_guards: BTreeMap<ArrayId, Reached>,
    /// Values that had better not be negative. They give a length to the slices that a case leaves out.
    pub length_hints: BTreeSet<Poly>,
    /// The slices whose length steers the body, rather than only bounding it.
    pub measured: BTreeSet<ParameterId>,
    /// The arrays from which indices are read, and the slices that those index.
    pub index_arrays: BTreeSet<ArrayId>,
    pub indexed_by_data: BTreeSet<ParameterId>,
    /// What the code of each [`Data`](crate::poly::Data) computes. Its arguments are this value's positions.
    pub data: BTreeMap<String, Expr>,
    /// Where each loop stands, by its id.
    pub positions: BTreeMap<AxisId, Position>,
    /// The parts that are left to the body as written. The entry check refuses a call that would reach one.
    pub skipped: Vec<Obstacle>,
    /// Whether the body itself makes vectors.
    pub allocates: bool,
    /// Whether an [`Op::Call`](crate::expr::Op::Call) stands for a function of the `libm` crate, whose last bits differ.
    pub calls_libm: bool,
    pub axes_made: usize,
    /// The same body for calls whose arrays lie otherwise than its conditions assume.
    pub other_layouts: Vec<Function>,
}

impl Function {
    /// All that code depends on, which leaves out where its loops stand.
    pub fn essence(&self) -> String {
        format!("{:?}", Self { positions: BTreeMap::new(), skipped: Vec::new(), ..self.clone() })
    }

    pub fn array_name(&self, array: ArrayId) -> &str {
        &self.arrays[array].name
    }

    /// The array whose memory this one is.
    pub fn root(&self, array: ArrayId) -> ArrayId {
        match self.arrays[array].storage {
            Storage::Alias(other) | Storage::Pairs(other) | Storage::Quads(other) => self.root(other),
            _ => array,
        }
    }

    pub fn new_array(&mut self, name: &str, element: Scalar, storage: Storage, length: Poly) -> ArrayId {
        self.arrays.push(Array {
            name: name.to_owned(),
            element,
            storage,
            length,
            guard: Guard::Never,
            is_zeroed: false,
        })
    }

    pub fn new_variable(&mut self, name: &str, element: Scalar) -> Access {
        Access { array: self.new_array(name, element, Storage::Variable, 1.into()), index: 0.into() }
    }

    /// The statement with which `array` starts its life, where no first value does that.
    pub fn declaration(&mut self, array: ArrayId) -> Statement {
        let value = self.exprs.whole(0, self.arrays[array].element);
        Statement::Assign(Assignment { to: Access { array, index: 0.into() }, value, declares: true })
    }

    /// Another name for the memory of `array`.
    pub fn view(&mut self, array: ArrayId, storage: Storage) -> ArrayId {
        let view = Array { storage, ..self.arrays[array].clone() };
        self.arrays.find(|known| *known == view).unwrap_or_else(|| self.arrays.push(view))
    }

    pub fn new_axis(&mut self, name: &str, extent: Poly) -> Axis {
        self.axes_made += 1;
        Axis { id: AxisId(self.axes_made - 1), name: name.to_owned(), extent }
    }

    pub fn assume(&mut self, conditions: impl IntoIterator<Item = Condition>) {
        for condition in conditions {
            match &condition {
                Condition::NotNegative(margin) if margin.is_never_negative() => continue,
                Condition::NotNegative(margin) => self.lower_bounds.learn(margin),
                _ => {}
            }
            self.conditions.insert(condition);
        }
    }

    /// Whether the entry check makes sure that a loop of this extent is not empty.
    pub fn is_sure(&self, extent: &Poly) -> bool {
        let margin = extent + -1;
        self.lower_bounds.prove(&margin) || self.conditions.contains(&Condition::NotNegative(margin))
    }

    /// Whether a loop of this extent runs just that many times.
    pub fn is_never_negative(&self, extent: &Poly) -> bool {
        self.lower_bounds.prove(extent) || self.is_sure(extent)
    }

    pub fn may_change(&self, array: ArrayId) -> bool {
        match self.arrays[self.root(array)].storage {
            Storage::Input(number) => self.parameters[number].slice().is_some_and(|slice| slice.is_written),
            Storage::Table(_) => false,
            _ => true,
        }
    }

    /// Whether it lies in a slice that has no padding, nor gaps that belong to someone else.
    pub fn is_dense(&self, array: ArrayId) -> bool {
        let Storage::Input(number) = self.arrays[self.root(array)].storage else { return false };
        let bytes =
            |leaf: &Leaf| self.arrays[leaf.array].element.bytes() * leaf.shape.iter().map(|it| it.1).product::<i64>();
        let slice = self.parameters[number].slice().filter(|_| self.parameters[number].raw_ends().is_none());
        slice.is_some_and(|slice| slice.leaves.iter().map(bytes).sum::<i64>() == slice.bytes)
    }

    /// Whether it is a whole slice of numbers that never change, so that reading more of it than the body does is harmless.
    pub fn is_readable(&self, array: ArrayId) -> bool {
        let Storage::Input(number) = self.arrays[array].storage else { return false };
        let is_whole = self.parameters[number].slice().is_some_and(|slice| slice.leaves.len() == 1);
        is_whole && self.is_dense(array) && !self.may_change(array)
    }

    pub fn is_raw(&self, array: ArrayId) -> bool {
        matches!(self.arrays[array].storage, Storage::Input(number) if self.parameters[number].raw_ends().is_some())
    }

    /// The nodes that its statements and their indices use.
    pub fn live_nodes(&self) -> Vec<&Node> {
        fn add(statements: &[Statement], roots: &mut Vec<Expr>) {
            for statement in statements {
                match statement {
                    Statement::Loop(_, body) => add(body, roots),
                    Statement::Assign(assignment) | Statement::Leave(assignment, _) | Statement::Bind(assignment) => {
                        roots.push(assignment.value)
                    }
                    Statement::Check(check) => roots.extend([check.when, check.test]),
                }
            }
        }
        let mut roots = Vec::from_iter(self.data.values().copied());
        [&self.inspection, &self.body].into_iter().for_each(|statements| add(statements, &mut roots));
        self.exprs.reachable(roots).into_iter().map(|expr| &self.exprs[expr]).collect()
    }

    /// Whether the value of `expr` depends on memory that changes, so that it cannot be known beforehand.
    pub fn is_volatile(&self, expr: Expr) -> bool {
        let is_volatile = |load: &Access| self.may_change(load.array) || load.index.has_bound_index();
        self.exprs[expr].reads && self.exprs.loads([expr]).iter().any(is_volatile)
    }

    pub fn is_result(&self, array: ArrayId) -> bool {
        self.results.iter().any(|result| result.array == array)
    }

    /// Whether it is the body's own memory, which the caller never sees.
    pub fn is_internal(&self, array: ArrayId) -> bool {
        matches!(self.arrays[array].storage, Storage::Local | Storage::Variable) && !self.is_result(array)
    }

    /// Whether the index of a row that is a parameter depends on this one.
    pub fn picks_rows(&self, parameter: ParameterId) -> bool {
        let mut hops = self.parameters.iter().flat_map(|other| &other.source.route);
        hops.any(|hop| matches!(hop, Hop::Element { index, .. } if index.mentions(&Symbol::Size(parameter))))
    }

    /// Whether a call's value for this parameter bears on its speed.
    pub fn affects_dispatch(&self, parameter: ParameterId) -> bool {
        self.parameters[parameter].is_size() || self.measured.contains(&parameter)
    }
}
