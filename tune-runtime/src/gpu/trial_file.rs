//! The file through which the tuner hands one variant to the harness.

use std::vec::Vec;

#[derive(Debug, PartialEq)]
pub struct TrialFile<'a> {
    /// For a loop kernel the type of each argument, and for a knob kernel the position of each knob's value.
    pub words: &'a str,
    /// For a loop kernel the [`Plan`](super::Plan), and for a knob kernel the function's symbol.
    pub entry: &'a str,
    pub cubin: &'a [u8],
}

impl<'a> TrialFile<'a> {
    pub fn bytes(&self) -> Vec<u8> {
        [self.words.as_bytes(), self.entry.as_bytes(), self.cubin].join(&0)
    }

    pub fn read(bytes: &'a [u8]) -> Option<Self> {
        let mut parts = bytes.splitn(3, |&byte| byte == 0);
        let mut text = || str::from_utf8(parts.next()?).ok();
        Some(Self { words: text()?, entry: text()?, cubin: parts.next()? })
    }
}
