//! Lifts a GPU twin, and generates its code. It has no body to fall back on, so each obstacle is an error.

use tune_core::{Error, Result, fail_point};
use tune_driver::{TwinBrief, WorkDir};
use tune_syntax::loops::{Code, Reply};

use super::Answer;
use super::generate::{Generator, UNSTEADY};
use super::replay::Replay;

impl Answer<'_, '_> {
    pub(super) fn twin_reply(&self) -> Reply {
        let replay = Replay { is_unchecked: self.compilation.arguments.has_checks(), ..Replay::default() };
        let generate = |generator: Generator<'_, '_>| {
            let brief = serde_json::from_str::<TwinBrief>(&self.request.briefs.targets.concat()).map_err(Error::new)?;
            let (code, outgrown) = generator.twin(&brief, replay)?;
            let warnings = outgrown.iter().map(|reason| self.outgrown(&brief.name, reason));
            let warnings = warnings.filter(|_| !self.compilation.is_quiet()).collect();
            Ok(Reply {
                code: vec![Code { instance: 0, region: None, parts: vec![code] }],
                warnings,
                ..Reply::default()
            })
        };
        self.generated(replay, generate).unwrap_or_else(|reason| Reply {
            error: reason.map(|reason| format!("`gpu` cannot take this kernel: {reason}")),
            ..Reply::default()
        })
    }
}

impl Generator<'_, '_> {
    /// The statements of the twin, and why any records do not fit.
    fn twin(&self, brief: &TwinBrief, replay: Replay) -> Result<(String, Vec<String>)> {
        let lift = |is_repeat| {
            let lifted =
                self.with_lifter(Replay { is_repeat, ..replay }, |lifter| lifter.lift_twin(&self.probes, &Some))?;
            lifted.ok_or_else(|| Error::new(UNSTEADY))?.map_err(Error::new)
        };
        let gpu = lift(false)?;
        fail_point("bake", &brief.name);
        let file = self.file(&brief.name, brief, &gpu.essence());
        if let Some(kept) = file.read() {
            return Ok(kept);
        }
        if self.compilation.has_other_crates() && lift(true)?.essence() != gpu.essence() {
            return Err(Error::new(UNSTEADY));
        }
        let folder = self.compilation.folder();
        brief.code(&gpu, &WorkDir::new(folder.join("work")), folder.join("cuda")).inspect(|code| file.write(code))
    }
}
