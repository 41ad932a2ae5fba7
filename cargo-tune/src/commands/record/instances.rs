//! Finds names for the generic arguments that a program has used, which mean the same beside the kernel.
//!
//! `type_name` gives the path of a type's definition, which may lead through private modules. Only rustc can tell, so
//! each spelling is tried by lifting the kernel with it.

use std::collections::BTreeMap;

use tune_core::{RecordedCase, Result};
use tune_driver::PlannedKernel;
use tune_syntax::{is_primitive, spelling};

use crate::program::matching::{is_of_instance, respelt};
use crate::program::recorder::layout::NUMBER;
use crate::program::{Calls, Shape, hook};
use crate::project::Project;
use crate::shell::Shell;
use crate::workspace::Workspace;

/// The recording that holds a case for each new instance while those are lifted. It is never written.
const PROVISIONAL: &str = "provisional";

/// The value of each generic parameter.
pub type Generics = BTreeMap<String, String>;

/// For each instance of one kernel as the program has named it, how its cases do.
#[derive(Default)]
pub struct Spellings(BTreeMap<Generics, Option<Generics>>);

impl Spellings {
    pub fn of(&self, seen: &Generics) -> Result<Generics, String> {
        self.0.get(seen).cloned().unwrap_or_else(|| Some(seen.clone())).ok_or_else(|| {
            let values = Vec::from_iter(seen.iter().map(|(name, value)| format!("{name} = {value}"))).join(", ");
            format!("with `{values}`, either a type cannot be named beside the kernel, or the loops cannot be read")
        })
    }
}

/// The ways in which `seen` may be written in the crate `own`, the likeliest first.
fn candidates(seen: &Generics, own: &str) -> Vec<Generics> {
    let full = |path: &[&str]| match path {
        [first, rest @ ..] if *first == own && !rest.is_empty() => format!("crate::{}", rest.join("::")),
        ["alloc", rest @ ..] => format!("std::{}", rest.join("::")),
        _ => path.join("::"),
    };
    // Libraries export their types from the root, and the standard library from its first modules.
    let exported = |path: &[&str]| match path {
        [first @ ("core" | "alloc" | "std"), module, .., last] => full(&[first, module, last]),
        [first, .., last] if *first != own => full(&[first, last]),
        _ => full(path),
    };
    let imported = |path: &[&str]| path[path.len() - 1].to_owned();
    let spelt =
        |way: &dyn Fn(&[&str]) -> String| seen.iter().map(|(name, ty)| (name.clone(), respelt(ty, way))).collect();
    let mut all = vec![spelt(&exported), spelt(&full), spelt(&imported)];
    all.dedup();
    all
}

/// A case that names an instance, with sizes that are good enough for lifting.
fn provisional(shape: &Shape, generics: Generics) -> RecordedCase {
    let sized = shape.arguments.iter().filter(|(_, it)| it.is_slice() || (it.kind == NUMBER && it.ty == "usize"));
    let sizes = sized.map(|(name, argument)| (name.clone(), argument.value.min(i64::MAX as u64) as i64)).collect();
    RecordedCase { calls: 1, generics, sizes, ..RecordedCase::default() }
}

/// How a case of `kernel` already writes the instance `seen`.
fn known(kernel: &PlannedKernel, seen: &Generics) -> Option<Generics> {
    kernel
        .cases()
        .iter()
        .filter(|case| is_of_instance(case, seen))
        .find_map(|case| seen.keys().map(|name| Some((name.clone(), spelling(&case.argument(name)?.value)))).collect())
}

/// Finds the spellings for the calls of each kernel, by its name, and lifts the instances that are new to `project`.
///
/// It also says whether any of those has arguments that the run could not see into.
pub fn spell(
    workspace: &Workspace,
    project: &mut Project,
    calls: &BTreeMap<&str, &Calls>,
    shell: &Shell,
) -> Result<(BTreeMap<String, Spellings>, bool)> {
    let (mut all, mut recordings) = (BTreeMap::<String, Spellings>::new(), project.recordings()?);
    let mut widened = Vec::new();
    for (kernel, calls) in project.plan.kernels.iter().filter_map(|kernel| Some((kernel, calls.get(&*kernel.name)?))) {
        let (name, spellings) = (&kernel.name, all.entry(kernel.name.clone()).or_default());
        for shape in calls.shapes.iter().filter(|shape| !shape.generics.is_empty()) {
            if spellings.0.contains_key(&shape.generics) {
                continue;
            }
            let mut found = known(kernel, &shape.generics);
            let is_plain = |ty: &String| is_primitive(ty) || ty.parse::<i128>().is_ok() || ty.parse::<bool>().is_ok();
            let needs_no_test = kernel.kernel.loops().is_none() || shape.generics.values().all(is_plain);
            for generics in candidates(&shape.generics, &workspace.crate_name(&kernel.root)) {
                if found.is_some() || generics.values().any(|ty| ty.contains('{')) {
                    break;
                }
                let mut with_it = recordings.clone();
                let cases =
                    &mut with_it.entry(PROVISIONAL.into()).or_default().kernels.entry(name.clone()).or_default().cases;
                cases.push(provisional(shape, generics.clone()));
                let lifts = || -> Result<bool> {
                    let mut tried = project.with_recordings(workspace, with_it.clone())?;
                    tried.lift(&|other| other.name == *name, true, shell)?;
                    let mut bodies =
                        tried.plan.kernels.iter().flat_map(|it| hook::lifted(it).iter().map(move |body| (it, body)));
                    Ok(bodies
                        .any(|(it, body)| body.cases().iter().any(|&at| is_of_instance(&it.cases()[at], &generics))))
                };
                if needs_no_test || lifts()? {
                    widened.push((name.clone(), generics.clone()));
                    (found, recordings) = (Some(generics), with_it);
                }
            }
            spellings.0.insert(shape.generics.clone(), found);
        }
    }
    if widened.is_empty() {
        return Ok((all, false));
    }
    *project = project.with_recordings(workspace, recordings)?;
    project.lift(&|kernel| !kernel.is_for_gpu(), true, shell)?;
    let was_hidden = |kernel: &PlannedKernel| {
        let mut observed =
            hook::lifted(kernel).iter().filter(|body| body.observer().is_some()).flat_map(|body| body.cases());
        observed.any(|&at| {
            widened.iter().any(|(name, new)| *name == kernel.name && is_of_instance(&kernel.cases()[at], new))
        })
    };
    Ok((all, project.plan.kernels.iter().any(was_hidden)))
}

#[test]
fn a_type_is_first_sought_where_its_crate_would_export_it() {
    let seen = Generics::from([(
        "T".into(),
        "(half::binary16::f16, mine::blocks::Q4, core::num::wrapping::Wrapping<u8>)".into(),
    )]);
    let spelt = Vec::from_iter(candidates(&seen, "mine").into_iter().map(|generics| generics["T"].clone()));
    assert_eq!(spelt[0], "(half::f16, crate::blocks::Q4, core::num::Wrapping<u8>)");
    assert_eq!(spelt[2], "(f16, Q4, Wrapping<u8>)");
}
