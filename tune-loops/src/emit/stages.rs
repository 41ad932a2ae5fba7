//! Stages as functions of their own. Variants mostly differ in one stage, and share the code of the others.

use std::collections::BTreeSet;

use super::code::{Code, emit};
use super::stage_code::StageCode;
use crate::ir::Storage;
use crate::machine::Isa;
use crate::poly::Poly;
use crate::schedule::{Form, Schedule};
use crate::sizes::Sizes;

/// A stage with less [code](crate::schedule::size) stays in its variant.
const MIN_SIZE: i64 = 2_000;
/// Within a loop, a call has to serve so many points to be lost in them.
const MIN_POINTS: f64 = 4096.0;

/// All that a stage's code depends on.
#[derive(PartialEq)]
struct Key {
    form: String,
    stage: usize,
    isa: Isa,
    schedule: Schedule,
    is_compact: bool,
    case: Option<Sizes>,
}

/// The stages that the variants of one module call.
#[derive(Default)]
pub struct SharedStages {
    keys: Vec<Key>,
    /// A module for each, not yet in the variants' source.
    pub(super) code: Code,
}

impl SharedStages {
    /// The statement that runs stage `number` of `form`, if it is to be a function. `bindings` binds all from `context`.
    pub(super) fn call(
        &mut self,
        (form, number): (&Form, usize),
        of: &StageCode<'_>,
        case: Option<&Sizes>,
        bindings: &str,
    ) -> Option<String> {
        let StageCode { function, stage, layout, tiling, .. } = *of;
        let has_others = form.program.stages.iter().filter(|stage| stage.axes().next().is_some()).count() > 1;
        let is_long = stage.around.is_empty() || case.is_some_and(|it| it.points(stage, stage.axes()) >= MIN_POINTS);
        let extents = stage.axes().map(|axis| &axis.extent);
        let is_bound = extents.chain(stage.positions(&function.exprs)).any(Poly::has_bound_index);
        if is_bound || !(has_others && is_long && tiling.size() >= MIN_SIZE) {
            return None;
        }
        let mut arrays = BTreeSet::from_iter(stage.accesses(&function.exprs).iter().map(|access| access.array));
        arrays.retain(|&array| !matches!(function.arrays[array].storage, Storage::Input(_) | Storage::Table(_)));
        let variables = String::from_iter(arrays.iter().map(|array| format!("array{array}, ")));
        let counters = String::from_iter(stage.around.iter().map(|axis| format!("axis{}, ", axis.id)));

        let (isa, schedule, is_compact) = (layout.level, layout.schedule, tiling.is_compact);
        let key =
            Key { form: form.program.name.clone(), stage: number, isa, schedule, is_compact, case: case.cloned() };
        let position = self.keys.iter().position(|known| *known == key).unwrap_or_else(|| {
            let arrays = arrays.iter().map(|&it| format!("array{it}: *mut {}, ", function.arrays[it].element.stored()));
            let counters = stage.around.iter().map(|axis| format!("axis{}: isize, ", axis.id));
            let signature = format!("(context: &Context, {})", String::from_iter(arrays.chain(counters)));
            open_module(&mut self.code, &format!("stage{}", self.keys.len()), isa, &signature);
            self.code.lines(bindings);
            of.emit(&mut self.code, bindings, &variables);
            emit!(self.code, "}}\n}}\n}}");
            self.keys.push(key);
            self.keys.len() - 1
        });
        Some(format!("super::stage{position}::run(context, {variables}{counters});"))
    }
}

/// Opens a module `name`, its function `run`, and an `unsafe` block.
pub fn open_module(code: &mut Code, name: &str, isa: Isa, signature: &str) {
    emit!(code, "pub(super) mod {name} {{\nuse super::{{Context, Math, rt}};");
    emit!(
        code,
        "use self::rt::simd::{{Functions, Vector, {} as isa}};\nuse self::rt::tiles::lesser;",
        isa.base().name()
    );
    code.line(isa.attribute());
    emit!(code, "#[inline(never)]\npub(crate) unsafe fn run{signature} {{\nunsafe {{");
}
