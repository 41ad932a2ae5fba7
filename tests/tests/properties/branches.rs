//! Loops and vectors inside branches, which generated code skips where they are not taken.

use crate::LEAN;
use crate::platform::Platform;
use crate::sample::sample;
use crate::semantics::source;

const GUARDS: [&str; 6] = ["n % 2 == 1", "n > 8", "x[i] & 1 == 0", "y[i] & 1 == 0", "i == 2", "i > 0 && i + 1 < n"];
const BODIES: [&str; 5] = [
    "if GUARD { for j in 0..n { y[i] += x[j]; } } else { for j in 0..n { y[i] ^= x[i * n + j]; } }",
    "y[i] += 1; if GUARD { continue; } for j in 0..n { y[n + i * n + j] = x[j]; }",
    "let v = if GUARD { let t: Vec<i32> = x[..n].iter().map(|v| v + 1).collect(); t[0] + t[n - 1] } else { 3 }; y[i] = v;",
    "if GUARD { let mut t = [0; 80]; t[3] = x[i]; for j in 0..n { t[j % 80] += x[j]; } y[i] = t[3]; }",
    "let mut s = 0; if GUARD { for j in 0..n { if x[j] & 2 == 0 { for k in 0..n { s += x[k] ^ x[i]; } } } } y[i] = s;",
];

#[test]
fn skipping_changes_no_result() {
    let (folder, platform) = (tempfile::tempdir().unwrap(), Platform::wide_arrays());
    platform.prepare(folder.path());
    let bodies = BODIES.iter().flat_map(|body| GUARDS.map(|guard| body.replace("GUARD", guard)));
    let mut samples = Vec::new();
    for (seed, body) in (0..).zip(bodies) {
        let mut source = source("", &format!("for i in 0..n {{ {body} }}"));
        source.attribute += if seed % 4 == 0 { ", parallel" } else { "" };
        samples.push(sample(&source, seed, platform.isa, LEAN).expect(&body));
    }
    assert!(platform.check(&samples, folder.path()) >= samples.len());
}
