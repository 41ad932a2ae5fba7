//! Reads the header of a GGUF file: its settings, and where its tensors lie.

use std::collections::HashMap;
use std::fmt::Display;
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use anyhow::{Context, Error, Result};
use serde_json::{Map, Value};

use crate::settings::Settings;
use crate::tensor::{Entry, Format, TensorFile, Tensors};
use crate::{damaged, unsupported};

/// These bound what a damaged length can allocate. The largest vocabularies need a quarter of either.
const MAX_HEADER_BYTES: u64 = 64 << 20;
const MAX_ARRAY_LEN: u64 = 2 << 20;

const ARRAY: u32 = 9;

pub fn read_gguf(path: &Path) -> Result<(Settings, Tensors)> {
    let file = TensorFile::open(path)?;
    let reader = BufReader::new(File::open(path)?);
    let mut header = Header { path, reader, start: 0, position: 0, end: file.len.min(MAX_HEADER_BYTES) };
    if header.bytes()? != *b"GGUF" {
        return Err(unsupported(path, "it does not start as a GGUF file does", "name one, or a model's folder"));
    }
    let version = header.u32()?;
    if !matches!(version, 2 | 3) {
        return Err(unsupported(path, format!("its version is {version}"), "convert the model again, to version 3"));
    }
    let (tensor_count, setting_count) = (header.u64()?, header.u64()?);

    let mut settings = Settings { path: path.into(), values: Map::new() };
    for _ in 0..setting_count {
        let (key, ty) = (header.string()?, header.u32()?);
        settings.values.insert(key, if ty == ARRAY { header.array()? } else { header.scalar(ty)? });
    }
    if settings.optional::<u32>("split.count")?.is_some_and(|parts| parts > 1) {
        return Err(unsupported(path, "it is one of several parts", "join them with `llama-gguf-split --merge`"));
    }

    let mut entries = HashMap::new();
    for _ in 0..tensor_count {
        let (name, rank) = (header.string()?, header.u32()?);
        if rank > 4 {
            return Err(header.fault(format!("tensor `{name}` has {rank} dimensions")));
        }
        let mut shape = (0..rank).map(|_| header.u64()).collect::<Result<Vec<_>>>()?;
        shape.reverse();
        let (format, offset) = (format(header.u32()?), header.u64()?);
        entries.insert(name, Entry { file: file.clone(), offset, shape, format });
    }
    let data = header.position.next_multiple_of(settings.size_or("general.alignment", 32)? as u64);
    for entry in entries.values_mut() {
        entry.offset = entry.offset.saturating_add(data);
    }
    Ok((settings, Tensors { path: path.into(), entries }))
}

fn format(number: u32) -> Result<Format, String> {
    match number {
        0 => Ok(Format::F32),
        1 => Ok(Format::F16),
        2 => Ok(Format::Q4_0),
        3 => Ok(Format::Q4_1),
        6 => Ok(Format::Q5_0),
        7 => Ok(Format::Q5_1),
        8 => Ok(Format::Q8_0),
        12 => Ok(Format::Q4K),
        14 => Ok(Format::Q6K),
        30 => Ok(Format::BF16),
        10 | 11 | 13 => Err(format!("Q{}_K", number - 8)),
        _ => Err(format!("format {number}")),
    }
}

struct Header<'a> {
    path: &'a Path,
    reader: BufReader<File>,
    /// Where the last field began.
    start: u64,
    position: u64,
    end: u64,
}

impl Header<'_> {
    fn fault(&self, cause: impl Display) -> Error {
        damaged(self.path, format!("at byte {}, {cause}", self.start))
    }

    /// Moves past a field of `len` bytes, which the caller then reads.
    fn advance(&mut self, len: u64) -> Result<()> {
        self.start = self.position;
        if len > self.end - self.position {
            return Err(self.fault(format!("a field of {len} bytes runs past the end of the header")));
        }
        self.position += len;
        Ok(())
    }

    fn read(&mut self, bytes: &mut [u8]) -> Result<()> {
        self.reader.read_exact(bytes).with_context(|| format!("cannot read {}", self.path.display()))
    }

    fn bytes<const N: usize>(&mut self) -> Result<[u8; N]> {
        self.advance(N as u64)?;
        let mut bytes = [0; N];
        self.read(&mut bytes)?;
        Ok(bytes)
    }

    fn u32(&mut self) -> Result<u32> {
        self.bytes().map(u32::from_le_bytes)
    }

    fn u64(&mut self) -> Result<u64> {
        self.bytes().map(u64::from_le_bytes)
    }

    fn string(&mut self) -> Result<String> {
        let len = self.u64()?;
        self.advance(len)?;
        let mut bytes = vec![0; len as usize];
        self.read(&mut bytes)?;
        String::from_utf8(bytes).map_err(|_| self.fault("a string is not UTF-8"))
    }

    fn scalar(&mut self, ty: u32) -> Result<Value> {
        Ok(match ty {
            0 => u8::from_le_bytes(self.bytes()?).into(),
            1 => i8::from_le_bytes(self.bytes()?).into(),
            2 => u16::from_le_bytes(self.bytes()?).into(),
            3 => i16::from_le_bytes(self.bytes()?).into(),
            4 => self.u32()?.into(),
            5 => i32::from_le_bytes(self.bytes()?).into(),
            6 => f32::from_le_bytes(self.bytes()?).into(),
            7 => (self.bytes()? != [0]).into(),
            8 => self.string()?.into(),
            10 => self.u64()?.into(),
            11 => i64::from_le_bytes(self.bytes()?).into(),
            12 => f64::from_le_bytes(self.bytes()?).into(),
            _ => return Err(self.fault(format!("a value has the unknown type {ty}"))),
        })
    }

    fn array(&mut self) -> Result<Value> {
        let (ty, len) = (self.u32()?, self.u64()?);
        if len > MAX_ARRAY_LEN {
            return Err(self.fault(format!("an array claims {len} elements")));
        }
        (0..len).map(|_| self.scalar(ty)).collect()
    }
}
