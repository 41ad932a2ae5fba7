//! A kernel as the instances that its cases name. One that is not generic has one.

use syn::Error;
use tune_syntax::{Kernel, Surroundings, spelling};

use crate::ir::Function;
use crate::lower::{self, Items, generic_names};
use crate::{LoopKernel, cases};

pub struct Instances {
    pub syntax: Kernel,
    pub all: Vec<LoopKernel>,
}

/// Each instance with the positions of its cases, unless it uses items that are out of sight.
fn lowered(syntax: &Kernel, surroundings: &Surroundings) -> syn::Result<Vec<(Vec<usize>, Option<Function>)>> {
    let (items, all) = (Items::new(surroundings), &syntax.attribute.cases);
    let generics = items.home.iter().map(|home| &home.generics).chain([&syntax.function.sig.generics]);
    let generics: Vec<_> = generics.flat_map(generic_names).map(ToString::to_string).collect();
    let key = |case: usize| {
        generics.iter().map(|name| all[case].argument(name).map(|it| spelling(&it.value))).collect::<Vec<_>>()
    };
    let mut groups: Vec<Vec<usize>> = Vec::from_iter(all.is_empty().then(Vec::new));
    for case in 0..all.len() {
        match groups.iter_mut().find(|group| key(group[0]) == key(case)) {
            Some(group) => group.push(case),
            None => groups.push(vec![case]),
        }
    }
    let lower = |group: Vec<usize>| {
        let function = lower::lower(&syntax.function, &items, group.first().map(|&case| &all[case]), false)?;
        if let Some(function) = &function {
            cases::check(group.iter().map(|&case| &all[case]), &syntax.function.sig, &generics, function)?;
            if function.allocates && syntax.attribute.no_alloc {
                let message =
                    "this kernel is `no_alloc`, but its body makes a vector; use an array, or pass the memory in";
                return Err(Error::new(syntax.function.sig.ident.span(), message));
            }
        }
        Ok((group, function))
    };
    groups.into_iter().map(lower).collect()
}

/// Finds what is wrong with a kernel, as far as `surroundings` show.
pub fn vet(syntax: &Kernel, surroundings: &Surroundings) -> syn::Result<()> {
    lowered(syntax, surroundings).map(drop)
}

impl Instances {
    pub fn new(syntax: Kernel, surroundings: &Surroundings) -> syn::Result<Self> {
        let analyse = |(cases, function): (Vec<usize>, Option<Function>)| {
            let message = "this kernel uses items that the tuner cannot see; pass their values as arguments";
            let unseen = || Error::new(syntax.function.sig.ident.span(), message);
            Ok(LoopKernel::of(syntax.clone(), cases, surroundings.clone(), function.ok_or_else(unseen)?))
        };
        let all = lowered(&syntax, surroundings)?.into_iter().map(analyse).collect::<syn::Result<_>>()?;
        Ok(Self { syntax, all })
    }

    /// The instance that case `number` names.
    pub fn of_case(&self, number: usize) -> &LoopKernel {
        self.all.iter().find(|instance| instance.cases.contains(&number)).unwrap_or(&self.all[0])
    }
}
