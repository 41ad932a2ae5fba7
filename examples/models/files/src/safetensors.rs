//! Reads the headers of a model's safetensors files.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use anyhow::{Context, Result};
use safetensors::Dtype;
use safetensors::tensor::Metadata;

use crate::damaged;
use crate::source::Source;
use crate::tensor::{Entry, Format, TensorFile, Tensors};

/// The format's own limit.
const MAX_HEADER_BYTES: u64 = 100_000_000;

/// Lists the tensors of `model.safetensors`, or of the shards that its index names.
pub fn read_safetensors(source: &Source) -> Result<Tensors> {
    let mut entries = HashMap::new();
    if let Some(path) = source.find("model.safetensors")? {
        read_header(&path, &mut entries)?;
        return Ok(Tensors { path, entries });
    }
    let index = source.optional_settings("model.safetensors.index.json")?;
    let index = index.with_context(|| source.lacks("model.safetensors"))?;
    for shard in BTreeSet::from_iter(index.get::<BTreeMap<&str, &str>>("weight_map")?.into_values()) {
        if Path::new(shard).file_name() != Some(shard.as_ref()) {
            return Err(damaged(&index.path, format!("the shard `{shard}` is in another folder")));
        }
        read_header(&source.require(shard)?, &mut entries)?;
    }
    Ok(Tensors { path: index.path, entries })
}

fn read_header(path: &Path, entries: &mut HashMap<String, Entry>) -> Result<()> {
    let file = TensorFile::open(path)?;
    let Some(room) = file.len.checked_sub(8) else { return Err(damaged(path, "it ends before its header")) };
    let mut length = [0; 8];
    file.read_at(0, &mut length)?;
    let length = u64::from_le_bytes(length);
    if length > room.min(MAX_HEADER_BYTES) {
        return Err(damaged(path, format!("its header claims {length} bytes, in a file of {}", file.len)));
    }
    let mut header = vec![0; length as usize];
    file.read_at(8, &mut header)?;
    let metadata: Metadata =
        serde_json::from_slice(&header).map_err(|error| damaged(path, format!("in its header, {error}")))?;
    for (name, info) in metadata.tensors() {
        let format = match info.dtype {
            Dtype::F32 => Ok(Format::F32),
            Dtype::F16 => Ok(Format::F16),
            Dtype::BF16 => Ok(Format::BF16),
            other => Err(other.to_string()),
        };
        let offset = (8 + length).saturating_add(info.data_offsets.0 as u64);
        let shape = info.shape.iter().map(|&size| size as u64).collect();
        entries.insert(name, Entry { file: file.clone(), offset, shape, format });
    }
    Ok(())
}
