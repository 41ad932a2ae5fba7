//! A variant before it is compiled.

use tune_core::Config;

use super::nvrtc::Unit;

pub(super) struct Program {
    pub unit: Unit,
    /// Empty for a knob kernel, which is one launch.
    pub plan: String,
}

/// Gives the program of a configuration, or says why it is illegal.
pub(super) type Programs<'a> = dyn Fn(&Config) -> Result<Program, String> + 'a;
