//! Decides whether a winner goes into `autotune.json`.

use tune_core::{Record, Result};
use tune_driver::Job;

use crate::database_file;
use crate::project::{KnownRecords, Project};

/// Times from different runs differ by this much for no reason.
const CLEAR_GAIN: f64 = 0.97;

/// Whether `new` is to replace `old`, which it has not raced against.
pub fn is_clearly_better(new: &Record, old: &Record) -> bool {
    new.config != old.config && new.seconds < CLEAR_GAIN * old.seconds
}

/// Says whether the file changed. `known` is what the searches started from.
pub fn commit(project: &Project, known: &KnownRecords, winners: &[(Job<'_>, &Record)]) -> Result<bool> {
    if winners.is_empty() {
        return Ok(false);
    }
    database_file::update(&project.database_path(), |database| {
        project.records(database, Vec::new())?;
        for &(job, new) in winners {
            let has_beaten = |old: &Record| known.all.own(job).is_some_and(|raced| raced.config == old.config);
            let is_gain =
                |old: &Record| if has_beaten(old) { new.config != old.config } else { is_clearly_better(new, old) };
            let old = database.get(&new.key).filter(|stored| job.kernel.owns_results_of(&stored.kernel));
            // Times from a busy machine say nothing against the new winner.
            let is_quieter = |old: &Record| {
                old.is_noisier_than(job.kernel.settings.max_noise) && old.confirmed.is_none() && new.noise < old.noise
            };
            let is_replaced = |old: &Record| is_gain(old) || is_quieter(old) || known.committed.is_outgrown(&old.key);
            match old.map(|stored| &stored.record).filter(|old| !is_replaced(old)) {
                None => database.put(&job.kernel.name, new.clone()),
                Some(_) => database.set_wrong_answer(&new.key, new.wrong_answer.clone()),
            }
        }
        database.add_entries(project.names.iter().map(String::as_str));
        Ok(())
    })
}
