//! The model's logits against the reference's.

use std::path::Path;

use autotune::random_in;
use complete::{Model, Quantisation, Session};
use model_files::Format;
use serde_json::json;

use crate::files::{FORMATS, gguf, saved, write_folder};
use crate::formats::Packed;
use crate::reference::{HEAD_DIM, Pairs, ROPE_BASE, Tiny, VOCABULARY, Weights};

const FLOAT_ERROR: f64 = 1e-4;
/// What rounding the activations to 8 bits costs.
const Q8_ERROR: f64 = 0.06;

/// The worst relative error of the logits, after a prompt of `prompt_len` tokens and after three more tokens.
fn error(tiny: &Tiny, path: &Path, quantisation: Option<Quantisation>, prompt_len: usize) -> f64 {
    let tokens = random_in(prompt_len + 3, 0..VOCABULARY as u32);
    let expected = tiny.logits(&tokens, if path.is_dir() { Pairs::Halves } else { Pairs::Neighbours });
    let model = Model::load(&complete::open(path.to_str().unwrap()).unwrap().0, quantisation).unwrap();
    let mut session = Session::new(&model, tokens.len()).unwrap();
    // What was fed before must leave no trace.
    session.feed(&[7, 8]).unwrap();
    session.clear();
    let parts = [&tokens[..prompt_len]].into_iter().chain(tokens[prompt_len..].chunks(1));
    let errors = parts.zip(&expected[prompt_len - 1..]).map(|(part, expected)| {
        let best = session.feed(part).unwrap() as usize;
        let found = session.logits();
        assert!(found.iter().all(|&logit| logit <= found[best]));
        let squares: f64 = found.iter().zip(expected).map(|(&x, y)| (f64::from(x) - y).powi(2)).sum();
        (squares / expected.iter().map(|y| y * y).sum::<f64>()).sqrt()
    });
    errors.max_by(f64::total_cmp).unwrap()
}

#[test]
fn every_format_of_gguf_and_a_mix_of_them_match() {
    let all = FORMATS.map(|(format, _)| format);
    for formats in all.chunks(1).chain([&all[..]]) {
        let tiny = Tiny::new(formats, true);
        let error = error(&tiny, &saved(&gguf(&tiny, json!({}))), None, 4);
        let limit = if formats.iter().any(|format| format.is_quantised()) { Q8_ERROR } else { FLOAT_ERROR };
        assert!(error < limit, "{formats:?} is off by {error}");
    }
}

#[test]
fn a_prompt_of_several_batches_matches_with_slowed_rotations() {
    let mut tiny = Tiny::new(&[Format::F32], false);
    let (gguf_name, shape) = ("rope_freqs.weight".into(), vec![HEAD_DIM / 2]);
    tiny.tensors.push(Weights {
        gguf_name,
        safetensors_name: String::new(),
        shape,
        packed: Packed::gains(HEAD_DIM / 2),
    });
    assert!(error(&tiny, &saved(&gguf(&tiny, json!({}))), None, 131) < FLOAT_ERROR);
}

#[test]
fn safetensors_match_whole_and_in_shards() {
    let newer = json!({"rope_theta": null, "rope_parameters": {"rope_type": "default", "rope_theta": ROPE_BASE}});
    for (shards, is_tied, changes) in [(1, true, json!({})), (3, false, newer)] {
        let (tiny, folder) =
            (Tiny::new(&[Format::BF16, Format::F16, Format::F32], is_tied), tempfile::tempdir().unwrap());
        write_folder(&tiny, folder.path(), shards, changes);
        assert!(error(&tiny, folder.path(), None, 5) < FLOAT_ERROR);
    }
}

#[test]
fn quantising_while_loading_costs_what_the_format_does() {
    let (tiny, folder) = (Tiny::new(&[Format::BF16], true), tempfile::tempdir().unwrap());
    write_folder(&tiny, folder.path(), 1, json!({}));
    for (quantisation, expected) in [(Quantisation::Q8, FLOAT_ERROR..Q8_ERROR), (Quantisation::Q4, Q8_ERROR..0.35)] {
        let error = error(&tiny, folder.path(), Some(quantisation), 5);
        assert!(expected.contains(&error), "{error} is not in {expected:?}");
    }
}
