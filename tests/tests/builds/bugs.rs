//! What happens when the tuner itself is at fault.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use autotune_tests::Package;

use crate::{TWO_KERNELS, scheduled};

/// Has the package's trials compiled by a rustc that first applies `edit`, a script for `sed`, to their source.
fn sabotage(package: &Package, edit: &str) {
    let script = format!("#!/bin/sh\ncase \"$1\" in */trial*.rs) sed -i '{edit}' \"$1\";; esac\nexec rustc \"$@\"\n");
    package.write("rustc", &script);
    fs::set_permissions(package.path("rustc"), fs::Permissions::from_mode(0o755)).unwrap();
    // Set in the script alone, since Cargo would otherwise compile everything again.
    let main = format!("unsafe {{ std::env::set_var(\"RUSTC\", {:?}) }}; tune_build::tune();", package.path("rustc"));
    package.write("build.rs", &format!("fn main() {{ {main} }}"));
}

#[test]
fn a_panic_leaves_one_kernel_as_written_and_is_an_error_when_frozen() {
    let package = Package::new("panics", TWO_KERNELS);
    for step in ["reach", "analyse", "lift", "prepare", "search", "bake"] {
        // An edit makes the script run, and a new constant makes it forget the kernel's code.
        package.edit("src/main.rs", "let mut sum = 0.0", "let mut sum = 0.0 + 0.0");
        let warning = ["warning", "src/main.rs:4: `product`", "autotune panicked", "runs as written"];
        let printed = package.exits(0, &format!("__AUTOTUNE_PANIC={step}:product run --release"), &warning);
        assert_eq!(scheduled(&printed.stdout), [false, true], "{step}");
    }
    assert_eq!(package.tuned(), ["energy", "product"]);
    package.commit(&package.logged("winners"));
    for step in ["analyse", "bake"] {
        // Documentation keeps the record, and makes the engine forget its reply.
        package.edit("src/main.rs", "#[autotune(", "#[doc = \"\"] #[autotune(");
        let line = format!("__AUTOTUNE_PANIC={step}:product AUTOTUNE=frozen build --release");
        package.fails(&line, &["`product`", "autotune panicked"]);
    }
    assert_eq!(scheduled(&package.succeeds("AUTOTUNE=frozen run --release").stdout), [true, true]);
}

#[test]
fn a_harness_that_does_not_load_leaves_the_other_kernels_tuned() {
    let package = Package::new("unloadable", TWO_KERNELS);
    sabotage(
        &package,
        "/^fn product/s/^/unsafe extern \"C\" { static ABSENT: u8; } #[unsafe(no_mangle)] static USE: \\&u8 = unsafe { \\&ABSENT }; /",
    );
    let printed = package.exits(0, "run --release", &["`product`", "cannot load", "the kernel runs as written"]);
    assert_eq!((scheduled(&printed.stdout), package.tuned()), (vec![false, true], vec!["energy".to_owned()]));
}

#[test]
fn after_a_wrong_answer_only_measured_code_is_baked() {
    let package = Package::new("wrong", TWO_KERNELS);
    sabotage(
        &package,
        "/type V = .*isa::F32/,$s/\\(V::mul_add[a-z_]*\\)(\\(t[0-9]*\\)/\\1(V::add(V::splat(1.0), \\2)/",
    );
    let warning = ["warning", "src/main.rs:4: `product`", "gave a wrong answer (element", "a bug in autotune"];
    assert_eq!(scheduled(&package.exits(0, "run --release", &warning).stdout), [false, true]);
    let mut winners = package.logged("winners");
    assert!(winners[0]["wrong_answer"]["config"]["vector"].is_string() && winners[1]["wrong_answer"].is_null());

    // With records of another target alone, both kernels would get the model's schedules.
    winners.iter_mut().for_each(|winner| winner["target"] = "riscv64gc-unknown-linux-gnu".into());
    package.commit(&winners);
    let elsewhere = "AUTOTUNE=cached AUTOTUNE_CACHE=elsewhere run --release";
    assert_eq!(scheduled(&package.exits(0, elsewhere, &warning).stdout), [false, true]);
    package.edit("src/main.rs", "let mut sum = 0.0", "let mut sum = 0.0 + 0.0");
    assert_eq!(scheduled(&package.exits(0, elsewhere, &warning).stdout), [false, true]);
}
