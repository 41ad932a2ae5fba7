//! Kernels in C.

use autotune_tests::Package;

use crate::WHOLE;

const MAIN: &str = r#"
#[autotune::autotune(
    c = "src/scale.c",
    knobs(PICK = 0..5, Item: type = [f32]),
    case(n = 8, values = autotune::random(8)),
    case(n = 800, values = autotune::random(800)),
    schedule = schedule,
    original = plain
)]
unsafe fn scale(n: usize, values: &mut [f32]) -> i32;

#[autotune::autotune(c = "src/scale.c", knobs(PICK = [0], Item: type = [f32]))]
unsafe fn offset() -> i32;

fn main() {
    for n in [8, 800] {
        let mut values = vec![1.0; n];
        let words = unsafe { schedule(n, &mut values) }.split_once(": ").unwrap().1;
        let results = unsafe { [scale(n, &mut values), plain(n, &mut values), offset()] };
        println!("{words} {results:?} {}", values[0]);
    }
}
"#;

const SCALE: &str = r#"
#include <stddef.h>
#include <stdio.h>
#include "factor.h"
#if PICK == 3
#error no such pick
#endif
int calls;
int offset(void) { return FROM_SETTINGS + FROM_CFLAGS; }
int scale(size_t n, Item *values) {
    calls++;
    if (PICK == 4) printf("chatter");
    else if (PICK != (n < 100 ? 1 : 2)) for (volatile int wait = 0; wait < 1000000; wait++) {}
    for (size_t i = 0; i < n; i++) values[i] *= FACTOR;
    return offset();
}
"#;

#[test]
fn several_winners_link_side_by_side_and_follow_their_headers() {
    let package = Package::new("knob-c", MAIN);
    package.write("src/scale.c", SCALE);
    package.write("include/factor.h", "#define FACTOR 3 /* Note. */\n");
    package.write("include/other.h", "#define OTHER 1\n");
    let settings = "c-include = [\"include\"]\nc-flags = [\"-DFROM_SETTINGS=((void)0, 40)\"]\n";
    package.append("Cargo.toml", &format!("[package.metadata.autotune]\n{settings}"));
    let cargo = |rest: &str| format!("CFLAGS=-DFROM_CFLAGS=2 {WHOLE} {rest}");
    let output = |picks: [usize; 2]| picks.map(|pick| format!("PICK = {pick}, Item = f32 [42, 42, 42] 9\n")).concat();

    assert_eq!(package.succeeds(&cargo("run --release")).stdout, output([1, 2]));
    assert!(
        package.logged("trials").iter().any(|it| it["message"].as_str().is_some_and(|it| it.contains("no such pick")))
    );
    assert_eq!(package.succeeds(&cargo("run")).stdout, output([0, 0]));
    assert_eq!(package.succeeds(&cargo("AUTOTUNE=off run --release")).stdout, output([0, 0]));

    package.commit(&package.logged("winners"));
    package.edit("include/factor.h", "Note", "Remark");
    package.edit("include/other.h", "1", "2");
    assert_eq!(package.succeeds(&cargo("AUTOTUNE=frozen run --release")).stdout, output([1, 2]));
    package.edit("include/factor.h", "3", "4");
    package.fails(&cargo("AUTOTUNE=frozen build --release"), &["`scale`", "no current record"]);

    package.edit("src/scale.c", "calls++;", "undeclared++;");
    package.fails(&cargo("build"), &["`scale` does not compile", "src/scale.c:11:5: error:", "undeclared++;"]);
}

#[test]
fn functions_of_one_file_that_differ_only_in_name_share_no_record() {
    let kernel = |name| {
        format!(
            "#[autotune::autotune(c = \"both.c\", knobs(FAST = [0, 1]), case(n = 9))] unsafe fn {name}(n: i32) -> i32;"
        )
    };
    let main = r#"fn main() { unsafe { println!("{} {}", sound(9), flawed(9)) } }"#;
    let package = Package::new("c-namesakes", &(kernel("sound") + &kernel("flawed") + main));
    let source = "int sound(int n) { for (volatile int i = 0; !FAST && i < 99999; i++); return n; }
        int flawed(int n) { return 2 * n + FAST; }";
    package.write("both.c", source);
    assert_eq!(package.succeeds(&format!("{WHOLE} run --release")).stdout, "9 18\n");
    assert_eq!(package.tuned(), ["sound", "flawed"]);
}
