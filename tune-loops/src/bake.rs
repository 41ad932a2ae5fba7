//! Decides what each CPU of the target runs for each case. It depends on the lifted kernel and its brief alone.
//!
//! Unmeasured schedules assume typical caches and not the host's, so that the code is the same on any host.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use tune_core::Config;
use tune_syntax::Part;

use crate::code_budget::{Budget, Group, MAX_GUESS, Wish, by_load, spend};
use crate::emit::Linkage;
use crate::{Branch, Isa, LoopKernel, Machine, Sizes, emit};

/// The [code](crate::schedule::size) of one kernel, for all its CPUs and cases. It compiles in about two seconds.
const CODE_BUDGET: i64 = 215_000;
/// That of the function beside a type with panels, which is what its program calls most.
const PLAIN_BUDGET: i64 = 100_000;
/// That code together with its stand-in for a runtime without `std`. Only one of the two is compiled.
const SOURCE_BUDGET: i64 = 265_000;
const MIN_STAND_IN_BUDGET: i64 = 40_000;

/// What the build script or `cargo tune bake` says of one loop kernel.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Brief {
    /// The kernel's name with its modules.
    pub name: String,
    /// The instruction-set levels that the target's CPUs may have, the highest first.
    pub levels: Vec<Isa>,
    /// Whether generated code has given a wrong answer for it, so that only measured code may run.
    pub is_distrusted: bool,
    pub cases: Vec<Winners>,
    /// For each part, what hands calls to the body as written at a higher instruction set, where that has won.
    pub copies: Vec<String>,
}

/// The records of one case: those of this very kernel, or else those from before an edit.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Winners {
    pub current: Vec<Winner>,
    pub older: Vec<Winner>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Winner {
    pub isa: Isa,
    /// The vendor, family and model of the CPU.
    pub model: Option<[u8; 3]>,
    pub sizes: BTreeMap<String, i64>,
    pub config: Config,
}

/// The code of one instance.
#[derive(Default, Serialize, Deserialize)]
pub struct Baked {
    /// The instance's position among the kernel's.
    pub instance: usize,
    /// The number of the region, if the code is only that of one.
    pub region: Option<usize>,
    /// For each part, an item that defines the instance's module. Empty if every CPU runs the body as written.
    /// The module that reads prepared panels comes after those.
    pub modules: Vec<String>,
    /// For each of those, how to compile it apart, unless it is too small for that.
    pub linkages: Vec<Option<Linkage>>,
    /// Why records did not fit, so that their nearest legal schedules are used.
    pub outgrown: BTreeSet<String>,
    /// Why no schedule can be used, if so.
    pub obstacle: Option<String>,
}

impl Baked {
    /// The module that reads prepared panels, or else that of the function.
    pub fn main_module(self, kernel: &LoopKernel) -> Option<String> {
        self.modules.get(kernel.syntax.parts().count()).or(self.modules.first()).cloned()
    }
}

impl Brief {
    /// Whether any record has a schedule.
    pub fn has_schedules(&self) -> bool {
        self.cases.iter().flat_map(|case| &case.current).any(|winner| !winner.config.is_empty())
    }
}

/// One case with its weight and its winners.
struct WeighedCase {
    sizes: Sizes,
    weight: f64,
    winners: Winners,
    is_trusted: bool,
}

impl WeighedCase {
    /// The record of the same model, else one of the same level, else one from before an edit, else the model's choice.
    /// Where that is not trusted, a lower level's winner stands in.
    fn wish(&self, kernel: &LoopKernel, isa: Isa, model: Option<[u8; 3]>) -> Wish {
        let Winners { current, older } = &self.winners;
        let first = |winners: &[Winner], test: &dyn Fn(&Winner) -> bool| {
            let runs = |config: &Config| kernel.check(config, isa).is_ok() && isa.includes(kernel.level(config));
            winners.iter().find(|winner| test(winner) && runs(&winner.config)).map(|winner| winner.config.clone())
        };
        let is_alike = |winner: &Winner| winner.isa == isa.base();
        let recorded = first(current, &|it| is_alike(it) && it.model == model).or_else(|| first(current, &is_alike));
        let lower = first(current, &|_| true);
        // Where no schedule ever beat the body as written, an unmeasured one is no better bet.
        let is_unbeaten = !current.is_empty() && current.iter().all(|winner| winner.config.is_empty());
        match (recorded, first(older, &is_alike).filter(|config| !config.is_empty())) {
            (Some(config), _) => Wish::Measured(config),
            _ if !self.is_trusted || is_unbeaten => Wish::Borrowed(lower.unwrap_or_default()),
            (None, Some(inherited)) => Wish::Borrowed(inherited),
            (None, None) => Wish::Modelled(lower.filter(|config| !config.is_empty())),
        }
    }
}

impl LoopKernel {
    fn known(&self, brief: &Brief, outgrown: &mut BTreeSet<String>) -> Vec<WeighedCase> {
        let (is_trusted, mut cases) = (!brief.is_distrusted, Vec::new());
        for &number in &self.instance.cases {
            let mut winners = brief.cases.get(number).filter(|_| self.is_measured()).cloned().unwrap_or_default();
            for winner in &mut winners.current {
                if let Err(reason) = self.check(&winner.config, winner.isa) {
                    let nearest = self.nearest(&winner.config, &self.sizes_by_name(&winner.sizes), winner.isa);
                    outgrown.extend((!crate::is_renaming(&winner.config, &nearest)).then_some(reason));
                    winner.config = nearest;
                }
            }
            let sizes = winners
                .current
                .first()
                .map_or_else(|| self.guessed_sizes(Some(number)), |it| self.sizes_by_name(&it.sizes));
            let weight = self.syntax.attribute.cases[number].weight;
            cases.extend(self.accepts(&sizes).then_some(WeighedCase { sizes, weight, winners, is_trusted }));
        }
        if cases.is_empty() {
            cases.push(WeighedCase {
                sizes: self.guessed_sizes(None),
                weight: 1.0,
                winners: Winners::default(),
                is_trusted,
            });
        }
        cases
    }

    /// The first case that has a record decides which [layout](Self::layouts) of the arrays gets code.
    pub fn bake(&self, brief: &Brief) -> Result<Baked, String> {
        let cases = self.instance.cases.iter().filter_map(|&number| brief.cases.get(number));
        let first = cases.flat_map(|case| case.current.iter().chain(&case.older)).next();
        let kernel = first.map_or(self, |winner| self.for_layout(&winner.sizes));
        if kernel.is_prepared() { kernel.bake_prepared(brief) } else { kernel.bake_function(brief, CODE_BUDGET) }
    }

    /// The code of the function, which gets the winners without panels, and then that of the type.
    fn bake_prepared(&self, brief: &Brief) -> Result<Baked, String> {
        let mut outgrown = BTreeSet::new();
        let cases = self.known(brief, &mut outgrown);
        let budget = Budget { size: CODE_BUDGET, may_overdraw: true, may_guess: !brief.is_distrusted };
        let lead = by_load(self, &weighed(&cases))[0];
        let (mut prepared, _) = branches(self, &cases, &brief.levels, budget);
        prepared.iter_mut().for_each(|branch| self.share_layout(branch, lead));
        let has_panels = prepared.iter().any(|branch| !branch.cases.is_empty());

        let (plain, mut own) = (self.unprepared(), brief.clone());
        for winners in own.cases.iter_mut().flat_map(|case| [&mut case.current, &mut case.older]) {
            winners.retain(|winner| self.check(&winner.config, winner.isa).is_ok() && !self.has_panels(&winner.config));
        }
        let mut baked =
            Baked { outgrown, ..plain.bake_function(&own, if has_panels { PLAIN_BUDGET } else { CODE_BUDGET })? };
        if has_panels {
            for part in self.syntax.parts().skip(baked.modules.len()) {
                baked.modules.push(emit::refusing(self, &self.module(), part));
                baked.linkages.push(None);
            }
            baked.modules.push(self.baked_source(&prepared, Part::Code)?);
            baked.linkages.push(Some(Linkage::new(self, &prepared, Part::Code, None)));
            baked.obstacle = None;
        }
        Ok(baked)
    }

    fn bake_function(&self, brief: &Brief, size: i64) -> Result<Baked, String> {
        let (region, module) = (self.region().map(|region| region.number), &self.module());
        let mut baked = Baked { instance: self.instance.number, region, ..Baked::default() };
        let cases = self.known(brief, &mut baked.outgrown);
        let budget = Budget { size, may_overdraw: true, may_guess: !brief.is_distrusted };
        let (with_std, spent) = branches(self, &cases, &brief.levels, budget);
        let configs = |branches: &[Branch]| {
            let all = branches.iter().flat_map(|branch| branch.configs().map(|config| (config.clone(), branch.isa)));
            Vec::from_iter(all.filter(|(config, _)| !config.is_empty()))
        };
        if configs(&with_std).is_empty() {
            baked.obstacle = self.lack_of_schedules(&cases[0].sizes, brief.levels[(brief.levels.len() - 1) / 2]);
            return Ok(baked);
        }
        let bare = self.without_std();
        let needs_std = configs(&with_std).iter().any(|(config, isa)| bare.check(config, *isa).is_err());
        let budget = Budget { size: (SOURCE_BUDGET - spent).max(MIN_STAND_IN_BUDGET), may_overdraw: false, ..budget };
        let without_std = needs_std.then(|| branches(&bare, &cases, &brief.levels, budget).0);
        for part in self.syntax.parts() {
            let (text, has_run) = (self.baked_source(&with_std, part)?, part == Part::Code || region.is_none());
            let refuses = has_run && without_std.as_ref().is_some_and(|branches| configs(branches).is_empty());
            let refusal = refuses.then(|| emit::refusing(self, module, part));
            baked.modules.push(match (&refusal, &without_std) {
                (Some(refusal), _) => emit::by_std(&text, refusal),
                (None, Some(branches)) => emit::by_std(&text, &bare.baked_source(branches, part)?),
                (None, None) => text,
            });
            baked.linkages.push(has_run.then(|| Linkage::new(self, &with_std, part, refusal)));
        }
        Ok(baked)
    }

    /// The item that defines its module.
    pub fn baked_source(&self, branches: &[Branch], part: Part) -> Result<String, String> {
        match (part, self.region()) {
            (Part::Words, Some(region)) => Ok(emit::region_words(self, branches, &self.module(), &region.position)),
            _ => emit::baked(self, branches, &self.module(), part),
        }
    }

    /// What an unmeasured case runs on a CPU of level `isa`.
    pub fn unmeasured_config(&self, case: usize, isa: Isa) -> Config {
        self.space(&self.guessed_sizes(Some(case)), Machine::typical(isa)).unmeasured_choice(MAX_GUESS)
    }
}

/// One for each measured model that differs from its level, then one for each level. Also the size of their code.
fn branches(kernel: &LoopKernel, cases: &[WeighedCase], levels: &[Isa], budget: Budget) -> (Vec<Branch>, i64) {
    let group = |isa: Isa, model: Option<[u8; 3]>| {
        let wishes = Vec::from_iter(cases.iter().map(|case| case.wish(kernel, isa, model)));
        let group = Group { isa, model, is_rare: false, wishes };
        // Few x86-64 CPUs lack AVX2.
        Group { is_rare: isa == Isa::Portable && levels.len() > 1 && !group.is_measured(), ..group }
    };
    let has_dots = kernel.has_byte_dots();
    let groups = |isa: Isa, model: Option<[u8; 3]>| {
        let mut all = Vec::from_iter(
            isa.with_extensions().filter(|&level| has_dots || level == isa).map(|level| group(level, model)),
        );
        // A level whose records need none of its extensions serves their CPUs too.
        while matches!(&all[..], [.., higher, lower] if higher.is_measured() && higher.wishes == lower.wishes) {
            all.remove(all.len() - 2);
        }
        // Few CPUs have AVX-512 without VNNI, and the code for AVX2 serves them.
        all.retain(|group| {
            group.is_measured()
                || (model.is_none() && !(has_dots && group.isa == Isa::Avx512 && levels.contains(&Isa::Avx2)))
        });
        all
    };
    let of_levels: Vec<_> = levels.iter().flat_map(|&isa| groups(isa, None)).collect();
    let current = cases.iter().flat_map(|case| &case.winners.current);
    let models = BTreeSet::from_iter(current.filter_map(|winner| Some((winner.isa, winner.model?))));
    let mut all: Vec<_> = models.into_iter().flat_map(|(isa, model)| groups(isa, Some(model))).collect();
    all.retain(|model| of_levels.iter().all(|level| (level.isa, &level.wishes) != (model.isa, &model.wishes)));
    all.extend(of_levels);
    spend(kernel, &weighed(cases), &all, budget)
}

fn weighed(cases: &[WeighedCase]) -> Vec<(Sizes, f64)> {
    cases.iter().map(|case| (case.sizes.clone(), case.weight)).collect()
}
