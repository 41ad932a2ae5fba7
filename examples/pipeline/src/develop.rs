//! The pipeline, from bytes to bytes, with either form of its kernels.

use std::time::{Duration, Instant};

use image::RgbImage;

use crate::kernels::*;

const NOISE_FALLOFF: f32 = 8.0;
const SHARPENING: f32 = 0.75;
const MIDDLE_GREY: f32 = 0.18;
const MOST_EXPOSURE: f32 = 1.5;

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Plain,
    Tuned,
}

pub struct Developed {
    pub picture: RgbImage,
    /// Each step's time with its allocations, so that they add up to the whole.
    pub steps: Vec<(&'static str, Duration)>,
}

impl Developed {
    pub fn total(&self) -> Duration {
        self.steps.iter().map(|(_, time)| *time).sum()
    }
}

/// Makes three planes of `pixels` each, one from each plane of `planes`.
fn each_plane(planes: Vec<f32>, pixels: usize, step: impl Fn(&[f32], &mut [f32])) -> Vec<f32> {
    let mut results = vec![0.0; 3 * pixels];
    planes.chunks(planes.len() / 3).zip(results.chunks_mut(pixels)).for_each(|(src, dst)| step(src, dst));
    results
}

/// `picture` is not empty.
pub fn develop(picture: &RgbImage, form: Form) -> Developed {
    let is_plain = form == Form::Plain;
    let (h, w) = (picture.height() as usize, picture.width() as usize);
    let mut result = RgbImage::new(picture.width().div_ceil(2), picture.height().div_ceil(2));
    let remaining = result.pixels().len();
    let (mut steps, mut last) = (Vec::new(), Instant::now());
    let mut finished = |name| {
        let now = Instant::now();
        steps.push((name, now - last));
        last = now;
    };

    let mut planes = vec![0.0; 3 * h * w];
    (if is_plain { decode_plain } else { decode })(h * w, picture.as_raw(), &mut planes);
    finished("decode");
    let step = if is_plain { denoise_plain } else { denoise };
    planes = each_plane(planes, h * w, |src, dst| step(h, w, NOISE_FALLOFF, src, dst));
    finished("denoise");
    let step = if is_plain { sharpen_plain } else { sharpen };
    planes = each_plane(planes, h * w, |src, dst| step(h, w, SHARPENING, src, dst));
    finished("sharpen");
    let step = if is_plain { halve_plain } else { halve };
    planes = each_plane(planes, remaining, |src, dst| step(h, w, src, dst));
    finished("halve");
    // At most halfway to middle grey, so that a night scene stays one.
    let exposure =
        (MIDDLE_GREY / (if is_plain { key_plain } else { key })(remaining, &planes)).sqrt().min(MOST_EXPOSURE);
    finished("key");
    (if is_plain { tone_plain } else { tone })(exposure, &mut planes);
    finished("tone");
    (if is_plain { encode_plain } else { encode })(remaining, &planes, &mut result);
    finished("encode");
    Developed { picture: result, steps }
}
