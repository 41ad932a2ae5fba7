//! Rust source for a kernel. It does no I/O, and its text depends on its arguments alone.
//!
//! All of it lives in one module, which names the runtime `rt` and none of the user's items. Integers are `isize`.

mod blocks;
mod code;
mod dispatch;
mod entry;
mod tile;
mod trial;
mod values;

pub use dispatch::baked;
pub use trial::{harness, variants};

use self::code::{Code, emit};
use crate::LoopKernel;
use crate::ir::Function;
use crate::normalise::{Stage, Step};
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
    /// The id of the axis at this position of the stage.
    fn id(&self, position: Option<usize>) -> Option<usize> {
        position.map(|position| self.stage.axis(position).id)
    }
}

/// A module `name` with `unsafe fn run(&Context)`. A module of its own lets rustc compile it in parallel.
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
    let context = entry::context_pattern(function);
    emit!(code, "let {context} = *context;");

    let accesses = program.stages.iter().flat_map(|stage| function.exprs.loads(stage.roots()));
    let stores = program.stages.iter().flat_map(|stage| stage.stores.iter().map(|store| store.0.array));
    let arrays: std::collections::BTreeSet<_> =
        accesses.map(|access| access.array).chain(stores).chain(function.result).collect();
    let mut variables = String::new();
    for array in arrays.into_iter().filter(|&array| function.arrays[array].parameter.is_none()) {
        emit!(code, "let mut variable{array} = 0{};", function.arrays[array].element.name());
        emit!(code, "let array{array} = &raw mut variable{array};");
        variables += &format!("array{array}, ");
    }
    steps(code, &program.steps, &|code, stage| stages[stage].emit(code, &context, &variables));
    if let Some(result) = function.result {
        emit!(code, "*array{result}");
    }
    code.lines("}\n}\n}");
    Ok(())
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
