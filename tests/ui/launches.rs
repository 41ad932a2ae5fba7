use autotune::autotune;

#[autotune(cuda = "a.cu", block(128))]
unsafe fn no_grid();

#[autotune(cuda = "a.cu", block(1, 2, 3, 4), grid(1))]
unsafe fn four_extents();

#[autotune(cuda = "a.cu", block = 128, grid(1))]
unsafe fn no_parentheses();

#[autotune(cuda = "a.cu", c = "a.c", block(1), grid(1))]
unsafe fn two_languages();

#[autotune(cuda = "a.cu", block(1), grid(1))]
unsafe fn with_a_body() {}

#[autotune(shared_bytes(64))]
fn no_file() {}

#[autotune(knobs(), gpu = twin)]
fn not_loops() {}

fn main() {}
