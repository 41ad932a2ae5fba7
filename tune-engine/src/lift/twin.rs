//! Lifts a GPU twin, and generates its code. It has no body to fall back on, so each obstacle is an error.

use tune_core::{Error, Result, fail_point};
use tune_driver::{TwinBrief, WorkDir};
use tune_syntax::loops::{Code, Reply};

use super::answer::Answer;
use super::compilation::Replay;
use super::generate::{Generator, UNSTEADY};

pub fn reply(answer: &Answer<'_, '_>) -> Reply {
    let compilation = answer.compilation();
    let replay = Replay { is_unchecked: compilation.rustc.arguments.has_checks(), ..Replay::default() };
    let generate = |generator: Generator<'_, '_>| {
        let brief = serde_json::from_str::<TwinBrief>(&answer.request.briefs.targets.concat()).map_err(Error::new)?;
        let (code, outgrown) = statements(&generator, &brief, replay)?;
        let warnings = outgrown.iter().map(|reason| answer.outgrown(&brief.name, reason)).collect();
        Ok(Reply { code: vec![Code { instance: 0, region: None, parts: vec![code] }], warnings, ..Reply::default() })
    };
    answer.generated(replay, generate).unwrap_or_else(|reason| Reply {
        error: reason.map(|reason| format!("`gpu` cannot take this kernel: {reason}")),
        ..Reply::default()
    })
}

/// Those of the twin, and why any records do not fit.
fn statements(generator: &Generator<'_, '_>, brief: &TwinBrief, replay: Replay) -> Result<(String, Vec<String>)> {
    let lift = |is_repeat| {
        let lifter = generator.modules.lifter(Replay { is_repeat, ..replay })?.ok_or_else(|| Error::new(UNSTEADY))?;
        lifter.lift_twin(&generator.probes, &Some).map_err(Error::new)
    };
    let (compilation, gpu) = (generator.modules.compilation, lift(false)?);
    fail_point("bake", &brief.name);
    let file = generator.file(&brief.name, brief, &gpu.essence());
    if let Some(kept) = file.read() {
        return Ok(kept);
    }
    if compilation.has_other_crates() && lift(true)?.essence() != gpu.essence() {
        return Err(Error::new(UNSTEADY));
    }
    let folder = compilation.rustc.folder();
    brief.code(&gpu, &WorkDir::new(folder.join("work")), folder.join("cuda")).inspect(|code| file.write(code))
}
