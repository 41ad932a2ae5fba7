//! The code that `cargo tune bake` leaves beside a brief. It spares the engine wherever rustc makes the same of a kernel.

use std::path::Path;
use std::sync::{LazyLock, OnceLock};
use std::{fs, io};

use tune_base::ir_digest::{IrDigests, Subject};
use tune_base::replay::Rustc;
use tune_base::sources;
use tune_base::wire::Wire;
use tune_syntax::loops::{Reply, Request, Round, Seal};
use tune_syntax::{SHIPPED_CODE, SHIPPED_TITLE};

/// `None` if the crate does not compile with probes. The engine knows more ways to try.
fn module(rustc: &Rustc, has_regions: bool) -> Option<&'static IrDigests<'static>> {
    static MODULES: [OnceLock<Option<IrDigests<'static>>>; 2] = [const { OnceLock::new() }; 2];
    let replay = || {
        let replayed = rustc.replay(&Round { has_regions, errors: Vec::new() }.encode(), &[]).ok()?;
        Some(IrDigests::new(replayed.text.ok()?.leak()))
    };
    MODULES[usize::from(has_regions)].get_or_init(replay).as_ref()
}

fn with_seal<T>(rustc: &Rustc, request: &Request, work: impl FnOnce(Seal<'_>) -> Option<T>) -> Option<T> {
    static GENERATOR: LazyLock<Option<String>> = LazyLock::new(sources::digest);
    let ir_digest = |subject| module(rustc, subject != Subject::Probes)?.of_kernel(&request.identity, subject);
    work(Seal { request, generator: GENERATOR.as_ref()?, ir_digest: &ir_digest })
}

/// What the engine would reply, if that is what was shipped with the file `brief`.
pub fn read(rustc: &Rustc, request: &Request, brief: &Path) -> Option<Reply> {
    // git may have changed the line ends.
    let text = fs::read_to_string(brief.with_extension(SHIPPED_CODE)).ok()?.replace('\r', "");
    with_seal(rustc, request, |seal| seal.open(text.split_once('\n')?.1))
}

/// The author has seen any warnings by now, and the package's users would not see them.
pub fn write(rustc: &Rustc, request: &Request, brief: &Path, reply: Reply) -> io::Result<()> {
    let Some(sealed) = with_seal(rustc, request, |seal| seal.close(&Reply { warnings: Vec::new(), ..reply })) else {
        return Ok(());
    };
    fs::write(brief.with_extension(SHIPPED_CODE), format!("{SHIPPED_TITLE}. Do not edit.\n{sealed}"))
}
