//! Puts files into the object store under their hashes, each once.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use tune_core::{Error, Result};

use crate::connection::{Cause, Connection};
use crate::messages::MAX_FILE_BYTES;
use crate::names;

struct Upload {
    name: String,
    /// When it was last put into the store or found there.
    stored_at: Option<Instant>,
    is_damaged: bool,
}

#[derive(Default)]
pub struct Uploads(BTreeMap<PathBuf, Upload>);

impl Uploads {
    /// The name that the file has in the store, after the next [`Self::flush`].
    pub fn name(&mut self, path: &Path) -> Result<String> {
        if !self.0.contains_key(path) {
            let size = fs::metadata(path).map_err(Error::io("read", path))?.len();
            if size > MAX_FILE_BYTES {
                let (size, limit) = (size >> 20, MAX_FILE_BYTES >> 20);
                let message = format!("its {size} MiB are over the fleet's limit of {limit} MiB for a file; split it");
                return Err(Error::new(message).at(path.display()));
            }
            let name = names::file(path, &fs::read(path).map_err(Error::io("read", path))?);
            self.0.insert(path.to_owned(), Upload { name, stored_at: None, is_damaged: false });
        }
        Ok(self.0[path].name.clone())
    }

    /// Has a file uploaded again, unless that was done after the job that missed it was sent.
    pub fn distrust(&mut self, name: &str, sent_at: Instant) {
        for upload in self.0.values_mut().filter(|it| it.name == name && it.stored_at.is_some_and(|at| at <= sent_at)) {
            (upload.stored_at, upload.is_damaged) = (None, true);
        }
    }

    pub fn flush(&mut self, connection: &Connection) -> std::result::Result<(), Cause> {
        for (path, upload) in self.0.iter_mut().filter(|(_, upload)| upload.stored_at.is_none()) {
            connection.wait(async {
                let store = connection.jetstream.get_object_store(names::FILES).await?;
                // Putting it again would take it from under a worker that is reading it.
                if upload.is_damaged || store.info(&upload.name).await.is_err() {
                    store.put(upload.name.as_str(), &mut fs::read(path)?.as_slice()).await?;
                }
                Ok::<_, Cause>(())
            })?;
            (upload.stored_at, upload.is_damaged) = (Some(Instant::now()), false);
        }
        Ok(())
    }
}
