//! A run's evaluation, as compressed JSON in parts, so that a large one is never in memory twice.

use std::io;
use std::io::{BufReader, BufWriter, Cursor, Read, Write};

use rusqlite::{Connection, OptionalExtension, params};
use serde::Serialize;
use serde::de::DeserializeOwned;
use viva_files::NewerVersion;

use crate::database::Store;
use crate::error::{Fault, StoreError};
use crate::runs::Run;

const PART_BYTES: usize = 1 << 20;

/// A run's parts, from `next` on.
struct Parts<'a> {
    connection: &'a Connection,
    run: &'a str,
    next: u32,
    /// The part that is being read.
    current: Cursor<Vec<u8>>,
    /// What an I/O error stands for.
    failure: Option<rusqlite::Error>,
}

impl<'a> Parts<'a> {
    fn new(connection: &'a Connection, run: &'a str) -> Self {
        Self { connection, run, next: 0, current: Cursor::default(), failure: None }
    }

    fn noting<T>(&mut self, outcome: rusqlite::Result<T>) -> io::Result<T> {
        self.next += 1;
        outcome.map_err(|error| io::Error::other(self.failure.insert(error).to_string()))
    }

    fn cause_of<T>(self, outcome: Result<T, Fault>) -> Result<T, Fault> {
        self.failure.map_or(outcome, |error| Err(error.into()))
    }
}

impl Write for Parts<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let part = params![self.run, self.next, bytes];
        let written = self.connection.execute("INSERT INTO plan_parts VALUES (?, ?, ?)", part);
        self.noting(written).map(|_| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Read for Parts<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.current.position() == self.current.get_ref().len() as u64 {
            let query = "SELECT bytes FROM plan_parts WHERE run = ? AND part = ?";
            let part =
                self.connection.query_row(query, params![self.run, self.next], |row| row.get(0));
            self.current = Cursor::new(self.noting(part.optional())?.unwrap_or_default());
        }
        self.current.read(buffer)
    }
}

impl Store {
    pub(crate) fn add_plan(&self, run: &str, plan: &impl Serialize) -> Result<(), Fault> {
        let mut parts = Parts::new(&self.connection, run);
        let mut write = || {
            let mut encoder =
                zstd::Encoder::new(BufWriter::with_capacity(PART_BYTES, &mut parts), 1)?;
            encoder.multithread(1)?;
            let mut packer = BufWriter::with_capacity(1 << 17, encoder);
            viva_model::secrets::known().write_json(&mut packer, plan)?;
            Ok(packer.into_inner().map_err(|error| error.into_error())?.finish()?.flush()?)
        };
        let written = write();

        parts.cause_of(written)
    }

    /// As it is stored.
    pub fn plan_bytes(&self, run: &str) -> Result<Vec<u8>, StoreError> {
        self.attempt(|| {
            let (mut parts, mut bytes) = (Parts::new(&self.connection, run), Vec::new());
            let read = parts.read_to_end(&mut bytes);
            parts.cause_of(read.map(|_| bytes).map_err(Fault::from))
        })
    }

    /// Refuses one of a version after `known`.
    pub fn plan<T: DeserializeOwned>(&self, run: &Run, known: u32) -> Result<T, StoreError> {
        let refused = |newer| StoreError::Newer(format!("run {}", run.id), newer);
        NewerVersion::check(run.version, known).map_err(refused)?;
        self.attempt(|| {
            let mut parts = Parts::new(&self.connection, &run.id);
            let read = serde_json::from_reader(BufReader::new(zstd::Decoder::new(&mut parts)?));
            parts.cause_of(read.map_err(Fault::from))
        })
    }
}
