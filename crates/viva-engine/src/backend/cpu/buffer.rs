//! Working memory that is used again, so that a layer neither asks the system for pages nor
//! clears them.

use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, PoisonError};

const LINE_BYTES: usize = 64;
const SLACK: usize = LINE_BYTES / size_of::<f32>();
const MAX_SPARES: usize = 96;
const MAX_SPARE_BYTES: usize = 128 << 20;

/// Oldest first.
static SPARES: Mutex<Vec<Vec<f32>>> = Mutex::new(Vec::new());

/// Values that start on a cache line, so that no vector load straddles two.
pub(crate) struct Buffer {
    storage: Vec<f32>,
    start: usize,
    len: usize,
}

impl Buffer {
    /// It holds whatever its last user left.
    pub fn dirty(len: usize) -> Self {
        let needed = len + SLACK;
        let spare = {
            let mut spares = SPARES.lock().unwrap_or_else(PoisonError::into_inner);
            // The latest is the likeliest to be in a cache.
            let fits = |spare: &Vec<f32>| (needed..needed + needed / 2).contains(&spare.len());
            spares.iter().rposition(fits).map(|index| spares.remove(index))
        };
        // Sizes go up in eighths, so that nearly equal requests share a buffer.
        let rounded = needed.next_multiple_of(1 << (needed.ilog2() - 3));
        let storage = spare.unwrap_or_else(|| vec![0.0; rounded]);
        Self { start: storage.as_ptr().align_offset(LINE_BYTES).min(SLACK), storage, len }
    }

    /// Keeps the values so far; further ones are dirty.
    pub fn grow(&mut self, len: usize) {
        if self.start + len > self.storage.len() {
            let mut larger = Self::dirty(len);
            larger[..self.len].copy_from_slice(self);
            *self = larger;
        }
        self.len = len;
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let mut spares = SPARES.lock().unwrap_or_else(PoisonError::into_inner);
        spares.push(std::mem::take(&mut self.storage));
        let mut bytes: usize = spares.iter().map(|spare| size_of_val(&spare[..])).sum();
        while spares.len() > MAX_SPARES || bytes > MAX_SPARE_BYTES {
            bytes -= size_of_val(&spares.remove(0)[..]);
        }
    }
}

impl Deref for Buffer {
    type Target = [f32];

    #[inline(always)]
    fn deref(&self) -> &[f32] {
        &self.storage[self.start..self.start + self.len]
    }
}

impl DerefMut for Buffer {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.storage[self.start..self.start + self.len]
    }
}
