//! Iterators, as a count and a way to get the item at any position.

use std::rc::Rc;

use quote::ToTokens;

use super::calls::Callable;
use super::inference::{USIZE, Variable};
use super::loops::OpenLoop;
use super::statements::counter_name;
use super::types::kinds;
use super::value::{Run, Value};
use super::{Binding, Lowered, Lowering, stop};
use crate::bounds::Bounds;
use crate::expr::Op;
use crate::ir::has_effects;
use crate::poly::Poly;

/// A loop over a written list of up to this many elements is written out, so that each is a constant.
const MOST_WRITTEN_OUT: i64 = 32;

pub(super) struct Sequence {
    /// `None` if it is endless. It may be negative.
    pub count: Option<Poly>,
    pub source: Source,
}

pub(super) enum Source {
    Counter(Poly, Variable),
    /// The elements of a slice, an array or a list, or references to them.
    Elements(Value),
    Chunks {
        run: Run,
        size: Poly,
        step: Poly,
        is_ragged: bool,
    },
    /// The items from `first` on, `step` apart.
    Picked {
        of: Rc<Sequence>,
        first: Poly,
        step: Poly,
    },
    Zip(Rc<Sequence>, Rc<Sequence>),
    Copied(Rc<Sequence>),
    /// The same items, of which Rust makes some only to drop them.
    Thinned(Rc<Sequence>),
    Map(Rc<Sequence>, Value),
    /// Its positions are those of all items, kept or not.
    Filter(Rc<Sequence>, Value),
}

impl Sequence {
    /// Those that it takes its items from.
    fn inner(&self) -> Vec<&Self> {
        match &self.source {
            Source::Picked { of, .. } | Source::Copied(of) | Source::Thinned(of) => vec![of],
            Source::Map(of, _) | Source::Filter(of, _) => vec![of],
            Source::Zip(a, b) => vec![a, b],
            Source::Counter(..) | Source::Elements(_) | Source::Chunks { .. } => Vec::new(),
        }
    }

    fn any(&self, test: &dyn Fn(&Source) -> bool) -> bool {
        test(&self.source) || self.inner().iter().any(|inner| inner.any(test))
    }

    pub fn is_filtered(&self) -> bool {
        self.any(&|source| matches!(source, Source::Filter(..)))
    }

    /// Whether it may end before something that it takes items from does.
    fn may_stop_short(&self) -> bool {
        self.any(&|source| match source {
            Source::Picked { .. } => true,
            Source::Zip(first, _) => first.count.is_some(),
            _ => false,
        })
    }

    /// See [`Value::vectors`].
    pub fn vectors(&self) -> Vec<usize> {
        match &self.source {
            Source::Elements(of) => of.vectors(),
            _ => self.inner().into_iter().flat_map(Self::vectors).collect(),
        }
    }

    /// The [`kinds`] of its items, as far as any have been made.
    pub fn kinds(&self) -> Vec<Variable> {
        match &self.source {
            Source::Counter(_, kind) => vec![*kind],
            Source::Elements(of) => kinds(of),
            Source::Chunks { run, .. } => kinds(&run.first),
            Source::Map(of, function) => {
                if let Value::Callable(callable) = function.clone().target()
                    && let Callable::Closure(.., signature) = &*callable
                {
                    return signature.get().and_then(|all| all.last().cloned()).unwrap_or_default();
                }
                of.kinds()
            }
            _ => self.inner().into_iter().flat_map(Self::kinds).collect(),
        }
    }

    /// What schedules call a loop over it, if a closure gives its item a name.
    pub fn name(&self) -> Option<String> {
        match &self.source {
            Source::Map(of, function) | Source::Filter(of, function) => of.name().or(parameter_name(function, 0)),
            _ => self.inner().first()?.name(),
        }
    }
}

pub(super) fn parameter_name(function: &Value, position: usize) -> Option<String> {
    let Value::Callable(callable) = function else { return None };
    if let Callable::Closure(closure, ..) = &**callable {
        closure.inputs.iter().nth(position).map(counter_name)
    } else {
        None
    }
}

type Body<'a, 'b> = &'a mut dyn FnMut(&mut Lowering<'b>, Value) -> Lowered<()>;

impl<'b> Lowering<'b> {
    pub(super) fn sequence(&mut self, value: Value, at: &dyn ToTokens) -> Lowered<Rc<Sequence>> {
        let (count, source) = match (Self::length(&value), value) {
            (_, Value::Sequence(sequence)) => return Ok(sequence),
            (_, Value::Range(Some(start), end, is_closed)) => {
                let first = self.exact(start.value);
                (
                    end.map(|end| &(&self.exact(end.value) - &first) + i64::from(is_closed)),
                    Source::Counter(first, start.kind),
                )
            }
            (Some(length), elements) => (Some(length), Source::Elements(self.settle("an element", elements))),
            _ => {
                return stop(
                    at,
                    "a kernel loops over ranges, slices and their iterators; write `for i in 0..n` and index the slices",
                );
            }
        };
        Ok(Rc::new(Sequence { count, source }))
    }

    pub(super) fn item(&mut self, sequence: &Sequence, position: &Poly, at: &dyn ToTokens) -> Lowered<Value> {
        Ok(match &sequence.source {
            Source::Counter(first, kind) => Value::Number(self.node(Op::Integer(first + position), &[], *kind, at)?),
            Source::Elements(of) => {
                let element = match of.clone().target() {
                    Value::Run(run) => run.at(position),
                    listed => self.element(listed, position, at)?,
                };
                if matches!(of, Value::Reference(_)) { element.borrowed() } else { self.load(element, at)? }
            }
            Source::Chunks { run, size, step, is_ragged } => {
                let start = step.times(position);
                let length = if *is_ragged { size.at_most(&(&run.length - &start)) } else { size.clone() };
                Value::Run(run.part(&start, length)).borrowed()
            }
            Source::Picked { of, first, step } => self.item(of, &(first + &step.times(position)), at)?,
            Source::Zip(a, b) => {
                let (first, mark) = (self.item(a, position, at)?, self.block.len());
                let second = self.item(b, position, at)?;
                Value::tuple([self.hold(first, mark), second])
            }
            Source::Copied(of) => match self.item(of, position, at)? {
                Value::Reference(target) => {
                    self.check_clone(&target);
                    self.cloned(*target, at)?
                }
                other => other,
            },
            Source::Thinned(of) => {
                let (mark, item) = (self.block.len(), self.item(of, position, at)?);
                if has_effects(&self.block[mark..]) {
                    self.obstacle("a closure that assigns also runs for items that the iterator drops");
                }
                item
            }
            Source::Map(of, function) => {
                let item = self.item(of, position, at)?;
                self.invoke(function, vec![item], at)?
            }
            Source::Filter(of, function) => {
                let item = self.item(of, position, at)?;
                let item = self.settle("an item", item);
                let keeps = self.invoke(function, vec![item.clone().borrowed()], at)?;
                let keeps = self.number_of(keeps, at)?.value;
                self.branch = self.narrowed(keeps, self.function.is_volatile(keeps));
                item
            }
        })
    }

    /// Runs `body` on each item. With a `label`, this is a `for` loop of the source.
    pub(super) fn each(
        &mut self,
        sequence: &Sequence,
        name: &str,
        label: Option<Option<String>>,
        at: &dyn ToTokens,
        body: Body<'_, 'b>,
    ) -> Lowered<()> {
        self.has_loop = true;
        let Some(count) = sequence.count.clone() else { return stop(at, "this loop has no end; give its range one") };
        let is_listed = sequence
            .any(&|source| matches!(source, Source::Elements(of) if matches!(of.clone().target(), Value::List(_))));
        let mut step = |this: &mut Self, position: &Poly| {
            let item = this.item(sequence, position, at)?;
            body(this, item)
        };
        // Every pass must meet the same literals, so the count has to be known without types.
        let is_certain = !sequence.any(&|source| matches!(source, Source::Picked { .. } | Source::Chunks { .. }));
        let Some(count) = count.constant().filter(|&count| is_listed && is_certain && count <= MOST_WRITTEN_OUT) else {
            return self.repeat(name, count, label, at, &mut step);
        };
        let (branch, open) = (self.branch.clone(), self.frame.open.len());
        self.frame.open.extend(label.map(|label| OpenLoop { label, axis: None }));
        let result = (0..count).try_for_each(|position| {
            let result = self.scoped(|this| step(this, &position.into()));
            self.branch = branch.clone();
            result
        });
        self.frame.open.truncate(open);
        result
    }

    /// The lesser of two counts, which had better be the first.
    fn shorter(&mut self, a: &Option<Poly>, b: &Option<Poly>) -> Option<Poly> {
        let (Some(a), Some(b)) = (a, b) else { return a.clone().or(b.clone()) };
        let bounds = Bounds::new(&self.loops, &self.function.floors);
        if bounds.prove(&(b - a)) || bounds.prove(&(a - b)) {
            return Some(if bounds.prove(&(b - a)) { a } else { b }.clone());
        }
        let wishes = [bounds.lower(&(b - a)), bounds.lower(&(a - b))];
        self.function.wishes.extend(wishes.into_iter().flatten());
        let (moving, bound) = if b.has_axes() && !a.has_axes() { (b, a) } else { (a, b) };
        Some(if moving.has_axes() { moving.at_most(bound) } else { moving.at_most(bound).positive() })
    }

    /// `None` if it is no method that a kernel may call.
    pub(super) fn iterator_method(
        &mut self,
        receiver: Value,
        name: &str,
        arguments: &[Value],
        generics: &[Binding],
        at: &dyn ToTokens,
    ) -> Lowered<Option<Value>> {
        if let (Value::Range(Some(start), Some(end), is_closed), "contains", [value]) =
            (receiver.clone().target(), name, arguments)
        {
            let above = self.operator(">=", value.clone(), Value::Number(start), at)?;
            let below = self.operator(if is_closed { "<=" } else { "<" }, value.clone(), Value::Number(end), at)?;
            return self.operator("&", above, below, at).map(Some);
        }
        let of = self.sequence(receiver, at)?;
        let keeps_positions = ["rev", "step_by", "skip", "take", "zip", "enumerate", "collect", "len"].contains(&name);
        if keeps_positions && of.is_filtered() {
            return stop(
                at,
                format!("a kernel cannot use `{name}` after `filter`; filter last, or use `if` in the loop"),
            );
        }
        let thinned = || Rc::new(Sequence { count: of.count.clone(), source: Source::Thinned(of.clone()) });
        let drops = matches!(name, "step_by" | "skip") || (name == "rev" && of.may_stop_short());
        let picked = |first, step| Source::Picked { of: if drops { thinned() } else { of.clone() }, first, step };
        let (count, source) = match (name, arguments, &of.count) {
            ("into_iter" | "clone", [], _) => return Ok(Some(Value::Sequence(of))),
            ("len", [], Some(count)) => return Ok(Some(self.size(count.positive()))),
            ("rev", [], Some(count)) => (of.count.clone(), picked(count + -1, (-1).into())),
            ("step_by", [by], count) => {
                let by = self.position_of(by.clone(), at)?;
                self.require(&(&by + -1), &[]);
                let steps = |count: &Poly| (&(&self.function.floors.positive(count) + &by) + -1).quotient(&by);
                (count.as_ref().map(steps), picked(0.into(), by))
            }
            ("skip", [first], count) => {
                let first = self.position_of(first.clone(), at)?;
                (count.as_ref().map(|count| count - &first), picked(first, 1.into()))
            }
            ("take", [most], count) => {
                let most = Some(self.position_of(most.clone(), at)?);
                (self.shorter(&most, count), picked(0.into(), 1.into()))
            }
            ("zip", [other], count) => {
                let other = self.sequence(other.clone(), at)?;
                if other.is_filtered() {
                    return stop(at, "a kernel cannot `zip` with a `filter`; use `if` in the loop");
                }
                // An item of the first is made before the second is found to have ended.
                let shorter = self.shorter(count, &other.count);
                let first = if shorter == *count { of.clone() } else { thinned() };
                (shorter, Source::Zip(first, other))
            }
            ("enumerate", [], count) => (
                count.clone(),
                Source::Zip(Rc::new(Sequence { count: None, source: Source::Counter(0.into(), USIZE) }), of.clone()),
            ),
            ("copied" | "cloned", [], count) => (count.clone(), Source::Copied(of.clone())),
            ("map", [function], count) => (count.clone(), Source::Map(of.clone(), function.clone())),
            ("filter", [function], count) => (count.clone(), Source::Filter(of.clone(), function.clone())),
            _ => return self.consume(&of, name, arguments, generics, at),
        };
        Ok(Some(Value::Sequence(Rc::new(Sequence { count, source }))))
    }
}
