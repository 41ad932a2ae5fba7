//! Which edits make a record stale.

use autotune_tests::{Package, manifest};

const MAIN: &str = r#"
mod helpers;
mod other { pub fn mix(value: u32) -> u32 { value + 11 } }
use helpers::{Mixer, mix};

fn input() -> u32 { 12 }

#[autotune::autotune(knobs(A = [1, 2]), case(value = input()))]
fn kernel(value: u32) -> u32 {
    let unused = Mixer.stir(mix(value));
    near::shift(unused) + itoa::Buffer::new().format(value).len() as u32
}

fn unused() -> u32 { 13 }

fn main() { println!("{}", kernel(other::mix(unused())) + Mixer.shake() + near::aside()); }
"#;

const HELPERS: &str = "
const FACTOR: u32 = 21;
macro_rules! bias { () => { 22 } }
pub fn mix(value: u32) -> u32 { value * FACTOR + bias!() } // Note.
pub struct Mixer;
impl Mixer {
    pub fn stir(&self, value: u32) -> u32 { value ^ 23 }
    pub fn shake(&self) -> u32 { 24 }
}";

#[test]
fn a_record_is_stale_after_an_edit_to_what_the_kernel_reaches_and_no_other() {
    let package = Package::new("knob-keys", MAIN);
    package.write("src/helpers.rs", HELPERS);
    package.append("Cargo.toml", "itoa = \"1\"\nnear = { path = \"near\" }\n");
    package.write("near/Cargo.toml", &manifest("near", ""));
    package.write("near/src/lib.rs", "pub fn shift(value: u32) -> u32 { value + 31 }\npub fn aside() -> u32 { 42 }");
    package.succeeds("build --release");
    package.commit(&package.logged("winners"));

    let unrelated = [("src/main.rs", "11"), ("src/main.rs", "13"), ("src/helpers.rs", "24"), ("near/src/lib.rs", "42")];
    unrelated.iter().for_each(|(file, number)| package.edit(file, number, "99"));
    package.edit("src/helpers.rs", "// Note.", "\n/// Another.\n");
    package.succeeds("AUTOTUNE=frozen build --release");

    let reached = ["21", "22", "23"].map(|number| ("src/helpers.rs", number));
    for (file, number) in reached.into_iter().chain([("src/main.rs", "12"), ("near/src/lib.rs", "31")]) {
        package.edit(file, number, "77");
        package.fails("AUTOTUNE=frozen build --release", &["`kernel`", "no current record"]);
        package.edit(file, "77", number);
    }
    package.succeeds("AUTOTUNE=frozen build --release");

    package.write("itoa/Cargo.toml", &manifest("itoa", "").replace("0.1.0", "1.99.0"));
    package.write("itoa/src/lib.rs", "");
    package.edit("Cargo.toml", "itoa = \"1\"", "itoa = { path = \"itoa\" }");
    package.fails("AUTOTUNE=frozen build --release", &["`kernel`", "no current record"]);
}
