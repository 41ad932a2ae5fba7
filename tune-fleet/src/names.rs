//! The names of streams, subjects and files on the server. `docs/nats-server.conf` grants rights by them.
//!
//! `JOBS` has a work queue for each key, release and kind of machine; `REPORTS` a mailbox for each client; `FILES`
//! libraries and inputs by SHA-256; `WORKERS` each worker's announcement.

use std::path::Path;

use tune_core::{Error, Result};

pub const JOBS: &str = "AUTOTUNE_JOBS";
pub const REPORTS: &str = "AUTOTUNE_REPORTS";
pub const FILES: &str = "autotune_files";
pub const WORKERS: &str = "autotune_workers";

const MAX_KEY_BYTES: usize = 64;
const MAX_EXTENSION_BYTES: usize = 8;

pub fn jobs(queue: &str) -> String {
    format!("autotune.jobs.{queue}")
}

pub fn reports(mailbox: &str) -> String {
    format!("autotune.reports.{mailbox}")
}

pub fn running(mailbox: &str) -> String {
    format!("autotune.running.{mailbox}")
}

pub fn demand(queue: &str) -> String {
    format!("autotune.demand.{queue}")
}

/// The subject of a worker's entry in the bucket.
pub fn worker(id: &str) -> String {
    format!("$KV.{WORKERS}.{id}")
}

/// Whether `text` is one plain token of a subject.
pub fn is_token(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
}

pub fn check_key(key: &str) -> Result<()> {
    if is_token(key) && key.len() <= MAX_KEY_BYTES {
        return Ok(());
    }
    let start: String = key.chars().take(MAX_KEY_BYTES + 1).collect();
    Err(Error::new(format!("{start:?} cannot be a key; use 1 to {MAX_KEY_BYTES} ASCII letters, digits, `-` and `_`")))
}

pub fn hex(digest: ring::digest::Digest) -> String {
    data_encoding::HEXLOWER.encode(digest.as_ref())
}

/// A file's SHA-256, with the extension by which the measuring process knows its kind.
pub fn file(path: &Path, bytes: &[u8]) -> String {
    let extension = path.extension().and_then(|it| it.to_str()).filter(|it| is_extension(it)).unwrap_or("bin");
    format!("{}.{extension}", hex(ring::digest::digest(&ring::digest::SHA256, bytes)))
}

/// The SHA-256 in a name from [`file`].
pub fn hash_in(name: &str) -> Option<&str> {
    let (hash, extension) = name.split_once('.')?;
    (hash.len() == 64 && is_token(hash) && is_extension(extension)).then_some(hash)
}

fn is_extension(text: &str) -> bool {
    is_token(text) && text.len() <= MAX_EXTENSION_BYTES
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_one_token() {
        assert!(["pi-5", "H100_rack2", &"k".repeat(64)].iter().all(|key| check_key(key).is_ok()));
        for key in ["", "a.b", "*", ">", "a b", "a\r\nPUB x 0", "é", "a/b", &"k".repeat(65)] {
            assert!(check_key(key).unwrap_err().to_string().contains("cannot be a key"), "{key}");
        }
    }

    #[test]
    fn only_a_hash_names_a_file() {
        let name = file("a/b.so".as_ref(), b"abc");
        assert_eq!(name, "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad.so");
        assert_eq!(hash_in(&name), Some(&name[..64]));
        assert_eq!(["../x.so", "/lib/libc.so", &format!("{name}/../x"), ""].map(hash_in), [None; 4]);
    }
}
