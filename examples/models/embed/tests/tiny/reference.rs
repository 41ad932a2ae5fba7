//! A seeded BERT encoder, its folder, and its embeddings in `f64` straight from the definition.

use std::collections::BTreeMap;
use std::f64::consts::SQRT_2;

use autotune::random_in;
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::{Value, json};
use tempfile::TempDir;

const LAYERS: usize = 2;
const WIDTH: usize = 24;
const INNER_WIDTH: usize = 40;
const HEADS: usize = 3;
const EPSILON: f64 = 1e-3;
pub const POSITIONS: usize = 12;
pub const TOKENS: [&str; 9] = ["[UNK]", "[CLS]", "[SEP]", "cat", "dog", "##s", "run", "sleep", "."];

pub struct Tiny {
    tensors: BTreeMap<String, (Vec<usize>, Vec<f32>)>,
}

impl Tiny {
    pub fn new() -> Self {
        let mut tensors = BTreeMap::new();
        let mut add = |name: &str, shape: &[usize]| {
            let range = if shape.len() == 1 { 0.5..1.5 } else { -0.4..0.4 };
            tensors.insert(format!("{name}.weight"), (shape.into(), random_in(shape.iter().product(), range)));
            tensors.insert(format!("{name}.bias"), (shape[..1].into(), random_in(shape[0], -0.2..0.2)));
        };
        for (table, rows) in [("word", TOKENS.len()), ("position", POSITIONS), ("token_type", 2)] {
            add(&format!("embeddings.{table}_embeddings"), &[rows, WIDTH]);
        }
        add("embeddings.LayerNorm", &[WIDTH]);
        for layer in 0..LAYERS {
            let mut add = |name: &str, shape: &[usize]| add(&format!("encoder.layer.{layer}.{name}"), shape);
            for name in ["self.query", "self.key", "self.value", "output.dense"] {
                add(&format!("attention.{name}"), &[WIDTH, WIDTH]);
            }
            add("attention.output.LayerNorm", &[WIDTH]);
            add("intermediate.dense", &[INNER_WIDTH, WIDTH]);
            add("output.dense", &[WIDTH, INNER_WIDTH]);
            add("output.LayerNorm", &[WIDTH]);
        }
        Self { tensors }
    }

    /// Writes the model with each tensor under the name that `rename` gives it.
    pub fn folder(&self, rename: fn(&str) -> String) -> TempDir {
        let folder = tempfile::tempdir().unwrap();
        let views = self.tensors.iter().map(|(name, (shape, values))| {
            (rename(name), TensorView::new(Dtype::F32, shape.clone(), bytemuck::cast_slice(values)).unwrap())
        });
        safetensors::serialize_to_file(views, None, &folder.path().join("model.safetensors")).unwrap();
        write(&folder, "config.json", &config());
        // Real files ask for padding, which must be ignored.
        let tokenizer = json!({
            "version": "1.0",
            "added_tokens": [],
            "padding": {
                "strategy": {"Fixed": 10}, "direction": "Right", "pad_id": 0, "pad_type_id": 0, "pad_token": "[UNK]",
            },
            "normalizer": {"type": "Lowercase"},
            "pre_tokenizer": {"type": "BertPreTokenizer"},
            "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
            "model": {
                "type": "WordPiece",
                "unk_token": "[UNK]",
                "continuing_subword_prefix": "##",
                "max_input_chars_per_word": 100,
                "vocab": Value::from_iter(TOKENS.into_iter().zip(0..)),
            },
        });
        write(&folder, "tokenizer.json", &tokenizer);
        folder
    }

    /// The direction of the mean of the first `pooled` tokens' results.
    pub fn embed(&self, tokens: &[u32], pooled: usize) -> Vec<f64> {
        let table = |name, row: usize| {
            self.get(&format!("embeddings.{name}_embeddings.weight"))[row * WIDTH..][..WIDTH].to_vec()
        };
        let mut rows = Vec::from_iter(tokens.iter().enumerate().map(|(position, &token)| {
            let place = sum(&table("position", position), &table("token_type", 0));
            self.norm("embeddings", &sum(&table("word", token as usize), &place))
        }));
        for layer in 0..LAYERS {
            let name = |part| format!("encoder.layer.{layer}.{part}");
            let project = |part| Vec::from_iter(rows.iter().map(|row| self.linear(&name(part), row)));
            let (keys, values) = (project("attention.self.key"), project("attention.self.value"));
            for row in &mut rows {
                let mixed = attend(&self.linear(&name("attention.self.query"), row), &keys, &values);
                *row = self
                    .norm(&name("attention.output"), &sum(row, &self.linear(&name("attention.output.dense"), &mixed)));
                let inner = self.linear(&name("intermediate.dense"), row);
                let inner = Vec::from_iter(inner.iter().map(|x| x * (1.0 + libm::erf(x / SQRT_2)) / 2.0));
                *row = self.norm(&name("output"), &sum(row, &self.linear(&name("output.dense"), &inner)));
            }
        }
        let total = rows[..pooled].iter().fold(vec![0.0; WIDTH], |total, row| sum(&total, row));
        total.iter().map(|x| x / dot(&total, &total).sqrt()).collect()
    }

    fn get(&self, name: &str) -> Vec<f64> {
        self.tensors[name].1.iter().map(|&x| x.into()).collect()
    }

    fn linear(&self, name: &str, x: &[f64]) -> Vec<f64> {
        let products = Vec::from_iter(self.get(&format!("{name}.weight")).chunks(x.len()).map(|row| dot(row, x)));
        sum(&products, &self.get(&format!("{name}.bias")))
    }

    fn norm(&self, owner: &str, x: &[f64]) -> Vec<f64> {
        let centred = sum(x, &[-x.iter().sum::<f64>() / WIDTH as f64; WIDTH]);
        let deviation = (dot(&centred, &centred) / WIDTH as f64 + EPSILON).sqrt();
        let [gain, bias] = ["weight", "bias"].map(|part| self.get(&format!("{owner}.LayerNorm.{part}")));
        (0..WIDTH).map(|j| centred[j] / deviation * gain[j] + bias[j]).collect()
    }
}

pub fn config() -> Value {
    json!({
        "model_type": "bert",
        "num_hidden_layers": LAYERS,
        "hidden_size": WIDTH,
        "intermediate_size": INNER_WIDTH,
        "num_attention_heads": HEADS,
        "max_position_embeddings": POSITIONS,
        "vocab_size": TOKENS.len(),
        "type_vocab_size": 2,
        "layer_norm_eps": EPSILON,
    })
}

pub fn write(folder: &TempDir, file: &str, contents: &Value) {
    let path = folder.path().join(file);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, contents.to_string()).unwrap();
}

pub fn dot(x: &[f64], y: &[f64]) -> f64 {
    x.iter().zip(y).map(|(x, y)| x * y).sum()
}

fn sum(x: &[f64], y: &[f64]) -> Vec<f64> {
    x.iter().zip(y).map(|(x, y)| x + y).collect()
}

fn attend(query: &[f64], keys: &[Vec<f64>], values: &[Vec<f64>]) -> Vec<f64> {
    let dim = WIDTH / HEADS;
    let element = |j: usize| {
        let start = j / dim * dim;
        let shares = Vec::from_iter(
            keys.iter().map(|key| (dot(&query[start..][..dim], &key[start..]) / (dim as f64).sqrt()).exp()),
        );
        shares.iter().zip(values).map(|(share, value)| share * value[j]).sum::<f64>() / shares.iter().sum::<f64>()
    };
    (0..WIDTH).map(element).collect()
}
