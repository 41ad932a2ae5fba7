//! Develops a photograph twice, with the loops as written and tuned, and checks that the two agree.
//!
//! `cargo run --release -p pipeline -- [IN.png|IN.jpg [OUT.png|OUT.jpg]]`

mod develop;
#[allow(clippy::needless_range_loop)]
mod kernels;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use develop::{Developed, Form, develop};
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader, ImageResult, Rgb, RgbImage};

const USAGE: &str = "usage: pipeline [IN.png|IN.jpg [OUT.png|OUT.jpg]]";
const ROUNDS: usize = 3;

/// Turned upright, as a camera's file asks.
fn read(path: &Path) -> ImageResult<RgbImage> {
    let mut decoder = ImageReader::open(path)?.with_guessed_format()?.into_decoder()?;
    image::Limits::default().reserve(decoder.total_bytes())?;
    let orientation = decoder.orientation()?;
    let mut picture = DynamicImage::from_decoder(decoder)?;
    picture.apply_orientation(orientation);
    Ok(picture.into_rgb8())
}

/// Dim, noisy rings.
fn generated() -> RgbImage {
    let (width, height) = (1280, 720);
    let noise = autotune::random::<[f32; 3]>((width * height) as usize);
    RgbImage::from_fn(width, height, |x, y| {
        let radius = (x as f32 - 640.0).hypot(y as f32 - 360.0);
        let light = if (radius / 24.0).sin() > 0.0 { 1.0 } else { 0.4 };
        let (colour, noise) = ([x / 8, y / 5, 100], noise[(y * width + x) as usize]);
        Rgb(std::array::from_fn(|channel| (light * colour[channel] as f32 + 12.0 * noise[channel]) as u8))
    })
}

/// The fastest of a few runs of each form, taken in turns.
fn race(picture: &RgbImage) -> [Developed; 2] {
    let mut best = [Form::Plain, Form::Tuned].map(|form| develop(picture, form));
    for _ in 1..ROUNDS {
        for (best, form) in best.iter_mut().zip([Form::Plain, Form::Tuned]) {
            let run = develop(picture, form);
            if run.total() < best.total() {
                *best = run;
            }
        }
    }
    best
}

fn report(plain: &Developed, tuned: &Developed) {
    let row = |name: &str, plain: Duration, tuned: Duration| {
        let [before, after] = [plain, tuned].map(|time| time.as_secs_f64() * 1e3);
        println!("{name:<10} {before:>9.2} ms {after:>9.2} ms {:>6.1}×", before / after);
    };
    println!("{:<10} {:>12} {:>12}", "", "plain", "tuned");
    for (&(name, before), &(_, after)) in plain.steps.iter().zip(&tuned.steps) {
        row(name, before, after);
    }
    row("end to end", plain.total(), tuned.total());
}

fn run(paths: &[PathBuf]) -> Result<(), String> {
    if paths.len() > 2 || paths.iter().any(|path| path.to_string_lossy().starts_with('-')) {
        return Err(USAGE.into());
    }
    let is_writable = |path: &Path| ImageFormat::from_path(path).is_ok_and(|format| format.writing_enabled());
    if let Some(path) = paths.get(1).filter(|path| !is_writable(path)) {
        return Err(format!("cannot write {}: its name must end in .png or .jpg", path.display()));
    }
    let picture = match paths.first() {
        Some(path) => read(path).map_err(|cause| format!("cannot read {} as PNG or JPEG: {cause}", path.display()))?,
        None => generated(),
    };
    if picture.is_empty() {
        return Err("the picture has no pixels".into());
    }

    println!("{}×{} pixels", picture.width(), picture.height());
    let [plain, tuned] = race(&picture);
    report(&plain, &tuned);
    // A float that lies between two bytes may round either way.
    let differences = || plain.picture.iter().zip(tuned.picture.iter()).map(|(a, b)| a.abs_diff(*b));
    if let Some(largest) = differences().max().filter(|&largest| largest > 1) {
        return Err(format!("the plain and tuned results differ by up to {largest} of 255"));
    }
    println!(
        "results agree: {} of {} bytes differ, by 1",
        differences().filter(|&by| by > 0).count(),
        tuned.picture.len()
    );

    if let Some(path) = paths.get(1) {
        tuned.picture.save(path).map_err(|cause| format!("cannot write {}: {cause}", path.display()))?;
        println!("wrote {}", path.display());
    }
    Ok(())
}

fn main() -> ExitCode {
    let paths: Vec<_> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    run(&paths).map_or_else(
        |message| {
            eprintln!("error: {message}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
