//! The body of a variant: its variables and local arrays, the loops around its stages, and its result.

use std::collections::BTreeSet;

use super::code::{Code, emit};
use super::stage_code::StageCode;
use crate::bounds::Bounds;
use crate::ir::{Array, ArrayId, Axis, AxisId, Guard, Storage};
use crate::normalise::Step;
use crate::schedule::{Form, points_per_thread};

/// The iterations of a loop that threads divide differ in cost, so each thread takes several shares.
const TASKS_PER_THREAD: usize = 4;

pub struct Steps<'a> {
    pub form: &'a Form,
    pub stages: &'a [StageCode<'a>],
    /// For each stage that is a function of its own, the statement that calls it.
    pub calls: &'a [Option<String>],
    /// Statements that bind all that `context` holds.
    pub bindings: &'a str,
}

fn scratch(array: &Array) -> String {
    format!("rt::scratch::Scratch::take({} as usize * {})", array.length, array.element.bytes())
}

fn stages_of(steps: &[Step]) -> Vec<usize> {
    let of_step = |step: &Step| match step {
        Step::Stage(number) => vec![*number],
        Step::Loop(_, body, _) => stages_of(body),
        Step::Leave(..) | Step::Bind(_) => Vec::new(),
    };
    steps.iter().flat_map(of_step).collect()
}

/// The arrays that generated code has declared.
#[derive(Clone, Default)]
struct Variables {
    /// Of their pointers, each followed by a comma.
    names: String,
    /// Those that get their memory when a step first needs it.
    lazy: Vec<ArrayId>,
}

fn has_exit(steps: &[Step]) -> bool {
    steps.iter().any(|step| match step {
        Step::Leave(..) => true,
        Step::Loop(_, body, _) => has_exit(body),
        Step::Stage(_) | Step::Bind(_) => false,
    })
}

fn leaves(steps: &[Step], target: Option<AxisId>) -> bool {
    steps.iter().any(|step| match step {
        Step::Leave(_, axis) => *axis == target,
        Step::Loop(_, body, _) => leaves(body, target),
        Step::Stage(_) | Step::Bind(_) => false,
    })
}

impl Steps<'_> {
    pub fn emit(&self, code: &mut Code) {
        let (program, function) = (&self.form.program, &self.form.program.function);
        code.lines(self.bindings);
        let private = self.private(&program.steps);
        let own: Vec<_> =
            program.arrays().into_iter().filter(|&array| !private.contains(&function.root(array))).collect();
        let variables = self.declare(code, &own);
        let returns_early = leaves(&program.steps, None);
        code.line(if returns_early { "'body: {" } else { "" });
        self.steps(code, &program.steps, &variables);
        code.line(if returns_early { "}" } else { "" });

        let result = |result: &crate::ir::Returned| match function.arrays[result.array].storage {
            _ if result.is_vector => format!("variable{}, ", result.array),
            Storage::Local => format!("variable{}.assume_init(), ", result.array),
            _ => format!("*array{}, ", result.array),
        };
        if !function.results.is_empty() {
            emit!(code, "({})", function.results.iter().map(result).collect::<String>());
        }
    }

    /// The arrays of which each thread has its own, in the loops among `steps` that threads divide.
    fn private(&self, steps: &[Step]) -> BTreeSet<ArrayId> {
        let of_step = |step: &Step| match step {
            Step::Loop(_, body, Some(shared)) => {
                let stores = stages_of(body).into_iter().flat_map(|number| self.stages[number].stage.all_stores());
                stores.map(|store| store.0.array).filter(|array| !shared.contains(array)).collect()
            }
            Step::Loop(_, body, None) => self.private(body),
            _ => BTreeSet::new(),
        };
        steps.iter().flat_map(of_step).collect()
    }

    /// Makes those of `arrays` that the context does not hold.
    fn declare(&self, code: &mut Code, arrays: &[ArrayId]) -> Variables {
        let (function, mut declared) = (&self.form.program.function, Variables::default());
        let may_be_unused = has_exit(&self.form.program.steps);
        for &number in arrays {
            let (array, result) = (&function.arrays[number], function.results.iter().find(|it| it.array == number));
            let (element, variable) = (array.element.stored(), format!("variable{number}"));
            // An index that only a guard keeps in bounds may reach an element before it is written.
            let start = if array.guard == Guard::Never && !array.is_zeroed { "uninit" } else { "zeroed" };
            let (value, pointer) = match (&array.storage, result) {
                (Storage::Input(_) | Storage::Table(_), _) => continue,
                (Storage::Alias(other) | Storage::Pairs(other) | Storage::Quads(other), _) => {
                    (None, format!("array{}", function.root(*other)))
                }
                (Storage::Variable, _) => (Some(format!("0 as {element}")), format!("&raw mut {variable}")),
                (_, Some(result)) if result.is_vector => (
                    Some(format!("rt::scratch::zeroed::<{element}>({})", array.length)),
                    format!("{variable}.as_mut_ptr().cast()"),
                ),
                (_, Some(result)) => (
                    Some(format!("core::mem::MaybeUninit::<{}>::{start}()", super::entry::part_type(function, result))),
                    format!("{variable}.as_mut_ptr().cast()"),
                ),
                _ if self.form.on_heap.contains(&number) && may_be_unused => {
                    declared.lazy.push(number);
                    (Some("None::<rt::scratch::Scratch>".into()), "core::ptr::null_mut()".into())
                }
                _ if self.form.on_heap.contains(&number) => {
                    (Some(scratch(array)), format!("{variable}.start().cast()"))
                }
                _ => {
                    let memory =
                        format!("rt::tiles::OnLine<[{element}; {}]>", array.length.constant().unwrap_or(1).max(1));
                    (
                        Some(format!("core::mem::MaybeUninit::<{memory}>::{start}()")),
                        format!("{variable}.as_mut_ptr().cast()"),
                    )
                }
            };
            value.iter().for_each(|value| emit!(code, "let mut {variable} = {value};"));
            emit!(code, "let array{number}: *mut {element} = {pointer};");
            declared.names += &format!("array{number}, ");
        }
        declared
    }

    /// Gives memory to the lazy arrays that `step` uses, and points their views at it.
    fn allocate(&self, code: &mut Code, step: &Step, variables: &Variables) {
        let function = &self.form.program.function;
        let stages = stages_of(std::slice::from_ref(step)).into_iter().map(|number| self.stages[number].stage);
        let used: BTreeSet<_> = stages.flat_map(|stage| stage.accesses(&function.exprs)).map(|it| it.array).collect();
        for view in used.into_iter().filter(|&view| variables.lazy.contains(&function.root(view))) {
            let (root, element) = (function.root(view), function.arrays[view].element.stored());
            let memory = format!("variable{root}.get_or_insert_with(|| {})", scratch(&function.arrays[root]));
            emit!(code, "let array{view}: *mut {element} = {memory}.start().cast();");
        }
    }

    fn steps(&self, code: &mut Code, steps: &[Step], variables: &Variables) {
        for step in steps {
            if matches!(step, Step::Stage(_) | Step::Loop(_, _, Some(_))) {
                self.allocate(code, step, variables);
            }
            match step {
                Step::Stage(number) => match &self.calls[*number] {
                    Some(call) => code.line(call),
                    None => self.stages[*number].emit(code, self.bindings, &variables.names),
                },
                Step::Leave(flag, Some(axis)) => emit!(code, "if *array{flag} != 0 {{ break 'axis{axis}; }}"),
                Step::Bind(index) => emit!(code, "let index{index} = *array{index};"),
                Step::Leave(flag, None) => emit!(code, "if *array{flag} != 0 {{ break 'body; }}"),
                Step::Loop(axis, body, Some(_)) => {
                    self.threaded(code, axis, body, &self.private(std::slice::from_ref(step)), &variables.names)
                }
                Step::Loop(Axis { id, extent, .. }, body, None) => {
                    let label = if leaves(body, Some(*id)) { format!("'axis{id}: ") } else { String::new() };
                    emit!(code, "{label}for axis{id} in 0isize..{extent} {{");
                    self.steps(code, body, variables);
                    code.line("}");
                }
            }
        }
    }

    fn threaded(&self, code: &mut Code, axis: &Axis, body: &[Step], private: &BTreeSet<ArrayId>, variables: &str) {
        let (program, function) = (&self.form.program, &self.form.program.function);
        let worth = |number: usize| {
            let StageCode { stage, layout, .. } = &self.stages[number];
            let loops: Vec<_> = stage.loops().into_iter().skip_while(|outer| outer.id != axis.id).collect();
            let most = |at: usize| {
                Bounds::new(&loops[..at], &function.lower_bounds).upper(&loops[at].extent).unwrap_or(16.into())
            };
            let points: String = (0..loops.len()).map(|at| format!("{} as f64 * ", most(at))).collect();
            format!(" + {points}{:e}", 1.0 / points_per_thread(stage, function, layout).max(1) as f64)
        };
        emit!(code, "if 0isize < {} {{\nlet shared = rt::parallel::Shared::new((context, {variables}));", axis.extent);
        emit!(code, "let worth = (0f64{}) as usize;", stages_of(body).into_iter().map(worth).collect::<String>());
        emit!(code, "rt::parallel::split([({}, 1)], worth, {TASKS_PER_THREAD}, &move |[(low, high)]| {{", axis.extent);
        emit!(code, "let (context, {variables}) = shared.get();\n{}", self.bindings);
        let own: Vec<_> =
            program.arrays().into_iter().filter(|&array| private.contains(&function.root(array))).collect();
        let mut own = self.declare(code, &own);
        own.names.insert_str(0, variables);
        emit!(code, "for axis{} in low..high {{", axis.id);
        self.steps(code, body, &own);
        code.lines("}\n});\n}");
    }
}
