//! Tests on a tiny seeded model, which they write themselves.

mod reference;

use std::io::{Seek, Write};
use std::process::Command;

use autotune::random_in;
use embed::{Encoder, Model, Precision};
use model_files::Source;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::reference::{POSITIONS, TOKENS, Tiny, config, dot, write};

fn load(folder: &TempDir, precision: Precision) -> anyhow::Result<Model> {
    Model::load(&Source::open(folder.path().to_str().unwrap())?, precision)
}

fn distance(found: &[f32], expected: &[f64]) -> f64 {
    assert_eq!(found.len(), expected.len());
    found.iter().zip(expected).map(|(&x, y)| (f64::from(x) - y).powi(2)).sum::<f64>().sqrt()
}

fn program_output(folder: &TempDir, arguments: &[&str], input: &str) -> String {
    let mut stdin = tempfile::tempfile().unwrap();
    stdin.write_all(input.as_bytes()).and_then(|()| stdin.rewind()).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_embed"));
    let output = command.arg("--model").arg(folder.path()).args(arguments).stdin(stdin).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn embeddings_match_in_both_precisions_whatever_came_before() {
    let tiny = Tiny::new();
    for (precision, allowed) in [(Precision::F32, 0.0..1e-5), (Precision::I8, 1e-5..0.04)] {
        let (model, mut encoder) = (load(&tiny.folder(str::to_owned), precision).unwrap(), Encoder::default());
        for len in [5, POSITIONS, 1, 7] {
            let tokens = random_in(len, 0..TOKENS.len() as u32);
            let error = distance(&encoder.embed(&model, &tokens).unwrap(), &tiny.embed(&tokens, len));
            assert!(allowed.contains(&error), "{len} tokens are off by {error}");
        }
    }
}

#[test]
fn older_names_and_pooling_by_the_first_token_are_understood() {
    let tiny = Tiny::new();
    let folder = tiny
        .folder(|name| format!("bert.{name}").replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta"));
    write(
        &folder,
        "1_Pooling/config.json",
        &json!({"pooling_mode_cls_token": true, "pooling_mode_mean_tokens": false}),
    );
    let found = Encoder::default().embed(&load(&folder, Precision::F32).unwrap(), &[1, 3, 6, 2]).unwrap();
    assert!(distance(&found, &tiny.embed(&[1, 3, 6, 2], 1)) < 1e-5);
}

#[test]
fn the_program_ranks_sentences_and_cuts_long_ones() {
    let tiny = Tiny::new();
    let folder = tiny.folder(str::to_owned);
    write(&folder, "sentence_bert_config.json", &json!({"max_seq_length": 6}));
    let embed = |tokens: &[u32]| tiny.embed(tokens, tokens.len());
    let mut expected = [
        ("Dogs sleep. Cats run.", embed(&[1, 4, 5, 7, 8, 2])),
        ("cats run", embed(&[1, 3, 5, 6, 2])),
        ("owl", embed(&[1, 0, 2])),
    ];
    let (sentences, query) = (expected.each_ref().map(|(sentence, _)| *sentence), expected[1].1.clone());
    expected.sort_by(|(_, left), (_, right)| dot(right, &query).total_cmp(&dot(left, &query)));

    let table =
        String::from_iter(expected.iter().map(|(text, embedding)| format!("{:6.3}  {text}\n", dot(embedding, &query))));
    assert_eq!(program_output(&folder, &["--threads", "2", "Cats run"], &sentences.join("\n\n")), table);

    let lines = program_output(&folder, &[&["--json", "Cats run"], &sentences[..]].concat(), "");
    assert_eq!(lines.lines().count(), expected.len());
    for (line, (sentence, embedding)) in lines.lines().zip(&expected) {
        let mut line: Value = serde_json::from_str(line).unwrap();
        assert_eq!(line["sentence"], *sentence);
        assert!(distance(&serde_json::from_value::<Vec<f32>>(line["embedding"].take()).unwrap(), embedding) < 1e-5);
    }
}

#[test]
fn a_damaged_or_unsupported_model_is_refused() {
    let folder = Tiny::new().folder(str::to_owned);
    let assert_refused = |cause: &str| {
        let message = load(&folder, Precision::I8).err().unwrap().to_string();
        assert!(message.starts_with(folder.path().to_str().unwrap()) && message.contains(cause), "{message}");
    };
    for (key, value, cause) in [
        ("model_type", json!("mpnet"), "`model_type` is \"mpnet\""),
        ("hidden_act", json!("relu"), "`hidden_act` is \"relu\""),
        ("num_attention_heads", json!(5), "5 heads cannot share"),
        ("num_hidden_layers", json!(u32::MAX), "no tensor `encoder.layer.2."),
        ("vocab_size", json!(u32::MAX), "has the shape [9, 24]"),
        ("hidden_size", json!(-1), "`hidden_size` has an invalid value"),
    ] {
        let mut config = config();
        config[key] = value;
        write(&folder, "config.json", &config);
        assert_refused(cause);
    }
    write(&folder, "config.json", &config());
    let weights = std::fs::File::options().write(true).open(folder.path().join("model.safetensors")).unwrap();
    weights.set_len(weights.metadata().unwrap().len() - 1).unwrap();
    assert_refused("ends at byte");
    write(&folder, "1_Pooling/config.json", &json!({"pooling_mode_mean_tokens": false}));
    assert_refused("`pooling_mode_mean_tokens` is false");
}

#[test]
fn tokens_that_the_model_cannot_take_are_refused() {
    let model = load(&Tiny::new().folder(str::to_owned), Precision::F32).unwrap();
    for (tokens, cause) in
        [(&[][..], "has 0 tokens"), (&[1; POSITIONS + 1], "has 13 tokens"), (&[9], "token 9 is beyond")]
    {
        assert!(Encoder::default().embed(&model, tokens).unwrap_err().to_string().contains(cause));
    }
}
