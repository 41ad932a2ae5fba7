//! The bytes that each token prints as. A tokenizer takes far more memory, and allocates for each token.

use tokenizers::{DecodeOptions, Tokenizer};

pub struct Spellings {
    bytes: Vec<u8>,
    /// Where each token's bytes start, and where the last one's end.
    bounds: Vec<usize>,
    ends: Vec<u32>,
}

impl Spellings {
    pub(crate) fn new(tokenizer: &Tokenizer, ends: Vec<u32>) -> Self {
        let decode = |ids: &[u32]| tokenizer.decode(ids, &DecodeOptions::default()).unwrap_or_default();
        let (mut bytes, mut bounds) = (Vec::new(), vec![0]);
        for id in 0..tokenizer.get_vocab_size(true) as u32 {
            // A token may lose its space at the start of a text, so its second occurrence counts.
            let (once, twice) = (decode(&[id]), decode(&[id, id]));
            match twice.strip_prefix(&once) {
                Some(text) if !once.contains(char::REPLACEMENT_CHARACTER) => bytes.extend(text.bytes()),
                _ => bytes.extend(raw_bytes(&tokenizer.id_to_token(id).unwrap_or_default())),
            }
            bounds.push(bytes.len());
        }
        Self { bytes, bounds, ends }
    }

    /// The token's bytes, which may be a part of a character, or `None` if it ends the text.
    pub fn get(&self, token: u32) -> Option<&[u8]> {
        if self.ends.contains(&token) {
            return None;
        }
        // A model's vocabulary may be padded beyond its tokenizer's.
        let bounds = self.bounds.get(token as usize..token as usize + 2).unwrap_or(&[0, 0]);
        Some(&self.bytes[bounds[0]..bounds[1]])
    }
}

/// The bytes of a token that is not text by itself.
fn raw_bytes(token: &str) -> Vec<u8> {
    if let Some(byte) = token.strip_prefix("<0x").and_then(|hex| u8::from_str_radix(hex.strip_suffix('>')?, 16).ok()) {
        return vec![byte];
    }
    // A byte-level vocabulary writes visible bytes as in Latin-1, and numbers the others from U+0100.
    let invisible = (0..=0x20).chain(0x7f..=0xa0).chain([0xad]);
    let byte = |c: char| u8::try_from(c).ok().or_else(|| invisible.clone().nth(c as usize - 0x100));
    token.chars().map(byte).collect::<Option<_>>().unwrap_or_else(|| token.into())
}
