//! Downloads from the Hugging Face Hub, with progress, into the cache that the hub's other clients use.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use hf_hub::progress::{DownloadEvent, ProgressEvent, ProgressHandler};
use hf_hub::{HFClientSync, HFError, HFRepositorySync, RepoTypeModel};
use indicatif::{ProgressBar, ProgressStyle};

pub struct Repository(HFRepositorySync<RepoTypeModel>);

/// Tells `OWNER/NAME` from a mistyped path.
pub fn is_repository_name(name: &str) -> bool {
    let is_word = |word: &str| {
        word.starts_with(char::is_alphanumeric) && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    name.split_once('/').is_some_and(|(owner, name)| is_word(owner) && is_word(name))
}

impl Repository {
    pub fn open(name: &str) -> Result<Self> {
        let (owner, name) = hf_hub::split_id(name);
        Ok(Self(HFClientSync::new().context("cannot start the hub's client")?.model(owner, name)))
    }

    /// Asks the cache first, so that a model which was used before needs no network.
    pub fn find(&self, file: &str) -> Result<Option<PathBuf>> {
        let found = match self.0.download_file().filename(file).local_files_only(true).send() {
            Err(HFError::LocalEntryNotFound { .. }) => {
                let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes} of {total_bytes}, {eta} left")?;
                let bar = ProgressBar::no_length().with_style(style).with_message(file.to_owned());
                self.0.download_file().filename(file).progress(Bar(bar)).send()
            }
            cached => cached,
        };
        let name = self.0.repo_path();
        match found {
            Ok(path) => Ok(Some(path)),
            Err(HFError::EntryNotFound { .. }) => Ok(None),
            Err(HFError::RepoNotFound { .. } | HFError::AuthRequired { .. } | HFError::Forbidden { .. }) => {
                bail!("{name} is neither a folder nor an open model of the hub; check the name, or set HF_TOKEN")
            }
            Err(error) => bail!("cannot download {file} of {name}: {error}; check the connection, or name a folder"),
        }
    }
}

struct Bar(ProgressBar);

impl ProgressHandler for Bar {
    fn on_progress(&self, event: &ProgressEvent) {
        let ProgressEvent::Download(event) = event else { return };
        match event {
            DownloadEvent::Start { total_bytes, .. } => self.0.set_length(*total_bytes),
            DownloadEvent::Progress { files } => {
                files.iter().for_each(|file| self.0.set_position(file.bytes_completed))
            }
            DownloadEvent::AggregateProgress { bytes_completed, .. } => self.0.set_position(*bytes_completed),
            DownloadEvent::Complete => self.0.finish_and_clear(),
        }
    }
}
