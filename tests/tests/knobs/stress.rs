//! Variants that are right on their case and on little else, and the limit on calls that a narrower type serves.

use autotune_tests::Package;
use serde_json::json;

use crate::WHOLE;

const WINNERS: &str = "\
bright: Count = u32
block: Sum = u32
lowest: Lowest = i32
peak: Index = Long
nonzero: Count = Wrapping<u32>
odious: Count = u32
mass: Sum = f64
lines: BLOCK = 255
total: BLOCK = 256
lit: Count = u64
weight: Sum = u64
";

const CHECKSUM: &str = "
#include <stddef.h>
#include <stdint.h>
#include <unistd.h>
uint64_t checksum(size_t n, const uint8_t *bytes) {
    Sum sum = 0;
    usleep(sizeof(Sum) / 4 * 1000);
    for (size_t i = 0; i < n; i++) sum += bytes[i];
    return sum;
}";

#[test]
fn a_variant_that_overflows_gives_way_to_one_that_does_not() {
    let package = Package::new("knob-overflows", include_str!("../../programs/knobs/overflowing.rs"));
    assert_eq!(package.succeeds(&format!("{WHOLE} run --release")).stdout, WINNERS);
    let trials = json!(package.logged("trials")).to_string();
    assert!(trials.contains("on case 1 with `x` all at the maximum, the return value has `36464`"), "{trials}");
    assert!(trials.contains("`Count = u16` may be too narrow for a larger `self`"), "{trials}");
    assert!(trials.contains("too narrow for other values of `x`, which cannot be tried"), "{trials}");

    let mut winners = package.logged("winners");
    let bright = winners.iter().position(|winner| winner["kernel"] == "bright").unwrap();
    let checked = winners[bright]["checked_sizes"]["x"].as_u64().unwrap();
    assert!(checked > 4096);
    let serves_up_to = |mode: &str, length: u64| {
        let printed = package.succeeds(&format!("{mode} run --release -- {length} {}", length + 1)).stdout;
        assert_eq!(printed, format!("{WINNERS}{length}: Count = u32\n{}: Count = u64\n", length + 1));
    };
    serves_up_to(WHOLE, checked);

    // Records of the release before have no checked sizes.
    winners.iter_mut().for_each(|winner| drop(winner.as_object_mut().unwrap().remove("checked_sizes")));
    package.commit(&winners);
    serves_up_to("AUTOTUNE=frozen", 4096);
    winners[bright]["config"]["Count"] = json!("u16");
    package.commit(&winners);
    assert!(package.succeeds("AUTOTUNE=frozen run --release").stdout.starts_with("bright: Count = u16\n"));
}

#[test]
fn stress_inputs_spare_a_sound_variant_and_keep_the_contract_of_an_unsafe_kernel() {
    let package = Package::new("knob-sound", include_str!("../../programs/knobs/sound.rs"));
    package.write("src/checksum.c", CHECKSUM);
    let printed = package.succeeds(&format!("{WHOLE} run --release")).stdout;
    let expected = [
        ["LANES = 8", "HALVES = true", "FAST = true", "Count = u16"],
        ["Count = u64", "Sum = u64", "Sum = unsigned", "Sum = u64"],
    ];
    assert_eq!(printed.lines().collect::<Vec<_>>(), expected.concat(), "{}", json!(package.logged("trials")));
    assert!(!package.path("contract-broken").exists());
}
