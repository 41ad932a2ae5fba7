//! A form of a kernel as launches, and the loops that the host runs around them.
//!
//! In `fused` each independent outer loop is one launch, and in `split` each stage has the whole GPU. In `-one-block`
//! forms a loop that carries a dependence runs inside one block; in others the host runs it.

use std::collections::BTreeSet;

use super::pattern::Pattern;
use crate::ir::{ArrayId, Assignment, Axis, Function, Statement, Storage};
use crate::normalise::{Exactness, Program, Stage, Step, gpu_forms};

/// Each iteration of `grid` runs `steps` on a team of threads, which wait for each other between stages.
#[derive(Clone)]
pub struct Teams {
    pub grid: Vec<Axis>,
    pub steps: Vec<Step<Stage>>,
    /// The arrays of which each team has its own.
    pub private: BTreeSet<ArrayId>,
}

impl Teams {
    pub fn stages(&self) -> Vec<&Stage> {
        self.steps.iter().flat_map(Step::stages).collect()
    }

    /// A team for each point of `stage`. Neighbours follow the axis at position `fastest`.
    pub fn of_points(stage: &Stage, fastest: Option<usize>) -> Self {
        let mut stage = stage.clone();
        let mut grid = std::mem::take(&mut stage.spatial);
        fastest.into_iter().for_each(|fastest| grid[fastest..].rotate_left(1));
        stage.around.extend(grid.clone());
        Self { grid, steps: vec![Step::Stage(stage)], private: BTreeSet::new() }
    }
}

pub enum Work {
    /// The whole GPU works on it, in tiles.
    Stage(Box<Stage>, Pattern),
    Teams(Teams),
}

pub struct Launch {
    /// The host's loops.
    pub around: Vec<Axis>,
    /// How many of those begin with this launch.
    pub opens: usize,
    pub work: Work,
}

pub struct Form {
    pub name: String,
    pub function: Function,
    pub launches: Vec<Launch>,
}

fn with_stages(steps: &[Step], program: &Program) -> Vec<Step<Stage>> {
    let owned = |step: &Step| match step {
        Step::Stage(number) => Step::Stage(program.stages[*number].clone()),
        Step::Loop(axis, body, shared) => Step::Loop(axis.clone(), with_stages(body, program), shared.clone()),
        Step::Leave(flag, axis) => Step::Leave(*flag, *axis),
        Step::Bind(index) => Step::Bind(*index),
    };
    steps.iter().map(owned).collect()
}

fn any(step: &Step<Stage>, test: &dyn Fn(&Step<Stage>) -> bool) -> bool {
    test(step) || matches!(step, Step::Loop(_, body, _) if body.iter().any(|inner| any(inner, test)))
}

fn written(steps: &[Step<Stage>]) -> BTreeSet<ArrayId> {
    steps.iter().flat_map(Step::stages).flat_map(|stage| &stage.stores).map(|store| store.0.array).collect()
}

/// Whether a launch can divide it among blocks. The host must be able to count them.
fn fills_a_grid(step: &Step<Stage>) -> bool {
    match step {
        Step::Stage(stage) => stage.axes().next().is_some() && stage.axes().all(|axis| !axis.extent.has_data()),
        Step::Loop(axis, _, shared) => shared.is_some() && !axis.extent.has_data(),
        Step::Leave(..) | Step::Bind(_) => false,
    }
}

/// The loop over `axis`, and those that nest in it with nothing between, as one grid.
fn teams(axis: &Axis, mut steps: Vec<Step<Stage>>, shared: &BTreeSet<ArrayId>) -> Teams {
    let (mut grid, private) = (vec![axis.clone()], &written(&steps) - shared);
    while let [inner @ Step::Loop(axis, body, Some(shared))] = &steps[..]
        && fills_a_grid(inner)
        && private.is_disjoint(shared)
        && grid.iter().all(|outer| !axis.extent.moves_with(outer.id))
    {
        grid.push(axis.clone());
        steps = body.clone();
    }
    Teams { grid, steps, private }
}

fn as_steps(statements: &[Statement], around: &[Axis], function: &Function) -> Vec<Step<Stage>> {
    let stage = |assignment: &Assignment| Step::Stage(Stage { has_guards: true, ..Stage::scalar(assignment, around) });
    let steps = |statement: &Statement| match statement {
        Statement::Loop(axis, body) => {
            let inside = [around, std::slice::from_ref(axis)].concat();
            vec![Step::Loop(axis.clone(), as_steps(body, &inside, function), None)]
        }
        Statement::Assign(it) if it.declares && function.arrays[it.to.array].storage == Storage::Local => Vec::new(),
        Statement::Assign(assignment) => vec![stage(assignment)],
        Statement::Leave(flag, axis) => vec![stage(flag), Step::Leave(flag.to.array, *axis)],
        Statement::Bind(index) => vec![stage(index), Step::Bind(index.to.array)],
        Statement::Check(_) => Vec::new(),
    };
    statements.iter().flat_map(steps).collect()
}

impl Form {
    pub fn all(function: &Function, exactness: Exactness) -> Vec<Self> {
        let mut forms = Vec::new();
        for program in gpu_forms(function, exactness) {
            let form = |name: String, may_repeat| {
                Self::new(name, program.function.clone(), with_stages(&program.steps, &program), may_repeat)
            };
            let usual = form(program.name.clone(), true);
            // Where each turn has little to do, one block that waits at barriers beats a launch for each.
            let repeats = usual.launches.iter().any(|launch| !launch.around.is_empty());
            forms.push(usual);
            forms.extend(repeats.then(|| form(format!("{}-one-block", program.name), false)));
        }
        forms
    }

    pub fn as_written(function: Function) -> Self {
        let steps = as_steps(&function.body, &[], &function);
        Self::new("written".into(), function, steps, false)
    }

    fn new(name: String, function: Function, steps: Vec<Step<Stage>>, may_repeat: bool) -> Self {
        let mut form = Self { name, function, launches: Vec::new() };
        if steps.iter().any(|step| any(step, &|it| matches!(it, Step::Leave(_, None)))) {
            steps.into_iter().for_each(|step| form.add_to_one_block(step, &[], 0));
        } else {
            form.add(steps, &[], may_repeat);
        }
        form.keep_variables_private();
        form
    }

    fn add(&mut self, steps: Vec<Step<Stage>>, around: &[Axis], may_repeat: bool) {
        let first = self.launches.len();
        for step in steps {
            let (is_grid, has_grid) = (fills_a_grid(&step), any(&step, &fills_a_grid));
            let is_left = any(&step, &|it| matches!(it, Step::Leave(..)));
            let work = match step {
                Step::Stage(stage) if is_grid => {
                    let pattern = Pattern::new(&stage, &self.function);
                    Work::Stage(Box::new(stage), pattern)
                }
                Step::Loop(axis, body, Some(shared)) if is_grid => Work::Teams(teams(&axis, body, &shared)),
                Step::Loop(axis, body, _) if may_repeat && has_grid && !is_left && !axis.extent.has_data() => {
                    let first = self.launches.len();
                    self.add(body, &[around, &[axis]].concat(), may_repeat);
                    self.launches[first].opens += 1;
                    continue;
                }
                step => {
                    self.add_to_one_block(step, around, first);
                    continue;
                }
            };
            self.launches.push(Launch { around: around.to_vec(), opens: 0, work });
        }
    }

    /// The launches from `first` on are in the same loop.
    fn add_to_one_block(&mut self, step: Step<Stage>, around: &[Axis], first: usize) {
        match self.launches[first..].last_mut() {
            Some(Launch { around: same, work: Work::Teams(last), .. }) if last.grid.is_empty() && same == around => {
                last.steps.push(step)
            }
            _ => {
                let work = Work::Teams(Teams { grid: Vec::new(), steps: vec![step], private: BTreeSet::new() });
                self.launches.push(Launch { around: around.to_vec(), opens: 0, work });
            }
        }
    }

    /// A variable that only one block ever uses needs no memory.
    fn keep_variables_private(&mut self) {
        let function = &self.function;
        let arrays = |launch: &Launch| -> BTreeSet<_> {
            let accesses = launch.stages().into_iter().flat_map(|stage| stage.accesses(&function.exprs));
            accesses.map(|access| function.root(access.array)).collect()
        };
        let used: Vec<_> = self.launches.iter().map(arrays).collect();
        let is_own = |array: &ArrayId| {
            function.arrays[*array].storage == Storage::Variable
                && used.iter().filter(|arrays| arrays.contains(array)).count() == 1
        };
        for launch in self.launches.iter_mut().filter(|launch| launch.around.is_empty()) {
            if let Work::Teams(teams) = &mut launch.work
                && teams.grid.is_empty()
            {
                teams.private = written(&teams.steps).into_iter().filter(is_own).collect();
            }
        }
    }
}

impl Launch {
    pub fn stages(&self) -> Vec<&Stage> {
        match &self.work {
            Work::Stage(stage, _) => vec![stage],
            Work::Teams(teams) => teams.stages(),
        }
    }
}

pub struct Exit {
    /// The number of the plan that says whether `form` serves a call.
    pub test: String,
    pub form: Form,
}
