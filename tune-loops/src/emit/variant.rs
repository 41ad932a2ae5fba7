//! The module of one variant.

use std::collections::BTreeMap;

use super::code::Code;
use super::stage_code::StageCode;
use super::stages::{SharedStages, open_module};
use super::steps::Steps;
use super::{context, entry};
use crate::LoopKernel;
use crate::ir::ParameterId;
use crate::normalise::Program;
use crate::poly::{Poly, Symbol};
use crate::schedule::Variant;
use crate::sizes::Sizes;

/// A module `name` with `unsafe fn run(&Context)`, and the modules of those of its stages that are not `shared` yet.
///
/// It may run only where its form [holds](entry::holds). With `only_for`, the code has those sizes as constants, and
/// may run only where [`is_case`] holds too.
pub fn module(
    code: &mut Code,
    shared: &mut SharedStages,
    kernel: &LoopKernel,
    name: &str,
    variant: &Variant<'_>,
    only_for: Option<&Sizes>,
) -> Result<(), String> {
    let (program, function) = (&variant.form.program, &variant.form.program.function);
    let exact = kernel.exactness.keeps_rounding();
    let tilings = variant.tilings(only_for)?;
    let stages = program.stages.iter().zip(&tilings);
    let stages: Vec<_> =
        stages.map(|(stage, tiling)| StageCode { function, stage, layout: &tiling.layout, tiling, exact }).collect();

    open_module(code, name, variant.isa, &format!("(context: &Context) -> {}", entry::result_type(function)));
    let constants = only_for.into_iter().flat_map(|sizes| constants(program, sizes));
    let constants: String = constants.map(|(number, value)| format!("let size{number}: isize = {value};\n")).collect();
    let bindings = context::bindings(&kernel.function) + &constants;
    let call = |(number, stage)| shared.call((variant.form, number), stage, only_for, &bindings);
    let calls = Vec::from_iter(stages.iter().enumerate().map(call));
    Steps { form: variant.form, stages: &stages, calls: &calls, bindings: &bindings }.emit(code);
    code.lines("}\n}\n}");
    code.lines(&std::mem::take(&mut shared.code).finish());
    Ok(())
}

/// The values of all sizes in extents and strides. Offsets are left out, as they tend to change from call to call.
fn constants(program: &Program, sizes: &Sizes) -> BTreeMap<ParameterId, i64> {
    let (exprs, mut found) = (&program.function.exprs, BTreeMap::new());
    for stage in &program.stages {
        let moving =
            |index: &Poly| index.only(|symbols| symbols.iter().any(|it| it.any(&|it| matches!(it, Symbol::Axis(_)))));
        let strides = stage.accesses(exprs).into_iter().map(|access| moving(&access.index));
        for value in strides.chain(stage.loops().into_iter().map(|axis| axis.extent)) {
            value.each_symbol(&mut |symbol| {
                if let &Symbol::Size(number) = symbol {
                    found.insert(number, sizes.values[number]);
                }
            });
        }
    }
    found
}

/// The test of whether `context` has the shape of this case.
pub fn is_case(program: &Program, sizes: &Sizes) -> String {
    let tests = constants(program, sizes)
        .into_iter()
        .map(|(number, value)| format!(" && context.size{number} as i64 == {value}"));
    format!("true{}", tests.collect::<String>())
}
