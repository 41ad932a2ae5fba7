//! The files that a worker has fetched, by their hashes.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use tokio::io::AsyncReadExt;
use tune_core::{Error, digest, printable};
use tune_runner::stays_inside;

use crate::connection::{Cause, Connection, REQUEST_TIMEOUT};
use crate::messages::{Answer, Job, MAX_FILE_BYTES};
use crate::names;

/// Past this size, the files that were used longest ago make room for the next job's.
const MAX_BYTES: u64 = 1 << 30;
const CHUNK: usize = 128 << 10;

pub struct FileCache {
    folder: PathBuf,
    /// The files' names and sizes, the latest used last.
    files: Vec<(String, u64)>,
    /// The folder of the latest job's inputs.
    inputs: Option<PathBuf>,
}

fn unable(error: Error) -> Answer {
    Answer::Unable(format!("{error}; free some space there, or set its `TMPDIR`"))
}

impl FileCache {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, files: Vec::new(), inputs: None }
    }

    /// Fetches the job's files, and puts their paths in place of their names.
    pub fn provide(&mut self, connection: &Connection, job: &mut Job) -> Result<(), Answer> {
        let mut paths = job.request.files();
        paths.push(&mut job.harness.library);
        let mut needed: Vec<_> = paths.iter().map(|name| name.to_string_lossy().into_owned()).collect();
        needed.extend(job.inputs.iter().map(|(_, name)| name.clone()));
        self.make_room(&needed);
        needed.iter().try_for_each(|name| self.fetch(connection, name))?;
        paths.into_iter().for_each(|path| *path = self.folder.join(&*path));
        job.harness.folder = Some(self.lay_out(&job.inputs)?);
        Ok(())
    }

    fn make_room(&mut self, needed: &[String]) {
        let mut total: u64 = self.files.iter().map(|(_, size)| size).sum();
        self.files.retain(|(name, size)| {
            let goes = total > MAX_BYTES && !needed.contains(name) && fs::remove_file(self.folder.join(name)).is_ok();
            total -= if goes { *size } else { 0 };
            !goes
        });
    }

    fn fetch(&mut self, connection: &Connection, name: &str) -> Result<(), Answer> {
        let bad = |cause: String| Answer::BadFile { name: name.to_owned(), cause };
        let hash = names::hash_in(name).ok_or_else(|| bad("its name is no hash".into()))?;
        let known = self.files.iter().position(|(known, _)| known == name).map(|at| self.files.remove(at));
        let path = self.folder.join(name);
        if let Some(known) = known.filter(|_| path.exists()) {
            self.files.push(known);
            return Ok(());
        }
        let mut file = File::create(&path).map_err(Error::io("create", &path)).map_err(unable)?;
        let fetched = match connection.wait(download(connection, name, &mut file)) {
            Ok(Ok((found, size))) if found == hash => Ok(size),
            Ok(Ok(_)) => Err(bad("its contents do not have its hash".into())),
            Ok(Err(cause)) => Err(unable(Error::io("write", &path)(cause))),
            Err(cause) => Err(bad(connection.take_complaint().unwrap_or_else(|| cause.to_string()))),
        };
        self.files.push((name.to_owned(), fetched.inspect_err(|_| drop(fs::remove_file(&path)))?));
        Ok(())
    }

    /// A folder with each input in its place.
    fn lay_out(&mut self, inputs: &[(PathBuf, String)]) -> Result<PathBuf, Answer> {
        let folder = self.folder.join(format!("inputs-{}", digest(&format!("{inputs:?}"))));
        if self.inputs.as_ref() != Some(&folder) {
            if let Some(earlier) = self.inputs.take() {
                let _ = fs::remove_dir_all(earlier);
            }
            fs::create_dir_all(&folder).map_err(Error::io("create", &folder)).map_err(unable)?;
            for (relative, name) in inputs {
                place(&self.folder.join(name), &folder, relative)?;
            }
            self.inputs = Some(folder.clone());
        }
        Ok(folder)
    }
}

/// Copies an input to its place in `folder`. A link would not do, since a case may write to it.
fn place(file: &Path, folder: &Path, relative: &Path) -> Result<(), Answer> {
    if !stays_inside(relative) {
        let shown = printable(&relative.to_string_lossy());
        return Err(Answer::Unable(format!("the input {shown} lies outside its package; move it in")));
    }
    let path = folder.join(relative);
    let copied = fs::create_dir_all(path.parent().unwrap_or(folder)).and_then(|()| fs::copy(file, &path));
    copied.map(drop).map_err(Error::io("write", &path)).map_err(unable)
}

/// Gives the hash and the size. The inner error is the disk's.
async fn download(
    connection: &Connection,
    name: &str,
    file: &mut File,
) -> Result<std::io::Result<(String, u64)>, Cause> {
    let mut object = connection.jetstream.get_object_store(names::FILES).await?.get(name).await?;
    let (mut hash, mut size, mut chunk) = (ring::digest::Context::new(&ring::digest::SHA256), 0, vec![0; CHUNK]);
    let stated = object.info().size as u64;
    if stated > MAX_FILE_BYTES {
        return Err("it is over the limit for a file".into());
    }
    while size < stated {
        let count = tokio::time::timeout(2 * REQUEST_TIMEOUT, object.read(&mut chunk)).await??;
        if count == 0 {
            break;
        }
        if let Err(cause) = file.write_all(&chunk[..count]) {
            return Ok(Err(cause));
        }
        hash.update(&chunk[..count]);
        size += count as u64;
    }
    Ok(Ok((names::hex(hash.finish()), size)))
}
