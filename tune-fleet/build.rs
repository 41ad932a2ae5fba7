//! Only a build script is told the target's name, which a worker announces.

fn main() {
    println!("cargo::rustc-env=TARGET={}", std::env::var("TARGET").expect("Cargo sets it"));
    println!("cargo::rerun-if-changed=build.rs");
}
