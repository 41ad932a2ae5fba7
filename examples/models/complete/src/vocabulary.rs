//! Builds a tokenizer from the vocabulary in a GGUF file, by describing it as `tokenizer.json` would.

use std::collections::HashSet;

use anyhow::Result;
use model_files::{Settings, damaged, unsupported};
use serde_json::{Value, json};
use tokenizers::Tokenizer;

const UNKNOWN: i32 = 2;
const CONTROL: i32 = 3;
const USER_DEFINED: i32 = 4;

/// How Llama 3 cuts text into words.
const LLAMA_3_WORDS: &str = concat!(
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}",
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
);

pub fn gguf_tokenizer(settings: &Settings) -> Result<Tokenizer> {
    let tokens: Vec<&str> = settings.get("tokenizer.ggml.tokens")?;
    let types: Vec<i32> = settings.optional("tokenizer.ggml.token_type")?.unwrap_or_default();
    let mut description = match settings.get("tokenizer.ggml.model")? {
        "gpt2" => byte_level(settings)?,
        "llama" => sentence_piece(settings, &tokens)?,
        other => return Err(unknown(settings, other)),
    };
    let added =
        tokens.iter().zip(types).enumerate().filter(|(_, (_, ty))| matches!(*ty, UNKNOWN | CONTROL | USER_DEFINED));
    description["added_tokens"] = Value::from_iter(added.map(|(id, (token, ty))| {
        json!({
            "id": id, "content": token, "special": ty != USER_DEFINED,
            "single_word": false, "lstrip": false, "rstrip": false, "normalized": false,
        })
    }));
    description["model"]["type"] = "BPE".into();
    description["model"]["vocab"] = tokens.iter().copied().zip(0u32..).collect();
    description["version"] = "1.0".into();

    let text = description.to_string();
    // The library builds trees of its own, and all at once would be the peak of the program's memory.
    drop(description);
    tokenizers::from_str(&text).map_err(|error| damaged(&settings.path, format!("in its vocabulary, {error}")))
}

fn unknown(settings: &Settings, tokenizer: &str) -> anyhow::Error {
    unsupported(&settings.path, format!("its tokenizer is `{tokenizer}`"), "use the model's folder of safetensors")
}

fn byte_level(settings: &Settings) -> Result<Value> {
    let bytes =
        |regex| json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true, "use_regex": regex});
    let name = settings.optional("tokenizer.ggml.pre")?.unwrap_or("gpt-2");
    let steps = match name {
        "gpt-2" => json!([bytes(true)]),
        "smollm" => json!([{"type": "Digits", "individual_digits": true}, bytes(true)]),
        "llama-bpe" => json!([
            {"type": "Split", "pattern": {"Regex": LLAMA_3_WORDS}, "behavior": "Isolated", "invert": false},
            bytes(false),
        ]),
        _ => return Err(unknown(settings, name)),
    };
    Ok(json!({
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": steps},
        "model": {"merges": settings.get::<Vec<&str>>("tokenizer.ggml.merges")?, "ignore_merges": name == "llama-bpe"},
        "decoder": bytes(true),
    }))
}

/// SentencePiece lists no merges. It joins the two neighbours that make the token with the highest score.
fn sentence_piece(settings: &Settings, tokens: &[&str]) -> Result<Value> {
    let mut ranked = Vec::from_iter(tokens.iter().zip(settings.get::<Vec<f32>>("tokenizer.ggml.scores")?));
    ranked.sort_by(|(_, left), (_, right)| right.total_cmp(left));
    let known: HashSet<&str> = tokens.iter().copied().collect();
    let cuts = ranked.iter().flat_map(|(token, _)| token.char_indices().skip(1).map(|(at, _)| token.split_at(at)));
    let merges = Vec::from_iter(cuts.filter(|(left, right)| known.contains(left) && known.contains(right)));

    let replace = |from, to| json!({"type": "Replace", "pattern": {"String": from}, "content": to});
    let mut normalizers = vec![replace(" ", "▁")];
    if settings.optional("tokenizer.ggml.add_space_prefix")?.unwrap_or(true) {
        normalizers.insert(0, json!({"type": "Prepend", "prepend": "▁"}));
    }
    Ok(json!({
        "normalizer": {"type": "Sequence", "normalizers": normalizers},
        "model": {"merges": merges, "byte_fallback": true},
        "decoder": {"type": "Sequence", "decoders": [replace("▁", " "), {"type": "ByteFallback"}, {"type": "Fuse"}]},
    }))
}
