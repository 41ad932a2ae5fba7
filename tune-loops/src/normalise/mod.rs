//! From loops as written to stages that the template can schedule.
//!
//! A nest becomes a stage if its dependences allow. Otherwise it is split into several nests, if they allow that.
//! Otherwise its outer loop stays as written, and its body gets the same treatment.

mod dependence;
mod distribute;
mod fuse;
mod stage;
mod subtotals;

pub use stage::{Combine, Fold, Stage};

use crate::ir::{Axis, Function, Statement};

pub enum Step {
    /// An index into [`Program::stages`].
    Stage(usize),
    /// A loop whose iterations run in order.
    Serial(Axis, Vec<Step>),
}

pub struct Program {
    /// Its conditions include all that the stages assume.
    pub function: Function,
    pub stages: Vec<Stage>,
    pub steps: Vec<Step>,
}

impl Program {
    pub fn new(mut function: Function, exact: bool) -> Self {
        let mut body = std::mem::take(&mut function.body);
        if !exact {
            subtotals::flatten(&mut body, &mut function.exprs);
        }
        let (mut program, mut steps) = (Self { function, stages: Vec::new(), steps: Vec::new() }, Vec::new());
        program.add(&body, &mut Vec::new(), &mut steps);
        for stage in &mut program.stages {
            stage.finish(&mut program.function);
        }
        Self { steps, ..program }
    }

    fn add(&mut self, statements: &[Statement], around: &mut Vec<Axis>, steps: &mut Vec<Step>) {
        for statement in statements {
            let (axis, body) = match statement {
                Statement::Loop(axis, body) => (axis, body),
                Statement::Assign(assignment) => {
                    self.push(Stage::scalar(assignment, around), steps);
                    continue;
                }
            };
            if let Some((stage, assumed)) = Stage::of_nest(statement, around, &mut self.function) {
                self.function.conditions.extend(assumed);
                self.push(stage, steps);
            } else if let Some((nests, assumed)) = distribute::distribute(axis, body, &self.function) {
                self.function.conditions.extend(assumed);
                self.add(&nests, around, steps);
            } else {
                let mut inner = Vec::new();
                around.push(axis.clone());
                self.add(body, around, &mut inner);
                around.pop();
                steps.push(Step::Serial(axis.clone(), inner));
            }
        }
    }

    fn push(&mut self, stage: Stage, steps: &mut Vec<Step>) {
        if let Some(&Step::Stage(last)) = steps.last()
            && let Some(fused) = fuse::stages(&self.stages[last], &stage, &mut self.function)
        {
            self.stages[last] = fused;
        } else {
            steps.push(Step::Stage(self.stages.len()));
            self.stages.push(stage);
        }
    }
}
