//! Files that are damaged or not supported get an error with the place, the cause and a remedy.

use std::path::Path;

use anyhow::Result;
use autotune::random_in;
use complete::{Model, Session};
use model_files::Format;
use serde_json::json;

use crate::files::{gguf, saved, write_folder};
use crate::reference::Tiny;

fn run(path: &Path) -> Result<u32> {
    let (checkpoint, text) = complete::open(path.to_str().unwrap())?;
    let (model, prompt) = (Model::load(&checkpoint, None)?, text.encode_raw("ab")?);
    Session::new(&model, prompt.len())?.feed(&prompt)
}

#[track_caller]
fn assert_refused(path: &Path, cause: &str) {
    let message = run(path).unwrap_err().to_string();
    assert!(
        message.starts_with(path.to_str().unwrap()) && message.contains(cause) && message.contains("; "),
        "{message}"
    );
}

/// Overwrites the bytes that lie `offset` after the end of `marker`.
fn patched(file: &[u8], marker: &str, offset: usize, bytes: &[u8]) -> Vec<u8> {
    let at = file.windows(marker.len()).position(|window| window == marker.as_bytes()).unwrap() + marker.len() + offset;
    [&file[..at], bytes, &file[at + bytes.len()..]].concat()
}

#[test]
fn a_truncated_gguf_file_is_refused() {
    let file = gguf(&Tiny::new(&[Format::Q4_0], true), json!({}));
    for len in (0..2000).step_by(37) {
        assert_refused(&saved(&file[..len]), "runs past the end");
    }
    assert_refused(&saved(&file[..file.len() - 1]), "tensor `blk.1.ffn_down.weight` ends at byte");
}

#[test]
fn a_wrong_field_of_a_gguf_header_is_named() {
    let file = gguf(&Tiny::new(&[Format::Q4_0], true), json!({}));
    let huge = &u64::MAX.to_le_bytes()[..];
    for (marker, offset, bytes, cause) in [
        ("GG", 0, &b"ML"[..], "does not start as a GGUF file"),
        ("GGUF", 0, &[9], "its version is 9"),
        ("GGUF", 20, huge, "at byte 32, a field of 18446744073709551615 bytes"),
        ("general.architecture", 0, &[99], "unknown type 99"),
        ("tokenizer.ggml.tokens", 8, huge, "an array claims"),
        ("blk.0.attn_q.weight", 0, &[200], "has 200 dimensions"),
        ("blk.0.attn_q.weight", 4, huge, "`blk.0.attn_q.weight` has the shape"),
        ("blk.0.attn_q.weight", 20, &[11], "is in Q3_K"),
        ("blk.0.attn_q.weight", 20, &[12], "blocks of 256 do not fill"),
        ("blk.0.attn_q.weight", 24, huge, "ends at byte"),
        ("blk.0.attn_q.", 0, b"x.bias", "it has the bias"),
    ] {
        assert_refused(&saved(&patched(&file, marker, offset, bytes)), cause);
    }
}

#[test]
fn a_wrong_setting_of_a_gguf_file_is_named() {
    let tiny = Tiny::new(&[Format::Q4_0], true);
    for (changes, cause) in [
        (json!({"general.architecture": "mamba"}), "is \"mamba\""),
        (json!({"llama.block_count": u32::MAX}), "no tensor `blk.2.attn_norm.weight`"),
        (json!({"llama.block_count": null}), "`llama.block_count` is missing"),
        (json!({"llama.attention.head_count": 0}), "`llama.attention.head_count` has an invalid value"),
        (json!({"llama.attention.head_count_kv": 3}), "cannot share 3"),
        (json!({"llama.attention.key_length": 7}), "cannot be rotated"),
        (json!({"llama.embedding_length": u32::MAX}), "has the shape"),
        (json!({"general.alignment": 0}), "`general.alignment`"),
        (json!({"split.count": 2}), "one of several parts"),
        (json!({"tokenizer.ggml.pre": "tekken"}), "its tokenizer is `tekken`"),
        (json!({"tokenizer.ggml.merges": ["no such"]}), "in its vocabulary"),
    ] {
        assert_refused(&saved(&gguf(&tiny, changes)), cause);
    }
}

#[test]
fn seeded_damage_to_a_gguf_header_never_panics() {
    let (file, count) = (gguf(&Tiny::new(&[Format::Q4_0], true), json!({})), 200);
    let damage = random_in(count, 0..2500usize).into_iter().zip(random_in(count, 1..=u8::MAX));
    let refused = damage.filter(|&(at, bits)| {
        let mut file = file.clone();
        file[at] ^= bits;
        run(&saved(&file)).is_err()
    });
    assert!(refused.count() > count / 2);
}

#[test]
fn weights_that_are_not_numbers_are_noticed() {
    let mut tiny = Tiny::new(&[Format::F16], true);
    tiny.tensors.last_mut().unwrap().packed.bytes.fill(0xff);
    assert!(run(&saved(&gguf(&tiny, json!({})))).unwrap_err().to_string().contains("NaN"));
}

#[test]
fn a_damaged_folder_is_refused() {
    let (tiny, folder) = (Tiny::new(&[Format::F16], true), tempfile::tempdir().unwrap());
    let folder = folder.path();
    for (changes, cause) in [
        (json!({"model_type": "gpt2"}), "`model_type` is \"gpt2\""),
        (json!({"rope_scaling": {"factor": 8}}), "scales its rotary embedding"),
        (json!({"intermediate_size": 255}), "has the shape [256, 64]"),
        (json!({"tie_word_embeddings": false}), "no tensor `lm_head.weight`"),
    ] {
        write_folder(&tiny, folder, 1, changes);
        assert_refused(folder, cause);
    }
    write_folder(&tiny, folder, 1, json!({}));
    let weights = std::fs::read(folder.join("model.safetensors")).unwrap();
    for (name, bytes, cause) in [
        ("model.safetensors", &weights[..3], "ends before its header"),
        ("model.safetensors", &weights[..100], "its header claims"),
        ("model.safetensors", &weights[..weights.len() - 1], "ends at byte"),
        ("model.safetensors", &patched(&weights, "dtype", 0, b"?"), "in its header"),
        ("config.json", b"{", "config.json is damaged"),
        ("tokenizer.json", b"{}", "tokenizer.json cannot be used"),
    ] {
        let (path, original) = (folder.join(name), std::fs::read(folder.join(name)).unwrap());
        std::fs::write(&path, bytes).unwrap();
        assert_refused(folder, cause);
        std::fs::remove_file(&path).unwrap();
        assert_refused(folder, &format!("has no {name}"));
        std::fs::write(&path, original).unwrap();
    }
}
