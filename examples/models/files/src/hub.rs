//! Downloads from the Hugging Face Hub, with progress, into the cache that the hub's other clients use.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use hf_hub::api::sync::{ApiBuilder, ApiError, ApiRepo};

pub struct Repository {
    name: String,
    api: ApiRepo,
}

/// Tells `OWNER/NAME` from a mistyped path.
pub fn is_repository_name(name: &str) -> bool {
    let is_word = |word: &str| {
        word.starts_with(char::is_alphanumeric) && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    name.split_once('/').is_some_and(|(owner, name)| is_word(owner) && is_word(name))
}

impl Repository {
    pub fn open(name: &str) -> Result<Self> {
        let api = ApiBuilder::from_env().with_progress(true).build().context("cannot start the hub's client")?;
        Ok(Self { name: name.into(), api: api.model(name.into()) })
    }

    pub fn find(&self, file: &str) -> Result<Option<PathBuf>> {
        let name = &self.name;
        let error = match self.api.get(file) {
            Ok(path) => return Ok(Some(path)),
            Err(error) => error,
        };
        if let ApiError::RequestError(request) = &error {
            match **request {
                ureq::Error::Status(404, _) => return Ok(None),
                ureq::Error::Status(401 | 403, _) => {
                    bail!(
                        "{name} is neither a folder nor an open model of the hub; check the name, or log in to the hub"
                    )
                }
                _ => {}
            }
        }
        bail!("cannot download {file} of {name}: {error}; check the connection, or name a folder that holds the model")
    }
}
