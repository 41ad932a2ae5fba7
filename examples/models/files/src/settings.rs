//! The named values of a JSON file or of a GGUF header, with errors that name the file and the key.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{damaged, unsupported};

pub struct Settings {
    pub path: PathBuf,
    pub(crate) values: Map<String, Value>,
}

impl Settings {
    pub fn read(path: &Path) -> Result<Self> {
        let text = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Self { path: path.into(), values: serde_json::from_slice(&text).map_err(|error| damaged(path, error))? })
    }

    /// The value of `key`, unless that is missing or null.
    pub fn optional<'a, T: Deserialize<'a>>(&'a self, key: &str) -> Result<Option<T>> {
        let Some(value) = self.values.get(key) else { return Ok(None) };
        Option::deserialize(value).map_err(|error| damaged(&self.path, format!("`{key}` has an {error}")))
    }

    pub fn get<'a, T: Deserialize<'a>>(&'a self, key: &str) -> Result<T> {
        self.optional(key)?.ok_or_else(|| damaged(&self.path, format!("`{key}` is missing")))
    }

    /// A size is never 0, and the product of two cannot overflow.
    pub fn size(&self, key: &str) -> Result<usize> {
        Ok(self.get::<NonZeroU32>(key)?.get() as usize)
    }

    pub fn size_or(&self, key: &str, default: usize) -> Result<usize> {
        Ok(self.optional::<NonZeroU32>(key)?.map_or(default, |size| size.get() as usize))
    }

    /// Fails if `key` has any value but the only one that is supported.
    pub fn allow_only(&self, key: &str, supported: impl Into<Value>) -> Result<()> {
        let supported = supported.into();
        match self.values.get(key) {
            Some(value) if !value.is_null() && *value != supported => {
                let remedy = format!("choose a model in which it is {supported}");
                Err(unsupported(&self.path, format!("`{key}` is {value}"), &remedy))
            }
            _ => Ok(()),
        }
    }
}
