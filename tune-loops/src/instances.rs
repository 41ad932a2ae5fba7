//! A kernel as the instances that its cases name. One that is not generic has one.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use tune_syntax::{Home, Kernel, Part};

use crate::LoopKernel;
use crate::emit::call;
use crate::instance::{Instance, Probe};
use crate::ir::{Function, Obstacle};
use crate::regions::{self, FoundRegion};

/// What is asked of rustc for one kernel.
pub struct Probes {
    syntax: Kernel,
    all: Vec<(Instance, Probe)>,
}

pub struct Instances {
    pub syntax: Kernel,
    /// Those that have loops to schedule, and the regions that stand for others.
    pub all: Vec<LoopKernel>,
    /// Why each of the rest runs as written.
    pub obstacles: Vec<Obstacle>,
    /// Why the statements around regions do.
    pub remarks: Vec<Obstacle>,
    /// The instances whose regions are yet to be sought, and why.
    divisible: Vec<(usize, Obstacle)>,
}

impl Probes {
    /// `identity` is a word that tells the kernel from all others of its crate.
    pub fn new(syntax: &Kernel, home: &Home, identity: &str) -> Result<Self, Obstacle> {
        let all = Instance::all(syntax, home)?.into_iter().map(|instance| (instance.probe(syntax, identity), instance));
        Ok(Self { syntax: syntax.clone(), all: all.map(|(probe, instance)| (instance, probe)).collect() })
    }

    /// Statements for the start of the kernel's body, while it is compiled for the lifter.
    pub fn statements(&self) -> TokenStream {
        let marker = format_ident!("{}", self.all[0].1.marker);
        let items = self.all.iter().map(|(instance, probe)| instance.probe_item(&self.syntax, probe));
        quote! {
            unsafe extern "C" { fn #marker(); }
            unsafe { #marker() };
            #(#items)*
        }
    }

    /// The function that the kernel calls first while it is compiled for the lifter.
    pub fn marker(&self) -> &str {
        &self.all[0].1.marker
    }

    /// A statement for the start of the function, which returns if the code of instance `number` could run.
    ///
    /// `hide` keeps the names in tokens from meaning the function's arguments.
    pub fn entry(
        &self,
        number: usize,
        part: Part,
        runtime: &TokenStream,
        hide: &dyn Fn(TokenStream) -> TokenStream,
    ) -> TokenStream {
        call::site(&self.syntax, &self.all[number].0, part, runtime, hide)
    }

    /// The same for regions, which the body then offers to their code. Each of `served` is an instance and a region.
    pub fn region_entry(
        &self,
        served: &[(usize, usize)],
        part: Part,
        runtime: &TokenStream,
        hide: &dyn Fn(TokenStream) -> TokenStream,
    ) -> TokenStream {
        let module = |number, region| format_ident!("{}", Instance::module(number, Some(region)));
        let served = Vec::from_iter(served.iter().map(|&(number, region)| (number, region, module(number, region))));
        let test = |number: usize| call::is_running(&self.syntax, &self.all[number].0, runtime, hide);
        let tests = served.chunk_by(|a, b| a.0 == b.0).map(|own| (own[0].0, test(own[0].0)));
        let (numbers, tests): (Vec<_>, Vec<_>) = tests.unzip();
        let instance = quote!(#(if #tests { #numbers } else)* { usize::MAX });
        if part == Part::Code {
            return regions::program_items(instance, &served);
        }
        let words = served.iter().map(|(number, _, module)| {
            quote! {
                if let (#number, ::core::option::Option::Some(__words)) = (__instance, #module::words()) { return __words; }
            }
        });
        quote!(let __instance: usize = #instance; #(#words)*)
    }

    /// `lift` gives the function of a probe.
    pub fn lift(&self, lift: &dyn Fn(&Probe) -> Result<Function, Obstacle>) -> Instances {
        let (all, obstacles, remarks, divisible) = Default::default();
        let mut instances = Instances { syntax: self.syntax.clone(), all, obstacles, remarks, divisible };
        for (instance, probe) in &self.all {
            match lift(probe).map(|function| LoopKernel::new(self.syntax.clone(), instance.clone(), function)) {
                Ok(kernel) => {
                    instances.divisible.extend(kernel.usual_obstacle().map(|obstacle| (instance.number, obstacle)));
                    instances.all.push(kernel);
                }
                Err(obstacle) => {
                    instances.obstacles.extend((!instances.obstacles.contains(&obstacle)).then(|| obstacle.clone()));
                    instances.divisible.push((instance.number, obstacle));
                }
            }
        }
        instances
    }

    /// Puts regions in the place of the instances that cannot run as a whole.
    ///
    /// `find` gives those that a probe's instance offers, and is told whether the kernel may have others.
    pub fn divide(
        &self,
        instances: &mut Instances,
        find: &dyn Fn(&Probe, bool) -> Vec<FoundRegion>,
        lift: &dyn Fn(&Probe) -> Result<Function, Obstacle>,
    ) {
        instances.obstacles.clear();
        for (number, obstacle) in std::mem::take(&mut instances.divisible) {
            let (instance, probe) = &self.all[number];
            let (chosen, others) = regions::choose(&self.syntax, instance, &find(probe, instance.is_generic), lift);
            let is_whole = |kernel: &LoopKernel| kernel.instance.number == number;
            let list = match chosen.is_empty() {
                true if instances.all.iter().any(is_whole) => continue,
                true => &mut instances.obstacles,
                false => &mut instances.remarks,
            };
            for obstacle in [obstacle].into_iter().chain(others) {
                let is_known = |known: &Obstacle| {
                    known.reason == obstacle.reason || (known.position.is_some() && known.position == obstacle.position)
                };
                list.extend((!list.iter().any(is_known)).then_some(obstacle));
            }
            instances.all.retain(|kernel| !is_whole(kernel));
            instances.all.extend(chosen);
        }
    }
}

impl Instances {
    /// A kernel that runs as written.
    pub fn none(syntax: &Kernel, obstacle: Obstacle) -> Self {
        let (all, remarks, divisible) = Default::default();
        Self { syntax: syntax.clone(), all, obstacles: vec![obstacle], remarks, divisible }
    }

    /// Whether regions might do better than an instance does as a whole.
    pub fn needs_regions(&self) -> bool {
        !self.divisible.is_empty()
    }

    /// The instance that case `number` names, or the region of it that is measured, unless it has neither.
    pub fn of_case(&self, number: usize) -> Option<&LoopKernel> {
        self.all.iter().find(|kernel| kernel.is_measured() && kernel.instance.cases.contains(&number))
    }
}
