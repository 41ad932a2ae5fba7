//! The methods that use an iterator up: `for_each`, folds and `collect`.

use quote::ToTokens;

use super::expressions::UNNAMED_VECTOR;
use super::inference::USIZE;
use super::iterators::{Sequence, parameter_name};
use super::types::parts;
use super::value::{Run, Value};
use super::{Binding, Lowered, Lowering, Stop, stop};
use crate::expr::Op;
use crate::ir::{Assignment, Statement};

/// Whether a length in `value` moves with the loop `axis`.
fn is_jagged(value: &Value, axis: usize) -> bool {
    matches!(value, Value::Run(run) if run.length.moves_with(axis))
        || parts(value).into_iter().any(|part| is_jagged(part, axis))
}

impl Lowering<'_> {
    /// `None` if it is no method that a kernel may call.
    pub(super) fn consume(
        &mut self,
        of: &Sequence,
        name: &str,
        arguments: &[Value],
        generics: &[Binding],
        at: &dyn ToTokens,
    ) -> Lowered<Option<Value>> {
        let given = arguments.last().and_then(|function| parameter_name(function, usize::from(name == "fold")));
        let counter = of.name().or(given).unwrap_or_else(|| "i".into());
        let value = match (name, arguments) {
            ("for_each", [function]) => {
                self.each(of, &counter, None, at, &mut |this, item| this.invoke(function, vec![item], at).map(drop))?;
                Value::UNIT
            }
            ("fold", [first, function]) => {
                let total = self.variable("a fold", first.clone(), at)?;
                self.each(of, &counter, None, at, &mut |this, item| {
                    let old = this.load(total.clone(), at)?;
                    let new = this.invoke(function, vec![old, item], at)?;
                    this.assign(total.clone(), new, at)
                })?;
                self.load(total, at)?
            }
            ("sum" | "product" | "count", []) => self.total(of, name, &counter, at)?,
            ("min" | "max", []) if !of.is_filtered() => {
                of.count.iter().for_each(|count| self.require(&(count + -1), &[]));
                Value::Present(Box::new(self.total(of, name, &counter, at)?))
            }
            ("collect", []) => self.collect(of, &counter, at)?,
            _ => return Ok(None),
        };
        if let [Binding::Type(written)] = generics {
            self.conform(&value, written);
        }
        Ok(Some(value))
    }

    /// The variable is declared last, since only the first item tells its type.
    fn total(&mut self, of: &Sequence, name: &str, counter: &str, at: &dyn ToTokens) -> Lowered<Value> {
        let op = match name {
            "product" => Op::Mul,
            "min" => Op::Min,
            "max" => Op::Max,
            _ => Op::Add,
        };
        let (mark, mut total, mut is_borrowed) = (self.block.len(), None, false);
        self.each(of, counter, None, at, &mut |this, item| {
            is_borrowed = matches!(item, Value::Reference(_)) && matches!(op, Op::Min | Op::Max);
            let term = if name == "count" { this.constant(1, USIZE) } else { this.number_of(item, at)? };
            let scalar = this.learnt.inference.scalar(term.kind);
            let (to, kind) = total.get_or_insert_with(|| (this.function.new_variable("a total", scalar), term.kind));
            let old = this.read(to.clone(), *kind);
            let new = this.apply(op.clone(), &[old, term], at)?;
            this.assign(Value::Cell(to.clone(), *kind), Value::Number(new), at)
        })?;
        let Some((to, kind)) = total else { return stop(at, "this list is empty; remove the loop") };
        let scalar = self.function.arrays[to.array].element;
        let first = match op {
            Op::Mul => self.constant(1, kind),
            Op::Min => self.constant(scalar.range().1, kind),
            Op::Max => self.constant(scalar.range().0, kind),
            _ if scalar.is_float() => self.real(-0.0, kind),
            _ => self.constant(0, kind),
        };
        self.block.insert(mark, Statement::Assign(Assignment { to: to.clone(), value: first.value, declares: true }));
        let value = Value::Number(self.read(to, kind));
        Ok(if is_borrowed { value.borrowed() } else { value })
    }

    fn collect(&mut self, of: &Sequence, counter: &str, at: &dyn ToTokens) -> Lowered<Value> {
        let Some(count) = of.count.clone() else { return stop(at, "this iterator has no end; give its range one") };
        let (mark, depth, mut vector) = (self.block.len(), self.loops.len(), None::<Run>);
        (self.has_loop, self.function.allocates) = (true, true);
        self.repeat(counter, count.clone(), None, at, &mut |this, position| {
            let item = this.item(of, position, at)?;
            let first = this.allocate(UNNAMED_VECTOR, &item, at)?;
            if is_jagged(&first, this.loops[depth].id) {
                return stop(at, "these vectors differ in length; use one vector, as in `a[i * n + j]`");
            }
            let inner = this.loops.split_off(depth);
            let run = vector.insert(this.repeated(first, this.function.floors.positive(&count)));
            this.loops.extend(inner);
            this.write(run.at(position), item, true, at)
        })?;
        let Some(run) = vector else { return Err(Stop::Tainted) };
        let vector = Value::Run(Run { is_copied: false, ..run });
        let declarations = self.declarations(&vector);
        self.block.splice(mark..mark, declarations);
        Ok(vector)
    }
}
