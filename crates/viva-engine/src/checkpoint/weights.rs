//! Safetensors files, read a few rows at a time. They are not mapped: mapped pages would count
//! against memory beside the engine's own packed copy.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use half::{bf16, f16};
use safetensors::tensor::{Dtype, Metadata};
use sha2::{Digest, Sha256};

use super::read_json;
use crate::error::{EngineError, Result};

pub(crate) const SINGLE_FILE: &str = "model.safetensors";
pub(crate) const INDEX_FILE: &str = "model.safetensors.index.json";
const MAX_HEADER_BYTES: u64 = 100 << 20;
const SAMPLE_BYTES: usize = 1 << 14;

pub(crate) struct Weights {
    pub folder: PathBuf,
    tensors: BTreeMap<String, Arc<Stored>>,
}

/// Where one tensor lies.
pub(crate) struct Stored {
    path: Arc<Path>,
    offset: u64,
    length: usize,
    pub dtype: Dtype,
    pub shape: Vec<usize>,
}

/// The files that an index spreads the weights over.
pub(crate) fn shard_names(index: &Path) -> Result<BTreeSet<String>> {
    let name = |value: &serde_json::Value| {
        let is_plain = |name: &&str| Path::new(name).file_name().is_some_and(|last| last == *name);
        value.as_str().filter(is_plain).map(str::to_owned)
    };
    read_json(index)?["weight_map"]
        .as_object()
        .and_then(|map| map.values().map(name).collect())
        .ok_or_else(|| EngineError::damaged(index, "\"weight_map\" does not list files beside it"))
}

impl Weights {
    pub fn open(folder: &Path) -> Result<Self> {
        let names = if folder.join(SINGLE_FILE).exists() {
            BTreeSet::from([SINGLE_FILE.to_owned()])
        } else if folder.join(INDEX_FILE).exists() {
            shard_names(&folder.join(INDEX_FILE))?
        } else {
            return Err(EngineError::File {
                path: folder.to_owned(),
                cause: format!("there is neither {SINGLE_FILE} nor {INDEX_FILE}"),
                remedy: "Load the model in `transformers` and call `save_pretrained`, which writes \
                     safetensors",
            });
        };
        let mut tensors = BTreeMap::new();
        for name in names {
            let path: Arc<Path> = folder.join(name).into();
            let (start, metadata) =
                read_header(&path).map_err(|cause| EngineError::damaged(&path, cause))?;
            for (name, info) in metadata.tensors() {
                let (from, to) = info.data_offsets;
                let stored = Stored {
                    path: path.clone(),
                    offset: start + from as u64,
                    length: to - from,
                    dtype: info.dtype,
                    shape: info.shape.clone(),
                };
                tensors.insert(name, Arc::new(stored));
            }
        }
        Ok(Self { folder: folder.to_owned(), tensors })
    }

    pub fn get(&self, name: &str) -> Option<&Arc<Stored>> {
        self.tensors.get(name)
    }

    /// Feeds `digest` every tensor's name and sample. Training changes a tensor throughout, so
    /// this tells checkpoints apart without reading gigabytes.
    pub fn sample(&self, digest: &mut Sha256) -> Result<()> {
        for (name, tensor) in &self.tensors {
            digest.update(name);
            digest.update(tensor.sample()?);
        }
        Ok(())
    }
}

fn read_header(path: &Path) -> Result<(u64, Metadata), Box<dyn std::error::Error>> {
    let mut file = File::open(path)?;
    let size = file.metadata()?.len();
    let mut length = [0; 8];
    file.read_exact(&mut length)?;
    if &length == b"version " {
        return Err("it is a Git LFS pointer, not the weights (run `git lfs pull`)".into());
    }
    let length = u64::from_le_bytes(length);
    if length > MAX_HEADER_BYTES.min(size) {
        return Err("it is not a safetensors file".into());
    }
    let mut header = vec![0; length as usize];
    file.read_exact(&mut header)?;
    let metadata: Metadata = serde_json::from_slice(&header)?;
    let expected = (8 + length).saturating_add(metadata.data_len() as u64);
    if size < expected {
        return Err(format!("it is cut short, at {size} of {expected} bytes").into());
    }
    Ok((8 + length, metadata))
}

impl Stored {
    pub fn is_float(&self) -> bool {
        matches!(self.dtype, Dtype::F32 | Dtype::F16 | Dtype::BF16)
    }

    /// Bytes from the middle of the tensor.
    pub fn sample(&self) -> Result<Vec<u8>> {
        let length = self.length.min(SAMPLE_BYTES);
        self.bytes((self.length - length) / 2, length)
    }

    fn bytes(&self, start: usize, length: usize) -> Result<Vec<u8>> {
        let read = || {
            let mut file = File::open(&self.path)?;
            file.seek(SeekFrom::Start(self.offset + start as u64))?;
            let mut bytes = vec![0; length];
            file.read_exact(&mut bytes).map(|()| bytes)
        };
        read().map_err(|error| EngineError::damaged(&self.path, error))
    }

    fn append(&self, elements: Range<usize>, values: &mut Vec<f32>) -> Result<()> {
        let size = self.dtype.bitsize() / 8;
        let bytes = self.bytes(elements.start * size, elements.len() * size)?;
        match self.dtype {
            Dtype::F16 => values.extend(
                bytes.as_chunks().0.iter().map(|&pair| f16::from_le_bytes(pair).to_f32_const()),
            ),
            Dtype::BF16 => values
                .extend(bytes.as_chunks().0.iter().map(|&pair| bf16::from_le_bytes(pair).to_f32())),
            _ => values.extend(bytes.as_chunks().0.iter().map(|&word| f32::from_le_bytes(word))),
        }
        Ok(())
    }
}

/// A matrix with one row per output, joined from runs of stored tensors' rows.
#[derive(Clone)]
pub(crate) struct Matrix {
    pub runs: Vec<(Arc<Stored>, Range<usize>)>,
    pub columns: usize,
    /// The tensors hold one column per output, as GPT-2's do.
    pub transposed: bool,
}

impl Matrix {
    pub fn rows(&self) -> usize {
        self.runs.iter().map(|(_, run)| run.len()).sum()
    }

    pub fn read_all(&self) -> Result<Vec<f32>> {
        self.read(0..self.rows())
    }

    pub fn read(&self, rows: Range<usize>) -> Result<Vec<f32>> {
        let mut values = Vec::with_capacity(rows.len() * self.columns);
        let mut first = 0;
        for (tensor, run) in &self.runs {
            let stored_row = |row: usize| run.start + row.saturating_sub(first).min(run.len());
            let wanted = stored_row(rows.start)..stored_row(rows.end);
            first += run.len();
            if wanted.is_empty() {
                continue;
            }
            if self.transposed {
                let outputs = tensor.shape[1];
                let mut whole = Vec::new();
                tensor.append(0..outputs * self.columns, &mut whole)?;
                values.extend(wanted.flat_map(|row| whole[row..].iter().step_by(outputs)));
            } else {
                tensor
                    .append(wanted.start * self.columns..wanted.end * self.columns, &mut values)?;
            }
        }
        Ok(values)
    }
}
