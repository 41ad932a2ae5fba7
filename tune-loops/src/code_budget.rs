//! Spends a kernel's budget of [code](crate::schedule::size) on what its CPUs run, the most useful first.
//!
//! 1. Each measured winner, in the copy that was timed.
//! 2. For each group of CPUs, one variant for any sizes: that of the heaviest case.
//! 3. The other winners for any sizes, and a schedule for calls far beyond them.
//! 4. While nothing is measured, a variant for each case that the first would serve badly, then a copy for each case.
//! 5. The model's variants for the other cases, and beyond them, where it finds those clearly better.
//!
//! A case that gets no variant of its own shares another's. Only the first two may overdraw the budget, and the
//! next two by a small variant where sharing would cost much.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use tune_core::{Config, Space};

use crate::beyond::case_beyond;
use crate::{Branch, Isa, LoopKernel, LoopSpace, Machine, Sizes};

/// The most for one variant that was not measured.
pub const MAX_GUESS: i64 = 80_000;
/// What a common group of CPUs may spend on its first variant however little is left, and the most for a rare one.
const MIN_GUESS: i64 = 28_000;
/// A case gets a variant of its own if the model finds the best of the others this much slower.
const CLEAR_LOSS: f64 = 1.04;
/// One that would lose this much gets it before any copy is made.
const GREAT_LOSS: f64 = 1.3;
/// One that would lose this much gets a small one whatever is left.
const RUINOUS_LOSS: f64 = 3.0;

/// What a group of CPUs would run for one case if code cost nothing.
#[derive(Clone, PartialEq)]
pub enum Wish {
    /// Its winner. The empty configuration is the body as written.
    Measured(Config),
    /// One that was measured elsewhere or before an edit.
    Borrowed(Config),
    /// The model's choice, or else a lower level's winner.
    Modelled(Option<Config>),
}

/// A level, or one model of it.
pub struct Group {
    pub isa: Isa,
    pub model: Option<[u8; 3]>,
    /// Whether so few CPUs are in it that one variant has to do.
    pub is_rare: bool,
    /// One for each case.
    pub wishes: Vec<Wish>,
}

impl Group {
    pub fn is_measured(&self) -> bool {
        self.wishes.iter().any(|wish| matches!(wish, Wish::Measured(_)))
    }
}

#[derive(Clone, Copy)]
pub struct Budget {
    pub size: i64,
    /// Whether measured winners get their code whatever it costs, and each common group a variant.
    pub may_overdraw: bool,
    /// Whether the model's schedules may stand in for winners that cost too much, and serve calls far beyond the cases.
    pub may_guess: bool,
}

/// What one group has been given.
struct Share<'a> {
    group: &'a Group,
    /// By case.
    spaces: Vec<OnceCell<LoopSpace<'a>>>,
    variants: Vec<Option<Config>>,
    copies: Vec<(Sizes, Config)>,
    beyond: Option<(Sizes, Config)>,
}

struct Spender<'a> {
    kernel: &'a LoopKernel,
    cases: &'a [(Sizes, f64)],
    left: i64,
    may_overdraw: bool,
    may_guess: bool,
    /// The code so far, each with the case that it is a copy for.
    bought: BTreeSet<(Config, Option<usize>)>,
}

/// The positions of `cases`, the heaviest first. Each has its sizes and its weight.
pub fn by_load(kernel: &LoopKernel, cases: &[(Sizes, f64)]) -> Vec<usize> {
    let load = |&case: &usize| cases[case].1 * kernel.operations(&cases[case].0);
    let mut order = Vec::from_iter(0..cases.len());
    order.sort_by(|a, b| load(b).total_cmp(&load(a)));
    order
}

/// A branch for each of `groups`, and the size of their code. An extension that gets no code is left to its level.
pub fn spend(kernel: &LoopKernel, cases: &[(Sizes, f64)], groups: &[Group], budget: Budget) -> (Vec<Branch>, i64) {
    let Budget { size, may_overdraw, may_guess } = budget;
    let mut spender = Spender { kernel, cases, left: size, may_overdraw, may_guess, bought: BTreeSet::new() };
    let mut shares = Vec::from_iter(groups.iter().map(Share::new));
    let by_load = by_load(kernel, cases);
    // The lower of two levels comes first, since its code serves both.
    let mut queue = Vec::from_iter(shares.iter_mut().rev());
    queue.sort_by_key(|share| (!share.group.is_measured(), share.group.is_rare));
    let count = queue.iter().filter(|share| share.group.is_measured()).count();

    queue[..count].iter_mut().for_each(|share| spender.winners(share));
    let mut common = queue.iter().filter(|share| !share.group.is_rare).count();
    for share in &mut queue {
        let limit = match share.group.is_rare {
            true => MIN_GUESS.min(spender.left),
            false if may_overdraw => (spender.left / common as i64).clamp(MIN_GUESS, MAX_GUESS),
            false => (spender.left / common as i64).max(MIN_GUESS).min(spender.left),
        };
        common -= usize::from(!share.group.is_rare);
        spender.first_variant(share, &by_load, limit);
    }
    queue.retain(|share| !share.group.is_rare);
    let (measured, unmeasured) = queue.split_at_mut(count);
    for part in [measured, unmeasured] {
        if count == 0 {
            for &case in &by_load {
                part.iter_mut().for_each(|share| spender.needed_variant(share, case));
            }
            // Constants gain most where the sizes are small.
            for &case in by_load.iter().rev() {
                part.iter_mut().for_each(|share| spender.guessed_copy(share, case));
            }
        }
        for &case in &by_load {
            part.iter_mut().for_each(|share| spender.further_variant(share, case));
        }
        if may_guess {
            part.iter_mut().for_each(|share| spender.beyond(share));
        }
    }
    (shares.into_iter().filter_map(|share| spender.branch(share)).collect(), size - spender.left)
}

impl<'a> Share<'a> {
    fn new(group: &'a Group) -> Self {
        let as_written = |wish: &Wish| match wish {
            Wish::Measured(config) | Wish::Borrowed(config) if config.is_empty() => Some(Config::new()),
            _ => None,
        };
        let spaces = group.wishes.iter().map(|_| OnceCell::new()).collect();
        Self {
            group,
            spaces,
            variants: group.wishes.iter().map(as_written).collect(),
            copies: Vec::new(),
            beyond: None,
        }
    }

    /// The schedules that have code.
    fn schedules(&self) -> impl Iterator<Item = &Config> {
        self.variants.iter().flatten().filter(|config| !config.is_empty())
    }
}

impl<'a> Spender<'a> {
    fn space<'b>(&self, share: &'b Share<'a>, case: usize) -> &'b LoopSpace<'a> {
        share.spaces[case].get_or_init(|| self.kernel.space(&self.cases[case].0, Machine::typical(share.group.isa)))
    }

    /// Whether calls can have just the sizes of a case.
    fn has_copies(&self) -> bool {
        !self.kernel.cases().is_empty() && self.kernel.is_measured()
    }

    /// Takes the code of `config`, for any sizes or for one case, unless that costs more than `limit`.
    fn buy(&mut self, config: &Config, case: Option<usize>, limit: i64) -> bool {
        let item = (config.clone(), case);
        if !self.bought.contains(&item) {
            let size = self.kernel.code_size(config, case.map(|case| &self.cases[case].0));
            if size > limit.max(0) {
                return false;
            }
            self.left -= size;
            self.bought.insert(item);
        }
        true
    }

    fn copy(&mut self, share: &mut Share<'a>, case: usize, config: &Config, limit: i64) {
        if self.has_copies() && !config.is_empty() && self.buy(config, Some(case), limit) {
            share.copies.push((self.cases[case].0.clone(), config.clone()));
        }
    }

    fn winners(&mut self, share: &mut Share<'a>) {
        for (case, wish) in share.group.wishes.iter().enumerate() {
            match wish {
                Wish::Measured(config) if self.may_overdraw && self.has_copies() => {
                    self.copy(share, case, config, i64::MAX)
                }
                Wish::Measured(config) if self.may_overdraw && self.buy(config, None, i64::MAX) => {
                    share.variants[case] = Some(config.clone());
                }
                // The other half is for a variant for any sizes.
                Wish::Measured(config) => self.copy(share, case, config, self.left / 2),
                _ => {}
            }
        }
    }

    /// Gives a variant to the heaviest case that can have one.
    fn first_variant(&mut self, share: &mut Share<'a>, by_load: &[usize], limit: i64) {
        for &case in by_load {
            if share.variants[case].is_some() || share.schedules().next().is_some() {
                continue;
            }
            let config = match &share.group.wishes[case] {
                Wish::Measured(config) if self.may_overdraw => config.clone(),
                Wish::Measured(config) | Wish::Borrowed(config) if self.buy(config, None, limit) => config.clone(),
                // Narrower vectors lose less than the least code would.
                Wish::Modelled(Some(lower)) if limit <= MIN_GUESS && self.buy(lower, None, 0) => lower.clone(),
                _ if !self.may_guess => continue,
                // The body as written may be many times slower than a variant that needs more than its share.
                _ => match self.space(share, case).unmeasured_choice(limit) {
                    none if none.is_empty() && self.may_overdraw && !share.group.is_rare => {
                        self.space(share, case).unmeasured_choice(MAX_GUESS.min(2 * limit))
                    }
                    config => config,
                },
            };
            self.buy(&config, None, i64::MAX);
            share.variants[case] = Some(config);
            if share.group.is_rare {
                break;
            }
        }
    }

    /// How much slower than with `own` the model finds `case` with the best variant that has code.
    fn loss_by_sharing(&self, share: &Share<'a>, case: usize, own: &Config) -> f64 {
        let space = self.space(share, case);
        let shared = share.schedules().filter_map(|shared| space.estimate(shared)).fold(f64::INFINITY, f64::min);
        space.estimate(own).map_or(1.0, |cost| shared / cost)
    }

    fn needed_variant(&mut self, share: &mut Share<'a>, case: usize) {
        if share.variants[case].is_some() || !matches!(share.group.wishes[case], Wish::Modelled(_)) {
            return;
        }
        let space = self.space(share, case);
        let own = space.unmeasured_choice(MAX_GUESS);
        let loss = self.loss_by_sharing(share, case, &own);
        if loss > GREAT_LOSS && self.buy(&own, None, self.left) {
            share.variants[case] = Some(own);
        } else if self.may_overdraw && loss > RUINOUS_LOSS {
            let small = space.unmeasured_choice(MIN_GUESS);
            self.buy(&small, None, i64::MAX);
            share.variants[case] = Some(small);
        }
    }

    fn guessed_copy(&mut self, share: &mut Share<'a>, case: usize) {
        let config = match &share.group.wishes[case] {
            _ if !self.has_copies() || self.left <= 0 => return,
            Wish::Measured(config) | Wish::Borrowed(config) => config.clone(),
            Wish::Modelled(_) => self.space(share, case).unmeasured_choice(MAX_GUESS),
        };
        self.copy(share, case, &config, self.left);
    }

    fn further_variant(&mut self, share: &mut Share<'a>, case: usize) {
        if share.variants[case].is_some() {
            return;
        }
        share.variants[case] = match &share.group.wishes[case] {
            Wish::Measured(config) | Wish::Borrowed(config) => {
                let is_needed = self.may_overdraw && self.loss_by_sharing(share, case, config) > GREAT_LOSS;
                self.buy(config, None, self.left.max(if is_needed { MIN_GUESS } else { 0 })).then(|| config.clone())
            }
            Wish::Modelled(_) => {
                let space = self.space(share, case);
                let costed = |config: &Config| Some((space.estimate(config)?, config.clone()));
                let shared = share.schedules().filter_map(costed).min_by(|a, b| a.0.total_cmp(&b.0));
                let own = match space.unmeasured_choice(MAX_GUESS) {
                    config if config.is_empty() => return share.variants[case] = Some(config),
                    config if self.kernel.code_size(&config, None) <= self.left => config,
                    _ => space.unmeasured_choice(self.left),
                };
                let is_clear = |own: &(f64, Config)| shared.as_ref().is_none_or(|shared| shared.0 > CLEAR_LOSS * own.0);
                let chosen = costed(&own).filter(is_clear).or(shared.clone()).map(|(_, config)| config);
                chosen.filter(|config| self.buy(config, None, self.left))
            }
        };
    }

    fn beyond(&mut self, share: &mut Share<'a>) {
        if self.left >= MIN_GUESS {
            let beyond = case_beyond(self.kernel, share.group.isa, &self.served(share), self.left.min(MAX_GUESS));
            share.beyond = beyond.filter(|(_, config)| self.buy(config, None, self.left));
        }
    }

    /// Each case with its own variant, or else with that of the case whose work is nearest.
    fn served(&self, share: &Share<'a>) -> Vec<(Sizes, Config)> {
        let work = |case: usize| self.kernel.operations(&self.cases[case].0).max(1.0).ln();
        let serve = |(case, (sizes, _)): (usize, &(Sizes, f64))| {
            let others =
                (0..self.cases.len()).filter(|&other| share.variants[other].as_ref().is_some_and(|it| !it.is_empty()));
            let nearest =
                || others.min_by(|&a, &b| (work(a) - work(case)).abs().total_cmp(&(work(b) - work(case)).abs()));
            let config = share.variants[case].clone().or_else(|| share.variants[nearest()?].clone());
            (sizes.clone(), config.unwrap_or_default())
        };
        self.cases.iter().enumerate().map(serve).collect()
    }

    fn branch(&mut self, mut share: Share<'a>) -> Option<Branch> {
        // A copy that is there already costs nothing more.
        for (case, wish) in share.group.wishes.iter().enumerate() {
            if let Wish::Borrowed(config) | Wish::Modelled(Some(config)) = wish
                && share.variants[case].as_ref().is_none_or(|own| own == config)
                && share.copies.iter().all(|copy| copy.0 != self.cases[case].0)
            {
                self.copy(&mut share, case, config, 0);
            }
        }
        let mut cases = self.served(&share);
        cases.extend(share.beyond);
        let &Group { isa, model, .. } = share.group;
        let branch = Branch { isa, model, cases, copies: share.copies };
        let has_code = branch.configs().any(|config| !config.is_empty());
        (has_code || isa == isa.base() || share.group.is_measured()).then_some(branch)
    }
}
