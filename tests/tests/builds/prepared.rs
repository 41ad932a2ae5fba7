//! The types that `prepare(…)` makes, in each kind of build.

use autotune_tests::Package;

const MAIN: &str = "
mod prepared;

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);
struct Counting;

unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 { ALLOCATIONS.fetch_add(1, Relaxed); unsafe { System.alloc(layout) } }
    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) { unsafe { System.dealloc(start, layout) } }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn main() { prepared::check(|| ALLOCATIONS.load(Relaxed)) }";

/// Only a slice in panels has to be put back for the body as written, which an empty call runs.
const IN_PANELS: &str = "allocations: [0, 1, 0, 1]";
const AS_THEY_LIE: &str = "allocations: [0, 0, 0, 0]";

#[test]
fn a_prepared_type_does_what_its_function_does_when_tuned_baked_and_in_a_dev_build() {
    let package = Package::new("prepared", MAIN);
    package.write("src/prepared.rs", include_str!("../../programs/prepared.rs"));
    let last_line = |line: &str| package.succeeds(line).stdout.lines().last().unwrap().to_owned();
    assert_eq!(last_line("run"), AS_THEY_LIE);

    package.succeeds("tune");
    assert_eq!(package.logged("trials").iter().filter(|trial| trial["failure"].is_string()).count(), 0);
    assert!(package.read("autotune.json").contains("panel\""));
    package.succeeds("tune bake");
    std::fs::remove_file(package.path("build.rs")).unwrap();
    package.edit("Cargo.toml", "tune-build =", "# tune-build =");
    assert_eq!(last_line("AUTOTUNE=frozen run --release"), IN_PANELS);
    package.succeeds("clippy -- -D warnings");
}
