//! Writes a tiny model as a GGUF file or as a folder with safetensors.

use std::path::Path;

use model_files::Format;
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::{Value, json};

use crate::reference::*;

const TEMPLATE: &str = "{% for message in messages %}\n{{ bos_token + message['content'] + eos_token }}{% endfor %}\
                        {% if add_generation_prompt %}z{% endif %}";

/// Two control tokens, the space of byte-level tokenizers, letters, digits, and the results of three merges.
pub fn tokens() -> Vec<String> {
    let singles = "Ġabcdefghijklmnopqrstuvwxyz01234567".chars().map(String::from);
    ["<s>", "</s>"].map(String::from).into_iter().chain(singles).chain(["ab", "Ġab", "12"].map(String::from)).collect()
}

const MERGES: [&str; 3] = ["a b", "Ġ ab", "1 2"];

/// Replaces the members of `object` that `changes` has, and removes those that are null there.
fn changed(mut object: Value, changes: Value) -> Value {
    let members = object.as_object_mut().unwrap();
    members.extend(changes.as_object().unwrap().clone());
    members.retain(|_, value| !value.is_null());
    object
}

pub fn gguf(tiny: &Tiny, changes: Value) -> Vec<u8> {
    let settings = json!({
        "general.architecture": "llama",
        "llama.block_count": LAYERS,
        "llama.context_length": CONTEXT,
        "llama.embedding_length": WIDTH,
        "llama.feed_forward_length": INNER_WIDTH,
        "llama.attention.head_count": HEADS,
        "llama.attention.head_count_kv": KV_HEADS,
        "llama.attention.key_length": HEAD_DIM,
        "llama.attention.layer_norm_rms_epsilon": EPSILON,
        "llama.rope.freq_base": ROPE_BASE,
        "tokenizer.chat_template": TEMPLATE,
        "tokenizer.ggml.model": "gpt2",
        "tokenizer.ggml.pre": "smollm",
        "tokenizer.ggml.tokens": tokens(),
        "tokenizer.ggml.token_type": Vec::from_iter((0..VOCABULARY).map(|id| if id < 2 { 3 } else { 1 })),
        "tokenizer.ggml.merges": MERGES,
        "tokenizer.ggml.bos_token_id": 0,
        "tokenizer.ggml.eos_token_id": 1,
    });
    let settings = changed(settings, changes);
    let settings = settings.as_object().unwrap();
    let mut file = [&b"GGUF"[..], &3u32.to_le_bytes(), &long(tiny.tensors.len()), &long(settings.len())].concat();
    for (key, value) in settings {
        let (ty, bytes) = typed(value);
        file.extend([string(key), ty.to_le_bytes().into(), bytes].concat());
    }
    let mut data = Vec::new();
    for Weights { gguf_name, shape, packed, .. } in &tiny.tensors {
        file.extend(string(gguf_name));
        file.extend((shape.len() as u32).to_le_bytes());
        file.extend(shape.iter().rev().flat_map(|&size| long(size)));
        file.extend(FORMATS.iter().find(|(format, _)| *format == packed.format).unwrap().1.to_le_bytes());
        data.resize(data.len().next_multiple_of(32), 0);
        file.extend(long(data.len()));
        data.extend(&packed.bytes);
    }
    file.resize(file.len().next_multiple_of(32), 0);
    [file, data].concat()
}

/// Each format, with its number in GGUF.
pub const FORMATS: [(Format, u32); 10] = [
    (Format::F32, 0),
    (Format::F16, 1),
    (Format::BF16, 30),
    (Format::Q8_0, 8),
    (Format::Q4_0, 2),
    (Format::Q4_1, 3),
    (Format::Q5_0, 6),
    (Format::Q5_1, 7),
    (Format::Q4K, 12),
    (Format::Q6K, 14),
];

fn long(number: usize) -> [u8; 8] {
    (number as u64).to_le_bytes()
}

fn string(text: &str) -> Vec<u8> {
    [&long(text.len()), text.as_bytes()].concat()
}

fn typed(value: &Value) -> (u32, Vec<u8>) {
    match value {
        Value::Bool(flag) => (7, vec![u8::from(*flag)]),
        Value::String(text) => (8, string(text)),
        Value::Array(elements) => {
            let header = typed(&elements[0]).0.to_le_bytes().into_iter().chain(long(elements.len()));
            (9, header.chain(elements.iter().flat_map(|element| typed(element).1)).collect())
        }
        _ if value.is_u64() => (4, (value.as_u64().unwrap() as u32).to_le_bytes().into()),
        _ => (6, (value.as_f64().unwrap() as f32).to_le_bytes().into()),
    }
}

pub fn write_folder(tiny: &Tiny, folder: &Path, shards: usize, changes: Value) {
    let write = |name, value: Value| std::fs::write(folder.join(name), value.to_string()).unwrap();
    let config = json!({
        "model_type": "llama",
        "num_hidden_layers": LAYERS,
        "max_position_embeddings": CONTEXT,
        "hidden_size": WIDTH,
        "intermediate_size": INNER_WIDTH,
        "num_attention_heads": HEADS,
        "num_key_value_heads": KV_HEADS,
        "head_dim": HEAD_DIM,
        "vocab_size": VOCABULARY,
        "rms_norm_eps": EPSILON,
        "rope_theta": ROPE_BASE,
        "tie_word_embeddings": tiny.find("output").is_none(),
        "bos_token_id": 0,
        "eos_token_id": [1],
    });
    write("config.json", changed(config, changes));
    write("tokenizer_config.json", json!({"chat_template": TEMPLATE}));
    let special = |id: usize| {
        json!({
            "id": id, "content": tokens()[id], "special": true,
            "single_word": false, "lstrip": false, "rstrip": false, "normalized": false,
        })
    };
    let bytes = json!({"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true, "use_regex": true});
    let model = json!({"type": "BPE", "vocab": Value::from_iter(tokens().into_iter().zip(0..)), "merges": MERGES});
    write(
        "tokenizer.json",
        json!({
            "version": "1.0", "added_tokens": [special(0), special(1)],
            "pre_tokenizer": bytes, "decoder": bytes, "model": model,
        }),
    );

    let mut weight_map = json!({});
    for (number, tensors) in tiny.tensors.chunks(tiny.tensors.len().div_ceil(shards)).enumerate() {
        let file = if shards == 1 { "model.safetensors".into() } else { format!("model-{number}.safetensors") };
        let views = tensors.iter().map(|Weights { safetensors_name, shape, packed, .. }| {
            weight_map[safetensors_name] = file.as_str().into();
            let dtype = match packed.format {
                Format::F16 => Dtype::F16,
                Format::BF16 => Dtype::BF16,
                _ => Dtype::F32,
            };
            (safetensors_name, TensorView::new(dtype, shape.clone(), &packed.bytes).unwrap())
        });
        safetensors::serialize_to_file(views, None, &folder.join(&file)).unwrap();
    }
    if shards > 1 {
        write("model.safetensors.index.json", json!({"weight_map": weight_map}));
    }
}

/// A file that is deleted when it is dropped.
pub fn saved(bytes: &[u8]) -> tempfile::TempPath {
    let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    std::fs::write(&path, bytes).unwrap();
    path
}
