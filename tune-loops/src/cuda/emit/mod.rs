//! CUDA source for a variant, and the plan that checks a call and launches it.
//!
//! The source names none of the user's items. Indices are 64 bits wide, and every grid has one dimension.
//!
//! A launch with vectors has a second function without them, for addresses and strides that are not aligned. No atomics
//! are used, so a schedule gives the same bits on every call.

mod contraction;
mod folds;
mod geometry;
mod parts;
mod staging;
mod teams;
mod tiles;
mod writer;

use std::collections::{BTreeMap, BTreeSet};

use self::geometry::Geometry;
use self::writer::{Aligned, Writer};
use super::entry::conditions;
use super::form::{Launch, Teams, Work};
use super::kernel::{GpuKernel, Program};
use super::pattern::depth;
use super::schedule::{Schedule, Template, WARP};
use super::text::{all, host_number};
use super::variant::Variant;
use crate::emit::code::{Code, emit};
use crate::ir::{ArrayId, Axis, Condition, Function, ParameterType, Storage};
use crate::normalise::Stage;
use crate::poly::Poly;
use crate::scalar::Scalar;

#[derive(Default)]
struct Unit {
    source: Code,
    /// The bytes of each piece of scratch memory, as numbers of the plan.
    scratch: Vec<String>,
    launches: Vec<String>,
    functions: usize,
}

pub fn program(kernel: &GpuKernel, variant: &Variant<'_>) -> Program {
    // A form runs where its conditions hold. Those of the baseline are the fewest, and the body as written has none.
    let (baseline, known) = (Variant::plain(&kernel.forms[0]), &kernel.entry.met);
    let test = |needs: &BTreeSet<Condition>| {
        all(kernel.entry.tests.iter().cloned().chain(conditions(needs.difference(known))))
    };
    let mut needs = variant.form.function.conditions.clone();
    needs.extend(parts::condition(variant));
    let exits: Vec<_> = kernel.exits.iter().map(|exit| (Variant::plain(&exit.form), &exit.test)).collect();
    let mut choices = vec![(variant, test(&needs))];
    if !needs.is_subset(&baseline.form.function.conditions) {
        choices.push((&baseline, test(&baseline.form.function.conditions)));
    }
    choices.extend(exits.iter().map(|(start, test)| (start, test.to_string())));
    let written = Variant::plain(&kernel.written);
    choices.push((&written, "1".into()));
    choices.truncate(choices.iter().position(|(_, test)| test == "1").map_or(0, |sure| sure + 1));

    let (mut unit, mut passed) = (Unit::default(), Vec::new());
    for (number, (variant, test)) in choices.iter().enumerate() {
        let is_last = number + 1 == choices.len();
        unit.launches.extend((!is_last).then(|| format!("if {test}")));
        let is_chosen = all(passed.iter().cloned().chain([test.clone()]));
        FormUnit { unit: &mut unit, is_chosen, scratch: BTreeMap::new() }.variant(variant);
        unit.launches.extend((!is_last).then(|| "else".into()));
        passed.push(format!("(not {test})"));
    }
    let scratch = unit.scratch.iter().map(|bytes| format!("scratch {bytes}"));
    let lines = kernel.entry.requirements.iter().cloned().chain(scratch).chain(unit.launches);
    let plan = lines.map(|line| line + "\n").collect::<String>() + &"end\n".repeat(choices.len() - 1);
    Program { source: include_str!("prelude.cuh").to_owned() + &indented(&unit.source.finish()), plan }
}

/// Lays `source` out by its braces, since people read it.
fn indented(source: &str) -> String {
    let (mut text, mut depth) = (String::new(), 0);
    for line in source.lines().map(str::trim) {
        depth -= usize::from(line.starts_with('}'));
        text.extend(std::iter::repeat_n("    ", depth).chain([line, "\n"]));
        depth += usize::from(line.ends_with('{'));
    }
    text
}

/// Adds one form to a [`Unit`].
struct FormUnit<'a> {
    unit: &'a mut Unit,
    /// The number of the plan that says whether this form runs.
    is_chosen: String,
    /// The scratch memory of each array that launches have in common.
    scratch: BTreeMap<ArrayId, usize>,
}

/// What goes into one launch.
struct Job<'a> {
    function: &'a Function,
    around: &'a [Axis],
    stages: Vec<&'a Stage>,
    schedule: Schedule,
    shared_bytes: i64,
    body: &'a dyn Fn(&mut Writer<'_>, &Schedule) -> Geometry,
}

impl FormUnit<'_> {
    fn variant(&mut self, variant: &Variant<'_>) {
        let (mut function, mut open) = (variant.form.function.clone(), 0);
        for (launch @ Launch { around, opens, .. }, schedule) in variant.form.launches.iter().zip(&variant.schedules) {
            let kept = around.len() - opens;
            self.unit.launches.extend((kept..open).map(|_| "end".into()));
            self.unit
                .launches
                .extend(around[kept..].iter().map(|axis| format!("repeat {}", host_number(&axis.extent, around))));
            open = around.len();
            self.launch(&mut function, launch, *schedule);
        }
        self.unit.launches.extend((0..open).map(|_| "end".into()));
    }

    fn launch(&mut self, function: &mut Function, Launch { around, work, .. }: &Launch, schedule: Schedule) {
        let shared_bytes = schedule.shared_bytes(work);
        let (stage, fastest) = match work {
            Work::Teams(teams) => return self.teams(function, around, teams, schedule, shared_bytes),
            Work::Stage(stage, pattern) => (&**stage, schedule.columns.or(pattern.fastest)),
        };
        let granule = (schedule.team * schedule.vector * schedule.unroll).max(schedule.depth);
        let template = schedule.template(work);
        let mut operands = if let Template::Contraction(it) = template { it.operands.clone() } else { Vec::new() };
        let parts =
            (schedule.parts > 1).then(|| parts::cut(stage, function, schedule.parts, granule, fastest, &mut operands));
        let first = parts.as_ref().map_or(stage, |[first, _]| first);
        let body = |writer: &mut Writer<'_>, schedule: &Schedule| match template {
            Template::Contraction(it) => contraction::emit(writer, first, schedule, &it.rows, &operands),
            Template::Tiles(crossing) => {
                tiles::emit(writer, first, schedule, schedule.runs_along_depth(work), crossing)
            }
            Template::Teams => teams::emit(writer, &Teams::of_points(first, fastest), schedule),
        };
        self.job(Job { function, around, stages: vec![first], schedule, shared_bytes, body: &body });
        if let Some([_, second]) = &parts {
            let team = if depth(second).is_some() && schedule.parts > WARP { WARP } else { 1 };
            self.teams(function, around, &Teams::of_points(second, fastest), Schedule { team, ..Schedule::PLAIN }, 0);
        }
    }

    fn teams(&mut self, function: &Function, around: &[Axis], teams: &Teams, schedule: Schedule, shared_bytes: i64) {
        let body = &|writer: &mut Writer<'_>, schedule: &Schedule| teams::emit(writer, teams, schedule);
        self.job(Job { function, around, stages: teams.stages(), schedule, shared_bytes, body });
    }

    /// A function with vectors, and one without for the calls whose addresses or strides rule those out.
    fn job(&mut self, job: Job<'_>) {
        let (line, aligned) = self.function(&job, job.schedule);
        if aligned.is_empty() {
            return self.unit.launches.push(line);
        }
        let test = |need: &Aligned| match need {
            Aligned::Address(argument, bytes) => format!("(== 0 (% @{argument} {bytes}))"),
            Aligned::Multiple(value, width) => format!("(== 0 (% {} {width}))", host_number(value, job.around)),
        };
        let (other, _) = self.function(&job, Schedule { vector: 1, ..job.schedule });
        self.unit.launches.extend([
            format!("if {}", all(aligned.iter().map(test))),
            line,
            "else".into(),
            other,
            "end".into(),
        ]);
    }

    /// Adds a function to the source. Gives the line that launches it, and what its vectors need.
    fn function(&mut self, job: &Job<'_>, schedule: Schedule) -> (String, BTreeSet<Aligned>) {
        let mut writer = Writer::new(job.function, schedule.vector);
        let geometry = (job.body)(&mut writer, &schedule);
        let (declared, passed): (Vec<_>, Vec<_>) = self.parameters(job, &geometry).into_iter().unzip();
        let (name, threads, source) =
            (format!("launch{}", self.unit.functions), geometry.threads, &mut self.unit.source);
        self.unit.functions += 1;
        let resident = if schedule.resident > 1 { format!(", {}", schedule.resident) } else { String::new() };
        emit!(
            source,
            "extern \"C\" __global__ void __launch_bounds__({threads}{resident}) {name}({}) {{",
            declared.join(", ")
        );
        tables(source, job);
        source.lines(&writer.code.finish());
        source.line("}");
        let (blocks, shared, passed) = (host_number(&geometry.blocks, job.around), job.shared_bytes, passed.join(" "));
        (format!("launch {name} grid {blocks} 1 1 block {threads} 1 1 shared {shared} with {passed}"), writer.aligned)
    }

    /// Each parameter as the function declares it, and as the plan passes it.
    fn parameters(&mut self, job: &Job<'_>, geometry: &Geometry) -> Vec<(String, String)> {
        let (function, mut parameters) = (job.function, Vec::new());
        // The compiler would move an access through a `__restrict__` pointer past a barrier.
        let pointer = |array: ArrayId| {
            let element = function.arrays[array].element.stored();
            match job.stages.iter().any(|stage| stage.writes(array)) {
                true => format!("{element} *array{array}"),
                false => format!("const {element} *__restrict__ array{array}"),
            }
        };
        for (number, parameter) in function.parameters.entries() {
            let own = match &parameter.ty {
                ParameterType::Number { ty, .. } => format!("{} scalar{number}", ty.name()),
                ParameterType::Slice(slice) => pointer(slice.leaves[0].array),
            };
            parameters.push((own, format!("%{number}")));
            if parameter.is_size() || parameter.slice().is_some() {
                parameters.push((format!("i64 size{number}"), format!("${number}")));
            }
        }
        parameters.extend(
            job.around.iter().enumerate().map(|(depth, axis)| (format!("i64 axis{}", axis.id), format!("#{depth}"))),
        );

        let accesses = job.stages.iter().flat_map(|stage| stage.accesses(&function.exprs));
        let used: BTreeSet<_> = accesses.map(|access| function.root(access.array)).collect();
        for &array in used.difference(&geometry.declared) {
            let declared = &function.arrays[array];
            if matches!(declared.storage, Storage::Variable | Storage::Local) {
                let copies = geometry.copies.get(&array).cloned().unwrap_or(1.into());
                let bytes = &(&declared.length.positive() * &copies) * declared.element.bytes();
                parameters.push((pointer(array), format!("&{}", self.scratch(array, &bytes))));
            }
        }
        parameters
    }

    fn scratch(&mut self, array: ArrayId, bytes: &Poly) -> usize {
        let (all, bytes) = (&mut self.unit.scratch, format!("(* {} {})", self.is_chosen, host_number(bytes, &[])));
        let number = *self.scratch.entry(array).or_insert_with(|| {
            all.push(bytes.clone());
            all.len() - 1
        });
        if all[number] != bytes {
            all[number] = format!("(max {} {bytes})", all[number]);
        }
        number
    }
}

/// Declares the constant tables that a job reads. Floats are given by their bits, since infinity has no literal.
fn tables(source: &mut Code, job: &Job<'_>) {
    let (function, mut read) = (job.function, BTreeSet::new());
    for stage in &job.stages {
        read.extend(stage.accesses(&function.exprs).into_iter().map(|access| function.root(access.array)));
    }
    // An index or a loop's bound may come from a table too.
    let loads = function.exprs.loads(function.data.values().copied());
    read.extend(loads.iter().map(|load| function.root(load.array)));
    for (number, array) in function.arrays.entries() {
        let Storage::Table(table) = &array.storage else { continue };
        if read.contains(&number) {
            let (element, word) = (array.element.stored(), array.element.unsigned().stored());
            let bits = |&bits: &u64| {
                if array.element == Scalar::F32 { (f64::from_bits(bits) as f32).to_bits().into() } else { bits }
            };
            let values: String = table.iter().map(|value| format!("{word}({:#x}ull), ", bits(value))).collect();
            emit!(source, "static const {word} table{number}[] = {{{values}0}};");
            emit!(source, "const {element} *const array{number} = (const {element} *)table{number};");
        }
    }
}
