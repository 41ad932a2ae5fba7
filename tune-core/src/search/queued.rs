//! Searching on several machines at once: batches are handed in as they are built, and learnt from as they return.
//!
//! Each batch has a leader in it. Its time there converts that machine's times to the scale of the leaderboard.

use std::time::{Duration, Instant};

use super::leaderboard::Leaderboard;
use super::limits::Ending;
use super::{Progress, Search, TRIALS_PER_LEADER};
use crate::{Config, Lineup, Purpose, Queue, Result, Returned};

/// Batches that are built faster than this fill the machines by their number.
const QUICK_BUILD: Duration = Duration::from_millis(50);

impl<Artifact: Clone> Search<'_, Artifact> {
    fn queue(&mut self) -> &mut dyn Queue<Artifact> {
        self.runner.queue().expect("only such runners come this way")
    }

    /// Hands in one more batch if there is room for it, or else waits for one to return.
    pub(super) fn advance_queued(&mut self, progress: &mut Progress<Artifact>, most: usize) -> Result<Option<Ending>> {
        let (start, finished) = (self.runner.now(), progress.leaderboard.trials());
        // The first batch goes alone. It yields a leader, and tells what a trial costs.
        let is_first = progress.made.0 == 0;
        let vacancies =
            if is_first { usize::from(progress.leaderboard.pending.is_empty()) } else { self.queue().vacancies() };
        let count = if vacancies == 0 { 0 } else { self.room(progress).unwrap_or(0).min(most) };
        let configs = if count == 0 { Vec::new() } else { self.strategy.ask(self.space, count) };
        if count > 0 && configs.is_empty() && progress.leaderboard.pending.is_empty() {
            return Ok(Some(Ending::Exhausted));
        }
        let waits = configs.is_empty();
        if !waits {
            self.submit(configs, is_first, &mut progress.leaderboard)?;
        }
        self.collect(waits, &mut progress.leaderboard)?;
        progress.made.0 += progress.leaderboard.trials() - finished;
        let spent = self.runner.now() - start;
        progress.made.1 += spent;
        progress.spent += spent;
        let is_settled = progress.leaderboard.pending.is_empty() || self.observer.is_interrupted();
        Ok(self.room(progress).err().filter(|_| is_settled))
    }

    fn submit(&mut self, configs: Vec<Config>, is_first: bool, leaderboard: &mut Leaderboard<Artifact>) -> Result<()> {
        let (start, is_last) = (Instant::now(), configs.len() < self.limits.batch);
        let leader = leaderboard.best_variants(1).pop();
        leaderboard.note_leader(leader.as_ref());
        let leaders =
            leader.or_else(|| Some((Config::new(), leaderboard.score(&Config::new())?))).into_iter().collect();
        let Lineup { new, leaders } = self.build_lineup(Lineup { new: configs, leaders }, leaderboard)?;
        // Each part times the leader again, so small parts pay only where the next batch is not about to follow.
        let is_scarce = is_last || start.elapsed() > QUICK_BUILD;
        let parts = if is_scarce { self.queue().idle().max(1) } else { 1 };
        let share = if is_first { usize::MAX } else { new.len().div_ceil(parts).clamp(1, TRIALS_PER_LEADER) };
        for new in new.chunks(share) {
            let (lineup, timing) = (Lineup { new: new.to_vec(), leaders: leaders.clone() }, self.timing);
            let batch = leaderboard.batch(&lineup);
            self.queue().submit(lineup, &batch, Purpose::Trial, &timing)?;
            leaderboard.pending.extend(new.iter().cloned());
        }
        Ok(())
    }

    pub(super) fn collect(&mut self, waits: bool, leaderboard: &mut Leaderboard<Artifact>) -> Result<()> {
        let Some(queue) = self.runner.queue() else { return Ok(()) };
        for Returned { lineup, outcomes, machine } in queue.collect(waits)? {
            self.learn_batch(lineup, outcomes, Some(machine), leaderboard);
        }
        self.queue().confirm();
        Ok(())
    }

    /// Waits for the batches that are out. After an interrupt they are left for the run that resumes.
    pub(super) fn drain(&mut self, leaderboard: &mut Leaderboard<Artifact>) -> Result<()> {
        while !leaderboard.pending.is_empty() && !self.observer.is_interrupted() {
            self.collect(true, leaderboard)?;
        }
        Ok(())
    }
}
