//! `cargo tune refine`.

use tune_core::{Error, Result};
use tune_driver::Start;

use crate::exit::Exit;
use crate::selection::Selection;
use crate::shell::Shell;
use crate::tuning;
use crate::workspace::Workspace;

pub fn run(workspace: &Workspace, shell: &Shell, selection: &Selection) -> Result<Exit> {
    if workspace.settings.0.iter().any(|(key, name)| *key == "strategy" && !name.eq_ignore_ascii_case("droplet")) {
        return Err(Error::new("`refine` always runs `droplet`; drop `--strategy`, or pass it to `cargo tune` itself"));
    }
    tuning::search(workspace, shell, selection, Start::Winner)
}
