use autotune::autotune;

#[autotune(knobs(TILE = [8, 16]), require(TILE > 16))]
pub fn empty_space(n: usize) -> usize {
    n / TILE
}

#[autotune(knobs(TILE = [8, 16]), require(TILES > 8))]
pub fn unknown_knob(n: usize) -> usize {
    n / TILE
}

#[autotune(knobs(Count = [u32, u64]))]
pub fn types_as_numbers(n: usize) -> usize {
    n as Count as usize
}

#[autotune(knobs(TILE = 1..=10_000_000))]
pub fn long_range(n: usize) -> usize {
    n / TILE
}

#[autotune(knobs(), case(n = 1))]
pub fn incomplete_case(n: usize, keys: &[u32]) -> u32 {
    keys[n]
}

#[autotune(knobs(), case(n = 1))]
pub fn no_result(n: usize) {
    println!("{n}");
}

#[autotune(c = "blur.c")]
pub fn safe_c(n: usize) -> usize;

#[autotune(c = "blur.c")]
pub unsafe fn no_build_script(n: usize) -> usize;

fn main() {}
