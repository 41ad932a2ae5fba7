//! `autotune.json`, as text and as the sizes and schedules that code is made from.

use autotune_tests::lifting::corpus;
use fastrand::Rng;
use tune_core::{Database, Space, Value};
use tune_loops::{Isa, Machine};

use crate::{Announce, fuzz};

const FILES: [&str; 2] = [
    include_str!("../../../tune-core/tests/fixtures/format-1.json"),
    include_str!("../../../tune-core/tests/fixtures/format-1-written.json"),
];
#[rustfmt::skip]
const PIECES: [&str; 18] = [
    "", "{", "}", "[", "]", ",", ":", "\"", "\\", "\\ud800", "\r\n", "\u{feff}", "é", "null", "-", "e999", "99999999999999999999",
    "\n<<<<<<< ",
];
const NUMBERS: [i64; 12] = [i64::MIN, -1, 0, 1, 2, 3, 63, 1000, 1 << 20, 1 << 31, 1 << 40, i64::MAX];

fn damaged(text: &str, rng: &mut Rng) -> String {
    let mut bytes = text.as_bytes().to_vec();
    for _ in 0..rng.usize(1..3) {
        let mut some_of = |length: usize| {
            let (start, most) = (rng.usize(..=length), [0, 1, 4, 200][rng.usize(..4)]);
            start..length.min(start + rng.usize(..=most))
        };
        let (replaced, own) = (some_of(bytes.len()), &text.as_bytes()[some_of(text.len())]);
        let piece = if rng.bool() { own } else { rng.choice(PIECES).unwrap().as_bytes() };
        bytes.splice(replaced, piece.iter().copied());
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

#[test]
fn a_damaged_database_is_refused_with_a_line_or_survives_a_rewrite() {
    fuzz(0..4000, || {
        |rng: &mut Rng, announce: Announce<'_>| {
            let text = damaged(rng.choice(FILES).unwrap(), rng);
            announce(text.clone());
            let read = Database::parse(&text, "file");
            match &read {
                Ok(database) => assert_eq!(Database::parse(&database.text(), "").unwrap().text(), database.text()),
                Err(error) => {
                    let line: usize = error.to_string().split(':').nth(1).unwrap().parse().unwrap();
                    assert!((1..=text.split('\n').count()).contains(&line), "{error}");
                }
            }
            read.is_ok()
        }
    });
}

#[test]
fn a_damaged_record_or_the_nearest_legal_one_gives_code() {
    fuzz(0..60, || {
        let kernels: Vec<_> = corpus().filter(|lifted| lifted.obstacle().is_none()).collect();
        move |rng: &mut Rng, announce: Announce<'_>| {
            let lifted = rng.choice(&kernels).unwrap();
            let (name, kernel) = (&lifted.name, lifted.kernel());
            let sound = kernel.sizes_by_name(&Default::default());
            let (space, mut sizes) = (kernel.space(&sound, Machine::typical(Isa::Avx2)), kernel.named_sizes(&sound));
            let mut config = space.draw(&mut |count| rng.usize(..count)).unwrap_or_default();
            if let Some(knob) = rng.choice(space.knobs()).filter(|_| rng.u8(..4) > 0) {
                let number = Value::Number(rng.choice(NUMBERS).unwrap());
                let value = if rng.bool() { number } else { rng.choice(&knob.values).unwrap().clone() };
                config.insert(knob.name.clone(), value);
            }
            // A negative size is refused before it gets here.
            sizes
                .values_mut()
                .for_each(|size| *size = if rng.u8(..4) == 0 { NUMBERS[rng.usize(2..12)] } else { *size });
            announce(format!("{name} {sizes:?} {config:?}"));
            let (sizes, is_legal) = (kernel.sizes_by_name(&sizes), kernel.check(&config, Isa::Avx2).is_ok());
            let config = if is_legal { config } else { kernel.nearest(&config, &sizes, Isa::Avx2) };
            assert_eq!(kernel.check(&config, Isa::Avx2), Ok(()));
            if kernel.accepts(&sizes) {
                crate::bodies::bake(kernel, Some((&sizes, &config)));
            }
            is_legal
        }
    });
}
