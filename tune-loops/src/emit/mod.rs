//! Rust source for a kernel. It does no I/O, and its text depends on its arguments alone.
//!
//! All of it lives in one module, which names the runtime `rt` and none of the user's items. Indices are `isize`.

mod blocks;
pub mod call;
pub mod code;
mod dispatch;
mod entry;
mod harness;
mod inspection;
mod linkage;
mod memory;
mod operations;
mod pack;
mod plain;
mod shapes;
mod stages;
mod steps;
mod tile;
mod trial;
mod values;

use std::collections::BTreeMap;

pub use call::refusing;
pub use dispatch::{baked, region_words};
pub use harness::harness;
pub use linkage::{Linkage, by_std};
pub use trial::variants;

use self::code::{Code, emit};
use self::stages::SharedStages;
use self::steps::Steps;
use crate::LoopKernel;
use crate::ir::{AxisId, Function, ParameterId};
use crate::machine::Isa;
use crate::normalise::{Program, Stage};
use crate::poly::{Poly, Symbol};
use crate::schedule::{Layout, Tiling, Variant};
use crate::sizes::Sizes;

/// A variable of the generated code that belongs to one loop.
fn local(name: &'static str, axis: AxisId) -> Poly {
    numbered(name, axis.0)
}

fn numbered(name: &'static str, number: usize) -> Poly {
    Symbol::Local(name, number).into()
}

/// One stage under one schedule.
#[derive(Clone, Copy)]
struct StageCode<'a> {
    function: &'a Function,
    stage: &'a Stage,
    layout: &'a Layout<'a>,
    tiling: &'a Tiling<'a>,
    exact: bool,
}

impl StageCode<'_> {
    /// From one row of a tile to the next.
    fn row_step(&self) -> Poly {
        if self.layout.schedule.spread_rows { numbered("apart", 0) } else { 1.into() }
    }

    /// The id of the axis at this position of the stage.
    fn id(&self, position: Option<usize>) -> Option<AxisId> {
        position.map(|position| self.stage.axis(position).id)
    }
}

/// Opens a module `name`, its function `run`, and an `unsafe` block.
fn open_module(code: &mut Code, name: &str, isa: Isa, signature: &str) {
    emit!(code, "pub(super) mod {name} {{\nuse super::{{Context, Math, rt}};");
    emit!(code, "use self::rt::simd::{{Functions, Vector, {} as isa}};\nuse self::rt::tiles::lesser;", isa.name());
    code.line(isa.attribute());
    emit!(code, "#[inline(never)]\npub(crate) unsafe fn run{signature} {{\nunsafe {{");
}

/// A module `name` with `unsafe fn run(&Context)`, and the modules of those of its stages that are not `shared` yet.
///
/// It may run only where its form [holds](entry::holds). With `only_for`, the code has those sizes as constants, and
/// may run only where [`is_case`] holds too.
fn variant(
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
    let bindings = entry::bindings(&kernel.function) + &constants;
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
fn is_case(program: &Program, sizes: &Sizes) -> String {
    let tests = constants(program, sizes)
        .into_iter()
        .map(|(number, value)| format!(" && context.size{number} as i64 == {value}"));
    format!("true{}", tests.collect::<String>())
}
