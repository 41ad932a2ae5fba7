//! What is kept beside a crate's output for its next compilation, since lifting and generating are slow.

use std::fs;
use std::path::PathBuf;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tune_base::replay::Rustc;
use tune_core::digest;

/// A file that is missing or cut short only costs time.
pub struct KeptFile(PathBuf);

impl KeptFile {
    /// `name` tells it from all others of the crate.
    pub fn new(rustc: &Rustc, name: &str, extension: &str) -> Self {
        Self(rustc.folder().join(digest(name)).with_extension(extension))
    }

    pub fn read(&self) -> Option<String> {
        fs::read_to_string(&self.0).ok()
    }

    pub fn write(&self, text: &str) {
        let _ = fs::write(&self.0, text);
    }
}

/// Generated code, which serves while the loop IR stays the same, though the LLVM IR may not.
pub struct CodeFile {
    file: KeptFile,
    /// A digest of all that the code is made of.
    key: String,
}

impl CodeFile {
    pub fn new(rustc: &Rustc, name: &str, key: String) -> Self {
        Self { file: KeptFile::new(rustc, name, "json"), key }
    }

    pub fn read<T: DeserializeOwned>(&self) -> Option<T> {
        let (key, code) = serde_json::from_str::<(String, T)>(&self.file.read()?).ok()?;
        (key == self.key).then_some(code)
    }

    pub fn write(&self, code: &impl Serialize) {
        let _ = serde_json::to_string(&(&self.key, code)).map(|text| self.file.write(&text));
    }
}
