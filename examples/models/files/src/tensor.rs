//! Tensors that stay in their file until their rows are asked for.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, anyhow};
use bytemuck::Pod;
use half::{bf16, f16};

use crate::{damaged, unsupported};

/// How numbers are stored, by GGUF's names.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    F32,
    F16,
    BF16,
    Q8_0,
    Q4_0,
    Q4_1,
    Q5_0,
    Q5_1,
    Q4K,
    Q6K,
}

impl Format {
    /// The numbers and the bytes in one block.
    pub fn block(self) -> (usize, usize) {
        match self {
            Self::F32 => (1, 4),
            Self::F16 | Self::BF16 => (1, 2),
            Self::Q8_0 => (32, 34),
            Self::Q4_0 => (32, 18),
            Self::Q4_1 => (32, 20),
            Self::Q5_0 => (32, 22),
            Self::Q5_1 => (32, 24),
            Self::Q4K => (256, 144),
            Self::Q6K => (256, 210),
        }
    }

    pub fn is_quantised(self) -> bool {
        self.block().0 > 1
    }

    fn bytes_for(self, numbers: usize) -> usize {
        let (len, bytes) = self.block();
        numbers / len * bytes
    }
}

/// Numbers in memory, in any format.
pub struct Values {
    format: Format,
    len: usize,
    /// Words are aligned for every format.
    words: Vec<u32>,
}

impl Values {
    pub fn zeros(format: Format, len: usize) -> Self {
        Self { format, len, words: vec![0; format.bytes_for(len).div_ceil(4)] }
    }

    pub fn format(&self) -> Format {
        self.format
    }

    /// `T` is the format's block, or a byte.
    pub fn blocks<T: Pod>(&self) -> &[T] {
        bytemuck::cast_slice(&bytemuck::cast_slice::<_, u8>(&self.words)[..self.format.bytes_for(self.len)])
    }

    pub fn blocks_mut<T: Pod>(&mut self) -> &mut [T] {
        let bytes = self.format.bytes_for(self.len);
        bytemuck::cast_slice_mut(&mut bytemuck::cast_slice_mut::<_, u8>(&mut self.words)[..bytes])
    }
}

/// An open file of tensors.
pub(crate) struct TensorFile {
    pub path: PathBuf,
    pub len: u64,
    file: Mutex<File>,
}

impl TensorFile {
    pub fn open(path: &Path) -> Result<Arc<Self>> {
        let file =
            File::open(path).map_err(|error| anyhow!("cannot open {}: {error}; check the path", path.display()))?;
        Ok(Arc::new(Self { path: path.into(), len: file.metadata()?.len(), file: Mutex::new(file) }))
    }

    pub fn read_at(&self, offset: u64, bytes: &mut [u8]) -> Result<()> {
        let mut file = self.file.lock().expect("reading does not panic");
        let read = file.seek(SeekFrom::Start(offset)).and_then(|_| file.read_exact(bytes));
        read.with_context(|| format!("cannot read {} at byte {offset}", self.path.display()))
    }
}

/// What a header says of a tensor, unchecked.
pub(crate) struct Entry {
    pub file: Arc<TensorFile>,
    pub offset: u64,
    /// The length of a row comes last.
    pub shape: Vec<u64>,
    /// The error is the name of a format that is not supported, which matters only if the tensor is used.
    pub format: Result<Format, String>,
}

/// The tensors of a model, by name.
pub struct Tensors {
    pub(crate) path: PathBuf,
    pub(crate) entries: HashMap<String, Entry>,
}

impl Tensors {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.entries.keys().map(String::as_str)
    }

    pub fn contains(&self, name: &str) -> bool {
        self.entries.contains_key(name)
    }

    /// Checks that the tensor has this shape and lies within its file, whose size thus bounds what reading allocates.
    pub fn get(&self, name: &str, shape: &[usize]) -> Result<Tensor> {
        let entry = self.entries.get(name).ok_or_else(|| damaged(&self.path, format!("it has no tensor `{name}`")))?;
        let Entry { file, offset, .. } = entry;
        let fault = |cause: String| damaged(&file.path, format!("tensor `{name}` {cause}"));
        let format = entry.format.clone().map_err(|format| {
            let remedy = "use a file in F32, F16, BF16, Q8_0, Q4_0, Q4_1, Q5_0, Q5_1, Q4_K_M or Q6_K";
            unsupported(&file.path, format!("tensor `{name}` is in {format}"), remedy)
        })?;
        if !entry.shape.iter().copied().eq(shape.iter().map(|&size| size as u64)) {
            return Err(fault(format!("has the shape {:?}, but the model's settings need {shape:?}", entry.shape)));
        }
        let (columns, (block_len, block_bytes)) = (shape[shape.len() - 1], format.block());
        if !columns.is_multiple_of(block_len) {
            return Err(fault(format!("has rows of {columns}, which blocks of {block_len} do not fill")));
        }
        let numbers = entry.shape.iter().fold(1u128, |product, &size| product.saturating_mul(size.into()));
        let end = (numbers / block_len as u128).saturating_mul(block_bytes as u128).saturating_add((*offset).into());
        if end > file.len.into() {
            return Err(fault(format!("ends at byte {end}, but the file has only {}", file.len)));
        }
        Ok(Tensor {
            name: name.into(),
            file: file.clone(),
            offset: *offset,
            format,
            rows: numbers as usize / columns,
            columns,
        })
    }
}

/// A checked tensor, seen as a matrix.
pub struct Tensor {
    name: String,
    file: Arc<TensorFile>,
    offset: u64,
    pub format: Format,
    pub rows: usize,
    pub columns: usize,
}

impl Tensor {
    /// Fills `values` with the rows from `first` on.
    pub fn read_rows(&self, first: usize, values: &mut Values) -> Result<()> {
        let start = first * self.columns;
        assert!(values.format == self.format && start + values.len <= self.rows * self.columns);
        self.file.read_at(self.offset + self.format.bytes_for(start) as u64, values.blocks_mut())
    }

    pub fn read(&self) -> Result<Values> {
        let mut values = Values::zeros(self.format, self.rows * self.columns);
        self.read_rows(0, &mut values)?;
        Ok(values)
    }

    pub fn read_floats(&self) -> Result<Vec<f32>> {
        self.floats(self.read()?)
    }

    pub fn read_row_of_floats(&self, row: usize) -> Result<Vec<f32>> {
        let mut values = Values::zeros(self.format, self.columns);
        self.read_rows(row, &mut values)?;
        self.floats(values)
    }

    fn floats(&self, values: Values) -> Result<Vec<f32>> {
        match self.format {
            Format::F32 => Ok(bytemuck::cast_vec(values.words)),
            Format::F16 => Ok(values.blocks::<f16>().iter().map(|x| x.to_f32()).collect()),
            Format::BF16 => Ok(values.blocks::<bf16>().iter().map(|x| x.to_f32()).collect()),
            _ => {
                let cause = format!("tensor `{}` is quantised", self.name);
                Err(unsupported(&self.file.path, cause, "use a file in which only matrices are"))
            }
        }
    }
}
