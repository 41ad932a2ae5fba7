//! Notes which sources the engine in this program has, so that a build with the same ones need not compile it.

use tune_base::sources;

fn main() {
    println!("cargo::rustc-env=ENGINE_SOURCES={}", sources::digest().unwrap_or_default());
    for folder in sources::folders() {
        println!("cargo::rerun-if-changed={}", folder.display());
    }
}
