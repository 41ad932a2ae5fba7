//! The command line: prints the likeliest continuation of a prompt, token by token.

use std::io::Write;
use std::time::Instant;

use anyhow::{Result, ensure};
use complete::{Model, Quantisation, Session};

/// Completes a prompt with a Llama model.
#[derive(argh::FromArgs)]
struct Arguments {
    /// a GGUF file, a folder with safetensors, or either on the hub as OWNER/NAME or OWNER/NAME/FILE.gguf (default:
    /// HuggingFaceTB/SmolLM2-135M-Instruct)
    #[argh(option, default = r#""HuggingFaceTB/SmolLM2-135M-Instruct".into()"#)]
    model: String,
    /// quantise weights to q8_0 or q4_0 while loading them
    #[argh(option)]
    quantise: Option<Quantisation>,
    /// continue the prompt as it is, without the model's chat template
    #[argh(switch)]
    raw: bool,
    /// the most tokens to write (default: 256)
    #[argh(option, default = "256")]
    max_tokens: usize,
    /// the number of threads (default: one for each core)
    #[argh(option, default = "0")]
    threads: usize,
    #[argh(positional)]
    prompt: String,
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

    let (checkpoint, text) = complete::open(&arguments.model)?;
    let prompt = if arguments.raw { text.encode_raw(&arguments.prompt) } else { text.encode_chat(&arguments.prompt) }?;
    let spellings = text.into_spellings();
    let model = Model::load(&checkpoint, arguments.quantise)?;
    let (read, context) = (prompt.len(), model.context());
    ensure!(read < context, "the prompt has {read} tokens, but the model's context is {context}; shorten it");
    let limit = arguments.max_tokens.min(context - read);
    let mut session = Session::new(&model, read + limit)?;

    let start = Instant::now();
    let mut token = session.feed(&prompt)?;
    let reading = start.elapsed();
    let (mut out, mut written) = (std::io::stdout(), 0);
    while written < limit
        && let Some(bytes) = spellings.get(token)
    {
        out.write_all(bytes)?;
        out.flush()?;
        token = session.feed(&[token])?;
        written += 1;
    }
    writeln!(out)?;
    let (reading_rate, writing_rate) =
        (read as f64 / reading.as_secs_f64(), written as f64 / (start.elapsed() - reading).as_secs_f64());
    eprintln!("Read {read} tokens at {reading_rate:.0} a second, and wrote {written} at {writing_rate:.1}.");
    Ok(())
}
