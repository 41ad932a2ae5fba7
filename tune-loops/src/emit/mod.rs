//! Rust source for a kernel. It does no I/O, and its text depends on its arguments alone.
//!
//! All of it lives in one module, which names the runtime `rt` and none of the user's items. Integers are `isize`.

mod blocks;
mod code;
mod dispatch;
mod entry;
mod pack;
mod tile;
mod trial;
mod values;

use std::collections::{BTreeMap, BTreeSet};

pub use dispatch::baked;
pub use trial::{harness, variants};

use self::code::{Code, emit};
use crate::LoopKernel;
use crate::ir::Function;
use crate::normalise::{Program, Stage, Step};
use crate::poly::{Poly, Symbol};
use crate::schedule::{Layout, Variant};
use crate::sizes::Sizes;

fn local(name: &'static str, number: usize) -> Poly {
    Symbol::Local(name, number).into()
}

/// One stage under one schedule.
struct StageCode<'a> {
    function: &'a Function,
    stage: &'a Stage,
    layout: Layout<'a>,
    exact: bool,
    /// Sizes for which alone the code must work, so that other tile shapes can be left out.
    only_for: Option<&'a Sizes>,
}

impl StageCode<'_> {
    /// From one row of a tile to the next.
    fn row_step(&self) -> Poly {
        if self.layout.schedule.spread_rows { local("apart", 0) } else { 1.into() }
    }

    /// The id of the axis at this position of the stage.
    fn id(&self, position: Option<usize>) -> Option<usize> {
        position.map(|position| self.stage.axis(position).id)
    }
}

/// A module `name` with `unsafe fn run(&Context)`. A module of its own lets rustc compile it in parallel.
///
/// With `only_for`, the code has those sizes as constants, and may run only where [`is_case`] holds.
fn variant(
    code: &mut Code,
    kernel: &LoopKernel,
    name: &str,
    variant: &Variant,
    only_for: Option<&Sizes>,
) -> Result<(), String> {
    let (program, function) = (&kernel.program, &kernel.program.function);
    let exact = kernel.syntax.attribute.exact;
    let stages = program.stages.iter().zip(variant.layouts(&kernel.rules)?);
    let stages: Vec<_> = stages.map(|(stage, layout)| StageCode { function, stage, layout, exact, only_for }).collect();

    emit!(code, "pub(super) mod {name} {{\nuse super::{{Context, Math, rt}};");
    emit!(code, "use self::rt::simd::{{Vector, {} as isa}};\nuse self::rt::tiles::lesser;", variant.isa.name());
    code.line(variant.isa.attribute());
    emit!(
        code,
        "#[inline(never)]\npub(crate) unsafe fn run(context: &Context) -> {} {{\nunsafe {{",
        entry::result_type(function)
    );
    let constants = only_for.into_iter().flat_map(|sizes| constants(program, sizes));
    let constants: String = constants.map(|(symbol, value)| format!("let {symbol}: isize = {value};\n")).collect();
    let bindings = format!("let {} = *context;\n{constants}", entry::context_pattern(function));
    code.lines(&bindings);

    let accesses = program.stages.iter().flat_map(|stage| function.exprs.loads(stage.roots()));
    let stores = program.stages.iter().flat_map(|stage| stage.stores.iter().map(|store| store.0.array));
    let arrays: BTreeSet<_> = accesses.map(|access| access.array).chain(stores).chain(function.result).collect();
    let mut variables = String::new();
    for array in arrays.into_iter().filter(|&array| function.arrays[array].parameter.is_none()) {
        emit!(code, "let mut variable{array} = 0{};", function.arrays[array].element.name());
        emit!(code, "let array{array} = &raw mut variable{array};");
        variables += &format!("array{array}, ");
    }
    steps(code, &program.steps, &|code, stage| stages[stage].emit(code, &bindings, &variables));
    if let Some(result) = function.result {
        emit!(code, "*array{result}");
    }
    code.lines("}\n}\n}");
    Ok(())
}

/// The values of all symbols in extents and strides. Offsets are left out, as they tend to change from call to call.
fn constants(program: &Program, sizes: &Sizes) -> BTreeMap<Symbol, i64> {
    let mut shaping = Vec::new();
    for stage in &program.stages {
        let accesses = program
            .function
            .exprs
            .loads(stage.roots())
            .into_iter()
            .chain(stage.stores.iter().map(|store| store.0.clone()));
        shaping.extend(
            accesses.map(|access| access.index.only(|symbols| symbols.iter().any(|it| matches!(it, Symbol::Axis(_))))),
        );
        shaping.extend(stage.around.iter().chain(stage.axes()).map(|axis| axis.extent.clone()));
    }
    let symbols = shaping.iter().flat_map(Poly::symbols).filter(|symbol| !matches!(symbol, Symbol::Axis(_)));
    symbols.map(|symbol| (symbol, sizes.typical(&symbol.into(), &[]))).collect()
}

/// The test of whether `context` has the shape of this case.
fn is_case(program: &Program, sizes: &Sizes) -> String {
    let tests =
        constants(program, sizes).into_iter().map(|(symbol, value)| format!(" && context.{symbol} as i64 == {value}"));
    format!("true{}", tests.collect::<String>())
}

fn steps(code: &mut Code, all: &[Step], stage: &dyn Fn(&mut Code, usize)) {
    for step in all {
        match step {
            Step::Stage(number) => stage(code, *number),
            Step::Serial(axis, body) => {
                emit!(code, "for axis{} in 0isize..{} {{", axis.id, axis.extent);
                steps(code, body, stage);
                code.line("}");
            }
        }
    }
}
