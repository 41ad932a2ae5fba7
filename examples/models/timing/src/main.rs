//! Keeps one model loaded, and answers each line of JSON with the seconds that it took, for `benches/models.py`.
//!
//! `timing llama FILE THREADS` reads `[tokens, steps]`, and times the prompt and then that many steps of decoding.
//! `timing f32 FOLDER THREADS` and `timing int8 …` read `[tokens, repeats]`, and time each embedding.

use std::time::Instant;

use anyhow::{Result, bail};
use embed::{Encoder, Precision};
use model_files::Source;

fn main() -> Result<()> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [kind, path, threads] = &arguments[..] else { bail!("usage: timing llama|f32|int8 PATH THREADS") };
    rayon_core::ThreadPoolBuilder::new().num_threads(threads.parse()?).use_current_thread().build_global()?;
    match kind.as_str() {
        "llama" => time_llama(path),
        "f32" => time_bert(path, Precision::F32),
        "int8" => time_bert(path, Precision::I8),
        _ => bail!("there is no model of the kind `{kind}`; choose llama, f32 or int8"),
    }
}

fn time_llama(path: &str) -> Result<()> {
    let (checkpoint, _) = complete::open(path)?;
    let model = complete::Model::load(&checkpoint, None)?;
    let mut session = complete::Session::new(&model, model.context())?;
    serve(|prompt, steps| {
        session.clear();
        let start = Instant::now();
        let mut token = session.feed(prompt)?;
        let reading = start.elapsed();
        for _ in 0..steps {
            token = session.feed(&[token])?;
        }
        Ok(vec![reading.as_secs_f64(), (start.elapsed() - reading).as_secs_f64()])
    })
}

fn time_bert(path: &str, precision: Precision) -> Result<()> {
    let (model, mut encoder) = (embed::Model::load(&Source::open(path)?, precision)?, Encoder::default());
    serve(|tokens, repeats| {
        let time = |_| {
            let start = Instant::now();
            encoder.embed(&model, tokens).map(|_| start.elapsed().as_secs_f64())
        };
        (0..repeats).map(time).collect()
    })
}

fn serve(mut time: impl FnMut(&[u32], usize) -> Result<Vec<f64>>) -> Result<()> {
    for line in std::io::stdin().lines() {
        let (tokens, count): (Vec<u32>, usize) = serde_json::from_str(&line?)?;
        println!("{}", serde_json::to_string(&time(&tokens, count)?)?);
    }
    Ok(())
}
