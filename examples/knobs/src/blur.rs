//! An image filter in C. Its knobs reach `blur.c` as preprocessor definitions.

use autotune::{autotune, random};

pub const WIDTH: usize = 1920;
pub const HEIGHT: usize = 1080;

/// # Safety
/// Both slices hold `width * height` pixels.
#[autotune(
    c = "src/blur.c",
    knobs(STRIP = [256, 64, 128, 512, 1024, 2048], Sum: type = [u32, u16]),
    // The weights add up to 256, so a rounded sum fits whatever the image's size is.
    require(255 * 256 + 128 < 1 << (8 * size_of::<Sum>())),
    case(width = WIDTH, height = HEIGHT, source = random(WIDTH * HEIGHT), target = vec![0; WIDTH * HEIGHT]),
    case(width = 37, height = 11, source = random(37 * 11), target = vec![0; 37 * 11]),
    original = default_blur,
    schedule = blur_schedule
)]
pub unsafe fn blur(width: usize, height: usize, source: &[u8], target: &mut [u8]);
