//! A kernel as the instances that its cases name. One that is not generic has one.

use tune_syntax::Kernel;
use tune_syntax::loops::{Probe, Probes};

use crate::ir::{Function, Obstacle};
use crate::libm_calls::{self, Libm};
use crate::regions::FoundRegion;
use crate::{LoopKernel, region_choice};

pub struct Instances {
    pub syntax: Kernel,
    /// The instances that have loops to schedule, and the regions that stand for others.
    pub all: Vec<LoopKernel>,
    /// Why each of the rest runs as written.
    pub obstacles: Vec<Obstacle>,
    /// Why the statements around regions do.
    pub remarks: Vec<Obstacle>,
    /// The instances whose regions are yet to be sought, and why.
    divisible: Vec<(usize, Obstacle)>,
}

impl Instances {
    /// `lift` gives the function of a probe.
    pub fn lift(probes: &Probes, lift: &dyn Fn(&Probe, Libm) -> Result<Function, Obstacle>) -> Instances {
        let (all, obstacles, remarks, divisible) = Default::default();
        let mut instances = Instances { syntax: probes.syntax.clone(), all, obstacles, remarks, divisible };
        for (instance, probe) in &probes.all {
            let kernel = |libm| Ok(LoopKernel::new(probes.syntax.clone(), instance.clone(), None, lift(probe, libm)?));
            match libm_calls::as_allowed(&kernel) {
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
        &mut self,
        probes: &Probes,
        find: &dyn Fn(&Probe, bool) -> Vec<FoundRegion>,
        lift: &dyn Fn(&Probe, Libm) -> Result<Function, Obstacle>,
    ) {
        self.obstacles.clear();
        for (number, obstacle) in std::mem::take(&mut self.divisible) {
            let (instance, probe) = &probes.all[number];
            let (chosen, others) =
                region_choice::choose(&probes.syntax, instance, &find(probe, instance.is_generic), lift);
            let is_whole = |kernel: &LoopKernel| kernel.instance.number == number;
            let list = match chosen.is_empty() {
                true if self.all.iter().any(is_whole) => continue,
                true => &mut self.obstacles,
                false => &mut self.remarks,
            };
            for obstacle in [obstacle].into_iter().chain(others) {
                let is_known = |known: &Obstacle| {
                    known.reason == obstacle.reason || (known.position.is_some() && known.position == obstacle.position)
                };
                list.extend((!list.iter().any(is_known)).then_some(obstacle));
            }
            self.all.retain(|kernel| !is_whole(kernel));
            self.all.extend(chosen);
        }
    }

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
