//! The command line: prints sentences in the order of their likeness to a query.

use std::io::Write;
use std::time::Instant;

use anyhow::{Context, Result, anyhow};
use embed::{Encoder, Model, Precision};
use model_files::Source;
use serde_json::json;
use tokenizers::{EncodeOptions, TruncationParams};

/// Embeds sentences with a BERT encoder, and ranks them by a query. Without sentences, it reads one from each line of
/// standard input.
#[derive(argh::FromArgs)]
struct Arguments {
    /// a folder with safetensors, or one on the hub as OWNER/NAME (default: sentence-transformers/all-MiniLM-L6-v2)
    #[argh(option, default = r#""sentence-transformers/all-MiniLM-L6-v2".into()"#)]
    model: String,
    /// multiply in 8 bits
    #[argh(switch)]
    int8: bool,
    /// print a line of JSON for each sentence, with its embedding
    #[argh(switch)]
    json: bool,
    /// the number of threads (default: one for each core)
    #[argh(option, default = "0")]
    threads: usize,
    #[argh(positional)]
    query: String,
    #[argh(positional)]
    sentences: Vec<String>,
}

fn main() {
    if let Err(error) = run(argh::from_env()) {
        eprintln!("error: {error:#}");
        std::process::exit(1);
    }
}

fn run(arguments: Arguments) -> Result<()> {
    // Within the pool, a kernel need not hand its work to another thread and wait.
    rayon_core::ThreadPoolBuilder::new().num_threads(arguments.threads).use_current_thread().build_global()?;

    let source = Source::open(&arguments.model)?;
    let tokenizer = source.tokenizer()?;
    let model = Model::load(&source, if arguments.int8 { Precision::I8 } else { Precision::F32 })?;
    let options = EncodeOptions::default().without_padding().with_truncation(TruncationParams::new(model.max_tokens()));
    let mut encoder = Encoder::default();
    let mut embed = |text: &str| {
        let encodings = tokenizer.encode(text, &options).wait();
        encoder.embed(&model, encodings.map_err(|error| anyhow!("cannot tokenize `{text}`: {error}"))?[0].ids())
    };

    let mut sentences = arguments.sentences;
    if sentences.is_empty() {
        sentences = std::io::stdin().lines().collect::<Result<_, _>>().context("cannot read standard input")?;
        sentences.retain(|line| !line.trim().is_empty());
    }
    let query = embed(&arguments.query)?;
    let (mut ranking, start) = (Vec::new(), Instant::now());
    for sentence in &sentences {
        let embedding = embed(sentence)?;
        let similarity: f32 = query.iter().zip(&embedding).map(|(q, e)| q * e).sum();
        let line = if arguments.json {
            json!({"sentence": sentence, "similarity": similarity, "embedding": embedding}).to_string()
        } else {
            format!("{similarity:6.3}  {sentence}")
        };
        ranking.push((similarity, line));
    }
    let rate = sentences.len() as f64 / start.elapsed().as_secs_f64();
    eprintln!("Embedded {} sentences at {rate:.1} a second.", sentences.len());
    ranking.sort_by(|(left, _), (right, _)| right.total_cmp(left));
    let mut out = std::io::stdout().lock();
    Ok(ranking.iter().try_for_each(|(_, line)| writeln!(out, "{line}"))?)
}
