//! Where a model's files come from: a folder, or a repository of the Hugging Face Hub.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use tokenizers::Tokenizer;

use crate::settings::Settings;

pub struct Source {
    name: String,
    #[cfg(feature = "hub")]
    repository: Option<crate::hub::Repository>,
}

impl Source {
    /// Opens the folder `name`, or else the repository of that name.
    pub fn open(name: &str) -> Result<Self> {
        if Path::new(name).is_dir() {
            return Ok(Self {
                name: name.into(),
                #[cfg(feature = "hub")]
                repository: None,
            });
        }
        if Path::new(name).exists() {
            bail!("{name} is a single file; name the folder that holds the weights, config.json and tokenizer.json");
        }
        #[cfg(feature = "hub")]
        if crate::hub::is_repository_name(name) {
            return Ok(Self { name: name.into(), repository: Some(crate::hub::Repository::open(name)?) });
        }
        let other_way =
            if cfg!(feature = "hub") { "its OWNER/NAME on the hub" } else { "build with the feature `hub`" };
        bail!("{name} does not exist; give the path of a model, or {other_way}")
    }

    /// The file at `name`, or else the one that the hub has as `OWNER/NAME/FILE`.
    pub fn single_file(name: &str) -> Result<PathBuf> {
        match name.match_indices('/').nth(1) {
            Some((slash, _)) if !Path::new(name).exists() && !Path::new(name).is_absolute() => {
                Self::open(&name[..slash])?.require(&name[slash + 1..])
            }
            _ => Ok(name.into()),
        }
    }

    /// The path of `file` if the model has it. It is downloaded if it is not in the hub's cache.
    pub fn find(&self, file: &str) -> Result<Option<PathBuf>> {
        #[cfg(feature = "hub")]
        if let Some(repository) = &self.repository {
            return repository.find(file);
        }
        let path = Path::new(&self.name).join(file);
        Ok(path.is_file().then_some(path))
    }

    pub fn require(&self, file: &str) -> Result<PathBuf> {
        self.find(file)?.with_context(|| self.lacks(file))
    }

    pub fn settings(&self, file: &str) -> Result<Settings> {
        Settings::read(&self.require(file)?)
    }

    pub fn optional_settings(&self, file: &str) -> Result<Option<Settings>> {
        self.find(file)?.map(|path| Settings::read(&path)).transpose()
    }

    pub fn tokenizer(&self) -> Result<Tokenizer> {
        let path = self.require("tokenizer.json")?;
        tokenizers::from_file(&path).map_err(|error| {
            anyhow!("{} cannot be used: {error}; download it again, or choose another model", path.display())
        })
    }

    pub(crate) fn lacks(&self, file: &str) -> String {
        format!("{} has no {file}; check the model's name, and that all of its files are there", self.name)
    }
}
