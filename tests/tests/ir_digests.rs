//! Code that was lifted once is used again wherever a kernel's LLVM IR has the same digest.

use autotune_tests::lifting::llvm_ir;
use tune_base::ir_digest::{IrDigests, Subject};

const FILE: &str = r#"
static TABLE: [u8; 4] = *b"@ p;";
const SCALE: f32 = 2.0;
#[repr(C)]
pub struct Pair { pub low: f32, pub high: f32 }
#[repr(C)]
pub struct View<'a> { pub cell: &'a mut f32 }
trait Weigh { fn weigh(self) -> f32; }
impl Weigh for f32 { #[inline(never)] fn weigh(self) -> f32 { self.abs() } }

#[autotune(case(n = 64))]
pub fn kernel(n: usize, pairs: &[Pair], view: View<'_>, out: &mut [f32]) {
    for i in 0..n {
        out[i] = pairs[i].low.weigh() * SCALE + TABLE[i & 3] as f32;
    }
}
"#;

fn digest(file: &str) -> String {
    let (text, probes) = llvm_ir(file).unwrap();
    IrDigests::new(&text).of_kernel(&(probes.len() - 1).to_string(), Subject::Probes).unwrap()
}

#[test]
fn edits_that_leave_a_kernel_alone_keep_its_digest() {
    let other = "#[autotune(case(n = 9))] pub fn other(n: usize, x: &mut [u8]) { for i in 0..n { x[i] = TABLE[i]; } }";
    let edits = [
        ("static TABLE", "// A comment.\n\nstatic TABLE"),
        ("        out[i]", "\n            // Why.\n            out[i]"),
        ("const SCALE", &format!("{other}\npub fn text(x: f32) -> String {{ x.weigh().to_string() }}\nconst SCALE")),
    ];
    let original = digest(FILE);
    for (from, to) in edits {
        assert!(FILE.contains(from) && digest(&FILE.replace(from, to)) == original, "{to}");
    }
}

#[test]
fn whatever_can_change_a_result_or_an_assumption_changes_it() {
    let edits = [
        ("SCALE: f32 = 2.0", "SCALE: f32 = 2.5"),
        ("b\"@ p;\"", "b\"@ p:\""),
        ("self.abs()", "self.sqrt()"),
        ("pub low: f32, pub high: f32", "pub high: f32, pub low: f32"),
        ("pub high: f32", "pub high: [f32; 2]"),
        // These two leave every instruction as it is.
        ("pub high: f32", "pub high: u32"),
        ("pub cell: &'a mut f32", "pub cell: &'a std::cell::Cell<f32>"),
    ];
    let original = digest(FILE);
    for (from, to) in edits {
        assert!(FILE.contains(from) && digest(&FILE.replace(from, to)) != original, "{to}");
    }
}
