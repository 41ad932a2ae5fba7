//! Generated code, laid out for reading.

use tune_core::Config;
use tune_driver::PlannedKernel;

/// A winner as loops, or as the function with its knobs' values.
pub fn listing(kernel: &PlannedKernel, config: &Config) -> String {
    let text = kernel.kernel.listing(config);
    syn::parse_file(&text).map_or(text, |file| prettyplease::unparse(&file))
}

/// `code` is what a build splices into the kernel.
pub fn generated(kernel: &PlannedKernel, code: String) -> String {
    match code.trim() {
        "" => "// Every CPU runs the body as written, so nothing is generated.\n".to_owned(),
        // A loop kernel's code is written line by line, and a knob kernel's as tokens.
        _ if kernel.kernel.syntax().attribute.knobs.is_none() && !kernel.is_for_gpu() => code,
        _ => syn::parse_file(&format!("fn dispatch() {{ {code} }}")).map_or(code, |file| prettyplease::unparse(&file)),
    }
}
