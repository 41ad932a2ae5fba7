//! The code that is baked into a function: the entry check, then the choice of CPU, then that of the nearest case.

use std::collections::btree_map::{BTreeMap, Entry};

use tune_core::Config;
use tune_syntax::{Part, RUNTIME};

use super::code::{Code, emit};
use super::stages::SharedStages;
use super::variant::{self, is_case};
use super::{call, context, cpu, entry, panels};
use crate::ir::{ParameterId, Position, Slice};
use crate::poly::Symbol;
use crate::sizes::Sizes;
use crate::{Branch, LoopKernel};

/// The module `module`, whose `call` gives `None` where the body is to run as written.
pub fn baked(kernel: &LoopKernel, branches: &[Branch], module: &str, part: Part) -> Result<String, String> {
    let (function, mut code) = (&kernel.function, Code::default());
    emit!(code, "mod {module} {{\nuse {RUNTIME} as rt;");
    call::define(&mut code, kernel, branches, part);
    panels::for_program(&mut code, kernel, branches);
    entry::check(&mut code, function);
    let mut shared = SharedStages::default();
    let outcome = |name: &str, config: &Config| match part {
        Part::Code => format!("unsafe {{ {name}::run(&context) }}"),
        _ => format!("{:?}", kernel.describe(config)),
    };
    let (mut outcomes, mut variants) = (BTreeMap::from([(Config::new(), "None".to_owned())]), BTreeMap::new());
    for (_, config) in branches.iter().flat_map(|branch| &branch.cases) {
        let name = format!("variant{}", outcomes.len());
        let (Entry::Vacant(slot), Some(variant)) = (outcomes.entry(config.clone()), kernel.variant(config)?) else {
            continue;
        };
        if part == Part::Code {
            variant::module(&mut code, &mut shared, kernel, &name, &variant, None)?;
        }
        slot.insert(format!("{{ {}(&context)?; Some({}) }}", entry::holds(variant.form), outcome(&name, config)));
        variants.insert(config, variant);
    }
    for (_, config) in branches.iter().flat_map(|branch| &branch.copies) {
        variants.extend(kernel.variant(config)?.map(|variant| (config, variant)));
    }
    entry::form_checks(&mut code, function, variants.values().map(|variant| variant.form));

    let arguments: String = context::inputs(function).into_iter().map(|(name, _)| name + ", ").collect();
    emit!(code, "{}\npub(super) unsafe fn run{} {{", entry::INLINE, call::run_signature(kernel, part));
    emit!(code, "let context = unsafe {{ check({arguments}) }}?;");
    if kernel.region().is_some() {
        for (number, parameter) in function.parameters.entries() {
            if let (Some(Slice { is_written: true, bytes, .. }), Some(_)) = (parameter.slice(), parameter.raw_ends()) {
                emit!(code, "rt::entry::avoids((context.start{number}, context.size{number}, {bytes}), _places)?;");
            }
        }
    }
    code.line("let cpu = rt::cpu::Cpu::current();");
    let mut specialised = Vec::new();
    for branch @ Branch { cases, copies, .. } in branches {
        emit!(code, "if {} {{", cpu::is_cpu(branch));
        for case @ (sizes, config) in copies {
            let number = specialised.iter().position(|&known| known == case).unwrap_or_else(|| {
                specialised.push(case);
                specialised.len() - 1
            });
            let form = variants[config].form;
            let is_case = format!("{} && {}(&context).is_some()", is_case(&form.program, sizes), entry::holds(form));
            emit!(code, "if {is_case} {{ return Some({}); }}", outcome(&format!("case{number}"), config));
        }
        let cases: Vec<_> = cases.iter().map(|(sizes, config)| (sizes, outcomes[config].as_str())).collect();
        nearest(&mut code, &steering(kernel), &cases);
        code.line("}");
    }
    code.lines("None\n}");
    if part == Part::Code {
        for (number, (sizes, config)) in specialised.into_iter().enumerate() {
            variant::module(&mut code, &mut shared, kernel, &format!("case{number}"), &variants[config], Some(sizes))?;
        }
    }
    code.line("}");
    Ok(code.finish())
}

/// The module `module`, whose `words` describe a region's first case. Its sizes are known only within a call.
pub fn region_words(kernel: &LoopKernel, branches: &[Branch], module: &str, position: &Position) -> String {
    let mut code = Code::default();
    emit!(code, "mod {module} {{\nuse {RUNTIME} as rt;\npub(super) fn words() -> Option<&'static str> {{");
    code.line("let cpu = rt::cpu::Cpu::current();");
    for branch in branches {
        let first = branch.cases.first().map(|case| branch.copies.iter().find(|copy| copy.0 == case.0).unwrap_or(case));
        let config = first.map(|case| &case.1).filter(|config| !config.is_empty());
        let words = config.map(|config| format!("the loops at line {}: {}", position.line, kernel.describe(config)));
        emit!(code, "if {} {{ return {words:?}; }}", cpu::is_cpu(branch));
    }
    code.lines("None\n}\n}");
    code.finish()
}

/// The parameters, in the order in which they tell cases apart: those in loop bounds, then the rest.
fn steering(kernel: &LoopKernel) -> [Vec<ParameterId>; 2] {
    let extents = || {
        kernel.fused.program.stages.iter().flat_map(|stage| stage.axes().chain(&stage.around)).map(|axis| &axis.extent)
    };
    let is_bound = |number: &ParameterId| extents().any(|extent| extent.mentions(&Symbol::Size(*number)));
    let (bounds, rest) = kernel.function.parameters.ids().partition(is_bound);
    [bounds, rest]
}

/// Splits the cases where two sizes are furthest apart in ratio, halfway between them, until one variant is left.
fn nearest(code: &mut Code, steering: &[Vec<ParameterId>; 2], cases: &[(&Sizes, &str)]) {
    let widest_gap = |parameters: &Vec<ParameterId>| {
        let gaps = parameters.iter().flat_map(|&number| {
            let mut values: Vec<_> = cases.iter().map(|(sizes, _)| sizes.values[number]).collect();
            values.sort_unstable();
            values.dedup();
            (1..values.len()).map(move |at| (number, values[at - 1], values[at]))
        });
        let ratio = |&(_, low, high): &(ParameterId, i64, i64)| (high as f64 + 0.5) / (low as f64 + 0.5);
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
