//! Memory: reading it, writing it, and making variables and local arrays.

use std::collections::BTreeMap;
use std::convert::Infallible;

use quote::ToTokens;

use super::inference::Variable;
use super::value::{Number, Run, Value};
use super::{Lowered, Lowering, stop};
use crate::bounds::Bounds;
use crate::expr::{Access, Expr, Op};
use crate::ir::{Assignment, Condition, Statement, Storage};
use crate::poly::Poly;

/// An array of up to this many elements is copied as so many values.
const MOST_LISTED: i64 = 16;

impl Lowering<'_> {
    pub(super) fn read(&mut self, access: Access, kind: Variable) -> Number {
        let (array, exprs) = (&self.function.arrays[access.array], &mut self.function.exprs);
        let value = match (&array.storage, access.index.constant(), self.known.get(&access.array)) {
            (.., Some(&known)) => known,
            (Storage::Table(table), Some(at), _) if (0..table.len() as i64).contains(&at) => {
                exprs.make(Op::Constant(table[at as usize]), &[], array.element)
            }
            _ => exprs.make(Op::Load(access), &[], array.element),
        };
        Number { value, kind }
    }

    /// What a use by value gives.
    pub(super) fn load(&mut self, value: Value, at: &dyn ToTokens) -> Lowered<Value> {
        value.map(&mut |part| match part {
            Value::Cell(access, kind) => Ok(Value::Number(self.read(access, kind))),
            Value::Run(run) if run.is_copied && run.arrays().iter().any(|&array| self.function.may_change(array)) => {
                match run.length.constant().filter(|&length| length <= MOST_LISTED) {
                    Some(length) => {
                        self.load(Value::List((0..length).map(|index| run.at(&index.into())).collect()), at)
                    }
                    None => self.variable("a copy", Value::Run(run), at),
                }
            }
            other => Ok(other),
        })
    }

    /// What `clone` gives.
    pub(super) fn cloned(&mut self, value: Value, at: &dyn ToTokens) -> Lowered<Value> {
        let value = self.load(value, at)?;
        self.function.allocates |= !value.vectors().is_empty();
        self.copy_vectors(value, &|_| true, at)
    }

    /// Gives new memory to each `Vec` in `value` that has an array which `is_shared`.
    pub(super) fn copy_vectors(
        &mut self,
        value: Value,
        is_shared: &dyn Fn(&usize) -> bool,
        at: &dyn ToTokens,
    ) -> Lowered<Value> {
        value.map(&mut |part| match (part.vectors().iter().any(is_shared), part) {
            (true, Value::Run(run)) => self.copy(run, at).map(Value::Run),
            (_, other) => Ok(other),
        })
    }

    pub(super) fn copy(&mut self, run: Run, at: &dyn ToTokens) -> Lowered<Run> {
        let is_copied = run.is_copied;
        let copy = self.variable("a copy", Value::Run(run), at)?;
        Ok(Run { is_copied, ..self.run(copy, at)? })
    }

    /// The same value, whatever is written from now on.
    pub(super) fn settle(&mut self, name: &str, value: Value) -> Value {
        let Ok(settled) = value.map::<Infallible>(&mut |part| {
            Ok(match part {
                Value::Number(number) => Value::Number(self.snapshot(name, number)),
                Value::Reference(inner) if matches!(*inner, Value::Number(_)) || !self.is_settled(&inner) => {
                    self.settle(name, *inner).borrowed()
                }
                Value::Range(start, end, is_closed) => {
                    let [start, end] = [start, end].map(|bound| bound.map(|bound| self.snapshot(name, bound)));
                    Value::Range(start, end, is_closed)
                }
                other => other,
            })
        });
        settled
    }

    fn is_settled(&self, value: &Value) -> bool {
        let loads = self.function.exprs.loads(value.numbers());
        loads.iter().all(|load| self.snapshots.contains(&load.array) || !self.function.may_change(load.array))
    }

    fn snapshot(&mut self, name: &str, number: Number) -> Number {
        if !self.function.is_volatile(number.value) {
            return number;
        }
        let value = self.declare(name, number.value);
        Number { value, ..number }
    }

    /// `value`, which was read when the block had `mark` statements, as it was then.
    pub(super) fn hold(&mut self, value: Value, mark: usize) -> Value {
        let changes = |statement: &Statement| matches!(statement, Statement::Assign(it) if !it.declares);
        if !self.block[mark..].iter().any(|statement| statement.any(&changes)) {
            return value;
        }
        let later = self.block.split_off(mark);
        let held = self.settle("a value", value);
        self.block.extend(later);
        held
    }

    /// A copy of `place` as it was when the block had `mark` statements and the counters were `known`.
    pub(super) fn earlier_copy(
        &mut self,
        place: Value,
        mark: usize,
        known: BTreeMap<usize, Expr>,
        at: &dyn ToTokens,
    ) -> Lowered<Value> {
        let (later, known) = (self.block.split_off(mark), std::mem::replace(&mut self.known, known));
        let copy = self.cloned(place, at).map(|copy| self.settle("a value", copy));
        self.known = known;
        self.block.extend(later);
        copy
    }

    /// Gives memory of its own to each part of a temporary that has none, so that it can be borrowed mutably.
    pub(super) fn writable(&mut self, value: Value, at: &dyn ToTokens) -> Lowered<Value> {
        // A use by value does not copy an array that never changes.
        let is_shared = value.arrays().iter().any(|&array| !self.function.may_change(array));
        match value {
            Value::Fields(members, record) => {
                let members = members.into_iter().map(|(name, member)| Ok((name, self.writable(member, at)?)));
                Ok(Value::Fields(members.collect::<Lowered<_>>()?, record))
            }
            Value::List(elements) if elements.is_empty() || elements.iter().any(Value::may_borrow) => {
                elements.into_iter().map(|it| self.writable(it, at)).collect::<Lowered<_>>().map(Value::List)
            }
            Value::Run(run) if is_shared => self.copy(run, at).map(Value::Run),
            Value::Cell(..) if is_shared => self.variable("a temporary", value, at),
            Value::Number(_) | Value::List(_) | Value::Repeat(..) if !value.may_borrow() => {
                self.variable("a temporary", value, at)
            }
            other => {
                // What `run` made to index a temporary has no other user.
                other.arrays().iter().for_each(|array| _ = self.snapshots.remove(array));
                Ok(other)
            }
        }
    }

    /// Stores `first` in a new variable that nothing else assigns to, and returns its load.
    pub(super) fn declare(&mut self, name: &str, first: Expr) -> Expr {
        let kind = self.function.exprs[first].kind;
        let to = self.function.new_variable(name, kind);
        let value = self.beneath_facts(first);
        self.snapshots.insert(to.array);
        self.block.push(Statement::Assign(Assignment { to: to.clone(), value, declares: true }));
        self.function.exprs.make(Op::Load(to), &[], kind)
    }

    /// New memory that starts with `first`.
    pub(super) fn variable(&mut self, name: &str, first: Value, at: &dyn ToTokens) -> Lowered<Value> {
        let place = self.allocate(name, &first, at)?;
        let declarations = self.declarations(&place);
        self.block.extend(declarations);
        self.write(place.clone(), first, true, at)?;
        Ok(place)
    }

    /// Memory for a value shaped like `sample`, with an array for each of its fields.
    pub(super) fn allocate(&mut self, name: &str, sample: &Value, at: &dyn ToTokens) -> Lowered<Value> {
        let (element, length) = match sample {
            Value::Number(Number { kind, .. }) | Value::Cell(_, kind) => {
                return Ok(Value::Cell(self.function.new_variable(name, self.learnt.inference.scalar(*kind)), *kind));
            }
            Value::Fields(members, record) => {
                let mut member =
                    |(field, member): &(String, Value)| Ok((field.clone(), self.allocate(name, member, at)?));
                return Ok(Value::Fields(members.iter().map(&mut member).collect::<Lowered<_>>()?, record.clone()));
            }
            Value::List(elements) if !elements.is_empty() => (&elements[0], Poly::from(elements.len() as i64)),
            Value::Repeat(element, length) => (&**element, length.clone()),
            Value::Run(run) => (&*run.first, run.length.clone()),
            _ => {
                return stop(
                    at,
                    "a variable in a kernel holds numbers, or arrays, tuples or structs of them; use indices in place of references",
                );
            }
        };
        let first = self.allocate(name, element, at)?;
        Ok(Value::Run(self.repeated(first, length)))
    }

    /// Grows the memory of `first` to hold `length` such elements.
    pub(super) fn repeated(&mut self, first: Value, length: Poly) -> Run {
        let most = Bounds::new(&self.loops, &self.function.floors)
            .upper(&length)
            .map(|most| self.function.floors.positive(&most));
        let most = most.unwrap_or_else(|| {
            self.obstacle("the length of a local vector is read from data");
            1.into()
        });
        let mut steps = Vec::new();
        for array in first.arrays() {
            self.function.array_guards.remove(&array);
            self.function.array_guards.extend(self.branch.guard(&self.function.exprs).map(|guard| (array, guard)));
            let declared = &mut self.function.arrays[array];
            steps.push((array, declared.length.clone()));
            (declared.length, declared.storage) = (&declared.length * &most, Storage::Local);
            let bytes = &declared.length * declared.element.bytes();
            self.function.assume(bytes.constant().is_none().then_some(Condition::Fits(bytes)));
        }
        Run { first: Box::new(first), steps, is_copied: length.constant().is_some(), length }
    }

    /// The statements with which the local arrays of `place` start their lives.
    pub(super) fn declarations(&mut self, place: &Value) -> Vec<Statement> {
        let mut arrays = place.arrays();
        arrays.retain(|&array| self.function.arrays[array].storage == Storage::Local);
        arrays.into_iter().map(|array| self.function.declaration(array)).collect()
    }

    /// Elements that a loop can index. Those that were not in memory are only for reading.
    pub(super) fn run(&mut self, value: Value, at: &dyn ToTokens) -> Lowered<Run> {
        let place = match value.target() {
            Value::Run(run) => return Ok(run),
            listed @ (Value::List(_) | Value::Repeat(..)) => {
                let (before, known) = (self.block.len(), self.counters.len());
                let place = self.variable("a table", listed, at)?;
                self.freeze(before, known);
                self.snapshots.extend(place.arrays());
                place
            }
            _ => return stop(at, "only slices, arrays and vectors can be indexed or iterated in a kernel"),
        };
        self.run(place, at)
    }

    /// Turns the arrays that the statements from `mark` on fill into tables, if all that they store is constant.
    fn freeze(&mut self, mark: usize, counters: usize) {
        let mut tables = BTreeMap::<usize, Vec<u64>>::new();
        for statement in &self.block[mark..] {
            let Statement::Assign(Assignment { to, value, .. }) = statement else { return };
            let (Op::Constant(bits), Some(index)) = (&self.function.exprs[*value].op, to.index.constant()) else {
                return;
            };
            let table = tables.entry(to.array).or_default();
            table.resize(table.len().max(index as usize + 1), 0);
            table[index as usize] = *bits;
        }
        self.block.truncate(mark);
        self.counters.truncate(counters);
        tables.into_iter().for_each(|(array, table)| self.function.arrays[array].storage = Storage::Table(table));
    }

    pub(super) fn assign(&mut self, place: Value, value: Value, at: &dyn ToTokens) -> Lowered<()> {
        let overwritten = place.vectors();
        // All members are read before any is written.
        let value = match value {
            Value::Number(_) | Value::Run(_) => value,
            members => {
                let members = self.settle("a value", members);
                self.copy_vectors(members, &|array| overwritten.contains(array), at)?
            }
        };
        self.write(place, value, false, at)
    }

    pub(super) fn write(&mut self, place: Value, value: Value, is_first: bool, at: &dyn ToTokens) -> Lowered<()> {
        self.count_step(at)?;
        match (place, value) {
            (_, Value::Never) => Ok(()),
            (Value::Cell(to, kind), value @ (Value::Number(_) | Value::Cell(..))) => {
                let number = self.number_of(value, at)?;
                self.learnt.inference.unify(kind, number.kind);
                self.store(to, number, is_first);
                Ok(())
            }
            (Value::Fields(places, _), Value::Fields(members, _)) => {
                places.into_iter().try_for_each(|(name, place)| {
                    let member =
                        members.iter().find(|(known, _)| *known == name).map_or(Value::Never, |it| it.1.clone());
                    self.write(place, member, is_first, at)
                })
            }
            (Value::Run(run), Value::List(elements)) => {
                self.require_equal(&run.length, &(elements.len() as i64).into(), &run.arrays());
                (0..)
                    .zip(elements)
                    .try_for_each(|(index, element)| self.write(run.at(&Poly::from(index)), element, is_first, at))
            }
            (Value::Run(run), Value::Repeat(element, length)) => {
                self.require_equal(&run.length, &length, &run.arrays());
                let element = self.settle("a value", *element);
                self.repeat("i", length, None, at, &mut |this, index| {
                    this.write(run.at(index), element.clone(), is_first, at)
                })
            }
            (Value::Run(run), Value::Run(from)) => {
                self.require_equal(&run.length, &from.length, &[run.arrays(), from.arrays()].concat());
                self.repeat("i", run.length.clone(), None, at, &mut |this, index| {
                    this.write(run.at(index), from.at(index), is_first, at)
                })
            }
            _ => stop(
                at,
                "a kernel can assign to elements, fields and `let mut` numbers, but not to references; use an index that changes",
            ),
        }
    }

    fn store(&mut self, to: Access, new: Number, is_first: bool) {
        if !is_first && (self.snapshots.contains(&to.array) || !self.function.may_change(to.array)) {
            self.obstacle("it assigns to a part of a temporary; one that a `let mut` names would be tuned");
        }
        let array = &self.function.arrays[to.array];
        let (is_variable, kind) = (array.storage == Storage::Variable, array.element);
        if let Storage::Input(number) = array.storage {
            self.learnt.written.insert(self.function.parameters[number].name());
        }
        if is_variable && kind.is_integer() {
            self.track(to.array, new.value, is_first);
        }
        let value = if is_first {
            self.beneath_facts(new.value)
        } else {
            let old = self.function.exprs.make(Op::Load(to.clone()), &[], kind);
            self.function.exprs.make(Op::Select, &[self.branch.taken, new.value, old], kind)
        };
        self.block.push(Statement::Assign(Assignment { to, value, declares: is_first && is_variable }));
    }

    pub(super) fn field(&mut self, of: Value, name: &str, at: &dyn ToTokens) -> Lowered<Value> {
        let found = match of.target() {
            Value::Fields(members, _) => members.into_iter().find(|(known, _)| known == name).map(|(_, member)| member),
            _ => None,
        };
        found.map_or_else(|| stop(at, "the tuner cannot see this field; pass its value as an argument"), Ok)
    }
}
