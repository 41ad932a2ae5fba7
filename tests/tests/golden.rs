//! The loop IR of the kernels in `tests/ir`, as text. `GOLDEN=overwrite` rewrites that.

use std::fs;

use autotune_tests::lifting::lift_all;
use autotune_tests::repository;

#[test]
fn kernels_give_the_loop_ir_beside_them() {
    let path = repository().join("tests/ir/kernels.txt");
    let lifted = lift_all(&fs::read_to_string(path.with_extension("rs")).unwrap());
    let found = Vec::from_iter(lifted.iter().map(|it| format!("// {}\n{}", it.name, it.kernel().function))).join("\n");
    if std::env::var("GOLDEN").is_ok_and(|mode| mode == "overwrite") {
        fs::write(&path, &found).unwrap();
    }
    assert_eq!(found, fs::read_to_string(path).unwrap());
}
