//! Runs passes over a function until one learns nothing new.

use std::collections::{BTreeMap, BTreeSet};

use tune_loops::ir::{self, Obstacle};
use tune_syntax::loops::Probe;

use super::reasons::{ENDLESS, Lifted};
use super::state::{Base, LearntFacts, LiftingPass, MAX_STEPS, PassInputs};
use crate::flow::Excluded;

const MAX_PASSES: usize = 24;

pub fn run_passes(inputs: PassInputs<'_>, unknown: BTreeMap<usize, Obstacle>) -> Result<ir::Function, Obstacle> {
    let (mut learnt, mut steps) = (LearntFacts { unknown, ..LearntFacts::default() }, 0);
    for _ in 0..MAX_PASSES {
        let mut pass = LiftingPass::new(inputs, learnt.clone(), steps);
        match &pass.excluded[0] {
            Some(Excluded::Unknown(obstacle)) => return Err(obstacle.clone()),
            Some(_) => return Err(Obstacle::new(ENDLESS)),
            None => {}
        }
        let outcome = pass.run_probe();
        steps = pass.steps;
        match outcome {
            // The failure may have come of what the pass did not know.
            _ if pass.learnt != learnt => {}
            Ok(()) => return pass.finish(),
            Err(reason) => {
                let obstacle = Obstacle { reason, position: pass.position() };
                if steps > MAX_STEPS || pass.learnt.unknown.insert(pass.at.0, obstacle.clone()).is_some() {
                    return Err(obstacle);
                }
            }
        }
        learnt = pass.learnt;
    }
    Err(learnt.unknown.into_values().next().unwrap_or_else(|| Obstacle::new("the tuner cannot follow its memory")))
}

impl LiftingPass<'_> {
    /// A probe takes the address of the result, and then that of each argument.
    fn run_probe(&mut self) -> Lifted<()> {
        let (layouts, code) = (self.layouts, self.code);
        let layout =
            |name: &str| layouts.target_of(code.subprogram, name).ok_or("rustc did not describe its arguments");
        if code.arguments != 1 + self.probe.arguments.len() {
            return Err("rustc made other code for it than was asked for".into());
        }
        let result = layout(Probe::RESULT)?;
        self.values[0] = Some(self.stack_allocation(0, result.bytes));
        for (position, name) in self.probe.arguments.iter().enumerate() {
            let object = self.argument(position, name, layout(&Probe::argument(position))?)?;
            self.values[1 + position] = Some(self.start_of(Base::Object(object)));
        }
        self.walk_function()?;
        self.at = (0, self.at.1);
        if !self.has_marker {
            return Err("its name means another function where it stands; give it a name of its own".into());
        }
        self.deliver(&result)
    }

    fn finish(mut self) -> Result<ir::Function, Obstacle> {
        let skipped = self.learnt.unknown.keys().filter_map(|&block| match &self.excluded[block] {
            Some(Excluded::Unknown(obstacle)) if self.flow.rank[block] != usize::MAX => Some(obstacle.clone()),
            _ => None,
        });
        self.function.skipped = Vec::from_iter(BTreeSet::from_iter(skipped));
        self.function.body = self.block;
        tune_loops::finish(self.function, self.calls)
    }
}
