//! The code that is baked into a function: the entry check, then the choice of CPU, then that of the nearest case.

use std::collections::btree_map::{BTreeMap, Entry};

use tune_core::Config;
use tune_syntax::{Part, RUNTIME};

use super::code::{Code, emit};
use super::entry;
use crate::beyond::case_beyond;
use crate::poly::Symbol;
use crate::schedule::Variant;
use crate::sizes::Sizes;
use crate::{Branch, Isa, LoopKernel, MODULE};

/// Items that define `MODULE::run(arguments)`. It returns `None` where the body is to run as written.
pub fn baked(kernel: &LoopKernel, branches: &[Branch], part: Part) -> Result<String, String> {
    let (function, mut code) = (&kernel.program.function, Code::default());
    emit!(code, "mod {MODULE} {{\nuse {RUNTIME} as rt;");
    entry::check(&mut code, function);
    // Portable code serves too few CPUs to be worth more copies, unless it is all that there is.
    let is_common = |isa: Isa| isa != Isa::Portable || branches.len() == 1;
    let beyond: Vec<_> =
        branches.iter().map(|it| is_common(it.isa).then(|| case_beyond(kernel, it)).flatten()).collect();
    let mut outcomes = BTreeMap::from([(Config::new(), "None".to_owned())]);
    for (_, config) in branches.iter().flat_map(|branch| &branch.cases).chain(beyond.iter().flatten()) {
        let name = format!("variant{}", outcomes.len());
        let Entry::Vacant(slot) = outcomes.entry(config.clone()) else { continue };
        if part == Part::Code {
            super::variant(&mut code, kernel, &name, &Variant::read(config, &kernel.program)?, None)?;
            slot.insert(format!("Some(unsafe {{ {name}::run(&context) }})"));
        } else {
            slot.insert(format!("Some({:?})", kernel.describe(config)));
        }
    }

    let arguments: String = (0..function.parameters.len()).map(|number| format!("argument{number}, ")).collect();
    let result = if part == Part::Code { entry::result_type(function) } else { "&'static str" };
    emit!(code, "#[inline(always)]\npub(super) fn run({}) -> Option<{result}> {{", entry::parameters(function));
    emit!(code, "let context = check({arguments})?;\nlet cpu = rt::cpu::Cpu::current();");
    let mut specialised = Vec::new();
    for (Branch { isa, model, cases }, beyond) in branches.iter().zip(&beyond) {
        let level = format!("rt::cpu::Level::{isa:?}");
        match model {
            Some([vendor, family, model]) => {
                emit!(code, "if cpu == rt::cpu::Cpu::new({level}, {vendor}, {family}, {model}) {{")
            }
            None => emit!(code, "if cpu.has({level}) {{"),
        }
        let is_worth_it = part == Part::Code && !kernel.syntax.attribute.cases.is_empty() && is_common(*isa);
        for case @ (sizes, _) in cases.iter().filter(|(_, config)| is_worth_it && !config.is_empty()) {
            let number = specialised.iter().position(|&known| known == case).unwrap_or_else(|| {
                specialised.push(case);
                specialised.len() - 1
            });
            emit!(
                code,
                "if {} {{ return Some(unsafe {{ case{number}::run(&context) }}); }}",
                super::is_case(&kernel.program, sizes)
            );
        }
        let cases: Vec<_> =
            cases.iter().chain(beyond).map(|(sizes, config)| (sizes, outcomes[config].as_str())).collect();
        nearest(&mut code, &steering(kernel), &cases);
        code.line("}");
    }
    code.lines("None\n}");
    for (number, (sizes, config)) in specialised.into_iter().enumerate() {
        super::variant(
            &mut code,
            kernel,
            &format!("case{number}"),
            &Variant::read(config, &kernel.program)?,
            Some(sizes),
        )?;
    }
    code.line("}");
    entry::math(&mut code, &kernel.program, MODULE);
    Ok(code.finish())
}

/// The parameters, in the order in which they tell cases apart: those in loop bounds, then the rest.
fn steering(kernel: &LoopKernel) -> [Vec<usize>; 2] {
    let extents =
        || kernel.program.stages.iter().flat_map(|stage| stage.axes().chain(&stage.around)).map(|axis| &axis.extent);
    let is_bound = |number: &usize| extents().any(|extent| extent.mentions(Symbol::Size(*number)));
    let (bounds, rest) = (0..kernel.program.function.parameters.len()).partition(is_bound);
    [bounds, rest]
}

/// Splits the cases where two sizes are furthest apart in ratio, halfway between them, until one variant is left.
fn nearest(code: &mut Code, steering: &[Vec<usize>; 2], cases: &[(&Sizes, &str)]) {
    let widest_gap = |parameters: &Vec<usize>| {
        let gaps = parameters.iter().flat_map(|&number| {
            let mut values: Vec<_> = cases.iter().map(|(sizes, _)| sizes.values[number]).collect();
            values.sort_unstable();
            values.dedup();
            (1..values.len()).map(move |at| (number, values[at - 1], values[at]))
        });
        let ratio = |&(_, low, high): &(usize, i64, i64)| (high as f64 + 0.5) / (low as f64 + 0.5);
        gaps.max_by(|a, b| ratio(a).total_cmp(&ratio(b)))
    };
    let differ = cases.iter().any(|case| case.1 != cases[0].1);
    let Some((number, low, high)) = steering.iter().find_map(widest_gap).filter(|_| differ) else {
        return emit!(code, "return {};", cases.first().map_or("None", |case| case.1));
    };
    let middle = (i128::from(low) * i128::from(high)).isqrt() as i64;
    let (small, large): (Vec<_>, Vec<_>) = cases.iter().partition(|(sizes, _)| sizes.values[number] <= middle);
    emit!(code, "if context.size{number} as i64 <= {middle} {{");
    nearest(code, steering, &small);
    code.line("}");
    nearest(code, steering, &large);
}
