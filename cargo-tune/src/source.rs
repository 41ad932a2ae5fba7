//! Generated code, laid out for reading.

use tune_core::{Config, Result};
use tune_driver::{PlannedKernel, Records, Tuner};
use tune_syntax::Part;

/// A winner as loops, or as the function with its knobs' values.
pub fn listing(kernel: &PlannedKernel, config: &Config) -> String {
    let text = kernel.kernel.listing(config);
    syn::parse_file(&text).map_or(text, |file| prettyplease::unparse(&file))
}

/// What a build with these records splices into the kernel.
pub fn generated(kernel: &PlannedKernel, records: &Records, baker: &Tuner<'_>) -> Result<String> {
    let parts = kernel.kernel.bake(kernel, Some(records), baker)?;
    let baked = parts.into_iter().find(|(part, _)| *part == Part::Code).map(|(_, code)| code).unwrap_or_default();
    let code = kernel.kernel.spliced(&baked, baker);
    Ok(match code.trim() {
        "" => "// Every CPU runs the body as written, so nothing is generated.\n".to_owned(),
        // A loop kernel's code is written line by line, and a knob kernel's as tokens.
        _ if kernel.kernel.syntax().attribute.knobs.is_none() && !kernel.is_for_gpu() => code,
        _ => syn::parse_file(&format!("fn dispatch() {{ {code} }}")).map_or(code, |file| prettyplease::unparse(&file)),
    })
}
