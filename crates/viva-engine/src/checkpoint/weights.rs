//! Tensors on disk, read a few rows at a time. They are not mapped: mapped pages would count
//! against memory beside the engine's own packed copy.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sha2::{Digest, Sha256};
use viva_files::{InvalidInput, invalid};

use super::encoding::Encoding;
use crate::error::{EngineError, Result};

const SAMPLE_BYTES: usize = 1 << 14;

pub(crate) struct Weights {
    /// The folder or the file that the user named.
    pub path: PathBuf,
    pub format: Format,
    pub tensors: BTreeMap<String, Arc<Stored>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Format {
    Safetensors,
    Gguf,
}

/// Where one tensor lies.
pub(crate) struct Stored {
    pub path: Arc<Path>,
    pub offset: u64,
    pub length: usize,
    /// Or the name of one that the engine does not read, which is no fault in an unused tensor.
    pub encoding: Result<Encoding, InvalidInput>,
    pub shape: Vec<usize>,
}

impl Weights {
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

impl Stored {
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
}

/// Some rows of one tensor.
#[derive(Clone)]
pub(crate) struct Run {
    pub tensor: Arc<Stored>,
    pub encoding: Encoding,
    pub rows: Range<usize>,
}

/// A matrix with one row per output, joined from runs of stored tensors' rows.
#[derive(Clone)]
pub(crate) struct Matrix {
    pub runs: Vec<Run>,
    pub columns: usize,
    /// The tensors hold one column per output, as GPT-2's do.
    pub transposed: bool,
}

impl Matrix {
    /// All of `tensor`, as so many rows.
    pub fn whole(tensor: &Arc<Stored>, rows: usize, transposed: bool) -> Result<Self> {
        let unsupported = |name| EngineError::Unsupported(format!("weights of type {name}"));
        let encoding = tensor.encoding.clone().map_err(unsupported)?;
        let columns = tensor.shape.iter().product::<usize>() / rows;
        if !columns.is_multiple_of(encoding.block().0) {
            return Err(unsupported(invalid!("{encoding:?} in rows of {columns}")));
        }
        let run = Run { tensor: tensor.clone(), encoding, rows: 0..rows };
        Ok(Self { runs: vec![run], columns, transposed })
    }

    pub fn rows(&self) -> usize {
        self.runs.iter().map(|run| run.rows.len()).sum()
    }

    pub fn read_all(&self) -> Result<Vec<f32>> {
        let mut values = Vec::with_capacity(self.rows() * self.columns);
        for (encoding, bytes) in self.stored(0..self.rows())? {
            values.extend(encoding.decode(&bytes)?);
        }
        Ok(values)
    }

    /// The encoding of these rows, if they have the same.
    pub fn encoding(&self, rows: Range<usize>) -> Option<Encoding> {
        let mut encodings = self.within(rows).map(|run| run.encoding);
        encodings.next().filter(|first| encodings.all(|other| other == *first))
    }

    /// The bytes of these rows, run by run.
    pub fn stored(&self, rows: Range<usize>) -> Result<Vec<(Encoding, Vec<u8>)>> {
        let read = |Run { tensor, encoding, rows }: Run| {
            let row_bytes = encoding.bytes(self.columns);
            if !self.transposed {
                return Ok((
                    encoding,
                    tensor.bytes(rows.start * row_bytes, rows.len() * row_bytes)?,
                ));
            }
            let (whole, size) = (tensor.bytes(0, tensor.length)?, encoding.bytes(1));
            let mut bytes = Vec::with_capacity(rows.len() * row_bytes);
            for row in rows {
                let numbers = whole[row * size..].chunks(size).step_by(tensor.shape[1]);
                numbers.for_each(|number| bytes.extend_from_slice(number));
            }
            Ok((encoding, bytes))
        };
        self.within(rows).map(read).collect()
    }

    fn within(&self, rows: Range<usize>) -> impl Iterator<Item = Run> {
        let mut first = 0;
        self.runs.iter().filter_map(move |run| {
            let stored =
                |row: usize| run.rows.start + row.saturating_sub(first).min(run.rows.len());
            let wanted = stored(rows.start)..stored(rows.end);
            first += run.rows.len();
            (!wanted.is_empty()).then(|| Run { rows: wanted, ..run.clone() })
        })
    }
}
