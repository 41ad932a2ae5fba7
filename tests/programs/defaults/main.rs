//! Checks its kernels, and prints what some of them run.

mod branches;
mod crashes;
mod floats;
mod types;

fn main() {
    crashes::check();
    types::check();
    [floats::check(), branches::check()].concat().iter().for_each(|schedule| println!("{schedule}"));
}
