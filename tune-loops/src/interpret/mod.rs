//! Runs the loop IR, and the stages that are made of it, on numbers. This defines what they mean.
//!
//! Tests compare one pass with the next in this way, without rustc. Loops that are said to be independent run
//! backwards, so a dependence that was missed changes the result.

mod call;
mod number;
mod state;

use std::collections::BTreeMap;

pub use self::call::{Call, Effects, Stop};
pub use self::number::Number;
use self::state::{State, Value};
use crate::expr::{Access, Op};
use crate::ir::{Axis, AxisId, Function, Statement, Storage};
use crate::normalise::{Program, Stage, Step, Sweep};
use crate::{LoopKernel, Scalar};

/// How a statement ends.
#[derive(Clone, Copy, PartialEq)]
enum Flow {
    Next,
    /// It leaves this loop, or else the function.
    Leave(Option<AxisId>),
}

type Body<'a, 'b> = &'b mut dyn FnMut(&mut State<'a>) -> Result<Flow, Stop>;

impl Function {
    pub fn interpret(&self, call: &Call<'_>) -> Result<Effects, Stop> {
        let mut state = State::enter(self, call)?;
        state.statements(&self.body)?;
        state.effects()
    }
}

impl LoopKernel {
    /// What each form that serves the call does, by its name.
    pub fn interpret_forms(&self, call: &Call<'_>) -> Vec<(&str, Result<Effects, Stop>)> {
        let run = |program: &Program| {
            let mut state = State::enter(&program.function, call)?;
            state.steps(&program.steps, program)?;
            state.effects()
        };
        self.forms(call.sizes).into_iter().map(|form| (form.program.name.as_str(), run(&form.program))).collect()
    }
}

fn defined(value: Value, what: &str) -> Result<Number, Stop> {
    value.ok_or_else(|| Stop::Fault(format!("{what} depends on memory that holds no value")))
}

fn is_true(value: Value, what: &str) -> Result<bool, Stop> {
    Ok(defined(value, what)? != Number::Integer(0))
}

impl<'a> State<'a> {
    /// The state after the entry check.
    fn enter(function: &'a Function, call: &'a Call<'a>) -> Result<Self, Stop> {
        let (counters, written) = (BTreeMap::new(), BTreeMap::new());
        let mut state =
            Self { function, call, counters, written, stage: None, accumulators: Vec::new(), is_checking: true };
        let is_negative = call.sizes.values.iter().any(|&size| size < 0);
        if is_negative || !function.conditions.iter().all(|condition| condition.holds(&|value| state.checked(value))) {
            return Err(Stop::Refused);
        }
        state.statements(&function.inspection)?;
        Ok(Self { is_checking: false, written: BTreeMap::new(), ..state })
    }

    fn effects(mut self) -> Result<Effects, Stop> {
        let (function, mut changes, mut results) = (self.function, BTreeMap::new(), Vec::new());
        self.stage = None;
        for (&(array, index), &value) in &self.written {
            let declared = &function.arrays[array];
            if let Storage::Input(_) = declared.storage {
                let new = defined(value, &format!("`{}[{index}]`", declared.name))?;
                if new != (self.call.element)(array, index).cast(declared.element) {
                    changes.insert((array, index), new);
                }
            }
        }
        for result in &function.results {
            let number = |index: i64| defined(self.load(result.array, index)?, "the result");
            let count = match result.filled {
                Some(filled) => match self.load(function.results[filled.length].array, 0)? {
                    Some(Number::Integer(length)) => length as i64 * filled.numbers,
                    _ => return Err(Stop::Fault("a vector has no length".into())),
                },
                None => self.poly(&result.checked),
            };
            results.push((0..count).map(number).collect::<Result<_, _>>()?);
        }
        Ok(Effects { changes, results })
    }

    fn run_loop(&mut self, axis: &Axis, is_backwards: bool, body: Body<'a, '_>) -> Result<Flow, Stop> {
        let turns = self.position(&axis.extent)?;
        for turn in 0..turns {
            self.counters.insert(axis.id, if is_backwards { turns - 1 - turn } else { turn });
            match body(self)? {
                Flow::Next => {}
                Flow::Leave(target) if target == Some(axis.id) => break,
                outer => return Ok(outer),
            }
        }
        Ok(Flow::Next)
    }

    fn statements(&mut self, statements: &[Statement]) -> Result<Flow, Stop> {
        for statement in statements {
            match statement {
                Statement::Loop(axis, body) => match self.run_loop(axis, false, &mut |state| state.statements(body))? {
                    Flow::Next => {}
                    exit => return Ok(exit),
                },
                Statement::Assign(it) if it.declares && self.function.arrays[it.to.array].storage == Storage::Local => {
                    self.written.retain(|&(array, _), _| array != it.to.array)
                }
                Statement::Assign(assignment) | Statement::Bind(assignment) => {
                    self.store(&assignment.to, self.expr(assignment.value)?)?
                }
                Statement::Leave(flag, target) => {
                    let value = self.expr(flag.value)?;
                    self.store(&flag.to, value)?;
                    if is_true(value, "an exit")? {
                        return Ok(Flow::Leave(*target));
                    }
                }
                Statement::Check(check) if is_true(self.expr(check.when)?, "a check")? => {
                    // A test that is no `bool` only has to be computed without overflow.
                    let test = self.expr(check.test)?;
                    if self.function.exprs[check.test].ty == Scalar::Bool && !is_true(test, "a check")? {
                        return Err(Stop::Refused);
                    }
                }
                Statement::Check(_) => {}
            }
        }
        Ok(Flow::Next)
    }

    fn steps(&mut self, steps: &[Step], program: &'a Program) -> Result<Flow, Stop> {
        for step in steps {
            let flow = match step {
                &Step::Stage(number) => {
                    let stage = &program.stages[number];
                    self.stage = Some(stage);
                    self.points(stage, &stage.spatial)?
                }
                Step::Loop(axis, body, shared) => {
                    self.run_loop(axis, shared.is_some(), &mut |state| state.steps(body, program))?
                }
                &Step::Leave(flag, target) if is_true(self.load(flag, 0)?, "an exit")? => Flow::Leave(target),
                Step::Leave(..) | Step::Bind(_) => Flow::Next,
            };
            if flow != Flow::Next {
                return Ok(flow);
            }
        }
        Ok(Flow::Next)
    }

    fn points(&mut self, stage: &Stage, spatial: &[Axis]) -> Result<Flow, Stop> {
        if let [axis, inner @ ..] = spatial {
            return self.run_loop(axis, true, &mut |state| state.points(stage, inner));
        }
        if stage.sweep.is_some() && self.position(&stage.reducing[0].extent)? <= 0 {
            return Ok(Flow::Next);
        }
        self.accumulators = stage.folds.iter().map(|fold| self.expr(fold.init)).collect::<Result<_, _>>()?;
        if let Some(sweep) = &stage.sweep {
            self.run_loop(&stage.reducing[0], false, &mut |state| state.sweep_step(stage, sweep))?;
        } else if !stage.folds.is_empty() {
            self.fold(stage, &stage.reducing)?;
        }
        let values = stage.stores.iter().map(|&(_, value)| self.expr(value)).collect::<Result<Vec<_>, _>>()?;
        stage.stores.iter().zip(values).try_for_each(|((to, _), value)| self.store(to, value))?;
        Ok(Flow::Next)
    }

    fn sweep_step(&mut self, stage: &Stage, sweep: &Sweep) -> Result<Flow, Stop> {
        for &(array, value) in &sweep.binds {
            self.store(&Access { array, index: 0.into() }, self.expr(value)?)?;
        }
        if let Some(exit) = sweep.exit
            && is_true(self.expr(exit)?, "an exit")?
        {
            return Ok(Flow::Leave(Some(stage.reducing[0].id)));
        }
        let values = sweep.stores.iter().map(|&(_, value)| self.expr(value)).collect::<Result<Vec<_>, _>>()?;
        self.accumulators = stage.updates().map(|update| self.expr(update)).collect::<Result<_, _>>()?;
        sweep.stores.iter().zip(values).try_for_each(|((to, _), value)| self.store(to, value))?;
        Ok(Flow::Next)
    }

    fn fold(&mut self, stage: &Stage, reducing: &[Axis]) -> Result<Flow, Stop> {
        let [axis, inner @ ..] = reducing else {
            if let Some(fold) = stage.finished
                && is_true(self.accumulators[fold], "an exit")?
            {
                return Ok(Flow::Leave(Some(stage.reducing[0].id)));
            }
            self.accumulators = stage.updates().map(|update| self.expr(update)).collect::<Result<_, _>>()?;
            return Ok(Flow::Next);
        };
        if !stage.has_subtotals() {
            return self.run_loop(axis, false, &mut |state| state.fold(stage, inner));
        }
        // A sum of subtotals is its stage's only fold.
        let ty = self.function.exprs[stage.folds[0].update].ty;
        let before = self.accumulators[0].replace(Number::Float(-0.0).cast(ty));
        self.run_loop(axis, false, &mut |state| state.fold(stage, inner))?;
        self.accumulators[0] = self.operation(&Op::Add, &[self.accumulators[0], before], ty, ty);
        Ok(Flow::Next)
    }
}
